//! The thread that commits: it makes a batch durable, then releases what waited for that. Between
//! batches it does the store's upkeep.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::oneshot;

use super::{Position, Shared};
use crate::api::{Ask, Reply};
use crate::metrics::METRICS;
use crate::mind::Update;
use crate::mind::terms::UserId;
use crate::store::{Journal, Packer, Parcel, Published, Sealed};

/// How often an idle writer looks for upkeep.
const TICK: Duration = Duration::from_secs(1);

/// The gap between commits that are only upkeep, so that a batch seldom finds the writer busy.
const UPKEEP_GAP: Duration = Duration::from_millis(5);

/// Under light load a checkpoint begins this often, so that the journal can be trimmed.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(60);

pub struct Commit {
    /// `None` if nothing changed.
    pub batch: Option<Sealed>,
    pub effects: Effects,
    pub position: Position,
}

/// What waits for a commit.
#[derive(Default)]
pub struct Effects {
    pub updates: Vec<(UserId, Update)>,
    pub asks: Vec<Ask>,
    pub replies: Vec<(oneshot::Sender<Reply>, Reply)>,
    pub barriers: Vec<oneshot::Sender<()>>,
    /// Where publishing goes on from, if the batch begins an epoch.
    pub published: Option<Published>,
}

/// A batch on its way to a replicated journal.
pub struct Row {
    pub bytes: bytes::Bytes,
    /// The place of the row before it.
    pub after: u64,
    pub next_event: u64,
    /// The first of the current epoch.
    pub first_event: u64,
    pub generation: u64,
}

pub struct Writer {
    pub replica: Option<Box<dyn FnMut(Row) -> Result<u64> + Send>>,
    shared: Arc<Shared>,
    journal: Journal,
    keep_published: Duration,
    next_tick: Duration,
    next_checkpoint: Duration,
    /// When the event stream had been seen to reach which event.
    sightings: VecDeque<(Duration, u64)>,
}

impl Writer {
    pub fn new(shared: Arc<Shared>, journal: Journal, keep_published: Duration) -> Self {
        let now = shared.clock.uptime();
        let next_checkpoint = now + CHECKPOINT_EVERY;
        Self {
            replica: None,
            shared,
            journal,
            keep_published,
            next_tick: now,
            next_checkpoint,
            sightings: VecDeque::new(),
        }
    }

    /// Calls `done` after each commit that it was sent.
    pub fn run(mut self, commits: &Receiver<Commit>, done: impl Fn()) -> Result<()> {
        loop {
            match commits.recv_timeout(if self.journal.has_upkeep() { UPKEEP_GAP } else { TICK }) {
                Ok(commit) => self.step(Some(commit)).map(|()| done())?,
                Err(RecvTimeoutError::Timeout) => self.step(None)?,
                Err(RecvTimeoutError::Disconnected) => return self.journal.checkpoint_all(),
            }
        }
    }

    pub fn step(&mut self, commit: Option<Commit>) -> Result<()> {
        match commit {
            Some(commit) => self.commit(commit)?,
            None if self.journal.has_upkeep() => self.journal.commit(None)?,
            None => {}
        }
        self.tick();
        Ok(())
    }

    fn commit(&mut self, Commit { mut batch, effects, position }: Commit) -> Result<()> {
        if self.replica.is_some() {
            self.shared.in_flight.lock().extend(effects.updates.iter().map(|(user, _)| user.clone()));
        }
        if let Some(batch) = &mut batch {
            let start = Instant::now();
            self.make_durable(batch, &position)?;
            METRICS.commit_seconds.observe(start.elapsed().as_secs_f64());
        }
        // Views come first, so that whoever sees an event or a reply finds it in the next query.
        self.shared.views.absorb(effects.updates);
        effects.asks.into_iter().for_each(|ask| _ = self.shared.asks.0.try_send(ask));
        self.shared.in_flight.lock().clear();
        if let Some(events) = batch.map(Sealed::into_events) {
            self.shared.outbox.push(if self.replica.is_some() {
                Parcel::empty(events.numbers.end)
            } else {
                events
            });
        }
        let before = std::mem::replace(&mut *self.shared.position.lock(), position.clone());
        self.shared.chores.send_if_modified(|()| before.chores != position.chores);
        effects.published.into_iter().for_each(|published| self.shared.outbox.set_published(published));
        effects.barriers.into_iter().for_each(|barrier| _ = barrier.send(()));
        effects.replies.into_iter().for_each(|(reply_to, reply)| _ = reply_to.send(reply));
        Ok(())
    }

    fn make_durable(&mut self, batch: &mut Sealed, position: &Position) -> Result<()> {
        let Some(append) = &mut self.replica else { return self.journal.commit(Some(batch)) };
        let bytes = bytes::Bytes::copy_from_slice(batch.row(&mut Packer::default())?);
        let place = append(Row {
            bytes: bytes.clone(),
            after: self.journal.last_row().row,
            next_event: batch.next_event(),
            first_event: position.epoch.first_event,
            generation: position.generation,
        })?;
        self.journal.commit_replicated(batch, &bytes, place)
    }

    /// Lets go of the events that were published long enough ago.
    fn tick(&mut self) {
        let now = self.shared.clock.uptime();
        if now < self.next_tick {
            return;
        }
        self.next_tick = now + TICK;
        let (kept, event) = self.shared.outbox.sight();
        // Events that had to be published again count from the second time.
        while self.sightings.pop_back_if(|(_, seen)| *seen > kept).is_some() {}
        if self.sightings.back().is_none_or(|(_, seen)| *seen < event) {
            self.sightings.push_back((now, event));
        }
        while let Some((_, event)) = self.sightings.pop_front_if(|(at, _)| now - *at >= self.keep_published) {
            self.journal.release_events_before(event + 1);
        }
        if now >= self.next_checkpoint {
            self.next_checkpoint = now + CHECKPOINT_EVERY;
            self.journal.start_checkpoint();
        }
    }
}
