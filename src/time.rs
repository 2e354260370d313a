//! Instants, spans and time zones. No other module names a date library.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, Utc};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An instant, in milliseconds since the Unix epoch. It is RFC 3339 in JSON and a number on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// Reads the wall clock. The mind never calls this: it is told the time.
    pub fn now() -> Self {
        Self(Utc::now().timestamp_millis())
    }

    pub const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    pub const fn millis(self) -> i64 {
        self.0
    }

    /// The first whole second at or after this instant.
    pub const fn ceil_to_second(self) -> Self {
        Self((self.0 + 999).div_euclid(1000) * 1000)
    }

    fn rfc3339(self) -> String {
        let utc = DateTime::from_timestamp_millis(self.0).unwrap_or_default();
        utc.to_rfc3339_opts(SecondsFormat::AutoSi, true)
    }
}

/// Reads an RFC 3339 time to the nanosecond, which is how the broker stamps its messages.
pub fn rfc3339_nanos(text: &str) -> Option<i64> {
    DateTime::parse_from_rfc3339(text).ok()?.timestamp_nanos_opt()
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rfc3339())
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&self.rfc3339())
        } else {
            serializer.serialize_i64(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            let text = String::deserialize(deserializer)?;
            let time = DateTime::parse_from_rfc3339(&text).map_err(de::Error::custom)?;
            Ok(Self(time.timestamp_millis()))
        } else {
            i64::deserialize(deserializer).map(Self)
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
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

    /// A negative span becomes zero.
    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_millis(self.0.max(0).unsigned_abs())
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        humantime::parse_duration(&text)
            .ok()
            .and_then(|duration| i64::try_from(duration.as_millis()).ok())
            .map(Self)
            .filter(|span| span.0 > 0 && *span <= Self::LONGEST)
            .ok_or_else(|| format!("{text:?} is not a length of time such as 90s, 6h or 14d"))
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
        Self(self.0.saturating_add(span.0))
    }
}

impl Sub<Span> for Timestamp {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.0))
    }
}

impl Sub for Timestamp {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.0.saturating_sub(earlier.0))
    }
}

/// An IANA time zone, such as `Europe/Berlin`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub struct Zone(jiff::tz::TimeZone);

impl Zone {
    pub const UTC: Self = Self(jiff::tz::TimeZone::UTC);

    /// What the clocks here show at an instant.
    fn local(&self, at: Timestamp) -> NaiveDateTime {
        let offset = jiff::Timestamp::from_millisecond(at.0).map_or(0, |at| self.0.to_offset(at).seconds());
        DateTime::from_timestamp_millis(at.0 + i64::from(offset) * 1000).unwrap_or_default().naive_utc()
    }

    /// The first instant after `after` at which the clocks here show this time.
    pub fn next(&self, time: TimeOfDay, after: Timestamp) -> Timestamp {
        let days = self.local(after).date().iter_days().take(3);
        let mut instants = days.map(|day| self.instant(day.and_time(time.0)));
        instants.find(|at| *at > after).unwrap_or(after + Span::hours(24))
    }

    /// When the clocks here show `local`. A time that daylight saving skips moves forward, and one
    /// that it repeats is the first of the two.
    fn instant(&self, local: NaiveDateTime) -> Timestamp {
        let as_utc = local.and_utc().timestamp_millis();
        let zoned = jiff::Timestamp::from_millisecond(as_utc)
            .and_then(|time| self.0.to_timestamp(jiff::tz::Offset::UTC.to_datetime(time)));
        // Only the last hours of the year 9999 are out of the zone database's range.
        Timestamp(zoned.map_or(as_utc, |time| time.as_millisecond()))
    }
}

impl TryFrom<String> for Zone {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        jiff::tz::TimeZone::get(&name)
            .map(Self)
            .map_err(|_| format!("{name:?} is not a time zone such as UTC or Europe/Berlin"))
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.0.iana_name().unwrap_or("UTC").into()
    }
}

/// A time on the clock, such as `22:00`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub struct TimeOfDay(NaiveTime);

impl TryFrom<String> for TimeOfDay {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = if text.trim() == "24:00" { "00:00" } else { text.trim() };
        let time =
            ["%H:%M", "%H:%M:%S"].iter().find_map(|format| NaiveTime::parse_from_str(text, format).ok());
        time.map(Self).ok_or_else(|| format!("{text:?} is not a time of day such as 07:30 or 22:00"))
    }
}

impl From<TimeOfDay> for String {
    fn from(TimeOfDay(time): TimeOfDay) -> Self {
        let text = time.to_string();
        text.strip_suffix(":00").unwrap_or(&text).into()
    }
}

