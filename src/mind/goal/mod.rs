//! A goal as the mind keeps it. What callers see of one is in [`view`].

pub(super) mod chains;
pub mod clock;
pub mod commands;
mod cycles;
pub mod dues;
pub mod edit;
pub mod find;
pub mod formation;
pub mod graph;
pub mod history;
mod inheritance;
mod lifecycle;
pub mod links;
pub mod queries;
mod reinforcement;
pub mod services;
pub mod update;
pub mod view;

use serde::{Deserialize, Serialize};

use self::clock::Clock;
use self::dues::Dues;
use self::history::Noted;
use super::consolidation::Grain;
use super::labels::Labels;
use super::percept::PerceptType;
use super::pursuit::Pursuit;
use super::rare::{Rare, blank};
use super::reading::vocabulary;
use super::terms::{Actor, Fading, Id, Object, Score, Text, sparse};
use super::title::Title;
use super::values::consent::Edition;
use super::values::gate::Gate;
use crate::time::Timestamp;

vocabulary! {
    /// How far a goal reaches.
    pub enum Horizon {
        Theme = "theme",
        Project = "project",
        Task = "task",
    }
}

vocabulary! {
    /// Whose wish a goal is.
    pub enum Origin {
        User = "user",
        AgentSelf = "agent_self" | "hobby",
        Curiosity = "curiosity",
        SystemMaintenance = "system_maintenance" | "maintenance",
    }
}

vocabulary! {
    pub enum Kind {
        Task = "task",
        Investigation = "investigation",
        Question = "question",
        Maintenance = "maintenance",
    }
}

vocabulary! {
    pub enum GoalState {
        Proposed = "proposed",
        Active = "active",
        Paused = "paused",
        Completed = "completed",
        Dropped = "dropped",
    }
}

vocabulary! {
    /// Why an open goal is not an intention. Where several hold, the first here counts.
    pub enum Cause {
        /// Someone paused it.
        Caller = "caller",
        /// A blocker was dropped, or it is failing or neglected, and the user must decide whether to go on.
        Review = "review",
        /// A parent is paused, waits for review or is held by the policy.
        Parent = "parent",
        /// A rule blocks it.
        Policy = "policy",
        /// It needs the user's consent.
        Consent = "consent",
        /// It has an open blocker, or a parent has.
        Blocker = "blocker",
        /// It is a task, or an occurrence, whose time has not come.
        Schedule = "schedule",
        /// It is detail of a goal whose deadline has receded.
        Folded = "folded",
        /// It stalled, and nothing has touched it since.
        Inactivity = "inactivity",
        /// It is a pattern that has not been seen often enough.
        Sightings = "sightings",
        /// It is the agent's own, and these are the user's quiet hours.
        QuietHours = "quiet_hours",
        /// Stronger goals hold the slots, or one that it conflicts with is active.
        Arbiter = "arbiter",
    }
}

vocabulary! {
    /// How the goal that holds a link relates to the other one.
    pub enum Tie {
        ChildOf = "child_of",
        Requires = "requires",
        Enables = "enables",
        ContributesTo = "contributes_to",
        ConflictsWith = "conflicts_with",
    }
}

/// A link is held by one end only, the dependent one, so that a goal with thousands of children
/// stays a small record. The mind indexes the other direction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub tie: Tie,
    pub goal: Id,
}

sparse! {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct Goal {
        pub id: Id as "i",
        /// Counts a mind's goals in the order they were made.
        pub number: u64 as "n",
        pub revision: u64 as "r",
        pub title: Title as "t",
        pub horizon: Horizon as "h",
        pub kind: Kind as "k",
        pub state: GoalState as "s",
        /// The origin it has without its parents. This is `user` only if the user made it.
        pub own_origin: Origin as "o",
        pub created_by: Actor as "cb",
        pub created_at: Timestamp as "ca",
        pub updated_at: Timestamp as "ua",
        pub state_changed_at: Timestamp as "sa",
        ..
        pub details: Details as "d",
        pub window: Window as "w",
        pub progress: Score as "p",
        pub links: Vec<Link> as "l",
        pub derived: Rare<Derived> as "dv",
        pub gate: Rare<Gate> as "g",
        pub pursuit: Rare<Pursuit> as "u",
        pub grain: Rare<Grain> as "gr",
        pub clock: Clock as "c",
        pub noted: Noted as "nt",
        pub reference: Option<Text> as "rf",
        pub trigger_summary: Option<Text> as "ts",
        pub last_percept: Option<PerceptRef> as "lp",
        pub stats: Stats as "st",
        pub signal: Fading as "sg",
        pub alert_until: Option<Timestamp> as "au",
        /// Until then no other goal takes its slot.
        pub pinned_until: Option<Timestamp> as "pu",
        pub sightings_needed: u32 as "sn",
        pub pause: Option<Pause> as "pa",
        /// The dropped blockers for which it awaits the user's review.
        pub review: Vec<Id> as "rv",
        /// When anyone, and when the user, last decided about it. Older percepts are late.
        pub decided_at: Timestamp as "da",
        pub user_decided_at: Timestamp as "ud",
        pub children_completed: u64 as "cc",
        /// The descendants that were dropped because it closed, and that come back if it reopens.
        pub closed_with: Vec<Id> as "cw",
    }
}

