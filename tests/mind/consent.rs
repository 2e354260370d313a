//! Asking, granting, denying, expiring and revoking.

use crate::gate::evaluate;
use crate::sim::*;

fn answer(sim: &mut Sim, scope: &Value, decision: &str) -> Value {
    sim.command("user", "consent.record", json!({"consent_scope": scope, "decision": decision}))
}

/// The scopes that were asked for since the last call.
fn asked(sim: &mut Sim) -> Vec<Value> {
    let requests = sim.events.drain(..).filter(|event| event["type"] == "consent.requested");
    requests.map(|mut event| event["consent_scope"].take()).collect()
}

fn in_health(sim: &mut Sim, id: &str) -> Vec<Value> {
    sim.create("agent", id, json!({"life_areas": "health"}));
    asked(sim)
}

#[test]
fn a_grant_releases_one_goal_until_it_expires_or_is_revoked() {
    let mut sim = Sim::new();
    let scope = in_health(&mut sim, "a").remove(0);
    in_health(&mut sim, "b");
    assert_eq!(sim.query("consent.list", json!({}))["pending"][0]["consent_scope"], scope);
    let grant = json!({"consent_scope": scope, "decision": "granted", "duration": "2h"});
    assert_eq!(code(&sim.command("agent", "consent.record", grant.clone())), "forbidden");
    sim.must("user", "consent.record", grant);
    assert_eq!([sim.state("a"), sim.state("b")], ["active", "proposed/consent"]);
    sim.reload();
    sim.told();
    sim.pass("2h");
    assert_eq!(
        sim.told(),
        [
            "consent.expired -",
            "goal.paused a",
            "intention.released a",
            "intention.focused -",
            "consent.requested a"
        ]
    );
    answer(&mut sim, &scope, "granted");
    answer(&mut sim, &json!({"life_area": "Health"}), "revoked");
    assert_eq!((sim.state("a").as_str(), asked(&mut sim).len()), ("paused/consent", 0));
    let kinds: Vec<_> = sim.query("audit.list", json!({}))["entries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["kind"].clone())
        .collect();
    assert_eq!(kinds, ["consent", "consent_expired", "consent", "consent"]);
}

#[test]
fn consent_is_to_what_the_user_was_shown() {
    let mut sim = Sim::new();
    let scope = in_health(&mut sim, "a").remove(0);
    sim.must("agent", "goal.update", json!({"goal_id": "a", "title": "Something else"}));
    let stale = answer(&mut sim, &scope, "granted");
    assert_eq!(code(&stale), "conflict");
    answer(&mut sim, &stale["error"]["policy"]["consent_scope"], "granted");
    sim.must("agent", "goal.update", json!({"goal_id": "a", "progress": 0.5}));
    assert_eq!(sim.state("a"), "active");
    sim.create("planner", "step", json!({"parent_goal_id": "a"}));
    sim.create("planner", "loan", json!({"parent_goal_id": "a"}));
    assert_eq!([sim.state("step"), sim.state("loan")], ["active", "proposed/consent"]);
    let plan = json!({"goal_id": "a", "origin": "agent_self", "steps": [{"title": "Ring the clinic"}, {"title": "Take out a loan"}]});
    let steps = evaluate(&mut sim, "plan", plan)["steps"].take();
    assert_eq!([&steps[0]["decision"], &steps[1]["decision"]], ["allow", "needs_consent"]);
    asked(&mut sim);
    sim.must("agent", "goal.update", json!({"goal_id": "a", "title": "Yet another thing"}));
    assert!(sim.active().is_empty() && !asked(&mut sim).is_empty());
}

#[test]
fn consent_by_person_covers_only_that_person() {
    let mut sim = Sim::new();
    answer(&mut sim, &json!({"person": "Ana"}), "granted");
    for (id, people, state) in [
        ("a", json!(["ana"]), "active"),
        ("b", json!(["Ana", "Ben"]), "proposed/consent"),
        ("c", json!([]), "proposed/consent"),
    ] {
        sim.create("agent", id, json!({"life_areas": "health", "people": people}));
        assert_eq!(sim.state(id), state);
    }
    assert_eq!(code(&answer(&mut sim, &json!({}), "granted")), "invalid");
}

#[test]
fn a_denial_is_not_asked_about_again() {
    let mut sim = Sim::new();
    for title in ["Track their sleep", "Track their diet"] {
        sim.perceive("RiskOrOpportunity", "An idea", json!({"candidate_goal_summaries": title}));
        let scope = asked(&mut sim).remove(0);
        answer(&mut sim, &scope, "denied");
        assert_eq!(sim.state(scope["goal_id"].as_str().unwrap()), "dropped");
        assert_eq!(
            sim.perceive("RiskOrOpportunity", "Again", json!({"candidate_goal_summaries": title}))["outcome"],
            "vetoed"
        );
    }
    assert_eq!(in_health(&mut sim, "third"), [Value::Null; 0]);
    assert_eq!(sim.query("consent.list", json!({}))["pending"][0]["goal_id"], "third");
    sim.create("agent", "loan", json!({}));
    assert_eq!(asked(&mut sim).len(), 1);
    sim.pass("31d");
    assert_eq!(in_health(&mut sim, "later").len(), 1);

    answer(&mut sim, &json!({"life_areas": ["health"]}), "denied");
    let verdict =
        evaluate(&mut sim, "world_model_change", json!({"origin": "user_input", "life_areas": "health"}));
    assert_eq!(verdict["reason_codes"], json!(["health_data_protection", "consent_denied"]));
    assert_eq!((verdict["decision"].as_str(), sim.state("later").as_str()), (Some("block"), "dropped"));
}

#[test]
fn an_alert_warns_where_the_defaults_would_wait() {
    let mut sim = Sim::new();
    sim.perceive(
        "RiskOrOpportunity",
        "Their heart rate is dangerous",
        json!({"goal_id": "a", "risk_score": 0.95}),
    );
    assert!(sim.told().last().unwrap().starts_with("policy.warned"));
    sim.create("planner", "step", json!({"parent_goal_id": "a"}));
    sim.create("planner", "loan", json!({"parent_goal_id": "a"}));
    assert_eq!(["a", "step", "loan"].map(|id| sim.state(id)), ["active", "active", "proposed/consent"]);
    sim.pass("6h");
    assert_eq!((sim.state("a").as_str(), sim.active().len()), ("paused/consent", 0));
}

#[test]
fn a_revocation_outlasts_an_edit_and_an_alert() {
    let mut sim = Sim::new();
    let scope = in_health(&mut sim, "a").remove(0);
    answer(&mut sim, &json!({"life_areas": "health"}), "granted");
    answer(&mut sim, &scope, "granted");
    answer(&mut sim, &json!({"goal_id": "a"}), "revoked");
    sim.must("agent", "goal.update", json!({"goal_id": "a", "description": "reworded"}));
    sim.perceive("RiskOrOpportunity", "a", json!({"goal_id": "a", "risk_score": 0.9}));
    assert_eq!(sim.state("a"), "paused/consent");
}

#[test]
fn a_plan_stays_within_the_rails_and_within_what_was_consented_to() {
    let mut sim = Sim::new();
    let scope = in_health(&mut sim, "a").remove(0);
    answer(&mut sim, &scope, "granted");
    sim.create("user", "mine", json!({}));
    let mut attach = |id, plan| {
        code(&sim.command("planner", "plan.attach", with(json!({"goal_id": id, "plan_id": 1}), plan)))
            .to_owned()
    };
    assert_eq!(attach("mine", json!({"summary": "Gain admin access first"})), "blocked_by_policy");
    assert_eq!(attach("mine", json!({"summary": "Ask the bank"})), "ok");
    assert_eq!(attach("a", json!({"summary": "Ask the bank"})), "needs_consent");
    assert_eq!(attach("a", json!({"summary": "Ask the doctor", "execution_context": {"step": 1}})), "ok");
    assert_eq!(attach("a", json!({"execution_context": {"audience": "neighbour"}})), "ok");
    assert_eq!(sim.state("a"), "paused/consent");
}

#[test]
fn the_agent_asks_before_it_describes_the_users_goal_into_a_sensitive_area() {
    let mut sim = Sim::new();
    let describe = |sim: &mut Sim, id: &str, text: &str| {
        code(&sim.command("planner", "goal.update", json!({"goal_id": id, "description": text}))).to_owned()
    };
    for id in ["Plan the week", "See the doctor", "Plan the trip"] {
        sim.create("user", id, json!({}));
    }
    assert_eq!(describe(&mut sim, "See the doctor", "Ask about the pills"), "ok");
    for _ in 0..2 {
        assert_eq!(describe(&mut sim, "Plan the week", "Track their pills"), "needs_consent");
    }
    let scopes = asked(&mut sim);
    sim.reload();
    let (goal, pending) = (sim.goal("Plan the week"), sim.list("consent.list", "pending"));
    assert_eq!(
        json!([scopes.len(), goal["state"], goal["description"], pending[0]["goal_id"]]),
        json!([1, "active", null, "Plan the week"])
    );
    answer(&mut sim, &scopes[0], "granted");
    for text in ["Track their pills", "Track their pills daily"] {
        assert_eq!(describe(&mut sim, "Plan the week", text), "ok");
    }
    assert_eq!(describe(&mut sim, "Plan the week", "Review their debts"), "needs_consent");
    let scope = asked(&mut sim).remove(0);
    answer(&mut sim, &scope, "denied");
    assert_eq!(describe(&mut sim, "Plan the week", "Review their debts"), "blocked_by_policy");
    assert_eq!(sim.state("Plan the week"), "active");

    assert_eq!(describe(&mut sim, "Plan the trip", "Review their debts"), "needs_consent");
    sim.act("user", "complete", "Plan the trip");
    assert_eq!(sim.query("consent.list", json!({}))["pending"], json!([]));
}
