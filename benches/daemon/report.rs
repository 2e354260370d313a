//! Prints each figure beside its target, and at the end those that were missed.

use std::sync::Mutex;

pub enum Target {
    None,
    AtLeast(f64),
    AtMost(f64),
}

/// Each line that has a target, and whether that holds.
static VERDICTS: Mutex<Vec<(String, bool)>> = Mutex::new(Vec::new());

pub fn report(what: &str, value: f64, unit: &str, target: Target) {
    let decimals = if value < 100.0 { 2 } else { 0 };
    let figure = format!("{what:<66} {value:>9.decimals$} {unit:<11}");
    let (bound, holds) = match target {
        Target::None => return println!("{}", figure.trim_end()),
        Target::AtLeast(bound) => (format!("at least {bound}"), value >= bound),
        Target::AtMost(bound) => (format!("at most {bound}"), value <= bound),
    };
    let line = format!("{figure} {bound:<13} {}", if holds { "holds" } else { "MISSED" });
    println!("{line}");
    VERDICTS.lock().unwrap().push((line, holds));
}

pub fn sum_up() {
    let verdicts = VERDICTS.lock().unwrap();
    let missed: Vec<_> = verdicts.iter().filter(|(_, holds)| !holds).collect();
    println!("\n{} of {} targets hold", verdicts.len() - missed.len(), verdicts.len());
    missed.iter().for_each(|(line, _)| println!("{line}"));
}

/// Of each column.
pub fn medians<const N: usize>(rounds: &[[f64; N]]) -> [f64; N] {
    std::array::from_fn(|column| {
        let mut values: Vec<f64> = rounds.iter().map(|round| round[column]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    })
}
