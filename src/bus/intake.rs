//! Reads the percept stream, in order and without a gap.
//!
//! The broker's record of acknowledgements cannot give that across a crash. So the cursor lives in
//! the store, in the same commit as the percepts' effects, and the consumer is a throwaway that is
//! made anew at the cursor after any doubt.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::stream::Stream;
use bytes::Bytes;
use futures_util::StreamExt;

use super::{Link, Retry, traceparent};
use crate::api::intake::Arrival;
use crate::engine::{Delivery, Engine};
use crate::metrics::METRICS;
use crate::store::Cursor;
use crate::time::Timestamp;

const CONSUMER: &str = "intentd";

/// How much is asked of the broker ahead of the writer.
const PULL_MESSAGES: usize = 2048;
const PULL_BYTES: usize = 16 << 20;

/// How many percepts are parsed before other tasks get their turn.
const DELIVERY: usize = 128;

/// After this long without a percept, the timers that wait for percepts are told how late it is.
const LULL: Duration = Duration::from_millis(400);
const HEARTBEAT: Duration = Duration::from_secs(2);

pub struct Intake {
    link: Link,
    engine: Engine,
    /// The last message handed to the engine, which commits it or stops the daemon.
    cursor: Cursor,
    retry: Retry,
}

impl Intake {
    /// Makes sure of the stream and of the place in it.
    pub async fn prepare(link: Link, engine: Engine) -> Result<Self> {
        let cursor = engine.position().cursor;
        let mut intake = Self { link, engine, cursor, retry: Retry::new("cannot read percepts") };
        while let Err(error) = intake.find_place().await {
            intake.retry.after(error).await?;
        }
        Ok(intake)
    }

    pub async fn run(mut self) -> Result<Infallible> {
        loop {
            let lost = self.link.lost();
            // Dropping `follow` halfway is safe: the cursor moves only with what was handed over.
            let error = tokio::select! {
                Err(error) = self.follow() => error,
                error = lost => error,
            };
            self.retry.after(error).await?;
        }
    }

