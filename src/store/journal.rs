//! The one writer of the store: gathers a batch, commits it, and does a slice of the upkeep with it.

use std::ops::{Bound, Range};
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use redb::{ReadableDatabase, ReadableTable, WriteTransaction};
use serde::Serialize;

use super::keys::Key;
use super::overlay::{Changes, Rows, StateTable};
use super::parcel::{self, Letter, Parcel, size_of_change};
use super::{JOURNAL, META, STATE, Store};

/// The least that a commit does of a checkpoint or of an expiry, in rows.
const SMALLEST_SLICE: usize = 48;

/// The most journal rows that one commit trims.
const TRIM_SLICE: usize = 16;

/// Both parts only rise, so rows sort by age and can be found by event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowKey {
    /// The number after that of the row's last event.
    pub next_event: u64,
    pub row: u64,
}

impl RowKey {
    const BEFORE_ALL: Self = Self { next_event: 1, row: 0 };

    pub fn bytes(self) -> [u8; 16] {
        (u128::from(self.next_event) << 64 | u128::from(self.row)).to_be_bytes()
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let both = u128::from_be_bytes(bytes.try_into().context("a journal key is damaged")?);
        Ok(Self { next_event: (both >> 64) as u64, row: both as u64 })
    }
}

pub struct Journal {
    store: Arc<Store>,
    /// The state table as of the last commit.
    table: StateTable,
    changes: Changes,
    events: Vec<u8>,
    next_event: u64,
    scratch: Vec<u8>,
    /// The size of the batch so far.
    batch_bytes: usize,
    last: RowKey,
    /// The state table reflects this row and all before it.
    checkpointed: RowKey,
    /// The row that the checkpoint under way will reach, and how many changes it began with.
    checkpoint: Option<(RowKey, usize)>,
    /// How much has been journalled since the last checkpoint began, and how much may be.
    fresh_bytes: usize,
    checkpoint_bytes: usize,
    /// Events from this one on must stay.
    keep_from: u64,
    /// No row before this is left.
    trimmed: RowKey,
    expiring: Option<Range<Key>>,
}

impl Journal {
    /// Recovers what was committed and not yet checkpointed.
    pub fn open(store: Arc<Store>, checkpoint_bytes: usize) -> Result<Self> {
        let transaction = store.db.begin_read()?;
        let meta = transaction.open_table(META)?;
        let checkpointed = match (meta.get("checkpoint_event")?, meta.get("checkpoint_row")?) {
            (Some(event), Some(row)) => RowKey { next_event: event.value(), row: row.value() },
            _ => RowKey::BEFORE_ALL,
        };
        let (mut last, mut fresh_bytes) = (checkpointed, 0);
        let after = checkpointed.bytes();
        let journal = transaction.open_table(JOURNAL)?;
        for row in journal.range((Bound::Excluded(after.as_slice()), Bound::Unbounded))? {
            let (key, row) = row?;
            last = RowKey::read(key.value())?;
            fresh_bytes += parcel::replay(row.value(), &mut store.overlay.write().fresh)?;
        }
        Ok(Self {
            table: transaction.open_table(STATE)?,
            store,
            changes: Changes::new(),
            events: Vec::new(),
            next_event: last.next_event,
            scratch: Vec::new(),
            batch_bytes: 0,
            last,
            checkpointed,
            checkpoint: None,
            fresh_bytes,
            checkpoint_bytes,
            keep_from: 0,
            trimmed: RowKey::BEFORE_ALL,
            expiring: None,
        })
    }

