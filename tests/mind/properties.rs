//! Random commands, percepts and time, checked after every step against what callers can see.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::sim::*;

const CAPS: [(&str, usize); 4] = [("theme", 1), ("project", 2), ("task", 3), ("maintenance", 1)];

/// Does something at random, and returns the reply if there is one.
fn act(sim: &mut Sim, random: &mut Rng, pinned: &mut BTreeSet<String>) -> Value {
    let (a, b) = (random.u8(..14), random.u8(..14));
    let actor = pick(random, "user user operator planner agent curiosity_engine system_maintenance");
    let later = (sim.now + span(pick(random, "1h 5h 2d"))).to_string();
    let mut fields = match random.u8(..10) {
        0 => json!({"parent_goal_id": b}),
        1 => json!({"blocked_by": [b]}),
        2 => json!({"due_at": later}),
        3 => json!({"starts_at": later}),
        4 => json!({"horizon": pick(random, "theme project task")}),
        5 => json!({"progress": random.f64()}),
        6 => json!({"resources": pick(random, "car oven")}),
        7 => json!({"recurrence": "daily", "success_when": ".n == 1"}),
        _ => json!({"priority": random.f64()}),
    };
    fields["goal_id"] = a.into();
    match random.u8(..21) {
        0..3 => sim.command(actor, "goal.create", with(fields, json!({"title": format!("goal {a}")}))),
        3..5 => sim.command(actor, "goal.update", fields),
        5 => sim.command(actor, "goal.pause", json!({"goal_id": a, "until": random.bool().then_some(later)})),
        6..10 => {
            let verb = pick(random, "activate resume resume complete drop reopen reopen reopen");
            if ["activate", "resume"].contains(&verb) && ["user", "operator"].contains(&actor) {
                pinned.extend(sim.goal(&a.to_string())["goal_id"].as_str().map(str::to_owned));
            }
            sim.command(actor, &format!("goal.{verb}"), json!({"goal_id": a}))
        }
        10..13 => {
            let relation = pick(random, "decomposes_into decomposes_into blocks enables conflicts_with");
            let name = pick(random, "goal.link goal.link goal.unlink");
            sim.command(actor, name, json!({"from": a, "relation": relation, "to": b}))
        }
        13..15 => {
            let kind = pick(random, "UserIntent Pattern RiskOrOpportunity CuriositySignal Social");
            let action = pick(random, "propose propose propose pause resume complete cancel");
            pinned.extend((kind == "UserIntent" && action == "resume").then(|| a.to_string()));
            sim.perceive(
                kind,
                &format!("goal {a}"),
                json!({"goal_action": action, "risk_score": random.f64()}),
            )
        }
        15 => sim.command(actor, "intention.claim", json!({"worker": a})),
        17 => sim.command(actor, "goal.merge", json!({"goal_id": a, "into": b})),
        18 => sim.command(actor, "goal.unmerge", json!({"goal_id": a})),
        16 => sim.command(actor, "facts.set", json!({"facts": {"n": a % 3}})),
        _ => {
            sim.pass(pick(random, "1m 3h 1d 9d"));
            Value::Null
        }
    }
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

fn lane(goal: &Value) -> &str {
    if goal["tier"] == "maintenance" { "maintenance" } else { text(goal, "horizon") }
}

/// `pinned` are the goals that the user or an operator has ever put into a slot.
fn check(goals: &[Value], edges: &[Value], pinned: &BTreeSet<String>) {
    let by_id: BTreeMap<_, _> = goals.iter().map(|goal| (text(goal, "goal_id"), goal)).collect();
    let pairs = |relation: &'static str| {
        let edges = edges.iter().filter(move |edge| edge["relation"] == relation);
        edges.map(|edge| (by_id[text(edge, "from")], by_id[text(edge, "to")]))
    };
    let is_active = |goal: &Value| goal["state"] == "active";
    let active: Vec<&Value> = goals.iter().filter(|goal| is_active(goal)).collect();
    let secondary = active.iter().filter(|goal| goal["tier"] == "secondary").count();
    assert!(secondary <= 2);

    let focus: Vec<_> = goals.iter().filter(|goal| goal["is_primary_focus"] == true).collect();
    let best_tier = active.iter().map(|goal| text(goal, "tier")).filter(|tier| *tier != "maintenance").min();
    assert_eq!(focus.iter().map(|goal| text(goal, "tier")).collect::<Vec<_>>(), Vec::from_iter(best_tier));

    assert!(pairs("blocks").all(|(_, blocked)| !is_active(blocked)));
    assert!(pairs("conflicts_with").all(|(a, b)| !is_active(a) || !is_active(b)));
    let share = |a: &Value, b: &Value| {
        let before =
            |a: &Value, b: &Value| a["due_at"].is_string() && text(a, "due_at") <= text(b, "starts_at");
        let are_kin = pairs("decomposes_into").any(|pair| pair == (a, b) || pair == (b, a));
        a != b
            && a["resources"].is_array()
            && a["resources"] == b["resources"]
            && !before(a, b)
            && !before(b, a)
            && !are_kin
    };
    assert!(active.iter().all(|a| active.iter().all(|b| !share(a, b))));
    assert!(goals.iter().all(|goal| goal["claim"].is_null() || is_active(goal)));
    for (parent, child) in pairs("decomposes_into") {
        let cause = text(&parent["pause"], "cause");
        assert!(!["caller", "parent", "review"].contains(&cause) || child["state"] == "paused", "{child}");
        assert!(parent["origin"] != "user" || child["origin"] == "user");
    }

    assert_no_deadlock(goals, edges);

    for (name, cap) in CAPS {
        let seated = active.iter().filter(|goal| lane(goal) == name).count();
        assert!(seated <= cap);
        let waits = |goal: &&Value| goal["waiting_for"] == "arbiter" || goal["pause"]["cause"] == "arbiter";
        for goal in goals.iter().filter(waits).filter(|goal| lane(goal) == name) {
            let opposed = pairs("conflicts_with")
                .any(|(a, b)| a == goal && is_active(b) || b == goal && is_active(a))
                || active.iter().any(|other| share(goal, other));
            let capped = goal["tier"] == "secondary" && secondary == 2;
            assert!(seated == cap || opposed || capped, "a slot is free for {goal}");
            let is_displaced = goal["tier"] == "primary"
                && active.iter().any(|it| {
                    lane(it) == name && it["tier"] == "secondary" && !pinned.contains(text(it, "goal_id"))
                });
            assert!(opposed || !is_displaced, "a secondary goal keeps out {goal}");
        }
    }
}

