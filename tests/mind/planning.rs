//! Claims, plans, predicates and follow-ups.

use crate::sim::*;

fn claim(sim: &mut Sim) -> (Value, Value) {
    let mut reply = sim.must("planner", "intention.claim", json!({"worker": "w", "lease_seconds": 60}));
    (reply["intention"]["goal_id"].take(), reply["token"].take())
}

fn set(sim: &mut Sim, facts: Value) -> Value {
    sim.command("world_model", "facts.set", json!({"facts": facts}))
}

#[test]
fn claims_go_to_work_in_order_of_tier() {
    let mut sim = Sim::new();
    sim.create("agent", "hobby", json!({"priority": 1}));
    sim.create("user", "theme", json!({"horizon": "theme"}));
    sim.create("user", "project", json!({"horizon": "project"}));
    sim.create("planner", "step", json!({"parent_goal_id": "project"}));
    for id in ["hobby", "theme", "project"] {
        assert_eq!(
            code(&sim.command("planner", "intention.claim", json!({"worker": "w", "goal_id": id}))),
            "conflict"
        );
    }
    assert_eq!([0; 3].map(|_| claim(&mut sim).0), [json!("step"), json!("hobby"), Value::Null]);
    sim.act("planner", "complete", "step");
    assert!(sim.told().contains(&"intention.updated project".into()));
    assert_eq!(claim(&mut sim).0, "project");
}

#[test]
fn a_lease_is_renewed_by_use_and_a_stale_token_is_refused() {
    let mut sim = Sim::new();
    sim.create("user", "g", json!({}));
    let (_, token) = claim(&mut sim);
    sim.pass("50s");
    sim.must("planner", "plan.attach", json!({"goal_id": "g", "plan_id": "p", "token": token}));
    sim.reload();
    sim.told();
    sim.pass("59s");
    assert_eq!(claim(&mut sim).0, Value::Null);
    sim.pass("1s");
    assert_eq!(sim.told(), ["goal.updated g", "intention.updated g"]);
    let (_, fresh) = claim(&mut sim);
    for (name, more) in [
        ("plan.attach", json!({"plan_id": "q"})),
        ("plan.report", json!({"plan_id": "p", "outcome": "failed"})),
        ("goal.update", json!({"progress": 0.5})),
        ("goal.complete", json!({})),
        ("intention.unclaim", json!({})),
    ] {
        assert_eq!(
            code(&sim.command("planner", name, with(json!({"goal_id": "g", "token": token}), more))),
            "conflict"
        );
    }
    sim.must("planner", "intention.unclaim", json!({"token": fresh}));
    let (_, paused) = claim(&mut sim);
    sim.act("user", "pause", "g");
    sim.act("user", "resume", "g");
    assert_eq!(
        code(&sim.command("planner", "goal.complete", json!({"goal_id": "g", "token": paused}))),
        "conflict"
    );
    let (_, last) = claim(&mut sim);
    for _ in 0..2 {
        sim.must("planner", "goal.complete", json!({"goal_id": "g", "token": last}));
    }
}

#[test]
fn outcomes_move_feasibility_once_each() {
    let mut sim = Sim::new();
    sim.create("user", "g", json!({}));
    let failed = json!({"goal_id": "g", "plan_id": "p", "outcome": "failed"});
    assert_eq!(code(&sim.command("planner", "plan.report", failed.clone())), "not_found");
    let long = "x".repeat(2000);
    sim.must(
        "planner",
        "plan.attach",
        json!({"goal_id": "g", "plan_id": "p", "summary": long, "execution_context": {"a": 1}}),
    );
    for _ in 0..2 {
        sim.must("planner", "plan.report", failed.clone());
    }
    assert_eq!(sim.term("g", "feasibility"), 0.5);
    let got = sim.query("goal.get", json!({"goal_id": "g"}));
    assert_eq!(
        (&got["plans"][0]["outcome"], &got["history"][2]["plan"]["summary"]),
        (&json!("failed"), &json!(long))
    );
    let intention = sim.query("intention.focus", json!({}))["intention"].take();
    assert_eq!(
        json!([intention["last_planned_at"], intention["execution_context"]]),
        json!([START, {"a": 1}])
    );
    let costly = json!({"goal_id": "g", "plan_id": "q", "summary": "Pay $9000 for express delivery"});
    assert_eq!(code(&sim.command("planner", "plan.attach", costly)), "blocked_by_policy");
}

#[test]
fn facts_close_goals_and_are_the_evidence() {
    let mut sim = Sim::new();
    let ends = json!({"success_when": ".case.decision == \"approved\"", "failure_when": ".case.decision != \"approved\" and .case.final"});
    sim.create("user", "permit", ends);
    sim.create("user", "build", json!({"blocked_by": "permit", "success_when": ".built"}));
    sim.create("user", "unknown", json!({"failure_when": ".status != \"open\" or .stock < 1"}));
    set(&mut sim, json!({"built": true, "case": {"decision": "pending", "id": 7}}));
    sim.reload();
    assert_eq!(sim.active(), ["permit", "unknown"]);
    assert_eq!(
        set(&mut sim, json!({"case": {"decision": "approved"}}))["closed"],
        json!(["permit", "build"])
    );
    let history = sim.query("goal.get", json!({"goal_id": "permit"}))["history"].take();
    assert_eq!(
        history.as_array().unwrap().last().unwrap()["evidence"],
        json!({"facts": {"case": {"decision": "approved", "id": 7}}})
    );
    sim.act("user", "reopen", "build");
    assert_eq!(sim.state("build"), "active");
    sim.perceive("StateChange", "Sold out", json!({"facts": {"status": "open", "stock": 0}}));
    assert_eq!(sim.state("unknown"), "dropped");
    assert_eq!(sim.create("agent", "already", json!({"success_when": ".built"}))["state"], "completed");
    assert_eq!(
        code(&sim.command("planner", "goal.update", json!({"goal_id": "build", "failure_when": "true"}))),
        "forbidden"
    );
    assert_eq!(
        sim.command("user", "goal.create", json!({"title": "t", "success_when": "halt"}))["error"]["field"],
        "success_when"
    );

    sim.create("user", "daily", json!({"success_when": ".built", "recurrence": "daily"}));
    sim.pass("2d");
    assert_eq!(sim.active(), ["build", "daily"]);
}

