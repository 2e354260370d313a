//! Replies, for people to read. Any reply has a layout; the common lists also have chosen columns.

mod cells;
pub mod event;
mod graph;
mod tables;

use anstyle::Style;
use serde_json::{Map, Value, json};

use self::cells::{VERBATIM, cell, is_blank};
pub use self::graph::Drawing;
use super::terminal::{escaped_json, printable, printable_lines, styled};
use crate::api::{Kind, Operation};

/// The fields that say most about a thing, which come before the others.
const FIRST: &[&str] = &[
    "title",
    "statement",
    "text",
    "goal_id",
    "state",
    "ready",
    "decision",
    "outcome",
    "value",
    "baseline",
    "min",
];
/// An object with more fields than this gets a section of its own.
const MOST_INLINE: usize = 4;

/// Empty if the reply holds nothing.
pub fn reply(operation: &Operation, mut reply: Value, drawing: Drawing) -> String {
    let Some(fields) = reply.as_object_mut() else { return format!("{}\n", cell("", &reply)) };
    fields.remove("next_cursor");
    if !matches!(operation.kind, Kind::Admin(_)) {
        fields.retain(|key, _| key != "epoch" && key != "seq");
    }
    let is_text = fields.contains_key("text");
    let mut take = |key: &str| fields.remove(key).unwrap_or_default();
    match operation.name {
        "goal.list" => layout(&json!({"goals": take("goals")})),
        "goal.graph" if drawing != Drawing::Table => graph::draw(&reply, drawing),
        "goal.explain" => {
            let (summary, goal) = (take("summary"), take("goal"));
            fields.remove("arbiter_score");
            let summary = tables::wrapped(&printable(summary.as_str().unwrap_or_default()));
            [layout(&json!({"goals": [goal]})), summary, layout(&reply)].join("\n")
        }
        "briefing.get" if is_text => printable_lines(reply["text"].as_str().unwrap_or_default()) + "\n",
        "facts.get" => escaped_json(&format!("{:#}\n", take("facts"))),
        "user.export" => {
            let records = take("records");
            records.as_array().into_iter().flatten().map(|it| escaped_json(&format!("{it}\n"))).collect()
        }
        _ if matches!(operation.kind, Kind::Command(_)) => {
            // After a command, a line for each goal is enough.
            let goals: Vec<_> =
                ["goal", "from", "to"].map(take).into_iter().filter(Value::is_object).collect();
            if !goals.is_empty() {
                fields.insert("goals".into(), goals.into());
            }
            if fields.values().all(is_blank) {
                fields.values_mut().for_each(|value| *value = "none".into());
            }
            layout(&reply)
        }
        _ => layout(&reply),
    }
}

/// The sections have headings if there are several.
pub fn layout(reply: &Value) -> String {
    let sections = reply.as_object().map(|fields| sections("", fields)).unwrap_or_default();
    let heading = |name: &str| match sections.len() > 1 && !name.is_empty() {
        true => styled(Style::new().bold().underline(), &printable(name)) + "\n",
        false => String::new(),
    };
    sections.iter().map(|(name, text)| heading(name) + text).collect::<Vec<_>>().join("\n")
}

/// An object's plain fields side by side with their names, and then a section for each larger one.
fn sections(path: &str, fields: &Map<String, Value>) -> Vec<(String, String)> {
    let (mut pairs, mut later) = (Vec::new(), Vec::new());
    let is_large = |inner: &Map<_, Value>| {
        path.is_empty() || inner.len() > MOST_INLINE || inner.values().any(Value::is_object)
    };
    for (key, value) in in_order(fields).filter(|(_, value)| !is_blank(value)) {
        let name = if path.is_empty() { key.clone() } else { format!("{path}: {key}") }.replace('_', " ");
        match value {
            _ if VERBATIM.contains(&key.as_str()) => pairs.push([printable(key), cell(key, value)]),
            Value::Array(items) if items.iter().all(Value::is_object) => {
                later.push((name, tables::of(key, items)))
            }
            Value::Object(inner) if inner.len() > 1 && inner.values().all(is_record) && are_alike(inner) => {
                later.push((name, tables::by_name(inner)));
            }
            Value::Object(inner) if is_large(inner) => later.extend(sections(&name, inner)),
            _ => pairs.push([printable(key), cell(key, value)]),
        }
    }
    let first = (!pairs.is_empty()).then(|| (path.to_owned(), tables::pairs(pairs)));
    first.into_iter().chain(later).collect()
}

fn is_record(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| fields.values().all(|it| !it.is_object() && !it.is_array()))
}

/// Whether these records have fields in common, and so are the rows of one table.
fn are_alike(records: &Map<String, Value>) -> bool {
    let mut first = records.values().filter_map(Value::as_object).take(1).flat_map(Map::keys);
    first.any(|key| records.values().all(|record| record.get(key).is_some()))
}

fn in_order(fields: &Map<String, Value>) -> impl Iterator<Item = (&String, &Value)> {
    let mut fields: Vec<_> = fields.iter().collect();
    fields.sort_by_key(|(key, _)| FIRST.iter().position(|first| first == key).unwrap_or(FIRST.len()));
    fields.into_iter()
}
