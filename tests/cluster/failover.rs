//! Three nodes on three brokers, under load, with the checker that the simulation has.

use futures_util::StreamExt;
use serde_json::json;

use crate::support::fleet::{Fleet, Wire};
use crate::support::load::Load;
use crate::support::*;

/// Small, so that snapshots are taken, the journal is trimmed, and a new holder needs both.
const SETTINGS: &[&str] = &["CLUSTER__SNAPSHOT_MIB=0.05", "STORE__KEEP_PUBLISHED=1s"];

#[tokio::test]
async fn nodes_die_freeze_lose_touch_restart_and_join() {
    let mut fleet = Fleet::start(3, SETTINGS).await;
    let load = Load::start(&fleet, 24);
    load.advance(500).await;

    let lead = fleet.lead().await;
    fleet.destroy(&lead);
    fleet.balanced(2).await;
    load.advance(200).await;
    let wire = Wire::to(&fleet.brokers[0]).await;
    fleet.spawn_at(&lead, &wire.url);
    fleet.balanced(3).await;

    let frozen = &fleet.nodes[&fleet.lead().await];
    frozen.signal(Signal::STOP);
    fleet.balanced(2).await;
    load.advance(100).await;
    frozen.signal(Signal::CONT);
    fleet.balanced(3).await;
    load.advance(200).await;

    wire.set_up(false);
    fleet.balanced(2).await;
    load.advance(100).await;
    wire.set_up(true);
    fleet.balanced(3).await;

    for name in ["a", "b", "c"] {
        fleet.stop(name).await;
        load.advance(100).await;
        fleet.spawn(name);
        fleet.balanced(3).await;
    }
    fleet.spawn("d");
    fleet.balanced(4).await;
    load.advance(200).await;
    println!("{} percepts and commands", load.check().await);
    let journal = fleet.stream("INTENT_JOURNALS").await.cached_info().state.clone();
    assert!(journal.messages < journal.last_sequence, "the journal was never trimmed");
}

#[tokio::test]
async fn brokers_die_and_restart() {
    let mut fleet = Fleet::start(3, SETTINGS).await;
    let load = Load::start(&fleet, 24);
    for stream in ["INTENT_JOURNALS", "INTENT_EVENTS", "INTENT_PERCEPTS"] {
        load.advance(200).await;
        let leader = fleet.leader_of(stream).await;
        fleet.brokers[leader].process.kill();
        load.advance(300).await;
        fleet.brokers[leader].start_again().await;
        fleet.caught_up().await;
    }
    for broker in 0..3 {
        fleet.restart_broker(broker).await;
        fleet.caught_up().await;
        load.advance(200).await;
    }
    println!("{} percepts and commands", load.check().await);
}

/// Whoever went on from an earlier record than the stream's last would publish that one's events again.
#[tokio::test]
async fn a_new_lead_reports_no_less_than_the_stream_holds() {
    let mut fleet = Fleet::start(1, &[]).await;
    let (lead, mut events) = (fleet.lead().await, fleet.nats.subscribe("intent.event.>").await.unwrap());
    fleet.command("u", "user", "goal.create", json!({"title": "Work"})).await;
    let origin = events.next().await.unwrap().headers.unwrap().get("Intentd-Journal").unwrap().to_string();
    // It dies before it has noted in the table how far it has come.
    fleet.destroy(&lead);

    let mut reports = fleet.nats.subscribe("intent.cluster.published").await.unwrap();
    fleet.balanced(2).await;
    let stored: u64 = origin.split_once('.').unwrap().1.parse().unwrap();
    let reported: u64 = str::from_utf8(&reports.next().await.unwrap().payload).unwrap().parse().unwrap();
    assert!(reported >= stored, "the stream holds record {stored}, and the new lead reports {reported}");
    assert_gapless(&fleet.events().await);
}
