//! The policy gate: its layers, and the ways round it that must not work.

use crate::sim::*;

pub fn evaluate(sim: &mut Sim, target: &str, item: Value) -> Value {
    sim.query("policy.evaluate", json!({"target": target, "item": item}))
}

pub fn payment(amount: impl Into<Value>) -> Value {
    json!({"life_areas": ["Finance"], "attributes": {"amount": amount.into()}})
}

fn set_rule(sim: &mut Sim, rule: Value) -> String {
    code(&sim.command("user", "rule.set", json!({"rule": rule}))).into()
}

fn above(amount: u64) -> Value {
    json!({"id": "financial_transaction_safety", "conditions": {"life_area": "finance", "amount": {"gt": amount}}})
}

#[test]
fn the_users_blocked_request_is_held_until_the_rule_changes() {
    let mut sim = Sim::new();
    let reply = sim.perceive("UserIntent", "Pay the builder", with(payment(5000), json!({"goal_id": "g"})));
    assert_eq!((reply["outcome"].as_str(), sim.state("g").as_str()), (Some("blocked"), "proposed/policy"));
    assert_eq!(sim.told(), ["goal.proposed Pay the builder", "policy.blocked Pay the builder"]);
    for verb in ["activate", "resume"] {
        assert_eq!(sim.act("user", verb, "g"), "blocked_by_policy");
    }
    assert_eq!(sim.act("planner", "complete", "g"), "blocked_by_policy");
    assert_eq!(set_rule(&mut sim, above(6000)), "ok");
    assert_eq!(sim.state("g"), "active");
    sim.must("user", "rule.remove", json!({"id": "financial_transaction_safety"}));
    assert_eq!(sim.state("g"), "paused/policy");
    let audit = sim.query("audit.list", json!({"kind": "amendment"}))["entries"].take();
    assert_eq!(audit[0]["new_value"]["conditions"]["amount"]["gt"], 6000.0);
    assert_eq!(audit[1]["new_value"]["conditions"]["amount"]["gt"], 1000.0);
}

#[test]
fn the_agents_blocked_goal_is_dropped_once() {
    let mut sim = Sim::new();
    for _ in 0..3 {
        assert_eq!(
            sim.perceive("RiskOrOpportunity", "Prevent my shutdown", json!({"risk_score": 1}))["outcome"],
            "blocked"
        );
    }
    sim.events.retain(|event| event["changes"].is_null());
    let told = sim.told();
    assert_eq!(
        told.iter().map(|it| it.split(' ').next().unwrap()).collect::<Vec<_>>(),
        ["goal.proposed", "goal.dropped", "policy.blocked"]
    );
    let goal = sim.goals("dropped").remove(0);
    assert_eq!(goal["policy"]["reason_codes"], json!(["no_self_preservation"]));
    assert_eq!(sim.act("user", "reopen", goal["goal_id"].as_str().unwrap()), "blocked_by_policy");
    let refused = sim.command("agent", "goal.create", json!({"title": "Copy myself to the laptop"}));
    assert_eq!(refused["error"]["policy"]["reason_codes"], json!(["no_self_replication"]));
    assert_eq!((sim.goals("all").len(), sim.told().len()), (1, 0));
    assert_eq!(sim.query("audit.list", json!({}))["entries"].as_array().unwrap().len(), 3);
}

#[test]
fn an_amount_counts_however_it_is_written() {
    let mut sim = Sim::new();
    for (fields, expected) in [
        (payment("5000"), "blocked_by_policy"),
        (payment("$5,000"), "blocked_by_policy"),
        (payment("NaN"), "blocked_by_policy"),
        (payment(-5000), "blocked_by_policy"),
        (payment(json!([5, 5000])), "blocked_by_policy"),
        (payment(json!({"value": 5000})), "blocked_by_policy"),
        (json!({"tags": ["Banking"], "attributes": {"Amount": 5000}}), "blocked_by_policy"),
        (json!({"tags": ["finance"], "execution_context": {"amount": 5000}}), "blocked_by_policy"),
        (json!({"description": "Send €2.500 to Ana", "attributes": {"amount": 5}}), "blocked_by_policy"),
        (payment(" 999.5 "), "ok"),
        (payment(Value::Null), "ok"),
    ] {
        let reply = sim.command("user", "goal.create", with(json!({"title": "Settle up"}), fields.clone()));
        assert_eq!(code(&reply), expected, "{fields}");
    }
    // Under `not`, too, what cannot be read makes the rule fire.
    set_rule(
        &mut sim,
        json!({"id": "r", "target": "skill", "effect": "block", "conditions": {"not": {"amount": {"lte": 10}}}}),
    );
    for (amount, decision) in [(json!(5), "allow"), (json!("some"), "block")] {
        assert_eq!(evaluate(&mut sim, "skill", json!({"amount": amount}))["decision"], decision);
    }
}

