//! The way to the daemon for the CLI, the console and the MCP server. It knows only the wire contract.

use anyhow::{Context, Result};
use async_nats::{RequestErrorKind, Subscriber};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::Value;

use super::{Fatal, Link};
use crate::api::Operation;
use crate::mind::refusal::{Code, Refusal};
use crate::mind::terms::{Actor, UserId};
use crate::settings::Settings;

pub const START_IT: &str = "start it with `intentd serve`, or pass --server URL";

const BACKUP_WAIT: std::time::Duration = std::time::Duration::from_secs(3600);

#[derive(Clone)]
pub struct Client {
    pub link: Link,
    /// Who its commands come from.
    pub actor: Actor,
}

/// What any reply may hold.
#[derive(Deserialize)]
struct Frame {
    error: Option<Refusal>,
    next_cursor: Option<String>,
}

impl Client {
    pub async fn connect(settings: &Settings, name: &str, actor: Actor) -> Result<Self> {
        match Link::for_requests(&settings.nats, name).await {
            Ok(link) => Ok(Self { link, actor }),
            Err(error) if error.is::<Fatal>() => Err(error),
            Err(error) => Err(Code::Unavailable
                .because(format!("{error}\nIs the daemon running? If not, {START_IT}"))
                .into()),
        }
    }

    /// Calls the operation with this full name, such as `goal.get` or `admin.status`, and returns the
    /// reply as it came, even if that is an error.
    pub async fn send(&self, user: Option<&UserId>, name: &str, body: &Value) -> Result<Bytes> {
        let operation = Operation::named(name).with_context(|| format!("there is no operation {name}"))?;
        let user = user.map_or("", |user| user);
        let subject = self.link.subjects.operation(operation, user, self.actor.as_str());
        let mut request = async_nats::Request::new().payload(body.to_string().into());
        if name == "admin.backup" {
            request = request.timeout(Some(BACKUP_WAIT));
        }
        let reply =
            self.link.answered(&subject, self.link.client.send_request(subject.clone(), request)).await?;
        let reply = reply.map_err(|error| {
            Code::Unavailable.because(match error.kind() {
                RequestErrorKind::NoResponders => format!("no intentd is serving on this broker: {START_IT}"),
                _ => format!("no answer on {subject}: {error}"),
            })
        })?;
        Ok(reply.payload)
    }

    /// An error reply becomes an `Err` that holds its [`Refusal`].
    pub async fn call(&self, user: Option<&UserId>, name: &str, body: &Value) -> Result<Value> {
        let mut reply: Value = serde_json::from_slice(&self.send(user, name, body).await?)?;
        match reply.get_mut("error") {
            Some(error) => Err(Refusal::deserialize(error.take())?.into()),
            None => Ok(reply),
        }
    }

    /// Gives each page of a reply to `page` as it came, an error too before that becomes the `Err`.
    /// Without `all` that is only the first. Returns the cursor of the page that would come next.
    pub async fn replies(
        &self,
        user: Option<&UserId>,
        name: &str,
        mut body: Value,
        all: bool,
        mut page: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Option<String>> {
        loop {
            let reply = self.send(user, name, &body).await?;
            let frame: Frame = serde_json::from_slice(&reply)?;
            page(&reply)?;
            match (frame.error, frame.next_cursor) {
                (Some(refusal), _) => return Err(refusal.into()),
                (None, Some(cursor)) if all => body["cursor"] = cursor.into(),
                (None, next) => return Ok(next),
            }
        }
    }

    /// The events of one user or of all, from now on.
    pub async fn events(&self, user: Option<&UserId>) -> Result<Subscriber> {
        let subject = self.link.subjects.of("event", &format!("{}.>", user.map_or("*", |user| user)));
        let events = self.link.client.subscribe(subject).await?;
        self.link.client.flush().await?;
        Ok(events)
    }
}
