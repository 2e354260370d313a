//! Who may take whose slot. This is arithmetic on a handful of seats, and changes no goal.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::score::{Scorer, Standing};
use super::{Lane, Tier};
use crate::mind::Lens;
use crate::mind::goal::Goal;
use crate::mind::refusal::quoted;
use crate::mind::rules::Caps;

#[derive(Clone, Debug)]
pub struct Seat {
    pub number: u64,
    pub lane: Lane,
    pub tier: Tier,
    /// In millionths.
    pub score: i64,
    pub pinned: bool,
    /// Whether to look for conflicts, which few goals have. Of two that conflict, at least one is.
    pub is_exclusive: bool,
}

pub type Seats = SmallVec<Seat, 16>;

impl Seat {
    /// Sorts the strongest first. Of equals, the older goal is the stronger.
    pub fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.pinned), self.tier, Reverse(self.score), self.number)
    }

    pub fn beats(&self, other: &Self, margin: i64) -> bool {
        self.tier < other.tier || self.tier == other.tier && self.score - other.score >= margin
    }
}

/// Why a goal cannot have a slot, or why another has to give up its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Crowding {
    Conflict(u64),
    Lane(Lane, usize),
    Secondary(usize),
}

pub struct Seating<'a> {
    pub seats: Seats,
    pub lens: Lens<'a>,
    /// The cap on secondary goals under the present load.
    pub secondary: usize,
}

impl Seating<'_> {
    /// Seats `newcomer` if it beats all who are in its way by `margin`, and returns those. With no
    /// margin it takes only a free slot.
    pub fn admit(&mut self, newcomer: &Seat, margin: Option<i64>) -> Result<Vec<(Seat, Crowding)>, Crowding> {
        let yields = |seat: &Seat| !seat.pinned && margin.is_some_and(|by| newcomer.beats(seat, by));
        let mut leaving: Vec<(u64, Crowding)> = Vec::new();
        let goal = |seat: &Seat| self.lens.state.goals().get(&seat.number);
        let conflicts = |seat: &&Seat| {
            (seat.is_exclusive || newcomer.is_exclusive)
                && goal(newcomer).zip(goal(seat)).is_some_and(|(a, b)| self.lens.conflict(a, b).is_some())
        };
        for rival in self.seats.iter().filter(conflicts) {
            if !yields(rival) {
                return Err(Crowding::Conflict(rival.number));
            }
            leaving.push((rival.number, Crowding::Conflict(newcomer.number)));
        }
        let cap = self.lens.rules.arbiter.caps.of(newcomer.lane);
        let secondary = (newcomer.tier == Tier::Secondary)
            .then_some((Crowding::Secondary(self.secondary), self.secondary));
        for (crowding, cap) in [(Crowding::Lane(newcomer.lane, cap), cap)].into_iter().chain(secondary) {
            let counts = |seat: &&Seat| match crowding {
                Crowding::Secondary(_) => seat.tier == Tier::Secondary,
                _ => seat.lane == newcomer.lane,
            };
            let stays = |seat: &&Seat| leaving.iter().all(|(number, _)| *number != seat.number);
            let sharing = self.seats.iter().filter(counts).filter(stays);
            if sharing.clone().count() >= cap {
                let weakest = sharing.max_by_key(|seat| seat.rank()).filter(|seat| yields(seat));
                leaving.push((weakest.ok_or(crowding)?.number, crowding));
            }
        }
        let unseat = |(number, crowding)| {
            let at = self.seats.iter().position(|seat| seat.number == number)?;
            Some((self.seats.swap_remove(at), crowding))
        };
        let left = leaving.into_iter().filter_map(unseat).collect();
        self.seats.push(newcomer.clone());
        Ok(left)
    }
}

impl Scorer<'_> {
    pub(super) fn seat(&self, standing: &Standing) -> Seat {
        let Standing { number, lane, tier, pinned, is_exclusive, .. } = *standing;
        Seat {
            number,
            lane,
            tier,
            score: self.score(standing).millionths().cast_signed(),
            pinned,
            is_exclusive,
        }
    }
}

impl<'a> Lens<'a> {
    pub(super) fn seating(self, seats: Seats) -> Seating<'a> {
        Seating {
            seats,
            lens: self,
            secondary: self.rules.arbiter.caps.secondary - self.slots_lost_to_load(),
        }
    }

    /// Load takes secondary slots away one by one, but never the last.
    pub(super) fn slots_lost_to_load(&self) -> usize {
        let cap = self.rules.arbiter.caps.secondary;
        ((self.load() * cap as f64) as usize).min(cap.saturating_sub(1))
    }

    pub(super) fn describe_crowding(&self, goal: &Goal, crowding: Crowding) -> String {
        match crowding {
            Crowding::Conflict(rival) => self.state.goals().get(&rival).map_or_else(String::new, |rival| {
                format!(
                    "it conflicts with {}{}",
                    quoted(&rival.title),
                    self.conflict(goal, rival).unwrap_or_default()
                )
            }),
            Crowding::Lane(lane, cap) => format!("the {cap} slots for {lane} are taken"),
            Crowding::Secondary(cap) => format!("the agent's own goals have all {cap} of their slots"),
        }
    }
}

impl Caps {
    fn of(&self, lane: Lane) -> usize {
        match lane {
            Lane::Themes => self.themes,
            Lane::Projects => self.projects,
            Lane::Tasks => self.tasks,
            Lane::Maintenance => self.maintenance,
        }
    }
}
