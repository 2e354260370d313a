use crate::sim::*;

fn two_task_slots() -> Sim {
    Sim::with(&[("arbiter.caps.tasks", "2")])
}

fn priority(value: f64) -> Value {
    json!({"priority": value})
}

#[test]
fn the_default_caps_hold() {
    let mut sim = Sim::new();
    for n in 0..9 {
        for horizon in ["theme", "project", "task"] {
            sim.create("agent", &format!("agent {horizon} {n}"), json!({"horizon": horizon}));
        }
        sim.create("system_maintenance", &format!("chore {n}"), json!({}));
    }
    let count =
        |sim: &mut Sim, prefix: &str| sim.active().iter().filter(|title| title.starts_with(prefix)).count();
    assert_eq!([count(&mut sim, "agent"), count(&mut sim, "chore")], [3, 2]);
    for n in 0..9 {
        for horizon in ["theme", "project", "task"] {
            sim.create("user", &format!("{horizon} {n}"), json!({"horizon": horizon, "priority": 0}));
        }
    }
    assert_eq!(["theme", "project", "task", "agent", "chore"].map(|it| count(&mut sim, it)), [3, 5, 7, 0, 2]);
}

#[test]
fn a_challenger_needs_a_margin_and_the_displaced_goal_returns() {
    let mut sim = two_task_slots();
    sim.create("user", "a", priority(0.5));
    sim.create("user", "b", priority(0.6));
    sim.create("user", "c", priority(0.7));
    assert_eq!((sim.active(), sim.focus()), (vec!["a".into(), "b".into()], json!("a")));
    sim.told();
    sim.must("user", "goal.update", json!({"goal_id": "c", "priority": 0.85}));
    assert_eq!(sim.events[1]["reason"], "the 2 slots for tasks are taken, and \"c\" comes first");
    assert_eq!(
        sim.told(),
        [
            "goal.updated c",
            "goal.paused a",
            "intention.released a",
            "goal.activated c",
            "intention.adopted c",
            "intention.focused c"
        ]
    );
    sim.act("user", "complete", "b");
    assert_eq!(sim.active(), ["a", "c"]);
}

#[test]
fn secondary_goals_leave_first_and_get_the_focus_last() {
    let mut sim = two_task_slots();
    sim.create("system_maintenance", "chore", priority(1.0));
    assert_eq!(sim.focus(), Value::Null);
    sim.create("agent", "keen", json!({"priority": 1, "due_at": START}));
    assert_eq!(sim.focus(), "keen");
    sim.create("user", "a", priority(0.0));
    assert_eq!(sim.focus(), "a");
    sim.create("user", "b", priority(0.0));
    assert_eq!([sim.state("keen"), sim.act("agent", "activate", "keen")], ["paused/arbiter", "limit"]);
    for id in ["keen", "a", "b"] {
        sim.told();
        sim.act("user", "complete", id);
    }
    assert_eq!(sim.told().last().unwrap(), "intention.focused -");
}

#[test]
fn what_the_user_activates_keeps_its_slot_for_a_day() {
    let mut sim = Sim::with(&[("arbiter.caps.tasks", "1")]);
    sim.create("user", "strong", priority(1.0));
    sim.create("user", "weak", priority(0.1));
    assert_eq!(
        [sim.act("planner", "activate", "weak"), sim.act("user", "activate", "weak")],
        ["limit", "ok"]
    );
    sim.pass("23h 59m");
    assert_eq!(sim.active(), ["weak"]);
    sim.pass("1m");
    assert_eq!(sim.active(), ["strong"]);
}

#[test]
fn an_alert_competes_as_primary_while_it_lasts() {
    let mut sim = two_task_slots();
    sim.create("user", "a", json!({}));
    sim.create("user", "b", json!({}));
    sim.perceive("RiskOrOpportunity", "Draught", json!({"risk_score": 0.79}));
    sim.perceive("RiskOrOpportunity", "Gas leak", json!({"risk_score": 0.8}));
    assert_eq!((sim.active(), sim.focus()), (vec!["Gas leak".into(), "a".into()], json!("Gas leak")));
    sim.pass("6h");
    assert_eq!(sim.active(), ["a", "b"]);
}

#[test]
fn a_nearing_deadline_wins_a_slot_with_no_traffic_and_then_all_is_quiet() {
    let mut sim = Sim::with(&[("arbiter.caps.tasks", "1"), ("arbiter.neglect.task_stalls", "90d")]);
    sim.create("user", "someday", json!({}));
    sim.create("user", "tax", json!({"due_at": "2027-02-03T09:00:00Z"}));
    sim.told();
    sim.pass("28d");
    assert_eq!(sim.told(), ["goal.updated someday"], "it is only found dormant");
    sim.pass("1d");
    assert_eq!(sim.active(), ["tax"]);
    sim.pass("2d");
    assert_eq!(sim.mind.state().head.wake_at, None);
}

#[test]
fn the_score_is_its_weighted_terms() {
    let mut sim = Sim::new();
    sim.create("user", "plain", json!({"priority": 0.5, "due_at": "2027-01-05T09:00:00Z"}));
    sim.create("user", "waits", json!({"blocked_by": "plain"}));
    // Half of the two days are left, a request's signal is 0.5, and it unblocks one goal.
    assert_eq!(
        ["priority", "urgency", "signals", "importance"].map(|name| sim.term("plain", name)),
        [0.5; 4]
    );
    assert_eq!(["feasibility", "load"].map(|name| sim.term("plain", name)), [1.0; 2]);
    sim.create("user", "vital", json!({"priority": 0.1, "life_areas": "Health"}));
    assert_eq!(
        sim.goal("vital")["arbiter_score"],
        sim.create("user", "floor", priority(0.8))["arbiter_score"]
    );
}

#[test]
fn load_takes_secondary_slots_until_it_fades() {
    let mut sim = Sim::new();
    for id in ["a", "b", "c"] {
        sim.create("agent", id, json!({}));
    }
    for _ in 0..5 {
        sim.perceive("SystemMaintenance", "Disk is filling", json!({}));
    }
    assert_eq!(sim.active(), ["Disk is filling", "a"]);
    sim.pass("90m");
    assert_eq!(sim.active(), ["Disk is filling", "a", "b", "c"]);
}

#[test]
fn conflicting_goals_are_never_active_together_and_hide_no_other() {
    let mut sim = two_task_slots();
    sim.create("user", "stay", priority(1.0));
    for n in 0..20 {
        let id = format!("go {n:02}");
        sim.create("user", &id, priority(0.9));
        sim.link(&id, "conflicts_with", "stay");
    }
    sim.create("user", "first", priority(0.2));
    sim.create("user", "second", priority(0.1));
    sim.act("user", "complete", "first");
    assert_eq!(sim.active(), ["second", "stay"]);
    sim.must("user", "goal.unlink", json!({"from": "stay", "relation": "conflicts_with", "to": "go 19"}));
    assert_eq!(sim.active(), ["go 19", "stay"]);
}

#[test]
fn only_so_many_secondary_goals_wait() {
    let mut sim = Sim::new();
    for n in 0..110 {
        sim.create("agent", &n.to_string(), priority(if n % 10 == 5 { 0.3 } else { 0.4 }));
    }
    assert_eq!(sim.goals("open").len(), 103);
    let dropped = sim.goals("dropped");
    assert!(dropped.len() == 7 && dropped.iter().all(|goal| goal["priority"] == 0.3), "{dropped:?}");
}
