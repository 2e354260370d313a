//! The transitions that callers ask for, by command or by percept, and who may ask for each.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::history::Closure;
use super::{Cause, Goal, GoalState, Origin, Pause, Tie};
use crate::mind::Turn;
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::{Actor, Id, Score};
use crate::mind::title::Title;
use crate::mind::transition::Why;
use crate::mind::values::Decision;
use crate::time::Timestamp;

impl Turn<'_> {
    pub(in crate::mind) fn activate(&mut self, id: &Id, why: Why) -> Result<()> {
        let old = self.require_open("goal_id", id)?;
        let mut new = self.unpaused(&old)?;
        new.sightings_needed = 0;
        if self.speaker.actor == Actor::User && old.origin() != Origin::SystemMaintenance {
            new.own_origin = Origin::User;
        }
        if self.speaker.is_user() && old.derived.not_started {
            new.window.start = None;
        }
        self.amend(old, new, why.clone());
        self.propagate();
        let goal = self.require("goal_id", id)?;
        goal.gate.verdict.must_allow()?;
        if self.lens().cause(&goal) != Cause::Arbiter {
            let obstacle = self.explain_obstacle(&goal);
            return Err(Code::Conflict.because(format!("{} cannot be active: {obstacle}", quoted(id))));
        }
        self.seat(goal, why)
    }

    pub(in crate::mind) fn pause(&mut self, id: &Id, until: Option<Timestamp>, why: Why) -> Result<()> {
        let old = self.require_open("goal_id", id)?;
        if let Some(until) = until.filter(|until| *until <= self.world.now) {
            return Err(Code::Invalid.at("until", format_args!("{until} has already passed")));
        }
        let mut new = Goal::clone(&old);
        self.speaker.decides(&mut new);
        let is_user = self.speaker.is_user();
        let adds_nothing = old.pause.is_some_and(|pause| match pause.by.speaks_for_user() {
            // Nobody else may put an end to the user's pause.
            true => !is_user || pause.until == until,
            false => !is_user && pause.until == until,
        });
        if adds_nothing {
            self.put(Some(old), new);
        } else {
            new.pause = Some(Pause { by: self.speaker.actor, until });
            new.state = GoalState::Paused;
            self.record(Some(old), new, why);
        }
        Ok(())
    }

    /// Ends a caller's pause or a review. The user's resume also takes a slot, where it can.
    pub(in crate::mind) fn resume(&mut self, id: &Id, why: Why) -> Result<()> {
        let old = self.require_open("goal_id", id)?;
        let new = self.unpaused(&old)?;
        let was_paused = old.state == GoalState::Paused;
        self.amend(old, new, why.clone());
        self.propagate();
        let goal = self.require("goal_id", id)?;
        goal.gate.verdict.must_allow()?;
        if was_paused && self.speaker.is_user() && self.lens().cause(&goal) == Cause::Arbiter {
            // Without a slot it waits for one, and the reply says so.
            _ = self.seat(goal, why);
        }
        Ok(())
    }

    fn unpaused(&self, goal: &Goal) -> Result<Goal> {
        if goal.is_paused_by_user() {
            self.speaker.must_be_user_to("undo the user's pause")?;
        }
        if goal.awaits_review() {
            self.speaker.must_be_user_to("go on with a goal that waits for review")?;
        }
        let mut new = Goal { pause: None, ..goal.clone() };
        new.pass_review(self.world.now);
        if new.clock.inactive {
            new.clock.touch(self.world.now);
        }
        self.speaker.decides(&mut new);
        Ok(new)
    }

    /// Stores a caller's decision, which makes no event if it only repeats an earlier one.
    fn amend(&mut self, old: Arc<Goal>, new: Goal, why: Why) {
        self.unfold_around(&new);
        let (decided_at, user_decided_at) = (new.decided_at, new.user_decided_at);
        if new == (Goal { decided_at, user_decided_at, ..Goal::clone(&old) }) {
            self.put(Some(old), new);
        } else {
            self.record_later(old, new, why);
        }
    }

    /// Completes or drops a goal, and drops the descendants that serve no other open parent.
    pub(in crate::mind) fn close(&mut self, id: &Id, state: GoalState, why: Why) -> Result<()> {
        if self.require("goal_id", id)?.state == state {
            return Ok(());
        }
        let goal = self.require_open("goal_id", id)?;
        if state == GoalState::Dropped && goal.made_by_user() {
            self.speaker.must_be_user_to("drop a goal that the user made")?;
        }
        let blocked =
            !goal.derived.open_blockers.is_empty() || goal.derived.inherited.obstacle == Some(Cause::Blocker);
        if state == GoalState::Completed && blocked {
            self.speaker.must_be_user_to("complete a goal that has an open blocker")?;
        }
        if state == GoalState::Completed && !self.speaker.is_user() {
            goal.gate.verdict.must_allow()?;
        }
        let orphans = self.orphans_of(&goal, |_| true);
        if self.children(&goal).chain(&orphans).any(|child| child.made_by_user()) {
            self.speaker.must_be_user_to("close a goal with open children that the user made")?;
        }
        self.close_with(goal.clone(), orphans, state, why);
        if state == GoalState::Completed { self.make_sequels(&goal) } else { Ok(()) }
    }

    /// Drops a goal on the daemon's own account. What the user made under it lives on.
    pub(in crate::mind) fn retire(&mut self, old: Arc<Goal>, new: Goal, why: Why) {
        let goal = self.put(Some(old), new);
        let orphans = self.orphans_of(&goal, |child| !child.made_by_user());
        self.close_with(goal, orphans, GoalState::Dropped, why);
    }

    /// Closes goals without asking whether the speaker may.
    pub(in crate::mind) fn close_with(
        &mut self,
        goal: Arc<Goal>,
        orphans: Vec<Arc<Goal>>,
        state: GoalState,
        why: Why,
    ) {
        let mut dropped: Vec<Id> = orphans.iter().map(|orphan| orphan.id.clone()).collect();
        let fate = Why::arbiter(format!("it was part of {}, which was {state}", quoted(&goal.title)));
        let (id, closed_with) = (goal.id.clone(), dropped.clone());
        self.close_one(goal, state, closed_with, why);
        for orphan in orphans {
            self.close_one(orphan, GoalState::Dropped, Vec::new(), fate.clone());
        }
        dropped.extend((state == GoalState::Dropped).then_some(id));
        for blocker in dropped {
            let dependents: Vec<u64> = self.mind.index.holders(&blocker, Tie::Requires).collect();
            for old in dependents.iter().filter_map(|n| self.open(*n).cloned()).collect::<Vec<_>>() {
                let mut new = Goal { state: GoalState::Paused, ..Goal::clone(&old) };
                new.review.push(blocker.clone());
                let reason = format!(
                    "it needed {}, which was dropped, so it waits for the user",
                    self.find(&blocker).map_or_else(|| quoted(&blocker), |it| quoted(&it.title))
                );
                self.record(Some(old), new, Why::arbiter(reason));
            }
        }
    }

    fn close_one(&mut self, old: Arc<Goal>, state: GoalState, closed_with: Vec<Id>, why: Why) {
        let mut new = Goal { state, closed_with, pause: None, review: Vec::new(), ..Goal::clone(&old) };
        self.speaker.decides(&mut new);
        if state == GoalState::Completed {
            new.progress = Score::ONE;
            self.count_for_parents(&new, 1);
        }
        self.stop_asking_about(&new.id);
        // A veto outlasts the alerts that ignore it, and ends when the user asks again.
        let earlier = self.take_closure(&new.title);
        let vetoed = state == GoalState::Dropped && why.actor.speaks_for_user()
            || earlier.is_some_and(|earlier| earlier.vetoed) && !new.made_by_user();
        self.closures.entry(new.title.key()).or_default().push(Closure {
            goal_id: new.id.clone(),
            title: new.title.clone(),
            horizon: new.horizon,
            state,
            by: why.actor,
            decided_at: self.speaker.at,
            vetoed,
            blocked: new.decision() == Decision::Block,
            merged: new.merged_into().is_some(),
            window: new.window,
            parent: new.linked(Tie::ChildOf).next().cloned(),
        });
        self.record(Some(old), new, why);
    }

    /// The open descendants that would have no open parent left if `goal` closed, parents first.
    fn orphans_of(&self, goal: &Arc<Goal>, may_go: impl Fn(&Goal) -> bool) -> Vec<Arc<Goal>> {
        let mut closing = BTreeSet::from([goal.number]);
        let mut found = vec![goal.clone()];
        let mut next = 0;
        while let Some(parent) = found.get(next).cloned() {
            next += 1;
            for child in self.children(&parent) {
                let mut parents = child.linked(Tie::ChildOf).filter_map(|id| self.mind.index.number(id));
                if may_go(child)
                    && parents.all(|parent| closing.contains(&parent))
                    && closing.insert(child.number)
                {
                    found.push(child.clone());
                }
            }
        }
        found.split_off(1)
    }

    /// Opens a closed goal again, with the descendants that were dropped along with it.
    pub(in crate::mind) fn reopen(&mut self, id: &Id, why: Why) -> Result<()> {
        let goal = self.require("goal_id", id)?;
        if goal.is_open() {
            return Ok(());
        }
        let along = goal.closed_with.iter().filter_map(|id| self.find_unmerged(id));
        let along: Vec<_> = along
            .filter(|child| !child.is_open() && child.state_changed_at == goal.state_changed_at)
            .collect();
        let fate = Why::arbiter(format!("it is part of {}, which was reopened", quoted(&goal.title)));
        self.reopen_one(goal, why)?;
        along.into_iter().try_for_each(|child| self.reopen_one(child, fate.clone()))?;
        self.refuse_blocked()
    }

    pub(in crate::mind) fn reopen_one(&mut self, old: Arc<Goal>, why: Why) -> Result<()> {
        self.check_capacity()?;
        let mut new = Goal { state: GoalState::Proposed, closed_with: Vec::new(), ..Goal::clone(&old) };
        self.speaker.decides(&mut new);
        if old.state == GoalState::Completed {
            new.progress = Score::default();
            self.count_for_parents(&new, -1);
        }
        if old.merged_into().is_some() {
            new.grain.edit().merge = None;
        }
        self.take_closure(&new.title);
        new.pass_review(self.world.now);
        let new = self.record(Some(old), new, why);
        self.world.rules.limits.predicates(self.mind.index.predicate_cost)?;
        self.check_graph(&new)
    }

    fn count_for_parents(&mut self, child: &Goal, completed: i64) {
        for parent in child.linked(Tie::ChildOf).filter_map(|id| self.find(id)).collect::<Vec<_>>() {
            let children_completed = parent.children_completed.saturating_add_signed(completed);
            let new = Goal { children_completed, ..Goal::clone(&parent) };
            self.put(Some(parent), new);
        }
    }

    /// How the last goal that said the same as `title` ended.
    pub(in crate::mind) fn closure(&self, title: &Title) -> Option<Closure> {
        let closures = match self.closures.get(&title.key()) {
            Some(changed) => changed.clone(),
            None => self.world.archive.closures(title.key()),
        };
        closures.into_iter().find(|closure| closure.title.says_the_same_as(title))
    }

    fn take_closure(&mut self, title: &Title) -> Option<Closure> {
        let stored = || self.world.archive.closures(title.key());
        let closures = self.closures.entry(title.key()).or_insert_with(stored);
        let at = closures.iter().position(|closure| closure.title.says_the_same_as(title))?;
        Some(closures.remove(at))
    }
}
