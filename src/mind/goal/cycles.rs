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
    pub(in crate::mind) fn check_graph(&mut self, goal: &Goal) -> Result<()> {
        let is_leaf = goal.links.len() <= 1 && self.mind.index.incoming(&goal.id).is_none();
        let nodes = [Node::Start(goal.number), Node::Done(goal.number)];
        if !is_leaf && let Some(cycle) = nodes.into_iter().find_map(|node| self.cycle(node)) {
            let message = format!("these goals would wait for each other: {}", self.path(&cycle));
            return Err(Code::Conflict.because(message));
        }
        let limit = self.world.rules.limits.graph_depth;
        if self.mind.state.goals().len() > limit {
            let depth =
                self.mind.longest_chain(goal.number, true) + self.mind.longest_chain(goal.number, false) - 1;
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
            |number, tie, held, end: fn(u64) -> Node| self.mind.tied(number, tie, held).into_iter().map(end);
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
