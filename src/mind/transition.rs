//! The one way in which a goal visibly changes. Revision, counters, history and events all follow
//! from the difference between the old goal and the new, so none can be forgotten.

use std::sync::Arc;

use super::event::{Event, GoalVerb, IntentionVerb, Notice, Reason};
use super::goal::history::{HistoryEntry, Noted};
use super::goal::{Goal, GoalState};
use super::pursuit::plans::Plan;
use super::terms::Actor;
use super::values::Evaluation;
use super::{Lens, Turn};

#[derive(Clone, Debug)]
pub struct Why {
    pub actor: Actor,
    pub reason: Reason,
    /// Not worth a line of history, unless the state changes too.
    pub routine: bool,
    /// What to call the event, unless the state changes.
    pub verb: GoalVerb,
    pub evidence: Option<serde_json::Value>,
    pub plan: Option<Box<Plan>>,
}

impl Why {
    pub fn new(actor: Actor, reason: impl Into<Reason>) -> Self {
        Self {
            actor,
            reason: reason.into(),
            routine: false,
            verb: GoalVerb::Updated,
            evidence: None,
            plan: None,
        }
    }

    pub fn arbiter(reason: impl Into<Reason>) -> Self {
        Self::new(Actor::Arbiter, reason)
    }

    pub fn called(self, verb: GoalVerb) -> Self {
        Self { verb, ..self }
    }

    pub fn routine(self, routine: bool) -> Self {
        Self { routine, ..self }
    }
}

/// An event whose scores and focus are filled in when the turn ends.
pub enum Announcement {
    Goal(GoalVerb, Arc<Goal>, Actor, Reason),
    Intention(IntentionVerb, Option<Arc<Goal>>, Reason),
    Verdict(Notice, Box<Evaluation>, Option<Arc<Goal>>),
    Ready(Event),
}

impl Announcement {
    pub fn into_event(self, lens: Lens<'_>) -> Event {
        match self {
            Self::Goal(verb, goal, actor, reason) => {
                Event::Goal { verb, goal: Box::new(lens.goal(&goal)), actor, reason }
            }
            Self::Intention(verb, goal, reason) => {
                Event::Intention { verb, intention: goal.map(|goal| lens.intention(&goal)), reason }
            }
            Self::Verdict(notice, evaluation, goal) => {
                let goal = goal.map(|goal| Box::new(lens.goal(&goal)));
                Event::Verdict { notice, reason: evaluation.reason(), evaluation, goal }
            }
            Self::Ready(event) => event,
        }
    }
}

/// A change that is held back because it may yet lead to a change of state, which says more.
#[derive(Clone)]
pub struct Unannounced {
    was: Arc<Goal>,
    pub why: Why,
}

