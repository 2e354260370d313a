//! What the nodes keep in JetStream: the table and the policy in a bucket, the journal in a stream, and
//! the snapshots in an object store.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_nats::jetstream::kv::{self, UpdateErrorKind};
use async_nats::jetstream::object_store::{self, ObjectStore};
use async_nats::jetstream::stream::{self, DiscardPolicy, Stream};

use super::table::{Partition, Table};
use crate::bus::{Fatal, Link, Stored};
use crate::mind::values::policy::{Policy, Source};
use crate::settings::Settings;

/// A replicated stream remembers the id of a message that it refused, and takes the next try for a
/// duplicate. Events need no such memory, so it is kept short.
pub const DUPLICATE_WINDOW: Duration = Duration::from_millis(250);

const NO_BUCKET: &str = "cannot create the cluster's bucket (if the brokers lack peers although all are up, \
                         restart one of them; with fewer than three, set cluster.replicas)";

pub struct Commons {
    pub link: Link,
    pub settings: Arc<Settings>,
    pub snapshots: ObjectStore,
    bucket: kv::Store,
    replicas: usize,
}

impl Commons {
    /// Makes whatever is missing, but for the table.
    pub async fn open(link: Link, settings: Arc<Settings>) -> Result<Arc<Self>> {
        link.check_broker(settings.limits.message_bytes).await?;
        let server = link.client.server_info();
        let too_old =
            format!("the broker is nats-server {}, and a cluster needs 2.10 or newer", server.version);
        ensure!(link.client.is_server_compatible(2, 10, 0), Fatal(too_old));
        let replicas = settings.cluster.replicas.unwrap_or(if server.cluster.is_some() { 3 } else { 1 });
        let (jetstream, name) = (&link.jetstream, |what| link.subjects.name(what));
        let bucket = match jetstream.get_key_value(name("cluster")).await {
            Ok(bucket) => bucket,
            Err(_) => {
                let config =
                    kv::Config { bucket: name("cluster"), num_replicas: replicas, ..Default::default() };
                jetstream.create_key_value(config).await.context(NO_BUCKET)?
            }
        };
        let snapshots = match jetstream.get_object_store(name("snapshots")).await {
            Ok(snapshots) => snapshots,
            Err(_) => {
                let (bucket, num_replicas) = (name("snapshots"), replicas);
                let config = object_store::Config { bucket, num_replicas, ..Default::default() };
                jetstream.create_object_store(config).await.context("cannot create the object store")?
            }
        };
        let commons = Self { link, settings, snapshots, bucket, replicas };
        commons.stream("percept").await?;
        commons.stream("event").await?;
        Ok(commons.into())
    }

    /// One of the two public streams. What is still as a single daemon makes it is changed to suit.
    pub async fn stream(&self, kind: &str) -> Result<Stream> {
        let suit = |config: stream::Config| stream::Config {
            num_replicas: if config.num_replicas > 1 { config.num_replicas } else { self.replicas },
            duplicate_window: if kind == "event" { DUPLICATE_WINDOW } else { config.duplicate_window },
            ..config
        };
        // A new one is replicated from the start, so that nothing it acknowledges has only one copy.
        let stream = self.link.stream_with(kind, self.settings.limits.message_bytes, suit).await?;
        let config = suit(stream.cached_info().config.clone());
        if config != stream.cached_info().config {
            self.link.jetstream.update_stream(config).await.context("cannot replicate a stream")?;
        }
        Ok(stream)
    }

    pub async fn journal(&self) -> Result<Stream> {
        let stream = self.link.check_stream("journal", self.settings.limits.message_bytes).await?;
        Ok(stream.ok_or_else(|| self.lost("the journal's stream is gone"))?)
    }

    /// Asks the bucket's leader, since a follower may be far behind.
    async fn get(&self, key: &str) -> Result<Option<Stored>> {
        self.link.last_in(&self.bucket.stream_name, &format!("{}{key}", self.bucket.prefix)).await
    }

