//! A percept takes effect once, an answered command lasts, and each event is stored once and in order.

use std::time::Duration;

use async_nats::jetstream::stream;
use intentd::time::{Span, Timestamp};
use serde_json::{Value, json};

use crate::names;
use crate::support::load::Load;
use crate::support::*;

const USERS: usize = 23;
const TITLES: usize = 211;

/// Percept `n` asks for a goal, or asks for it again.
async fn load(api: &Api, numbers: std::ops::Range<usize>) {
    let mut stored = Vec::new();
    for n in numbers {
        let percept = intent(n, &format!("Goal {}", n % TITLES)).to_string();
        stored.push(
            api.jetstream.publish(format!("intent.percept.u{}", n % USERS), percept.into()).await.unwrap(),
        );
    }
    for acknowledgement in stored {
        acknowledgement.await.unwrap();
    }
}

/// Checks the store and the stream against the percepts `0..count` alone.
async fn assert_exactly_once(api: &Api, count: usize) {
    let events = api.events().await;
    assert_gapless(&events);
    for user in 0..USERS {
        let name = format!("u{user}");
        let sent: Vec<String> = (user..count).step_by(USERS).map(|n| n.to_string()).collect();
        let own = events.iter().filter(|event| event["userid"] == name);
        let effects = own
            .clone()
            .filter(|it| it["type"] == "intent.goal.proposed" || it["type"] == "intent.goal.updated");
        assert_eq!(effects.map(|event| event["causeid"].as_str().unwrap()).collect::<Vec<_>>(), sent);
        let listed = api.query(&name, "goal.list", json!({})).await;
        let asked = |goal: &Value| 1 + goal["activity_stats"]["times_reinforced"].as_u64().unwrap() as usize;
        assert_eq!(listed["goals"].as_array().unwrap().iter().map(asked).sum::<usize>(), sent.len());
        assert_eq!([&listed["epoch"], &listed["seq"]], [1, own.count()]);
    }
}

/// `KILLS` says how many.
#[tokio::test]
async fn sigkill_under_load_loses_doubles_and_reorders_nothing() {
    let kills = std::env::var("KILLS").map_or(12, |kills| kills.parse().unwrap());
    // Small budgets, so that kills also fall into checkpoints, trimming and the loading of minds.
    let mut rig =
        Rig::start(&["STORE__CHECKPOINT_MIB=0.2", "STORE__MINDS_MIB=0.3", "STORE__KEEP_PUBLISHED=1ms"]).await;
    let (load, mut random) = (Load::start(&rig, 24), fastrand::Rng::with_seed(1));
    for round in 0..kills {
        // Some kills come during recovery.
        if round % 4 != 3 {
            load.advance(100).await;
        }
        tokio::time::sleep(Duration::from_millis(random.u64(..30))).await;
        rig.respawn();
    }
    println!("{kills} kills, {} percepts and commands", load.check().await);
    rig.stop().await;
    assert!(rig.offline(&["verify"]).0);
}

#[tokio::test]
async fn sigterm_publishes_what_is_committed_and_logs_no_text() {
    let mut rig = Rig::start(&["LOG__FORMAT=json"]).await;
    load(&rig, 0..2000).await;
    rig.publish("u0", with(intent("bad", "Goal"), json!({"risk_score": "Goal"}))).await;
    rig.stop().await;
    let stored = rig.stream("INTENT_EVENTS").await.cached_info().state.messages;
    let log = rig.daemon.log();
    assert!(
        log.lines().all(|line| serde_json::from_str::<Value>(line).unwrap()["level"] == "INFO")
            && !log.contains("Goal")
    );
    rig.jetstream.delete_stream("INTENT_PERCEPTS").await.unwrap();
    rig.restart().await;
    assert_eq!(rig.events().await.len() as u64, stored);
}

