//! How much a goal deserves attention now.

use crate::mind::Lens;
use crate::mind::arbiter::{Lane, Tier};
use crate::mind::goal::dues::Dues;
use crate::mind::goal::queries::Category;
use crate::mind::goal::{Goal, Kind, Origin, Tie};
use crate::mind::motivation::{Affect, Drive, Gauge};
use crate::mind::rules::Rules;
use crate::mind::terms::{Fading, Score};
use crate::time::Timestamp;

/// Friendly contact does not lift `social_coherence` this far. Strain does.
const STRAINED: f64 = 0.2;

/// One named part of a score.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub name: &'static str,
    pub weight: f64,
    /// From 0 to 1.
    pub value: f64,
}

/// All that the arbiter needs to know of a goal, in one small value. Chasing it through the goal's
/// record for each intention, at each percept, would cost more than everything else the arbiter does.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub number: u64,
    pub lane: Lane,
    pub tier: Tier,
    pub pinned: bool,
    /// Its own record gives it cause to conflict with another goal.
    pub is_exclusive: bool,
    is_alert: bool,
    priority: f64,
    importance: f64,
    feasibility: f64,
    fit: f64,
    appeal: Appeal,
    dues: Dues,
    signal: Fading,
}

#[derive(Clone, Copy, Debug)]
struct Appeal {
    restores: bool,
    is_social: bool,
    is_hobby: bool,
}

/// What all the scores of one mind have in common at one instant.
pub struct Scorer<'a> {
    rules: &'a Rules,
    now: Timestamp,
    /// In the order of [`TERMS`].
    weights: [f64; 8],
    load: f64,
    distress: f64,
    /// The distress is over a relationship.
    is_strained: bool,
    cheer: f64,
}

const TERMS: [&str; 8] =
    ["priority", "urgency", "signals", "importance", "feasibility", "emotion", "personality", "load"];

impl Scorer<'_> {
    /// The weighted mean of the terms.
    pub fn score(&self, standing: &Standing) -> Score {
        let sum: f64 = self.terms(standing).iter().map(|term| term.weight * term.value).sum();
        Score::rounded(sum / f64::max(self.weights.iter().sum(), f64::MIN_POSITIVE))
    }

    #[inline]
    pub fn terms(&self, standing: &Standing) -> [Term; 8] {
        let values = [
            standing.priority,
            self.urgency(standing),
            standing.signal.level(self.now, self.rules.percepts.half_life),
            standing.importance,
            standing.feasibility,
            self.emotion(standing),
            standing.fit,
            1.0 - if standing.tier == Tier::Secondary { self.load } else { 0.0 },
        ];
        std::array::from_fn(|at| Term { name: TERMS[at], weight: self.weights[at], value: values[at] })
    }

    /// An alert is as urgent as an overdue goal.
    fn urgency(&self, standing: &Standing) -> f64 {
        let budget = &self.rules.arbiter.budget;
        let each =
            standing.dues.each().map(|(horizon, due)| 1.0 - (due - self.now).ratio(budget.of(horizon)));
        let by_deadline = each.fold(0.0, f64::max);
        if standing.is_alert { 1.0 } else { by_deadline.clamp(0.0, 1.0) }
    }

    /// Distress favours what restores over all else, alerts aside, and people too while a relationship is
    /// strained. Good spirits favour hobbies and people.
    fn emotion(&self, Standing { appeal, is_alert, .. }: &Standing) -> f64 {
        let helps = appeal.restores || *is_alert || appeal.is_social && self.is_strained;
        let distress = if helps { self.distress } else { -self.distress };
        let cheer = if appeal.is_hobby || appeal.is_social { self.cheer } else { 0.0 };
        (0.5 + (distress + cheer) / 2.0).clamp(0.0, 1.0)
    }
}

