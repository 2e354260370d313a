//! A user's project, a hobby and a maintenance job from percept to completion, and the programs in
//! `examples/`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;
use crate::{names, titles};

fn assert_has(goal: &Value, fields: Value) {
    assert_eq!(&with(goal.clone(), fields), goal);
}

#[tokio::test]
async fn a_request_becomes_a_project_with_tasks() {
    let rig = Rig::start(&[]).await;
    let in_a_week = intentd::time::Timestamp::now() + intentd::time::Span::hours(7 * 24);
    let percept = json!({
        "percept_id": "pe_1001", "percept_type": "UserIntentEvent", "source_component": "conversation_engine",
        "summary_text": "The user asked for help with next week's statistics exam.",
        "candidate_goal_summaries": ["Help user prepare for statistics exam"],
        "candidate_goal_horizon": "project", "candidate_origin": "user", "topic_tags": ["study", "exam"],
        "time_window": {"end": in_a_week}, "salience_score": "high", "urgency_score": "medium-high",
        "metadata": {"goal_description": "Get them through the week before it."},
    });
    rig.publish("u_1", percept).await;
    let events = rig.events().await;
    assert_eq!(names(&events), ["goal.proposed", "goal.activated", "intention.adopted", "intention.focused"]);
    let project = &events[0]["subject"];
    let goal = rig.query("u_1", "goal.get", json!({"goal_id": project})).await["goal"].take();
    assert_has(
        &goal,
        json!({
            "user_id": "u_1", "horizon": "project", "origin": "user", "state": "active", "is_primary_focus": true,
            "tags": ["study", "exam"], "due_at": in_a_week, "description": "Get them through the week before it.",
            "last_percept_event_id": "pe_1001", "last_percept_type": "UserIntentEvent",
            "last_percept_source_component": "conversation_engine", "created_by_actor": "user",
            "trigger_summary": "The user asked for help with next week's statistics exam.",
        }),
    );
    assert!(goal["priority"].as_f64().unwrap() > 0.7);
    let again =
        rig.command("u_1", "user", "goal.create", json!({"title": "Prepare for statistics exam"})).await;
    assert_eq!(&again["goal"]["goal_id"], project);

    let tasks = [
        ("g_notes", "Summarise the notes"),
        ("g_plan", "Plan the week"),
        ("g_checkins", "Arrange check-ins"),
    ];
    for (id, title) in tasks {
        let task = json!({"goal_id": id, "title": title, "parent_goal_id": project});
        let reply = rig.command("u_1", "planner", "goal.create", task).await;
        assert_has(&reply["goal"], json!({"horizon": "task", "origin": "user", "state": "active"}));
    }
    assert_eq!(&rig.query("u_1", "intention.focus", json!({})).await["intention"]["goal_id"], project);
    for (id, _) in tasks {
        rig.command("u_1", "scheduler", "goal.complete", json!({"goal_id": id})).await;
    }
    assert_eq!(rig.query("u_1", "goal.get", json!({"goal_id": project})).await["goal"]["progress"], 1.0);
    rig.publish(
        "u_1",
        with(intent("pe_1002", "prepared for the statistics exam"), json!({"goal_action": "complete"})),
    )
    .await;
    assert!(names(&rig.events().await).ends_with(&[
        "goal.completed",
        "intention.released",
        "intention.focused"
    ]));
    assert_eq!(rig.query("u_1", "goal.list", json!({})).await["counts"]["state"]["completed"], 4);
}

#[tokio::test]
async fn curiosity_becomes_a_hobby_that_yields_to_the_user() {
    let rig = Rig::start(&[]).await;
    let percept = json!({
        "percept_id": "pe_2001", "percept_type": "CuriositySignalEvent", "source_component": "curiosity_engine",
        "summary_text": "Their creative writing keeps coming up and is unexplored.",
        "topic_tags": ["creative_writing", "hobby"], "opportunity_score": "high",
    });
    rig.publish("u_1.curiosity_engine", percept).await;
    assert_has(
        &rig.events().await[0]["data"]["goal"],
        json!({
            "state": "proposed", "horizon": "project", "origin": "curiosity", "tier": "secondary",
            "hobby_id": "h_creative_writing", "last_percept_event_id": "pe_2001",
        }),
    );
    let hobby = json!({"title": "Creative writing", "value_tags": ["learning", "creativity"]});
    let goal = json!({"goal_id": "g_hobby", "title": "Write together", "horizon": "project", "origin": "agent_self", "hobby": hobby});
    assert_eq!(rig.command("u_1", "curiosity_engine", "goal.create", goal).await["goal"]["state"], "active");
    let hobbies = rig.query("u_1", "hobby.list", json!({})).await["hobbies"].take();
    assert_eq!(
        hobbies,
        json!([with(hobby, json!({"hobby_id": "h_creative_writing", "link_strength": 0.9}))])
    );
    for n in 0..5 {
        rig.command(
            "u_1",
            "user",
            "goal.create",
            json!({"title": format!("Project {n}"), "horizon": "project"}),
        )
        .await;
    }
    let listed = rig.query("u_1", "goal.list", json!({"category": "hobby", "state": "paused"})).await;
    assert_eq!(titles(&listed["goals"]).len(), 2);
}

