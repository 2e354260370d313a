//! `goal.graph`.

use std::ops::ControlFlow;

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::links::Relation;
use super::queries::States;
use super::{Goal, GoalState, Horizon, Origin, Tie};
use crate::mind::page::{Items, Page, position};
use crate::mind::refusal::Result;
use crate::mind::terms::{Id, Score, Text};
use crate::mind::{Query, Scope};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetGraph {
    /// Only this goal and those that links connect it to, by way of open goals.
    goal_id: Option<Id>,
    /// The default is `open`.
    state: Option<States>,
    /// The most nodes to return. The default is 1,000.
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Graph {
    /// Oldest first.
    nodes: Items<Node>,
    /// Each edge comes once, with one of its ends. The other may be on another page.
    edges: Vec<Edge>,
    next_cursor: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Node {
    goal_id: Id,
    title: Text,
    horizon: Horizon,
    origin: Origin,
    state: GoalState,
    progress: Score,
    is_primary_focus: bool,
}

/// `requires` is shown as its inverse, `blocks`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Edge {
    from: Id,
    relation: Relation,
    to: Id,
}

impl Query for GetGraph {
    type Reply = Graph;

    fn answer(self, scope: &Scope<'_>) -> Result<Graph> {
        let root = self.goal_id.as_ref().map(|id| scope.require(id)).transpose()?;
        let component = root.as_ref().map(|root| component(scope, root));
        let states = self.state.unwrap_or(States::Open);
        // An edge is shown only if its other end is among the nodes of some page.
        let is_node =
            |id: &Id| states == States::All || scope.find_unmerged(id).is_some_and(|goal| states.show(&goal));
        let mut page = Page::new(self.limit, scope.room)?;
        let mut edges = Vec::new();
        scope.walk(states, position(self.cursor.as_ref())?, &mut page, |goal, page| {
            let in_view = |id: &Id| component.as_ref().is_none_or(|ids| ids.contains(&**id));
            if !in_view(&goal.id) {
                return ControlFlow::Continue(());
            }
            let held: Vec<Edge> = (goal.links.iter())
                .filter(|link| in_view(&link.goal) && is_node(&link.goal))
                .map(|link| edge(goal.id.clone(), link.tie, link.goal.clone()))
                .collect();
            let node = Node {
                goal_id: goal.id.clone(),
                title: goal.title.clone().into(),
                horizon: goal.horizon,
                origin: goal.origin(),
                state: goal.state,
                progress: goal.progress,
                is_primary_focus: scope.lens.state.head.focus == Some(goal.number),
            };
            let extra = serde_json::to_vec(&held).map_or(0, |json| json.len());
            page.push_with(goal.number, &node, extra)?;
            edges.extend(held);
            ControlFlow::Continue(())
        });
        let (nodes, next_cursor) = page.finish();
        Ok(Graph { nodes, edges, next_cursor })
    }
}

fn edge(holder: Id, tie: Tie, other: Id) -> Edge {
    let (from, relation, to) = match tie {
        Tie::ChildOf => (other, Relation::DecomposesInto, holder),
        Tie::Requires => (other, Relation::Blocks, holder),
        Tie::Enables => (holder, Relation::Enables, other),
        Tie::ContributesTo => (holder, Relation::ContributesTo, other),
        Tie::ConflictsWith => (other, Relation::ConflictsWith, holder),
    };
    Edge { from, relation, to }
}

fn component<'a>(scope: &Scope<'a>, root: &'a Goal) -> HashSet<&'a str> {
    let mut neighbours: HashMap<&str, Vec<&str>> = HashMap::default();
    for goal in scope.lens.state.goals().values().map(|goal| &**goal).chain([root]) {
        for link in &goal.links {
            neighbours.entry(&goal.id).or_default().push(&link.goal);
            neighbours.entry(&link.goal).or_default().push(&goal.id);
        }
    }
    let (mut found, mut frontier) = (HashSet::default(), vec![&*root.id]);
    while let Some(id) = frontier.pop() {
        found.insert(id);
        frontier.extend(neighbours.remove(id).into_iter().flatten());
    }
    found
}
