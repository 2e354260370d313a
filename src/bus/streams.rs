//! The two streams: creating them, checking what an operator made of them, and single messages.

use std::time::Duration;

use anyhow::{Context, Result};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::context::{AccountErrorKind, GetStreamErrorKind};
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::{Config, DiscardPolicy, RetentionPolicy, StorageType, Stream};
use async_nats::jetstream::{self, ErrorCode};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures_util::TryStreamExt;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Fatal, Link};
use crate::api::envelope::{EventId, HIGHEST_EPOCH};
use crate::mind::terms::UserId;
use crate::store::Cursor;

/// How much is asked of the broker ahead of time.
const PULL_MESSAGES: usize = 2048;
const PULL_BYTES: usize = 16 << 20;
const HEARTBEAT: Duration = Duration::from_secs(2);

/// A stored message. Its headers stay bytes, since anyone may have written them.
pub struct Stored {
    pub seq: u64,
    pub subject: String,
    pub nanos: i64,
    headers: Vec<u8>,
    pub body: Vec<u8>,
}

impl Stored {
    pub fn header(&self, name: &str) -> Option<&str> {
        let lines = self.headers.split(|byte| *byte == b'\n').filter_map(|line| str::from_utf8(line).ok());
        let mut pairs = lines.filter_map(|line| line.split_once(':'));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
}

impl Link {
    /// Refuses a broker on which the daemon cannot work.
    pub async fn check_broker(&self, message_bytes: usize) -> Result<()> {
        let info = self.client.server_info();
        let refuse = |problem: String| Err(Fatal(problem).into());
        if !self.client.is_server_compatible(2, 9, 0) {
            return refuse(format!("the broker is nats-server {}: upgrade it to 2.9 or newer", info.version));
        }
        if info.max_payload < payload_needed(message_bytes) {
            return refuse(format!(
                "the broker's max_payload is {}, too small for the largest event: raise it to {}, or lower limits.message_bytes",
                info.max_payload,
                payload_needed(message_bytes)
            ));
        }
        match self.jetstream.query_account().await.map_err(|error| error.kind()) {
            // A server with JetStream that has no leader yet says so too, and is waited for.
            Err(AccountErrorKind::JetStreamUnavailable) if !info.jetstream => refuse(
                "the broker has no JetStream: start nats-server with -js or add `jetstream {}` to its \
                 configuration; or stop it, and intentd will run a broker of its own"
                    .into(),
            ),
            Err(AccountErrorKind::JetStream(error)) if error.error_code() == ErrorCode::JETSTREAM_NOT_ENABLED_FOR_ACCOUNT => {
                refuse("this account has no JetStream: add `jetstream: enabled` to it in the broker's configuration".into())
            }
            _ => Ok(()),
        }
    }

    /// The stream for subjects of this kind, `percept` or `event`, with its state as of now.
    pub async fn stream(&self, kind: &str, message_bytes: usize) -> Result<Stream> {
        self.stream_with(kind, message_bytes, |config| config).await
    }

    /// If the stream has to be made, `suit` has the last word on how.
    pub async fn stream_with(
        &self,
        kind: &str,
        message_bytes: usize,
        suit: impl Fn(Config) -> Config,
    ) -> Result<Stream> {
        let (name, subject) = (self.subjects.stream(kind), self.subjects.of(kind, ">"));
        if let Some(stream) = self.check_stream(kind, message_bytes).await? {
            return Ok(stream);
        }
        tracing::info!(stream = name, "creating the stream");
        // A full percept stream must refuse a new percept, and not drop one that is unread.
        let discard = if kind == "percept" { DiscardPolicy::New } else { DiscardPolicy::Old };
        let config =
            suit(Config { name: name.clone(), subjects: vec![subject], discard, ..Config::default() });
        self.jetstream.create_stream(config).await.with_context(|| format!("cannot create the stream {name}"))
    }

