//! Everything that speaks NATS.

pub mod client;
mod connect;
pub mod consultant;
pub mod desk;
mod discovery;
pub mod gauges;
pub mod intake;
pub mod janitor;
pub mod local;
mod permissions;
pub mod publisher;
mod rejected;
pub mod retention;
pub mod service;
pub mod shares;
mod streams;

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use async_nats::HeaderMap;

pub use self::connect::{Link, redacted_url};
pub use self::streams::{Stored, throwaway};

/// The longest pause before something that failed is tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// A fault that trying again will not mend. Its message names the cause and the remedy.
#[derive(Debug)]
pub struct Fatal(pub String);

impl fmt::Display for Fatal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Fatal {}

/// Paces the attempts at something that has to work in the end, and logs each new reason once.
pub(crate) struct Retry {
    what: &'static str,
    pause: Duration,
    last: Option<(String, tokio::time::Instant)>,
}

impl Retry {
    pub fn new(what: &'static str) -> Self {
        Self { what, pause: Duration::ZERO, last: None }
    }

    /// Waits until it is time to try again, or returns the error if it is [`Fatal`].
    pub async fn after(&mut self, error: anyhow::Error) -> Result<()> {
        if error.is::<Fatal>() {
            return Err(error);
        }
        let (reason, now) = (format!("{error:#}"), tokio::time::Instant::now());
        let recent = self.last.take().filter(|(_, at)| now - *at < 10 * LONGEST_PAUSE);
        if recent.as_ref().is_none_or(|(last, _)| *last != reason) {
            tracing::warn!(%reason, "{}; trying again", self.what);
            self.pause = Duration::ZERO;
        }
        self.last = Some((reason, now));
        self.pause = (self.pause * 2).clamp(Duration::from_millis(20), LONGEST_PAUSE);
        tokio::time::sleep(self.pause).await;
        Ok(())
    }

    /// The last attempt got somewhere, so the next failure is not met with a long pause.
    pub fn made_progress(&mut self) {
        self.pause = Duration::ZERO;
    }
}

fn traceparent(headers: Option<&HeaderMap>) -> Option<&str> {
    let mut headers = headers?.iter();
    let (_, values) =
        headers.find(|(name, _)| AsRef::<str>::as_ref(name).eq_ignore_ascii_case("traceparent"))?;
    values.first().map(|value| value.as_str())
}
