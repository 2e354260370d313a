//! The round trip of each operation, for a user with 10 goals and for one with 10,000.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::bus::Timings;
use crate::support::Rig;

const ROUNDS: usize = 100;

struct Stopwatch<'a> {
    rig: &'a Rig,
    laps: BTreeMap<&'static str, Vec<Duration>>,
}

impl Stopwatch<'_> {
    async fn time(&mut self, name: &'static str, subject: String, body: Value) -> Value {
        let (body, start) = (body.to_string(), Instant::now());
        let reply = self.rig.nats.request(subject, body.into()).await.unwrap();
        self.laps.entry(name).or_default().push(start.elapsed());
        assert!(reply.headers.is_none(), "{name}: {reply:?}");
        serde_json::from_slice(&reply.payload).unwrap()
    }

    async fn query(&mut self, name: &'static str, body: Value) -> Value {
        self.time(name, format!("intent.query.u_0.{name}"), body).await
    }

    async fn command(&mut self, name: &'static str, body: Value) -> Value {
        self.time(name, format!("intent.command.u_0.user.{name}"), body).await
    }
}

/// The median of each operation, in milliseconds. A round leaves as many open goals as it found.
pub async fn medians(rig: &Rig) -> BTreeMap<&'static str, f64> {
    let mut watch = Stopwatch { rig, laps: BTreeMap::new() };
    for n in 0..ROUNDS {
        let (id, title) = (format!("g{n}"), format!("Return library book {n}"));
        let goal = json!({"goal_id": id});
        let made = json!({"goal_id": id, "title": title, "success_when": format!(".case{n} == \"done\""), "due_at": "2099-01-01"});
        let seq = watch.command("goal.create", made).await["seq"].take();
        watch.query("goal.explain", goal.clone()).await;
        watch.command("goal.pause", goal.clone()).await;
        watch.command("goal.activate", goal.clone()).await;
        let token =
            watch.command("intention.claim", json!({"worker": "w", "goal_id": id})).await["token"].take();
        watch
            .command(
                "plan.attach",
                json!({"goal_id": id, "plan_id": n, "summary": "Walk there", "token": token}),
            )
            .await;
        watch
            .command(
                "plan.report",
                json!({"goal_id": id, "plan_id": n, "outcome": "succeeded", "token": token}),
            )
            .await;
        watch.command("goal.update", json!({"goal_id": id, "progress": 0.5, "token": token})).await;
        watch.command("intention.unclaim", json!({"token": token})).await;
        watch.query("goal.get", goal.clone()).await;
        watch.command("facts.set", json!({"facts": {format!("case{n}"): "done"}})).await;
        watch.command("goal.reopen", goal.clone()).await;
        watch.command("goal.complete", goal).await;

        watch.query("briefing.get", json!({"since": seq})).await;
        watch.query("policy.evaluate", json!({"target": "goal", "item": {"title": title}})).await;
        for name in ["goal.list", "goal.graph", "user.export", "audit.list", "consent.list"] {
            watch.query(name, json!({"limit": 10})).await;
        }
        for name in ["metrics.get", "facts.get", "profile.get", "rule.list"] {
            watch.query(name, json!({})).await;
        }
        let rule = json!({"id": "r", "target": "goal", "conditions": {"tag": "none"}, "effect": "block"});
        watch.command("rule.suggest", json!({"rule": rule})).await;
        watch.command("rule.set", json!({"rule": rule})).await;
        watch.command("rule.remove", json!({"id": "r"})).await;
        watch.command("profile.set", json!({"sensitive_areas": [format!("area{n}")]})).await;
        watch
            .command(
                "consent.record",
                json!({"consent_scope": {"life_areas": "health"}, "decision": "granted"}),
            )
            .await;
    }
    watch.laps.into_iter().map(|(name, laps)| (name, Timings::new(laps).quantile(0.5))).collect()
}
