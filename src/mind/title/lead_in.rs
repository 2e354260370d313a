//! The words that lead up to a goal without being part of it: "help the user to …".

use std::sync::LazyLock;

use super::words::Word;

/// Each lead-in is a row of slots. A slot lists the words that may fill it, and one that ends in
/// `?` may stay empty. None may match the start of a real goal, such as "support user accounts".
const LEAD_INS: &[&[&str]] = &[
    &["please"],
    &["can could would", "you"],
    &["help helping", "the ?", "user me", "to with in ?"],
    &["help", "with"],
    &["assist assisting support supporting", "the ?", "user me", "to with in"],
    &["the ?", "user i", WANTS, "to"],
    &["the ?", "user i", WANTS, "for ?", "help", "to with in ?"],
    &["the ?", "user i", "would", "like", "to"],
    &["the ?", "user i", "would", "like", "help", "to with in ?"],
    &["i'd", "like", "to"],
    &["want wants need needs", "to"],
];

const WANTS: &str = "want wants wanted need needs needed wishes intends asks asked requested";

struct Slot {
    words: Vec<&'static str>,
    is_optional: bool,
}

static SLOTS: LazyLock<Vec<Vec<Slot>>> = LazyLock::new(|| {
    let slot =
        |text: &&'static str| Slot { words: text.split(' ').collect(), is_optional: text.ends_with('?') };
    LEAD_INS.iter().map(|slots| slots.iter().map(slot).collect()).collect()
});

pub fn strip<'w, 't>(mut words: &'w [Word<'t>]) -> &'w [Word<'t>] {
    while let Some(rest) = SLOTS.iter().find_map(|slots| after(slots, words)) {
        words = rest;
    }
    match words {
        [rest @ .., last] if last.text == "please" && rest.len() > 1 => rest,
        _ => words,
    }
}

/// What follows the lead-in, if the words start with it and say more.
fn after<'w, 't>(slots: &[Slot], mut words: &'w [Word<'t>]) -> Option<&'w [Word<'t>]> {
    for slot in slots {
        let (first, rest) = words.split_first()?;
        if slot.words.contains(&first.text) {
            words = rest;
        } else if !slot.is_optional {
            return None;
        }
    }
    words.iter().any(Word::carries_meaning).then_some(words)
}
