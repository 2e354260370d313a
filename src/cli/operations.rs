//! `intentd <noun> <verb>`, for every row of [`OPERATIONS`].

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use serde_json::{Value, json};

use super::call::{Call, Output};
use super::fields::{self, Field};
use super::show::Drawing;
use super::{Whose, user_id};
use crate::api::{Kind, OPERATIONS, Operation, schema};
use crate::mind::refusal::{Code, Refusal};
use crate::mind::terms::{Actor, UserId};

/// Further names for some operations. One without a noun is a command by itself.
const SYNONYMS: &[(&str, &str, &str)] = &[
    ("status", "admin.status", ""),
    ("cluster.status", "admin.cluster", "Show which node holds each partition, and how far behind it is."),
    ("goal.why", "goal.explain", "The same as explain."),
    ("goal.tree", "goal.graph", "Show goals under their parents, with what blocks them."),
];

/// An operation, under one of its names.
pub struct Verb {
    words: Vec<String>,
    help: &'static str,
    operation: &'static Operation,
}

fn verbs() -> impl Iterator<Item = Verb> {
    OPERATIONS.iter().flat_map(|operation| {
        let name = operation.full_name();
        let synonyms = SYNONYMS.iter().filter(|(_, of, _)| *of == name).map(|it| (it.0, it.2));
        let verb = |(name, help): (&str, &'static str)| Verb {
            words: name.split('.').map(|word| word.replace('_', "-")).collect(),
            help: if help.is_empty() { operation.help } else { help },
            operation,
        };
        [(name.as_str(), "")].into_iter().chain(synonyms).map(verb).collect::<Vec<_>>()
    })
}

/// Adds every operation. A schema takes time to make, so only those whose words are `wanted` get arguments.
pub fn add_to(mut root: Command, wanted: impl Fn(&str) -> bool) -> Command {
    let mut nouns = std::collections::BTreeMap::<String, Vec<Command>>::new();
    for verb in verbs() {
        let Some((name, noun)) = verb.words.split_last() else { continue };
        let mut command = Command::new(name.clone()).about(verb.help.trim_end_matches('.'));
        if verb.words.iter().all(|word| wanted(word) || wanted(&word.replace('-', "_"))) {
            command = verb.with_arguments(command);
        }
        command = command.aliases(name.contains('-').then(|| name.replace('-', "_")));
        match noun.first() {
            Some(noun) => nouns.entry(noun.clone()).or_default().push(command),
            None => root = root.subcommand(command),
        }
    }
    for (noun, commands) in nouns {
        if root.find_subcommand(&noun).is_none() {
            root =
                root.subcommand(Command::new(&noun).subcommand_required(true).arg_required_else_help(true));
        }
        root = root.mut_subcommand(noun, |noun| {
            let noun = noun.subcommands(commands);
            let verbs: Vec<_> = noun.get_subcommands().map(Command::get_name).collect();
            let about = verbs.join(", ");
            noun.about(about).long_about(None)
        });
    }
    root
}

/// The operation that the command line names, if it names one.
pub fn named(mut matches: &ArgMatches) -> Option<(Verb, &ArgMatches)> {
    let mut words = Vec::new();
    while let Some((word, inner)) = matches.subcommand() {
        words.push(word);
        matches = inner;
    }
    Some((verbs().find(|verb| verb.words == words)?, matches))
}

impl Verb {
    fn fields(&self) -> Vec<Field> {
        fields::of(&schema::request(self.operation), matches!(self.operation.kind, Kind::Query(_)))
    }