sparse! {
    /// What the maker of a goal says about it, besides its title and times.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Details {
        ..
        pub description: Option<Text> as "d",
        pub priority: Option<Score> as "p",
        pub tags: Labels as "t",
        pub life_areas: Labels as "l",
        pub people: Labels as "w",
        pub resources: Labels as "r",
        pub attributes: Option<Object> as "a",
        pub execution_context: Option<Object> as "x",
        pub hobby_id: Option<Id> as "h",
    }
}

sparse! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Window {
        ..
        pub start: Option<Timestamp>,
        pub end: Option<Timestamp>,
        /// It had ended before it arrived, so it tells tasks apart but sets no deadline.
        pub was_over: bool,
    }
}

impl Window {
    pub fn due_at(self) -> Option<Timestamp> {
        self.end.filter(|_| !self.was_over)
    }

    pub fn is_disjoint_from(self, other: Self) -> bool {
        let before = |a: Self, b: Self| a.end.zip(b.start).is_some_and(|(end, start)| end <= start);
        (self.start, self.end) != (other.start, other.end) && (before(self, other) || before(other, self))
    }
}

sparse! {
    /// What follows from a goal's neighbours and from the time. Keeping it on the goal makes its
    /// score, and whether it may be adopted, a matter of that one record.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Derived {
        ..
        pub inherited: Heritage,
        pub open_blockers: Vec<Id>,
        /// How many open goals it blocks, enables or contributes to.
        pub furthers: u64,
        pub not_started: bool,
        pub overdue: bool,
        pub has_open_children: bool,
        /// The deadlines of what it or an ancestor blocks.
        pub pressed_by: Dues,
    }
}

blank!(Derived);

sparse! {
    /// What a parent passes to its children.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Heritage {
        ..
        pub origin: Option<Origin>,
        pub obstacle: Option<Cause>,
        pub paused_by_user: bool,
        pub life_areas: Labels,
        pub due_at: Option<Timestamp>,
        pub alert: bool,
        /// Its foldable children are out of view.
        pub folds: bool,
        /// The ancestors that the user has answered for.
        pub lineage: Vec<Edition>,
        pub pressed_by: Dues,
    }
}

sparse! {
    /// A caller's pause.
    #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
    pub struct Pause {
        pub by: Actor,
        ..
        pub until: Option<Timestamp>,
    }
}

sparse! {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    pub struct PerceptRef {
        pub id: Id as "i",
        pub percept_type: PerceptType as "t",
        pub source: Id as "s",
        ..
    }
}

sparse! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Stats {
        ..
        pub times_activated: u64 as "a",
        pub times_paused: u64 as "p",
        pub times_reinforced: u64 as "r",
    }
}

impl GoalState {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Completed | Self::Dropped)
    }
}

impl Goal {
    pub fn is_open(&self) -> bool {
        self.state.is_open()
    }

    pub fn is_active(&self) -> bool {
        self.state == GoalState::Active
    }

    pub fn made_by_user(&self) -> bool {
        self.own_origin == Origin::User
    }

    /// A child takes its parent's origin, unless the user made it.
    pub fn origin(&self) -> Origin {
        self.derived.inherited.origin.filter(|_| !self.made_by_user()).unwrap_or(self.own_origin)
    }

    pub fn is_alert(&self) -> bool {
        self.alert_until.is_some() || self.derived.inherited.alert
    }

