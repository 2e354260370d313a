//! The deadlines that press on a goal.

use serde::{Deserialize, Serialize};

use super::{Goal, Horizon};
use crate::time::Timestamp;

/// The earliest deadline of each horizon. Each horizon starts to press at its own distance, so the
/// earliest of all is not always the most urgent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dues([Timestamp; Horizon::ALL.len()]);

const NONE: Timestamp = Timestamp::from_millis(i64::MAX);

impl Default for Dues {
    fn default() -> Self {
        Self([NONE; Horizon::ALL.len()])
    }
}

impl Dues {
    pub fn with(mut self, (horizon, due): (Horizon, Timestamp)) -> Self {
        self.0[horizon as usize] = self.0[horizon as usize].min(due);
        self
    }

    pub fn join(self, other: Self) -> Self {
        other.each().fold(self, Self::with)
    }

    pub fn each(self) -> impl Iterator<Item = (Horizon, Timestamp)> {
        Horizon::ALL.iter().copied().zip(self.0).filter(|(_, due)| *due != NONE)
    }

    pub fn latest(self) -> Option<Timestamp> {
        self.each().map(|(_, due)| due).max()
    }
}

impl Goal {
    /// Its own deadline, its ancestors', and those of what it or an ancestor blocks.
    pub fn dues(&self) -> Dues {
        let own = self.deadline().filter(|_| !self.was_missed()).map(|due| (self.horizon, due));
        own.into_iter().fold(self.derived.pressed_by, Dues::with)
    }

    /// What its blockers inherit. A goal that someone has set aside hurries nobody, and an alert is as
    /// urgent as what is overdue.
    pub fn pressure(&self) -> Dues {
        match self.alert_until {
            _ if self.pause.is_some() || self.awaits_review() => Dues::default(),
            Some(_) => self.dues().with((self.horizon, self.created_at)),
            None => self.dues(),
        }
    }
}
