//! Copies the store into a fresh file. redb never overwrites a page that it has freed, so this is the
//! only way in which erased bytes leave the file.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use redb::{ReadableDatabase, ReadableTable};

use super::journal::RowKey;
use super::overlay::Changes;
use super::{Chore, FILE_NAME, JOURNAL, Journal, META, STATE, Store, keys, parcel};

const CACHE_BYTES: usize = 64 << 20;

/// Returns the file's size before and after. A crash leaves the old file whole.
pub fn compact(dir: &Path) -> Result<(u64, u64)> {
    let (path, scratch) = (dir.join(FILE_NAME), dir.join("compacting"));
    let size = || {
        path.metadata()
            .map(|file| file.len())
            .with_context(|| format!("there is no store in {}", dir.display()))
    };
    let before = size()?;
    // This holds the lock to the end, so that no daemon writes to the file that is being replaced.
    let old = Arc::new(Store::open(dir, CACHE_BYTES)?);
    let (journal, batch) = Journal::open(old.clone(), usize::MAX)?;
    let progress = batch.read(|rows| rows.progress())?;
    ensure!(
        progress.chores[Chore::ERASURES].is_empty(),
        "an erasure has not reached the streams yet: run the daemon until admin.status has no deletions_pending"
    );
    if scratch.exists() {
        std::fs::remove_dir_all(&scratch)?;
    }
    let new = Store::open(&scratch, CACHE_BYTES)?;
    let transaction = new.db.begin_write()?;
    {
        let (mut state, expired) =
            (transaction.open_table(STATE)?, keys::buckets_before(progress.buckets[1]));
        for range in [keys::everything().start..expired.start, expired.end..keys::everything().end] {
            batch.read(|rows| {
                rows.scan(range, |key, record| {
                    Ok(state.insert(key, record).map(|_| ControlFlow::Continue(()))?)
                })
            })?;
        }
        // The events stay, for the broker may lack or lose them. Those before an erasure are published.
        let mut rows = transaction.open_table(JOURNAL)?;
        for row in old.db.begin_read()?.open_table(JOURNAL)?.iter()? {
            let (key, row) = row?;
            let events = parcel::events_of(RowKey::read(key.value())?.next_event, row.value())?;
            let events = events.starting_at(progress.erased_before);
            if !events.numbers.is_empty() {
                rows.insert(key.value(), parcel::row(&events, &Changes::new()).as_slice())?;
            }
        }
        let mut meta = transaction.open_table(META)?;
        meta.insert("id", old.id)?;
        journal.last_row().mark_checkpointed(&mut meta)?;
    }
    transaction.commit()?;
    drop(new);
    std::fs::rename(scratch.join(FILE_NAME), &path)?;
    std::fs::File::open(dir)?.sync_all()?;
    std::fs::remove_dir(&scratch)?;
    Ok((before, size()?))
}
