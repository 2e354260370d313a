//! The first line is a predicate, and each further line a patch for the facts.
#![no_main]

use intentd::mind::terms::Actor;
use intentd_fuzz::{RULES, Trial, lines};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut lines = lines(input).map(String::from_utf8_lossy);
    let mut trial = Trial::new(&RULES);
    let update = json!({"goal_id": "a", "success_when": lines.next()}).to_string();
    if trial.call(Actor::User, "goal.update", update.as_bytes()).refusal.is_none() {
        for facts in lines {
            trial.call(Actor::User, "facts.set", format!(r#"{{"facts": {facts}}}"#).as_bytes());
        }
        trial.check();
    }
});
