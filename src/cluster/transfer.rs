//! From a cluster to one file, and back. It is the same file that a single daemon backs up and restores.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio::task::spawn_blocking;

use super::commons::Commons;
use crate::bus::service::rival;
use crate::bus::{Fatal, Link};
use crate::mind::refusal::Code;
use crate::settings::Settings;
use crate::store::{self, Census, partition_of};

const CACHE_BYTES: usize = 4 << 20;

/// Beside the backups, while one is being made.
pub const SCRATCH: &str = "intentd-backup-in-progress";

/// A folder that is deleted when this is dropped.
struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.0);
    }
}

impl Commons {
    /// Each user is as of some moment during the call. It needs nothing of the partitions' holders.
    pub async fn back_up(&self, path: PathBuf) -> Result<()> {
        let (scratch, mut snapshots) = (Scratch(path.with_file_name(SCRATCH)), Vec::new());
        for partition in 0..self.table().await?.partitions.len() {
            let (copy, _) = self.copy(partition, &scratch.0.join(partition.to_string()), CACHE_BYTES).await?;
            snapshots.push(copy.snapshot());
        }
        spawn_blocking(move || store::transplant(&snapshots, |_| true, &path, store::new_id())).await?
    }
}

/// Founds a cluster with the users of a backup, or of a stopped daemon's store.
pub async fn import(settings: Settings, file: &Path) -> Result<Census> {
    let (snapshot, census) = store::verify(file)?;
    let link =
        Link::connect(&settings.nats, "intentd import").await.map_err(|error| match error.is::<Fatal>() {
            true => error,
            false => Code::Unavailable
                .because(format!("{error}\nStart the cluster's brokers, or pass --server URL"))
                .into(),
        })?;
    ensure!(rival(&link).await.is_none(), "an intentd is serving this prefix: stop it first");
    let scratch = Scratch(settings.store.data_dir()?.join("importing"));
    let commons = Commons::open(link, Arc::new(settings)).await?;
    let exists =
        format!("this broker has a cluster already. To replace it, {}", commons.how_to_start_again());
    ensure!(commons.find_table().await?.is_none(), "{exists}");
    let (mut table, sources) = (commons.blank_table().await?, [snapshot]);
    let (partitions, path) = (table.partitions.len(), scratch.0.join("partition"));
    for partition in 0..partitions {
        let is_ours = |user: &str| partition_of(user, partitions) == partition;
        store::transplant(&sources, is_ours, &path, table.store_id(partition))?;
        commons.upload(partition, 0, &path).await?;
        table.partitions[partition].snapshot = Some(0);
    }
    let (stream_seq, tail) = commons.link.tail(&commons.stream("event").await?).await?;
    (table.generation.above, table.published.stream_seq) = (tail.map_or(0, |(id, _)| id.epoch), stream_seq);
    // The cluster exists only from here on, so an import that was cut short can be run again.
    ensure!(commons.put_table(&table, 0).await?, exists);
    Ok(census)
}
