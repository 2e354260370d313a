//! Predictions, beliefs and hypotheses.

use crate::sim::*;

/// A prediction with a window of an hour. Returns its id.
pub fn predict(sim: &mut Sim, confidence: f64, fields: Value) -> Value {
    let end = (sim.now + span("1h")).to_string();
    let prediction = json!({"statement": "The server stays up", "confidence": confidence, "window_end": end});
    sim.must("world_model", "prediction.create", with(prediction, fields))["prediction"]["prediction_id"]
        .take()
}

fn judge(sim: &mut Sim, id: &Value, outcome: &str) -> Value {
    sim.must("operator", "prediction.judge", json!({"prediction_id": id, "outcome": outcome}))["prediction"]
        .take()
}

fn statuses(sim: &mut Sim) -> Vec<Value> {
    sim.list("prediction.list", "predictions").iter().map(|it| it["status"].clone()).collect()
}

fn confidence(sim: &mut Sim, id: &str) -> f64 {
    sim.query("belief.get", json!({"belief_id": id}))["belief"]["confidence"].as_f64().unwrap()
}

#[test]
fn each_kind_of_criteria_is_judged_within_its_window() {
    let mut sim = Sim::new();
    sim.must("world_model", "belief.create", json!({"belief_id": "b", "statement": "It will rain"}));
    for criteria in [
        json!({"occurs": ["backup finished"]}),
        json!({"occurs": "late"}),
        json!({"absent": ["down", "outage"]}),
        json!({"absent": "fail"}),
        json!({"belief_id": "b", "at_least": 0.8}),
        json!({"belief_id": "b", "at_most": 0.2}),
        json!(null),
    ] {
        predict(&mut sim, 0.4, json!({"criteria": criteria}));
    }
    predict(&mut sim, 0.4, json!({"criteria": {"absent": "fail"}, "window_start": "2027-01-04T09:30:00Z"}));
    sim.perceive("StateChange", "The download FAILED, but the backup finished.", json!({}));
    sim.must("world_model", "belief.add_evidence", json!({"belief_id": "b", "supports": true, "weight": 1}));
    assert_eq!(
        statuses(&mut sim),
        ["confirmed", "open", "open", "refuted", "confirmed", "open", "open", "open"]
    );
    sim.reload();
    sim.pass("1h");
    sim.perceive("StateChange", "A late outage", json!({}));
    assert_eq!(
        statuses(&mut sim),
        ["confirmed", "refuted", "confirmed", "refuted", "confirmed", "refuted", "open", "confirmed"]
    );
    assert_eq!(
        code(&sim.command(
            "agent",
            "prediction.judge",
            json!({"prediction_id": "p7", "outcome": "confirmed"})
        )),
        "forbidden"
    );
    assert_eq!(
        code(&sim.command("agent", "prediction.withdraw", json!({"prediction_id": "p2"}))),
        "conflict"
    );
    sim.pass("1s");
    assert_eq!(
        code(&sim.command("agent", "prediction.withdraw", json!({"prediction_id": "p7"}))),
        "forbidden"
    );
    sim.must("operator", "prediction.withdraw", json!({"prediction_id": "p7"}));
    assert_eq!(sim.query("prediction.calibration", json!({}))["count"], 7);
}

#[test]
fn a_prediction_that_could_never_be_judged_is_refused() {
    let mut sim = Sim::new();
    for (fields, field) in [
        (json!({"criteria": {}}), "criteria"),
        (json!({"criteria": {"occurs": "a b", "absent": "c"}}), "criteria"),
        (json!({"criteria": {"occurs": "!"}}), "criteria"),
        (json!({"criteria": {"belief_id": "none", "at_least": 1}}), "criteria"),
        (json!({"belief_id": "none"}), "belief_id"),
        (json!({"window_end": "2027-01-03"}), "window_end"),
    ] {
        let body = with(json!({"statement": "s", "confidence": 1, "window_end": "2028-01-01"}), fields);
        assert_eq!(sim.command("agent", "prediction.create", body)["error"]["field"], field);
    }
    assert_eq!(sim.mind.state().head.version, 0);
}

