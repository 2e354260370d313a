//! Connects to the broker with URLs, credentials and TLS as the nats CLI takes them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, jetstream};
use percent_encoding::percent_decode_str;
use tokio::sync::{broadcast, watch};
use url::Url;

use super::permissions::Denial;
use super::{Fatal, Retry};
use crate::api::Subjects;
use crate::settings::Nats;

/// The client gives a link up after two unanswered pings.
const PING_EVERY: Duration = Duration::from_secs(5);

/// What a reply needs besides its lists.
const REPLY_OVERHEAD: usize = 4096;

pub(super) const INBOX: &str = "_INBOX";

/// One connection, which mends itself for ever.
#[derive(Clone)]
pub struct Link {
    pub client: Client,
    pub jetstream: jetstream::Context,
    pub subjects: Subjects,
    losses: watch::Receiver<()>,
    pub(super) denials: broadcast::Sender<Denial>,
    /// The subscription for replies, if the broker has refused it since the connection was last made.
    pub(super) deaf: watch::Receiver<Option<Denial>>,
}

impl Link {
    /// Tries once. `name` is what the broker shows operators.
    pub async fn connect(settings: &Nats, name: &str) -> Result<Self> {
        let (lost, losses) = watch::channel(());
        let (lost, label) = (Arc::new(lost), Arc::<str>::from(name));
        let ((deafened, deaf), denials) = (watch::channel(None), broadcast::Sender::new(16));
        let (denied, inbox) = (denials.clone(), settings.inbox_prefix.as_deref().unwrap_or(INBOX));
        let inboxes = format!("{inbox}.");
        let urls = urls(settings)?;
        let options = credentials(settings, &urls).await.map_err(|error| Fatal(format!("{error:#}")))?;
        let options = options
            .name(name)
            .custom_inbox_prefix(inbox)
            .ping_interval(PING_EVERY)
            .max_reconnects(None)
            .reconnect_delay_callback(|attempts| {
                Duration::from_millis(50 * attempts.saturating_sub(1).min(20) as u64)
            })
            .event_callback(move |event| {
                match &event {
                    Event::Disconnected => {
                        tracing::warn!(connection = &*label, "lost the broker; reconnecting");
                        lost.send_replace(());
                        deafened.send_replace(None);
                    }
                    Event::ServerError(error) => {
                        tracing::warn!(connection = &*label, "{event}");
                        match Denial::read(error) {
                            Some(it) if it.verb == "subscribe" && it.subject.starts_with(&inboxes) => {
                                deafened.send_replace(Some(it));
                            }
                            Some(it) => _ = denied.send(it),
                            None => {}
                        }
                    }
                    Event::SlowConsumer(_) => tracing::warn!(connection = &*label, "{event}"),
                    _ => tracing::debug!(connection = &*label, "{event}"),
                }
                async {}
            });
        let servers: Vec<String> = urls.into_iter().map(without_secrets).collect();
        let client = options.connect(&servers).await.map_err(|error| {
            let problem = format!("cannot connect to the broker at {}: {error}", servers.join(","));
            // The client reports a certificate that it distrusts as an I/O error.
            let cause = std::error::Error::source(&error).and_then(|it| it.downcast_ref::<std::io::Error>());
            let distrusts = cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::InvalidData);
            match if distrusts { ConnectErrorKind::Tls } else { error.kind() } {
                ConnectErrorKind::Dns | ConnectErrorKind::Io | ConnectErrorKind::TimedOut => {
                    anyhow::anyhow!(problem)
                }
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    Fatal(format!(
                        "{problem}; check NATS_USER and NATS_PASSWORD, NATS_TOKEN, NATS_CREDS or NATS_NKEY"
                    ))
                    .into()
                }
                ConnectErrorKind::Tls => {
                    Fatal(format!("{problem}; check NATS_CA, NATS_CERT and NATS_KEY")).into()
                }
                _ => Fatal(problem).into(),
            }
        })?;
        let jetstream = jetstream::new(client.clone());
        Ok(Self { client, jetstream, subjects: settings.prefix.clone(), losses, denials, deaf })
    }

    /// Waits for the broker for as long as it takes.
    pub async fn wait_for(settings: &Nats, name: &str) -> Result<Self> {
        let mut retry = Retry::new("waiting for the broker");
        loop {
            match Self::connect(settings, name).await {
                Ok(link) => return Ok(link),
                Err(error) => retry.after(error).await?,
            }
        }
    }

    /// How many bytes the lists in a reply may have.
    pub fn room(&self) -> usize {
        self.client.max_payload().saturating_sub(REPLY_OVERHEAD)
    }

    /// Ends when the connection is next lost. Whatever was known about the broker may be stale then.
    pub fn lost(&self) -> impl Future<Output = anyhow::Error> + use<> {
        let mut losses = self.losses.clone();
        losses.mark_unchanged();
        async move {
            _ = losses.changed().await;
            anyhow::anyhow!("the connection was lost")
        }
    }
}

