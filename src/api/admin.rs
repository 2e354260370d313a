//! The requests that are about the daemon, and not about one user.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mind::page::Items;
use crate::mind::terms::{Id, Object, UserId};
use crate::mind::values::policy::Policy;
use crate::time::Timestamp;

pub enum Admin {
    Status(GetStatus),
    Cluster(GetCluster),
    Users(ListUsers),
    Reload(Reload),
    Backup(Backup),
    Rejected(ListRejected),
    Resend(Resend),
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetStatus {}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub ready: bool,
    pub version: String,
    pub epoch: u64,
    /// Percepts from the stream that were committed since the start, whatever their outcome. A cluster
    /// counts from its founding.
    pub percepts_processed: u64,
    /// Percepts that were in the stream when this request arrived, and are not yet committed.
    pub percept_lag: u64,
    /// Events that are committed, and not yet stored in their stream.
    pub outbox_pending: u64,
    /// Erasures and ephemeral percepts whose messages have yet to leave the streams.
    pub deletions_pending: u64,
    pub minds_in_memory: u64,
    /// Only in a cluster. There `ready` means that all of them are being served, and the counts cover those that are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetCluster {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Cluster {
    pub members: Vec<NodeStatus>,
    pub partitions: Vec<PartitionStatus>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct NodeStatus {
    pub node: String,
    /// How many it holds.
    pub partitions: usize,
    /// It is the one that publishes the events of all.
    pub publishes: bool,
}

/// The counts are those of `admin.status`, and null while the partition is not being served.
#[derive(Debug, Serialize, JsonSchema)]
pub struct PartitionStatus {
    pub partition: usize,
    pub node: Option<String>,
    pub serving: bool,
    pub percepts_processed: Option<u64>,
    pub percept_lag: Option<u64>,
    pub outbox_pending: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListUsers {
    /// The default is 1,000.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<UserId>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Users {
    /// In the order of their ids.
    pub users: Items<User>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct User {
    pub user_id: UserId,
    pub open_goals: u64,
    pub epoch: u64,
    /// The `userseq` of their last event.
    pub seq: u64,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reload {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Reloaded {
    /// False if the files were as before.
    pub changed: bool,
    pub rails: usize,
    pub defaults: usize,
}

impl Reloaded {
    pub fn new(policy: &Policy, changed: bool) -> Self {
        Self { changed, rails: policy.rails.len(), defaults: policy.defaults.len() }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backup {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BackedUp {
    /// In `store.backup_dir`, on the machine of the daemon that answered.
    pub path: std::path::PathBuf,
    pub bytes: u64,
    /// In a cluster, the node that answered.
    pub node: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListRejected {
    /// Only this user's. Percepts that named no valid user are under `_`.
    pub user_id: Option<UserId>,
    /// The default is 100.
    pub limit: Option<usize>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Rejected {
    /// Oldest first, as far back as the event stream goes.
    pub rejected: Items<Rejection>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Rejection {
    /// Its place in the percept stream.
    pub stream_seq: u64,
    pub time: Timestamp,
    pub user_id: UserId,
    pub error: String,
    pub field: Option<String>,
    /// Null if it has left the stream.
    pub subject: Option<String>,
    /// The message as text. Null if it has left the stream, or is too large for a reply.
    pub percept: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resend {
    /// The percept's place in its stream.
    pub stream_seq: u64,
    /// A mended percept, to be sent on the same subject in its place.
    pub percept: Option<Object>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Resent {
    /// The new message's place in the stream.
    pub stream_seq: u64,
}
