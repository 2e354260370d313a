//! Keeps the metrics that say how far behind the daemon is up to date.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use async_nats::connection::State;

use super::Link;
use crate::engine::Engine;
use crate::metrics::METRICS;

const EVERY: Duration = Duration::from_secs(1);

/// `engines` gives the ones that are running now.
pub async fn keep(link: &Link, engines: impl Fn() -> Vec<Engine>) -> ! {
    // For each engine, since when the outbox has been seen to hold which event.
    let mut sightings: foldhash::HashMap<u64, VecDeque<(Instant, u64)>> = Default::default();
    loop {
        let last = tokio::time::timeout(EVERY, link.last("percept")).await.ok().and_then(Result::ok);
        let engines = engines();
        let sum = |part: fn(&Engine) -> u64| engines.iter().map(part).sum::<u64>().cast_signed();
        METRICS.ready.set((link.client.connection_state() == State::Connected).into());
        METRICS.outbox_pending.set(sum(|engine| engine.outbox().pending()));
        METRICS.deletions_pending.set(sum(|engine| engine.position().deletions_pending()));
        METRICS.minds_in_memory.set(sum(|engine| engine.minds_in_memory() as u64));
        METRICS.store_bytes.set(sum(Engine::store_bytes));
        if let Some(last) = last {
            let lags = engines.iter().map(|engine| last.seq.saturating_sub(engine.position().cursor.seq));
            METRICS.percept_lag.set(lags.max().unwrap_or(0).cast_signed());
        }
        let waits = engines.iter().filter_map(|engine| {
            let (seen, outbox) = (sightings.entry(engine.store_id()).or_default(), engine.outbox());
            if seen.back().is_none_or(|(_, event)| event + 1 < outbox.next_event()) {
                seen.push_back((Instant::now(), outbox.next_event() - 1));
            }
            while seen.pop_front_if(|(_, event)| *event <= outbox.published().event).is_some() {}
            seen.front().map(|(since, _)| since.elapsed())
        });
        METRICS.outbox_age_seconds.set(waits.max().unwrap_or_default().as_secs_f64());
        tokio::time::sleep(EVERY).await;
    }
}
