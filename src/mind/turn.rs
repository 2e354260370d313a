//! One input's worth of work on a mind, which is kept whole or undone whole.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::consolidation::protocol::Request;
use super::event::{Event, IntentionVerb};
use super::files::{Filed, Place};
use super::goal::history::{Closure, HistoryEntry};
use super::goal::view::GoalView;
use super::goal::{Goal, Tie};
use super::hobby::Hobby;
use super::refusal::{Code, Refusal, Result, quoted};
use super::terms::{Actor, Id};
use super::transition::{Announcement, Unannounced};
use super::values::audit::AuditEntry;
use super::{GoalChange, Head, Lens, Mind, Outcome, Parts, Speaker, State, World};

pub struct Turn<'a> {
    pub(super) mind: &'a mut Mind,
    pub(super) world: World<'a>,
    pub(super) speaker: Speaker,
    head_before: Head,
    pub(super) parts_before: Parts,
    erased: bool,
    pub(super) changed: BTreeMap<u64, GoalChange>,
    /// The goals in `changed` that are closed, and so in no index.
    closed: HashMap<Id, u64>,
    /// Goals whose neighbours changed, in the order in which they are to be derived again.
    stale: (VecDeque<u64>, HashSet<u64>),
    pub(super) unannounced: BTreeMap<u64, Unannounced>,
    pub(super) announcements: Vec<Announcement>,
    pub(super) history: Vec<(u64, HistoryEntry)>,
    pub(super) closures: BTreeMap<u64, Vec<Closure>>,
    pub(super) hobbies: Vec<Arc<Hobby>>,
    pub(super) seen: Option<(Id, Id)>,
    pub(super) audited: Vec<AuditEntry>,
    pub(super) asks: Vec<Request>,
    /// `None` where a record is discarded.
    pub(super) filed: BTreeMap<Place, Option<Filed>>,
    /// The policy has changed, so the gate judges goals that have not.
    pub(super) regating: bool,
    /// The goals whose predicates are to be evaluated.
    pub(super) to_judge: BTreeSet<u64>,
    /// Something happened that the arbiter has not looked at.
    pub(super) unsettled: bool,
    /// A slot or a conflict may have come free, so the arbiter looks past its usual shortlist.
    pub(super) vacancy: bool,
}

impl<'a> Turn<'a> {
    pub(super) fn new(mind: &'a mut Mind, world: World<'a>, speaker: Speaker) -> Self {
        Self {
            head_before: mind.state.head,
            parts_before: mind.state.parts.clone(),
            erased: false,
            mind,
            world,
            speaker,
            changed: BTreeMap::new(),
            closed: HashMap::default(),
            stale: Default::default(),
            unannounced: BTreeMap::new(),
            announcements: Vec::new(),
            history: Vec::new(),
            closures: BTreeMap::new(),
            hobbies: Vec::new(),
            seen: None,
            audited: Vec::new(),
            filed: BTreeMap::new(),
            asks: Vec::new(),
            regating: false,
            to_judge: BTreeSet::new(),
            unsettled: false,
            vacancy: false,
        }
    }

