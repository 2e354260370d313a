//! What the bus and the disk can do by themselves: a relay that pulls percepts and publishes events,
//! with the daemon's headers and its one acknowledgement for a run, and does nothing else.

use std::collections::VecDeque;
use std::os::unix::fs::FileExt;
use std::time::Instant;

use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::context::PublishAckFuture;
use bytes::Bytes;
use futures_util::StreamExt;

use crate::bus::{Timings, elsewhere, fill_backlog, percept_to_event};
use crate::support::{Api, Rig};
use crate::workload::Percept;

/// How many events a percept makes, and how many bytes each has.
#[derive(Clone, Copy)]
pub struct Yield {
    pub events: f64,
    pub bytes: usize,
}

struct Relay {
    output: Api,
    each: Yield,
    taken: u64,
    sent: u64,
    runs: VecDeque<PublishAckFuture>,
}

impl Relay {
    async fn start(url: &str, each: Yield, deliver_policy: DeliverPolicy) -> (Self, pull::Stream) {
        let (input, output) = (Api::connect(url).await, Api::connect(url).await);
        let config = pull::Config {
            deliver_policy,
            ack_policy: AckPolicy::None,
            memory_storage: true,
            ..Default::default()
        };
        let consumer = input.stream("INTENT_PERCEPTS").await.create_consumer(config).await.unwrap();
        let messages = consumer.stream().max_messages_per_batch(2048).messages().await.unwrap();
        (Self { output, each, taken: 0, sent: 0, runs: VecDeque::new() }, messages)
    }

    async fn pass_on(&mut self, percept: &Message, body: &Bytes, is_last: bool) {
        self.taken += 1;
        let due = (self.taken as f64 * self.each.events) as u64;
        while self.sent < due {
            self.sent += 1;
            let subject =
                format!("intent.event.{}.goal.updated", &percept.subject["intent.percept.".len()..]);
            let (mut headers, id) =
                (async_nats::HeaderMap::new(), |n| format!("intentd-0123456789abcdef-1-{n}"));
            headers.insert("Content-Type", "application/cloudevents+json");
            headers.insert("Nats-Msg-Id", id(self.sent));
            if self.sent > 1 {
                headers.insert("Nats-Expected-Last-Msg-Id", id(self.sent - 1));
            }
            if self.sent.is_multiple_of(256) || is_last {
                let run = self.output.jetstream.publish_with_headers(subject, headers, body.clone());
                self.runs.push_back(run.await.unwrap());
            } else {
                self.output.nats.publish_with_headers(subject, headers, body.clone()).await.unwrap();
            }
            while self.runs.len() > if is_last { 0 } else { 8 } {
                self.runs.pop_front().unwrap().await.unwrap();
            }
        }
    }
}

/// Percepts a second, from a backlog, on streams as the daemon makes them.
pub async fn ceiling(percepts: &[Percept], each: Yield) -> f64 {
    let mut rig = Rig::start(&[]).await;
    rig.stop().await;
    fill_backlog(&rig, percepts).await;
    let (body, start) = (Bytes::from(vec![b'x'; each.bytes]), Instant::now());
    let (mut relay, mut messages) = Relay::start(&rig.broker.url(), each, DeliverPolicy::All).await;
    for left in (0..percepts.len()).rev() {
        relay.pass_on(&messages.next().await.unwrap().unwrap(), &body, left == 0).await;
    }
    percepts.len() as f64 / start.elapsed().as_secs_f64()
}

/// From percept to event at a steady rate, with one write and one sync for whatever has arrived.
/// The daemon must have stopped.
pub async fn floor(rig: &Rig, percepts: Vec<Percept>, rate: u32, each: Yield) -> Timings {
    let (url, file, mut left) = (rig.broker.url(), tempfile::tempfile().unwrap(), percepts.len());
    let (ready, is_ready) = tokio::sync::oneshot::channel();
    let relay = elsewhere(async move || {
        let (mut relay, messages) = Relay::start(&url, each, DeliverPolicy::New).await;
        let mut chunks = messages.map(Result::unwrap).ready_chunks(2048);
        ready.send(()).unwrap();
        while left > 0 {
            let chunk = chunks.next().await.unwrap();
            let bodies: Vec<&[u8]> = chunk.iter().map(|percept| &percept.payload[..]).collect();
            file.write_all_at(&bodies.concat(), 0).and_then(|()| file.sync_data()).unwrap();
            for percept in &chunk {
                let (_, id) =
                    str::from_utf8(&percept.payload).unwrap().split_once(r#""percept_id":""#).unwrap();
                let mut body = format!(r#""causeid":"{}"#, &id[..36]).into_bytes();
                body.resize(each.bytes, b'x');
                left -= 1;
                relay.pass_on(percept, &body.into(), left == 0).await;
            }
        }
    });
    is_ready.await.unwrap();
    let timings = percept_to_event(&rig.broker.url(), percepts, rate).await;
    relay.join().unwrap();
    timings
}
