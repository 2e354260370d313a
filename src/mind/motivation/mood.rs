//! The values of the drives and of affect. They decay on reading, so reading changes nothing.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Affect, Drive, Gauge, Mix, MotivationRules, Trigger};
use crate::mind::event::{Event, Notice};
use crate::mind::rare::blank;
use crate::mind::terms::{Fading, Score, sparse};
use crate::mind::transition::Announcement;
use crate::mind::{Lens, Turn};
use crate::time::{Span, Timestamp};

/// Distress up to this is one bad moment, and changes no score.
const PASSING_DISTRESS: f64 = 0.2;

sparse! {
    /// The arrays are as of `at`, in the order of [`Gauge::all`].
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Mood {
        ..
        pub at: Timestamp as "t",
        /// From -1 to 1: the share of the way from the baseline to the lower or upper bound.
        pub lifts: [f32; Gauge::COUNT] as "l",
        /// How far each value has been moved since it was last announced.
        pub untold: [f32; Gauge::COUNT] as "u",
        /// What moved it, with a bit for each trigger.
        pub causes: [u32; Gauge::COUNT] as "c",
        pub strain: Fading as "s",
        pub ranges: BTreeMap<Drive, [Score; 2]> as "r",
    }
}

blank!(Mood);

impl Mood {
    pub fn weight(&self) -> usize {
        320
    }

    fn share_left(&self, now: Timestamp, half_life: Span) -> f64 {
        (-(now - self.at).ratio(half_life).max(0.0)).exp2()
    }

    fn move_on_to(&mut self, now: Timestamp, rules: &MotivationRules) {
        let left = [rules.affect_half_life, rules.drive_half_life].map(|it| self.share_left(now, it) as f32);
        for (at, gauge) in Gauge::all().enumerate() {
            self.lifts[at] *= left[usize::from(gauge.is_drive())];
            self.untold[at] *= left[usize::from(gauge.is_drive())];
            if self.untold[at].abs() < 0.001 {
                (self.untold[at], self.causes[at]) = (0.0, 0);
            }
        }
        self.at = now;
    }
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Reading {
    value: Score,
    baseline: Score,
    pub min: Score,
    pub max: Score,
}

impl Reading {
    fn at(self, lift: f64) -> f64 {
        let (baseline, bound) = (self.baseline.get(), if lift > 0.0 { self.max } else { self.min });
        baseline + lift.abs() * (bound.get() - baseline)
    }

    pub fn value(self) -> f64 {
        self.value.get()
    }
}

/// Of `drive.changed` and `emotion.changed`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Shift {
    /// The scalars that moved, as they are now.
    changes: BTreeMap<&'static str, Reading>,
    /// The rules that moved them since they were last announced.
    reasons: Vec<Trigger>,
}

impl Lens<'_> {
    pub(in crate::mind) fn lift(&self, gauge: Gauge) -> f64 {
        let (mood, rules) = (&self.state.parts.mood, &self.rules.motivation);
        let half_life = if gauge.is_drive() { rules.drive_half_life } else { rules.affect_half_life };
        let lift = f64::from(mood.lifts[gauge.index()]);
        if lift == 0.0 { lift } else { lift * mood.share_left(self.now, half_life) }
    }

    pub fn reading(&self, gauge: Gauge) -> Reading {
        let [min, max] = match gauge {
            Gauge::Drive(drive) => self.state.parts.mood.ranges.get(&drive).copied(),
            Gauge::Affect(_) => None,
        }
        .unwrap_or([Score::default(), Score::ONE]);
        let (gains, traits) = (
            self.rules.motivation.baselines.of(gauge).copied().unwrap_or_default(),
            self.profile().personality,
        );
        let leanings = [
            (gains.openness, traits.openness),
            (gains.conscientiousness, traits.conscientiousness),
            (gains.extraversion, traits.extraversion),
            (gains.agreeableness, traits.agreeableness),
            (gains.neuroticism, traits.neuroticism),
        ];
        let baseline =
            gains.neutral.get() + leanings.iter().map(|(gain, it)| gain * (it.get() - 0.5)).sum::<f64>();
        let baseline = Score::rounded(baseline.max(min.get()).min(max.get()));
        let at_rest = Reading { value: baseline, baseline, min, max };
        Reading { value: Score::rounded(at_rest.at(self.lift(gauge))), ..at_rest }
    }

    pub fn readings(&self, of_drives: bool) -> BTreeMap<&'static str, Reading> {
        Gauge::all().filter(|it| it.is_drive() == of_drives).map(|it| (it.name(), self.reading(it))).collect()
    }

    /// The sum of each gain times how far its scalar is from where a neutral personality rests.
    pub(in crate::mind) fn sway(&self, gains: &Mix) -> f64 {
        let neutral = |gauge| self.rules.motivation.baselines.of(gauge).map_or(0.0, |it| it.neutral.get());
        gains.each().map(|(gauge, gain)| gain * (self.reading(gauge).value() - neutral(gauge))).sum()
    }

    /// From 0 to 1. It takes more than one blow to leave 0.
    pub fn distress(&self) -> f64 {
        let strain = self.state.parts.mood.strain.level(self.now, self.rules.motivation.distress_half_life);
        (strain - PASSING_DISTRESS).max(0.0) / (1.0 - PASSING_DISTRESS)
    }

    /// From 0, at its baseline, to 1.
    pub(in crate::mind) fn load(&self) -> f64 {
        self.lift(Gauge::Affect(Affect::Load)).max(0.0)
    }

    pub(in crate::mind) fn when_load_falls_below(&self, level: f64) -> Timestamp {
        Fading::new(self.load(), self.now).falls_below(level, self.rules.motivation.affect_half_life)
    }
}