    /// When the table was last written, in the broker's nanoseconds.
    pub async fn table_stamp(&self) -> Result<i64> {
        Ok(self.get("table").await?.map_or(0, |stored| stored.nanos))
    }

    /// With its revision. `None` until the cluster is founded.
    pub async fn find_table(&self) -> Result<Option<(Table, u64)>> {
        let Some(Stored { body: json, seq: revision, .. }) = self.get("table").await? else {
            return Ok(None);
        };
        Ok(Some((serde_json::from_slice(&json).map_err(|_| self.lost("its table is damaged"))?, revision)))
    }

    pub async fn table(&self) -> Result<Table> {
        Ok(self.find_table().await?.context("the cluster's table is gone")?.0)
    }

    /// A table for a new cluster. This makes its journal too.
    pub async fn blank_table(&self) -> Result<Table> {
        let config = stream::Config {
            name: self.link.subjects.stream("journal"),
            subjects: vec![self.link.subjects.of("journal", ">")],
            discard: DiscardPolicy::New,
            num_replicas: self.replicas,
            ..Default::default()
        };
        let journal =
            self.link.jetstream.get_or_create_stream(config).await.context("cannot create the journal")?;
        let is_used = journal.cached_info().state.last_sequence > 0;
        ensure!(!is_used || self.find_table().await?.is_some(), self.lost("it has a journal and no table"));
        let partitions = vec![Partition::default(); self.settings.cluster.partitions.get().into()];
        Ok(Table { id: crate::store::new_id(), partitions, ..Table::default() })
    }

    /// Says whether the table was still at this revision. 0 founds the cluster.
    pub async fn put_table(&self, table: &Table, revision: u64) -> Result<bool> {
        match self.bucket.update("table", serde_json::to_vec(table)?.into(), revision).await {
            Err(error) if error.kind() == UpdateErrorKind::WrongLastRevision => Ok(false),
            written => Ok(written.map(|_| true)?),
        }
    }

    /// Changes the table, and tries again for as long as others get there first.
    pub async fn amend<T>(&self, mut change: impl FnMut(&mut Table) -> T) -> Result<(Table, T)> {
        loop {
            let (mut table, revision) = self.find_table().await?.context("the cluster's table is gone")?;
            let result = change(&mut table);
            if self.put_table(&table, revision).await? {
                return Ok((table, result));
            }
        }
    }

    /// The shared policy, with its revision.
    pub async fn policy(&self) -> Result<(Policy, u64)> {
        let Stored { body: json, seq: revision, .. } =
            self.get("policy").await?.context("the cluster has no policy")?;
        let sources: [Source; 3] = serde_json::from_slice(&json)?;
        let unreadable =
            |errors| Fatal(format!("this intentd cannot read the cluster's policy: upgrade it\n{errors}"));
        Ok((Policy::read(&sources).map_err(unreadable)?, revision))
    }

    /// Makes this node's files the policy of all. Returns the table that says so, and the policy's revision.
    pub async fn share_policy(&self, policy: &Policy) -> Result<(Table, u64)> {
        let revision = self.bucket.put("policy", serde_json::to_vec(&policy.sources)?.into()).await?;
        let (table, ()) = self.amend(|table| table.policy = table.policy.max(revision)).await?;
        Ok((table, revision))
    }

    /// What to do before a backup can be imported.
    pub fn how_to_start_again(&self) -> String {
        let [bucket, objects] = ["cluster", "snapshots"].map(|what| self.link.subjects.name(what));
        format!(
            "stop the nodes, and delete the streams KV_{bucket}, OBJ_{objects} and {}",
            self.link.subjects.stream("journal")
        )
    }

    pub fn lost(&self, what: &str) -> Fatal {
        Fatal(format!(
            "the broker has lost part of the cluster's state: {what}. To start again from a backup, {}, and run \
             `intentd cluster import`",
            self.how_to_start_again()
        ))
    }
}
