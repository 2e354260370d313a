//! Writes what a store holds into a fresh file: a backup, a compacted store, or a restored one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use redb::{ReadableDatabase, ReadableTable, WriteTransaction};

use super::check::{self, checked};
use super::file::{SMALL_CACHE, must_not_be_in_use, new_id, put_in_place};
use super::journal::RowKey;
use super::overlay::Changes;
use super::{
    Chore, Epoch, FILE_NAME, JOURNAL, Journal, META, Packer, Parcel, Progress, STATE, Snapshot, Store, keys,
};
use crate::time::Timestamp;

/// The name of a store's file that says when it was made.
pub fn dated_name(what: &str) -> String {
    format!("{what}-{}.redb", Timestamp::now().for_file_name())
}

/// Nothing is at `path` until all of it is.
fn write(path: &Path, id: u64, fill: impl FnOnce(&WriteTransaction) -> Result<()>) -> Result<()> {
    let partial = path.with_added_extension("partial");
    _ = std::fs::remove_file(&partial);
    let written = Store::at(&partial, SMALL_CACHE, id).and_then(|store| {
        let transaction = store.db.begin_write()?;
        fill(&transaction)?;
        Ok(transaction.commit()?)
    });
    let placed = written.and_then(|()| put_in_place(&partial, path));
    placed
        .inspect_err(|_| _ = std::fs::remove_file(&partial))
        .with_context(|| format!("cannot write {}", path.display()))
}

impl Snapshot {
    /// Writes a store that holds this state, and no events.
    pub fn save(&self, path: &Path) -> Result<()> {
        write(path, self.store_id, |transaction| self.copy_into(transaction))
    }

    fn copy_into(&self, transaction: &WriteTransaction) -> Result<()> {
        let mut state = transaction.open_table(STATE)?;
        self.rows().each_in_force(|key, record| check::insert(&mut state, key, record))?;
        self.last_row.mark_checkpointed(&mut transaction.open_table(META)?)
    }
}

/// Writes a store that holds the wanted users of one store or of several. It has no events yet, so it
/// begins a new epoch.
pub fn transplant(
    sources: &[Snapshot],
    is_wanted: impl Fn(&str) -> bool,
    path: &Path,
    id: u64,
) -> Result<()> {
    let pasts = sources.iter().map(|source| source.rows().progress()).collect::<Result<Vec<_>>>()?;
    let highest = pasts.iter().map(|past| past.epoch.highest).max().unwrap_or(1);
    // Ids carry their own times, so one bucket does for all.
    let bucket = pasts.iter().map(|past| past.buckets[0]).max().unwrap_or_default();
    let mut progress = Progress {
        // The percepts that some of the sources have taken already are known by their ids.
        cursor: pasts.iter().map(|past| past.cursor).min_by_key(|cursor| cursor.seq).unwrap_or_default(),
        epoch: Epoch { number: highest, first_event: 1, highest },
        clock: pasts.iter().map(|past| past.clock).max().unwrap_or_default(),
        buckets: [bucket, Timestamp::default()],
        restored: true,
        ..Progress::default()
    };
    write(path, id, |transaction| {
        let mut state = transaction.open_table(STATE)?;
        for (source, past) in sources.iter().zip(&pasts) {
            source.rows().each_in_force(|key, record| match keys::owner(key).is_some_and(&is_wanted) {
                true => check::insert(&mut state, &keys::moved_to(bucket, key), record),
                false => Ok(()),
            })?;
            for (queue, waiting) in past.chores.iter().enumerate() {
                for mut chore in source.rows().chores(queue, waiting.start, waiting.end - waiting.start)? {
                    if let Chore::User { user, reset, .. } = &mut chore {
                        if !is_wanted(user) {
                            continue;
                        }
                        *reset = 0;
                    }
                    check::insert(&mut state, &progress.enqueue(&chore), &rmp_serde::to_vec_named(&chore)?)?;
                }
            }
        }
        check::insert(&mut state, &keys::progress(), &rmp_serde::to_vec_named(&progress)?)
    })
}

/// Makes a backup the store of a data folder. Returns where the store that was there went.
pub fn restore(backup: Snapshot, dir: &Path) -> Result<Option<PathBuf>> {
    let (path, new) = (dir.join(FILE_NAME), dir.join("restoring.redb"));
    let is_free = || must_not_be_in_use(&path).with_context(|| format!("cannot replace {}", path.display()));
    is_free()?;
    transplant(&[backup], |_| true, &new, new_id())?;
    is_free()?;
    let aside = path.exists().then(|| dir.join(dated_name("replaced")));
    // A link, so that no crash leaves the folder without a store.
    aside.iter().try_for_each(|aside| std::fs::hard_link(&path, aside))?;
    put_in_place(&new, &path).map(|()| aside)
}

/// redb never overwrites a page that it has freed, so this is the only way in which erased bytes leave
/// the file. Returns the file's size before and after.
pub fn compact(dir: &Path) -> Result<(u64, u64)> {
    ensure!(dir.join(FILE_NAME).exists(), "there is no store in {}", dir.display());
    // This holds the lock to the end, so that no daemon writes to the file that is being replaced.
    let old = Arc::new(Store::open(dir, SMALL_CACHE)?);
    let (before, _) = (old.bytes(), Journal::open(old.clone(), usize::MAX)?);
    let snapshot = old.snapshot();
    let progress = snapshot.rows().progress()?;
    ensure!(
        progress.chores[Chore::ERASURES].is_empty(),
        "an erasure has not reached the streams yet: run the daemon until admin.status has no deletions_pending"
    );
    write(&old.path, old.id, |transaction| {
        // The events stay, for the broker may lack or lose them. Those before an erasure are published.
        let mut rows = transaction.open_table(JOURNAL)?;
        for row in old.db.begin_read()?.open_table(JOURNAL)?.iter()? {
            let (key, row) = row?;
            let next_event = RowKey::read(key.value())?.next_event;
            let events = Parcel::in_row(next_event, checked(key.value(), row.value())?)?;
            let events = events.starting_at(progress.erased_before);
            if !events.numbers.is_empty() {
                check::insert(&mut rows, key.value(), Packer::default().row(&events, &Changes::new())?)?;
            }
        }
        snapshot.copy_into(transaction)
    })?;
    Ok((before, old.bytes()))
}
