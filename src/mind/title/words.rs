//! Splits a title into the words, numbers and symbols that say something.

use std::borrow::Cow;

use caseless::Caseless;
use smallvec::SmallVec;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::inflection;

/// Text in one Unicode form and without letter case.
pub struct Folded<'a> {
    pub text: Cow<'a, str>,
    original: &'a str,
    /// Where the capitals were, unless the original is ASCII and shows that itself.
    capitals: Option<Vec<usize>>,
}

impl Folded<'_> {
    fn had_capital(&self, at: usize) -> bool {
        match &self.capitals {
            Some(capitals) => capitals.binary_search(&at).is_ok(),
            None => self.original.as_bytes()[at].is_ascii_uppercase(),
        }
    }
}

pub fn fold(text: &str) -> Folded<'_> {
    if text.is_ascii() {
        let has_capitals = text.bytes().any(|byte| byte.is_ascii_uppercase());
        let folded = if has_capitals { text.to_ascii_lowercase().into() } else { text.into() };
        return Folded { text: folded, original: text, capitals: None };
    }
    let mut folded = String::with_capacity(text.len());
    let mut capitals = Vec::new();
    let mut push = |c: char| {
        if c.is_uppercase() {
            capitals.push(folded.len());
        }
        match c {
            _ if c.is_ascii() => folded.push(c.to_ascii_lowercase()),
            '‘' | '’' | 'ʼ' => folded.push('\''),
            '‐'..='–' | '−' => folded.push('-'),
            // Invisible: soft hyphen, zero-width space, direction marks, emoji presentation.
            '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{fe0f}' | '\u{feff}' => {}
            _ => folded.extend(std::iter::once(c).default_case_fold().nfc()),
        }
    };
    // Compatibility folding alone would make 10² the same as 102, and 1½ as 11⁄2.
    let raised = |c| matches!(c, '²' | '³' | '¹' | '¼'..='¾' | '⁰'..='⁹' | '⅐'..='⅞');
    let marked = text.chars().flat_map(|c| raised(c).then_some('^').into_iter().chain([c]));
    marked.nfkc().for_each(&mut push);
    Folded { text: folded.into(), original: text, capitals: Some(capitals) }
}

#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    pub text: &'a str,
    /// Whether the title says the same without it.
    pub is_article: bool,
    /// Capitalised where only a name would be.
    pub is_name: bool,
}

impl Word<'_> {
    /// "The user's" counts as an article: it is how others say "my".
    pub fn may_be_article(&self) -> bool {
        matches!(self.text, "a" | "an" | "the" | "my" | "user's")
    }

    pub fn root(&self) -> std::borrow::Cow<'_, str> {
        inflection::root(self.text)
    }

    pub fn matches(&self, other: &Self, as_verbs: bool) -> bool {
        // Luca and Lucas are two people, not one person and a plural.
        let may_inflect = !(self.is_name && other.is_name);
        inflection::same_spelling(self.text, other.text)
            || may_inflect && inflection::same_word(self.text, other.text, as_verbs)
    }

    pub fn carries_meaning(&self) -> bool {
        self.text.contains(char::is_alphanumeric) && !self.may_be_article() && !is_function_word(self.text)
    }
}

#[rustfmt::skip]
fn is_function_word(word: &str) -> bool {
    matches!(
        word,
        "about" | "after" | "and" | "are" | "as" | "at" | "be" | "been" | "before" | "but" | "by"
            | "for" | "from" | "had" | "has" | "have" | "her" | "his" | "i" | "in" | "into" | "is"
            | "it" | "its" | "me" | "of" | "on" | "or" | "our" | "that" | "their" | "this" | "to"
            | "up" | "user" | "was" | "were" | "will" | "with" | "your"
    )
}

