//! Keeps what each goal derives from its neighbours up to date: pauses and origins flow down,
//! progress flows up, and blockers hold back what requires them.

use std::sync::Arc;

use super::{Cause, Derived, Goal, GoalState, Heritage, Horizon, Origin, Tie};
use crate::mind::event::Reason;
use crate::mind::refusal::quoted;
use crate::mind::terms::{Actor, Score};
use crate::mind::transition::Why;
use crate::mind::{Lens, Turn};

impl Goal {
    fn heritage(&self) -> Heritage {
        // Steps that are moving are not paused because their parent is not.
        let obstacle = self
            .obstacles()
            .find(|cause| *cause != Cause::Inactivity)
            .map(|cause| if cause < Cause::Blocker { Cause::Parent } else { cause });
        Heritage {
            origin: Some(self.origin()),
            obstacle,
            paused_by_user: self.is_paused_by_user(),
            life_areas: self.life_areas(),
            due_at: self.deadline(),
            alert: self.is_alert(),
            folds: self.grain.folds || self.is_folded(),
            lineage: self.gate.lineage.clone(),
            pressed_by: self.derived.pressed_by,
        }
    }

    /// Whether the user paused it or one of its ancestors.
    pub fn is_paused_by_user(&self) -> bool {
        self.pause.is_some_and(|pause| pause.by.speaks_for_user()) || self.derived.inherited.paused_by_user
    }

    /// An intention gives way to any obstacle. A goal that was never adopted stays proposed unless
    /// someone's decision is what holds it.
    pub fn must_pause(&self) -> bool {
        self.obstacle().is_some_and(|cause| match self.state {
            GoalState::Active => true,
            GoalState::Proposed => cause <= Cause::Parent,
            _ => false,
        })
    }
}

impl Heritage {
    fn join(mut self, other: Self) -> Self {
        self.lineage.extend(other.lineage);
        self.lineage.sort();
        self.lineage.dedup();
        Self {
            origin: other.origin.filter(|origin| *origin == Origin::User).or(self.origin),
            obstacle: self.obstacle.into_iter().chain(other.obstacle).min(),
            paused_by_user: self.paused_by_user || other.paused_by_user,
            life_areas: self.life_areas.with(&other.life_areas),
            due_at: self.due_at.into_iter().chain(other.due_at).min(),
            alert: self.alert || other.alert,
            folds: self.folds && other.folds,
            lineage: self.lineage,
            pressed_by: self.pressed_by.join(other.pressed_by),
        }
    }
}

