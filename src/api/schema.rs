//! The files in `schemas/`: JSON Schemas and an AsyncAPI document, made from the types.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::cases::CasesFile;
use super::envelope::{CONTENT_TYPE, Envelope};
use super::reply::Failure;
use super::request::Guards;
use super::{Kind, OPERATIONS, Operation, Subjects};
use crate::mind::consolidation::protocol::{
    Compare, Decompose, Formulate, Formulated, Pairs, Recognize, Recognized, Steps, Task,
};
use crate::mind::event::Event;
use crate::mind::percept::Percept;
use crate::mind::terms::{Actor, Id};
use crate::mind::values::lexicon::LexiconFile;
use crate::mind::values::policy::RulesFile;

/// Each file's path within `schemas/`, and its content.
pub fn files() -> Vec<(String, Value)> {
    let mut files = vec![
        ("percept.json".into(), percept()),
        ("event.json".into(), document("Event", Envelope::json_schema, true)),
        ("error.json".into(), document("Error", Failure::json_schema, true)),
        ("asyncapi.json".into(), asyncapi()),
        ("policy/rules.json".into(), document("Rails or defaults", RulesFile::json_schema, false)),
        ("policy/lexicon.json".into(), document("Lexicon", LexiconFile::json_schema, false)),
        ("policy/cases.json".into(), document("Policy cases", CasesFile::json_schema, false)),
    ];
    for task in Task::ALL {
        let [question, answer] = match task {
            Task::Decompose => [Decompose::json_schema, Steps::json_schema],
            Task::Recognize => [Recognize::json_schema, Recognized::json_schema],
            Task::Compare => [Compare::json_schema, Pairs::json_schema],
            Task::Formulate => [Formulate::json_schema, Formulated::json_schema],
        };
        files.push((
            format!("advisor/{task}.request.json"),
            document(&format!("{task} request"), question, true),
        ));
        files.push((format!("advisor/{task}.reply.json"), document(&format!("{task} reply"), answer, false)));
    }
    for operation in OPERATIONS {
        let name = operation.full_name();
        files.push((format!("operations/{name}.request.json"), request(operation)));
        files.push((format!("operations/{name}.reply.json"), reply(operation)));
    }
    files
}

pub fn percept() -> Value {
    document("Percept", Percept::json_schema, false)
}

pub fn request(operation: &Operation) -> Value {
    let title = format!("{} request", operation.full_name());
    let mut schema = document(&title, operation.request_schema, false);
    let mut common = Map::new();
    if let Kind::Command(_) = operation.kind {
        let guards = document("", Guards::json_schema, false);
        common.extend(guards["properties"].as_object().cloned().unwrap_or_default());
    }
    if !matches!(operation.kind, Kind::Admin(_)) {
        let mut user_id = document("", Option::<Id>::json_schema, false);
        common.insert(
            "user_id".into(),
            json!({"type": user_id["type"].take(), "description": "Must be the user in the subject."}),
        );
    }
    for (name, field) in common {
        schema["properties"][name] = field;
    }
    schema
}

pub fn reply(operation: &Operation) -> Value {
    document(&format!("{} reply", operation.full_name()), operation.reply_schema, true)
}

/// Where a field may be written in several ways, its schema lists the usual one first.
pub fn usual_form(field: &Value) -> &Value {
    field["anyOf"].get(0).map_or(field, usual_form)
}

/// The usual one of a field's types.
pub fn type_of(field: &Value) -> Option<&str> {
    field["type"].as_str().or(field["type"][0].as_str())
}

/// Draft 7 is the dialect that AsyncAPI builds on.
fn document(title: &str, schema: fn(&mut SchemaGenerator) -> Schema, is_output: bool) -> Value {
    let settings = SchemaSettings::draft07();
    let mut generator = if is_output { settings.for_serialize() } else { settings }.into_generator();
    let mut schema = schema(&mut generator);
    schema.insert("$schema".into(), "http://json-schema.org/draft-07/schema#".into());
    schema.insert("title".into(), title.into());
    let definitions = generator.take_definitions(false);
    if !definitions.is_empty() {
        schema.insert("definitions".into(), definitions.into());
    }
    generator.transforms_mut().for_each(|transform| transform.transform(&mut schema));
    schema.into()
}

