//! The one writer of the store: commits a batch, and does a slice of the upkeep with it.

use std::ops::{Bound, Range};
use std::sync::Arc;

use anyhow::{Context, Result};
use redb::{ReadableDatabase, ReadableTable, WriteTransaction};

use super::check::{self, DAMAGED, checked};
use super::keys::Key;
use super::parcel::{self, size_of_change};
use super::{Batch, JOURNAL, META, STATE, Sealed, Store};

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
    pub const BEFORE_ALL: Self = Self { next_event: 1, row: 0 };

    pub fn bytes(self) -> [u8; 16] {
        (u128::from(self.next_event) << 64 | u128::from(self.row)).to_be_bytes()
    }

    pub(super) fn mark_checkpointed(self, meta: &mut redb::Table<'_, &'static str, u64>) -> Result<()> {
        meta.insert("checkpoint_event", self.next_event)?;
        meta.insert("checkpoint_row", self.row)?;
        Ok(())
    }

    pub fn read(bytes: &[u8]) -> Result<Self> {
        let both = u128::from_be_bytes(bytes.try_into().context(DAMAGED)?);
        Ok(Self { next_event: (both >> 64) as u64, row: both as u64 })
    }
}

pub struct Journal {
    store: Arc<Store>,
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
    /// Recovers what was committed and not yet checkpointed, and begins the first batch.
    pub fn open(store: Arc<Store>, checkpoint_bytes: usize) -> Result<(Self, Batch)> {
        let transaction = store.db.begin_read()?;
        let meta = transaction.open_table(META)?;
        let checkpointed = match (meta.get("checkpoint_event")?, meta.get("checkpoint_row")?) {
            (Some(event), Some(row)) => RowKey { next_event: event.value(), row: row.value() },
            _ => RowKey::BEFORE_ALL,
        };
        let (mut last, mut fresh_bytes, mut changes) = (checkpointed, 0, Vec::new());
        let after = checkpointed.bytes();
        let journal = transaction.open_table(JOURNAL)?;
        for row in journal.range((Bound::Excluded(after.as_slice()), Bound::Unbounded))? {
            let (key, row) = row?;
            last = RowKey::read(key.value())?;
            fresh_bytes += parcel::replay(checked(key.value(), row.value())?, &mut changes)?;
        }
        // Collecting keeps the last change to each key, and is much faster than inserting each.
        let mut overlay = store.overlay.write();
        (overlay.fresh, overlay.last_row) = (changes.into_iter().collect(), last);
        drop(overlay);
        let batch = Batch::new(store.clone(), last.next_event);
        let (checkpoint, keep_from, trimmed, expiring) = (None, 0, RowKey::BEFORE_ALL, None);
        let journal = Self {
            store,
            last,
            checkpointed,
            checkpoint,
            fresh_bytes,
            checkpoint_bytes,
            keep_from,
            trimmed,
            expiring,
        };
        Ok((journal, batch))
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

    /// Leaves nothing for the next start to replay.
    pub fn checkpoint_all(&mut self) -> Result<()> {
        while self.last > self.checkpointed {
            self.start_checkpoint();
            self.commit_with(None, self.checkpoint_bytes / 16)?;
        }
        Ok(())
    }

    /// Whether a commit would get something done even with an empty batch.
    pub fn has_upkeep(&self) -> bool {
        self.checkpoint.is_some() || self.expiring.is_some() || self.trimmed < self.trim_bound()
    }

    /// Makes a batch durable. After an error it is unknown whether the batch is on disk, and the
    /// only safe thing to do is to stop and recover.
    pub fn commit(&mut self, batch: Option<&Sealed>) -> Result<()> {
        self.commit_with(batch, 0)
    }

    /// Does as much more of a checkpoint as a batch of `haste` bytes would.
    fn commit_with(&mut self, batch: Option<&Sealed>, haste: usize) -> Result<()> {
        let changes = || batch.into_iter().flat_map(|batch| batch.changes.iter());
        let size: usize = changes().map(size_of_change).sum();
        self.expiring = batch.and_then(|batch| batch.expired.clone()).or(self.expiring.take());
        let mut transaction = self.store.db.begin_write()?;
        // This costs a second sync, and spares a walk of the whole file after a crash.
        transaction.set_quick_repair(true);
        {
            let mut journal = transaction.open_table(JOURNAL)?;
            if let Some(batch) = batch {
                self.last = RowKey { next_event: batch.events.numbers.end, row: self.last.row + 1 };
                check::insert(&mut journal, &self.last.bytes(), &parcel::row(&batch.events, &batch.changes))?;
            }
            let bound = self.trim_bound();
            if self.trimmed < bound && remove_some(&mut journal, &[]..&bound.bytes(), TRIM_SLICE)? {
                self.trimmed = bound;
            }
        }
        let written = self.checkpoint_slice(&transaction, size + haste)?;
        if let Some(range) = &self.expiring {
            let slice = SMALLEST_SLICE + changes().count();
            if remove_some(&mut transaction.open_table(STATE)?, &range.start..&range.end, slice)? {
                self.expiring = None;
            }
        }
        transaction.commit().context("cannot write to the store")?;

        let table = self.store.db.begin_read()?.open_table(STATE)?.into();
        let mut overlay = self.store.overlay.write();
        (overlay.table, overlay.last_row) = (table, self.last);
        (0..written).for_each(|_| _ = overlay.frozen.pop_first());
        overlay.fresh.extend(changes().map(|(key, value)| (key.clone(), value.clone())));
        drop(overlay);
        self.fresh_bytes += size;
        if self.fresh_bytes >= self.checkpoint_bytes {
            self.start_checkpoint();
        }
        Ok(())
    }

    /// Writes the next part of the checkpoint, and returns how many changes that was. The pace has
    /// it end well before the next one is due, which spreads its cost and bounds the overlay.
    fn checkpoint_slice(&mut self, transaction: &WriteTransaction, batch_bytes: usize) -> Result<usize> {
        let Some((goal, total)) = self.checkpoint else { return Ok(0) };
        let overlay = self.store.overlay.read();
        let share = 1.5 * batch_bytes as f64 / self.checkpoint_bytes as f64;
        let slice = (SMALLEST_SLICE + (total as f64 * share) as usize).min(overlay.frozen.len());
        let mut state = transaction.open_table(STATE)?;
        for (key, value) in overlay.frozen.iter().take(slice) {
            match value {
                Some(value) => check::insert(&mut state, key, value)?,
                None => _ = state.remove(key.as_slice())?,
            }
        }
        if slice == overlay.frozen.len() {
            goal.mark_checkpointed(&mut transaction.open_table(META)?)?;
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
