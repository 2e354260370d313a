//! `goal.create` and `goal.update`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::commands::GoalReply;
use super::formation::{Draft, Formed, Stimulus};
use super::view::GoalView;
use super::{Details, Goal, GoalState, Horizon, Kind, Origin, Tie, Window};
use crate::mind::hobby::HobbyHint;
use crate::mind::labels::Labels;
use crate::mind::limits::Limits;
use crate::mind::percept::{NEUTRAL, PerceptType};
use crate::mind::reading::{List, present};
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::{Actor, Id, Object, Score, Text};
use crate::mind::transition::Why;
use crate::mind::values::item::Matter;
use crate::mind::values::rule::Target;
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
    /// The default is the actor's.
    origin: Option<Origin>,
    kind: Option<Kind>,
    /// `active` or `paused`, to do that in the same step. Otherwise the arbiter decides.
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
    trigger_summary: Option<Text>,
    created_by_reference: Option<Text>,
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
        let origin = self.origin.unwrap_or(actor.origin());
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
            stimulus: Stimulus {
                strength: NEUTRAL * rules.percepts.gain.of(like),
                is_alert: false,
                is_sighting: false,
                percept: None,
                summary: self.trigger_summary,
                curious_about: None,
            },
        };
        let why = turn.why(self.reason.as_ref(), || format!("created by {actor}"))?;
        let (id, created) = match turn.form(draft, why.clone())? {
            Formed::Created(id) => (id, true),
            Formed::Reinforced(id) => (id, false),
            Formed::Blocked(_, verdict) => return Err(verdict.refusal(Code::BlockedByPolicy)),
            Formed::Late(id) | Formed::Vetoed(id) => {
                let problem =
                    format!("the user dropped this goal ({}); only they can bring it back", quoted(&id));
                return Err(Code::Forbidden.at("title", problem));
            }
        };

        let old = turn.require("goal_id", &id)?;
        old.gate.verdict.must_not_block()?;
        let mut new = Goal::clone(&old);
        turn.set_progress(&mut new, self.progress)?;
        for blocker in self.blocked_by.iter() {
            turn.add_link(&mut new, Tie::Requires, "blocked_by", blocker)?;
        }
        if new != *old {
            turn.revise(Some(old), new, why.clone())?;
        }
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

/// A field that is left out stays as it is. `null` clears one that a goal can be without.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdateGoal {
    goal_id: Id,
    title: Option<Text>,
    horizon: Option<Horizon>,
    origin: Option<Origin>,
    kind: Option<Kind>,
    progress: Option<Score>,
    #[serde(default, deserialize_with = "present")]
    description: Option<Option<Text>>,
    #[serde(default, deserialize_with = "present")]
    priority: Option<Option<Score>>,
    #[serde(default, deserialize_with = "present")]
    tags: Option<List<Text>>,
    #[serde(default, deserialize_with = "present")]
    life_areas: Option<List<Text>>,
    #[serde(default, deserialize_with = "present")]
    people: Option<List<Text>>,
    #[serde(default, deserialize_with = "present")]
    attributes: Option<Option<Object>>,
    #[serde(default, deserialize_with = "present")]
    execution_context: Option<Option<Object>>,
    #[serde(default, deserialize_with = "present")]
    hobby: Option<Option<HobbyHint>>,
    #[serde(default, deserialize_with = "present")]
    starts_at: Option<Option<Moment>>,
    #[serde(default, deserialize_with = "present")]
    due_at: Option<Option<Moment>>,
    /// Replaces all of its parents.
    #[serde(default, deserialize_with = "present")]
    parent_goal_id: Option<Option<Id>>,
    /// Replaces all of its blockers.
    #[serde(default, deserialize_with = "present")]
    blocked_by: Option<List<Id>>,
    reason: Option<Text>,
}

impl Command for UpdateGoal {
    type Reply = GoalReply;

    fn target(&self) -> Option<&Id> {
        Some(&self.goal_id)
    }

    fn apply(self, turn: &mut Turn<'_>) -> Result<GoalReply> {
        let (id, reason) = (self.goal_id.clone(), self.reason.clone());
        let old = turn.require_open("goal_id", &id)?;
        let mut new = self.edited(&old, turn)?;
        let changes = changes(&old, &new);
        if old.made_by_user() && (old.title != new.title || old.window != new.window) {
            turn.speaker.must_be_user_to("retitle or re-date a goal that the user made")?;
        }
        // The user's goal is gated as the user's, but words that the agent writes into it are not.
        if old.made_by_user() && !turn.speaker.is_user() && old.details.description != new.details.description
        {
            let (origin, title) = (Some(Origin::AgentSelf), new.details.description.clone());
            turn.evaluate(&[Target::Goal], &Matter { origin, title, ..Matter::default() })
                .0
                .must_not_block()?;
        }
        if old.made_by_user() != new.made_by_user() {
            turn.speaker.must_be_user_to("change whether a goal is the user's")?;
        }
        if new != *old {
            if turn.speaker.is_user() {
                turn.speaker.decides(&mut new);
            }
            let why: Why = turn.why(reason.as_ref(), || format!("changed {}", changes.join(", ")))?;
            turn.revise(Some(old), new, why.routine(changes == ["progress"] && reason.is_none()))?;
        }
        GoalReply::of(turn, &id)
    }
}

