//! What a percept does to a mind.

use std::cmp::Reverse;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::{GoalAction, Percept, PerceptType};
use crate::mind::goal::edit::{labels, life_areas};
use crate::mind::goal::formation::{Draft, Formed, Stimulus};
use crate::mind::goal::view::GoalView;
use crate::mind::goal::{Details, Goal, Horizon, Origin, Window};
use crate::mind::motivation::Trigger;
use crate::mind::page::{Items, Page};
use crate::mind::reading::vocabulary;
use crate::mind::refusal::{Code, Result};
use crate::mind::terms::{Actor, Id};
use crate::mind::title::Title;
use crate::mind::transition::Why;
use crate::mind::values::Decision;
use crate::mind::values::item::Matter;
use crate::mind::values::rule::Target;
use crate::mind::{Command, Turn};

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
        /// The policy blocks what it proposed.
        Blocked = "blocked",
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
    const MAY_BE_BLOCKED: bool = true;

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
        let is_from_operator = self.speaker.actor == Actor::Operator;
        limits.texts("topic_tags", &percept.topic_tags)?;
        limits.texts("life_areas", &percept.life_areas)?;
        limits.list("actors", percept.actors.as_ref().and_then(|it| it.as_array()).map_or(0, Vec::len))?;
        self.speaker = percept.speaker(self.speaker.actor, self.world.received);
        self.seen = Some((percept.source_component.clone(), percept.percept_id.clone()));
        let impression = self.take_in(&percept, self.is_alert(&percept), is_from_operator);

        if let Some(patch) = percept.facts.take() {
            let verdict = self.set_facts(patch)?;
            self.hold_back_facts(verdict);
        }
        let effects = match percept.goal_action.unwrap_or(GoalAction::Propose) {
            GoalAction::Propose => match self.propose(percept)? {
                Some(effects) => effects,
                None => return Ok((Effect::Blocked, Vec::new())),
            },
            action => self.act(action, &percept)?,
        };
        let blocks = |goal: &Arc<Goal>| goal.decision() == Decision::Block;
        let any_blocked = self.changed.values().any(|change| blocks(&change.after));
        let is_blocked = |id: &Id| any_blocked && self.open_by_id(id).is_some_and(blocks);
        let judged = |(effect, id): &(Effect, Id)| match effect {
            Effect::Created | Effect::Reinforced if is_blocked(id) => Effect::Blocked,
            other => *other,
        };
        let effect = effects.iter().map(judged).min().unwrap_or(Effect::Observed);
        let mut goal_ids = Vec::new();
        for (_, id) in effects {
            if !goal_ids.contains(&id) {
                goal_ids.push(id);
            }
        }
        self.dwell_on(impression, effect, &goal_ids);
        Ok((effect, goal_ids))
    }

    /// A curiosity signal passes a gate of its own first, and gives `None` if that stops it.
    fn propose(&mut self, mut percept: Percept) -> Result<Option<Vec<(Effect, Id)>>> {
        let mut stimulus = self.stimulus(&percept);
        let details = self.details(&mut percept)?;
        if percept.weighed_as() != PerceptType::CuriositySignal {
            return self.wish(percept, details, stimulus).map(Some);
        }
        let titles = percept.candidate_goal_summaries.iter().map(|title| &**title);
        let title = Some(titles.chain([&*percept.summary_text]).collect::<Vec<_>>().join(" | ").into());
        let signal = Matter { origin: Some(Origin::Curiosity), title, details, ..Matter::default() };
        let (verdict, life_areas) = self.evaluate(&[Target::CuriositySignal], &signal);
        if verdict.decision == Decision::Block {
            self.announce_verdict(verdict, None);
            return Ok(None);
        }
        // Until the user consents, it may ask for a goal, which then waits, and boosts none.
        let intensity =
            if verdict.decision.holds() { 0.0 } else { self.lens().profile().curiosity_intensity.get() };
        (stimulus.strength, stimulus.curious_about) = (stimulus.strength * intensity, Some(life_areas));
        let strength = stimulus.strength;
        let effects = self.wish(percept, signal.details, stimulus)?;
        if effects.iter().any(|(effect, _)| *effect == Effect::Created) {
            self.feel(Trigger::CuriositySignal, strength);
        }
        let is_told = |(effect, id): &(Effect, Id)| {
            let goal_warns =
                self.open_by_id(id).is_some_and(|it| it.decision() == Decision::AllowWithWarning);
            goal_warns || !matches!(effect, Effect::Created | Effect::Touched)
        };
        if verdict.decision == Decision::AllowWithWarning && !effects.iter().all(is_told) {
            self.announce_verdict(verdict, None);
        }
        Ok(Some(effects))
    }

    fn is_alert(&self, percept: &Percept) -> bool {
        percept.percept_type == PerceptType::RiskOrOpportunity
            && percept.risk_score.is_some_and(|risk| risk >= self.world.rules.percepts.alert_risk)
    }

    fn stimulus(&self, percept: &Percept) -> Stimulus {
        let rules = self.world.rules;
        Stimulus {
            strength: percept.strength() * rules.percepts.gain.of(percept.weighed_as()),
            is_alert: self.is_alert(percept),
            is_sighting: percept.weighed_as() == PerceptType::Pattern,
            percept: Some(percept.reference()),
            summary: Some(percept.summary_text.clone()),
            curious_about: None,
        }
    }

    fn wish(
        &mut self,
        mut percept: Percept,
        mut details: Details,
        stimulus: Stimulus,
    ) -> Result<Vec<(Effect, Id)>> {
        let rules = self.world.rules;
        let window = percept.window(self.lens().zone(), self.world.received)?;
        let hobby = percept.hobby.take().or_else(|| percept.hobby_in_tags());
        details.hobby_id = hobby.map(|hint| self.note_hobby(hint, percept.strength())).transpose()?;
        let mut titles = std::mem::take(&mut percept.candidate_goal_summaries.0);
        if titles.is_empty() {
            let named = self.named(&percept);
            let named = named.map(|goal| goal.title.clone());
            let asks = percept.is_user_intent() || !percept.candidate_subgoal_summaries.is_empty();
            if !asks {
                let touched = self.touched(&percept, stimulus.is_alert);
                let observes = matches!(percept.percept_type, PerceptType::StateChange | PerceptType::Social);
                if observes || !touched.is_empty() {
                    let touch = |goal| Ok((Effect::Touched, self.touch(goal, &stimulus)?));
                    return touched.into_iter().map(touch).collect();
                }
            }
            let title = named.unwrap_or_else(|| percept.summary_text.clone().into());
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
            recurrence: percept.recurrence.clone(),
        };
        let mut effects = Vec::new();
        let mut first_id = percept.goal_id.clone();
        for title in titles {
            effects.push(self.form(draft(first_id.take(), title), why.clone())?.into());
        }
        let Some((Effect::Created | Effect::Reinforced, parent)) = effects.first().cloned() else {
            return Ok(effects);
        };
        for title in percept.candidate_subgoal_summaries.iter() {
            // Asking for a project again does not bring back the steps of it that are over.
            let over = self.closure(title).is_some_and(|it| it.parent.as_ref() == Some(&parent));
            if over || self.require("goal_id", &parent)?.title.says_the_same_as(title) {
                continue;
            }
            let Details { tags, execution_context, .. } = details.clone();
            let step = Draft {
                horizon: (None, Horizon::Task),
                parent: Some(parent.clone()),
                window: Window::default(),
                recurrence: None,
                details: Details { tags, execution_context, ..Details::default() },
                ..draft(None, title.clone())
            };
            effects.push(self.form(step, why.clone())?.into());
        }
        Ok(effects)
    }

    fn details(&self, percept: &mut Percept) -> Result<Details> {
        let limits = &self.world.rules.limits;
        let description = percept.metadata.take().and_then(|metadata| metadata.goal_description);
        limits.text("metadata.goal_description", description.as_deref())?;
        let details = Details {
            description: description.filter(|text| !text.is_empty()),
            priority: None,
            tags: labels(limits, "topic_tags", &percept.topic_tags)?,
            life_areas: life_areas(limits, &percept.life_areas)?,
            attributes: percept.attributes.take(),
            execution_context: percept.execution_context.take(),
            people: labels(limits, "actors", &percept.people())?,
            resources: labels(limits, "resources", &percept.resources)?,
            hobby_id: None,
        };
        details.check(limits).map(|()| details)
    }

    fn named(&self, percept: &Percept) -> Option<Arc<Goal>> {
        self.find(percept.goal_id.as_ref()?).filter(|goal| goal.is_open())
    }

    /// The open goals that a percept without candidates is about, closest first.
    fn touched(&mut self, percept: &Percept, is_alert: bool) -> Vec<Arc<Goal>> {
        if let Some(named) = self.named(percept) {
            return vec![named];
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
}

impl From<Formed> for (Effect, Id) {
    fn from(formed: Formed) -> Self {
        match formed {
            Formed::Created(id) => (Effect::Created, id),
            Formed::Reinforced(id) => (Effect::Reinforced, id),
            Formed::Late(id) => (Effect::Late, id),
            Formed::Vetoed(id) => (Effect::Vetoed, id),
            Formed::Blocked(id, _) => (Effect::Blocked, id),
        }
    }
}
