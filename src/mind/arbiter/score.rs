//! How much a goal deserves attention now.

use crate::mind::Lens;
use crate::mind::arbiter::Tier;
use crate::mind::goal::Goal;
use crate::mind::terms::Score;

/// One named part of a score.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub name: &'static str,
    pub weight: f64,
    /// From 0 to 1.
    pub value: f64,
}

impl Lens<'_> {
    /// The weighted mean of the goal's terms.
    pub fn score(&self, goal: &Goal) -> Score {
        let (sum, weights) = self
            .terms(goal)
            .iter()
            .fold((0.0, 0.0), |(sum, weights), term| (sum + term.weight * term.value, weights + term.weight));
        Score::rounded(sum / f64::max(weights, f64::MIN_POSITIVE))
    }

    pub fn terms(&self, goal: &Goal) -> [Term; 5] {
        let weights = &self.rules.arbiter.weights;
        let term = |name, weight: Score, value| Term { name, weight: weight.get(), value };
        let load = if goal.tier() == Tier::Secondary { self.load() } else { 0.0 };
        [
            term("priority", weights.priority, self.priority(goal).get().max(self.floor(goal))),
            term("urgency", weights.urgency, self.urgency(goal)),
            term("signals", weights.signals, goal.signal.level(self.now, self.rules.percepts.half_life)),
            // Each further goal that it helps closes half of what is left.
            term("importance", weights.importance, 1.0 - 0.5_f64.powi(goal.derived.furthers.min(32) as i32)),
            term("load", weights.load, 1.0 - load),
        ]
    }

    pub fn priority(&self, goal: &Goal) -> Score {
        goal.details.priority.unwrap_or_else(|| {
            let table = &self.rules.arbiter.priority;
            let tagged = table.tags.iter().filter(|(tag, _)| goal.details.tags.has(tag));
            let bonus = tagged.map(|(_, bonus)| bonus.get()).fold(0.0, f64::max);
            let implied = table.horizon.of(goal.horizon).get() + table.origin.of(goal.origin()).get();
            Score::rounded((implied + bonus).max(self.floor(goal)))
        })
    }

    fn floor(&self, goal: &Goal) -> f64 {
        let table = &self.rules.arbiter.priority;
        let labels = [&goal.details.tags, &goal.details.life_areas, &goal.derived.inherited.life_areas];
        let vital = table.floor_for.iter().any(|word| labels.iter().any(|labels| labels.has(word)));
        if vital || goal.is_alert() { table.floor.get() } else { 0.0 }
    }

    /// An alert is as urgent as an overdue goal.
    fn urgency(&self, goal: &Goal) -> f64 {
        let budget = self.rules.arbiter.budget.of(goal.horizon);
        let by_deadline = goal.deadline().map_or(0.0, |due| 1.0 - (due - self.now).ratio(budget));
        if goal.is_alert() { 1.0 } else { by_deadline.clamp(0.0, 1.0) }
    }

    pub(super) fn load(&self) -> f64 {
        self.state.head.load.level(self.now, self.rules.percepts.load_half_life)
    }
}
