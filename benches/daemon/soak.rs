//! 10,000 percepts a second for `MINUTES`, with everything that can expire doing so within a minute.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use crate::{USERS, populated};

const RATE: f64 = 10_000.0;

pub async fn run(seed: u64) {
    let minutes = std::env::var("MINUTES").map_or(20, |minutes| minutes.parse().unwrap());
    let short =
        ["STORE__KEEP_PUBLISHED", "STORE__REMEMBER_IDS", "STREAMS__KEEP_PERCEPTS", "STREAMS__KEEP_EVENTS"];
    let short = short.map(|setting| format!("{setting}=20s"));
    let (mut rig, mut workload) = populated(seed, USERS, 10, &short.each_ref().map(String::as_str)).await;
    // Otherwise the open goals double within the run, and outgrow the memory for minds.
    workload.most_goals = 10;
    println!("minute  percepts      lag  daemon MiB  broker MiB  store MiB  streams MiB");
    let (start, mut sent) = (Instant::now(), 0);
    for minute in 1..=minutes {
        while start.elapsed() < Duration::from_secs(60 * minute) {
            let due = ((start.elapsed().as_secs_f64() * RATE) as usize - sent).min(2000);
            crate::bus::fill(&rig, workload.take(due)).await;
            sent += due;
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let lag = crate::support::eventually("the status", async || rig.status().await).await["percept_lag"]
            .as_u64()
            .unwrap();
        let [daemon, broker] = [&rig.daemon, &rig.broker.process].map(|process| process.memory_mib("VmRSS"));
        let store = (rig.store_file().metadata().unwrap().blocks() * 512) >> 20;
        let bytes = async |stream| rig.stream(stream).await.cached_info().state.bytes;
        let streams = (bytes("INTENT_PERCEPTS").await + bytes("INTENT_EVENTS").await) >> 20;
        println!("{minute:>6} {sent:>9} {lag:>8} {daemon:>11.0} {broker:>11.0} {store:>10} {streams:>12}");
    }
    assert_eq!(rig.settled().await["percepts_processed"], sent + 10 * USERS);
    rig.stop().await;
    for command in ["verify", "compact"] {
        let (ok, said) = rig.offline(&[command]);
        assert!(ok, "{said}");
        print!("{said}");
    }
}
