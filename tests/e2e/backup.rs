//! Backups, restoring, and the stores of earlier versions.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::examples::python;
use crate::support::load::{Load, wishes};
use crate::support::*;

async fn back_up(api: &Api) -> String {
    api.request("intent.admin.backup".into(), json!({})).await["path"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_backup_taken_under_load_catches_up_in_a_new_epoch() {
    let mut rig = Rig::start(&["STORE__CHECKPOINT_MIB=0.1"]).await;
    let load = Load::start(&rig, 8);
    load.advance(400).await;
    let backup = back_up(&rig).await;
    load.advance(400).await;
    load.check().await;
    let before = wishes(&rig, 8).await;
    rig.command("forgotten", "user", "goal.create", json!({"title": "Known only to the stream"})).await;

    let (is_done, said) = rig.offline(&["restore", &backup]);
    assert!(!is_done && said.contains("another intentd has it open"), "{said}");
    rig.stop().await;
    let bytes = std::fs::read(&backup).unwrap();
    let (is_done, said) = rig.offline(&["restore", &backup]);
    assert!(is_done && said.contains("replaced-") && std::fs::read(&backup).unwrap() == bytes, "{said}");
    for path in [Path::new(&backup), &rig.store_file(), Path::new(&backup).parent().unwrap()] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    rig.restart().await;
    rig.resets(2, 9).await;
    assert_eq!(wishes(&rig, 8).await, before);
    rig.stop().await;
    assert!(rig.offline(&["verify"]).0);
}

#[tokio::test]
async fn the_example_planner_takes_up_what_a_restore_has_undone() {
    let mut rig = Rig::start(&[]).await;
    rig.command("sam", "user", "goal.create", json!({"goal_id": "g", "title": "Water the plants"})).await;
    let backup = back_up(&rig).await;
    let _planner = Process::spawn(&mut python(&rig, "planner.py"), &rig.dir.path().join("planner.log"));
    for epoch in [1, 2] {
        let is_done = |it: &Value| it["type"] == "intent.goal.completed" && it["epoch"] == epoch;
        eventually("the planner", async || rig.events().await.iter().any(is_done).then_some(())).await;
        rig.stop().await;
        assert!(rig.offline(&["restore", &backup]).0);
        rig.restart().await;
    }
}

#[tokio::test]
async fn a_percept_that_is_rejected_again_after_a_restore_is_listed_once() {
    let mut rig = Rig::start(&[]).await;
    let backup = back_up(&rig).await;
    for user in ["a", "b", "a"] {
        rig.publish(user, "{oops").await;
    }
    rig.settled().await;
    rig.stop().await;
    assert!(rig.offline(&["restore", &backup]).0);
    rig.restart().await;
    rig.publish("a", "{oops").await;
    assert_eq!(rig.events().await.iter().filter(|it| it["type"] == "intent.percept.rejected").count(), 7);
    for limit in [1, 2, 100] {
        let rows = rig.all("intent.admin.rejected", "rejected", json!({"limit": limit})).await;
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["stream_seq"])), [1, 2, 3, 4]);
    }
}

#[tokio::test]
async fn what_is_no_backup_replaces_nothing() {
    let mut rig = Rig::start(&[]).await;
    rig.stop().await;
    let (store, file) = (std::fs::read(rig.store_file()).unwrap(), rig.dir.path().join("file"));
    for content in [&b""[..], b"dear diary", &store[..store.len() / 2]] {
        std::fs::write(&file, content).unwrap();
        let (is_done, said) = rig.offline(&["restore", file.to_str().unwrap()]);
        assert!(
            !is_done && said.contains("cannot open") && std::fs::read(rig.store_file()).unwrap() == store,
            "{said}"
        );
    }
}

/// Each fixture is a store as a kill left it, with the export that the version which wrote it gave.
/// `NEW_FIXTURE=name` adds one. None is ever changed.
#[tokio::test]
async fn the_stores_of_earlier_versions_open_whole() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stores");
    if let Ok(name) = std::env::var("NEW_FIXTURE") {
        write_fixture(&fixtures.join(name)).await;
    }
    let mut opened = 0;
    for fixture in fixtures.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let dir = tempfile::tempdir().unwrap();
        let packed = std::fs::read(fixture.join("intentd.redb.lz4")).unwrap();
        std::fs::write(
            dir.path().join("intentd.redb"),
            lz4_flex::block::decompress_size_prepended(&packed).unwrap(),
        )
        .unwrap();
        let then: Value =
            serde_json::from_slice(&std::fs::read(fixture.join("export.json")).unwrap()).unwrap();
        let now = export(dir.path(), intentd::time::Timestamp::from_millis(then["at"].as_i64().unwrap()));
        assert_within(&then["records"], &now, "records");
        opened += 1;
    }
    assert!(opened > 0);
}

/// A later version may say more, and may score a goal differently.
fn assert_within(then: &Value, now: &Value, path: &str) {
    match then {
        Value::Object(fields) => (fields.iter().filter(|(name, _)| *name != "arbiter_score"))
            .for_each(|(name, value)| assert_within(value, &now[name], &format!("{path}.{name}"))),
        Value::Array(items) => {
            assert_eq!(Some(items.len()), now.as_array().map(Vec::len), "{path}");
            items
                .iter()
                .enumerate()
                .for_each(|(at, item)| assert_within(item, &now[at], &format!("{path}.{at}")));
        }
        _ => assert_eq!(then, now, "{path}"),
    }
}

/// Verifies the store in a folder, and exports its user with the clock standing at `now`.
fn export(dir: &Path, now: intentd::time::Timestamp) -> Value {
    use intentd::api::{Call, Request};
    use intentd::mind::{Lens, Scope};
    let (snapshot, _) = intentd::store::verify(&dir.join("intentd.redb")).unwrap();
    let rules = intentd::settings::Settings::load(None, [], &[]).unwrap().rules().unwrap();
    let call = Request::new("query", "sam.user.export").read(b"", None, &rules.limits);
    let Ok(Call::Ask(user, question)) = call else { panic!() };
    let state = snapshot.rows().state(&user, 1).unwrap();
    let lens = Lens { state: &state, rules: &rules, now };
    let archive = intentd::store::StoredArchive::new(snapshot.rows(), &user);
    let reply = archive.lend(|archive| (question.answer)(&Scope { lens, archive, room: 1 << 24 })).unwrap();
    serde_json::from_str::<Value>(&reply.body).unwrap()["records"].take()
}

async fn write_fixture(dir: &Path) {
    let mut rig = Rig::start(&[]).await;
    assert!(intentd().args(["demo", "--server", &rig.broker.url()]).output().unwrap().status.success());
    rig.stop().await;
    rig.restart().await;
    // These stay in the journal.
    rig.command(
        "sam",
        "user",
        "goal.create",
        json!({"title": "Journalled", "request_id": 1, "recurrence": "weekly"}),
    )
    .await;
    rig.publish("sam", intent("journalled", "Renew my passport")).await;
    rig.settled().await;
    rig.daemon.kill();
    let now = intentd::time::Timestamp::now();
    let export = json!({"at": now.millis(), "records": export(&rig.dir.path().join("data"), now)});
    std::fs::create_dir_all(dir).unwrap();
    std::fs::write(dir.join("export.json"), export.to_string()).unwrap();
    let packed = lz4_flex::block::compress_prepend_size(&std::fs::read(rig.store_file()).unwrap());
    std::fs::write(dir.join("intentd.redb.lz4"), packed).unwrap();
}
