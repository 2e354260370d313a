//! Gathers the next commit, and reads the store as if that were already done.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use super::Store;
use super::keys::Key;
use super::overlay::{Changes, Rows};
use super::parcel::{Letter, Packer, Parcel};
use super::sieve::Sieve;

pub struct Batch {
    store: Arc<Store>,
    changes: Changes,
    events: Vec<u8>,
    numbers: Range<u64>,
    expired: Option<Range<Key>>,
    bytes: usize,
    scratch: Vec<u8>,
    pub(super) sieve: Sieve,
}

/// A batch that is ready for [`Journal::commit`](super::Journal::commit).
pub struct Sealed {
    pub(super) changes: Arc<Changes>,
    pub(super) events: Parcel,
    pub(super) expired: Option<Range<Key>>,
}

impl Sealed {
    pub fn next_event(&self) -> u64 {
        self.events.numbers.end
    }

    /// As the journal holds it.
    pub fn row<'a>(&self, packer: &'a mut Packer) -> Result<&'a [u8]> {
        packer.row(&self.events, &self.changes)
    }

    pub fn into_events(self) -> Parcel {
        self.events
    }
}

impl Batch {
    pub(super) fn new(store: Arc<Store>, next_event: u64) -> Self {
        Self {
            store,
            changes: Changes::new(),
            events: Vec::new(),
            numbers: next_event..next_event,
            expired: None,
            bytes: 0,
            scratch: Vec::new(),
            sieve: Sieve::default(),
        }
    }

    /// This waits while the writer brings the overlay up to date. Few inputs need it.
    pub fn read<T>(&self, read: impl FnOnce(Rows<'_>) -> T) -> T {
        self.store.read_under(&self.changes, read)
    }

    /// Does a slice of the work that spares later batches a read for each id and title.
    pub fn learn_keys(&mut self) -> Result<()> {
        self.store.read_under(&self.changes, |rows| self.sieve.learn_more(rows))
    }

    pub(super) fn put(&mut self, key: Key, record: &impl Serialize) -> Result<()> {
        self.scratch.clear();
        rmp_serde::encode::write_named(&mut self.scratch, record)?;
        self.bytes += key.len() + self.scratch.len();
        self.changes.insert(key, Some(self.scratch.as_slice().into()));
        Ok(())
    }

    pub(super) fn delete(&mut self, key: Key) {
        self.bytes += key.len();
        self.changes.insert(key, None);
    }

    /// Has a range deleted bit by bit, outside the journal. Nothing may read it any more.
    pub(super) fn expire(&mut self, range: Range<Key>) {
        self.expired = Some(range);
    }

    /// The number that the next event will have.
    pub fn next_event(&self) -> u64 {
        self.numbers.end
    }

    pub fn post(&mut self, letter: &Letter<'_>) {
        letter.append_to(&mut self.events);
        self.bytes += letter.body.len();
        self.numbers.end += 1;
    }

    /// Roughly how much it holds, and 0 only if it is empty.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Ends this batch and begins the next. The one before must have been committed.
    pub fn seal(&mut self) -> Sealed {
        let changes = Arc::new(std::mem::take(&mut self.changes));
        self.store.overlay.write().sealed = changes.clone();
        self.bytes = 0;
        let next = self.numbers.end..self.numbers.end;
        let room = Vec::with_capacity(self.events.len() * 9 / 8);
        let events = Parcel {
            numbers: std::mem::replace(&mut self.numbers, next),
            bytes: std::mem::replace(&mut self.events, room).into(),
        };
        Sealed { changes, events, expired: self.expired.take() }
    }
}
