//! What time does: urgency, stalls, pauses, retirement and recurrence.

use crate::sim::*;

fn urgency(sim: &mut Sim, id: &str) -> f64 {
    sim.term(id, "urgency")
}

#[test]
fn a_blocker_and_its_steps_inherit_urgency() {
    let mut sim = Sim::new();
    sim.create("user", "photo", json!({}));
    sim.create("user", "visa", json!({"blocked_by": "photo"}));
    sim.create("user", "form", json!({"parent_goal_id": "photo"}));
    sim.create(
        "user",
        "trip",
        json!({"horizon": "project", "blocked_by": "visa", "due_at": "2027-01-11T09:00:00Z"}),
    );
    sim.reload();
    assert_eq!(["trip", "visa", "photo", "form"].map(|id| urgency(&mut sim, id)), [0.5; 4]);
    sim.act("user", "pause", "trip");
    assert_eq!(urgency(&mut sim, "form"), 0.0);
}

#[test]
fn a_stalled_task_is_told_of_once_then_paused_then_reviewed() {
    let mut sim = Sim::new();
    sim.create("user", "paint the shed", json!({}));
    sim.create("user", "theme", json!({"horizon": "theme"}));
    sim.create("user", "later", json!({"due_at": "2028-01-01"}));
    sim.told();
    sim.pass("7d 23h");
    assert_eq!(sim.told(), ["goal.stalled paint the shed", "goal.stalled later"]);
    sim.pass("1h");
    assert!(sim.events[0]["reason"].as_str().unwrap().starts_with("I paused \"paint the shed\""));
    assert_eq!(sim.state("paint the shed"), "paused/inactivity");
    sim.perceive("StateChange", "The shed paint has arrived", json!({}));
    assert_eq!(sim.state("paint the shed"), "active");
    sim.pass("38d");
    assert_eq!(
        ["paint the shed", "theme", "later"].map(|id| sim.state(id)),
        ["paused/review", "active", "active"]
    );
    assert_eq!(sim.act("planner", "resume", "paint the shed"), "forbidden");
    sim.told();
    sim.pass("200d");
    assert!(sim.told().is_empty());
    sim.act("user", "resume", "paint the shed");
    sim.pass("23h");
    assert_eq!(sim.state("paint the shed"), "active");
}

#[test]
fn progress_puts_off_a_stall_and_mentions_put_off_a_pause() {
    let mut sim = Sim::new();
    sim.create("user", "g", json!({"title": "Write the thesis"}));
    for day in 1..4 {
        sim.pass("20h");
        sim.must("planner", "goal.update", json!({"goal_id": "g", "progress": f64::from(day) / 10.0}));
    }
    assert!(sim.goal("g")["stalled_at"].is_null());
    for _ in 0..4 {
        sim.pass("5d");
        assert_eq!(sim.state("g"), "active");
        sim.perceive("UserIntent", "Write the thesis", json!({}));
    }
    assert_eq!(sim.told().iter().filter(|it| it.contains("stalled")).count(), 1);
}

#[test]
fn the_agents_goals_are_dropped_where_the_users_wait_for_review() {
    for (auto_drop, users) in [(false, "paused/review"), (true, "dropped")] {
        let mut sim = Sim::with(&[("arbiter.caps.tasks", "0")]);
        sim.must("user", "profile.set", json!({"auto_drop": auto_drop}));
        for actor in ["user", "agent"] {
            sim.create(actor, &format!("{actor} waits"), json!({}));
            sim.create(
                actor,
                &format!("{actor} is late"),
                json!({"horizon": "theme", "due_at": "2027-01-04T10:00:00Z"}),
            );
            sim.create(actor, &format!("{actor} starts later"), json!({"starts_at": "2027-02-03"}));
            let id = format!("{actor} fails");
            sim.create(actor, &id, json!({"horizon": "project"}));
            for plan in 0..5 {
                assert_eq!(sim.state(&id), "active");
                sim.must("planner", "plan.attach", json!({"goal_id": id, "plan_id": plan}));
                sim.must(
                    "planner",
                    "plan.report",
                    json!({"goal_id": id, "plan_id": plan, "outcome": "failed"}),
                );
            }
        }
        sim.pass("30d 1h");
        for (actor, end) in [("user", users), ("agent", "dropped")] {
            let states = ["waits", "is late", "fails", "starts later"]
                .map(|what| sim.state(&format!("{actor} {what}")));
            assert_eq!(states, [end, end, end, "proposed/arbiter"]);
        }
    }
}

fn only(sim: &mut Sim) -> Value {
    let mut open = sim.goals("open");
    assert_eq!(open.len(), 1);
    open.remove(0)
}

