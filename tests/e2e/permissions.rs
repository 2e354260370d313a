//! The broker configuration in `deploy/` keeps each program to its own voice.

use std::time::Duration;

use async_nats::ConnectOptions;
use async_nats::jetstream::consumer::pull;
use futures_util::StreamExt;
use serde_json::json;

use crate::names;
use crate::support::*;

#[tokio::test]
async fn only_the_conversation_speaks_for_the_user() {
    let mut config =
        include_str!("../../deploy/nats.conf").replace("listen:", "#").replace("\"/var/lib/nats\"", "$DIR");
    for name in ["intentd", "operator", "conversation", "sensor", "planner", "advisor", "agent"] {
        config = config.replace(&format!("${}_PASSWORD", name.to_uppercase()), &format!("secret-{name}"));
    }
    let (broker, dir) = (Broker::configured(free_port(), &config).await, tempfile::tempdir().unwrap());
    let settings = ["CONFIG=deploy/intentd.toml".into(), "NATS__PASSWORD=secret-intentd".into()];
    let _daemon = serve(Some(&broker.url()), dir.path(), &settings);
    let connect = async |name: &str| {
        let options = ConnectOptions::with_user_and_password(name.into(), format!("secret-{name}"));
        Api::with(options.custom_inbox_prefix(format!("_INBOX_{name}")), &broker.url()).await
    };
    let (operator, conversation) = (connect("operator").await, connect("conversation").await);
    let (planner, sensor) = (connect("planner").await, connect("sensor").await);
    operator.ready().await;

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
