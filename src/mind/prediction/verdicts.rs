//! Judging predictions: as percepts arrive, as beliefs move, when a window closes, or on someone's word.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Prediction, PredictionReply, Ruling, Status, Watch};
use crate::mind::attention::questions::QuestionSource;
use crate::mind::attention::{Feature, features};
use crate::mind::event::Notice;
use crate::mind::motivation::Trigger;
use crate::mind::refusal::{Code, Result, quoted, shortened};
use crate::mind::terms::{Actor, Id, Text};
use crate::mind::title::Words;
use crate::mind::{Command, Turn};

const MOST_OUTCOMES: usize = 16;

impl Turn<'_> {
    /// Judges predictions by a percept's texts, and derives new ones. Says whether it bore on any.
    pub(in crate::mind) fn compare_with_expectations<'t>(
        &mut self,
        texts: impl Iterator<Item = &'t Text>,
    ) -> bool {
        let expectations = &self.mind.state.parts.expectations;
        if expectations.watches.is_empty() && expectations.hypotheses.is_empty() {
            return false;
        }
        let (mut words, received) = (Words::default(), self.world.received);
        texts.for_each(|text| words.add(text));
        let settled = self.settle_watches(|_, watch| {
            let ends =
                [(&watch.criteria.occurs, Status::Confirmed), (&watch.criteria.absent, Status::Refuted)];
            let (term, status) =
                (watch.window[0] <= received && received <= watch.window[1]).then(|| {
                    ends.iter().find_map(|(terms, status)| {
                        Some((&terms.listed()[terms.find(&words).next()?.0], *status))
                    })
                })??;
            Some((status, format!("{} was observed", quoted(term))))
        });
        self.check_beliefs();
        self.derive_predictions(&words) || settled
    }

    /// Confirms the predictions whose beliefs have got there. Each outcome may move another belief.
    pub(super) fn check_beliefs(&mut self) {
        while self.settle_watches(|turn, watch| {
            turn.has_got_there(watch).filter(|_| turn.world.now <= watch.window[1])
        }) {}
    }

    fn has_got_there(&self, watch: &Watch) -> Option<(Status, String)> {
        let criteria = &watch.criteria;
        let confidence = self
            .belief("", criteria.belief_id.as_ref().filter(|_| watch.window[0] <= self.world.now)?)
            .ok()?
            .confidence;
        let is_there = criteria.at_least.is_some_and(|it| confidence >= it)
            || criteria.at_most.is_some_and(|it| confidence <= it);
        is_there.then(|| (Status::Confirmed, format!("the belief's confidence is {}", confidence.get())))
    }

    /// A window closes only once the percepts that were received within it have been read.
    pub(in crate::mind) fn close_windows(&mut self) {
        let until = self.world.heard_until;
        if self.mind.state.parts.expectations.next_close().is_none_or(|end| end > until) {
            return;
        }
        self.settle_watches(|turn, watch| {
            let unmet = || match watch.criteria.absent.listed() {
                [] => (Status::Refuted, "its window closed, and it had not happened".into()),
                _ => (Status::Confirmed, "its window closed, and none of its terms was observed".into()),
            };
            // A belief may have been there since before the window opened.
            let was_there = || {
                turn.has_got_there(watch)
                    .filter(|_| turn.belief_has_rested_since(&watch.criteria, watch.window[1]))
            };
            (watch.window[1] <= until).then(|| was_there().unwrap_or_else(unmet))
        });
        self.check_beliefs();
    }

    fn settle_watches(&mut self, judge: impl Fn(&Self, &Watch) -> Option<(Status, String)>) -> bool {
        let watches = self.mind.state.parts.expectations.watches.iter();
        let verdicts: Vec<_> =
            watches.filter_map(|watch| Some((watch.number, judge(self, watch)?))).collect();
        for (number, (status, reason)) in &verdicts {
            self.stop_watching(*number);
            if let Some(prediction) = self.fetch([*number, 0]) {
                self.rule_on(prediction, *status, Actor::Arbiter, reason.into());
            }
        }
        !verdicts.is_empty()
    }

    fn stop_watching(&mut self, number: u64) {
        self.mind.state.parts.expectations.edit().watches.retain(|watch| watch.number != number);
    }

    fn rule_on(&mut self, mut prediction: Prediction, status: Status, by: Actor, reason: Text) -> Prediction {
        let (was, confidence) = (std::mem::replace(&mut prediction.status, status), prediction.confidence);
        let percept_id = self.speaker.percept_id.clone();
        prediction.outcomes.push(Ruling { status, at: self.world.now, by, reason, percept_id });
        self.mind.state.parts.expectations.edit().tally.count(confidence, was, status);
        self.tell_of_prediction(Notice::PredictionResolved, &prediction, None);
        if status == Status::Refuted {
            self.tell_of_prediction(Notice::PredictionError, &prediction, Some(confidence));
        }
        let belief = self.learn_from(&prediction, was);
        let sure = confidence.get();
        match status {
            Status::Confirmed => self.feel(Trigger::PredictionConfirmed, sure),
            Status::Refuted => {
                self.feel(Trigger::PredictionError, sure);
                let surprise =
                    [Feature::Salience, Feature::Contradiction, Feature::Confidence, Feature::Affect];
                let surprise = surprise
                    .map(|it| (it, sure))
                    .into_iter()
                    .chain([(Feature::Novelty, 0.5), (Feature::Consequence, sure / 2.0)]);
                let subject = belief.as_ref().map_or(&prediction.statement, |belief| &belief.statement);
                let source = (QuestionSource::PredictionError, &prediction.prediction_id);
                self.wonder(
                    source,
                    subject,
                    prediction.belief_id.clone(),
                    Default::default(),
                    features(surprise),
                );
            }
            Status::Open | Status::Withdrawn => {}
        }
        self.file(prediction.clone());
        if let Some(belief) = belief.filter(|_| prediction.hypothesis_id.is_some()) {
            self.keep_derived(&prediction, by, &belief);
        }
        prediction
    }

    fn rule_by_request(&mut self, id: &Id, status: Status, reason: Option<Text>) -> Result<PredictionReply> {
        let (mut prediction, by) = (self.prediction(id)?, self.speaker.actor);
        self.world.rules.limits.text("reason", reason.as_deref())?;
        if prediction.status != status {
            if prediction.outcomes.len() >= MOST_OUTCOMES {
                return Err(
                    Code::Limit.at("prediction_id", format_args!("it has been judged {MOST_OUTCOMES} times"))
                );
            }
            self.stop_watching(prediction.address()[0]);
            let reason = reason.map_or_else(|| format!("{status} by {by}"), |it| shortened(&it, 1000));
            prediction = self.rule_on(prediction, status, by, reason.into());
            self.check_beliefs();
        }
        Ok(PredictionReply { prediction })
    }
}

