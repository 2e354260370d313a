//! What it does to an open goal to be asked for again, or spoken of.

use std::sync::Arc;

use super::formation::{Draft, Finish, Stimulus};
use super::{Details, Goal, Origin, Window};
use crate::mind::Turn;
use crate::mind::event::GoalVerb;
use crate::mind::refusal::Result;
use crate::mind::terms::{Id, Object};
use crate::mind::transition::Why;

impl Turn<'_> {
    pub(super) fn reinforce(&mut self, old: Arc<Goal>, draft: Draft, finish: impl Finish) -> Result<Id> {
        let mut new = Goal::clone(&old);
        let is_late = self.speaker.is_late_for(&old);
        self.stimulate(&mut new, &draft.stimulus);
        new.stats.times_reinforced += 1;
        if !draft.stimulus.is_sighting {
            new.sightings_needed = 0;
        }
        let taken_over = draft.origin == Origin::User && !old.made_by_user();
        if taken_over {
            new.own_origin = Origin::User;
        }
        // Only the user changes what the user asked for.
        if !is_late && (self.speaker.is_user() || !old.made_by_user()) {
            if self.speaker.is_user() {
                new.pass_review(self.world.now);
                new.horizon = draft.horizon.0.unwrap_or(new.horizon);
                self.speaker.decides(&mut new);
                // To ask with no time is to ask for now. A series keeps its calendar, and a step its plan.
                let is_for_now = draft.window == Window::default() && draft.parent.is_none();
                if is_for_now && old.derived.not_started && old.pursuit.series.is_none() {
                    new.window.start = None;
                }
            }
            new.window.update(draft.window);
            new.details.update(draft.details);
            draft.recurrence.map(|repeat| self.set_recurrence(&mut new, repeat)).transpose()?;
        }
        finish(self, &mut new)?;
        let terms = |goal: &Goal| {
            (
                goal.horizon,
                goal.window,
                goal.obstacle(),
                goal.is_alert(),
                goal.links.len(),
                goal.pursuit.clone(),
            )
        };
        let why = match taken_over {
            true => Why::new(self.speaker.actor, "the user asked for it, which makes it theirs"),
            false if terms(&old) != terms(&new) => {
                Why::new(self.speaker.actor, "it came up again, on new terms")
            }
            false => Why::new(self.speaker.actor, "it came up again").routine(true),
        };
        self.revise(Some(old), new, why).map(|goal| goal.id.clone())
    }

    /// Boosts a goal that a percept is about, though it does not ask for it.
    pub(in crate::mind) fn touch(&mut self, old: Arc<Goal>, stimulus: &Stimulus) -> Result<Id> {
        let mut new = Goal::clone(&old);
        self.stimulate(&mut new, stimulus);
        new.stats.times_reinforced += 1;
        let why = Why::new(self.speaker.actor, "a percept touched it").called(GoalVerb::Touched);
        let why = why.routine(old.is_alert() == new.is_alert() && !old.clock.inactive);
        self.revise(Some(old), new, why).map(|goal| goal.id.clone())
    }

    pub(super) fn stimulate(&self, goal: &mut Goal, stimulus: &Stimulus) {
        let (rules, now) = (&self.world.rules.percepts, self.world.now);
        goal.signal.raise(stimulus.strength, now, rules.half_life);
        goal.clock.touch(now);
        if stimulus.is_alert {
            goal.alert_until = Some(now + rules.alert_lasts);
            goal.sightings_needed = 0;
        }
        if stimulus.is_sighting {
            goal.sightings_needed = goal.sightings_needed.saturating_sub(1);
        }
        if !self.speaker.is_late_for(goal) {
            goal.last_percept = stimulus.percept.clone().or(goal.last_percept.take());
            goal.trigger_summary = stimulus.summary.clone().or(goal.trigger_summary.take());
        }
    }
}

impl Window {
    /// Takes on the ends that `newer` states. An older end that would turn it inside out goes.
    fn update(&mut self, newer: Self) {
        if newer.was_over {
            return;
        }
        let start = self.start.filter(|start| newer.end.is_none_or(|end| *start <= end));
        let end = self.due_at().filter(|end| newer.start.is_none_or(|start| start <= *end));
        if newer != Self::default() {
            *self = Self { start: newer.start.or(start), end: newer.end.or(end), was_over: false };
        }
    }
}

impl Details {
    /// Takes on what `newer` states, and keeps the rest.
    pub(in crate::mind) fn update(&mut self, newer: Self) {
        self.description = newer.description.or(self.description.take());
        self.priority = newer.priority.or(self.priority);
        self.tags = self.tags.with(&newer.tags);
        self.life_areas = self.life_areas.with(&newer.life_areas);
        self.people = self.people.with(&newer.people);
        self.resources = self.resources.with(&newer.resources);
        self.attributes = merged(self.attributes.take(), newer.attributes);
        self.execution_context = newer.execution_context.or(self.execution_context.take());
        self.hobby_id = newer.hobby_id.or(self.hobby_id.take());
    }
}

fn merged(older: Option<Object>, newer: Option<Object>) -> Option<Object> {
    match (older, newer) {
        (Some(mut older), Some(newer)) if older != newer => {
            Arc::make_mut(&mut older).extend(Arc::unwrap_or_clone(newer));
            Some(older)
        }
        (older, newer) => older.or(newer),
    }
}
