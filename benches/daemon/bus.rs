//! The ways of putting load on the bus, and of timing what comes back.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::join_all;

use crate::support::Api;
use crate::workload::Percept;

/// Returns once the stream holds them all.
pub async fn fill(api: &Api, percepts: impl IntoIterator<Item = impl std::borrow::Borrow<Percept>>) {
    let mut percepts = percepts.into_iter().enumerate().peekable();
    while let Some((n, percept)) = percepts.next() {
        let (subject, body) =
            (format!("intent.percept.{}", percept.borrow().user), percept.borrow().body.clone());
        if n % 1000 == 0 || percepts.peek().is_none() {
            api.jetstream.publish(subject, body).await.unwrap().await.unwrap();
        } else {
            api.nats.publish(subject, body).await.unwrap();
        }
    }
}

/// Returns once the disk holds them all too, so that writing them is no part of what is timed next.
pub async fn fill_backlog(api: &Api, percepts: &[Percept]) {
    fill(api, percepts).await;
    sync();
}

pub fn sync() {
    assert!(std::process::Command::new("sync").status().unwrap().success());
}

/// Runs `work` on a thread of its own, as another program would.
pub fn elsewhere<T: Send + 'static>(
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> std::thread::JoinHandle<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::spawn(move || runtime.block_on(work()))
}

/// Answers `echo.<size>` with that many bytes, until it is sent `echo.stop`.
pub fn echo(url: String) -> std::thread::JoinHandle<()> {
    elsewhere(async move || {
        let nats = Api::connect(&url).await.nats;
        let mut requests = nats.subscribe("echo.*").await.unwrap();
        let filler = Bytes::from(vec![b'x'; 1 << 20]);
        while let Some(request) = requests.next().await {
            let Ok(size) = request.subject["echo.".len()..].parse::<usize>() else { break };
            nats.publish(request.reply.unwrap(), filler.slice(..size)).await.unwrap();
        }
    })
}

pub struct Timings(Vec<Duration>);

impl Timings {
    pub fn new(mut timings: Vec<Duration>) -> Self {
        timings.sort();
        Self(timings)
    }

    /// In milliseconds.
    pub fn quantile(&self, share: f64) -> f64 {
        self.0[((self.0.len() - 1) as f64 * share) as usize].as_secs_f64() * 1e3
    }
}

/// Sends requests one at a time with `pause` between them.
pub async fn round_trips(api: &Api, count: usize, pause: Duration, subject: impl Fn() -> String) -> Timings {
    let mut timings = Vec::new();
    for _ in 0..count {
        let (subject, start) = (subject(), Instant::now());
        let reply = api.nats.request(subject, Bytes::new()).await.unwrap();
        timings.push(start.elapsed());
        assert!(reply.headers.is_none(), "{reply:?}");
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
    }
    Timings::new(timings)
}

/// Requests a second, with 256 in flight.
pub async fn request_rate(api: &Api, subject: impl Fn() -> String) -> f64 {
    let (start, each) = (Instant::now(), 600);
    join_all((0..256).map(|_| round_trips(api, each, Duration::ZERO, &subject))).await;
    (256 * each) as f64 / start.elapsed().as_secs_f64()
}

/// Publishes at a steady rate, and times each percept until its first event arrives.
pub async fn percept_to_event(url: &str, percepts: Vec<Percept>, rate: u32) -> Timings {
    let api = Api::connect(url).await;
    let mut events = api.nats.subscribe("intent.event.>").await.unwrap();
    let (mut sent, mut timings) = (HashMap::with_capacity(percepts.len()), Vec::new());
    let (start, mut percepts) = (Instant::now(), (0..).zip(percepts).peekable());
    let mut tick = tokio::time::interval(Duration::from_millis(1));
    // Under more load than the machine can take, events go on coming long after the last percept.
    let mut last_timed = start;
    while percepts.peek().is_some() || last_timed.elapsed() < Duration::from_secs(2) {
        tokio::select! {
            _ = tick.tick() => {
                let due = (start.elapsed().as_secs_f64() * f64::from(rate)) as usize;
                while let Some((_, percept)) = percepts.next_if(|(n, _)| *n < due) {
                    sent.insert(percept.id, Instant::now());
                    api.nats.publish(format!("intent.percept.{}", percept.user), percept.body).await.unwrap();
                }
            }
            Some(event) = events.next() => {
                let cause = str::from_utf8(&event.payload).unwrap().split_once("\"causeid\":\"");
                if let Some(at) = cause.and_then(|(_, rest)| sent.remove(&rest[..36])) {
                    timings.push(at.elapsed());
                    last_timed = Instant::now();
                }
            }
        }
    }
    // Only an observation that touches no goal makes no event.
    assert!(sent.len() * 15 < timings.len(), "{} percepts got no event in time", sent.len());
    Timings::new(timings)
}