#[test]
fn calibration_follows_the_last_outcome_and_the_history_keeps_all() {
    let mut sim = Sim::new();
    let ids = [0.9, 0.7, 0.3].map(|confidence| predict(&mut sim, confidence, json!({})));
    ids.iter().for_each(|id| _ = judge(&mut sim, id, "confirmed"));
    let outcomes = judge(&mut sim, &ids[0], "refuted")["outcomes"].take();
    assert_eq!([&outcomes[0]["status"], &outcomes[1]["status"]], ["confirmed", "refuted"]);
    let calibration = sim.query("prediction.calibration", json!({}));
    assert_eq!([&calibration["brier"], &calibration["accuracy"]], [0.4633, 0.6667]);
    let counts: Vec<_> =
        calibration["buckets"].as_array().unwrap().iter().map(|it| it["count"].clone()).collect();
    assert_eq!(counts, [0, 1, 0, 1, 1]);
    for is_overconfident in [false, true] {
        let id = predict(&mut sim, 1.0, json!({}));
        judge(&mut sim, &id, "refuted");
        assert_eq!(sim.query("prediction.calibration", json!({}))["overconfident"], is_overconfident);
    }
}

#[test]
fn a_confident_miss_moves_more_than_a_hesitant_one() {
    let [confident, hesitant] = [0.9, 0.3].map(|sure| {
        let mut sim = Sim::new();
        sim.must(
            "world_model",
            "belief.create",
            json!({"belief_id": "b", "statement": "It is sound", "confidence": 0.8}),
        );
        predict(&mut sim, sure, json!({"criteria": {"absent": "failed"}, "belief_id": "b"}));
        sim.perceive("StateChange", "It failed", json!({}));
        let error = sim.events.iter().find(|it| it["type"] == "prediction.error").unwrap()["magnitude"]
            .as_f64()
            .unwrap();
        let investigations = sim.goals("open").len() as f64;
        [
            error,
            0.8 - confidence(&mut sim, "b"),
            sim.gauge("affect/arousal"),
            sim.gauge("drives/uncertainty_reduction"),
            investigations,
        ]
    });
    assert!(
        confident.iter().zip(hesitant).all(|(more, less)| *more > less) && hesitant[1] > 0.0,
        "{confident:?} {hesitant:?}"
    );
}

#[test]
fn a_contradiction_is_investigated_until_the_evidence_settles_it() {
    let mut sim = Sim::new();
    sim.must(
        "world_model",
        "belief.create",
        json!({"belief_id": "b", "statement": "The shop opens at nine", "confidence": 1}),
    );
    assert_eq!(confidence(&mut sim, "b"), 0.98);
    for round in 0..9 {
        sim.must(
            "world_model",
            "belief.add_evidence",
            json!({"belief_id": "b", "supports": false, "weight": 1}),
        );
        sim.pass("1m");
        assert_eq!(sim.active().len(), usize::from(round < 3), "{round}");
    }
    assert_eq!(
        (confidence(&mut sim, "b"), sim.goals("completed").len(), sim.count("question.raised")),
        (0.02, 1, 1)
    );
    let page = sim.query("belief.get", json!({"belief_id": "b", "limit": 5, "cursor": 6}));
    assert_eq!((page["evidence"].as_array().unwrap().len(), &page["next_cursor"]), (4, &Value::Null));
}

#[test]
fn a_hypothesis_predicts_each_time_and_learns() {
    let mut sim = Sim::new();
    let hypothesis = json!({"hypothesis_id": "h", "statement": "Deploys cause errors", "cause": "deploy", "effect": "error", "within": "10m"});
    sim.must("world_model", "hypothesis.create", hypothesis);
    for (seen, later) in [("Deployed", "5m"), ("Errors are up", "1h"), ("A deploy with an error", "11m")] {
        sim.perceive("StateChange", seen, json!({}));
        sim.pass(later);
    }
    assert_eq!(statuses(&mut sim), ["confirmed", "refuted"]);
    assert!(
        sim.list("prediction.list", "predictions")[1]["confidence"].as_f64().unwrap() > 0.6
            && confidence(&mut sim, "h") < 0.5
    );
    let (mut kinds, mut cursor) = (Vec::new(), Value::Null);
    while kinds.is_empty() || !cursor.is_null() {
        let mut page = sim.query("user.export", json!({"limit": 1, "cursor": cursor}));
        kinds.extend(page["records"][0].as_object().unwrap().keys().cloned());
        cursor = page["next_cursor"].take();
    }
    let count = |kind| kinds.iter().filter(|it| *it == kind).count();
    assert_eq!(["hypothesis", "belief", "evidence", "prediction", "mood"].map(count), [1, 1, 2, 2, 1]);
    (0..9).for_each(|_| _ = sim.perceive("StateChange", "Deployed", json!({})));
    sim.must("world_model", "hypothesis.remove", json!({"hypothesis_id": "h"}));
    sim.pass("1h");
    sim.perceive("StateChange", "Deployed", json!({}));
    assert_eq!(statuses(&mut sim).len(), 2 + 3);
}

