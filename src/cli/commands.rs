//! The commands that are written by hand. To add one, give it a variant and an arm in [`Command::run`].

use anyhow::Result;
use clap::{Args, Subcommand};

use super::store::DataDir;
use super::{Whose, consent, demo, doctor, logging, policy, publish, replay, store, watch};
use crate::bus::client::Client;
use crate::mind::terms::Actor;
use crate::settings::Settings;

#[derive(Subcommand)]
pub enum Command {
    /// Run the daemon
    Serve(Serve),
    /// Play a realistic scenario into a running daemon
    Demo(demo::Demo),
    /// Print the link to the web console
    Console(DataDir),
    /// Check the settings, policy, store, broker, streams and daemon, and say how to mend each
    Doctor(DataDir),
    /// Print events as they happen
    Watch(watch::Watch),
    /// Give a language model one user's goals as tools, by MCP on standard input and output
    Mcp(Whose),
    /// Answer the daemon's questions with a language model and embeddings
    Advisor(Models),
    /// Run a file of percepts and requests in virtual time, with no broker or store, and print the events
    Replay(replay::Replay),
    /// Copy the store into a fresh file, which leaves erased data behind. Stop the daemon first
    Compact(DataDir),
    /// Make a backup the store, and keep the old one beside it. Stop the daemon first
    Restore(store::Restore),
    /// Check every page and record of a backup, or of the store of a daemon that is stopped
    Verify(store::Verify),
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
    // These nouns also get the verbs of their operations.
    #[command(subcommand)]
    Cluster(ClusterCommand),
    #[command(subcommand)]
    Consent(consent::Consent),
    #[command(subcommand)]
    Percept(PerceptCommand),
    #[command(subcommand)]
    Policy(PolicyCommand),
}

/// A key has no flag, because other users of a machine can see flags: set INTENTD_ADVISOR__CHAT__API_KEY
/// or INTENTD_ADVISOR__EMBEDDINGS__API_KEY.
#[derive(Args)]
pub struct Models {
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

#[derive(Subcommand)]
pub enum ClusterCommand {
    /// Found a cluster with the users of a backup, or of a stopped daemon's store
    Import(store::Restore),
}

#[derive(Subcommand)]
pub enum PolicyCommand {
    /// Check a policy's files, and name each error by file and line
    Check(policy::Check),
    /// Compare a policy's decisions with those that a file of cases expects
    Test(policy::Test),
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    store: DataDir,
    /// Serve the console, /healthz, /readyz and /metrics here, or `off`
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
    /// Be one node of a cluster, under this name
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
}

#[derive(Subcommand)]
pub enum PerceptCommand {
    /// Publish the percepts in a file: one JSON object, an array, or JSON Lines
    Publish(publish::Publish),
}

impl Command {
    /// The settings that its flags stand for.
    pub fn flags(&self) -> Vec<(&'static str, Option<String>)> {
        match self {
            Self::Serve(serve) => {
                vec![
                    ("store.data_dir", serve.store.data_dir.clone()),
                    ("http.address", serve.http.clone()),
                    ("cluster.node", serve.node.clone()),
                ]
            }
            Self::Console(store)
            | Self::Doctor(store)
            | Self::Compact(store)
            | Self::Cluster(ClusterCommand::Import(store::Restore { store, .. }))
            | Self::Restore(store::Restore { store, .. })
            | Self::Verify(store::Verify { store, .. }) => {
                vec![("store.data_dir", store.data_dir.clone())]
            }
            Self::Advisor(models) => vec![
                ("advisor.chat.url", models.chat_url.clone()),
                ("advisor.chat.model", models.chat_model.clone()),
                ("advisor.embeddings.url", models.embeddings_url.clone()),
                ("advisor.embeddings.model", models.embeddings_model.clone()),
                #[cfg(feature = "local-embeddings")]
                ("advisor.local_model", models.local_model.clone()),
            ],
            _ => Vec::new(),
        }
    }

    /// Wrong settings are a finding for `doctor`, and end any other command that needs them.
    pub async fn run(self, settings: Result<Settings>) -> Result<()> {
        match self {
            Self::Serve(_) => crate::daemon::serve(&logged(settings?)?).await,
            Self::Demo(demo) => demo.run(&connect(&settings?).await?).await,
            Self::Console(_) => {
                super::terminal::print(&crate::console::read_link(&settings?.store.data_dir()?)?)
            }
            Self::Doctor(_) => doctor::run(settings).await,
            Self::Watch(watch) => watch.run(&connect(&settings?).await?).await,
            Self::Mcp(whose) => crate::mcp::serve(settings?, whose.user).await,
            Self::Advisor(_) => match crate::advisor::serve(&logged(settings?)?).await? {},
            Self::Replay(replay) => replay.run(&settings?.rules()?),
            Self::Compact(_) => store::compact(&settings?),
            Self::Restore(restore) => store::restore(&settings?, &restore.backup),
            Self::Verify(verify) => store::verify(&settings?, verify.backup.as_deref()),
            Self::Cluster(ClusterCommand::Import(import)) => store::import(settings?, &import.backup).await,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut super::parser(|_| true), "intentd", &mut script);
                super::terminal::print(&String::from_utf8(script)?)
            }
            Self::Consent(consent) => consent.run(&connect(&settings?).await?).await,
            Self::Percept(PerceptCommand::Publish(publish)) => {
                let settings = settings?;
                publish.run(&connect(&settings).await?, &settings.limits).await
            }
            Self::Policy(PolicyCommand::Check(check)) => check.run(&settings?),
            Self::Policy(PolicyCommand::Test(test)) => test.run(settings?),
        }
    }
}

pub async fn connect(settings: &Settings) -> Result<Client> {
    Client::connect(settings, "intentd cli", Actor::Operator).await
}

fn logged(settings: Settings) -> Result<Settings> {
    logging::start(&settings.log).map(|()| settings)
}