/// Each word of a folded text, and where it starts.
pub fn split(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    std::iter::from_fn(move || {
        loop {
            let start = end + text.as_bytes()[end..].iter().position(|byte| *byte != b' ')?;
            let (before, rest) = text.split_at(start);
            let first = rest.chars().next()?;
            end = start + if is_letter(first) { word_length(rest) } else { first.len_utf8() };
            if first.is_alphanumeric() || says_something(before, first, &rest[first.len_utf8()..]) {
                return Some((start, if first == '&' { "and" } else { &text[start..end] }));
            }
        }
    })
}

pub fn words<'a>(folded: &'a Folded<'_>) -> SmallVec<Word<'a>, 16> {
    let mut words = SmallVec::<Word<'_>, 16>::new();
    let all_capitals = !folded.original.contains(char::is_lowercase);
    for (start, text) in split(&folded.text) {
        let capital = !all_capitals && folded.had_capital(start);
        words.push(Word { text, is_article: false, is_name: capital && !words.is_empty() });
    }
    let in_title_case = words.iter().skip(1).all(|word| word.is_name || !word.carries_meaning());
    for at in 0..words.len() {
        // "A" is also a label, as in "vitamin A", "plan a" and "from a to b".
        let is_label = words[at].text == "a"
            && (words[at].is_name && !in_title_case
                || words.get(at + 1).is_none_or(|next| is_function_word(next.text)));
        words[at].is_article = words[at].may_be_article() && !is_label;
    }
    words
}

/// Whether `c` runs on into a word. Scripts written without spaces are taken sign by sign.
fn is_letter(c: char) -> bool {
    let stands_alone = matches!(
        c,
        '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{20000}'..
    );
    c.is_ascii_alphanumeric()
        || !c.is_ascii() && !stands_alone && (c.is_alphanumeric() || is_combining_mark(c))
}

/// An apostrophe between letters stays in its word, and so does the comma in 1,000.
fn word_length(text: &str) -> usize {
    let ends_word = |&(at, c): &(usize, char)| {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        match c {
            '\'' => !(before.ends_with(char::is_alphabetic) && after.starts_with(is_letter)),
            ',' => {
                let digits = after.bytes().take_while(u8::is_ascii_digit).count();
                !(before.ends_with(|c: char| c.is_ascii_digit()) && before != "0" && digits == 3)
            }
            _ => !is_letter(c),
        }
    };
    let plain = text.bytes().take_while(u8::is_ascii_alphanumeric).count();
    if matches!(text.as_bytes().get(plain), None | Some(b' ')) {
        return plain;
    }
    text[plain..]
        .char_indices()
        .map(|(at, c)| (plain + at, c))
        .find(ends_word)
        .map_or(text.len(), |(at, _)| at)
}

/// Whether a sign that is no letter changes what a title says. Whatever is not known to be mere
/// punctuation does.
fn says_something(before: &str, sign: char, after: &str) -> bool {
    let (ends_word, starts_word) = (before.ends_with(is_letter), after.starts_with(is_letter));
    let (after_digit, before_digit) =
        (before.ends_with(char::is_numeric), after.starts_with(char::is_numeric));
    match sign {
        // 3-5 and 1.5, but not covid-19.
        '-' | '.' | ',' | ':' if after_digit && before_digit => true,
        // -5, -$5 and --force, and the grade in A-.
        '-' if !ends_word => after.starts_with(|c: char| !c.is_whitespace() && c != '-'),
        '-' => !starts_word,
        // .5 and .net
        '.' => starts_word && !ends_word && !before.ends_with('.'),
        '!' => after.starts_with('='),
        // Feet and inches, unless the mark closes a quotation.
        '\'' | '"' => after_digit && !before.contains(sign),
        ',' | ':' | ';' | '?' | '(' | ')' | '[' | ']' | '{' | '}' | '_' | '`' => false,
        '¡' | '¿' | '«' | '»' | '‹' | '›' | '—' | '―' | '‚'..='‟' | '•' | '·' => false,
        '、' | '。' | '〈'..='】' | '・' | '،' | '؛' | '؟' | '۔' | '।' | '॥' => false,
        _ => !sign.is_whitespace() && !sign.is_control(),
    }
}