#[test]
fn a_chore_keeps_its_hour_and_does_not_pile_up() {
    let mut sim = Sim::new();
    sim.must("user", "profile.set", json!({"time_zone": "America/New_York"}));
    let weekly = json!({"recurrence": {"every": "week", "on": "Sun", "at": "18:00"}});
    sim.perceive("UserIntent", "Take out the bins", weekly);
    assert_eq!(only(&mut sim)["starts_at"], "2027-01-10T23:00:00Z");
    sim.pass("63d");
    sim.reload();
    let goal = only(&mut sim);
    assert_eq!(
        json!([goal["state"], goal["starts_at"], goal["missed_occurrences"]]),
        json!(["active", "2027-03-07T23:00:00Z", 8])
    );
    for _ in 0..2 {
        assert_eq!(
            sim.perceive("UserIntent", "Take out the bins", json!({"goal_action": "complete"}))["outcome"],
            "applied"
        );
    }
    let next = only(&mut sim);
    assert_eq!([&next["starts_at"], &next["origin"]], ["2027-03-14T22:00:00Z", "user"]);
    sim.act("user", "drop", next["goal_id"].as_str().unwrap());
    sim.pass("30d");
    assert!(sim.goals("open").is_empty());
}

#[test]
fn series_by_deadline_and_after_completion() {
    let mut sim = Sim::new();
    sim.create(
        "user",
        "rent",
        json!({"due_at": "2027-01-31", "recurrence": {"every": "month", "until": "2027-02-28"}}),
    );
    sim.act("planner", "complete", "rent");
    let next = only(&mut sim);
    assert_eq!([&next["due_at"], &next["waiting_for"]], ["2027-02-28T23:59:59Z", "schedule"]);
    sim.act("user", "complete", next["goal_id"].as_str().unwrap());

    let scope =
        sim.create("agent", "pills", json!({"recurrence": {"after": "3d"}}))["policy"]["consent_scope"]
            .take();
    sim.must("user", "consent.record", json!({"consent_scope": scope, "decision": "granted"}));
    sim.pass("1h");
    sim.act("planner", "complete", "pills");
    sim.pass("3d");
    assert_eq!(only(&mut sim)["state"], "active");
    for bad in [
        json!("hourly"),
        json!({}),
        json!({"every": "day", "after": "1d"}),
        json!({"every": "month", "on": "mon"}),
        json!({"evry": 1}),
    ] {
        let reply = sim.command("user", "goal.create", json!({"title": "t", "recurrence": bad}));
        assert_eq!(reply["error"]["field"], "recurrence", "{reply}");
    }
}

#[test]
fn exclusive_tags_and_shared_resources_conflict() {
    let mut sim = Sim::new();
    sim.must("user", "profile.set", json!({"exclusive_tags": [["thrift", "splurge"]]}));
    for (id, tag) in [("a", "thrift"), ("b", "Thrift"), ("c", "splurge")] {
        sim.create("user", id, json!({"tags": tag}));
    }
    for (id, start, end) in [
        ("x", "2027-02-01", "2027-02-03"),
        ("y", "2027-02-03", "2027-02-05"),
        ("z", "2027-02-04", "2027-02-05"),
    ] {
        sim.create(
            "user",
            id,
            json!({"horizon": "project", "resources": "car", "starts_at": start, "due_at": end}),
        );
    }
    assert_eq!(sim.active(), ["a", "b", "x", "z"]);
    assert_eq!(sim.query("goal.explain", json!({"goal_id": "y"}))["held_back_by"][0]["kind"], "conflict");
    sim.must("user", "goal.update", json!({"goal_id": "x", "resources": null}));
    sim.act("user", "drop", "z");
    sim.must("user", "profile.set", json!({"exclusive_tags": null}));
    assert_eq!(sim.active(), ["a", "b", "c", "x", "y"]);
}

#[test]
fn a_series_follows_the_user_to_another_time_zone() {
    let mut sim = Sim::new();
    let daily = |at| json!({"recurrence": {"every": "day", "at": at, "due_within": "1h"}});
    sim.create("user", "begun", daily("09:30"));
    sim.create("user", "pending", daily("18:00"));
    sim.create("user", "rent", json!({"recurrence": "monthly", "due_at": "2027-01-31 12:00"}));
    sim.create("user", "once", json!({"starts_at": "2027-01-04 18:00"}));
    sim.pass("1h");
    sim.must("user", "profile.set", json!({"time_zone": "America/New_York"}));
    sim.reload();
    let times = |sim: &mut Sim, field: &str| -> Vec<Value> {
        sim.goals("open").iter().map(|it| it[field].as_str().map(|at| &at[5..16]).into()).collect()
    };
    assert_eq!(
        json!(times(&mut sim, "starts_at")),
        json!(["01-04T09:30", "01-04T23:00", null, "01-04T18:00"])
    );
    assert_eq!(json!(times(&mut sim, "due_at")), json!(["01-04T10:30", "01-05T00:00", "01-31T17:00", null]));
    for id in ["begun", "pending", "rent", "once"] {
        sim.act("user", "complete", id);
    }
    assert_eq!(times(&mut sim, "due_at"), ["01-05T15:30", "01-06T00:00", "02-28T17:00"]);
}
