//! What neglect does to a goal: it stalls, is paused, and in the end is dropped or held for review.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Cause, Goal, GoalState, Horizon};
use crate::mind::Turn;
use crate::mind::reading::vocabulary;
use crate::mind::refusal::quoted;
use crate::mind::terms::sparse;
use crate::mind::transition::Why;
use crate::time::Timestamp;

sparse! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Clock {
        ..
        /// When it last made progress or became an intention.
        pub progressed_at: Timestamp as "p",
        /// When anyone last spoke of it, or it was last set free.
        pub touched_at: Timestamp as "t",
        pub stalled_at: Option<Timestamp> as "s",
        /// It is paused for inactivity.
        pub inactive: bool as "i",
        /// Why it waits for the user's review, besides dropped blockers.
        pub doubt: Option<Doubt> as "d",
        /// No lapse comes before this. It may be early, which spares moving it at every percept.
        pub next_check: Option<Timestamp> as "n",
    }
}

vocabulary! {
    pub enum Doubt {
        Failing = "failing",
        Overdue = "overdue",
        Neglected = "neglected",
    }
}

#[derive(Clone, Copy)]
enum Lapse {
    Stall,
    Inactivity,
    Retirement(Doubt),
}

impl Clock {
    pub fn progress(&mut self, now: Timestamp) {
        (self.progressed_at, self.touched_at, self.stalled_at, self.inactive) = (now, now, None, false);
    }

    /// Ends a pause for inactivity.
    pub fn touch(&mut self, now: Timestamp) {
        if self.inactive { self.progress(now) } else { self.touched_at = now }
    }
}

impl Goal {
    /// The user has looked at it and wants it, so its doubts and its failures are forgiven.
    pub fn pass_review(&mut self, now: Timestamp) {
        self.review.clear();
        if self.clock.doubt.take().is_some() {
            self.clock.progress(now);
            self.pursuit.edit().failures_in_a_row = 0;
        }
    }

    pub fn awaits_review(&self) -> bool {
        !self.review.is_empty() || self.clock.doubt.is_some()
    }
}

