//! Makes random percepts and commands, remembers which were accepted, and checks the daemon against
//! that. It knows the wire contract and nothing of the daemon's insides.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

/// One user's side of the story.
pub struct Ledger {
    pub user: String,
    random: fastrand::Rng,
    made: u64,
    errands: Vec<String>,
    /// In the order in which the stream took them.
    accepted: Vec<Value>,
    /// The first reply to each `request_id`.
    answers: BTreeMap<String, Value>,
    /// The highest `userseq` that any reply or event has shown.
    seen: u64,
}

impl Ledger {
    pub fn new(user: impl ToString, seed: u64) -> Self {
        let (user, random) = (user.to_string(), fastrand::Rng::with_seed(seed));
        Self {
            user,
            random,
            made: 0,
            errands: Vec::new(),
            accepted: Vec::new(),
            answers: BTreeMap::new(),
            seen: 0,
        }
    }

    /// Its id says what must come of it: a `wish` creates or reinforces its goal, and a `bad` one is rejected.
    pub fn percept(&mut self) -> Value {
        self.made += 1;
        let wish = format!("Wish {}", self.random.u8(..12));
        let (kind, percept_type, text, mut percept) = match self.random.u8(..20) {
            0 => ("bad", "UserIntentEvent", wish, json!({"risk_score": 85})),
            1 => ("end", "UserIntentEvent", wish, json!({"goal_action": "complete"})),
            2 => ("noise", "StateChangeEvent", "The kettle boils".into(), json!({"valence": -0.8})),
            3 => ("noise", "CuriositySignalEvent", format!("Explore fern{}", self.random.u8(..4)), json!({})),
            4 => ("noise", "RiskOrOpportunityEvent", "Storm warning".into(), json!({"risk_score": 0.9})),
            _ => ("wish", "UserIntentEvent", wish, json!({"urgency_score": self.random.f32()})),
        };
        percept["percept_id"] = format!("{kind}-{}", self.made).into();
        percept["percept_type"] = percept_type.into();
        percept["source_component"] = "ledger".into();
        percept["summary_text"] = text.into();
        percept
    }

    /// The stream has acknowledged a percept, for the first time or again.
    pub fn accepted(&mut self, percept: &Value) {
        if self.accepted.last() != Some(percept) {
            self.accepted.push(percept.clone());
        }
    }

    /// The name and the body of a command of the user's. `now` is in Unix milliseconds.
    pub fn command(&mut self, now: i64) -> (&'static str, Value) {
        self.made += 1;
        let mut errand = || self.random.choice(self.errands.iter().rev().take(6)).cloned();
        let (goal_id, other) = (errand(), errand());
        let (name, mut body) = match self.random.u8(..8) {
            _ if goal_id.is_none() => self.errand(),
            0 => ("goal.pause", json!({"goal_id": goal_id, "until": now + self.random.i64(2000..7_200_000)})),
            1 => ("goal.activate", json!({"goal_id": goal_id})),
            2 => ("goal.complete", json!({"goal_id": goal_id})),
            3 => ("goal.drop", json!({"goal_id": goal_id})),
            4 => ("goal.link", json!({"from": goal_id, "relation": "blocks", "to": other})),
            5 => ("goal.update", json!({"goal_id": goal_id, "priority": self.random.f32()})),
            _ => self.errand(),
        };
        body["request_id"] = format!("{name}-{}", self.made).into();
        (name, body)
    }

    fn errand(&mut self) -> (&'static str, Value) {
        self.errands.push(format!("errand{}", self.made));
        ("goal.create", json!({"goal_id": self.errands.last(), "title": self.errands.last()}))
    }

    /// A command got a reply other than `unavailable`.
    pub fn answered(&mut self, body: &Value, reply: Value) {
        let id = text(&body["request_id"]);
        assert!(
            !id.starts_with("goal.create") || reply["created"] == true,
            "{id} was carried out twice: {reply}"
        );
        self.saw(&reply["seq"]);
        let first = self.answers.entry(id.into()).or_insert(reply.clone());
        assert_eq!(*first, reply, "{id} got two different replies");
    }

    /// A reply or an event has shown this `userseq`.
    pub fn saw(&mut self, seq: &Value) {
        self.seen = self.seen.max(seq.as_u64().unwrap());
    }

    /// The reply to a query that was asked after all that was seen so far.
    pub fn queried(&mut self, reply: &Value) {
        let seq = reply["seq"].as_u64().unwrap_or_else(|| panic!("{reply}"));
        assert!(
            seq >= self.seen,
            "{}: an answered command or a seen event was lost: {seq} < {}",
            self.user,
            self.seen
        );
        self.seen = seq;
    }

