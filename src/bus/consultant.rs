//! Puts the minds' questions to an advisor, and hands its answers to the engine. Nothing waits for this.

use anyhow::{Context, Result, bail};
use async_nats::RequestErrorKind;
use futures_util::StreamExt;
use parking_lot::Mutex;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Link;
use crate::api::{Ask, Order};
use crate::engine::Engine;
use crate::settings;

pub struct Consultant {
    pub link: Link,
    pub engine: Engine,
    pub settings: settings::Advisor,
}

impl Consultant {
    pub async fn run(self) -> Result<!> {
        let under_way = Mutex::new(foldhash::HashSet::default());
        let asks = futures_util::stream::unfold((), async |()| Some((self.engine.next_ask().await?, ())));
        let consult = async |ask: Ask| {
            let Ok(body) = serde_json::to_vec(&ask.request) else { return };
            // A mind asks again in each cycle, and a slow advisor may still be at the first time.
            let key = xxh3_64_with_seed(&body, xxh3_64(ask.user.as_bytes()));
            if !under_way.lock().insert(key) {
                return;
            }
            let order = self.ask(&ask, body).await.unwrap_or_else(|error| {
                tracing::warn!(task = %ask.request.task(), "the advisor gave no usable answer: {error}");
                None
            });
            if let Some(order) = order.or_else(|| ask.unanswered()) {
                _ = self.engine.order(order).await;
            }
            under_way.lock().remove(&key);
        };
        asks.for_each_concurrent(self.settings.concurrency.get(), consult).await;
        bail!("the engine has stopped")
    }

    /// `None` if there is no advisor, or it declines.
    async fn ask(&self, ask: &Ask, body: Vec<u8>) -> Result<Option<Order>> {
        // The question may have waited while its user was erased.
        if self.engine.head(&ask.user)?.epoch != ask.epoch {
            return Ok(None);
        }
        let request =
            async_nats::Request::new().payload(body.into()).timeout(Some(self.settings.timeout.duration()));
        let subject = self.link.subjects.of("advisor", ask.request.task().as_str());
        match self.link.client.send_request(subject, request).await {
            Err(error) if error.kind() == RequestErrorKind::NoResponders => Ok(None),
            Err(error) => Err(error.into()),
            Ok(reply) if reply.headers.as_ref().is_some_and(|it| it.get("Nats-Service-Error").is_some()) => {
                Ok(None)
            }
            // The refusal's message may quote the user's text, which stays out of the log.
            Ok(reply) => ask
                .answered(&reply.payload, &self.engine.rules().limits)
                .ok()
                .context("it does not fit the schema")
                .map(Some),
        }
    }
}
