//! The arbiter picks the few goals worth pursuing, and one of them as the focus.

mod conflicts;
pub mod explain;
pub mod intentions;
mod queues;
mod score;
mod seating;
mod timers;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) use self::queues::Queues;
use self::score::Scorer;
use self::seating::{Crowding, Seat, Seats};
use super::Turn;
use super::event::IntentionVerb;
use super::goal::{Goal, GoalState, Horizon, Origin, Tie};
use super::reading::vocabulary;
use super::refusal::{Code, Result, quoted};
use super::terms::Score;
use super::transition::{Announcement, Why};

/// How many waiting goals of each lane and tier are scored afresh after a change.
const SHORTLIST: usize = 2;

/// How far down a queue of goals with conflicts the arbiter looks, unless something came free.
const LOOKAHEAD: usize = 16;

vocabulary! {
    /// A goal never displaces one of an earlier tier.
    pub enum Tier {
        /// The user's goals, and alerts.
        Primary = "primary",
        /// The agent's own goals.
        Secondary = "secondary",
        /// Housekeeping, which has slots of its own and is never the focus.
        Maintenance = "maintenance",
    }
}

vocabulary! {
    /// The goals that share a cap.
    pub enum Lane {
        Themes = "themes",
        Projects = "projects",
        Tasks = "tasks",
        Maintenance = "maintenance",
    }
}

impl Goal {
    pub fn tier(&self) -> Tier {
        match self.origin() {
            Origin::User => Tier::Primary,
            Origin::SystemMaintenance => Tier::Maintenance,
            _ if self.is_alert() => Tier::Primary,
            Origin::AgentSelf | Origin::Curiosity => Tier::Secondary,
        }
    }

    pub fn lane(&self) -> Lane {
        match self.horizon {
            _ if self.origin() == Origin::SystemMaintenance => Lane::Maintenance,
            Horizon::Theme => Lane::Themes,
            Horizon::Project => Lane::Projects,
            Horizon::Task => Lane::Tasks,
        }
    }
}

/// At least the smallest step, or two equal goals would displace each other for ever.
fn margin(setting: Score) -> i64 {
    setting.millionths().max(1).cast_signed()
}