    pub fn life_areas(&self) -> Labels {
        self.details.life_areas.with(&self.gate.life_areas).with(&self.derived.inherited.life_areas)
    }

    /// Its tags, and its life areas from each source.
    pub fn labels(&self) -> [&Labels; 4] {
        let Details { tags, life_areas, .. } = &self.details;
        [tags, life_areas, &self.gate.life_areas, &self.derived.inherited.life_areas]
    }

    /// Whether it has any of these tags or life areas.
    pub fn is_labelled(&self, words: &Labels) -> bool {
        self.labels().into_iter().any(|labels| words.meet(labels))
    }

    /// Its own deadline or an ancestor's, whichever comes first.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.window.due_at().into_iter().chain(self.derived.inherited.due_at).min()
    }

    pub fn linked(&self, tie: Tie) -> impl Iterator<Item = &Id> {
        self.links.iter().filter(move |link| link.tie == tie).map(|link| &link.goal)
    }

    /// All that keeps it from competing for a slot, with what counts most first.
    pub fn obstacles(&self) -> impl Iterator<Item = Cause> + use<> {
        let own = [
            (self.pause.is_some(), Cause::Caller),
            (self.awaits_review(), Cause::Review),
            (!self.derived.open_blockers.is_empty(), Cause::Blocker),
            (self.derived.not_started, Cause::Schedule),
            (self.is_folded(), Cause::Folded),
            (self.clock.inactive, Cause::Inactivity),
            (self.sightings_needed > 0, Cause::Sightings),
        ];
        let own = own.into_iter().filter_map(|(holds, cause)| holds.then_some(cause));
        let all = own.chain(self.held_by_policy()).chain(self.derived.inherited.obstacle);
        let mut bits = all.fold(0_u32, |bits, cause| bits | 1 << cause as u32);
        std::iter::from_fn(move || {
            let first = Cause::ALL.get(bits.trailing_zeros() as usize).copied();
            bits &= bits.wrapping_sub(1);
            first
        })
    }

    /// Whether a blocker or the policy stands in its way.
    pub fn is_barred(&self) -> bool {
        self.obstacles().any(|cause| matches!(cause, Cause::Blocker | Cause::Policy | Cause::Consent))
    }

    pub fn obstacle(&self) -> Option<Cause> {
        self.obstacles().next()
    }

    /// When something about it next begins or ends by itself.
    pub fn timer(&self) -> Option<Timestamp> {
        let start = self.window.start.filter(|_| self.derived.not_started);
        let due = self.window.due_at().filter(|_| !self.derived.overdue);
        let pause_end = self.pause.and_then(|pause| pause.until);
        let lease_end = self.pursuit.claim.as_ref().map(|claim| claim.until);
        let occurrence = self.pursuit.series.as_ref().and_then(|series| series.next);
        [start, due, pause_end, lease_end, occurrence, self.alert_until, self.pinned_until]
            .into_iter()
            .flatten()
            .min()
    }

    /// Roughly the bytes of the text that it holds.
    pub fn weight(&self) -> usize {
        let Details { description, tags, life_areas, attributes, execution_context, .. } = &self.details;
        let texts = [description, &self.trigger_summary, &self.reference].into_iter().flatten();
        let labels = [
            tags,
            life_areas,
            &self.details.people,
            &self.details.resources,
            &self.derived.inherited.life_areas,
        ];
        let objects = [attributes, execution_context].into_iter().flatten();
        self.title.len()
            + self.gate.weight()
            + self.grain.weight()
            + self.pursuit.weight()
            + texts.chain(labels.into_iter().flat_map(|l| l.iter())).map(|t| t.len() + 8).sum::<usize>()
            + self.links.iter().map(|link| link.goal.len() + 32).sum::<usize>()
            + objects.map(|object| object_weight(object)).sum::<usize>()
    }
}

pub fn object_weight(object: &serde_json::Map<String, serde_json::Value>) -> usize {
    fn weight(value: &serde_json::Value) -> usize {
        32 + match value {
            serde_json::Value::String(text) => text.len(),
            serde_json::Value::Array(items) => items.iter().map(weight).sum(),
            serde_json::Value::Object(object) => object_weight(object),
            _ => 0,
        }
    }
    // A map allocates room for eleven entries at once.
    600 + object.iter().map(|(key, value)| key.len() + weight(value)).sum::<usize>()
}
