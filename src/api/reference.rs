//! `docs/api.md`: a page of reference for every operation, made from its schemas.

use serde_json::Value;

use super::{Kind, OPERATIONS, Subjects, schema};

/// The fields that every request or reply of a kind has, which the page explains once.
const COMMON: &[&str] = &["user_id", "request_id", "expected_revision", "epoch", "seq"];

pub fn page() -> String {
    let mut page = String::from(
        "# API reference\n\n\
         <!-- Made from the types by `make schemas`. Do not edit. -->\n\n\
         [Requests and events](protocol.md) explains what all operations share: actors, errors, \
         paging, `request_id`,\n`expected_revision`, `epoch` and `seq`. The full JSON Schemas are in \
         [schemas/](../schemas/). Required fields are bold.\n",
    );
    for operation in OPERATIONS {
        let subject = Subjects::default().operation(operation, "<user>", "<actor>");
        let who = if operation.user_only { " Only `user` and `operator` may." } else { "" };
        page += &format!("\n## {}\n\n`{subject}`\n\n{}{who}\n", operation.full_name(), operation.help);
        let skipped = if matches!(operation.kind, Kind::Admin(_)) { &[] } else { COMMON };
        page += &table("Request", &schema::request(operation), skipped);
        page += &table("Reply", &schema::reply(operation), skipped);
    }
    page
}

fn table(heading: &str, schema: &Value, skipped: &[&str]) -> String {
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    let is_required = |name: &str| heading == "Request" && required.contains(&name.into());
    let mut fields: Vec<_> = schema["properties"].as_object().into_iter().flatten().collect();
    fields.retain(|(name, _)| !skipped.contains(&name.as_str()));
    fields.sort_by_key(|(name, _)| !is_required(name));
    let rows = fields.iter().map(|(name, field)| {
        let name = if is_required(name) { format!("**`{name}`**") } else { format!("`{name}`") };
        let about = field["description"].as_str().unwrap_or_default().replace('\n', " ");
        format!("| {name} | {} | {about} |\n", type_of(field))
    });
    match rows.collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("\n| {heading} | Type | |\n|---|---|---|\n{rows}"),
    }
}

fn type_of(field: &Value) -> String {
    let list = |key: &str| field[key].as_array().into_iter().flatten();
    if let Some(first) = list("anyOf").chain(list("allOf")).next() {
        return type_of(first);
    }
    if let Some(target) = field["$ref"].as_str() {
        return target.rsplit('/').next().unwrap_or(target).to_owned();
    }
    if field["enum"].is_array() {
        let words = list("enum").filter_map(Value::as_str).map(|word| format!("`{word}`"));
        return words.collect::<Vec<_>>().join(", ");
    }
    match schema::type_of(field) {
        Some("array") => format!("list of {}", type_of(&field["items"])),
        Some("number") if field["minimum"] == -1 => "number from -1 to 1".into(),
        Some("number") if field["maximum"] == 1 => "score".into(),
        Some("string") if field["format"] == "span" => "length of time".into(),
        Some("string") if field["examples"].is_array() => "time".into(),
        name => name.unwrap_or("any").into(),
    }
}