impl Turn<'_> {
    /// Brings derived fields, intentions and the focus in line with all that has changed.
    pub(super) fn settle(&mut self) {
        if !self.unsettled {
            return;
        }
        let seats = loop {
            self.propagate();
            self.judge_by_facts();
            if let Some(seats) = self.arbitrate()
                && !self.trim_backlog()
            {
                break seats;
            }
        };
        self.announce_the_rest();
        self.refocus(&seats);
        self.unsettled = false;
    }

    /// One round of the contest for slots. Returns the seats if it changed nothing.
    fn arbitrate(&mut self) -> Option<Seats> {
        let scorer = self.lens().scorer();
        let mut incumbents = self.incumbents(&scorer);
        incumbents.sort_unstable_by_key(Seat::rank);
        let mut seating = self.lens().seating(Seats::new());
        // A cap may have tightened, or a new link set two intentions against each other.
        let mut ousted: BTreeMap<u64, (Crowding, Option<u64>)> = BTreeMap::new();
        for seat in &incumbents {
            if let Err(crowding) = seating.admit(seat, None) {
                ousted.insert(seat.number, (crowding, None));
            }
        }
        let margin = margin(self.world.rules.arbiter.slot_margin);
        let mut adopted: Vec<(u64, bool)> = Vec::new();
        for challenger in self.shortlist(&scorer) {
            let Ok(left) = seating.admit(&challenger, Some(margin)) else { continue };
            adopted.push((challenger.number, left.is_empty()));
            for (seat, crowding) in left {
                ousted.insert(seat.number, (crowding, Some(challenger.number)));
            }
        }
        if ousted.is_empty() && adopted.is_empty() {
            return Some(seating.seats);
        }
        for (&number, &(crowding, by)) in &ousted {
            self.displace(number, crowding, by);
        }
        for (number, slot_was_free) in adopted {
            let Some(goal) = self.open(number).filter(|_| !ousted.contains_key(&number)).cloned() else {
                continue;
            };
            let held = self.unannounced.get(&number).filter(|held| !held.why.routine);
            let why = held.map(|held| held.why.clone()).unwrap_or_else(|| match slot_was_free {
                true => Why::arbiter("a slot was free"),
                false => Why::arbiter("it matters more than the goal whose slot it takes"),
            });
            self.move_to(goal, GoalState::Active, why);
        }
        None
    }

    /// The waiting goals worth scoring afresh, strongest first: those that just changed, and the
    /// best few of each queue.
    fn shortlist(&self, scorer: &Scorer<'_>) -> Seats {
        let queues = &self.mind.queues;
        let changed = self.changed.iter().filter(|(_, change)| !change.after.is_active());
        let changed = changed.filter_map(|(number, _)| queues.waiting(*number));
        let mut seats: Seats = changed.map(|it| scorer.seat(it)).collect();
        // A link is held by one end only, so the other does not know of it.
        let is_opposed =
            |goal: &Arc<Goal>| self.mind.index.holders(&goal.id, Tie::ConflictsWith).next().is_some();
        let any_exclusive = queues.seated.iter().any(|it| it.is_exclusive);
        let may_conflict = |seat: &Seat| {
            seat.is_exclusive || any_exclusive && self.open(seat.number).is_some_and(is_opposed)
        };
        for queue in queues.each() {
            let mut wanted = SHORTLIST;
            for seat in
                queue.take(if self.vacancy { usize::MAX } else { LOOKAHEAD }).map(|it| scorer.seat(it))
            {
                // A goal that a conflict may keep out must not hide the goals behind it.
                wanted -= usize::from(!may_conflict(&seat));
                seats.push(seat);
                if wanted == 0 {
                    break;
                }
            }
        }
        if self.lens().is_quiet() {
            seats.retain(|seat| seat.tier != Tier::Secondary);
        }
        seats.sort_unstable_by_key(Seat::rank);
        seats.dedup_by_key(|seat| seat.number);
        seats
    }

    /// Gives a slot to a goal because the speaker says so. The user's word overrides scores and
    /// holds for a while; anyone else's only waives the margin.
    pub(super) fn seat(&mut self, goal: Arc<Goal>, why: Why) -> Result<()> {
        let is_user = self.speaker.is_user();
        let pinned_until = is_user.then(|| self.world.now + self.world.rules.arbiter.activation_holds);
        let new = Goal { state: GoalState::Active, pinned_until, ..Goal::clone(&goal) };
        if goal.is_active() {
            if is_user {
                self.put(Some(goal), new);
            }
            return Ok(());
        }
        let scorer = self.lens().scorer();
        let seats = self.incumbents(&scorer);
        let margin = if is_user { i64::MIN } else { 0 };
        let left = self
            .lens()
            .seating(seats)
            .admit(&scorer.seat(&self.lens().standing(&goal)), Some(margin))
            .map_err(|crowding| {
                let code =
                    if matches!(crowding, Crowding::Conflict(_)) { Code::Conflict } else { Code::Limit };
                let (id, problem) = (quoted(&goal.id), self.lens().describe_crowding(&goal, crowding));
                code.because(format!(
                    "{id} cannot be active: {problem}, and nothing there gives way to it; pause a goal first"
                ))
            })?;
        for (seat, crowding) in left {
            self.displace(seat.number, crowding, Some(goal.number));
        }
        self.record(Some(goal), new, why);
        Ok(())
    }

    fn incumbents(&self, scorer: &Scorer<'_>) -> Seats {
        self.mind.queues.seated.iter().map(|it| scorer.seat(it)).collect()
    }

    fn displace(&mut self, number: u64, crowding: Crowding, by: Option<u64>) {
        let Some(goal) = self.open(number).filter(|goal| goal.is_active()).cloned() else { return };
        let problem = self.lens().describe_crowding(&goal, crowding);
        let reason = match by.and_then(|by| self.open(by)) {
            Some(by) if !matches!(crowding, Crowding::Conflict(_)) => {
                format!("{problem}, and {} comes first", quoted(&by.title))
            }
            _ => problem,
        };
        self.move_to(goal, GoalState::Paused, Why::arbiter(reason));
    }

    /// Drops the weakest secondary goal if too many wait, and says whether it did. Goals that
    /// others hang on, or that the user has paused, are spared.
    fn trim_backlog(&mut self) -> bool {
        let backlog = &self.mind.queues.backlog;
        let cap = self.world.rules.arbiter.caps.secondary_waiting;
        if backlog.len() <= cap {
            return false;
        }
        let needed = |goal: &Goal| {
            let mut holders = [Tie::ChildOf, Tie::Requires].map(|tie| self.mind.index.holders(&goal.id, tie));
            goal.is_paused_by_user() || holders.iter_mut().any(|holders| holders.next().is_some())
        };
        let spare = backlog.iter().filter_map(|number| self.open(*number)).filter(|goal| !needed(goal));
        let weakest = spare.min_by_key(|goal| (self.lens().score(goal).millionths(), goal.number));
        let Some(weakest) = weakest.cloned() else { return false };
        let reason = format!("more than {cap} of the agent's own goals were waiting, and it was the weakest");
        self.close_with(weakest, Vec::new(), GoalState::Dropped, Why::arbiter(reason));
        true
    }

    fn refocus(&mut self, seats: &[Seat]) {
        let last = if self.lens().is_quiet() { Tier::Primary } else { Tier::Secondary };
        let eligible = seats.iter().filter(|seat| seat.tier <= last);
        let best = eligible.clone().min_by_key(|seat| (seat.tier, -seat.score, seat.number));
        let focus = self.mind.state.head.focus;
        let holder = eligible.clone().find(|seat| Some(seat.number) == focus);
        // An occurrence that was missed has no claim to steadiness.
        let is_missed = self.mind.state.focus().is_some_and(|goal| goal.was_missed());
        let margin = margin(if is_missed { Score::default() } else { self.world.rules.arbiter.focus_margin });
        let reason = match (holder, best) {
            (Some(holder), Some(best)) if best.beats(holder, margin) => "it now matters most",
            (None, Some(_)) => "it matters most of the intentions",
            (None, None) if focus.is_some() => "there is no intention to focus on",
            _ => return,
        };
        self.mind.state.head.focus = best.map(|seat| seat.number);
        let goal = self.mind.state.focus().cloned();
        self.announcements.push(Announcement::Intention(IntentionVerb::Focused, goal, reason.into()));
    }
}
