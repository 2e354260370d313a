//! Decides where publishing goes on, from how the event stream ends.

use anyhow::Result;

use super::{Engine, Input, Position};
use crate::api::envelope::EventId;
use crate::mind::terms::UserId;
use crate::store::Published;

#[derive(Clone, Copy, Debug)]
pub struct StreamEnd {
    pub seq: u64,
    /// Its first messages are gone.
    pub is_trimmed: bool,
    /// The last message that any intentd wrote.
    pub tail: Option<EventId>,
}

#[derive(Debug, PartialEq)]
pub enum Resumption {
    /// The outbox goes on from the stream's tail.
    Continued,
    /// The store cannot continue the stream without a gap.
    NeedsEpoch,
    /// The tail is another store's, or of a later epoch than this one knows.
    Overtaken,
}

impl Engine {
    pub fn resume(&self, end: StreamEnd) -> Result<Resumption> {
        let (outbox, Position { epoch, erased_before, restored, .. }) = (self.outbox(), self.position());
        let known = outbox.published();
        let event = match end.tail {
            _ if restored => return Ok(Resumption::NeedsEpoch),
            Some(tail)
                if tail.store == self.store_id() && (epoch.number..=epoch.highest).contains(&tail.epoch) =>
            {
                tail.number
            }
            Some(tail) if tail.epoch < epoch.number => epoch.first_event - 1,
            Some(_) => return Ok(Resumption::Overtaken),
            // Purged or aged out, which is the operator's affair. What was in it stays published.
            None if end.seq >= known.stream_seq && end.is_trimmed => known.event,
            None => epoch.first_event - 1,
        };
        // Publishing those again would bring back the events of an erased user.
        let revives = event + 1 < erased_before && known.event >= erased_before;
        if revives || event + 1 != outbox.next_event() && outbox.parcel_with(event + 1)?.is_none() {
            return Ok(Resumption::NeedsEpoch);
        }
        if event < known.event {
            tracing::warn!(
                events = known.event - event,
                "the event stream has lost its tail; publishing it again"
            );
        }
        outbox.set_published(Published { event, stream_seq: end.seq });
        Ok(Resumption::Continued)
    }

    /// Gives up on the events so far, and has every mind start again with `intention.reset`. So do the
    /// `followed` users, who have intentions in the stream, even if the store has never heard of them.
    pub async fn begin_epoch(&self, end: StreamEnd, followed: Vec<UserId>) -> Result<()> {
        let above = end.tail.map_or(0, |tail| tail.epoch);
        self.begin(Input::BeginEpoch { above, stream_seq: end.seq, followed, generation: 0 }).await
    }

    /// The same for a partition of a cluster. The epoch will be higher than `above`.
    pub async fn begin_generation(&self, generation: u64, above: u64, followed: Vec<UserId>) -> Result<()> {
        self.begin(Input::BeginEpoch { above, stream_seq: 0, followed, generation }).await
    }

    /// The warning comes from the caller's task, which knows its partition.
    async fn begin(&self, epoch: Input) -> Result<()> {
        _ = self.inputs.send(epoch);
        self.flush().await?;
        let epoch = self.position().epoch.number;
        tracing::warn!(
            epoch,
            "this store cannot continue the event stream without a gap, so a new epoch has begun"
        );
        Ok(())
    }
}
