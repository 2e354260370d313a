//! The CLI's way to the daemon.

use anyhow::{Result, anyhow};
use async_nats::RequestErrorKind;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

use crate::bus::{Fatal, Link};
use crate::mind::refusal::Refusal;
use crate::mind::terms::UserId;
use crate::settings::Settings;

pub const START_IT: &str = "start it with `intentd serve`, or pass --server URL";

pub struct Client {
    pub link: Link,
}

impl Client {
    pub async fn connect(settings: &Settings) -> Result<Self> {
        match Link::connect(&settings.nats, "intentd cli").await {
            Ok(link) => Ok(Self { link }),
            Err(error) if error.is::<Fatal>() => Err(error),
            Err(error) => Err(anyhow!("{error}\nIs the daemon running? If not, {START_IT}")),
        }
    }

    /// Asks a query, and gives each page of its reply to `page` as it came. Without `all`
    /// that is only the first. Returns whether there is more.
    pub async fn pages(
        &self,
        user: &UserId,
        name: &str,
        mut body: Value,
        all: bool,
        mut page: impl FnMut(Bytes) -> Result<()>,
    ) -> Result<bool> {
        #[derive(Deserialize)]
        struct Frame {
            error: Option<Refusal>,
            next_cursor: Option<String>,
        }
        let subject = self.link.subjects.of("query", &format!("{user}.{name}"));
        loop {
            let reply = self.link.client.request(subject.clone(), body.to_string().into()).await;
            let reply = reply.map_err(|error| match error.kind() {
                RequestErrorKind::NoResponders => anyhow!("no intentd is serving on this broker: {START_IT}"),
                _ => anyhow!("no answer on {subject}: {error}"),
            })?;
            let frame: Frame = serde_json::from_slice(&reply.payload)?;
            if let Some(refusal) = frame.error {
                return Err(refusal.into());
            }
            page(reply.payload)?;
            match frame.next_cursor {
                Some(cursor) if all => body["cursor"] = cursor.into(),
                more => return Ok(more.is_some()),
            }
        }
    }
}
