//! The domain. One [`Mind`] holds one user's goals.
//!
//! Nothing here does I/O, reads a clock or draws a random number: [`Mind::apply`] is given its
//! [`World`] and returns an [`Outcome`], which the caller stores and publishes.

pub mod arbiter;
pub mod attention;
pub mod briefing;
pub mod consolidation;
pub mod event;
pub mod files;
pub mod goal;
pub mod hobby;
mod index;
mod invariants;
pub mod labels;
pub mod limits;
pub mod metrics;
pub mod motivation;
pub mod page;
pub mod percept;
pub mod prediction;
pub mod pursuit;
pub mod rare;
pub mod reading;
pub mod refusal;
pub mod rules;
mod speaker;
mod state;
pub mod terms;
pub mod title;
mod transition;
mod turn;
pub mod user;
pub mod values;
pub mod warm;

use std::ops::ControlFlow;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::arbiter::Queues;
use self::consolidation::protocol::Request;
use self::event::Event;
use self::files::{Filed, Place};
use self::goal::Goal;
use self::goal::chains::Chains;
use self::goal::history::{Closure, HistoryEntry};
use self::hobby::Hobby;
use self::index::Index;
use self::refusal::{Code, Result};
use self::rules::Rules;
pub use self::speaker::Speaker;
pub use self::state::{Head, PartWriter, Parts, State, Update};
use self::terms::{Actor, Id};
pub use self::turn::Turn;
use self::values::audit::AuditEntry;
use crate::time::Timestamp;

/// Everything outside a mind that one input may depend on.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub rules: &'a Rules,
    pub archive: &'a dyn Archive,
    /// Never goes back from one input to the next.
    pub now: Timestamp,
    /// When the input reached the broker. Windows and lateness are judged by this.
    pub received: Timestamp,
    /// The broker's stamp on the percept, in nanoseconds. For an erasure it is that of the last percept before it.
    pub stamp: i64,
    /// Every percept that the broker received up to this time has taken effect.
    pub heard_until: Timestamp,
    pub epoch: u64,
    /// Random, for making goal ids.
    pub seed: u128,
}

/// The part of one mind that stays on disk. Reading cannot fail here: if the disk does, the
/// archive answers with nothing, and its owner discards the outcome.
pub trait Archive {
    /// The number of a goal, open or closed.
    fn number(&self, id: &Id) -> Option<u64>;
    /// Visits the numbers of the goals whose ids start so, in the order of their ids.
    fn numbers(&self, prefix: &str, visit: &mut dyn FnMut(u64) -> ControlFlow<()>);
    fn closed_goal(&self, number: u64) -> Option<Goal>;
    /// Visits closed goals in the order they were made, from the number `from` on.
    fn closed_goals(&self, from: u64, visit: &mut dyn FnMut(Goal) -> ControlFlow<()>);
    /// Visits a goal's history from the revision `from` on.
    fn history(&self, goal: u64, from: u64, visit: &mut dyn FnMut(HistoryEntry) -> ControlFlow<()>);
    /// Visits the audit log from the entry `from` on.
    fn audit(&self, from: u64, visit: &mut dyn FnMut(AuditEntry) -> ControlFlow<()>);
    fn closures(&self, title_key: u64) -> Vec<Closure>;
    fn file(&self, place: Place) -> Option<Filed>;
    /// Visits what is on file, from this place on.
    fn files(&self, from: Place, visit: &mut dyn FnMut(Filed) -> ControlFlow<()>);
    fn has_seen(&self, source: &Id, percept_id: &Id) -> bool;
}

/// All that one input changed.
#[derive(Debug, Default)]
pub struct Outcome {
    pub head_before: Head,
    /// Also holds the next wake time.
    pub head: Head,
    /// All that was stored of the user goes first, and their messages leave the streams.
    pub erased: bool,
    /// The percept must leave its stream.
    pub ephemeral: bool,
    /// Before and after, if any changed.
    pub parts: Option<(Parts, Parts)>,
    pub audited: Vec<AuditEntry>,
    pub filed: Vec<Filed>,
    /// The places of the records that are no longer kept.
    pub discarded: Vec<Place>,
    pub goals: Vec<GoalChange>,
    pub hobbies: Vec<Arc<Hobby>>,
    /// By goal number.
    pub history: Vec<(u64, HistoryEntry)>,
    /// By title key. Each list replaces the stored one.
    pub closures: Vec<(u64, Vec<Closure>)>,
    /// The source and id of a percept that took effect.
    pub seen: Option<(Id, Id)>,
    /// The last of them has the `userseq` in `head`.
    pub events: Vec<Event>,
    /// For an advisor. They are not stored: a question that is lost is asked again, or does not matter.
    pub asks: Vec<Request>,
}

