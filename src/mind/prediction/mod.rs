//! Predictions: what the agent expects, within which window, and how that can be checked.

pub mod beliefs;
pub mod calibration;
pub mod hypotheses;
pub mod verdicts;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::calibration::Tally;
use self::hypotheses::Hypothesis;
use super::event::{Event, Notice};
use super::limits::Limits;
use super::page::Items;
use super::rare::blank;
use super::reading::vocabulary;
use super::refusal::{Code, Result, quoted};
use super::terms::{Actor, Id, Score, Text, sparse};
use super::title::Phrases;
use super::transition::Announcement;
use super::{Command, Query, Scope, Turn};
use crate::time::{Moment, Timestamp};

sparse! {
    /// What a mind must have at hand to judge a percept. The predictions themselves are on file.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Expectations {
        ..
        pub made: u64,
        /// Soonest to close first.
        pub watches: Vec<Arc<Watch>>,
        pub hypotheses: Vec<Arc<Hypothesis>>,
        pub tally: Tally,
        /// The derived predictions that only the daemon has ruled on, oldest ruling first: the number of
        /// each, and that of the evidence that it gave.
        pub settled: Vec<(u64, u64)>,
    }
}

blank!(Expectations);

impl Expectations {
    pub fn weight(&self) -> usize {
        256 + 1024 * self.watches.len() + 2048 * self.hypotheses.len() + 16 * self.settled.len()
    }

    pub fn next_close(&self) -> Option<Timestamp> {
        self.watches.first().map(|watch| watch.window[1])
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    number: u64,
    window: [Timestamp; 2],
    criteria: Criteria,
    hypothesis_id: Option<Id>,
}

sparse! {
    /// Exactly one of `occurs`, `absent`, `belief_id` and `operator`.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields, expecting = r#"an object such as {"absent": ["outage"]}"#)]
    pub struct Criteria {
        ..
        /// It is confirmed once a percept has any of these words or phrases.
        pub occurs: Phrases,
        /// It is refuted once a percept has any of these.
        pub absent: Phrases,
        /// It is confirmed once this belief's confidence is `at_least` or `at_most` so much.
        pub belief_id: Option<Id>,
        pub at_least: Option<Score>,
        pub at_most: Option<Score>,
        /// Only `prediction.judge` settles it.
        pub operator: bool,
    }
}

fn check_terms(limits: &Limits, field: &str, terms: &Phrases) -> Result<()> {
    limits.list(field, terms.listed().len())?;
    limits.text(field, Some(&terms.listed().iter().map(|it| &**it).collect::<String>()))?;
    terms.wordless().map_or(Ok(()), |term| {
        Err(Code::Invalid.at(field, format_args!("{} has no word to look for", quoted(term))))
    })
}

impl Criteria {
    fn check(&self, field: &str, turn: &Turn<'_>) -> Result<()> {
        let kinds = [
            !self.occurs.listed().is_empty(),
            !self.absent.listed().is_empty(),
            self.belief_id.is_some(),
            self.operator,
        ];
        if kinds.iter().filter(|is_given| **is_given).count() != 1 {
            return Err(
                Code::Invalid.at(field, "needs exactly one of occurs, absent, belief_id and operator")
            );
        }
        if self.at_least.iter().chain(&self.at_most).count() != usize::from(self.belief_id.is_some()) {
            return Err(Code::Invalid.at(field, "belief_id goes with either at_least or at_most"));
        }
        self.belief_id.iter().try_for_each(|id| turn.belief(field, id).map(drop))?;
        [&self.occurs, &self.absent]
            .into_iter()
            .try_for_each(|it| check_terms(&turn.world.rules.limits, field, it))
    }
}

vocabulary! {
    pub enum Status {
        Open = "open" | "pending",
        Confirmed = "confirmed" | "hit" | "true",
        Refuted = "refuted" | "miss" | "false",
        Withdrawn = "withdrawn",
    }
}

sparse! {
    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    pub struct Prediction {
        pub prediction_id: Id,
        pub statement: Text,
        pub confidence: Score,
        pub criteria: Criteria,
        pub window_start: Timestamp,
        pub window_end: Timestamp,
        pub created_by: Actor,
        pub status: Status,
        /// Oldest first. They are only ever added to, and the last one counts.
        pub outcomes: Vec<Ruling>,
        ..
        /// The belief for which its outcome is evidence.
        pub belief_id: Option<Id>,
        pub hypothesis_id: Option<Id>,
    }
}

sparse! {
    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    pub struct Ruling {
        pub status: Status,
        pub at: Timestamp,
        pub by: Actor,
        pub reason: Text,
        ..
        pub percept_id: Option<Id>,
    }
}

/// The number in an id such as `p12`, or 0, which no prediction has.
fn number(id: &Id) -> u64 {
    id.strip_prefix('p').and_then(|digits| digits.parse().ok()).unwrap_or(0)
}

impl Prediction {
    pub fn address(&self) -> [u64; 2] {
        [number(&self.prediction_id), 0]
    }
}

impl Turn<'_> {
    /// A prediction that is not yet made, and has no belief or hypothesis behind it.
    fn expectation(
        &self,
        statement: Text,
        confidence: Score,
        criteria: Criteria,
        window: [Timestamp; 2],
    ) -> Prediction {
        Prediction {
            prediction_id: Id::numbered('p', self.mind.state.parts.expectations.made + 1),
            statement,
            confidence,
            criteria,
            window_start: window[0],
            window_end: window[1],
            created_by: self.speaker.actor,
            status: Status::Open,
            outcomes: Vec::new(),
            belief_id: None,
            hypothesis_id: None,
        }
    }

