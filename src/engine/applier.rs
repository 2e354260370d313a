//! The thread that applies inputs to minds. It gathers one batch while the writer commits the one
//! before, and hands it over as soon as the writer is free.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result};

use super::residents::Residents;
use super::scribe::Scribe;
use super::writer::{Commit, Effects};
use super::{Delivery, Input, MIB, Position, STOPPED, Shared};
use crate::api::envelope::{Cause, EventId};
use crate::api::{Ask, Order, Reply};
use crate::metrics::METRICS;
use crate::mind::refusal::{Code, quoted};
use crate::mind::rules::Rules;
use crate::mind::terms::UserId;
use crate::mind::{Mind, Outcome, World, warm};
use crate::settings;
use crate::store::{Batch, Chore, Cursor, Epoch, Progress, Published, StoredArchive};
use crate::time::{Span, Timestamp};

/// A batch takes no more inputs once it has this many, or this many bytes.
const BATCH_INPUTS: usize = 2048;
const BATCH_BYTES: usize = 8 * MIB;

/// How many minds one batch wakes for their timers, and how many for a new epoch or policy. It is few
/// enough not to delay a lone input, and grows by one for each few inputs.
const WAKES_PER_BATCH: usize = 16;
const INPUTS_PER_WAKE: usize = 8;

/// The longest that it sleeps, so that it notices when the wall clock jumps.
const TICK: Span = Span::seconds(1);

pub struct Applier {
    shared: Arc<Shared>,
    settings: settings::Store,
    rules: Arc<Rules>,
    residents: Residents,
    batch: Batch,
    inputs: usize,
    effects: Effects,
    progress: Progress,
    /// The progress as of the last batch.
    saved: Progress,
    now: Timestamp,
    /// The wall clock was set back, and has yet to reach `now` again.
    clock_is_behind: bool,
    seed: u128,
    is_marked: bool,
    /// Every percept that the broker received up to this time has taken effect.
    heard_until: Timestamp,
    /// By the clock and by `heard_until`, no mind wakes before this. `None` while timers have not
    /// started, or none is set.
    next_wakes: [Option<Timestamp>; 2],
    timers_started: bool,
    scribe: Scribe,
}

impl Applier {
    pub fn new(
        shared: Arc<Shared>,
        mut batch: Batch,
        progress: Progress,
        settings: settings::Store,
        seed: u128,
    ) -> Self {
        batch.expire_buckets(&progress);
        let rules = shared.rules.lock().clone();
        Self {
            shared,
            rules,
            settings,
            residents: Residents::default(),
            batch,
            inputs: 0,
            effects: Effects::default(),
            saved: progress.clone(),
            now: progress.clock,
            clock_is_behind: false,
            heard_until: Timestamp::default(),
            progress,
            seed,
            is_marked: false,
            next_wakes: [None; 2],
            timers_started: false,
            scribe: Scribe::default(),
        }
    }

    /// `committed` gets a message for each commit that the writer has finished.
    pub fn run(
        mut self,
        queue: &Receiver<Input>,
        commits: &Sender<Commit>,
        committed: &Receiver<()>,
    ) -> Result<()> {
        let (mut writer_is_busy, mut stopping) = (false, false);
        while !stopping {
            // A busy writer nudges the queue when it is done.
            let mut next =
                queue.recv_timeout(if writer_is_busy { TICK.duration() } else { self.patience() }).ok();
            let was_quiet = next.is_none();
            while let Some(input) = next {
                stopping |= matches!(input, Input::Stop);
                self.take(input)?;
                next = if self.batch_is_full() { None } else { queue.try_recv().ok() };
            }
            if writer_is_busy {
                if stopping || self.batch_is_full() {
                    committed.recv().context(STOPPED)?;
                } else if committed.try_recv().is_err() {
                    continue;
                }
            }
            let commit = self.end_batch(was_quiet || stopping)?;
            writer_is_busy = commit.is_some();
            if let Some(commit) = commit {
                commits.send(commit).ok().context(STOPPED)?;
            }
        }
        Ok(())
    }

    /// Call only when all earlier batches are committed.
    pub fn end_batch(&mut self, when_quiet: bool) -> Result<Option<Commit>> {
        self.residents.shrink_to(self.settings.minds_mib.bytes(), &self.shared.views);
        self.read_clock();
        self.wake_minds()?;
        self.batch.learn_keys()?;
        self.seal(when_quiet)
    }

    fn read_clock(&mut self) {
        let wall = self.shared.clock.wall();
        (self.now, self.clock_is_behind) = (self.now.max(wall), wall < self.now);
    }

    fn patience(&self) -> Duration {
        let sweeping = self.timers_started && self.progress.sweep.is_some();
        let is_behind = self.next_wakes[1].is_some_and(|at| at <= self.heard_until);
        let due = self.next_wakes[0].into_iter().chain((sweeping || is_behind).then_some(self.now)).min();
        due.map_or(TICK, |due| (due - self.now).min(TICK)).duration()
    }

