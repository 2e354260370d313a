//! Whose word counts, and which of two decisions is the newer.

use super::goal::Goal;
use super::refusal::{Code, Result};
use super::terms::{Actor, Id};
use crate::time::Timestamp;

/// On whose word, and as of when, a turn acts.
#[derive(Clone, Debug)]
pub struct Speaker {
    pub actor: Actor,
    /// When they decided.
    pub at: Timestamp,
    /// The latest that can have been. `None` is never late.
    pub no_later_than: Option<Timestamp>,
    pub percept_id: Option<Id>,
}

impl Speaker {
    pub fn new(actor: Actor, now: Timestamp) -> Self {
        Self { actor, at: now, no_later_than: None, percept_id: None }
    }

    pub fn is_user(&self) -> bool {
        self.actor.speaks_for_user()
    }

    pub fn spoke_before(&self, decision: Timestamp) -> bool {
        self.no_later_than.is_some_and(|latest| latest < decision)
    }

    /// Whether a newer decision about the goal outweighs this word. Only the user's own outweighs
    /// the user's.
    pub fn is_late_for(&self, goal: &Goal) -> bool {
        self.spoke_before(if self.is_user() { goal.user_decided_at } else { goal.decided_at })
    }

    pub fn decides(&self, goal: &mut Goal) {
        goal.decided_at = goal.decided_at.max(self.at);
        if self.is_user() {
            goal.user_decided_at = goal.user_decided_at.max(self.at);
        }
    }

    pub fn must_be_user_to(&self, deed: &str) -> Result<()> {
        if !self.is_user() {
            let message = format!("only the user or an operator may {deed}, not {}", self.actor);
            return Err(Code::Forbidden.because(message));
        }
        Ok(())
    }
}
