//! From the fields of a request's schema to arguments, and from those to the request's body.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use clap::builder::{BoolishValueParser, PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Number, Value};

use super::input;
use crate::api::schema::{type_of, usual_form};

/// With more required fields than this, nobody would remember their order.
const MOST_POSITIONALS: usize = 3;

pub struct Field {
    pub name: String,
    help: String,
    shape: Shape,
    is_list: bool,
    is_required: bool,
    is_positional: bool,
}

#[derive(Clone)]
enum Shape {
    /// With the name of its value in the help.
    Text(&'static str),
    Word(Vec<String>),
    Number,
    Switch,
    Nested,
}

/// The required fields in the order of their declaration, and then the rest.
pub fn of(schema: &Value, is_query: bool) -> Vec<Field> {
    let required: Vec<_> = schema["required"].as_array().into_iter().flatten().collect();
    let place = |name: &str| required.iter().position(|it| *it == name);
    let properties = schema["properties"].as_object().into_iter().flatten();
    let mut fields: Vec<Field> = properties
        .map(|(name, field)| {
            let kind = usual_form(field);
            let is_list = type_of(kind) == Some("array");
            let is_required = place(name).is_some();
            Field {
                name: name.clone(),
                help: field["description"].as_str().unwrap_or_default().replace('\n', " "),
                shape: Shape::of(if is_list { usual_form(&kind["items"]) } else { kind }),
                is_list,
                is_required,
                is_positional: match required.len() {
                    0 => is_query && name == "goal_id",
                    count => is_required && count <= MOST_POSITIONALS && (!is_list || count == 1),
                },
            }
        })
        .collect();
    fields.sort_by_key(|field| place(&field.name).unwrap_or(usize::MAX));
    fields
}

impl Shape {
    fn of(field: &Value) -> Self {
        if let Some(words) = field["enum"].as_array() {
            return Self::Word(words.iter().filter_map(Value::as_str).map(String::from).collect());
        }
        match type_of(field) {
            Some("string") if field["format"] == "span" => Self::Text("DURATION"),
            Some("string") if field["examples"].is_array() => Self::Text("TIME"),
            Some("string") if field["type"][1] == "integer" => Self::Text("ID"),
            Some("string") => Self::Text("TEXT"),
            Some("number") if field["type"][1] == "string" => Self::Text("SCORE"),
            Some("number" | "integer") => Self::Number,
            Some("boolean") => Self::Switch,
            _ => Self::Nested,
        }
    }
}

impl Field {
    /// Apart from the ids of the flags that every command has.
    fn id(&self) -> String {
        format!("field {}", self.name)
    }

    /// `instead` is the argument that may stand in for a required field.
    pub fn arg(&self, instead: &'static str) -> Arg {
        let mut arg = Arg::new(self.id()).help(self.help.trim_end_matches('.').to_owned());
        arg = match &self.shape {
            Shape::Text(name) => arg.value_name(*name).allow_negative_numbers(true),
            Shape::Word(words) => arg.value_name("WORD").value_parser(Hinted(words.clone())),
            Shape::Number => arg.value_name("NUMBER").value_parser(number),
            Shape::Switch => arg.value_name("BOOL").value_parser(BoolishValueParser::new()),
            Shape::Nested => arg.value_name("JSON|@FILE"),
        };
        if self.is_required {
            arg = arg.required_unless_present(instead);
        }
        if self.is_list {
            // A summary is a sentence, and may have commas of its own.
            let splits = !matches!(self.shape, Shape::Nested) && !self.name.ends_with("summaries");
            arg = arg.action(ArgAction::Append).value_delimiter(splits.then_some(','));
        }
        if self.is_positional {
            return arg.value_name(self.name.to_uppercase());
        }
        if let Shape::Switch = self.shape {
            arg = arg.num_args(0..=1).default_missing_value("true");
        }
        let long = self.name.replace('_', "-");
        let singular = long.strip_suffix('s').filter(|_| self.is_list).map(String::from);
        arg.aliases(singular).long(long)
    }

    /// How it stands in the line of usage, if it must be given or has a place.
    pub fn usage(&self) -> Option<String> {
        let (name, more) = (self.name.to_uppercase(), if self.is_list { "..." } else { "" });
        match (self.is_positional, self.is_required) {
            (true, true) => Some(format!("<{name}>{more}")),
            (true, false) => Some(format!("[{name}]")),
            (false, true) => Some(format!("--{} <{name}>", self.name.replace('_', "-"))),
            (false, false) => None,
        }
    }

    /// A nested value that was sent as text, and is the name of a file.
    pub fn file_without_at<'a>(&self, matches: &'a ArgMatches) -> Option<&'a String> {
        let texts = matches!(self.shape, Shape::Nested).then(|| matches.get_many::<String>(&self.id()));
        texts.flatten()?.find(|text| {
            *text == "-" || text.ends_with(".json") && !text.starts_with('@') || Path::new(text).is_file()
        })
    }

    pub fn value(&self, matches: &ArgMatches) -> Result<Option<Value>> {
        let id = self.id();
        if !matches.contains_id(&id) {
            return Ok(None);
        }
        let texts = || matches.get_many::<String>(&id).into_iter().flatten();
        let mut values: Vec<Value> = match self.shape {
            Shape::Number => matches.get_many::<Value>(&id).into_iter().flatten().cloned().collect(),
            Shape::Switch => {
                matches.get_many::<bool>(&id).into_iter().flatten().map(|it| (*it).into()).collect()
            }
            Shape::Text(_) | Shape::Word(_) => texts().map(|text| text.as_str().into()).collect(),
            Shape::Nested => {
                texts().map(|text| nested(text)).collect::<Result<_>>().context(self.name.clone())?
            }
        };
        Ok(match (self.is_list, values.as_slice()) {
            (false, _) | (true, [Value::Array(_)]) => values.pop(),
            (true, _) => Some(values.into()),
        })
    }
}

fn number(text: &str) -> Result<Value, &'static str> {
    text.parse::<Number>().map(Value::from).map_err(|_| "expected a number")
}

/// JSON, or `@` and a file of it. Any other text stays text, which some nested values may be.
pub fn nested(text: &str) -> Result<Value> {
    let parse = |json: &str| serde_json::from_str(json).map_err(|error| anyhow!("not valid JSON: {error}"));
    match text.strip_prefix('@') {
        Some(file) => parse(&input::read_text(file.as_ref())?).context(file.to_owned()),
        None if text.trim_start().starts_with(['{', '[', '"']) => parse(text),
        None => Ok(text.into()),
    }
}

/// Shows the words in help and completions, and leaves it to the daemon which spellings it takes.
#[derive(Clone)]
struct Hinted(Vec<String>);

impl TypedValueParser for Hinted {
    type Value = String;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().cloned().map(PossibleValue::new)))
    }
}
