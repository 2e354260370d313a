//! Ways to find open goals without looking at all of them. None of this is stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::goal::dues::Dues;
use super::goal::{Goal, Horizon, Tie};
use super::pursuit::predicate::Predicate;
use super::terms::Id;
use super::title::{Title, keywords};
use crate::time::Timestamp;

/// How many goals with one keyword, newest first, are considered when a percept holds that word.
const GOALS_PER_KEYWORD: usize = 512;

/// What an open goal costs in memory besides its text: the record, its index entries and the view.
const GOAL_OVERHEAD: usize = 1100;

#[derive(Debug, Default)]
pub struct Index {
    numbers: HashMap<Id, u64>,
    titles: BTreeSet<(u64, u64)>,
    /// By the goal that they point to, which may be closed.
    incoming: HashMap<Id, Incoming>,
    timers: BTreeSet<(Timestamp, u64)>,
    checks: BTreeSet<(Timestamp, u64)>,
    /// The goals that have a predicate, by each fact that it reads, and what evaluating all may cost.
    watchers: BTreeSet<(u64, u64)>,
    pub predicate_cost: usize,
    /// Keyword, goal, and how many keywords that goal has. Built when first needed.
    keywords: Option<BTreeSet<(u64, u64, usize)>>,
    weight: usize,
}

/// The links that open goals hold to one goal.
#[derive(Debug, Default)]
pub struct Incoming {
    holders: [BTreeSet<u64>; Tie::ALL.len()],
    /// The progress of the open children, summed, in millionths.
    pub progress: u64,
    /// How many of the open children are out of view.
    pub folded: u64,
    /// The deadlines of the goals that it blocks.
    dues: BTreeSet<(Horizon, Timestamp, u64)>,
}

impl Incoming {
    pub fn by(&self, tie: Tie) -> &BTreeSet<u64> {
        &self.holders[tie as usize]
    }

    pub fn pressure(&self) -> Dues {
        let earliest = |horizon: &Horizon| self.dues.range((*horizon, Timestamp::default(), 0)..).next();
        Horizon::ALL
            .iter()
            .filter_map(earliest)
            .map(|&(horizon, due, _)| (horizon, due))
            .fold(Dues::default(), Dues::with)
    }

    pub fn all(&self) -> impl Iterator<Item = u64> {
        self.holders.iter().flatten().copied()
    }
}

impl Index {
    pub fn number(&self, id: &str) -> Option<u64> {
        self.numbers.get(id).copied()
    }

    /// The goals whose titles may say the same as this one, oldest first.
    pub fn titled_like(&self, title: &Title) -> impl Iterator<Item = u64> {
        self.titles.range((title.key(), 0)..=(title.key(), u64::MAX)).map(|(_, number)| *number)
    }

    pub fn incoming(&self, id: &str) -> Option<&Incoming> {
        self.incoming.get(id)
    }

    /// The open goals that hold a link of this kind to `id`.
    pub fn holders(&self, id: &str, tie: Tie) -> impl Iterator<Item = u64> {
        self.incoming(id).into_iter().flat_map(move |incoming| incoming.by(tie)).copied()
    }

    /// The goals whose predicates may read this fact or, with none, the facts as a whole.
    pub fn watchers(&self, fact: Option<&str>) -> impl Iterator<Item = u64> {
        self.watchers.range((fact_key(fact), 0)..=(fact_key(fact), u64::MAX)).map(|(_, number)| *number)
    }

    pub fn next_check(&self) -> Option<(Timestamp, u64)> {
        self.checks.first().copied()
    }

    pub fn next_timer(&self) -> Option<(Timestamp, u64)> {
        self.timers.first().copied()
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// For each goal that shares keywords with `text`: its number, how many it shares, and how
    /// many it has.
    pub fn overlaps<'a>(
        &mut self,
        text: &str,
        goals: impl Iterator<Item = &'a Arc<Goal>>,
    ) -> Vec<(u64, usize, usize)> {
        let index = self.keywords.get_or_insert_with(|| goals.flat_map(|g| postings(g)).collect());
        let mut hits: Vec<(u64, usize)> = Vec::new();
        for word in keywords(text) {
            let holders = index.range((word, 0, 0)..=(word, u64::MAX, 0)).rev();
            hits.extend(holders.take(GOALS_PER_KEYWORD).map(|&(_, goal, total)| (goal, total)));
        }
        hits.sort();
        hits.chunk_by(|a, b| a == b).map(|run| (run[0].0, run.len(), run[0].1)).collect()
    }

