//! Tags and life areas: short lists of free words, compared without regard to letter case.

use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::terms::Text;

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
        if more.iter().all(|label| self.has(label)) {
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
