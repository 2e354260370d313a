//! Finds out what became of a percept that `admin resend` has queued.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::lists::every;
use crate::bus::client::Client;
use crate::mind::refusal::Code;

/// How long the daemon is given to catch up. A busy one may never be seen to.
const PATIENCE: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(20);

/// Fails only if the percept at this place in the stream was rejected.
pub async fn report(client: &Client, stream_seq: &Value) -> Result<()> {
    match tokio::time::timeout(PATIENCE, rejection(client, stream_seq)).await {
        Ok(Ok(None)) => eprintln!("The daemon has taken it."),
        Ok(Ok(Some(error))) => {
            return Err(Code::Invalid
                .because(format!("it was rejected again, as {stream_seq}: {error}"))
                .into());
        }
        _ => eprintln!(
            "It is queued, and the daemon may not have read it yet. If it is rejected again, \
             `intentd admin rejected` will list it as {stream_seq}."
        ),
    }
    Ok(())
}

async fn rejection(client: &Client, stream_seq: &Value) -> Result<Option<String>> {
    let is_idle = |it: Value| it["ready"] == true && it["percept_lag"] == 0 && it["outbox_pending"] == 0;
    while !is_idle(client.call(None, "admin.status", &json!({})).await?) {
        tokio::time::sleep(POLL).await;
    }
    let rows = every(client, None, "admin.rejected", "rejected").await?;
    let ours = rows.iter().rfind(|row| row["stream_seq"] == *stream_seq);
    Ok(ours.and_then(|row| row["error"].as_str()).map(String::from))
}
