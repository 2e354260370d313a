//! Drives, affect, and the goals that drives propose.

use std::collections::BTreeSet;

use intentd::mind::motivation::{Drive, Gauge};
use intentd::settings::Settings;

use crate::sim::*;

fn signal(sim: &mut Sim, axis: &str, intensity: f64, topic: &str) {
    sim.must(
        "curiosity_engine",
        "drive.signal",
        json!({"axis": axis, "intensity": intensity, "topic": topic}),
    );
}

fn bad_news(sim: &mut Sim) {
    sim.perceive("StateChange", "Another hard day", json!({"valence": -0.9}));
}

#[test]
fn every_scalar_is_moved_by_something_and_moves_something() {
    let settings = Settings::load(None, [], &[]).unwrap();
    let moved: Vec<_> =
        settings.motivation.rules.values().flat_map(|it| it.moves.each()).map(|it| it.0).collect();
    let read = settings.attention.modulation.values().chain(settings.motivation.axes.values());
    let read: Vec<_> = read.flat_map(|it| it.each()).map(|it| it.0).collect();
    assert_eq!(Gauge::all().filter(|it| !moved.contains(it) || !read.contains(it)).collect::<Vec<_>>(), []);
}

#[test]
fn an_operator_bounds_and_resets_eight_drives_and_can_add_none() {
    let mut sim = Sim::new();
    assert_eq!(
        code(&sim.command("operator", "drive.set_range", json!({"drive": "survival", "min": 1}))),
        "invalid"
    );
    assert_eq!(
        code(&sim.command(
            "agent",
            "drive.signal",
            json!({"axis": "survival", "intensity": 1, "topic": "x"})
        )),
        "invalid"
    );
    assert_eq!(
        code(&sim.command("agent", "drive.set_range", json!({"drive": "rest", "min": 1}))),
        "forbidden"
    );
    assert_eq!(
        code(&sim.command("user", "drive.set_range", json!({"drive": "rest", "min": 1, "max": 0}))),
        "invalid"
    );
    sim.must("user", "profile.set", json!({"personality": {"openness": 1}}));
    assert_eq!(sim.gauge("drives/curiosity"), 0.75);
    sim.must("operator", "drive.set_range", json!({"drive": "rest", "min": 0.35, "max": 0.4}));
    assert_eq!(sim.events.last().unwrap()["reasons"], json!(["range_set"]));
    (0..30).for_each(|_| bad_news(&mut sim));
    assert!((0.38..0.4).contains(&sim.gauge("drives/rest")) && sim.gauge("affect/valence") < 0.15);
    let state = sim.must("operator", "state.reset", json!({}));
    assert_eq!(
        (state["drives"].as_object().unwrap().len(), state["affect"].as_object().unwrap().len()),
        (8, 10)
    );
    assert_eq!(
        (sim.gauge("drives/rest"), sim.gauge("affect/valence"), &state["distress"]),
        (0.35, 0.5, &json!(0.0))
    );
    let kinds: Vec<_> = sim.list("audit.list", "entries").iter().map(|it| it["kind"].clone()).collect();
    assert_eq!(kinds, ["profile", "drive_range", "state_reset"]);
}

#[test]
fn decay_is_the_same_however_often_it_is_read() {
    let [mut watched, mut left_alone] = [Sim::new(), Sim::new()];
    [&mut watched, &mut left_alone].into_iter().for_each(bad_news);
    let (valence, rest) = (0.5 - watched.gauge("affect/valence"), watched.gauge("drives/rest") - 0.2);
    watched.told();
    for _ in 0..36 {
        watched.pass("10m");
        watched.gauge("affect/valence");
        watched.reload();
    }
    left_alone.pass("6h");
    assert_eq!(watched.query("state.get", json!({})), left_alone.query("state.get", json!({})));
    assert!((0.5 - watched.gauge("affect/valence") - valence / 64.0).abs() < 2e-4);
    assert!((watched.gauge("drives/rest") - 0.2 - rest / 2.0).abs() < 2e-4);
    assert_eq!((watched.told().len(), watched.mind.state().head.wakes()), (0, [None; 2]));
}

#[test]
fn ordinary_percepts_pin_no_scalar_and_flood_no_stream() {
    let (mut sim, mut random) = (Sim::new(), fastrand::Rng::with_seed(1));
    for _ in 0..1500 {
        let kind = pick(
            &mut random,
            "UserIntent UserIntent StateChange Social CuriositySignal SystemMaintenance Pattern",
        );
        let action = if kind == "UserIntent" { pick(&mut random, "propose complete") } else { "propose" };
        let fields =
            json!({"goal_action": action, "valence": random.f64() * 0.6 - 0.3, "salience_score": 0.6});
        sim.perceive(kind, &format!("{kind}{}", random.u8(..6)), fields);
        sim.pass("5s");
    }
    let state = sim.query("state.get", json!({}));
    let readings = ["drives", "affect"].into_iter().flat_map(|it| state[it].as_object().unwrap());
    readings.for_each(|(name, it)| {
        assert!((0.02..0.95).contains(&it["value"].as_f64().unwrap()), "{name}: {it}")
    });
    let told = sim.count("drive.changed") + sim.count("emotion.changed");
    assert!((1..40).contains(&told), "{told}");
}

