//! Reads the percept stream, in order and without a gap.
//!
//! The broker's record of acknowledgements cannot give that across a crash. So the cursor lives in
//! the store, in the same commit as the percepts' effects, and the consumer is a throwaway that is
//! made anew at the cursor after any doubt.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::stream::{State, Stream};
use bytes::Bytes;
use futures_util::StreamExt;

use super::{Link, Retry, throwaway, traceparent};
use crate::api::intake::Arrival;
use crate::engine::{Delivery, Engine};
use crate::metrics::METRICS;
use crate::store::{Cursor, partition_of};
use crate::time::{Span, Timestamp};

const CONSUMER: &str = "intentd";

/// How many percepts are parsed before other tasks get their turn.
const DELIVERY: usize = 256;

/// After this long without a percept, the timers that wait for percepts are told how late it is.
const LULL: Duration = Duration::from_millis(400);

pub struct Intake {
    link: Link,
    /// By partition. Percepts for one that is another node's are passed over unread.
    lanes: Vec<Option<Lane>>,
    /// No other daemon reads the stream, or deletes from it.
    is_alone: bool,
    message_bytes: usize,
    retry: Retry,
}

struct Lane {
    engine: Engine,
    /// The last message handed to the engine, which commits it or stops.
    cursor: Cursor,
    handed_over: Instant,
    /// Each with the time the broker received it.
    arrivals: Vec<(Arrival, i64)>,
    bytes: usize,
}

impl Intake {
    /// Makes sure of the stream and of the place in it.
    pub async fn prepare(link: Link, engine: Engine) -> Result<Self> {
        let mut intake = Self { is_alone: true, ..Self::for_share(link, vec![Some(engine)]).await };
        while let Err(error) = intake.find_place().await {
            intake.retry.after(error).await?;
        }
        Ok(intake)
    }

    /// For the partitions that one node of a cluster serves.
    pub async fn for_share(link: Link, engines: Vec<Option<Engine>>) -> Self {
        // An earlier intake may have handed over more than is committed.
        let lanes = engines.into_iter().map(|engine| async move {
            let engine = engine?;
            engine.flush().await.ok()?;
            let cursor = engine.position().cursor;
            Some(Lane { engine, cursor, handed_over: Instant::now(), arrivals: Vec::new(), bytes: 0 })
        });
        let lanes = futures_util::future::join_all(lanes).await;
        let message_bytes =
            lanes.iter().flatten().map(|it| it.engine.rules().limits.message_bytes).max().unwrap_or(0);
        Self { link, lanes, is_alone: false, message_bytes, retry: Retry::new("cannot read percepts") }
    }

    pub async fn run(mut self) -> Result<!> {
        loop {
            let lost = self.link.lost();
            // Dropping `follow` halfway is safe: a cursor moves only with what was handed over.
            let error = tokio::select! {
                Err(error) = self.follow() => error,
                error = lost => error,
            };
            self.retry.after(error).await?;
        }
    }

    async fn follow(&mut self) -> Result<!> {
        let stream = self.find_place().await?;
        self.take_next_directly().await?;
        let mut at = self.cursor();
        if self.is_alone {
            _ = stream.delete_consumer(CONSUMER).await;
        }
        let config =
            pull::Config { durable_name: self.is_alone.then(|| CONSUMER.into()), ..throwaway(at.seq + 1) };
        let consumer = stream.create_consumer(config).await.context("cannot create the consumer")?;
        let (mut chunks, mut delivered) = (self.link.pull(&consumer).await?.ready_chunks(DELIVERY), 0);
        let started = Instant::now();
        loop {
            let Ok(chunk) = tokio::time::timeout(LULL, chunks.next()).await else {
                self.report_silence(&mut at).await?;
                continue;
            };
            let read = chunk.context("the consumer ended")?.into_iter().try_for_each(|message| {
                let message = message?;
                let info = message.info().map_err(|error| anyhow!(error))?;
                delivered += 1;
                ensure!(info.consumer_sequence == delivered, "a message went missing on the way");
                ensure!(info.stream_sequence > at.seq, "the stream went back");
                if self.is_alone && info.stream_sequence > at.seq + 1 {
                    report_gap(at.seq + 1, info.stream_sequence - 1);
                }
                at =
                    Cursor { seq: info.stream_sequence, nanos: info.published.unix_timestamp_nanos() as i64 };
                self.add(at, &message.subject, &message.payload, traceparent(message.headers.as_ref()));
                Ok(())
            });
            // Right after a fault every lane keeps up, or an unreadable message would come again and again.
            self.hand_over(at, (started.elapsed() < LULL).then(Timestamp::default)).await?;
            read?;
            tokio::task::yield_now().await;
        }
    }

    /// That of the lane which is furthest behind.
    fn cursor(&self) -> Cursor {
        self.lanes.iter().flatten().map(|lane| lane.cursor).min_by_key(|it| it.seq).unwrap_or_default()
    }

