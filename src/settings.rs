//! Settings, layered: the built-in defaults, a file, the environment, flags.

mod strict;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use config::{Config, Environment, File, FileFormat, Source};
use serde::Deserialize;

use crate::api::{Subjects, is_literal_subject};
use crate::mind::attention::AttentionRules;
use crate::mind::consolidation::ConsolidationRules;
use crate::mind::limits::Limits;
use crate::mind::motivation::MotivationRules;
use crate::mind::prediction::calibration::PredictionRules;
use crate::mind::reading::List;
use crate::mind::rules::{ArbiterRules, PerceptRules, PursuitRules, Rules, ValueRules};
use crate::mind::terms::{Score, Text};
use crate::time::Span;

const DEFAULTS: &str = include_str!("../config/default.toml");

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub nats: Nats,
    pub store: Store,
    pub streams: Streams,
    pub cluster: Cluster,
    pub http: Http,
    pub log: Log,
    pub limits: Limits,
    pub percepts: PerceptRules,
    pub arbiter: ArbiterRules,
    pub pursuit: PursuitRules,
    pub motivation: MotivationRules,
    pub attention: AttentionRules,
    pub predictions: PredictionRules,
    pub consolidation: ConsolidationRules,
    pub advisor: Advisor,
    pub policy: ValueRules,
}

/// It holds secrets, so it has no `Debug`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nats {
    pub url: Option<String>,
    pub local_port: u16,
    pub prefix: Subjects,
    pub inbox_prefix: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub token: Option<String>,
    pub creds: Option<PathBuf>,
    pub nkey: Option<PathBuf>,
    pub tls_ca: Option<PathBuf>,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub tls_first: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Store {
    data_dir: Option<PathBuf>,
    backup_dir: Option<PathBuf>,
    pub cache_mib: Mebibytes,
    pub minds_mib: Mebibytes,
    pub checkpoint_mib: Mebibytes,
    pub keep_published: Span,
    pub remember_ids: Span,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(transparent)]
pub struct Mebibytes(pub f64);

