//! Durable state, in one redb file.
//!
//! Scattered writes to a copy-on-write tree are slow, so a commit writes one journal row that holds
//! all of a batch's changes and events. The changes also stay in memory, in an overlay that reads
//! look through, until a checkpoint has written them to the state table in key order.

mod archive;
mod batch;
mod compact;
mod erasure;
mod inspect;
mod journal;
mod keys;
mod overlay;
mod parcel;
mod records;
mod sieve;

use std::fs::{DirBuilder, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use parking_lot::RwLock;
use redb::{Database, DatabaseError, ReadableDatabase, ReadableTable, TableDefinition, TableError};

pub use self::archive::StoredArchive;
pub use self::batch::{Batch, Sealed};
pub use self::compact::compact;
pub use self::erasure::Chore;
pub use self::inspect::inspect;
pub use self::journal::Journal;
use self::overlay::{Changes, Overlay};
pub use self::overlay::{Rows, Snapshot};
pub use self::parcel::{Letter, Parcel};
pub use self::records::{Cursor, Epoch, Progress, Published};
use crate::mind::terms::UserId;

/// The layout of keys, records and journal rows. A record may gain a field without changing it.
const FORMAT: u64 = 1;

pub const FILE_NAME: &str = "intentd.redb";

type Table = TableDefinition<'static, &'static [u8], &'static [u8]>;

const META: TableDefinition<'static, &str, u64> = TableDefinition::new("intentd");
const JOURNAL: Table = TableDefinition::new("journal");
const STATE: Table = TableDefinition::new("state");

/// The store as last committed. Any thread may read it; only the [`Journal`] writes.
pub struct Store {
    db: Database,
    id: u64,
    path: PathBuf,
    overlay: RwLock<Overlay>,
}

impl Store {
    pub fn open(dir: &Path, cache_bytes: usize) -> Result<Self> {
        let path = dir.join(FILE_NAME);
        Self::open_file(dir, &path, cache_bytes)
            .with_context(|| format!("cannot open the store {}", path.display()))
    }

    fn open_file(dir: &Path, path: &Path, cache_bytes: usize) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        // Opening a file for writing changes it, so see first whether it is ours. One that was not
        // closed cleanly cannot be read before it is repaired, and is checked after that.
        if let Ok(db) = redb::ReadOnlyDatabase::open(path) {
            identify(&db)?;
        }
        OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
        let db =
            Database::builder().set_cache_size(cache_bytes).create(path).map_err(|error| match error {
                DatabaseError::DatabaseAlreadyOpen => {
                    anyhow!("another intentd has it open: stop that one, or pass another --data-dir")
                }
                other => {
                    anyhow!("{other}; if it is damaged or no store, move it away or pass another --data-dir")
                }
            })?;
        let id = match identify(&db)? {
            Some(id) => id,
            None => {
                let id = initialise(&db)?;
                // The file's name must be as durable as what is committed to it.
                std::fs::File::open(dir)?.sync_all()?;
                id
            }
        };
        let table = db.begin_read()?.open_table(STATE)?.into();
        Ok(Self {
            db,
            id,
            path: path.into(),
            overlay: RwLock::new(Overlay { fresh: Changes::new(), frozen: Changes::new(), table }),
        })
    }

    /// Random, and the same for as long as the store lives.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The size of its file.
    pub fn bytes(&self) -> u64 {
        self.path.metadata().map_or(0, |file| file.len())
    }

    /// All that is stored about one user, as of now.
    pub fn snapshot_of(&self, user: &UserId) -> Snapshot {
        Snapshot::new(&self.overlay.read(), keys::everything_of(user))
    }

    /// The list of users, as of now.
    pub fn snapshot_of_users(&self) -> Snapshot {
        Snapshot::new(&self.overlay.read(), keys::users_from(None))
    }

    pub fn snapshot_of_chores(&self) -> Snapshot {
        Snapshot::new(&self.overlay.read(), keys::chores())
    }

    /// The first journal row that holds this event or a later one.
    pub fn parcel_from(&self, event: u64) -> Result<Option<Parcel>> {
        let journal = self.db.begin_read()?.open_table(JOURNAL)?;
        let from = journal::RowKey { next_event: event + 1, row: 0 }.bytes();
        let Some(row) = journal.range(from.as_slice()..)?.next() else { return Ok(None) };
        let (key, row) = row?;
        parcel::events_of(journal::RowKey::read(key.value())?.next_event, row.value()).map(Some)
    }
}

/// The store's id, or `None` for an empty database.
fn identify(db: &impl ReadableDatabase) -> Result<Option<u64>> {
    let transaction = db.begin_read()?;
    let meta = match transaction.open_table(META) {
        Ok(meta) => meta,
        Err(TableError::Storage(error)) => return Err(error.into()),
        Err(_) if transaction.list_tables()?.next().is_none() => return Ok(None),
        Err(_) => bail!("it is another program's database: pass another --data-dir"),
    };
    let read = |key| meta.get(key)?.map(|it| it.value()).with_context(|| format!("its {key} is missing"));
    match read("format")? {
        FORMAT => read("id").map(Some),
        other => bail!("it has format {other}, and this intentd knows only format {FORMAT}: upgrade intentd"),
    }
}

fn initialise(db: &Database) -> Result<u64> {
    let id = uuid::Uuid::new_v4().as_u64_pair().1;
    let transaction = db.begin_write()?;
    {
        let mut meta = transaction.open_table(META)?;
        meta.insert("format", FORMAT)?;
        meta.insert("id", id)?;
        transaction.open_table(JOURNAL)?;
        transaction.open_table(STATE)?;
    }
    transaction.commit()?;
    Ok(id)
}

#[cfg(test)]
mod tests;
