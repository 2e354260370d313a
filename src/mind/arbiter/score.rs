//! How much a goal deserves attention now.

use crate::mind::Lens;
use crate::mind::arbiter::{Lane, Tier};
use crate::mind::goal::dues::Dues;
use crate::mind::goal::queries::Category;
use crate::mind::goal::{Goal, Kind, Origin, Tie};
use crate::mind::motivation::{Affect, Drive, Gauge};
use crate::mind::terms::{Fading, Score};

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

impl Lens<'_> {
    pub fn score(&self, goal: &Goal) -> Score {
        self.score_of(&self.standing(goal))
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

    /// The weighted mean of the terms.
    pub fn score_of(&self, standing: &Standing) -> Score {
        let (sum, weights) = self
            .terms(standing)
            .iter()
            .fold((0.0, 0.0), |(sum, weights), term| (sum + term.weight * term.value, weights + term.weight));
        Score::rounded(sum / f64::max(weights, f64::MIN_POSITIVE))
    }

    pub fn terms(&self, standing: &Standing) -> [Term; 8] {
        let weights = &self.rules.arbiter.weights;
        let term = |name, weight: Score, value| Term { name, weight: weight.get(), value };
        // A trait at either extreme makes its term weigh half as much more, or less.
        let traits = &self.profile().personality;
        let by =
            |character: Score, term: Term| Term { weight: term.weight * (0.5 + character.get()), ..term };
        let load = if standing.tier == Tier::Secondary { self.load() } else { 0.0 };
        [
            term("priority", weights.priority, standing.priority),
            by(traits.conscientiousness, term("urgency", weights.urgency, self.urgency(standing))),
            term("signals", weights.signals, standing.signal.level(self.now, self.rules.percepts.half_life)),
            by(traits.openness, term("importance", weights.importance, standing.importance)),
            by(traits.neuroticism, term("feasibility", weights.feasibility, standing.feasibility)),
            by(traits.agreeableness, term("emotion", weights.emotion, self.emotion(standing))),
            term("personality", weights.personality, standing.fit),
            term("load", weights.load, 1.0 - load),
        ]
    }

    pub fn priority(&self, goal: &Goal) -> Score {
        goal.details.priority.unwrap_or_else(|| {
            let table = &self.rules.arbiter.priority;
            let tagged = table.tags.iter().filter(|(tag, _)| goal.details.tags.has(tag));
            let preferred = self.profile().priorities.iter().filter(|(word, _)| goal.is_labelled(word));
            let bonuses = tagged.map(|(_, bonus)| bonus).chain(preferred.map(|(_, bonus)| bonus));
            let bonus = bonuses.map(|bonus| bonus.get()).fold(0.0, f64::max);
            let implied = table.horizon.of(goal.horizon).get() + table.origin.of(goal.origin()).get();
            Score::rounded((implied + bonus).max(self.floor(goal)))
        })
    }

    fn floor(&self, goal: &Goal) -> f64 {
        let table = &self.rules.arbiter.priority;
        let vital = table.floor_for.iter().any(|word| goal.is_labelled(word));
        if vital || goal.is_alert() { table.floor.get() } else { 0.0 }
    }

    /// An alert is as urgent as an overdue goal.
    fn urgency(&self, standing: &Standing) -> f64 {
        let budget = &self.rules.arbiter.budget;
        let each =
            standing.dues.each().map(|(horizon, due)| 1.0 - (due - self.now).ratio(budget.of(horizon)));
        let by_deadline = each.fold(0.0, f64::max);
        if standing.is_alert { 1.0 } else { by_deadline.clamp(0.0, 1.0) }
    }

    pub(in crate::mind) fn urgency_of(&self, goal: &Goal) -> f64 {
        self.urgency(&self.standing(goal))
    }

    fn appeal(&self, goal: &Goal) -> Appeal {
        let (rules, has) =
            (&self.rules.motivation, |words: &[String]| words.iter().any(|word| goal.is_labelled(word)));
        Appeal {
            restores: has(&rules.restorative),
            is_social: !goal.details.people.is_empty() || has(&rules.social),
            is_hobby: Category::Hobby.includes(goal),
        }
    }

    /// Distress favours what restores over all else, alerts aside, and people too while a relationship is
    /// strained. Good spirits favour hobbies and people.
    fn emotion(&self, Standing { appeal, is_alert, .. }: &Standing) -> f64 {
        let repairs = || appeal.is_social && self.lift(Gauge::Drive(Drive::SocialCoherence)) > STRAINED;
        let distress = self.distress();
        let distress =
            if distress == 0.0 || appeal.restores || *is_alert || repairs() { distress } else { -distress };
        let cheer = match appeal.is_hobby || appeal.is_social {
            true => self.lift(Gauge::Affect(Affect::Valence)).max(0.0) * (1.0 - self.load()),
            false => 0.0,
        };
        (0.5 + (distress + cheer) / 2.0).clamp(0.0, 1.0)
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
