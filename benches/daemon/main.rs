//! Measures the release binary on default settings, beside its baselines, and prints each figure
//! with its target. Arguments choose among the parts `drain`, `latency`, `consolidation`, `queries`,
//! `policy`, `operations`, `interfaces`, `large`, `million`, `disk` and `cluster`. The part `soak` runs only
//! when it is named. `SEED` repeats a run.

mod bus;
mod cluster;
mod interfaces;
mod operations;
mod postgres;
mod soak;
#[path = "../../tests/support/mod.rs"]
mod support;
mod workload;

use std::time::{Duration, Instant};

use intentd::mind::goal::{Details, Origin};
use intentd::mind::terms::UserId;
use intentd::mind::values::gate::targets;
use intentd::mind::values::item::Matter;
use intentd::mind::{Lens, State};
use intentd::settings::Settings;
use intentd::time::Timestamp;
use serde_json::json;

use self::bus::{fill, percept_to_event, request_rate, round_trips};
use self::postgres::Postgres;
use self::support::Rig;
use self::workload::{Percept, Workload};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USERS: usize = 10_000;
const BACKLOG: usize = 300_000;

enum Target {
    None,
    AtLeast(f64),
    AtMost(f64),
}

fn report(what: &str, value: f64, unit: &str, target: Target) {
    let verdict = |holds| if holds { "holds" } else { "MISSED" };
    let target = match target {
        Target::None => String::new(),
        Target::AtLeast(bound) => format!("at least {bound:<6} {}", verdict(value >= bound)),
        Target::AtMost(bound) => format!("at most  {bound:<6} {}", verdict(value <= bound)),
    };
    let decimals = if value < 100.0 { 2 } else { 0 };
    println!("{}", format!("{what:<62} {value:>9.decimals$} {unit:<11} {target}").trim_end());
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let wanted = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    let seed =
        std::env::var("SEED").map_or_else(|_| fastrand::u64(..1_000_000), |seed| seed.parse().unwrap());
    println!("SEED={seed}, {} cores", std::thread::available_parallelism().unwrap());
    if wanted("drain") {
        drain_against_baselines(seed).await;
    }
    if wanted("latency") {
        latency(seed).await;
    }
    if wanted("consolidation") {
        consolidation(seed).await;
    }
    if wanted("queries") {
        queries(seed).await;
    }
    if wanted("policy") {
        policy(seed);
    }
    if wanted("operations") {
        each_operation(seed).await;
    }
    if wanted("large") {
        one_large_user(seed).await;
    }
    if wanted("million") {
        a_million_goals(seed).await;
    }
    if wanted("disk") {
        disk(seed).await;
    }
    if wanted("interfaces") {
        interfaces::run(seed).await;
    }
    if wanted("cluster") {
        cluster::run(seed).await;
    }
    if chosen.iter().any(|name| name == "soak") {
        soak::run(seed).await;
    }
}

async fn populated(seed: u64, users: usize, goals_each: usize, settings: &[&str]) -> (Rig, Workload) {
    let (rig, mut workload) = (Rig::start(settings).await, Workload::new(seed, users));
    fill(&rig, workload.seed_goals(goals_each)).await;
    rig.settled().await;
    (rig, workload)
}

/// Percepts a second, from starting the daemon on a backlog until its last event is stored.
async fn drain(rig: &mut Rig, percepts: &[Percept]) -> f64 {
    rig.stop().await;
    fill(rig, percepts).await;
    let start = Instant::now();
    rig.restart().await;
    let status = rig.settled().await;
    assert_eq!(status["percepts_processed"], percepts.len());
    percepts.len() as f64 / start.elapsed().as_secs_f64()
}

