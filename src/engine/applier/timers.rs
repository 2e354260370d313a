//! Wakes the minds whose time has come, and all of them for a new epoch or policy.

use std::sync::Arc;

use anyhow::Result;

use super::Applier;
use crate::mind::rules::Rules;
use crate::time::Timestamp;

/// How many minds one batch wakes for their timers, and how many for a new epoch or policy. It is few
/// enough not to delay a lone input, and grows by one for each few inputs.
const WAKES_PER_BATCH: usize = 16;
const INPUTS_PER_WAKE: usize = 8;

impl Applier {
    pub(super) fn follow(&mut self, rules: Arc<Rules>) -> Result<()> {
        self.rules = rules;
        let policy = self.rules.policy.fingerprint;
        if self.timers_started && std::mem::replace(&mut self.progress.policy, policy) != policy {
            self.begin_sweep()?;
        }
        Ok(())
    }

    /// Has every mind woken, a few with each batch.
    pub(super) fn begin_sweep(&mut self) -> Result<()> {
        self.progress.sweep = self.batch.read(|rows| rows.users(None, 1))?.pop();
        Ok(())
    }

    pub(super) fn expect_wake(&mut self, clock: usize, at: Option<Timestamp>) {
        self.next_wakes[clock] = self.next_wakes[clock].into_iter().chain(at).min();
    }

    pub(super) fn wake_minds(&mut self) -> Result<()> {
        let most = WAKES_PER_BATCH + self.inputs / INPUTS_PER_WAKE;
        for (clock, time) in [self.now, self.heard_until].into_iter().enumerate() {
            let Some(from) = self.next_wakes[clock].take_if(|at| *at <= time) else { continue };
            let wakes = self.batch.read(|rows| rows.wakes(clock, from, most + 1))?;
            for (woken, (at, user)) in wakes.into_iter().enumerate() {
                if at > time || woken == most {
                    self.expect_wake(clock, Some(at));
                    break;
                }
                self.wake(&user)?;
            }
        }
        if let Some(from) = self.progress.sweep.take_if(|_| self.timers_started) {
            let mut users = self.batch.read(|rows| rows.users(Some(&from), most + 1))?;
            self.progress.sweep = if users.len() > most { users.pop() } else { None };
            users.iter().try_for_each(|user| self.wake(user))?;
        }
        Ok(())
    }
}
