//! The part of a mind that is stored and that queries read: all but its indexes and its past.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use smallvec::SmallVec;

use super::Outcome;
use super::attention::Attention;
use super::consolidation::Bookmarks;
use super::goal::{Goal, GoalState, Horizon, Origin};
use super::hobby::Hobby;
use super::metrics::Metrics;
use super::motivation::mood::Mood;
use super::motivation::urges::Urges;
use super::prediction::Expectations;
use super::pursuit::facts::Facts;
use super::rare::Rare;
use super::terms::{Id, UserId, sparse};
use super::values::Values;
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
        pub rerank_at: Option<Timestamp> as "r",
        pub wake_at: Option<Timestamp> as "w",
        /// Like `wake_at`, for the timers that wait until the percepts of their time have been read.
        pub check_at: Option<Timestamp> as "k",
        /// When anyone but the daemon last changed it.
        pub stirred_at: Timestamp as "u",
        pub consolidate_at: Option<Timestamp> as "o",
        pub focus_changes: u64 as "fc",
        pub focused_at: Timestamp as "fa",
        /// The fingerprint of the policy that last judged its goals.
        pub policy: u64 as "p",
        /// How many entries its audit log has.
        pub audited: u64 as "a",
        /// If it was erased, the broker's stamp on the last percept before that.
        pub erased_through: Option<i64> as "x",
    }
}

impl Head {
    /// Whether a new epoch has begun that this user's followers have not been told of.
    pub fn missed(&self, epoch: u64) -> bool {
        self.version > 0 && self.epoch < epoch
    }

    /// Whether its goals have yet to be judged by the policy with this fingerprint.
    pub fn is_unjudged_by(&self, policy: u64) -> bool {
        self.policy != policy && self.open_goals() > 0
    }

    /// Whether nothing has happened since it was erased.
    pub fn is_tombstone(&self) -> bool {
        self.erased_through.is_some() && self.seq == 1 && self.audited == 0
    }

    /// By the clock, and by intake's time.
    pub fn wakes(&self) -> [Option<Timestamp>; 2] {
        [self.wake_at, self.check_at]
    }

    pub fn open_goals(&self) -> u64 {
        self.goals_made - self.completed - self.dropped
    }
}

/// Declares [`Parts`], so that a new part is stored, compared and undone like the others.
macro_rules! parts {
    ($($name:ident: $type:ty,)+) => {
        /// The records that a mind has one of, besides its head. Each is stored whole when it changes.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Parts(Arc<EachPart>);

        /// They are behind one pointer, so that a turn can keep them for its undoing without touching each.
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct EachPart {
            $(pub $name: Rare<$type>,)+
        }

        impl Parts {
            pub fn is(&self, other: &Self) -> bool {
                Arc::ptr_eq(&self.0, &other.0) || $(self.$name.is(&other.$name))&&+
            }

            pub fn save_changes<W: PartWriter>(&self, before: &Self, to: &mut W) -> Result<(), W::Error> {
                $(if !self.$name.is(&before.$name) {
                    to.write(stringify!($name), &self.$name)?;
                })+
                Ok(())
            }

            pub fn load<'de, D: Deserializer<'de>>(&mut self, name: &[u8], from: D) -> Result<(), D::Error> {
                $(if name == stringify!($name).as_bytes() {
                    return Deserialize::deserialize(from).map(|part| self.$name = part);
                })+
                Err(serde::de::Error::custom("a mind has no such part"))
            }

            /// Roughly the bytes of memory that they take.
            pub fn weight(&self) -> usize {
                0 $(+ if self.$name.is(&Rare::default()) { 0 } else { self.$name.weight() })+
            }
        }
    };
}

parts! {
    values: Values,
    facts: Facts,
    metrics: Metrics,
    mood: Mood,
    urges: Urges,
    attention: Attention,
    expectations: Expectations,
    bookmarks: Bookmarks,
}

impl std::ops::Deref for Parts {
    type Target = EachPart;

    fn deref(&self) -> &EachPart {
        &self.0
    }
}

impl std::ops::DerefMut for Parts {
    fn deref_mut(&mut self) -> &mut EachPart {
        Arc::make_mut(&mut self.0)
    }
}

pub trait PartWriter {
    type Error;

    fn write(&mut self, name: &str, part: &impl Serialize) -> Result<(), Self::Error>;
}

#[derive(Clone, Debug)]
pub struct State {
    pub user: UserId,
    pub head: Head,
    pub parts: Parts,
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
            parts: Parts::default(),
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
            if old.is_active() {
                self.active.retain(|active| !Arc::ptr_eq(active, old));
            }
        }
        if let Some(goal) = goal {
            self.tally.counters(goal).into_iter().for_each(|count| *count += 1);
            self.active.extend(goal.is_active().then(|| goal.clone()));
        }
        old
    }

    /// Brings a copy of the state up to date with what happened to the original.
    pub fn absorb(&mut self, update: Update) {
        if update.erased {
            *self = Self::new(self.user.clone(), update.head.epoch);
        }
        self.head = update.head;
        if let Some(parts) = update.parts {
            self.parts = parts;
        }
        for goal in &update.goals {
            self.place(goal.number, Some(goal));
        }
        self.hobbies.extend(update.hobbies.into_iter().map(|hobby| (hobby.hobby_id.clone(), hobby)));
    }
}

/// As much of an [`Outcome`] as a copy of the state needs.
pub struct Update {
    head: Head,
    erased: bool,
    parts: Option<Parts>,
    pub(super) goals: SmallVec<Arc<Goal>, 2>,
    hobbies: Vec<Arc<Hobby>>,
}

impl From<Outcome> for Update {
    fn from(Outcome { head, erased, parts, goals, hobbies, .. }: Outcome) -> Self {
        let goals = goals.into_iter().map(|change| change.after).collect();
        Self { head, erased, parts: parts.map(|(_, after)| after), goals, hobbies }
    }
}