#[tokio::test]
async fn maintenance_is_pursued_and_is_never_the_focus() {
    let rig = Rig::start(&[]).await;
    let percept = json!({
        "percept_id": "pe_3001", "percept_type": "SystemMaintenanceEvent", "source_component": "resource_monitor",
        "summary_text": "The memory index is fragmenting.", "risk_score": "medium",
        "candidate_goal_summaries": ["Reorganise long‑term memory indices"],
        "candidate_goal_horizon": "task", "candidate_origin": "system_maintenance",
    });
    rig.publish("u_1", percept).await;
    let events = rig.events().await;
    assert_eq!(names(&events), ["goal.proposed", "goal.activated", "intention.adopted", "emotion.changed"]);
    let goal = &events[1]["data"]["goal"];
    assert_has(
        goal,
        json!({"origin": "system_maintenance", "kind": "maintenance", "is_primary_focus": false}),
    );
    assert!((0.2..0.6).contains(&goal["arbiter_score"].as_f64().unwrap()));
    assert_eq!(
        rig.query("u_1", "intention.focus", json!({})).await,
        json!({"intention": null, "epoch": 1, "seq": 4})
    );
    let done = json!({"goal_id": goal["goal_id"], "evidence": {"runs": ["c_17"]}});
    rig.command("u_1", "scheduler", "goal.complete", done).await;
    let history = rig.query("u_1", "goal.get", json!({"goal_id": goal["goal_id"]})).await["history"].take();
    assert_has(&history[0], json!({"change": "proposed", "percept_ids": ["pe_3001"]}));
    assert_has(
        &history[2],
        json!({"state": "completed", "actor": "scheduler", "evidence": {"runs": ["c_17"]}}),
    );
}

pub fn python(rig: &Rig, script: &str) -> Command {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let python = root.join(".venv/bin/python");
    assert!(python.exists(), "the examples need nats-py: run make test, which installs it");
    let mut command = Command::new(python);
    command.arg(root.join("examples").join(script)).env("NATS_URL", rig.broker.url());
    command.stdout(std::process::Stdio::null());
    command
}

#[tokio::test]
async fn the_python_planner_finishes_what_the_python_producer_asks_for() {
    let rig = Rig::start(&[]).await;
    let produce = |numbers: std::ops::Range<u8>| {
        let requests = numbers.map(|n| format!("Errand {n}"));
        assert!(
            python(&rig, "producer.py").arg("sam@example.org").args(requests).status().unwrap().success()
        );
    };
    produce(0..9);
    let _planner = Process::spawn(&mut python(&rig, "planner.py"), &rig.dir.path().join("planner.log"));
    produce(9..12);
    let completed = async || {
        let listed = rig.query("sam@example%2Eorg", "goal.list", json!({"state": "completed"})).await;
        (titles(&listed["goals"]).len() == 12).then_some(())
    };
    eventually("the planner", completed).await;
}

#[tokio::test]
async fn planners_share_the_work_and_outlive_each_other() {
    let rig = Rig::start(&[]).await;
    let start = |name: &str, work_seconds: &str| {
        let mut planner = python(&rig, "planner.py");
        planner.arg(name).env("LEASE_SECONDS", "2").env("WORK_SECONDS", work_seconds);
        Process::spawn(&mut planner, &rig.dir.path().join("planner.log"))
    };
    let count = async |state: &str| {
        titles(&rig.query("u", "goal.list", json!({"state": state})).await["goals"]).len()
    };
    let mut doomed = start("doomed", "600");
    rig.publish("u", intent("first", "Errand 0")).await;
    let is_planned = async || {
        rig.query("u", "intention.focus", json!({})).await["intention"]["last_planned_at"].as_str().map(drop)
    };
    eventually("a plan", is_planned).await;
    doomed.kill();
    for n in 1..30 {
        rig.publish("u", intent(n, &format!("Errand {n}"))).await;
    }
    let _both = [start("a", "0.05"), start("b", "0.05")];
    eventually("the planners", async || (count("completed").await == 30).then_some(())).await;

    let (mut holders, mut workers) = (std::collections::HashMap::new(), std::collections::BTreeSet::new());
    for event in rig.events().await.iter().filter(|event| event["data"]["goal"].is_object()) {
        let worker = event["data"]["goal"]["claim"]["worker"].as_str().map(String::from);
        let before = holders.insert(event["subject"].to_string(), worker.clone()).flatten();
        assert!(before.is_none() || worker.is_none() || before == worker, "{event}");
        workers.extend(worker);
    }
    assert_eq!(Vec::from_iter(workers), ["a", "b", "doomed"]);
}

#[test]
fn a_month_reads_as_its_transcript() {
    let examples = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    let replay = |more: &[&str]| {
        let output = intentd()
            .arg("replay")
            .arg(examples.join("month.jsonl"))
            .args(["--user", "sam"])
            .args(more)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let transcript = replay(&["--until", "2027-04-08"]);
    if std::env::var_os("REGENERATE").is_some() {
        std::fs::write(examples.join("month.txt"), &transcript).unwrap();
    }
    assert_eq!(
        transcript,
        std::fs::read_to_string(examples.join("month.txt")).unwrap(),
        "make schemas rewrites it"
    );
    let early = replay(&["--until", "2027-03-08T09:00:00Z", "--json"]);
    let events: Vec<Value> = early.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        events.len() > 3
            && (1..).zip(&events).all(|(seq, event)| event["userseq"] == seq && event["causeid"] == "p1")
    );
}
