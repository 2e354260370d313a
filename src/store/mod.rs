//! Durable state, in one redb file.
//!
//! Scattered writes to a copy-on-write tree are slow, so a commit writes one journal row that holds
//! all of a batch's changes and events. The changes also stay in memory, in an overlay that reads
//! look through, until a checkpoint has written them to the state table in key order.

mod archive;
mod batch;
mod check;
mod copy;
mod erasure;
mod file;
mod journal;
mod keys;
mod overlay;
mod parcel;
mod records;
mod remembered;
mod sieve;
mod untouched;
mod verify;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::RecursiveRwLock;
use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

pub use self::archive::StoredArchive;
pub use self::batch::{Batch, Sealed};
pub use self::check::DAMAGED;
pub use self::copy::{compact, dated_name, restore, transplant};
pub use self::erasure::Chore;
pub use self::file::{examine, new_id};
pub use self::journal::{Journal, RowKey};
pub use self::keys::partition_of;
use self::overlay::{Changes, Overlay};
pub use self::overlay::{Rows, Snapshot};
pub use self::parcel::{Letter, Packer, Parcel};
pub use self::records::{Cursor, Epoch, Progress, Published};
pub use self::verify::{Census, verify};
use crate::mind::Head;
use crate::mind::terms::UserId;

pub const FILE_NAME: &str = "intentd.redb";

type Table = TableDefinition<'static, &'static [u8], &'static [u8]>;

const META: TableDefinition<'static, &str, u64> = TableDefinition::new("intentd");
const JOURNAL: Table = TableDefinition::new("journal");
const STATE: Table = TableDefinition::new("state");

/// The store as last committed. Any thread may read it; only the [`Journal`] writes.
pub struct Store {
    db: Arc<Database>,
    id: u64,
    path: PathBuf,
    /// Recursive, since whoever visits rows may look up others meanwhile.
    overlay: RecursiveRwLock<Overlay>,
}

impl Store {
    fn new(db: Database, id: u64, path: &Path) -> Result<Self> {
        let table = db.begin_read()?.open_table(STATE)?.into();
        let overlay = Overlay {
            sealed: Arc::default(),
            fresh: Changes::new(),
            frozen: Changes::new(),
            table,
            last_row: RowKey::BEFORE_ALL,
        };
        Ok(Self { db: db.into(), id, path: path.into(), overlay: overlay.into() })
    }

    /// Random, and the same for as long as the store lives.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The size of its file.
    pub fn bytes(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    /// All of it, as of now.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self, keys::everything())
    }

    /// All that is stored about one user, as of now.
    pub fn snapshot_of(&self, user: &UserId) -> Snapshot {
        Snapshot::new(self, keys::everything_of(user))
    }

    pub fn head(&self, user: &UserId) -> Result<Option<Head>> {
        Snapshot::new(self, keys::only(&keys::head(user))).rows().head(user)
    }

    /// The list of users, as of now.
    pub fn snapshot_of_users(&self) -> Snapshot {
        Snapshot::new(self, keys::users_from(None))
    }

    pub fn snapshot_of_chores(&self) -> Snapshot {
        Snapshot::new(self, keys::chores())
    }

    /// The first journal row that holds this event or a later one.
    pub fn parcel_from(&self, event: u64) -> Result<Option<Parcel>> {
        let journal = self.db.begin_read()?.open_table(JOURNAL)?;
        let from = RowKey { next_event: event + 1, row: 0 }.bytes();
        let Some(row) = journal.range(from.as_slice()..)?.next() else { return Ok(None) };
        let (key, row) = row?;
        let row = check::checked(key.value(), row.value())?;
        Parcel::in_row(RowKey::read(key.value())?.next_event, row).map(Some)
    }
}

#[cfg(test)]
mod tests;
