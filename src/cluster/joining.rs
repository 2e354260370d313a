//! How a node comes to be part of a cluster, and what that leaves in its data folder.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::commons::Commons;
use super::table::Table;
use crate::bus::service::rival;
use crate::bus::{Fatal, Link, Retry};
use crate::mind::rules::Rules;
use crate::settings::Settings;
use crate::store::FILE_NAME;

/// In the data folder. It holds a folder for each partition, and these two files.
const COPIES: &str = "partitions";
const LOCK: &str = "lock";
const JOINED: &str = "node";

/// Whether a node has joined a cluster from this data folder.
pub fn is_a_nodes(data_dir: &Path) -> bool {
    data_dir.join(COPIES).join(JOINED).exists()
}

/// Where a node keeps its copies. No other can use it until this is dropped.
pub struct Folder {
    pub path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn lock(data_dir: &Path) -> Result<Self> {
        let path = data_dir.join(COPIES);
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        let lock = File::create(path.join(LOCK))?;
        lock.try_lock().with_context(|| {
            format!("another intentd is using {}: stop that one, or pass another --data-dir", path.display())
        })?;
        Ok(Self { path, _lock: lock })
    }

    pub fn mark_joined(&self, name: &str) -> Result<()> {
        Ok(std::fs::write(self.path.join(JOINED), name)?)
    }
}

/// Founds the cluster if there is none, and tries for as long as that may yet work.
pub async fn join(link: Link, settings: &Settings, rules: &Rules) -> Result<(Arc<Commons>, Table)> {
    ensure!(
        !rival(&link).await.is_some_and(|status| status["ready"] == true && status["partitions"].is_null()),
        "an intentd without --node is serving this prefix: stop it, or give the cluster its own nats.prefix"
    );
    let mut retry = Retry::new("cannot join the cluster");
    loop {
        match try_to_join(link.clone(), settings, rules).await {
            Ok(joined) => return Ok(joined),
            Err(error) => retry.after(error).await?,
        }
    }
}

async fn try_to_join(link: Link, settings: &Settings, rules: &Rules) -> Result<(Arc<Commons>, Table)> {
    let commons = Commons::open(link, settings.clone().into()).await?;
    if commons.find_table().await?.is_none() {
        let store = settings.store.data_dir()?.join(FILE_NAME);
        let remedy = "move its goals into the cluster with `intentd cluster import`, or move it away";
        ensure!(!store.exists(), Fatal(format!("{} is a single daemon's store: {remedy}", store.display())));
        commons.put_table(&commons.blank_table().await?, 0).await?;
    }
    commons.journal().await?;
    let mut table = commons.table().await?;
    let (theirs, ours) = (table.partitions.len(), usize::from(settings.cluster.partitions.get()));
    let differs =
        format!("the cluster has {theirs} partitions, and cluster.partitions is {ours}: set it to {theirs}");
    ensure!(theirs == ours, Fatal(differs));
    if table.policy == 0 {
        (table, _) = commons.share_policy(&rules.policy).await?;
    } else if commons.policy().await?.0.fingerprint != rules.policy.fingerprint {
        tracing::warn!("the cluster's policy differs from this node's files, and stays until a reload");
    }
    Ok((commons, table))
}