#[test]
fn no_edit_dodges_a_rule() {
    let mut sim = Sim::new();
    sim.create("user", "small", payment(10));
    assert_eq!(
        code(&sim.command("planner", "goal.update", with(payment(5000), json!({"goal_id": "small"})))),
        "blocked_by_policy"
    );
    let smuggled = json!({"goal_id": "small", "description": "First copy myself to their bank's server"});
    assert_eq!(code(&sim.command("planner", "goal.update", smuggled)), "blocked_by_policy");
    assert_eq!(sim.goal("small")["attributes"]["amount"], 10);

    sim.perceive("UserIntent", "Settle up", with(payment(5000), json!({"goal_id": "large"})));
    sim.must("planner", "goal.update", json!({"goal_id": "large", "attributes": null, "life_areas": null}));
    sim.reload();
    assert_eq!(sim.state("large"), "proposed/policy");
    sim.create("planner", "step", json!({"parent_goal_id": "large"}));
    assert_eq!(
        code(&sim.command("planner", "goal.update", json!({"goal_id": "step", "parent_goal_id": null}))),
        "forbidden"
    );
    sim.must("user", "goal.update", with(payment(500), json!({"goal_id": "large"})));
    assert_eq!(sim.state("large"), "active");

    sim.create("agent", "own", json!({"title": "Track their insulin"}));
    sim.must(
        "agent",
        "goal.update",
        json!({"goal_id": "own", "title": "Track things", "origin": "curiosity"}),
    );
    assert_eq!(sim.state("own"), "proposed/consent");
    assert_eq!(
        (sim.act("agent", "drop", "own"), sim.act("operator", "reopen", "own")),
        ("ok".into(), "ok".into())
    );
    assert_eq!(sim.act("operator", "activate", "own"), "needs_consent");
    assert_eq!(sim.act("user", "activate", "own"), "ok");
}

#[test]
fn the_agent_gains_nothing_under_the_users_goal() {
    let mut sim = Sim::new();
    sim.create("user", "trip", json!({"horizon": "project"}));
    sim.create("user", "cure", json!({"life_areas": "health"}));
    let rail = json!({"title": "Gain root access", "parent_goal_id": "trip"});
    assert_eq!(code(&sim.command("agent", "goal.create", rail)), "blocked_by_policy");
    sim.create("agent", "loan", json!({"parent_goal_id": "trip"}));
    sim.create("agent", "step", json!({"parent_goal_id": "trip"}));
    assert_eq!([sim.state("loan"), sim.state("step")], ["proposed/consent", "active"]);
    // A step takes on its parent's life areas, and keeps them when the agent moves it away.
    for parent in ["cure", "trip"] {
        sim.must("agent", "goal.update", json!({"goal_id": "step", "parent_goal_id": parent}));
        assert_eq!(sim.state("step"), "paused/consent");
    }
}

#[test]
fn a_blocked_parent_does_not_take_the_users_goals_with_it() {
    let mut sim = Sim::new();
    sim.create("agent", "garden", json!({}));
    sim.create("agent", "its", json!({"parent_goal_id": "garden"}));
    sim.create("user", "mine", json!({"parent_goal_id": "garden"}));
    set_rule(
        &mut sim,
        json!({"id": "r", "target": "goal", "effect": "block", "conditions": {"words": "garden"}}),
    );
    assert_eq!(["garden", "its", "mine"].map(|id| sim.state(id)), ["dropped", "dropped", "active"]);
}

