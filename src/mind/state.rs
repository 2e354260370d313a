//! The part of a mind that is stored and that queries read: all but its indexes and its past.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Outcome;
use super::goal::{Goal, GoalState, Horizon, Origin};
use super::hobby::Hobby;
use super::terms::{Fading, Id, UserId, sparse};
use crate::time::Timestamp;

sparse! {
    /// The small record that changes whenever anything in a mind does.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Head {
        ..
        /// Counts changes. It is 0 for a user of whom nothing is stored.
        pub version: u64 as "v",
        pub epoch: u64 as "e",
        /// The `userseq` of the last event.
        pub seq: u64 as "s",
        pub goals_made: u64 as "g",
        pub completed: u64 as "c",
        pub dropped: u64 as "d",
        /// The number of the goal that has the focus.
        pub focus: Option<u64> as "f",
        pub load: Fading as "l",
        pub rerank_at: Option<Timestamp> as "r",
        pub wake_at: Option<Timestamp> as "w",
    }
}

impl Head {
    /// Whether a new epoch has begun that this user's followers have not been told of.
    pub fn missed(&self, epoch: u64) -> bool {
        self.version > 0 && self.epoch < epoch
    }

    pub fn open_goals(&self) -> u64 {
        self.goals_made - self.completed - self.dropped
    }
}

#[derive(Clone, Debug)]
pub struct State {
    pub user: UserId,
    pub head: Head,
    pub hobbies: BTreeMap<Id, Arc<Hobby>>,
    /// The open goals, by number.
    goals: BTreeMap<u64, Arc<Goal>>,
    active: Vec<Arc<Goal>>,
    tally: Tally,
}

/// How many open goals there are of each state, horizon and origin.
#[derive(Clone, Debug, Default)]
struct Tally {
    states: [u32; GoalState::ALL.len()],
    horizons: [u32; Horizon::ALL.len()],
    origins: [u32; Origin::ALL.len()],
}

impl Tally {
    fn counters(&mut self, goal: &Goal) -> [&mut u32; 3] {
        [
            &mut self.states[goal.state as usize],
            &mut self.horizons[goal.horizon as usize],
            &mut self.origins[goal.origin() as usize],
        ]
    }
}

impl State {
    pub fn new(user: UserId, epoch: u64) -> Self {
        Self {
            user,
            head: Head { epoch, ..Head::default() },
            hobbies: BTreeMap::new(),
            goals: BTreeMap::new(),
            active: Vec::new(),
            tally: Tally::default(),
        }
    }

    pub fn goals(&self) -> &BTreeMap<u64, Arc<Goal>> {
        &self.goals
    }

    /// The intentions, in no useful order.
    pub fn active(&self) -> &[Arc<Goal>] {
        &self.active
    }

    pub fn focus(&self) -> Option<&Arc<Goal>> {
        self.goals.get(&self.head.focus?)
    }

    pub fn count_in_state(&self, state: GoalState) -> u64 {
        match state {
            GoalState::Completed => self.head.completed,
            GoalState::Dropped => self.head.dropped,
            open => self.tally.states[open as usize].into(),
        }
    }

    pub fn count_of_horizon(&self, horizon: Horizon) -> u64 {
        self.tally.horizons[horizon as usize].into()
    }

    pub fn count_of_origin(&self, origin: Origin) -> u64 {
        self.tally.origins[origin as usize].into()
    }

    /// Makes `goal` the open goal with that number, and returns the one that was. A closed goal
    /// leaves, as does none.
    pub fn place(&mut self, number: u64, goal: Option<&Arc<Goal>>) -> Option<Arc<Goal>> {
        let goal = goal.filter(|goal| goal.is_open());
        let old = match goal {
            Some(goal) => self.goals.insert(number, goal.clone()),
            None => self.goals.remove(&number),
        };
        if let Some(old) = &old {
            self.tally.counters(old).into_iter().for_each(|count| *count -= 1);
            self.active.retain(|active| !Arc::ptr_eq(active, old));
        }
        if let Some(goal) = goal {
            self.tally.counters(goal).into_iter().for_each(|count| *count += 1);
            self.active.extend(goal.is_active().then(|| goal.clone()));
        }
        old
    }

    /// Brings a copy of the state up to date with what happened to the original.
    pub fn absorb(&mut self, outcome: &Outcome) {
        self.head = outcome.head;
        for change in &outcome.goals {
            self.place(change.after.number, Some(&change.after));
        }
        for hobby in &outcome.hobbies {
            self.hobbies.insert(hobby.hobby_id.clone(), hobby.clone());
        }
    }
}
