//! Beliefs, and the evidence that moves them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Criteria, Prediction, Status};
use crate::mind::attention::questions::QuestionSource;
use crate::mind::attention::{Feature, features};
use crate::mind::event::{Event, Notice};
use crate::mind::files::fetch;
use crate::mind::goal::Details;
use crate::mind::motivation::Trigger;
use crate::mind::page::Items;
use crate::mind::percept::NEUTRAL;
use crate::mind::reading::Flag;
use crate::mind::refusal::{Code, Refusal, Result, quoted};
use crate::mind::terms::{Actor, Id, Score, Text, sparse};
use crate::mind::transition::Announcement;
use crate::mind::values::item::Matter;
use crate::mind::values::rule::{Storage, Target};
use crate::mind::{Command, Query, Scope, Turn};
use crate::time::Timestamp;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Belief {
    pub belief_id: Id,
    pub statement: Text,
    pub confidence: Score,
    created_at: Timestamp,
    updated_at: Timestamp,
    pub(super) evidence_count: u64,
}

sparse! {
    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    pub struct Evidence {
        pub belief_id: Id,
        /// Counts the belief's evidence.
        pub number: u64,
        pub at: Timestamp,
        pub by: Actor,
        pub supports: bool,
        pub weight: Score,
        pub confidence_before: Score,
        pub confidence_after: Score,
        ..
        pub summary: Option<Text>,
        pub prediction_id: Option<Id>,
    }
}

pub(super) fn key(id: &Id) -> u64 {
    xxh3_64(id.as_bytes())
}

impl Belief {
    pub fn address(&self) -> [u64; 2] {
        [key(&self.belief_id), 0]
    }
}

impl Evidence {
    pub fn address(&self) -> [u64; 2] {
        [key(&self.belief_id), self.number]
    }
}

fn no_such_belief(field: &str, id: &Id) -> Refusal {
    Code::NotFound.at(field, format_args!("this user has no belief {}; belief.create makes one", quoted(id)))
}

