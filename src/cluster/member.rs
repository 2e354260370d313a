//! Renews a node's leases, and starts and stops what they entitle it to run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::commons::Commons;
use super::partition::Partition;
use super::standing::Standing;
use super::table::{Presence, Silences, Table};
use crate::bus::{Fatal, Link, Retry};
use crate::mind::rules::Rules;

/// A lease is renewed this many times before it would run out.
const BEATS_PER_LEASE: u32 = 12;

/// The holder counts on this share of its lease, since no two clocks run at quite the same rate.
const TRUSTED: f64 = 0.9;

/// The copy of a partition is kept this long after the partition has gone, in case it comes back.
const KEEP_COPY: Duration = Duration::from_secs(30);

pub struct Member {
    pub name: String,
    pub commons: Arc<Commons>,
    pub requests: Link,
    /// Holds a folder for each partition.
    pub dir: PathBuf,
    pub standing: Arc<Standing>,
    /// Whether it is this node's turn to lead.
    pub leads: watch::Sender<bool>,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    presence: Presence,
    silences: Silences,
    holds: BTreeMap<usize, Hold>,
    /// It has stopped these, and has yet to say so.
    stopped: BTreeSet<usize>,
    last_held: BTreeMap<usize, Instant>,
    /// The beats of another process under this name.
    namesake: BTreeSet<u64>,
}

impl State {
    /// Stops every partition at once. What it has answered is in the journal.
    pub fn let_go(&mut self) {
        self.holds.clear();
    }
}

struct Hold {
    task: JoinHandle<Result<()>>,
    handover: watch::Sender<bool>,
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Member {
    /// Returns once `leave` is true and it has handed all its partitions over.
    pub async fn run(&mut self, leave: &watch::Receiver<bool>) -> Result<()> {
        let lease = self.commons.settings.cluster.lease.duration();
        let mut retry = Retry::new("cannot renew the leases");
        self.state.presence.instance = crate::store::new_id();
        loop {
            self.state.presence.leaving = *leave.borrow();
            self.reap()?;
            match tokio::time::timeout(lease / 3, self.renew(lease))
                .await
                .unwrap_or_else(|late| Err(late.into()))
            {
                Ok(()) if self.state.presence.leaving && self.state.holds.is_empty() => return Ok(()),
                Ok(()) => {}
                Err(error) => {
                    // The others may have been just as unable to write.
                    self.state.silences = Silences::default();
                    retry.made_progress();
                    retry.after(error).await?;
                }
            }
            // Handovers take several renewals, so they come faster then.
            let is_moving = self.state.holds.values().any(|hold| *hold.handover.borrow());
            tokio::time::sleep(lease / BEATS_PER_LEASE / if is_moving { 8 } else { 1 }).await;
        }
    }

    /// Takes this node out of the table, so that nobody waits for its lease to run out.
    pub async fn resign(&self) -> Result<()> {
        let remove = |table: &mut Table| {
            if table.nodes.get(&self.name).is_some_and(|it| it.instance == self.state.presence.instance) {
                record_progress(table, &self.name, &self.standing);
                table.remove(&self.name);
            }
        };
        self.commons.amend(remove).await.map(drop)
    }

    fn reap(&mut self) -> Result<()> {
        for (partition, mut hold) in self.state.holds.extract_if(.., |_, hold| hold.task.is_finished()) {
            match (&mut hold.task).now_or_never().transpose()?.unwrap_or(Ok(())) {
                Ok(()) => tracing::info!(partition, "handed over"),
                Err(error) if error.is::<Fatal>() => return Err(error),
                Err(error) => tracing::warn!(partition, "let go of a partition: {error:#}"),
            }
            self.state.stopped.insert(partition);
        }
        Ok(())
    }

    async fn renew(&mut self, lease: Duration) -> Result<()> {
        let (start, Self { name, state, standing, commons, leads, .. }) = (Instant::now(), &mut *self);
        state.presence.beat += 1;
        let revise = |table: &mut Table| {
            let before = table.nodes.get(name).copied();
            if before.is_some_and(|it| it.instance == state.presence.instance) {
                table.nodes.insert(name.clone(), state.presence);
            } else {
                // Others may have held its partitions since, so nothing that it runs is current.
                state.let_go();
                leads.send_replace(false);
                *standing.to_record.lock() = None;
                state.namesake.extend(before.map(|it| it.beat));
            }
            table.evict_silent(&mut state.silences, Instant::now(), lease);
            if table.nodes.entry(name.clone()).or_insert(state.presence).instance != state.presence.instance {
                return None;
            }
            record_progress(table, name, standing);
            // A reload may have been cut short after storing its policy.
            table.policy = table.policy.max(state.presence.policy);
            let released: Vec<usize> = table.held_by(name).filter(|at| state.stopped.contains(at)).collect();
            released.into_iter().for_each(|at| table.partitions[at].holder = None);
            Some(table.balance(name))
        };
        let (table, surplus) = commons.amend(revise).await?;
        let taken = format!("another node is called {}: give each its own --node", self.name);
        ensure!(self.state.namesake.len() <= 2, Fatal(taken));
        self.leads.send_if_modified(|leads| {
            let now = surplus.is_some() && table.lead.as_ref() == Some(&self.name);
            std::mem::replace(leads, now) != now
        });
        let Some(surplus) = surplus else { return Ok(()) };
        self.state.stopped.clear();
        if table.policy > self.state.presence.policy {
            let (policy, revision) = self.commons.policy().await?;
            ensure!(revision >= table.policy, "the policy has yet to arrive");
            let rules = Rules { policy: policy.into(), ..Rules::clone(&self.standing.rules.borrow()) };
            self.standing.set_rules(rules);
            self.state.presence.policy = revision;
        }
        self.standing.generation.send_if_modified(|it| std::mem::replace(it, table.generation) != *it);
        self.standing.lease.send_replace(start + lease.mul_f64(TRUSTED));
        self.follow(&table, &surplus);
        Ok(())
    }

    fn follow(&mut self, table: &Table, surplus: &[usize]) {
        for (number, partition) in table.partitions.iter().enumerate() {
            let dir = self.dir.join(number.to_string());
            let last_held = self.state.last_held.entry(number).or_insert_with(Instant::now);
            if partition.holder.as_ref() != Some(&self.name) {
                // It would keep what its new holder has erased.
                if last_held.elapsed() >= KEEP_COPY && dir.exists() {
                    _ = std::fs::remove_dir_all(dir);
                }
                continue;
            }
            *last_held = Instant::now();
            let hold = self.state.holds.entry(number).or_insert_with(|| {
                let (handover, is_due) = watch::channel(false);
                let (commons, requests, standing) =
                    (self.commons.clone(), self.requests.clone(), self.standing.clone());
                let run = Partition { number, commons, requests, dir, standing }.run(is_due);
                // At this level, it is in every line that the partition logs, whatever log.level is.
                Hold {
                    task: tokio::spawn(run.instrument(tracing::error_span!("partition", number))),
                    handover,
                }
            });
            if surplus.contains(&number) {
                hold.handover.send_replace(true);
            }
        }
    }
}

fn record_progress(table: &mut Table, name: &str, standing: &Standing) {
    let progress = standing.to_record.lock().filter(|(generation, _)| *generation == table.generation.number);
    if let Some((_, place)) = progress.filter(|_| table.lead.as_deref() == Some(name)) {
        table.published = place;
    }
}
