use std::time::Duration;

use crate::cli::{client, finish, ok};
use crate::support::*;

#[tokio::test]
async fn it_names_each_fault_and_its_remedy() {
    let mut rig = Rig::start(&[]).await;
    let healthy = ok(&rig, "doctor --data-dir data");
    assert!(healthy.lines().count() == 7 && healthy.lines().all(|line| line.starts_with("ok")), "{healthy}");
    let fails = |rig: &Rig, flags: &str, parts: &[&str]| {
        let ran = finish(&mut client(rig, &format!("doctor {flags}")), "");
        assert!(ran.code == 1 && parts.iter().all(|part| ran.out.contains(part)), "{parts:?}: {ran:?}");
    };
    let dir = rig.dir.path().to_owned();
    std::fs::create_dir(dir.join("bad")).unwrap();
    for (file, text) in [
        ("bad.toml", "[arbiter.caps]\ntaks = 1"),
        ("bad/rails.yaml", "version: 1\nrulez: []"),
        ("bad/intentd.redb", "no store"),
    ] {
        std::fs::write(dir.join(file), text).unwrap();
    }
    fails(&rig, "--config bad.toml", &["FAIL  settings", "arbiter.caps.taks", "--config"]);
    fails(
        &rig,
        "--policy bad --data-dir data",
        &["FAIL  policy", "rails.yaml:2", "policy check", "ok    daemon"],
    );
    fails(&rig, "--data-dir bad", &["FAIL  store", "intentd.redb", "--data-dir"]);

    rig.stop().await;
    let store = std::fs::read(rig.store_file()).unwrap();
    let mut config = rig.stream("INTENT_PERCEPTS").await.cached_info().config.clone();
    config.max_age = Duration::from_secs(3600);
    rig.jetstream.update_stream(config).await.unwrap();
    rig.jetstream.delete_stream("INTENT_EVENTS").await.unwrap();
    let parts = [
        "ok    store",
        "max_age",
        "nats stream edit",
        "INTENT_EVENTS does not exist",
        "FAIL  daemon",
        "intentd serve",
    ];
    fails(&rig, "--data-dir data", &parts);
    assert!(rig.jetstream.get_stream("INTENT_EVENTS").await.is_err());
    assert!(std::fs::read(rig.store_file()).unwrap() == store);

    rig.broker.stop().await;
    fails(&rig, "--data-dir new", &["FAIL  broker", "nats-server -js"]);
    assert!(!dir.join("new").exists());
}
