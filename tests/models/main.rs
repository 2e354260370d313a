//! The shipped advisor against real models. `make test-models` runs these, and prints what they said.

#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use serde_json::{Value, json};
use support::*;

async fn ask(rig: &Rig, task: &str, question: Value) -> Value {
    let reply =
        rig.nats.request(format!("intent.advisor.{task}"), question.to_string().into()).await.unwrap();
    assert!(reply.headers.is_none(), "{task}: {reply:?}");
    serde_json::from_slice(&reply.payload).unwrap()
}

/// `PAIRS` names another file of the same form.
#[tokio::test]
async fn paraphrases_are_suggested_and_different_goals_are_not() {
    let file = std::env::var("PAIRS")
        .unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/pairs.tsv").into());
    let (rig, file) = (Rig::start(&[]).await, std::fs::read_to_string(file).unwrap());
    let _advisor = advisor(&rig, &[]).await;
    let rows: Vec<Vec<&str>> = file.lines().map(|line| line.split('\t').collect()).collect();
    let mut rates = Vec::new();
    for (kind, wanted) in [("paraphrase", 0.7..=1.0), ("different", 0.0..=0.15)] {
        let (mut all, mut suggested) = (0, 0);
        for row in rows.iter().filter(|row| row[0] == kind) {
            all += 1;
            let user = format!("{kind}{all}");
            for title in &row[1..] {
                rig.command(&user, "user", "goal.create", json!({"title": title})).await;
            }
            // The daemon asks no more once it has taken the answer.
            let is_compared = async || {
                (rig.command(&user, "user", "consolidation.run", json!({})).await["asked"] == 0).then_some(())
            };
            eventually("the comparison", is_compared).await;
            let is_suggested =
                rig.query(&user, "suggestion.list", json!({})).await["suggestions"] != json!([]);
            assert_eq!(
                rig.query(&user, "goal.list", json!({})).await["goals"].as_array().unwrap().len(),
                2,
                "{row:?}"
            );
            suggested += u32::from(is_suggested);
            if is_suggested == (kind == "different") {
                println!("  wrong: {row:?}");
            }
        }
        println!("{kind}: {suggested} of {all} suggested");
        rates.push((f64::from(suggested) / f64::from(all), wanted));
    }
    assert!(rates.iter().all(|(rate, wanted)| wanted.contains(rate)), "{rates:?}");
}

/// A model this small proves the protocol, and says nothing of quality.
#[tokio::test]
async fn a_real_chat_server_answers_every_task_within_its_schema() {
    let (rig, port) = (Rig::start(&[]).await, free_port());
    let mut server = Command::new("llama-server");
    server.args([
        "--host",
        "127.0.0.1",
        "--port",
        &port.to_string(),
        "--model",
        &std::env::var("CHAT_MODEL").unwrap(),
    ]);
    let _server = Process::spawn(&mut server, &rig.dir.path().join("llama.log"));
    eventually("llama-server", async || is_listening(port).then_some(())).await;
    let advisor =
        advisor(&rig, &["--chat-url", &format!("http://127.0.0.1:{port}/v1"), "--chat-model", "small"]).await;
    let titled = |id, title| json!({"goal_id": id, "title": title, "private": false});
    for (task, question) in [
        ("recognize", json!({"observations": ["The fridge is empty"], "max_goals": 3})),
        (
            "decompose",
            with(titled("g", "Move house"), json!({"resolution": "high", "max_steps": 4, "steps": []})),
        ),
        ("formulate", with(titled("g", "Learn about tides"), json!({"axis": "curiosity"}))),
        (
            "compare",
            json!({"goals": [titled("a", "Mow the lawn")], "others": [titled("b", "Cut the grass")]}),
        ),
    ] {
        let answer = ask(&rig, task, question).await;
        println!("{task}: {answer}");
        assert!(task != "compare" || answer["pairs"][0]["same"].is_boolean());
    }
    let due_at = intentd::time::Timestamp::now() + intentd::time::Span::hours(72);
    rig.command(
        "u",
        "user",
        "goal.create",
        json!({"goal_id": "g", "title": "Organise a picnic", "due_at": due_at}),
    )
    .await;
    rig.command("u", "user", "consolidation.run", json!({})).await;
    let detailed = async || {
        Some(rig.query("u", "goal.get", json!({"goal_id": "g"})).await)
            .filter(|it| it["goal"]["resolution"] == "high")
    };
    let reason =
        eventually("the steps", detailed).await["history"].as_array().unwrap().last().unwrap()["reason"]
            .clone();
    let goals = rig.query("u", "goal.list", json!({})).await["goals"].take();
    println!(
        "decompose: {reason}: {:?}",
        goals.as_array().unwrap().iter().map(|it| it["title"].as_str().unwrap()).collect::<Vec<_>>()
    );
    assert!(![advisor.log(), rig.daemon.log()].concat().contains("WARN"), "an answer did not fit its schema");
}
