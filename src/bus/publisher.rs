//! Moves events from the outbox to the event stream: each once, in order, with no gap.
//!
//! Every event names the one that must be last in the stream, so none can land unless all before
//! it have. One acknowledgement therefore covers a whole run of events. After any doubt, the
//! stream's own tail says where to go on.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_nats::header::{NATS_EXPECTED_LAST_MESSAGE_ID, NATS_EXPECTED_LAST_SEQUENCE, NATS_MESSAGE_ID};
use async_nats::jetstream::context::PublishAckFuture;
use async_nats::{HeaderMap, HeaderName};
use tokio::sync::mpsc;

use super::{Fatal, Link, Retry, Stored};
use crate::api::envelope::{CONTENT_TYPE, EventId, HIGHEST_EPOCH};
use crate::engine::{Engine, Resumption, StreamEnd};
use crate::store::{DAMAGED, Letter, Published};

/// An acknowledgement is asked for at the end of each commit, and after this many events or bytes.
const RUN_EVENTS: u64 = 256;
const RUN_BYTES: usize = 1 << 20;

/// How many runs may be unacknowledged.
const RUNS_IN_FLIGHT: usize = 8;

pub const WATCH_EVERY: Duration = Duration::from_secs(2);

pub struct Publisher {
    link: Link,
    engine: Engine,
    retry: Retry,
    /// It has compared the store with the stream before.
    running: bool,
}

impl Publisher {
    /// Makes sure of the stream, and begins a new epoch if the store cannot continue it.
    pub async fn prepare(link: Link, engine: Engine) -> Result<Self> {
        let mut publisher = Self { link, engine, retry: Retry::new("cannot publish events"), running: false };
        while let Err(error) = publisher.reconcile().await {
            publisher.retry.after(error).await?;
        }
        publisher.running = true;
        Ok(publisher)
    }

    pub async fn run(mut self) -> Result<!> {
        loop {
            let (lost, before) = (self.link.lost(), self.engine.outbox().published());
            let error = match self.reconcile().await {
                Ok(from) => {
                    let (runs, unacknowledged) = mpsc::channel(RUNS_IN_FLIGHT);
                    tokio::select! {
                        Err(error) = self.send(from, runs) => error,
                        Err(error) = self.confirm(unacknowledged) => error,
                        Err(error) = self.watch() => error,
                        error = lost => error,
                    }
                }
                Err(error) => error,
            };
            if self.engine.outbox().published().event > before.event {
                self.retry.made_progress();
            }
            self.retry.after(error).await?;
        }
    }

    async fn send(&self, from: Published, runs: mpsc::Sender<(u64, PublishAckFuture)>) -> Result<!> {
        let outbox = self.engine.outbox();
        let (mut next, mut previous_id, mut run_bytes) = (from.event + 1, String::new(), 0);
        loop {
            outbox.committed(next).await;
            let parcel = outbox.parcel_with(next).map_err(fatal)?.context("an event has left the journal")?;
            let first = next;
            for (number, letter) in parcel.letters().skip_while(|(number, _)| *number < first) {
                let subject = self.link.subjects.of("event", str::from_utf8(letter.address)?);
                let mut headers = headers(&letter)?;
                match std::mem::replace(&mut previous_id, str::from_utf8(letter.id)?.into()) {
                    // A broker that has restarted may have forgotten the last id.
                    id if id.is_empty() => {
                        headers.insert(NATS_EXPECTED_LAST_SEQUENCE, from.stream_seq.to_string())
                    }
                    id => headers.insert(NATS_EXPECTED_LAST_MESSAGE_ID, id),
                }
                let body = parcel.body_of(&letter);
                next = number + 1;
                run_bytes += body.len();
                // The first is acknowledged too, so that a refusal shows its own cause and not a broken chain.
                if number == from.event + 1
                    || next == parcel.numbers.end
                    || (next - first) % RUN_EVENTS == 0
                    || run_bytes >= RUN_BYTES
                {
                    let acknowledgement =
                        self.link.jetstream.publish_with_headers(subject, headers, body).await?;
                    runs.send((number, acknowledgement))
                        .await
                        .ok()
                        .context("nothing awaits acknowledgements")?;
                    run_bytes = 0;
                } else {
                    self.link.client.publish_with_headers(subject, headers, body).await?;
                }
            }
            ensure!(next > first, Fatal(DAMAGED.into()));
        }
    }

    async fn confirm(&self, mut runs: mpsc::Receiver<(u64, PublishAckFuture)>) -> Result<!> {
        loop {
            let (event, acknowledgement) = runs.recv().await.context("nothing sends events")?;
            let stream_seq = acknowledgement.await?.sequence;
            ensure!(stream_seq > 0, "the broker calls an event a duplicate, and does not say of which");
            self.engine.outbox().set_published(Published { event, stream_seq });
        }
    }

    /// Without this, a stream that was deleted or rewound would stay so until the next event.
    async fn watch(&self) -> Result<!> {
        loop {
            tokio::time::sleep(WATCH_EVERY).await;
            let known = self.engine.outbox().published().stream_seq;
            ensure!(self.link.last("event").await?.seq >= known, "the event stream went back");
        }
    }

    /// Works out from the stream which event it had last, and where the stream ends.
    async fn reconcile(&self) -> Result<Published> {
        let stream = self.link.stream("event", self.engine.rules().limits.message_bytes).await?;
        let (seq, tail) = self.link.tail(&stream).await?;
        let position = self.engine.position();
        let is_a_clusters = |(id, message): &(EventId, Stored)| {
            message.header(HIGHEST_EPOCH).is_some() && id.epoch >= position.epoch.number
        };
        let forgot_node = "this prefix belongs to a cluster: pass --node. To go back to a single daemon, run \
                           `intentd restore` with a backup of the cluster first";
        ensure!(position.restored || !tail.as_ref().is_some_and(is_a_clusters), Fatal(forgot_node.into()));
        let is_trimmed = stream.cached_info().state.first_sequence > 1;
        let end = StreamEnd { seq, is_trimmed, tail: tail.map(|(id, _)| id) };
        match self.engine.resume(end).map_err(fatal)? {
            Resumption::Continued => return Ok(self.engine.outbox().published()),
            Resumption::Overtaken if self.running => {
                let problem = "another intentd is publishing events under this prefix: stop one of the two, or give each its own nats.prefix";
                return Err(Fatal(problem.into()).into());
            }
            Resumption::Overtaken => tracing::error!(
                "the event stream was written by another store. This one catches up from the percepts that are \
                 still in their stream, but lacks the other's commands and older percepts. If that store or a \
                 backup of it exists, stop, and pass its --data-dir or run `intentd restore`"
            ),
            Resumption::NeedsEpoch => {}
        }
        self.engine.begin_epoch(end, self.link.followed_users().await?).await?;
        Ok(self.engine.outbox().published())
    }
}

/// A store that cannot be read will not mend itself.
fn fatal(error: anyhow::Error) -> Fatal {
    Fatal(format!("{error:#}"))
}

pub fn headers(letter: &Letter<'_>) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert(HeaderName::from_static("Content-Type"), CONTENT_TYPE);
    headers.insert(NATS_MESSAGE_ID, str::from_utf8(letter.id)?);
    if !letter.traceparent.is_empty() {
        headers.insert(HeaderName::from_static("traceparent"), str::from_utf8(letter.traceparent)?);
    }
    Ok(headers)
}
