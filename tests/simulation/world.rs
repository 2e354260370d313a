//! All that is around the engine: a broker, users, a clock and a disk, moved by one seed.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use intentd::api::envelope::EventId;
use intentd::api::intake::Arrival;
use intentd::api::{Call, Reply, Request};
use intentd::engine::{Clock, Delivery, Engine, Machine, Resumption, StreamEnd};
use intentd::mind::rules::Rules;
use intentd::settings::{Mebibytes, Settings};
use intentd::store::{Cursor, Published, Store};
use intentd::time::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::disk::Disk;
use crate::ledger::Ledger;

const USERS: usize = 3;
/// The broker may lose the events that it took within this time.
const SYNC_INTERVAL: Duration = Duration::from_secs(20);

static DEFAULTS: LazyLock<(Settings, Arc<Rules>)> = LazyLock::new(|| {
    let flags = [("store.keep_published", "40s".into()), ("store.remember_ids", "1d".into())];
    let settings = Settings::load(None, [], &flags).unwrap();
    let rules = settings.rules().unwrap().into();
    (settings, rules)
});

/// Ways to break the promise, which the checker has to notice.
#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    /// Effects are released before their commit is durable.
    NoSync,
    /// A percept is acknowledged once it is delivered.
    AckBeforeCommit,
    /// Publishing goes on from where the store thinks it was.
    IgnoreTail,
}

struct Time(Mutex<(Timestamp, Duration)>);

impl Clock for Time {
    fn wall(&self) -> Timestamp {
        self.0.lock().0
    }

    fn uptime(&self) -> Duration {
        self.0.lock().1
    }
}

struct Daemon {
    engine: Engine,
    machine: Machine,
}

/// A command that has not been answered.
struct Order {
    user: usize,
    name: &'static str,
    body: Value,
    reply: oneshot::Receiver<Reply>,
}

pub struct World {
    pub disk: Disk,
    random: fastrand::Rng,
    bug: Option<Bug>,
    time: Arc<Time>,
    ledgers: Vec<Ledger>,
    /// Each with its user, and when the broker received it.
    percepts: Vec<(usize, Value, i64)>,
    delivered: usize,
    /// Each with the time at which it was stored.
    pub events: Vec<(Value, Duration)>,
    orders: Vec<Order>,
    daemon: Option<Daemon>,
    pub crashes: u32,
}

impl World {
    pub fn new(seed: u64, bug: Option<Bug>) -> Self {
        let (mut random, disk) = (fastrand::Rng::with_seed(seed), Disk::default());
        drop(Store::in_backend(disk.clone(), seed).unwrap());
        if bug == Some(Bug::NoSync) {
            disk.ignore_syncs();
        }
        Self {
            disk,
            ledgers: (0..USERS).map(|user| Ledger::new(format!("u{user}"), random.u64(..))).collect(),
            random,
            bug,
            time: Time(Mutex::new((Timestamp::from_millis(1_800_000_000_000), Duration::ZERO))).into(),
            percepts: Vec::new(),
            delivered: 0,
            events: Vec::new(),
            orders: Vec::new(),
            daemon: None,
            crashes: 0,
        }
    }

    /// Does one thing, and after it the power may fail.
    pub fn step(&mut self) {
        self.attempt(|world, daemon| {
            let user = world.random.usize(..USERS);
            match world.random.u8(..100) {
                0..18 => world.send_percept(user),
                18..26 => {
                    let (name, body) = world.ledgers[user].command(world.time.wall().millis());
                    world.send_command(daemon, user, name, body);
                }
                26..38 => world.deliver(daemon),
                38..58 => _ = daemon.machine.apply()?,
                58..68 => daemon.machine.seal()?,
                68..80 => _ = daemon.machine.write()?,
                80..88 => world.publish(daemon)?,
                88..93 => {
                    if let Some(reply) = world.query(daemon, user, "intention.list", json!({}))? {
                        world.ledgers[user].queried(&reply);
                    }
                }
                93..99 => world.pass_time(),
                _ => world.lose_tail(daemon)?,
            }
            Ok(())
        });
    }

