use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::file::FORMAT;
use super::keys::Key;
use super::records::decode;
use super::*;
use crate::time::{Span, Timestamp};

fn open(dir: &Path) -> (Arc<Store>, Journal, Batch) {
    let store = Arc::new(Store::open(dir, 1 << 20).unwrap());
    let (journal, batch) = Journal::open(store.clone(), 4000).unwrap();
    (store, journal, batch)
}

fn content(rows: Rows<'_>) -> BTreeMap<u8, u64> {
    let mut found = Vec::new();
    let all = Key::from(&b"a"[..])..Key::from(&b"b"[..]);
    let collect = |key: &[u8], value: &[u8]| {
        found.push((key[1], decode(value)?));
        Ok(ControlFlow::Continue(()))
    };
    rows.scan(all, collect).unwrap();
    assert!(found.is_sorted_by(|a, b| a.0 < b.0));
    found.into_iter().collect()
}

fn finish_upkeep(journal: &mut Journal) {
    while journal.has_upkeep() {
        journal.commit(None).unwrap();
    }
}

#[test]
fn reads_match_a_plain_map_through_checkpoints_trimming_and_restarts() {
    for seed in 0..4 {
        let (mut random, dir) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (mut store, mut journal, mut batch) = open(dir.path());
        let (mut model, mut released) = (BTreeMap::new(), 1_u64);
        for _ in 0..120 {
            let committed = model.clone();
            for _ in 0..random.usize(0..60) {
                let (name, value) = (random.u8(..), random.u64(..));
                if value % 4 == 0 {
                    batch.delete(Key::from(&[b'a', name][..]));
                    model.remove(&name);
                } else {
                    batch.put(Key::from(&[b'a', name][..]), &value).unwrap();
                    model.insert(name, value);
                }
            }
            for _ in 0..random.usize(0..3) {
                let body = batch.next_event().to_string();
                batch.post(&Letter { address: b"a", id: b"i", traceparent: b"", body: body.as_bytes() });
            }
            assert_eq!(batch.read(content), model, "seed {seed}");
            let all = Key::from(&b"a"[..])..Key::from(&b"b"[..]);
            assert_eq!(content(Snapshot::new(&store, all).rows()), committed, "seed {seed}");
            if random.usize(..10) == 0 {
                drop((store, journal, batch));
                (store, journal, batch) = open(dir.path());
                model = committed;
            }
            released = random.u64(released..=released.midpoint(batch.next_event()));
            journal.release_events_before(released);
            journal.commit(Some(&mut batch.seal())).unwrap();
            for event in released..batch.next_event() {
                let parcel = store.parcel_from(event).unwrap().unwrap();
                let (_, letter) = parcel.letters().find(|(number, _)| *number == event).unwrap();
                assert_eq!(letter.body, event.to_string().as_bytes(), "seed {seed}");
            }
        }
        let next_event = batch.next_event();
        finish_upkeep(&mut journal);
        journal.start_checkpoint();
        journal.release_events_before(next_event);
        finish_upkeep(&mut journal);
        assert!(store.parcel_from(1).unwrap().is_none(), "the journal should be empty");
        drop((store, journal, batch));
        let (_, _, batch) = open(dir.path());
        assert_eq!((batch.read(content), batch.next_event()), (model, next_event));
    }
}

#[test]
fn ids_are_remembered_for_their_time_and_then_leave_the_disk() {
    let dir = tempfile::tempdir().unwrap();
    let (_, mut journal, mut batch) = open(dir.path());
    let (user, mut progress) = (UserId::new("u").unwrap(), Progress::default());
    let hour = |n: i64| Timestamp::from_millis(1_800_000_000_000) + Span::hours(n);
    for now in 0..40 {
        batch.turn_buckets(&mut progress, hour(now), Span::hours(7));
        batch.remember(&progress, &user, ["", "", &now.to_string()], hour(now), &now).unwrap();
        journal.commit(Some(&mut batch.seal())).unwrap();
        journal.start_checkpoint();
        finish_upkeep(&mut journal);
        for then in 0..=now {
            let names = ["", "", &then.to_string()];
            let recalled = batch.recall::<i64>(&progress, &user, names, hour(now - 7));
            assert_eq!(recalled.unwrap(), (now - then <= 7).then_some(then));
        }
    }
    let mut stored = 0;
    let count = |_: &[u8], _: &[u8]| {
        stored += 1;
        Ok(ControlFlow::Continue(()))
    };
    batch.read(|rows| rows.scan(keys::buckets_before(hour(99)), count)).unwrap();
    assert!((8..=14).contains(&stored), "{stored}");
}

