//! A large user, a million goals, and the growth of the store.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::bus::fill;
use crate::drain::{self, BACKLOG};
use crate::report::{Target, report};
use crate::{USERS, populated};

pub async fn one_large_user(seed: u64) {
    let mut rates = Vec::new();
    for goals in [10, 10_000] {
        let (mut rig, mut workload) = populated(seed, 1, goals, &[]).await;
        rates.push(drain::rate(&mut rig, &workload.take(100_000)).await);
        report(
            &format!("Draining one user with {goals} open goals"),
            rates[rates.len() - 1],
            "percepts/s",
            Target::None,
        );
    }
    report(
        "A percept's cost with 10,000 goals against 10",
        rates[0] / rates[1],
        "times",
        Target::AtMost(3.0),
    );
}

pub async fn a_million_goals(seed: u64) {
    let (mut rig, mut workload) = populated(seed, 100_000, 10, &[]).await;
    let rate = drain::rate(&mut rig, &workload.take(BACKLOG)).await;
    report("Draining 100,000 users with a million goals", rate, "percepts/s", Target::None);
    report("  peak resident memory", rig.daemon.memory_mib("VmHWM"), "MiB", Target::AtMost(512.0));
    let start = Instant::now();
    rig.restart().await;
    report("  ready after kill -9", start.elapsed().as_secs_f64(), "s", Target::AtMost(1.0));
    // Consolidating the minds that changed, and the checkpoint after that, are no part of being idle.
    tokio::time::sleep(Duration::from_secs(200)).await;
    let before = rig.daemon.cpu_seconds();
    tokio::time::sleep(Duration::from_secs(20)).await;
    report("  idle", 100.0 * (rig.daemon.cpu_seconds() - before) / 20.0, "% of a core", Target::AtMost(1.0));
}

/// The one part with a setting of its own, which only shortens the wait for the journal's trimming.
pub async fn disk(seed: u64) {
    let (rig, mut workload) = populated(seed, USERS, 10, &["STORE__KEEP_PUBLISHED=1s"]).await;
    let mut sizes = Vec::new();
    for _ in 0..2 {
        fill(&rig, workload.take(2 * BACKLOG)).await;
        rig.settled().await;
        sizes.push(std::fs::metadata(rig.store_file()).unwrap().blocks() as f64 * 512.0);
    }
    assert!(rig.query("u_0", "goal.list", json!({})).await["goals"].is_array());
    let growth = (sizes[1] - sizes[0]) / (2 * BACKLOG) as f64;
    report("The store's growth for each percept", growth, "bytes", Target::AtMost(1024.0));
}
