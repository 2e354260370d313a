//! A policy's test cases, each run through the same operations that callers use.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::sandbox::Sandbox;
use crate::mind::reading::List;
use crate::mind::rules::Rules;
use crate::mind::terms::{Actor, Id, UserId};
use crate::mind::values::Decision;
use crate::mind::values::consent::RecordConsent;
use crate::mind::values::evaluate::Described;
use crate::mind::values::profile::Profile;
use crate::mind::values::rule::Target;
use crate::mind::values::rulebook::RuleDraft;
use crate::time::Timestamp;

/// `cases.yaml`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CasesFile {
    pub cases: Vec<Case>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    /// The default is `goal`.
    target: Option<Target>,
    #[schemars(with = "Described")]
    item: Value,
    #[schemars(with = "Option<Profile>")]
    profile: Option<Value>,
    /// The user's own.
    #[serde(default)]
    #[schemars(with = "Vec<RuleDraft>")]
    rules: Vec<Value>,
    #[serde(default)]
    #[schemars(with = "Vec<RecordConsent>")]
    consents: Vec<Value>,
    expect: Decision,
    /// If given, exactly these rules must fire.
    reason_codes: Option<List<Id>>,
    /// If given, the decision for each step of a plan.
    steps: Option<Vec<Decision>>,
}

impl Case {
    /// Says what is wrong, if anything is.
    pub fn run(&self, rules: &Rules, now: Timestamp) -> Result<(), String> {
        let (mut sandbox, user) = (Sandbox::new(rules, now), UserId::nobody());
        let profile = self.profile.iter().map(|profile| ("profile.set", profile.clone()));
        let own_rules = self.rules.iter().map(|rule| ("rule.set", json!({"rule": rule})));
        let consents = self.consents.iter().map(|consent| ("consent.record", consent.clone()));
        let question = json!({"target": self.target.unwrap_or(Target::Goal), "item": self.item});
        let mut got = Value::Null;
        for (name, body) in profile.chain(own_rules).chain(consents).chain([("policy.evaluate", question)]) {
            let reply = sandbox.call(&user, Actor::User, name, body.to_string().as_bytes());
            if let Some(refusal) = reply.refusal {
                return Err(format!("{name} is refused: {}", refusal.message));
            }
            got = serde_json::from_str(&reply.body).map_err(|error| error.to_string())?;
        }
        let sorted = |list: &Value| {
            let mut words: Vec<String> = serde_json::from_value(list.clone()).unwrap_or_default();
            words.sort();
            words
        };
        let steps: Value =
            got["steps"].as_array().into_iter().flatten().map(|it| it["decision"].clone()).collect();
        let (decision, fired) = (&got["decision"], &got["reason_codes"]);
        match (&self.reason_codes, &self.steps) {
            _ if *decision != self.expect.as_str() => {
                Err(format!("expected {}, got {decision} from {fired}", self.expect))
            }
            (Some(codes), _) if sorted(&json!(codes)) != sorted(fired) => {
                Err(format!("expected {} to fire, got {fired}", json!(codes)))
            }
            (_, Some(expected)) if json!(expected) != steps => {
                Err(format!("expected the steps {}, got {steps}", json!(expected)))
            }
            _ => Ok(()),
        }
    }
}
