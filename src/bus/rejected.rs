//! Lists rejected percepts and sends them again. The two streams hold all that this needs.

use anyhow::Result;
use async_nats::HeaderMap;
use foldhash::HashMap;
use serde::Deserialize;

use super::Link;
use crate::api::Reply;
use crate::api::admin::{ListRejected, Rejected, Rejection, Resend, Resent};
use crate::mind::page::{Page, position};
use crate::mind::refusal::Code;
use crate::mind::terms::UserId;
use crate::time::Timestamp;

/// Each takes two round trips to the broker.
const PER_PAGE: usize = 100;
/// How many rejections before its cursor a page reads, to know their repeats. Each takes one round trip.
const MOST_RECALLED: usize = 1000;

#[derive(Deserialize)]
struct Event {
    userid: UserId,
    time: Timestamp,
    data: Data,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Data {
    error: String,
    field: Option<String>,
    stream_seq: u64,
}

impl Link {
    /// A restored store reads percepts again, and rejects them again. Such a repeat gets no row.
    pub async fn list_rejected(&self, request: ListRejected) -> Result<Reply> {
        let address = format!("{}.percept.rejected", request.user_id.as_deref().unwrap_or("*"));
        let limit = request.limit.map_or(PER_PAGE, |limit| limit.min(10 * PER_PAGE));
        let (mut page, from) = (Page::new(Some(limit), self.room())?, position(request.cursor.as_ref())?);
        let (mut told_at, mut next) = (HashMap::default(), 1);
        while let Some(message) = self.next_stored("event", &address, next).await? {
            next = message.seq + 1;
            let Ok(Event { userid, time, data }) = serde_json::from_slice(&message.body) else { continue };
            let told_before = told_at.insert((userid.clone(), data.clone()), message.nanos);
            if message.seq < from {
                if told_at.len() >= MOST_RECALLED {
                    next = from;
                }
                continue;
            }
            // A stream that was made anew has a later percept in that place.
            let stored = self.stored("percept", data.stream_seq).await?.filter(|it| it.nanos < message.nanos);
            if told_before.is_some_and(|then| stored.as_ref().is_none_or(|it| it.nanos < then)) {
                continue;
            }
            let (subject, percept) =
                stored.map(|it| (it.subject, String::from_utf8_lossy(&it.body).into_owned())).unzip();
            // Escaped, a percept may take six times its size.
            let percept = percept.filter(|percept| 7 * percept.len() < self.room());
            let Data { error, field, stream_seq } = data;
            let rejection = Rejection { stream_seq, time, user_id: userid, error, field, subject, percept };
            if page.push(message.seq, &rejection).is_break() {
                break;
            }
        }
        let (rejected, next_cursor) = page.finish();
        Ok(Reply::new(Ok(Rejected { rejected, next_cursor }), None))
    }

    pub async fn resend(&self, request: Resend) -> Result<Reply> {
        let gone = || Code::NotFound.at("stream_seq", "the percept stream holds no message there");
        let stored =
            if request.stream_seq > 0 { self.stored("percept", request.stream_seq).await? } else { None };
        let (stored, mut headers) = (stored.ok_or_else(gone)?, HeaderMap::new());
        // Its other headers are for the broker, and would have it refused as a duplicate.
        if let Some(parent) = stored.header("traceparent").filter(|it| !it.contains(char::is_control)) {
            headers.insert("traceparent", parent);
        }
        let body = request.percept.map_or(stored.body, |mended| serde_json::json!(mended).to_string().into());
        let stream_seq =
            self.jetstream.publish_with_headers(stored.subject, headers, body.into()).await?.await?.sequence;
        Ok(Reply::new(Ok(Resent { stream_seq }), None))
    }
}
