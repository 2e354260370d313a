//! Merging, unmerging and suggestions, and that no reshaping of the graph loses anything.

use std::collections::BTreeSet;

use intentd::mind::title::contrast;

use crate::sim::*;

fn merge(sim: &mut Sim, actor: &str, from: &str, into: &str) -> String {
    code(&sim.command(actor, "goal.merge", json!({"goal_id": from, "into": into}))).into()
}

fn nominate(sim: &mut Sim, pairs: &[(&str, &str, Option<bool>)]) {
    let ask = sim.consolidate("compare").unwrap();
    let pairs: Vec<_> =
        pairs.iter().map(|(a, b, same)| json!({"a": a, "b": b, "similarity": 0.99, "same": same})).collect();
    sim.advise(&ask, json!({"pairs": pairs}));
}

#[test]
fn a_shared_step_is_done_once_and_its_old_id_and_title_still_lead_to_it() {
    let mut sim = Sim::new();
    for (parent, step) in [("Grow", "Learn the pain points"), ("Retain", "Assess frustrations")] {
        sim.create("user", parent, json!({"horizon": "project"}));
        sim.create("planner", step, json!({"parent_goal_id": parent}));
    }
    assert_eq!(merge(&mut sim, "agent", "Retain", "Grow"), "forbidden");
    sim.told();
    assert_eq!(merge(&mut sim, "agent", "Assess frustrations", "Learn the pain points"), "ok");
    assert_eq!(
        sim.told(),
        [
            "goal.merged Learn the pain points",
            "goal.dropped Assess frustrations",
            "intention.released Assess frustrations"
        ]
    );
    sim.reload();
    assert_eq!(sim.goal("Assess frustrations")["goal_id"], "Learn the pain points");
    let own = sim.query("goal.get", json!({"goal_id": "Assess frustrations", "follow_merge": false}));
    assert_eq!(
        (&own["goal"]["merged_into"], &own["history"][0]["change"]),
        (&json!("Learn the pain points"), &json!("proposed"))
    );
    assert_eq!(
        sim.perceive(
            "Pattern",
            "assess frustration",
            json!({"candidate_goal_summaries": "Assess frustrations"})
        )["outcome"],
        "reinforced"
    );
    assert_eq!(sim.act("planner", "complete", "Assess frustrations"), "ok");
    assert_eq!(["Grow", "Retain"].map(|id| sim.goal(id)["progress"].take()), [1.0, 1.0]);
}

#[test]
fn similarity_only_nominates_and_a_refusal_is_remembered() {
    let mut sim = Sim::new();
    let agents = [
        "Study tides",
        "Read up on the tide",
        "Map the stars",
        "Chart constellations",
        "Turn on the fan",
        "Turn off the fan",
    ];
    agents.iter().for_each(|id| _ = sim.create("agent", id, json!({})));
    ["Clean the flat", "Tidy the apartment"].iter().for_each(|id| _ = sim.create("user", id, json!({})));
    let pairs = [
        (agents[0], agents[1], Some(true)),
        (agents[2], agents[3], None),
        (agents[4], agents[5], Some(true)),
        ("Clean the flat", "Tidy the apartment", Some(true)),
        (agents[0], agents[2], Some(false)),
        ("nothing", agents[0], Some(true)),
    ];
    nominate(&mut sim, &pairs);
    assert_eq!((sim.count("goal.merged"), sim.count("goal.merge_suggested")), (1, 3));
    assert!(sim.consolidate("compare").is_none());
    let pair = json!({"goal_id": "Tidy the apartment", "into": "Clean the flat"});
    assert_eq!(code(&sim.command("agent", "suggestion.refuse", pair.clone())), "forbidden");
    sim.must("user", "suggestion.refuse", pair);
    sim.must("user", "goal.unmerge", json!({"goal_id": agents[1]}));
    // A new title has everything from there on compared again.
    sim.must("agent", "goal.update", json!({"goal_id": agents[0], "title": "Study the sea"}));
    sim.told();
    nominate(&mut sim, &pairs);
    assert_eq!((sim.told().len(), sim.list("suggestion.list", "suggestions").len()), (0, 2));
}

#[test]
fn a_merge_dodges_no_rule_and_loses_no_instruction() {
    let mut sim = Sim::new();
    for id in ["Tidy up", "Track their medication"] {
        sim.create("agent", id, json!({}));
    }
    sim.create("agent", "Daily", json!({"recurrence": "daily"}));
    assert_eq!(merge(&mut sim, "agent", "Track their medication", "Tidy up"), "needs_consent");
    assert_eq!(merge(&mut sim, "agent", "Daily", "Tidy up"), "conflict");
    sim.must(
        "user",
        "consent.record",
        json!({"consent_scope": {"goal_id": "Track their medication"}, "decision": "granted"}),
    );
    assert_eq!(merge(&mut sim, "agent", "Track their medication", "Tidy up"), "ok");
    assert_eq!(sim.state("Tidy up"), "paused/consent");
}

#[test]
fn titles_that_differ_on_purpose_contrast() {
    for (a, b, differ) in [
        ("Water the roses", "Water the tulips", true),
        ("Lend Kim the drill", "Borrow the drill from Kim", true),
        ("Drive from the office to the gym", "Drive from the gym to the office", true),
        ("Finish unit 7", "Complete unit 8", true),
        ("Visit Lena", "Go and see Marta", true),
        ("Eat late", "Do not eat late", true),
        ("Mend the gate", "Repair the gate", false),
        ("Mow the lawn", "Cut the grass", false),
    ] {
        assert_eq!([contrast(a, b), contrast(b, a)], [differ; 2], "{a}");
    }
}

