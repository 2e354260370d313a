//! All that a single daemon does works across nodes too. One broker is enough for that.

use futures_util::StreamExt;
use intentd::store::Parcel;
use intentd::time::{Span, Timestamp};
use serde_json::{Value, json};

use crate::support::fleet::Fleet;
use crate::support::load::{Load, insist, wishes};
use crate::support::*;

/// Whether it succeeded, and all that it printed.
fn cli(fleet: &Fleet, args: &[&str]) -> (bool, String) {
    let output =
        intentd().args(args).args(["--server", &fleet.url()]).env("HOME", fleet.dir.path()).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

async fn holder_of(fleet: &Fleet, user: &str) -> String {
    let partitions = fleet.cluster().await["partitions"].take();
    partitions[intentd::store::partition_of(user, 12)]["node"].as_str().unwrap().into()
}

#[tokio::test]
async fn timers_claims_and_replies_outlive_their_node() {
    let mut fleet = Fleet::start(1, &[]).await;
    let create = json!({"goal_id": "work", "title": "Work", "request_id": 1});
    let first = fleet.command("u", "user", "goal.create", create.clone()).await;
    let claim =
        fleet.command("u", "planner", "intention.claim", json!({"worker": "w", "lease_seconds": 600})).await;
    fleet.command("u", "user", "goal.create", json!({"goal_id": "nap", "title": "Nap"})).await;
    fleet
        .command(
            "u",
            "user",
            "goal.pause",
            json!({"goal_id": "nap", "until": Timestamp::now() + Span::seconds(2)}),
        )
        .await;
    fleet.destroy(&holder_of(&fleet, "u").await);

    let meanwhile = fleet.query("u", "goal.list", json!({})).await;
    assert!(meanwhile["error"]["code"] == "unavailable" || meanwhile["goals"][1].is_object(), "{meanwhile}");
    assert_eq!(insist(&fleet, "intent.command.u.user.goal.create", &create).await, first);
    let is_woken = |it: &Value| it["type"] == "intent.goal.activated" && it["causeid"].is_null();
    eventually("the timer", async || fleet.events().await.iter().any(is_woken).then_some(())).await;
    let complete = async |token: &Value| {
        fleet.command("u", "planner", "goal.complete", json!({"goal_id": "work", "token": token})).await
    };
    assert_eq!(complete(&json!("stale")).await["error"]["code"], "conflict");
    assert_eq!(complete(&claim["token"]).await["goal"]["state"], "completed");
}

#[tokio::test]
async fn the_operators_tools_cover_all_nodes() {
    let policy = tempfile::tempdir().unwrap();
    let mut fleet = Fleet::start(1, &[&format!("POLICY__DIR={}", policy.path().display())]).await;
    let users: Vec<String> = (10..50).map(|n| format!("u{n}")).collect();
    for user in &users {
        fleet.publish(user, intent(1, "Go sailing")).await;
    }
    fleet.publish("no*user", intent(1, "x")).await;
    assert_eq!(fleet.settled().await["percepts_processed"], 41);
    let listed = fleet.all("intent.admin.users", "users", json!({"limit": 7})).await;
    assert_eq!(listed.iter().skip(1).map(|it| it["user_id"].as_str().unwrap()).collect::<Vec<_>>(), users);
    assert_eq!(fleet.all("intent.admin.rejected", "rejected", json!({})).await[0]["user_id"], "_");
    assert_eq!(fleet.query("u10", "goal.lose", json!({})).await["error"]["code"], "not_found");

    let rule = "{id: no_boats, target: goal, conditions: {words: sailing}, effect: block}";
    std::fs::write(
        policy.path().join("defaults.yaml"),
        format!("version: 1\nattributes: {{amount: money}}\nrules: [{rule}]"),
    )
    .unwrap();
    let reloaded = fleet.request("intent.admin.reload".into(), json!({})).await;
    assert_eq!(reloaded["changed"], true, "{reloaded}");
    // A node that joins with other files takes the cluster's policy.
    fleet.settings.clear();
    for nodes in [3, 4] {
        fleet.balanced(nodes).await;
        for user in &users {
            assert_eq!(
                insist(&fleet, &format!("intent.query.{user}.intention.list"), &json!({})).await["intentions"],
                json!([])
            );
        }
        if nodes == 3 {
            fleet.spawn("d");
        }
    }
    let refusal = fleet.request("intent.admin.reload".into(), json!({})).await["error"].take();
    assert!(refusal["message"].as_str().unwrap().contains("differ"), "{refusal}");
    let (ok, table) = cli(&fleet, &["cluster", "status"]);
    assert!(
        ok && table.lines().filter(|line| line.split_whitespace().any(|it| it == "d")).count() == 4,
        "{table}"
    );
    assert!(cli(&fleet, &["doctor"]).0);
    let console = crate::support::web::Web::of(fleet.home("d")).await;
    assert!(users.iter().all(|user| console.page(&format!("/users/{user}/goals")).contains("Go sailing")));

    fleet.settings = vec!["CLUSTER__NODE=a".into()];
    let mut namesake = serve(Some(&fleet.url()), &fleet.home("e"), &fleet.settings);
    assert!(!namesake.ended().await.success() && namesake.log().contains("another node is called a"));
    let mut other = serve(
        Some(&fleet.url()),
        &fleet.home("f"),
        &["CLUSTER__NODE=f".into(), "CLUSTER__PARTITIONS=5".into()],
    );
    assert!(!other.ended().await.success() && other.log().contains("set it to 12"));
    let mut single = serve(Some(&fleet.url()), &fleet.home("g"), &[]);
    assert!(!single.ended().await.success() && single.log().contains("already serving"));
    fleet.balanced(4).await;
}

/// Whether any message of a stream holds the text, as it is or in a record of the journal.
async fn holds(fleet: &Fleet, stream: &str, text: &str) -> bool {
    let stream = fleet.stream(stream).await;
    let consumer = stream.create_consumer(intentd::bus::throwaway(1)).await.unwrap();
    let count = consumer.cached_info().num_pending as usize;
    let bodies: Vec<_> =
        consumer.messages().await.unwrap().take(count).map(|it| it.unwrap().payload.clone()).collect().await;
    let events =
        |parcel: Parcel| parcel.letters().map(|(_, letter)| parcel.body_of(&letter)).collect::<Vec<_>>();
    let unpacked = bodies.iter().filter(|_| stream.cached_info().config.name == "INTENT_JOURNALS");
    let unpacked: Vec<_> =
        unpacked.flat_map(|body| Parcel::in_row(u64::MAX, body)).flat_map(events).collect();
    bodies.iter().chain(&unpacked).any(|body| body.windows(text.len()).any(|it| it == text.as_bytes()))
}

#[tokio::test]
async fn an_erasure_reaches_the_journal_and_the_snapshots() {
    const STREAMS: [&str; 4] =
        ["INTENT_PERCEPTS", "INTENT_EVENTS", "INTENT_JOURNALS", "OBJ_INTENT_SNAPSHOTS"];
    let mut fleet = Fleet::start(1, &["CLUSTER__PARTITIONS=3", "CLUSTER__SNAPSHOT_MIB=0.001"]).await;
    for user in ["gone", "kept1", "kept2", "kept3", "kept4"] {
        fleet.publish(user, intent(1, &format!("Secret of {user}"))).await;
    }
    for stream in STREAMS {
        eventually(stream, async || holds(&fleet, stream, "Secret of gone").await.then_some(())).await;
    }
    assert!(fleet.command("gone", "user", "user.erase", json!({})).await["error"].is_null());
    eventually("the erasure", async || fleet.status().await.filter(|it| it["deletions_pending"] == 0)).await;
    for stream in STREAMS {
        assert!(!holds(&fleet, stream, "Secret of gone").await, "{stream}");
    }
    ["a", "b", "c"].into_iter().for_each(|name| fleet.destroy(name));
    fleet.spawn("d");
    fleet.balanced(1).await;
    let users = fleet.all("intent.admin.users", "users", json!({})).await;
    assert_eq!(users.iter().map(|it| it["open_goals"].clone()).collect::<Value>(), json!([1, 1, 1, 1]));
    let events = fleet.events().await;
    let left = events.iter().filter(|it| it["userid"] == "gone").map(|it| it["type"].clone());
    assert_eq!(left.collect::<Value>(), json!(["intent.intention.reset"]));
}

#[tokio::test]
async fn a_record_larger_than_a_message_is_split() {
    let mut fleet =
        Fleet::on_brokers(1, "max_payload: 32768", &["LIMITS__MESSAGE_BYTES=16384", "CLUSTER__PARTITIONS=2"])
            .await;
    fleet.spawn("a");
    fleet.balanced(1).await;
    let titles: Vec<String> = (0..200).map(|_| uuid::Uuid::new_v4().simple().to_string()).collect();
    fleet.publish("u", with(intent(1, "Many"), json!({"candidate_goal_summaries": titles}))).await;
    assert_eq!(fleet.events().await.iter().filter(|it| it["type"] == "intent.goal.proposed").count(), 200);
    fleet.destroy("a");
    fleet.spawn("b");
    fleet.balanced(1).await;
    assert_eq!(fleet.all("intent.query.u.goal.list", "goals", json!({})).await.len(), 200);
}

#[tokio::test]
async fn the_event_stream_is_deleted_and_strangers_write_to_it() {
    let fleet = Fleet::start(1, &[]).await;
    let load = Load::start(&fleet, 12);
    load.advance(200).await;
    fleet.jetstream.delete_stream("INTENT_EVENTS").await.unwrap();
    for _ in 0..30 {
        load.advance(40).await;
        fleet.nats.publish("intent.event.someone.else", "null".into()).await.unwrap();
    }
    load.check().await;
}

#[tokio::test]
async fn events_that_the_journal_no_longer_has_give_way_to_a_new_epoch() {
    let fleet = Fleet::start(
        1,
        &["CLUSTER__PARTITIONS=3", "CLUSTER__SNAPSHOT_MIB=0.001", "STORE__KEEP_PUBLISHED=1ms"],
    )
    .await;
    let load = Load::start(&fleet, 6);
    let is_trimmed =
        async || (fleet.stream("INTENT_JOURNALS").await.cached_info().state.first_sequence > 9).then_some(());
    eventually("trimming", is_trimmed).await;
    load.stop().await;
    fleet.settled().await;
    fleet.jetstream.delete_stream("INTENT_EVENTS").await.unwrap();
    fleet.resets(2, 6).await;
}

#[tokio::test]
async fn a_node_stops_rather_than_serve_less_than_it_has_answered() {
    let mut fleet = Fleet::on_brokers(1, "", &["CLUSTER__PARTITIONS=1"]).await;
    fleet.spawn("a");
    fleet.balanced(1).await;
    fleet.command("u", "user", "goal.create", json!({"title": "Kept"})).await;
    fleet.stop("a").await;
    let config = fleet.stream("INTENT_JOURNALS").await.cached_info().config.clone();
    fleet.jetstream.delete_stream("INTENT_JOURNALS").await.unwrap();
    for cause in ["the journal's stream is gone", "the journal of partition 0 lacks"] {
        fleet.spawn("a");
        let mut node = fleet.nodes.remove("a").unwrap();
        assert!(!node.ended().await.success() && node.log().contains(cause));
        fleet.jetstream.get_or_create_stream(config.clone()).await.unwrap();
    }
    assert!(fleet.home("a").join("data/partitions/0/intentd.redb").exists());
}

#[tokio::test]
async fn a_query_sees_every_event_that_is_published() {
    let fleet = Fleet::start(1, &[]).await;
    let mut events = fleet.nats.subscribe("intent.event.*.goal.proposed").await.unwrap();
    for n in 0..200 {
        let user = format!("u{}", n % 20);
        fleet
            .nats
            .publish(format!("intent.percept.{user}"), intent(n, &format!("Goal {n}")).to_string().into())
            .await
            .unwrap();
        let event: Value = serde_json::from_slice(&events.next().await.unwrap().payload).unwrap();
        let reply = insist(&fleet, &format!("intent.query.{user}.intention.focus"), &json!({})).await;
        assert!(reply["seq"].as_u64() >= event["userseq"].as_u64(), "{reply} {event}");
    }
}

#[tokio::test]
async fn a_single_daemons_data_moves_into_a_cluster_and_back() {
    let mut fleet = Fleet::on_brokers(1, "", &[]).await;
    let (home, url) = (fleet.home("a"), fleet.url());
    let (data, store) = (home.join("data"), home.join("data/intentd.redb"));
    let mut single = serve(Some(&url), &home, &[]);
    let load = Load::start(&fleet, 12);
    load.advance(500).await;
    load.check().await;
    fleet.publish("late", intent("early", "Sent once")).await;
    fleet.settled().await;
    let before = wishes(&fleet, 12).await;
    single.signal(Signal::TERM);
    single.ended().await;
    fleet.publish("late", intent(1, "Sent during the move")).await;

    fleet.spawn("a");
    let mut refused = fleet.nodes.remove("a").unwrap();
    assert!(!refused.ended().await.success() && refused.log().contains("intentd cluster import"));
    let import = ["cluster", "import", store.to_str().unwrap()];
    let (ok, said) = cli(&fleet, &import);
    assert!(ok && said.contains("13 users"), "{said}");
    assert!(cli(&fleet, &import).1.contains("has a cluster already"));
    ["a", "b", "c"].into_iter().for_each(|name| fleet.spawn(name));
    fleet.resets(2, 13).await;
    let is_warning = |line: &str| line.contains("WARN partition{number=7}") && line.contains("new epoch");
    let has_warned = async || fleet.nodes.values().any(|it| it.log().lines().any(is_warning)).then_some(());
    eventually("a warning that names its partition", has_warned).await;
    assert_eq!(wishes(&fleet, 12).await, before);

    // An id that the single daemon saw still counts.
    fleet.publish("late", intent("early", "Sent twice")).await;
    insist(&fleet, "intent.command.late.user.goal.create", &json!({"title": "Made in the cluster"})).await;
    let backup = fleet.request("intent.admin.backup".into(), json!({})).await;
    for name in ["a", "b", "c"] {
        fleet.stop(name).await;
    }
    let mut forgetful = serve(Some(&url), &home, &[]);
    assert!(!forgetful.ended().await.success() && forgetful.log().contains("pass --node"));
    let restore = |data: &std::path::Path| {
        cli(&fleet, &["restore", backup["path"].as_str().unwrap(), "--data-dir", data.to_str().unwrap()])
    };
    assert!(restore(&data).1.contains("the folder of a cluster's node"));
    assert!(restore(&fleet.home("single").join("data")).0);
    let _single = serve(Some(&url), &fleet.home("single"), &[]);
    fleet.resets(3, 13).await;
    assert_eq!(wishes(&fleet, 12).await, before);
    assert_eq!(fleet.query("late", "goal.list", json!({})).await["goals"].as_array().unwrap().len(), 3);
}
