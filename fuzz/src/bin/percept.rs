//! Each line is a message from the percept stream.
#![no_main]

use intentd_fuzz::{RULES, Trial, lines};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut trial = Trial::new(&RULES);
    for line in lines(input) {
        trial.perceive(line);
        trial.wait_after(line);
    }
    trial.check();
});
