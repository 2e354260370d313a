//! Finds whole words and phrases in a text, in any letter case and in their inflected forms.

use std::ops::Range;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::inflection;
use super::words::{fold, split};
use crate::mind::reading::List;
use crate::mind::terms::Text;

/// Stands between two texts, so that no phrase spans both.
const BREAK: u64 = 0;

/// The words of a folded text, without articles and without the ending of a possessive.
fn plain_words(folded: &str) -> impl Iterator<Item = &str> {
    let words = split(folded).map(|(_, word)| word.strip_suffix("'s").unwrap_or(word));
    words.filter(|word| !matches!(*word, "a" | "an" | "the"))
}

/// Gives `read` the words of a text, in the form in which phrases are matched.
pub fn with_words<T>(text: &str, read: impl FnOnce(&[&str]) -> T) -> T {
    read(&plain_words(&fold(text).text).collect::<SmallVec<&str, 24>>())
}

fn hash(word: &str) -> u64 {
    xxh3_64(word.as_bytes())
}

/// The words of one or more texts, as hashes.
#[derive(Clone, Debug, Default)]
pub struct Words(SmallVec<u64, 40>);

impl Words {
    pub fn of(text: &str) -> Self {
        let mut words = Self::default();
        words.add(text);
        words
    }

    pub fn add(&mut self, text: &str) {
        self.add_split(plain_words(&fold(text).text));
    }

    pub fn add_split<'a>(&mut self, words: impl Iterator<Item = &'a str>) {
        words.for_each(|word| self.0.push(hash(word)));
        self.0.push(BREAK);
    }

    /// Whether these hold exactly the words of `name`, in a row.
    pub fn mention(&self, name: &str) -> bool {
        let name = Self::of(name).0;
        let name = &name[..name.len() - 1];
        !name.is_empty() && self.0.windows(name.len()).any(|run| run == name)
    }
}

/// A list of words and phrases. "Pay bill" is found in "paying the bills", but "savings" is not
/// found in "save": a listed word matches only itself and the forms made from it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(from = "List<Text>", into = "Vec<Text>")]
#[schemars(inline)]
pub struct Phrases {
    listed: Vec<Text>,
    /// For each phrase, the forms of each of its words.
    forms: Vec<Vec<Vec<u64>>>,
    by_first_word: HashMap<u64, SmallVec<usize, 2>>,
    /// A bit for each of those words. Most lists have nothing to do with most texts.
    first_words: [u64; 16],
}

fn bit(word: u64) -> (usize, u64) {
    (word as usize / 64 % 16, 1 << (word % 64))
}

impl Phrases {
    pub fn listed(&self) -> &[Text] {
        &self.listed
    }

    /// Each find, as the phrase's place in the list and the words that it covers.
    pub fn find<'a>(&'a self, words: &'a Words) -> impl Iterator<Item = (usize, Range<usize>)> + 'a {
        let words = &words.0[..];
        words.iter().enumerate().filter(|(_, word)| self.may_start_with(**word)).flat_map(
            move |(at, word)| {
                self.by_first_word.get(word).into_iter().flatten().filter_map(move |&phrase| {
                    let (forms, end) = (&self.forms[phrase], at + self.forms[phrase].len());
                    let fits =
                        forms.iter().zip(words.get(at..end)?).all(|(forms, word)| forms.contains(word));
                    fits.then_some((phrase, at..end))
                })
            },
        )
    }

    pub fn occur_in(&self, words: &Words) -> bool {
        words.0.iter().any(|word| self.may_start_with(*word)) && self.find(words).next().is_some()
    }

    fn may_start_with(&self, word: u64) -> bool {
        let (at, bit) = bit(word);
        self.first_words[at] & bit != 0
    }

    /// A listed phrase that has no word, and so can never be found.
    pub fn wordless(&self) -> Option<&Text> {
        self.listed.iter().zip(&self.forms).find_map(|(text, forms)| forms.is_empty().then_some(text))
    }
}

impl From<List<Text>> for Phrases {
    fn from(List(listed): List<Text>) -> Self {
        let forms_of = |word: &&str| inflection::forms(word).iter().map(|form| hash(form)).collect();
        let forms: Vec<Vec<Vec<u64>>> = listed
            .iter()
            .map(|text| with_words(text, |words| words.iter().map(forms_of).collect()))
            .collect();
        let mut by_first_word: HashMap<_, SmallVec<_, _>> = HashMap::default();
        for (phrase, forms) in forms.iter().enumerate() {
            for form in forms.first().into_iter().flatten() {
                by_first_word.entry(*form).or_default().push(phrase);
            }
        }
        let mut first_words = [0; 16];
        by_first_word.keys().map(|word| bit(*word)).for_each(|(at, bit)| first_words[at] |= bit);
        Self { listed, forms, by_first_word, first_words }
    }
}

impl From<Phrases> for Vec<Text> {
    fn from(phrases: Phrases) -> Self {
        phrases.listed
    }
}

impl PartialEq for Phrases {
    fn eq(&self, other: &Self) -> bool {
        self.listed == other.listed
    }
}