    fn batch_is_full(&self) -> bool {
        self.inputs >= BATCH_INPUTS
            || self.batch.bytes() >= BATCH_BYTES
            || self.residents.bytes() > self.settings.minds_mib.bytes() + 8 * MIB
    }

    pub fn take(&mut self, input: Input) -> Result<()> {
        self.read_clock();
        match input {
            Input::Percepts(delivery, _room) => self.take_percepts(delivery)?,
            Input::Order(order, reply_to) => {
                self.inputs += 1;
                let reply = self.take_order(*order)?;
                self.effects.replies.push((reply_to, reply));
            }
            Input::Load(user, _room) => self.wake(&user)?,
            Input::BeginEpoch { above, stream_seq, followed, generation } => {
                let (number, first_event) =
                    (above.max(self.progress.epoch.highest) + 1, self.batch.next_event());
                followed.iter().try_for_each(|user| self.batch.introduce(user))?;
                (self.progress.restored, self.progress.generation) = (false, generation);
                self.progress.epoch = Epoch { number, first_event, highest: number };
                self.progress.published = Published { event: first_event - 1, stream_seq };
                self.begin_sweep()?;
                self.effects.published = Some(self.progress.published);
            }
            Input::Barrier(barrier) => {
                self.inputs += 1;
                self.effects.barriers.push(barrier);
            }
            Input::Mark => self.is_marked = true,
            Input::StartTimers => {
                (self.timers_started, self.next_wakes) = (true, [Some(Timestamp::default()); 2]);
                self.follow(self.rules.clone())?;
            }
            Input::Rules(rules) => self.follow(rules)?,
            Input::ChoresDone { queue, before } => {
                self.batch.finish_chores(&mut self.progress, queue, before)
            }
            Input::Nudge | Input::Stop => {}
        }
        Ok(())
    }

    fn follow(&mut self, rules: Arc<Rules>) -> Result<()> {
        self.rules = rules;
        let policy = self.rules.policy.fingerprint;
        if self.timers_started && std::mem::replace(&mut self.progress.policy, policy) != policy {
            self.begin_sweep()?;
        }
        Ok(())
    }

    /// Has every mind woken, a few with each batch.
    fn begin_sweep(&mut self) -> Result<()> {
        self.progress.sweep = self.batch.read(|rows| rows.users(None, 1))?.pop();
        Ok(())
    }

    fn take_percepts(&mut self, delivery: Delivery) -> Result<()> {
        self.inputs += delivery.arrivals.len();
        self.progress.percepts += delivery.arrivals.len() as u64;
        let mut arrivals = delivery.arrivals.into_iter();
        while let Some((mut arrival, nanos)) = arrivals.next() {
            if arrivals.len() % warm::GROUP == 0 {
                let next = arrivals.as_slice().iter().take(warm::GROUP);
                warm::minds(next.filter_map(|(it, _)| Some((self.residents.get(&it.user)?, it.title()))));
            }
            let received = self.date(nanos);
            self.heard_until = self.heard_until.max(received - Span::millis(1));
            let (user, cause) = (arrival.user.clone(), std::mem::take(&mut arrival.cause));
            let place = Cursor { seq: arrival.stream_seq, nanos };
            let ephemeral = self.apply(&user, &cause, received, |mind, world| {
                let (effect, outcome) = arrival.take_effect(mind, World { stamp: nanos, ..world });
                METRICS.percepts.get_or_create(&[("outcome", effect)]).inc();
                (outcome.ephemeral, outcome)
            })?;
            if ephemeral {
                self.batch.add_chore(&mut self.progress, &Chore::Percept(place))?;
            }
        }
        self.heard_until = self.heard_until.max(delivery.complete_until.min(self.now));
        self.progress.cursor = delivery.cursor;
        Ok(())
    }

    /// When a percept counts as received. A request that seemed older than the decision before it
    /// would be taken for late, and lost. So no clock may date it back, nor into the future.
    fn date(&mut self, nanos: i64) -> Timestamp {
        let stamp = if self.clock_is_behind { self.now } else { Timestamp::from_millis(nanos / 1_000_000) };
        self.progress.received = self.progress.received.max(stamp.min(self.now));
        self.progress.received
    }