    /// `pages` are the replies to `goal.list` for all states, asked once the daemon had caught up.
    /// `stream` is the event stream, read after that.
    pub fn check(&mut self, pages: &[Value], stream: &[Value]) {
        pages.iter().for_each(|page| self.queried(page));
        let (user, goals) = (&self.user, || pages.iter().flat_map(|page| page["goals"].as_array().unwrap()));
        let events: Vec<&Value> = stream.iter().filter(|event| event["userid"] == *user).collect();
        for (event, userseq) in events.iter().zip(1..) {
            assert!(
                event["epoch"] == 1 && event["userseq"] == userseq,
                "{user}: expected event {userseq}: {event}"
            );
        }
        assert!(events.len() as u64 >= self.seen, "{user}: event {} is not in the stream", self.seen);
        assert!(events.is_sorted_by_key(|it| millis(&it["time"])), "{user}: time went back");

        let mut by_cause: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
        events
            .iter()
            .for_each(|it| by_cause.entry(it["causeid"].as_str().unwrap_or("")).or_default().push(it));
        let (mut wishes, mut last) = (BTreeMap::<&str, u64>::new(), 0);
        for percept in &self.accepted {
            let (id, title) = (text(&percept["percept_id"]), text(&percept["summary_text"]));
            let caused = by_cause.get(id).cloned().unwrap_or_default();
            let first = caused.first().map_or(last, |it| it["userseq"].as_u64().unwrap());
            assert!(std::mem::replace(&mut last, first) <= first, "{user}: {id} took effect out of order");
            let count = |part: &dyn Fn(&Value) -> Option<String>| {
                caused.iter().filter_map(|it| part(it)).collect::<BTreeSet<_>>().len()
            };
            if id.starts_with("wish") {
                let sighting = |event: &Value| {
                    let goal = Some(&event["data"]["goal"]).filter(|goal| goal["title"] == title)?;
                    Some(format!("{} {}", goal["goal_id"], sightings(goal)))
                };
                assert_eq!(count(&sighting), 1, "{user}: the effects of {id}");
                *wishes.entry(title).or_default() += 1;
            } else if id.starts_with("bad") {
                // Each copy that the stream took is rejected once.
                let copies = count(&|event| Some(event["data"].get("stream_seq")?.to_string()));
                assert!(copies > 0 && copies == caused.len(), "{user}: the rejections of {id}: {caused:?}");
            }
        }
        let mut stored = BTreeMap::new();
        for goal in goals().filter(|goal| text(&goal["title"]).starts_with("Wish")) {
            *stored.entry(text(&goal["title"])).or_default() += sightings(goal);
        }
        assert_eq!(stored, wishes, "{user}: how often each wish was stored, and was sent");

        for (id, reply) in self.answers.iter().filter(|(_, reply)| reply["goal"].is_object()) {
            let goal = goals().find(|goal| goal["goal_id"] == reply["goal"]["goal_id"]);
            let revision = |goal: &Value| goal["revision"].as_u64();
            assert!(
                goal.and_then(revision) >= revision(&reply["goal"]),
                "{user}: {id} was answered, and lost"
            );
            let late = by_cause
                .get(&**id)
                .into_iter()
                .flatten()
                .find(|it| it["userseq"].as_u64() > reply["seq"].as_u64());
            assert!(late.is_none(), "{user}: {id} took effect again after its reply");
        }
        for page in pages {
            let (states, intentions) = follow(&events[..page["seq"].as_u64().unwrap() as usize]);
            for goal in page["goals"].as_array().unwrap() {
                let id = text(&goal["goal_id"]);
                assert_eq!(states.get(id).copied(), goal["state"].as_str(), "{user}: the state of {id}");
                assert_eq!(intentions.contains(id), goal["state"] == "active", "{user}: the intention {id}");
            }
            assert!(
                page != &pages[0] || states.keys().all(|id| goals().any(|it| it["goal_id"] == *id)),
                "{user}: a goal is gone"
            );
        }
    }
}

/// Each goal's state and the intentions, as a follower of these events knows them.
fn follow<'a>(events: &[&'a Value]) -> (BTreeMap<&'a str, &'a str>, BTreeSet<&'a str>) {
    let (mut states, mut intentions) = (BTreeMap::new(), BTreeSet::new());
    for event in events {
        let id = event["subject"].as_str().unwrap_or_default();
        match text(&event["type"]) {
            "intent.intention.adopted" => assert!(intentions.insert(id), "adopted twice: {event}"),
            "intent.intention.released" => assert!(intentions.remove(id), "never adopted: {event}"),
            name if name.starts_with("intent.goal.") => {
                let is_new = states.insert(id, text(&event["data"]["goal"]["state"])).is_none();
                assert_eq!(is_new, name == "intent.goal.proposed", "{event}");
            }
            _ => {}
        }
    }
    (states, intentions)
}

fn sightings(goal: &Value) -> u64 {
    1 + goal["activity_stats"]["times_reinforced"].as_u64().unwrap_or(0)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

fn millis(time: &Value) -> i64 {
    text(time).parse::<jiff::Timestamp>().unwrap().as_millisecond()
}
