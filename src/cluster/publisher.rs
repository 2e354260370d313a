//! Follows the journal of all partitions, and publishes its events in that order.
//!
//! The journal fixes which event belongs at each place of the event stream, and each event names
//! its place. So even a deposed publisher can only write what the new one would.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use async_nats::header::NATS_EXPECTED_LAST_SEQUENCE;
use async_nats::jetstream::context::PublishAckFuture;
use futures_util::{FutureExt, StreamExt};

use super::commons::{Commons, DUPLICATE_WINDOW};
use super::journal::{Record, follow, label_at};
use super::standing::Standing;
use super::table::{Generation, Place, Table};
use crate::api::envelope::{EventId, HIGHEST_EPOCH};
use crate::bus::publisher::{WATCH_EVERY, headers};
use crate::bus::{Link, Retry};
use crate::store::Parcel;

/// `<generation>.<record>`, by which the next publisher finds its place.
const ORIGIN: &str = "Intentd-Journal";

/// How many events may be unacknowledged.
const WINDOW: usize = 2048;

/// The nodes hear how far publishing has come at least this often while it lasts.
const ANNOUNCE_EVERY: Duration = Duration::from_millis(50);

pub struct Publisher {
    pub link: Link,
    pub commons: Arc<Commons>,
    pub standing: Arc<Standing>,
}

struct Start {
    generation: u64,
    /// The highest epoch in the event stream.
    highest: u64,
    /// The last record of which anything is published.
    from: Place,
    /// Its last event that is, if that may not be all.
    event: Option<u64>,
}

/// One stretch of publishing without a fault.
struct Run<'a> {
    publisher: &'a Publisher,
    generation: u64,
    highest: u64,
    /// Where the event stream will end once all that was sent has landed.
    end: u64,
    in_flight: VecDeque<Sent>,
    announced: Instant,
}

enum Sent {
    Event { id: bytes::Bytes, stream_seq: u64, ack: PublishAckFuture },
    EndOfRecord(Place),
}

impl Publisher {
    pub async fn run(self) -> Result<!> {
        let mut retry = Retry::new("cannot publish events");
        loop {
            let error = tokio::select! {
                Err(error) = self.publish() => error,
                error = self.link.lost() => error,
            };
            tokio::time::sleep(2 * DUPLICATE_WINDOW).await;
            retry.after(error).await?;
        }
    }

    async fn publish(&self) -> Result<!> {
        let Start { generation, highest, from, event: published } = self.reconcile().await?;
        let first = from.record + u64::from(published.is_none());
        let mut messages = follow(&self.link, None, first).await?;
        let mut run = Run {
            publisher: self,
            generation,
            highest,
            end: from.stream_seq,
            in_flight: VecDeque::new(),
            announced: Instant::now(),
        };
        // The middle of a record is no place to announce: whoever went on from there would repeat its events.
        let mut last = published.is_none().then_some(from);
        loop {
            let message = match messages.next().now_or_never() {
                Some(message) => message,
                None if !run.in_flight.is_empty() => {
                    run.confirm().await?;
                    continue;
                }
                None => {
                    if let Some(place) = last {
                        run.announce(place).await?;
                    }
                    let Ok(message) = tokio::time::timeout(WATCH_EVERY, messages.next()).await else {
                        ensure!(self.link.last("event").await?.seq >= run.end, "the event stream went back");
                        continue;
                    };
                    message
                }
            };
            let (seq, record) = message.context("the consumer ended")??;
            ensure!(seq >= last.map_or(first, |last| last.record + 1), "the journal went back");
            if let Some(record) = record {
                ensure!(record.label.generation <= generation, "a new generation has begun");
                run.send(record, published.filter(|_| seq == from.record)).await?;
            }
            let place = *last.insert(Place { record: seq, stream_seq: run.end });
            run.in_flight.push_back(Sent::EndOfRecord(place));
        }
    }

    async fn reconcile(&self) -> Result<Start> {
        if let Ok(start) = self.locate().await? {
            return Ok(start);
        }
        // A broker that has just been elected may not have applied all that it was sent.
        tokio::time::sleep(WATCH_EVERY).await;
        let (next, published) = match self.locate().await? {
            Ok(start) => return Ok(start),
            Err(next) => next,
        };
        let begin = |table: &mut Table| {
            if table.generation.number + 1 == next.number {
                (table.generation, table.published) = (next, published);
            }
        };
        self.commons.amend(begin).await?;
        bail!("the journal cannot continue the event stream without a gap, so a new epoch begins")
    }

