//! `prediction.calibration`: how well confidence has matched what happened.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Status;
use crate::mind::refusal::Result;
use crate::mind::terms::Score;
use crate::mind::{Query, Scope};

const BUCKETS: usize = 5;
const MILLION: i64 = 1_000_000;

/// The section `predictions` of the settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PredictionRules {
    overconfident_by: Score,
    overconfident_from: i64,
    pub(super) evidence_step: f64,
    pub(super) belief_margin: Score,
    pub(super) firm_belief: Score,
    pub(super) derived_kept: usize,
}

/// For each bucket: outcomes, hits, and the sums of confidence and of squared error in millionths.
/// Whole numbers, so that an outcome that is overruled can be taken out exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally([[i64; 4]; BUCKETS]);

impl Tally {
    pub(super) fn count(&mut self, confidence: Score, was: Status, is: Status) {
        let sure = confidence.millionths().cast_signed();
        let bucket = &mut self.0[(sure as usize * BUCKETS / MILLION as usize).min(BUCKETS - 1)];
        for (status, sign) in [(was, -1), (is, 1)] {
            if matches!(status, Status::Confirmed | Status::Refuted) {
                let hit = i64::from(status == Status::Confirmed);
                let terms = [1, hit, sure, (sure - hit * MILLION).pow(2) / MILLION];
                bucket.iter_mut().zip(terms).for_each(|(sum, term)| *sum += sign * term);
            }
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetCalibration {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Calibration {
    #[serde(flatten)]
    all: Record,
    /// By confidence, from low to high.
    buckets: Vec<Bucket>,
    overconfident: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Bucket {
    from: Score,
    /// Only the last bucket includes it.
    to: Score,
    #[serde(flatten)]
    record: Record,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Record {
    /// The predictions that were confirmed or refuted. While there are none, the other figures are null.
    count: i64,
    /// The share that were confirmed.
    accuracy: Option<Score>,
    mean_confidence: Option<Score>,
    /// The mean squared distance between confidence and outcome.
    brier: Option<Score>,
}

impl Record {
    fn of([count, hits, sure, error]: [i64; 4]) -> Self {
        let mean = |millionths: i64| {
            (count > 0).then(|| Score::rounded(millionths as f64 / (count * MILLION) as f64))
        };
        Self { count, accuracy: mean(hits * MILLION), mean_confidence: mean(sure), brier: mean(error) }
    }
}

impl Query for GetCalibration {
    type Reply = Calibration;
    const QUICK: bool = true;

    fn answer(self, scope: &Scope<'_>) -> Result<Calibration> {
        let (Tally(buckets), rules) =
            (scope.lens.state.parts.expectations.tally, &scope.lens.rules.predictions);
        let all @ [count, hits, sure, _] = [0, 1, 2, 3].map(|at| buckets.iter().map(|it| it[at]).sum());
        let edge = |at: usize| Score::rounded(at as f64 / BUCKETS as f64);
        let bucket = |(at, sums)| Bucket { from: edge(at), to: edge(at + 1), record: Record::of(sums) };
        Ok(Calibration {
            all: Record::of(all),
            buckets: buckets.into_iter().enumerate().map(bucket).collect(),
            overconfident: count >= rules.overconfident_from.max(1)
                && sure - hits * MILLION >= count * rules.overconfident_by.millionths().cast_signed(),
        })
    }
}
