//! Draining a backlog, beside the bus ceiling and PostgreSQL.

use std::time::{Duration, Instant};

use crate::bus::fill_backlog;
use crate::postgres::Postgres;
use crate::relay::{self, Yield};
use crate::report::{Target, medians, report};
use crate::support::Rig;
use crate::workload::{Percept, Workload};
use crate::{USERS, populated};

pub const BACKLOG: usize = 300_000;

/// Percepts a second, from starting the daemon on a backlog until its last event is stored.
pub async fn rate(rig: &mut Rig, percepts: &[Percept]) -> f64 {
    rig.stop().await;
    fill_backlog(rig, percepts).await;
    let start = Instant::now();
    rig.restart().await;
    // Asking all the time would slow it.
    while let Some(lag @ 5000..) = rig.status().await.and_then(|status| status["percept_lag"].as_u64()) {
        tokio::time::sleep(Duration::from_micros(5 * lag)).await;
    }
    let status = rig.settled().await;
    assert_eq!(status["percepts_processed"], percepts.len());
    percepts.len() as f64 / start.elapsed().as_secs_f64()
}

pub async fn last_event(rig: &Rig) -> u64 {
    rig.stream("INTENT_EVENTS").await.cached_info().state.last_sequence
}

/// Of so many percepts, whose events are all that came after the event `before`.
pub async fn yield_of(rig: &Rig, percepts: usize, before: u64) -> Yield {
    let (stream, last, mut bytes) = (rig.stream("INTENT_EVENTS").await, last_event(rig).await, 0);
    for _ in 0..1000 {
        let sample = stream.get_raw_message(fastrand::u64(before + 1..=last)).await.unwrap();
        assert!(!sample.subject.ends_with("rejected"), "{sample:?}");
        bytes += sample.payload.len();
    }
    Yield { events: (last - before) as f64 / percepts as f64, bytes: bytes / 1000 }
}

/// The medians of three rounds, each with a seed of its own.
pub async fn run(seed: u64) {
    let mut rounds = Vec::new();
    for seed in seed..seed + 3 {
        let (mut rig, mut workload) = populated(seed, USERS, 10, &[]).await;
        let (percepts, before) = (workload.take(BACKLOG), last_event(&rig).await);
        let ours = rate(&mut rig, &percepts).await;
        let each = yield_of(&rig, BACKLOG, before).await;
        drop(rig);
        let ceiling = relay::ceiling(&percepts, each).await;
        let [single, batched] = postgres(seed, &percepts).await;
        let bytes = percepts.iter().map(|percept| percept.body.len()).sum::<usize>() / BACKLOG;
        println!(
            "  a percept of {bytes} bytes makes {:.2} events of {}: {ours:.0}/s, relay {ceiling:.0}/s, PostgreSQL {single:.0}/s",
            each.events, each.bytes
        );
        rounds.push([ours, ceiling, single, batched, ours / single, ours / ceiling]);
    }
    let [ours, ceiling, single, batched, against_single, against_ceiling] = medians(&rounds);
    report("Draining a backlog", ours, "percepts/s", Target::None);
    report("Bus ceiling", ceiling, "percepts/s", Target::None);
    report("PostgreSQL, a statement a percept", single, "percepts/s", Target::None);
    report("PostgreSQL, batches of 500", batched, "percepts/s", Target::None);
    report("Drain against PostgreSQL's statement a percept", against_single, "times", Target::AtLeast(2.0));
    report("Drain against the bus ceiling", 100.0 * against_ceiling, "%", Target::AtLeast(35.0));
}

/// A statement a percept, and batches, each with the number of clients that suits it best.
async fn postgres(seed: u64, percepts: &[Percept]) -> [f64; 2] {
    let database = Postgres::start().await;
    database.rate(&Workload::new(seed, USERS).seed_goals(10).collect::<Vec<_>>(), 2, 500).await;
    database.analyse().await;
    crate::bus::sync();
    let trials = [(2, 1), (4, 1), (8, 1), (16, 1), (32, 1), (1, 500), (2, 500), (4, 500)];
    let mut best = [0.0_f64; 2];
    for ((clients, batch), share) in trials.into_iter().zip(percepts.chunks(percepts.len() / trials.len())) {
        let best = &mut best[usize::from(batch > 1)];
        *best = best.max(database.rate(share, clients, batch).await);
    }
    database.stop().await;
    best
}
