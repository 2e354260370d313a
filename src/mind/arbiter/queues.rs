//! The goals that wait for a slot, in order, so that the arbiter need look only at the best few.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{Lane, Tier};
use crate::mind::Lens;
use crate::mind::goal::Goal;

/// The score is as of the last time the goal changed or all were ranked.
type Place = (Lane, Tier, Reverse<u64>, u64);

#[derive(Debug, Default)]
pub struct Queues {
    /// The goals that nothing but the arbiter holds back.
    ranked: BTreeSet<Place>,
    places: HashMap<u64, Place>,
    /// The secondary goals that are not intentions, whatever holds them back.
    pub backlog: BTreeSet<u64>,
}

impl Queues {
    /// `goal` is `None` if it is not open.
    pub fn update(&mut self, number: u64, goal: Option<&Goal>, lens: Lens<'_>) {
        if let Some(place) = self.places.remove(&number) {
            self.ranked.remove(&place);
        }
        self.backlog.remove(&number);
        let Some(goal) = goal.filter(|goal| !goal.is_active()) else { return };
        if goal.tier() == Tier::Secondary {
            self.backlog.insert(number);
        }
        if goal.obstacle().is_none() {
            let place = (goal.lane(), goal.tier(), Reverse(lens.score(goal).millionths()), number);
            self.ranked.insert(place);
            self.places.insert(number, place);
        }
    }

    pub fn contains(&self, number: u64) -> bool {
        self.places.contains_key(&number)
    }

    pub fn is_empty(&self) -> bool {
        self.ranked.is_empty()
    }

    /// Each lane and tier in which goals wait, with those goals, best first.
    pub fn each(&self) -> impl Iterator<Item = impl Iterator<Item = u64>> {
        let end = |&(lane, tier, ..): &Place| (lane, tier, Reverse(0), u64::MAX);
        let heads =
            std::iter::successors(self.ranked.first(), move |head| self.ranked.range(end(head)..).next());
        heads.map(move |head| self.ranked.range(*head..end(head)).map(|place| place.3))
    }
}