/// Any prediction can be judged, and judged again. Earlier outcomes stay in its history.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JudgePrediction {
    prediction_id: Id,
    /// `confirmed` or `refuted`.
    #[serde(alias = "status", alias = "verdict")]
    outcome: Status,
    reason: Option<Text>,
}

impl Command for JudgePrediction {
    type Reply = PredictionReply;

    fn apply(self, turn: &mut Turn<'_>) -> Result<PredictionReply> {
        if !matches!(self.outcome, Status::Confirmed | Status::Refuted) {
            return Err(Code::Invalid.at("outcome", "must be confirmed or refuted"));
        }
        turn.rule_by_request(&self.prediction_id, self.outcome, self.reason)
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WithdrawPrediction {
    prediction_id: Id,
    reason: Option<Text>,
}

impl Command for WithdrawPrediction {
    type Reply = PredictionReply;

    fn apply(self, turn: &mut Turn<'_>) -> Result<PredictionReply> {
        let prediction = turn.prediction(&self.prediction_id)?;
        if prediction.status == Status::Open
            && (prediction.created_by.speaks_for_user() || prediction.window_end < turn.world.now)
        {
            turn.speaker
                .must_be_user_to("withdraw a prediction that the user made, or whose window has closed")?;
        }
        // Otherwise a miss could be struck from the calibration.
        if let status @ (Status::Confirmed | Status::Refuted) = prediction.status {
            return Err(Code::Conflict.at("prediction_id", format_args!("it is {status} already")));
        }
        turn.rule_by_request(&self.prediction_id, Status::Withdrawn, self.reason)
    }
}
