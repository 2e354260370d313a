//! Goals that come round again. A series has one open goal at a time, so nothing can pile up.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, json};

use crate::mind::Turn;
use crate::mind::goal::{Goal, Window};
use crate::mind::reading::{List, read};
use crate::mind::refusal::{Code, Result};
use crate::mind::terms::sparse;
use crate::mind::transition::Why;
use crate::time::{Calendar, Moment, Period, Span, TimeOfDay, Timestamp, Weekday, Zone};

const LONGEST_INTERVAL: u32 = 100;

sparse! {
    /// Either `every` or `after`.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Recurrence {
        ..
        /// By the calendar, in the user's time zone.
        pub every: Option<Period>,
        /// Every so many periods. The default is 1.
        pub interval: Option<u32>,
        /// Days of the week, with `day` or `week`.
        pub on: List<Weekday>,
        /// The day of the month, with `month` or `year`.
        pub day: Option<u32>,
        pub at: Option<TimeOfDay>,
        /// This long after each completion.
        pub after: Option<Span>,
        /// Each occurrence is due this long after it starts.
        pub due_within: Option<Span>,
        /// No occurrence starts after this.
        #[schemars(with = "Option<Moment>")]
        pub until: Option<Timestamp>,
    }
}

/// A recurrence as it is sent: the object, or a word such as `weekly`.
#[derive(Clone, Debug)]
pub struct Repeat(Recurrence, Option<Moment>);

impl<'de> Deserialize<'de> for Repeat {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut fields = match Value::deserialize(from)? {
            word @ Value::String(_) => json!({"every": word}),
            fields => fields,
        };
        let until = fields.as_object_mut().and_then(|fields| fields.remove("until")).unwrap_or_default();
        let both = read(fields).and_then(|rule| Ok(Self(rule, read(until)?)));
        both.map_err(|refusal| de::Error::custom(refusal.message))
    }
}

impl Repeat {
    /// Pills at 8:00 and pills at 20:00 are two series, whatever they are called.
    pub fn is_apart_from(&self, goal: &Goal) -> bool {
        goal.pursuit.series.as_ref().is_some_and(|it| Recurrence { until: None, ..it.rule.clone() } != self.0)
    }
}

impl JsonSchema for Repeat {
    fn schema_name() -> Cow<'static, str> {
        "Repeat".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<Recurrence>(), {"enum": ["daily", "weekly", "monthly", "yearly"]}]})
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub rule: Recurrence,
    calendar: Option<Calendar>,
    /// The calendar gives deadlines, as for a rent, and not starts.
    by_deadline: bool,
    length: Option<Span>,
    /// The occurrence that the open goal stands for, and the one after it.
    current: Timestamp,
    pub next: Option<Timestamp>,
    pub missed: u64,
}

impl Series {
    fn following(&self, after: Timestamp, zone: &Zone) -> Option<Timestamp> {
        self.calendar
            .as_ref()?
            .next(after, zone)
            .filter(|at| self.rule.until.is_none_or(|until| *at <= until))
    }

    /// Moves to an occurrence, and returns its window. By deadline, it starts when the one before is due.
    fn go_to(&mut self, occurrence: Timestamp, zone: &Zone) -> Window {
        let before = std::mem::replace(&mut self.current, occurrence);
        self.next = self.following(occurrence, zone);
        match self.by_deadline {
            true => Window {
                start: Some(before).filter(|at| *at < occurrence),
                end: Some(occurrence),
                was_over: false,
            },
            false => Window {
                start: Some(occurrence),
                end: self.length.map(|it| occurrence + it),
                was_over: false,
            },
        }
    }

    /// Moves past a completion, unless that ends the series.
    pub fn advance(&mut self, now: Timestamp, zone: &Zone) -> Option<Window> {
        let after = self
            .rule
            .after
            .map(|rest| now + rest)
            .filter(|at| self.rule.until.is_none_or(|until| *at <= until));
        let occurrence = after.or_else(|| self.following(self.current.max(now), zone))?;
        self.missed = 0;
        Some(self.go_to(occurrence, zone))
    }

    /// Keeps its times on the clock of another zone. An occurrence that has started stays as it is.
    fn change_zone(&mut self, window: &mut Window, now: Timestamp, from: &Zone, to: &Zone) {
        let Some(calendar) = &mut self.calendar else { return };
        let carry = |at| from.same_clock_in(to, at);
        (calendar.first, self.current) = (carry(calendar.first), carry(self.current));
        self.next = self.following(self.current, to);
        if window.start.is_some_and(|start| start > now) {
            (window.start, window.end) = (window.start.map(carry), window.end.map(carry));
        } else if self.by_deadline {
            window.end = window.end.map(|end| if end > now { carry(end).max(now) } else { end });
        }
    }

    /// Moves to the latest occurrence that has come.
    pub fn catch_up(&mut self, now: Timestamp, zone: &Zone) -> Option<Window> {
        let mut window = None;
        while let Some(next) = self.next.filter(|next| *next <= now) {
            window = Some(self.go_to(next, zone));
            self.missed += 1;
        }
        window
    }
}

