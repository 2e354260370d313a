//! Attention: observations, stalls and questions compete for a few places.

pub mod questions;
pub mod relevance;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::questions::Question;
use super::files::fetch;
use super::goal::Goal;
use super::motivation::urges::Axis;
use super::motivation::{Mix, Trigger};
use super::page::{Items, Page};
use super::rare::blank;
use super::reading::vocabulary;
use super::refusal::{Result, shortened};
use super::terms::{Id, Score, Text, sparse};
use super::values::item::Concern;
use super::{Lens, Query, Scope, Turn};
use crate::time::{Span, Timestamp};

/// How many candidates wait for the next cycle.
const MOST_WAITING: usize = 16;
/// How many cycles one may discard, so that a lowered setting is caught up with bit by bit.
const MOST_DISCARDED: usize = 64;
const TEXT_CHARS: usize = 160;

vocabulary! {
    pub enum Feature {
        Salience = "salience",
        Urgency = "urgency",
        Novelty = "novelty",
        Affect = "affect",
        GoalRelevance = "goal_relevance",
        Consequence = "consequence",
        Confidence = "confidence",
        Contradiction = "contradiction",
        OperatorPriority = "operator_priority",
        Context = "context",
    }
}

/// A feature that is left out is 0.
pub type Features = BTreeMap<Feature, Score>;

pub fn features(values: impl IntoIterator<Item = (Feature, f64)>) -> Features {
    values
        .into_iter()
        .filter(|(_, value)| *value > 0.0)
        .map(|(it, value)| (it, Score::rounded(value)))
        .collect()
}

/// The section `attention` of the settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AttentionRules {
    places: usize,
    floor: Score,
    cycle_gap: Span,
    cycles_kept: u64,
    most_modulation: Score,
    pub unexplained_salience: Score,
    question_lasts: Span,
    pub weights: BTreeMap<Feature, f64>,
    pub modulation: BTreeMap<Feature, Mix>,
}

sparse! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Attention {
        ..
        pub cycles: u64 as "n",
        /// The last cycle that is no longer kept.
        pub discarded: u64 as "d",
        /// The last cycle whose observations an advisor has been shown.
        pub recognized: u64 as "r",
        pub last_cycle_at: Timestamp as "l",
        /// Set while something has yet to compete.
        pub next_cycle_at: Option<Timestamp> as "t",
        pub waiting: Vec<Candidate> as "w",
        /// The open ones, oldest first.
        pub questions: Vec<Question> as "q",
    }
}

blank!(Attention);

impl Attention {
    pub fn weight(&self) -> usize {
        128 + 512 * self.waiting.len() + 1024 * self.questions.len()
    }
}