#[test]
fn sustained_distress_favours_what_restores() {
    let mut sim = Sim::with(&[("arbiter.caps.tasks", "1")]);
    sim.create("user", "Sort the shed", json!({}));
    for n in 0..8 {
        sim.create("user", &format!("Chore {n}"), json!({}));
    }
    sim.create("user", "Go for a walk", json!({"priority": 0.68}));
    bad_news(&mut sim);
    assert_eq!(sim.focus(), "Sort the shed");
    for _ in 0..20 {
        sim.pass("5m");
        bad_news(&mut sim);
    }
    assert_eq!(sim.focus(), "Go for a walk");
}

#[test]
fn distress_favours_people_only_while_a_relationship_is_strained() {
    for (kind, is_favoured) in [("Social", true), ("StateChange", false)] {
        let mut sim = Sim::new();
        sim.create("user", "Apologise", json!({"people": "Ana"}));
        sim.create("user", "Make up", json!({"tags": "social"}));
        sim.create("user", "Write the report", json!({}));
        for _ in 0..5 {
            sim.perceive("Social", "A chat", json!({}));
            sim.perceive(kind, "It went badly", json!({"valence": -0.9}));
        }
        let favoured = ["Apologise", "Make up", "Write the report"].map(|id| sim.term(id, "emotion") > 0.5);
        assert_eq!(favoured, [is_favoured, is_favoured, false]);
    }
}

#[test]
fn personality_decides_between_equals() {
    for (openness, winner) in [(1.0, "Chess"), (0.0, "Party")] {
        let mut sim = Sim::new();
        sim.must(
            "user",
            "profile.set",
            json!({"personality": {"openness": openness, "extraversion": 1.0 - openness}}),
        );
        sim.create("agent", "Chess", json!({"hobby": "Chess"}));
        sim.create("agent", "Party", json!({"tags": "social"}));
        assert_eq!(sim.list("intention.list", "intentions")[0]["title"], winner);
    }
}

#[test]
fn each_proposal_carries_the_intensity_of_its_own_axis() {
    let axes = [("curiosity", 0.9), ("competence", 0.8), ("affiliation", 0.6), ("autonomy", 0.5)];
    for left_out in axes {
        let mut sim = Sim::new();
        let given: Vec<_> = axes.into_iter().filter(|it| *it != left_out).collect();
        given.iter().for_each(|(axis, intensity)| signal(&mut sim, axis, *intensity, "Kim"));
        signal(&mut sim, left_out.0, 0.39, "Kim");
        let (head, proposals) = (sim.mind.state().head, sim.list("proposal.list", "proposals"));
        let found: Vec<_> = proposals
            .iter()
            .map(|it| (it["axis"].as_str().unwrap(), it["intensity"].as_f64().unwrap()))
            .collect();
        assert_eq!(found, given);
        assert_eq!(
            (sim.list("proposal.list", "proposals"), sim.mind.state().head, sim.goals("all").len()),
            (proposals, head, 0)
        );
    }
}

#[test]
fn a_drive_goal_is_registered_once_and_abandoned_when_its_drive_fades() {
    let mut sim = Sim::new();
    signal(&mut sim, "curiosity", 0.8, "tides");
    sim.reload();
    sim.pass("10s");
    signal(&mut sim, "curiosity", 0.8, "Tides");
    signal(&mut sim, "autonomy", 0.9, "chess");
    sim.reload();
    sim.pass("59m");
    assert_eq!(
        (sim.active(), &sim.goals("all")[0]["tier"]),
        (vec!["Learn about tides".to_owned()], &json!("secondary"))
    );
    sim.pass("1m");
    signal(&mut sim, "autonomy", 0.1, "chess");
    sim.pass("119m");
    assert_eq!(sim.active().len(), 2);
    sim.pass("1m");
    assert_eq!(sim.active(), ["Learn about tides"]);
    // 0.8 holds for an hour, takes two half-lives to reach 0.2, and then has two hours.
    sim.pass("11h 59m");
    assert_eq!(sim.active().len(), 1);
    sim.pass("2m");
    signal(&mut sim, "curiosity", 1.0, "tides");
    assert_eq!((sim.active().len(), sim.list("proposal.list", "proposals").len()), (0, 0));
    let kinds: Vec<_> = sim.list("audit.list", "entries").iter().map(|it| it["kind"].clone()).collect();
    assert_eq!(kinds, ["formation", "formation", "removal", "removal"]);
}

