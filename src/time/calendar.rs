//! Days that come round again, at a time on the local clock.

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use super::{TimeOfDay, Timestamp, Zone};
use crate::mind::reading::vocabulary;

vocabulary! {
    pub enum Period {
        Day = "day" | "daily",
        Week = "week" | "weekly",
        Month = "month" | "monthly",
        Year = "year" | "yearly" | "annually",
    }
}

vocabulary! {
    pub enum Weekday {
        Monday = "monday" | "mon",
        Tuesday = "tuesday" | "tue",
        Wednesday = "wednesday" | "wed",
        Thursday = "thursday" | "thu",
        Friday = "friday" | "fri",
        Saturday = "saturday" | "sat",
        Sunday = "sunday" | "sun",
    }
}

/// What it leaves open is as on the day and at the time of `first`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calendar {
    pub first: Timestamp,
    pub every: Period,
    /// At least 1.
    pub interval: u32,
    pub weekdays: Vec<Weekday>,
    /// Of the month. A month that is too short has it on its last day.
    pub day: Option<u32>,
    pub at: Option<TimeOfDay>,
}

impl Calendar {
    /// The first occurrence after an instant, if there is one in the next few periods.
    pub fn next(&self, after: Timestamp, zone: &Zone) -> Option<Timestamp> {
        let first = zone.local(self.first);
        let time = self.at.map_or(first.time(), |at| at.0);
        let days =
            zone.local(after.max(self.first)).date().iter_days().take(367 * (self.interval as usize + 1));
        let mut occurrences =
            days.filter(|day| self.holds(*day, first.date())).map(|day| zone.instant(day.and_time(time)));
        occurrences.find(|at| *at > after)
    }

    fn holds(&self, day: NaiveDate, first: NaiveDate) -> bool {
        let weekday = day.weekday().num_days_from_monday();
        let is_listed = self.weekdays.iter().any(|listed| *listed as u32 == weekday);
        let is_the_day = day.day() == self.day.unwrap_or(first.day()).min(day.num_days_in_month().into());
        let (days, years) = ((day - first).num_days(), i64::from(day.year() - first.year()));
        let (periods, fits) = match self.every {
            Period::Day => (days, is_listed || self.weekdays.is_empty()),
            Period::Week => {
                let weeks = (days + i64::from(first.weekday().num_days_from_monday())) / 7;
                (weeks, is_listed || self.weekdays.is_empty() && day.weekday() == first.weekday())
            }
            Period::Month => (12 * years + i64::from(day.month()) - i64::from(first.month()), is_the_day),
            Period::Year => (years, is_the_day && day.month() == first.month()),
        };
        fits && periods % i64::from(self.interval) == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::Moment;

    fn four(first: &str, every: Period, interval: u32, weekdays: &[Weekday]) -> Vec<String> {
        let zone = Zone::try_from("Europe/Berlin".to_owned()).unwrap();
        let first = Moment::parse(first).unwrap().start(&zone);
        let calendar = Calendar { first, every, interval, weekdays: weekdays.into(), day: None, at: None };
        let all = std::iter::successors(Some(first), |at| calendar.next(*at, &zone));
        all.take(4).map(|at| at.to_string()[..13].to_owned()).collect()
    }

    #[test]
    fn the_clock_and_the_day_are_kept() {
        assert_eq!(
            four("2027-03-26 02:30", Period::Day, 1, &[]),
            ["2027-03-26T01", "2027-03-27T01", "2027-03-28T01", "2027-03-29T00"]
        );
        assert_eq!(
            four("2027-01-31 12:00", Period::Month, 1, &[]),
            ["2027-01-31T11", "2027-02-28T11", "2027-03-31T10", "2027-04-30T10"]
        );
        assert_eq!(
            four("2028-02-29 12:00", Period::Year, 2, &[]),
            ["2028-02-29T11", "2030-02-28T11", "2032-02-29T11", "2034-02-28T11"]
        );
        let days = [Weekday::Monday, Weekday::Friday];
        assert_eq!(
            four("2027-01-08 12:00", Period::Week, 2, &days),
            ["2027-01-08T11", "2027-01-18T11", "2027-01-22T11", "2027-02-01T11"]
        );
    }
}