    /// Lets the daemon catch up, and checks all that it did.
    pub fn finish(&mut self) {
        let settle = |world: &mut Self, daemon: &mut Daemon| loop {
            world.deliver(daemon);
            while daemon.machine.apply()? {}
            daemon.machine.seal()?;
            let wrote = daemon.machine.write()?;
            world.publish(daemon)?;
            if !wrote && world.delivered == world.percepts.len() && daemon.engine.outbox().pending() == 0 {
                world.collect_replies();
                assert!(world.orders.is_empty(), "a command was never answered");
                let stream: Vec<Value> = world.events.iter().map(|(event, _)| event.clone()).collect();
                for user in 0..USERS {
                    let page = world.query(daemon, user, "goal.list", json!({"state": "all"}))?.unwrap();
                    world.ledgers[user].check(&[page], &stream);
                }
                return daemon.engine.verify().map(drop);
            }
        };
        while !self.attempt(settle) {}
    }

    /// Only a power cut may make the daemon fail. Says whether there was none.
    fn attempt(&mut self, work: impl FnOnce(&mut Self, &mut Daemon) -> Result<()>) -> bool {
        let done = self.daemon.take().map_or_else(|| self.start(), Ok).and_then(|mut daemon| {
            let done = work(self, &mut daemon);
            self.collect_replies();
            self.daemon = Some(daemon);
            done
        });
        if self.disk.boundary() {
            done.unwrap();
            return true;
        }
        self.daemon = None;
        self.disk.reboot(&mut self.random);
        self.crashes += 1;
        false
    }

    fn start(&mut self) -> Result<Daemon> {
        let mut settings = DEFAULTS.0.store.clone();
        settings.checkpoint_mib = Mebibytes([0.002, 0.02, 1.0][self.random.usize(..3)]);
        settings.minds_mib = Mebibytes([0.0, 1.0][self.random.usize(..2)]);
        let (store, seed) = (Store::in_backend(self.disk.clone(), 0)?, self.random.u128(..));
        let (engine, machine) =
            Engine::new(store.into(), &settings, DEFAULTS.1.clone(), self.time.clone(), seed)?;
        let daemon = Daemon { engine, machine };
        if self.bug != Some(Bug::IgnoreTail) {
            self.resume(&daemon)?;
        }
        if self.bug != Some(Bug::AckBeforeCommit) {
            self.delivered = daemon.engine.position().cursor.seq as usize;
        }
        daemon.engine.start_timers();
        for Order { user, name, body, .. } in std::mem::take(&mut self.orders) {
            self.send_command(&daemon, user, name, body);
        }
        Ok(daemon)
    }

    fn resume(&self, daemon: &Daemon) -> Result<()> {
        let tail =
            self.events.last().map(|(event, _)| EventId::parse(event["id"].as_str().unwrap()).unwrap());
        let end = StreamEnd { seq: self.events.len() as u64, is_trimmed: false, tail };
        let resumption = daemon.engine.resume(end)?;
        ensure!(resumption == Resumption::Continued, "the store cannot continue the stream: {resumption:?}");
        Ok(())
    }

    fn send_percept(&mut self, user: usize) {
        let (percept, nanos) = (self.ledgers[user].percept(), self.time.wall().millis() * 1_000_000);
        self.ledgers[user].accepted(&percept);
        // A producer that misses an acknowledgement sends its percept again.
        let copies = if self.random.u8(..8) == 0 { 2 } else { 1 };
        self.percepts.extend(std::iter::repeat_n((user, percept, nanos), copies));
    }

    fn send_command(&mut self, daemon: &Daemon, user: usize, name: &'static str, body: Value) {
        let Call::Order(order) = read("command", &format!("u{user}.user.{name}"), &body) else { panic!() };
        self.orders.push(Order { user, name, body, reply: daemon.engine.order(order) });
    }