    /// The stream, if it exists. One that could lose messages is refused.
    pub async fn check_stream(&self, kind: &str, message_bytes: usize) -> Result<Option<Stream>> {
        let (name, subject) = (self.subjects.stream(kind), self.subjects.of(kind, ">"));
        let stream = match self.jetstream.get_stream(&name).await {
            Err(error) if is_missing(&error.kind()) => return Ok(None),
            found => found.with_context(|| format!("cannot look up the stream {name}"))?,
        };
        match flaw(&stream.cached_info().config, kind, &subject, message_bytes) {
            Some(flaw) => Err(Fatal(format!(
                "the stream {name} {flaw}: change that with `nats stream edit`, or delete the stream"
            ))
            .into()),
            None => current(stream).map(Some),
        }
    }

    /// Where the event stream ends, and the last message in it that any intentd wrote.
    pub async fn tail(&self, events: &Stream) -> Result<(u64, Option<(EventId, Stored)>)> {
        let state = &events.cached_info().state;
        for seq in (state.first_sequence.max(1)..=state.last_sequence).rev() {
            let Some(message) = self.stored("event", seq).await? else { continue };
            if let Some(id) = message.header("Nats-Msg-Id").and_then(EventId::parse) {
                let epoch = message.header(HIGHEST_EPOCH).and_then(|it| it.parse().ok()).unwrap_or(id.epoch);
                return Ok((state.last_sequence, Some((EventId { epoch, ..id }, message))));
            }
        }
        Ok((state.last_sequence, None))
    }

    /// What a consumer delivers, some way ahead. Silence from the broker is an error.
    pub async fn pull(&self, consumer: &PullConsumer) -> Result<pull::Stream> {
        let bytes = PULL_BYTES.max(2 * self.client.max_payload());
        let pulls = consumer.stream().heartbeat(HEARTBEAT).max_messages_per_batch(PULL_MESSAGES);
        Ok(pulls.max_bytes_per_batch(bytes).messages().await?)
    }

    /// Where a stream ends.
    pub async fn last(&self, kind: &str) -> Result<Cursor> {
        let stream = current(self.jetstream.get_stream(self.subjects.stream(kind)).await?)?;
        let state = &stream.cached_info().state;
        Ok(Cursor {
            seq: state.last_sequence,
            nanos: state.last_timestamp.unix_timestamp_nanos().max(0) as i64,
        })
    }

    /// The last position, from `low` to `high`, up to which a stream holds nothing newer than `nanos`.
    pub async fn last_received_by(&self, kind: &str, nanos: i64, mut low: u64, mut high: u64) -> Result<u64> {
        while low < high {
            let middle = (low + 1).midpoint(high);
            match self.next_stored(kind, ">", middle).await? {
                Some(message) if message.nanos <= nanos => low = message.seq.min(high),
                _ => high = middle - 1,
            }
        }
        Ok(low)
    }

    /// The users who have had an intention, as far as the event stream remembers.
    pub async fn followed_users(&self) -> Result<Vec<UserId>> {
        let patient =
            jetstream::ContextBuilder::new().timeout(Duration::from_secs(60)).build(self.client.clone());
        let stream = patient.get_stream_no_info(self.subjects.stream("event")).await?;
        let subjects = stream.info_with_subjects(self.subjects.of("event", "*.intention.adopted")).await?;
        let user = |(subject, _): (String, usize)| Ok(subject.split('.').nth(2).and_then(UserId::new));
        Ok(subjects.try_filter_map(|it| std::future::ready(user(it))).try_collect().await?)
    }

