//! How pursuing a goal feels, as pleasure, arousal and dominance.

use schemars::JsonSchema;
use serde::Serialize;

use crate::mind::goal::{Cause, Goal, GoalState, Horizon};
use crate::mind::motivation::Trigger;
use crate::mind::reading::vocabulary;
use crate::mind::terms::Score;
use crate::mind::transition::Why;
use crate::mind::{Lens, Turn};
use crate::time::Timestamp;

/// From this urgency on a goal presses, and from this priority on it frustrates to have it blocked.
const PRESSING: f64 = 0.5;
const IMPORTANT: f64 = 0.6;

vocabulary! {
    #[derive(Default)]
    pub enum Feeling {
        #[default]
        Calm = "calm",
        Pressing = "pressing",
        Frustrating = "frustrating",
        Dormant = "dormant",
        Satisfying = "satisfying",
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Appraisal {
    feeling: Feeling,
    /// Each from -1 to 1.
    pleasure: f64,
    arousal: f64,
    dominance: f64,
}

impl Goal {
    /// It was found dormant, and nothing has touched it since.
    pub fn is_dormant(&self) -> bool {
        self.grain.feeling == Feeling::Dormant && self.clock.touched_at <= self.grain.appraised_at
    }
}

impl Lens<'_> {
    fn dormant_from(&self, goal: &Goal) -> Option<Timestamp> {
        let is_free =
            goal.obstacles().all(|cause| cause == Cause::Inactivity) && !goal.derived.has_open_children;
        (is_free && goal.horizon != Horizon::Theme && goal.dues().latest().is_none())
            .then(|| goal.clock.touched_at + self.rules.consolidation.dormant_after)
    }

    /// When time alone will next change how it feels.
    pub(super) fn next_feeling(&self, goal: &Goal) -> Option<Timestamp> {
        let presses_from = goal
            .window
            .due_at()
            .map(|due| due - self.rules.arbiter.budget.of(goal.horizon).times(1.0 - PRESSING));
        presses_from.or_else(|| self.dormant_from(goal)).filter(|at| *at > self.now)
    }

    fn feeling(&self, goal: &Goal) -> Feeling {
        match goal.state {
            GoalState::Completed => Feeling::Satisfying,
            GoalState::Dropped => Feeling::Calm,
            _ if goal.pause.is_some() || goal.is_folded() => Feeling::Calm,
            // Steps that wait for each other are a plan, and the policy is nothing to chafe at.
            _ if !goal.derived.open_blockers.is_empty()
                && goal.derived.inherited.origin.is_none()
                && self.priority(goal).get() >= IMPORTANT =>
            {
                Feeling::Frustrating
            }
            _ if goal.window.due_at().is_some()
                && !goal.awaits_its_occurrence()
                && self.urgency_of(goal) >= PRESSING =>
            {
                Feeling::Pressing
            }
            _ if self.dormant_from(goal).is_some_and(|from| from <= self.now) => Feeling::Dormant,
            _ => Feeling::Calm,
        }
    }

    pub fn appraisal(&self, goal: &Goal) -> Appraisal {
        let (feeling, worth) = (self.feeling(goal), self.priority(goal).get());
        let urgency = if goal.is_open() { self.urgency_of(goal) } else { 0.0 };
        let (progress, control) = (goal.progress.get(), goal.pursuit.feasibility() - 0.5);
        let [pleasure, arousal, dominance] = match feeling {
            Feeling::Satisfying => [worth, -0.2, worth],
            Feeling::Frustrating => [-worth, worth.midpoint(urgency), -worth],
            Feeling::Dormant => [0.0, -0.5, 0.0],
            Feeling::Calm | Feeling::Pressing => {
                [worth * (progress - urgency * (1.0 - progress) / 2.0), urgency, control]
            }
        }
        .map(|it: f64| Score::rounded(it.abs()).get().copysign(it) + 0.0);
        Appraisal { feeling, pleasure, arousal, dominance }
    }
}

impl Turn<'_> {
    /// A feeling that is new goes into the goal's history, and moves the mind's affect.
    pub(super) fn appraise(&mut self, number: u64) {
        let Some(goal) = self.open(number).cloned() else { return };
        let (feeling, now) = (self.lens().feeling(&goal), self.world.now);
        if feeling == goal.grain.feeling && (feeling != Feeling::Dormant || goal.is_dormant()) {
            return;
        }
        let Appraisal { pleasure, arousal, dominance, .. } = self.lens().appraisal(&goal);
        let goal = self.regrain(goal, |grain| (grain.feeling, grain.appraised_at) = (feeling, now));
        let (trigger, cause) = match feeling {
            Feeling::Pressing => (Trigger::GoalPresses, "its deadline is near"),
            Feeling::Frustrating => (Trigger::GoalFrustrates, "it matters, and is blocked"),
            Feeling::Dormant => (
                Trigger::GoalFades,
                "it has lain untouched, so its priority falls; drop it if it is no longer wanted",
            ),
            Feeling::Calm | Feeling::Satisfying => return,
        };
        self.feel(trigger, arousal.abs());
        let reason = format!("appraised as {feeling}: {cause}");
        let evidence =
            Some(serde_json::json!({"pleasure": pleasure, "arousal": arousal, "dominance": dominance}));
        self.record(Some(goal.clone()), Goal::clone(&goal), Why { evidence, ..Why::arbiter(reason) });
    }
}
