//! Lets a mind look up its past without knowing of the store.

use std::cell::Cell;
use std::ops::{ControlFlow, Range};

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::keys::{self, Key, Shelf};
use super::records::decode;
use super::{Progress, Rows};
use crate::mind::Archive;
use crate::mind::files::{Filed, Place};
use crate::mind::goal::Goal;
use crate::mind::goal::history::{Closure, HistoryEntry};
use crate::mind::terms::{Id, UserId};
use crate::mind::values::audit::AuditEntry;
use crate::time::Timestamp;

pub struct StoredArchive<'a> {
    rows: Option<Rows<'a>>,
    user: &'a UserId,
    /// For percept ids: where they are, and from when on they count.
    seen: Option<(&'a Progress, Timestamp)>,
    failure: Cell<Option<anyhow::Error>>,
}

impl<'a> StoredArchive<'a> {
    /// Without rows it is empty.
    pub fn new(rows: Option<Rows<'a>>, user: &'a UserId) -> Self {
        Self { rows, user, seen: None, failure: Cell::new(None) }
    }

    pub fn with_percept_ids(self, progress: &'a Progress, since: Timestamp) -> Self {
        Self { seen: Some((progress, since)), ..self }
    }

    /// Runs `work`, whose result counts only if every read that it made succeeded.
    pub fn lend<T>(self, work: impl FnOnce(&dyn Archive) -> T) -> Result<T> {
        let result = work(&self);
        self.failure.into_inner().map_or(Ok(result), Err)
    }

    fn attempt<T: Default>(&self, read: impl FnOnce(Rows<'a>) -> Result<T>) -> T {
        let result = self.rows.map(read).transpose();
        result.map_err(|error| self.failure.set(Some(error))).ok().flatten().unwrap_or_default()
    }

    fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Option<T> {
        self.attempt(|rows| rows.get(key, decode))
    }

    fn scan<T: DeserializeOwned>(&self, range: Range<Key>, visit: &mut dyn FnMut(T) -> ControlFlow<()>) {
        self.attempt(|rows| rows.scan(range, |_, record| decode(record).map(&mut *visit)));
    }
}

impl Archive for StoredArchive<'_> {
    fn number(&self, id: &Id) -> Option<u64> {
        self.get(&keys::named(self.user, Shelf::Number, id))
    }

    fn numbers(&self, prefix: &str, visit: &mut dyn FnMut(u64) -> ControlFlow<()>) {
        let start = keys::named(self.user, Shelf::Number, prefix);
        // No text in UTF-8 holds this byte.
        let end = start.iter().copied().chain([u8::MAX]).collect();
        self.scan(start..end, visit);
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
        self.get(&keys::numbered(self.user, Shelf::Closures, title_key)).unwrap_or_default()
    }

    fn file(&self, place: Place) -> Option<Filed> {
        self.get(&keys::file(self.user, place))
    }

    fn files(&self, from: Place, visit: &mut dyn FnMut(Filed) -> ControlFlow<()>) {
        self.scan(keys::file(self.user, from)..keys::file(self.user, [u64::MAX; 3]), visit);
    }

    fn has_seen(&self, source: &Id, percept_id: &Id) -> bool {
        let Some((progress, since)) = self.seen else { return false };
        let names = ["percept", source, percept_id];
        self.attempt(|rows| rows.recall::<()>(progress, self.user, names, since)).is_some()
    }
}
