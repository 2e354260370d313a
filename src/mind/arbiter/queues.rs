//! The goals that hold slots, and those that wait for one, in order, so that the arbiter need look
//! only at the best few.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::score::Standing;
use super::{Lane, Tier};
use crate::mind::Lens;
use crate::mind::goal::Goal;

/// The score is as of the last time the goal changed or all were ranked.
type Place = (Lane, Tier, Reverse<u64>, u64);

#[derive(Debug, Default)]
pub struct Queues {
    pub seated: Vec<Standing>,
    /// The goals that nothing but the arbiter holds back.
    waiting: BTreeMap<Place, Standing>,
    places: HashMap<u64, Place>,
    /// The secondary goals that are not intentions, whatever holds them back.
    pub backlog: BTreeSet<u64>,
}

impl Queues {
    /// `goal` is `None` if it is not open.
    pub fn update(&mut self, number: u64, goal: Option<&Goal>, lens: Lens<'_>) {
        if let Some(at) = self.seated.iter().position(|standing| standing.number == number) {
            self.seated.swap_remove(at);
        } else {
            self.places.remove(&number).and_then(|place| self.waiting.remove(&place));
            self.backlog.remove(&number);
        }
        let Some(goal) = goal else { return };
        let standing = lens.standing(goal);
        if goal.is_active() {
            return self.seated.push(standing);
        }
        if standing.tier == Tier::Secondary && !goal.is_folded() {
            self.backlog.insert(number);
        }
        if goal.obstacle().is_none() {
            let place =
                (standing.lane, standing.tier, Reverse(lens.scorer().score(&standing).millionths()), number);
            self.waiting.insert(place, standing);
            self.places.insert(number, place);
        }
    }

    pub fn waiting(&self, number: u64) -> Option<&Standing> {
        self.waiting.get(self.places.get(&number)?)
    }

    /// Whether any goal could lose its slot or the focus to another.
    pub fn is_contested(&self) -> bool {
        !self.waiting.is_empty() || self.seated.len() > 1
    }

    /// Each lane and tier in which goals wait, with those goals, best first.
    pub fn each(&self) -> impl Iterator<Item = impl Iterator<Item = &Standing>> {
        let end = |&(lane, tier, ..): &Place| (lane, tier, Reverse(0), u64::MAX);
        let next = move |head: &&Place| self.waiting.range(end(head)..).next().map(|(place, _)| place);
        let heads = std::iter::successors(self.waiting.keys().next(), next);
        heads.map(move |head| self.waiting.range(*head..end(head)).map(|(_, standing)| standing))
    }
}
