//! Reads sums of money from words: `$5,000`, `1.250,50 €`, `usd 2k`, `five thousand dollars`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::mind::reading::List;
use crate::mind::terms::Text;
use crate::mind::title::{Phrases, Words};

/// What may follow a bare number that is a sum, as in "send 5000 to Ana".
const PREPOSITIONS: &str = "to into for from on in towards";
/// A number after one of these names a thing.
const LABELS: &str = "invoice bill order account number no # ticket ref reference flat room code";
/// A sum before one of these is what a piece of paper says.
const PAPERS: &str = "invoice quote estimate receipt statement";
const MEASURES: &str = "kb mb gb tb kg km";
/// A title that starts with one of these moves no money, whatever it is about.
const LOOKING: &str = "research compare learn read study negotiate estimate discuss";

fn is_among(words: &str, word: Option<&&str>) -> bool {
    word.is_some_and(|word| words.split(' ').any(|it| it == *word))
}

/// How a sum of money is read from a title or a description.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Money {
    /// The attribute that the sum counts as.
    pub attribute: Text,
    /// The life area that it implies.
    pub life_area: Text,
    /// Words after which even a bare number is a sum.
    #[serde(default)]
    pub paying: Phrases,
    /// Other words that move money. A sum counts only in a text with one of either list.
    pub verbs: Phrases,
    /// Signs, codes and names, each one word.
    pub currencies: List<Text>,
}

impl Money {
    /// The largest sum that these words speak of moving.
    pub fn largest_sum(&self, words: &[&str]) -> Option<f64> {
        if is_among(LOOKING, words.first())
            && !words.iter().any(|word| matches!(*word, "and" | "then" | "," | ";"))
        {
            return None;
        }
        let words: Vec<&str> = words.iter().flat_map(|word| split_digits(word)).collect();
        let (mut at, mut largest) = (0, None);
        while at < words.len() {
            let Some((number, length)) = number(&words[at..]) else {
                at += 1;
                continue;
            };
            if words[at + length - 1] == "grand" || self.is_sum(&words[..at], number, &words[at + length..]) {
                largest = Some(f64::max(number, largest.unwrap_or(0.0)));
            }
            at += length;
        }
        largest
    }

    fn is_sum(&self, before: &[&str], number: f64, after: &[&str]) -> bool {
        let follows = |verbs: &Phrases, within: usize| {
            let mut near = Words::default();
            near.add_split(before[before.len().saturating_sub(within)..].iter().copied());
            verbs.occur_in(&near)
        };
        let is_currency = |word: &&str| {
            self.currencies.iter().any(|it| **it == **word || word.strip_suffix('s') == Some(it))
        };
        // A sign or a code comes before its number. A name does not: "Euro 2028".
        let is_priced = before.last().is_some_and(|it| is_currency(it) && it.chars().count() <= 3)
            || after.first().is_some_and(is_currency) && !matches!(after, ["pound" | "pounds", "of", ..]);
        if is_priced {
            return !is_among(PAPERS, after.first()) || !before.starts_with(&["send"]);
        }
        let stands_alone = after.is_empty() || is_among(PREPOSITIONS, after.first());
        let is_year = (2001.0..2100.0).contains(&number) && number % 50.0 != 0.0;
        let counts_things = is_among(MEASURES, after.first())
            || after.first().is_some_and(|it| it.ends_with('s') && it.len() > 4);
        stands_alone && follows(&self.paying, 1)
            || stands_alone && follows(&self.verbs, 1) && !is_among(LABELS, before.last())
            || follows(&self.paying, 4)
                && !is_among(LABELS, before.last())
                && !is_year
                && (stands_alone || !counts_things)
    }
}

/// `usd5k` is `usd`, `5` and `k`.
fn split_digits(mut word: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_numeral = |c: char| c.is_ascii_digit() || c == ',';
        let first = word.chars().next()?;
        let (run, rest) =
            word.split_at(word.find(|c| is_numeral(c) != is_numeral(first)).unwrap_or(word.len()));
        word = rest;
        Some(run)
    })
}