    /// Reads the state as it will be once this batch is committed.
    pub fn read<T>(&self, read: impl FnOnce(Rows<'_>) -> T) -> T {
        let overlay = self.store.overlay.read();
        read(Rows { layers: [&self.changes, &overlay.fresh, &overlay.frozen], table: &self.table })
    }

    pub(super) fn put(&mut self, key: Key, record: &impl Serialize) -> Result<()> {
        self.scratch.clear();
        rmp_serde::encode::write_named(&mut self.scratch, record)?;
        self.batch_bytes += key.len() + self.scratch.len();
        self.changes.insert(key, Some(Bytes::copy_from_slice(&self.scratch)));
        Ok(())
    }

    pub(super) fn delete(&mut self, key: Key) {
        self.changes.insert(key, None);
    }

    /// Deletes a range bit by bit, outside the journal. Nothing may read it any more.
    pub(super) fn expire(&mut self, range: Range<Key>) {
        self.expiring = Some(range);
    }

    /// The number that the next event will have.
    pub fn next_event(&self) -> u64 {
        self.next_event
    }

    pub fn post(&mut self, letter: &Letter<&[u8]>) {
        letter.append_to(&mut self.events);
        self.batch_bytes += letter.body.len();
        self.next_event += 1;
    }

    pub fn batch_bytes(&self) -> usize {
        self.batch_bytes
    }

    /// Lets events before this one go, once their rows are checkpointed.
    pub fn release_events_before(&mut self, event: u64) {
        self.keep_from = event;
    }

    /// Begins a checkpoint, unless one is under way or there is nothing to write.
    pub fn start_checkpoint(&mut self) {
        if self.checkpoint.is_none() && self.last > self.checkpointed {
            let mut overlay = self.store.overlay.write();
            overlay.frozen = std::mem::take(&mut overlay.fresh);
            (self.checkpoint, self.fresh_bytes) = (Some((self.last, overlay.frozen.len())), 0);
        }
    }

    /// Whether a commit would get something done even with an empty batch.
    pub fn has_upkeep(&self) -> bool {
        self.checkpoint.is_some() || self.expiring.is_some() || self.trimmed < self.trim_bound()
    }

    /// Makes the batch durable, and returns its events. After an error it is unknown whether the
    /// batch is on disk, and the only safe thing to do is to stop and recover.
    pub fn commit(&mut self) -> Result<Parcel> {
        let bytes = Bytes::copy_from_slice(&self.events);
        let parcel = Parcel { numbers: self.last.next_event..self.next_event, bytes };
        let size: usize = self.changes.iter().map(size_of_change).sum();
        let mut transaction = self.store.db.begin_write()?;
        // This costs a second sync, and spares a walk of the whole file after a crash.
        transaction.set_quick_repair(true);
        {
            let mut journal = transaction.open_table(JOURNAL)?;
            if !self.changes.is_empty() || !parcel.numbers.is_empty() {
                self.last = RowKey { next_event: self.next_event, row: self.last.row + 1 };
                journal
                    .insert(self.last.bytes().as_slice(), parcel::row(&parcel, &self.changes).as_slice())?;
            }
            let bound = self.trim_bound();
            if self.trimmed < bound && remove_some(&mut journal, &[]..&bound.bytes(), TRIM_SLICE)? {
                self.trimmed = bound;
            }
        }
        let written = self.checkpoint_slice(&transaction, size)?;
        if let Some(range) = &self.expiring {
            let slice = SMALLEST_SLICE + self.changes.len();
            if remove_some(&mut transaction.open_table(STATE)?, &range.start..&range.end, slice)? {
                self.expiring = None;
            }
        }
        transaction.commit().context("cannot write to the store")?;

        self.table = self.store.db.begin_read()?.open_table(STATE)?;
        let mut overlay = self.store.overlay.write();
        (0..written).for_each(|_| _ = overlay.frozen.pop_first());
        overlay.fresh.extend(std::mem::take(&mut self.changes));
        drop(overlay);
        self.events.clear();
        self.batch_bytes = 0;
        self.fresh_bytes += size;
        if self.fresh_bytes >= self.checkpoint_bytes {
            self.start_checkpoint();
        }
        Ok(parcel)
    }

    /// Writes the next part of the checkpoint, and returns how many changes that was. The pace has
    /// it end just before the next one is due, which spreads its cost evenly and bounds the overlay.
    fn checkpoint_slice(&mut self, transaction: &WriteTransaction, batch_bytes: usize) -> Result<usize> {
        let Some((goal, total)) = self.checkpoint else { return Ok(0) };
        let overlay = self.store.overlay.read();
        let share = 1.1 * batch_bytes as f64 / self.checkpoint_bytes as f64;
        let slice = (SMALLEST_SLICE + (total as f64 * share) as usize).min(overlay.frozen.len());
        let mut state = transaction.open_table(STATE)?;
        for (key, value) in overlay.frozen.iter().take(slice) {
            match value {
                Some(value) => state.insert(key.as_slice(), &**value)?,
                None => state.remove(key.as_slice())?,
            };
        }
        if slice == overlay.frozen.len() {
            let mut meta = transaction.open_table(META)?;
            meta.insert("checkpoint_event", goal.next_event)?;
            meta.insert("checkpoint_row", goal.row)?;
            (self.checkpointed, self.checkpoint) = (goal, None);
        }
        Ok(slice)
    }

    /// The rows before this are needed neither for recovery nor for publishing.
    fn trim_bound(&self) -> RowKey {
        let recovery = RowKey { row: self.checkpointed.row + 1, ..self.checkpointed };
        recovery.min(RowKey { next_event: self.keep_from, row: u64::MAX })
    }
}

/// Removes up to `most` rows from the front of a range, and says whether that emptied it.
fn remove_some(
    table: &mut redb::Table<'_, &'static [u8], &'static [u8]>,
    range: Range<&[u8]>,
    most: usize,
) -> Result<bool> {
    let removed =
        table.extract_if(range, |_, _| true)?.take(most).try_fold(0, |n, row| row.map(|_| n + 1))?;
    Ok(removed < most)
}
