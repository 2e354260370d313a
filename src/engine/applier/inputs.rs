//! Gives a percept or a command to its mind, and adds the outcome to the batch.

use anyhow::Result;

use super::Applier;
use crate::api::envelope::{Cause, EventId};
use crate::api::{Ask, Order, Reply};
use crate::engine::Delivery;
use crate::metrics::METRICS;
use crate::mind::refusal::{Code, quoted};
use crate::mind::terms::UserId;
use crate::mind::{Mind, Outcome, World, warm};
use crate::store::{Chore, Cursor, StoredArchive};
use crate::time::{Span, Timestamp};

impl Applier {
    pub(super) fn take_percepts(&mut self, delivery: Delivery) -> Result<()> {
        self.inputs += delivery.arrivals.len();
        self.progress.percepts += delivery.arrivals.len() as u64;
        let mut arrivals = delivery.arrivals.into_iter();
        while let Some((mut arrival, nanos)) = arrivals.next() {
            if arrivals.len().is_multiple_of(warm::GROUP) {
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

    pub(super) fn take_order(&mut self, order: Order) -> Result<Reply> {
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

    pub(super) fn wake(&mut self, user: &UserId) -> Result<()> {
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
}
