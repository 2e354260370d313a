//! Reads the state table through the changes that have not reached it yet.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use anyhow::Result;
use redb::{ReadOnlyTable, ReadableTable};

use super::check::checked;
use super::keys::{self, Key};
use super::{RowKey, Store};

/// After-images by key. `None` is a deletion.
pub type Changes = BTreeMap<Key, Image>;

pub type Image = Option<Arc<[u8]>>;

pub type StateTable = ReadOnlyTable<&'static [u8], &'static [u8]>;

static NO_CHANGES: Changes = Changes::new();

/// The changes that are committed to the journal, and not yet to the state table.
pub struct Overlay {
    /// The batch that is on its way to the disk. Only the next batch reads it.
    pub sealed: Arc<Changes>,
    pub fresh: Changes,
    /// Older than `fresh`. The checkpoint that is under way empties it from the front.
    pub frozen: Changes,
    /// The state table as of the last commit. Changes leave the overlay as this is replaced.
    pub table: Arc<StateTable>,
    /// The row of the last commit.
    pub last_row: RowKey,
}

impl Store {
    /// Reads it as it will be once the sealed batch, and then these changes, are committed.
    pub(super) fn read_under<T>(&self, changes: &Changes, read: impl FnOnce(Rows<'_>) -> T) -> T {
        let overlay = self.overlay.read();
        read(Rows {
            layers: [changes, &overlay.sealed, &overlay.fresh, &overlay.frozen],
            table: &overlay.table,
        })
    }
}

/// A range of keys at one instant. It holds no lock, so a slow reader delays nobody.
pub struct Snapshot {
    changes: Changes,
    table: Arc<StateTable>,
    pub last_row: RowKey,
    pub(super) store_id: u64,
    /// The table can be read only while this is open.
    _db: Arc<redb::Database>,
}

impl Snapshot {
    pub(super) fn new(store: &Store, range: Range<Key>) -> Self {
        let overlay = store.overlay.read();
        let layers = [&overlay.frozen, &overlay.fresh].into_iter().flat_map(|it| it.range(range.clone()));
        let changes: Vec<_> = layers.map(|(key, value)| (key.clone(), value.clone())).collect();
        let (table, last_row) = (overlay.table.clone(), overlay.last_row);
        drop(overlay);
        // Collecting keeps the last change to each key.
        Self {
            changes: changes.into_iter().collect(),
            table,
            last_row,
            store_id: store.id,
            _db: store.db.clone(),
        }
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows { layers: [&self.changes, &NO_CHANGES, &NO_CHANGES, &NO_CHANGES], table: &self.table }
    }
}

#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// Newest first.
    pub(super) layers: [&'a Changes; 4],
    pub(super) table: &'a StateTable,
}

impl Rows<'_> {
    pub(super) fn get<T>(&self, key: &[u8], read: impl FnOnce(&[u8]) -> Result<T>) -> Result<Option<T>> {
        match self.layers.iter().find_map(|layer| layer.get(key)) {
            Some(change) => change.as_deref().map(read).transpose(),
            None => self.table.get(key)?.map(|row| read(checked(key, row.value())?)).transpose(),
        }
    }

    /// Visits all rows but the ids that have expired, which may still be on their way out.
    pub(super) fn each_in_force(&self, mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let (all, expired) = (keys::everything(), keys::buckets_before(self.progress()?.buckets[1]));
        let mut visit = |key: &[u8], record: &[u8]| visit(key, record).map(ControlFlow::Continue);
        [all.start..expired.start, expired.end..all.end]
            .into_iter()
            .try_for_each(|it| self.scan(it, &mut visit))
    }

    /// Visits the rows in a range, in key order.
    pub(super) fn scan(
        &self,
        range: Range<Key>,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let mut layers = self.layers.map(|layer| layer.range::<Key, _>(&range.start..&range.end).peekable());
        let mut disk = self.table.range(&*range.start..&*range.end)?;
        let mut stored = disk.next().transpose()?;
        loop {
            // Of equal keys the first is the minimum, which is the newest.
            let change = layers.iter_mut().filter_map(|layer| layer.peek().copied()).min_by_key(|it| it.0);
            let on_disk = stored.as_ref().map(|(key, value)| (key.value(), Some(value.value())));
            let is_changed = change.is_some_and(|(key, _)| on_disk.is_none_or(|(other, _)| &**key <= other));
            let change = change.map(|(key, value)| (&**key, value.as_deref()));
            let Some((key, value)) = (if is_changed { change } else { on_disk }) else {
                return Ok(());
            };
            if let Some(value) = value
                && visit(key, if is_changed { value } else { checked(key, value)? })?.is_break()
            {
                return Ok(());
            }
            for layer in &mut layers {
                layer.next_if(|(other, _)| &***other == key);
            }
            if on_disk.is_some_and(|(other, _)| other == key) {
                stored = disk.next().transpose()?;
            }
        }
    }
}