    /// Where to go on, or else the generation that has to begin.
    async fn locate(&self) -> Result<Result<Start, (Generation, Place)>> {
        let table = self.commons.table().await?;
        let (known, generation) = (table.published, table.generation);
        let (stream_seq, tail) = self.link.tail(&self.commons.stream("event").await?).await?;
        let journal_end = self.commons.journal().await?.cached_info().state.last_sequence;
        let ours = tail.as_ref().filter(|(id, _)| table.is_our_store(id.store)).and_then(|(id, message)| {
            let (its_generation, record) = message.header(ORIGIN)?.split_once('.')?;
            (its_generation.parse() == Ok(generation.number)).then_some((*id, record.parse::<u64>().ok()?))
        });
        let is_beyond = tail.as_ref().is_some_and(|(_, message)| message.seq > known.stream_seq);
        let start = match ours {
            _ if known.record > journal_end => None,
            _ if stream_seq >= known.stream_seq && !is_beyond => Some((known.record, None)),
            Some((id, record)) => {
                let label = label_at(&self.link, id.store.wrapping_sub(table.id) as usize, record).await?;
                let is_there = record >= table.trimmed && label.is_some_and(|it| it.next_event > id.number);
                is_there.then_some((record, Some(id.number)))
            }
            None if is_beyond => None,
            None => (generation.after >= table.trimmed).then_some((generation.after, None)),
        };
        let highest = tail.map_or(0, |(id, _)| id.epoch).max(generation.above);
        let next = Generation { number: generation.number + 1, above: highest, after: journal_end };
        let place = |record| Place { record, stream_seq };
        let start = start.map(|(record, event)| Start {
            generation: generation.number,
            highest,
            from: place(record),
            event,
        });
        Ok(start.ok_or((next, place(journal_end))))
    }
}

impl Run<'_> {
    async fn send(&mut self, record: Record, published: Option<u64>) -> Result<()> {
        if record.label.generation < self.generation {
            return Ok(());
        }
        let first = record.label.first_event.max(published.map_or(0, |event| event + 1));
        let (link, origin) = (&self.publisher.link, format!("{}.{}", self.generation, record.seq));
        let parcel = Parcel::in_row(record.label.next_event, &record.row)?;
        for (_, letter) in parcel.letters().filter(|it| it.0 >= first) {
            let mut headers = headers(&letter)?;
            // Unlike the last id, which a replica forgets when it restarts, this is the same on all of them.
            headers.insert(NATS_EXPECTED_LAST_SEQUENCE, self.end.to_string());
            let id = EventId::parse(str::from_utf8(letter.id)?);
            self.highest = self.highest.max(id.map_or(0, |id| id.epoch));
            headers.insert(HIGHEST_EPOCH, self.highest.to_string());
            headers.insert(ORIGIN, origin.as_str());
            let subject = link.subjects.of("event", str::from_utf8(letter.address)?);
            let ack = link.jetstream.publish_with_headers(subject, headers, parcel.body_of(&letter)).await?;
            // After a pause, the first goes alone, in case a stranger has written meanwhile.
            let most = if self.in_flight.is_empty() { 0 } else { WINDOW };
            self.end += 1;
            self.in_flight.push_back(Sent::Event {
                id: letter.id.to_vec().into(),
                stream_seq: self.end,
                ack,
            });
            while self.in_flight.len() > most {
                self.confirm().await?;
            }
        }
        Ok(())
    }

    /// Waits for the oldest that is in flight.
    async fn confirm(&mut self) -> Result<()> {
        match self.in_flight.pop_front() {
            Some(Sent::EndOfRecord(place)) if self.announced.elapsed() >= ANNOUNCE_EVERY => {
                self.announce(place).await
            }
            Some(Sent::Event { id, stream_seq, ack }) => match ack.await {
                Ok(ack) if !ack.duplicate => Ok(()),
                failed => {
                    self.take_back(&id, stream_seq).await?;
                    bail!(failed.map_or_else(
                        |error| error.to_string(),
                        |_| "an event was taken for a duplicate".into()
                    ))
                }
            },
            _ => Ok(()),
        }
    }

    /// If a stranger's message has taken an event's place, the events behind it fit all the same.
    async fn take_back(&mut self, id: &[u8], stream_seq: u64) -> Result<()> {
        let link = &self.publisher.link;
        let is_stranger = |it: crate::bus::Stored| it.header("Nats-Msg-Id").map(str::as_bytes) != Some(id);
        if link.stored("event", stream_seq).await?.is_some_and(is_stranger) {
            for sent in self.in_flight.drain(..).rev() {
                if let Sent::Event { stream_seq, ack, .. } = sent
                    && ack.await.is_ok_and(|ack| !ack.duplicate)
                {
                    link.delete("event", stream_seq).await?;
                }
            }
        }
        Ok(())
    }

    async fn announce(&mut self, place: Place) -> Result<()> {
        let (link, standing) = (&self.publisher.link, &self.publisher.standing);
        *standing.to_record.lock() = Some((self.generation, place));
        self.announced = Instant::now();
        Ok(link
            .client
            .publish(link.subjects.of("cluster", "published"), place.record.to_string().into())
            .await?)
    }
}
