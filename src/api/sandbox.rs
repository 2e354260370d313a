//! Minds in memory and in virtual time, with no broker and no store. It is the same core behind the
//! same operations, for trying a policy or settings before they are deployed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use bytes::Bytes;
use foldhash::HashMap;

use super::envelope::Cause;
use super::intake::Arrival;
use super::{Ask, Order};
use super::{Call, Kind, OPERATIONS, Reply, Request};
use crate::mind::files::{Filed, Place};
use crate::mind::goal::Goal;
use crate::mind::goal::history::{Closure, HistoryEntry};
use crate::mind::refusal::Code;
use crate::mind::rules::Rules;
use crate::mind::terms::{Actor, Id, UserId};
use crate::mind::values::audit::AuditEntry;
use crate::mind::{Archive, Lens, Mind, Outcome, Scope, State, World};
use crate::time::{Timestamp, Zone};

/// How many bytes a reply may have, as on a broker with its default payload limit.
const ROOM: usize = 1_000_000;

pub struct Sandbox<'a> {
    rules: &'a Rules,
    now: Timestamp,
    minds: HashMap<UserId, (Mind, Past)>,
    wakes: BTreeSet<(Timestamp, UserId)>,
    inputs: u64,
    /// What has happened since the caller last emptied this.
    pub happenings: Vec<Happening>,
}

pub struct Happening {
    pub at: Timestamp,
    pub user: UserId,
    pub cause: Cause,
    pub outcome: Outcome,
}

impl<'a> Sandbox<'a> {
    pub fn new(rules: &'a Rules, now: Timestamp) -> Self {
        Self {
            rules,
            now,
            minds: HashMap::default(),
            wakes: BTreeSet::new(),
            inputs: 0,
            happenings: Vec::new(),
        }
    }

