//! Minds and the daemon's own progress, as rows. Records are MessagePack with named fields.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::keys::{self, Shelf};
use super::{Batch, Chore, DAMAGED, Rows};
use crate::mind::goal::Goal;
use crate::mind::hobby::Hobby;
use crate::mind::terms::UserId;
use crate::mind::{Head, Outcome, PartWriter, State};
use crate::time::Timestamp;

/// Where the daemon stands. It is part of every commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub cursor: Cursor,
    pub epoch: Epoch,
    /// It may lag behind the event stream.
    pub published: Published,
    /// The time never goes back past this, whatever the wall clock does.
    pub clock: Timestamp,
    /// Nor does the time at which a percept counts as received, whatever the broker's clock does.
    pub received: Timestamp,
    /// When the current bucket of remembered ids began, and when the one before it did.
    pub buckets: [Timestamp; 2],
    /// While minds are being told of a new epoch or policy, the first user who is yet to be.
    pub sweep: Option<UserId>,
    /// The fingerprint of the policy that the last sweep was for.
    pub policy: u64,
    /// The numbers of the chores that wait in each queue.
    pub chores: [Range<u64>; Chore::QUEUES],
    /// The reset of the last erasure. No event before it may be published a second time.
    pub erased_before: u64,
    /// It was made from a backup, and has yet to begin the new epoch that this calls for.
    pub restored: bool,
    /// The cluster's generation that its epoch belongs to.
    pub generation: u64,
    /// How many percepts from the stream it has ever taken.
    pub percepts: u64,
}

/// The last message of the percept stream that took effect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub seq: u64,
    /// When the broker received it. A stream that was rewound has another message at `seq`.
    pub nanos: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    pub number: u64,
    pub first_event: u64,
    /// An erasure raises one user's epoch. This is the highest that any has.
    pub highest: u64,
}

impl Default for Epoch {
    fn default() -> Self {
        Self { number: 1, first_event: 1, highest: 1 }
    }
}

/// The last event known to be in the event stream, and where it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub event: u64,
    pub stream_seq: u64,
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).context(DAMAGED)
}

impl Rows<'_> {
    pub fn progress(&self) -> Result<Progress> {
        Ok(self.get(&keys::progress(), decode)?.unwrap_or_default())
    }

    pub fn head(&self, user: &UserId) -> Result<Option<Head>> {
        self.get(&keys::head(user), decode)
    }

    /// An unknown user is an empty one, in the current `epoch`.
    pub fn state(&self, user: &UserId, epoch: u64) -> Result<State> {
        let mut state = State::new(user.clone(), epoch);
        self.scan(keys::loaded_part_of(user), |key, record| {
            match keys::shelf_of(user, key) {
                Some((shelf, _)) if shelf == Shelf::Head as u8 => state.head = decode(record)?,
                Some((shelf, name)) if shelf == Shelf::Part as u8 => {
                    state
                        .parts
                        .load(name, &mut rmp_serde::Deserializer::from_read_ref(record))
                        .context(DAMAGED)?;
                }
                Some((shelf, _)) if shelf == Shelf::Hobby as u8 => {
                    let hobby: Hobby = decode(record)?;
                    state.hobbies.insert(hobby.hobby_id.clone(), Arc::new(hobby));
                }
                _ => {
                    let goal: Arc<Goal> = Arc::new(decode(record)?);
                    state.place(goal.number, Some(&goal));
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        ensure!(state.goals().len() as u64 == state.head.open_goals(), DAMAGED);
        Ok(state)
    }

    /// Up to `most` users, in the order of their ids.
    pub fn users(&self, from: Option<&UserId>, most: usize) -> Result<Vec<UserId>> {
        self.first_keys(keys::users_from(from), most, keys::read_user)
    }

    /// Up to `most` wake times of one of the clocks in [`Head::wakes`], earliest first.
    pub fn wakes(&self, clock: usize, from: Timestamp, most: usize) -> Result<Vec<(Timestamp, UserId)>> {
        self.first_keys(keys::wakes_from(clock, from), most, keys::read_wake)
    }

    fn first_keys<T>(
        &self,
        range: Range<keys::Key>,
        most: usize,
        read: fn(&[u8]) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.scan(range, |key, _| {
            found.push(read(key).context(DAMAGED)?);
            Ok(if found.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(found)
    }
}

impl PartWriter for (&mut Batch, &UserId) {
    type Error = anyhow::Error;

    fn write(&mut self, name: &str, part: &impl Serialize) -> Result<()> {
        self.0.put(keys::named(self.1, Shelf::Part, name), part)
    }
}

impl Batch {
    pub fn save_progress(&mut self, progress: &Progress) -> Result<()> {
        self.put(keys::progress(), progress)
    }

    /// Saves all of an outcome but its events and the percept id that it saw.
    pub fn save(&mut self, user: &UserId, outcome: &Outcome) -> Result<()> {
        if !outcome.changed_anything() {
            return Ok(());
        }
        let (before, head) = (&outcome.head_before, &outcome.head);
        self.put(keys::head(user), head)?;
        if before.version == 0 {
            self.put(keys::user(user), &())?;
        }
        for (clock, (was, is)) in before.wakes().into_iter().zip(head.wakes()).enumerate() {
            if was != is {
                was.into_iter().for_each(|at| self.delete(keys::wake(clock, at, user)));
                is.into_iter().try_for_each(|at| self.put(keys::wake(clock, at, user), &()))?;
            }
        }
        let place = |goal: &Goal| {
            let shelf = if goal.is_open() { Shelf::OpenGoal } else { Shelf::ClosedGoal };
            keys::numbered(user, shelf, goal.number)
        };
        for change in &outcome.goals {
            let goal = &change.after;
            match &change.before {
                None => self.put(keys::named(user, Shelf::Number, &goal.id), &goal.number)?,
                Some(old) if old.is_open() != goal.is_open() => self.delete(place(old)),
                Some(_) => {}
            }
            self.put(place(goal), goal)?;
        }
        for (goal, entry) in &outcome.history {
            self.put(keys::history(user, *goal, entry.revision), entry)?;
        }
        for (title, closures) in &outcome.closures {
            let key = keys::numbered(user, Shelf::Closures, *title);
            self.sieve.add(&key);
            self.put(key, closures)?;
        }
        if let Some((before, parts)) = &outcome.parts {
            parts.save_changes(before, &mut (&mut *self, user))?;
        }
        for entry in &outcome.audited {
            self.put(keys::numbered(user, Shelf::Audit, entry.number), entry)?;
        }
        for filed in &outcome.filed {
            self.put(keys::file(user, filed.place()), filed)?;
        }
        outcome.discarded.iter().for_each(|place| self.delete(keys::file(user, *place)));
        for hobby in &outcome.hobbies {
            self.put(keys::named(user, Shelf::Hobby, &hobby.hobby_id), hobby)?;
        }
        Ok(())
    }

    /// Lists a user of whom nothing is stored as one who has missed every epoch.
    pub fn introduce(&mut self, user: &UserId) -> Result<()> {
        if self.read(|rows| rows.head(user))?.is_none() {
            self.put(keys::head(user), &Head { version: 1, ..Head::default() })?;
            self.put(keys::user(user), &())?;
        }
        Ok(())
    }
}
