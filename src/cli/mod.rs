//! The command line. Data goes to stdout, and all else to stderr.
//!
//! Each operation of the API is a command by way of [`operations`]. The rest are in [`commands`].

mod call;
mod commands;
mod connection;
mod consent;
mod demo;
mod doctor;
mod erase;
mod fields;
mod input;
mod lists;
mod logging;
mod operations;
mod policy;
mod prefixes;
mod publish;
mod replay;
mod resend;
mod show;
mod store;
mod terminal;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgMatches, Args, FromArgMatches, Subcommand};

use self::commands::Command;
use self::connection::Connection;
use crate::mind::refusal::{Code, Refusal};
use crate::mind::terms::UserId;
use crate::settings::Settings;

/// How many queries may read the disk at once.
const READERS: usize = 4;

#[derive(Args)]
#[command(next_help_heading = "Settings")]
struct Globals {
    /// A settings file in TOML
    #[arg(long, global = true, env = "INTENTD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder of the policy [default: the built-in one]
    #[arg(long, global = true, value_name = "DIR")]
    policy: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
pub struct Whose {
    /// Whose goals
    #[arg(short, long, env = "INTENTD_USER", value_parser = user_id)]
    user: UserId,
}

pub fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    let Err(error) = run(&parser(|word| words.iter().any(|it| it == word)).get_matches_from(&words)) else {
        return ExitCode::SUCCESS;
    };
    // Whoever reads the output has seen enough, as `head` does.
    if error.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == std::io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {}", terminal::printable_lines(&format!("{error:#}")));
    ExitCode::from(error.downcast_ref::<Refusal>().map_or(1, |refusal| exit_code(refusal.code)))
}

/// Only the operations whose words are `wanted` get their arguments.
fn parser(wanted: impl Fn(&str) -> bool) -> clap::Command {
    let root = Command::augment_subcommands(clap::Command::new("intentd"));
    Globals::augment_args(operations::add_to(root, wanted))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .long_about(None)
        .subcommand_required(true)
        .arg_required_else_help(true)
}

/// 1 is any other failure, and 2 a command line that cannot be read.
fn exit_code(code: Code) -> u8 {
    match code {
        Code::Invalid => 3,
        Code::NotFound => 4,
        Code::Conflict => 5,
        Code::Forbidden => 6,
        Code::BlockedByPolicy => 7,
        Code::NeedsConsent => 8,
        Code::Limit => 9,
        Code::Unavailable => 10,
    }
}

fn run(matches: &ArgMatches) -> Result<()> {
    let globals = Globals::from_arg_matches(matches)?;
    // The writer has a thread of its own. One more is enough for the bus, and spares hand-overs.
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().max_blocking_threads(READERS).build()?;
    let result = runtime.block_on(async {
        if let Some((verb, matches)) = operations::named(matches) {
            let call = verb.read(matches)?;
            let client = commands::connect(&globals.settings(Vec::new())?).await?;
            return call.run(client).await.map_err(|error| verb.explain(error, matches));
        }
        let command = Command::from_arg_matches(matches)?;
        let settings = globals.settings(command.flags());
        command.run(settings).await
    });
    // A read of standard input cannot be cancelled, and must not keep the process alive.
    runtime.shutdown_background();
    result
}

impl Globals {
    /// `more` are the settings that the command's own flags stand for.
    fn settings(self, more: Vec<(&'static str, Option<String>)>) -> Result<Settings> {
        let (mut environment, mut flags) = self.connection.into_layers(|name| std::env::var(name).ok())?;
        let more = more.into_iter().chain([("policy.dir", self.policy)]);
        flags.extend(more.filter_map(|(key, value)| Some((key, value?))));
        let variables = std::env::vars_os();
        environment.extend(
            variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
        );
        Settings::load(self.config.as_deref(), environment, &flags)
    }
}

fn user_id(name: &str) -> Result<UserId, String> {
    UserId::encode(name).ok_or_else(|| format!("{}, once percent-encoded", UserId::RULE))
}

#[cfg(test)]
mod tests {
    /// A field that is called like a flag of every command would otherwise show only when it is used.
    #[test]
    fn no_two_arguments_clash() {
        super::parser(|_| true).debug_assert();
    }
}