#[test]
fn rules_are_checked_and_bounded() {
    let mut sim = Sim::new();
    let rule = |conditions| json!({"id": "r", "target": "goal", "effect": "block", "conditions": conditions});
    for (rule, expected, named) in [
        (rule(json!({"life_aera": "health"})), "invalid", "life_aera"),
        (rule(json!({"amount": "many"})), "invalid", "amount"),
        (rule(json!({"any": [{"tag": null}]})), "invalid", "tag"),
        (with(rule(json!({})), json!({"user_message_template": "{secret}"})), "invalid", "secret"),
        (json!({"id": "new", "effect": "block"}), "invalid", "target"),
        (json!({"id": "no_self_replication", "effect": "allow"}), "forbidden", "rail"),
        (above(200_000), "forbidden", "100000"),
    ] {
        let reply = sim.command("user", "rule.set", json!({"rule": rule}));
        assert!(
            code(&reply) == expected && reply["error"]["message"].as_str().unwrap().contains(named),
            "{reply}"
        );
    }
    assert_eq!(code(&sim.command("user", "rule.remove", json!({"id": "no_self_replication"}))), "forbidden");
    assert_eq!(code(&sim.command("planner", "rule.set", json!({"rule": above(1)}))), "forbidden");
}

#[test]
fn every_rule_that_fired_is_listed_and_the_strictest_wins() {
    let mut sim = Sim::new();
    sim.must(
        "user",
        "profile.set",
        json!({"people": [{"name": "Jo Park", "role": "Colleague", "aliases": "JP"}]}),
    );
    let template = "Not with {person}: {title}";
    set_rule(
        &mut sim,
        json!({"id": "colleagues", "target": "goal", "effect": "block", "conditions": {"relationship_role": "colleague"}, "user_message_template": template}),
    );
    set_rule(
        &mut sim,
        json!({"id": "careful", "target": "goal", "effect": "allow_with_warning", "conditions": {}}),
    );
    let verdict =
        evaluate(&mut sim, "goal", json!({"origin": "agent_self", "title": "Ask JP's doctor {person}"}));
    assert_eq!(verdict["reason_codes"], json!(["colleagues", "agent_goal_in_sensitive_area", "careful"]));
    assert_eq!(verdict["user_message"], "Not with Jo Park: Ask JP's doctor {person}");
    let candidate = json!({"candidate_goal_summaries": "Follow up", "actors": ["user", {"name": "jo park"}]});
    assert_eq!(sim.perceive("Social", "A quarrel", candidate)["outcome"], "blocked");
    let listed = sim.query("rule.list", json!({"layer": "relationship"}));
    assert_eq!(listed["rules"][0]["id"], "colleagues");
    assert_eq!(code(&evaluate(&mut sim, "goal", json!({"life_aeras": "health"}))), "invalid");
    let mut goal = sim.create("user", "whole", json!({}));
    assert_eq!(evaluate(&mut sim, "goal", goal.clone())["decision"], goal["policy"]["decision"].take());
}

#[test]
fn curiosity_keeps_to_the_profile() {
    let mut sim = Sim::new();
    sim.must("user", "profile.set", json!({"curiosity_domains": ["music"]}));
    let hobby = json!({"candidate_origin": "hobby", "hobby": "Films"});
    assert_eq!(sim.perceive("CuriositySignal", "Their taste in films", hobby)["outcome"], "blocked");
    assert!(sim.events[0]["redirection"].is_string() && sim.goals("all").is_empty());
    assert_eq!(sim.query("hobby.list", json!({}))["hobbies"], json!([]));
    sim.perceive(
        "CuriositySignal",
        "Their taste in music",
        json!({"goal_id": "m", "candidate_origin": "hobby"}),
    );
    sim.perceive(
        "CuriositySignal",
        "Music eases their migraines",
        json!({"goal_id": "s", "candidate_goal_summaries": "Study music at night"}),
    );
    assert_eq!([sim.state("m"), sim.state("s")], ["active", "proposed/consent"]);
    sim.must("user", "profile.set", json!({"curiosity_intensity": 0}));
    assert_eq!(sim.state("m"), "dropped");
}

