//! `goal.update`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::commands::GoalReply;
use super::edit::{labels, life_areas};
use super::{Goal, Horizon, Kind, Origin, Tie};
use crate::mind::hobby::HobbyHint;
use crate::mind::percept::NEUTRAL;
use crate::mind::pursuit::recurrence::Repeat;
use crate::mind::pursuit::sequel::FollowUpHint;
use crate::mind::reading::{List, present};
use crate::mind::refusal::{Result, quoted};
use crate::mind::terms::{Id, Object, Score, Text};
use crate::mind::transition::Why;
use crate::mind::{Command, Turn};
use crate::time::Moment;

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
    #[serde(default, deserialize_with = "present")]
    resources: Option<List<Text>>,
    #[serde(default, deserialize_with = "present")]
    recurrence: Option<Option<Repeat>>,
    #[serde(default, deserialize_with = "present")]
    success_when: Option<Option<Text>>,
    #[serde(default, deserialize_with = "present")]
    failure_when: Option<Option<Text>>,
    #[serde(default, deserialize_with = "present")]
    follow_ups: Option<List<FollowUpHint>>,
    token: Option<Id>,
    reason: Option<Text>,
}

impl Command for UpdateGoal {
    type Reply = GoalReply;

    fn target(&self) -> Option<&Id> {
        Some(&self.goal_id)
    }

    fn apply(self, turn: &mut Turn<'_>) -> Result<GoalReply> {
        let (id, reason) = (self.goal_id.clone(), self.reason.clone());
        turn.present(&id, self.token.as_ref())?;
        let old = turn.require_open("goal_id", &id)?;
        let mut new = self.edited(&old, turn)?;
        let changes = changes(&old, &new);
        if old.made_by_user()
            && (old.title != new.title
                || old.window != new.window
                || old.pursuit.series != new.pursuit.series)
        {
            turn.speaker.must_be_user_to("retitle or re-date a goal that the user made")?;
        }
        if old.made_by_user() && !turn.speaker.is_user() && old.details.description != new.details.description
        {
            turn.gate_description(&old, new.details.description.clone())?;
        }
        if old.made_by_user() != new.made_by_user() {
            turn.speaker.must_be_user_to("change whether a goal is the user's")?;
        }
        if old.title != new.title && turn.mind.state.parts.bookmarks.compared >= old.number {
            turn.mind.state.parts.bookmarks.edit().compared = old.number - 1;
        }
        if new != *old {
            new.clock.touch(turn.world.now);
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
        set(
            &mut new.details.resources,
            self.resources.map(|it| labels(limits, "resources", &it)).transpose()?,
        );
        match self.recurrence {
            Some(Some(repeat)) => turn.set_recurrence(&mut new, repeat)?,
            Some(None) => new.pursuit.edit().series = None,
            None => {}
        }
        turn.set_ends(&mut new, [self.success_when, self.failure_when], self.follow_ups)?;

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
        (a.resources != b.resources, "resources"),
        (old.pursuit.series != new.pursuit.series, "recurrence"),
        (old.pursuit.success_when != new.pursuit.success_when, "success_when"),
        (old.pursuit.failure_when != new.pursuit.failure_when, "failure_when"),
        (old.pursuit.follow_ups != new.pursuit.follow_ups, "follow_ups"),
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
