//! What is erased or ephemeral is nowhere to be found.

use std::path::Path;

use serde_json::{Value, json};

use crate::names;
use crate::support::*;

const MARKER: &str = "xylophonequokka";

fn files_with_marker(path: &Path) -> Vec<String> {
    if path.is_dir() {
        return path
            .read_dir()
            .unwrap()
            .flat_map(|entry| files_with_marker(&entry.unwrap().path()))
            .collect();
    }
    let found = String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).contains(MARKER);
    Vec::from_iter(found.then(|| path.display().to_string()))
}

async fn deletions_done(rig: &Rig) {
    eventually("the deletions", async || (rig.settled().await["deletions_pending"] == 0).then_some(())).await;
}

/// Looks in every query, and in every byte of the daemon's and the broker's folders, logs included.
async fn assert_gone(rig: &mut Rig) {
    deletions_done(rig).await;
    for name in ["user.export", "goal.list", "audit.list", "profile.get", "hobby.list", "consent.list"] {
        assert!(!rig.query("u", name, json!({})).await.to_string().contains(MARKER), "{name}");
    }
    let compact = |rig: &Rig| {
        intentd().arg("compact").arg("--data-dir").arg(rig.dir.path().join("data")).output().unwrap()
    };
    assert!(String::from_utf8_lossy(&compact(rig).stderr).contains("another intentd has it open"));
    rig.stop().await;
    assert!(compact(rig).status.success());
    assert_eq!([rig.dir.path(), rig.broker.dir.path()].map(files_with_marker).concat(), [""; 0]);
    // The journal is compressed, so it is read as well as searched.
    let store = intentd::store::Store::open(&rig.dir.path().join("data"), 1 << 20).unwrap();
    let mut next = 1;
    while let Some(parcel) = store.parcel_from(next).unwrap() {
        assert!(parcel.letters().all(|(_, letter)| !String::from_utf8_lossy(letter.body).contains(MARKER)));
        next = parcel.numbers.end;
    }
    drop(store);
    rig.restart().await;
}

fn of<'a>(events: &'a [Value], user: &'a str) -> Vec<Value> {
    events.iter().filter(|event| event["userid"] == user).cloned().collect()
}

async fn fill(rig: &Rig, rounds: usize) {
    for n in 0..rounds {
        rig.publish(["u", "u.conversation_engine"][n % 2], intent(n, &format!("Tune {MARKER} {n}"))).await;
        rig.publish("u2", intent(n, &format!("Stay {n}"))).await;
    }
    rig.publish("u", json!({"percept_type": MARKER})).await;
    rig.command("u", "user", "profile.set", json!({"people": [{"name": MARKER}]})).await;
    rig.command(
        "u",
        "agent",
        "goal.create",
        json!({"goal_id": MARKER, "title": "Sleep", "hobby": MARKER, "request_id": "r"}),
    )
    .await;
    rig.command("u", "user", "goal.drop", json!({"goal_id": MARKER, "reason": MARKER})).await;
}

#[tokio::test]
async fn an_erased_user_leaves_only_a_reset() {
    let mut rig = Rig::start(&["STORE__CHECKPOINT_MIB=1"]).await;
    fill(&rig, 40).await;
    let others = of(&rig.events().await, "u2");
    assert!(
        !files_with_marker(rig.dir.path()).is_empty() && !files_with_marker(rig.broker.dir.path()).is_empty()
    );
    assert_eq!(rig.command("u", "agent", "user.erase", json!({})).await["error"]["code"], "forbidden");
    let reply = rig.command("u", "user", "user.erase", json!({})).await;
    assert_eq!([&reply["epoch"], &reply["seq"]], [2, 1]);
    assert_gone(&mut rig).await;
    assert_eq!(rig.query("u", "user.export", json!({})).await["records"], json!([]));
    assert_eq!(
        rig.request("intent.admin.users".into(), json!({})).await["users"].as_array().unwrap().len(),
        1
    );
    let events = rig.events().await;
    assert_eq!((names(&of(&events, "u")), of(&events, "u2")), (vec!["intention.reset"], others.clone()));

    for user in ["u", "u2"] {
        rig.publish(user, intent("new", "Go on")).await;
    }
    let events = rig.events().await;
    for (user, epoch) in [("u", 2), ("u2", 1)] {
        assert!(
            (1..)
                .zip(of(&events, user))
                .all(|(seq, event)| event["userseq"] == seq && event["epoch"] == epoch)
        );
    }
    assert!(of(&events, "u").len() == 5 && of(&events, "u2").len() > others.len());
    assert_eq!(rig.query("u2", "goal.list", json!({})).await["goals"].as_array().unwrap().len(), 41);
}

#[tokio::test]
async fn an_erasure_covers_unread_percepts_and_survives_a_crash() {
    let mut rig = Rig::start(&[]).await;
    rig.stop().await;
    for n in 0..1500 {
        rig.publish("u", intent(n, &format!("Tune {MARKER} {n}"))).await;
    }
    rig.restart().await;
    rig.nats.publish("intent.command.u.user.user.erase", "{}".into()).await.unwrap();
    eventually("the erasure", async || {
        (rig.query("u", "goal.list", json!({})).await["epoch"] == 2).then_some(())
    })
    .await;
    rig.restart().await;
    assert_gone(&mut rig).await;
    assert_eq!(names(&rig.events().await), ["intention.reset"]);
    assert!(!rig.daemon.log().contains("ERROR"));

    // A new store finds a percept stream that is all holes, and still catches up.
    rig.stop().await;
    std::fs::remove_file(rig.store_file()).unwrap();
    rig.restart().await;
    assert_eq!(rig.settled().await["epoch"], 3);
}

#[tokio::test]
async fn ephemeral_input_is_refused_without_its_text() {
    let mut rig = Rig::start(&["LOG__LEVEL=debug"]).await;
    rig.command("u", "user", "profile.set", json!({"ephemeral_areas": ["Health", "religion"]})).await;
    let percepts = [
        intent(1, &format!("See the doctor about {MARKER}")),
        with(intent(2, MARKER), json!({"life_areas": "RELIGION"})),
        with(intent(3, "Buy milk"), json!({"metadata": {"transcript": format!("my {MARKER} medication")}})),
        with(intent(4, "Take the pills"), json!({"salience_score": MARKER})),
        json!(format!("not a percept, but about {MARKER} and my therapist")),
    ];
    for percept in &percepts {
        rig.publish("u", percept).await;
    }
    rig.publish("u", intent(5, "Buy bread")).await;
    rig.publish("u2", intent(1, "See the doctor")).await;
    for (name, body) in [
        ("goal.create", json!({"title": MARKER, "tags": "health", "request_id": 1})),
        ("percept.submit", percepts[0].clone()),
    ] {
        assert_eq!(rig.command("u", "user", name, body).await["error"]["code"], "blocked_by_policy");
    }
    assert_gone(&mut rig).await;
    let events = rig.events().await;
    assert!(events[..5].iter().all(|event| event["data"]["code"] == "blocked_by_policy"));
    assert_eq!((events.len(), rig.stream("INTENT_PERCEPTS").await.cached_info().state.messages), (13, 2));
}