vocabulary! {
    pub enum CandidateKind {
        Observation = "observation",
        Stall = "stall",
        Question = "question",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    kind: CandidateKind,
    /// Of the percept, the goal or the question.
    id: Id,
    text: Text,
    features: Features,
    score: Score,
    admitted: bool,
    concern: Concern,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Cycle {
    number: u64,
    at: Timestamp,
    effective_weights: BTreeMap<Feature, f64>,
    /// Best first.
    candidates: Vec<Candidate>,
}

impl Cycle {
    pub fn address(&self) -> [u64; 2] {
        [self.number, 0]
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "AttentionWeights")]
pub struct Weights {
    configured: BTreeMap<Feature, f64>,
    effective: BTreeMap<Feature, f64>,
}

impl Weights {
    /// The configured weights set the scale, so that a mood can lift a candidate over the floor.
    fn score(&self, features: &Features) -> Score {
        let sum: f64 =
            features.iter().filter_map(|(it, value)| Some(self.effective.get(it)? * value.get())).sum();
        Score::rounded(sum / self.configured.values().sum::<f64>().max(f64::MIN_POSITIVE))
    }

    fn candidate(&self, kind: CandidateKind, id: &Id, text: &str, features: Features) -> Candidate {
        let (text, score) = (shortened(text, TEXT_CHARS).into(), self.score(&features));
        Candidate {
            kind,
            id: id.clone(),
            text,
            features,
            score,
            admitted: false,
            concern: Concern::default(),
        }
    }
}

impl Lens<'_> {
    pub fn attention_weights(&self) -> Weights {
        let (rules, most) = (&self.rules.attention, self.rules.attention.most_modulation.get());
        let effective = rules.weights.iter().map(|(feature, weight)| {
            let sway = rules.modulation.get(feature).map_or(0.0, |gains| self.sway(gains));
            (*feature, (weight * (1.0 + sway.clamp(-most, most)) * 1e4).round() / 1e4)
        });
        Weights { configured: rules.weights.clone(), effective: effective.collect() }
    }
}

impl Turn<'_> {
    /// Enters something for the next cycle.
    pub(in crate::mind) fn notice(
        &mut self,
        kind: CandidateKind,
        id: &Id,
        text: &str,
        mut features: Features,
        concern: Concern,
    ) {
        features.extend(self.lens().bearing(text));
        let candidate =
            Candidate { concern, ..self.lens().attention_weights().candidate(kind, id, text, features) };
        let waiting = &mut self.call_for_attention().waiting;
        waiting.insert(waiting.partition_point(|it| it.score >= candidate.score), candidate);
        waiting.truncate(MOST_WAITING);
    }

    fn call_for_attention(&mut self) -> &mut Attention {
        let attention = self.mind.state.parts.attention.edit();
        attention.next_cycle_at = Some(attention.last_cycle_at + self.world.rules.attention.cycle_gap);
        attention
    }

    pub(in crate::mind) fn notice_stall(&mut self, goal: &Goal) {
        let features = features([
            (Feature::Salience, 0.5),
            (Feature::Urgency, self.lens().urgency_of(goal)),
            (Feature::Consequence, self.lens().priority(goal).get()),
            (Feature::Confidence, 1.0),
            (Feature::OperatorPriority, goal.details.priority.map_or(0.0, Score::get)),
        ]);
        self.notice(CandidateKind::Stall, &goal.id, &goal.title, features, Concern::of(goal));
    }

    /// The last few that no advisor has been shown, oldest first.
    pub(in crate::mind) fn unrecognized_observations(&self, most: usize) -> Vec<(Text, Concern)> {
        let attention = &self.mind.state.parts.attention;
        let numbers = (attention.recognized.max(attention.discarded) + 1..=attention.cycles).rev();
        let candidates =
            numbers.filter_map(|number| self.fetch([number, 0])).flat_map(|it: Cycle| it.candidates);
        let observations =
            candidates.filter(|it| it.kind == CandidateKind::Observation).map(|it| (it.text, it.concern));
        let mut observations: Vec<_> = observations.take(most).collect();
        observations.reverse();
        observations
    }

    pub(in crate::mind) fn mark_observations_recognized(&mut self) {
        let attention = &mut self.mind.state.parts.attention;
        if attention.recognized < attention.cycles {
            attention.edit().recognized = attention.cycles;
        }
    }

    /// Runs a cycle, if one is due.
    pub(in crate::mind) fn attend(&mut self) {
        let (rules, now) = (&self.world.rules.attention, self.world.now);
        if self.mind.state.parts.attention.next_cycle_at.is_none_or(|at| at > now) {
            return;
        }
        let (weights, attention) = (self.lens().attention_weights(), self.mind.state.parts.attention.edit());
        let mut candidates = std::mem::take(&mut attention.waiting);
        candidates.iter_mut().for_each(|it| it.score = weights.score(&it.features));
        let unheard = attention.questions.iter().filter(|it| it.goal_id.is_none());
        candidates.extend(unheard.map(|it| {
            weights.candidate(CandidateKind::Question, &it.question_id, &it.text, it.features.clone())
        }));
        attention.next_cycle_at = None;
        if candidates.is_empty() {
            return;
        }
        (attention.cycles, attention.last_cycle_at) = (attention.cycles + 1, now);
        let number = attention.cycles;
        candidates.sort_by_key(|it| std::cmp::Reverse(it.score.millionths()));
        for winner in candidates.iter_mut().take(rules.places).filter(|it| it.score >= rules.floor) {
            winner.admitted = true;
            match winner.kind {
                CandidateKind::Observation => self.feel(Trigger::Attended, winner.score.get()),
                CandidateKind::Question => self.investigate(&winner.id, winner.score),
                // The agent's own goals would otherwise breed.
                CandidateKind::Stall if self.open_by_id(&winner.id).is_some_and(|it| it.made_by_user()) => {
                    self.note_lead(Axis::Competence, &winner.text, &winner.concern, None);
                }
                CandidateKind::Stall => {}
            }
        }
        candidates.truncate(MOST_WAITING.max(rules.places));
        self.file(Cycle { number, at: now, effective_weights: weights.effective, candidates });
        let oldest = self.mind.state.parts.attention.discarded + 1;
        for old in (oldest..=number.saturating_sub(rules.cycles_kept)).take(MOST_DISCARDED) {
            self.discard::<Cycle>([old, 0]);
            self.mind.state.parts.attention.edit().discarded = old;
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetAttention {
    /// The most cycles to return. The default is 20, and `attention.cycles_kept` are kept.
    limit: Option<usize>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AttentionView {
    /// As they are now, `configured` and `effective`.
    weights: Weights,
    /// Newest first.
    cycles: Items<Cycle>,
    /// The open ones, oldest first. One that was admitted has a `goal_id`.
    questions: Vec<Question>,
}

impl Query for GetAttention {
    type Reply = AttentionView;

    fn answer(self, scope: &Scope<'_>) -> Result<AttentionView> {
        let attention = &scope.lens.state.parts.attention;
        let numbers = (attention.discarded + 1..=attention.cycles).rev();
        let mut cycles = Page::new(self.limit.or(Some(20)), scope.room / 2)?;
        _ = numbers
            .map_while(|number| fetch(scope.archive, [number, 0]))
            .try_for_each(|it| cycles.push("", &it));
        Ok(AttentionView {
            weights: scope.lens.attention_weights(),
            cycles: cycles.finish().0,
            questions: attention.questions.clone(),
        })
    }
}
