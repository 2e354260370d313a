//! The daemon recovers from each of these by itself, or stops and names the cause and the remedy.

use std::os::unix::fs::FileExt;
use std::process::Command;
use std::time::Duration;

use async_nats::jetstream::stream::{Config, DiscardPolicy};
use serde_json::json;

use crate::support::load::Load;
use crate::support::*;
use crate::titles;

async fn tune(rig: &Rig, stream: &str, change: impl FnOnce(&mut Config)) {
    let mut config = rig.stream(stream).await.cached_info().config.clone();
    change(&mut config);
    rig.jetstream.update_stream(config).await.unwrap();
}

async fn assert_stops(daemon: &mut Process, words: &[&str]) {
    assert!(!daemon.ended().await.success());
    let log = daemon.log();
    assert!(words.iter().all(|word| log.contains(word)), "{log}");
}

#[tokio::test]
async fn the_broker_freezes_for_longer_than_any_request_waits() {
    let rig = Rig::start(&[]).await;
    let load = Load::start(&rig, 8);
    load.advance(200).await;
    rig.broker.process.signal(Signal::STOP);
    rig.daemon.logged("trying again").await;
    rig.broker.process.signal(Signal::CONT);
    load.advance(200).await;
    load.check().await;
}

#[tokio::test]
async fn the_broker_is_away_for_longer_than_its_duplicate_window() {
    let (mut rig, window) = (Rig::start(&[]).await, Duration::from_millis(100));
    tune(&rig, "INTENT_EVENTS", |config| config.duplicate_window = window).await;
    let load = Load::start(&rig, 8);
    for daemon_too in [false, true, false] {
        load.advance(150).await;
        rig.broker.stop().await;
        if daemon_too {
            rig.respawn();
        }
        tokio::time::sleep(3 * window).await;
        rig.broker.start_again().await;
    }
    load.check().await;
}

#[tokio::test]
async fn the_event_stream_is_deleted_and_strangers_write_to_it() {
    let rig = Rig::start(&[]).await;
    let load = Load::start(&rig, 8);
    load.advance(200).await;
    rig.jetstream.delete_stream("INTENT_EVENTS").await.unwrap();
    for _ in 0..20 {
        load.advance(10).await;
        rig.nats.publish("intent.event.someone.else", "null".into()).await.unwrap();
    }
    load.check().await;
}

#[tokio::test]
async fn a_deleted_event_stream_is_noticed_when_nothing_happens() {
    let rig = Rig::start(&[]).await;
    rig.publish("u", intent(1, "One")).await;
    let before = rig.events().await;
    rig.jetstream.delete_stream("INTENT_EVENTS").await.unwrap();
    rig.daemon.logged("publishing it again").await;
    assert_eq!(rig.events().await[..before.len()], before);
}

#[tokio::test]
async fn events_that_have_left_the_journal_too_give_way_to_a_new_epoch() {
    let mut rig = Rig::start(&["STORE__KEEP_PUBLISHED=1ms", "STORE__CHECKPOINT_MIB=0.001"]).await;
    rig.publish("u", intent(1, "One")).await;
    let has_reset = async |rig: &mut Rig| {
        tokio::time::sleep(Duration::from_secs(2)).await;
        rig.stop().await;
        rig.jetstream.delete_stream("INTENT_EVENTS").await.unwrap();
        rig.restart().await;
        rig.command("u", "user", "goal.create", json!({"title": "One"})).await;
        let events = rig.events().await;
        assert_gapless(&events);
        (events[0]["type"] == "intent.intention.reset").then_some(())
    };
    eventually("the journal to be trimmed", async || has_reset(&mut rig).await).await;
    assert_eq!(titles(&rig.query("u", "intention.list", json!({})).await["intentions"]), ["One"]);
}

#[tokio::test]
async fn the_percept_stream_is_made_anew_and_refilled_past_the_cursor() {
    let rig = Rig::start(&[]).await;
    let config = rig.stream("INTENT_PERCEPTS").await.cached_info().config.clone();
    for round in 1..=3 {
        rig.settled().await;
        rig.daemon.signal(Signal::STOP);
        rig.jetstream.delete_stream("INTENT_PERCEPTS").await.unwrap();
        rig.jetstream.create_stream(config.clone()).await.unwrap();
        // The last round stays short of the cursor.
        for n in 0..[3, 5, 2][round - 1] {
            rig.publish("u", intent(format!("{round}.{n}"), &format!("Goal {round}.{n}"))).await;
        }
        rig.daemon.signal(Signal::CONT);
        let goals = async || rig.query("u", "goal.list", json!({})).await["goals"].as_array().unwrap().len();
        eventually("the new percepts", async || (goals().await == [3, 8, 10][round - 1]).then_some(())).await;
    }
}