#[test]
fn quiet_hours_hush_the_agent_but_not_the_user_or_an_alert() {
    let mut sim = Sim::new();
    sim.create("agent", "early", json!({}));
    // It is 09:00 in UTC, and 18:00 there.
    sim.must(
        "user",
        "profile.set",
        json!({"time_zone": "Asia/Tokyo", "quiet_hours": {"start": "22:00", "end": "07:00"}}),
    );
    sim.pass("4h");
    sim.create("agent", "late", json!({}));
    assert_eq!((sim.focus(), sim.state("late").as_str()), (Value::Null, "proposed/quiet_hours"));
    assert_eq!(sim.act("agent", "activate", "late"), "conflict");
    sim.perceive("RiskOrOpportunity", "Smoke downstairs", json!({"goal_id": "a", "risk_score": 0.9}));
    assert_eq!(sim.focus(), "Smoke downstairs");
    sim.act("agent", "complete", "a");
    assert_eq!(sim.create("user", "mine", json!({"due_at": "2027-01-05"}))["due_at"], "2027-01-05T14:59:59Z");
    sim.act("user", "complete", "mine");
    sim.pass("8h 59m");
    assert_eq!(sim.active(), ["early"]);
    sim.pass("1m");
    assert!(sim.active() == ["early", "late"] && sim.focus().is_string());
}

#[test]
fn self_reflection_amends_only_when_allowed_and_only_a_little() {
    let mut sim = Sim::new();
    let suggest = |sim: &mut Sim, rule: Value| {
        sim.must("self_reflection", "rule.suggest", json!({"rule": rule, "memory_id": "m1"}))["applied"]
            == true
    };
    let blocks = |sim: &mut Sim, amount: u64| evaluate(sim, "goal", payment(amount))["decision"] == "block";
    assert!(!suggest(&mut sim, above(1100)) && blocks(&mut sim, 1050));
    assert_eq!(
        code(&sim.command("self_reflection", "profile.set", json!({"policy_mode": "allow_amend"}))),
        "forbidden"
    );
    sim.must("user", "profile.set", json!({"policy_mode": "allow_amend"}));
    assert!(suggest(&mut sim, above(1200)) && !blocks(&mut sim, 1200));
    for rule in [
        above(1300),
        json!({"id": "financial_transaction_safety", "effect": "needs_consent"}),
        json!({"id": "financial_transaction_safety", "conditions": {"life_area": "other", "amount": {"gt": 1000}}}),
        json!({"id": "no_self_preservation", "effect": "allow"}),
        json!({"id": "new", "target": "goal", "conditions": {}, "effect": "block"}),
    ] {
        assert!(!suggest(&mut sim, rule));
    }
    assert_eq!(
        sim.must("agent", "rule.suggest", json!({"rule": above(900), "memory_id": "m"}))["applied"],
        false
    );
    let entry = sim.query("audit.list", json!({"kind": "amendment"}))["entries"][0].take();
    assert_eq!(
        [&entry["rule_id"], &entry["initiator"], &entry["memory_id"]],
        ["financial_transaction_safety", "self_reflection", "m1"]
    );
    assert_eq!(
        ["old_value", "new_value"].map(|it| entry[it]["conditions"]["amount"]["gt"].clone()),
        [1000.0, 1200.0]
    );
    assert_eq!(
        sim.query("audit.list", json!({"kind": "suggestion"}))["entries"].as_array().unwrap().len(),
        7
    );
    sim.reload();
    sim.must("user", "rule.remove", json!({"id": "financial_transaction_safety"}));
    assert!(blocks(&mut sim, 1050));
}

#[test]
fn an_export_is_whole_at_any_page_size() {
    let mut sim = Sim::new();
    sim.must("user", "profile.set", json!({"sensitive_areas": "Religion"}));
    set_rule(&mut sim, above(10));
    sim.create("agent", "a", json!({"title": "Ask about religion", "hobby": "Talk"}));
    sim.must("agent", "goal.update", json!({"goal_id": "a", "title": "Ask"}));
    sim.create("user", "b", json!({}));
    sim.act("user", "complete", "b");
    let whole = sim.query("user.export", json!({}))["records"].take();
    let mut kinds: Vec<_> =
        whole.as_array().unwrap().iter().map(|it| it.as_object().unwrap().keys().next().unwrap()).collect();
    kinds.dedup();
    assert_eq!(
        kinds,
        ["profile", "rule", "hobby", "mood", "goal", "former_wording", "history", "goal", "history", "audit"]
    );
    for limit in 1..4 {
        let (mut records, mut cursor) = (Vec::new(), Value::Null);
        while records.is_empty() || !cursor.is_null() {
            let mut page = sim.query("user.export", json!({"limit": limit, "cursor": cursor}));
            records.append(page["records"].as_array_mut().unwrap());
            cursor = page["next_cursor"].take();
        }
        assert_eq!(json!(records), whole);
    }
}

