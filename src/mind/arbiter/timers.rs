//! What time alone does to a mind, and when it will next do something.

use super::Tier;
use crate::mind::goal::Goal;
use crate::mind::refusal::Result;
use crate::mind::transition::Why;
use crate::mind::{Lens, Turn};
use crate::time::Timestamp;

/// A signal below this no longer moves a score enough to wake a mind for.
const FADED: f64 = 0.02;

impl Turn<'_> {
    pub(in crate::mind) fn catch_up(&mut self) -> Result<()> {
        let now = self.world.now;
        if self.mind.state.head.is_unjudged_by(self.world.rules.policy.fingerprint) {
            self.regate();
        }
        self.expire_consents();
        while let Some((_, number)) = self.mind.index.next_timer().filter(|(at, _)| *at <= now) {
            let Some(old) = self.open(number).cloned() else { break };
            let mut new = Goal::clone(&old);
            let pause_ended = new.pause.take_if(|it| it.until.is_some_and(|until| until <= now));
            let alert_ended = new.alert_until.take_if(|until| *until <= now);
            new.pinned_until.take_if(|until| *until <= now);
            let lease_ended = old.pursuit.claim.as_ref().is_some_and(|claim| claim.until <= now);
            if lease_ended {
                new.pursuit.edit().claim = None;
            }
            let recurred =
                old.pursuit.series.as_ref().is_some_and(|series| series.next.is_some_and(|at| at <= now));
            if recurred {
                let series = new.pursuit.edit().series.as_mut();
                new.window = series.and_then(|it| it.catch_up(now, self.lens().zone())).unwrap_or(new.window);
                new.clock.progress(now);
            }
            self.derive(&mut new);
            let reason = match () {
                () if pause_ended.is_some() => "its pause has run out",
                () if old.derived.not_started != new.derived.not_started => "its time has come",
                () if recurred => {
                    "its next occurrence has come, and takes the place of the one that was missed"
                }
                () if lease_ended => "the lease of its claim ran out",
                () if new.derived.overdue && !old.derived.overdue => "its deadline has passed",
                () if alert_ended.is_some() => "its alert has faded",
                () => {
                    self.put(Some(old), new);
                    continue;
                }
            };
            self.record_later(old, new, Why::arbiter(reason));
        }
        self.propagate();
        self.check_for_neglect();
        self.close_windows();
        self.act_on_urges();
        self.consolidate_if_due();
        if self.mind.state.head.rerank_at.is_some_and(|at| at <= now) {
            self.rerank();
        }
        (self.unsettled, self.vacancy) = (true, true);
        Ok(())
    }

    /// Moves a goal to the place in its queue that its score of now gives it.
    pub(in crate::mind) fn rescore(&mut self, number: u64) {
        let lens = Lens { state: &self.mind.state, rules: self.world.rules, now: self.world.now };
        self.mind.queues.update(number, lens.state.goals().get(&number).map(|goal| &**goal), lens);
    }

    /// Ranks all waiting goals by their scores of now, and works out when those will next drift.
    pub(in crate::mind) fn rerank(&mut self) {
        let lens = Lens { state: &self.mind.state, rules: self.world.rules, now: self.world.now };
        let mut drifts_from = (lens.distress() > 0.0).then_some(lens.now);
        for (number, goal) in lens.state.goals() {
            self.mind.queues.update(*number, Some(goal), lens);
            let fading = goal.signal.level(lens.now, lens.rules.percepts.half_life) > FADED;
            let ahead = goal.dues().each().filter(|(_, due)| *due > lens.now);
            let pressing = ahead.map(|(horizon, due)| due - lens.rules.arbiter.budget.of(horizon)).min();
            drifts_from = [drifts_from, fading.then_some(lens.now), pressing].into_iter().flatten().min();
        }
        let every = self.world.rules.arbiter.rerank_every;
        self.mind.state.head.rerank_at =
            drifts_from.map(|from| (from.max(self.world.now) + every).ceil_to_second());
    }

    pub(in crate::mind) fn next_wake(&mut self) -> Option<Timestamp> {
        let (rules, now) = (self.world.rules, self.world.now);
        let contested = self.mind.queues.is_contested();
        let lost = self.lens().slots_lost_to_load();
        let queues = &self.mind.queues;
        let has_secondary =
            || !queues.backlog.is_empty() || queues.seated.iter().any(|it| it.tier == Tier::Secondary);
        let quiet = self.lens().quiet_hours().filter(|_| has_secondary()).map(|(_, change)| change);
        let expiry = self.mind.state.parts.values.next_expiry();
        let relief = (lost > 0 && !queues.backlog.is_empty()).then(|| {
            self.lens()
                .when_load_falls_below(lost as f64 / rules.arbiter.caps.secondary as f64)
                .ceil_to_second()
        });
        let parts = &self.mind.state.parts;
        let motives = [
            parts.attention.next_cycle_at,
            parts.urges.next_wake(),
            parts.bookmarks.pass.map(|pass| pass.goes_on_at),
            self.lens().next_stale_question(),
        ];
        let head = &mut self.mind.state.head;
        if !contested {
            head.rerank_at = None;
        } else if !self.changed.is_empty() {
            // Whole seconds, so that many minds wake in one commit.
            let soon = (now + rules.arbiter.rerank_every).ceil_to_second();
            head.rerank_at = Some(head.rerank_at.map_or(soon, |at| at.min(soon)));
        }
        let timer = self.mind.index.next_timer().map(|(at, _)| at);
        [timer, head.rerank_at, relief, quiet, expiry].into_iter().chain(motives).flatten().min()
    }
}
