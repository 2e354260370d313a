//! The few operations that a model gets, cut down to the fields worth its context.

use anyhow::{Result, bail};
use rmcp::model::ToolAnnotations;
use serde_json::{Map, Value, json};

use crate::api::{Kind, Operation, schema};
use crate::mind::refusal::quoted;

/// How many goals a search returns, unless it asks for more.
const FOUND: usize = 20;

pub struct Tool {
    pub name: &'static str,
    pub operation: &'static str,
    description: &'static str,
    /// The fields of the operation's request that it offers.
    fields: &'static str,
}

pub const TOOLS: &[Tool] = &[
    Tool {
        name: "briefing",
        operation: "briefing.get",
        description: "What to work on now: the focus, next steps, blockers and what waits for the user. \
                      Pass the last seq as `since` to learn what has changed.",
        fields: "since max_bytes",
    },
    Tool {
        name: "propose",
        operation: "goal.create",
        description: "Propose a goal, or a step of one with parent_goal_id. A repeat reinforces the open goal. \
                      The policy may block it or ask the user first, and the arbiter decides when it is active.",
        fields: "title description horizon parent_goal_id blocked_by due_at priority tags life_areas reason",
    },
    Tool {
        name: "update",
        operation: "goal.update",
        description: "Record progress on an open goal, or change it. Only the user can retitle or re-date their own.",
        fields: "goal_id progress title description blocked_by due_at priority tags reason",
    },
    Tool {
        name: "complete",
        operation: "goal.complete",
        description: "Close a goal as reached, with the evidence for that.",
        fields: "goal_id reason evidence",
    },
    Tool {
        name: "explain",
        operation: "goal.explain",
        description: "Why a goal exists, how it scores, and what holds it back.",
        fields: "goal_id",
    },
    Tool {
        name: "search",
        operation: "goal.list",
        description: "Find goals by words, tags or state, oldest first and 20 at a time.",
        fields: "text tags state horizon cursor",
    },
];

/// What a model is told of a goal.
const GOAL_FIELDS: &str = "goal_id title description state waiting_for pause horizon origin progress due_at parent_goal_id blocked_by tags";

impl Tool {
    fn offers(&self, field: &str) -> bool {
        self.fields.split(' ').any(|it| it == field)
    }

    pub fn declare(&self) -> Option<rmcp::model::Tool> {
        let operation = Operation::named(self.operation)?;
        let request = schema::request(operation);
        let offered = request["properties"].as_object()?.iter().filter(|(name, _)| self.offers(name));
        let input = Map::from_iter([
            ("type".into(), "object".into()),
            ("properties".into(), offered.map(|(name, field)| (name.clone(), plain(field))).collect()),
            ("required".into(), request.get("required").cloned().unwrap_or(json!([]))),
            ("additionalProperties".into(), false.into()),
        ]);
        let hints =
            ToolAnnotations::new().read_only(matches!(operation.kind, Kind::Query(_))).open_world(false);
        Some(rmcp::model::Tool::new(self.name, self.description, input).with_annotations(hints))
    }

    pub fn request(&self, arguments: Map<String, Value>) -> Result<Value> {
        if let Some(unknown) = arguments.keys().find(|name| !self.offers(name)) {
            bail!("{} takes no {}, only {}", self.name, quoted(unknown), self.fields.replace(' ', ", "));
        }
        // Some models send null for all that they leave out, which would clear those fields.
        let mut body: Value = arguments.into_iter().filter(|(_, value)| !value.is_null()).collect();
        match self.operation {
            "briefing.get" => body["format"] = "text".into(),
            "goal.list" => body["limit"] = FOUND.into(),
            _ => {}
        }
        Ok(body)
    }
}

/// A field's schema with one type and no choices, which is all that some models' providers take.
fn plain(field: &Value) -> Value {
    let usual = schema::usual_form(field);
    let mut plain = json!({"type": schema::type_of(usual).unwrap_or("string")});
    for key in ["minimum", "maximum"].into_iter().filter(|key| usual[key].is_number()) {
        plain[key] = usual[key].clone();
    }
    if let Some(words) = usual["enum"].as_array() {
        plain["enum"] = words.iter().filter(|word| word.is_string()).cloned().collect();
    }
    if let Some(items) = usual.get("items") {
        plain["items"] = self::plain(items);
    }
    let example = usual["examples"][0].as_str().map(|example| format!("Such as {example}.").into());
    if let Some(description) = field.get("description").cloned().or(example) {
        plain["description"] = description;
    }
    plain
}

/// A briefing as its text, and any other reply as compact JSON.
pub fn answer(mut reply: Value) -> String {
    if let Some(text) = reply["text"].as_str() {
        return format!("{}\nseq: {}", text.trim_end(), reply["seq"]);
    }
    reply.get_mut("goal").into_iter().for_each(trim);
    reply.get_mut("goals").and_then(Value::as_array_mut).into_iter().flatten().for_each(trim);
    if let Some(fields) = reply.as_object_mut() {
        let is_noise = |key: &str| ["epoch", "seq", "counts", "appraisal", "terms"].contains(&key);
        fields.retain(|key, value| !is_noise(key) && !value.is_null());
    }
    reply.to_string()
}

fn trim(goal: &mut Value) {
    let message = goal["policy"]["user_message"].clone();
    if let Some(fields) = goal.as_object_mut() {
        fields.retain(|key, _| GOAL_FIELDS.split(' ').any(|it| it == key));
        fields.insert("policy_says".into(), message);
        fields.retain(|_, value| !value.is_null() && *value != json!([]));
    }
}
