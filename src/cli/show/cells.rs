//! One value, on one line.

use serde_json::Value;

use crate::cli::terminal::printable;

/// The fields that hold a caller's own JSON or a rule's, which is shown as it is.
pub const VERBATIM: &[&str] =
    &["attributes", "execution_context", "conditions", "unless", "old_value", "new_value"];
const TIMES: &[&str] = &["at", "until", "since", "window_start", "window_end"];

pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    }
}

/// `key` is the name of the field that holds it.
pub fn cell(key: &str, value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        _ if VERBATIM.contains(&key) => printable(&value.to_string()),
        Value::Bool(flag) => if *flag { "yes" } else { "no" }.into(),
        Value::Number(number) => number
            .as_f64()
            .filter(|_| number.is_f64())
            .map_or_else(|| number.to_string(), |it| format!("{it:.2}")),
        Value::String(text) => match text.get(..10).zip(text.get(11..16)) {
            Some((day, time)) if text.ends_with('Z') && (key.ends_with("_at") || TIMES.contains(&key)) => {
                printable(&format!("{day} {time}Z"))
            }
            _ => printable(text),
        },
        Value::Array(items) => {
            let separator = if items.iter().any(|it| it.is_object() || it.is_array()) { "; " } else { ", " };
            items.iter().map(|it| cell(key, it)).collect::<Vec<_>>().join(separator)
        }
        Value::Object(fields) => {
            let fields = super::in_order(fields).filter(|(_, it)| !is_blank(it));
            fields
                .map(|(key, it)| format!("{}: {}", printable(key), cell(key, it)))
                .collect::<Vec<_>>()
                .join(", ")
        }
    }
}

/// A UUID is cut to a prefix that commands take in its place.
pub fn short_id(id: &str) -> String {
    if uuid::Uuid::try_parse(id).is_ok() { id.chars().take(8).collect() } else { printable(id) }
}
