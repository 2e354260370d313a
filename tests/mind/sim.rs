//! One user's mind on a real store, with a clock that the test moves.

use std::sync::Arc;

use intentd::api::intake::Arrival;
use intentd::api::{Ask, Call, Request};
use intentd::mind::rules::Rules;
use intentd::mind::terms::UserId;
use intentd::mind::{Lens, Mind, Outcome, Scope, World};
use intentd::settings::Settings;
use intentd::store::{Batch, Journal, Progress, Store, StoredArchive};
use intentd::time::{Moment, Span, Timestamp};
pub use serde_json::{Value, json};

pub const START: &str = "2027-01-04T09:00:00Z";

pub struct Sim {
    pub mind: Mind,
    pub now: Timestamp,
    /// Each is the event's `data`, with its name under `type`.
    pub events: Vec<Value>,
    /// The questions that wait for an advisor.
    pub asks: Vec<Ask>,
    rules: Rules,
    user: UserId,
    journal: Journal,
    batch: Batch,
    progress: Progress,
    percepts: u64,
    _dir: tempfile::TempDir,
}

pub fn span(text: &str) -> Span {
    Span::try_from(text.to_owned()).unwrap()
}

pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn pick<'a>(random: &mut fastrand::Rng, words: &'a str) -> &'a str {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

/// The error code of a reply, or "ok".
pub fn code(reply: &Value) -> &str {
    reply["error"]["code"].as_str().unwrap_or("ok")
}

impl Sim {
    pub fn new() -> Self {
        Self::with(&[])
    }

    pub fn with(settings: &[(&str, &str)]) -> Self {
        let flags: Vec<_> = settings.iter().map(|(key, value)| (*key, value.to_string())).collect();
        let rules = Settings::load(None, [], &flags).unwrap().rules().unwrap();
        let dir = tempfile::tempdir().unwrap();
        let store = Arc::new(Store::open(dir.path(), 1 << 20).unwrap());
        let (journal, mut batch) = Journal::open(store, 1 << 16).unwrap();
        let (user, now) = (UserId::new("u").unwrap(), Moment::parse(START).unwrap().exact().unwrap());
        let mut progress = Progress::default();
        batch.turn_buckets(&mut progress, now, span("7d"));
        let mind = Mind::new(batch.read(|rows| rows.state(&user, 1)).unwrap(), &rules, now);
        Self {
            mind,
            now,
            events: Vec::new(),
            asks: Vec::new(),
            rules,
            user,
            journal,
            batch,
            progress,
            percepts: 0,
            _dir: dir,
        }
    }

