//! Deletes from the streams what must not be kept: ephemeral percepts, and the messages of erased users.
//!
//! Messages go one by one and are not purged, because only then does the broker overwrite their bytes.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;

use super::streams::Stored;
use super::{Link, Retry};
use crate::api::envelope::EventId;
use crate::engine::Engine;
use crate::store::Chore;

/// How many chores of a queue are done at once.
const AT_ONCE: u64 = 32;

pub struct Janitor {
    pub link: Link,
    pub engine: Engine,
}

impl Janitor {
    /// `after_erasures` does whatever else must be done before erasures count as finished.
    pub async fn run<F: Future<Output = Result<()>>>(self, after_erasures: impl Fn() -> F) -> Result<!> {
        try_join_all((0..Chore::QUEUES).map(|queue| self.serve(queue, &after_erasures))).await?;
        std::future::pending().await
    }

    async fn serve<F: Future<Output = Result<()>>>(
        &self,
        queue: usize,
        after_erasures: impl Fn() -> F,
    ) -> Result<!> {
        let mut retry = Retry::new("cannot delete from a stream");
        loop {
            let (first, chores) = self.engine.chores(queue, AT_ONCE).await?;
            let mut done = try_join_all(chores.iter().map(|chore| self.carry_out(chore))).await.map(drop);
            if done.is_ok() && queue == Chore::ERASURES {
                done = after_erasures().await;
            }
            match done {
                Ok(()) => self.engine.finish_chores(queue, first + chores.len() as u64).await?,
                Err(error) => retry.after(error).await?,
            }
        }
    }

    async fn carry_out(&self, chore: &Chore) -> Result<()> {
        match chore {
            Chore::Percept(place) => match self.link.stored("percept", place.seq).await? {
                // A stream that was made anew has someone else's percept there.
                Some(message) if message.nanos == place.nanos => self.link.delete("percept", place.seq).await,
                _ => Ok(()),
            },
            Chore::User { user, through, reset } => {
                // Intake would report a percept that vanished unread as lost.
                while !self.intake_has_passed(*through).await? {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                for address in [user.to_string(), format!("{user}.>")] {
                    self.sweep("percept", &address, |message| message.nanos <= *through).await?;
                }
                self.engine.outbox().stored(*reset).await;
                let is_since = |id: EventId| {
                    let ours = self.engine.position().epoch;
                    // A store that was restored has given out its numbers twice, the first time in an earlier epoch.
                    id.store == self.engine.store_id()
                        && id.number >= *reset
                        && (id.epoch >= ours.number || *reset < ours.first_event)
                };
                let is_before =
                    |it: &Stored| !it.header("Nats-Msg-Id").and_then(EventId::parse).is_some_and(is_since);
                self.sweep("event", &format!("{user}.>"), is_before).await
            }
        }
    }

    async fn intake_has_passed(&self, stamp: i64) -> Result<bool> {
        let cursor = self.engine.position().cursor;
        Ok(cursor.nanos >= stamp || cursor.seq >= self.link.last("percept").await?.seq)
    }

    /// Deletes the messages on a subject, oldest first, for as long as they are `doomed`.
    async fn sweep(&self, kind: &str, address: &str, doomed: impl Fn(&Stored) -> bool) -> Result<()> {
        let mut next = self.link.next_stored(kind, address, 1).await?;
        while let Some(message) = next.filter(&doomed) {
            let following = self.link.next_stored(kind, address, message.seq + 1);
            (next, ()) = tokio::try_join!(following, self.link.delete(kind, message.seq))?;
        }
        Ok(())
    }
}