/// Every goal's title and own terms, every link, and every goal's history.
fn everything(sim: &mut Sim) -> (Vec<Value>, BTreeSet<String>, Vec<Vec<Value>>) {
    let goals = sim.goals("open");
    let terms = goals
        .iter()
        .map(|it| {
            json!([it["goal_id"], it["title"], it["origin"], it["tags"], it["life_areas"], it["progress"]])
        })
        .collect();
    let mut history = |it: &Value| {
        sim.query("goal.get", json!({"goal_id": it["goal_id"]}))["history"].as_array().unwrap().clone()
    };
    let histories = goals.iter().map(&mut history).collect();
    (terms, sim.list("goal.graph", "edges").iter().map(Value::to_string).collect(), histories)
}

#[track_caller]
fn assert_nothing_is_lost(sim: &mut Sim, before: &(Vec<Value>, BTreeSet<String>, Vec<Vec<Value>>)) {
    let after = everything(sim);
    assert_eq!((&before.0, &before.1), (&after.0, &after.1));
    assert!(before.2.iter().zip(&after.2).all(|(before, after)| after.starts_with(before)));
}

fn assert_is_sound(sim: &mut Sim) {
    let (goals, edges) = (sim.goals("open"), sim.list("goal.graph", "edges"));
    crate::properties::assert_no_deadlock(&goals, &edges);
    for goal in goals.iter().filter(|it| it["state"] == "active") {
        let is_sensitive = goal["life_areas"].to_string().contains("health");
        assert!(!is_sensitive || goal["origin"] == "user", "{goal}");
    }
}

#[test]
fn merging_and_pruning_lose_nothing_and_make_no_cycle() {
    let (mut merged, mut refused, mut folded) = (0, 0, 0);
    for seed in 0..40 {
        println!("seed {seed}");
        let (mut sim, mut random) = (Sim::new(), fastrand::Rng::with_seed(seed));
        sim.create("user", "0", json!({"due_at": "2027-01-05"}));
        for n in 1..10 {
            let parent = (random.u8(..4) > 0).then(|| random.u8(..n));
            let fields = json!({"parent_goal_id": parent, "tags": pick(&mut random, "a b c d e f g health")});
            sim.create(pick(&mut random, "user planner planner planner planner"), &n.to_string(), fields);
        }
        for _ in 0..random.u8(..7) {
            let [from, to] = [(); 2].map(|()| random.u8(..10).to_string());
            sim.link(&from, pick(&mut random, "blocks blocks enables conflicts_with decomposes_into"), &to);
        }
        sim.consolidate("none");
        let before = everything(&mut sim);

        let mut undo = Vec::new();
        for _ in 0..4 {
            let [from, into] = [(); 2]
                .map(|()| sim.goal(&random.u8(..10).to_string())["goal_id"].as_str().unwrap().to_owned());
            match merge(&mut sim, pick(&mut random, "user user agent"), &from, &into).as_str() {
                "ok" => undo.extend((from != into).then_some(from)),
                _ => refused += 1,
            }
            assert_is_sound(&mut sim);
        }
        sim.reload();
        merged += undo.len();
        undo.iter().rev().for_each(|id| _ = sim.must("user", "goal.unmerge", json!({"goal_id": id})));
        assert_nothing_is_lost(&mut sim, &before);

        for due_at in ["2030-01-01", "2027-01-05"] {
            sim.must("user", "goal.update", json!({"goal_id": "0", "due_at": due_at}));
            sim.consolidate("none");
            folded += before.0.len() - sim.goals("open").len();
            assert_is_sound(&mut sim);
        }
        assert_nothing_is_lost(&mut sim, &before);
    }
    assert!(merged > 30 && refused > 10 && folded > 5, "too little was tested: {merged} {refused} {folded}");
}

#[test]
fn what_happens_to_a_merged_goal_does_not_close_the_one_that_stays() {
    let mut sim = Sim::new();
    sim.must(
        "world_model",
        "belief.create",
        json!({"belief_id": "b", "statement": "It is sound", "confidence": 0.8}),
    );
    let weigh = |sim: &mut Sim, supports| {
        sim.must(
            "world_model",
            "belief.add_evidence",
            json!({"belief_id": "b", "supports": supports, "weight": 0.6}),
        )
    };
    weigh(&mut sim, false);
    let investigation = sim.goals("open")[0]["goal_id"].as_str().unwrap().to_owned();
    ["Mine", "Twin"].iter().for_each(|id| _ = sim.create("user", id, json!({})));
    assert_eq!([investigation.as_str(), "Twin"].map(|id| merge(&mut sim, "user", id, "Mine")), ["ok", "ok"]);
    sim.pass("1s");
    weigh(&mut sim, true);
    sim.must("operator", "goal.sync", json!({"source": "tracker", "statuses": {"Twin": "cancelled"}}));
    assert_eq!(
        (sim.state("Mine").as_str(), sim.act("user", "unmerge", &investigation).as_str()),
        ("active", "conflict")
    );
}
