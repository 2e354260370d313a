//! Drives and affect: what moves them, and the goals that they propose.
//!
//! This is a functional model, and no claim that anything is felt. The drives are a closed set. None
//! is for self-preservation, replication or acquisition, and no request or setting can add one.

pub mod commands;
pub mod mood;
mod reactions;
pub mod urges;

use std::collections::BTreeMap;

use serde::Deserialize;

use self::urges::Axis;
use super::labels::Labels;
use super::reading::vocabulary;
use super::terms::Score;
use crate::time::Span;

vocabulary! {
    pub enum Drive {
        Curiosity = "curiosity",
        UncertaintyReduction = "uncertainty_reduction",
        TaskCompletion = "task_completion",
        Consistency = "consistency",
        Novelty = "novelty",
        SocialCoherence = "social_coherence",
        Exploration = "exploration",
        Rest = "rest",
    }
}

vocabulary! {
    pub enum Affect {
        Valence = "valence",
        Arousal = "arousal",
        Curiosity = "curiosity",
        Concern = "concern",
        Frustration = "frustration",
        Confidence = "confidence",
        Uncertainty = "uncertainty",
        Engagement = "engagement",
        TaskPressure = "task_pressure",
        Load = "load",
    }
}

/// One of the scalars.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gauge {
    Drive(Drive),
    Affect(Affect),
}

impl Gauge {
    pub const COUNT: usize = Drive::ALL.len() + Affect::ALL.len();

    pub fn all() -> impl Iterator<Item = Self> {
        Drive::ALL.iter().copied().map(Self::Drive).chain(Affect::ALL.iter().copied().map(Self::Affect))
    }

    fn index(self) -> usize {
        match self {
            Self::Drive(drive) => drive as usize,
            Self::Affect(affect) => Drive::ALL.len() + affect as usize,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Drive(drive) => drive.as_str(),
            Self::Affect(affect) => affect.as_str(),
        }
    }

    fn is_drive(self) -> bool {
        matches!(self, Self::Drive(_))
    }
}

vocabulary! {
    /// A row of the rule table. Moods are stored with these by position, so a new one goes last.
    pub enum Trigger {
        GoalRequested = "goal_requested",
        GoalCompleted = "goal_completed",
        GoalStalled = "goal_stalled",
        WorkDone = "work_done",
        PlanSucceeded = "plan_succeeded",
        PlanFailed = "plan_failed",
        GoodNews = "good_news",
        BadNews = "bad_news",
        Alert = "alert",
        Maintenance = "maintenance",
        CuriositySignal = "curiosity_signal",
        SocialContact = "social_contact",
        SocialStrain = "social_strain",
        Attended = "attended",
        Unexplained = "unexplained",
        Contradiction = "contradiction",
        PredictionConfirmed = "prediction_confirmed",
        PredictionError = "prediction_error",
        QuestionAnswered = "question_answered",
        Reset = "reset",
        RangeSet = "range_set",
        GoalPresses = "goal_presses",
        GoalFrustrates = "goal_frustrates",
        GoalFades = "goal_fades",
    }
}

/// Something for each of some drives, and for each of some affect scalars.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mix<T = f64> {
    #[serde(default = "BTreeMap::new")]
    drives: BTreeMap<Drive, T>,
    #[serde(default = "BTreeMap::new")]
    affect: BTreeMap<Affect, T>,
}

impl<T> Mix<T> {
    pub fn each(&self) -> impl Iterator<Item = (Gauge, &T)> {
        let drives = self.drives.iter().map(|(drive, it)| (Gauge::Drive(*drive), it));
        drives.chain(self.affect.iter().map(|(affect, it)| (Gauge::Affect(*affect), it)))
    }

    fn of(&self, gauge: Gauge) -> Option<&T> {
        match gauge {
            Gauge::Drive(drive) => self.drives.get(&drive),
            Gauge::Affect(affect) => self.affect.get(&affect),
        }
    }
}

/// The section `motivation` of the settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MotivationRules {
    drive_half_life: Span,
    affect_half_life: Span,
    distress_half_life: Span,
    announce_above: Score,
    pub restorative: Labels,
    pub social: Labels,
    baselines: Mix<Baseline>,
    pub rules: BTreeMap<Trigger, Reaction>,
    pub axes: BTreeMap<Axis, Mix>,
    pub goals: DriveGoalRules,
}

/// `neutral`, plus each trait's gain times how far that trait is from 0.5.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Baseline {
    neutral: Score,
    openness: f64,
    conscientiousness: f64,
    extraversion: f64,
    agreeableness: f64,
    neuroticism: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reaction {
    reach: Score,
    #[serde(default)]
    distress: Score,
    pub moves: Mix,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DriveGoalRules {
    resting_intensity: Score,
    propose_from: Score,
    abandon_below: Score,
    abandon_after: Span,
    most: usize,
    register_after: Span,
    cooldown: Span,
    signal_holds: Span,
    pub subject_rests: Span,
}