    pub fn lens(&self) -> Lens<'_> {
        Lens { state: &self.mind.state, rules: self.world.rules, now: self.world.now }
    }

    /// Does something in another's name.
    pub(super) fn as_speaker<T>(&mut self, speaker: Speaker, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = std::mem::replace(&mut self.speaker, speaker);
        let result = work(self);
        self.speaker = before;
        result
    }

    pub(super) fn open(&self, number: u64) -> Option<&Arc<Goal>> {
        self.mind.state.goals().get(&number)
    }

    pub(super) fn open_by_id(&self, id: &str) -> Option<&Arc<Goal>> {
        self.open(self.mind.index.number(id)?)
    }

    /// Those that are open.
    pub(super) fn children(&self, goal: &Goal) -> impl Iterator<Item = &Arc<Goal>> {
        self.mind.index.holders(&goal.id, Tie::ChildOf).filter_map(|number| self.open(number))
    }

    /// A goal, open or closed. The id of one that was merged leads to the goal that it lives on in.
    pub(super) fn find(&self, id: &Id) -> Option<Arc<Goal>> {
        std::iter::successors(self.find_unmerged(id), |goal| self.find_unmerged(goal.merged_into()?)).last()
    }

    pub(super) fn find_unmerged(&self, id: &Id) -> Option<Arc<Goal>> {
        if let Some(open) = self.open_by_id(id) {
            return Some(open.clone());
        }
        match self.closed.get(id) {
            Some(number) => self.changed.get(number).map(|change| change.after.clone()),
            None => self.world.archive.closed_goal(self.world.archive.number(id)?).map(Arc::new),
        }
    }

    pub(super) fn require(&self, field: &str, id: &Id) -> Result<Arc<Goal>> {
        self.find(id).ok_or_else(|| no_such_goal(field, id))
    }

    pub(super) fn require_open(&self, field: &str, id: &Id) -> Result<Arc<Goal>> {
        let goal = self.require(field, id)?;
        if !goal.is_open() {
            let problem = format!("{} is {}; goal.reopen undoes that", quoted(id), goal.state);
            return Err(Code::Conflict.at(field, problem));
        }
        Ok(goal)
    }

    pub fn expect_revision(&self, id: &Id, expected: u64) -> Result<()> {
        let revision = self.require("goal_id", id)?.revision;
        if revision != expected {
            let problem = format!("{} is at revision {revision}, not {expected}", quoted(id));
            return Err(Code::Conflict.at("expected_revision", problem));
        }
        Ok(())
    }

    /// The goal as it stands once the arbiter has had its say.
    pub(super) fn settled_view(&mut self, id: &Id) -> Result<GoalView> {
        self.settle();
        Ok(self.lens().goal(&*self.require("goal_id", id)?))
    }

    /// Stores a new version of a goal, with no event and no history. Whatever callers can see goes
    /// through [`Turn::record`] instead.
    pub(super) fn put(&mut self, old: Option<Arc<Goal>>, new: Goal) -> Arc<Goal> {
        let new = Arc::new(new);
        self.mind.place(new.number, Some(&new), self.world.rules, self.world.now);
        if !new.is_open() {
            self.closed.insert(new.id.clone(), new.number);
        }
        if new.must_pause() || new.must_be_dropped() {
            self.mark_stale(new.number);
        }
        let needs = |goal: &Goal| (goal.window, goal.details.resources.clone(), goal.details.tags.clone());
        self.vacancy |= old
            .as_ref()
            .is_some_and(|old| old.is_active() && self.lens().is_exclusive(old) && needs(old) != needs(&new));
        self.disturb_neighbours(old.as_deref(), &new);
        let first = GoalChange { before: old, after: new.clone() };
        self.changed.entry(new.number).or_insert(first).after = new.clone();
        self.unsettled = true;
        new
    }

    pub(super) fn mark_stale(&mut self, number: u64) {
        if self.stale.1.insert(number) {
            self.stale.0.push_back(number);
        }
    }

    pub(super) fn next_stale(&mut self) -> Option<u64> {
        let number = self.stale.0.pop_front()?;
        self.stale.1.remove(&number);
        Some(number)
    }

    /// Tells of a percept that the stream delivered and that could not take effect.
    pub fn reject(&mut self, refusal: Refusal, stream_seq: u64) {
        if let Some(verdict) = refusal.policy.as_ref().filter(|_| refusal.code == Code::BlockedByPolicy) {
            self.audit_block(verdict, None);
        }
        let Refusal { code, message, field, .. } = refusal;
        self.announcements.push(Announcement::Ready(Event::Rejected {
            error: message,
            code,
            field,
            stream_seq,
        }));
    }

    /// Leaves an empty mind, whose events begin again in a higher epoch. This cannot be undone, so it
    /// must be all that a turn does.
    pub(super) fn erase(&mut self) {
        let old = self.mind.state.head;
        let mut state = State::new(self.mind.state.user.clone(), old.epoch.max(self.world.epoch) + 1);
        state.head.erased_through = old.erased_through.max(Some(self.world.stamp));
        state.head.version = old.version;
        *self.mind = Mind::new(state, self.world.rules, self.world.now);
        (self.parts_before, self.erased) = (Parts::default(), true);
        self.announcements.push(Announcement::Intention(
            IntentionVerb::Reset,
            None,
            "the user was erased".into(),
        ));
    }

    pub(super) fn finish(mut self) -> Outcome {
        self.settle();
        self.react();
        self.announce_verdicts();
        self.count();
        let parts = &self.mind.state.parts;
        let parts = (!parts.is(&self.parts_before)).then(|| (self.parts_before.clone(), parts.clone()));
        if let Some((_, parts)) = &parts {
            self.mind.parts_weight = parts.weight();
        }
        let touched =
            !self.changed.is_empty() || !self.hobbies.is_empty() || !self.filed.is_empty() || parts.is_some();
        if touched && self.speaker.actor != Actor::Arbiter && !self.erased {
            self.stir();
        }
        let touched = touched || !self.asks.is_empty();
        if !self.changed.is_empty() {
            self.mind.state.head.policy = self.world.rules.policy.fingerprint;
        }
        if touched || self.vacancy || self.mind.state.head != self.head_before {
            self.mind.state.head.wake_at = self.next_wake();
            let neglect = self.mind.index.next_check().map(|(at, _)| at);
            let (head, parts) = (&mut self.mind.state.head, &self.mind.state.parts);
            let cycle = head.consolidate_at.filter(|_| parts.bookmarks.pass.is_none());
            head.check_at = [neglect, cycle, parts.expectations.next_close()].into_iter().flatten().min();
        }
        let (state, epoch) = (&mut self.mind.state, self.world.epoch);
        // In any epoch but the first, a user's events begin with a reset.
        let is_first = state.head.seq == 0 && !self.announcements.is_empty() && !self.erased;
        if state.head.missed(epoch) || epoch > 1 && is_first {
            let reason = "earlier events may be missing from the stream: list the intentions again";
            self.announcements.insert(0, Announcement::Intention(IntentionVerb::Reset, None, reason.into()));
            state.head.seq = 0;
        }
        state.head.seq += self.announcements.len() as u64;
        if touched || !self.announcements.is_empty() || state.head != self.head_before {
            state.head.epoch = state.head.epoch.max(epoch);
            state.head.version += 1;
        }
        state.hobbies.extend(self.hobbies.iter().map(|it| (it.hobby_id.clone(), it.clone())));
        let lens = Lens { state, rules: self.world.rules, now: self.world.now };
        Outcome {
            head_before: self.head_before,
            head: state.head,
            erased: self.erased,
            ephemeral: false,
            parts,
            audited: self.audited,
            discarded: self.filed.iter().filter(|(_, it)| it.is_none()).map(|(place, _)| *place).collect(),
            filed: self.filed.into_values().flatten().collect(),
            asks: self.asks,
            goals: self.changed.into_values().collect(),
            hobbies: self.hobbies,
            history: self.history,
            closures: self.closures.into_iter().collect(),
            seen: self.seen,
            events: self.announcements.into_iter().map(|it| it.into_event(lens)).collect(),
        }
    }

    /// Does some work, or if it is refused none of it, and keeps what the turn did before.
    pub(super) fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (head, parts) = (self.mind.state.head, self.mind.state.parts.clone());
        let maps = (
            self.changed.clone(),
            self.closed.clone(),
            self.unannounced.clone(),
            self.closures.clone(),
            self.filed.clone(),
        );
        let pending = (self.stale.clone(), self.to_judge.clone());
        let lengths = [
            self.announcements.len(),
            self.history.len(),
            self.audited.len(),
            self.hobbies.len(),
            self.asks.len(),
        ];
        let result = work(self);
        if result.is_err() {
            (self.mind.state.head, self.mind.state.parts) = (head, parts);
            for (number, change) in std::mem::take(&mut self.changed) {
                let was = maps.0.get(&number).map(|it| &it.after).or(change.before.as_ref());
                self.mind.place(number, was, self.world.rules, self.world.now);
            }
            (self.changed, self.closed, self.unannounced, self.closures, self.filed) = maps;
            (self.stale, self.to_judge) = pending;
            self.announcements.truncate(lengths[0]);
            self.history.truncate(lengths[1]);
            self.audited.truncate(lengths[2]);
            self.hobbies.truncate(lengths[3]);
            self.asks.truncate(lengths[4]);
        }
        result
    }

    /// Puts the mind back as it was, and begins afresh.
    pub(super) fn undo(self) -> Self {
        (self.mind.state.head, self.mind.state.parts) = (self.head_before, self.parts_before);
        for (number, change) in self.changed {
            self.mind.place(number, change.before.as_ref(), self.world.rules, self.world.now);
        }
        Self::new(self.mind, self.world, self.speaker)
    }
}

pub fn no_such_goal(field: &str, id: &str) -> Refusal {
    Code::NotFound.at(field, format_args!("this user has no goal {}", quoted(id)))
}