/// Goals can be finished one by one: nothing waits for itself.
pub fn assert_no_deadlock(goals: &[Value], edges: &[Value]) {
    let (mut started, mut done) = (BTreeSet::new(), BTreeSet::new());
    for _ in 0..2 * goals.len() {
        for id in goals.iter().map(|goal| text(goal, "goal_id")) {
            let ends = |relation: &'static str, here: &'static str, there: &'static str| {
                edges
                    .iter()
                    .filter(move |it| it["relation"] == relation && it[here] == id)
                    .map(move |it| text(it, there))
            };
            if ends("blocks", "to", "from").all(|it| done.contains(it))
                && ends("decomposes_into", "to", "from").all(|it| started.contains(it))
            {
                started.insert(id);
            }
            if started.contains(id) && ends("decomposes_into", "from", "to").all(|it| done.contains(it)) {
                done.insert(id);
            }
        }
        if done.len() == goals.len() {
            return;
        }
    }
    assert!(goals.is_empty(), "a deadlock");
}

fn check_agreement(sim: &mut Sim, goal: &Value) {
    let explained = sim.query("goal.explain", json!({"goal_id": goal["goal_id"]}));
    assert!(explained["goal"] == *goal && sim.goal(text(goal, "goal_id")) == *goal);
    let sum: f64 =
        explained["terms"].as_array().unwrap().iter().map(|it| it["contribution"].as_f64().unwrap()).sum();
    assert!((sum - goal["arbiter_score"].as_f64().unwrap()).abs() < 1e-9, "{explained}");
    assert_eq!(explained["held_back_by"] == json!([]), goal["state"] == "active", "{explained}");
}

/// Has the arbiter rank and seat all goals again, by a change to the profile that bears on none.
fn arbitrate(sim: &mut Sim, random: &mut Rng) {
    sim.must("user", "profile.set", json!({"priorities": {"unused": random.f64()}}));
}

#[test]
fn the_rules_hold_whatever_happens() {
    let mut refused = 0;
    for seed in 0..12 {
        println!("seed {seed}");
        let caps = [
            ("themes", "1"),
            ("projects", "2"),
            ("tasks", "3"),
            ("maintenance", "1"),
            ("secondary", "2"),
            ("secondary_waiting", "4"),
        ];
        let keys = caps.map(|(cap, _)| format!("arbiter.caps.{cap}"));
        let mut sim =
            Sim::with(&keys.iter().zip(caps).map(|(key, (_, n))| (key.as_str(), n)).collect::<Vec<_>>());
        let mut random = Rng::with_seed(seed);
        // What a planner knows from the events alone.
        let (mut intentions, mut focus, mut revisions) = (BTreeSet::new(), Value::Null, BTreeMap::new());
        let (mut goals, mut pinned) = (Vec::new(), BTreeSet::new());
        for step in 0..250 {
            let (reply, is_thorough) = (act(&mut sim, &mut random, &mut pinned), step % 5 == 0);
            if is_thorough && code(&reply) == "ok" {
                arbitrate(&mut sim, &mut random);
                let told = sim.events.len();
                arbitrate(&mut sim, &mut random);
                assert_eq!(sim.events.len(), told, "the arbiter had not settled");
                sim.goals("open").iter().for_each(|goal| check_agreement(&mut sim, goal));
            }

            let before = std::mem::replace(&mut goals, sim.goals("open"));
            if code(&reply) != "ok" {
                refused += 1;
                assert_eq!((&before, sim.events.len()), (&goals, 0), "{reply}");
            }
            for mut event in std::mem::take(&mut sim.events) {
                let id = text(&event["intention"], "goal_id").to_owned();
                match text(&event, "type") {
                    "intention.adopted" => assert!(intentions.insert(id)),
                    "intention.released" => assert!(intentions.remove(&id)),
                    "intention.updated" => assert!(intentions.contains(&id)),
                    "intention.focused" => focus = event["intention"]["goal_id"].take(),
                    name if !name.starts_with("goal.") => {}
                    _ => {
                        let revision =
                            revisions.entry(text(&event["goal"], "goal_id").to_owned()).or_insert(0);
                        *revision += 1;
                        assert_eq!(event["goal"]["revision"], *revision);
                    }
                }
            }
            let active = goals.iter().filter(|goal| goal["state"] == "active");
            assert_eq!(intentions, active.map(|goal| text(goal, "goal_id").to_owned()).collect());
            assert_eq!(focus, sim.query("intention.focus", json!({}))["intention"]["goal_id"]);
            check(&goals, sim.query("goal.graph", json!({}))["edges"].as_array().unwrap(), &pinned);
            if step % 40 == 0 {
                sim.reload();
            }
        }
    }
    assert!((300..2000).contains(&refused), "{refused} of 3000 were refused, which tests too little");
}
