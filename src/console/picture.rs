//! Lays out one page of `goal.graph`. Steps stand to the right of their parent, and goals without links
//! fill a grid below.

use std::collections::HashMap;

use serde_json::Value;

use super::fields::Fields;

const MARGIN: usize = 8;
const COLUMN: usize = 250;
const ROW: usize = 78;
const GRID_COLUMNS: usize = 4;
/// The relation of a parent to its step.
const STEP: &str = "decomposes_into";

pub struct Picture {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub width: usize,
    pub height: usize,
    /// Whether some goals or links are on other pages.
    pub is_partial: bool,
}

pub struct Node {
    pub goal: Value,
    pub x: usize,
    pub y: usize,
}

pub struct Edge {
    pub relation: String,
    /// In words, for those who cannot see it.
    pub label: String,
    /// SVG path data.
    pub path: String,
}

/// Its ends are places in the list of goals.
type Link<'a> = (usize, &'a Value, usize);

impl Node {
    pub const WIDTH: usize = 204;
    pub const HEIGHT: usize = 66;
}

impl Picture {
    pub fn of(graph: &Value) -> Self {
        let goals = graph.items("nodes");
        let places: HashMap<_, _> = goals.iter().map(|goal| goal.at("goal_id")).zip(0..).collect();
        let place = |edge: &Value, end| places.get(edge.at(end)).copied();
        let links: Vec<Link<'_>> = (graph.items("edges").iter())
            .filter_map(|edge| Some((place(edge, "from")?, edge.at("relation"), place(edge, "to")?)))
            .collect();
        let node = |(at, column, row): (usize, usize, usize)| {
            (at, Node { goal: goals[at].clone(), x: MARGIN + column * COLUMN, y: MARGIN + row * ROW })
        };
        let (order, nodes): (Vec<_>, Vec<_>) = cells(goals.len(), &links).into_iter().map(node).unzip();
        let placed: HashMap<_, _> = order.into_iter().zip(&nodes).collect();
        let edge = |&(from, relation, to): &Link<'_>| {
            let path = if relation == STEP && parent(&links, to) == Some(from) { branch } else { curve };
            let (from, to) = (placed.get(&from)?, placed.get(&to)?);
            let label = [from.goal.brief("title"), relation.words(""), to.goal.brief("title")].join(" ");
            Some(Edge { relation: relation.text(""), label, path: path(from, to) })
        };
        Self {
            edges: links.iter().filter_map(edge).collect(),
            width: nodes.iter().map(|node| node.x + COLUMN - MARGIN).max().unwrap_or_default(),
            height: nodes.iter().map(|node| node.y + Node::HEIGHT + MARGIN).max().unwrap_or_default(),
            is_partial: graph.has("next_cursor") || links.len() < graph.items("edges").len(),
            nodes,
        }
    }

    /// A picture that is wider than the grid scrolls, since it would become too small to read.
    pub fn may_shrink(&self) -> bool {
        self.width <= GRID_COLUMNS * COLUMN
    }
}

/// Of several parents, the one that a goal stands beside.
fn parent(links: &[Link<'_>], of: usize) -> Option<usize> {
    links.iter().find(|(_, relation, to)| *to == of && *relation == STEP).map(|(from, ..)| *from)
}

/// Each goal with its column and row, in reading order.
fn cells(goals: usize, links: &[Link<'_>]) -> Vec<(usize, usize, usize)> {
    let is_linked = |at| links.iter().any(|&(from, _, to)| from == at || to == at);
    let (linked, loose): (Vec<_>, Vec<_>) = (0..goals).partition(|at| is_linked(*at));
    let linked: Vec<_> = linked.into_iter().map(|at| (at, parent(links, at))).collect();
    let under = |goal, column| {
        linked.iter().rev().filter(move |(_, parent)| *parent == goal).map(move |(at, _)| (*at, column))
    };
    let (mut cells, mut row, mut waiting) = (Vec::new(), 0, Vec::from_iter(under(None, 0)));
    while let Some((at, column)) = waiting.pop() {
        cells.push((at, column, row));
        let before = waiting.len();
        waiting.extend(under(Some(at), column + 1));
        // A parent shares its row with its first step.
        row += usize::from(waiting.len() == before);
    }
    let loose = loose.into_iter().enumerate();
    cells.extend(loose.map(|(nth, at)| (at, nth % GRID_COLUMNS, row + nth / GRID_COLUMNS)));
    cells
}

/// The steps of one goal share a trunk.
fn branch(parent: &Node, step: &Node) -> String {
    let (x, middle) = (parent.x + Node::WIDTH, Node::HEIGHT / 2);
    format!("M{x} {}H{}V{}H{}", parent.y + middle, x.midpoint(step.x), step.y + middle, step.x)
}

/// It leaves low and arrives high, clear of the branches.
fn curve(from: &Node, to: &Node) -> String {
    let (y1, y2) = (from.y + Node::HEIGHT * 3 / 4, to.y + Node::HEIGHT / 4);
    let side = |node: &Node, other: &Node| if other.x < node.x { node.x } else { node.x + Node::WIDTH };
    let (x1, x2) = (side(from, to), side(to, from));
    let bend = match from.x == to.x {
        true => x1 + (24 + y1.abs_diff(y2) / 8).min(COLUMN - Node::WIDTH),
        false => x1.midpoint(x2),
    };
    format!("M{x1} {y1}C{bend} {y1} {bend} {y2} {x2} {y2}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_goal_has_a_cell_of_its_own_and_steps_follow_their_parent() {
        let nodes = ["step", "loose", "project", "last", "theme", "stray"].map(|id| json!({"goal_id": id}));
        let edges = [
            ("project", STEP, "step"),
            ("project", STEP, "last"),
            ("theme", STEP, "last"),
            ("theme", STEP, "project"),
            ("step", "blocks", "last"),
            ("elsewhere", STEP, "stray"),
        ];
        let edges = edges.map(|(from, relation, to)| json!({"from": from, "relation": relation, "to": to}));
        let picture = Picture::of(&json!({"nodes": nodes, "edges": edges}));
        let cell =
            |node: &Node| format!("{} {},{}", node.goal.text("goal_id"), node.x / COLUMN, node.y / ROW);
        assert_eq!(
            picture.nodes.iter().map(cell).collect::<Vec<_>>(),
            ["theme 0,0", "project 1,0", "step 2,0", "last 2,1", "loose 0,2", "stray 1,2"]
        );
        assert_eq!((picture.edges.len(), picture.is_partial), (5, true));
    }
}