    /// Follows a goal from `old` to `new`. Each is `None` where the goal is not open.
    pub fn update(&mut self, old: Option<&Goal>, new: Option<&Goal>) {
        let renamed = old.zip(new).is_none_or(|(old, new)| old.title != new.title);
        for (set, time) in
            [(&mut self.timers, Goal::timer as fn(&Goal) -> _), (&mut self.checks, |it| it.clock.next_check)]
        {
            let [was, is] = [old, new].map(|goal| goal.and_then(|goal| Some((time(goal)?, goal.number))));
            if was != is {
                was.map(|was| set.remove(&was));
                set.extend(is);
            }
        }
        if let Some(old) = old {
            self.remove(old, renamed);
        }
        if let Some(new) = new {
            self.insert(new, renamed);
        }
    }

    fn insert(&mut self, goal: &Goal, with_name: bool) {
        self.weight += GOAL_OVERHEAD + goal.weight();
        for predicate in goal.pursuit.predicates() {
            self.watchers.extend(fact_keys(predicate).map(|key| (key, goal.number)));
            self.predicate_cost += predicate.cost;
        }
        for link in &goal.links {
            let incoming = self.incoming.entry(link.goal.clone()).or_default();
            incoming.holders[link.tie as usize].insert(goal.number);
            if link.tie == Tie::ChildOf {
                incoming.progress += goal.progress.millionths();
                incoming.folded += u64::from(goal.is_folded());
            } else if link.tie == Tie::Requires {
                incoming
                    .dues
                    .extend(goal.pressure().each().map(|(horizon, due)| (horizon, due, goal.number)));
            }
        }
        if with_name {
            self.numbers.insert(goal.id.clone(), goal.number);
            self.titles.insert((goal.title.key(), goal.number));
            if let Some(index) = &mut self.keywords {
                index.extend(postings(goal));
            }
        }
    }

    fn remove(&mut self, goal: &Goal, with_name: bool) {
        self.weight -= GOAL_OVERHEAD + goal.weight();
        for predicate in goal.pursuit.predicates() {
            fact_keys(predicate).for_each(|key| _ = self.watchers.remove(&(key, goal.number)));
            self.predicate_cost -= predicate.cost;
        }
        for link in &goal.links {
            let Some(incoming) = self.incoming.get_mut(&link.goal) else { continue };
            incoming.holders[link.tie as usize].remove(&goal.number);
            if link.tie == Tie::ChildOf {
                incoming.progress -= goal.progress.millionths();
                incoming.folded -= u64::from(goal.is_folded());
            } else if link.tie == Tie::Requires {
                goal.pressure()
                    .each()
                    .for_each(|(horizon, due)| _ = incoming.dues.remove(&(horizon, due, goal.number)));
            }
            if incoming.all().next().is_none() {
                self.incoming.remove(&link.goal);
            }
        }
        if with_name {
            self.numbers.remove(&goal.id);
            self.titles.remove(&(goal.title.key(), goal.number));
            if let Some(index) = &mut self.keywords {
                postings(goal).for_each(|posting| _ = index.remove(&posting));
            }
        }
    }
}

fn fact_key(fact: Option<&str>) -> u64 {
    fact.map_or(0, |fact| xxh3_64(fact.as_bytes()))
}

fn fact_keys(predicate: &Predicate) -> impl Iterator<Item = u64> {
    let facts = predicate.reads.iter().flatten().map(|fact| Some(&**fact));
    facts.chain(predicate.reads.is_none().then_some(None)).map(fact_key)
}

fn postings(goal: &Goal) -> impl Iterator<Item = (u64, u64, usize)> + use<> {
    let (words, number) = (keywords(&goal.title), goal.number);
    let total = words.len();
    words.into_iter().map(move |word| (word, number, total))
}