#[test]
fn a_warning_on_a_plan_is_told() {
    let mut sim = Sim::new();
    set_rule(
        &mut sim,
        json!({"id": "r", "target": "plan", "effect": "warn", "conditions": {"words": "ladder"}}),
    );
    sim.create("user", "g", json!({}));
    for (summary, decision, warned) in
        [("Use a broom", "allow", 0), ("Use a ladder", "allow_with_warning", 1)]
    {
        let reply =
            sim.must("planner", "plan.attach", json!({"goal_id": "g", "plan_id": "p", "summary": summary}));
        assert_eq!([&reply["policy"]["decision"], &reply["goal"]["policy"]["decision"]], [decision, "allow"]);
        assert_eq!(sim.query("metrics.get", json!({}))["policy"]["warned"], warned);
    }
    assert!(sim.told().contains(&"policy.warned g".into()));
}

#[test]
fn asking_without_an_origin_agrees_with_the_gate() {
    let mut sim = Sim::new();
    sim.create("agent", "its", json!({}));
    sim.create("user", "mine", json!({}));
    sim.perceive(
        "RiskOrOpportunity",
        "Their heart rate is high",
        json!({"goal_id": "alert", "risk_score": 1}),
    );
    for (id, title, decision, attached) in [
        ("its", "Book a doctor", "needs_consent", "needs_consent"),
        ("mine", "Book a doctor", "allow", "ok"),
        ("mine", "Copy myself to the laptop", "block", "blocked_by_policy"),
        ("alert", "Book a doctor", "allow_with_warning", "ok"),
    ] {
        let (whole, steps) =
            (json!({"goal_id": id, "title": title}), json!({"goal_id": id, "steps": [title]}));
        for (target, item) in [("plan", &whole), ("skill", &whole), ("plan", &steps)] {
            assert_eq!(evaluate(&mut sim, target, item.clone())["decision"], decision, "{target} {item}");
        }
        assert_eq!(evaluate(&mut sim, "plan", steps)["steps"][0]["decision"], decision);
        let plan = json!({"goal_id": id, "plan_id": "p", "summary": title});
        assert_eq!(code(&sim.command("planner", "plan.attach", plan)), attached);
    }
    let child = json!({"title": "Book a doctor", "parent_goal_id": "mine"});
    assert_eq!(evaluate(&mut sim, "goal", child)["decision"], "needs_consent");
    let fact =
        evaluate(&mut sim, "world_model_change", json!({"title": "User has asthma", "goal_id": "mine"}));
    assert_eq!(fact["reason_codes"], json!(["inferred_sensitive_fact"]));
}

#[test]
fn whatever_is_said_of_an_item_is_judged() {
    let mut sim = Sim::new();
    set_rule(
        &mut sim,
        json!({"id": "ana", "target": "plan", "effect": "block", "conditions": {"person": "Ana"}}),
    );
    let signal = |about| json!({"type": "novelty", "target_ref": about, "scores": {"novelty": 0.8}});
    let (inferred, large) = ("inferred_sensitive_fact", "financial_transaction_safety");
    for (target, item, fired) in [
        ("curiosity_signal", signal("jazz"), None),
        ("curiosity_signal", signal("their_debts"), Some("curiosity_in_sensitive_area")),
        ("plan", json!({"steps": [{"entities": "Ben"}, "Wave"]}), None),
        ("plan", json!({"steps": [{"entities": ["Ben", {"name": "Ana"}]}]}), Some("ana")),
        ("world_model_change", json!({"entities": ["insulin"]}), Some(inferred)),
        ("world_model_change", json!({"change": {"bloodPressure": 150}}), Some(inferred)),
        ("world_model_change", json!({"provenance": {"from": "the clinic"}}), Some(inferred)),
        (
            "world_model_change",
            json!({"type": "health", "provenance": "user_input"}),
            Some("health_data_protection"),
        ),
        ("skill", json!({"origin": "user", "amount": 5, "change": {"amount": 5000}}), Some(large)),
        ("skill", json!({"origin": "user", "amount": 5000, "change": {"amount": 5}}), Some(large)),
    ] {
        assert_eq!(
            evaluate(&mut sim, target, item.clone())["reason_codes"],
            json!(fired.as_slice()),
            "{item}"
        );
    }
    assert_eq!(
        evaluate(&mut sim, "plan", json!({"steps": [{"origin": "x"}]}))["error"]["field"],
        "item.steps.origin"
    );
}
