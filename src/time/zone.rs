//! Time zones, and times on the clock.

use chrono::{DateTime, Datelike, NaiveDateTime, NaiveTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Span, Timestamp};

/// An IANA time zone, such as `Europe/Berlin`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline)]
pub struct Zone(jiff::tz::TimeZone);

impl Zone {
    pub const UTC: Self = Self(jiff::tz::TimeZone::UTC);

    /// What the clocks here show at an instant.
    pub(super) fn local(&self, at: Timestamp) -> NaiveDateTime {
        let offset =
            jiff::Timestamp::from_millisecond(at.millis()).map_or(0, |at| self.0.to_offset(at).seconds());
        DateTime::from_timestamp_millis(at.millis() + i64::from(offset) * 1000)
            .unwrap_or_default()
            .naive_utc()
    }

    /// For people to read, as in `Mon 4 Jan 2027 09:30`.
    pub fn show(&self, at: Timestamp) -> String {
        self.local(at).format("%a %-d %b %Y %H:%M").to_string()
    }

    /// The year and the month.
    pub fn month(&self, at: Timestamp) -> (i32, u32) {
        let local = self.local(at);
        (local.year(), local.month())
    }

    /// The first instant after `after` at which the clocks here show this time.
    pub fn next(&self, time: TimeOfDay, after: Timestamp) -> Timestamp {
        let days = self.local(after).date().iter_days().take(3);
        let mut instants = days.map(|day| self.instant(day.and_time(time.0)));
        instants.find(|at| *at > after).unwrap_or(after + Span::hours(24))
    }

    /// When the clocks in another zone show what those here show at an instant.
    pub fn same_clock_in(&self, other: &Self, at: Timestamp) -> Timestamp {
        other.instant(self.local(at))
    }

    /// When the clocks here show `local`. A time that daylight saving skips moves forward, and one
    /// that it repeats is the first of the two.
    pub(super) fn instant(&self, local: NaiveDateTime) -> Timestamp {
        let as_utc = local.and_utc().timestamp_millis();
        let zoned = jiff::Timestamp::from_millisecond(as_utc)
            .and_then(|time| self.0.to_timestamp(jiff::tz::Offset::UTC.to_datetime(time)));
        // Only the last hours of the year 9999 are out of the zone database's range.
        Timestamp::from_millis(zoned.map_or(as_utc, |time| time.as_millisecond()))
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
pub struct TimeOfDay(pub(super) NaiveTime);

impl TimeOfDay {
    pub const MIDNIGHT: Self = Self(NaiveTime::MIN);
}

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
