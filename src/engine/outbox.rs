//! Committed events on their way to the event stream. The journal holds them all; the newest are
//! in memory too.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::store::{Parcel, Published, Store};

/// Intake pauses while more events than this wait.
const MOST_PENDING: u64 = 8192;

/// Commands are refused while more than this wait.
const JAMMED: u64 = 16 * MOST_PENDING;

const MOST_BYTES_IN_MEMORY: usize = 24 << 20;

#[derive(Clone, Copy)]
struct Ends {
    next_event: u64,
    published: Published,
    /// The least that `published` has been since this was last taken.
    lowest: u64,
}

impl Ends {
    fn pending(&self) -> u64 {
        self.next_event.saturating_sub(self.published.event + 1)
    }
}

pub struct Outbox {
    store: Arc<Store>,
    /// With the bytes that they take.
    recent: Mutex<(VecDeque<Parcel>, usize)>,
    ends: watch::Sender<Ends>,
}

impl Outbox {
    pub(super) fn new(store: Arc<Store>, next_event: u64, published: Published) -> Self {
        Self {
            store,
            recent: Mutex::default(),
            ends: watch::Sender::new(Ends { next_event, published, lowest: published.event }),
        }
    }

    pub(super) fn push(&self, parcel: Parcel) {
        let next_event = parcel.numbers.end;
        let (parcels, bytes) = &mut *self.recent.lock();
        if !parcel.numbers.is_empty() && *bytes < MOST_BYTES_IN_MEMORY {
            *bytes += parcel.size();
            parcels.push_back(parcel);
        }
        self.ends.send_if_modified(|ends| std::mem::replace(&mut ends.next_event, next_event) != next_event);
    }

    /// The events from this one on, as far as one commit made them. `None` if it has been trimmed
    /// from the journal, or is yet to be made.
    pub fn parcel_with(&self, event: u64) -> Result<Option<Parcel>> {
        let holds_it = |parcel: &Parcel| parcel.numbers.contains(&event);
        let in_memory = {
            let (parcels, bytes) = &mut *self.recent.lock();
            while let Some(done) = parcels.pop_front_if(|parcel| parcel.numbers.end <= event) {
                *bytes -= done.size();
            }
            parcels.front().filter(|parcel| holds_it(parcel)).cloned()
        };
        match in_memory {
            Some(parcel) => Ok(Some(parcel)),
            None => Ok(self.store.parcel_from(event)?.filter(holds_it)),
        }
    }

    /// The number that the next event to be committed will have.
    pub fn next_event(&self) -> u64 {
        self.ends.borrow().next_event
    }

    pub fn published(&self) -> Published {
        self.ends.borrow().published
    }

    pub fn set_published(&self, published: Published) {
        self.ends.send_modify(|ends| {
            (ends.published, ends.lowest) = (published, ends.lowest.min(published.event))
        });
    }

    /// The last event that has stayed published since the call before, and the last that is now.
    pub(super) fn sight(&self) -> (u64, u64) {
        let mut sighting = (0, 0);
        self.ends.send_if_modified(|ends| {
            sighting = (std::mem::replace(&mut ends.lowest, ends.published.event), ends.published.event);
            false
        });
        sighting
    }

    pub fn pending(&self) -> u64 {
        self.ends.borrow().pending()
    }

    pub fn is_jammed(&self) -> bool {
        self.pending() > JAMMED
    }

    /// Waits until this event is committed.
    pub async fn committed(&self, event: u64) {
        self.until(|ends| ends.next_event > event).await;
    }

    /// Waits until this event is in the stream.
    pub async fn stored(&self, event: u64) {
        self.until(|ends| ends.published.event >= event).await;
    }

    pub async fn emptied(&self) {
        self.until(|ends| ends.pending() == 0).await;
    }

    pub(super) async fn room(&self) {
        self.until(|ends| ends.pending() <= MOST_PENDING).await;
    }

    async fn until(&self, condition: impl FnMut(&Ends) -> bool) {
        // The sender is in `self`, so the wait cannot fail.
        _ = self.ends.subscribe().wait_for(condition).await;
    }
}