    fn with_arguments(&self, command: Command) -> Command {
        let (operation, mut fields) = (self.operation, self.fields());
        let has = |name: &str| fields.iter().any(|field| field.name == name);
        let (is_admin, has_user, has_pages) =
            (matches!(operation.kind, Kind::Admin(_)), has("user_id"), has("cursor"));
        fields.retain(|field| field.name != "user_id");
        let user = (!is_admin).then(|| "--user <USER>".to_owned());
        let usage: Vec<_> =
            fields.iter().filter_map(Field::usage).chain(user).chain(["[OPTIONS]".into()]).collect();
        let switch = |name, help| Arg::new(name).long(name).help(help).action(ArgAction::SetTrue);
        let names = fields.iter().map(|field| field.name.clone());
        let actors = PossibleValuesParser::new(Actor::callers().map(Actor::as_str));
        let extras = [
            (is_admin && has_user).then(|| {
                Arg::new("user").short('u').long("user").value_parser(user_id).help("Only this user")
            }),
            matches!(operation.kind, Kind::Command(_)).then(|| {
                let actors = actors.try_map(|word| Actor::parse(&word).ok_or("no actor"));
                Arg::new("as")
                    .long("as")
                    .value_name("ACTOR")
                    .value_parser(actors)
                    .help("Who says so [default: operator]")
            }),
            (!fields.is_empty()).then(|| {
                Arg::new("body")
                    .long("body")
                    .value_name("JSON|@FILE")
                    .help("The whole request. Other arguments override it")
            }),
            [".update", ".set"].iter().any(|verb| operation.name.ends_with(verb)).then(|| {
                let arg = Arg::new("unset").long("unset").value_name("FIELD").action(ArgAction::Append);
                let arg = arg.value_parser(PossibleValuesParser::new(names)).hide_possible_values(true);
                arg.help("Clear a field, such as due_at, by sending null")
            }),
            has_pages.then(|| {
                switch("all", "Fetch every page. Otherwise a table has 200 rows, unless --limit is given")
            }),
            (operation.name == "user.erase").then(|| switch("yes", "Do not ask first").short('y')),
            (operation.name == "goal.graph").then(|| {
                let default = if self.words.ends_with(&["tree".into()]) { "tree" } else { "table" };
                let arg = Arg::new("drawing").long("format").value_name("FORMAT").default_value(default);
                arg.value_parser(clap::value_parser!(Drawing)).help("How to draw it")
            }),
        ];
        let command = if is_admin { command } else { Whose::augment_args(command) };
        Output::augment_args(command.args(fields.iter().map(|field| field.arg("body"))))
            .args(extras.into_iter().flatten())
            .about(self.help.trim_end_matches('.'))
            .override_usage(format!("intentd {} {}", self.words.join(" "), usage.join(" ")))
    }

    pub fn read(&self, matches: &ArgMatches) -> Result<Call> {
        let mut body =
            given::<String>(matches, "body").map_or(Ok(json!({})), |text| fields::nested(&text))?;
        if !body.is_object() {
            bail!("--body must be a JSON object, or @ and a file of one");
        }
        let (user, fields) = (given::<UserId>(matches, "user"), self.fields());
        for field in fields.iter().filter(|field| field.name != "user_id") {
            if let Some(value) = field.value(matches)? {
                body[&field.name] = value;
            }
        }
        for name in matches.try_get_many::<String>("unset").ok().flatten().into_iter().flatten() {
            body[name] = Value::Null;
        }
        if let (Kind::Admin(_), Some(user)) = (self.operation.kind, &user) {
            body["user_id"] = json!(user);
        }
        Ok(Call {
            operation: self.operation,
            user,
            actor: given(matches, "as").unwrap_or(Actor::Operator),
            body,
            output: Output::from_arg_matches(matches)?,
            all: given(matches, "all"),
            is_confirmed: given(matches, "yes").unwrap_or(true),
            drawing: given(matches, "drawing").unwrap_or_default(),
        })
    }

    /// Some nested values may be text, so only a refusal shows that a file was meant.
    pub fn explain(&self, mut error: anyhow::Error, matches: &ArgMatches) -> anyhow::Error {
        if let Some(refusal) = error.downcast_mut::<Refusal>().filter(|it| it.code == Code::Invalid)
            && let Some(file) = self.fields().iter().find_map(|field| field.file_without_at(matches))
        {
            refusal.message += &format!("; to send what the file holds, write @{file}");
        }
        error
    }
}

/// The value of an argument that not every command has.
fn given<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, id: &str) -> Option<T> {
    matches.try_get_one(id).ok().flatten().cloned()
}
