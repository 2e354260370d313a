//! The round trip of each operation, for a user with 10 goals and for one with 10,000.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::bus::Timings;
use crate::populated;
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

pub async fn run(seed: u64) {
    let small = medians(&populated(seed, 1, 10, &[]).await.0).await;
    let large = medians(&populated(seed, 1, 10_000, &[]).await.0).await;
    println!("{:<24} {:>12} {:>16}", "Round trip, p50", "10 goals", "10,000 goals");
    small.iter().for_each(|(name, ms)| println!("  {name:<22} {ms:>9.2} ms {:>13.2} ms", large[name]));
}

/// The median of each operation, in milliseconds. A round leaves as many open goals as it found.
async fn medians(rig: &Rig) -> BTreeMap<&'static str, f64> {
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
        for name in [
            "goal.list",
            "goal.graph",
            "user.export",
            "audit.list",
            "consent.list",
            "suggestion.list",
            "prediction.list",
            "belief.list",
        ] {
            watch.query(name, json!({"limit": 10})).await;
        }
        for name in [
            "metrics.get",
            "facts.get",
            "profile.get",
            "rule.list",
            "state.get",
            "attention.get",
            "proposal.list",
            "prediction.calibration",
            "hypothesis.list",
        ] {
            watch.query(name, json!({})).await;
        }
        motivation(&mut watch, n).await;
        consolidation(&mut watch, n).await;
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

async fn motivation(watch: &mut Stopwatch<'_>, n: usize) {
    let offered = watch.command("goal.propose", json!({"goals": format!("Offer {n}")})).await;
    watch.command("goal.remove", json!({"goal_ids": offered["accepted"][0]["goal_id"]})).await;
    watch
        .command("belief.create", json!({"belief_id": n, "statement": format!("Ferry {n} is punctual")}))
        .await;
    watch.command("belief.add_evidence", json!({"belief_id": n, "supports": true})).await;
    watch.query("belief.get", json!({"belief_id": n})).await;
    let prediction = json!({"statement": "It is on time", "confidence": 0.9, "window_end": "2099-01-01", "criteria": {"absent": "delay"}, "belief_id": n});
    let id = watch.command("prediction.create", prediction).await["prediction"]["prediction_id"].take();
    watch.command("prediction.withdraw", json!({"prediction_id": id})).await;
    watch.command("prediction.judge", json!({"prediction_id": id, "outcome": "refuted"})).await;
    let question = watch.query("attention.get", json!({})).await["questions"][0]["question_id"].take();
    watch.command("question.answer", json!({"question_id": question, "answer": "Fog"})).await;
    let hypothesis =
        json!({"statement": "Fog delays ferries", "cause": "fog", "effect": "delay", "within": "1h"});
    let id = watch.command("hypothesis.create", hypothesis).await["hypothesis"]["hypothesis_id"].take();
    watch.command("hypothesis.remove", json!({"hypothesis_id": id})).await;
    watch.command("drive.signal", json!({"axis": "curiosity", "intensity": 0.8, "topic": "tides"})).await;
    watch
        .query("relevance.score", json!({"items": [{"text": "the garden fence"}, {"entity": "garden"}]}))
        .await;
    watch.command("drive.set_range", json!({"drive": "rest", "max": 0.9})).await;
    watch.command("state.reset", json!({})).await;
}

async fn consolidation(watch: &mut Stopwatch<'_>, n: usize) {
    let [a, b] = ["a", "b"].map(|it| format!("{it}{n}"));
    for id in [&a, &b] {
        watch.command("goal.create", json!({"goal_id": id, "title": id})).await;
    }
    watch.command("suggestion.refuse", json!({"goal_id": a, "into": b})).await;
    watch.command("goal.merge", json!({"goal_id": a, "into": b})).await;
    watch.command("goal.unmerge", json!({"goal_id": a})).await;
    watch.command("goal.unfold", json!({"goal_id": a})).await;
    watch.command("goal.sync", json!({"source": "tracker", "statuses": {a: "done", b: "done"}})).await;
    watch.command("consolidation.run", json!({})).await;
}
