//! Replies, encoded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mind::Head;
use crate::mind::refusal::{Code, Refusal, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {
    /// JSON.
    pub body: String,
    pub refusal: Option<Refusal>,
}

#[derive(Serialize, JsonSchema)]
pub struct Stamped<T> {
    #[serde(flatten)]
    body: T,
    /// When this rises, `seq` starts again.
    epoch: u64,
    /// The `userseq` of the user's last event that this reply reflects.
    seq: u64,
}

/// The body of an error. It also has `epoch` and `seq` if the subject names a user.
#[derive(Serialize, JsonSchema)]
pub struct Failure<'a> {
    error: &'a Refusal,
}

impl Reply {
    /// `head` says which of the user's events the reply reflects.
    pub fn new(result: Result<impl Serialize>, head: Option<&Head>) -> Self {
        fn encode(body: impl Serialize, head: Option<&Head>) -> serde_json::Result<String> {
            match head {
                Some(head) => serde_json::to_string(&Stamped { body, epoch: head.epoch, seq: head.seq }),
                None => serde_json::to_string(&body),
            }
        }
        let unencodable = |error| Code::Unavailable.because(format!("cannot encode the reply: {error}"));
        match result.and_then(|body| encode(body, head).map_err(unencodable)) {
            Ok(body) => Self { body, refusal: None },
            Err(error) => Self {
                body: encode(Failure { error: &error }, head).unwrap_or_default(),
                refusal: Some(error),
            },
        }
    }

    pub fn refuse(refusal: Refusal, head: Option<&Head>) -> Self {
        Self::new(Err::<(), _>(refusal), head)
    }
}

impl Code {
    /// For `Nats-Service-Error-Code`, which NATS clients read as a number.
    pub fn number(self) -> u16 {
        match self {
            Self::Invalid => 400,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::NeedsConsent => 428,
            Self::BlockedByPolicy => 451,
            Self::Conflict => 409,
            Self::Limit => 413,
            Self::Unavailable => 503,
        }
    }
}
