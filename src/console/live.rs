//! Tells an open page when to load itself again.

use std::time::Duration;

use async_nats::Subscriber;
use axum::response::sse::{Event, Sse};
use futures_util::{Stream, StreamExt, stream};
use tokio::time::{sleep, timeout};

use super::visit::Visit;

/// The least time between two signals.
const THROTTLE: Duration = Duration::from_millis(400);
/// The most, since scores drift and drives decay without an event.
const QUIET: Duration = Duration::from_secs(5);

/// Each subscription ends at its first event, so a busy daemon is not sent its own events back. The next
/// begins before the signal goes out, so a page that loads then has missed nothing.
pub async fn changes(visit: Visit) -> Sse<impl Stream<Item = Result<Event, !>>> {
    let first = subscribe(&visit).await;
    let later = stream::unfold((visit, first), |(visit, events)| async move {
        let cause = match events {
            Some(mut events) => timeout(QUIET, events.next()).await.map_or("quiet", |_| "event"),
            None => "away",
        };
        sleep(THROTTLE).await;
        let events = subscribe(&visit).await;
        Some((cause, (visit, events)))
    });
    Sse::new(stream::iter(["start"]).chain(later).map(|cause| Ok(Event::default().data(cause))))
}

async fn subscribe(visit: &Visit) -> Option<Subscriber> {
    let client = visit.console.client().await.ok()?;
    timeout(QUIET, client.events(visit.user.as_ref())).await.ok()?.ok()
}
