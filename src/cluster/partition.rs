//! One partition, from the moment this node holds it until it lets go.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use async_nats::Message;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::spawn_blocking;

use super::commons::Commons;
use super::copies::on_disk;
use super::journal::Appender;
use super::standing::Standing;
use crate::api::Request;
use crate::bus::consultant::Consultant;
use crate::bus::desk::EngineDesk;
use crate::bus::janitor::Janitor;
use crate::bus::service::{Answer, Desk, Service};
use crate::bus::shares::Share;
use crate::bus::{Link, Retry};
use crate::engine::{Engine, Row};
use crate::mind::refusal::Code;
use crate::store::{Published, RowKey};

/// How long a handover waits for the requests in progress.
const GRACE: Duration = Duration::from_secs(2);
const UPKEEP_EVERY: Duration = Duration::from_secs(1);

pub struct Partition {
    pub number: usize,
    pub commons: Arc<Commons>,
    /// For requests, which must not queue behind the journal.
    pub requests: Link,
    pub dir: PathBuf,
    pub standing: Arc<Standing>,
}

/// What this holder has written to the journal.
#[derive(Default)]
struct Written {
    /// The records whose events are not known to be published.
    unpublished: VecDeque<RowKey>,
    bytes_since_snapshot: usize,
}

/// However the partition ends, its engine does too.
struct Running<'a>(Engine, &'a Partition);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.1.standing.set_engine(self.1.number, None);
        self.0.stop();
    }
}

impl Partition {
    /// An error that is not fatal ends only this node's hold on the partition.
    pub async fn run(self, mut handover: watch::Receiver<bool>) -> Result<()> {
        let settings = &self.commons.settings;
        let share = settings.store.share_of_one_in(settings.cluster.partitions.get().into());
        let (store, last) = self.commons.copy(self.number, &self.dir, share.cache_mib.bytes()).await?;
        let rules = self.standing.rules.borrow().clone();
        let (clock, seed) = (Arc::new(Instant::now()), uuid::Uuid::new_v4().as_u128());
        let started = spawn_blocking(move || Engine::new(store, &share, rules, clock, seed)).await?;
        let (engine, mut machine) = on_disk(&self.dir, started)?;
        let (rows, to_append) = mpsc::channel(1);
        machine.replicate(move |row| {
            let (landed, place) = oneshot::channel();
            _ = rows.blocking_send((row, landed));
            place.blocking_recv().context(Released)
        });
        let (mut ended, running) = (machine.spawn()?, Running(engine.clone(), &self));
        let written = Mutex::default();
        let appender = Appender { link: self.commons.link.clone(), partition: self.number, last };
        let serve = async {
            engine.mark().await?;
            self.catch_up_with_cluster(&engine).await?;
            engine.start_timers();
            let desk = EngineDesk::new(self.requests.clone(), engine.clone(), settings.clone(), 0);
            let desk = Leased(desk.into(), self.standing.clone());
            let mut service =
                Service::subscribe_to_partition(self.requests.clone(), desk, self.number).await?;
            self.standing.set_engine(self.number, Some(engine.clone()));
            tracing::info!("serving");
            let janitor = Janitor { link: self.commons.link.clone(), engine: engine.clone() };
            let advisor = settings.advisor.clone();
            let consultant =
                Consultant { link: self.requests.clone(), engine: engine.clone(), settings: advisor };
            tokio::select! {
                _ = handover.wait_for(|is_due| *is_due) => {}
                () = service.run() => bail!("the broker closed the service's connection"),
                Err(error) = self.follow_cluster(&engine, &written) => return Err(error),
                Err(error) = self.take_snapshots(&engine, &written) => return Err(error),
                Err(error) = janitor.run(|| self.forget_the_past(&engine)) => return Err(error),
                Err(error) = consultant.run() => return Err(error),
            }
            _ = tokio::time::timeout(GRACE, service.finish()).await;
            drop(running);
            std::future::pending().await
        };
        tokio::select! {
            biased;
            Err(error) = self.append(appender, to_append, &written) => Err(error),
            end = &mut ended => match end? {
                Err(error) if error.is::<Released>() => Err(error),
                end => on_disk(&self.dir, end),
            },
            error = serve => error,
        }
    }

    async fn append(
        &self,
        mut appender: Appender,
        mut rows: mpsc::Receiver<(Row, oneshot::Sender<u64>)>,
        written: &Mutex<Written>,
    ) -> Result<()> {
        while let Some((row, landed)) = rows.recv().await {
            // This is for the next holder's sake, whose first write would otherwise have to race with ours.
            self.standing.leased().await;
            let (bytes, next_event) = (row.bytes.len(), row.next_event);
            let seq = appender.append(row).await?;
            let written = &mut *written.lock();
            written.unpublished.push_back(RowKey { next_event, row: seq });
            written.bytes_since_snapshot += bytes;
            _ = landed.send(seq);
        }
        Ok(())
    }