/// A time as a producer wrote it, which may still need a zone or a time of day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment(Written);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Written {
    Exact(Timestamp),
    Local(NaiveDateTime),
    Day(NaiveDate),
}

impl Moment {
    /// Reads RFC 3339, with or without its offset and seconds, a bare date, or a Unix time.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        if let Ok(exact) = DateTime::parse_from_rfc3339(text) {
            return (exact.year() >= 1970).then(|| Self::at(Timestamp(exact.timestamp_millis())));
        }
        if let Ok(number) = text.parse() {
            return Self::from_unix(number);
        }
        let (date, rest) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?;
        // This also refuses `03-04-27`, which would otherwise be read as the year 3.
        if !(1970..=9999).contains(&date.year()) {
            return None;
        }
        if rest.is_empty() {
            return Some(Self(Written::Day(date)));
        }
        let clock = rest.strip_prefix(['T', 't', ' '])?;
        let (time, offset) = NaiveTime::parse_and_remainder(clock, "%H:%M:%S%.f")
            .or_else(|_| NaiveTime::parse_and_remainder(clock, "%H:%M"))
            .ok()?;
        let local = date.and_time(time);
        let offset = match offset.trim() {
            "" => return Some(Self(Written::Local(local))),
            "UTC" | "GMT" => "Z",
            offset => offset,
        };
        let exact = DateTime::parse_from_str(&format!("{local}{offset}"), "%F %T%.f%#z").ok()?;
        Some(Self::at(Timestamp(exact.timestamp_millis())))
    }

    /// Reads Unix seconds or milliseconds between 2001 and 2286. In that range the two units
    /// cannot be mistaken for each other, nor for a date written as `20270104`.
    pub fn from_unix(number: f64) -> Option<Self> {
        let millis = [number * 1000.0, number].into_iter().find(|ms| (1e12..1e13).contains(ms))?;
        Some(Self::at(Timestamp(millis.round() as i64)))
    }

    pub const fn at(time: Timestamp) -> Self {
        Self(Written::Exact(time))
    }

    /// The instant, if it was written with an offset.
    pub fn exact(self) -> Option<Timestamp> {
        match self.0 {
            Written::Exact(time) => Some(time),
            Written::Local(_) | Written::Day(_) => None,
        }
    }

    /// As the start of something: a bare date is that day's first second.
    pub fn start(self, zone: &Zone) -> Timestamp {
        match self.0 {
            Written::Exact(time) => time,
            Written::Local(local) => zone.instant(local),
            Written::Day(day) => zone.instant(day.into()),
        }
    }

    /// As a deadline: a bare date is that day's last second.
    pub fn end(self, zone: &Zone) -> Timestamp {
        match self.0 {
            Written::Day(day) => zone.instant(day.and_hms_opt(23, 59, 59).unwrap_or(day.into())),
            Written::Exact(_) | Written::Local(_) => self.start(zone),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn end_in(zone: &str, text: &str) -> Option<String> {
        let zone = Zone::try_from(zone.to_owned()).unwrap();
        Moment::parse(text).map(|moment| moment.end(&zone).to_string())
    }

    #[test]
    fn one_instant_in_many_spellings() {
        for text in [
            "2027-01-04T09:30:00Z",
            "2027-01-04 09:30:00z",
            "2027-01-04T10:30:00+01:00",
            "2027-01-04 10:30:00 +0100",
            "2027-01-04 10:30:00+01",
            "2027-01-04T09:30Z",
            "2027-01-04 09:30:00 UTC",
            " 2027-01-04T09:30:00.000000 ",
            "1799055000",
            "1799055000000",
        ] {
            assert_eq!(end_in("UTC", text).as_deref(), Some("2027-01-04T09:30:00Z"), "{text}");
        }
    }

    #[test]
    fn a_deadline_without_an_offset_is_local() {
        assert_eq!(end_in("Europe/Berlin", "2027-01-11").unwrap(), "2027-01-11T22:59:59Z");
        assert_eq!(end_in("Europe/Berlin", "2027-07-11 09:00").unwrap(), "2027-07-11T07:00:00Z");
        assert_eq!(end_in("Europe/Berlin", "2027-03-28 02:30").unwrap(), "2027-03-28T01:30:00Z");
    }

    #[test]
    fn nothing_is_guessed() {
        for text in [
            "03/04/2027",
            "03-04-27",
            "20270104",
            "202701040930",
            "2027-02-30",
            "2027-01-04 09:30 PM",
            "2027-01-04 09:30 EST",
            "0001-01-01T00:00:00Z",
            "1799055000000000",
            "NaN",
            "tomorrow",
            "",
        ] {
            assert_eq!(Moment::parse(text), None, "{text}");
        }
    }
}
