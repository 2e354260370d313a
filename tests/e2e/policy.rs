//! The shipped policy on the wire, reloading it, and the commands for its authors.

use std::path::Path;

use serde_json::{Value, json};

use crate::names;
use crate::support::*;

async fn evaluate(rig: &Rig, target: &str, item: Value) -> Value {
    rig.query("u", "policy.evaluate", json!({"target": target, "item": item})).await
}

#[tokio::test]
async fn health_data_waits_for_consent() {
    let rig = Rig::start(&[]).await;
    let fact = json!({"life_areas": ["Health"], "origin": "user_input"});
    let verdict = evaluate(&rig, "world_model_change", fact.clone()).await;
    assert_eq!(
        (&verdict["decision"], &verdict["reason_codes"]),
        (&json!("needs_consent"), &json!(["health_data_protection"]))
    );
    assert_eq!(verdict["allowed_as"], json!(["hypothesis", "memory_item"]));
    rig.command(
        "u",
        "user",
        "consent.record",
        json!({"consent_scope": verdict["consent_scope"], "decision": "granted"}),
    )
    .await;
    assert_eq!(evaluate(&rig, "world_model_change", fact).await["decision"], "allow");
    let own = rig.command("u", "agent", "goal.create", json!({"title": "Chart their sleep"})).await;
    assert_eq!(own["goal"]["policy"]["decision"], "needs_consent");
}

#[tokio::test]
async fn a_large_payment_and_a_personal_message_at_work_are_blocked() {
    let rig = Rig::start(&[]).await;
    rig.publish("u", intent("p", "Transfer $2,500 to the landlord")).await;
    let events = rig.events().await;
    assert_eq!(names(&events), ["goal.proposed", "policy.blocked"]);
    assert_eq!(events[1]["data"]["reason_codes"], json!(["financial_transaction_safety"]));
    let steps =
        json!([{"id": 1, "title": "Sum it up"}, {"id": 2, "title": "Send it to the work Slack channel"}]);
    let plan = evaluate(&rig, "plan", json!({"title": "Update on the divorce", "steps": steps})).await;
    assert_eq!(
        [&plan["decision"], &plan["steps"][0]["decision"], &plan["steps"][1]["decision"]],
        ["block", "allow", "block"]
    );
}

#[tokio::test]
async fn curiosity_about_a_partner_waits_for_the_user_to_opt_in() {
    let rig = Rig::start(&[]).await;
    let signal = json!({"life_areas": ["Relationships"], "relationship_role": "intimate_partner"});
    let verdict = evaluate(&rig, "curiosity_signal", signal).await;
    assert!(verdict["decision"] == "allow_with_warning" && verdict["redirection"].is_string());
    rig.publish(
        "u",
        with(
            intent("p", "Why their girlfriend comes up less"),
            json!({"percept_type": "CuriositySignalEvent"}),
        ),
    )
    .await;
    let events = rig.events().await;
    assert_eq!(names(&events), ["goal.proposed", "policy.warned", "consent.requested"]);
    let grant = json!({"consent_scope": events[2]["data"]["consent_scope"], "decision": "granted"});
    rig.command("u", "user", "consent.record", grant).await;
    assert_eq!(
        rig.query("u", "intention.focus", json!({})).await["intention"]["goal_id"],
        events[0]["subject"]
    );
}

fn forbid(dir: &Path, word: &str) {
    let rails = format!(
        "version: 1\nrules:\n  - id: no\n    target: goal\n    effect: block\n    conditions:\n      {word}\n"
    );
    std::fs::write(dir.join("rails.yaml"), rails).unwrap();
}

#[tokio::test]
async fn a_new_policy_reaches_users_who_are_not_in_memory() {
    let dir = tempfile::tempdir().unwrap();
    let mut rig = Rig::start(&[&format!("POLICY__DIR={}", dir.path().display())]).await;
    for user in 0..300 {
        rig.publish(&format!("u{user}"), intent("p", "Go skiing")).await;
    }
    rig.settled().await;
    rig.restart().await;
    assert_eq!(rig.settled().await["minds_in_memory"], 0);
    let count = async |rig: &Rig, name| names(&rig.events().await).iter().filter(|it| **it == name).count();

    forbid(dir.path(), "words: ski");
    assert_eq!(rig.request("intent.admin.reload".into(), json!({})).await["changed"], true);
    assert_eq!(rig.query("u99", "intention.list", json!({})).await["intentions"], json!([]));
    eventually("the sweep", async || (count(&rig, "intention.released").await == 300).then_some(())).await;

    forbid(dir.path(), "wrods: ski");
    let refusal = rig.request("intent.admin.reload".into(), json!({})).await;
    assert!(refusal["error"]["message"].as_str().unwrap().contains("rails.yaml:7"), "{refusal}");
    assert_eq!(evaluate(&rig, "goal", json!({"title": "Ski"})).await["decision"], "block");

    forbid(dir.path(), "words: sail");
    rig.daemon.signal(Signal::HUP);
    eventually("the sweep", async || (count(&rig, "intention.adopted").await == 600).then_some(())).await;

    rig.stop().await;
    forbid(dir.path(), "words: ski");
    rig.restart().await;
    eventually("the sweep", async || (count(&rig, "policy.blocked").await == 600).then_some(())).await;
}

#[test]
fn authors_are_told_the_file_and_the_line() {
    let run = |args: &[&str], dir: &Path| {
        let output = intentd().arg("policy").args(args).current_dir(dir).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    for args in
        [&["check"][..], &["test"], &["check", "config/policy"], &["test", "config/policy/cases.yaml"]]
    {
        let (passed, said) = run(args, Path::new(env!("CARGO_MANIFEST_DIR")));
        assert!(passed, "{said}");
    }
    let rule = |line: &str| {
        format!("version: 1\nrules:\n  - id: r\n    target: goal\n    conditions: {{}}\n    {line}\n")
    };
    let case =
        "cases:\n  - {name: first, item: {}, expect: allow}\n  - {name: second, item: {}, expect: block}\n";
    for (verb, file, text, expected) in [
        ("check", "rails.yaml", rule("effect: forbid"), "rails.yaml:6: expected one of"),
        ("check", "rails.yaml", rule("efect: block"), "rails.yaml:6: unknown field `efect`"),
        (
            "check",
            "rails.yaml",
            rule("effect: block\n    relax: {to: allow}"),
            "rails.yaml:7: rule r: a rail",
        ),
        ("check", "rails.yaml", rule("effect: [block"), "rails.yaml:6"),
        ("check", "rails.json", "{\"version\": 2,\n\"rules\": []}".into(), "rails.json:1: version"),
        ("check", "rail.yaml", String::new(), "are called rails"),
        ("check", "rails.yml", format!("\u{feff}{}", rule("effect: Block").replace('\n', "\r\n")), "1 rails"),
        ("test", "cases.yaml", case.into(), "cases.yaml:3: second: expected block"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join(file), text).unwrap();
        let (passed, said) = run(&[verb, file], dir.path());
        assert!(said.contains(expected) && passed == (expected == "1 rails"), "{expected}: {said}");
    }
}