#[test]
fn facts_and_predicates_are_bounded() {
    let mut sim = Sim::with(&[("limits.fact_values", "10"), ("limits.predicate_steps", "5")]);
    assert_eq!(code(&set(&mut sim, json!({"a": vec![0; 10]}))), "limit");
    let create = |sim: &mut Sim, id: u8, text| {
        code(&sim.command("user", "goal.create", json!({"title": "t", "goal_id": id, "success_when": text})))
            .to_owned()
    };
    assert_eq!([1, 2].map(|id| create(&mut sim, id, ".a | any(.b)")), ["ok", "limit"]);
    assert_eq!(create(&mut sim, 3, ".a == 1 and .b == 2"), "ok");
}

#[test]
fn facts_pass_the_gate() {
    let mut sim = Sim::new();
    let reading = json!({"blood_pressure": 150});
    for _ in 0..2 {
        assert_eq!(code(&set(&mut sim, reading.clone())), "needs_consent");
        assert_eq!((sim.count("consent.requested"), sim.list("consent.list", "pending").len()), (1, 1));
    }
    for _ in 0..3 {
        sim.perceive("StateChange", "A reading", json!({"facts": reading}));
    }
    assert_eq!((sim.told().len(), sim.query("facts.get", json!({}))["facts"].take()), (1, json!({})));
    let scope = sim.query("consent.list", json!({}))["pending"][0]["consent_scope"].take();
    sim.must("user", "consent.record", json!({"consent_scope": scope, "decision": "granted"}));
    assert_eq!(code(&set(&mut sim, reading)), "ok");
    assert_eq!(sim.query("consent.list", json!({}))["pending"], json!([]));
}

#[test]
fn a_follow_up_is_the_goal_of_whoever_named_it() {
    let mut sim = Sim::new();
    sim.create("user", "g", json!({"follow_ups": [{"title": "Thank them", "after": "1d"}]}));
    assert_eq!(
        code(&sim.command("agent", "goal.update", json!({"goal_id": "g", "follow_ups": []}))),
        "forbidden"
    );
    for _ in 0..2 {
        sim.must(
            "planner",
            "goal.complete",
            json!({"goal_id": "g", "follow_ups": ["Reflect", "Copy myself"]}),
        );
    }
    let all: Vec<_> = sim
        .goals("all")
        .iter()
        .map(|it| format!("{} {} {}", it["title"], it["origin"], it["state"]).replace('"', ""))
        .collect();
    assert_eq!(
        all,
        [
            "g user completed",
            "Thank them user proposed",
            "Reflect agent_self active",
            "Copy myself agent_self dropped"
        ]
    );
}

#[test]
fn two_schedules_under_one_title_are_two_series() {
    let mut sim = Sim::new();
    for at in ["08:00", "20:00", "20:00"] {
        sim.perceive("UserIntent", "Feed the cat", json!({"recurrence": {"every": "day", "at": at}}));
    }
    let starts: Vec<_> = sim.goals("open").iter().map(|it| it["starts_at"].clone()).collect();
    assert_eq!(starts, ["2027-01-05T08:00:00Z", "2027-01-04T20:00:00Z"]);
    let weekly =
        json!({"starts_at": "2027-02-01", "recurrence": {"every": "week", "on": "sun", "at": "18:00"}});
    assert_eq!(sim.create("user", "bins", weekly)["starts_at"], "2027-02-07T18:00:00Z");
}

#[test]
fn a_missing_fact_closes_nothing_however_deep_it_is() {
    let mut sim = Sim::new();
    let predicates = [
        r#".case.status != "open""#,
        r#".case | .status != "open""#,
        r#".case.status != "open" or .case.id < 0"#,
        ".case.items | length == 0",
        ".case.open | not",
        ".case.paid == .case.owed",
        ".case.items[0].late | not",
    ];
    for predicate in predicates {
        sim.create("user", predicate, json!({"failure_when": predicate}));
    }
    assert_eq!(set(&mut sim, json!({"case": {"id": 7}}))["closed"], json!([]));
    let known = json!({"status": "shut", "items": [], "open": false, "paid": 3, "owed": 3});
    assert_eq!(set(&mut sim, json!({"case": known}))["closed"], json!(predicates[..6]));
}

#[test]
fn a_percepts_facts_ask_for_consent_too() {
    let mut sim = Sim::new();
    sim.perceive("StateChange", "A letter", json!({"facts": {"home_address": "1 Elm Road"}}));
    assert_eq!(sim.count("consent.requested"), 1);
    assert_eq!(sim.list("consent.list", "pending")[0]["consent_scope"]["life_areas"], json!(["privacy"]));
}
