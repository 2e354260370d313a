//! What a percept does to a mind.

use std::cmp::Reverse;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::{GoalAction, NEUTRAL, Percept, PerceptType};
use crate::mind::goal::edit::{labels, life_areas};
use crate::mind::goal::formation::{Draft, Formed, Stimulus};
use crate::mind::goal::view::GoalView;
use crate::mind::goal::{Details, Goal, GoalState, Horizon, Origin, PerceptRef, Window};
use crate::mind::hobby::HobbyHint;
use crate::mind::labels::same_label;
use crate::mind::page::{Items, Page};
use crate::mind::reading::vocabulary;
use crate::mind::refusal::{Code, Result, quoted, shortened};
use crate::mind::terms::{Actor, Id, Score, Text};
use crate::mind::title::Title;
use crate::mind::transition::Why;
use crate::mind::{Command, Speaker, Turn};
use crate::time::{Span, Timestamp, Zone};

/// How many goals one percept boosts by touching them.
const MOST_TOUCHED: usize = 5;

vocabulary! {
    /// What a percept did. Where it did several things, the first here counts.
    pub enum Effect {
        Created = "created",
        Reinforced = "reinforced",
        /// Its `goal_action` was carried out.
        Applied = "applied",
        /// It asked for nothing, and boosted the goals that it touches.
        Touched = "touched",
        /// It proposed only what the user has dropped.
        Vetoed = "vetoed",
        /// A newer decision stands.
        Late = "late",
        /// It concerns no goal.
        Observed = "observed",
        /// Its id had already taken effect.
        Duplicate = "duplicate",
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Perceived {
    outcome: Effect,
    /// The goals that it concerned.
    goal_ids: Vec<Id>,
    /// Those goals as they are now, as far as they fit into `limits.message_bytes`.
    goals: Items<GoalView>,
}

impl Command for Percept {
    type Reply = Perceived;

    fn target(&self) -> Option<&Id> {
        self.goal_id.as_ref()
    }

    fn cause(&self) -> Option<&Id> {
        Some(&self.percept_id)
    }

    fn apply(self, turn: &mut Turn<'_>) -> Result<Perceived> {
        if self.is_user_intent() {
            turn.speaker.must_be_user_to("submit a user's intent")?;
        }
        let (outcome, goal_ids) = turn.perceive(self)?;
        let mut page = Page::new(Some(usize::MAX), turn.world.rules.limits.message_bytes)?;
        for id in &goal_ids {
            if page.push("", &turn.settled_view(id)?).is_break() {
                break;
            }
        }
        Ok(Perceived { outcome, goal_ids, goals: page.finish().0 })
    }
}

impl Turn<'_> {
    /// Returns what the percept did, and to which goals.
    pub fn perceive(&mut self, mut percept: Percept) -> Result<(Effect, Vec<Id>)> {
        if self.world.archive.has_seen(&percept.source_component, &percept.percept_id) {
            return Ok((Effect::Duplicate, Vec::new()));
        }
        let limits = &self.world.rules.limits;
        if percept.summary_text.is_empty() {
            return Err(Code::Invalid.at("summary_text", "must not be blank"));
        }
        limits.text("summary_text", Some(&percept.summary_text))?;
        for (field, titles) in [
            ("candidate_goal_summaries", &mut percept.candidate_goal_summaries.0),
            ("candidate_subgoal_summaries", &mut percept.candidate_subgoal_summaries.0),
        ] {
            limits.list(field, titles.len())?;
            titles.retain(|title| !title.is_empty());
            titles.iter().try_for_each(|title| limits.title(field, title))?;
        }
        self.speaker = percept.speaker(self.speaker.actor, self.world.received);
        self.seen = Some((percept.source_component.clone(), percept.percept_id.clone()));
        if percept.percept_type == PerceptType::SystemMaintenance {
            self.raise_load();
        }

        let effects = match percept.goal_action.unwrap_or(GoalAction::Propose) {
            GoalAction::Propose => self.propose(percept)?,
            action => self.act(action, &percept)?,
        };
        let effect = effects.iter().map(|(effect, _)| *effect).min().unwrap_or(Effect::Observed);
        let mut goal_ids = Vec::new();
        for (_, id) in effects {
            if !goal_ids.contains(&id) {
                goal_ids.push(id);
            }
        }
        Ok((effect, goal_ids))
    }

    fn propose(&mut self, mut percept: Percept) -> Result<Vec<(Effect, Id)>> {
        let rules = self.world.rules;
        let stimulus = Stimulus {
            strength: percept.strength() * rules.percepts.gain.of(percept.weighed_as()),
            is_alert: percept.percept_type == PerceptType::RiskOrOpportunity
                && percept.risk_score.is_some_and(|risk| risk >= rules.percepts.alert_risk),
            is_sighting: percept.weighed_as() == PerceptType::Pattern,
            percept: Some(percept.reference()),
            summary: Some(percept.summary_text.clone()),
        };
        let window = percept.window(&rules.percepts.time_zone, self.world.received)?;
        let details = self.details(&mut percept)?;
        let mut titles = std::mem::take(&mut percept.candidate_goal_summaries.0);
        if titles.is_empty() {
            let named = percept.goal_id.as_ref().and_then(|id| self.open_by_id(id));
            let named = named.map(|goal| Text::from(goal.title.clone()));
            let asks = percept.is_user_intent() || !percept.candidate_subgoal_summaries.is_empty();
            if !asks {
                let touched = self.touched(&percept, stimulus.is_alert);
                let observes = matches!(percept.percept_type, PerceptType::StateChange | PerceptType::Social);
                if observes || !touched.is_empty() {
                    let touch = |goal| Ok((Effect::Touched, self.touch(goal, &stimulus)?));
                    return touched.into_iter().map(touch).collect();
                }
            }
            let title = named.unwrap_or_else(|| percept.summary_text.clone());
            rules.limits.title("summary_text", &title).map_err(|mut refusal| {
                refusal.message += "; without candidate_goal_summaries it is the goal's title";
                refusal
            })?;
            titles.push(title);
        }

        let why = Why::new(self.speaker.actor, percept.reason());
        let (origin, horizon) = percept.origin_and_horizon();
        let draft = |id, title: Title| Draft {
            id,
            title,
            origin,
            horizon: (percept.candidate_goal_horizon, horizon),
            kind: None,
            parent: None,
            window,
            details: details.clone(),
            reference: Some((&*percept.percept_id).into()),
            stimulus: stimulus.clone(),
        };
        let mut effects = Vec::new();
        let mut first_id = percept.goal_id.clone();
        for title in titles {
            effects.push(self.form(draft(first_id.take(), title.into()), why.clone())?.into());
        }
        let Some((Effect::Created | Effect::Reinforced, parent)) = effects.first().cloned() else {
            return Ok(effects);
        };
        for title in percept.candidate_subgoal_summaries.iter() {
            let title = Title::from(title.clone());
            // Asking for a project again does not bring back the steps of it that are over.
            let over = self.closure(&title).is_some_and(|it| it.parent.as_ref() == Some(&parent));
            if over || self.require("goal_id", &parent)?.title.says_the_same_as(&title) {
                continue;
            }
            let Details { tags, execution_context, .. } = details.clone();
            let step = Draft {
                horizon: (None, Horizon::Task),
                parent: Some(parent.clone()),
                window: Window::default(),
                details: Details { tags, execution_context, ..Details::default() },
                ..draft(None, title)
            };
            effects.push(self.form(step, why.clone())?.into());
        }
        Ok(effects)
    }

    fn details(&mut self, percept: &mut Percept) -> Result<Details> {
        let limits = &self.world.rules.limits;
        let description = percept.metadata.take().and_then(|metadata| metadata.goal_description);
        limits.text("metadata.goal_description", description.as_deref())?;
        let hobby = percept.hobby.take().or_else(|| percept.hobby_in_tags());
        let details = Details {
            description: description.filter(|text| !text.is_empty()),
            priority: None,
            tags: labels(limits, "topic_tags", &percept.topic_tags)?,
            life_areas: life_areas(limits, &percept.life_areas)?,
            attributes: percept.attributes.take(),
            execution_context: percept.execution_context.take(),
            hobby_id: hobby.map(|hint| self.note_hobby(hint, percept.strength())).transpose()?,
        };
        details.check(limits).map(|()| details)
    }

    /// The open goals that a percept without candidates is about, closest first.
    fn touched(&mut self, percept: &Percept, is_alert: bool) -> Vec<Arc<Goal>> {
        if let Some(named) = percept.goal_id.as_ref().and_then(|id| self.open_by_id(id)) {
            return vec![named.clone()];
        }
        let enough = self.world.rules.percepts.touch_overlap.get();
        let mind = &mut *self.mind;
        let mut overlaps = mind.index.overlaps(&percept.summary_text, mind.state.goals().values());
        // One word in common must not turn "smoke in the kitchen" into "clean the kitchen".
        overlaps.retain(|&(_, shared, total)| {
            shared as f64 >= enough * total as f64 && (!is_alert || shared > 1)
        });
        overlaps.sort_by_key(|&(number, shared, total)| (Reverse(shared * 1000 / total), number));
        let goals = overlaps.iter().filter_map(|(number, ..)| self.open(*number).cloned());
        goals.take(MOST_TOUCHED).collect()
    }

    fn act(&mut self, action: GoalAction, percept: &Percept) -> Result<Vec<(Effect, Id)>> {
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

    /// The goals that a `goal_action` means. If one is missing or unclear, none is acted on.
    fn targets(&self, action: GoalAction, percept: &Percept) -> Result<Vec<Id>> {
        if let Some(id) = &percept.goal_id {
            return Ok(vec![id.clone()]);
        }
        let (field, titles) = match &*percept.candidate_goal_summaries {
            [] => ("summary_text", std::slice::from_ref(&percept.summary_text)),
            candidates => ("candidate_goal_summaries", candidates),
        };
        let window = percept.window(&self.world.rules.percepts.time_zone, self.world.received)?;
        let target = |text: &Text| {
            let title = Title::from(text.clone());
            let mut same = self
                .titled(&title)
                .filter(|goal| goal.horizon != Horizon::Task || !goal.window.is_disjoint_from(window));
            let problem = match (same.next(), same.next()) {
                (Some(goal), None) => return Ok(goal.id.clone()),
                (Some(_), Some(_)) => Code::Conflict.at(
                    field,
                    format_args!(
                        "several goals are called {}; say which to {action} with goal_id or time_window",
                        quoted(text)
                    ),
                ),
                (None, _) => Code::NotFound
                    .at(field, format_args!("there is no open goal {} to {action}", quoted(text))),
            };
            // Saying twice that a goal is over is harmless.
            let closure = self.closure(&title).filter(|_| problem.code == Code::NotFound);
            match (action, closure.map(|closure| (closure.state, closure.goal_id))) {
                (GoalAction::Complete, Some((GoalState::Completed, id)))
                | (GoalAction::Cancel, Some((GoalState::Dropped, id))) => Ok(id),
                _ => Err(problem),
            }
        };
        titles.iter().map(target).collect()
    }
}

impl From<Formed> for (Effect, Id) {
    fn from(formed: Formed) -> Self {
        match formed {
            Formed::Created(id) => (Effect::Created, id),
            Formed::Reinforced(id) => (Effect::Reinforced, id),
            Formed::Late(id) => (Effect::Late, id),
            Formed::Vetoed(id) => (Effect::Vetoed, id),
        }
    }
}

impl Percept {
    /// Only a user's intent speaks for the user, whoever submits it and whatever its source is called.
    fn speaker(&self, submitter: Actor, received: Timestamp) -> Speaker {
        let is_agent = |actor: &Actor| !actor.speaks_for_user() && *actor != Actor::Arbiter;
        let actor = match (self.is_user_intent(), self.origin_and_horizon().0) {
            (true, _) if submitter == Actor::Operator => Actor::Operator,
            (true, _) => Actor::User,
            (false, origin) => (Some(submitter).filter(is_agent))
                .or_else(|| Actor::parse(&self.source_component).filter(is_agent))
                .unwrap_or(match origin {
                    Origin::Curiosity => Actor::CuriosityEngine,
                    Origin::SystemMaintenance => Actor::SystemMaintenance,
                    Origin::User | Origin::AgentSelf => Actor::Agent,
                }),
        };
        let exact = self.timestamp.map_or(Some(received), |moment| moment.exact());
        // A time in whole seconds may have been cut from any part of that second.
        let slack = |at: Timestamp| if self.timestamp.is_some() && at.millis() % 1000 == 0 { 999 } else { 0 };
        Speaker {
            actor,
            at: exact.map_or(received, |at| at.min(received)),
            no_later_than: exact.map(|at| at + Span::millis(slack(at))),
            percept_id: Some(self.percept_id.clone()),
        }
    }

    fn weighed_as(&self) -> PerceptType {
        if self.is_user_intent() { PerceptType::UserIntent } else { self.percept_type }
    }

    fn origin_and_horizon(&self) -> (Origin, Horizon) {
        let (origin, horizon) = match self.percept_type {
            PerceptType::Pattern => (Origin::AgentSelf, Horizon::Theme),
            PerceptType::CuriositySignal => (Origin::Curiosity, Horizon::Project),
            PerceptType::SystemMaintenance => (Origin::SystemMaintenance, Horizon::Task),
            _ => (Origin::AgentSelf, Horizon::Task),
        };
        let claimed = self.candidate_origin.filter(|origin| *origin != Origin::User);
        (if self.is_user_intent() { Origin::User } else { claimed.unwrap_or(origin) }, horizon)
    }

    /// The mean of the scores that it states, times its confidence.
    fn strength(&self) -> f64 {
        let stakes = [self.risk_score, self.opportunity_score].into_iter().flatten();
        let stakes = stakes.map(Score::get).reduce(f64::max);
        let stated = [self.salience_score.map(Score::get), self.urgency_score.map(Score::get), stakes];
        let (sum, count) = stated.iter().flatten().fold((0.0, 0.0), |(sum, n), it| (sum + it, n + 1.0));
        let mean = if count > 0.0 { sum / count } else { NEUTRAL };
        mean * self.confidence_score.map_or(1.0, Score::get)
    }

    fn window(&self, zone: &Zone, received: Timestamp) -> Result<Window> {
        let Some(stated) = self.time_window else { return Ok(Window::default()) };
        let end = stated.end.map(|end| end.end(zone));
        let was_over = end.is_some_and(|end| end <= received);
        Window { start: stated.start.map(|start| start.start(zone)), end, was_over }
            .checked("time_window.end")
    }

    /// A curiosity signal that is tagged `hobby` names one by its first other tag.
    fn hobby_in_tags(&self) -> Option<HobbyHint> {
        let is_marker = |tag: &&Text| same_label(tag, "hobby");
        if self.percept_type != PerceptType::CuriositySignal
            || !self.topic_tags.iter().any(|tag| is_marker(&tag))
        {
            return None;
        }
        let name = self.topic_tags.iter().find(|tag| !is_marker(tag) && (1..200).contains(&tag.len()))?;
        Some(HobbyHint::Title(name.replace('_', " ").into()))
    }

    fn reference(&self) -> PerceptRef {
        PerceptRef {
            id: self.percept_id.clone(),
            percept_type: self.percept_type,
            source: self.source_component.clone(),
        }
    }

    fn reason(&self) -> String {
        shortened(&self.summary_text, 500)
    }
}
