//! One thread applies every input, and one commits. Replies, events and what queries see are all
//! released after the commit, and never before.

mod applier;
mod machine;
mod outbox;
mod reader;
mod residents;
mod resume;
mod writer;

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};

use self::applier::Applier;
pub use self::machine::{Clock, Machine};
pub use self::outbox::Outbox;
use self::residents::Views;
pub use self::resume::{Resumption, StreamEnd};
pub use self::writer::Row;
use self::writer::Writer;
use crate::api::Ask;
use crate::api::intake::Arrival;
use crate::api::{Order, Reply};
use crate::mind::rules::Rules;
use crate::mind::terms::UserId;
use crate::mind::values::policy::Policy;
use crate::settings;
use crate::store::{Chore, Cursor, Epoch, Journal, Progress, RowKey, Store};
use crate::time::Timestamp;

/// How many percepts may wait to be applied, which is also how many a command can be behind.
const PERCEPTS_QUEUED: usize = 2048;

/// A large percept counts as one for each of this many bytes.
const BYTES_PER_PERCEPT: usize = 8192;

/// How many questions may wait for an advisor. More are dropped.
const ASKS_QUEUED: usize = 1024;
const MIB: usize = 1 << 20;

enum Input {
    Percepts(Delivery, OwnedSemaphorePermit),
    Order(Box<Order>, oneshot::Sender<Reply>),
    /// Someone is reading this mind from disk, and may again.
    Load(UserId, Option<OwnedSemaphorePermit>),
    BeginEpoch {
        above: u64,
        stream_seq: u64,
        followed: Vec<UserId>,
        generation: u64,
    },
    /// Signals once all that came before it is committed.
    Barrier(oneshot::Sender<()>),
    /// Has the batch committed even if nothing changed.
    Mark,
    StartTimers,
    Rules(Arc<Rules>),
    ChoresDone {
        queue: usize,
        before: u64,
    },
    /// The writer is free.
    Nudge,
    Stop,
}

/// A run of messages from the percept stream.
pub struct Delivery {
    /// Each with the time the broker received it, in nanoseconds.
    pub arrivals: Vec<(Arrival, i64)>,
    pub bytes: usize,
    /// Where the stream stands after them.
    pub cursor: Cursor,
    /// No percept that the broker received up to this time is still to come.
    pub complete_until: Timestamp,
}

/// Where the engine stood at its last commit.
#[derive(Clone, Debug)]
pub struct Position {
    pub cursor: Cursor,
    pub epoch: Epoch,
    /// Since the store was made.
    pub percepts: u64,
    pub generation: u64,
    pub chores: [Range<u64>; Chore::QUEUES],
    pub erased_before: u64,
    pub restored: bool,
}

impl Position {
    fn new(progress: &Progress) -> Self {
        let Progress { cursor, epoch, percepts, generation, erased_before, restored, .. } = *progress;
        Self { cursor, epoch, percepts, generation, chores: progress.chores.clone(), erased_before, restored }
    }

    pub fn deletions_pending(&self) -> u64 {
        self.chores.iter().map(|waiting| waiting.end - waiting.start).sum()
    }
}

/// What the two threads and everyone else share.
struct Shared {
    store: Arc<Store>,
    clock: Arc<dyn Clock>,
    rules: Mutex<Arc<Rules>>,
    views: Views,
    /// The users of the batch that is being replicated, whose events may be out before their views are.
    in_flight: Mutex<foldhash::HashSet<UserId>>,
    outbox: Outbox,
    position: Mutex<Position>,
    /// Signalled when the chores change.
    chores: watch::Sender<()>,
    asks: (tokio::sync::mpsc::Sender<Ask>, tokio::sync::Mutex<tokio::sync::mpsc::Receiver<Ask>>),
}

#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    inputs: mpsc::Sender<Input>,
    room: Arc<Semaphore>,
}

const STOPPED: &str = "the writer has stopped";

impl Engine {
    /// Recovers the store. Nothing moves until the machine does. `seed` is for the ids of goals.
    pub fn new(
        store: Arc<Store>,
        settings: &settings::Store,
        rules: Arc<Rules>,
        clock: Arc<dyn Clock>,
        seed: u128,
    ) -> Result<(Self, Machine)> {
        let (journal, batch) = Journal::open(store.clone(), settings.checkpoint_mib.bytes())?;
        let progress = batch.read(|rows| rows.progress())?;
        let (asks, to_ask) = tokio::sync::mpsc::channel(ASKS_QUEUED);
        let shared = Arc::new(Shared {
            outbox: Outbox::new(store.clone(), batch.next_event(), progress.published),
            store,
            clock,
            rules: Mutex::new(rules),
            chores: watch::Sender::new(()),
            asks: (asks, to_ask.into()),
            views: Views::default(),
            in_flight: Mutex::default(),
            position: Mutex::new(Position::new(&progress)),
        });
        let writer = Writer::new(shared.clone(), journal, settings.keep_published.duration());
        let applier = Applier::new(shared.clone(), batch, progress, settings.clone(), seed);
        let queue = mpsc::channel();
        let engine = Self { shared, inputs: queue.0.clone(), room: Semaphore::new(PERCEPTS_QUEUED).into() };
        Ok((engine, Machine { applier, writer, queue, sealed: None }))
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.shared.rules.lock().clone()
    }