    /// Silence may be a broken link, so only the stream can say that nothing has come.
    async fn report_silence(&mut self, at: &mut Cursor) -> Result<()> {
        let asked_at = Timestamp::now();
        let last = self.link.last("percept").await?;
        ensure!(last.seq >= at.seq, "the stream went back");
        // The stream may end in deleted messages, which nothing will deliver.
        if last.seq > at.seq && self.link.next_stored("percept", ">", at.seq + 1).await?.is_none() {
            *at = last;
        }
        self.hand_over(*at, (last.seq == at.seq).then_some(asked_at)).await
    }

    /// A message whose subject or headers the client cannot parse breaks the connection each time
    /// it is delivered. Reading the first one another way gets past it.
    async fn take_next_directly(&mut self) -> Result<()> {
        let seq = self.cursor().seq + 1;
        let Some(message) = self.link.stored("percept", seq).await? else { return Ok(()) };
        let at = Cursor { seq, nanos: message.nanos };
        self.add(at, &message.subject, &message.body.clone().into(), message.header("traceparent"));
        self.hand_over(at, Some(Timestamp::default())).await
    }

    fn add(&mut self, at: Cursor, subject: &str, body: &Bytes, traceparent: Option<&str>) {
        let address = self.link.subjects.split(subject).map_or("", |(_, address)| address);
        let partition =
            if self.is_alone { 0 } else { partition_of(&Arrival::user_of(address), self.lanes.len()) };
        if let Some(lane) = self.lanes[partition].as_mut().filter(|lane| lane.cursor.seq < at.seq) {
            let arrival = Arrival::read(address, body.clone(), traceparent, at.seq, &lane.engine.rules());
            lane.arrivals.push((arrival, at.nanos));
            lane.bytes += body.len();
        }
    }

    /// The stream has been read through `at`. A lane that got nothing is told so only now and then, since
    /// that costs it a commit.
    async fn hand_over(&mut self, at: Cursor, complete_until: Option<Timestamp>) -> Result<()> {
        let read_until = Timestamp::from_millis(at.nanos / 1_000_000) - Span::millis(1);
        for lane in self.lanes.iter_mut().flatten().filter(|lane| lane.cursor.seq <= at.seq) {
            if lane.cursor != at {
                self.retry.made_progress();
            }
            if self.is_alone
                || complete_until.is_some()
                || !lane.arrivals.is_empty()
                || lane.handed_over.elapsed() >= LULL
            {
                lane.hand_over(at, complete_until.unwrap_or(read_until)).await?;
            }
        }
        Ok(())
    }

    /// Checks each cursor against the stream, and moves it if the stream is no longer the one it was.
    async fn find_place(&mut self) -> Result<Stream> {
        let stream = self.link.stream("percept", self.message_bytes).await?;
        for lane in self.lanes.iter_mut().flatten() {
            (lane.arrivals, lane.bytes) = (Vec::new(), 0);
            let cursor = place_of(&self.link, lane.cursor, &stream.cached_info().state).await?;
            lane.hand_over(cursor, Timestamp::default()).await?;
        }
        Ok(stream)
    }
}

impl Lane {
    async fn hand_over(&mut self, cursor: Cursor, complete_until: Timestamp) -> Result<()> {
        let room = Vec::with_capacity(self.arrivals.len());
        let (arrivals, bytes) =
            (std::mem::replace(&mut self.arrivals, room), std::mem::take(&mut self.bytes));
        self.engine.deliver(Delivery { arrivals, bytes, cursor, complete_until }).await?;
        (self.cursor, self.handed_over) = (cursor, Instant::now());
        Ok(())
    }
}

async fn place_of(link: &Link, mut cursor: Cursor, stream: &State) -> Result<Cursor> {
    let (before_first, last, was) =
        (stream.first_sequence.saturating_sub(1), stream.last_sequence, cursor.seq);
    let at_cursor = if was == 0 { None } else { link.stored("percept", was).await? };
    if was > last || at_cursor.is_some_and(|message| message.nanos > cursor.nanos) {
        cursor.seq = link.last_received_by("percept", cursor.nanos, before_first, last.min(was)).await?;
        tracing::warn!(
            was,
            now = cursor.seq,
            "the percept stream was rewound or made anew; reading on from the first percept that is newer than the last one taken"
        );
    } else if was < before_first {
        // A new store has missed nothing: it starts wherever the stream does.
        if was > 0 {
            report_gap(was + 1, before_first);
        }
        cursor.seq = before_first;
    }
    Ok(cursor)
}

fn report_gap(first: u64, last: u64) {
    METRICS.percepts_lost.inc_by(last + 1 - first);
    tracing::error!(first, last, "percepts were deleted from the stream before they were read, and are lost");
}
