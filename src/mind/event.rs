//! What a mind tells the world.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;

use super::goal::view::{GoalView, Intention};
use super::reading::vocabulary;
use super::refusal::Code;
use super::terms::{Actor, Id};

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
            Self::Rejected { .. } => ("percept", "rejected"),
        }
    }

    pub fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
        let goals = GoalVerb::ALL.iter().map(|verb| ("goal", verb.as_str()));
        let intentions = IntentionVerb::ALL.iter().map(|verb| ("intention", verb.as_str()));
        goals.chain(intentions).chain([("percept", "rejected")])
    }

    pub fn goal_id(&self) -> Option<&Id> {
        match self {
            Self::Goal { goal, .. } => Some(&goal.goal_id),
            Self::Intention { intention, .. } => intention.as_ref().map(|it| &it.goal_id),
            Self::Rejected { .. } => None,
        }
    }
}
