//! Goals and intentions as callers see them.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Cause, Goal, GoalState, Horizon, Kind, Origin, Tie};
use crate::mind::Lens;
use crate::mind::arbiter::Tier;
use crate::mind::labels::Labels;
use crate::mind::percept::PerceptType;
use crate::mind::rare::Rare;
use crate::mind::terms::{Actor, Id, Object, Score, Text, UserId, sparse};
use crate::mind::values::Evaluation;
use crate::time::Timestamp;

sparse! {
    #[derive(Clone, Debug, Serialize, JsonSchema)]
    #[schemars(rename = "Goal")]
    pub struct GoalView {
        pub goal_id: Id,
        pub user_id: UserId,
        pub title: Text,
        pub horizon: Horizon,
        pub origin: Origin,
        pub kind: Kind,
        pub state: GoalState,
        pub tier: Tier,
        /// The priority it was given, or else the one that its horizon, origin and tags imply.
        pub priority: Score,
        pub progress: Score,
        /// The score at the time of this message, or 0 once the goal is closed.
        pub arbiter_score: Score,
        pub is_primary_focus: bool,
        /// Rises with each of the goal's events.
        pub revision: u64,
        pub created_at: Timestamp,
        pub updated_at: Timestamp,
        pub last_state_change_at: Timestamp,
        pub created_by_actor: Actor,
        pub activity_stats: ActivityStats,
/// The last evaluation.
pub policy: Rare<Evaluation>,
        ..
        pub description: Option<Text>,
        pub tags: Labels,
        /// Those it was given, those that its words imply, and its parents'.
pub life_areas: Labels,
pub people: Labels,
        pub attributes: Option<Object>,
        pub execution_context: Option<Object>,
        pub hobby_id: Option<Id>,
        pub starts_at: Option<Timestamp>,
        pub due_at: Option<Timestamp>,
        /// The first of its parents. `goal.graph` shows all links.
        pub parent_goal_id: Option<Id>,
        /// Its blockers that are still open.
        pub blocked_by: Vec<Id>,
        /// Why a paused goal is paused.
        pub pause: Option<PauseView>,
        /// Why a proposed goal has not been adopted.
        pub waiting_for: Option<Cause>,
        pub last_percept_event_id: Option<Id>,
        pub last_percept_type: Option<PerceptType>,
        pub last_percept_source_component: Option<Id>,
        pub trigger_summary: Option<Text>,
        pub created_by_reference: Option<Text>,
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ActivityStats {
    pub times_activated: u64,
    pub times_paused: u64,
    pub times_reinforced: u64,
}

sparse! {
    #[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
    #[schemars(rename = "Pause")]
    pub struct PauseView {
        pub cause: Cause,
        ..
        pub by: Option<Actor>,
        pub until: Option<Timestamp>,
    }
}

sparse! {
    /// The view of an active goal.
    #[derive(Clone, Debug, Serialize, JsonSchema)]
    pub struct Intention {
        pub goal_id: Id,
        pub user_id: UserId,
        pub title: Text,
        pub horizon: Horizon,
        pub origin: Origin,
        pub arbiter_score: Score,
        pub is_primary_focus: bool,
        ..
        pub description: Option<Text>,
        pub execution_context: Option<Object>,
    }
}

impl Goal {
    /// Whether a follower of intentions would see no difference between the two, scores aside.
    pub fn is_same_intention(&self, other: &Self) -> bool {
        self.title == other.title
            && self.horizon == other.horizon
            && self.origin() == other.origin()
            && self.details.description == other.details.description
            && self.details.execution_context == other.details.execution_context
    }
}

impl Lens<'_> {
    pub fn goal(&self, goal: &Goal) -> GoalView {
        let cause = self.cause(goal);
        let percept = goal.last_percept.as_ref();
        GoalView {
            goal_id: goal.id.clone(),
            user_id: self.state.user.clone(),
            title: goal.title.clone().into(),
            horizon: goal.horizon,
            origin: goal.origin(),
            kind: goal.kind,
            state: goal.state,
            tier: goal.tier(),
            priority: self.priority(goal),
            progress: goal.progress,
            arbiter_score: if goal.is_open() { self.score(goal) } else { Score::default() },
            is_primary_focus: self.is_focus(goal),
            revision: goal.revision,
            created_at: goal.created_at,
            updated_at: goal.updated_at,
            last_state_change_at: goal.state_changed_at,
            created_by_actor: goal.created_by,
            activity_stats: ActivityStats {
                times_activated: goal.stats.times_activated,
                times_paused: goal.stats.times_paused,
                times_reinforced: goal.stats.times_reinforced,
            },
            description: goal.details.description.clone(),
            tags: goal.details.tags.clone(),
            life_areas: goal.life_areas(),
            people: goal.details.people.clone(),
            policy: goal.gate.verdict.clone(),
            attributes: goal.details.attributes.clone(),
            execution_context: goal.details.execution_context.clone(),
            hobby_id: goal.details.hobby_id.clone(),
            starts_at: goal.window.start,
            due_at: goal.window.due_at(),
            parent_goal_id: goal.linked(Tie::ChildOf).next().cloned(),
            blocked_by: goal.derived.open_blockers.clone(),
            pause: (goal.state == GoalState::Paused).then(|| PauseView {
                cause,
                by: goal.pause.map(|pause| pause.by),
                until: goal.pause.and_then(|pause| pause.until),
            }),
            waiting_for: (goal.state == GoalState::Proposed).then_some(cause),
            last_percept_event_id: percept.map(|percept| percept.id.clone()),
            last_percept_type: percept.map(|percept| percept.percept_type),
            last_percept_source_component: percept.map(|percept| percept.source.clone()),
            trigger_summary: goal.trigger_summary.clone(),
            created_by_reference: goal.reference.clone(),
        }
    }

    pub fn intention(&self, goal: &Goal) -> Intention {
        Intention {
            goal_id: goal.id.clone(),
            user_id: self.state.user.clone(),
            title: goal.title.clone().into(),
            horizon: goal.horizon,
            origin: goal.origin(),
            arbiter_score: self.score(goal),
            is_primary_focus: self.is_focus(goal),
            description: goal.details.description.clone(),
            execution_context: goal.details.execution_context.clone(),
        }
    }

    /// What holds a goal back, if it is open and not an intention.
    pub fn cause(&self, goal: &Goal) -> Cause {
        let is_hushed = || !goal.is_active() && goal.tier() == Tier::Secondary && self.is_quiet();
        goal.obstacle().unwrap_or_else(|| if is_hushed() { Cause::QuietHours } else { Cause::Arbiter })
    }

    fn is_focus(&self, goal: &Goal) -> bool {
        goal.is_active() && self.state.head.focus == Some(goal.number)
    }
}
