//! Timers on the real clock: with no traffic, after downtime, and behind a backlog.

use serde_json::json;

use crate::names;
use crate::support::*;

#[tokio::test]
async fn timers_fire_with_no_traffic_and_once_after_downtime() {
    let mut rig = Rig::start(&["ARBITER__NEGLECT__TASK_STALLS=1s"]).await;
    let count = async |rig: &Rig, name| names(&rig.events().await).iter().filter(|it| **it == name).count();
    rig.publish("u", intent("p", "Idle")).await;
    eventually("the stall", async || (count(&rig, "goal.stalled").await == 1).then_some(())).await;

    rig.command("v", "user", "goal.create", json!({"title": "Idle"})).await;
    rig.command("v", "planner", "intention.claim", json!({"worker": "w", "lease_seconds": 1})).await;
    rig.daemon.kill();
    tokio::time::sleep(std::time::Duration::from_secs(2)).await;
    for _ in 0..2 {
        rig.restart().await;
        eventually("the stall", async || (count(&rig, "goal.stalled").await >= 2).then_some(())).await;
    }
    assert_eq!((count(&rig, "goal.stalled").await, count(&rig, "intention.updated").await), (2, 1));
}

#[tokio::test]
async fn a_percept_that_came_in_time_saves_a_goal_from_retirement() {
    let mut rig = Rig::start(&["ARBITER__NEGLECT__RETIRE_AFTER=4s", "ARBITER__CAPS__TASKS=0"]).await;
    let idea = |id, title| with(intent(id, title), json!({"percept_type": "RiskOrOpportunityEvent"}));
    rig.publish("u", idea("1", "Mentioned")).await;
    rig.publish("u", idea("2", "Forgotten")).await;
    rig.settled().await;
    rig.daemon.kill();
    for n in 0..2000 {
        rig.nats.publish("intent.percept.other", intent(n, "Noise").to_string().into()).await.unwrap();
    }
    rig.publish("u", idea("3", "Mentioned")).await;
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;
    rig.restart().await;
    rig.query("u", "goal.list", json!({})).await;
    let dropped =
        async || rig.query("u", "goal.list", json!({"state": "dropped"})).await["goals"].get(0).cloned();
    assert_eq!(eventually("the retirement", dropped).await["title"], "Forgotten");
    assert_eq!(
        rig.query("u", "goal.list", json!({"state": "all"})).await["goals"].as_array().unwrap().len(),
        2
    );
}