impl Goal {
    /// Last Sunday's bins are not urgent all week, though last month's rent is.
    pub fn was_missed(&self) -> bool {
        self.derived.overdue
            && self.pursuit.series.as_ref().is_some_and(|it| !it.by_deadline && it.next.is_some())
    }

    pub fn awaits_its_occurrence(&self) -> bool {
        self.pursuit.series.is_some() && self.derived.not_started
    }
}

impl Turn<'_> {
    /// Has every calendar follow the user into the time zone that they are in now.
    pub(in crate::mind) fn leave_zone(&mut self, old_zone: &Zone) {
        let zone = self.lens().zone().clone();
        let moves = |goal: &&Arc<Goal>| goal.pursuit.series.is_some() && zone != *old_zone;
        for old in self.mind.state.goals().values().filter(moves).cloned().collect::<Vec<_>>() {
            let mut new = Goal::clone(&old);
            if let Some(series) = &mut new.pursuit.edit().series {
                series.change_zone(&mut new.window, self.world.now, old_zone, &zone);
            }
            match new.window == old.window {
                true => _ = self.put(Some(old), new),
                false => self.record_later(old, new, Why::arbiter("the user's time zone changed")),
            }
        }
    }

    /// Makes a goal the first of a series, unless it is in that series already. Its own start, or else
    /// its deadline, is the first occurrence.
    pub(in crate::mind) fn set_recurrence(
        &self,
        goal: &mut Goal,
        Repeat(mut rule, until): Repeat,
    ) -> Result<()> {
        let (now, zone) = (self.world.now, self.lens().zone());
        rule.until = until.map(|until| until.end(zone));
        if goal.pursuit.series.as_ref().is_some_and(|series| series.rule == rule) {
            return Ok(());
        }
        rule.check().map_err(|problem| Code::Invalid.at("recurrence", problem))?;
        if let Some(until) = rule.until.filter(|until| *until <= now) {
            return Err(Code::Invalid.at("recurrence.until", format_args!("{until} has already passed")));
        }
        // The window of an occurrence says nothing of the series that replaces its own.
        if self.open(goal.number).is_some_and(|old| old.pursuit.series.is_some() && old.window == goal.window)
        {
            goal.window = Window::default();
        }
        let (start, due) = (goal.window.start, goal.window.due_at());
        let by_deadline =
            start.is_none() && due.is_some() && rule.every.is_some() && rule.due_within.is_none();
        let stated = if by_deadline { due } else { start };
        let mut first = stated.unwrap_or(now);
        let mut calendar = rule.every.map(|every| Calendar {
            first,
            every,
            interval: 1,
            weekdays: rule.on.to_vec(),
            day: rule.day,
            at: rule.at,
        });
        if let Some(calendar) = &mut calendar {
            // Without a time, a day that is named counts from its beginning, today included.
            let names_a_day = !rule.on.is_empty() || rule.day.is_some();
            if stated.is_none() && (names_a_day || rule.at.is_some()) {
                let from = if rule.at.is_some() { now } else { now - Span::hours(24) };
                calendar.at = calendar.at.or(Some(TimeOfDay::MIDNIGHT));
                first = calendar.next(from, zone).unwrap_or(now);
            } else if !by_deadline && (names_a_day || rule.at.is_some()) {
                first = calendar.next(first - Span::millis(1), zone).unwrap_or(first);
            }
            (calendar.first, calendar.interval) = (first, rule.interval.unwrap_or(1));
        }
        let length = rule.due_within.or(due.map(|due| due - first).filter(|it| *it > Span::millis(0)));
        let mut series =
            Series { rule, calendar, by_deadline, length, current: first, next: None, missed: 0 };
        let window = series.go_to(first, zone);
        goal.window = series.catch_up(now, zone).unwrap_or(window);
        goal.pursuit.edit().series = Some(Series { missed: 0, ..series });
        Ok(())
    }
}

impl Recurrence {
    fn check(&self) -> Result<(), String> {
        let by_month = matches!(self.every, Some(Period::Month | Period::Year));
        let flaws = [
            (self.every.is_some() == self.after.is_some(), "needs either `every` or `after`"),
            (
                self.after.is_some() && (self.interval.is_some() || self.at.is_some()),
                "`interval` and `at` go with `every`",
            ),
            (!self.on.is_empty() && (by_month || self.every.is_none()), "`on` goes with every day or week"),
            (self.day.is_some() && !by_month, "`day` goes with every month or year"),
            (self.day.is_some_and(|day| !(1..=31).contains(&day)), "`day` must be from 1 to 31"),
            (
                self.interval.is_some_and(|it| !(1..=LONGEST_INTERVAL).contains(&it)),
                "`interval` must be from 1 to 100",
            ),
        ];
        flaws.into_iter().find(|(found, _)| *found).map_or(Ok(()), |(_, flaw)| Err(flaw.into()))
    }
}
