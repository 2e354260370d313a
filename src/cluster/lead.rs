//! What one node does for all: it publishes the events, trims the streams and tidies the snapshots.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;

use super::gateway::Gateway;
use super::publisher::Publisher;
use super::standing::Standing;
use crate::bus::{Link, retention};
use crate::store::Cursor;

const TIDY_EVERY: Duration = Duration::from_secs(60);

/// Leads whenever `is_lead` is true.
pub async fn take_turns(
    gateway: &Gateway,
    standing: &Arc<Standing>,
    events: &Link,
    mut is_lead: watch::Receiver<bool>,
) -> Result<!> {
    let Gateway { link, commons, .. } = gateway;
    // The partition that is furthest behind bounds what may be trimmed.
    let read = async || {
        let last = link.last("percept").await.ok()?;
        let status = Some(gateway.status().await).filter(|status| status.ready)?;
        Some(Cursor { seq: last.seq.saturating_sub(status.percept_lag), ..last })
    };
    let tidy = async || loop {
        tokio::time::sleep(TIDY_EVERY).await;
        _ = commons.stream("percept").await;
        _ = commons.tidy().await;
    };
    loop {
        is_lead.wait_for(|leads| *leads).await?;
        tracing::info!("leading");
        let publisher =
            Publisher { link: events.clone(), commons: commons.clone(), standing: standing.clone() };
        tokio::select! {
            Err(error) = publisher.run() => return Err(error),
            never = retention::keep(link, &commons.settings.streams, &read) => match never {},
            () = tidy() => {}
            _ = is_lead.wait_for(|leads| !*leads) => *standing.to_record.lock() = None,
        }
    }
}
