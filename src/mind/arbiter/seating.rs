//! Who may take whose slot. This is arithmetic on a handful of seats, and changes no goal.

use std::cmp::Reverse;

use super::{Lane, Tier};
use crate::mind::rules::Caps;

#[derive(Clone, Debug)]
pub struct Seat {
    pub number: u64,
    pub lane: Lane,
    pub tier: Tier,
    /// In millionths.
    pub score: i64,
    pub pinned: bool,
    /// The goals that it conflicts with, sorted.
    pub rivals: Vec<u64>,
}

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
    pub seats: Vec<Seat>,
    pub caps: &'a Caps,
    /// The cap on secondary goals under the present load.
    pub secondary: usize,
}

impl Seating<'_> {
    /// Seats `newcomer` if it beats all who are in its way by `margin`, and returns those. With no
    /// margin it takes only a free slot.
    pub fn admit(&mut self, newcomer: &Seat, margin: Option<i64>) -> Result<Vec<(Seat, Crowding)>, Crowding> {
        let yields = |seat: &Seat| !seat.pinned && margin.is_some_and(|by| newcomer.beats(seat, by));
        let mut leaving: Vec<(u64, Crowding)> = Vec::new();
        for rival in self.seats.iter().filter(|it| newcomer.rivals.binary_search(&it.number).is_ok()) {
            if !yields(rival) {
                return Err(Crowding::Conflict(rival.number));
            }
            leaving.push((rival.number, Crowding::Conflict(newcomer.number)));
        }
        let cap = self.caps.of(newcomer.lane);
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
