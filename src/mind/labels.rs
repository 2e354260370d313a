//! Tags and life areas: short lists of free words, compared without regard to letter case.

use std::ops::Deref;
use std::sync::Arc;

use caseless::Caseless;
use foldhash::HashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::terms::Text;

/// Up to so many labels are compared one by one. For more, that would grow with the square.
const FEW: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Labels(Arc<[Text]>);

impl Labels {
    pub fn new(labels: &[Text]) -> Self {
        Self::default().with(labels)
    }

    pub fn has(&self, label: &str) -> bool {
        match self.0.is_empty() || label.is_ascii() {
            true => self.0.iter().any(|own| own.eq_ignore_ascii_case(label)),
            false => self.0.iter().any(|own| same_label(own, label)),
        }
    }

    pub fn add(&mut self, label: &Text) {
        if !self.has(label) {
            self.0 = self.0.iter().chain([label]).cloned().collect();
        }
    }

    /// These labels, and those of `more` that are new.
    pub fn with(&self, more: &[Text]) -> Self {
        if more.len() > FEW && **self != *more {
            let mut known = self.keys();
            let new = more.iter().filter(|label| !label.is_empty() && known.insert(key(label)));
            return Self(self.iter().chain(new).cloned().collect());
        }
        if **self == *more || more.iter().all(|label| self.has(label)) {
            return self.clone();
        }
        let mut all = self.0.to_vec();
        for label in more {
            if !label.is_empty() && !all.iter().any(|own| same_label(own, label)) {
                all.push(label.clone());
            }
        }
        Self(all.into())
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
        &self.0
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
