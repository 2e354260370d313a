//! How large an input may be.

use serde::Deserialize;
use serde_json::Value;

use super::refusal::{Code, Result};
use super::terms::{Object, Text};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub message_bytes: usize,
    pub json_depth: usize,
    pub title_chars: usize,
    pub text_bytes: usize,
    pub list_items: usize,
    pub open_goals: usize,
    pub graph_depth: usize,
    pub fact_values: usize,
    pub predicate_steps: usize,
    pub open_predictions: usize,
}

impl Limits {
    /// Checks a message before it is parsed, and returns the JSON object in it.
    pub fn message<'a>(&self, body: &'a [u8]) -> Result<&'a str> {
        if body.len() > self.message_bytes {
            return Err(Code::Limit.because(format!(
                "the message has {} bytes, and limits.message_bytes is {}",
                body.len(),
                self.message_bytes
            )));
        }
        let text = str::from_utf8(body)
            .map_err(|error| Code::Invalid.because(format!("the body is not UTF-8: {error}")))?;
        let text = text.trim_start_matches('\u{feff}').trim();
        if !text.starts_with('{') {
            return Err(Code::Invalid.because("the body must be one JSON object"));
        }
        if nests_deeper(text.as_bytes(), self.json_depth) {
            return Err(Code::Limit
                .because(format!("the JSON nests too deep: limits.json_depth is {}", self.json_depth)));
        }
        Ok(text)
    }

    pub fn title(&self, field: &str, title: &str) -> Result<()> {
        if title.is_empty() {
            return Err(Code::Invalid.at(field, "must not be blank"));
        }
        at_most(field, title.chars().count(), "characters", "title_chars", self.title_chars)
    }

    pub fn text(&self, field: &str, text: Option<&str>) -> Result<()> {
        at_most(field, text.map_or(0, str::len), "bytes", "text_bytes", self.text_bytes)
    }

    pub fn list(&self, field: &str, items: usize) -> Result<()> {
        at_most(field, items, "items", "list_items", self.list_items)
    }

    pub fn texts(&self, field: &str, texts: &[Text]) -> Result<()> {
        self.list(field, texts.len())?;
        texts.iter().try_for_each(|text| self.text(field, Some(text)))
    }

    pub fn object(&self, field: &str, object: Option<&Object>) -> Result<()> {
        object.iter().flat_map(|map| map.values()).try_for_each(|value| self.value(field, value))
    }

    pub fn facts(&self, values: usize) -> Result<()> {
        at_most("facts", values, "values", "fact_values", self.fact_values)
    }

    pub fn predictions(&self, open: usize) -> Result<()> {
        at_most("predictions", open, "open windows", "open_predictions", self.open_predictions)
    }

    pub fn predicates(&self, steps: usize) -> Result<()> {
        at_most(
            "success_when",
            steps,
            "steps that walk the facts, with this user's other predicates",
            "predicate_steps",
            self.predicate_steps,
        )
    }

    /// For something that grows over many messages, and must still fit into one.
    pub fn whole(&self, field: &str, value: &impl serde::Serialize) -> Result<()> {
        let size = serde_json::to_vec(value).map_or(0, |json| json.len());
        at_most(field, size, "bytes", "message_bytes", self.message_bytes)
    }

    /// The recursion is as deep as the message, which [`Limits::message`] has bounded.
    pub fn value(&self, field: &str, value: &Value) -> Result<()> {
        match value {
            Value::String(text) => self.text(field, Some(text)),
            Value::Array(items) => {
                self.list(field, items.len())?;
                items.iter().try_for_each(|item| self.value(field, item))
            }
            Value::Object(map) => map.values().try_for_each(|item| self.value(field, item)),
            _ => Ok(()),
        }
    }
}

fn at_most(field: &str, size: usize, unit: &str, setting: &str, limit: usize) -> Result<()> {
    if size > limit {
        let problem = format!("has {size} {unit}, and limits.{setting} is {limit}");
        return Err(Code::Limit.at(field, problem));
    }
    Ok(())
}

fn nests_deeper(json: &[u8], limit: usize) -> bool {
    // Counting is many times faster than following strings, and settles nearly every message.
    if memchr::memchr2_iter(b'{', b'[', json).nth(limit).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    json.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}