#[test]
fn failed_plans_and_strained_ties_give_the_axes_their_subjects() {
    let mut sim = Sim::new();
    sim.create("user", "Fix the tap", json!({}));
    for plan in 0..3 {
        sim.must("planner", "plan.attach", json!({"goal_id": "Fix the tap", "plan_id": plan}));
        sim.must(
            "planner",
            "plan.report",
            json!({"goal_id": "Fix the tap", "plan_id": plan, "outcome": "failed"}),
        );
        sim.perceive("Social", "An argument", json!({"actors": ["user", "Kim"], "valence": "negative"}));
    }
    sim.pass("1m");
    assert_eq!(
        sim.active(),
        ["Find a better way with Fix the tap", "Fix the tap", "Look after the connection with Kim"]
    );
}

#[test]
fn drives_at_their_maximum_displace_nothing_and_stay_bounded() {
    let mut sim = Sim::with(&[("arbiter.caps.tasks", "3"), ("arbiter.neglect.task_stalls", "99d")]);
    for drive in Drive::ALL {
        sim.must("operator", "drive.set_range", json!({"drive": drive, "min": 1, "max": 1}));
    }
    sim.pass("2m");
    assert_eq!((sim.list("proposal.list", "proposals").len(), sim.mind.state().head.wakes()), (0, [None; 2]));
    ["Mine", "Also mine"].iter().for_each(|id| _ = sim.create("user", id, json!({"priority": 0})));
    let mut made = BTreeSet::new();
    for step in 0..120 {
        for axis in ["curiosity", "competence", "affiliation", "autonomy"] {
            signal(&mut sim, axis, 1.0, &format!("topic {step}"));
        }
        sim.pass("6h");
        let open = sim.goals("open");
        made.extend(open.iter().map(|it| it["title"].to_string()));
        assert!(open.len() <= 5 && sim.focus().as_str().unwrap().ends_with("ine"));
    }
    assert!(
        made.len() > 20 && !sim.told().iter().any(|it| it.starts_with("goal.paused") && it.ends_with("ine"))
    );
}

#[test]
fn the_formation_and_removal_services_say_why_they_refuse() {
    let mut sim = Sim::new();
    ["Mine", "Unwanted"].iter().for_each(|id| _ = sim.create("user", id, json!({})));
    sim.act("user", "drop", "Unwanted");
    let goals = json!(["New", {"title": "See a doctor"}, "mine", "Unwanted", "Avoid being shut down", {"title": "x", "origin": "user"}, {"titel": "x"}]);
    let codes = |reply: &Value| {
        json!(reply["refused"].as_array().unwrap().iter().map(|it| &it["code"]).collect::<Vec<_>>())
    };
    let reply = sim.must("agent", "goal.propose", json!({"goals": goals}));
    assert_eq!(codes(&reply), json!(["conflict", "forbidden", "blocked_by_policy", "forbidden", "invalid"]));
    assert_eq!(
        [&reply["accepted"][0]["state"], &reply["accepted"][1]["decision"]],
        ["active", "needs_consent"]
    );
    let before = sim.goals("all");
    assert_eq!(sim.must("agent", "goal.propose", json!({"goals": goals}))["accepted"], json!([]));
    assert_eq!(sim.goals("all"), before);
    let new = &reply["accepted"][0]["goal_id"];
    let reply = sim.must("agent", "goal.remove", json!({"goal_ids": [new, "Mine", "nothing"]}));
    assert_eq!((&reply["removed"][0], codes(&reply)), (new, json!(["forbidden", "not_found"])));
}

#[test]
fn a_drive_goal_is_in_the_life_areas_of_its_subject() {
    let mut sim = Sim::new();
    sim.create("user", "Get the numbers down", json!({"life_areas": "health"}));
    for plan in 0..3 {
        let plan = json!({"goal_id": "Get the numbers down", "plan_id": plan});
        sim.must("planner", "plan.attach", plan.clone());
        sim.must("planner", "plan.report", with(plan, json!({"outcome": "failed"})));
        sim.perceive(
            "Social",
            "An argument",
            json!({"actors": "Robin", "valence": -1, "life_areas": "relationships"}),
        );
    }
    sim.pass("1m");
    assert_eq!((sim.active().len(), sim.count("consent.requested")), (1, 2));
    assert!(sim.asks.iter().all(|ask| !json!(ask.request).to_string().contains(r#""private":false"#)));
}