    fn take_order(&mut self, order: Order) -> Result<Reply> {
        let (user, cause, actor) = (order.user.clone(), order.cause.clone(), order.actor);
        let Some((id, asked)) = order.once.clone() else {
            return self.apply(&user, &cause, self.now, |mind, world| order.carry_out(mind, world));
        };
        let (names, since) = (["request", actor.as_str(), &id], self.now - self.settings.remember_ids);
        match self.batch.recall::<(u64, Reply)>(&self.progress, &user, names, since)? {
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
                self.batch.remember(&self.progress, &user, names, self.now, &(asked, &reply))?;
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
        let is_first = self.progress.buckets[0] == Timestamp::default();
        let intake_time = if is_first { received } else { self.heard_until };
        self.batch.turn_buckets(&mut self.progress, intake_time, self.settings.remember_ids);
        self.wake(user)?;
        let (result, outcome) = self.with_mind(user, received, work)?;
        if let Some((source, id)) = &outcome.seen {
            self.batch.remember(&self.progress, user, ["percept", source, id], received, &())?;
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
        let (rules, now, seed) = (&*self.rules, self.now, self.seed);
        let (epoch, heard_until) = (self.progress.epoch.number, self.heard_until);
        let since = received - self.settings.remember_ids;
        let archive = StoredArchive::of_batch(&self.batch, user, &self.progress, since);
        let load = || self.batch.read(|rows| rows.state(user, epoch)).map(|it| Mind::new(it, rules, now));
        self.residents.with(user, &self.shared.views, load, |mind| {
            archive.lend(|archive| {
                work(mind, World { rules, archive, now, received, stamp: 0, heard_until, epoch, seed })
            })
        })?
    }

    /// Adds an outcome to the batch.
    fn keep(&mut self, user: &UserId, cause: &Cause, mut outcome: Outcome) -> Result<()> {
        if !outcome.changed_anything() {
            return Ok(());
        }
        if let Some(through) = outcome.head.erased_through.filter(|_| outcome.erased) {
            self.batch.erase(&self.progress, user)?;
            let reset = self.batch.next_event();
            self.batch.add_chore(&mut self.progress, &Chore::User { user: user.clone(), through, reset })?;
            self.progress.erased_before = reset;
            self.progress.epoch.highest = self.progress.epoch.highest.max(outcome.head.epoch);
        }
        self.batch.save(user, &outcome)?;
        for change in &outcome.goals {
            let decision = change.after.decision();
            if change.before.as_ref().is_none_or(|before| before.decision() != decision) {
                METRICS.policy_decisions.get_or_create(&[("decision", decision.as_str())]).inc();
            }
        }
        let (store, epoch) = (self.shared.store.id(), self.progress.epoch.highest);
        for (userseq, event) in outcome.numbered_events() {
            let id = EventId { store, epoch, number: self.batch.next_event() };
            let place = (outcome.head.epoch, userseq);
            self.batch.post(&self.scribe.write(id, self.now, user, place, cause, event)?);
        }
        if self.timers_started {
            (0..).zip(outcome.head.wakes()).for_each(|(clock, at)| self.expect_wake(clock, at));
        }
        self.effects.asks.extend(Ask::all_in(user, &mut outcome));
        self.effects.updates.push((user.clone(), outcome.into()));
        Ok(())
    }

    fn expect_wake(&mut self, clock: usize, at: Option<Timestamp>) {
        self.next_wakes[clock] = self.next_wakes[clock].into_iter().chain(at).min();
    }

    fn wake_minds(&mut self) -> Result<()> {
        let most = WAKES_PER_BATCH + self.inputs / INPUTS_PER_WAKE;
        for (clock, time) in [self.now, self.heard_until].into_iter().enumerate() {
            let Some(from) = self.next_wakes[clock].take_if(|at| *at <= time) else { continue };
            let wakes = self.batch.read(|rows| rows.wakes(clock, from, most + 1))?;
            for (woken, (at, user)) in wakes.into_iter().enumerate() {
                if at > time || woken == most {
                    self.expect_wake(clock, Some(at));
                    break;
                }
                self.wake(&user)?;
            }
        }
        if let Some(from) = self.progress.sweep.take_if(|_| self.timers_started) {
            let mut users = self.batch.read(|rows| rows.users(Some(&from), most + 1))?;
            self.progress.sweep = if users.len() > most { users.pop() } else { None };
            users.iter().try_for_each(|user| self.wake(user))?;
        }
        Ok(())
    }

    /// Ends the batch, if anything waits for that. How far publishing has come is worth a commit of
    /// its own only `when_quiet`.
    fn seal(&mut self, when_quiet: bool) -> Result<Option<Commit>> {
        let mut changed =
            std::mem::take(&mut self.is_marked) || self.batch.bytes() > 0 || self.progress != self.saved;
        if (changed || when_quiet) && self.effects.published.is_none() {
            self.progress.published = self.shared.outbox.published();
            changed |= self.progress != self.saved;
        }
        self.residents.end_batch();
        if !changed && self.inputs == 0 {
            return Ok(None);
        }
        if changed {
            self.progress.clock = self.now;
            self.batch.save_progress(&self.progress)?;
            self.saved = self.progress.clone();
        }
        if self.inputs > 0 {
            METRICS.batch_inputs.observe(std::mem::take(&mut self.inputs) as f64);
        }
        let updates = Vec::with_capacity(self.effects.updates.len() * 9 / 8);
        Ok(Some(Commit {
            batch: changed.then(|| self.batch.seal()),
            effects: std::mem::replace(&mut self.effects, Effects { updates, ..Effects::default() }),
            position: Position::new(&self.progress),
        }))
    }
}