#[tokio::test]
async fn it_carries_on_when_the_broker_restarts_or_loses_its_consumer() {
    let mut rig = Rig::start(&[]).await;
    load(&rig, 0..1500).await;
    rig.broker.stop().await;
    rig.broker.start_again().await;
    rig.ready().await;
    load(&rig, 1500..2500).await;
    let percepts = rig.stream("INTENT_PERCEPTS").await;
    eventually("the consumer", async || percepts.delete_consumer("intentd").await.ok()).await;
    rig.jetstream.publish("intent.event.someone.else", "null".into()).await.unwrap().await.unwrap();
    load(&rig, 2500..3000).await;
    assert_exactly_once(&rig, 3000).await;
}

#[tokio::test]
async fn a_broker_that_lost_its_tail_gets_the_events_again() {
    let mut rig = Rig::start(&[]).await;
    let (live, saved) = (rig.broker.dir.path().join("jetstream"), rig.dir.path().join("saved"));
    load(&rig, 0..100).await;
    rig.settled().await;
    rig.broker.stop().await;
    copy(&live, &saved);
    rig.broker.start_again().await;
    rig.ready().await;
    load(&rig, 100..200).await;
    rig.settled().await;
    rig.daemon.kill();
    rig.broker.stop().await;
    copy(&saved, &live);
    rig.broker.start_again().await;
    rig.stream("INTENT_PERCEPTS").await;
    // The percept stream is refilled past the daemon's cursor before it comes back.
    load(&rig, 200..500).await;
    rig.restart().await;
    assert_exactly_once(&rig, 500).await;
}

#[tokio::test]
async fn an_older_or_a_lost_store_catches_up_in_a_new_epoch() {
    let mut rig = Rig::start(&[]).await;
    let (live, saved) = (rig.dir.path().join("data"), rig.dir.path().join("saved"));
    load(&rig, 0..30).await;
    rig.settled().await;
    rig.stop().await;
    copy(&live, &saved);
    rig.restart().await;
    load(&rig, 30..40).await;
    for epoch in [2, 3] {
        rig.settled().await;
        rig.stop().await;
        match epoch {
            2 => copy(&saved, &live),
            _ => std::fs::remove_dir_all(&live).unwrap(),
        }
        rig.restart().await;
        // Users with nothing new hear of the epoch too.
        rig.resets(epoch, USERS).await;
        let users = rig.all("intent.admin.users", "users", json!({})).await;
        assert_eq!(users.iter().map(|user| user["open_goals"].as_u64().unwrap()).sum::<u64>(), 40);
    }
}

#[tokio::test]
async fn timers_fire_with_no_traffic_and_after_downtime() {
    let mut rig = Rig::start(&["STORE__MINDS_MIB=0"]).await;
    for user in ["asleep", "awake"] {
        rig.command(user, "user", "goal.create", json!({"goal_id": "g", "title": "g"})).await;
        let until = Timestamp::now() + Span::seconds(2);
        let paused = rig.command(user, "user", "goal.pause", json!({"goal_id": "g", "until": until})).await;
        assert_eq!(paused["goal"]["state"], "paused");
        if user == "asleep" {
            rig.daemon.kill();
            eventually("the pause to run out", async || (Timestamp::now() > until).then_some(())).await;
            rig.restart().await;
        }
        let woken = async || {
            let mut events = rig.events().await;
            events.retain(|event| event["userid"] == user && event["causeid"].is_null());
            (!events.is_empty()).then_some(events)
        };
        let events = eventually("the timer", woken).await;
        assert_eq!(names(&events), ["goal.activated", "intention.adopted", "intention.focused"]);
    }
}

#[tokio::test]
async fn a_stream_that_would_lose_percepts_is_refused_and_other_tuning_is_kept() {
    let mut rig = Rig::start(&[]).await;
    let config = rig.stream("INTENT_PERCEPTS").await.cached_info().config.clone();
    rig.jetstream.update_stream(stream::Config { max_bytes: 1 << 20, ..config.clone() }).await.unwrap();
    rig.restart().await;
    assert_eq!(rig.stream("INTENT_PERCEPTS").await.cached_info().config.max_bytes, 1 << 20);
    rig.jetstream
        .update_stream(stream::Config { max_age: Duration::from_secs(600), ..config })
        .await
        .unwrap();
    rig.respawn();
    assert!(!rig.daemon.ended().await.success() && rig.daemon.log().contains("has a max_age"));
}