impl Turn<'_> {
    pub(super) fn belief(&self, field: &str, id: &Id) -> Result<Belief> {
        self.fetch([key(id), 0])
            .filter(|it: &Belief| it.belief_id == *id)
            .ok_or_else(|| no_such_belief(field, id))
    }

    pub(super) fn belief_has_rested_since(&self, criteria: &Criteria, time: Timestamp) -> bool {
        criteria
            .belief_id
            .as_ref()
            .and_then(|id| self.belief("", id).ok())
            .is_some_and(|it| it.updated_at <= time)
    }

    /// A belief, its evidence and a prediction change the world model, and pass the gate as hypotheses.
    pub(super) fn gate_hypothesis(&mut self, title: Option<Text>, description: Option<Text>) -> Result<()> {
        let (origin, details) =
            (Some(self.speaker.actor.origin()), Details { description, ..Details::default() });
        let matter = Matter { origin, title, details, ..Matter::default() };
        let verdict =
            self.lens().judge().evaluate_as(Storage::Hypothesis, &[Target::WorldModelChange], &matter);
        verdict.must_allow().map(|()| self.announce_verdict(verdict, None))
    }

    pub(super) fn believe(&mut self, id: Option<Id>, statement: Text, confidence: Score) -> Result<Belief> {
        self.world.rules.limits.title("statement", &statement)?;
        self.gate_hypothesis(Some(statement.clone()), None)?;
        let belief_id = id.unwrap_or_else(|| self.new_id([0, self.mind.state.head.version]));
        if self.fetch::<Belief>([key(&belief_id), 0]).is_some() {
            return Err(Code::Conflict.at("belief_id", format_args!("{} is taken", quoted(&belief_id))));
        }
        let (confidence, now) = (self.within_bounds(confidence.get()), self.world.now);
        let belief =
            Belief { belief_id, statement, confidence, created_at: now, updated_at: now, evidence_count: 0 };
        self.keep_belief(&belief, None);
        Ok(belief)
    }

    /// No belief is so sure that evidence cannot move it.
    fn within_bounds(&self, confidence: f64) -> Score {
        let margin = self.world.rules.predictions.belief_margin.get().clamp(1e-4, 0.5);
        Score::rounded(confidence.clamp(margin, 1.0 - margin))
    }

    fn keep_belief(&mut self, belief: &Belief, evidence: Option<Box<Evidence>>) {
        self.file(belief.clone());
        let (notice, belief) = (Notice::BeliefUpdated, Box::new(belief.clone()));
        self.announcements.push(Announcement::Ready(Event::Belief { notice, belief, evidence }));
    }

    /// Moves a belief in log-odds, by a weight from -1 to 1.
    fn weigh(&mut self, belief: &mut Belief, weight: f64, summary: Option<Text>, prediction_id: Option<Id>) {
        let (rules, before) = (&self.world.rules.predictions, belief.confidence);
        let odds = before.get() / (1.0 - before.get()) * (weight * rules.evidence_step).exp();
        belief.confidence = self.within_bounds(1.0 - 1.0 / (1.0 + odds));
        (belief.updated_at, belief.evidence_count) = (self.world.now, belief.evidence_count + 1);
        let evidence = Evidence {
            belief_id: belief.belief_id.clone(),
            number: belief.evidence_count,
            at: self.world.now,
            by: if prediction_id.is_some() { Actor::Arbiter } else { self.speaker.actor },
            supports: weight > 0.0,
            weight: Score::rounded(weight.abs()),
            confidence_before: before,
            confidence_after: belief.confidence,
            summary,
            prediction_id,
        };
        self.file(evidence.clone());
        self.keep_belief(belief, Some(evidence.into()));
        if self.firmness(belief.confidence) * weight > 0.0 && self.firmness(before) == 0.0 {
            let answer =
                format!("the evidence has settled it, at a confidence of {}", belief.confidence.get());
            self.settle_questions_on(&belief.belief_id, &answer);
        }
    }

    /// 1 if it is firmly held, -1 if it is firmly rejected, and otherwise 0.
    fn firmness(&self, confidence: Score) -> f64 {
        let firm = self.world.rules.predictions.firm_belief;
        f64::from(confidence >= firm) - f64::from(Score::rounded(1.0 - confidence.get()) >= firm)
    }

    /// Counts a prediction's outcome for its belief, after taking back the outcome that it overrules.
    pub(super) fn learn_from(&mut self, prediction: &Prediction, was: Status) -> Option<Belief> {
        let mut belief = self.belief("", prediction.belief_id.as_ref()?).ok()?;
        let sign = |status| f64::from(status == Status::Confirmed) - f64::from(status == Status::Refuted);
        for (sign, what) in [(-sign(was), "overruled"), (sign(prediction.status), prediction.status.as_str())]
        {
            if sign != 0.0 {
                let summary = format!("{what}: {}", prediction.statement).into();
                self.weigh(
                    &mut belief,
                    sign * prediction.confidence.get(),
                    Some(summary),
                    Some(prediction.prediction_id.clone()),
                );
            }
        }
        Some(belief)
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateBelief {
    statement: Text,
    /// The default is 0.5. It is kept from 0.02 to 0.98.
    confidence: Option<Score>,
    /// The default is a UUID.
    belief_id: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BeliefReply {
    belief: Belief,
}

impl Command for CreateBelief {
    type Reply = BeliefReply;

    fn apply(self, turn: &mut Turn<'_>) -> Result<BeliefReply> {
        let confidence = self.confidence.unwrap_or(Score::rounded(NEUTRAL));
        turn.believe(self.belief_id, self.statement, confidence).map(|belief| BeliefReply { belief })
    }
}

/// Evidence of weight 0.5 or more against a firm belief is a contradiction, and raises a question.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AddEvidence {
    belief_id: Id,
    supports: Flag,
    /// The default is 0.5.
    #[serde(alias = "strength")]
    weight: Option<Score>,
    #[serde(alias = "reason")]
    summary: Option<Text>,
}

impl Command for AddEvidence {
    type Reply = BeliefReply;

    fn apply(self, turn: &mut Turn<'_>) -> Result<BeliefReply> {
        turn.world.rules.limits.text("summary", self.summary.as_deref())?;
        let mut belief = turn.belief("belief_id", &self.belief_id)?;
        // A belief that the policy has come to forbid may still be doubted.
        turn.gate_hypothesis(self.supports.0.then(|| belief.statement.clone()), self.summary.clone())?;
        let (weight, sign) =
            (self.weight.map_or(NEUTRAL, Score::get), if self.supports.0 { 1.0 } else { -1.0 });
        let contradicts = turn.firmness(belief.confidence) * sign < 0.0 && weight >= NEUTRAL;
        turn.weigh(&mut belief, sign * weight, self.summary, None);
        if contradicts {
            turn.feel(Trigger::Contradiction, weight);
            let features = features([
                (Feature::Contradiction, 1.0),
                (Feature::Salience, weight),
                (Feature::Confidence, weight),
                (Feature::Novelty, 0.5),
                (Feature::Consequence, 0.5),
                (Feature::OperatorPriority, f64::from(turn.speaker.is_user())),
            ]);
            turn.wonder(
                (QuestionSource::Contradiction, &self.belief_id),
                &belief.statement,
                Some(self.belief_id.clone()),
                Default::default(),
                features,
            );
        }
        turn.check_beliefs();
        turn.belief("belief_id", &self.belief_id).map(|belief| BeliefReply { belief })
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListBeliefs {
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Beliefs {
    /// In an order that means nothing, and stays the same.
    beliefs: Items<Belief>,
    next_cursor: Option<String>,
}

impl Query for ListBeliefs {
    type Reply = Beliefs;

    fn answer(self, scope: &Scope<'_>) -> Result<Beliefs> {
        let (beliefs, next_cursor) = scope.drawer(None, (self.limit, self.cursor.as_ref()), |_| true)?;
        Ok(Beliefs { beliefs, next_cursor })
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetBelief {
    belief_id: Id,
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BeliefWithEvidence {
    belief: Belief,
    /// Oldest first.
    evidence: Items<Evidence>,
    next_cursor: Option<String>,
}

impl Query for GetBelief {
    type Reply = BeliefWithEvidence;

    fn answer(self, scope: &Scope<'_>) -> Result<BeliefWithEvidence> {
        let key = key(&self.belief_id);
        let belief =
            fetch(scope.archive, [key, 0]).ok_or_else(|| no_such_belief("belief_id", &self.belief_id))?;
        let scope = Scope { room: scope.room / 2, ..*scope };
        let (evidence, next_cursor) =
            scope.drawer(Some(key), (self.limit, self.cursor.as_ref()), |_| true)?;
        Ok(BeliefWithEvidence { belief, evidence, next_cursor })
    }
}
