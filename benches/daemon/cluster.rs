//! What a percept costs in a cluster, who pays, and how long the loss of a node shows.

use std::time::Instant;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::USERS;
use crate::bus::{fill, percept_to_event, round_trips};
use crate::report::{Target, report};
use crate::support::fleet::Fleet;
use crate::support::load::insist;
use crate::support::{Process, serve};
use crate::workload::Workload;

const PERCEPTS: usize = 150_000;

pub async fn run(seed: u64) {
    let mut alone = None;
    for (brokers, names) in [(1, &[][..]), (1, &["a"]), (1, &["a", "b", "c"]), (3, &["a", "b", "c"])] {
        let (mut fleet, mut workload) =
            (Fleet::on_brokers(brokers, "", &[]).await, Workload::new(seed, USERS));
        names.iter().for_each(|name| fleet.spawn(name));
        if names.is_empty() {
            println!("A single daemon on one broker");
            fleet.nodes.insert("alone".into(), serve(Some(&fleet.url()), &fleet.home("alone"), &[]));
            fleet.ready().await;
        } else {
            println!("A cluster of {} on {brokers} of nats-server", names.len());
            fleet.balanced(names.len()).await;
        }
        fill(&fleet, workload.seed_goals(10)).await;
        fleet.settled().await;
        let cost = under_load(&fleet, &mut workload).await;
        report("  against a single daemon", cost / *alone.get_or_insert(cost), "times", Target::None);
        let latency = percept_to_event(&fleet.url(), workload.take(10_000), 1000).await;
        report("  percept to event at 1000/s, p50", latency.quantile(0.5), "ms", Target::None);
        let focus = || format!("intent.query.u_{}.intention.focus", fastrand::usize(..USERS));
        report(
            "  intention.focus, p50",
            round_trips(&fleet, 2000, Default::default(), focus).await.quantile(0.5),
            "ms",
            Target::None,
        );
        if brokers > 1 {
            fail_over(&mut fleet, &mut workload).await;
        }
    }
}

/// Percepts are sent as fast as the stream takes them. Returns the processor time of all for each.
async fn under_load(fleet: &Fleet, workload: &mut Workload) -> f64 {
    let processes = || fleet.nodes.values().chain(fleet.brokers.iter().map(|broker| &broker.process));
    let (percepts, shares) = (workload.take(PERCEPTS), fleet.cluster().await);
    let (before, start): (Vec<f64>, _) = (processes().map(Process::cpu_seconds).collect(), Instant::now());
    fill(fleet, percepts).await;
    fleet.settled().await;
    report("  rate", PERCEPTS as f64 / start.elapsed().as_secs_f64(), "percepts/s", Target::None);
    let micros =
        |(process, before): (&Process, f64)| (process.cpu_seconds() - before) * 1e6 / PERCEPTS as f64;
    let (costs, now): (Vec<f64>, _) = (processes().zip(before).map(micros).collect(), fleet.cluster().await);
    for (name, cost) in fleet.nodes.keys().zip(&costs).filter(|_| now["members"].is_array()) {
        let share = 100.0 * (applied_by(name, &now) - applied_by(name, &shares)) / PERCEPTS as f64;
        let role = if fleet.lead().await == *name { ", and published all events" } else { "" };
        report(&format!("  node {name} applied {share:.0}%{role}"), *cost, "µs each", Target::None);
    }
    let (nodes, brokers) = costs.split_at(fleet.nodes.len());
    report("  processor time of intentd", nodes.iter().sum(), "µs each", Target::None);
    report("  processor time of nats-server", brokers.iter().sum(), "µs each", Target::None);
    costs.iter().sum()
}

fn applied_by(node: &str, cluster: &Value) -> f64 {
    let own = cluster["partitions"].as_array().unwrap().iter().filter(|partition| partition["node"] == node);
    own.map(|partition| partition["percepts_processed"].as_f64().unwrap()).sum()
}

/// Until a command is carried out in every partition, and its events are stored, at 1,000 percepts/s.
async fn fail_over(fleet: &mut Fleet, workload: &mut Workload) {
    let (url, percepts) = (fleet.url(), workload.take(12_000));
    let load = crate::bus::elsewhere(async move || percept_to_event(&url, percepts, 1000).await);
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    let (lead, start) = (fleet.lead().await, Instant::now());
    fleet.destroy(&lead);
    let (api, events) = (&fleet.api, fleet.stream("INTENT_EVENTS").await);
    let probe = async |user| {
        let body = json!({"title": "Probe", "request_id": "probe"});
        insist(api, &format!("intent.command.probe{user}.user.goal.create"), &body).await;
        let subject = format!("intent.event.probe{user}.goal.proposed");
        crate::support::eventually("its event", async || {
            events.get_last_raw_message_by_subject(&subject).await.ok()
        })
        .await;
    };
    join_all((0..100).map(probe)).await;
    report(
        "  back after the lead is killed and its disk deleted",
        start.elapsed().as_secs_f64(),
        "s",
        Target::AtMost(5.0),
    );
    load.join().unwrap();
}