impl Turn<'_> {
    /// Works out the derived fields of an open goal. A closed one keeps those it had.
    pub(in crate::mind) fn derive(&self, goal: &mut Goal) {
        if !goal.is_open() {
            return;
        }
        let open = |tie| goal.linked(tie).filter_map(|id| self.open_by_id(id));
        let incoming = self.mind.index.incoming(&goal.id);
        let holders = |tie| incoming.map_or(0, |incoming| incoming.by(tie).len() as u64);
        let helped = open(Tie::Enables).chain(open(Tie::ContributesTo)).count() as u64;
        let inherited = open(Tie::ChildOf).map(|parent| parent.heritage()).reduce(Heritage::join);
        let (inherited, now) = (inherited.unwrap_or_default(), self.world.now);
        let derived = Derived {
            pressed_by: incoming
                .map_or(inherited.pressed_by, |incoming| inherited.pressed_by.join(incoming.pressure())),
            inherited,
            overdue: goal.window.due_at().is_some_and(|due| due <= now),
            has_open_children: holders(Tie::ChildOf) > incoming.map_or(0, |incoming| incoming.folded),
            open_blockers: open(Tie::Requires).map(|blocker| blocker.id.clone()).collect(),
            furthers: holders(Tie::Requires) + helped,
            not_started: (goal.horizon == Horizon::Task || goal.pursuit.series.is_some())
                && goal.window.start.is_some_and(|start| start > now),
        };
        if derived != *goal.derived {
            goal.derived = derived.into();
        }
        // A dropped blocker that is reopened needs no review.
        goal.review.retain(|blocker| self.open_by_id(blocker).is_none());
        let children = holders(Tie::ChildOf) + goal.children_completed;
        if children > 0 {
            let under_way = incoming.map_or(0.0, |incoming| incoming.progress as f64 / 1e6);
            goal.progress = Score::rounded((goal.children_completed as f64 + under_way) / children as f64);
        }
        self.gate(goal);
        self.wind(goal);
    }

    /// Marks the goals that derive something from what just changed.
    pub(in crate::mind) fn disturb_neighbours(&mut self, old: Option<&Goal>, new: &Goal) {
        let stayed = old.filter(|old| old.is_open() == new.is_open());
        let index = &self.mind.index;
        let mut disturbed = Vec::new();
        if stayed.is_none_or(|old| {
            old.links != new.links
                || old.progress != new.progress
                || old.is_folded() != new.is_folded()
                || !new.links.is_empty() && old.pressure() != new.pressure()
        }) {
            let links = old.iter().flat_map(|old| &old.links).chain(&new.links);
            disturbed.extend(links.filter_map(|link| index.number(&link.goal)));
        }
        match (index.incoming(&new.id), stayed) {
            (Some(incoming), None) => disturbed.extend(incoming.all()),
            (Some(incoming), Some(old)) if old.heritage() != new.heritage() => {
                disturbed.extend(incoming.by(Tie::ChildOf));
            }
            _ => {}
        }
        disturbed.into_iter().for_each(|number| self.mark_stale(number));
    }

    /// Derives stale goals again until none is left. The graph has no cycle, so this ends.
    pub(in crate::mind) fn propagate(&mut self) {
        while let Some(number) = self.next_stale() {
            let Some(old) = self.open(number).cloned() else { continue };
            let mut new = Goal::clone(&old);
            self.derive(&mut new);
            if new.must_be_dropped() {
                let by_denial = self.speaker.is_user() && new.gate.is_within(&new.id);
                let actor = if by_denial { self.speaker.actor } else { Actor::Arbiter };
                let why = Why::new(actor, new.gate.verdict.reason());
                self.retire(old, new, why);
            } else if new.must_pause() {
                new.state = GoalState::Paused;
                let why = Why::arbiter(self.explain_obstacle(&new));
                self.record(Some(old), new, why);
            } else if new != *old {
                self.restate(old, new);
            }
        }
    }

    fn restate(&mut self, old: Arc<Goal>, new: Goal) {
        let is_held = |goal: &Goal| goal.is_barred() || goal.derived.has_open_children;
        if is_held(&old) && !is_held(&new) && new.pursuit.series.is_none() {
            self.to_judge.extend(new.pursuit.predicates().next().map(|_| new.number));
        }
        let why = match (old.obstacle(), new.obstacle()) {
            (Some(before), None) => Why::arbiter(lifted(before)),
            (before, now) if before != now => Why::arbiter(self.explain_obstacle(&new)),
            _ if old.gate.verdict != new.gate.verdict => Why::arbiter("the policy judges it differently"),
            _ if old.derived.open_blockers != new.derived.open_blockers => {
                Why::arbiter("its blockers changed")
            }
            _ if (old.origin(), old.tier(), old.life_areas())
                != (new.origin(), new.tier(), new.life_areas()) =>
            {
                Why::arbiter("its origin, tier or life areas changed")
            }
            _ if old.is_workable() != new.is_workable() && new.is_workable() => {
                Why::arbiter(if new.grain.folds {
                    "its steps are folded away"
                } else {
                    "its steps are all closed"
                })
            }
            _ if old.progress != new.progress => {
                Why::arbiter("its progress follows its children").routine(true)
            }
            _ => return drop(self.put(Some(old), new)),
        };
        self.record_later(old, new, why);
    }

    pub(in crate::mind) fn explain_obstacle(&self, goal: &Goal) -> Reason {
        let blocker = goal.derived.open_blockers.first().and_then(|id| self.open_by_id(id));
        match (self.lens().cause(goal), blocker) {
            (Cause::Blocker, Some(by)) => format!("it is blocked by {}", quoted(&by.title)).into(),
            (Cause::Policy | Cause::Consent, _) => goal.gate.verdict.reason().into(),
            (cause, _) => self.lens().describe(goal, cause),
        }
    }
}

impl Lens<'_> {
    /// Completes the sentence "It waits because …".
    pub fn describe(&self, goal: &Goal, cause: Cause) -> Reason {
        let show = |at| self.zone().show(at);
        match cause {
            Cause::Caller => {
                let until = goal.pause.and_then(|it| it.until).map(|at| format!(" until {}", show(at)));
                let by = goal.pause.map_or(Actor::Arbiter, |it| it.by);
                format!("the {} paused it{}", by.as_str().replace('_', " "), until.unwrap_or_default()).into()
            }
            Cause::Review => {
                let doubt = goal.clock.doubt.map(|doubt| self.describe_doubt(doubt));
                format!(
                    "{}, so it needs a word on whether to go on",
                    doubt.as_deref().unwrap_or("a goal it needed was dropped")
                )
                .into()
            }
            Cause::Parent => "its parent is on hold".into(),
            Cause::Policy => format!("a rule blocks it: {}", goal.gate.verdict.reason()).into(),
            Cause::Consent => "it needs consent".into(),
            Cause::Blocker => "its parent is blocked".into(),
            Cause::Schedule => match goal.window.start.filter(|_| goal.derived.not_started) {
                Some(start) => format!("it starts on {}", show(start)).into(),
                None => "its parent's time has not come".into(),
            },
            Cause::Folded => "it is detail of a goal whose deadline is far off".into(),
            Cause::Inactivity => "it stalled and nothing has touched it since".into(),
            Cause::Sightings => "its pattern has not been seen often enough".into(),
            Cause::QuietHours => "these are quiet hours".into(),
            Cause::Arbiter => "it waits for a slot".into(),
        }
    }
}

fn lifted(cause: Cause) -> &'static str {
    match cause {
        Cause::Policy => "the policy no longer blocks it",
        Cause::Consent => "it no longer lacks consent",
        Cause::Caller | Cause::Review | Cause::QuietHours | Cause::Arbiter => {
            "nothing holds it back any more"
        }
        Cause::Parent => "its parent is no longer on hold",
        Cause::Blocker => "it is no longer blocked",
        Cause::Schedule => "its time has come",
        Cause::Folded => "it is back in view",
        Cause::Inactivity => "it is moving again",
        Cause::Sightings => "its pattern has been seen often enough",
    }
}