async fn drain_against_baselines(seed: u64) {
    let (mut rig, mut workload) = populated(seed, USERS, 10, &[]).await;
    let percepts = workload.take(BACKLOG);
    let before = rig.stream("INTENT_EVENTS").await.cached_info().state.last_sequence;
    let ours = drain(&mut rig, &percepts).await;
    let stream = rig.stream("INTENT_EVENTS").await;
    let events = stream.cached_info().state.last_sequence - before;
    let mut size = 0;
    for _ in 0..1000 {
        let sample = stream.get_raw_message(before + fastrand::u64(1..=events)).await.unwrap();
        assert!(!sample.subject.ends_with("rejected"), "{sample:?}");
        size += sample.payload.len();
    }
    drop(rig);
    let bytes: usize = percepts.iter().map(|percept| percept.body.len()).sum();
    println!("{BACKLOG} percepts of {} bytes made {events} events of {} bytes", bytes / BACKLOG, size / 1000);
    report("Draining a backlog", ours, "percepts/s", Target::None);
    let ceiling = bus::ceiling(&percepts, events, size / 1000).await;
    report("Bus ceiling", ceiling, "percepts/s", Target::None);

    let database = Postgres::start().await;
    database.rate(&Workload::new(seed, USERS).seed_goals(10).collect::<Vec<_>>(), 2, 500).await;
    database.analyse().await;
    let mut shares = percepts.chunks(BACKLOG / 8);
    let mut best = async |batch, client_counts: &[usize]| {
        let mut best = (0.0, 0);
        for &clients in client_counts {
            let rate = database.rate(shares.next().unwrap(), clients, batch).await;
            best = if rate > best.0 { (rate, clients) } else { best };
        }
        best
    };
    let (single, clients) = best(1, &[2, 4, 8, 16, 32]).await;
    report(
        &format!("PostgreSQL, a statement a percept, {clients} clients"),
        single,
        "percepts/s",
        Target::None,
    );
    let (batched, clients) = best(500, &[1, 2, 4]).await;
    report(&format!("PostgreSQL, batches of 500, {clients} clients"), batched, "percepts/s", Target::None);
    database.stop().await;
    report("Drain against PostgreSQL's statement a percept", ours / single, "times", Target::AtLeast(2.0));
    report("Drain against the bus ceiling", 100.0 * ours / ceiling, "%", Target::AtLeast(35.0));
}

/// Both runs span a checkpoint: the first by its length, and the second by its bytes.
async fn latency(seed: u64) {
    let (rig, mut workload) = populated(seed, USERS, 10, &[]).await;
    for (rate, seconds, target) in [(1000, 75, 3.0), (10_000, 25, 25.0)] {
        let timings = percept_to_event(&rig.broker.url(), workload.take(rate * seconds), rate as u32).await;
        report(&format!("Percept to event at {rate}/s, p50"), timings.quantile(0.5), "ms", Target::None);
        report(
            &format!("Percept to event at {rate}/s, p99"),
            timings.quantile(0.99),
            "ms",
            Target::AtMost(target),
        );
    }
}

/// The large user is consolidated every two seconds.
async fn consolidation(seed: u64) {
    let (rig, mut workload) = populated(seed, USERS, 10, &[]).await;
    let large = Workload::new(seed, 1)
        .seed_goals(10_000)
        .map(|it| Percept { user: "large".into(), ..it })
        .collect::<Vec<_>>();
    fill(&rig, large).await;
    rig.settled().await;
    let (url, percepts) = (rig.broker.url(), workload.take(40_000));
    let load = bus::elsewhere(async move || percept_to_event(&url, percepts, 1000).await);
    let mut cycles = 0;
    while !load.is_finished() {
        assert_eq!(rig.command("large", "operator", "consolidation.run", json!({})).await["finished"], false);
        tokio::time::sleep(Duration::from_secs(2)).await;
        cycles += 1;
    }
    let what = format!("Percept to event at 1000/s, p99, over {cycles} cycles of 10,000 goals");
    report(&what, load.join().unwrap().quantile(0.99), "ms", Target::AtMost(3.0));
}

