//! The broker configuration in `deploy/` keeps each program to its own voice.

use std::process::Command;
use std::time::Duration;

use async_nats::ConnectOptions;
use async_nats::jetstream::consumer::pull;
use futures_util::StreamExt;
use serde_json::json;

use crate::cli::{Ran, finish};
use crate::support::*;
use crate::{names, titles};

/// The broker and the daemon as `deploy/` sets them up, with an operator as the client.
async fn deployed() -> Rig {
    let mut config =
        include_str!("../../deploy/nats.conf").replace("listen:", "#").replace("\"/var/lib/nats\"", "$DIR");
    for name in ["intentd", "operator", "conversation", "sensor", "planner", "advisor", "agent"] {
        config = config.replace(&format!("${}_PASSWORD", name.to_uppercase()), &format!("secret-{name}"));
    }
    let (broker, dir) = (Broker::configured(free_port(), &config).await, tempfile::tempdir().unwrap());
    let settings = vec!["CONFIG=deploy/intentd.toml".into(), "NATS__PASSWORD=secret-intentd".into()];
    let daemon = serve(Some(&broker.url()), dir.path(), &settings);
    let api = connect(&broker, "operator").await;
    api.ready().await;
    Rig { daemon, broker, api, settings, dir }
}

async fn connect(broker: &Broker, name: &str) -> Api {
    let options = ConnectOptions::with_user_and_password(name.into(), format!("secret-{name}"));
    Api::with(options.custom_inbox_prefix(format!("_INBOX_{name}")), &broker.url()).await
}

fn client(rig: &Rig, name: &str, line: &str) -> Command {
    let mut command = crate::cli::client(rig, line);
    command.env("NATS_USER", name).env("NATS_PASSWORD", format!("secret-{name}"));
    command
}

fn run(rig: &Rig, name: &str, line: &str) -> Ran {
    finish(&mut client(rig, name, line), &intent("p", "Read more").to_string())
}

/// There is no model, and the advisor asks none until it gets a question that it can read.
fn advisor_line() -> String {
    format!("advisor --embeddings-url http://127.0.0.1:{}/v1 --embeddings-model e", free_port())
}

#[tokio::test]
async fn the_shipped_programs_work_as_restricted_users() {
    let rig = deployed().await;
    let ran = run(&rig, "agent", "goal create Stretch -u u --as agent --inbox-prefix _INBOX_agent.cli");
    assert!(ran.code == 0 && !rig.broker.process.log().contains("Violation"), "{ran:?}");
    for (name, actor) in [("agent", "agent"), ("planner", "planner"), ("conversation", "user")] {
        let ran = run(&rig, name, &format!("goal create 'Thank the {name}' -u u --as {actor}"));
        assert!(ran.code == 0 && ran.err.is_empty(), "{ran:?}");
    }

    let sensed = with(intent("p", "It rains"), json!({"source_component": "sensor_adapter"})).to_string();
    let ran = finish(&mut client(&rig, "sensor", "percept publish -u u --source sensor_adapter"), &sensed);
    assert!(ran.code == 0 && ran.err.contains("Published 1 percept"), "{ran:?}");
    let ran = run(&rig, "sensor", "percept publish -u u --source sensor_adapter");
    assert!(ran.code == 1 && ran.err.contains("line 1: source_component"), "{ran:?}");

    let url = rig.broker.url().replace("//", "//agent:secret-agent@");
    let result =
        crate::mcp::session(&url, json!([["propose", {"title": "Compare fares"}]]))["results"][0].take();
    assert_eq!(result["is_error"], false, "{result}");

    let advisor =
        Process::spawn(&mut client(&rig, "advisor", &advisor_line()), &rig.dir.path().join("advisor.log"));
    advisor.logged("ready").await;
    let ask = async || rig.nats.request("intent.advisor.compare", "".into()).await.ok();
    assert!(eventually("an answer", ask).await.headers.unwrap().get("Nats-Service-Error").is_some());
}

