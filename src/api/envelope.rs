//! The CloudEvents envelope of an event.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::mind::event::Event;
use crate::mind::terms::{Id, UserId};
use crate::time::Timestamp;

pub const CONTENT_TYPE: &str = "application/cloudevents+json";

/// A header. In a cluster, an event's id shows the highest epoch of its own partition only.
pub const HIGHEST_EPOCH: &str = "Intentd-Highest-Epoch";

/// The percept or request behind an event. It is empty for what time alone does.
#[derive(Clone, Debug, Default)]
pub struct Cause {
    pub id: Option<Id>,
    pub traceparent: Option<Box<str>>,
}

impl Cause {
    /// A `traceparent` that is not in the W3C's form is left behind.
    pub fn new(id: Id, traceparent: Option<&str>) -> Self {
        let well_formed = |text: &&str| {
            text.split('-').map(str::len).eq([2, 32, 16, 2])
                && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
        };
        Self { id: Some(id), traceparent: traceparent.filter(well_formed).map(Into::into) }
    }
}

/// Unique across users, epochs and stores. Reading it back from the stream's last message tells
/// the daemon where to go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventId {
    pub store: u64,
    /// The highest that any user has reached.
    pub epoch: u64,
    /// Counts the store's events.
    pub number: u64,
}

impl EventId {
    pub fn parse(text: &str) -> Option<Self> {
        let (store, rest) = text.strip_prefix("intentd-")?.split_once('-')?;
        let (epoch, number) = rest.split_once('-')?;
        let store = u64::from_str_radix(store, 16).ok()?;
        Some(Self { store, epoch: epoch.parse().ok()?, number: number.parse().ok()? })
    }
}

impl fmt::Display for EventId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "intentd-{:x}-{}-{}", self.store, self.epoch, self.number)
    }
}

/// An event, as CloudEvents 1.0 JSON.
#[derive(Serialize, JsonSchema)]
pub struct Envelope<'a> {
    #[schemars(extend("const" = "1.0"))]
    pub specversion: &'static str,
    /// Also the header `Nats-Msg-Id`.
    pub id: &'a str,
    #[schemars(extend("const" = "intentd"))]
    pub source: &'static str,
    #[serde(rename = "type")]
    #[schemars(extend("enum" = Event::names().map(event_type).collect::<Vec<_>>()))]
    pub event_type: String,
    /// The `goal_id`, if the event is about a goal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<&'a Id>,
    pub time: Timestamp,
    pub userid: &'a UserId,
    /// A higher epoch begins with `intention.reset`.
    pub epoch: u64,
    /// Counts the user's events in this epoch: 1, 2, 3.
    pub userseq: u64,
    /// The percept or request that caused it. What time alone causes has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub causeid: Option<&'a Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<&'a str>,
    pub data: &'a Event,
}

impl<'a> Envelope<'a> {
    pub fn new(
        id: &'a str,
        time: Timestamp,
        userid: &'a UserId,
        (epoch, userseq): (u64, u64),
        cause: &'a Cause,
        data: &'a Event,
    ) -> Self {
        Self {
            specversion: "1.0",
            id,
            source: "intentd",
            event_type: event_type(data.name()),
            subject: data.goal_id(),
            time,
            userid,
            epoch,
            userseq,
            causeid: cause.id.as_ref(),
            traceparent: cause.traceparent.as_deref(),
            data,
        }
    }
}

/// It does not change with the subject prefix.
fn event_type((noun, verb): (&str, &str)) -> String {
    ["intent.", noun, ".", verb].concat()
}
