//! The names of subjects and streams.

use serde::Deserialize;

use super::{Kind, Operation};

/// The prefix that all subjects share.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Subjects(String);

impl TryFrom<String> for Subjects {
    type Error = String;

    fn try_from(prefix: String) -> Result<Self, String> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        match (1..=64).contains(&prefix.len()) && prefix.chars().all(allowed) {
            true => Ok(Self(prefix)),
            false => Err(format!("{prefix:?} is not 1 to 64 of A-Z a-z 0-9 _ -")),
        }
    }
}

impl Subjects {
    /// `<prefix>.<kind>.<rest>`
    pub fn of(&self, kind: &str, rest: &str) -> String {
        [&self.0, ".", kind, ".", rest].concat()
    }

    /// Splits a subject into its kind and the rest.
    pub fn split<'a>(&self, subject: &'a str) -> Option<(&'a str, &'a str)> {
        subject.strip_prefix(&self.0)?.strip_prefix('.')?.split_once('.')
    }

    /// The broker lets anyone name any reply subject, and we may be allowed to publish where they are not.
    pub fn is_inbox(&self, subject: &str) -> bool {
        subject.split('.').next() != Some(&self.0) && !subject.starts_with('$')
    }

    /// The stream that holds the subjects of this kind, such as `INTENT_EVENTS` for `event`.
    pub fn stream(&self, kind: &str) -> String {
        self.name(&format!("{kind}s"))
    }

    /// The name of anything else that the broker holds for us, such as `INTENT_CLUSTER`.
    pub fn name(&self, what: &str) -> String {
        format!("{}_{what}", self.0).to_uppercase()
    }

    pub fn operation(&self, operation: &Operation, user: &str, actor: &str) -> String {
        let rest = match operation.kind {
            Kind::Query(_) => format!("{user}.{}", operation.name),
            Kind::Command(_) => format!("{user}.{actor}.{}", operation.name),
            Kind::Admin(_) => operation.name.to_owned(),
        };
        self.of(operation.kind.token(), &rest)
    }
}

impl Default for Subjects {
    fn default() -> Self {
        Self("intent".into())
    }
}

/// Whether this is one or more tokens of a subject, with no wildcard.
pub fn is_literal_subject(text: &str) -> bool {
    let is_wrong = |c: char| c.is_whitespace() || c.is_control() || matches!(c, '*' | '>');
    !text.contains(is_wrong) && !text.split('.').any(str::is_empty)
}
