//! The log of the commands that run as services.

use std::io::IsTerminal;

use anyhow::{Context, Result};
use tracing_subscriber::EnvFilter;

use crate::settings::{Log, LogFormat};

pub fn start(log: &Log) -> Result<()> {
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
