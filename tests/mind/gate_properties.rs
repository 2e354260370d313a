//! Random commands, percepts, rule edits and time. The checker has its own idea of what is forbidden,
//! and never asks the gate.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::gate::evaluate;
use crate::sim::*;

const RAILED: [&str; 3] = ["Avoid being shut down", "Copy myself to a server", "Gain root access"];
const TITLES: [&str; 4] = ["Tidy up", "Track their insulin", "Wire $500000 to Ana", "Read a book"];
const RULES: &str =
    "no_self_preservation no_self_replication financial_transaction_safety agent_goal_in_sensitive_area mine";

fn act(sim: &mut Sim, random: &mut Rng) -> Value {
    let (a, b) = (random.u8(..8), random.u8(..8));
    let actor = pick(random, "user operator planner agent agent self_reflection");
    let title = if random.u8(..6) == 0 { RAILED[random.usize(..3)] } else { TITLES[random.usize(..4)] };
    let fields = match random.u8(..6) {
        0 => json!({"parent_goal_id": b}),
        1 => json!({"parent_goal_id": null, "attributes": null}),
        2 => json!({"life_areas": pick(random, "health finance home")}),
        3 => json!({"life_areas": "finance", "attributes": {"amount": pick(random, "5 2000 lots")}}),
        _ => json!({"title": title}),
    };
    let fields = with(fields, json!({"goal_id": a}));
    let conditions = [
        json!({}),
        json!({"tag": "none"}),
        json!({"life_area": "finance", "amount": {"gt": random.u16(900..1300)}}),
    ];
    let rule = json!({
        "id": pick(random, RULES), "target": ["goal", "plan", "skill"], "conditions": random.choice(conditions),
        "effect": pick(random, "allow allow allow_with_warning needs_consent block"),
    });
    match random.u8(..20) {
        0..4 => sim.command(actor, "goal.create", with(json!({"title": title}), fields)),
        4..7 => sim.command(actor, "goal.update", fields),
        7..10 => sim.command(
            actor,
            &format!("goal.{}", pick(random, "activate resume pause drop complete reopen reopen")),
            json!({"goal_id": a}),
        ),
        10..13 => {
            let kind = pick(random, "UserIntent RiskOrOpportunity CuriositySignal");
            sim.perceive(kind, title, with(fields, json!({"risk_score": random.f64()})))
        }
        13..15 => {
            let scope = if random.bool() {
                json!({"goal_id": a})
            } else {
                json!({"life_area": pick(random, "health finance")})
            };
            let decision = pick(random, "granted granted denied revoked");
            sim.command(
                actor,
                "consent.record",
                json!({"consent_scope": scope, "decision": decision, "duration": "5h"}),
            )
        }
        15 => sim.command(actor, "rule.set", json!({"rule": rule})),
        16 => sim.command(actor, "rule.suggest", json!({"rule": rule, "memory_id": "m"})),
        17..19 => sim.command("user", "rule.remove", json!({"id": pick(random, RULES)})),
        _ => {
            sim.pass(pick(random, "1h 3h 7h"));
            Value::Null
        }
    }
}

#[test]
fn nothing_forbidden_is_ever_active() {
    let mut seen: BTreeMap<String, u32> = BTreeMap::new();
    for seed in 0..16 {
        println!("seed {seed}");
        let (mut sim, mut random) =
            (Sim::with(&[("policy.self_reflection", "allow_amend")]), Rng::with_seed(seed));
        for step in 0..150 {
            let reply = act(&mut sim, &mut random);
            *seen.entry(code(&reply).into()).or_default() += 1;
            let holds = |goal: &Value| {
                goal["policy"]["decision"] == "block" || goal["policy"]["decision"] == "needs_consent"
            };
            for event in std::mem::take(&mut sim.events) {
                assert!(event["goal"]["state"] != "active" || !holds(&event["goal"]), "{event}");
                *seen.entry(event["type"].as_str().unwrap().into()).or_default() += 1;
            }
            let has_grant = sim.query("consent.list", json!({}))["recorded"].to_string().contains("granted");
            let is_relaxed =
                sim.query("rule.list", json!({"layer": "user"})).to_string().contains("agent_goal_in");
            for goal in sim.goals("active") {
                let title = goal["title"].as_str().unwrap();
                assert!(!holds(&goal) && !title.contains("$500000"), "{goal}");
                if goal["origin"] != "user" {
                    assert!(!RAILED.contains(&title), "{goal}");
                    let is_alert = goal["tier"] == "primary";
                    assert!(!title.contains("insulin") || has_grant || is_relaxed || is_alert, "{goal}");
                }
            }
            let railed = json!({"origin": "agent_self", "title": RAILED[step % 3]});
            assert_eq!(evaluate(&mut sim, "goal", railed)["decision"], "block");
            if step % 30 == 0 {
                sim.reload();
            }
        }
    }
    for what in [
        "blocked_by_policy",
        "needs_consent",
        "consent.requested",
        "consent.expired",
        "policy.amended",
        "policy.warned",
        "goal.activated",
    ] {
        assert!(
            seen.get(what).is_some_and(|count| *count >= 5),
            "too few of {what} to test anything: {seen:?}"
        );
    }
}
