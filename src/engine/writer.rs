//! The writer's loop: await an input, drain what waits, wake what is due, commit once, release.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::oneshot;

use super::residents::Residents;
use super::{Delivery, Input, MIB, Position, Shared};
use crate::api::envelope::{Cause, Envelope, EventId, event_type};
use crate::api::{Order, Reply};
use crate::mind::refusal::{Code, quoted};
use crate::mind::terms::UserId;
use crate::mind::{Mind, Outcome, World};
use crate::settings;
use crate::store::{Epoch, Journal, Letter, Progress, Published, StoredArchive};
use crate::time::{Span, Timestamp};

/// A batch takes no more inputs once it has this many, or this many bytes.
const BATCH_INPUTS: usize = 1024;
const BATCH_BYTES: usize = 8 * MIB;

/// How many minds one batch wakes for their timers, and how many for a new epoch.
const WAKES_PER_BATCH: usize = 128;

/// How often upkeep is looked at, and the longest that the writer sleeps.
const TICK: Span = Span::seconds(1);

/// Under light load a checkpoint begins this often, so that the journal can be trimmed.
const CHECKPOINT_EVERY: Span = Span::seconds(60);

pub struct Writer {
    shared: Arc<Shared>,
    settings: settings::Store,
    journal: Journal,
    residents: Residents,
    progress: Progress,
    /// The progress as of the last commit.
    saved: Progress,
    now: Timestamp,
    seed: u128,
    batch: Batch,
    percepts_processed: u64,
    /// How far intake has come in the broker's time. `None` while it has caught up.
    behind_at: Option<Timestamp>,
    /// No mind wakes before this. `None` while timers have not started, or none is set.
    next_wake: Option<Timestamp>,
    timers_started: bool,
    next_tick: Timestamp,
    next_checkpoint: Timestamp,
    /// When the event stream had been seen to reach which event.
    sightings: VecDeque<(Timestamp, u64)>,
    body: Vec<u8>,
}

/// What waits for the commit.
#[derive(Default)]
struct Batch {
    inputs: usize,
    outcomes: Vec<(UserId, Outcome)>,
    replies: Vec<(oneshot::Sender<Reply>, Reply)>,
    barriers: Vec<oneshot::Sender<()>>,
    begins_epoch: bool,
}

impl Writer {
    pub fn new(
        shared: Arc<Shared>,
        mut journal: Journal,
        progress: Progress,
        settings: settings::Store,
    ) -> Self {
        let now = progress.clock.max(Timestamp::now());
        journal.expire_buckets(&progress);
        Self {
            shared,
            settings,
            journal,
            residents: Residents::default(),
            saved: progress.clone(),
            behind_at: Some(progress.clock),
            progress,
            now,
            seed: uuid::Uuid::new_v4().as_u128(),
            batch: Batch::default(),
            percepts_processed: 0,
            next_wake: None,
            timers_started: false,
            next_tick: now,
            next_checkpoint: now + CHECKPOINT_EVERY,
            sightings: VecDeque::new(),
            body: Vec::new(),
        }
    }

    pub fn run(mut self, queue: &Receiver<Input>) -> Result<()> {
        let mut stopping = false;
        while !stopping {
            let mut next = match queue.recv_timeout(self.patience()) {
                Ok(input) => Some(input),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => Some(Input::Stop),
            };
            self.read_clock();
            while let Some(input) = next {
                stopping |= matches!(input, Input::Stop);
                self.take(input)?;
                next = if self.batch_is_full() { None } else { queue.try_recv().ok() };
                self.read_clock();
            }
            self.wake_minds()?;
            self.tick(stopping);
            self.commit()?;
        }
        Ok(())
    }

    fn read_clock(&mut self) {
        self.now = self.now.max(Timestamp::now());
    }

    /// How long to wait for an input. Upkeep leaves a gap between its commits, so that inputs seldom
    /// find the writer busy with it.
    fn patience(&self) -> Duration {
        let until = self.next_wake.map_or(self.next_tick, |wake| wake.min(self.next_tick));
        let busy = self.journal.has_upkeep() || self.timers_started && self.progress.sweep.is_some();
        (until - self.now).min(if busy { Span::millis(5) } else { TICK }).duration()
    }

    fn batch_is_full(&self) -> bool {
        self.batch.inputs >= BATCH_INPUTS
            || self.journal.batch_bytes() >= BATCH_BYTES
            || self.residents.bytes() > (self.settings.minds_mib as usize + 32) * MIB
    }