    fn collect_replies(&mut self) {
        self.orders.retain_mut(|order| {
            let reply = order.reply.try_recv().map(|reply| serde_json::from_str(&reply.body).unwrap());
            reply.map(|reply| self.ledgers[order.user].answered(&order.body, reply)).is_err()
        });
    }

    /// `None` if the answer would have to wait for a commit.
    fn query(&mut self, daemon: &Daemon, user: usize, name: &str, body: Value) -> Result<Option<Value>> {
        let Call::Ask(user, question) = read("query", &format!("u{user}.{name}"), &body) else { panic!() };
        let reply = match daemon.engine.answer_quickly(&user, question, 1 << 20) {
            Ok(reply) => reply?,
            Err(_) if daemon.engine.must_wait_for(&user)? => return Ok(None),
            Err(question) => daemon.engine.answer(&user, question, 1 << 20)?,
        };
        Ok(Some(serde_json::from_str(&reply.body)?))
    }

    fn deliver(&mut self, daemon: &Daemon) {
        let end = self.percepts.len().min(self.delivered + self.random.usize(1..8));
        let arrivals = (self.delivered..end).map(|at| {
            let (user, percept, nanos) = &self.percepts[at];
            (
                Arrival::read(
                    &format!("u{user}"),
                    percept.to_string().into(),
                    None,
                    at as u64 + 1,
                    &DEFAULTS.1,
                ),
                *nanos,
            )
        });
        let cursor = Cursor { seq: end as u64, nanos: self.percepts[..end].last().map_or(0, |it| it.2) };
        let complete_until = if end == self.percepts.len() { self.time.wall() } else { Timestamp::default() };
        let delivery = Delivery { arrivals: arrivals.collect(), bytes: 0, cursor, complete_until };
        pin!(daemon.engine.deliver(delivery)).now_or_never().unwrap().unwrap();
        self.delivered = end;
    }

    /// The power may fail after each event, before its acknowledgement arrives.
    fn publish(&mut self, daemon: &Daemon) -> Result<()> {
        let outbox = daemon.engine.outbox();
        let next = outbox.published().event + 1;
        if next == outbox.next_event() {
            return Ok(());
        }
        let parcel = outbox.parcel_with(next)?.expect("an unpublished event has left the journal");
        for (event, letter) in parcel.letters().filter(|it| it.0 >= next).take(self.random.usize(1..30)) {
            let body: Value = serde_json::from_slice(letter.body)?;
            let user = self.ledgers.iter_mut().find(|it| body["userid"] == it.user).unwrap();
            user.saw(&body["userseq"]);
            self.events.push((body, self.time.uptime()));
            ensure!(self.disk.boundary(), "no power");
            outbox.set_published(Published { event, stream_seq: self.events.len() as u64 });
        }
        Ok(())
    }

    fn lose_tail(&mut self, daemon: &Daemon) -> Result<()> {
        let is_synced = |(_, at): &(Value, Duration)| self.time.uptime() - *at >= SYNC_INTERVAL;
        self.events.truncate(self.random.usize(self.events.partition_point(is_synced)..=self.events.len()));
        if self.bug == Some(Bug::IgnoreTail) { Ok(()) } else { self.resume(daemon) }
    }

    fn pass_time(&mut self) {
        let longest = [50, 5_000, 90_000, 6 * 3_600_000][self.random.usize(..4)];
        let (millis, (wall, uptime)) = (self.random.i64(1..longest), &mut *self.time.0.lock());
        if self.random.u8(..5) == 0 {
            *wall = Timestamp::from_millis(wall.millis() - millis);
        } else {
            *wall = Timestamp::from_millis(wall.millis() + millis);
            *uptime += Duration::from_millis(millis as u64);
        }
    }
}

fn read(kind: &str, rest: &str, body: &Value) -> Call {
    Request::new(kind, rest).read(body.to_string().as_bytes(), None, &DEFAULTS.1.limits).unwrap()
}