    fn step<T>(&mut self, work: impl FnOnce(&mut Mind, World<'_>) -> (T, Outcome)) -> T {
        let (now, rules) = (self.now, &self.rules);
        let (result, mut outcome) = {
            let archive = StoredArchive::of_batch(&self.batch, &self.user, &self.progress, now - span("7d"));
            let world = |archive| World {
                rules,
                archive,
                now,
                received: now,
                stamp: 0,
                heard_until: now,
                epoch: 1,
                seed: 7,
            };
            let result = work(&mut self.mind, world(&archive));
            archive.lend(|_| result).unwrap()
        };
        self.batch.save(&self.user, &outcome).unwrap();
        self.asks.extend(Ask::all_in(&self.user, &mut outcome));
        if let Some((source, id)) = &outcome.seen {
            self.batch.remember(&self.progress, &self.user, ["percept", source, id], now, &()).unwrap();
        }
        for event in &outcome.events {
            let (noun, verb) = event.name();
            self.events.push(with(json!(event), json!({"type": format!("{noun}.{verb}")})));
        }
        result
    }

    /// Moves the clock, and wakes the mind only at the times that it asked for.
    pub fn pass(&mut self, time: &str) {
        let (end, mut in_place) = (self.now + span(time), 0);
        while let Some(at) =
            self.mind.state().head.wakes().into_iter().flatten().min().filter(|at| *at <= end)
        {
            in_place = if at > self.now { 0 } else { in_place + 1 };
            assert!(in_place < 5, "the mind keeps waking at {at}");
            self.now = self.now.max(at);
            self.step(|mind, world| ((), mind.wake(world).unwrap()));
        }
        self.now = end;
    }

    /// Commits, and loads the mind from the store again.
    pub fn reload(&mut self) {
        self.journal.commit(Some(&mut self.batch.seal())).unwrap();
        let state = self.batch.read(|rows| rows.state(&self.user, 1)).unwrap();
        let kept = self.mind.state();
        assert_eq!((state.head, &state.parts, state.goals()), (kept.head, &kept.parts, kept.goals()));
        self.mind = Mind::new(state, &self.rules, self.now);
    }

    fn request(&mut self, kind: &str, rest: &str, body: Value) -> Value {
        let reply = match Request::new(kind, rest).read(body.to_string().as_bytes(), None, &self.rules.limits)
        {
            Err(refusal) => return json!({"error": refusal}),
            Ok(Call::Order(order)) => self.step(|mind, world| order.carry_out(mind, world)),
            Ok(Call::Ask(user, question)) => self.batch.read(|rows| {
                let lens = Lens { state: self.mind.state(), rules: &self.rules, now: self.now };
                let archive = StoredArchive::new(rows, &user);
                archive.lend(|archive| (question.answer)(&Scope { lens, archive, room: 1 << 20 })).unwrap()
            }),
            Ok(_) => unreachable!(),
        };
        serde_json::from_str(&reply.body).unwrap()
    }

    pub fn query(&mut self, name: &str, body: Value) -> Value {
        self.request("query", &format!("u.{name}"), body)
    }

    pub fn command(&mut self, actor: &str, name: &str, body: Value) -> Value {
        self.request("command", &format!("u.{actor}.{name}"), body)
    }

    /// A command that must succeed.
    #[track_caller]
    pub fn must(&mut self, actor: &str, name: &str, body: Value) -> Value {
        let reply = self.command(actor, name, body);
        assert_eq!(code(&reply), "ok", "{name}: {reply}");
        reply
    }

    /// Creates a goal whose id is also its title.
    #[track_caller]
    pub fn create(&mut self, actor: &str, id: &str, fields: Value) -> Value {
        self.must(actor, "goal.create", with(json!({"goal_id": id, "title": id}), fields))["goal"].take()
    }

    /// A lifecycle command such as `pause`. Returns its error code, or "ok".
    pub fn act(&mut self, actor: &str, verb: &str, id: &str) -> String {
        code(&self.command(actor, &format!("goal.{verb}"), json!({"goal_id": id}))).into()
    }

    pub fn link(&mut self, from: &str, relation: &str, to: &str) -> Value {
        self.command("user", "goal.link", json!({"from": from, "relation": relation, "to": to}))
    }

    /// A percept with a fresh id. `kind` is its type without "Event".
    pub fn percept(&mut self, kind: &str, summary: &str, fields: Value) -> Value {
        self.percepts += 1;
        let percept = json!({
            "percept_id": self.percepts,
            "percept_type": format!("{kind}Event"),
            "source_component": "sensor",
            "summary_text": summary,
        });
        with(percept, fields)
    }

    /// Submits a percept and returns the reply.
    pub fn perceive(&mut self, kind: &str, summary: &str, fields: Value) -> Value {
        let percept = self.percept(kind, summary, fields);
        self.command("user", "percept.submit", percept)
    }

    /// Takes a message as if from the stream.
    pub fn deliver(&mut self, address: &str, body: &[u8]) {
        let arrival = Arrival::read(address, body.to_vec().into(), None, 1, &self.rules);
        self.step(|mind, world| arrival.take_effect(mind, world));
    }

    /// Runs a cycle of consolidation, and returns the last question of this kind that it asks.
    pub fn consolidate(&mut self, task: &str) -> Option<Ask> {
        self.asks.clear();
        self.must("operator", "consolidation.run", json!({}));
        self.asks.iter().rfind(|ask| ask.request.task().as_str() == task).cloned()
    }

    /// Answers as an advisor would. What does not fit counts as no answer.
    pub fn advise(&mut self, ask: &Ask, answer: Value) {
        let order = ask.answered(answer.to_string().as_bytes(), &self.rules.limits).ok();
        if let Some(order) = order.or_else(|| ask.unanswered()) {
            self.step(|mind, world| order.carry_out(mind, world));
        }
    }

    pub fn goal(&mut self, id: &str) -> Value {
        self.query("goal.get", json!({"goal_id": id}))["goal"].take()
    }

    /// The value of one term of a goal's score.
    pub fn term(&mut self, id: &str, name: &str) -> f64 {
        let terms = self.query("goal.explain", json!({"goal_id": id}))["terms"].take();
        terms.as_array().unwrap().iter().find(|term| term["name"] == name).unwrap()["value"].as_f64().unwrap()
    }

    pub fn goals(&mut self, state: &str) -> Vec<Value> {
        self.query("goal.list", json!({"state": state}))["goals"].as_array().unwrap().clone()
    }

    /// The goal's state, and after a slash what holds it back, as in `paused/blocker`.
    pub fn state(&mut self, id: &str) -> String {
        let goal = self.goal(id);
        let cause = goal["pause"]["cause"].as_str().or(goal["waiting_for"].as_str());
        [goal["state"].as_str(), cause].into_iter().flatten().collect::<Vec<_>>().join("/")
    }

    /// The titles of the intentions, sorted.
    pub fn active(&mut self) -> Vec<String> {
        let mut titles: Vec<_> =
            self.goals("active").iter().map(|it| it["title"].as_str().unwrap().into()).collect();
        titles.sort();
        titles
    }

    pub fn focus(&mut self) -> Value {
        self.query("intention.focus", json!({}))["intention"]["title"].take()
    }

    /// The value of a drive or an affect scalar, such as `affect/valence`.
    pub fn gauge(&mut self, path: &str) -> f64 {
        self.query("state.get", json!({})).pointer(&format!("/{path}/value")).unwrap().as_f64().unwrap()
    }

    /// The items under `key` in a query's reply.
    pub fn list(&mut self, name: &str, key: &str) -> Vec<Value> {
        self.query(name, json!({}))[key].as_array().unwrap().clone()
    }

    pub fn count(&self, name: &str) -> usize {
        self.events.iter().filter(|event| event["type"] == name).count()
    }

    /// The events since the last call, each as its name and its goal's title.
    pub fn told(&mut self) -> Vec<String> {
        let line = |event: Value| {
            let title = event["goal"]["title"].as_str().or(event["intention"]["title"].as_str());
            format!("{} {}", event["type"].as_str().unwrap(), title.unwrap_or("-"))
        };
        self.events.drain(..).map(line).collect()
    }
}
