//! Percept ids and replies, which are kept in buckets by time, so that the old ones go as one range.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::records::decode;
use super::{Batch, Progress, keys};
use crate::mind::terms::UserId;
use crate::time::{Span, Timestamp};

impl Batch {
    /// What was remembered under these names, unless that was before `since`.
    pub fn recall<T: DeserializeOwned>(
        &self,
        progress: &Progress,
        user: &UserId,
        names: [&str; 3],
        since: Timestamp,
    ) -> Result<Option<T>> {
        for bucket in progress.buckets.into_iter().filter(|began| *began != Timestamp::default()) {
            let key = keys::remembered(bucket, user, names);
            if !self.sieve.may_hold(&key) {
                break;
            }
            let found: Option<(Timestamp, T)> = self.read(|rows| rows.get(&key, decode))?;
            if let Some((at, value)) = found {
                return Ok((at >= since).then_some(value));
            }
        }
        Ok(None)
    }

    /// Keeps a value for [`Batch::recall`].
    pub fn remember(
        &mut self,
        progress: &Progress,
        user: &UserId,
        names: [&str; 3],
        at: Timestamp,
        value: &impl Serialize,
    ) -> Result<()> {
        let key = keys::remembered(progress.buckets[0], user, names);
        self.sieve.add(&key);
        self.put(key, &(at, value))
    }

    /// Begins a new bucket if the current one is older than `keep`. All that is in the one before
    /// it is then older still, and goes.
    pub fn turn_buckets(&mut self, progress: &mut Progress, now: Timestamp, keep: Span) {
        if now - progress.buckets[0] >= keep {
            progress.buckets = [now, progress.buckets[0]];
            self.sieve = Default::default();
            self.expire_buckets(progress);
        }
    }

    pub fn expire_buckets(&mut self, progress: &Progress) {
        self.expire(keys::buckets_before(progress.buckets[1]));
    }
}