    async fn catch_up_with_cluster(&self, engine: &Engine) -> Result<()> {
        let (generation, position) = (*self.standing.generation.borrow(), engine.position());
        if position.restored || position.generation < generation.number {
            let (users, partitions) = (self.commons.link.followed_users().await?, self.standing.partitions());
            let ours =
                users.into_iter().filter(|user| crate::store::partition_of(user, partitions) == self.number);
            engine.begin_generation(generation.number, generation.above, ours.collect()).await?;
        }
        Ok(())
    }

    /// Tells the engine of each new generation, and how far its events are published.
    async fn follow_cluster(&self, engine: &Engine, written: &Mutex<Written>) -> Result<!> {
        let (mut published, mut generation) =
            (self.standing.published.subscribe(), self.standing.generation.subscribe());
        loop {
            self.catch_up_with_cluster(engine).await?;
            let (through, outbox) = (*published.borrow_and_update(), engine.outbox());
            while let Some(key) = written.lock().unpublished.pop_front_if(|key| key.row <= through) {
                outbox.set_published(Published {
                    event: outbox.published().event.max(key.next_event - 1),
                    stream_seq: 0,
                });
            }
            tokio::select! {
                _ = published.changed() => {}
                _ = generation.changed() => {}
            }
        }
    }

    /// Bounds what a new holder has to replay, and what the journal has to keep.
    async fn take_snapshots(&self, engine: &Engine, written: &Mutex<Written>) -> Result<!> {
        let (settings, mut retry) = (&self.commons.settings, Retry::new("cannot take a snapshot"));
        // The last holder's journal counts as ours, or frequent handovers would put a snapshot off for ever.
        let table = self.commons.table().await?;
        let from = table.partitions[self.number].snapshot;
        let mut to_trim: VecDeque<_> = from.map(|record| (Instant::now(), record)).into_iter().collect();
        written.lock().bytes_since_snapshot += settings.cluster.snapshot_mib.bytes() / 2;
        loop {
            tokio::time::sleep(UPKEEP_EVERY).await;
            let upkeep = async {
                // A large store is written out more rarely, so that the cost of snapshots stays in proportion.
                let due = settings.cluster.snapshot_mib.bytes() * (1 + (engine.store_bytes() >> 27) as usize);
                let bytes = written.lock().bytes_since_snapshot;
                if bytes >= due {
                    let record = self.snapshot(engine, "snapshot").await?;
                    to_trim.push_back((Instant::now(), record));
                    written.lock().bytes_since_snapshot -= bytes;
                }
                // Events stay for a while after they are published, in case the broker loses them.
                if let Some((_, record)) =
                    to_trim.pop_front_if(|(at, _)| at.elapsed() >= settings.store.keep_published.duration())
                {
                    self.commons.trim(self.number, record).await?;
                }
                Ok(())
            };
            if let Err(error) = upkeep.await {
                retry.after(error).await?;
            }
        }
    }

    /// After an erasure, neither the journal nor a snapshot may hold what came before it.
    async fn forget_the_past(&self, engine: &Engine) -> Result<()> {
        engine.mark().await?;
        self.commons.trim(self.number, self.snapshot(engine, "erasure").await?).await
    }

    /// Returns the record that it reflects.
    async fn snapshot(&self, engine: &Engine, scratch: &str) -> Result<u64> {
        let (path, engine) = (self.dir.join(scratch), engine.clone());
        let (record, path) = spawn_blocking(move || engine.back_up(&path).map(|it| (it.row, path))).await??;
        self.commons.upload(self.number, record, &path).await?;
        self.commons.adopt(self.number, record).await.map(|()| record)
    }
}

#[derive(Debug)]
struct Released;

impl std::fmt::Display for Released {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("this node has let go of the partition")
    }
}

/// A request is taken only while the lease holds. No other node can have moved on before then, and the
/// journal refuses a commit that comes too late.
struct Leased(Arc<EngineDesk>, Arc<Standing>);

impl Desk for Leased {
    async fn take(self: &Arc<Self>, request: Request<'_>, message: &Message, share: &Arc<Share>) -> Answer {
        if !self.1.has_lease() {
            let problem = "this user's node has lost touch with the cluster: try again shortly";
            return Answer::Now(Err(Code::Unavailable.because(problem).into()));
        }
        self.0.take(request, message, share).await
    }
}
