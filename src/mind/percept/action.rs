//! A percept's `goal_action`: pausing, resuming, completing or cancelling the goals that it names.

use super::{Effect, GoalAction, Percept};
use crate::mind::Turn;
use crate::mind::goal::{Goal, GoalState, Horizon, Origin};
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::Id;
use crate::mind::title::Title;
use crate::mind::transition::Why;
use crate::time::Span;

impl Turn<'_> {
    pub(super) fn act(&mut self, action: GoalAction, percept: &Percept) -> Result<Vec<(Effect, Id)>> {
        let mut effects = Vec::new();
        for id in self.targets(action, percept)? {
            let goal = self.require("goal_id", &id)?;
            if goal.origin() == Origin::User && action != GoalAction::Resume {
                self.speaker.must_be_user_to(&format!("{action} the user's goal by a percept"))?;
            }
            let undoes_pause = action == GoalAction::Resume && self.speaker.spoke_before(goal.decided_at);
            if undoes_pause || self.speaker.is_late_for(&goal) {
                effects.push((Effect::Late, id));
                continue;
            }
            if goal.is_open() {
                let new = Goal { last_percept: Some(percept.reference()), ..Goal::clone(&goal) };
                self.put(Some(goal), new);
            }
            let why = Why::new(self.speaker.actor, percept.reason());
            match action {
                GoalAction::Pause => self.pause(&id, None, why)?,
                GoalAction::Resume | GoalAction::Propose => self.resume(&id, why)?,
                GoalAction::Complete => self.close(&id, GoalState::Completed, why)?,
                GoalAction::Cancel => self.close(&id, GoalState::Dropped, why)?,
            }
            effects.push((Effect::Applied, id));
        }
        Ok(effects)
    }

    fn has_just_recurred(&self, goal: &Goal) -> bool {
        let follows = |id: &str| self.closure(&goal.title).is_some_and(|closure| *closure.goal_id == *id);
        goal.awaits_its_occurrence()
            && self.world.now - goal.created_at < Span::hours(12)
            && goal.reference.as_deref().is_some_and(follows)
    }

    /// The goals that a `goal_action` means. If one is missing or unclear, none is acted on.
    fn targets(&self, action: GoalAction, percept: &Percept) -> Result<Vec<Id>> {
        if let Some(id) = &percept.goal_id {
            return Ok(vec![id.clone()]);
        }
        let (field, titles) = match &*percept.candidate_goal_summaries {
            [] => ("summary_text", &[percept.summary_text.clone().into()][..]),
            candidates => ("candidate_goal_summaries", candidates),
        };
        let window = percept.window(self.lens().zone(), self.world.received)?;
        let target = |title: &Title| {
            let mut same = self
                .titled(title)
                .filter(|goal| goal.horizon != Horizon::Task || !goal.window.is_disjoint_from(window));
            let problem = match (same.next(), same.next()) {
                // Saying "done" twice must not tick off next week's chore as well.
                (Some(goal), None) if action == GoalAction::Complete && self.has_just_recurred(goal) => {
                    return Ok(goal.reference.as_deref().and_then(Id::new).unwrap_or(goal.id.clone()));
                }
                (Some(goal), None) => return Ok(goal.id.clone()),
                (Some(_), Some(_)) => Code::Conflict.at(
                    field,
                    format_args!(
                        "several goals are called {}; say which to {action} with goal_id or time_window",
                        quoted(title)
                    ),
                ),
                (None, _) => Code::NotFound
                    .at(field, format_args!("there is no open goal {} to {action}", quoted(title))),
            };
            // Saying twice that a goal is over is harmless.
            let closure = self.closure(title).filter(|_| problem.code == Code::NotFound);
            if let Some(heir) = closure.as_ref().and_then(|it| self.heir(it)) {
                return Ok(heir.id.clone());
            }
            match (action, closure.map(|closure| (closure.state, closure.goal_id))) {
                (GoalAction::Complete, Some((GoalState::Completed, id)))
                | (GoalAction::Cancel, Some((GoalState::Dropped, id))) => Ok(id),
                _ => Err(problem),
            }
        };
        titles.iter().map(target).collect()
    }
}
