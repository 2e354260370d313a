//! Keeps the goal graph free of deadlock, and within its depth.
//!
//! Each goal is two nodes. It can *start* once its blockers are done and its parents can start. It
//! is *done* only after it has started and its children are done. A cycle among these is a
//! deadlock. No search here recurses, so a deep graph cannot overflow the stack.

use foldhash::HashMap;

use super::{Goal, Tie};
use crate::mind::Turn;
use crate::mind::refusal::{Code, Result, shortened};

/// How many goals of a cycle an error names, at each of its ends.
const NAMED: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Start(u64),
    Done(u64),
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    WaitsFor,
    AwaitedBy,
}

/// A search for a way from a node back to itself, which runs one step at a time.
struct Search {
    direction: Direction,
    origin: Node,
    frontier: Vec<Node>,
    reached_from: HashMap<Node, Node>,
}

enum Step {
    Going,
    Exhausted,
    Cycle(Vec<u64>),
}

impl Search {
    fn new(origin: Node, direction: Direction) -> Self {
        Self { direction, origin, frontier: vec![origin], reached_from: HashMap::default() }
    }

    fn step(&mut self, turn: &Turn<'_>) -> Step {
        let Some(node) = self.frontier.pop() else { return Step::Exhausted };
        for next in turn.neighbours(node, self.direction) {
            if next == self.origin {
                let way = std::iter::successors(Some(node), |at| self.reached_from.get(at).copied());
                let nodes = std::iter::once(next).chain(way);
                let mut goals: Vec<u64> = nodes.map(|(Node::Start(n) | Node::Done(n))| n).collect();
                goals.dedup();
                if self.direction == Direction::WaitsFor {
                    goals.reverse();
                }
                return Step::Cycle(goals);
            }
            self.reached_from.entry(next).or_insert_with(|| {
                self.frontier.push(next);
                node
            });
        }
        Step::Going
    }
}

impl Turn<'_> {
    /// Checks the graph around a goal that just gained links or was reopened.
    pub(in crate::mind) fn check_graph(&self, goal: &Goal) -> Result<()> {
        let is_leaf = goal.links.len() <= 1 && self.mind.index.incoming(&goal.id).is_none();
        let nodes = [Node::Start(goal.number), Node::Done(goal.number)];
        if !is_leaf && let Some(cycle) = nodes.into_iter().find_map(|node| self.cycle(node)) {
            let message = format!("these goals would wait for each other: {}", self.path(&cycle));
            return Err(Code::Conflict.because(message));
        }
        let limit = self.world.rules.limits.graph_depth;
        if self.mind.state.goals().len() > limit {
            let depth = self.longest_chain(goal.number, true) + self.longest_chain(goal.number, false) - 1;
            if depth > limit {
                return Err(Code::Limit.because(format!(
                    "this would make a chain of {depth} goals, and limits.graph_depth is {limit}"
                )));
            }
        }
        Ok(())
    }

    /// Searches both ways in step, so that a link at either end of a long chain is cheap.
    fn cycle(&self, through: Node) -> Option<Vec<u64>> {
        let mut searches = [Direction::WaitsFor, Direction::AwaitedBy].map(|way| Search::new(through, way));
        loop {
            for search in &mut searches {
                match search.step(self) {
                    Step::Going => {}
                    Step::Exhausted => return None,
                    Step::Cycle(goals) => return Some(goals),
                }
            }
        }
    }

    fn neighbours(&self, node: Node, direction: Direction) -> Vec<Node> {
        use Node::{Done, Start};
        let ends =
            |number, tie, held, end: fn(u64) -> Node| self.tied(number, tie, held).into_iter().map(end);
        match (node, direction) {
            (Start(n), Direction::WaitsFor) => {
                ends(n, Tie::Requires, true, Done).chain(ends(n, Tie::ChildOf, true, Start)).collect()
            }
            (Done(n), Direction::AwaitedBy) => {
                ends(n, Tie::Requires, false, Start).chain(ends(n, Tie::ChildOf, true, Done)).collect()
            }
            (Done(n), Direction::WaitsFor) => ends(n, Tie::ChildOf, false, Done).chain([Start(n)]).collect(),
            (Start(n), Direction::AwaitedBy) => {
                ends(n, Tie::ChildOf, false, Start).chain([Done(n)]).collect()
            }
        }
    }

    /// The open goals at the other end of the links that a goal holds, or of those held to it.
    pub(in crate::mind) fn tied(&self, number: u64, tie: Tie, held: bool) -> Vec<u64> {
        let index = &self.mind.index;
        match self.open(number) {
            Some(goal) if held => goal.linked(tie).filter_map(|id| index.number(id)).collect(),
            Some(goal) => index.holders(&goal.id, tie).collect(),
            None => Vec::new(),
        }
    }

    /// How many goals the longest chain of parents and blockers has, from this one up or down.
    fn longest_chain(&self, from: u64, up: bool) -> usize {
        let mut lengths: HashMap<u64, usize> = HashMap::default();
        let mut stack = vec![(from, false)];
        while let Some((number, expanded)) = stack.pop() {
            if lengths.contains_key(&number) {
                continue;
            }
            let next = [Tie::ChildOf, Tie::Requires].map(|tie| self.tied(number, tie, up)).concat();
            if expanded {
                let longest = next.iter().filter_map(|next| lengths.get(next)).max();
                lengths.insert(number, longest.map_or(1, |length| length + 1));
            } else {
                stack.push((number, true));
                stack.extend(next.into_iter().map(|next| (next, false)));
            }
        }
        lengths.get(&from).copied().unwrap_or(1)
    }

    fn path(&self, goals: &[u64]) -> String {
        let ids = |goals: &[u64]| {
            let goals = goals.iter().filter_map(|number| self.open(*number));
            let ids = goals.map(|goal| shortened(&goal.id, 40).escape_debug().to_string());
            ids.collect::<Vec<_>>().join(" -> ")
        };
        match goals.len().checked_sub(2 * NAMED) {
            None | Some(0) => ids(goals),
            Some(more) => {
                format!("{} -> ({more} more) -> {}", ids(&goals[..NAMED]), ids(&goals[NAMED + more..]))
            }
        }
    }
}