async fn queries(seed: u64) {
    let (rig, mut workload) = populated(seed, USERS, 10, &[]).await;
    let echo = bus::echo(rig.broker.url());
    let subject = |name: &str| format!("intent.query.u_{}.{name}", fastrand::usize(..USERS));
    for name in ["intention.focus", "intention.list"] {
        let mut size = 0;
        for _ in 0..500 {
            size += rig.nats.request(subject(name), "".into()).await.unwrap().payload.len();
        }
        let (ours, theirs) = (|| subject(name), || format!("echo.{}", size / 500));
        let p50 = round_trips(&rig, 20_000, Duration::ZERO, ours).await.quantile(0.5);
        let echo_p50 = round_trips(&rig, 20_000, Duration::ZERO, theirs).await.quantile(0.5);
        let (rate, echo_rate) = (request_rate(&rig, ours).await, request_rate(&rig, theirs).await);
        let what = format!("{name} p50, {:.0} µs against echo's {:.0}", p50 * 1e3, echo_p50 * 1e3);
        report(&what, p50 / echo_p50, "times", Target::AtMost(1.5));
        let what = format!("{name} rate, {rate:.0}/s against echo's {echo_rate:.0}");
        report(&what, rate / echo_rate, "times", Target::AtLeast(0.5));
    }
    rig.nats.publish("echo.stop", "".into()).await.unwrap();
    let (url, percepts) = (rig.broker.url(), workload.take(150_000));
    let load = bus::elsewhere(async move || percept_to_event(&url, percepts, 10_000).await);
    let either = || subject(if fastrand::bool() { "intention.focus" } else { "intention.list" });
    let timings = round_trips(&rig, 3000, Duration::from_millis(1), either).await;
    assert!(!load.is_finished(), "the load ended before the queries did");
    report("Both while 10,000 percepts/s flow, p99", timings.quantile(0.99), "ms", Target::AtMost(10.0));
    load.join().unwrap();
    echo.join().unwrap();
}

/// From a goal's words to its evaluation, as the gate does it.
fn policy(seed: u64) {
    let rules = Settings::load(None, [], &[]).unwrap().rules().unwrap();
    let state = State::new(UserId::nobody(), 1);
    let judge = Lens { state: &state, rules: &rules, now: Timestamp::now() }.judge();
    let matter = |percept: Percept| {
        let body: serde_json::Value = serde_json::from_slice(&percept.body).unwrap();
        let origin = if body["percept_type"] == "UserIntentEvent" { Origin::User } else { Origin::Curiosity };
        let details = Details {
            tags: serde_json::from_value(body["topic_tags"].clone()).unwrap(),
            ..Details::default()
        };
        Matter { origin: Some(origin), title: Some(percept.title.into()), details, ..Matter::default() }
    };
    let matters: Vec<Matter> = Workload::new(seed, 2000).seed_goals(10).map(matter).collect();
    let mut held = 0;
    let round = |_| {
        let start = Instant::now();
        let decisions =
            matters.iter().map(|it| judge.evaluate(targets(it.origin != Some(Origin::User)), it).0.decision);
        held = decisions.filter(|decision| decision.holds()).count();
        start.elapsed() / matters.len() as u32
    };
    let median = bus::Timings::new((0..21).map(round).collect()).quantile(0.5);
    let what =
        format!("A policy decision, {:.0}% of them a hold", 100.0 * held as f64 / matters.len() as f64);
    report(&what, median * 1e3, "µs", Target::AtMost(2.0));
}

async fn each_operation(seed: u64) {
    let small = operations::medians(&populated(seed, 1, 10, &[]).await.0).await;
    let large = operations::medians(&populated(seed, 1, 10_000, &[]).await.0).await;
    println!("{:<24} {:>12} {:>16}", "Round trip, p50", "10 goals", "10,000 goals");
    small.iter().for_each(|(name, ms)| println!("  {name:<22} {ms:>9.2} ms {:>13.2} ms", large[name]));
}

async fn one_large_user(seed: u64) {
    let mut rates = Vec::new();
    for goals in [10, 10_000] {
        let (mut rig, mut workload) = populated(seed, 1, goals, &[]).await;
        rates.push(drain(&mut rig, &workload.take(100_000)).await);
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

async fn a_million_goals(seed: u64) {
    let (mut rig, mut workload) = populated(seed, 100_000, 10, &[]).await;
    let rate = drain(&mut rig, &workload.take(BACKLOG)).await;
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
async fn disk(seed: u64) {
    use std::os::unix::fs::MetadataExt;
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
