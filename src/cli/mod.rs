//! The command line. Data goes to stdout, and all else to stderr.

mod connection;
mod demo;
mod input;
mod list;
mod policy;
mod publish;
mod replay;
mod watch;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use self::connection::Connection;
use crate::bus::client::Client;
use crate::mind::terms::{Actor, UserId};
use crate::settings::{Log, LogFormat, Settings};

/// How many queries may read the disk at once.
const READERS: usize = 4;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// A settings file in TOML
    #[arg(long, global = true, env = "INTENTD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder of the policy [default: the built-in one]
    #[arg(long, global = true, value_name = "DIR")]
    policy: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon
    Serve(Serve),
    /// Play a realistic scenario into a running daemon
    Demo(demo::Demo),
    /// Print the link to the web console
    Console(DataDir),
    /// Answer the daemon's questions with a language model and embeddings
    Advisor(Models),
    /// Send percepts
    #[command(subcommand)]
    Percept(PerceptCommand),
    /// Look at goals
    #[command(subcommand)]
    Goal(GoalCommand),
    /// Look at the goals being pursued
    #[command(subcommand)]
    Intention(IntentionCommand),
    /// Print events as they happen
    Watch(watch::Watch),
    /// Run a file of percepts and requests in virtual time, with no broker or store, and print the events
    Replay(replay::Replay),
    /// Work on a policy
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Copy the store into a fresh file, which leaves erased data behind. Stop the daemon first
    Compact(DataDir),
}

/// A key has no flag, because other users of a machine can see flags: set INTENTD_ADVISOR__CHAT__API_KEY
/// or INTENTD_ADVISOR__EMBEDDINGS__API_KEY.
#[derive(Args)]
struct Models {
    /// An OpenAI-compatible endpoint for chat, such as http://127.0.0.1:11434/v1
    #[arg(long, value_name = "URL")]
    chat_url: Option<String>,
    /// The name of the chat model there
    #[arg(long, value_name = "NAME")]
    chat_model: Option<String>,
    /// An OpenAI-compatible endpoint for embeddings
    #[arg(long, value_name = "URL")]
    embeddings_url: Option<String>,
    /// The name of the embedding model there
    #[arg(long, value_name = "NAME")]
    embeddings_model: Option<String>,
    /// The embedding model to run in process: a name on Hugging Face, or a folder
    #[cfg(feature = "local-embeddings")]
    #[arg(long, value_name = "NAME|DIR")]
    local_model: Option<String>,
}

#[derive(Args)]
struct DataDir {
    /// Where the store is kept [default: ~/.local/share/intentd]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<String>,
}

#[derive(Subcommand)]
enum PolicyCommand {
    /// Check a policy's files, and name each error by file and line
    Check(policy::Check),
    /// Compare a policy's decisions with those that a file of cases expects
    Test(policy::Test),
}

#[derive(Args)]
struct Serve {
    #[command(flatten)]
    store: DataDir,
    /// Serve the console, /healthz, /readyz and /metrics here, or `off`
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
}

#[derive(Subcommand)]
enum PerceptCommand {
    /// Publish the percepts in a file: one JSON object, an array, or JSON Lines
    Publish(publish::Publish),
}

#[derive(Subcommand)]
enum GoalCommand {
    /// List a user's goals, oldest first
    List(list::Goals),
}

#[derive(Subcommand)]
enum IntentionCommand {
    /// List a user's intentions, best first
    List(list::Filters),
}

pub fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever reads the output has seen enough, as `head` does.
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            let lines: Vec<String> = format!("{error:#}").lines().map(printable).collect();
            eprintln!("error: {}", lines.join("\n"));
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &std::io::Error) -> bool {
    error.kind() == std::io::ErrorKind::BrokenPipe
}