impl<'a> Lens<'a> {
    pub fn scorer(&self) -> Scorer<'a> {
        let (weights, traits, load) = (&self.rules.arbiter.weights, &self.profile().personality, self.load());
        // A trait at either extreme makes its term weigh half as much more, or less.
        let by = |character: Score, weight: Score| weight.get() * (0.5 + character.get());
        let weights = [
            weights.priority.get(),
            by(traits.conscientiousness, weights.urgency),
            weights.signals.get(),
            by(traits.openness, weights.importance),
            by(traits.neuroticism, weights.feasibility),
            by(traits.agreeableness, weights.emotion),
            weights.personality.get(),
            weights.load.get(),
        ];
        let cheer = self.lift(Gauge::Affect(Affect::Valence)).max(0.0) * (1.0 - load);
        let distress = self.distress();
        let is_strained = distress > 0.0 && self.lift(Gauge::Drive(Drive::SocialCoherence)) > STRAINED;
        Scorer { rules: self.rules, now: self.now, weights, load, distress, is_strained, cheer }
    }

    pub fn score(&self, goal: &Goal) -> Score {
        self.scorer().score(&self.standing(goal))
    }

    pub fn standing(&self, goal: &Goal) -> Standing {
        let appeal = self.appeal(goal);
        let fading = if goal.is_dormant() { self.rules.consolidation.dormant_priority.get() } else { 1.0 };
        Standing {
            number: goal.number,
            lane: goal.lane(),
            tier: goal.tier(),
            pinned: goal.pinned_until.is_some(),
            is_exclusive: self.is_exclusive(goal) || goal.linked(Tie::ConflictsWith).next().is_some(),
            is_alert: goal.is_alert(),
            priority: (self.priority(goal).get() * fading)
                .max(if fading < 1.0 || goal.details.priority.is_some() { self.floor(goal) } else { 0.0 }),
            // Each further goal that it helps closes half of what is left.
            importance: 1.0 - 0.5_f64.powi(goal.derived.furthers.min(32) as i32),
            feasibility: goal.pursuit.feasibility(),
            fit: self.fit(goal, appeal),
            appeal,
            dues: goal.dues(),
            signal: goal.signal,
        }
    }

    pub fn priority(&self, goal: &Goal) -> Score {
        goal.details.priority.unwrap_or_else(|| {
            let table = &self.rules.arbiter.priority;
            let tagged = table.tags.iter().filter(|(tag, _)| goal.details.tags.has(tag));
            let preferred = self
                .profile()
                .priorities
                .iter()
                .filter(|(word, _)| goal.labels().iter().any(|it| it.has(word)));
            let bonuses = tagged.map(|(_, bonus)| bonus).chain(preferred.map(|(_, bonus)| bonus));
            let bonus = bonuses.map(|bonus| bonus.get()).fold(0.0, f64::max);
            let implied = table.horizon.of(goal.horizon).get() + table.origin.of(goal.origin()).get();
            Score::rounded((implied + bonus).max(self.floor(goal)))
        })
    }

    fn floor(&self, goal: &Goal) -> f64 {
        let table = &self.rules.arbiter.priority;
        let vital = goal.is_labelled(&table.floor_for);
        if vital || goal.is_alert() { table.floor.get() } else { 0.0 }
    }

    pub(in crate::mind) fn urgency_of(&self, goal: &Goal) -> f64 {
        self.scorer().urgency(&self.standing(goal))
    }

    fn appeal(&self, goal: &Goal) -> Appeal {
        let rules = &self.rules.motivation;
        Appeal {
            restores: goal.is_labelled(&rules.restorative),
            is_social: !goal.details.people.is_empty() || goal.is_labelled(&rules.social),
            is_hobby: Category::Hobby.includes(goal),
        }
    }

    /// The trait that such a goal speaks to.
    fn fit(&self, goal: &Goal, appeal: Appeal) -> f64 {
        let traits = self.profile().personality;
        match () {
            () if goal.is_alert() => traits.neuroticism.get().max(0.5),
            () if appeal.is_hobby
                || goal.origin() == Origin::Curiosity
                || goal.kind == Kind::Investigation =>
            {
                traits.openness.get()
            }
            () if appeal.is_social => traits.extraversion.get().midpoint(traits.agreeableness.get()),
            () if goal.deadline().is_some() || goal.kind == Kind::Maintenance => {
                traits.conscientiousness.get()
            }
            () => 0.5,
        }
    }
}
