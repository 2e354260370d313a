use async_nats::HeaderMap;
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::support::*;
use crate::{names, titles};

const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

#[tokio::test]
async fn a_plain_publish_gives_a_plain_subscriber_cloud_events() {
    let rig = Rig::start(&[]).await;
    let mut events = rig.nats.subscribe("intent.event.*.intention.>").await.unwrap();
    let mut headers = HeaderMap::new();
    headers.insert("Traceparent", TRACE);
    let body = intent("p1", "Oil the gate").to_string();
    rig.nats.publish_with_headers("intent.percept.u_1", headers, body.into()).await.unwrap();
    let message = events.next().await.unwrap();
    let event: Value = serde_json::from_slice(&message.payload).unwrap();
    let header = |name: &str| message.headers.as_ref().unwrap().get(name).unwrap().as_str();
    assert_eq!(message.subject.as_str(), "intent.event.u_1.intention.adopted");
    assert_eq!([header("Content-Type"), header("traceparent")], ["application/cloudevents+json", TRACE]);
    let expected = json!({
        "specversion": "1.0", "id": header("Nats-Msg-Id"), "source": "intentd", "type": "intent.intention.adopted",
        "subject": event["data"]["intention"]["goal_id"], "userid": "u_1", "epoch": 1, "userseq": 3,
        "causeid": "p1", "traceparent": TRACE,
    });
    assert_eq!(with(event.clone(), expected), event);
    // Whoever has seen an event finds it in the next query.
    let listed = rig.query("u_1", "intention.list", json!({})).await;
    assert_eq!((titles(&listed["intentions"]), &listed["seq"]), (vec!["Oil the gate"], &json!(4)));
    assert_eq!(rig.query("u_2", "intention.list", json!({})).await["intentions"], json!([]));
}

#[tokio::test]
async fn a_malformed_percept_is_rejected_by_name_and_delays_nothing() {
    let rig = Rig::start(&[]).await;
    rig.publish("u", with(intent("bad", "x"), json!({"salience_score": 85}))).await;
    rig.publish("u", "not json").await;
    rig.publish("no/user", intent("p", "x")).await;
    // No client library sends these: a wildcard as the user, and bytes that break a strict reader.
    let mut socket =
        BufReader::new(tokio::net::TcpStream::connect(("127.0.0.1", rig.broker.port)).await.unwrap());
    let good = intent("odd headers", "Kept").to_string();
    let odd_headers = format!("HPUB intent.percept.u 18 {}\r\n", 18 + good.len());
    let wire: [&[u8]; 6] = [
        b"CONNECT {\"verbose\":false,\"headers\":true}\r\nPUB intent.percept.* 2\r\n{}\r\n",
        b"PUB intent.percept.\xff 2\r\n{}\r\n",
        odd_headers.as_bytes(),
        b"NATS/1.0\r\nA: \xff\r\n\r\n",
        good.as_bytes(),
        b"\r\nPING\r\n",
    ];
    socket.write_all(&wire.concat()).await.unwrap();
    let mut lines = socket.lines();
    while lines.next_line().await.unwrap().unwrap() != "PONG" {}
    rig.publish("u", intent("good", "Also kept")).await;

    let events = rig.events().await;
    let rejected = events.iter().filter(|event| event["type"] == "intent.percept.rejected");
    let rejected: Vec<_> =
        rejected.map(|it| json!([it["userid"], it["data"]["field"], it["data"]["stream_seq"]])).collect();
    let expected = json!([
        ["u", "salience_score", 1],
        ["u", null, 2],
        ["_", "user_id", 3],
        ["_", "user_id", 4],
        ["_", "user_id", 5]
    ]);
    assert_eq!(json!(rejected), expected);
    assert_eq!(events[0]["causeid"], "bad");
    assert_eq!(titles(&rig.query("u", "goal.list", json!({})).await["goals"]), ["Kept", "Also kept"]);
    assert_eq!(rig.stream("INTENT_PERCEPTS").await.get_raw_message(2).await.unwrap().payload, "not json");
    assert_eq!(rig.settled().await["percepts_processed"], 7);
}

