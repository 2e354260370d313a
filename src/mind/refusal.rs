//! Why an input was refused, in words fit to show whoever sent it.

use std::fmt;

use super::reading::vocabulary;
use super::values::Evaluation;

vocabulary! {
    /// The kind of an error.
    pub enum Code {
        Invalid = "invalid",
        NotFound = "not_found",
        Conflict = "conflict",
        Forbidden = "forbidden",
        BlockedByPolicy = "blocked_by_policy",
        NeedsConsent = "needs_consent",
        Limit = "limit",
        Unavailable = "unavailable",
    }
}

/// A refusal is an ordinary answer. It is never used for a fault of the daemon itself.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub struct Refusal {
    pub code: Code,
    pub message: String,
    /// The field at fault, where there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// What the policy said, if that is the cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Box<Evaluation>>,
}

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

impl Code {
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { code: self, message: message.into(), field: None, policy: None }
    }

    /// A refusal whose message starts with the name of the field at fault.
    pub fn at(self, field: &str, problem: impl fmt::Display) -> Refusal {
        Refusal { field: Some(field.into()), ..self.because(format!("{field}: {problem}")) }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.message, self.code)
    }
}

impl std::error::Error for Refusal {}

/// Quotes someone's text for a message: on one line, escaped, and cut short.
pub fn quoted(text: &str) -> String {
    format!("{:?}", shortened(text, 80))
}

pub fn shortened(text: &str, most_chars: usize) -> String {
    match text.char_indices().nth(most_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
