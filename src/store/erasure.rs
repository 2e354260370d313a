//! Removing a user from the store, and remembering what must still leave the streams.

use std::ops::ControlFlow;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::records::decode;
use super::{Batch, Cursor, Progress, Rows, keys};
use crate::mind::terms::UserId;

/// Work on the streams. It is committed with its cause, so a crash only delays it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Chore {
    /// Delete this ephemeral percept.
    Percept(Cursor),
    /// Delete the user's percepts up to the stamp `through`, and their events before the number `reset`.
    User { user: UserId, through: i64, reset: u64 },
}

impl Chore {
    /// Each kind has a queue, so that a long erasure delays no ephemeral percept.
    pub const QUEUES: usize = 2;
    pub const ERASURES: usize = 1;
}

impl Progress {
    /// Gives a chore the next place in its queue.
    pub(super) fn enqueue(&mut self, chore: &Chore) -> keys::Key {
        let queue = if matches!(chore, Chore::User { .. }) { Chore::ERASURES } else { 0 };
        self.chores[queue].end += 1;
        keys::chore(queue, self.chores[queue].end - 1)
    }
}

impl Rows<'_> {
    /// Up to `most` chores of a queue, from the number `from` on.
    pub fn chores(&self, queue: usize, from: u64, most: u64) -> Result<Vec<Chore>> {
        let mut chores = Vec::new();
        self.scan(keys::chore(queue, from)..keys::chore(queue, from + most), |_, record| {
            chores.push(decode(record)?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(chores)
    }
}

impl Batch {
    /// Deletes a mind and its past, and the replies that are remembered for it.
    pub fn erase(&mut self, progress: &Progress, user: &UserId) -> Result<()> {
        let mut doomed = Vec::new();
        let remembered = progress.buckets.map(|bucket| keys::remembered_of(bucket, user));
        for range in remembered.into_iter().chain([keys::everything_of(user)]) {
            self.read(|rows| {
                rows.scan(range, |key, _| {
                    doomed.push(key.into());
                    Ok(ControlFlow::Continue(()))
                })
            })?;
        }
        doomed.into_iter().for_each(|key| self.delete(key));
        Ok(())
    }

    pub fn add_chore(&mut self, progress: &mut Progress, chore: &Chore) -> Result<()> {
        self.put(progress.enqueue(chore), chore)
    }

    pub fn finish_chores(&mut self, progress: &mut Progress, queue: usize, before: u64) {
        (progress.chores[queue].start..before).for_each(|number| self.delete(keys::chore(queue, number)));
        progress.chores[queue].start = before;
    }
}