#[tokio::test]
async fn what_the_broker_forbids_is_named() {
    let rig = deployed().await;
    for (name, line, cause) in [
        ("agent", "goal create Lost -u u", "publish to intent.command.u.operator.goal.create"),
        ("agent", "goal create Lost -u u --as agent --inbox-prefix _INBOX", "nothing was sent"),
        ("agent", "status", "publish to intent.admin.status"),
        ("agent", "percept publish -u u", "publish to intent.percept.u"),
        ("advisor", "goal list -u u", "subscribe to _INBOX_advisor."),
        ("sensor", "watch", "subscribe to intent.event.*.>"),
        ("sensor", advisor_line().as_str(), "subscribe to intent.advisor.compare"),
    ] {
        let ran = run(&rig, name, line);
        assert!(ran.code == 6 && ran.err.contains(cause), "{line}: {ran:?}");
    }
    let ran = run(&rig, "agent", "doctor --data-dir data");
    assert!(ran.code == 1 && ran.out.contains("publish to $JS.API.INFO"), "{ran:?}");
    assert_eq!(titles(&rig.query("u", "goal.list", json!({"state": "all"})).await["goals"]), [""; 0]);
}

#[tokio::test]
async fn a_refused_inbox_is_named_without_a_login_too() {
    let guest = r#"{user: guest, password: guest, permissions {subscribe: "replies.>"}}"#;
    let config = format!("authorization {{ users: [{guest}] }}\nno_auth_user: guest");
    let broker = Broker::configured(free_port(), &config).await;
    let ran = finish(intentd().args(["status", "--server", &broker.url()]), "");
    assert!(ran.code == 6 && ran.err.contains("subscribe to _INBOX."), "{ran:?}");
}

#[tokio::test]
async fn only_the_conversation_speaks_for_the_user() {
    let rig = deployed().await;
    let (broker, operator) = (&rig.broker, &rig.api);
    let conversation = connect(broker, "conversation").await;
    let (planner, sensor) = (connect(broker, "planner").await, connect(broker, "sensor").await);

    let goal =
        planner.command("u", "planner", "goal.create", json!({"title": "Chart their sleep"})).await["goal"]
            .take();
    let grant = json!({"consent_scope": goal["policy"]["consent_scope"], "decision": "granted"});
    let wish = intent("p", "Chart their sleep");
    for (name, body) in [
        ("consent.record", &grant),
        ("percept.submit", &wish),
        ("goal.create", &json!({"title": "t", "origin": "user"})),
    ] {
        assert_eq!(planner.command("u", "planner", name, body.clone()).await["error"]["code"], "forbidden");
    }
    for (subject, body) in [
        ("intent.command.u.user.consent.record", &grant),
        ("intent.command.u.operator.consent.record", &grant),
        ("intent.percept.u", &wish),
        ("intent.percept.u.conversation_engine", &wish),
        ("intent.event.u.consent.recorded", &grant),
    ] {
        planner.nats.publish(subject, body.to_string().into()).await.unwrap();
        broker.process.logged(&format!("Subject \"{subject}\"")).await;
    }
    // Nor does the daemon lend its own permissions by replying wherever it is asked to.
    let erase = "intent.command.u.user.user.erase";
    let mut overheard = operator.nats.subscribe(erase).await.unwrap();
    operator.nats.flush().await.unwrap();
    planner.nats.publish_with_reply("intent.query.u.intention.focus", erase, "".into()).await.unwrap();
    planner.query("u", "intention.focus", json!({})).await;
    assert!(tokio::time::timeout(Duration::from_millis(50), overheard.next()).await.is_err());

    let config = pull::Config { durable_name: Some("p".into()), ..Default::default() };
    operator.stream("INTENT_EVENTS").await.create_consumer(config).await.unwrap();
    planner.nats.publish_with_reply("$JS.ACK.INTENT_EVENTS.p.1.1.1.1.0", erase, "".into()).await.unwrap();
    // nats-server 2.9 sends its empty answer wherever it is asked to, and the events below show that it erases nobody.
    let steered = tokio::time::timeout(Duration::from_secs(1), overheard.next()).await;
    assert!(steered.ok().flatten().is_none_or(|answer| answer.payload.is_empty()));

    sensor
        .publish("u.sensor_adapter", with(wish.clone(), json!({"source_component": "sensor_adapter"})))
        .await;
    sensor.publish("u.sensor_adapter", &wish).await;
    operator.publish("u", &wish).await;
    let rejected = ["percept.rejected"; 3];
    assert_eq!(
        names(&operator.events().await),
        [&["goal.proposed", "consent.requested"][..], &rejected].concat()
    );

    conversation.command("u", "user", "consent.record", grant).await;
    conversation.publish("u.conversation_engine", intent("p", "Read more")).await;
    operator.settled().await;
    assert_eq!(
        planner.query("u", "intention.list", json!({})).await["intentions"].as_array().unwrap().len(),
        2
    );
}
