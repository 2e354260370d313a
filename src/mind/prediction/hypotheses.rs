//! Causal hypotheses: whenever the cause is observed, the effect is predicted.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::beliefs::{Belief, Evidence, key};
use super::{Criteria, Prediction, check_terms};
use crate::mind::percept::NEUTRAL;
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::{Actor, Id, Score, Text};
use crate::mind::title::{Phrases, Words};
use crate::mind::{Command, Query, Scope, Turn};
use crate::time::Span;

/// A monitor may report one cause all day, and one effect would then settle all that it had predicted.
const MOST_OPEN: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hypothesis {
    /// Also that of the belief which holds its confidence.
    hypothesis_id: Id,
    statement: Text,
    cause: Phrases,
    effect: Phrases,
    within: Span,
}

impl Turn<'_> {
    /// Says whether the words hold the cause of any hypothesis.
    pub(super) fn derive_predictions(&mut self, words: &Words) -> bool {
        let hypotheses = self.mind.state.parts.expectations.hypotheses.iter();
        let caused: Vec<_> = hypotheses.filter(|it| it.cause.occur_in(words)).cloned().collect();
        for hypothesis in &caused {
            let (id, from) = (&hypothesis.hypothesis_id, self.world.received);
            let watches = &self.mind.state.parts.expectations.watches;
            // Half of the limit stays for what callers predict.
            let has_room = self.world.rules.limits.predictions(2 * (watches.len() + 1)).is_ok()
                && watches.iter().filter(|it| it.hypothesis_id.as_ref() == Some(id)).count() < MOST_OPEN;
            let Some(belief) = self.belief("", id).ok().filter(|_| has_room) else { continue };
            let criteria = Criteria { occurs: hypothesis.effect.clone(), ..Criteria::default() };
            let prediction = self.expectation(
                belief.statement,
                belief.confidence,
                criteria,
                [from, from + hypothesis.within],
            );
            let (belief_id, hypothesis_id) = (Some(id.clone()), Some(id.clone()));
            self.predict(Prediction { created_by: Actor::Arbiter, belief_id, hypothesis_id, ..prediction });
        }
        !caused.is_empty()
    }

    /// Percepts alone make and settle derived predictions, so only the last few stay, with their
    /// evidence. One that a caller has ruled on stays for good.
    pub(super) fn keep_derived(&mut self, prediction: &Prediction, by: Actor, belief: &Belief) {
        let ([number, _], kept) = (prediction.address(), self.world.rules.predictions.derived_kept);
        let settled = &mut self.mind.state.parts.expectations.edit().settled;
        match by {
            Actor::Arbiter => settled.push((number, belief.evidence_count)),
            _ => settled.retain(|(it, _)| *it != number),
        }
        for (number, evidence) in settled.drain(..settled.len().saturating_sub(kept)).collect::<Vec<_>>() {
            if let Some(Prediction { belief_id: Some(belief_id), .. }) = self.fetch([number, 0]) {
                self.discard::<Evidence>([key(&belief_id), evidence]);
            }
            self.discard::<Prediction>([number, 0]);
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateHypothesis {
    statement: Text,
    /// Words or phrases, any of which is the cause.
    cause: Phrases,
    /// Words or phrases, any of which is the effect.
    effect: Phrases,
    /// How soon the effect follows.
    within: Span,
    /// The default is 0.5. Each outcome moves it.
    confidence: Option<Score>,
    /// The default is a UUID.
    hypothesis_id: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct HypothesisReply {
    hypothesis: Arc<Hypothesis>,
}

impl Command for CreateHypothesis {
    type Reply = HypothesisReply;

    fn apply(self, turn: &mut Turn<'_>) -> Result<HypothesisReply> {
        let (Self { statement, cause, effect, within, confidence, hypothesis_id }, limits) =
            (self, &turn.world.rules.limits);
        for (field, terms) in [("cause", &cause), ("effect", &effect)] {
            if terms.listed().is_empty() {
                return Err(Code::Invalid.at(field, "lists nothing"));
            }
            check_terms(limits, field, terms)?;
        }
        let belief =
            turn.believe(hypothesis_id, statement.clone(), confidence.unwrap_or(Score::rounded(NEUTRAL)))?;
        let hypothesis =
            Arc::new(Hypothesis { hypothesis_id: belief.belief_id, statement, cause, effect, within });
        let hypotheses = &mut turn.mind.state.parts.expectations.edit().hypotheses;
        hypotheses.push(hypothesis.clone());
        limits.list("hypotheses", hypotheses.len())?;
        limits.whole("hypotheses", hypotheses).map(|()| HypothesisReply { hypothesis })
    }
}

/// Its belief and the predictions that it has made stay.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveHypothesis {
    hypothesis_id: Id,
}

impl Command for RemoveHypothesis {
    type Reply = HypothesisReply;

    fn apply(self, turn: &mut Turn<'_>) -> Result<HypothesisReply> {
        let (id, hypotheses) =
            (&self.hypothesis_id, &mut turn.mind.state.parts.expectations.edit().hypotheses);
        let missing =
            || Code::NotFound.at("hypothesis_id", format_args!("this user has no hypothesis {}", quoted(id)));
        let at = hypotheses.iter().position(|it| it.hypothesis_id == *id).ok_or_else(missing)?;
        Ok(HypothesisReply { hypothesis: hypotheses.remove(at) })
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListHypotheses {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Hypotheses {
    /// Oldest first.
    hypotheses: Vec<Arc<Hypothesis>>,
}

impl Query for ListHypotheses {
    type Reply = Hypotheses;

    fn answer(self, scope: &Scope<'_>) -> Result<Hypotheses> {
        Ok(Hypotheses { hypotheses: scope.lens.state.parts.expectations.hypotheses.clone() })
    }
}