fn run(cli: Cli) -> Result<()> {
    let (mut environment, mut flags) = cli.connection.into_layers(|name| std::env::var(name).ok())?;
    flags.extend(cli.policy.map(|dir| ("policy.dir", dir)));
    if let Command::Serve(Serve { store, .. }) | Command::Compact(store) | Command::Console(store) =
        &cli.command
    {
        flags.extend(store.data_dir.clone().map(|dir| ("store.data_dir", dir)));
    }
    if let Command::Serve(serve) = &cli.command {
        flags.extend(serve.http.clone().map(|address| ("http.address", address)));
    }
    if let Command::Advisor(models) = &cli.command {
        let given = [
            ("advisor.chat.url", &models.chat_url),
            ("advisor.chat.model", &models.chat_model),
            ("advisor.embeddings.url", &models.embeddings_url),
            ("advisor.embeddings.model", &models.embeddings_model),
            #[cfg(feature = "local-embeddings")]
            ("advisor.local_model", &models.local_model),
        ];
        flags.extend(given.into_iter().filter_map(|(key, value)| Some((key, value.clone()?))));
    }
    let variables = std::env::vars_os();
    environment
        .extend(variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())));
    let settings = Settings::load(cli.config.as_deref(), environment, &flags)?;

    // The writer has a thread of its own. One more is enough for the bus, and spares hand-overs.
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().max_blocking_threads(READERS).build()?;
    let result = runtime.block_on(async {
        let client = Client::connect(&settings, "intentd cli", Actor::Operator);
        match cli.command {
            Command::Serve(_) => {
                start_logging(&settings.log)?;
                crate::daemon::serve(&settings).await
            }
            Command::Advisor(_) => {
                start_logging(&settings.log)?;
                match crate::advisor::serve(&settings).await? {}
            }
            Command::Percept(PerceptCommand::Publish(publish)) => {
                publish.run(&client.await?, &settings.limits).await
            }
            Command::Goal(GoalCommand::List(goals)) => goals.list(&client.await?).await,
            Command::Intention(IntentionCommand::List(filters)) => {
                filters.list_intentions(&client.await?).await
            }
            Command::Demo(demo) => demo.run(&client.await?).await,
            Command::Console(_) => print_console_link(&settings),
            Command::Watch(watch) => watch.run(&client.await?).await,
            Command::Replay(replay) => replay.run(&settings.rules()?),
            Command::Policy(PolicyCommand::Check(check)) => check.run(&settings),
            Command::Policy(PolicyCommand::Test(test)) => test.run(settings.clone()),
            Command::Compact(_) => {
                let [before, after] =
                    <[u64; 2]>::from(crate::daemon::compact(&settings)?).map(indicatif::HumanBytes);
                println!("The store went from {before} to {after}.");
                Ok(())
            }
        }
    });
    // A read of standard input cannot be cancelled, and must not keep the process alive.
    runtime.shutdown_background();
    result
}

fn print_console_link(settings: &Settings) -> Result<()> {
    let path = settings.store.data_dir()?.join("console.url");
    let link = std::fs::read_to_string(&path).with_context(|| {
        format!("`intentd serve` has left no link in {}: start it, or pass its --data-dir", path.display())
    })?;
    println!("{}", link.trim());
    Ok(())
}

fn start_logging(log: &Log) -> Result<()> {
    // A bare word that is no level would be taken for a module's name, and silence the log.
    for word in log.level.split(',').filter(|part| !part.contains('=')) {
        word.trim()
            .parse::<tracing::level_filters::LevelFilter>()
            .context("the setting log.level is wrong")?;
    }
    // The client library's own lines repeat what the daemon says, and may hold a URL.
    let filter = EnvFilter::try_new(format!("async_nats=off,{}", log.level))
        .context("the setting log.level is wrong")?;
    let logs =
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match log.format {
        LogFormat::Json => logs.json().flatten_event(true).init(),
        LogFormat::Text if std::io::stderr().is_terminal() => logs.init(),
        LogFormat::Text => logs.with_ansi(false).init(),
    }
    Ok(())
}

fn user_id(name: &str) -> Result<UserId, String> {
    UserId::encode(name).ok_or_else(|| format!("{}, once percent-encoded", UserId::RULE))
}

/// Someone's text, with whatever could steer a terminal spelt out.
fn printable(text: &str) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if steers(c) { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}