impl Turn<'_> {
    /// Winds the clock of a goal that is about to replace its current version.
    pub(super) fn wind(&self, goal: &mut Goal) {
        let (old, now) = (self.open(goal.number), self.world.now);
        if old.is_none_or(|old| old.progress != goal.progress) {
            goal.clock.progress(now);
        }
        if old.is_some_and(|old| !old.is_active() && goal.is_active()) {
            goal.clock.progressed_at = now;
        }
        let was_held = |old: &Arc<Goal>| {
            old.obstacle().is_some() || old.derived.has_open_children && !goal.derived.has_open_children
        };
        if old.is_some_and(was_held) && goal.obstacle().is_none() {
            goal.clock.touched_at = now;
        }
        let next = self.next_lapse(goal).map(|(at, _)| at.ceil_to_second());
        goal.clock.next_check = next.map(|next| goal.clock.next_check.map_or(next, |set| set.min(next)));
    }

    fn next_lapse(&self, goal: &Goal) -> Option<(Timestamp, Lapse)> {
        let (rules, clock) = (&self.world.rules.arbiter.neglect, &goal.clock);
        // What waits for something, or for someone, is not neglected.
        let is_excused = goal.obstacle().is_some_and(|cause| match cause {
            Cause::Policy | Cause::Consent => goal.made_by_user(),
            other => !matches!(other, Cause::Inactivity | Cause::Sightings),
        });
        if is_excused || goal.was_missed() {
            return None;
        }
        let deadline = goal.dues().latest().unwrap_or_default();
        let patience = if goal.horizon == Horizon::Task { rules.task_stalls } else { rules.project_stalls };
        let idle = match clock.stalled_at {
            _ if !goal.is_active() && goal.derived.has_open_children => None,
            _ if !goal.is_active() => {
                let since = clock.touched_at.max(goal.state_changed_at).max(deadline);
                Some((since + rules.retire_after, Lapse::Retirement(Doubt::Neglected)))
            }
            _ if goal.horizon == Horizon::Theme => None,
            None => Some((clock.progressed_at + patience, Lapse::Stall)),
            Some(stalled_at) => {
                let since = stalled_at.max(clock.progressed_at).max(deadline);
                let is_weak = self.lens().score(goal) < rules.low_score;
                Some((
                    if is_weak { since } else { since.max(clock.touched_at) } + rules.pause_after,
                    Lapse::Inactivity,
                ))
            }
        };
        let overdue = goal
            .window
            .due_at()
            .map(|due| due.max(goal.user_decided_at).max(goal.created_at) + rules.retire_after);
        overdue
            .map(|at| (at, Lapse::Retirement(Doubt::Overdue)))
            .into_iter()
            .chain(idle)
            .min_by_key(|(at, _)| *at)
    }

    /// These timers wait until the percepts of their time have been read, for one may be about the goal.
    pub(in crate::mind) fn check_for_neglect(&mut self) {
        let until = self.world.heard_until;
        while let Some((_, number)) = self.mind.index.next_check().filter(|(at, _)| *at <= until) {
            let Some(old) = self.open(number).cloned() else { break };
            let mut new = Goal::clone(&old);
            new.clock.next_check = None;
            let (rules, title) = (&self.world.rules.arbiter.neglect, quoted(&new.title));
            match self.next_lapse(&new).filter(|(at, _)| *at <= until).map(|(_, lapse)| lapse) {
                None => {
                    self.wind(&mut new);
                    self.put(Some(old), new);
                }
                Some(Lapse::Stall) => {
                    new.clock.stalled_at = Some(self.world.now);
                    let reason = format!(
                        "it has made no progress for {}",
                        (self.world.now - new.clock.progressed_at).in_words()
                    );
                    self.record(Some(old), new, Why::arbiter(reason));
                }
                Some(Lapse::Inactivity) => {
                    (new.clock.inactive, new.state) = (true, GoalState::Paused);
                    let wait = rules.pause_after.in_words();
                    let reason = format!(
                        "I paused {title} because it has not moved for over {wait}. Mention it and I will take it up again."
                    );
                    self.record(Some(old), new, Why::arbiter(reason));
                }
                Some(Lapse::Retirement(doubt)) => self.give_up(old, new, doubt),
            }
        }
    }

    pub(in crate::mind) fn give_up_if_failing(&mut self, goal: Arc<Goal>) {
        let is_failing = goal.pursuit.failures_in_a_row >= self.world.rules.arbiter.neglect.failed_plans;
        if is_failing && goal.is_open() && goal.clock.doubt.is_none() && !goal.is_paused_by_user() {
            self.give_up(goal.clone(), Goal::clone(&goal), Doubt::Failing);
        }
    }

    fn give_up(&mut self, old: Arc<Goal>, mut new: Goal, doubt: Doubt) {
        let cause = self.lens().describe_doubt(doubt);
        if new.origin() != super::Origin::User || self.lens().profile().auto_drop {
            return self.retire(old, new, Why::arbiter(cause));
        }
        (new.clock.doubt, new.state) = (Some(doubt), GoalState::Paused);
        let reason =
            format!("Do you still want {}? I have set it aside because {cause}.", quoted(&new.title));
        self.record(Some(old), new, Why::arbiter(reason));
    }
}

impl crate::mind::Lens<'_> {
    pub fn describe_doubt(&self, doubt: Doubt) -> String {
        let rules = &self.rules.arbiter.neglect;
        match doubt {
            Doubt::Failing => format!("{} plans for it have failed in a row", rules.failed_plans),
            Doubt::Overdue => format!("it has been overdue for {}", rules.retire_after.in_words()),
            Doubt::Neglected => {
                format!("it has been neither pursued nor mentioned for {}", rules.retire_after.in_words())
            }
        }
    }
}
