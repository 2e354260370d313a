//! Attention, questions and relevance.

use crate::sim::*;

fn puzzle(sim: &mut Sim, summary: &str) {
    sim.perceive("StateChange", summary, json!({"salience_score": 0.9}));
}

#[test]
fn a_cycle_runs_at_most_once_a_second_and_admits_seven_above_the_floor() {
    let mut sim = Sim::new();
    sim.perceive("StateChange", "Nothing much", json!({}));
    for n in 0..10 {
        sim.perceive(
            "Social",
            "News",
            json!({"urgency_score": 1, "salience_score": 0.5 + f64::from(n) / 20.0}),
        );
    }
    assert_eq!(sim.list("attention.get", "cycles").len(), 1);
    sim.pass("1d");
    let cycles = sim.list("attention.get", "cycles");
    let admitted = |cycle: &Value| {
        cycle["candidates"].as_array().unwrap().iter().filter(|it| it["admitted"] == true).count()
    };
    assert_eq!(cycles.iter().map(admitted).collect::<Vec<_>>(), [7, 0]);
    assert_eq!(
        (&cycles[0]["at"], &cycles[1]["effective_weights"]["urgency"]),
        (&json!("2027-01-04T09:00:01Z"), &json!(1.2))
    );
    for _ in 0..30 {
        sim.perceive("Social", "News", json!({}));
        sim.pass("1s");
    }
    let cycles = sim.list("attention.get", "cycles");
    assert_eq!((cycles.len(), &cycles[0]["number"], &cycles[19]["number"]), (20, &json!(32), &json!(13)));
}

#[test]
fn an_unexplained_observation_is_investigated_once_until_answered_or_stale() {
    let mut sim = Sim::new();
    sim.create("user", "Paint the fence", json!({}));
    for summary in [
        "The fence fell over",
        "A light blinks in the cellar",
        "a light blinks in the cellar!",
        "Ants swarm",
        "My migraine is back",
    ] {
        puzzle(&mut sim, summary);
        sim.pass("1m");
    }
    assert_eq!(
        sim.active(),
        ["Investigate: A light blinks in the cellar", "Investigate: Ants swarm", "Paint the fence"]
    );
    assert_eq!((sim.count("question.raised"), sim.count("consent.requested")), (3, 1));
    sim.must("agent", "question.answer", json!({"question_id": "q1", "answer": "It is the router"}));
    sim.reload();
    sim.pass("3d");
    puzzle(&mut sim, "Ants swarm");
    let states: Vec<_> = sim.goals("all").iter().map(|it| it["state"].clone()).collect();
    assert_eq!(states, ["active", "completed", "dropped", "dropped"]);
    let counts = sim.query("metrics.get", json!({}))["curiosity"].take();
    assert_eq!(
        ["raised", "admitted", "answered", "stale"].map(|it| counts[format!("questions_{it}")].clone()),
        [3, 3, 1, 2]
    );
}

#[test]
fn no_question_is_raised_where_curiosity_is_not_welcome() {
    let mut sim = Sim::new();
    sim.must("user", "profile.set", json!({"curiosity_domains": ["music"]}));
    ["Ants swarm", "The music stopped"].into_iter().for_each(|summary| puzzle(&mut sim, summary));
    sim.pass("1s");
    assert_eq!(
        (sim.active(), sim.count("question.raised")),
        (vec!["Investigate: The music stopped".to_owned()], 1)
    );
}

#[test]
fn relevance_falls_with_overlap_priority_and_distance() {
    let mut sim = Sim::new();
    let scores = |sim: &mut Sim, key: &str, items: &[&str]| {
        let items: Vec<_> = items.iter().map(|it| json!({key: it})).collect();
        let edges = json!([["Garden", "soil"], {"from": "worms", "to": "soil"}, ["worms", "birds"]]);
        sim.query("relevance.score", json!({"items": items, "edges": edges}))["scores"].take()
    };
    assert_eq!(scores(&mut sim, "entity", &["anything"]), json!([1.0]));
    sim.create("user", "Plant tulips", json!({"priority": 0.8, "tags": "garden"}));
    for id in ["near", "far"] {
        sim.create("user", id, json!({"state": "paused"}));
    }
    sim.link("near", "enables", "Plant tulips");
    sim.link("near", "enables", "far");
    assert_eq!(scores(&mut sim, "text", &["We planted a tulip", "tulips", "roses"]), json!([0.8, 0.4, 0.0]));
    let entities = ["Plant tulips", "near", "far", "GARDEN", "soil", "worms", "birds", "unknown"];
    assert_eq!(scores(&mut sim, "entity", &entities), json!([1.0, 1.0, 0.7, 1.0, 0.7, 0.4, 0.0, 0.0]));
}

#[test]
fn a_stale_question_spares_an_investigation_that_another_goal_lives_on_in() {
    let mut sim = Sim::new();
    puzzle(&mut sim, "Ants swarm");
    sim.pass("1m");
    let investigation = sim.goals("open")[0]["goal_id"].take();
    sim.create("agent", "Find the nest", json!({}));
    sim.must("agent", "goal.merge", json!({"goal_id": "Find the nest", "into": investigation}));
    sim.pass("3d");
    assert_eq!((sim.count("question.closed"), sim.state("Find the nest")), (1, "active".into()));
}