pub(super) fn urls(settings: &Nats) -> Result<Vec<Url>> {
    let local = format!("127.0.0.1:{}", settings.local_port);
    let listed = settings.url.as_deref().unwrap_or(&local).split(',').map(str::trim);
    let parse = |url: &str| match url.contains("://") {
        true => Url::parse(url),
        false => Url::parse(&format!("nats://{url}")),
    };
    // The URL may hold a password, so the error does not repeat it.
    let wrong = |error| Fatal(format!("the broker's URL is not like nats://host:4222: {error}")).into();
    listed.map(|url| parse(url).map_err(wrong)).collect()
}

fn without_secrets(mut url: Url) -> String {
    _ = url.set_password(None);
    _ = url.set_username("");
    url.into()
}

/// The broker's address, fit for a log.
pub fn redacted_url(settings: &Nats) -> String {
    urls(settings).unwrap_or_default().into_iter().map(without_secrets).collect::<Vec<_>>().join(",")
}

/// The user and the password, from a URL or else from the settings.
pub(super) fn login(settings: &Nats, urls: &[Url]) -> Option<(String, Option<String>)> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    match urls.iter().find(|url| !url.username().is_empty()) {
        Some(url) => Some((decoded(url.username()), url.password().map(decoded))),
        None => Some((settings.user.clone()?, settings.password.clone())),
    }
}

async fn credentials(settings: &Nats, urls: &[Url]) -> Result<ConnectOptions> {
    let mut options = match login(settings, urls) {
        Some((user, Some(password))) => ConnectOptions::with_user_and_password(user, password),
        // A user without a password is a token, here as in the nats CLI.
        Some((token, None)) => ConnectOptions::with_token(token),
        None => settings.token.clone().map_or_else(ConnectOptions::new, ConnectOptions::with_token),
    };
    let read = |path: &std::path::Path| {
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
    };
    if let Some(path) = &settings.creds {
        options = options
            .credentials(&read(path)?)
            .with_context(|| format!("{} is no credentials file", path.display()))?;
    }
    if let Some(path) = &settings.nkey {
        let text = read(path)?;
        let seed = text.split_whitespace().find(|word| word.starts_with("SU"));
        options =
            options.nkey(seed.with_context(|| format!("{} holds no user seed", path.display()))?.into());
    }
    // The client would report a missing file as a network fault, and the daemon would wait on that.
    for path in [&settings.tls_ca, &settings.tls_cert, &settings.tls_key].into_iter().flatten() {
        read(path)?;
    }
    if let Some(ca) = &settings.tls_ca {
        options = options.add_root_certificates(ca.clone());
    }
    if let (Some(cert), Some(key)) = (&settings.tls_cert, &settings.tls_key) {
        options = options.add_client_certificate(cert.clone(), key.clone());
    }
    Ok(if settings.tls_first { options.tls_first() } else { options })
}