impl Outcome {
    pub fn changed_anything(&self) -> bool {
        self.head != self.head_before
    }

    /// Each with its `userseq`.
    pub fn numbered_events(&self) -> impl Iterator<Item = (u64, &Event)> {
        (self.head.seq + 1 - self.events.len() as u64..).zip(&self.events)
    }
}

#[derive(Clone, Debug)]
pub struct GoalChange {
    pub before: Option<Arc<Goal>>,
    pub after: Arc<Goal>,
}

/// A request that may change a mind.
pub trait Command: DeserializeOwned + JsonSchema + Send + 'static {
    type Reply: Serialize + JsonSchema;

    /// It states the user's values. So it may name an ephemeral area, and leave goals blocked.
    const ABOUT_POLICY: bool = false;
    /// It reports a blocked goal in its reply, where other commands are refused.
    const MAY_BE_BLOCKED: bool = Self::ABOUT_POLICY;
    /// It needs [`World::stamp`].
    const ERASES: bool = false;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Self::Reply>;

    /// The goal whose revision `expected_revision` means.
    fn target(&self) -> Option<&Id> {
        None
    }

    /// The id that its events name as their cause, if not the request's.
    fn cause(&self) -> Option<&Id> {
        None
    }
}

/// A request that changes nothing.
pub trait Query: Clone + DeserializeOwned + JsonSchema + Send + 'static {
    type Reply: Serialize + JsonSchema;

    /// It looks only at the intentions, so it takes microseconds and needs no archive.
    const QUICK: bool = false;

    fn answer(self, scope: &Scope<'_>) -> Result<Self::Reply>;
}

/// What a query may look at.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub lens: Lens<'a>,
    pub archive: &'a dyn Archive,
    /// How many bytes a reply may have.
    pub room: usize,
}

/// A mind's state at one instant, which is all that it takes to score or show a goal.
#[derive(Clone, Copy)]
pub struct Lens<'a> {
    pub state: &'a State,
    pub rules: &'a Rules,
    pub now: Timestamp,
}

#[derive(Debug)]
pub struct Mind {
    state: State,
    index: Index,
    queues: Queues,
    chains: Chains,
    parts_weight: usize,
}

impl Mind {
    pub fn new(state: State, rules: &Rules, now: Timestamp) -> Self {
        let (mut index, mut queues) = (Index::default(), Queues::default());
        let lens = Lens { state: &state, rules, now };
        for (number, goal) in state.goals() {
            index.update(None, Some(goal));
            queues.update(*number, Some(goal), lens);
        }
        Self { parts_weight: state.parts.weight(), state, index, queues, chains: Chains::default() }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// Roughly the bytes of memory that it takes.
    pub fn weight(&self) -> usize {
        2048 + self.parts_weight + self.index.weight() + self.state.hobbies.len() * 512
    }

    /// Lets time pass, if anything is due. This comes before any other input.
    pub fn wake(&mut self, world: World<'_>) -> Option<Outcome> {
        let head = self.state.head;
        let is_due = head.wake_at.is_some_and(|at| at <= world.now)
            || head.check_at.is_some_and(|at| at <= world.heard_until)
            || head.missed(world.epoch)
            || head.is_unjudged_by(world.rules.policy.fingerprint);
        let speaker = Speaker::new(Actor::Arbiter, world.now);
        is_due.then(|| self.apply(world, speaker, Turn::catch_up).1)
    }

    /// Does `work` for `speaker`, then lets the arbiter settle. If the work is refused, all that it
    /// did is undone, but a block is audited and missing consent is asked for.
    pub fn apply<'a, T>(
        &'a mut self,
        world: World<'a>,
        speaker: Speaker,
        work: impl FnOnce(&mut Turn<'a>) -> Result<T>,
    ) -> (Result<T>, Outcome) {
        let mut turn = Turn::new(self, world, speaker);
        let result = work(&mut turn);
        if let Err(refusal) = &result {
            turn = turn.undo();
            match (refusal.code, &refusal.policy) {
                (Code::BlockedByPolicy, Some(verdict)) => turn.audit_block(verdict, None),
                (Code::NeedsConsent, Some(verdict)) => turn.ask_for_addition(verdict),
                _ => {}
            }
        }
        let outcome = turn.finish();
        (result, outcome)
    }

    /// The one place where the set of open goals changes.
    fn place(&mut self, number: u64, goal: Option<&Arc<Goal>>, rules: &Rules, now: Timestamp) {
        let old = self.state.place(number, goal);
        let new = goal.map(Arc::as_ref).filter(|goal| goal.is_open());
        self.index.update(old.as_deref(), new);
        self.forget_chains(old.as_deref(), new);
        self.queues.update(number, new, Lens { state: &self.state, rules, now });
    }
}
