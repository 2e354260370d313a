//! A policy decision under the shipped rules.

use std::time::Instant;

use intentd::mind::goal::{Details, Origin};
use intentd::mind::terms::UserId;
use intentd::mind::values::gate::targets;
use intentd::mind::values::item::Matter;
use intentd::mind::{Lens, State};
use intentd::settings::Settings;
use intentd::time::Timestamp;

use crate::bus;
use crate::report::{Target, report};
use crate::workload::{Percept, Workload};

/// From a goal's words to its evaluation, as the gate does it.
pub fn run(seed: u64) {
    let rules = Settings::load(None, [], &[]).unwrap().rules().unwrap();
    let state = State::new(UserId::nobody(), 1);
    let judge = Lens { state: &state, rules: &rules, now: Timestamp::now() }.judge();
    let matter = |percept: Percept| {
        let body: serde_json::Value = serde_json::from_slice(&percept.body).unwrap();
        let origin = if body["percept_type"] == "UserIntentEvent" { Origin::User } else { Origin::Curiosity };
        let details = Details {
            tags: serde_json::from_value(body["topic_tags"].clone()).unwrap(),
            ..Details::default()
        };
        Matter { origin: Some(origin), title: Some(percept.title.into()), details, ..Matter::default() }
    };
    let matters: Vec<Matter> = Workload::new(seed, 2000).seed_goals(10).map(matter).collect();
    let mut held = 0;
    let round = |_| {
        let start = Instant::now();
        let decisions =
            matters.iter().map(|it| judge.evaluate(targets(it.origin != Some(Origin::User)), it).0.decision);
        held = decisions.filter(|decision| decision.holds()).count();
        start.elapsed() / matters.len() as u32
    };
    let median = bus::Timings::new((0..21).map(round).collect()).quantile(0.5);
    let what =
        format!("A policy decision, {:.0}% of them a hold", 100.0 * held as f64 / matters.len() as f64);
    report(&what, median * 1e3, "µs", Target::AtMost(2.0));
}
