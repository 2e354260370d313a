//! What is remembered of a goal's past.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Goal, GoalState, Horizon, Window};
use crate::mind::Scope;
use crate::mind::event::GoalVerb;
use crate::mind::pursuit::plans::Plan;
use crate::mind::terms::{Actor, Id, sparse};
use crate::mind::title::Title;
use crate::time::Timestamp;

sparse! {
    /// One significant change to a goal. A mere reinforcement is not one.
    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    pub struct HistoryEntry {
        /// The revision that this change produced.
        pub revision: u64,
        pub at: Timestamp,
        pub change: GoalVerb,
        /// The state after the change.
        pub state: GoalState,
        pub actor: Actor,
        pub reason: String,
        ..
        pub percept_ids: Vec<Id>,
        /// What was offered as proof of completion.
        pub evidence: Option<serde_json::Value>,
        /// The plan that was attached or reported.
        pub plan: Option<Box<Plan>>,
    }
}

/// A goal's last entry of history: the epoch and `userseq` of its event, and its revision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Noted(pub u64, pub u64, pub u64);

impl Noted {
    pub fn place(self) -> (u64, u64) {
        (self.0, self.1)
    }
}

impl Scope<'_> {
    pub fn last_change(&self, goal: &Goal) -> Option<HistoryEntry> {
        self.change_from(goal, goal.noted.2)
    }

    /// The first entry at or after a revision.
    pub fn change_from(&self, goal: &Goal, revision: u64) -> Option<HistoryEntry> {
        let mut found = None;
        self.archive.history(goal.number, revision, &mut |entry| {
            found = Some(entry);
            ControlFlow::Break(())
        });
        found
    }
}

sparse! {
    /// How the last goal with some title ended, for judging what arrives under that title later.
    #[derive(Clone, Debug, Serialize, Deserialize)]
    pub struct Closure {
        pub goal_id: Id,
        pub title: Title,
        pub horizon: Horizon,
        pub state: GoalState,
        pub by: Actor,
        pub decided_at: Timestamp,
        ..
        /// The user dropped it, so nobody else may propose it again.
        pub vetoed: bool,
        /// The policy blocked it.
        pub blocked: bool,
        /// It lives on in another goal.
        pub merged: bool,
        pub window: Window,
        pub parent: Option<Id>,
    }
}
