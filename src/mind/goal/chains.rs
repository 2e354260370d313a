//! How long the chains of parents and blockers through a goal are.

use foldhash::HashMap;

use super::{Goal, Tie};
use crate::mind::Mind;

const TIES: [Tie; 2] = [Tie::ChildOf, Tie::Requires];

/// The lengths that have been worked out, down from each goal and up from it, so that a chain is not
/// walked again for each link that it gains. With a goal's length, those of all beyond it are known.
#[derive(Debug, Default)]
pub struct Chains([HashMap<u64, usize>; 2]);

impl Mind {
    /// The open goals at the other end of the links that a goal holds, or of those held to it.
    pub(in crate::mind) fn tied(&self, number: u64, tie: Tie, held: bool) -> Vec<u64> {
        match self.state.goals().get(&number) {
            Some(goal) if held => goal.linked(tie).filter_map(|id| self.index.number(id)).collect(),
            Some(goal) => self.index.holders(&goal.id, tie).collect(),
            None => Vec::new(),
        }
    }

    fn next_in_chains(&self, number: u64, up: bool) -> Vec<u64> {
        TIES.map(|tie| self.tied(number, tie, up)).concat()
    }

    /// How many goals the longest chain has, from this one up or down.
    pub(super) fn longest_chain(&mut self, from: u64, up: bool) -> usize {
        let mut lengths = std::mem::take(&mut self.chains.0[usize::from(up)]);
        let mut stack = vec![(from, false)];
        while let Some((number, expanded)) = stack.pop() {
            if lengths.contains_key(&number) {
                continue;
            }
            let next = self.next_in_chains(number, up);
            if expanded {
                let longest = next.iter().filter_map(|next| lengths.get(next)).max();
                lengths.insert(number, longest.map_or(1, |length| length + 1));
            } else {
                stack.push((number, true));
                stack.extend(next.into_iter().map(|next| (next, false)));
            }
        }
        let length = lengths.get(&from).copied().unwrap_or(1);
        self.chains.0[usize::from(up)] = lengths;
        length
    }

    /// Forgets the lengths that a change may have moved. Each version is `None` where it is not open.
    pub(in crate::mind) fn forget_chains(&mut self, old: Option<&Goal>, new: Option<&Goal>) {
        let Some(goal) = new.or(old).filter(|_| self.chains.0.iter().any(|it| !it.is_empty())) else {
            return;
        };
        if old.zip(new).is_some_and(|(old, new)| old.links == new.links) {
            return;
        }
        let links = old.into_iter().chain(new).flat_map(|it| &it.links);
        let above: Vec<u64> = links.filter_map(|link| self.index.number(&link.goal)).collect();
        let below = TIES.into_iter().flat_map(|tie| self.index.holders(&goal.id, tie)).collect();
        for (up, mut stale) in [(false, above), (true, below)] {
            self.chains.0[usize::from(up)].remove(&goal.number);
            while let Some(number) = stale.pop() {
                if self.chains.0[usize::from(up)].remove(&number).is_some() {
                    stale.extend(self.next_in_chains(number, !up));
                }
            }
        }
    }
}
