//! Makes a local copy of a partition from its snapshot and its journal, and takes new snapshots.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::commons::{Commons, lost};
use super::journal::{follow, label_at, last_message};
use super::table::Table;
use crate::store::{FILE_NAME, Journal, Store};
use crate::time::{Span, Timestamp};

/// How much of the journal goes into one commit while a copy catches up.
const CATCH_UP_BYTES: usize = 2 << 20;

/// A read that has stalled for this long is begun again.
const STALL: Duration = Duration::from_secs(3);

/// An upload that has stalled for this long is taken to be abandoned.
const ABANDONED: Span = Span::seconds(60);

impl Commons {
    /// Brings the copy in `dir` up to date, or makes one. Also returns the partition's last message.
    pub async fn copy(&self, partition: usize, dir: &Path, cache_bytes: usize) -> Result<(Arc<Store>, u64)> {
        let table = self.table().await?;
        let open = async || {
            let (dir, id) = (dir.to_owned(), table.store_id(partition));
            spawn_blocking(move || Journal::open_copy(&dir, cache_bytes, id)).await?
        };
        let mut copy = if dir.exists() { open().await.ok() } else { None };
        if let Some((store, journal)) = &copy {
            let last = journal.last_row();
            let label = if last.row > 0 { label_at(&self.link, partition, last.row).await? } else { None };
            if store.id() != table.store_id(partition)
                || label.is_none_or(|it| it.next_event != last.next_event)
            {
                copy = None;
            }
        }
        let (store, mut journal) = match copy {
            Some(copy) => copy,
            None => {
                self.download(&table, partition, dir).await?;
                open().await?
            }
        };

        let end = last_message(&self.link, partition).await?.map_or(0, |message| message.seq);
        let (mut last, mut rows, mut bytes) = (journal.last_row().row, Vec::new(), 0);
        ensure!(
            end >= last,
            "the journal ends before the snapshot does; if that lasts, {}",
            lost("its journal")
        );
        if end > last {
            let (mut messages, mut seq) = (follow(&self.link, Some(partition), last + 1).await?, last);
            while seq < end {
                let record;
                (seq, record) = timeout(STALL, messages.next()).await?.context("the consumer ended")??;
                if let Some(record) = record {
                    // Its holder may have trimmed it meanwhile, and then there is a newer snapshot.
                    ensure!(
                        record.label.after == last,
                        "the journal has a gap; if that lasts, {}",
                        lost("a record")
                    );
                    (last, bytes) = (seq, bytes + record.row.len());
                    rows.push((record.key(), record.row));
                }
                if bytes >= CATCH_UP_BYTES || seq >= end {
                    let rows = std::mem::take(&mut rows);
                    (journal, bytes) =
                        (spawn_blocking(move || journal.adopt(&rows).map(|()| journal)).await??, 0);
                }
            }
            return Ok((store, seq));
        }
        Ok((store, end))
    }

    async fn download(&self, table: &Table, partition: usize, dir: &Path) -> Result<()> {
        _ = tokio::fs::remove_dir_all(dir).await;
        tokio::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir).await?;
        let Some(record) = table.partitions[partition].snapshot else { return Ok(()) };
        let mut object =
            self.snapshots.get(name(partition, record)).await.context("cannot get a snapshot")?;
        let partial = dir.join("download");
        let mut file = tokio::fs::File::options()
            .create(true)
            .truncate(true)
            .write(true)
            .mode(0o600)
            .open(&partial)
            .await?;
        while timeout(
            STALL,
            tokio::io::copy(&mut tokio::io::AsyncReadExt::take(&mut object, 1 << 20), &mut file),
        )
        .await??
            > 0
        {}
        Ok(tokio::fs::rename(partial, dir.join(FILE_NAME)).await?)
    }

    /// Each snapshot has a name of its own, so that a deposed holder cannot replace a newer one.
    pub async fn upload(&self, partition: usize, record: u64, path: &Path) -> Result<()> {
        let mut file = tokio::fs::File::open(path).await?;
        self.snapshots
            .put(name(partition, record).as_str(), &mut file)
            .await
            .context("cannot store a snapshot")?;
        Ok(tokio::fs::remove_file(path).await?)
    }

    /// Deletes the snapshots that newer ones have replaced, and what is left of abandoned uploads.
    pub async fn tidy(&self) -> Result<()> {
        // The table was written a moment ago, by the clock that stamped the uploads too.
        let now = Timestamp::from_millis(self.table_stamp().await? / 1_000_000);
        let (table, bucket) = (self.table().await?, self.link.subjects.name("snapshots"));
        let (name, mut in_use) = (format!("OBJ_{bucket}"), Vec::new());
        let stream = self.link.jetstream.get_stream_no_info(&name).await?;
        let subjects: Vec<_> =
            stream.info_with_subjects(format!("$O.{bucket}.>")).await?.try_collect().await?;
        let mut uploads = Vec::new();
        for (subject, _) in subjects {
            let Some(last) = self.link.last_in(&name, &subject).await? else { continue };
            let Some(object) =
                subject.contains(".M.").then(|| serde_json::from_slice::<Meta>(&last.body)).transpose()?
            else {
                uploads.push((subject, Timestamp::from_millis(last.nanos / 1_000_000)));
                continue;
            };
            let chunks = format!("$O.{bucket}.C.{}", object.nuid);
            if is_replaced(&table, &object.name) {
                stream.purge().filter(chunks).await?;
                stream.purge().filter(subject).await?;
            } else {
                in_use.push(chunks);
            }
        }
        for (chunks, _) in uploads.iter().filter(|(it, at)| !in_use.contains(it) && now - *at > ABANDONED) {
            stream.purge().filter(chunks).await?;
        }
        Ok(())
    }
}

#[derive(serde::Deserialize)]
struct Meta {
    name: String,
    nuid: String,
}

fn name(partition: usize, record: u64) -> String {
    format!("{partition}-{record}")
}

fn is_replaced(table: &Table, name: &str) -> bool {
    let parts =
        name.split_once('-').and_then(|(a, b)| Some((a.parse::<usize>().ok()?, b.parse::<u64>().ok()?)));
    parts.is_some_and(|(at, record)| table.partitions.get(at).is_some_and(|it| it.snapshot > Some(record)))
}
