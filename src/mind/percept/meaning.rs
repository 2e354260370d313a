//! What a percept's fields amount to: who speaks, how strongly, about whom, and for when.

use super::{Ahead, NEUTRAL, Percept, PerceptType};
use crate::mind::Speaker;
use crate::mind::goal::{Horizon, Origin, PerceptRef, Window};
use crate::mind::hobby::HobbyHint;
use crate::mind::labels::same_label;
use crate::mind::reading::Shorthand;
use crate::mind::refusal::{Result, shortened};
use crate::mind::terms::{Actor, Score, Text};
use crate::time::{Span, Timestamp, Zone};

impl Percept {
    /// Only a user's intent speaks for the user, whoever submits it and whatever its source is called.
    pub(super) fn speaker(&self, submitter: Actor, received: Timestamp) -> Speaker {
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

    pub(super) fn weighed_as(&self) -> PerceptType {
        if self.is_user_intent() { PerceptType::UserIntent } else { self.percept_type }
    }

    pub(super) fn origin_and_horizon(&self) -> (Origin, Horizon) {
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
    pub(super) fn strength(&self) -> f64 {
        let stakes = [self.risk_score, self.opportunity_score].into_iter().flatten();
        let stakes = stakes.map(Score::get).reduce(f64::max);
        let stated = [self.salience_score.map(Score::get), self.urgency_score.map(Score::get), stakes];
        let (sum, count) = stated.iter().flatten().fold((0.0, 0.0), |(sum, n), it| (sum + it, n + 1.0));
        let mean = if count > 0.0 { sum / count } else { NEUTRAL };
        mean * self.confidence_score.map_or(1.0, Score::get)
    }

    pub(super) fn window(&self, zone: &Zone, received: Timestamp) -> Result<Window> {
        let (start, end) = match self.time_window {
            None => return Ok(Window::default()),
            Some(Shorthand::Full(it)) => (it.start.map(|at| at.start(zone)), it.end.map(|at| at.end(zone))),
            Some(Shorthand::Short(Ahead(span))) => {
                (None, Some(self.timestamp.map_or(received, |at| at.start(&Zone::UTC).min(received)) + span))
            }
        };
        let was_over = end.is_some_and(|end| end <= received);
        Window { start, end, was_over }.checked("time_window.end")
    }

    /// A curiosity signal that is tagged `hobby` names one by its first other tag.
    pub(super) fn hobby_in_tags(&self) -> Option<HobbyHint> {
        let is_marker = |tag: &&Text| same_label(tag, "hobby");
        if self.percept_type != PerceptType::CuriositySignal
            || !self.topic_tags.iter().any(|tag| is_marker(&tag))
        {
            return None;
        }
        let name = self.topic_tags.iter().find(|tag| !is_marker(tag) && (1..200).contains(&tag.len()))?;
        Some(HobbyHint::Title(name.replace('_', " ").into()))
    }

    /// The actors besides the two who are always there.
    pub(super) fn people(&self) -> Vec<Text> {
        let actors =
            self.actors.iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        let names = actors.filter_map(|actor| actor.as_str().or(actor["name"].as_str()));
        names.filter(|name| !same_label(name, "user") && !same_label(name, "agent")).map(Text::from).collect()
    }

    pub(super) fn reference(&self) -> PerceptRef {
        PerceptRef {
            id: self.percept_id.clone(),
            percept_type: self.percept_type,
            source: self.source_component.clone(),
        }
    }

    pub(super) fn reason(&self) -> String {
        shortened(&self.summary_text, 500)
    }
}