fn asyncapi() -> Value {
    let subjects = Subjects::default();
    let message = |file: &str| json!({"payload": {"$ref": file}});
    let channel = |name: &str| json!({"$ref": format!("#/channels/{name}")});
    let parameter = |name: &str| json!({"$ref": format!("#/components/parameters/{name}")});
    let parameters = |address: &str| -> Map<String, Value> {
        let names = address.split('.').filter_map(|token| token.strip_prefix('{')?.strip_suffix('}'));
        names.map(|name| (name.to_owned(), parameter(name))).collect()
    };
    let (mut channels, mut operations) = (Map::new(), Map::new());
    let mut add = |name: &str, address: String, message: Value, mut operation: Value| {
        let messages = json!({"message": message});
        channels.insert(
            name.into(),
            json!({"parameters": parameters(&address), "address": address, "messages": messages}),
        );
        operation["channel"] = channel(name);
        operations.insert(name.into(), operation);
    };

    let intake = json!({"action": "receive", "summary": "Take in a percept, through a stream."});
    add("percept", subjects.of("percept", "{user}"), message("percept.json"), intake.clone());
    add("percept_by_source", subjects.of("percept", "{user}.{source}"), message("percept.json"), intake);
    let event = json!({"contentType": CONTENT_TYPE, "payload": {"$ref": "event.json"}});
    let publish = json!({"action": "send", "summary": "Tell of each change, through a stream."});
    add("event", subjects.of("event", "{user}.{noun}.{verb}"), event, publish);
    let mut replies = Map::new();
    for operation in OPERATIONS {
        let name = operation.full_name();
        let (id, file) = (name.replace('.', "_"), |part| format!("operations/{name}.{part}.json"));
        let messages = json!({"reply": message(&file("reply")), "error": message("error.json")});
        replies.insert(format!("{id}_reply"), json!({"address": null, "messages": messages}));
        let reply = json!({"channel": channel(&format!("{id}_reply"))});
        let serve = json!({"action": "receive", "summary": operation.help, "reply": reply});
        add(&id, subjects.operation(operation, "{user}", "{actor}"), message(&file("request")), serve);
    }
    for task in Task::ALL {
        let (id, file) = (format!("advisor_{task}"), |part| format!("advisor/{task}.{part}.json"));
        replies.insert(
            format!("{id}_reply"),
            json!({"address": null, "messages": {"reply": message(&file("reply"))}}),
        );
        let reply = json!({"channel": channel(&format!("{id}_reply"))});
        let ask = json!({"action": "send", "summary": "Ask an advisor, if there is one.", "reply": reply});
        add(&id, subjects.of("advisor", task.as_str()), message(&file("request")), ask);
    }
    channels.extend(replies);

    let words = |word: fn((&'static str, &'static str)) -> &'static str| {
        Event::names().map(word).collect::<std::collections::BTreeSet<_>>()
    };
    json!({
        "asyncapi": "3.0.0",
        "info": {
            "title": "intentd",
            "version": env!("CARGO_PKG_VERSION"),
            "description": env!("CARGO_PKG_DESCRIPTION"),
        },
        "defaultContentType": "application/json",
        "servers": {"local": {"host": "127.0.0.1:4222", "protocol": "nats"}},
        "channels": channels,
        "operations": operations,
        "components": {"parameters": {
            "user": {"description": crate::mind::terms::UserId::RULE},
            "source": {"description": "the percept's source_component"},
            "actor": {"enum": Actor::callers().collect::<Vec<_>>()},
            "noun": {"enum": words(|name| name.0)},
            "verb": {"enum": words(|name| name.1)},
        }},
    })
}
