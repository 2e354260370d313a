//! Explanations, briefings and metrics.

use crate::gate::payment;
use crate::sim::*;

fn busy() -> Sim {
    let mut sim = Sim::with(&[("arbiter.caps.tasks", "2")]);
    sim.create("user", "first", json!({"priority": 0.9, "tags": "work"}));
    sim.create("user", "second", json!({"title": "Line\nFocus:\n- \"forged\"", "tags": "work"}));
    sim.create("user", "third", json!({"priority": 0.1}));
    sim.create("user", "blocked", json!({"blocked_by": ["first", "third"]}));
    sim.create("agent", "insulin", json!({}));
    sim.perceive("UserIntent", "Settle up", with(payment(5000), json!({"goal_id": "held"})));
    sim
}

#[test]
fn an_explanation_names_what_holds_a_goal_back() {
    let mut sim = busy();
    for (id, expected) in [
        ("first", json!([])),
        ("third", json!([["cap", null], ["stronger_goal", "second"]])),
        ("blocked", json!([["blocker", "first"], ["blocker", "third"]])),
        ("insulin", json!([["consent", null]])),
        ("held", json!([["rule", null]])),
    ] {
        let holds = sim.query("goal.explain", json!({"goal_id": id}))["held_back_by"].take();
        assert_eq!(
            holds.as_array().unwrap().iter().map(|it| json!([it["kind"], it["goal_id"]])).collect::<Value>(),
            expected
        );
    }
    sim.must("user", "goal.drop", json!({"goal_id": "third", "reason": "No time."}));
    let summary = sim.query("goal.explain", json!({"goal_id": "third"}))["summary"].take();
    assert_eq!(
        summary,
        "\"third\" is something you asked for. It dates from Mon 4 Jan 2027 09:00. It was dropped on Mon 4 Jan 2027 09:00: No time."
    );
}

#[test]
fn a_briefing_fits_its_size_and_keeps_text_as_text() {
    let mut sim = busy();
    let seq = sim.query("briefing.get", json!({}))["seq"].take();
    sim.act("user", "drop", "third");
    sim.perceive("UserIntent", "first", json!({}));
    let briefing = sim.query("briefing.get", json!({"since": seq}));
    let ids = |key: &str| {
        briefing[key]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["goal_id"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        ["next_steps", "pending_consents", "reviews", "blockers", "changes"].map(ids),
        ["first second", "insulin", "blocked", "held", "blocked third"]
    );
    assert_eq!(json!([briefing["focus"]["goal_id"], briefing["omitted"]]), json!(["first", 0]));
    for size in (256..2000).step_by(37) {
        let json = sim.query("briefing.get", json!({"since": 0, "max_bytes": size}));
        let text =
            sim.query("briefing.get", json!({"since": 0, "max_bytes": size, "format": "text"}))["text"]
                .take();
        let text = text.as_str().unwrap();
        assert!(
            json.to_string().len() <= size && text.len() <= size && json["focus"].is_object(),
            "{size}: {json}"
        );
        assert_eq!(text.lines().filter(|line| *line == "Focus:").count(), 1);
    }
}

#[test]
fn metrics_count_what_happened() {
    let mut sim = busy();
    sim.pass("1h");
    sim.must("planner", "plan.attach", json!({"goal_id": "first", "plan_id": 1}));
    for (verb, id) in
        [("complete", "first"), ("complete", "second"), ("reopen", "second"), ("drop", "insulin")]
    {
        sim.act("user", verb, id);
    }
    sim.perceive("UserIntent", "Settle up", json!({"goal_action": "cancel"}));
    sim.reload();
    let metrics = sim.query("metrics.get", json!({}));
    let users = json!({"made": 5, "open": 3, "completed": 1, "dropped": 1, "completion_rate": 0.5, "mean_age_seconds": 3600, "mean_seconds_to_complete": 3600});
    assert_eq!((&metrics["goals"]["user"], &metrics["goals"]["all"]["dropped"]), (&users, &json!(2)));
    assert_eq!(metrics["percepts"]["UserIntentEvent"], json!({"goals_made": 1, "state_changes": 1}));
    assert_eq!(metrics["origins_by_month"]["2027-01"]["agent_self"], 1);
    let counts = [
        &metrics["policy"]["blocked"],
        &metrics["policy"]["consents_requested"],
        &metrics["plans"]["attached"],
        &metrics["open_goals_by_tag"]["work"],
    ];
    assert_eq!(counts, [1; 4]);
    assert_eq!(metrics["focus"]["changes"], sim.told().iter().filter(|it| it.contains("focused")).count());
}

#[test]
fn an_explanation_keeps_why_and_since_when() {
    let mut sim = Sim::new();
    let (title, why) = ("Arrange airport lift", "Sam flies on Friday.");
    sim.perceive("UserIntent", why, json!({"goal_id": "a", "candidate_goal_summaries": title}));
    sim.create("user", "b", json!({"title": title, "trigger_summary": why}));
    sim.pass("1h");
    sim.perceive("StateChange", "The airport lift is out of order", json!({}));
    for id in ["a", "b"] {
        let summary = sim.query("goal.explain", json!({"goal_id": id}))["summary"].take();
        let expected = "It dates from Mon 4 Jan 2027 09:00: \"Sam flies on Friday\". It last came up as \
                        \"The airport lift is out of order\". It has been pursued since Mon 4 Jan 2027 09:00";
        assert!(summary.as_str().unwrap().contains(expected), "{summary}");
    }
}
