//! The deployment's layers of the policy: the rails, the defaults and the lexicon.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::conditions::Flaw;
use super::lexicon::{Lexicon, LexiconFile};
use super::rule::Rule;
use crate::mind::labels::Labels;
use crate::mind::reading::{List, vocabulary};
use crate::mind::terms::Text;

/// The version of the files' format.
const VERSION: u32 = 1;

vocabulary! {
    pub enum AttributeType {
        Number = "number",
        /// A number whose sign does not count.
        Money = "money",
        Text = "text",
        Flag = "flag",
    }
}

/// `rails.yaml` or `defaults.yaml`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RulesFile {
    /// Of the format, which is 1.
    version: u32,
    /// The attributes that rules may test, with their types.
    #[serde(default)]
    attributes: BTreeMap<Text, AttributeType>,
    /// The life areas that are sensitive for every user.
    #[serde(default)]
    sensitive_areas: List<Text>,
    rules: Vec<Rule>,
}

/// A file's text, and what to call it in errors.
#[derive(Clone, Debug, serde::Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub text: String,
}

#[derive(Debug)]
pub struct Policy {
    pub rails: Vec<Rule>,
    pub defaults: Vec<Rule>,
    pub attributes: BTreeMap<Text, AttributeType>,
    pub sensitive_areas: Labels,
    pub lexicon: Lexicon,
    /// Tells one policy from another. A mind remembers which last judged it.
    pub fingerprint: u64,
    /// What it was read from.
    pub sources: [Source; 3],
}

impl Policy {
    /// The files of a policy, with the text that is built in.
    pub const FILES: [(&str, &str); 3] = [
        ("rails", include_str!("../../../config/policy/rails.yaml")),
        ("defaults", include_str!("../../../config/policy/defaults.yaml")),
        ("lexicon", include_str!("../../../config/policy/lexicon.yaml")),
    ];

    /// Takes the files in the order of [`Policy::FILES`]. Each error starts with a file and a line.
    pub fn read(sources: &[Source; 3]) -> Result<Self, String> {
        let [rails_source, defaults_source, lexicon_source] = sources;
        let (rails, defaults): (RulesFile, RulesFile) = (rails_source.parse()?, defaults_source.parse()?);
        let lexicon: LexiconFile = lexicon_source.parse()?;
        for (source, version) in sources.iter().zip([rails.version, defaults.version, lexicon.version]) {
            if version != VERSION {
                return Err(source.locate("", Flaw::new("version", format!("version must be {VERSION}"))));
            }
        }
        let mut attributes = defaults.attributes;
        attributes.extend(rails.attributes);
        let (mut ids, mut errors) = (BTreeSet::new(), Vec::new());
        for (source, rules, are_rails) in
            [(rails_source, &rails.rules, true), (defaults_source, &defaults.rules, false)]
        {
            for rule in rules {
                let checked = match () {
                    () if !ids.insert(&rule.id) => Err(Flaw::new("", "another rule has this id")),
                    () if are_rails && rule.relax.is_some() => {
                        Err(Flaw::new("relax", "a rail cannot be relaxed"))
                    }
                    () => rule.check(&attributes),
                };
                errors.extend(checked.err().map(|flaw| {
                    source.locate(
                        &rule.id,
                        Flaw { problem: format!("rule {}: {}", rule.id, flaw.problem), ..flaw },
                    )
                }));
            }
        }
        let lexicon = Lexicon::new(lexicon, &attributes).map_err(|flaw| lexicon_source.locate("", flaw));
        errors.extend(lexicon.as_ref().err().cloned());
        let lexicon = lexicon.ok().filter(|_| errors.is_empty()).ok_or_else(|| errors.join("\n"))?;
        // A new release may read the same files more keenly.
        let texts = sources.iter().map(|source| source.text.as_str()).chain([env!("CARGO_PKG_VERSION")]);
        Ok(Self {
            rails: rails.rules,
            defaults: defaults.rules,
            attributes,
            sensitive_areas: Labels::new(&rails.sensitive_areas).with(&defaults.sensitive_areas),
            lexicon,
            sources: sources.clone(),
            fingerprint: texts.fold(0, |hash, text| xxh3_64_with_seed(text.as_bytes(), hash)),
        })
    }
}

impl Source {
    /// Reads YAML, and so JSON too.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, String> {
        // Otherwise a person called Y, or the tag "off", would be a boolean.
        let options = serde_saphyr::options! { strict_booleans: true };
        serde_saphyr::from_str_with_options(&self.text, options).map_err(|error| {
            let (line, message) =
                (error.location().map_or(1, |at| at.line()), error.without_snippet().to_string());
            let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
            format!("{}:{line}: {problem}", self.name)
        })
    }

    /// The line of `word`, looking from the last line that ends in the id or name `within`.
    pub fn line_of(&self, within: &str, word: &str) -> usize {
        let lines = || (1..).zip(self.text.lines()).filter(|(_, line)| !line.trim_start().starts_with('#'));
        let holds = |line: &str, word: &str| {
            let is_part = |c: char| c.is_alphanumeric() || c == '_';
            line.match_indices(word).any(|(at, _)| {
                !line[..at].ends_with(is_part) && !line[at + word.len()..].starts_with(is_part)
            })
        };
        let names_it = |line: &str| {
            !within.is_empty() && holds(line, within) && (holds(line, "id") || holds(line, "name"))
        };
        let start = lines().filter(|(_, line)| names_it(line)).last().map_or(1, |(number, _)| number);
        let found = lines().find(|(number, line)| *number >= start && !word.is_empty() && holds(line, word));
        found.map_or(start, |(number, _)| number)
    }

    fn locate(&self, within: &str, flaw: Flaw) -> String {
        format!("{}:{}: {}", self.name, self.line_of(within, &flaw.word), flaw.problem)
    }
}
