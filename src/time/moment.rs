//! Times as producers write them.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime};

use super::{Timestamp, Zone};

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
            return (exact.year() >= 1970)
                .then(|| Self::at(Timestamp::from_millis(exact.timestamp_millis())));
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
        Some(Self::at(Timestamp::from_millis(exact.timestamp_millis())))
    }

    /// Reads Unix seconds or milliseconds between 2001 and 2286. In that range the two units
    /// cannot be mistaken for each other, nor for a date written as `20270104`.
    pub fn from_unix(number: f64) -> Option<Self> {
        let millis = [number * 1000.0, number].into_iter().find(|ms| (1e12..1e13).contains(ms))?;
        Some(Self::at(Timestamp::from_millis(millis.round() as i64)))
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
