//! When two titles are the same goal.
//!
//! A wrong merge loses a request and a missed one only clutters, so titles are the same only if
//! they say the same words in the same order. A coarse [`Title::key`] finds the few titles that
//! might be, and [`Title::says_the_same_as`] decides.

mod contrast;
mod inflection;
mod lead_in;
mod phrases;
mod words;

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub use self::contrast::{contrast, lone_verbs};
pub use self::phrases::{Phrases, Words, with_words};
use self::words::{Word, fold, words};
use super::terms::Text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Text", into = "Text")]
pub struct Title {
    text: Text,
    key: u64,
}

impl From<Text> for Title {
    fn from(text: Text) -> Self {
        Self { key: key_of(&text), text }
    }
}

fn key_of(text: &str) -> u64 {
    let folded = fold(text);
    let words = words(&folded);
    let essential = lead_in::strip(&words).iter().filter(|word| !word.may_be_article());
    essential.fold(0, |key, word| xxh3_64_with_seed(word.root().as_bytes(), key))
}

impl From<Title> for Text {
    fn from(title: Title) -> Self {
        title.text
    }
}

impl Deref for Title {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Title {
    /// Equal for all titles that say the same, and for a few that do not. The store files closed
    /// goals under it, so a change to how it is computed needs a migration.
    pub fn key(&self) -> u64 {
        self.key
    }

    pub fn says_the_same_as(&self, other: &Self) -> bool {
        if self.key != other.key {
            return false;
        }
        if self.text == other.text {
            return true;
        }
        let (ours, theirs) = (fold(&self.text), fold(&other.text));
        let (ours, theirs) = (words(&ours), words(&theirs));
        // Titles that are all punctuation or articles have no words to agree on.
        if !ours.iter().any(|word| !word.may_be_article()) {
            return caseless::default_caseless_match_str(&self.text, &other.text);
        }
        same_words(lead_in::strip(&ours), lead_in::strip(&theirs))
    }
}

fn same_words(mut ours: &[Word<'_>], mut theirs: &[Word<'_>]) -> bool {
    // Titles lead with their verb. Elsewhere an ending makes another word: heat, heating.
    let mut is_verb = true;
    loop {
        match (ours.split_first(), theirs.split_first()) {
            (None, None) => return true,
            (Some((a, a_rest)), Some((b, b_rest))) if a.matches(b, is_verb) => {
                is_verb = matches!(a.text, "and" | "or" | "then");
                (ours, theirs) = (a_rest, b_rest);
            }
            (Some((a, rest)), _) if a.is_article => (ours, is_verb) = (rest, false),
            (_, Some((b, rest))) if b.is_article => (theirs, is_verb) = (rest, false),
            _ => return false,
        }
    }
}

/// The distinct words that carry a text's subject, as hashes of their roots, in no useful order.
pub fn keywords(text: &str) -> Vec<u64> {
    let folded = fold(text);
    let mut hashes: Vec<u64> = lead_in::strip(&words(&folded))
        .iter()
        .filter(|word| word.carries_meaning())
        .map(|word| xxh3_64(word.root().as_bytes()))
        .collect();
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

/// Text in the form that a search compares: one Unicode form and no letter case.
pub fn searchable(text: &str) -> String {
    fold(text).text.into()
}

#[cfg(test)]
mod tests;
