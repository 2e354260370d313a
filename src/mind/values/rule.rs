//! One rule of the policy.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Decision;
use super::conditions::{Conditions, Flaw};
use super::item::Item;
use super::policy::AttributeType;
use crate::mind::reading::{List, vocabulary};
use crate::mind::refusal::{quoted, shortened};
use crate::mind::terms::{Id, Text, sparse};

/// The longest that a message is, however many placeholders its template has.
const MESSAGE_CHARS: usize = 1000;
const PLACEHOLDERS: [&str; 3] = ["title", "life_area", "person"];

vocabulary! {
    /// What a rule is about.
    pub enum Target {
        Goal = "goal",
        Plan = "plan",
        Skill = "skill",
        CuriositySignal = "curiosity_signal",
        WorldModelChange = "world_model_change" | "world_state_fact" | "world_model_update",
        Explanation = "explanation",
        /// Text that an advisor may send to a model elsewhere.
        Advisor = "advisor",
    }
}

vocabulary! {
    /// How a world model keeps something.
    pub enum Storage {
        Fact = "fact",
        Hypothesis = "hypothesis",
        MemoryItem = "memory_item",
    }
}

sparse! {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Rule {
        pub id: Id,
        pub target: List<Target>,
        pub conditions: Conditions,
        pub effect: Decision,
        ..
        /// May hold `{title}`, `{life_area}`, `{person}` and any declared attribute.
        pub user_message_template: Option<Text>,
        /// Something safer to be curious about, with the same placeholders.
        pub redirection_template: Option<Text>,
        /// How a fact that this rule holds back may still be kept.
        pub allowed_as: List<Storage>,
        /// Lets a user replace this default with their own version.
        pub relax: Option<Relax>,
    }
}

sparse! {
    /// How far a user may relax a default.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Relax {
        /// The mildest effect that it can be given.
        pub to: Decision,
        ..
        /// Where these hold, the default applies whatever the user says.
        pub unless: Option<Conditions>,
    }
}

impl Rule {
    pub fn check(&self, declared: &BTreeMap<Text, AttributeType>) -> Result<(), Flaw> {
        if self.target.is_empty() {
            return Err(Flaw::new("target", "target lists nothing"));
        }
        let unless = self.relax.iter().flat_map(|relax| &relax.unless);
        unless.chain([&self.conditions]).try_for_each(|conditions| conditions.check(declared))?;
        let templates = self.user_message_template.iter().chain(&self.redirection_template);
        let mut names = templates.flat_map(|template| pieces(template)).filter_map(|(_, name)| name);
        match names.find(|name| !PLACEHOLDERS.contains(name) && !declared.contains_key(*name)) {
            None => Ok(()),
            Some(name) => Err(Flaw::new(
                &format!("{{{name}}}"),
                format!(
                    "there is no placeholder {}: use {} or a declared attribute",
                    quoted(name),
                    PLACEHOLDERS.join(", ")
                ),
            )),
        }
    }
}

/// Splits a template into runs of text, each with the name of the placeholder that follows it.
fn pieces(template: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    template.split_inclusive('}').map(|piece| {
        let parts = piece.strip_suffix('}').and_then(|piece| piece.rsplit_once('{'));
        parts.map_or((piece, None), |(text, name)| (text, Some(name)))
    })
}

/// Fills in a template in one pass, so that braces in a title stay text.
pub fn fill(template: &str, item: &Item<'_>, areas: &[Text]) -> String {
    let list = |labels: &[Text], or: &str| match labels {
        [] => or.to_owned(),
        _ => labels.iter().map(|label| &**label).collect::<Vec<_>>().join(" and "),
    };
    let mut message = String::with_capacity(template.len() + 64);
    for (text, name) in pieces(template) {
        message += text;
        message += &shortened(
            &match name {
                None => continue,
                Some("title") => item.matter.title.as_deref().unwrap_or("this").to_owned(),
                Some("life_area") => {
                    list(if areas.is_empty() { &item.life_areas } else { areas }, "personal")
                }
                Some("person") => list(&item.people, "someone close to you"),
                Some(name) => item.attribute(name).next().map_or("unstated".into(), |value| {
                    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
                }),
            },
            200,
        );
    }
    if message.len() > MESSAGE_CHARS { shortened(&message, MESSAGE_CHARS) } else { message }
}
