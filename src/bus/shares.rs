//! Bounds the requests in progress, for all users together and for each.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::mind::refusal::{Code, Result};
use crate::mind::terms::UserId;

/// Past these many requests in progress, more get `unavailable`. A large one counts as several.
const MOST_IN_ALL: u32 = 16_384;
const MOST_FOR_ONE: u32 = 2048;
const BYTES_PER_REQUEST: usize = 4096;

/// A query that has waited this long for its turn gets `unavailable`. Its client is about to give up.
const LONGEST_WAIT: Duration = Duration::from_millis(1500);

pub struct Shares {
    all: Arc<Semaphore>,
    /// Admin requests count as those of no user.
    lanes: Mutex<foldhash::HashMap<Option<UserId>, Lane>>,
}

#[derive(Default)]
struct Lane {
    taken: u32,
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// One request's place, until it is dropped.
pub struct Share {
    shares: Arc<Shares>,
    user: Option<UserId>,
    permit: OwnedSemaphorePermit,
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Shares {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { all: Semaphore::new(MOST_IN_ALL as usize).into(), lanes: Mutex::default() })
    }

    pub fn take(self: &Arc<Self>, user: Option<UserId>, bytes: usize) -> Result<Share> {
        let weight = 1 + (bytes / BYTES_PER_REQUEST) as u32;
        let permit = self.all.clone().try_acquire_many_owned(weight).map_err(|_| busy("requests"))?;
        let mut lanes = self.lanes.lock();
        let lane = lanes.entry(user.clone()).or_default();
        if lane.taken >= MOST_FOR_ONE {
            return Err(busy("requests about this user"));
        }
        lane.taken += weight;
        Ok(Share { shares: self.clone(), user, permit, turn: lane.turn.clone() })
    }

    /// Waits until none is in progress.
    pub async fn all_returned(&self) {
        _ = self.all.acquire_many(MOST_IN_ALL).await;
    }
}

impl Share {
    /// One user's reads of the disk go one at a time, so that nobody else's queue behind them.
    pub async fn turn(&self) -> Result<tokio::sync::MutexGuard<'_, ()>> {
        tokio::time::timeout(LONGEST_WAIT, self.turn.lock())
            .await
            .map_err(|_| busy("queries about this user"))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut lanes = self.shares.lanes.lock();
        let Some(lane) = lanes.get_mut(&self.user) else { return };
        lane.taken -= self.permit.num_permits() as u32;
        if lane.taken == 0 {
            lanes.remove(&self.user);
        }
    }
}

fn busy(what: &str) -> crate::mind::refusal::Refusal {
    Code::Unavailable.because(format!("too many {what} are in progress: try again shortly"))
}