    /// Has the broker overwrite a message, unless it is gone already.
    pub async fn delete(&self, kind: &str, seq: u64) -> Result<()> {
        let subject = format!("STREAM.MSG.DELETE.{}", self.subjects.stream(kind));
        match self.jetstream.request::<_, _, Response<IgnoredAny>>(subject, &json!({"seq": seq})).await? {
            Response::Err { error } if self.stored(kind, seq).await?.is_some() => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub async fn stored(&self, kind: &str, seq: u64) -> Result<Option<Stored>> {
        self.find(&self.subjects.stream(kind), json!({"seq": seq})).await
    }

    /// The first message from `seq` on whose subject ends in `address`, which may hold wildcards.
    pub async fn next_stored(&self, kind: &str, address: &str, seq: u64) -> Result<Option<Stored>> {
        self.find(
            &self.subjects.stream(kind),
            json!({"seq": seq, "next_by_subj": self.subjects.of(kind, address)}),
        )
        .await
    }

    /// The last message on a subject, in the stream of this name.
    pub async fn last_in(&self, stream: &str, subject: &str) -> Result<Option<Stored>> {
        self.find(stream, json!({"last_by_subj": subject})).await
    }

    /// Reads one message through the JSON API, which can carry any bytes.
    async fn find(&self, stream: &str, request: Value) -> Result<Option<Stored>> {
        #[derive(Deserialize)]
        struct Found {
            message: Encoded,
        }
        #[derive(Deserialize)]
        struct Encoded {
            seq: u64,
            subject: String,
            time: String,
            #[serde(default)]
            hdrs: String,
            #[serde(default)]
            data: String,
        }
        let subject = format!("STREAM.MSG.GET.{stream}");
        match self.jetstream.request(subject, &request).await? {
            Response::Ok(Found { message }) => Ok(Some(Stored {
                seq: message.seq,
                subject: message.subject,
                nanos: crate::time::rfc3339_nanos(&message.time).context("the broker sent no valid time")?,
                headers: BASE64_STANDARD.decode(message.hdrs)?,
                body: BASE64_STANDARD.decode(message.data)?,
            })),
            Response::Err { error } if error.error_code() == ErrorCode::NO_MESSAGE_FOUND => Ok(None),
            Response::Err { error } => Err(jetstream::Error::into(error)),
        }
    }
}

/// While a stream has no leader, any replica answers for it, however far behind that is.
fn current(stream: Stream) -> Result<Stream> {
    let is_leaderless = stream.cached_info().cluster.as_ref().is_some_and(|it| it.leader.is_none());
    anyhow::ensure!(!is_leaderless, "the stream {} is electing a leader", stream.cached_info().config.name);
    Ok(stream)
}

/// A consumer that starts at a place, acknowledges nothing, and is made anew after any doubt.
pub fn throwaway(start_sequence: u64) -> pull::Config {
    pull::Config {
        deliver_policy: DeliverPolicy::ByStartSequence { start_sequence },
        ack_policy: AckPolicy::None,
        memory_storage: true,
        num_replicas: 1,
        ..pull::Config::default()
    }
}

/// An event holds a whole goal, and a reason and envelope besides.
fn payload_needed(message_bytes: usize) -> usize {
    2 * message_bytes
}

fn is_missing(kind: &GetStreamErrorKind) -> bool {
    matches!(kind, GetStreamErrorKind::JetStream(error) if error.error_code() == ErrorCode::STREAM_NOT_FOUND)
}

/// What about a stream would lose messages. Whatever else an operator has tuned is theirs.
fn flaw(config: &Config, kind: &str, subject: &str, message_bytes: usize) -> Option<String> {
    // A follower that misses events can list again. The other streams hold what nothing else does.
    let percepts = kind != "event";
    let bounded = config.max_bytes > 0 || config.max_messages > 0;
    let too_small = usize::try_from(config.max_message_size)
        .is_ok_and(|size| size > 0 && size < payload_needed(message_bytes));
    let flaws = [
        (config.subjects != [subject], format!("must have {subject} as its only subject")),
        (config.storage != StorageType::File, "is kept in memory, and must be in files".into()),
        (config.retention != RetentionPolicy::Limits, "must have the retention policy `limits`".into()),
        (
            config.deny_delete || config.deny_purge || config.sealed,
            "must allow deleting and purging, which erasure and retention need".into(),
        ),
        (config.no_ack, "must acknowledge messages".into()),
        (percepts && !config.max_age.is_zero(), "has a max_age, which deletes unread messages".into()),
        (
            percepts && config.max_messages_per_subject > 0,
            "limits messages per subject, which deletes unread messages".into(),
        ),
        (
            percepts && bounded && config.discard == DiscardPolicy::Old,
            "discards old messages when it is full, and must discard new ones".into(),
        ),
        (kind != "percept" && too_small, "has a max_msg_size that the largest event exceeds".into()),
    ];
    flaws.into_iter().find_map(|(found, flaw)| found.then_some(flaw))
}
