//! Consolidation: what a mind does when it is left alone. It folds and unfolds detail, looks for
//! goals that are one, and takes stock of how each goal feels.
//!
//! A cycle visits every open goal, a slice in each turn, so that a large mind delays nobody. Language
//! work is asked of an advisor, whose answers come back later as inputs of their own.

pub mod advice;
pub mod appraisal;
pub mod detail;
pub mod merging;
pub mod protocol;
pub mod suggestions;
pub mod sync;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::appraisal::Feeling;
use self::detail::Resolution;
use self::merging::Merge;
use self::suggestions::Suggestion;
use self::sync::Mirror;
use super::rare::blank;
use super::refusal::Result;
use super::terms::{Actor, Id, Score, sparse};
use super::{Command, Speaker, Turn};
use crate::time::{Span, Timestamp};

/// What one slice may cost, where looking at a goal costs 1 and changing one costs `COST_OF_A_CHANGE`.
const SLICE: usize = 64;
/// Whoever asks for a cycle gets more at once, so that a small mind is done by the reply.
const SLICE_ON_REQUEST: usize = 256;
const SLICE_GAP: Span = Span::millis(5);
const COST_OF_A_CHANGE: usize = 8;
/// How soon time alone brings the next cycle. Otherwise each of many deadlines would have all goals visited.
const REST_PER_GOAL: Span = Span::millis(1000);
const LONGEST_REST: Span = Span::hours(1);

/// The section `consolidation` of the settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConsolidationRules {
    idle: Span,
    detail_within: Span,
    outline_within: Span,
    detail_steps: usize,
    outline_steps: usize,
    ask_again_after: Span,
    dormant_after: Span,
    pub dormant_priority: Score,
}

sparse! {
    /// What consolidation keeps on a goal.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Grain {
        ..
        /// The level to which it has been detailed.
        pub resolution: Resolution as "r",
        /// The level for which `goal.needs_detail` was last emitted.
        pub requested: Resolution as "q",
        /// An advisor made its steps, and so may add to them.
        pub is_advised: bool as "a",
        /// Those of its descendants that are `foldable` are out of view.
        pub folds: bool as "f",
        pub foldable: bool as "b",
        pub feeling: Feeling as "e",
        pub appraised_at: Timestamp as "t",
        pub suggestions: Vec<Suggestion> as "s",
        pub merged_from: Vec<Id> as "m",
        /// It is closed, and lives on in another goal.
        pub merge: Option<Box<Merge>> as "i",
        pub mirror: Option<Mirror> as "y",
    }
}

blank!(Grain);

impl Grain {
    pub fn weight(&self) -> usize {
        64 * (self.suggestions.len() + self.merged_from.len())
    }
}

sparse! {
    /// What consolidation keeps on a mind.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Bookmarks {
        ..
        pub pass: Option<Pass>,
        /// The number of the last goal that an advisor has compared with the others.
        pub compared: u64,
    }
}

blank!(Bookmarks);

impl Bookmarks {
    pub fn weight(&self) -> usize {
        64
    }
}

/// A cycle that is under way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pass {
    next_goal: u64,
    pub goes_on_at: Timestamp,
    /// When a goal that it has seen will want another cycle, though nothing changes.
    come_back_at: Option<Timestamp>,
}

impl Turn<'_> {
    /// Has a cycle follow once the mind has been idle. The time is not moved at every change, which
    /// would cost a write: it is checked when it comes.
    pub(super) fn stir(&mut self) {
        let (head, now) = (&mut self.mind.state.head, self.world.now);
        let soon = now + self.world.rules.consolidation.idle;
        (head.stirred_at, head.consolidate_at) =
            (now, Some(head.consolidate_at.map_or(soon, |at| at.min(soon))));
    }

    /// A cycle begins by intake's time, so it waits for any backlog.
    pub(super) fn consolidate_if_due(&mut self) {
        let (head, until) = (&mut self.mind.state.head, self.world.heard_until);
        if let Some(pass) = self.mind.state.parts.bookmarks.pass {
            if pass.goes_on_at <= self.world.now {
                self.consolidate(pass, SLICE);
            }
        } else if head.consolidate_at.take_if(|at| *at <= until).is_some() {
            match head.stirred_at + self.world.rules.consolidation.idle {
                idle_from if idle_from > until => head.consolidate_at = Some(idle_from),
                _ => self.consolidate(Pass::default(), SLICE),
            }
        }
    }

    fn consolidate(&mut self, mut pass: Pass, slice: usize) {
        let (now, changed_before, mut seen) = (self.world.now, self.changed.len(), 0);
        let next =
            |turn: &Self, from| turn.mind.state.goals().range(from..).next().map(|(number, _)| *number);
        while let Some(number) = next(self, pass.next_goal) {
            if seen + COST_OF_A_CHANGE * (self.changed.len() - changed_before + self.asks.len()) >= slice {
                self.mind.state.parts.bookmarks.edit().pass =
                    Some(Pass { goes_on_at: now + SLICE_GAP, ..pass });
                return;
            }
            self.sync_again(number);
            let come_back_at = self.resolve(number);
            self.appraise(number);
            self.rescore(number);
            let feeling_at = self.open(number).and_then(|goal| self.lens().next_feeling(goal));
            pass.come_back_at = [pass.come_back_at, come_back_at, feeling_at].into_iter().flatten().min();
            (pass.next_goal, seen) = (number + 1, seen + 1);
        }
        self.ask_to_compare();
        self.ask_to_recognize();
        if self.mind.state.parts.bookmarks.pass.is_some() {
            self.mind.state.parts.bookmarks.edit().pass = None;
        }
        let rest = REST_PER_GOAL.times(self.mind.state.goals().len() as f64).min(LONGEST_REST);
        let (head, come_back_at) =
            (&mut self.mind.state.head, pass.come_back_at.map(|at| at.max(now + rest)));
        head.consolidate_at = head.consolidate_at.into_iter().chain(come_back_at).min();
        (self.unsettled, self.vacancy) = (true, true);
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunConsolidation {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Consolidated {
    /// If not, the mind is large and the cycle goes on in the background.
    finished: bool,
    /// How many questions are on their way to an advisor. The answers take effect when they come.
    asked: usize,
}

impl Command for RunConsolidation {
    type Reply = Consolidated;
    const MAY_BE_BLOCKED: bool = true;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Consolidated> {
        // A cycle is the daemon's own doing, whoever asks for it.
        turn.speaker = Speaker::new(Actor::Arbiter, turn.world.now);
        turn.consolidate(Pass::default(), SLICE_ON_REQUEST);
        Ok(Consolidated { finished: turn.mind.state.parts.bookmarks.pass.is_none(), asked: turn.asks.len() })
    }
}