#[tokio::test]
async fn percepts_that_were_deleted_unread_are_reported() {
    let mut rig = Rig::start(&[]).await;
    rig.publish("u", intent(1, "One")).await;
    rig.settled().await;
    rig.stop().await;
    for n in 2..=4 {
        rig.publish("u", intent(n, &format!("Goal {n}"))).await;
    }
    rig.stream("INTENT_PERCEPTS").await.purge().sequence(4).await.unwrap();
    rig.restart().await;
    rig.settled().await;
    rig.daemon.logged("are lost first=2 last=3").await;
    assert_eq!(titles(&rig.query("u", "goal.list", json!({})).await["goals"]), ["One", "Goal 4"]);
}

#[tokio::test]
async fn full_streams_refuse_and_lose_nothing() {
    let rig = Rig::start(&[]).await;
    tune(&rig, "INTENT_EVENTS", |it| (it.max_messages, it.discard) = (50, DiscardPolicy::New)).await;
    tune(&rig, "INTENT_PERCEPTS", |config| config.max_messages = 150).await;
    let load = Load::start(&rig, 4);
    rig.daemon.logged("maximum messages exceeded").await;
    let is_full =
        async || (rig.stream("INTENT_PERCEPTS").await.cached_info().state.messages == 150).then_some(());
    eventually("a full percept stream", is_full).await;
    for stream in ["INTENT_EVENTS", "INTENT_PERCEPTS"] {
        tune(&rig, stream, |config| config.max_messages = -1).await;
    }
    load.advance(100).await;
    load.check().await;
}

#[tokio::test]
async fn a_full_disk_stops_the_daemon_and_loses_nothing() {
    let mut rig = Rig::start(&[]).await;
    rig.stop().await;
    // Past this limit a write fails as it does on a full disk.
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        "trap '' XFSZ; ulimit -f 2200; exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_intentd"),
        "serve",
    ]);
    limited
        .args(["--http", "off", "--server", &rig.broker.url(), "--data-dir"])
        .arg(rig.dir.path().join("data"));
    rig.daemon = Process::spawn(&mut limited, &rig.dir.path().join("log"));
    let load = Load::start(&rig, 8);
    assert_stops(&mut rig.daemon, &["File too large", "nothing that was acknowledged is lost", "make room"])
        .await;
    rig.restart().await;
    load.advance(100).await;
    load.check().await;
}

#[tokio::test]
async fn a_damaged_store_is_refused_and_left_as_it_is() {
    let mut rig = Rig::start(&[]).await;
    rig.publish("u", intent(1, "Feed the axolotl")).await;
    rig.settled().await;
    rig.stop().await;
    let whole = std::fs::read(rig.store_file()).unwrap();
    let flip = |file: &std::fs::File| {
        let places = whole.windows(7).enumerate().filter(|(_, bytes)| bytes == b"axolotl");
        places.for_each(|(at, _)| file.write_all_at(b"b", at as u64).unwrap());
    };
    let cut = |file: &std::fs::File| file.set_len(whole.len() as u64 / 2).unwrap();
    let zero = |file: &std::fs::File| file.write_all_at(&vec![0; whole.len() - 4096], 4096).unwrap();
    for damage in [&flip as &dyn Fn(&std::fs::File), &cut, &zero] {
        std::fs::write(rig.store_file(), &whole).unwrap();
        std::fs::write(rig.dir.path().join("log"), "").unwrap();
        damage(&std::fs::File::options().write(true).open(rig.store_file()).unwrap());
        let damaged = std::fs::read(rig.store_file()).unwrap();
        rig.respawn();
        assert_stops(&mut rig.daemon, &["damaged", "intentd restore"]).await;
        let (is_sound, said) = rig.offline(&["verify"]);
        assert!(!is_sound && said.contains("damaged"), "{said}");
        assert!(std::fs::read(rig.store_file()).unwrap() == damaged);
    }
}

#[tokio::test]
async fn a_second_daemon_is_turned_away_from_the_folder_and_from_the_prefix() {
    let (mut rig, other) = (Rig::start(&[]).await, tempfile::tempdir().unwrap());
    let url = rig.broker.url();
    assert_stops(&mut serve(Some(&url), rig.dir.path(), &[]), &["another intentd has it open", "--data-dir"])
        .await;
    assert_stops(&mut serve(Some(&url), other.path(), &[]), &["already serving", "nats.prefix"]).await;

    // One that is frozen cannot say that it is there, and is the one to stop when it wakes.
    rig.publish("u", intent(1, "One")).await;
    rig.settled().await;
    rig.daemon.signal(Signal::STOP);
    let second = serve(Some(&url), other.path(), &[]);
    second.logged("written by another store").await;
    let stream = rig.stream("INTENT_EVENTS").await;
    eventually("a reset", async || {
        stream.get_last_raw_message_by_subject("intent.event.u.intention.reset").await.ok()
    })
    .await;
    rig.daemon.signal(Signal::CONT);
    rig.publish("u", intent(2, "Two")).await;
    assert_stops(&mut rig.daemon, &["another intentd is publishing", "nats.prefix"]).await;
    assert_gapless(&rig.events().await);
    assert_eq!(titles(&rig.query("u", "goal.list", json!({})).await["goals"]), ["One", "Two"]);
}