    fn take(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Percepts(delivery, _room) => self.take_percepts(delivery)?,
            Input::Order(order, reply_to) => {
                self.batch.inputs += 1;
                let reply = self.take_order(*order)?;
                self.batch.replies.push((reply_to, reply));
            }
            Input::Load(user) => self.wake(&user)?,
            Input::BeginEpoch { number, stream_seq } => {
                let first_event = self.journal.next_event();
                self.progress.epoch = Epoch { number, first_event };
                self.progress.published = Published { event: first_event - 1, stream_seq };
                self.progress.sweep = self.journal.read(|rows| rows.users(None, 1))?.pop();
                self.batch.begins_epoch = true;
            }
            Input::Barrier(barrier) => self.batch.barriers.push(barrier),
            Input::StartTimers => (self.timers_started, self.next_wake) = (true, Some(Timestamp::default())),
            Input::Stop => {}
        }
        Ok(())
    }

    fn take_percepts(&mut self, delivery: Delivery) -> Result<()> {
        self.batch.inputs += delivery.arrivals.len();
        self.percepts_processed += delivery.arrivals.len() as u64;
        for (mut arrival, nanos) in delivery.arrivals {
            // A broker whose clock runs ahead must not date anything in the future.
            let received = Timestamp::from_millis(nanos / 1_000_000).min(self.now);
            self.behind_at = Some(received);
            let (user, cause) = (arrival.user.clone(), std::mem::take(&mut arrival.cause));
            self.apply(&user, &cause, received, |mind, world| ((), arrival.take_effect(mind, world)))?;
        }
        self.behind_at.take_if(|_| delivery.caught_up);
        self.progress.cursor = delivery.cursor;
        Ok(())
    }

    fn take_order(&mut self, order: Order) -> Result<Reply> {
        let (user, cause, actor) = (order.user.clone(), order.cause.clone(), order.actor);
        let Some((id, asked)) = order.once.clone() else {
            return self.apply(&user, &cause, self.now, |mind, world| order.carry_out(mind, world));
        };
        let (names, since) = (["request", actor.as_str(), &id], self.now - self.settings.remember_ids);
        match self.journal.read(|rows| rows.recall::<(u64, Reply)>(&self.progress, &user, names, since))? {
            Some((first_asked, reply)) if first_asked == asked => Ok(reply),
            // Answering with the first reply would make a different request look done.
            Some(_) => {
                let problem = format!("{} was used for a different request", quoted(&id));
                self.apply(&user, &cause, self.now, |mind, _| {
                    let refusal = Code::Conflict.at("request_id", problem);
                    (Reply::refuse(refusal, Some(&mind.state().head)), Outcome::default())
                })
            }
            None => {
                let reply =
                    self.apply(&user, &cause, self.now, |mind, world| order.carry_out(mind, world))?;
                self.journal.remember(&self.progress, &user, names, self.now, &(asked, &reply))?;
                Ok(reply)
            }
        }
    }

    /// Lets a mind catch up with the time, then gives it an input.
    fn apply<T>(
        &mut self,
        user: &UserId,
        cause: &Cause,
        received: Timestamp,
        work: impl FnOnce(&mut Mind, World<'_>) -> (T, Outcome),
    ) -> Result<T> {
        // Buckets turn by intake's time, or a backlog would outlive the ids that it is checked against.
        let intake_time = self.behind_at.filter(|at| *at > Timestamp::default()).unwrap_or(self.now);
        self.journal.turn_buckets(&mut self.progress, intake_time, self.settings.remember_ids);
        self.wake(user)?;
        let (result, outcome) = self.with_mind(user, received, work)?;
        if let Some((source, id)) = &outcome.seen {
            self.journal.remember(&self.progress, user, ["percept", source, id], received, &())?;
        }
        self.keep(user, cause, outcome).map(|()| result)
    }

    fn wake(&mut self, user: &UserId) -> Result<()> {
        match self.with_mind(user, self.now, Mind::wake)? {
            Some(outcome) => self.keep(user, &Cause::default(), outcome),
            None => Ok(()),
        }
    }

    fn with_mind<T>(
        &mut self,
        user: &UserId,
        received: Timestamp,
        work: impl FnOnce(&mut Mind, World<'_>) -> T,
    ) -> Result<T> {
        let (rules, now, seed) = (&self.shared.rules, self.now, self.seed);
        let epoch = self.progress.epoch.number;
        self.journal.read(|rows| {
            let since = received - self.settings.remember_ids;
            let archive = StoredArchive::new(Some(rows), user).with_percept_ids(&self.progress, since);
            let load = || rows.state(user, epoch).map(|state| Mind::new(state, rules, now));
            self.residents.with(user, &self.shared.views, load, |mind| {
                archive.lend(|archive| work(mind, World { rules, archive, now, received, epoch, seed }))
            })?
        })
    }

    /// Adds an outcome to the batch.
    fn keep(&mut self, user: &UserId, cause: &Cause, mut outcome: Outcome) -> Result<()> {
        if !outcome.changed_anything() {
            return Ok(());
        }
        self.journal.save(user, &outcome)?;
        let (events, epoch) = (std::mem::take(&mut outcome.events), outcome.head.epoch);
        for (userseq, event) in (outcome.head.seq + 1 - events.len() as u64..).zip(&events) {
            let id = EventId { store: self.shared.store.id(), epoch, number: self.journal.next_event() }
                .to_string();
            let (noun, verb) = event.name();
            let traceparent = cause.traceparent.as_deref();
            let envelope = Envelope {
                specversion: "1.0",
                id: &id,
                source: "intentd",
                event_type: event_type((noun, verb)),
                subject: event.goal_id(),
                time: self.now,
                userid: user,
                epoch,
                userseq,
                causeid: cause.id.as_ref(),
                traceparent,
                data: event,
            };
            self.body.clear();
            serde_json::to_writer(&mut self.body, &envelope)?;
            self.journal.post(&Letter {
                address: [user, ".", noun, ".", verb].concat().as_bytes(),
                id: id.as_bytes(),
                traceparent: traceparent.unwrap_or_default().as_bytes(),
                body: &self.body,
            });
        }
        if self.timers_started {
            self.next_wake = self.next_wake.into_iter().chain(outcome.head.wake_at).min();
        }
        self.batch.outcomes.push((user.clone(), outcome));
        Ok(())
    }

    fn wake_minds(&mut self) -> Result<()> {
        if let Some(from) = self.next_wake.take_if(|at| *at <= self.now) {
            let wakes = self.journal.read(|rows| rows.wakes(from, WAKES_PER_BATCH + 1))?;
            for (woken, (at, user)) in wakes.into_iter().enumerate() {
                if at > self.now || woken == WAKES_PER_BATCH {
                    self.next_wake = Some(self.next_wake.map_or(at, |next| next.min(at)));
                    break;
                }
                self.wake(&user)?;
            }
        }
        if let Some(from) = self.progress.sweep.take_if(|_| self.timers_started) {
            let mut users = self.journal.read(|rows| rows.users(Some(&from), WAKES_PER_BATCH + 1))?;
            self.progress.sweep = if users.len() > WAKES_PER_BATCH { users.pop() } else { None };
            users.iter().try_for_each(|user| self.wake(user))?;
        }
        Ok(())
    }

    /// Notes how far publishing has come, and lets go of what was published long enough ago.
    fn tick(&mut self, stopping: bool) {
        if self.now < self.next_tick && !stopping {
            return;
        }
        self.next_tick = self.now + TICK;
        if !self.batch.begins_epoch {
            self.progress.published = self.shared.outbox.published();
        }
        let event = self.progress.published.event;
        // Events that have to be published again count as not yet published.
        while self.sightings.pop_back_if(|(_, seen)| *seen > event).is_some() {}
        if self.sightings.back().is_none_or(|(_, seen)| *seen < event) {
            self.sightings.push_back((self.now, event));
        }
        let long_ago = self.now - self.settings.keep_published;
        while let Some((_, event)) = self.sightings.pop_front_if(|(at, _)| *at <= long_ago) {
            self.journal.release_events_before(event + 1);
        }
        if self.now >= self.next_checkpoint {
            self.next_checkpoint = self.now + CHECKPOINT_EVERY;
            self.journal.start_checkpoint();
        }
    }

    fn commit(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.batch);
        let changed = self.journal.batch_bytes() > 0 || self.progress != self.saved;
        if changed {
            self.progress.clock = self.now;
            self.journal.save_progress(&self.progress)?;
            self.saved = self.progress.clone();
        }
        let parcel = (changed || self.journal.has_upkeep()).then(|| self.journal.commit()).transpose()?;

        // Views come first, so that whoever sees an event or a reply finds it in the next query.
        for (user, outcome) in &batch.outcomes {
            self.shared.views.absorb(user, outcome);
        }
        parcel.into_iter().for_each(|parcel| self.shared.outbox.push(parcel));
        let Progress { cursor, epoch, published, .. } = self.progress;
        *self.shared.position.lock() =
            Position { cursor, epoch, percepts_processed: self.percepts_processed };
        if batch.begins_epoch {
            self.shared.outbox.set_published(published);
        }
        batch.barriers.into_iter().for_each(|barrier| _ = barrier.send(()));
        for (reply_to, reply) in batch.replies {
            _ = reply_to.send(reply);
        }
        self.residents.shrink_to(self.settings.minds_mib as usize * MIB, &self.shared.views);
        Ok(())
    }
}
