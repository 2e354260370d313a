//! The nats CLI's flags, variables and contexts, as settings.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::Value;

/// Each setting under `nats`, with its variable and its key in a context of the nats CLI.
const NAMES: &[(&str, &str, &str)] = &[
    ("url", "NATS_URL", "url"),
    ("user", "NATS_USER", "user"),
    ("password", "NATS_PASSWORD", "password"),
    ("token", "NATS_TOKEN", "token"),
    ("creds", "NATS_CREDS", "creds"),
    ("nkey", "NATS_NKEY", "nkey"),
    ("tls_ca", "NATS_CA", "ca"),
    ("tls_cert", "NATS_CERT", "cert"),
    ("tls_key", "NATS_KEY", "key"),
    ("inbox_prefix", "INTENTD_NATS__INBOX_PREFIX", "inbox_prefix"),
];

/// A password or token has no flag, because other users of a machine can see flags.
#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The broker, or several joined by commas [env: NATS_URL]
    #[arg(short, long, global = true, value_name = "URL")]
    server: Option<String>,
    /// A context saved by the nats CLI
    #[arg(long, global = true, env = "NATS_CONTEXT", value_name = "NAME")]
    context: Option<String>,
    /// A credentials file [env: NATS_CREDS]
    #[arg(long, global = true, value_name = "FILE")]
    creds: Option<String>,
    /// An NKey seed file [env: NATS_NKEY]
    #[arg(long, global = true, value_name = "FILE")]
    nkey: Option<String>,
    /// The certificate authority to trust [env: NATS_CA]
    #[arg(long, global = true, value_name = "FILE")]
    tlsca: Option<String>,
    /// A client certificate [env: NATS_CERT]
    #[arg(long, global = true, value_name = "FILE")]
    tlscert: Option<String>,
    /// The client certificate's key [env: NATS_KEY]
    #[arg(long, global = true, value_name = "FILE")]
    tlskey: Option<String>,
    /// Begin with the TLS handshake
    #[arg(long, global = true)]
    tlsfirst: bool,
    /// How the subjects of replies begin [default: _INBOX, or _INBOX_<user> if the broker refuses that]
    #[arg(long, global = true, value_name = "PREFIX")]
    inbox_prefix: Option<String>,
}

type Variables = Vec<(String, String)>;
type Flags = Vec<(&'static str, String)>;

impl Connection {
    /// The nats CLI's variables and context as our own variables, and the flags as settings.
    pub fn into_layers(self, variable: impl Fn(&str) -> Option<String>) -> Result<(Variables, Flags)> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        let mut context = Value::Null;
        if let Some(name) = self.context.filter(|name| !name.is_empty()) {
            let dir = variable("XDG_CONFIG_HOME").map(PathBuf::from);
            let dir = dir.or_else(|| Some(std::env::home_dir()?.join(".config"))).unwrap_or_default();
            let path = dir.join(format!("nats/context/{name}.json"));
            let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
            context = read().with_context(|| format!("cannot read the context {}", path.display()))?;
        }
        let variables = NAMES.iter().filter_map(|(setting, name, key)| {
            let saved = context[key].as_str().filter(|value| !value.is_empty()).map(String::from);
            Some((format!("INTENTD_NATS__{}", setting.to_uppercase()), variable(name).or(saved)?))
        });
        let flags = [
            ("nats.url", self.server),
            ("nats.creds", self.creds),
            ("nats.nkey", self.nkey),
            ("nats.tls_ca", self.tlsca),
            ("nats.tls_cert", self.tlscert),
            ("nats.tls_key", self.tlskey),
            ("nats.inbox_prefix", self.inbox_prefix),
            ("nats.tls_first", (self.tlsfirst || context["tls_first"] == true).then(|| "true".into())),
        ];
        Ok((variables.collect(), flags.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()))
    }
}
