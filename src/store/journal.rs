//! The one writer of the store: commits a batch, and does a slice of the upkeep with it.

use std::ops::{Bound, Range};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use redb::{Durability, ReadableDatabase, ReadableTable, WriteTransaction};

use super::check::{self, DAMAGED, checked};
use super::keys::Key;
use super::overlay::Changes;
use super::parcel::{self, Packer, Parcel, size_of_change, size_of_image};
use super::{Batch, JOURNAL, META, STATE, Sealed, Store};

/// The least that a commit does of a checkpoint or of an expiry, in rows.
const SMALLEST_SLICE: usize = 48;

/// The most journal rows that one commit trims.
const TRIM_SLICE: usize = 16;

/// redb reuses no page that a commit has freed until one is synced.
const SYNC_COPY_EVERY: u32 = 64;
const COPY_CHECKPOINT_BYTES: usize = 8 << 20;

/// Both parts only rise, so rows sort by age and can be found by event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowKey {
    /// The number after that of the row's last event.
    pub next_event: u64,
    /// In a cluster, its place in the replicated journal.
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

/// The bytes of the changes since the last checkpoint began.
#[derive(Default)]
struct Fresh {
    journalled: usize,
    /// Without those that a later change replaced.
    live: usize,
}

impl Fresh {
    /// What was replaced takes no memory and no writing, but a restart still has to read it.
    fn weight(&self) -> usize {
        self.journalled.midpoint(self.live)
    }
}

