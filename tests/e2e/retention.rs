//! What leaves the streams and what stays, and rejected percepts.

use serde_json::{Value, json};

use crate::support::*;
use crate::titles;

async fn messages(rig: &Rig, stream: &str) -> u64 {
    rig.stream(stream).await.cached_info().state.messages
}

#[tokio::test]
async fn old_messages_go_and_goals_history_and_unread_percepts_stay() {
    let mut rig = Rig::start(&["STREAMS__KEEP_PERCEPTS=100ms", "STREAMS__KEEP_EVENTS=100ms"]).await;
    rig.stop().await;
    // They are all past the window long before the last is read.
    for n in 0..1500 {
        rig.publish("u", intent(n, &format!("Goal {n}"))).await;
    }
    rig.restart().await;
    rig.settled().await;
    for stream in ["INTENT_PERCEPTS", "INTENT_EVENTS"] {
        eventually("trimming", async || (messages(&rig, stream).await == 1).then_some(())).await;
    }
    rig.restart().await;
    let goals = rig.all("intent.query.u.goal.list", "goals", json!({})).await;
    let first = rig.query("u", "goal.get", json!({"goal_id": goals[0]["goal_id"]})).await;
    assert_eq!(
        (goals.len(), &first["history"][0]["change"], &first["epoch"]),
        (1500, &json!("proposed"), &json!(1))
    );
    assert!(!rig.daemon.log().contains("lost"));
}

#[tokio::test]
async fn each_stream_keeps_its_own_window() {
    let rig = Rig::start(&["STREAMS__KEEP_EVENTS=100ms"]).await;
    for n in 0..5 {
        rig.publish("u", intent(n, "One")).await;
    }
    rig.settled().await;
    eventually("trimming", async || (messages(&rig, "INTENT_EVENTS").await == 1).then_some(())).await;
    assert_eq!(messages(&rig, "INTENT_PERCEPTS").await, 5);
}

#[tokio::test]
async fn a_rejected_percept_is_listed_and_sent_again() {
    let mut rig = Rig::start(&["LIMITS__TITLE_CHARS=5"]).await;
    let long = with(intent(1, "x"), json!({"candidate_goal_summaries": ["Too long a title"]}));
    rig.publish("a.conversation_engine", &long).await;
    rig.publish("a", intent(2, "Fine")).await;
    rig.publish("b", "{oops").await;
    rig.settled().await;
    let listed = rig.all("intent.admin.rejected", "rejected", json!({"limit": 1})).await;
    let gist = |it: &Value| json!([it["stream_seq"], it["user_id"], it["field"], it["percept"]]);
    assert_eq!(
        listed.iter().map(gist).collect::<Value>(),
        json!([[1, "a", "candidate_goal_summaries", long.to_string()], [3, "b", null, "{oops"]])
    );
    assert_eq!(rig.all("intent.admin.rejected", "rejected", json!({"user_id": "b"})).await.len(), 1);

    rig.settings.clear();
    rig.restart().await;
    let resend = async |body| rig.request("intent.admin.resend".into(), body).await;
    assert_eq!(resend(json!({"stream_seq": 1})).await["stream_seq"], 4);
    resend(json!({"stream_seq": 3, "percept": intent(3, "Mended")})).await;
    assert_eq!(resend(json!({"stream_seq": 99})).await["error"]["code"], "not_found");
    rig.settled().await;
    assert_eq!(titles(&rig.query("a", "goal.list", json!({})).await["goals"]), ["Fine", "Too long a title"]);
    assert_eq!(titles(&rig.query("b", "goal.list", json!({})).await["goals"]), ["Mended"]);
}
