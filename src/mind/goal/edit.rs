//! `goal.create`, and the checks on a goal's fields that it shares with `goal.update`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::formation::{Draft, Formed, Stimulus};
use super::view::GoalView;
use super::{Details, Goal, GoalState, Horizon, Kind, Origin, Tie, Window};
use crate::mind::hobby::HobbyHint;
use crate::mind::labels::Labels;
use crate::mind::limits::Limits;
use crate::mind::percept::{NEUTRAL, PerceptType};
use crate::mind::pursuit::recurrence::Repeat;
use crate::mind::pursuit::sequel::FollowUpHint;
use crate::mind::reading::List;
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::{Actor, Id, Object, Score, Text};
use crate::mind::{Command, Turn};
use crate::time::Moment;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateGoal {
    title: Text,
    /// Unique for this user. Without it the goal gets a UUID, and an open goal with the same title
    /// is reinforced instead of repeated.
    goal_id: Option<Id>,
    description: Option<Text>,
    /// The default is `task`.
    horizon: Option<Horizon>,
    /// The default is the actor's. For the kind `maintenance` it is `system_maintenance`, unless the user
    /// or an operator asks.
    origin: Option<Origin>,
    kind: Option<Kind>,
    /// `active` or `paused`, to do that in the same step. Otherwise the arbiter decides: `proposed` is
    /// the default, and does not keep the goal waiting.
    state: Option<GoalState>,
    priority: Option<Score>,
    progress: Option<Score>,
    #[serde(default)]
    tags: List<Text>,
    #[serde(default)]
    life_areas: List<Text>,
    /// Whom it concerns, by the names in the user's profile.
    #[serde(default)]
    people: List<Text>,
    attributes: Option<Object>,
    execution_context: Option<Object>,
    hobby: Option<HobbyHint>,
    starts_at: Option<Moment>,
    due_at: Option<Moment>,
    parent_goal_id: Option<Id>,
    #[serde(default)]
    blocked_by: List<Id>,
    /// Goals that use one of these in overlapping windows are never active together.
    #[serde(default)]
    resources: List<Text>,
    recurrence: Option<Repeat>,
    /// A jq predicate over the facts that completes it.
    success_when: Option<Text>,
    /// One that drops it.
    failure_when: Option<Text>,
    /// Goals to make when it is completed.
    follow_ups: Option<List<FollowUpHint>>,
    trigger_summary: Option<Text>,
    created_by_reference: Option<Text>,
    /// Kept in the goal's history. The default is the `trigger_summary`.
    reason: Option<Text>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Created {
    goal: GoalView,
    /// False if an open goal said the same, and was reinforced.
    created: bool,
}

impl Command for CreateGoal {
    type Reply = Created;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Created> {
        let rules = turn.world.rules;
        let (limits, zone) = (&rules.limits, &turn.lens().zone().clone());
        limits.title("title", &self.title)?;
        limits.text("trigger_summary", self.trigger_summary.as_deref())?;
        limits.text("created_by_reference", self.created_by_reference.as_deref())?;
        limits.list("blocked_by", self.blocked_by.len())?;
        if let Some(id) = self.goal_id.as_ref().filter(|id| turn.find(id).is_some()) {
            return Err(Code::Conflict.at("goal_id", format_args!("{} is taken", quoted(id))));
        }
        let actor = turn.speaker.actor;
        let is_upkeep = self.kind == Some(Kind::Maintenance) && !actor.speaks_for_user();
        let origin =
            self.origin.unwrap_or(if is_upkeep { Origin::SystemMaintenance } else { actor.origin() });
        let window = Window {
            start: self.starts_at.map(|at| at.start(zone)),
            end: self.due_at.map(|at| at.end(zone)),
            was_over: false,
        };
        let details = Details {
            description: self.description.filter(|text| !text.is_empty()),
            priority: self.priority,
            tags: labels(limits, "tags", &self.tags)?,
            life_areas: life_areas(limits, &self.life_areas)?,
            people: labels(limits, "people", &self.people)?,
            resources: labels(limits, "resources", &self.resources)?,
            attributes: self.attributes,
            execution_context: self.execution_context,
            hobby_id: self.hobby.map(|hint| turn.note_hobby(hint, NEUTRAL)).transpose()?,
        };
        details.check(limits)?;
        // A command weighs as much as a percept that states no scores.
        let like =
            if origin == Origin::User { PerceptType::UserIntent } else { PerceptType::CuriositySignal };
        let draft = Draft {
            id: self.goal_id,
            title: self.title.into(),
            origin,
            horizon: (self.horizon, Horizon::Task),
            kind: self.kind,
            parent: self.parent_goal_id,
            window: window.checked("due_at")?,
            details,
            reference: self.created_by_reference,
            stimulus: Stimulus::plain(NEUTRAL * rules.percepts.gain.of(like), self.trigger_summary.clone()),
            recurrence: self.recurrence,
        };
        let why =
            turn.why(self.reason.or(self.trigger_summary).as_ref(), || format!("created by {actor}"))?;
        let finish = |turn: &mut Turn<'_>, goal: &mut Goal| {
            turn.set_progress(goal, self.progress)?;
            turn.set_ends(goal, [self.success_when.map(Some), self.failure_when.map(Some)], self.follow_ups)?;
            self.blocked_by.iter().try_for_each(|id| turn.add_link(goal, Tie::Requires, "blocked_by", id))
        };
        let (id, created) = match turn.form_with(draft, why.clone(), finish)? {
            Formed::Created(id) => (id, true),
            Formed::Reinforced(id) => (id, false),
            Formed::Blocked(_, verdict) => return Err(verdict.refusal(Code::BlockedByPolicy)),
            Formed::Late(id) | Formed::Vetoed(id) => {
                let problem =
                    format!("the user dropped this goal ({}); only they can bring it back", quoted(&id));
                return Err(Code::Forbidden.at("title", problem));
            }
        };

        turn.require("goal_id", &id)?.gate.verdict.must_not_block()?;
        match self.state {
            None | Some(GoalState::Proposed) => {}
            Some(GoalState::Active) => turn.activate(&id, why)?,
            Some(GoalState::Paused) => turn.pause(&id, None, why)?,
            Some(closed) => {
                return Err(Code::Invalid.at("state", format_args!("a new goal cannot be {closed}")));
            }
        }
        Ok(Created { goal: turn.settled_view(&id)?, created })
    }
}

