//! The small values that everything else is made of: text, ids, scores and actors.

use std::borrow::{Borrow, Cow};
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};
use smol_str::SmolStr;

use super::reading::{FromScalar, Scalar, scalar, vocabulary};
use crate::time::{Span, Timestamp};

/// A JSON object that the daemon keeps without looking inside.
pub type Object = Arc<serde_json::Map<String, serde_json::Value>>;

/// Declares a string type that is cheap to clone, and takes no allocation if it is short.
macro_rules! shared_string {
    ($(#[$meta:meta])* $name:ident($inner:ty)) => {
        $(#[$meta])*
        #[derive(Clone, PartialEq, Eq)]
        pub struct $name($inner);

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                self.0.as_str()
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self
            }
        }

        impl Ord for $name {
            fn cmp(&self, other: &Self) -> Ordering {
                str::cmp(self, other)
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl Hash for $name {
            fn hash<H: Hasher>(&self, state: &mut H) {
                str::hash(self, state);
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.serialize_str(self)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                <str as fmt::Debug>::fmt(self, f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self)
            }
        }
    };
}

/// Like [`SmolStr`], with room for a UUID.
#[derive(Clone, PartialEq, Eq)]
enum Roomy {
    Inline(heapless::String<38, u8>),
    Shared(Arc<str>),
}

impl Roomy {
    fn as_str(&self) -> &str {
        match self {
            Self::Inline(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl From<&str> for Roomy {
    fn from(text: &str) -> Self {
        text.try_into().map_or_else(|_| Self::Shared(text.into()), Self::Inline)
    }
}

shared_string! {
    /// Free text, without the white space around it.
    Text(SmolStr)
}

impl<S: AsRef<str>> From<S> for Text {
    fn from(text: S) -> Self {
        Self(text.as_ref().trim().into())
    }
}

impl FromScalar for Text {
    fn expected() -> Cow<'static, str> {
        "a string".into()
    }

    fn from_scalar(scalar: Scalar<'_>) -> Option<Self> {
        match scalar {
            Scalar::Text(text) => Some(text.into()),
            _ => None,
        }
    }
}

scalar!(Text, {"type": "string"});

shared_string! {
    /// The id of a goal, percept, hobby or request.
    Id(Roomy)
}

impl Id {
    const MAX_BYTES: usize = 256;

    /// Such as `p12`.
    pub fn numbered(kind: char, number: u64) -> Self {
        Self(format!("{kind}{number}").as_str().into())
    }

    pub fn new(text: &str) -> Option<Self> {
        (!text.trim().is_empty() && text.len() <= Self::MAX_BYTES).then(|| Self(text.into()))
    }
}

impl From<uuid::Uuid> for Id {
    fn from(uuid: uuid::Uuid) -> Self {
        Self((&*uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer())).into())
    }
}

impl FromScalar for Id {
    fn expected() -> Cow<'static, str> {
        format!("an integer, or a string of 1 to {} bytes", Self::MAX_BYTES).into()
    }

    fn from_scalar(scalar: Scalar<'_>) -> Option<Self> {
        match scalar {
            Scalar::Text(text) => Self::new(text),
            Scalar::Integer(number) => Self::new(&number.to_string()),
            _ => None,
        }
    }
}

scalar!(Id, reads {"type": ["string", "integer"]}, writes {"type": "string"});

shared_string! {
    /// Whose mind it is. Always safe as one token of a subject.
    UserId(SmolStr)
}

impl UserId {
    pub const RULE: &str = "a user id is 1 to 128 of A-Z a-z 0-9 _ - @ + : %";

    pub fn new(token: &str) -> Option<Self> {
        let valid = (1..=128).contains(&token.len()) && token.bytes().all(Self::allows);
        valid.then(|| Self(token.into()))
    }

    /// Percent-encodes whatever a user id may not hold. An id that is valid stays as it is.
    pub fn encode(name: &str) -> Option<Self> {
        let encoded = name.bytes().map(|byte| match Self::allows(byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        });
        Self::new(&encoded.collect::<String>())
    }

    /// Under whom a percept is rejected when its subject names no valid user.
    pub fn nobody() -> Self {
        Self("_".into())
    }

    fn allows(byte: u8) -> bool {
        byte.is_ascii_alphanumeric() || b"_-@+:%".contains(&byte)
    }
}

impl FromScalar for UserId {
    fn expected() -> Cow<'static, str> {
        "a user id".into()
    }

    fn from_scalar(scalar: Scalar<'_>) -> Option<Self> {
        Self::new(&Id::from_scalar(scalar)?)
    }
}

scalar!(UserId, {"type": "string", "pattern": "^[A-Za-z0-9_@+:%-]{1,128}$"});

/// A number from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize)]
pub struct Score(f64);

vocabulary! {
    pub enum Level {
        Low = "low",
        MediumLow = "medium-low" | "low-medium",
        Medium = "medium" | "moderate",
        MediumHigh = "medium-high" | "high-medium",
        High = "high",
    }
}

impl Score {
    pub const ONE: Self = Self(1.0);

    /// A score that the daemon worked out, kept to four decimals so that it prints well.
    pub fn rounded(value: f64) -> Self {
        Self(f64::from(nearest(value.clamp(0.0, 1.0) * 1e4)) / 1e4)
    }

    pub const fn get(self) -> f64 {
        self.0
    }

    /// As a whole number, for sums that must not drift and for ordering.
    pub fn millionths(self) -> u64 {
        nearest(self.0 * 1e6).into()
    }
}

/// `f64::round` is a library call on most targets.
fn nearest(positive: f64) -> u32 {
    (positive + 0.5) as u32
}

impl FromScalar for Score {
    fn expected() -> Cow<'static, str> {
        "a number from 0 to 1, or one of low, medium-low, medium, medium-high, high".into()
    }

    fn from_scalar(scalar: Scalar<'_>) -> Option<Self> {
        match scalar.number() {
            Some(number) => (0.0..=1.0).contains(&number).then_some(Self(number.abs())),
            None => Level::from_scalar(scalar).map(|at| Self([0.1, 0.3, 0.5, 0.7, 0.9][at as usize])),
        }
    }
}

scalar!(
    Score,
    reads {
        "type": ["number", "string"],
        "minimum": 0,
        "maximum": 1,
        "examples": [0.7, "medium-high"]
    },
    writes {"type": "number", "minimum": 0, "maximum": 1}
);

/// A level from 0 to 1 that halves at a steady rate. Reading it changes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fading {
    #[serde(rename = "l")]
    level: f64,
    #[serde(rename = "t")]
    at: Timestamp,
}

