//! `intentd mcp`, driven by the official Python client.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::cli::finish;
use crate::support::*;

/// The tools, and the result of each call.
pub fn session(url: &str, calls: Value) -> Value {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut python = Command::new(root.join(".venv/bin/python"));
    python.arg(root.join("tests/e2e/mcp_client.py")).arg(env!("CARGO_BIN_EXE_intentd"));
    let ran = finish(python.args(["mcp", "--user", "u", "--server", url]), &calls.to_string());
    assert_eq!(ran.code, 0, "{ran:?}");
    serde_json::from_str(&ran.out).unwrap()
}

#[tokio::test]
async fn a_model_works_on_goals_as_the_agent() {
    let rig = Rig::start(&[]).await;
    rig.command("u", "user", "goal.create", json!({"goal_id": "trip", "title": "Book the trip"})).await;
    rig.command(
        "u",
        "user",
        "goal.create",
        json!({"goal_id": "bag", "title": "Pack", "due_at": "2099-01-01"}),
    )
    .await;
    let calls = json!([
        ["briefing", {}],
        ["propose", {"title": "Compare fares", "parent_goal_id": "trip", "tags": ["travel"]}],
        ["propose", {"title": "Book a doctor"}],
        ["update", {"goal_id": "bag", "progress": 0.5, "due_at": null}],
        ["search", {"text": "FARES"}],
        ["explain", {"goal_id": "trip"}],
        ["complete", {"goal_id": "bag", "evidence": "It is by the door"}],
        ["update", {"goal_id": "trip", "title": "Stay home"}],
        ["propose", {"title": "Sneak in", "origin": "user"}],
        ["propose", {}],
    ]);
    let seen = session(&rig.broker.url(), calls.clone());
    let tools = seen["tools"].as_object().unwrap();
    assert_eq!(
        Vec::from_iter(tools.keys()),
        ["briefing", "complete", "explain", "propose", "search", "update"]
    );
    assert!(seen["tools"].to_string().len() < 5000, "the tools take too much of a model's context");
    assert_eq!(tools["propose"]["required"], json!(["title"]));
    for (n, is_valid) in [(1, true), (4, true), (6, true), (8, false), (9, false)] {
        assert_eq!(
            jsonschema::is_valid(&tools[calls[n][0].as_str().unwrap()], &calls[n][1]),
            is_valid,
            "{n}"
        );
    }

    let text = |n: usize, is_error: bool| {
        assert_eq!(seen["results"][n]["is_error"], is_error, "{}", seen["results"][n]);
        seen["results"][n]["text"].as_str().unwrap()
    };
    let reply = |n| serde_json::from_str::<Value>(text(n, false)).unwrap();
    assert!(text(0, false).contains("\"Book the trip\"") && text(0, false).contains("\nseq: "));
    let step = rig.query("u", "goal.get", json!({"goal_id": reply(1)["goal"]["goal_id"]})).await;
    assert_eq!(step["goal"]["created_by_actor"], "agent");
    assert_eq!(reply(2)["goal"]["waiting_for"], "consent");
    assert!(reply(2)["goal"]["policy_says"].as_str().unwrap().contains("health"));
    assert!(reply(3)["goal"]["progress"] == 0.5 && reply(3)["goal"]["due_at"].is_string());
    assert_eq!(crate::titles(&reply(4)["goals"]), ["Compare fares"]);
    assert!(reply(5)["summary"].as_str().unwrap().contains("Book the trip"));
    assert_eq!(reply(6)["goal"]["state"], "completed");
    for (n, cause) in [(7, "forbidden"), (8, "takes no \"origin\""), (9, "title: is required")] {
        assert!(text(n, true).contains(cause), "{}", text(n, true));
    }
}

#[tokio::test]
async fn without_a_broker_it_lists_its_tools_and_says_what_is_wrong() {
    let mut rig = Rig::start(&[]).await;
    rig.stop().await;
    rig.broker.stop().await;
    let result = session(&rig.broker.url(), json!([["briefing", {}]]))["results"][0].take();
    assert!(
        result["is_error"] == true && result["text"].as_str().unwrap().contains("intentd serve"),
        "{result}"
    );
}