#[tokio::test]
async fn an_error_has_headers_a_code_and_a_cause() {
    let rig = Rig::start(&[]).await;
    rig.command("u", "user", "goal.create", json!({"goal_id": "g", "title": "g"})).await;
    let huge = json!({"title": "x".repeat(300_000)}).to_string();
    for (subject, body, code, number, names) in [
        ("query.u.goal.frobnicate", "", "not_found", "404", "goal.frobnicate"),
        ("query.u.goal.create", "", "not_found", "404", "goal.list"),
        ("command.u.goal.create", "", "not_found", "404", "<actor>"),
        ("admin.dance", "", "not_found", "404", "status"),
        ("query.u.goal.list", r#"{"stat": "all"}"#, "invalid", "400", "stat"),
        ("query.u.goal.list", r#"{"cursor": "x"}"#, "invalid", "400", "cursor"),
        ("query.u.goal.list", r#"{"user_id": "v"}"#, "invalid", "400", "user_id"),
        ("query.u.goal.list", "[]", "invalid", "400", "object"),
        ("query.u/v.goal.list", "", "invalid", "400", "user id"),
        ("query.u.goal.get", r#"{"goal_id": "a\r\nb"}"#, "not_found", "404", "goal_id"),
        ("command.u.user.goal.create", "", "invalid", "400", "title"),
        ("command.u.user.goal.create", &huge, "limit", "413", "limits.message_bytes"),
        (
            "command.u.user.goal.pause",
            r#"{"goal_id": "g", "expected_revision": 9}"#,
            "conflict",
            "409",
            "revision 2",
        ),
        ("command.u.planner.goal.drop", r#"{"goal_id": "g"}"#, "forbidden", "403", "planner"),
    ] {
        let reply = rig.nats.request(format!("intent.{subject}"), body.to_owned().into()).await.unwrap();
        let header = |name: &str| reply.headers.as_ref().unwrap().get(name).unwrap().as_str();
        let body: Value = serde_json::from_slice(&reply.payload).unwrap();
        assert_eq!(
            (&body["error"]["code"], header("Nats-Service-Error-Code")),
            (&json!(code), number),
            "{subject}"
        );
        assert_eq!(body["error"]["message"], header("Nats-Service-Error"));
        assert!(header("Nats-Service-Error").contains(names), "{body}");
        assert_eq!(body["seq"], json!(subject.contains(".u.").then_some(4)), "{subject}");
    }
}

#[tokio::test]
async fn a_repeated_request_gets_its_first_reply_after_a_crash_too() {
    let mut rig = Rig::start(&[]).await;
    let create = json!({"title": "Once", "request_id": "r1"});
    let first = rig.command("u", "user", "goal.create", create.clone()).await;
    rig.command("u", "user", "goal.complete", json!({"goal_id": first["goal"]["goal_id"]})).await;
    rig.restart().await;
    assert_eq!(rig.command("u", "user", "goal.create", create.clone()).await, first);
    let other = rig.command("u", "user", "goal.create", json!({"title": "Other", "request_id": "r1"})).await;
    assert_eq!(other["error"]["code"], "conflict");
    let events = rig.events().await;
    assert_eq!((events.len(), &events[0]["causeid"]), (7, &json!("r1")));
    assert_eq!(rig.command("u", "planner", "goal.create", create).await["created"], true);
}

#[tokio::test]
async fn pages_stay_under_the_payload_limit_and_miss_nothing() {
    let rig = Rig::start(&["ARBITER__CAPS__TASKS=12"]).await;
    let context: Value = (0..14).map(|n| (n.to_string(), json!("x".repeat(16_000)))).collect();
    for n in 0..12 {
        let goal = json!({"goal_id": n, "title": n.to_string(), "execution_context": context});
        rig.command("u", "user", "goal.create", goal).await;
        rig.command(&format!("v{n:02}"), "user", "goal.create", json!({"title": "t"})).await;
    }
    for n in 0..70 {
        let edit = json!({"goal_id": 0, "priority": f64::from(n) / 100.0, "reason": "r".repeat(16_000)});
        rig.command("u", "user", "goal.update", edit).await;
    }
    assert_eq!(rig.all("intent.query.u.goal.list", "goals", json!({})).await.len(), 12);
    assert_eq!(rig.all("intent.query.u.intention.list", "intentions", json!({})).await.len(), 12);
    assert_eq!(rig.all("intent.query.u.goal.graph", "nodes", json!({"limit": 5})).await.len(), 12);
    assert_eq!(rig.all("intent.query.u.goal.get", "history", json!({"goal_id": 0})).await.len(), 72);
    let users = rig.all("intent.admin.users", "users", json!({"limit": 5})).await;
    assert_eq!(
        (users.len(), &users[12]),
        (13, &json!({"user_id": "v11", "open_goals": 1, "epoch": 1, "seq": 4}))
    );
    rig.settled().await;
}

#[tokio::test]
async fn it_is_a_nats_service() {
    let rig = Rig::start(&[]).await;
    rig.query("u", "goal.get", json!({"goal_id": "none"})).await;
    rig.query("u", "goal.list", json!({})).await;
    let ping = rig.request("$SRV.PING".into(), json!({})).await;
    assert_eq!([&ping["type"], &ping["name"]], ["io.nats.micro.v1.ping_response", "intentd"]);
    let endpoint = async |subject: String, name: &str| {
        let reply = rig.request(subject, json!({})).await;
        reply["endpoints"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
    };
    assert_eq!(
        endpoint("$SRV.INFO.intentd".into(), "goal_drop").await["subject"],
        "intent.command.*.*.goal.drop"
    );
    for (name, errors) in [("goal_get", 1), ("goal_list", 0)] {
        let stats = endpoint(format!("$SRV.STATS.intentd.{}", ping["id"].as_str().unwrap()), name).await;
        assert_eq!([&stats["num_requests"], &stats["num_errors"]], [1, errors]);
    }
}

#[tokio::test]
async fn another_prefix_is_another_daemon() {
    let rig = Rig::start(&[]).await;
    let dir = tempfile::tempdir().unwrap();
    let mut twin = serve(Some(&rig.broker.url()), dir.path(), &[]);
    assert!(!twin.ended().await.success() && twin.log().contains("another intentd is already serving"));
    let mut twin = serve(Some(&rig.broker.url()), rig.dir.path(), &["NATS__PREFIX=other".into()]);
    assert!(!twin.ended().await.success() && twin.log().contains("another intentd has it open"));

    let other = serve(Some(&rig.broker.url()), dir.path(), &["NATS__PREFIX=other".into()]);
    other.logged(" ready ").await;
    let mut events = rig.nats.subscribe("other.event.u.>").await.unwrap();
    rig.nats.publish("other.percept.u", intent("p", "Elsewhere").to_string().into()).await.unwrap();
    assert_eq!(events.next().await.unwrap().subject.as_str(), "other.event.u.goal.proposed");
    assert_eq!(rig.stream("OTHER_PERCEPTS").await.cached_info().state.messages, 1);
    assert_eq!(names(&rig.events().await), [""; 0]);
}