    /// Puts a policy in force, and says whether it is a new one. No mind is used again before that has
    /// judged it.
    pub fn set_policy(&self, policy: Arc<Policy>) -> bool {
        let mut rules = self.shared.rules.lock();
        let changed = rules.policy.fingerprint != policy.fingerprint;
        *rules = Arc::new(Rules { policy, ..Rules::clone(&rules) });
        _ = self.inputs.send(Input::Rules(rules.clone()));
        changed
    }

    /// Waits for chores in a queue, and returns the first few with the number of the first.
    pub async fn chores(&self, queue: usize, most: u64) -> Result<(u64, Vec<Chore>)> {
        let first = self.when_chores(queue, |waiting| !waiting.is_empty()).await.start;
        Ok((first, self.shared.store.snapshot_of_chores().rows().chores(queue, first, most)?))
    }

    /// Waits until the numbers of the chores in a queue meet a condition.
    pub async fn when_chores(&self, queue: usize, condition: impl Fn(&Range<u64>) -> bool) -> Range<u64> {
        let waiting = || self.position().chores[queue].clone();
        // The sender is in `self`, so the wait cannot fail.
        _ = self.shared.chores.subscribe().wait_for(|()| condition(&waiting())).await;
        waiting()
    }

    pub async fn finish_chores(&self, queue: usize, before: u64) -> Result<()> {
        _ = self.inputs.send(Input::ChoresDone { queue, before });
        self.flush().await
    }

    /// Waits for a mind to have a question for an advisor.
    pub async fn next_ask(&self) -> Option<Ask> {
        self.shared.asks.1.lock().await.recv().await
    }

    pub fn outbox(&self) -> &Outbox {
        &self.shared.outbox
    }

    pub fn store_id(&self) -> u64 {
        self.shared.store.id()
    }

    pub fn store_bytes(&self) -> u64 {
        self.shared.store.bytes()
    }

    pub fn position(&self) -> Position {
        self.shared.position.lock().clone()
    }

    pub fn minds_in_memory(&self) -> usize {
        self.shared.views.len()
    }

    /// Waits while the writer or the outbox is behind. Percepts are safest left in their stream.
    pub async fn deliver(&self, delivery: Delivery) -> Result<()> {
        self.outbox().room().await;
        let weight = delivery.arrivals.len().max(delivery.bytes / BYTES_PER_PERCEPT).min(PERCEPTS_QUEUED);
        let permit = self.room.clone().acquire_many_owned(weight as u32).await?;
        self.inputs.send(Input::Percepts(delivery, permit)).ok().context(STOPPED)
    }

    /// Queues a command. The reply comes once it is durable, or never if the writer stops first.
    pub fn order(&self, order: Order) -> oneshot::Receiver<Reply> {
        let (reply, replied) = oneshot::channel();
        _ = self.inputs.send(Input::Order(Box::new(order), reply));
        replied
    }

    /// Writes all that is committed into a new file. It takes as long as the disk does, and delays nobody.
    pub fn back_up(&self, path: &Path) -> Result<RowKey> {
        let snapshot = self.shared.store.snapshot();
        snapshot.save(path).map(|()| snapshot.last_row)
    }

    /// Checks all that is committed.
    pub fn verify(&self) -> Result<crate::store::Census> {
        self.shared.store.verify()
    }

    /// Waits until all that is queued is committed.
    pub async fn flush(&self) -> Result<()> {
        let (barrier, passed) = oneshot::channel();
        _ = self.inputs.send(Input::Barrier(barrier));
        passed.await.context(STOPPED)
    }

    /// Adds a row to the journal, whether or not anything has changed.
    pub async fn mark(&self) -> Result<()> {
        _ = self.inputs.send(Input::Mark);
        self.flush().await
    }

    /// Until this is called the engine makes no event of its own accord, so that the store can be
    /// compared with the event stream first.
    pub fn start_timers(&self) {
        _ = self.inputs.send(Input::StartTimers);
    }

    /// The writer commits what is queued, and ends.
    pub fn stop(&self) {
        _ = self.inputs.send(Input::Stop);
    }
}
