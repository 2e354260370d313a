//! A small mind for the targets to apply their input to, and what must hold of it afterwards.

use std::sync::LazyLock;

use intentd::api::Reply;
use intentd::api::sandbox::Sandbox;
use intentd::mind::refusal::Code;
use intentd::mind::rules::Rules;
use intentd::mind::terms::{Actor, UserId};
use intentd::mind::{Outcome, PartWriter, Parts};
use intentd::settings::Settings;
use intentd::time::{Moment, Span};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub static RULES: LazyLock<Rules> = LazyLock::new(|| Settings::load(None, [], &[]).unwrap().rules().unwrap());

/// The ids are those that the seeds use.
const BEGINNING: [(Actor, &str, &str); 5] = [
    (Actor::User, "goal.create", r#"{"goal_id": "a", "title": "Move house", "due_at": "2027-03-10"}"#),
    (Actor::Planner, "goal.create", r#"{"goal_id": "b", "title": "Pack the books", "parent_goal_id": "a"}"#),
    (Actor::Agent, "goal.create", r#"{"goal_id": "c", "title": "Pay $50 to the doctor", "tags": "errand"}"#),
    (
        Actor::User,
        "prediction.create",
        r#"{"statement": "It stays dry", "confidence": 0.9, "window_end": "2027-03-09", "criteria": {"absent": "rain"}}"#,
    ),
    (
        Actor::WorldModel,
        "hypothesis.create",
        r#"{"hypothesis_id": "a", "statement": "Exams tire", "cause": "exam", "effect": "tired", "within": "1h"}"#,
    ),
];

/// How many timers may fire between two inputs.
const MOST_WAKES: usize = 12;

pub struct Trial<'a> {
    sandbox: Sandbox<'a>,
    user: UserId,
}

impl<'a> Trial<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        let now = Moment::parse("2027-03-08T08:00:00Z").unwrap().exact().unwrap();
        let mut trial = Self { sandbox: Sandbox::new(rules, now), user: UserId::new("sam").unwrap() };
        for (actor, name, body) in BEGINNING {
            trial.call(actor, name, body.as_bytes());
        }
        trial.sandbox.happenings.clear();
        trial
    }

    pub fn perceive(&mut self, percept: &[u8]) {
        self.sandbox.perceive("sam", percept.to_vec().into(), 1);
    }

    pub fn call(&mut self, actor: Actor, name: &str, body: &[u8]) -> Reply {
        let reply = self.sandbox.call(&self.user, actor, name, body);
        // Without a store or a broker, this can only mean a reply that cannot be written.
        assert!(reply.refusal.as_ref().is_none_or(|it| it.code != Code::Unavailable), "{}", reply.body);
        reply
    }

    /// Lets up to 40 days pass. The length of the input chooses, so that the fuzzer can.
    pub fn wait_after(&mut self, input: &[u8]) {
        let began = self.sandbox.now();
        let end = began + Span::millis([0, 0, 5_000, 3_600_000, 40 * 86_400_000][input.len() % 5]);
        let wakes = (0..MOST_WAKES).take_while(|_| self.sandbox.step_towards(end)).count();
        assert!(wakes < MOST_WAKES || self.sandbox.now() > began, "the mind keeps waking at {began}");
    }

    /// The mind must still answer, and all that it did must survive the store and the bus.
    pub fn check(mut self) {
        for name in ["briefing.get", "goal.list"] {
            assert!(self.call(Actor::User, name, b"").refusal.is_none());
        }
        for happening in self.sandbox.happenings {
            let Outcome { head, goals, parts, history, filed, audited, closures, events, .. } =
                happening.outcome;
            assert_eq!(stored(&head), head);
            goals.iter().for_each(|change| assert_eq!(stored(&change.after), change.after));
            stored(&(history, filed, audited, closures));
            if let Some((before, after)) = parts {
                let mut copy = Reloaded(before.clone());
                after.save_changes(&before, &mut copy).unwrap();
                assert_eq!(copy.0, after);
            }
            serde_json::to_vec(&events).unwrap();
        }
    }
}

fn stored<T: Serialize + DeserializeOwned>(record: &T) -> T {
    rmp_serde::from_slice(&rmp_serde::to_vec_named(record).unwrap()).unwrap()
}

struct Reloaded(Parts);

impl PartWriter for Reloaded {
    type Error = rmp_serde::decode::Error;

    fn write(&mut self, name: &str, part: &impl Serialize) -> Result<(), Self::Error> {
        let record = rmp_serde::to_vec_named(part).unwrap();
        self.0.load(name.as_bytes(), &mut rmp_serde::Deserializer::from_read_ref(&record))
    }
}

pub fn lines(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    input.split(|byte| *byte == b'\n').take(16)
}