    fn predict(&mut self, prediction: Prediction) {
        let expectations = self.mind.state.parts.expectations.edit();
        expectations.made += 1;
        if !prediction.criteria.operator {
            let (window, criteria) =
                ([prediction.window_start, prediction.window_end], prediction.criteria.clone());
            let at = expectations.watches.partition_point(|it| it.window[1] <= window[1]);
            expectations.watches.insert(
                at,
                Watch {
                    number: expectations.made,
                    window,
                    criteria,
                    hypothesis_id: prediction.hypothesis_id.clone(),
                }
                .into(),
            );
        }
        self.tell_of_prediction(Notice::PredictionCreated, &prediction, None);
        self.file(prediction);
    }

    fn prediction(&self, id: &Id) -> Result<Prediction> {
        let found = self.fetch([number(id), 0]).filter(|it: &Prediction| it.prediction_id == *id);
        found.ok_or_else(|| {
            Code::NotFound.at("prediction_id", format_args!("this user has no prediction {}", quoted(id)))
        })
    }

    fn tell_of_prediction(&mut self, notice: Notice, prediction: &Prediction, magnitude: Option<Score>) {
        let prediction = Box::new(prediction.clone());
        self.announcements.push(Announcement::Ready(Event::Prediction { notice, prediction, magnitude }));
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreatePrediction {
    statement: Text,
    confidence: Score,
    /// The default, and the earliest, is now.
    window_start: Option<Moment>,
    window_end: Moment,
    /// `{"occurs": [TERMS]}`, `{"absent": [TERMS]}`, `{"belief_id": ID, "at_least": 0.8}` or, by default,
    /// `{"operator": true}`.
    criteria: Option<Criteria>,
    /// The belief for which its outcome is evidence.
    belief_id: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PredictionReply {
    prediction: Prediction,
}

impl Command for CreatePrediction {
    type Reply = PredictionReply;

    fn apply(self, turn: &mut Turn<'_>) -> Result<PredictionReply> {
        let (limits, zone, now) = (&turn.world.rules.limits, turn.lens().zone(), turn.world.now);
        limits.title("statement", &self.statement)?;
        let (start, end) =
            (self.window_start.map_or(now, |at| at.start(zone).max(now)), self.window_end.end(zone));
        if end <= start {
            return Err(Code::Invalid
                .at("window_end", format_args!("{end} is not after the window's start, {start}")));
        }
        let criteria = self.criteria.unwrap_or(Criteria { operator: true, ..Criteria::default() });
        criteria.check("criteria", turn)?;
        self.belief_id.iter().try_for_each(|id| turn.belief("belief_id", id).map(drop))?;
        turn.gate_hypothesis(Some(self.statement.clone()), None)?;
        let prediction = turn.expectation(self.statement, self.confidence, criteria, [start, end]);
        let id = prediction.prediction_id.clone();
        turn.predict(Prediction { belief_id: self.belief_id, ..prediction });
        let watches = &turn.mind.state.parts.expectations.watches;
        limits.predictions(watches.len())?;
        limits.whole("criteria", watches)?;
        turn.check_beliefs();
        turn.prediction(&id).map(|prediction| PredictionReply { prediction })
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListPredictions {
    /// The default is all.
    status: Option<Status>,
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Predictions {
    /// Oldest first.
    predictions: Items<Prediction>,
    next_cursor: Option<String>,
}

impl Query for ListPredictions {
    type Reply = Predictions;

    fn answer(self, scope: &Scope<'_>) -> Result<Predictions> {
        let is_wanted = |it: &Prediction| self.status.is_none_or(|status| status == it.status);
        let (predictions, next_cursor) = scope.drawer(None, (self.limit, self.cursor.as_ref()), is_wanted)?;
        Ok(Predictions { predictions, next_cursor })
    }
}
