//! The input is one rule. It is read as a user's, in JSON, and as the deployment's, in YAML.
#![no_main]

use intentd::mind::rules::Rules;
use intentd::mind::terms::Actor;
use intentd::mind::values::policy::{Policy, Source};
use intentd_fuzz::{RULES, Trial};

const ATTRIBUTES: &str = "attributes: {amount: money, audience: text, channel: text, skill: text}";
const PLAN: &str = r#"{"target": "plan", "item": {"title": "Wire $5,000 to my wife", "steps": [{"title": "Post it", "channel": "slack", "amount": "a lot"}]}}"#;

fn judge_by(mut trial: Trial<'_>) {
    trial.call(Actor::Planner, "policy.evaluate", PLAN.as_bytes());
    trial.call(Actor::Agent, "goal.update", br#"{"goal_id": "c", "title": "Go out", "tags": []}"#);
    trial.call(Actor::User, "rule.list", b"");
    trial.check();
}

libfuzzer_sys::fuzz_target!(|rule: &str| {
    if rule.starts_with('{') {
        let mut trial = Trial::new(&RULES);
        trial.call(Actor::User, "profile.set", br#"{"policy_mode": "allow_amend"}"#);
        let suggestion = format!(r#"{{"memory_id": "m", "rule": {rule}}}"#);
        trial.call(Actor::SelfReflection, "rule.suggest", suggestion.as_bytes());
        trial.call(Actor::User, "rule.set", format!(r#"{{"rule": {rule}}}"#).as_bytes());
        judge_by(trial);
    }
    let files = ["rules: []", &format!("{ATTRIBUTES}\nrules:\n  - {rule}"), "life_areas: {health: doctor}"];
    let files = files.map(|text| Source { name: "file".into(), text: format!("version: 1\n{text}") });
    if let Ok(policy) = Policy::read(&files) {
        judge_by(Trial::new(&Rules { policy: policy.into(), ..RULES.clone() }));
    }
});