impl Turn<'_> {
    /// Replaces `old`, the current version of a goal, with `new`, and tells the world.
    pub(super) fn record(&mut self, old: Option<Arc<Goal>>, mut new: Goal, why: Why) -> Arc<Goal> {
        let known = self.unannounced.remove(&new.number).map(|held| held.was).or(old.clone());
        self.derive(&mut new);
        // No event may show an intention that the policy holds back, even for an instant.
        if new.is_active() && new.decision().holds() {
            new.state = GoalState::Paused;
        }
        let verb = verb(known.as_deref(), &new);
        new.revision += 1;
        new.updated_at = self.world.now;
        let was = old.as_ref().map(|old| old.state);
        if was != Some(new.state) {
            self.count_move(was, &mut new);
        }
        let is_significant = !why.routine || verb != GoalVerb::Updated;
        let verb = if verb == GoalVerb::Updated { why.verb } else { verb };
        if is_significant {
            let head = &self.mind.state.head;
            new.noted = Noted(head.epoch, head.seq + self.announcements.len() as u64 + 1, new.revision);
        }
        let new = self.put(old, new);
        if is_significant {
            let entry = HistoryEntry {
                revision: new.revision,
                at: self.world.now,
                change: verb,
                state: new.state,
                actor: why.actor,
                reason: why.reason.to_string(),
                percept_ids: self.speaker.percept_id.iter().cloned().collect(),
                evidence: why.evidence,
                plan: why.plan,
            };
            self.history.push((new.number, entry));
        }
        let intention = match (known.filter(|known| known.is_active()), new.is_active()) {
            (None, true) => Some(IntentionVerb::Adopted),
            (Some(_), false) => Some(IntentionVerb::Released),
            (Some(known), true) if !known.is_same_intention(&new) => Some(IntentionVerb::Updated),
            _ => None,
        };
        self.vacancy |= intention.is_some_and(|verb| verb != IntentionVerb::Adopted);
        let intention =
            intention.map(|verb| Announcement::Intention(verb, Some(new.clone()), why.reason.clone()));
        self.announcements.push(Announcement::Goal(verb, new.clone(), why.actor, why.reason));
        self.announcements.extend(intention);
        new
    }

    /// Like [`Turn::record`], but says nothing until the turn settles, and nothing at all if the
    /// goal has had another event by then.
    pub(super) fn record_later(&mut self, old: Arc<Goal>, mut new: Goal, why: Why) {
        self.derive(&mut new);
        let held = Unannounced { was: old.clone(), why: why.clone() };
        let held = self.unannounced.entry(new.number).or_insert(held);
        if held.why.routine {
            held.why = why;
        }
        self.put(Some(old), new);
    }

    pub(super) fn announce_the_rest(&mut self) {
        while let Some((&number, held)) = self.unannounced.first_key_value() {
            let why = held.why.clone();
            match self.open(number).cloned() {
                Some(goal) => _ = self.record(Some(goal.clone()), Goal::clone(&goal), why),
                None => _ = self.unannounced.remove(&number),
            }
        }
    }

    /// Moves a goal to another state and changes nothing else.
    pub(super) fn move_to(&mut self, goal: Arc<Goal>, state: GoalState, why: Why) -> Arc<Goal> {
        let new = Goal { state, ..Goal::clone(&goal) };
        self.record(Some(goal), new, why)
    }

    fn count_move(&mut self, from: Option<GoalState>, goal: &mut Goal) {
        let head = &mut self.mind.state.head;
        goal.state_changed_at = self.world.now;
        if !goal.is_active() {
            goal.pinned_until = None;
        }
        if goal.pursuit.claim.is_some() && goal.state != GoalState::Completed {
            goal.pursuit.edit().claim = None;
        }
        match from {
            Some(GoalState::Completed) => head.completed -= 1,
            Some(GoalState::Dropped) => head.dropped -= 1,
            _ => {}
        }
        match goal.state {
            GoalState::Proposed => {}
            GoalState::Active => goal.stats.times_activated += 1,
            GoalState::Paused => goal.stats.times_paused += 1,
            GoalState::Completed => head.completed += 1,
            GoalState::Dropped => head.dropped += 1,
        }
    }
}

fn verb(old: Option<&Goal>, new: &Goal) -> GoalVerb {
    let Some(old) = old else { return GoalVerb::Proposed };
    // A caller may pause a goal that the arbiter had already set aside.
    let newly_paused =
        old.pause.is_none() && new.pause.is_some() || old.clock.doubt.is_none() && new.clock.doubt.is_some();
    match new.state {
        GoalState::Active if old.clock.stalled_at.is_none() && new.clock.stalled_at.is_some() => {
            GoalVerb::Stalled
        }
        state if state == old.state && !newly_paused => GoalVerb::Updated,
        GoalState::Proposed => GoalVerb::Reopened,
        GoalState::Active => GoalVerb::Activated,
        GoalState::Paused => GoalVerb::Paused,
        GoalState::Completed => GoalVerb::Completed,
        GoalState::Dropped => GoalVerb::Dropped,
    }
}