    async fn follow(&mut self) -> Result<Infallible> {
        let stream = self.find_place().await?;
        self.take_next_directly().await?;
        _ = stream.delete_consumer(CONSUMER).await;
        let config = pull::Config {
            durable_name: Some(CONSUMER.into()),
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: self.cursor.seq + 1 },
            ack_policy: AckPolicy::None,
            memory_storage: true,
            num_replicas: 1,
            ..pull::Config::default()
        };
        let consumer = stream.create_consumer(config).await.context("cannot create the consumer")?;
        // The stream may end in deleted messages, which nothing will deliver.
        let end = stream.cached_info().state.last_sequence;
        if consumer.cached_info().num_pending == 0 && self.cursor.seq < end {
            self.hand_over(Delivery { cursor: Cursor { seq: end, ..self.cursor }, ..self.empty_delivery() })
                .await?;
        }
        let messages = (consumer.stream().heartbeat(HEARTBEAT))
            .max_messages_per_batch(PULL_MESSAGES)
            .max_bytes_per_batch(PULL_BYTES.max(2 * self.link.client.max_payload()));
        let mut chunks = messages.messages().await?.ready_chunks(DELIVERY);
        let mut delivered = 0;
        loop {
            let Ok(chunk) = tokio::time::timeout(LULL, chunks.next()).await else {
                self.report_silence().await?;
                continue;
            };
            let (chunk, mut delivery) = (chunk.context("the consumer ended")?, self.empty_delivery());
            let read = chunk.into_iter().try_for_each(|message| {
                let message = message?;
                let info = message.info().map_err(|error| anyhow!(error))?;
                delivered += 1;
                ensure!(info.consumer_sequence == delivered, "a message went missing on the way");
                ensure!(info.stream_sequence > delivery.cursor.seq, "the stream went back");
                let at =
                    Cursor { seq: info.stream_sequence, nanos: info.published.unix_timestamp_nanos() as i64 };
                self.add(
                    &mut delivery,
                    at,
                    &message.subject,
                    message.payload.clone(),
                    traceparent(message.headers.as_ref()),
                );
                if info.pending == 0 {
                    delivery.cursor.seq = delivery.cursor.seq.max(end);
                }
                Ok(())
            });

            self.hand_over(delivery).await?;
            read?;
            tokio::task::yield_now().await;
        }
    }

    /// Silence may be a broken link, so only the stream can say that nothing has come.
    async fn report_silence(&mut self) -> Result<()> {
        let asked_at = Timestamp::now();
        let complete_until = (self.link.last_percept().await?.seq <= self.cursor.seq).then_some(asked_at);
        self.hand_over(Delivery { complete_until, ..self.empty_delivery() }).await
    }

    /// A message whose subject or headers the client cannot parse breaks the connection each time
    /// it is delivered. Reading the first one another way gets past it.
    async fn take_next_directly(&mut self) -> Result<()> {
        let seq = self.cursor.seq + 1;
        let Some(message) = self.link.stored("percept", seq).await? else { return Ok(()) };
        let mut delivery = self.empty_delivery();
        let at = Cursor { seq, nanos: message.nanos };
        self.add(
            &mut delivery,
            at,
            &message.subject,
            message.body.clone().into(),
            message.header("traceparent"),
        );
        self.hand_over(delivery).await
    }

    fn empty_delivery(&self) -> Delivery {
        Delivery { arrivals: Vec::new(), bytes: 0, cursor: self.cursor, complete_until: None }
    }

    fn add(
        &self,
        delivery: &mut Delivery,
        at: Cursor,
        subject: &str,
        body: Bytes,
        traceparent: Option<&str>,
    ) {
        if at.seq > delivery.cursor.seq + 1 {
            report_gap(delivery.cursor.seq + 1, at.seq - 1);
        }
        let address = self.link.subjects.split(subject).map_or("", |(_, address)| address);
        delivery.bytes += body.len();
        delivery
            .arrivals
            .push((Arrival::read(address, body, traceparent, at.seq, &self.engine.rules()), at.nanos));
        delivery.cursor = at;
    }

    async fn hand_over(&mut self, delivery: Delivery) -> Result<()> {
        let cursor = delivery.cursor;
        self.engine.deliver(delivery).await?;
        if cursor != self.cursor {
            self.retry.made_progress();
        }
        self.cursor = cursor;
        Ok(())
    }

    /// Checks the cursor against the stream, and moves it if the stream is no longer the one it was.
    async fn find_place(&mut self) -> Result<Stream> {
        let stream = self.link.stream("percept", self.engine.rules().limits.message_bytes).await?;
        let state = &stream.cached_info().state;
        let (before_first, last) = (state.first_sequence.saturating_sub(1), state.last_sequence);
        let mut cursor = self.cursor;
        let at_cursor = match cursor.seq {
            0 => None,
            seq => self.link.stored("percept", seq).await?,
        };
        if cursor.seq > last || at_cursor.is_some_and(|message| message.nanos > cursor.nanos) {
            cursor.seq = self
                .link
                .last_received_by("percept", cursor.nanos, before_first, last.min(cursor.seq))
                .await?;
            tracing::warn!(
                was = self.cursor.seq,
                now = cursor.seq,
                "the percept stream was rewound or made anew; reading on from the first percept that is newer than the last one taken"
            );
        } else if cursor.seq < before_first {
            // A new store has missed nothing: it starts wherever the stream does.
            if cursor.seq > 0 {
                report_gap(cursor.seq + 1, before_first);
            }
            cursor.seq = before_first;
        }
        self.hand_over(Delivery { cursor, ..self.empty_delivery() }).await?;
        Ok(stream)
    }
}

fn report_gap(first: u64, last: u64) {
    METRICS.percepts_lost.inc_by(last + 1 - first);
    tracing::error!(first, last, "percepts were deleted from the stream before they were read, and are lost");
}