impl Fading {
    /// It holds its level until `at`.
    pub fn new(level: f64, at: Timestamp) -> Self {
        Self { level, at }
    }

    pub fn level(self, now: Timestamp, half_life: Span) -> f64 {
        if self.level == 0.0 {
            return 0.0;
        }
        self.level * (-(now - self.at).ratio(half_life).max(0.0)).exp2()
    }

    /// Closes the share `strength` of the gap to 1, so that repeats add less and less.
    pub fn raise(&mut self, strength: f64, now: Timestamp, half_life: Span) {
        let level = self.level(now, half_life);
        *self = Self { level: level + (1.0 - level) * strength, at: now };
    }

    /// When the level will have fallen below `level`.
    pub fn falls_below(self, level: f64, half_life: Span) -> Timestamp {
        self.at + half_life.times((self.level / level).log2().max(0.0)) + Span::millis(1)
    }
}

vocabulary! {
    /// Who acts.
    pub enum Actor {
        User = "user",
        Operator = "operator",
        Planner = "planner",
        Scheduler = "scheduler",
        CuriosityEngine = "curiosity_engine",
        SelfReflection = "self_reflection",
        WorldModel = "world_model",
        SystemMaintenance = "system_maintenance",
        Agent = "agent",
        /// The daemon itself. It appears in events and history, and cannot send commands.
        Arbiter = "arbiter",
    }
}

impl Actor {
    /// Whether this actor may do what only the user may.
    pub fn speaks_for_user(self) -> bool {
        matches!(self, Self::User | Self::Operator)
    }

    /// The actors that may send commands.
    pub fn callers() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|actor| *actor != Self::Arbiter)
    }
}

/// For `skip_serializing_if`: stored records leave out what a reader would assume.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a struct whose fields after the `..` are left out when they are empty, and assumed to
/// be when they are missing. A stored record can therefore gain such a field without a migration.
/// `as` gives the key that a field is stored under, which is short for records that change often.
macro_rules! sparse {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            $($(#[$meta_always:meta])* pub $always:ident: $always_type:ty $(as $always_key:literal)?,)*
            ..
            $($(#[$meta_field:meta])* pub $field:ident: $field_type:ty $(as $field_key:literal)?,)*
        }
    ) => {
        $(#[$meta])*
        pub struct $name {
            $($(#[$meta_always])* $(#[serde(rename = $always_key)])? pub $always: $always_type,)*
            $(
                $(#[$meta_field])*
                $(#[serde(rename = $field_key)])?
                #[serde(default, skip_serializing_if = "crate::mind::terms::is_default")]
                pub $field: $field_type,
            )*
        }
    };
}
pub(crate) use sparse;
