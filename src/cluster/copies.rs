//! Makes a local copy of a partition, from its snapshot and its journal.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::StreamExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::commons::Commons;
use super::journal::{follow, label_at, last_message};
use super::snapshots::name;
use super::table::Table;
use crate::bus::Fatal;
use crate::store::{FILE_NAME, Journal, RowKey, Store};

/// How much of the journal goes into one commit while a copy catches up.
const CATCH_UP_BYTES: usize = 2 << 20;

/// A read that has stalled for this long is begun again. A broker that has just been elected gets as
/// long to apply its log, before what it lacks counts as lost.
const STALL: Duration = Duration::from_secs(3);

/// A node whose disk fails has to stop, or it would take the partition again and again.
pub fn on_disk<T>(dir: &Path, result: Result<T, impl Display>) -> Result<T> {
    let failed = |error| {
        format!("the copy in {} failed: {error:#}; make room on the disk, or delete it", dir.display())
    };
    result.map_err(|error| Fatal(failed(error)).into())
}

impl Commons {
    /// Brings the copy in `dir` up to date, or makes one. Also returns the partition's last message.
    pub async fn copy(&self, partition: usize, dir: &Path, cache_bytes: usize) -> Result<(Arc<Store>, u64)> {
        let table = self.table().await?;
        let id = table.store_id(partition);
        let open = async || {
            let dir = dir.to_owned();
            spawn_blocking(move || Journal::open_copy(&dir, cache_bytes, id)).await?
        };
        let old = if dir.exists() { open().await.ok().filter(|(store, _)| store.id() == id) } else { None };
        let (store, journal) = match old {
            Some(old) if self.can_continue(partition, old.1.last_row(), dir).await? => old,
            _ => {
                self.download(&table, partition, dir).await?;
                let new = on_disk(dir, open().await)?;
                let last = new.1.last_row();
                ensure!(
                    last.row == 0 || self.can_continue(partition, last, dir).await?,
                    "there is a newer snapshot"
                );
                new
            }
        };
        Ok((store, self.catch_up(partition, journal, dir).await?))
    }

    /// Whether the journal holds a copy's last record. If it does not, and was not trimmed there, the copy
    /// has answered commands that nothing else has.
    async fn can_continue(&self, partition: usize, last: RowKey, dir: &Path) -> Result<bool> {
        for wait in [Duration::ZERO, STALL] {
            sleep(wait).await;
            let label = if last.row > 0 { label_at(&self.link, partition, last.row).await? } else { None };
            let is_there = label.is_some_and(|label| label.next_event == last.next_event);
            if is_there
                || last.row == 0
                || self.table().await?.partitions[partition].snapshot > Some(last.row)
            {
                return Ok(is_there);
            }
        }
        let way_out = format!("To go on without it, delete {}", dir.display());
        Err(self
            .lost(&format!("the journal of partition {partition} lacks its record {}. {way_out}", last.row))
            .into())
    }

    async fn download(&self, table: &Table, partition: usize, dir: &Path) -> Result<()> {
        _ = tokio::fs::remove_dir_all(dir).await;
        on_disk(dir, tokio::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir).await)?;
        let Some(record) = table.partitions[partition].snapshot else { return Ok(()) };
        let mut object =
            self.snapshots.get(name(partition, record)).await.context("cannot get a snapshot")?;
        let (partial, mut bytes) = (dir.join("download"), Vec::with_capacity(1 << 20));
        let file = tokio::fs::File::options().create_new(true).write(true).mode(0o600).open(&partial).await;
        let mut file = on_disk(dir, file)?;
        while timeout(STALL, object.read_buf(&mut bytes)).await?? > 0 {
            on_disk(dir, file.write_all(&bytes).await)?;
            bytes.clear();
        }
        on_disk(dir, file.flush().await)?;
        on_disk(dir, tokio::fs::rename(partial, dir.join(FILE_NAME)).await)
    }

    /// Returns the place of the last message that it read.
    async fn catch_up(&self, partition: usize, mut journal: Journal, dir: &Path) -> Result<u64> {
        let end = last_message(&self.link, partition).await?.map_or(0, |message| message.seq);
        let (mut last, mut rows, mut bytes) = (journal.last_row().row, Vec::new(), 0);
        if end <= last {
            return Ok(last);
        }
        let mut messages = follow(&self.link, Some(partition), last + 1).await?;
        loop {
            let (seq, record) = timeout(STALL, messages.next()).await?.context("the consumer ended")??;
            if let Some(record) = record {
                ensure!(
                    record.label.after == last,
                    "the journal was trimmed meanwhile, or has lost a record"
                );
                (last, bytes) = (seq, bytes + record.row.len());
                rows.push((record.key(), record.row));
            }
            if bytes >= CATCH_UP_BYTES || seq >= end {
                let rows = std::mem::take(&mut rows);
                (journal, bytes) =
                    (on_disk(dir, spawn_blocking(move || journal.adopt(&rows).map(|()| journal)).await?)?, 0);
            }
            if seq >= end {
                return Ok(seq);
            }
        }
    }
}
