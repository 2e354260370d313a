//! The thread that applies inputs to minds. It gathers one batch while the writer commits the one
//! before, and hands it over as soon as the writer is free.

mod inputs;
mod scribe;
mod timers;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result};

use self::scribe::Scribe;
use super::residents::Residents;
use super::writer::{Commit, Effects};
use super::{Input, MIB, Position, STOPPED, Shared};
use crate::metrics::METRICS;
use crate::mind::rules::Rules;
use crate::settings;
use crate::store::{Batch, Epoch, Progress, Published};
use crate::time::{Span, Timestamp};

/// A batch takes no more inputs once it has this many, or this many bytes.
const BATCH_INPUTS: usize = 2048;
const BATCH_BYTES: usize = 8 * MIB;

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
