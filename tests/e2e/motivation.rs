//! From a missed prediction to an investigation, and drives across crashes.

use std::time::Duration;

use intentd::time::{Span, Timestamp};
use serde_json::{Value, json};

use crate::support::*;
use crate::{names, titles};

fn observation(id: impl ToString, summary: &str) -> Value {
    with(intent(id, summary), json!({"percept_type": "StateChangeEvent"}))
}

async fn predict(rig: &Rig, seconds: i64, fields: Value) {
    let end = Timestamp::now() + Span::seconds(seconds);
    let prediction = json!({"statement": "The server stays healthy", "confidence": 0.9, "window_end": end});
    let reply = rig.command("u", "world_model", "prediction.create", with(prediction, fields)).await;
    assert_eq!(reply["prediction"]["status"], "open", "{reply}");
}

#[tokio::test]
async fn a_confident_miss_ends_in_one_investigation() {
    let rig = Rig::start(&[]).await;
    let belief = json!({"belief_id": "b", "statement": "The server is reliable", "confidence": 0.8});
    rig.command("u", "world_model", "belief.create", belief).await;
    predict(&rig, 3600, json!({"criteria": {"absent": ["failed"]}, "belief_id": "b"})).await;
    let before = rig.query("u", "state.get", json!({})).await;
    assert_eq!(before["weights"]["effective"], before["weights"]["configured"]);
    for id in 0..2 {
        rig.publish("u", with(observation(id, "The server failed"), json!({"salience_score": 0.9}))).await;
    }
    let events = rig.events().await;
    let expected = "belief.updated prediction.created prediction.resolved prediction.error belief.updated question.raised \
        goal.proposed goal.activated intention.adopted intention.focused drive.changed emotion.changed";
    assert_eq!(names(&events).join(" "), expected);

    let after = rig.query("u", "state.get", json!({})).await;
    let rose = |path: &str| after.pointer(path).unwrap().as_f64() > before.pointer(path).unwrap().as_f64();
    assert!(
        rose("/affect/arousal/value")
            && rose("/drives/uncertainty_reduction/value")
            && !rose("/affect/confidence/value")
    );
    assert!(rose("/weights/effective/contradiction") && !rose("/weights/configured/contradiction"));
    assert!(rig.query("u", "belief.list", json!({})).await["beliefs"][0]["confidence"].as_f64() < Some(0.6));
    let goals = rig.query("u", "goal.list", json!({})).await["goals"].take();
    assert_eq!(
        (titles(&goals), &goals[0]["kind"]),
        (vec!["Investigate: The server is reliable"], &json!("investigation"))
    );
    assert_eq!(
        rig.query("u", "attention.get", json!({})).await["questions"][0]["goal_id"],
        goals[0]["goal_id"]
    );
    assert_eq!(rig.query("u", "prediction.calibration", json!({})).await["brier"], 0.81);
}

#[tokio::test]
async fn a_percept_that_came_in_time_counts_behind_a_backlog_and_after_downtime() {
    let mut rig = Rig::start(&[]).await;
    let start = tokio::time::Instant::now();
    for criteria in [json!({"absent": "failed"}), json!({"occurs": "failed"}), json!({"absent": "melted"})] {
        predict(&rig, 8, json!({"criteria": criteria})).await;
    }
    rig.daemon.kill();
    for n in 0..10_000 {
        rig.nats.publish("intent.percept.u", observation(n, "All is well").to_string().into()).await.unwrap();
    }
    rig.publish("u", observation("in time", "It failed")).await;
    tokio::time::sleep_until(start + Duration::from_secs(9)).await;
    rig.publish("u", observation("too late", "It melted")).await;
    rig.restart().await;
    rig.command("u", "user", "goal.create", json!({"title": "This comes before the backlog"})).await;
    rig.settled().await;
    let predictions = rig.query("u", "prediction.list", json!({})).await["predictions"].take();
    assert_eq!([0, 1, 2].map(|at| &predictions[at]["status"]), ["refuted", "confirmed", "confirmed"]);
}

#[tokio::test]
async fn crashes_register_no_proposal_twice() {
    let mut rig = Rig::start(&["MOTIVATION__GOALS__REGISTER_AFTER=300ms"]).await;
    for user in 0..6 {
        let signal = json!({"axis": "curiosity", "intensity": 0.8, "topic": "tides"});
        rig.command(&user.to_string(), "curiosity_engine", "drive.signal", signal).await;
        tokio::time::sleep(Duration::from_millis(285 + 5 * user)).await;
        rig.restart().await;
    }
    let proposed = async || names(&rig.events().await).iter().filter(|it| **it == "goal.proposed").count();
    eventually("the registrations", async || (proposed().await >= 6).then_some(())).await;
    for user in 0..6 {
        let goals = rig.query(&user.to_string(), "goal.list", json!({"state": "all"})).await["goals"].take();
        assert_eq!(titles(&goals), ["Learn about tides"]);
    }
}
