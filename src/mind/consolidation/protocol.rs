//! The questions that a mind asks of an advisor, and the answers that it takes.
//!
//! An answer may have fields that are not listed here. They are ignored, so none can name an origin,
//! a tier or a consent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::detail::Resolution;
use crate::mind::motivation::urges::Axis;
use crate::mind::reading::vocabulary;
use crate::mind::terms::{Id, Score, Text};
use crate::mind::values::item::Concern;
use crate::time::Timestamp;

vocabulary! {
    /// The last token of the subject.
    pub enum Task {
        Decompose = "decompose",
        Recognize = "recognize",
        Compare = "compare",
        Formulate = "formulate",
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Request {
    Decompose(Decompose),
    Recognize(Recognize),
    Compare(Compare),
    Formulate(Formulate),
}

impl Request {
    pub fn task(&self) -> Task {
        match self {
            Self::Decompose(_) => Task::Decompose,
            Self::Recognize(_) => Task::Recognize,
            Self::Compare(_) => Task::Compare,
            Self::Formulate(_) => Task::Formulate,
        }
    }
}

/// What does reaching this goal involve?
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Decompose {
    pub goal_id: Id,
    pub title: Text,
    pub description: Option<Text>,
    pub due_at: Option<Timestamp>,
    /// `medium` asks for a rough outline, and `high` for steps with dependencies.
    pub resolution: Resolution,
    pub max_steps: usize,
    /// The titles of the steps that it has. An answer may repeat one, to depend on it.
    pub steps: Vec<Text>,
    /// Its text must not leave the machine.
    pub private: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Steps {
    /// In order. None means that the goal is simple enough as it is.
    pub steps: Vec<Step>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    pub title: Text,
    /// The earlier steps that must be done first, by their place in the list, from 0.
    #[serde(default)]
    pub after: Vec<usize>,
}

/// Which goals do these observations imply?
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Recognize {
    /// Oldest first. Those that must not leave the machine are left out.
    pub observations: Vec<Text>,
    pub max_goals: usize,
    /// What is sensitive in them, and so in the goals that they imply.
    #[serde(skip)]
    pub concern: Concern,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Recognized {
    pub goals: Vec<Implied>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Implied {
    pub title: Text,
}

/// Which of `goals` may be the same as another of them, or as one of `others`?
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Compare {
    pub goals: Vec<Titled>,
    pub others: Vec<Titled>,
    /// The number of the last of `goals`.
    #[serde(skip)]
    pub through: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Titled {
    pub goal_id: Id,
    pub title: Text,
    /// It must not leave the machine.
    pub private: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pairs {
    pub pairs: Vec<Pair>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pair {
    pub a: Id,
    pub b: Id,
    pub similarity: Score,
    /// Whether a language model holds them to be one goal. Null if none was asked.
    pub same: Option<bool>,
}

/// What could the agent do, concretely, about this goal that a drive has made?
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Formulate {
    pub goal_id: Id,
    pub title: Text,
    pub axis: Axis,
    /// Its text must not leave the machine.
    pub private: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Formulated {
    pub description: Text,
}
