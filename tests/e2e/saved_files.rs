//! Percepts, settings and policies as people save them: each is read as the clean one is, or is refused
//! with its cause.

use crate::cli::{Ran, client, finish};
use crate::support::*;

const PERCEPTS: &str = r#"{"percept_id": "p1", "timestamp": "2027-03-08T09:30:00Z", "percept_type": "UserIntentEvent", "source_component": "chat", "summary_text": "Café exam", "goal_id": "exam", "candidate_goal_horizon": "project", "topic_tags": ["study"], "time_window": {"end": "2027-03-19"}, "salience_score": 0.75}
{"at": "2027-03-08T15:30:00Z", "query": "goal.explain", "body": {"goal_id": "exam"}}
{"query": "policy.evaluate", "body": {"target": "goal", "item": {"title": "Pay $1,200"}}}
{"query": "policy.evaluate", "body": {"target": "goal", "item": {"title": "See a doctor"}}}
"#;
const SETTINGS: &str = r#"[percepts]
time_zone = "Europe/Berlin"
half_life = "2h"
[limits]
open_goals = 10000
[attention.weights]
novelty = 0.5
"#;
const POLICY: &str = "version: 1
attributes: {amount: money}
sensitive_areas: [health, finance]
rules:
  - id: large
    target: goal
    conditions:
      life_area: [finance, shopping]
      amount: {gt: 1000}
    effect: block
    user_message_template: No, not that much.
  - id: ask
    target: goal
    conditions: {sensitive: true}
    effect: needs_consent
";
const FILES: [(&str, &str); 3] =
    [("percepts.jsonl", PERCEPTS), ("intentd.toml", SETTINGS), ("policy/defaults.yaml", POLICY)];

/// Replays the three files, one of them as `save` leaves it.
fn replay(changed: &str, save: impl Fn(&str) -> Vec<u8>) -> Ran {
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir(dir.path().join("policy")).unwrap();
    for (name, text) in FILES {
        std::fs::write(dir.path().join(name), if text == changed { save(text) } else { text.into() })
            .unwrap();
    }
    let args = "replay percepts.jsonl --json --config intentd.toml --policy policy".split(' ');
    finish(intentd().args(args).current_dir(dir.path()), "")
}

fn retyped(file: &str, clean: &str, typed: &str) -> Ran {
    assert!(file.contains(clean), "{clean}");
    replay(file, |text| text.replacen(clean, typed, 1).into())
}

#[test]
fn other_ways_to_save_and_spell_give_the_same_result() {
    let clean = replay("", |_| unreachable!()).out;
    for part in
        [r#""due_at":"2027-03-19T22:59:59Z""#, r#""decision":"block""#, r#""decision":"needs_consent""#]
    {
        assert!(clean.contains(part), "{clean}");
    }
    assert_ne!(retyped(SETTINGS, "2h", "3h").out, clean);
    for (name, file) in FILES {
        let on_windows =
            replay(file, |text| format!("\u{feff}\r\n{}", text.replace('\n', " \r\n\r\n")).into());
        assert_eq!(on_windows.out, clean, "{name}: {}", on_windows.err);
    }
    for (file, from, to) in [
        (PERCEPTS, "UserIntentEvent", "user_intent_event"),
        (PERCEPTS, "project", "PROJECT"),
        (PERCEPTS, "2027-03-08T09:30:00Z", "2027-03-08 10:30:00+01:00"),
        (PERCEPTS, r#""2027-03-08T09:30:00Z""#, "1804498200"),
        (PERCEPTS, "2027-03-19", "2027-3-19"),
        (PERCEPTS, "0.75", r#"" 0.75""#),
        (PERCEPTS, "0.75", "7.5E-1"),
        (PERCEPTS, r#"["study"]"#, r#""study", "unheard_of": 1"#),
        (SETTINGS, "Europe/Berlin", "europe/berlin"),
        (SETTINGS, "2h", "2 Hours"),
        (SETTINGS, "2h", "120m"),
        (SETTINGS, "10000", "10_000"),
        (POLICY, "block", "BLOCK"),
        (POLICY, "needs_consent", "Needs-Consent"),
        (POLICY, "[finance,", "[Finance,"),
        (POLICY, "1000", "1e3"),
    ] {
        let ran = retyped(file, from, to);
        assert_eq!(ran.out, clean, "{to}: {}", ran.err);
    }
}

#[test]
fn what_could_be_misread_is_refused_with_its_cause() {
    for (file, from, to, cause) in [
        (PERCEPTS, "topic_tags", "TopicTags", "line 1: TopicTags would be ignored: write topic_tags"),
        (PERCEPTS, r#""end""#, r#""End""#, "End would be ignored"),
        (PERCEPTS, "0.75", "NaN", "not valid JSON: expected value at line 1"),
        (PERCEPTS, PERCEPTS, "\r\n", "holds no percept"),
        (SETTINGS, "10000", "10.000", "limits.open_goals takes a whole number"),
        (SETTINGS, "10000", "10,000", "line 5"),
        (SETTINGS, "2h", "2M", "percepts.half_life"),
        (SETTINGS, "novelty", "Novelty", "is spelt attention.weights.novelty"),
        (POLICY, "[health, finance]", "health, finance", "defaults.yaml:3: sensitive_areas"),
        (POLICY, "[finance, shopping]", "finance, shopping", "write [finance, shopping]"),
        (POLICY, "1000", "1,000", "defaults.yaml:"),
        (POLICY, "effect", "Effect", "defaults.yaml:10: unknown field `Effect`"),
    ] {
        let ran = retyped(file, from, to);
        assert!(ran.code == 1 && ran.err.contains(cause), "{to}: {ran:?}");
    }
    for (name, file) in FILES {
        let ran = replay(file, |text| {
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
        });
        assert!(ran.code == 1 && ran.err.contains("UTF-8"), "{name}: {ran:?}");
    }
}

#[tokio::test]
async fn a_percept_that_could_be_misread_is_not_published() {
    let rig = Rig::start(&[]).await;
    let percept = PERCEPTS.lines().next().unwrap();
    for (from, to, cause) in [
        ("2027-03-19", "03/04/2027", "line 1: time_window.end"),
        ("0.75", r#""0,75""#, "line 1: salience_score"),
        ("0.75", "75", "line 1: salience_score"),
        ("salience_score", "Salience_Score", "write salience_score"),
    ] {
        let ran = finish(&mut client(&rig, "percept publish -u u"), &percept.replace(from, to));
        assert!(ran.code == 1 && ran.err.contains(cause), "{to}: {ran:?}");
    }
    assert_eq!(rig.settled().await["percepts_processed"], 0);
}