#[test]
fn a_file_that_is_not_ours_is_refused_and_left_as_it_is() {
    let database = |table: &'static str, format: u64| {
        move |path: &Path| {
            let db = Database::create(path).unwrap();
            let transaction = db.begin_write().unwrap();
            let table = TableDefinition::<&str, u64>::new(table);
            transaction.open_table(table).unwrap().insert("format", format).unwrap();
            transaction.commit().unwrap();
        }
    };
    let text = |path: &Path| std::fs::write(path, "dear diary".repeat(999)).unwrap();
    let cases = [
        (&database("recipes", FORMAT) as &dyn Fn(&Path), "another program's"),
        (&database("intentd", FORMAT + 1), "upgrade intentd"),
        (&text, "move it away"),
    ];
    for (make, advice) in cases {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join(FILE_NAME);
        make(&path);
        let before = std::fs::read(&path).unwrap();
        let error = format!("{:#}", Store::open(dir.path(), 1 << 20).err().unwrap());
        assert!(error.contains(advice), "{error}");
        assert!(std::fs::read(&path).unwrap() == before, "it was changed: {error}");
    }
}

/// The fixture holds one of nearly every kind of record.
fn fixture() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    let packed =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stores/format-1/intentd.redb.lz4");
    let bytes = lz4_flex::block::decompress_size_prepended(&std::fs::read(packed).unwrap()).unwrap();
    std::fs::write(dir.path().join(FILE_NAME), bytes).unwrap();
    dir
}

#[test]
fn verifying_names_a_record_that_is_missing() {
    use super::keys::{self, Shelf};
    let user = UserId::new("sam").unwrap();
    let shelf = |shelf| keys::named(&user, shelf, "");
    for (from, flaw) in [
        (shelf(Shelf::OpenGoal), "damaged"),
        (shelf(Shelf::ClosedGoal), "a closed goal is missing"),
        (shelf(Shelf::Number), "goal number"),
        (shelf(Shelf::Audit), "the audit log"),
        (keys::user(&user), "the list of users"),
        (Key::from(&b"w"[..]), "wake times"),
    ] {
        let dir = fixture();
        let (store, mut journal, mut batch) = open(dir.path());
        assert_eq!(store.verify().unwrap().users, 1);
        let mut first = Key::default();
        let take = |key: &[u8], _: &[u8]| {
            first = key.into();
            Ok(ControlFlow::Break(()))
        };
        batch.read(|rows| rows.scan(from..keys::everything().end, take)).unwrap();
        batch.delete(first);
        journal.commit(Some(&mut batch.seal())).unwrap();
        let error = format!("{:#}", store.verify().unwrap_err());
        assert!(error.contains(flaw), "{error}");
    }
}

/// A large file is opened without a check of its pages.
#[test]
fn a_changed_byte_is_noticed_when_its_record_is_read() {
    let dir = tempfile::tempdir().unwrap();
    let (path, key) = (dir.path().join(FILE_NAME), Key::from(&b"a1"[..]));
    let (store, mut journal, mut batch) = open(dir.path());
    batch.put(key.clone(), &"pay 100").unwrap();
    journal.commit(Some(&mut batch.seal())).unwrap();
    journal.checkpoint_all().unwrap();
    drop((store, journal, batch));
    let mut bytes = std::fs::read(&path).unwrap();
    while let Some(at) = bytes.windows(7).position(|it| it == b"pay 100") {
        bytes[at + 4] = b'9';
    }
    std::fs::write(&path, bytes).unwrap();
    let snapshot = Store::at(&path, 1 << 20, 0).unwrap().snapshot();
    assert_eq!(snapshot.rows().get(&key, decode::<String>).unwrap_err().to_string(), DAMAGED);
}

