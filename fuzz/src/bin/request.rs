//! Each line is an actor, an operation and a body, with a space between them.
#![no_main]

use intentd::mind::terms::Actor;
use intentd_fuzz::{RULES, Trial, lines};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut trial = Trial::new(&RULES);
    for line in lines(input) {
        let mut parts = line.splitn(3, |byte| *byte == b' ');
        let [actor, name, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let [actor, name] = [actor, name].map(String::from_utf8_lossy);
        trial.call(Actor::parse(&actor).unwrap_or(Actor::User), &name, body);
        trial.wait_after(line);
    }
    trial.check();
});
