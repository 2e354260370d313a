//! Tags and life areas: short lists of free words, compared without regard to letter case.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use caseless::Caseless;
use foldhash::HashSet;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;
use unicode_normalization::UnicodeNormalization;

use super::terms::Text;

/// Up to so many labels are compared one by one. For more, that would grow with the square.
const FEW: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    /// `None` if there are none, which spares every thread counting references to one empty list.
    all: Option<Arc<[Text]>>,
    /// The [`mark`] of each. Scoring asks each goal for dozens of labels that it does not have.
    marks: u64,
}

/// One bit that an ASCII label has in any letter case.
fn mark(label: &str) -> u64 {
    let letter = |byte: Option<&u8>| byte.map_or(0, |byte| usize::from(byte & 31));
    1 << ((letter(label.as_bytes().first()) + 5 * letter(label.as_bytes().last()) + 11 * label.len()) % 64)
}

impl Labels {
    pub fn new(labels: &[Text]) -> Self {
        Self::default().with(labels)
    }

    fn of(all: Arc<[Text]>) -> Self {
        let marks = all.iter().fold(0, |marks, it| marks | if it.is_ascii() { mark(it) } else { u64::MAX });
        Self { all: Some(all).filter(|all| !all.is_empty()), marks }
    }

    #[inline]
    pub fn has(&self, label: &str) -> bool {
        self.marks & mark(label) != 0 && self.iter().any(|own| same_label(own, label))
    }

    /// Whether any of these few is one of the others.
    #[inline]
    pub fn meet(&self, others: &Self) -> bool {
        self.marks & others.marks != 0 && self.iter().any(|label| others.has(label))
    }

    pub fn add(&mut self, label: &Text) {
        if !self.has(label) {
            *self = Self::of(self.iter().chain([label]).cloned().collect());
        }
    }

    /// These labels, and those of `more` that are new.
    pub fn with(&self, more: &[Text]) -> Self {
        if more.len() > FEW && **self != *more {
            let mut known = self.keys();
            let new = more.iter().filter(|label| !label.is_empty() && known.insert(key(label)));
            return Self::of(self.iter().chain(new).cloned().collect());
        }
        if **self == *more || more.iter().all(|label| self.has(label)) {
            return self.clone();
        }
        let mut all: SmallVec<Text, { 2 * FEW }> = self.iter().cloned().collect();
        for label in more {
            if !label.is_empty() && !all.iter().any(|own| same_label(own, label)) {
                all.push(label.clone());
            }
        }
        Self::of(all.into_iter().collect())
    }

    /// The first of these that `other` has too.
    pub fn shared_with(&self, other: &Self) -> Option<&Text> {
        match (self.len() > FEW).then(|| other.keys()) {
            Some(keys) => self.iter().find(|label| keys.contains(&key(label))),
            None => self.iter().find(|label| other.has(label)),
        }
    }

    fn keys(&self) -> HashSet<(bool, String)> {
        self.iter().map(|label| key(label)).collect()
    }
}

impl Deref for Labels {
    type Target = [Text];

    fn deref(&self) -> &[Text] {
        self.all.as_deref().unwrap_or_default()
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(from).map(Self::of)
    }
}

impl JsonSchema for Labels {
    fn schema_name() -> Cow<'static, str> {
        "Labels".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<Text>::json_schema(generator)
    }
}

pub fn same_label(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b)
        || !a.is_ascii() && !b.is_ascii() && caseless::canonical_caseless_match_str(a, b)
}

/// Equal exactly where [`same_label`] holds.
fn key(label: &str) -> (bool, String) {
    match label.is_ascii() {
        true => (true, label.to_ascii_lowercase()),
        false => (false, label.nfd().default_case_fold().nfd().collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_labels_are_compared_like_few() {
        let all = [
            "Car",
            "CAR",
            "Café",
            "CAFE\u{301}",
            "cafe",
            "",
            "Straße",
            "strasse",
            "ΟΔΟΣ",
            "οδος",
            "a",
            "b",
            "c",
        ];
        let all = all.map(Text::from);
        let one_by_one = all.chunks(1).fold(Labels::default(), |labels, one| labels.with(one));
        assert_eq!((Labels::new(&all), one_by_one.len()), (one_by_one.clone(), 9));
        for (other, shared) in [("cafÉ", Some("Café")), ("B", Some("b")), ("van", None)] {
            assert_eq!(one_by_one.shared_with(&Labels::new(&[other.into()])).map(|it| &**it), shared);
        }
    }
}
