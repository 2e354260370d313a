//! Trims both streams. The broker's own limits would delete percepts that are still unread.

use std::time::Duration;

use anyhow::Result;

use super::Link;
use crate::settings;
use crate::store::Cursor;
use crate::time::{Span, Timestamp};

const LONGEST_GAP: Duration = Duration::from_secs(60);

/// `read` gives the last percept up to which all have taken effect, if that is known.
pub async fn keep(link: &Link, windows: &settings::Streams, read: impl AsyncFn() -> Option<Cursor>) -> ! {
    let gap = (windows.keep_percepts.min(windows.keep_events).duration() / 10).min(LONGEST_GAP);
    loop {
        tokio::time::sleep(gap).await;
        let trimming = async {
            if let Some(cursor) = read().await {
                trim(link, "percept", windows.keep_percepts, cursor).await?;
            }
            trim(link, "event", windows.keep_events, Cursor { seq: u64::MAX, nanos: i64::MAX }).await
        };
        if let Err(error) = trimming.await {
            tracing::warn!("cannot trim the streams; trying again later: {error:#}");
        }
    }
}

/// Deletes what is older than the window, and before `bound` by both its place and its time. The last
/// message always stays: it is how the daemon knows the stream again.
async fn trim(link: &Link, kind: &str, window: Span, bound: Cursor) -> Result<()> {
    let stream = link.jetstream.get_stream(link.subjects.stream(kind)).await?;
    let state = &stream.cached_info().state;
    let nanos = (Timestamp::now() - window).millis().saturating_mul(1_000_000).min(bound.nanos);
    let (before_first, last) = (state.first_sequence.saturating_sub(1), state.last_sequence.min(bound.seq));
    let through = link.last_received_by(kind, nanos, before_first, last.saturating_sub(1)).await?;
    if through > before_first {
        stream.purge().sequence(through + 1).await?;
    }
    Ok(())
}