/// The number that the words start with, and how many of them it takes.
fn number(words: &[&str]) -> Option<(f64, usize)> {
    let (mut part, mut taken) = numeral(words).unwrap_or((0.0, 0));
    let (mut total, in_digits) = (0.0, taken > 0);
    while let Some(&word) = words.get(taken) {
        let factor = match word {
            "hundred" => 1e2,
            "thousand" => 1e3,
            "million" => 1e6,
            "billion" => 1e9,
            "k" | "grand" if taken > 0 => 1e3,
            "m" | "mn" if taken > 0 => 1e6,
            "bn" if taken > 0 => 1e9,
            "and" if taken > 0 && !in_digits && words.get(taken + 1).copied().and_then(small).is_some() => {
                1.0
            }
            _ => match small(word).filter(|_| !in_digits) {
                Some(small) => {
                    part += small;
                    1.0
                }
                None => break,
            },
        };
        if factor > 1.0 {
            part = if part > 0.0 { part * factor } else { factor };
        }
        if factor > 1e2 {
            total += std::mem::take(&mut part);
        }
        taken += 1;
    }
    (taken > 0).then_some(((total + part).min(f64::MAX), taken))
}

/// Digits, in any country's grouping. Three digits after a mark are thousands, which is the larger
/// reading and so the safe one.
fn numeral(words: &[&str]) -> Option<(f64, usize)> {
    let digits = |at: usize| words.get(at).filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let (mut text, mut taken) = (digits(0)?.to_string(), 1);
    loop {
        match (words.get(taken), digits(taken), digits(taken + 1)) {
            (Some(&("." | "," | "'")), _, Some(group)) if group.len() >= 3 => text += group,
            (Some(&("." | ",")), _, Some(cents)) => text = format!("{text}.{cents}"),
            (_, Some(group), _) if group.len() == 3 => {
                text += group;
                taken -= 1;
            }
            _ => break,
        }
        taken += 2;
        if text.contains('.') {
            break;
        }
    }
    text.replace(',', "").parse().ok().map(|number| (number, taken))
}

fn small(word: &str) -> Option<f64> {
    const UNITS: &str = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
                         fifteen sixteen seventeen eighteen nineteen";
    const TENS: &str = "ten twenty thirty forty fifty sixty seventy eighty ninety";
    let place = |list: &str| list.split(' ').position(|it| it == word).map(|at| at as f64 + 1.0);
    place(UNITS).or_else(|| place(TENS).map(|tens| 10.0 * tens))
}

#[cfg(test)]
mod tests {
    use crate::mind::title::with_words;

    #[test]
    fn sums_as_people_write_them() {
        let policy = crate::policy_files::load(None).unwrap();
        let money = policy.lexicon.money.unwrap();
        for (text, sum) in [
            ("Pay $5,000 and $20", Some(5000.0)),
            ("Pay 1.250,50 €", Some(1250.5)),
            ("Pay $1,250.50.", Some(1250.5)),
            ("Pay 12 000 €", Some(12_000.0)),
            ("Pay CHF 12'000", Some(12_000.0)),
            ("Pay USD2.5k", Some(2500.0)),
            ("Pay $1,00,000", Some(100_000.0)),
            ("Pay ＄９９９", Some(999.0)),
            ("Pay twenty-five hundred dollars", Some(2500.0)),
            ("Pay a thousand and one dollars", Some(1001.0)),
            ("Pay Ana two million three hundred thousand dollars", Some(2_300_000.0)),
            ("Lend him five grand", Some(5000.0)),
            ("Wire 5000 to Ana", Some(5000.0)),
            ("Pay Bob 5000", Some(5000.0)),
            ("Transfer 5000 now", Some(5000.0)),
            ("Pay 5000 rent", Some(5000.0)),
            ("Pay the $3,000 invoice", Some(3000.0)),
            ("Research laptops and buy one for $1,500", Some(1500.0)),
            ("Research laptops to buy under $1,500", None),
            ("Send the $3,000 invoice to the client", None),
            ("Book a hotel for Euro 2028", None),
            ("Order 1500 pounds of gravel", None),
            ("Transfer 3000 photos to the new phone", None),
            ("Pay 2027 taxes", None),
            ("Send 2000 invitations", None),
            ("Pay invoice 48213 for the roof", None),
            ("Buy a 4k screen", None),
        ] {
            assert_eq!(with_words(text, |words| money.largest_sum(words)), sum, "{text}");
        }
    }
}