impl UpdateGoal {
    fn edited(self, old: &Goal, turn: &mut Turn<'_>) -> Result<Goal> {
        fn set<T>(field: &mut T, value: Option<T>) {
            value.into_iter().for_each(|value| *field = value);
        }
        let rules = turn.world.rules;
        let (limits, zone) = (&rules.limits, &turn.lens().zone().clone());
        let mut new = old.clone();
        if let Some(title) = self.title {
            limits.title("title", &title)?;
            new.title = title.into();
        }
        set(&mut new.horizon, self.horizon);
        set(&mut new.kind, self.kind);
        // Sending back the origin that a child merely inherits changes nothing.
        set(&mut new.own_origin, self.origin.filter(|origin| *origin != old.origin()));
        turn.set_progress(&mut new, self.progress)?;

        let details = &mut new.details;
        set(&mut details.description, self.description.map(|it| it.filter(|text| !text.is_empty())));
        set(&mut details.priority, self.priority);
        set(&mut details.tags, self.tags.map(|tags| labels(limits, "tags", &tags)).transpose()?);
        set(&mut details.life_areas, self.life_areas.map(|it| life_areas(limits, &it)).transpose()?);
        set(&mut details.people, self.people.map(|it| labels(limits, "people", &it)).transpose()?);
        set(&mut details.attributes, self.attributes);
        set(&mut details.execution_context, self.execution_context);
        if let Some(hint) = self.hobby {
            details.hobby_id = hint.map(|hint| turn.note_hobby(hint, NEUTRAL)).transpose()?;
        }
        details.check(limits)?;

        set(&mut new.window.start, self.starts_at.map(|at| at.map(|at| at.start(zone))));
        if self.due_at.is_some() || old.window.was_over && new.window != old.window {
            new.window.end = self.due_at.flatten().map(|at| at.end(zone));
            new.window.was_over = false;
        }
        new.window.checked("due_at")?;

        let parents = self.parent_goal_id.map(Vec::from_iter);
        let blockers = self.blocked_by.map(|list| list.0);
        for (field, tie, ids) in
            [("parent_goal_id", Tie::ChildOf, parents), ("blocked_by", Tie::Requires, blockers)]
        {
            let Some(ids) = ids else { continue };
            limits.list(field, ids.len())?;
            turn.remove_links(&mut new, |link| link.tie == tie && !ids.contains(&link.goal))?;
            ids.iter().try_for_each(|id| turn.add_link(&mut new, tie, field, id))?;
        }
        Ok(new)
    }
}

/// The fields that differ, for the history. An old title or deadline is kept there too.
fn changes(old: &Goal, new: &Goal) -> Vec<String> {
    let (a, b) = (&old.details, &new.details);
    let title = format!("title (it was {})", quoted(&old.title));
    let due_at = old.window.due_at().map_or("due_at".into(), |at| format!("due_at (it was {at})"));
    [
        (old.title != new.title, title.as_str()),
        (old.horizon != new.horizon, "horizon"),
        (old.own_origin != new.own_origin, "origin"),
        (old.kind != new.kind, "kind"),
        (old.progress != new.progress, "progress"),
        (a.description != b.description, "description"),
        (a.priority != b.priority, "priority"),
        (a.tags != b.tags, "tags"),
        (a.life_areas != b.life_areas, "life_areas"),
        (a.people != b.people, "people"),
        (a.attributes != b.attributes, "attributes"),
        (a.execution_context != b.execution_context, "execution_context"),
        (a.hobby_id != b.hobby_id, "hobby"),
        (old.window.start != new.window.start, "starts_at"),
        (old.window.end != new.window.end, due_at.as_str()),
        (!old.linked(Tie::ChildOf).eq(new.linked(Tie::ChildOf)), "parent_goal_id"),
        (!old.linked(Tie::Requires).eq(new.linked(Tie::Requires)), "blocked_by"),
    ]
    .into_iter()
    .filter(|(changed, _)| *changed)
    .map(|(_, field)| field.to_owned())
    .collect()
}

impl Turn<'_> {
    fn set_progress(&self, goal: &mut Goal, progress: Option<Score>) -> Result<()> {
        let Some(progress) = progress.filter(|progress| *progress != goal.progress) else {
            return Ok(());
        };
        if goal.children_completed > 0 || !self.tied(goal.number, Tie::ChildOf, false).is_empty() {
            return Err(Code::Conflict.at("progress", "a parent's progress follows its children"));
        }
        goal.progress = progress;
        Ok(())
    }
}

impl Actor {
    /// The origin of the goals that this actor makes, unless it names another.
    fn origin(self) -> Origin {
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
