//! The applier and the writer, either on their threads or moved a step at a time.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use tokio::sync::oneshot;

use super::applier::Applier;
use super::writer::{Commit, Row, Writer};
use super::{Input, STOPPED};
use crate::time::Timestamp;

/// With the seed of goal ids, this is all that the engine knows of the world besides its inputs.
pub trait Clock: Send + Sync {
    /// It may jump, either way.
    fn wall(&self) -> Timestamp;
    fn uptime(&self) -> Duration;
}

impl Clock for Instant {
    fn wall(&self) -> Timestamp {
        Timestamp::now()
    }

    fn uptime(&self) -> Duration {
        self.elapsed()
    }
}

pub struct Machine {
    pub(super) applier: Applier,
    pub(super) writer: Writer,
    pub(super) queue: (mpsc::Sender<Input>, mpsc::Receiver<Input>),
    /// The batch that is on its way to the writer.
    pub(super) sealed: Option<Commit>,
}

impl Machine {
    /// Has each batch go to a replicated journal before anything else is done with it. `append` returns
    /// its place there. Its events are then published from there, and not from the outbox.
    pub fn replicate(&mut self, append: impl FnMut(Row) -> Result<u64> + Send + 'static) {
        self.writer.replica = Some(Box::new(append));
    }

    /// Starts both threads. The receiver says how they ended.
    pub fn spawn(self) -> Result<oneshot::Receiver<Result<()>>> {
        let Self { applier, writer, queue: (nudges, queue), .. } = self;
        let ((commits, to_commit), (finished, committed)) = (mpsc::channel(), mpsc::channel());
        let (ended, end) = oneshot::channel();
        let writing = thread::Builder::new().name("writer".into()).spawn(move || {
            let written = writer.run(&to_commit, || _ = (finished.send(()), nudges.send(Input::Nudge)));
            _ = nudges.send(Input::Stop);
            written
        })?;
        thread::Builder::new().name("applier".into()).spawn(move || {
            let applied = applier.run(&queue, &commits, &committed);
            drop((commits, queue));
            // If the writer failed, that is the cause of whatever the applier reports.
            ended.send(writing.join().unwrap_or_else(|_| Err(anyhow!(STOPPED))).and(applied))
        })?;
        Ok(end)
    }

    /// The applier takes an input, and says whether there was one.
    pub fn apply(&mut self) -> Result<bool> {
        self.queue.1.try_recv().map_or(Ok(false), |input| self.applier.take(input).map(|()| true))
    }

    /// The applier ends its batch, unless the writer is busy.
    pub fn seal(&mut self) -> Result<()> {
        if self.sealed.is_none() {
            self.sealed = self.applier.end_batch(true)?;
        }
        Ok(())
    }

    /// The writer commits, or does some upkeep. Says whether there was a batch.
    pub fn write(&mut self) -> Result<bool> {
        let had_batch = self.sealed.is_some();
        self.writer.step(self.sealed.take()).map(|()| had_batch)
    }
}
