//! Input past each limit, and the longest chains that are allowed, with the daemon's memory capped.

use std::collections::BTreeSet;
use std::process::Command;

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::support::*;

const CHAIN: usize = 10_000;

/// The cap is set before the daemon starts, so that it counts what the allocator reserves.
async fn capped(mib: usize, open_goals: usize) -> Rig {
    let (broker, dir) = (Broker::start().await, tempfile::tempdir().unwrap());
    let mut command = Command::new("/bin/sh");
    command.env_clear().env("INTENTD_LIMITS__OPEN_GOALS", open_goals.to_string());
    command.args(["-c", &format!(r#"ulimit -d {} && exec "$0" "$@""#, mib * 1024)]);
    command.arg(intentd().get_program()).args(["serve", "--server", &broker.url(), "--data-dir"]);
    let daemon = Process::spawn(command.arg(dir.path().join("data")), &dir.path().join("log"));
    let api = Api::connect(&broker.url()).await;
    api.ready().await;
    Rig { daemon, broker, api, settings: Vec::new(), dir }
}

async fn must(rig: &Rig, name: &str, body: Value) -> Value {
    let reply = rig.command("u", "user", name, body).await;
    assert!(reply["error"].is_null(), "{name}: {reply}");
    reply
}

async fn must_all(rig: &Rig, name: &str, bodies: impl Iterator<Item = Value>) -> Vec<Value> {
    stream::iter(bodies).map(|body| must(rig, name, body)).buffered(128).collect().await
}

/// The ids of so many new goals.
async fn goals(rig: &Rig, count: usize) -> Vec<Value> {
    let titles: Vec<String> = (0..count).map(|n| format!("Goal {n}")).collect();
    let percept =
        |titles: &[String]| with(intent(&titles[0], "Many"), json!({"candidate_goal_summaries": titles}));
    let replies = must_all(rig, "percept.submit", titles.chunks(250).map(percept)).await;
    replies.iter().flat_map(|it| it["goal_ids"].as_array().unwrap().clone()).collect()
}

#[track_caller]
fn assert_names(limit: &str, code: &Value, message: &Value) {
    assert!(
        code == "limit" && message.as_str().unwrap().contains(&format!("limits.{limit}")),
        "{limit}: {message}"
    );
}

async fn refuses(rig: &Rig, limit: &str, name: &str, body: Value) {
    let error = rig.command("u", "user", name, body).await["error"].take();
    assert_names(limit, &error["code"], &error["message"]);
}

async fn rejects(rig: &Rig, limit: &str, percept: impl ToString) {
    rig.publish("u", percept).await;
    rig.settled().await;
    let events = rig.stream("INTENT_EVENTS").await;
    let last = events.get_last_raw_message_by_subject("intent.event.u.percept.rejected").await.unwrap();
    let event: Value = serde_json::from_slice(&last.payload).unwrap();
    assert_names(limit, &event["data"]["code"], &event["data"]["error"]);
}

#[tokio::test]
async fn input_past_each_limit_is_refused_by_its_name() {
    let rig = capped(256, 300).await;
    // The test of chains passes this one.
    let mut passed = BTreeSet::from(["graph_depth"]);
    let nested = (0..32).fold(json!(1), |inner, _| json!({"a": inner}));
    let facts: Value = (0..10_001).map(|n| (n.to_string(), 1)).collect();
    let many: Vec<String> = (0..257).map(|n| n.to_string()).collect();
    let huge = "x".repeat(900_000);
    for (limit, name, [in_request, in_percept], value) in [
        ("message_bytes", "goal.create", ["description", "summary_text"], json!(huge)),
        ("json_depth", "goal.create", ["attributes"; 2], nested),
        ("title_chars", "goal.create", ["title", "candidate_goal_summaries"], json!("é".repeat(1001))),
        ("text_bytes", "goal.create", ["description", "summary_text"], json!(huge[..16_385])),
        ("list_items", "goal.create", ["tags", "topic_tags"], json!(many)),
        ("list_items", "goal.create", ["people", "actors"], json!(vec!["a"; 60_000])),
        ("fact_values", "facts.set", ["facts"; 2], facts),
    ] {
        let base = if name == "goal.create" { json!({"title": "Goal"}) } else { json!({}) };
        refuses(&rig, limit, name, with(base, json!({in_request: value}))).await;
        rejects(&rig, limit, with(intent(limit, "Goal"), json!({in_percept: value}))).await;
        passed.insert(limit);
    }
    rejects(&rig, "json_depth", format!(r#"{{"metadata": {}"#, "[".repeat(200_000))).await;
    assert_eq!(rig.query("u", "goal.list", json!({"state": "all"})).await["goals"], json!([]));

    // A percept can neither set a predicate nor ask for a prediction. This one has 50 steps.
    let predicate = format!("[.a]{}", " | any".repeat(24));
    let watch = |n| json!({"title": format!("Watch {n}"), "success_when": predicate});
    must_all(&rig, "goal.create", (0..40).map(watch)).await;
    refuses(&rig, "predicate_steps", "goal.create", watch(40)).await;
    let prediction = json!({"statement": "Rain", "confidence": 1, "window_end": "2999-01-01", "criteria": {"occurs": "rain"}});
    must_all(&rig, "prediction.create", std::iter::repeat_n(prediction.clone(), 1000)).await;
    refuses(&rig, "open_predictions", "prediction.create", prediction).await;
    goals(&rig, 300 - 40).await;
    refuses(&rig, "open_goals", "goal.create", json!({"title": "One more"})).await;
    rejects(&rig, "open_goals", intent("more", "One more")).await;
    passed.extend(["predicate_steps", "open_predictions", "open_goals"]);

    let section = include_str!("../../config/default.toml").split("\n[limits]\n").nth(1).unwrap();
    let settings = section.lines().take_while(|line| !line.starts_with('['));
    assert_eq!(passed, settings.filter_map(|line| Some(line.split_once(" = ")?.0)).collect());
}

/// Builds a chain from its middle, so that it grows at one end and then at the other, and uses it.
/// `falling` goals are paused and dropped with the first.
async fn longest_chain(relation: &str, falling: usize) {
    let rig = capped(1024, 100_000).await;
    let ids = goals(&rig, CHAIN + 1).await;
    let link = |from: usize, to: usize| json!({"from": ids[from], "relation": relation, "to": ids[to]});
    let order = (CHAIN / 2..CHAIN - 1).chain((0..CHAIN / 2).rev());
    must_all(&rig, "goal.link", order.map(|n| link(n, n + 1))).await;
    let (first, last) = (json!({"goal_id": ids[0]}), json!({"goal_id": ids[CHAIN - 1]}));

    refuses(&rig, "graph_depth", "goal.link", link(CHAIN - 1, CHAIN)).await;
    refuses(&rig, "graph_depth", "goal.link", link(CHAIN, 0)).await;
    let step = with(last.clone(), json!({"candidate_subgoal_summaries": "One more"}));
    rejects(&rig, "graph_depth", with(intent("step", "A step"), step)).await;
    let error = rig.command("u", "user", "goal.link", link(CHAIN - 1, 0)).await["error"].take();
    assert!(
        error["code"] == "conflict" && error["message"].as_str().unwrap().contains("more) ->"),
        "{error}"
    );

    assert_eq!(rig.all("intent.query.u.goal.list", "goals", json!({})).await.len(), CHAIN + 1);
    assert_eq!(rig.all("intent.query.u.goal.graph", "edges", last.clone()).await.len(), CHAIN - 1);
    let count = async |state: &str| {
        rig.query("u", "goal.list", json!({"limit": 1})).await["counts"]["state"][state].take()
    };
    must(&rig, "goal.pause", first.clone()).await;
    let explained = rig.query("u", "goal.explain", last).await;
    assert_eq!(explained["held_back_by"][0]["goal_id"], ids[CHAIN - 2]);
    assert!(count("paused").await.as_u64().unwrap() >= falling as u64);
    must(&rig, "goal.drop", first).await;
    assert_eq!(count("dropped").await, falling);
}

#[tokio::test]
async fn a_chain_of_blockers_may_be_as_long_as_the_limit() {
    longest_chain("blocks", 1).await;
}

#[tokio::test]
async fn a_chain_of_parents_may_be_as_long_as_the_limit() {
    longest_chain("decomposes_into", CHAIN).await;
}
