//! `state.get`, `state.reset` and `drive.set_range`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::mood::{Mood, Reading};
use super::urges::Axis;
use super::{Drive, Gauge, Trigger};
use crate::mind::attention::Weights;
use crate::mind::refusal::{Code, Result};
use crate::mind::terms::{Score, Text};
use crate::mind::values::audit::{AuditEntry, AuditKind};
use crate::mind::{Command, Lens, Query, Scope, Turn};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetState {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CognitiveState {
    /// Each with its `value`, `baseline`, `min` and `max`.
    drives: BTreeMap<&'static str, Reading>,
    /// All run from 0 to 1. A `valence` of 0.5 is neutral.
    affect: BTreeMap<&'static str, Reading>,
    /// How long and how hard things have gone badly.
    distress: Score,
    /// The intensity of each axis, for a subject that has no signal of its own.
    axes: BTreeMap<Axis, Score>,
    /// Of attention, `configured` and `effective`.
    weights: Weights,
}

impl CognitiveState {
    fn of(lens: Lens<'_>) -> Self {
        Self {
            drives: lens.readings(true),
            affect: lens.readings(false),
            distress: Score::rounded(lens.distress()),
            axes: Axis::ALL.iter().map(|axis| (*axis, Score::rounded(axis.intensity(lens)))).collect(),
            weights: lens.attention_weights(),
        }
    }
}

impl Query for GetState {
    type Reply = CognitiveState;
    const QUICK: bool = true;

    fn answer(self, scope: &Scope<'_>) -> Result<CognitiveState> {
        Ok(CognitiveState::of(scope.lens))
    }
}

/// The ranges of the drives stay as they are.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ResetState {
    reason: Option<Text>,
}

impl Command for ResetState {
    type Reply = CognitiveState;

    fn apply(self, turn: &mut Turn<'_>) -> Result<CognitiveState> {
        turn.world.rules.limits.text("reason", self.reason.as_deref())?;
        let values =
            |lens: Lens<'_>| Some(json!({"drives": lens.readings(true), "affect": lens.readings(false)}));
        let old_value = values(turn.lens());
        turn.adjust_mood(Trigger::Reset, |mood| {
            *mood = Mood { lifts: Default::default(), strain: Default::default(), ..std::mem::take(mood) }
        });
        turn.forget_leads();
        let new_value = values(turn.lens());
        turn.audit(AuditEntry {
            old_value,
            new_value,
            rationale: self.reason,
            ..turn.entry(AuditKind::StateReset)
        });
        Ok(CognitiveState::of(turn.lens()))
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetDriveRange {
    drive: Drive,
    /// A bound that is left out stays as it is.
    min: Option<Score>,
    max: Option<Score>,
    reason: Option<Text>,
}

impl Command for SetDriveRange {
    type Reply = CognitiveState;

    fn apply(self, turn: &mut Turn<'_>) -> Result<CognitiveState> {
        turn.world.rules.limits.text("reason", self.reason.as_deref())?;
        let old = turn.lens().reading(Gauge::Drive(self.drive));
        let new @ [min, max] = [self.min.unwrap_or(old.min), self.max.unwrap_or(old.max)];
        if min > max {
            return Err(Code::Invalid.at("min", format_args!("{} is above max, {}", min.get(), max.get())));
        }
        turn.adjust_mood(Trigger::RangeSet, |mood| _ = mood.ranges.insert(self.drive, new));
        let [old_value, new_value] = [[old.min, old.max], new]
            .map(|[min, max]| Some(json!({"drive": self.drive, "min": min, "max": max})));
        turn.audit(AuditEntry {
            old_value,
            new_value,
            rationale: self.reason,
            ..turn.entry(AuditKind::DriveRange)
        });
        Ok(CognitiveState::of(turn.lens()))
    }
}
