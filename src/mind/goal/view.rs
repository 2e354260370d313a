//! Goals and intentions as callers see them.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Cause, Goal, GoalState, Horizon, Kind, Origin, Tie};
use crate::mind::Lens;
use crate::mind::arbiter::Tier;
use crate::mind::consolidation::detail::Resolution;
use crate::mind::consolidation::sync::Mirror;
use crate::mind::labels::Labels;
use crate::mind::percept::PerceptType;
use crate::mind::pursuit::recurrence::Recurrence;
use crate::mind::pursuit::sequel::FollowUp;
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
        pub resources: Labels,
        pub overdue: bool,
        /// When it stalled, if it has made no progress since.
        pub stalled_at: Option<Timestamp>,
        pub recurrence: Option<Recurrence>,
        /// How many occurrences came while this one was open.
        pub missed_occurrences: u64,
        pub success_when: Option<Text>,
        pub failure_when: Option<Text>,
        pub follow_ups: Vec<FollowUp>,
        pub last_planned_at: Option<Timestamp>,
        pub claim: Option<ClaimView>,
        pub attributes: Option<Object>,
        pub execution_context: Option<Object>,
        pub hobby_id: Option<Id>,
        /// The detail that it has been given or, in `goal.needs_detail`, calls for.
        pub resolution: Resolution,
        /// Its steps, or some of them, are out of view.
        pub has_folded_steps: bool,
        /// The goals that it may be the same as.
        pub merge_candidates: Vec<Id>,
        pub merged_from: Vec<Id>,
        pub merged_into: Option<Id>,
        /// What another system last said of it.
        pub mirror: Option<Mirror>,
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
        pub last_planned_at: Option<Timestamp>,
        pub due_at: Option<Timestamp>,
        pub claim: Option<ClaimView>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Claim")]
pub struct ClaimView {
    worker: Id,
    expires_at: Timestamp,
}

impl ClaimView {
    fn of(goal: &Goal) -> Option<Self> {
        let claim = goal.pursuit.claim.as_ref().filter(|_| goal.is_active())?;
        Some(Self { worker: claim.worker.clone(), expires_at: claim.until })
    }
}

impl Goal {
    /// Whether a follower of intentions has nothing to learn from `other`, its next version. It must
    /// hear when there is work to claim, and need not when that is taken.
    pub fn is_same_intention(&self, other: &Self) -> bool {
        let is_free = |goal: &Self| goal.is_workable() && goal.pursuit.claim.is_none();
        (is_free(self) || !is_free(other))
            && (self.window.due_at(), self.pursuit.last_planned_at)
                == (other.window.due_at(), other.pursuit.last_planned_at)
            && self.title == other.title
            && self.horizon == other.horizon
            && self.origin() == other.origin()
            && self.details.description == other.details.description
            && self.details.execution_context == other.details.execution_context
    }
}

impl Lens<'_> {
    pub fn goal(&self, goal: &Goal) -> GoalView {
        let cause = self.cause(goal);
        let (percept, pursuit) = (goal.last_percept.as_ref(), &*goal.pursuit);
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
            resources: goal.details.resources.clone(),
            overdue: goal.is_open() && goal.derived.overdue,
            stalled_at: goal.clock.stalled_at.filter(|_| goal.is_open()),
            recurrence: pursuit.series.as_ref().map(|series| series.rule.clone()),
            missed_occurrences: pursuit.series.as_ref().map_or(0, |series| series.missed),
            success_when: pursuit.success_when.as_ref().map(|it| it.what.text().clone()),
            failure_when: pursuit.failure_when.as_ref().map(|it| it.what.text().clone()),
            follow_ups: pursuit.follow_ups.iter().map(|it| it.what.clone()).collect(),
            last_planned_at: pursuit.last_planned_at,
            claim: ClaimView::of(goal),
            policy: goal.gate.verdict.clone(),
            attributes: goal.details.attributes.clone(),
            execution_context: goal.details.execution_context.clone(),
            hobby_id: goal.details.hobby_id.clone(),
            resolution: goal.grain.resolution.max(goal.grain.requested),
            has_folded_steps: goal.grain.folds,
            merge_candidates: goal.merge_candidates().cloned().collect(),
            merged_from: goal.grain.merged_from.clone(),
            merged_into: goal.merged_into().cloned(),
            mirror: goal.grain.mirror.clone(),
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
        self.scored_intention(goal, self.score(goal))
    }

    pub fn scored_intention(&self, goal: &Goal, arbiter_score: Score) -> Intention {
        Intention {
            goal_id: goal.id.clone(),
            user_id: self.state.user.clone(),
            title: goal.title.clone().into(),
            horizon: goal.horizon,
            origin: goal.origin(),
            arbiter_score,
            is_primary_focus: self.is_focus(goal),
            description: goal.details.description.clone(),
            execution_context: goal.details.execution_context.clone(),
            last_planned_at: goal.pursuit.last_planned_at,
            due_at: goal.window.due_at(),
            claim: ClaimView::of(goal),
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