#[test]
fn keys_sort_as_their_bytes_do() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = || {
        let (shared, more) = (random.usize(..30), random.usize(..20));
        let tail = std::iter::repeat_with(|| [0, 7, 255][random.usize(..3)]).take(more);
        std::iter::repeat_n(7, shared).chain(tail).collect::<Vec<u8>>()
    };
    for _ in 0..20_000 {
        let (a, b) = (bytes(), bytes());
        assert_eq!(Key::from(&a[..]).cmp(&Key::from(&b[..])), a.cmp(&b), "{a:?} {b:?}");
    }
}

#[test]
fn after_a_restart_the_sieve_learns_every_closure_and_id() {
    use super::keys::{self, Shelf};
    let dir = tempfile::tempdir().unwrap();
    let (store, mut journal, mut batch) = open(dir.path());
    let (mut held, mut absent, bucket) = (Vec::new(), Vec::new(), Timestamp::from_millis(1));
    for n in 0..300_u64 {
        let user = UserId::new(&format!("u{n}")).unwrap();
        let others =
            [Shelf::OpenGoal, Shelf::ClosedGoal, Shelf::History].map(|it| keys::numbered(&user, it, n));
        others.into_iter().take(n as usize % 4).for_each(|key| batch.put(key, &()).unwrap());
        held.extend(
            (0..n % 30).map(|title| keys::numbered(&user, Shelf::Closures, title * 0x0800_0000_0000_0001)),
        );
        held.push(keys::remembered(bucket, &user, ["percept", "chat", "p1"]));
        absent.extend([keys::numbered(&user, Shelf::Closures, 1), keys::remembered(bucket, &user, [""; 3])]);
    }
    held.iter().chain([&keys::progress()]).for_each(|key| batch.put(key.clone(), &()).unwrap());
    journal.commit(Some(&mut batch.seal())).unwrap();
    journal.checkpoint_all().unwrap();
    drop((store, journal, batch));
    let (_, _, mut batch) = open(dir.path());
    for _ in 0..30 {
        assert!(held.iter().all(|key| batch.sieve.may_hold(key)));
        batch.learn_keys().unwrap();
    }
    assert!(!absent.iter().any(|key| batch.sieve.may_hold(key)));
}

#[test]
fn a_checkpoint_is_half_written_when_the_next_is_half_due() {
    let dir = tempfile::tempdir().unwrap();
    let store = Arc::new(Store::open(dir.path(), 1 << 20).unwrap());
    let (mut journal, mut batch) = Journal::open(store.clone(), 2_000_000).unwrap();
    let mut commit = |shelf: u8, rows: u16, bytes: usize| {
        for row in 0..rows {
            let [high, low] = row.to_be_bytes();
            batch.put(Key::from(&[b'a', shelf, high, low][..]), &"x".repeat(bytes)).unwrap();
        }
        journal.commit(Some(&mut batch.seal())).unwrap();
    };
    // Many small rows, and then few large ones that sort before them and bring on the checkpoint.
    commit(1, 10_000, 0);
    commit(0, 1900, 1000);
    let unwritten = || store.overlay.read().frozen.iter().map(parcel::size_of_change).sum::<usize>();
    let all = unwritten();
    (2..8).for_each(|shelf| commit(shelf, 200, 1000));
    assert!((all / 3..all * 2 / 3).contains(&unwritten()), "{} of {all}", unwritten());
    (8..12).for_each(|shelf| commit(shelf, 200, 1000));
    assert!(store.overlay.read().frozen.keys().all(|key| key[1] >= 2), "the first checkpoint is not over");
}
