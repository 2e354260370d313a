//! English inflection, and nothing more. A stemmer would also join words that are merely related,
//! such as account and accountant, or Julie and July.

use std::borrow::Cow;

/// The regular form of an irregular word.
fn regular(word: &str) -> &str {
    match word {
        "children" => "child",
        "people" => "person",
        "men" => "man",
        "women" => "woman",
        "teeth" => "tooth",
        "feet" => "foot",
        "mice" => "mouse",
        "knives" => "knife",
        "shelves" => "shelf",
        "indices" | "indexes" => "index",
        "bought" => "buy",
        "brought" => "bring",
        "built" => "build",
        "did" => "do",
        "got" => "get",
        "made" => "make",
        "met" => "meet",
        "paid" => "pay",
        "ran" => "run",
        "sent" => "send",
        "sold" => "sell",
        "took" => "take",
        "went" => "go",
        "wrote" => "write",
        _ => word,
    }
}

/// Apostrophes and thousands separators are punctuation.
fn plain(word: &str) -> Cow<'_, str> {
    match word.bytes().any(|byte| matches!(byte, b'\'' | b',')) {
        true => word.replace(['\'', ','], "").into(),
        false => word.into(),
    }
}

pub fn same_spelling(a: &str, b: &str) -> bool {
    a == b || plain(a) == plain(b)
}

/// A rough root that every form of a word shares. Some different words share one too.
pub fn root(word: &str) -> Cow<'_, str> {
    match plain(word) {
        Cow::Borrowed(word) => shorten(word).into(),
        Cow::Owned(word) => shorten(&word).to_owned().into(),
    }
}

fn shorten(word: &str) -> &str {
    let mut word = regular(word);
    if !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return word;
    }
    loop {
        word = match word.as_bytes() {
            [_, _, .., b'i', b'n', b'g'] => &word[..word.len() - 3],
            [_, _, .., b'e', b'd'] => &word[..word.len() - 2],
            [_, _, .., b's' | b'e' | b'y' | b'i'] => &word[..word.len() - 1],
            [_, .., a, b] if a == b => &word[..word.len() - 1],
            _ => return word,
        };
    }
}

/// Whether both are forms of one noun or, with `as_verbs`, of one verb.
pub fn same_word(a: &str, b: &str, as_verbs: bool) -> bool {
    let ours = bases(a, as_verbs);
    bases(b, as_verbs).iter().any(|base| ours.contains(base))
}

/// The words that `word` could be a form of, itself included.
fn bases(word: &str, as_verb: bool) -> Vec<String> {
    let word = regular(word);
    let mut bases = vec![word.to_owned()];
    if !word.bytes().all(|byte| byte.is_ascii_lowercase()) || looks_plural_but_is_not(word) {
        return bases;
    }
    let without = |ending| word.strip_suffix(ending).filter(|stem| stem.contains(is_vowel));
    bases.extend(without("s").filter(|stem| stem.len() > 2 && !stem.ends_with('s')).map(Into::into));
    bases.extend(without("es").filter(|stem| stem.ends_with(['s', 'x', 'z', 'h', 'o'])).map(Into::into));
    bases.extend(word.strip_suffix("ies").map(|stem| format!("{stem}y")));
    if !as_verb {
        return bases;
    }
    bases.extend(word.strip_suffix("ied").map(|stem| format!("{stem}y")));
    if let Some(stem) = without("ing").or(without("ed")) {
        bases.push(format!("{stem}e"));
        match stem.as_bytes() {
            [.., a, b] if a == b => bases.extend([stem.into(), stem[..stem.len() - 1].into()]),
            // "Hop" would have doubled its p, so "hoping" is from "hope" alone.
            _ if doubles_its_last_letter(stem) => {}
            _ => bases.push(stem.into()),
        }
    }
    bases
}

/// The word itself, and the regular forms that could be made from it. Some of them are no words.
pub fn forms(word: &str) -> Vec<String> {
    let mut forms = vec![word.to_owned()];
    if word.len() > 2 && word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        let (stem, last) = word.split_at(word.len() - 1);
        let endings: &[&str] = match last {
            "e" => &["es", "ed", "ing"],
            "y" => &["ys", "ies", "ied", "yed", "ying"],
            _ => &[],
        };
        forms.extend(endings.iter().map(|ending| format!("{stem}{ending}")));
        if endings.is_empty() {
            let plural = if word.ends_with(['s', 'x', 'z', 'h', 'o']) { "es" } else { "s" };
            forms.extend([plural, "s"].map(|ending| format!("{word}{ending}")));
            for ending in ["ed", "ing"] {
                forms.push(format!("{word}{last}{ending}"));
                forms.extend((!doubles_its_last_letter(word)).then(|| format!("{word}{ending}")));
            }
        }
    }
    forms.sort();
    forms.dedup();
    forms
}

fn is_vowel(c: char) -> bool {
    matches!(c, 'a' | 'e' | 'i' | 'o' | 'u' | 'y')
}

/// One syllable that ends in one vowel and one consonant.
fn doubles_its_last_letter(stem: &str) -> bool {
    let rhyme = stem.trim_start_matches(|c| !is_vowel(c));
    rhyme.len() == 2 && !rhyme.ends_with(|c| is_vowel(c) || matches!(c, 'w' | 'x'))
}

#[rustfmt::skip]
fn looks_plural_but_is_not(word: &str) -> bool {
    matches!(
        word,
        "aids" | "arms" | "customs" | "glasses" | "goods" | "hers" | "means" | "news" | "premises"
            | "shorts"
    )
}
