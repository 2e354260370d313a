//! A percept, as producers send it.

mod action;
mod effect;
mod impression;
mod meaning;

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::effect::{Effect, Perceived};
use super::goal::{Horizon, Origin};
use super::hobby::HobbyHint;
use super::limits::Limits;
use super::pursuit::recurrence::Repeat;
use super::reading::{Flag, FromScalar, List, Scalar, Shorthand, read, scalar, vocabulary};
use super::refusal::{Code, Result};
use super::terms::{Id, Object, Score, Text};
use super::title::Title;
use crate::time::{Moment, Span};

/// The intensity of a percept that states no scores.
pub const NEUTRAL: f64 = 0.5;

vocabulary! {
    pub enum PerceptType {
        UserIntent = "UserIntentEvent",
        StateChange = "StateChangeEvent",
        Pattern = "PatternEvent",
        Social = "SocialEvent",
        RiskOrOpportunity = "RiskOrOpportunityEvent",
        SystemMaintenance = "SystemMaintenanceEvent",
        CuriositySignal = "CuriositySignalEvent",
    }
}

vocabulary! {
    /// What a percept asks to be done with the goals that it names.
    pub enum GoalAction {
        Propose = "propose",
        Pause = "pause",
        Resume = "resume",
        Complete = "complete",
        Cancel = "cancel",
    }
}

/// Something that a sensor or a conversation noticed. `null` means absent, unknown fields are
/// ignored, and enum values match in any letter case and with any separator.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Percept {
    /// Takes effect once for each user and source.
    pub percept_id: Id,
    pub percept_type: PerceptType,
    pub source_component: Id,
    pub summary_text: Text,
    /// Must be the user in the subject.
    pub user_id: Option<Id>,
    /// When it happened. The default is when it was received.
    timestamp: Option<Moment>,
    /// Whom it concerns: names, or objects with a `name`.
    actors: Option<serde_json::Value>,
    #[serde(default)]
    topic_tags: List<Text>,
    /// A goal is due when this ends, and a task also waits until it starts. `next 7 days`, or so many
    /// hours or weeks, ends that long after the `timestamp`.
    time_window: Option<Shorthand<TimeWindow, Ahead>>,
    salience_score: Option<Score>,
    urgency_score: Option<Score>,
    risk_score: Option<Score>,
    opportunity_score: Option<Score>,
    confidence_score: Option<Score>,
    /// How good or bad it is. It moves affect.
    valence: Option<impression::Valence>,
    /// One goal each.
    #[serde(default)]
    #[schemars(with = "List<Text>")]
    candidate_goal_summaries: List<Title>,
    /// Tasks under the first goal.
    #[serde(default)]
    #[schemars(with = "List<Text>")]
    candidate_subgoal_summaries: List<Title>,
    candidate_goal_horizon: Option<Horizon>,
    /// Cannot make a goal the user's.
    candidate_origin: Option<Origin>,
    /// The user asked for this in so many words, whatever the type of the percept.
    explicit_user_intent: Option<Flag>,
    goal_action: Option<GoalAction>,
    /// The goal to act on, or the id for the first goal that it proposes.
    goal_id: Option<Id>,
    #[serde(default)]
    life_areas: List<Text>,
    attributes: Option<Object>,
    /// Handed to planners with the intention.
    execution_context: Option<Object>,
    hobby: Option<HobbyHint>,
    /// What its goals use. Two that use the same in overlapping windows conflict.
    #[serde(default)]
    resources: List<Text>,
    recurrence: Option<Repeat>,
    /// A JSON merge patch for the mind's facts.
    facts: Option<Object>,
    metadata: Option<Metadata>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(expecting = "an object with a start, an end or both")]
struct TimeWindow {
    start: Option<Moment>,
    end: Option<Moment>,
}

/// "Next 7 days". "Next week" is not one: it may start now, or on Monday.
#[derive(Clone, Copy, Debug)]
struct Ahead(Span);

impl FromScalar for Ahead {
    fn expected() -> Cow<'static, str> {
        r#"a number of hours, days or weeks such as "next 7 days""#.into()
    }

    fn from_scalar(scalar: Scalar<'_>) -> Option<Self> {
        let Scalar::Text(text) = scalar else { return None };
        let text = text.to_lowercase();
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["next", count, unit @ ("hour" | "hours" | "day" | "days" | "week" | "weeks")] => {
                Span::try_from(format!("{}{unit}", count.parse::<u32>().ok()?)).ok().map(Self)
            }
            _ => None,
        }
    }
}

scalar!(Ahead, {"type": "string", "examples": ["next 7 days"]});

/// Nothing else in it is stored.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(expecting = "an object")]
struct Metadata {
    goal_description: Option<Text>,
}

impl Percept {
    pub fn read(body: &[u8], limits: &Limits) -> Result<Self> {
        let json = limits.message(body)?;
        // Keeping track of field names is slow, so that waits until something is known to be wrong.
        serde_json::from_str(json).or_else(|error| {
            read::<Self>(&mut serde_json::Deserializer::from_str(json))?;
            Err(Code::Invalid.because(format!("the body is not one JSON object: {error}")))
        })
    }

    /// The id of a percept that cannot be read as a whole, if that much can.
    pub fn salvage_id(body: &[u8], limits: &Limits) -> Option<Id> {
        #[derive(Deserialize)]
        struct OnlyId {
            percept_id: Id,
        }
        serde_json::from_str(limits.message(body).ok()?).ok().map(|it: OnlyId| it.percept_id)
    }

    /// The first goal that it names.
    pub fn title(&self) -> Option<&Title> {
        self.candidate_goal_summaries.first()
    }

    pub fn is_user_intent(&self) -> bool {
        self.percept_type == PerceptType::UserIntent || self.explicit_user_intent.is_some_and(|flag| flag.0)
    }
}