#[test]
fn a_steady_stream_leaves_no_more_behind_the_longer_it_runs() {
    let run = |cycles_kept, derived_kept| {
        let mut sim =
            Sim::with(&[("attention.cycles_kept", cycles_kept), ("predictions.derived_kept", derived_kept)]);
        let hypothesis = json!({"hypothesis_id": "h", "statement": "Deploys cause errors", "cause": "deploy", "effect": "error", "within": "10s"});
        sim.must("world_model", "hypothesis.create", hypothesis);
        sim.must("world_model", "belief.add_evidence", json!({"belief_id": "h", "supports": true}));
        predict(&mut sim, 0.6, json!({"criteria": {"occurs": "error"}, "belief_id": "h"}));
        let kept = [0, 40, 80].map(|from| {
            for n in from..from + 40 {
                sim.perceive("UserIntent", "Watch the servers", json!({}));
                sim.perceive("StateChange", "Deployed", json!({}));
                sim.perceive("StateChange", &format!("Oddity{n}"), json!({"salience_score": 1}));
                let news = if n % 3 == 0 { "The servers are up" } else { "An error" };
                sim.perceive("Social", news, json!({"actors": format!("Person {n}"), "valence": -0.5}));
                sim.pass("20s");
                if n == 1 {
                    judge(&mut sim, &json!("p2"), "confirmed");
                }
            }
            sim.reload();
            let mut counts = std::collections::BTreeMap::<String, usize>::new();
            for record in sim.query("user.export", json!({"limit": 5000}))["records"].as_array().unwrap() {
                *counts.entry(record.as_object().unwrap().keys().next().unwrap().clone()).or_default() += 1;
            }
            counts.retain(|kind, _| !["goal", "history", "audit"].contains(&kind.as_str()));
            counts
        });
        let learnt =
            [sim.query("prediction.calibration", json!({})), sim.list("belief.list", "beliefs").into()];
        (sim, kept, learnt)
    };
    let (mut sim, kept, learnt) = run("3", "5");
    assert_eq!([&kept[0], &kept[1]], [&kept[2]; 2]);
    assert_eq!(["cycle", "prediction", "evidence"].map(|kind| kept[2][kind]), [3, 2 + 5, 2 + 3 + 5]);
    let predictions = sim.list("prediction.list", "predictions");
    let ids: Vec<_> = predictions.iter().map(|it| it["prediction_id"].as_str().unwrap()).collect();
    assert_eq!(ids, ["p1", "p2", "p117", "p118", "p119", "p120", "p121"]);
    assert_eq!(sim.list("attention.get", "cycles").len(), 3);
    let (_, all, learnt_from_all) = run("1000", "1000");
    assert_eq!((all[2]["prediction"], learnt), (121, learnt_from_all));
}

#[test]
fn predictions_and_evidence_pass_the_gate_as_beliefs_do() {
    let mut sim = Sim::new();
    for (id, statement) in [("ill", "They have the flu"), ("late", "They are often late")] {
        sim.must("world_model", "belief.create", json!({"belief_id": id, "statement": statement}));
    }
    let prediction =
        json!({"statement": "They will get a fever", "confidence": 0.9, "window_end": "2027-02-01"});
    sim.must("world_model", "prediction.create", prediction.clone());
    let rule = json!({"id": "r", "target": "world_model_change", "effect": "block", "conditions": {"life_area": "health"}});
    sim.must("user", "rule.set", json!({"rule": rule}));
    assert_eq!(code(&sim.command("world_model", "prediction.create", prediction)), "blocked_by_policy");
    for (id, supports, summary, expected) in [
        ("ill", true, None, "blocked_by_policy"),
        ("ill", false, None, "ok"),
        ("late", false, Some("On time at the clinic"), "blocked_by_policy"),
        ("late", true, Some("Missed the bus"), "ok"),
    ] {
        let evidence = json!({"belief_id": id, "supports": supports, "summary": summary});
        assert_eq!(code(&sim.command("world_model", "belief.add_evidence", evidence)), expected, "{id}");
    }
}