impl Turn<'_> {
    /// Applies a row of the rule table, with a `strength` from 0 to 1.
    pub(in crate::mind) fn feel(&mut self, trigger: Trigger, strength: f64) {
        let (rules, now) = (&self.world.rules.motivation, self.world.now);
        let Some(rule) = rules.rules.get(&trigger).filter(|_| strength > 0.0) else { return };
        let distress = self.lens().distress();
        self.mind.state.parts.mood.edit().move_on_to(now, rules);
        for (gauge, step) in rule.moves.each() {
            let (reading, lift) = (self.lens().reading(gauge), self.lens().lift(gauge));
            // Repeats do less and less, and never carry a scalar past the rule's reach, or mild news far.
            let (reach, so_far) = (rule.reach.get() * strength, lift * step.signum());
            let gained =
                (step.abs() * strength * (1.0 - so_far / reach).clamp(0.0, 1.0)).min(reach - so_far).max(0.0);
            let lifted = lift + gained * step.signum();
            self.mind.state.parts.mood.edit().lifts[gauge.index()] = lifted as f32;
            self.note_move(gauge, reading.at(lifted) - reading.at(lift), trigger);
        }
        if rule.distress > Score::default() {
            let strain = &mut self.mind.state.parts.mood.edit().strain;
            let level = strain.level(now, rules.distress_half_life);
            *strain = Fading::new(level + rule.distress.get() * (strength - level).max(0.0), now);
        }
        // A restorative goal may wait far down its queue.
        if (distress * 10.0).ceil() != (self.lens().distress() * 10.0).ceil() {
            self.rerank();
        }
        self.unsettled = true;
    }

    /// Makes an operator's change, and has whatever that moves announced.
    pub(super) fn adjust_mood(&mut self, trigger: Trigger, change: impl FnOnce(&mut Mood)) {
        let before: Vec<f64> = Gauge::all().map(|gauge| self.lens().reading(gauge).value()).collect();
        let mood = self.mind.state.parts.mood.edit();
        mood.move_on_to(self.world.now, &self.world.rules.motivation);
        change(mood);
        for (gauge, before) in Gauge::all().zip(before) {
            self.note_move(gauge, self.lens().reading(gauge).value() - before, trigger);
        }
        self.rerank();
        (self.unsettled, self.vacancy) = (true, true);
    }

    fn note_move(&mut self, gauge: Gauge, by: f64, trigger: Trigger) {
        let mood = self.mind.state.parts.mood.edit();
        mood.untold[gauge.index()] += by as f32;
        mood.causes[gauge.index()] |= u32::from(by != 0.0) << trigger as u32;
    }

    pub(super) fn announce_mood(&mut self) {
        let threshold = self.world.rules.motivation.announce_above.get() as f32;
        for (notice, of_drives) in [(Notice::DriveChanged, true), (Notice::EmotionChanged, false)] {
            let (mut changes, mut causes) = (BTreeMap::new(), 0);
            for gauge in Gauge::all().filter(|it| it.is_drive() == of_drives) {
                if self.mind.state.parts.mood.untold[gauge.index()].abs() > threshold {
                    changes.insert(gauge.name(), self.lens().reading(gauge));
                    let mood = self.mind.state.parts.mood.edit();
                    mood.untold[gauge.index()] = 0.0;
                    causes |= std::mem::take(&mut mood.causes[gauge.index()]);
                }
            }
            if !changes.is_empty() {
                let reasons =
                    Trigger::ALL.iter().copied().filter(|it| causes >> *it as u32 & 1 == 1).collect();
                self.announcements
                    .push(Announcement::Ready(Event::Shift { notice, shift: Shift { changes, reasons } }));
            }
        }
    }
}