impl Turn<'_> {
    /// Sets how a goal ends and what follows it. `None` leaves a field as it is.
    pub(super) fn set_ends(
        &mut self,
        goal: &mut Goal,
        [success_when, failure_when]: [Option<Option<Text>>; 2],
        follow_ups: Option<List<FollowUpHint>>,
    ) -> Result<()> {
        let old = goal.pursuit.clone();
        let read = |field, text: Option<Text>| text.map(|text| self.predicate(field, text)).transpose();
        if let Some(text) = success_when {
            goal.pursuit.edit().success_when = read("success_when", text)?;
        }
        if let Some(text) = failure_when {
            goal.pursuit.edit().failure_when = read("failure_when", text)?;
        }
        if let Some(hints) = follow_ups {
            goal.pursuit.edit().follow_ups = self.follow_ups(hints)?;
        }
        let new = &goal.pursuit;
        if goal.made_by_user() && old.failure_when != new.failure_when {
            self.speaker.must_be_user_to("say when a goal that the user made is dropped")?;
        }
        if old.follow_ups != new.follow_ups && old.follow_ups.iter().any(|it| it.actor.speaks_for_user()) {
            self.speaker.must_be_user_to("change the follow-ups that the user asked for")?;
        }
        if !old.predicates().eq(new.predicates()) {
            let [was, is] = [&old, new].map(|it| it.predicates().map(|it| it.cost).sum::<usize>());
            self.world.rules.limits.predicates(self.mind.index.predicate_cost - was + is)?;
            self.to_judge.insert(goal.number);
        }
        Ok(())
    }

    pub(in crate::mind) fn set_progress(&self, goal: &mut Goal, progress: Option<Score>) -> Result<()> {
        let Some(progress) = progress.filter(|progress| *progress != goal.progress) else {
            return Ok(());
        };
        if goal.children_completed > 0 || !self.mind.tied(goal.number, Tie::ChildOf, false).is_empty() {
            return Err(Code::Conflict.at("progress", "a parent's progress follows its children"));
        }
        goal.progress = progress;
        Ok(())
    }
}

impl Actor {
    /// The origin of the goals that this actor makes, unless it names another.
    pub(in crate::mind) fn origin(self) -> Origin {
        match self {
            Self::User | Self::Operator => Origin::User,
            Self::CuriosityEngine => Origin::Curiosity,
            Self::SystemMaintenance => Origin::SystemMaintenance,
            _ => Origin::AgentSelf,
        }
    }
}

impl Window {
    pub fn checked(self, field: &str) -> Result<Self> {
        match (self.start, self.end) {
            (Some(start), Some(end)) if end < start => {
                Err(Code::Invalid.at(field, format_args!("{end} is before the start, {start}")))
            }
            _ => Ok(self),
        }
    }
}

impl Details {
    pub fn check(&self, limits: &Limits) -> Result<()> {
        limits.text("description", self.description.as_deref())?;
        limits.object("attributes", self.attributes.as_ref())?;
        limits.object("execution_context", self.execution_context.as_ref())
    }
}

pub fn labels(limits: &Limits, field: &str, labels: &[Text]) -> Result<Labels> {
    limits.texts(field, labels).map(|()| Labels::new(labels))
}

/// Life areas are kept in lower case.
pub fn life_areas(limits: &Limits, areas: &[Text]) -> Result<Labels> {
    let lower: Vec<Text> = areas.iter().map(|area| area.to_lowercase().into()).collect();
    labels(limits, "life_areas", &lower)
}
