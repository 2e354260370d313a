//! What a percept does besides bearing on goals: it is felt, compared with predictions, and noticed.

use std::borrow::Cow;

use super::{Effect, NEUTRAL, Percept, PerceptType};
use crate::mind::Turn;
use crate::mind::attention::questions::QuestionSource;
use crate::mind::attention::{CandidateKind, Feature, features};
use crate::mind::goal::Details;
use crate::mind::labels::Labels;
use crate::mind::motivation::Trigger;
use crate::mind::motivation::urges::Axis;
use crate::mind::reading::{FromScalar, Scalar, scalar};
use crate::mind::terms::{Id, Score, Text};
use crate::mind::values::item::{Concern, Matter};

/// How good or bad something is, from -1 to 1.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Valence(f64);

impl FromScalar for Valence {
    fn expected() -> Cow<'static, str> {
        "a number from -1 to 1, or one of negative, neutral, positive".into()
    }

    fn from_scalar(scalar: Scalar<'_>) -> Option<Self> {
        let words = [("negative", -0.7), ("neutral", 0.0), ("positive", 0.7)];
        let is_said =
            |word: &str| matches!(scalar, Scalar::Text(text) if text.trim().eq_ignore_ascii_case(word));
        let number =
            scalar.number().or_else(|| words.iter().find(|(word, _)| is_said(word)).map(|(_, it)| *it));
        number.filter(|number| (-1.0..=1.0).contains(number)).map(Self)
    }
}

scalar!(Valence, {"type": ["number", "string"], "minimum": -1, "maximum": 1});

/// What is kept of a percept until it is known whether it was a mere observation.
pub(super) struct Impression {
    id: Id,
    text: Text,
    concern: Concern,
    features: [(Feature, f64); 6],
    /// It is striking, and no prediction or hypothesis speaks of it.
    is_puzzling: bool,
}

impl Turn<'_> {
    pub(super) fn take_in(
        &mut self,
        percept: &Percept,
        is_alert: bool,
        is_from_operator: bool,
    ) -> Impression {
        let (sure, valence) =
            (percept.confidence_score.map_or(1.0, Score::get), percept.valence.map_or(0.0, |it| it.0));
        self.feel(if valence > 0.0 { Trigger::GoodNews } else { Trigger::BadNews }, valence.abs() * sure);
        let may_matter = percept.candidate_goal_summaries.is_empty() && !percept.is_user_intent()
            || percept.percept_type == PerceptType::Social;
        let concern = if may_matter { self.concern_of(percept) } else { Concern::default() };
        match percept.percept_type {
            PerceptType::SystemMaintenance => self.feel(Trigger::Maintenance, 1.0),
            PerceptType::RiskOrOpportunity if is_alert => self.feel(Trigger::Alert, sure),
            PerceptType::Social => {
                self.feel(Trigger::SocialContact, sure);
                self.feel(Trigger::SocialStrain, -valence * sure);
                for person in concern.people.iter().take(3) {
                    let concern =
                        Concern { people: Labels::new(std::slice::from_ref(person)), ..concern.clone() };
                    self.note_lead(Axis::Affiliation, person, &concern, None);
                }
            }
            _ => {}
        }
        let is_explained = self
            .compare_with_expectations([&percept.summary_text].into_iter().chain(percept.topic_tags.iter()));
        let stated = |score: Option<Score>| score.map_or(0.0, Score::get);
        let salience = percept.salience_score.map_or(NEUTRAL, Score::get);
        Impression {
            id: percept.percept_id.clone(),
            text: percept.summary_text.clone(),
            concern,
            features: [
                (Feature::Salience, salience),
                (Feature::Urgency, stated(percept.urgency_score)),
                (Feature::Affect, valence.abs()),
                (Feature::Consequence, stated(percept.risk_score).max(stated(percept.opportunity_score))),
                (Feature::Confidence, sure),
                (Feature::OperatorPriority, f64::from(is_from_operator)),
            ],
            is_puzzling: percept.percept_type == PerceptType::StateChange
                && !is_explained
                && salience * sure >= self.world.rules.attention.unexplained_salience.get(),
        }
    }

    /// `touched` are the goals that it bore on.
    pub(super) fn dwell_on(&mut self, impression: Impression, effect: Effect, touched: &[Id]) {
        if !matches!(effect, Effect::Observed | Effect::Touched) {
            return;
        }
        let Impression { id, text, concern, features: stated, is_puzzling } = impression;
        let concern = touched
            .iter()
            .filter_map(|id| self.open_by_id(id))
            .fold(concern, |all, goal| all.with(&Concern::of(goal)));
        let mut features =
            features(stated.into_iter().chain([(Feature::Novelty, f64::from(effect == Effect::Observed))]));
        self.notice(CandidateKind::Observation, &id, &text, features.clone(), concern.clone());
        if is_puzzling && effect == Effect::Observed {
            self.feel(Trigger::Unexplained, 1.0);
            features.insert(Feature::Contradiction, Score::rounded(NEUTRAL));
            self.wonder((QuestionSource::Observation, &id), &text, None, concern, features);
        }
    }

    fn concern_of(&self, percept: &Percept) -> Concern {
        let details = Details {
            tags: Labels::new(&percept.topic_tags),
            life_areas: Labels::new(&percept.life_areas),
            ..Details::default()
        };
        let matter = Matter { title: Some(percept.summary_text.clone()), details, ..Matter::default() };
        Concern {
            life_areas: self.lens().judge().read(&matter).life_areas,
            people: Labels::new(&percept.people()),
        }
    }
}
