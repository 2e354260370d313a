//! Reads every record of a store, and checks that they agree with each other.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use redb::{ReadableDatabase, ReadableTable};

use super::check::checked;
use super::journal::RowKey;
use super::{DAMAGED, JOURNAL, Journal, Parcel, Snapshot, Store, StoredArchive, keys};
use crate::mind::terms::UserId;
use crate::time::Timestamp;

/// What a sound store holds.
#[derive(Debug, Default, PartialEq)]
pub struct Census {
    pub users: u64,
    pub goals: u64,
    pub records: u64,
}

/// Checks the file of a store or backup, which stays as it is, and gives what it holds.
pub fn verify(path: &Path) -> Result<(Snapshot, Census)> {
    let store = Arc::new(Store::inspect(path)?);
    let census = Journal::open(store.clone(), usize::MAX).and_then(|_| store.verify());
    Ok((store.snapshot(), census.with_context(|| format!("{} is not sound", path.display()))?))
}

impl Store {
    pub fn verify(&self) -> Result<Census> {
        self.verify_journal()?;
        let (snapshot, mut census) = (self.snapshot(), Census::default());
        let (rows, mut owners) = (snapshot.rows(), BTreeSet::new());
        rows.each_in_force(|key, _| {
            census.records += 1;
            owners.extend(keys::owner(key).filter(|_| keys::is_of_a_mind(key)).map(UserId::new));
            Ok(())
        })?;
        let (progress, users) = (rows.progress()?, rows.users(None, usize::MAX)?);
        ensure!(users.iter().cloned().map(Some).eq(owners), "the list of users does not match their records");
        for (queue, waiting) in progress.chores.iter().enumerate() {
            let count = waiting.end - waiting.start;
            ensure!(
                rows.chores(queue, waiting.start, count)?.len() as u64 == count,
                "a pending deletion is missing"
            );
        }
        let mut wakes = [Vec::new(), Vec::new()];
        for user in &users {
            let state = rows.state(user, progress.epoch.number).with_context(|| format!("user {user}"))?;
            let flaw = StoredArchive::new(rows, user).lend(|archive| state.flaw(archive))?;
            flaw.map_or(Ok(()), |flaw| Err(anyhow::anyhow!("user {user}: {flaw}")))?;
            for (clock, at) in wakes.iter_mut().zip(state.head.wakes()) {
                clock.extend(at.map(|at| (at, user.clone())));
            }
            (census.users, census.goals) = (census.users + 1, census.goals + state.head.goals_made);
        }
        for (clock, mut expected) in wakes.into_iter().enumerate() {
            expected.sort();
            let indexed = rows.wakes(clock, Timestamp::default(), usize::MAX)?;
            ensure!(indexed == expected, "the index of wake times does not match the users' timers");
        }
        Ok(census)
    }

    fn verify_journal(&self) -> Result<()> {
        let mut next = None;
        for row in self.db.begin_read()?.open_table(JOURNAL)?.iter()? {
            let (key, row) = row?;
            let next_event = RowKey::read(key.value())?.next_event;
            let events = Parcel::in_row(next_event, checked(key.value(), row.value())?)?;
            ensure!(events.letters().count() == events.numbers.clone().count(), DAMAGED);
            ensure!(next.replace(next_event).is_none_or(|next| next <= events.numbers.start), DAMAGED);
        }
        Ok(())
    }
}