pub struct Journal {
    store: Arc<Store>,
    last: RowKey,
    /// The state table reflects this row and all before it.
    checkpointed: RowKey,
    /// The row that the checkpoint under way will reach, and the bytes that it began with.
    checkpoint: Option<(RowKey, usize)>,
    fresh: Fresh,
    /// The weight of that at which the next checkpoint begins.
    checkpoint_bytes: usize,
    /// How much of that weight the last commit added. It sets the size of the next slice.
    unpaced: usize,
    /// Events from this one on must stay.
    keep_from: u64,
    /// No row before this is left.
    trimmed: RowKey,
    expiring: Option<Range<Key>>,
    unsynced: u32,
    packer: Packer,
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
        let (mut last, mut journalled, mut changes) = (checkpointed, 0, Vec::new());
        let after = checkpointed.bytes();
        let journal = transaction.open_table(JOURNAL)?;
        for row in journal.range((Bound::Excluded(after.as_slice()), Bound::Unbounded))? {
            let (key, row) = row?;
            last = RowKey::read(key.value())?;
            journalled += parcel::replay(checked(key.value(), row.value())?, &mut changes)?;
        }
        // Collecting keeps the last change to each key, and is much faster than inserting each.
        let mut overlay = store.overlay.write();
        (overlay.fresh, overlay.frozen) = (changes.into_iter().collect(), Changes::new());
        (overlay.sealed, overlay.last_row) = (Arc::default(), last);
        let fresh = Fresh { journalled, live: overlay.fresh.iter().map(size_of_change).sum() };
        drop(overlay);
        let batch = Batch::new(store.clone(), last.next_event);
        let (checkpoint, keep_from, trimmed, expiring) = (None, 0, RowKey::BEFORE_ALL, None);
        let journal = Self {
            store,
            last,
            checkpointed,
            checkpoint,
            fresh,
            checkpoint_bytes,
            unpaced: 0,
            keep_from,
            trimmed,
            expiring,
            unsynced: 0,
            packer: Packer::default(),
        };
        Ok((journal, batch))
    }

    /// For a copy of a replicated journal. A new one gets this id.
    pub fn open_copy(dir: &Path, cache_bytes: usize, id: u64) -> Result<(Arc<Store>, Self)> {
        let store = Arc::new(Store::open_as(dir, cache_bytes, id)?);
        Ok((store.clone(), Self::open(store, COPY_CHECKPOINT_BYTES)?.0))
    }

    pub fn last_row(&self) -> RowKey {
        self.last
    }

    /// Commits rows that are replicated already, as one.
    pub fn adopt(&mut self, rows: &[(RowKey, bytes::Bytes)]) -> Result<()> {
        let (Some((last, _)), mut changes) = (rows.last(), Vec::new()) else { return Ok(()) };
        rows.iter().try_for_each(|(_, row)| parcel::replay(row, &mut changes).map(drop))?;
        let changes = Arc::new(changes.into_iter().collect());
        let mut batch = Sealed { changes, events: Parcel::empty(last.next_event), expired: None };
        let mut packer = Packer::default();
        let row = batch.row(&mut packer)?;
        self.commit_replicated(&mut batch, row, last.row)
    }

    /// For a batch that has this place in a replicated journal. A crash may undo the commit, since the
    /// row can be had again.
    pub fn commit_replicated(&mut self, batch: &mut Sealed, row: &[u8], place: u64) -> Result<()> {
        self.unsynced = (self.unsynced + 1) % SYNC_COPY_EVERY;
        self.commit_with(Some((batch, row, place)), self.unsynced == 0)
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
            (self.checkpoint, self.unpaced) = (Some((self.last, std::mem::take(&mut self.fresh).live)), 0);
        }
    }

    /// Leaves nothing for the next start to replay.
    pub fn checkpoint_all(&mut self) -> Result<()> {
        while self.last > self.checkpointed {
            self.start_checkpoint();
            self.unpaced = self.checkpoint_bytes / 16;
            self.commit_with(None, true)?;
        }
        Ok(())
    }

    /// Whether a commit would get something done even with an empty batch.
    pub fn has_upkeep(&self) -> bool {
        self.checkpoint.is_some() || self.expiring.is_some() || self.trimmed < self.trim_bound()
    }

    /// Makes a batch durable. After an error it is unknown whether the batch is on disk, and the
    /// only safe thing to do is to stop and recover.
    pub fn commit(&mut self, batch: Option<&mut Sealed>) -> Result<()> {
        let Some(batch) = batch else { return self.commit_with(None, true) };
        let mut packer = std::mem::take(&mut self.packer);
        let row = batch.row(&mut packer)?;
        self.commit_with(Some((batch, row, self.last.row + 1)), true)?;
        self.packer = packer;
        Ok(())
    }

    fn commit_with(&mut self, entry: Option<(&mut Sealed, &[u8], u64)>, sync: bool) -> Result<()> {
        let batch = entry.as_ref().map(|(batch, ..)| &**batch);
        self.expiring = batch.and_then(|batch| batch.expired.clone()).or(self.expiring.take());
        let mut transaction = self.store.db.begin_write()?;
        // This costs a second sync, and spares a walk of the whole file after a crash.
        transaction.set_quick_repair(sync);
        transaction.set_durability(if sync { Durability::Immediate } else { Durability::None })?;
        {
            let mut journal = transaction.open_table(JOURNAL)?;
            if let Some((batch, row, number)) = &entry {
                self.last = RowKey { next_event: batch.next_event(), row: *number };
                check::insert(&mut journal, &self.last.bytes(), row)?;
            }
            let bound = self.trim_bound();
            if self.trimmed < bound && remove_some(&mut journal, &[]..&bound.bytes(), TRIM_SLICE)? {
                self.trimmed = bound;
            }
        }
        let written = self.checkpoint_slice(&transaction)?;
        if let Some(range) = &self.expiring {
            let slice = SMALLEST_SLICE + batch.map_or(0, |batch| batch.changes.len());
            if remove_some(&mut transaction.open_table(STATE)?, &range.start..&range.end, slice)? {
                self.expiring = None;
            }
        }
        transaction.commit().context("cannot write to the store")?;

        let table = self.store.db.begin_read()?.open_table(STATE)?.into();
        let (mut overlay, mut replaced) = (self.store.overlay.write(), Vec::new());
        (overlay.table, overlay.last_row) = (table, self.last);
        (0..written).for_each(|_| _ = overlay.frozen.pop_first());
        let weight = self.fresh.weight();
        if let Some((batch, ..)) = entry {
            overlay.sealed = Arc::default();
            for (key, image) in Arc::unwrap_or_clone(std::mem::take(&mut batch.changes)) {
                let (size, value) = (size_of_change((&key, &image)), size_of_image(&image));
                let old = overlay.fresh.insert(key, image);
                self.fresh.journalled += size;
                self.fresh.live += if old.is_some() { value } else { size };
                self.fresh.live -= old.as_ref().map_or(0, size_of_image);
                replaced.extend(old);
            }
        }
        // The replaced images are freed outside the lock.
        drop((overlay, replaced));
        self.unpaced = self.fresh.weight().saturating_sub(weight);
        if self.fresh.weight() >= self.checkpoint_bytes {
            self.start_checkpoint();
        }
        Ok(())
    }

    /// Writes the next part of the checkpoint, and returns how many changes that was. The pace has
    /// it end just before the next one is due, which spreads its cost and bounds the overlay. It goes by
    /// bytes, since the large rows lie together and cost the most.
    fn checkpoint_slice(&mut self, transaction: &WriteTransaction) -> Result<usize> {
        let Some((goal, total)) = self.checkpoint else { return Ok(0) };
        let overlay = self.store.overlay.read();
        let mut owed = (1.1 * total as f64 * self.unpaced as f64 / self.checkpoint_bytes as f64) as usize;
        let (mut state, mut slice) = (transaction.open_table(STATE)?, 0);
        for (key, value) in &overlay.frozen {
            if owed == 0 && slice >= SMALLEST_SLICE {
                break;
            }
            (owed, slice) = (owed.saturating_sub(size_of_change((key, value))), slice + 1);
            match value {
                Some(value) => check::insert(&mut state, key, value)?,
                None => _ = state.remove(&**key)?,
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
