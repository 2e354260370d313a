//! Reads replies for the templates. A path is like `goal.policy.decision`, and what is absent is empty.

use serde::Deserialize;
use serde_json::Value;

use crate::mind::refusal::shortened;
use crate::time::{Span, Timestamp};

/// The most characters of one value in a list.
const BRIEF: usize = 160;

pub trait Fields {
    /// The empty path is the value itself.
    fn at(&self, path: &str) -> &Value;

    /// Whether there is something to show: no null, `false`, or empty text, list or object.
    fn has(&self, path: &str) -> bool {
        match self.at(path) {
            Value::Null | Value::Bool(false) => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            _ => true,
        }
    }

    fn is(&self, path: &str, text: &str) -> bool {
        self.at(path) == text
    }

    fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self, path: &str) -> Vec<(&String, &Value)> {
        self.at(path).as_object().into_iter().flatten().collect()
    }

    fn number(&self, path: &str) -> f64 {
        self.at(path).as_f64().unwrap_or_default()
    }

    /// Any value, on one line.
    fn text(&self, path: &str) -> String {
        let inner = |value: &Value| match value.is_object() {
            true => format!("({})", value.text("")),
            false => value.text(""),
        };
        match self.at(path) {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            Value::Array(items) => items.iter().map(inner).collect::<Vec<_>>().join(", "),
            Value::Object(fields) => {
                let shown = fields.iter().filter(|(_, value)| value.has("") || value.is_boolean());
                shown.map(|(name, value)| format!("{name}: {}", inner(value))).collect::<Vec<_>>().join("; ")
            }
            other => other.to_string(),
        }
    }

    fn brief(&self, path: &str) -> String {
        shortened(&self.text(path), BRIEF)
    }

    /// A name such as `needs_consent`, as words.
    fn words(&self, path: &str) -> String {
        self.text(path).replace('_', " ")
    }

    fn score(&self, path: &str) -> String {
        self.at(path).as_f64().map_or("–".into(), |score| format!("{score:.2}"))
    }

    fn percent(&self, path: &str) -> String {
        self.at(path).as_f64().map_or("–".into(), |share| format!("{:.0}%", share * 100.0))
    }

    fn count(&self, path: &str) -> String {
        indicatif::HumanCount(self.at(path).as_u64().unwrap_or_default()).to_string()
    }

    /// A time, as in "3 hours ago".
    fn when(&self, path: &str) -> String {
        let Ok(at) = Timestamp::deserialize(self.at(path)) else { return String::new() };
        match (at.millis() - Timestamp::now().millis()) / 1000 {
            -59..=1 => "just now".into(),
            ahead @ 2.. => format!("in {}", Span::seconds(ahead).in_words()),
            behind => format!("{} ago", Span::seconds(-behind).in_words()),
        }
    }
}

impl Fields for Value {
    fn at(&self, path: &str) -> &Value {
        path.split_terminator('.').fold(self, |value, name| &value[name])
    }
}
