//! Opening and creating a store's file. One that is not ours, or is of a newer format, is never written.

use std::fs::{DirBuilder, File, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use redb::{Database, DatabaseError, ReadableDatabase, ReadableTable, StorageBackend, TableError};

use super::untouched::Untouched;
use super::{DAMAGED, FILE_NAME, JOURNAL, META, STATE, Store};

/// The layout of keys, records and journal rows. A record may gain a field without changing it.
pub(super) const FORMAT: u64 = 1;

/// Every page of a file up to this size is checked on opening. A larger one would delay the start.
const CHECK_UP_TO: u64 = 64 << 20;

/// For work that reads or writes each page once.
pub(super) const SMALL_CACHE: usize = 16 << 20;

impl Store {
    /// Opens the store in a data folder, or makes a new one.
    pub fn open(dir: &Path, cache_bytes: usize) -> Result<Self> {
        Self::open_as(dir, cache_bytes, new_id())
    }

    pub(super) fn open_as(dir: &Path, cache_bytes: usize, id: u64) -> Result<Self> {
        let path = dir.join(FILE_NAME);
        let opened = vet(&path).and_then(|()| Self::at(&path, cache_bytes, id));
        opened.map_err(|error| {
            let remedy =
                "bring back a backup with `intentd restore FILE`, move it away, or pass another --data-dir";
            let remedy = if error.is::<Unreadable>() { format!("; {remedy}") } else { String::new() };
            anyhow!("cannot open the store {}: {error:#}{remedy}", path.display())
        })
    }

    /// Checks every page of a store or backup, and opens it without changing it.
    pub(super) fn inspect(path: &Path) -> Result<Self> {
        let open = || {
            let db = look_into(path, true)?;
            let id = identify(&db)?.context("it is empty")?;
            Self::new(db, id, path)
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    /// A store that lives in something other than a file. A new one gets this id.
    pub fn in_backend(backend: impl StorageBackend, id: u64) -> Result<Self> {
        let db = Database::builder().set_cache_size(SMALL_CACHE).create_with_backend(backend)?;
        Self::new_or_old(db, id, Path::new(""))
    }

    /// A new one gets this id, and can be read only by its owner.
    pub(super) fn at(path: &Path, cache_bytes: usize, id: u64) -> Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder_of(path))?;
        OpenOptions::new().create(true).append(true).mode(0o600).open(path)?;
        let db = Database::builder().set_cache_size(cache_bytes).create(path).map_err(explain)?;
        // The file's name must be as durable as what is committed to it.
        File::open(folder_of(path))?.sync_all()?;
        Self::new_or_old(db, id, path)
    }

    fn new_or_old(db: Database, new_id: u64, path: &Path) -> Result<Self> {
        if let Some(id) = identify(&db)? {
            return Self::new(db, id, path);
        }
        let transaction = db.begin_write()?;
        {
            let mut meta = transaction.open_table(META)?;
            meta.insert("format", FORMAT)?;
            meta.insert("id", new_id)?;
            transaction.open_table(JOURNAL)?;
            transaction.open_table(STATE)?;
        }
        transaction.commit()?;
        Self::new(db, new_id, path)
    }
}

/// Says whether a daemon could use this data folder, and changes nothing.
pub fn examine(dir: &Path) -> Result<String> {
    let path = dir.join(FILE_NAME);
    let look = || match OpenOptions::new().append(true).open(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Ok("does not exist yet, and `intentd serve` will make it")
        }
        Err(error) => Err(error.into()),
        Ok(_) if must_not_be_in_use(&path).is_err() => Ok("is in use by a daemon"),
        Ok(_) => vet(&path).map(|()| "can be opened"),
    };
    look()
        .map(|it| format!("{} {it}", path.display()))
        .with_context(|| format!("cannot use {}", path.display()))
}

fn vet(path: &Path) -> Result<()> {
    match path.metadata().map_or(0, |file| file.len()) {
        0 => Ok(()),
        size => identify(&look_into(path, size <= CHECK_UP_TO)?).map(drop),
    }
}

pub fn new_id() -> u64 {
    uuid::Uuid::new_v4().as_u64_pair().1
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Renames a file within its folder, durably.
pub fn put_in_place(from: &Path, to: &Path) -> Result<()> {
    std::fs::rename(from, to)?;
    Ok(File::open(folder_of(to))?.sync_all()?)
}

pub(super) fn must_not_be_in_use(path: &Path) -> Result<()> {
    match redb::ReadOnlyDatabase::open(path) {
        Err(error @ DatabaseError::DatabaseAlreadyOpen) => Err(explain(error)),
        _ => Ok(()),
    }
}

fn look_into(path: &Path, check_every_page: bool) -> Result<Database> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.is_file(), "it is not a file");
    must_not_be_in_use(path)?;
    let mut builder = Database::builder();
    builder.set_cache_size(SMALL_CACHE).set_check_integrity_on_open(check_every_page);
    builder.create_with_backend(Untouched::new(file)?).map_err(explain)
}

#[derive(Debug)]
struct Unreadable(DatabaseError);

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "it is damaged, or is no store ({})", self.0)
    }
}

impl std::error::Error for Unreadable {}

fn explain(error: DatabaseError) -> anyhow::Error {
    match error {
        DatabaseError::DatabaseAlreadyOpen => {
            anyhow!("another intentd has it open: stop that one, or pass another --data-dir")
        }
        other => Unreadable(other).into(),
    }
}

/// The store's id, or `None` for an empty database.
fn identify(db: &Database) -> Result<Option<u64>> {
    let transaction = db.begin_read()?;
    let meta = match transaction.open_table(META) {
        Ok(meta) => meta,
        Err(TableError::Storage(error)) => return Err(error.into()),
        Err(_) if transaction.list_tables()?.next().is_none() => return Ok(None),
        Err(_) => bail!("it is another program's database: pass another --data-dir"),
    };
    let read = |key| meta.get(key)?.map(|it| it.value()).context(DAMAGED);
    match read("format")? {
        FORMAT => read("id").map(Some),
        other => bail!("it has format {other}, and this intentd knows only format {FORMAT}: upgrade intentd"),
    }
}
