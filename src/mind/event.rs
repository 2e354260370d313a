//! What a mind tells the world.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;

use super::attention::questions::{Question, QuestionEnd};
use super::goal::view::{GoalView, Intention};
use super::motivation::mood::Shift;
use super::prediction::Prediction;
use super::prediction::beliefs::{Belief, Evidence};
use super::reading::vocabulary;
use super::refusal::Code;
use super::terms::{Actor, Id, Score};
use super::values::Evaluation;
use super::values::audit::AuditEntry;

pub type Reason = Cow<'static, str>;

vocabulary! {
    pub enum GoalVerb {
        Proposed = "proposed",
        Updated = "updated",
        Activated = "activated",
        Paused = "paused",
        Completed = "completed",
        Dropped = "dropped",
        Reopened = "reopened",
        Stalled = "stalled",
        Touched = "touched",
        NeedsDetail = "needs_detail",
        MergeSuggested = "merge_suggested",
        Merged = "merged",
    }
}

vocabulary! {
    pub enum IntentionVerb {
        Adopted = "adopted",
        Updated = "updated",
        Released = "released",
        Focused = "focused",
        Reset = "reset",
    }
}

vocabulary! {
    /// The events of the other nouns.
    pub enum Notice {
        PerceptRejected = "percept.rejected",
        PolicyWarned = "policy.warned",
        PolicyBlocked = "policy.blocked",
        PolicyAmended = "policy.amended",
        ConsentRequested = "consent.requested",
        ConsentRecorded = "consent.recorded",
        ConsentExpired = "consent.expired",
        DriveChanged = "drive.changed",
        EmotionChanged = "emotion.changed",
        QuestionRaised = "question.raised",
        QuestionClosed = "question.closed",
        PredictionCreated = "prediction.created",
        PredictionResolved = "prediction.resolved",
        PredictionError = "prediction.error",
        BeliefUpdated = "belief.updated",
    }
}

impl Notice {
    fn name(self) -> (&'static str, &'static str) {
        self.as_str().split_once('.').unwrap_or_default()
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Event {
    /// Of a `goal.*` event.
    Goal {
        #[serde(skip)]
        verb: GoalVerb,
        goal: Box<GoalView>,
        actor: Actor,
        reason: Reason,
    },
    /// Of an `intention.*` event. There is no intention in a `reset`, nor when the focus is empty.
    Intention {
        #[serde(skip)]
        verb: IntentionVerb,
        intention: Option<Intention>,
        reason: Reason,
    },
    /// Of `policy.warned`, `policy.blocked` and `consent.requested`. A curiosity signal has no goal.
    Verdict {
        #[serde(skip)]
        notice: Notice,
        #[serde(flatten)]
        evaluation: Box<Evaluation>,
        goal: Option<Box<GoalView>>,
        reason: String,
    },
    /// Of `policy.amended`, `consent.recorded` and `consent.expired`.
    Audited {
        #[serde(skip)]
        notice: Notice,
        #[serde(flatten)]
        entry: Box<AuditEntry>,
    },
    /// Of `drive.changed` and `emotion.changed`.
    Shift {
        #[serde(skip)]
        notice: Notice,
        #[serde(flatten)]
        shift: Shift,
    },
    /// Of a `question.*` event. The reason says how it closed.
    Question {
        #[serde(skip)]
        notice: Notice,
        question: Box<Question>,
        reason: Option<QuestionEnd>,
    },
    /// Of a `prediction.*` event. The magnitude of an error is the confidence of the miss.
    Prediction {
        #[serde(skip)]
        notice: Notice,
        prediction: Box<Prediction>,
        magnitude: Option<Score>,
    },
    /// Of `belief.updated`. A new belief has no evidence.
    Belief {
        #[serde(skip)]
        notice: Notice,
        belief: Box<Belief>,
        evidence: Option<Box<Evidence>>,
    },
    /// Of `percept.rejected`.
    Rejected {
        error: String,
        code: Code,
        /// The field at fault, or null if the message as a whole is.
        field: Option<String>,
        /// Where the percept can be read in its stream.
        stream_seq: u64,
    },
}

impl Event {
    /// The noun and the verb.
    pub fn name(&self) -> (&'static str, &'static str) {
        match self {
            Self::Goal { verb, .. } => ("goal", verb.as_str()),
            Self::Intention { verb, .. } => ("intention", verb.as_str()),
            Self::Verdict { notice, .. }
            | Self::Audited { notice, .. }
            | Self::Shift { notice, .. }
            | Self::Question { notice, .. }
            | Self::Prediction { notice, .. }
            | Self::Belief { notice, .. } => notice.name(),
            Self::Rejected { .. } => Notice::PerceptRejected.name(),
        }
    }

    pub fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
        let goals = GoalVerb::ALL.iter().map(|verb| ("goal", verb.as_str()));
        let intentions = IntentionVerb::ALL.iter().map(|verb| ("intention", verb.as_str()));
        goals.chain(intentions).chain(Notice::ALL.iter().map(|notice| notice.name()))
    }

    pub fn goal_id(&self) -> Option<&Id> {
        match self {
            Self::Goal { goal, .. } => Some(&goal.goal_id),
            Self::Intention { intention, .. } => intention.as_ref().map(|it| &it.goal_id),
            Self::Verdict { goal, .. } => goal.as_ref().map(|goal| &goal.goal_id),
            Self::Audited { entry, .. } => entry.goal_id.as_ref(),
            Self::Question { question, .. } => question.goal_id.as_ref(),
            Self::Shift { .. } | Self::Prediction { .. } | Self::Belief { .. } | Self::Rejected { .. } => {
                None
            }
        }
    }
}
