//! Lets a mind look up its past without knowing of the store.

use std::cell::Cell;
use std::ops::{ControlFlow, Range};

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::keys::{self, Key, Shelf};
use super::records::decode;
use super::{Batch, Progress, Rows, Snapshot, Store};
use crate::mind::files::{Filed, Place};
use crate::mind::goal::Goal;
use crate::mind::goal::history::{Closure, HistoryEntry};
use crate::mind::terms::{Id, UserId};
use crate::mind::values::audit::AuditEntry;
use crate::mind::{Archive, Head};
use crate::time::Timestamp;

pub struct StoredArchive<'a> {
    source: Source<'a>,
    user: &'a UserId,
    was_read: Cell<bool>,
    failure: Cell<Option<anyhow::Error>>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Rows(Rows<'a>),
    /// Each read sees the last commit, which spares copying what is never read.
    Live(&'a Store),
    /// With where percept ids are, and from when on they count.
    Batch(&'a Batch, &'a Progress, Timestamp),
}

impl<'a> StoredArchive<'a> {
    pub fn new(rows: Rows<'a>, user: &'a UserId) -> Self {
        Self::of(Source::Rows(rows), user)
    }

    /// For applying an input. It knows of the percepts that were received from `since` on.
    pub fn of_batch(batch: &'a Batch, user: &'a UserId, progress: &'a Progress, since: Timestamp) -> Self {
        Self::of(Source::Batch(batch, progress, since), user)
    }

    fn of(source: Source<'a>, user: &'a UserId) -> Self {
        Self { source, user, was_read: Cell::new(false), failure: Cell::new(None) }
    }

    /// Runs `work` on the store as it is. `None` if what it read may not belong to this head.
    pub fn lend_live<T>(
        store: &Store,
        user: &UserId,
        head: &Head,
        work: impl FnOnce(&dyn Archive) -> T,
    ) -> Result<Option<T>> {
        let archive = StoredArchive::of(Source::Live(store), user);
        let result = work(&archive);
        let is_stale = archive.was_read.get() && store.head(user)?.map_or(0, |it| it.version) != head.version;
        archive.lend(|_| (!is_stale).then_some(result))
    }

    /// Runs `work`, whose result counts only if every read that it made succeeded.
    pub fn lend<T>(self, work: impl FnOnce(&dyn Archive) -> T) -> Result<T> {
        let result = work(&self);
        self.failure.into_inner().map_or(Ok(result), Err)
    }

    /// `read` keeps to the range.
    fn attempt<T: Default>(
        &self,
        range: impl FnOnce() -> Range<Key>,
        read: impl FnOnce(Rows<'_>) -> Result<T>,
    ) -> T {
        self.was_read.set(true);
        self.or_nothing(match self.source {
            Source::Rows(rows) => read(rows),
            Source::Live(store) => read(Snapshot::new(store, range()).rows()),
            Source::Batch(batch, ..) => batch.read(read),
        })
    }

    fn or_nothing<T: Default>(&self, result: Result<T>) -> T {
        result.map_err(|error| self.failure.set(Some(error))).unwrap_or_default()
    }

    fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Option<T> {
        self.attempt(|| keys::only(key), |rows| rows.get(key, decode))
    }

    fn scan<T: DeserializeOwned>(&self, range: Range<Key>, visit: &mut dyn FnMut(T) -> ControlFlow<()>) {
        if !range.is_empty() {
            self.attempt(
                || range.clone(),
                |rows| rows.scan(range.clone(), |_, record| decode(record).map(&mut *visit)),
            );
        }
    }
}

impl Archive for StoredArchive<'_> {
    fn number(&self, id: &Id) -> Option<u64> {
        self.get(&keys::named(self.user, Shelf::Number, id))
    }

    fn numbers(&self, prefix: &str, visit: &mut dyn FnMut(u64) -> ControlFlow<()>) {
        self.scan(keys::extending(keys::named(self.user, Shelf::Number, prefix)), visit);
    }

    fn closed_goal(&self, number: u64) -> Option<Goal> {
        self.get(&keys::numbered(self.user, Shelf::ClosedGoal, number))
    }

    fn closed_goals(&self, from: u64, visit: &mut dyn FnMut(Goal) -> ControlFlow<()>) {
        let key = |number| keys::numbered(self.user, Shelf::ClosedGoal, number);
        self.scan(key(from)..key(u64::MAX), visit);
    }

    fn history(&self, goal: u64, from: u64, visit: &mut dyn FnMut(HistoryEntry) -> ControlFlow<()>) {
        let key = |revision| keys::history(self.user, goal, revision);
        self.scan(key(from)..key(u64::MAX), visit);
    }

    fn audit(&self, from: u64, visit: &mut dyn FnMut(AuditEntry) -> ControlFlow<()>) {
        let key = |number| keys::numbered(self.user, Shelf::Audit, number);
        self.scan(key(from)..key(u64::MAX), visit);
    }

    fn closures(&self, title_key: u64) -> Vec<Closure> {
        let key = keys::numbered(self.user, Shelf::Closures, title_key);
        match self.source {
            Source::Batch(batch, ..) if !batch.sieve.may_hold(&key) => Vec::new(),
            _ => self.get(&key).unwrap_or_default(),
        }
    }

    fn file(&self, place: Place) -> Option<Filed> {
        self.get(&keys::file(self.user, place))
    }

    fn files(&self, from: Place, visit: &mut dyn FnMut(Filed) -> ControlFlow<()>) {
        self.scan(keys::file(self.user, from)..keys::file(self.user, [u64::MAX; 3]), visit);
    }

    fn has_seen(&self, source: &Id, percept_id: &Id) -> bool {
        let Source::Batch(batch, progress, since) = self.source else { return false };
        let names = ["percept", source, percept_id];
        self.or_nothing(batch.recall::<()>(progress, self.user, names, since)).is_some()
    }
}
