//! Reads sums of money from words: `$5,000`, `1.250,50 €`, `usd 2k`, `five thousand dollars`.

use crate::mind::terms::Text;

/// What may follow a bare number that is a sum, as in "wire 5000 to Ana".
const AFTER_A_SUM: [&str; 7] = ["to", "into", "for", "from", "on", "in", "towards"];
/// What may come before one.
const BEFORE_A_SUM: [&str; 20] = [
    "pay",
    "paying",
    "transfer",
    "transferring",
    "wire",
    "wiring",
    "send",
    "sending",
    "spend",
    "spending",
    "invest",
    "investing",
    "withdraw",
    "deposit",
    "donate",
    "lend",
    "borrow",
    "bet",
    "move",
    "give",
];

/// The largest sum among these words. A number is a sum if it has a currency beside it, or stands
/// bare between a verb of paying and a preposition.
pub fn largest_sum(words: &[&str], currencies: &[Text]) -> Option<f64> {
    let words: Vec<&str> = words.iter().flat_map(|word| split_digits(word)).collect();
    let is_currency =
        |word: &&str| currencies.iter().any(|it| **it == **word || word.strip_suffix('s') == Some(it));
    let (mut at, mut largest) = (0, None);
    while at < words.len() {
        let Some((number, length)) = number(&words[at..]) else {
            at += 1;
            continue;
        };
        let (before, after) = (words[..at].last(), words.get(at + length));
        let is_bare_sum = before.is_some_and(|it| BEFORE_A_SUM.contains(it))
            && after.is_none_or(|it| AFTER_A_SUM.contains(it));
        let is_slang = words[at + length - 1] == "grand";
        if is_bare_sum || is_slang || before.is_some_and(is_currency) || after.is_some_and(is_currency) {
            largest = Some(f64::max(number, largest.unwrap_or(0.0)));
        }
        at += length;
    }
    largest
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
    use super::*;
    use crate::mind::title::with_words;

    #[test]
    fn sums_as_people_write_them() {
        let currencies = ["$", "€", "usd", "dollar", "chf"].map(Text::from);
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
            ("Pay 2027 taxes", None),
            ("Send 2000 invitations", None),
            ("Pay invoice 48213 for the roof", None),
            ("Buy a 4k screen", None),
        ] {
            assert_eq!(with_words(text, |words| largest_sum(words, &currencies)), sum, "{text}");
        }
    }
}
