//! The real engine and store, on one thread and on a disk in memory, under random inputs, time and
//! power cuts. `SEEDS=5000..6000` chooses the seeds, and `SEEDS=17` repeats one.

mod disk;
#[path = "../support/ledger.rs"]
mod ledger;
mod world;

use std::panic::catch_unwind;

use self::world::{Bug, World};

fn run(seed: u64, bug: Option<Bug>) -> World {
    let (mut world, mut random) = (World::new(seed, bug), fastrand::Rng::with_seed(!seed));
    let mut crashes = None;
    for _ in 0..400 {
        // Some cuts come during the recovery from the last one.
        if crashes.replace(world.crashes) != Some(world.crashes) {
            let longest = if random.u8(..5) == 0 { 8 } else { 250 };
            world.disk.fail_in(random.u64(..longest));
        }
        world.step();
    }
    world.finish();
    world
}

#[test]
fn nothing_is_lost_doubled_or_reordered() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..40".into());
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is like 17 or 0..100");
    let seeds = seeds
        .split_once("..")
        .map_or_else(|| number(&seeds)..number(&seeds) + 1, |(a, b)| number(a)..number(b));
    let (mut crashes, mut events) = (0, 0);
    for seed in seeds.clone() {
        let world =
            catch_unwind(|| run(seed, None)).unwrap_or_else(|_| panic!("repeat this with SEEDS={seed}"));
        (crashes, events) = (crashes + world.crashes, events + world.events.len());
    }
    println!("seeds {seeds:?}: {crashes} crashes, {events} events");
    assert!(crashes > 0 && events > 0);
}

#[test]
fn the_power_may_fail_at_every_boundary() {
    let run = |boundary| {
        let mut world = World::new(1, None);
        world.disk.fail_in(boundary);
        (0..70).for_each(|_| world.step());
        world.finish();
        world.crashes
    };
    let whole =
        (0..).position(|at| catch_unwind(|| run(at)).unwrap_or_else(|_| panic!("at boundary {at}")) == 0);
    assert!(whole > Some(100), "{whole:?}");
}

/// The broker loses the same events twice.
#[test]
fn events_that_were_published_again_are_kept_anew() {
    run(422, None);
}

#[test]
fn a_seed_gives_the_same_run_again() {
    assert!(run(3, None).events == run(3, None).events);
}

#[test]
fn the_checker_catches_a_planted_bug() {
    for bug in [Bug::NoSync, Bug::AckBeforeCommit, Bug::IgnoreTail] {
        assert!((0..10).any(|seed| catch_unwind(|| run(seed, Some(bug))).is_err()));
    }
}