    pub fn zone_of(&self, user: &UserId) -> &Zone {
        let own =
            self.minds.get(user).and_then(|(mind, _)| mind.state().parts.values.profile.time_zone.as_ref());
        own.unwrap_or(&self.rules.percepts.time_zone)
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Lets the next timer fire and says so, or else moves the clock to `end`.
    pub fn step_towards(&mut self, end: Timestamp) -> bool {
        let Some((at, user)) = self.wakes.first().filter(|(at, _)| *at <= end).cloned() else {
            self.now = self.now.max(end);
            return false;
        };
        self.now = self.now.max(at);
        self.work(&user, Cause::default(), |mind, world| ((), mind.wake(world).unwrap_or_default()));
        true
    }

    /// Takes a message as if from the percept stream. `address` is the end of its subject.
    pub fn perceive(&mut self, address: &str, message: Bytes, stream_seq: u64) {
        let arrival = Arrival::read(address, message, None, stream_seq, self.rules);
        let (user, cause) = (arrival.user.clone(), arrival.cause.clone());
        self.work(&user, cause, |mind, world| arrival.take_effect(mind, world));
    }

    /// Runs the query or command of this name.
    pub fn call(&mut self, user: &UserId, actor: Actor, name: &str, body: &[u8]) -> Reply {
        let is_query = OPERATIONS.iter().any(|it| it.name == name && matches!(it.kind, Kind::Query(_)));
        let (kind, rest) = match is_query {
            true => ("query", format!("{user}.{name}")),
            false => ("command", format!("{user}.{actor}.{name}")),
        };
        match Request::new(kind, &rest).read(body, None, &self.rules.limits) {
            Ok(Call::Order(order)) => self.carry_out(order),
            Ok(Call::Ask(_, question)) => self.work(user, Cause::default(), |mind, world| {
                let lens = Lens { state: mind.state(), rules: world.rules, now: world.now };
                ((question.answer)(&Scope { lens, archive: world.archive, room: ROOM }), Outcome::default())
            }),
            Ok(_) => Reply::refuse(Code::NotFound.because("admin operations need a daemon"), None),
            Err(refusal) => Reply::refuse(refusal, None),
        }
    }

    fn carry_out(&mut self, order: Order) -> Reply {
        self.work(&order.user.clone(), order.cause.clone(), |mind, world| order.carry_out(mind, world))
    }

    fn work<T>(
        &mut self,
        user: &UserId,
        cause: Cause,
        work: impl FnOnce(&mut Mind, World<'_>) -> (T, Outcome),
    ) -> T {
        let (rules, now) = (self.rules, self.now);
        let empty = || (Mind::new(State::new(user.clone(), 1), rules, now), Past::default());
        let (mind, past) = self.minds.entry(user.clone()).or_insert_with(empty);
        self.inputs += 1;
        let world = World {
            rules,
            archive: past,
            now,
            received: now,
            heard_until: now,
            stamp: self.inputs.cast_signed(),
            epoch: 1,
            seed: 0,
        };
        let (result, mut outcome) = work(mind, world);
        let asks: Vec<Ask> = Ask::all_in(user, &mut outcome).collect();
        past.absorb(&outcome);
        if outcome.changed_anything() {
            outcome
                .head_before
                .wakes()
                .into_iter()
                .flatten()
                .for_each(|at| _ = self.wakes.remove(&(at, user.clone())));
            self.wakes.extend(outcome.head.wakes().into_iter().flatten().map(|at| (at, user.clone())));
            self.happenings.push(Happening { at: now, user: user.clone(), cause, outcome });
        }
        // There is no advisor here.
        for order in asks.iter().filter_map(Ask::unanswered) {
            self.carry_out(order);
        }
        result
    }
}

/// What the store would hold.
#[derive(Default)]
struct Past {
    numbers: HashMap<Id, u64>,
    closed: BTreeMap<u64, Goal>,
    history: BTreeMap<(u64, u64), HistoryEntry>,
    audit: Vec<AuditEntry>,
    files: BTreeMap<Place, Filed>,
    closures: HashMap<u64, Vec<Closure>>,
    seen: BTreeSet<(Id, Id)>,
}

impl Past {
    fn absorb(&mut self, outcome: &Outcome) {
        if outcome.erased {
            *self = Self::default();
        }
        for goal in outcome.goals.iter().map(|change| &change.after) {
            self.numbers.insert(goal.id.clone(), goal.number);
            match goal.is_open() {
                true => self.closed.remove(&goal.number),
                false => self.closed.insert(goal.number, Goal::clone(goal)),
            };
        }
        self.history
            .extend(outcome.history.iter().map(|(goal, entry)| ((*goal, entry.revision), entry.clone())));
        self.audit.extend_from_slice(&outcome.audited);
        self.files.extend(outcome.filed.iter().map(|filed| (filed.place(), filed.clone())));
        outcome.discarded.iter().for_each(|place| _ = self.files.remove(place));
        self.closures.extend(outcome.closures.iter().cloned());
        self.seen.extend(outcome.seen.clone());
    }
}

impl Archive for Past {
    fn number(&self, id: &Id) -> Option<u64> {
        self.numbers.get(id).copied()
    }

    fn numbers(&self, prefix: &str, visit: &mut dyn FnMut(u64) -> ControlFlow<()>) {
        let found: BTreeMap<_, _> = self.numbers.iter().filter(|(id, _)| id.starts_with(prefix)).collect();
        _ = found.into_values().copied().try_for_each(visit);
    }

    fn closed_goal(&self, number: u64) -> Option<Goal> {
        self.closed.get(&number).cloned()
    }

    fn closed_goals(&self, from: u64, visit: &mut dyn FnMut(Goal) -> ControlFlow<()>) {
        _ = self.closed.range(from..).try_for_each(|(_, goal)| visit(goal.clone()));
    }

    fn history(&self, goal: u64, from: u64, visit: &mut dyn FnMut(HistoryEntry) -> ControlFlow<()>) {
        _ = self
            .history
            .range((goal, from)..=(goal, u64::MAX))
            .try_for_each(|(_, entry)| visit(entry.clone()));
    }

    fn audit(&self, from: u64, visit: &mut dyn FnMut(AuditEntry) -> ControlFlow<()>) {
        _ = self.audit.iter().filter(|entry| entry.number >= from).cloned().try_for_each(visit);
    }

    fn closures(&self, title_key: u64) -> Vec<Closure> {
        self.closures.get(&title_key).cloned().unwrap_or_default()
    }

    fn file(&self, place: Place) -> Option<Filed> {
        self.files.get(&place).cloned()
    }

    fn files(&self, from: Place, visit: &mut dyn FnMut(Filed) -> ControlFlow<()>) {
        _ = self.files.range(from..).try_for_each(|(_, filed)| visit(filed.clone()));
    }

    fn has_seen(&self, source: &Id, percept_id: &Id) -> bool {
        self.seen.contains(&(source.clone(), percept_id.clone()))
    }
}
