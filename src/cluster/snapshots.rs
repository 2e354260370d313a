//! Stores the snapshots of partitions, and deletes what they make needless.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use serde::Deserialize;

use super::commons::Commons;
use super::journal::label_at;
use super::table::Table;

/// An upload that has stalled for this long is taken to be abandoned. None that took half as long is used.
const ABANDONED: Duration = Duration::from_secs(1200);
const POLL: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
struct Object {
    name: String,
    nuid: String,
}

/// Each snapshot has a name of its own, so that a deposed holder cannot replace a newer one.
pub fn name(partition: usize, record: u64) -> String {
    format!("{partition}-{record}")
}

impl Commons {
    /// Moves a file into the object store.
    pub async fn upload(&self, partition: usize, record: u64, path: &Path) -> Result<()> {
        let (mut file, start) = (tokio::fs::File::open(path).await?, Instant::now());
        tokio::fs::remove_file(path).await?;
        self.snapshots
            .put(name(partition, record).as_str(), &mut file)
            .await
            .context("cannot store a snapshot")?;
        ensure!(start.elapsed() < ABANDONED / 2, "storing a snapshot took too long");
        Ok(())
    }

    /// Makes an uploaded snapshot the partition's, unless it has a newer one.
    pub async fn adopt(&self, partition: usize, record: u64) -> Result<()> {
        let adopt = |table: &mut Table| {
            let snapshot = &mut table.partitions[partition].snapshot;
            *snapshot = Some(record).max(*snapshot);
        };
        self.amend(adopt).await?;
        self.tidy().await
    }

    /// Deletes a partition's records before one that a snapshot reflects, once their events are published.
    pub async fn trim(&self, partition: usize, record: u64) -> Result<()> {
        let label = if record > 0 { label_at(&self.link, partition, record).await? } else { None };
        let Some(label) = label else {
            let is_trimmed = record == 0 || self.table().await?.partitions[partition].snapshot > Some(record);
            return is_trimmed.then_some(()).context("the journal lacks the record of a snapshot");
        };
        while self.table().await?.published.record < record {
            tokio::time::sleep(POLL).await;
        }
        self.amend(|table| table.trimmed = table.trimmed.max(record)).await?;
        let subject = self.link.subjects.of("journal", &partition.to_string());
        let first = label.parts.first().copied().unwrap_or(record);
        // The broker takes a sequence of 1 for none, and would delete them all.
        if first > 1 {
            self.journal().await?.purge().filter(subject).sequence(first).await?;
        }
        Ok(())
    }

    /// Deletes the snapshots that newer ones have replaced, and what is left of abandoned uploads.
    pub async fn tidy(&self) -> Result<()> {
        // The table was written a moment ago, by the clock that stamped the uploads too.
        let abandoned_before = self.table_stamp().await? - ABANDONED.as_nanos() as i64;
        let (table, bucket) = (self.table().await?, self.link.subjects.name("snapshots"));
        let (stream_name, mut kept, mut old_chunks) = (format!("OBJ_{bucket}"), Vec::new(), Vec::new());
        let stream = self.link.jetstream.get_stream_no_info(&stream_name).await?;
        let subjects: Vec<_> =
            stream.info_with_subjects(format!("$O.{bucket}.>")).await?.try_collect().await?;
        for (subject, _) in subjects {
            let Some(last) = self.link.last_in(&stream_name, &subject).await? else { continue };
            if !subject.contains(".M.") {
                old_chunks.extend((last.nanos < abandoned_before).then_some(subject));
                continue;
            }
            let object: Object = serde_json::from_slice(&last.body)?;
            if is_replaced(&table, &object.name) {
                stream.purge().filter(format!("$O.{bucket}.C.{}", object.nuid)).await?;
                stream.purge().filter(subject).await?;
            } else {
                kept.push(object);
            }
        }
        // A broker that failed to show a snapshot must not make its chunks look abandoned.
        let mut in_force = (0..).zip(&table.partitions).filter_map(|(at, it)| Some(name(at, it.snapshot?)));
        if in_force.all(|name| kept.iter().any(|object| object.name == name)) {
            old_chunks.retain(|chunks| kept.iter().all(|object| !chunks.ends_with(&object.nuid)));
            for chunks in old_chunks {
                stream.purge().filter(chunks).await?;
            }
        }
        Ok(())
    }
}

fn is_replaced(table: &Table, name: &str) -> bool {
    let parts =
        name.split_once('-').and_then(|(a, b)| Some((a.parse::<usize>().ok()?, b.parse::<u64>().ok()?)));
    parts.is_some_and(|(at, record)| table.partitions.get(at).is_some_and(|it| it.snapshot > Some(record)))
}
