//! The daemon, the shipped advisor, and a stand-in for an OpenAI-compatible server.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, Uri};
use futures_util::StreamExt;
use intentd::time::{Span, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::*;
use crate::{names, titles};

fn due_soon(title: &str) -> Value {
    json!({"goal_id": title, "title": title, "due_at": Timestamp::now() + Span::hours(40)})
}

/// It is busy at first, then broken, and then answers. Returns its URL, and the requests that it gets.
async fn model_server() -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, requests) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let (url, log) = (format!("http://{}/v1/", listener.local_addr().unwrap()), requests.clone());
    let answer = async move |uri: Uri, headers: HeaderMap, body: String| {
        let (request, mut log): (Value, _) = (serde_json::from_str(&body).unwrap(), log.lock());
        log.push(body);
        if let Some(status) = [StatusCode::TOO_MANY_REQUESTS, StatusCode::BAD_GATEWAY].get(log.len() - 1) {
            return (*status, String::new());
        }
        if uri.path() == "/v1/embeddings" {
            let vector = |text: &Value| if text.to_string().contains("tide") { [2, 0] } else { [0, 0] };
            let data = request["input"]
                .as_array()
                .unwrap()
                .iter()
                .enumerate()
                .rev()
                .map(|(index, it)| json!({"index": index, "embedding": vector(it)}));
            return (StatusCode::OK, json!({"data": data.collect::<Vec<_>>()}).to_string());
        }
        let format = &request["response_format"]["json_schema"];
        let content = match format["name"].as_str().unwrap() {
            "steps" => json!({"steps": [{"title": "Test", "after": []}, {"title": "Ship", "after": [0]}]}),
            "goals" => json!({"goals": [{"title": "Fetch the parcel"}]}),
            "description" => json!({"description": "Read a book"}),
            _ => json!({"same": true}),
        };
        assert!(jsonschema::is_valid(&format["schema"], &content) && uri.path() == "/v1/chat/completions");
        assert_eq!(headers["authorization"], "Bearer key");
        (StatusCode::OK, json!({"choices": [{"message": {"content": content.to_string()}}]}).to_string())
    };
    let app = axum::Router::new().fallback(move |uri, headers, body| {
        let answer = answer.clone();
        async move { answer(uri, headers, body).await }
    });
    tokio::spawn(axum::serve(listener, app).into_future());
    (url, requests)
}

#[tokio::test]
async fn the_shipped_advisor_does_all_four_tasks_and_keeps_private_text_here() {
    let rig = Rig::start(&["CONSOLIDATION__IDLE=200ms", "MOTIVATION__GOALS__REGISTER_AFTER=1ms"]).await;
    let (url, requests) = model_server().await;
    let _advisor = advisor(
        &rig,
        &["--chat-url", &url, "--chat-model", "c", "--embeddings-url", &url, "--embeddings-model", "e"],
    )
    .await;
    for title in ["Release", "Prepare for surgery"] {
        rig.command("u", "user", "goal.create", due_soon(title)).await;
    }
    for title in ["Study tides", "Read up on ocean tide tables"] {
        rig.command("u", "agent", "goal.create", json!({"title": title})).await;
    }
    for (id, seen) in ["A parcel waits", "Their insulin is low"].into_iter().enumerate() {
        rig.publish("u", with(intent(id, seen), json!({"percept_type": "StateChangeEvent"}))).await;
    }
    rig.command("u", "agent", "drive.signal", json!({"axis": "autonomy", "intensity": 1, "topic": "kites"}))
        .await;

    let expected = [
        "Fetch the parcel",
        "Prepare for surgery",
        "Release",
        "Ship",
        "Spend free time on kites",
        "Study tides",
        "Test",
    ];
    eventually("the advice", async || {
        let goals = rig.query("u", "goal.list", json!({})).await["goals"].take();
        let mut open = titles(&goals);
        open.sort_unstable();
        (open == expected
            && goals.to_string().contains("Read a book")
            && names(&rig.events().await).contains(&"goal.needs_detail"))
        .then_some(())
    })
    .await;
    let sent = requests.lock().concat();
    assert!(sent.contains("Release") && !sent.contains("surgery") && !sent.contains("insulin"), "{sent}");
}

#[tokio::test]
async fn planners_are_asked_once_if_the_advisor_is_absent_silent_or_wrong() {
    let rig = Rig::start(&["ADVISOR__TIMEOUT=300ms"]).await;
    let told = async |count| {
        let enough = async || {
            Some(names(&rig.events().await).iter().filter(|it| **it == "goal.needs_detail").count())
                .filter(|it| *it >= count)
        };
        assert_eq!(eventually("goal.needs_detail", enough).await, count);
    };
    let consolidate = async |user| {
        rig.command(user, "user", "goal.create", due_soon("Release")).await;
        assert_eq!(rig.command(user, "operator", "consolidation.run", json!({})).await["asked"], 1);
    };
    for _ in 0..2 {
        consolidate("absent").await;
        told(1).await;
    }
    let mut questions = rig.nats.subscribe("intent.advisor.decompose").await.unwrap();
    consolidate("silent").await;
    let question = questions.next().await.unwrap();
    let (_, schema) = intentd::api::schema::files()
        .into_iter()
        .find(|(name, _)| name == "advisor/decompose.request.json")
        .unwrap();
    assert!(jsonschema::is_valid(&schema, &serde_json::from_slice(&question.payload).unwrap()));
    told(2).await;
    rig.nats.publish(question.reply.unwrap(), r#"{"steps": [{"title": "Late"}]}"#.into()).await.unwrap();
    consolidate("wrong").await;
    rig.nats
        .publish(questions.next().await.unwrap().reply.unwrap(), "Sure! Here are some steps".into())
        .await
        .unwrap();
    told(3).await;
    assert_eq!(names(&rig.events().await).iter().filter(|it| **it == "goal.proposed").count(), 3);
}