impl Mebibytes {
    pub fn bytes(self) -> usize {
        (self.0 * f64::from(1 << 20)) as usize
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    pub node: Option<String>,
    pub partitions: std::num::NonZeroU8,
    pub replicas: Option<usize>,
    pub lease: Span,
    pub snapshot_mib: Mebibytes,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Streams {
    pub keep_percepts: Span,
    pub keep_events: Span,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Advisor {
    pub timeout: Span,
    pub concurrency: std::num::NonZeroUsize,
    pub similarity: Score,
    pub verb_similarity: Score,
    pub local_model: String,
    pub chat: Endpoint,
    pub embeddings: Endpoint,
}

/// It holds a secret, so it has no `Debug`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub url: Option<String>,
    pub model: Option<String>,
    pub api_key: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Http {
    pub address: Option<HttpAddress>,
    pub local_port: u16,
    allowed_hosts: List<Text>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum HttpAddress {
    Off,
    At(SocketAddr),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Log {
    pub level: String,
    pub format: LogFormat,
}

crate::mind::reading::vocabulary! {
    pub enum LogFormat {
        Text = "text",
        Json = "json",
    }
}

impl Settings {
    /// `flags` are keys, such as `nats.url`, with their values.
    pub fn load(
        file: Option<&Path>,
        environment: impl IntoIterator<Item = (String, String)>,
        flags: &[(&str, String)],
    ) -> anyhow::Result<Self> {
        let toml = |text: &str| Config::builder().add_source(File::from_str(text, FileFormat::Toml)).build();
        let defaults = toml(DEFAULTS)?;
        let mut layers = Config::builder().add_source(defaults.clone());
        if let Some(path) = file {
            let text = std::fs::read_to_string(path)
                .with_context(|| format!("cannot read the settings in {}", path.display()))?;
            let layer = toml(&text).with_context(|| format!("{} is not valid TOML", path.display()))?;
            strict::check(&layer.collect()?, &defaults.collect()?, "")?;
            layers = layers.add_source(layer);
        }
        // Only SECTION__KEY is ours: Kubernetes, for one, sets INTENTD_PORT for a service of this name.
        let ours = environment.into_iter().filter(|(name, _)| name.contains("__"));
        let environment = Environment::with_prefix("INTENTD").prefix_separator("_").separator("__");
        let environment = environment.source(Some(ours.collect()));
        for (key, value) in environment.collect()? {
            // Only for a key that takes a list: a password may begin with a bracket too.
            let text = value.into_string()?;
            if text.trim_start().starts_with('[') && defaults.get_array(&key).is_ok() {
                let list = toml(&format!("list = {text}")).and_then(|it| it.get_array("list"));
                let list =
                    list.with_context(|| format!(r#"the setting {key} is not a list like ["a", "b"]"#))?;
                layers = layers.set_override(key, list)?;
            }
        }
        layers = layers.add_source(environment);
        for (key, value) in flags {
            layers = layers.set_override(*key, value.as_str())?;
        }
        let settings: Self = serde_path_to_error::deserialize(layers.build()?)
            .map_err(|error| anyhow::anyhow!("the setting {} is wrong: {}", error.path(), error.inner()))?;
        settings.check().map(|()| settings)
    }

    fn check(&self) -> anyhow::Result<()> {
        ensure!(self.limits.message_bytes >= 4096, "limits.message_bytes must be at least 4096");
        ensure!((2..=100).contains(&self.limits.json_depth), "limits.json_depth must be from 2 to 100");
        let Store { cache_mib, minds_mib, checkpoint_mib, .. } = self.store;
        for (name, size) in [("cache", cache_mib), ("minds", minds_mib), ("checkpoint", checkpoint_mib)] {
            ensure!((0.0..1e9).contains(&size.0), "store.{name}_mib must be from 0 to a billion");
        }
        let Cluster { node, replicas, lease, snapshot_mib, .. } = &self.cluster;
        let is_name =
            |name: &String| (1..=253).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_graphic());
        ensure!(node.iter().all(is_name), "cluster.node must be 1 to 253 ASCII characters, with no space");
        ensure!(replicas.is_none_or(|it| (1..=5).contains(&it)), "cluster.replicas must be from 1 to 5");
        ensure!(*lease >= Span::seconds(1), "cluster.lease must be at least 1s");
        ensure!(snapshot_mib.bytes() > 0, "cluster.snapshot_mib must be more than 0");
        ensure!(checkpoint_mib.bytes() > 0, "store.checkpoint_mib must be more than 0");
        ensure!(
            self.attention.weights.values().all(|it| (0.0..1e6).contains(it)),
            "attention.weights must not be negative"
        );
        let moves = self.motivation.rules.values().map(|rule| &rule.moves);
        let mut gains = moves
            .chain(self.motivation.axes.values())
            .chain(self.attention.modulation.values())
            .flat_map(|it| it.each());
        ensure!(
            gains.all(|(_, gain)| gain.is_finite()),
            "the gains under motivation and attention must be finite"
        );
        if let Some(host) = self.http.allowed_hosts().find(|host| host.contains([':', '/', '*', ' '])) {
            bail!("http.allowed_hosts takes whole names with no scheme or port, and {host:?} is not one");
        }
        ensure!(
            self.nats.inbox_prefix.iter().all(|it| self.nats.is_inbox_prefix(it)),
            "nats.inbox_prefix must be a subject like _INBOX_agent, with no wildcard, outside nats.prefix and $"
        );
        if self.nats.tls_cert.is_some() != self.nats.tls_key.is_some() {
            bail!("nats.tls_cert and nats.tls_key go together: set both or neither");
        }
        Ok(())
    }

    /// Reads the policy's files as they are now.
    pub fn rules(&self) -> anyhow::Result<Rules> {
        Ok(Rules {
            limits: self.limits.clone(),
            percepts: self.percepts.clone(),
            arbiter: self.arbiter.clone(),
            pursuit: self.pursuit.clone(),
            motivation: self.motivation.clone(),
            attention: self.attention.clone(),
            predictions: self.predictions.clone(),
            consolidation: self.consolidation.clone(),
            values: self.policy.clone(),
            policy: crate::policy_files::load(self.policy.dir.as_deref().map(Path::new))?.into(),
        })
    }
}

impl Nats {
    /// Whether the broker would take replies under this, and the daemon send them.
    pub fn is_inbox_prefix(&self, prefix: &str) -> bool {
        self.prefix.is_inbox(prefix) && is_literal_subject(prefix)
    }
}

impl Http {
    /// A variable lists them with commas.
    pub fn allowed_hosts(&self) -> impl Iterator<Item = &str> {
        self.allowed_hosts.iter().flat_map(|it| it.split(',')).map(str::trim).filter(|it| !it.is_empty())
    }
}

impl TryFrom<String> for HttpAddress {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.trim().to_lowercase().replace("localhost:", "127.0.0.1:").as_str() {
            "off" => Ok(Self::Off),
            address => (address.parse().map(Self::At)).map_err(|_| {
                format!("{text:?} is neither off nor an IP address and port, like 127.0.0.1:8420")
            }),
        }
    }
}

impl Store {
    /// For one partition of a cluster, whose replicated journal keeps the events.
    pub fn share_of_one_in(&self, partitions: f64) -> Self {
        let [cache_mib, minds_mib, checkpoint_mib] =
            [self.cache_mib, self.minds_mib, self.checkpoint_mib].map(|size| Mebibytes(size.0 / partitions));
        Self { cache_mib, minds_mib, checkpoint_mib, keep_published: Span::millis(1), ..self.clone() }
    }

    pub fn backup_dir(&self) -> anyhow::Result<PathBuf> {
        self.backup_dir.clone().map_or_else(|| Ok(self.data_dir()?.join("backups")), Ok)
    }

    pub fn data_dir(&self) -> anyhow::Result<PathBuf> {
        let shared = std::env::var_os("XDG_DATA_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let shared = shared.or_else(|| Some(std::env::home_dir()?.join(".local/share")));
        (self.data_dir.clone().or(shared.map(|dir| dir.join("intentd"))))
            .context("there is no home folder to keep data in: pass --data-dir")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(file: &str, environment: &[(&str, &str)], flags: &[(&str, String)]) -> Result<Settings, String> {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("intentd.toml");
        std::fs::write(&path, file).unwrap();
        let environment = environment.iter().map(|(k, v)| (k.to_string(), v.to_string()));
        Settings::load(Some(&path), environment, flags).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn later_layers_win() {
        let file = "\u{feff}[arbiter.caps]\r\ntasks = 1\r\nthemes = 1\r\n\r\n[nats]\r\nurl = 'file'\r\n";
        let environment = [
            ("INTENTD_ARBITER__CAPS__TASKS", "2"),
            ("INTENTD_ARBITER__SLOT_MARGIN", "0.25"),
            ("INTENTD_NATS__URL", "environment"),
            ("INTENTD_NATS__PASSWORD", "007"),
            ("INTENTD_PORT", "tcp://not-ours"),
        ];
        let settings = load(file, &environment, &[("nats.url", "flag".into())]).unwrap();
        let caps = &settings.arbiter.caps;
        assert_eq!((caps.projects, caps.themes, caps.tasks), (5, 1, 2));
        assert_eq!(settings.arbiter.slot_margin.get(), 0.25);
        assert_eq!(settings.nats.url.as_deref(), Some("flag"));
        assert_eq!(settings.nats.password.as_deref(), Some("007"));
    }

    #[test]
    fn a_variable_holds_a_list_as_a_file_does() {
        let environment = [
            ("INTENTD_ARBITER__EXCLUSIVE_TAGS", r#"[["save", "splurge"], ['solo']]"#),
            ("INTENTD_ARBITER__PRIORITY__FLOOR_FOR", "[]"),
            ("INTENTD_MOTIVATION__RESTORATIVE", " ['naps']"),
            ("INTENTD_MOTIVATION__SOCIAL", "['choir']"),
            ("INTENTD_HTTP__ALLOWED_HOSTS", "['a.example', 'b.example']"),
            ("INTENTD_NATS__PASSWORD", "[1]"),
        ];
        let settings = load("[motivation]\nsocial = ['club', 'pub']", &environment, &[]).unwrap();
        let (arbiter, motivation) = (&settings.arbiter, &settings.motivation);
        assert!(arbiter.exclusive_tags[0].has("splurge") && arbiter.exclusive_tags[1].has("solo"));
        assert!(arbiter.priority.floor_for.is_empty());
        assert!(*motivation.restorative == ["naps".into()] && *motivation.social == ["choir".into()]);
        assert!(settings.http.allowed_hosts().eq(["a.example", "b.example"]));
        assert_eq!(settings.nats.password.as_deref(), Some("[1]"));
    }

    #[test]
    fn a_wrong_setting_is_named() {
        for (file, variable, named) in [
            ("[arbiter.caps]\ntaks = 1", None, "arbiter.caps.taks"),
            ("[stor]\ncache_mib = 1", None, "stor"),
            ("", Some(("INTENTD_LOG__FROMAT", "json")), "log.fromat"),
            ("[percepts]\nhalf_life = 6", None, "percepts.half_life"),
            ("[percepts]\ntime_zone = 'Mars'", None, "percepts.time_zone"),
            ("[arbiter]\nslot_margin = 10", None, "arbiter.slot_margin"),
            ("[arbiter.caps]\ntasks = -1", None, "arbiter.caps.tasks"),
            ("[motivation.baselines.drives]\nsurvival = {neutral = 1}", None, "survival"),
            ("[motivation.rules.alert.moves.drives]\nsurvival = 1", None, "survival"),
            ("[nats]\nprefix = 'a.b'", None, "nats.prefix"),
            ("[nats]\ninbox_prefix = '_INBOX.>'", None, "nats.inbox_prefix"),
            ("[nats]\ninbox_prefix = '_INBOX.'", None, "nats.inbox_prefix"),
            ("[nats]\ninbox_prefix = 'intent.replies'", None, "nats.inbox_prefix"),
            ("", Some(("INTENTD_MOTIVATION__SOCIAL", "[choir]")), "motivation.social"),
            ("[http]\naddress = '8420'", None, "http.address"),
            ("[http]\nallowed_hosts = ['https://a.example']", None, "http.allowed_hosts"),
            ("[nats", None, "intentd.toml"),
        ] {
            let error = load(file, variable.as_slice(), &[]).err().unwrap();
            assert!(error.contains(named), "{error}");
        }
    }
}
