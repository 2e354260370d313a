//! Keeps input in the user's ephemeral areas from being stored or repeated.

use std::borrow::Cow;

use serde_json::Value;

use super::item::Matter;
use super::{Decision, Evaluation};
use crate::mind::Lens;
use crate::mind::refusal::Result;
use crate::mind::terms::Id;

/// The fields that only point at things, whatever words they are made of.
const NAMES: [&str; 10] = [
    "percept_id",
    "request_id",
    "user_id",
    "source_component",
    "goal_id",
    "parent_goal_id",
    "blocked_by",
    "from",
    "to",
    "token",
];

impl Lens<'_> {
    /// Refuses a message that touches an ephemeral area anywhere. This looks at the raw message, since
    /// a field that the daemon ignores, or cannot read, would otherwise stay in the stream.
    pub fn must_not_be_ephemeral(self, message: &[u8]) -> Result<()> {
        if self.profile().ephemeral_areas.is_empty() {
            return Ok(());
        }
        let message = String::from_utf8_lossy(message);
        let mut texts = Vec::new();
        let json = serde_json::from_str(message.trim_start_matches('\u{feff}'));
        match &json {
            Ok(Value::Object(fields)) => {
                let content = fields.iter().filter(|(field, _)| !NAMES.contains(&field.as_str()));
                content.for_each(|(_, value)| gather_texts(value, &mut texts));
            }
            _ => texts.push(Cow::Borrowed(&*message)),
        }
        let matter = Matter { title: Some(texts.join(" | ").into()), ..Matter::default() };
        let judge = self.judge();
        let item = judge.read(&matter);
        // A tag or a stated life area may be the area's bare name, which the lexicon need not list.
        let is_named = |area| texts.iter().any(|text| super::conditions::same_name(text, area));
        if !item.ephemeral && !self.profile().ephemeral_areas.iter().any(|area| is_named(area)) {
            return Ok(());
        }
        Evaluation {
            decision: Decision::Block,
            reason_codes: Id::new("ephemeral_area").into_iter().collect(),
            user_message: Some("This touches an area of which you want nothing stored.".into()),
            ..Evaluation::default()
        }
        .must_allow()
    }
}

pub fn gather_texts<'a>(value: &'a Value, texts: &mut Vec<Cow<'a, str>>) {
    match value {
        Value::String(text) => texts.push(text.into()),
        Value::Array(items) => items.iter().for_each(|item| gather_texts(item, texts)),
        Value::Object(fields) => fields.iter().for_each(|(field, value)| {
            texts.push(spaced(field).into());
            gather_texts(value, texts);
        }),
        _ => {}
    }
}

/// `bloodPressure` is two words.
fn spaced(key: &str) -> String {
    let mut spaced = String::with_capacity(key.len());
    for c in key.chars() {
        spaced.extend((c.is_uppercase() && spaced.ends_with(char::is_lowercase)).then_some(' '));
        spaced.push(c);
    }
    spaced
}
