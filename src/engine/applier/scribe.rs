//! Writes an event as it will be published.

use std::fmt::Write;

use anyhow::Result;

use crate::api::envelope::{Cause, Envelope, EventId};
use crate::metrics::{EventType, METRICS};
use crate::mind::event::Event;
use crate::mind::terms::UserId;
use crate::store::Letter;
use crate::time::Timestamp;

/// It uses the same buffers for each event.
#[derive(Default)]
pub struct Scribe {
    id: String,
    address: String,
    body: Vec<u8>,
}

impl Scribe {
    /// `place` is the epoch and the `userseq`.
    pub fn write<'a>(
        &'a mut self,
        id: EventId,
        time: Timestamp,
        user: &UserId,
        place: (u64, u64),
        cause: &'a Cause,
        event: &Event,
    ) -> Result<Letter<'a>> {
        let (noun, verb) = event.name();
        METRICS.events.get_or_create(&[("type", EventType((noun, verb)))]).inc();
        self.id.clear();
        write!(self.id, "{id}")?;
        self.address.clear();
        self.address.extend([user, ".", noun, ".", verb]);
        self.body.clear();
        sonic_rs::to_writer(&mut self.body, &Envelope::new(&self.id, time, user, place, cause, event))?;
        Ok(Letter {
            address: self.address.as_bytes(),
            id: self.id.as_bytes(),
            traceparent: cause.traceparent.as_deref().unwrap_or_default().as_bytes(),
            body: &self.body,
        })
    }
}
