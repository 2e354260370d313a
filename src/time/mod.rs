//! Instants, spans and time zones. No other module names a date library.

mod calendar;
mod moment;
mod zone;

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU64;
use std::ops::{Add, Sub};

use chrono::{DateTime, Datelike, Timelike, Utc};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use self::calendar::{Calendar, Period, Weekday};
pub use self::moment::Moment;
pub use self::zone::{TimeOfDay, Zone};

/// An instant, in milliseconds since the Unix epoch. It is RFC 3339 in JSON and a number on disk.
///
/// It is counted from `i64::MIN`, so that an absent one takes no more room. A goal has many.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(NonZeroU64);

impl Default for Timestamp {
    fn default() -> Self {
        Self::from_millis(0)
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Timestamp {
    /// Reads the wall clock. The mind never calls this: it is told the time.
    pub fn now() -> Self {
        Self::from_millis(Utc::now().timestamp_millis())
    }

    /// Such as `20270104T093000.004Z`.
    pub fn for_file_name(self) -> String {
        self.to_string().replace(['-', ':'], "")
    }

    pub const fn from_millis(millis: i64) -> Self {
        match NonZeroU64::new(millis.abs_diff(i64::MIN)) {
            Some(count) => Self(count),
            None => Self(NonZeroU64::MIN),
        }
    }

    pub const fn millis(self) -> i64 {
        i64::MIN.wrapping_add_unsigned(self.0.get())
    }

    /// The first whole second at or after this instant.
    pub const fn ceil_to_second(self) -> Self {
        Self::from_millis((self.millis() + 999).div_euclid(1000) * 1000)
    }

    /// Every event has several of these, and chrono's own formatting costs more than all the rest of one.
    fn with_rfc3339<T>(self, read: impl FnOnce(&str) -> T) -> T {
        let utc = DateTime::from_timestamp_millis(self.millis()).unwrap_or_default().naive_utc();
        let (mut text, millis) = (*b"0000-00-00T00:00:00.000Z", self.millis().rem_euclid(1000) as u32);
        let year = utc.year().clamp(0, 9999).unsigned_abs();
        let fields = [
            (0..4, year),
            (5..7, utc.month()),
            (8..10, utc.day()),
            (11..13, utc.hour()),
            (14..16, utc.minute()),
            (17..19, utc.second()),
            (20..23, millis),
        ];
        for (place, mut number) in fields {
            for digit in text[place].iter_mut().rev() {
                (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
            }
        }
        let length = if millis == 0 { 20 } else { text.len() };
        text[length - 1] = b'Z';
        read(str::from_utf8(&text[..length]).unwrap_or_default())
    }
}

/// Reads an RFC 3339 time to the nanosecond, which is how the broker stamps its messages.
pub fn rfc3339_nanos(text: &str) -> Option<i64> {
    DateTime::parse_from_rfc3339(text).ok()?.timestamp_nanos_opt()
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_rfc3339(|text| f.write_str(text))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.with_rfc3339(|text| serializer.serialize_str(text))
        } else {
            serializer.serialize_i64(self.millis())
        }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            let text = String::deserialize(deserializer)?;
            let time = DateTime::parse_from_rfc3339(&text).map_err(de::Error::custom)?;
            Ok(Self::from_millis(time.timestamp_millis()))
        } else {
            i64::deserialize(deserializer).map(Self::from_millis)
        }
    }
}

impl JsonSchema for Timestamp {
    fn schema_name() -> Cow<'static, str> {
        "Timestamp".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// A length of time, in milliseconds. Settings write it as `90s`, `6h` or `14d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(i64);

impl Span {
    const LONGEST: Self = Self::hours(24 * 366 * 100);

    pub const fn millis(millis: i64) -> Self {
        Self(millis)
    }

    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds * 1000)
    }

    pub const fn hours(hours: i64) -> Self {
        Self::seconds(hours * 3600)
    }

    /// How many times `other` fits into this span.
    pub fn ratio(self, other: Self) -> f64 {
        self.0 as f64 / other.0 as f64
    }

    pub fn times(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).ceil() as i64)
    }

    /// Roughly, for a sentence: "a day", "3 weeks".
    pub fn in_words(self) -> String {
        let units = [
            (604_800, "a week", "weeks"),
            (86_400, "a day", "days"),
            (3600, "an hour", "hours"),
            (60, "a minute", "minutes"),
        ];
        let seconds = self.0 / 1000;
        let fits =
            |(size, ..): &(i64, &str, &str)| seconds >= *size && (*size < 604_800 || seconds % size == 0);
        match units.into_iter().find(fits).unwrap_or((1, "a second", "seconds")) {
            (size, one, _) if seconds / size == 1 => one.into(),
            (size, _, many) => format!("{} {many}", seconds / size),
        }
    }

    /// A negative span becomes zero.
    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_millis(self.0.max(0).unsigned_abs())
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // A capital M could be minutes or months.
        let is_clear = !text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M");
        humantime::parse_duration(&text.to_lowercase())
            .ok()
            .filter(|_| is_clear)
            .and_then(|duration| i64::try_from(duration.as_millis()).ok())
            .map(Self)
            .filter(|span| span.0 > 0 && *span <= Self::LONGEST)
            .ok_or_else(|| format!("{text:?} is not a length of time such as 90s, 6h or 14d"))
    }
}

impl fmt::Display for Span {
    /// In the largest unit that measures it exactly.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
        let (size, unit) = units.into_iter().find(|(size, _)| self.0 % size == 0).unwrap_or((1, "ms"));
        write!(f, "{}{unit}", self.0 / size)
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "examples": ["90s", "6h", "14d"], "format": "span"})
    }
}

impl Add<Span> for Timestamp {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self::from_millis(self.millis().saturating_add(span.0))
    }
}

impl Sub<Span> for Timestamp {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self::from_millis(self.millis().saturating_sub(span.0))
    }
}

impl Sub for Timestamp {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.millis().saturating_sub(earlier.millis()))
    }
}
