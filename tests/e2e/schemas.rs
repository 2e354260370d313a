//! The generated files are fresh, and what the daemon really sends fits them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use intentd::api::{OPERATIONS, Subjects, reference, schema};
use serde_json::{Value, json};

use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    let paths = dir.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[test]
fn generated_files_are_fresh() {
    let schemas = schema::files()
        .into_iter()
        .map(|(name, json)| (root().join("schemas").join(name), format!("{json:#}\n")));
    let expected: BTreeMap<_, _> = schemas.chain([(root().join("docs/api.md"), reference::page())]).collect();
    if std::env::var_os("REGENERATE").is_some() {
        _ = std::fs::remove_dir_all(root().join("schemas"));
        for (path, content) in &expected {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
    }
    for path in expected.keys().chain(&files_in(&root().join("schemas"))) {
        let is_fresh = std::fs::read_to_string(path).ok().as_ref() == expected.get(path);
        assert!(is_fresh, "{} is stale: run make schemas", path.display());
    }
}

#[tokio::test]
async fn real_messages_fit_the_schemas() {
    let files: BTreeMap<_, _> = schema::files().into_iter().collect();
    let check = |file: &str, message: &Value| {
        let verdict = jsonschema::validate(&files[file], message);
        assert!(verdict.is_ok(), "{file}: {verdict:?}");
        assert!(!jsonschema::is_valid(&files[file], &json!([])), "{file} allows anything");
    };
    for (file, schema) in
        [("rails", "rules"), ("defaults", "rules"), ("lexicon", "lexicon"), ("cases", "cases")]
    {
        let text = std::fs::read_to_string(root().join(format!("config/policy/{file}.yaml"))).unwrap();
        check(&format!("policy/{schema}.json"), &serde_saphyr::from_str(&text).unwrap());
    }
    let rig = Rig::start(&[]).await;
    let percept: Value = serde_json::from_str(include_str!("../../examples/exam.json")).unwrap();
    check("percept.json", &percept);
    rig.publish("u", "{}").await;
    rig.command("u", "agent", "goal.create", json!({"goal_id": "h", "title": "h", "hobby": "Chess"})).await;
    let recurring =
        json!({"goal_id": "r", "title": "r", "recurrence": "daily", "success_when": ".b", "follow_ups": "f"});
    check("operations/goal.create.request.json", &recurring);
    rig.command("u", "user", "goal.create", recurring).await;
    let mut last = Value::Null;
    // Commands first, so that the queries have something to show.
    for operation in
        OPERATIONS.iter().cycle().skip_while(|it| it.kind.token() == "query").take(OPERATIONS.len())
    {
        let body = match operation.name {
            "percept.submit" => percept.clone(),
            "goal.create" => {
                json!({"goal_id": "g", "title": "t", "due_at": "2099-01-01", "request_id": 1, "user_id": "u"})
            }
            "goal.update" => {
                json!({"goal_id": "g", "description": null, "tags": ["a"], "expected_revision": 2})
            }
            "policy.evaluate" => {
                json!({"target": "plan", "item": {"origin": "agent_self", "steps": [{"title": "See a doctor"}]}})
            }
            "consent.record" => {
                json!({"consent_scope": {"life_areas": ["finance"]}, "decision": "granted", "duration": "1h"})
            }
            "profile.set" => {
                json!({"time_zone": "Europe/Oslo", "quiet_hours": {"start": "03:00", "end": "03:01"}})
            }
            "rule.set" | "rule.suggest" => {
                json!({"rule": {"id": "r", "target": "goal", "conditions": {"not": {"amount": {"gt": 1}}}, "effect": "allow_with_warning"}})
            }
            "intention.claim" => json!({"worker": "w", "goal_id": "r"}),
            "intention.unclaim" => json!({"token": last["token"]}),
            "plan.attach" => json!({"goal_id": "r", "plan_id": "p", "summary": "s"}),
            "plan.report" => json!({"goal_id": "r", "plan_id": "p", "outcome": "failed"}),
            "facts.set" => json!({"facts": {"a": 1}}),
            "goal.propose" => json!({"goals": [{"title": "Offered"}, {"title": "t"}]}),
            "suggestion.refuse" | "goal.merge" => json!({"goal_id": "h", "into": "g"}),
            "goal.unmerge" => json!({"goal_id": "h"}),
            "goal.sync" => json!({"source": "s", "statuses": {"g": "open", "none": "open"}}),
            "goal.remove" => json!({"goal_ids": ["none"]}),
            "drive.signal" => json!({"axis": "autonomy", "intensity": 0.5, "topic": "kites"}),
            "drive.set_range" => json!({"drive": "rest", "min": 0.5}),
            "belief.create" => json!({"belief_id": "b", "statement": "s", "confidence": 0.9}),
            "belief.add_evidence" => json!({"belief_id": "b", "supports": false}),
            "belief.get" => json!({"belief_id": "b"}),
            "prediction.create" => {
                json!({"statement": "s", "confidence": 1, "window_end": "2099-01-01", "criteria": {"absent": "x"}})
            }
            "prediction.withdraw" => json!({"prediction_id": "p1"}),
            "prediction.judge" => json!({"prediction_id": "p1", "outcome": "refuted"}),
            "hypothesis.create" => {
                json!({"hypothesis_id": "y", "statement": "s", "cause": "c", "effect": "e", "within": "1h"})
            }
            "hypothesis.remove" => json!({"hypothesis_id": "y"}),
            "question.answer" => json!({"question_id": "q1", "answer": "so"}),
            "relevance.score" => json!({"items": [{"text": "t"}, {"entity": "e"}], "edges": [["e", "g"]]}),
            "briefing.get" => json!({"since": 0}),
            "rule.remove" => json!({"id": "r"}),
            "resend" => json!({"stream_seq": 1}),
            "goal.find" => json!({"prefix": "g"}),
            "goal.drop" => json!({"goal_id": "h"}),
            "goal.link" | "goal.unlink" => json!({"from": "g", "relation": "blocks", "to": "h"}),
            "goal.list" | "goal.graph" => json!({"state": "all"}),
            name if name.starts_with("goal.") => json!({"goal_id": "g"}),
            _ => json!({}),
        };
        if operation.name == "goal.link" {
            rig.command("u", "user", "goal.reopen", json!({"goal_id": "h"})).await;
        }
        check(&format!("operations/{}.request.json", operation.full_name()), &body);
        let user = if operation.name == "user.erase" { "other" } else { "u" };
        last = rig.request(Subjects::default().operation(operation, user, "user"), body).await;
        let reply = format!("operations/{}.reply.json", operation.full_name());
        check(if operation.name == "cluster" { "error.json" } else { &reply }, &last);
    }
    check("error.json", &rig.query("u", "goal.get", json!({})).await);
    rig.events().await.iter().for_each(|event| check("event.json", event));
}
