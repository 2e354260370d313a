//! Signs that two titles differ on purpose. To an embedding, "turn on" and "turn off" are nearly one.

use super::lead_in;
use super::words::{Word, fold, words};
use crate::mind::terms::Text;

/// Words of one line stand for each other's opposites or alternatives.
const RIVALS: &[&str] = &[
    "on off",
    "in out",
    "to from",
    "up down",
    "before after during",
    "with without",
    "over under",
    "more less",
    "buy sell rent",
    "start stop",
    "open close",
    "lock unlock",
    "add remove",
    "enable disable",
    "install uninstall",
    "subscribe unsubscribe",
    "increase decrease reduce",
    "raise lower",
    "gain lose",
    "send receive",
    "lend borrow",
    "deposit withdraw",
    "import export",
    "upload download",
    "pack unpack",
    "accept decline reject",
    "book renew cancel",
    "learn teach",
    "read write",
    "today tomorrow yesterday",
    "daily weekly monthly yearly",
    "morning afternoon evening",
];
const PARTICLES: [&str; 5] = ["off", "out", "down", "back", "some"];
/// These take their meaning from what follows them.
const LIGHT_VERBS: [&str; 6] = ["do", "get", "go", "have", "make", "take"];
const NEGATIONS: [&str; 5] = ["not", "no", "never", "don't", "without"];

/// Whether two titles differ in a way that no paraphrase does.
pub fn contrast(a: &str, b: &str) -> bool {
    let (a, b) = (fold(a), fold(b));
    let (a, b) = (words(&a), words(&b));
    let (a, b) = (lead_in::strip(&a), lead_in::strip(&b));
    let (only_a, only_b) = (lacking(a, b), lacking(b, a));
    let has = |words: &[&Word<'_>], is_it: &dyn Fn(&Word<'_>) -> bool| words.iter().any(|word| is_it(word));
    let both = |is_it: &dyn Fn(&Word<'_>) -> bool| has(&only_a, is_it) && has(&only_b, is_it);
    let either = |is_it: &dyn Fn(&Word<'_>) -> bool| has(&only_a, is_it) || has(&only_b, is_it);

    let is_figure =
        |word: &Word<'_>| !word.text.contains(char::is_alphabetic) || word.text.contains(char::is_numeric);
    let are_rivals = |line: &&str| both(&|word| line.split(' ').any(|it| it == word.text));
    if either(&is_figure) || both(&|word| word.is_name) || RIVALS.iter().any(are_rivals) {
        return true;
    }
    let [is_a_negated, is_b_negated] =
        [a, b].map(|words| words.iter().any(|word| NEGATIONS.contains(&word.text)));
    let [telling_a, telling_b] =
        [&only_a, &only_b].map(|words| words.iter().filter(|it| it.carries_meaning()).count());
    let shares_verb = a.first().zip(b.first()).is_some_and(|(a, b)| a.root() == b.root());
    is_a_negated != is_b_negated
        || match (telling_a, telling_b) {
            // The same words in another order, as in "from savings to checking".
            (0, 0) => shares_verb && !meaningful(a).eq(meaningful(b)),
            // The same deed, done to something else or to something more particular.
            (1, 1) | (0, _) | (_, 0) => shares_verb,
            _ => false,
        }
}

/// The verbs of two titles that do different things, or the same in other words, to one object.
pub fn lone_verbs(a: &str, b: &str) -> Option<[Text; 2]> {
    let (a, b) = (fold(a), fold(b));
    let (a, b) = (words(&a), words(&b));
    let (a, b) = (lead_in::strip(&a), lead_in::strip(&b));
    let is_telling = |word: &&Word<'_>| word.carries_meaning() && !PARTICLES.contains(&word.text);
    let verb = |ours: &[Word<'_>], theirs| match lacking(ours, theirs)
        .into_iter()
        .filter(is_telling)
        .collect::<Vec<_>>()[..]
    {
        [only] if only.text == ours[0].text && !LIGHT_VERBS.contains(&only.text) => {
            Some(Text::from(only.text))
        }
        _ => None,
    };
    Some([verb(a, b)?, verb(b, a)?])
}

fn meaningful<'a>(words: &'a [Word<'_>]) -> impl Iterator<Item = std::borrow::Cow<'a, str>> {
    words.iter().filter(|word| word.carries_meaning()).map(Word::root)
}

/// The words of `ours` that `theirs` lacks.
fn lacking<'a, 'w>(ours: &'a [Word<'w>], theirs: &[Word<'_>]) -> Vec<&'a Word<'w>> {
    ours.iter()
        .filter(|word| !word.is_article && theirs.iter().all(|other| other.root() != word.root()))
        .collect()
}
