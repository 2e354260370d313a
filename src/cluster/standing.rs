//! What the parts of one node know of the cluster and of each other.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::table::{Generation, Place, Table};
use crate::engine::Engine;
use crate::mind::rules::Rules;

pub struct Standing {
    /// Until then, no other node can have taken what this one holds.
    pub lease: watch::Sender<Instant>,
    pub rules: watch::Sender<Arc<Rules>>,
    pub generation: watch::Sender<Generation>,
    /// The last record of the journal whose events are all published.
    pub published: watch::Sender<u64>,
    /// How far this node's publisher has come, and in which generation.
    pub to_record: Mutex<Option<(u64, Place)>>,
    /// By partition, those that this node is serving.
    pub engines: watch::Sender<Vec<Option<Engine>>>,
}

impl Standing {
    pub fn new(table: &Table, rules: Rules) -> Self {
        Self {
            lease: watch::Sender::new(Instant::now()),
            rules: watch::Sender::new(rules.into()),
            generation: watch::Sender::new(table.generation),
            published: watch::Sender::new(0),
            to_record: Mutex::default(),
            engines: watch::Sender::new(vec![None; table.partitions.len()]),
        }
    }

    pub fn partitions(&self) -> usize {
        self.engines.borrow().len()
    }

    pub fn has_lease(&self) -> bool {
        Instant::now() < *self.lease.borrow()
    }

    pub async fn leased(&self) {
        // The sender is in `self`, so the wait cannot fail.
        _ = self.lease.subscribe().wait_for(|until| Instant::now() < *until).await;
    }

    pub fn serving(&self) -> Vec<Engine> {
        self.engines.borrow().iter().flatten().cloned().collect()
    }

    /// The policy may have changed while the engine was starting.
    pub fn set_engine(&self, partition: usize, engine: Option<Engine>) {
        engine.iter().for_each(|engine| _ = engine.set_policy(self.rules.borrow().policy.clone()));
        self.engines.send_modify(|engines| engines[partition] = engine);
    }

    pub fn set_rules(&self, rules: Rules) {
        self.serving().iter().for_each(|engine| _ = engine.set_policy(rules.policy.clone()));
        self.rules.send_replace(rules.into());
    }
}
