//! The replicated journal: one stream, with a subject for each partition and a record for each commit.
//!
//! A message lands only if the last one on its subject is the one that its writer expects. A new
//! holder writes before it serves, so a deposed one can never write again.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_nats::HeaderMap;
use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::context::PublishErrorKind;
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use serde::{Deserialize, Serialize};

use crate::bus::{Link, Retry, Stored};
use crate::engine::Row;
use crate::store::RowKey;

const LABEL: &str = "Intentd-Record";
/// Lets a writer know its own message after a time-out.
const NONCE: &str = "Intentd-Nonce";

/// What a message needs besides its part of a record.
const OVERHEAD: usize = 16 << 10;
const ACK_WAIT: Duration = Duration::from_secs(2);

/// It is on the last message of a record. Messages that no label names are left from a failed write.
#[derive(Debug, Serialize, Deserialize)]
pub struct Label {
    /// The partition's record before this one.
    pub after: u64,
    pub next_event: u64,
    /// Events before this one were given up.
    pub first_event: u64,
    pub generation: u64,
    /// The record's earlier messages.
    pub parts: Vec<u64>,
}

pub struct Record {
    pub seq: u64,
    pub label: Label,
    pub row: Bytes,
}

impl Record {
    pub fn key(&self) -> RowKey {
        RowKey { next_event: self.label.next_event, row: self.seq }
    }
}

pub struct Appender {
    pub link: Link,
    pub partition: usize,
    /// The last message on the subject.
    pub last: u64,
}

impl Appender {
    /// Returns the record's place once it is replicated. It fails only if another node has written.
    pub async fn append(&mut self, row: Row) -> Result<u64> {
        let Row { mut bytes, after, next_event, first_event, generation } = row;
        let mut label = Label { after, next_event, first_event, generation, parts: Vec::new() };
        let room = self.link.client.max_payload() - OVERHEAD;
        while bytes.len() > room {
            label.parts.push(self.write(HeaderMap::new(), bytes.split_to(room)).await?);
        }
        let mut headers = HeaderMap::new();
        headers.insert(LABEL, serde_json::to_string(&label)?);
        self.write(headers, bytes).await
    }

    async fn write(&mut self, mut headers: HeaderMap, body: Bytes) -> Result<u64> {
        let (nonce, mut retry) =
            (uuid::Uuid::new_v4().to_string(), Retry::new("cannot write to the journal"));
        headers.insert(NONCE, nonce.as_str());
        headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, self.last.to_string());
        loop {
            let subject = self.link.subjects.of("journal", &self.partition.to_string());
            let publish = async {
                self.link.jetstream.publish_with_headers(subject, headers.clone(), body.clone()).await?.await
            };
            let landed = match tokio::time::timeout(ACK_WAIT, publish).await {
                Ok(Ok(ack)) => Ok(ack.sequence),
                Ok(Err(error)) if error.kind() == PublishErrorKind::WrongLastSequence => {
                    match last_message(&self.link, self.partition).await {
                        Ok(Some(last)) if last.header(NONCE) == Some(&nonce) => Ok(last.seq),
                        Ok(_) => bail!("another node has written to its journal"),
                        Err(error) => Err(error),
                    }
                }
                Ok(Err(error)) => Err(error.into()),
                Err(_) => Err(anyhow!("no acknowledgement came")),
            };
            match landed {
                Ok(seq) => break self.last = seq,
                Err(error) => retry.after(error).await?,
            }
        }
        Ok(self.last)
    }
}

pub async fn last_message(link: &Link, partition: usize) -> Result<Option<Stored>> {
    link.last_in(&link.subjects.stream("journal"), &link.subjects.of("journal", &partition.to_string())).await
}

/// The label of one partition's record, if the journal holds that.
pub async fn label_at(link: &Link, partition: usize, seq: u64) -> Result<Option<Label>> {
    let subject = link.subjects.of("journal", &partition.to_string());
    let message = link.stored("journal", seq).await?.filter(|message| message.subject == subject);
    Ok(message.and_then(|message| serde_json::from_str(message.header(LABEL)?).ok()))
}

/// Each message of one partition or of all, from `seq` on: its place, and the record that it ends.
pub async fn follow(
    link: &Link,
    partition: Option<usize>,
    seq: u64,
) -> Result<impl Stream<Item = Result<(u64, Option<Record>)>> + Send + Unpin + use<>> {
    let filter_subject = partition.map(|it| link.subjects.of("journal", &it.to_string())).unwrap_or_default();
    let stream = link.jetstream.get_stream_no_info(link.subjects.stream("journal")).await?;
    let consumer =
        stream.create_consumer(pull::Config { filter_subject, ..crate::bus::throwaway(seq) }).await?;
    let (link, messages) = (link.clone(), link.pull(&consumer).await?);
    Ok(Box::pin(messages.zip(futures_util::stream::iter(1..)).then(move |(message, count)| {
        let link = link.clone();
        async move {
            let message = message?;
            let info = message.info().map_err(|error| anyhow!(error))?;
            ensure!(info.consumer_sequence == count, "a message went missing on the way");
            let seq = info.stream_sequence;
            let Some(label) = message.headers.as_ref().and_then(|it| it.get(LABEL)) else {
                return Ok((seq, None));
            };
            let (label, mut row): (Label, _) = (serde_json::from_str(label.as_str())?, Vec::new());
            for part in &label.parts {
                row.extend(link.stored("journal", *part).await?.context("part of a record is gone")?.body);
            }
            let row = if row.is_empty() {
                message.payload.clone()
            } else {
                [&row, &message.payload[..]].concat().into()
            };
            Ok((seq, Some(Record { seq, label, row })))
        }
    })))
}
