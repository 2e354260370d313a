//! `relevance.score`: how much a text or an entity has to do with what is being pursued.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Feature, Features, features};
use crate::mind::goal::Goal;
use crate::mind::reading::List;
use crate::mind::refusal::{Code, Result};
use crate::mind::terms::{Id, Score, Text};
use crate::mind::title::keywords;
use crate::mind::{Lens, Query, Scope};

/// By the number of edges to an active goal. Further is 0.
const BY_DISTANCE: [f64; 4] = [1.0, 1.0, 0.7, 0.4];

/// The keywords of each intention, with its priority and whether it is the focus.
struct Pursued(Vec<(Vec<u64>, f64, bool)>);

impl Pursued {
    fn of(lens: &Lens<'_>) -> Self {
        let one = |goal: &Goal| {
            (keywords(&goal.title), lens.priority(goal).get(), lens.state.head.focus == Some(goal.number))
        };
        Self(lens.state.active().iter().map(|goal| one(goal)).collect())
    }

    /// The best overlap with an intention, times its priority, and the overlap with the focus.
    fn overlap(&self, text: &str) -> (f64, f64) {
        let words = keywords(text);
        self.0.iter().fold((0.0, 0.0), |(best, context), (theirs, priority, is_focus)| {
            let shared = theirs.iter().filter(|word| words.binary_search(word).is_ok()).count();
            let overlap = shared as f64 / theirs.len().max(1) as f64;
            (f64::max(best, overlap * priority), if *is_focus { overlap } else { context })
        })
    }
}

impl Lens<'_> {
    /// The features that a text owes to the intentions.
    pub(super) fn bearing(&self, text: &str) -> Features {
        let (relevance, context) = Pursued::of(self).overlap(text);
        features([(Feature::GoalRelevance, relevance), (Feature::Context, context)])
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScoreRelevance {
    /// Each has a `text` or an `entity`. An entity is a goal's id, tag, life area, person, resource or hobby,
    /// or a node of `edges`, in any letter case.
    items: List<Item>,
    /// Of the caller's own knowledge graph, each as `{"from": A, "to": B}` or `[A, B]`. They count both ways.
    #[serde(default)]
    edges: Vec<Edge>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object with a text or an entity")]
#[schemars(rename = "RelevanceItem")]
struct Item {
    text: Option<Text>,
    entity: Option<Id>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected an object with from and to, or a list of two ids")]
#[schemars(rename = "KnowledgeEdge")]
enum Edge {
    Pair(Id, Id),
    Named { from: Id, to: Id },
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Relevance {
    /// In the order of `items`. All are 1 while no goal is active.
    scores: Vec<Score>,
}

impl Query for ScoreRelevance {
    type Reply = Relevance;

    fn answer(self, scope: &Scope<'_>) -> Result<Relevance> {
        let lens = &scope.lens;
        lens.rules.limits.list("items", self.items.len())?;
        let has_entities = self.items.iter().any(|item| item.entity.is_some());
        let (pursued, near) =
            (Pursued::of(lens), if has_entities { distances(lens, &self.edges) } else { HashMap::default() });
        let score = |item: &Item| {
            lens.rules.limits.text("items.text", item.text.as_deref())?;
            let score = match (&item.text, &item.entity) {
                (Some(text), None) => pursued.overlap(text).0,
                (None, Some(entity)) => {
                    near.get(&folded(entity)).map_or(0.0, |distance| BY_DISTANCE[*distance])
                }
                _ => return Err(Code::Invalid.at("items", "each needs either a text or an entity")),
            };
            Ok(if lens.state.active().is_empty() { Score::ONE } else { Score::rounded(score) })
        };
        Ok(Relevance { scores: self.items.iter().map(score).collect::<Result<_>>()? })
    }
}

fn folded(name: &str) -> Cow<'_, str> {
    if name.contains(char::is_uppercase) { name.to_lowercase().into() } else { name.into() }
}

/// The nodes near an active goal. A goal leads to its labels, but a label to no other goal, or one
/// common tag would make everything near.
fn distances<'a>(lens: &Lens<'a>, edges: &'a [Edge]) -> HashMap<Cow<'a, str>, usize> {
    let goals = || lens.state.goals().values();
    let links = goals().flat_map(|goal| goal.links.iter().map(|link| (&goal.id, &link.goal)));
    let given = edges.iter().map(|(Edge::Pair(from, to) | Edge::Named { from, to })| (from, to));
    let both_ways: Vec<_> =
        links.chain(given).flat_map(|(a, b)| [(folded(a), &**b), (folded(b), &**a)]).collect();
    let mut found: HashMap<_, _> = lens.state.active().iter().map(|goal| (folded(&goal.id), 0)).collect();
    for distance in 1..BY_DISTANCE.len() {
        let is_near = |name: &str| found.get(name) == Some(&(distance - 1));
        let mut next: HashSet<&str> =
            both_ways.iter().filter(|(from, _)| is_near(from)).map(|(_, to)| *to).collect();
        for goal in goals().filter(|goal| is_near(&folded(&goal.id))) {
            let details = &goal.details;
            let labels = [
                &details.tags,
                &details.people,
                &details.resources,
                &details.life_areas,
                &goal.gate.life_areas,
            ];
            next.extend(
                labels
                    .into_iter()
                    .flat_map(|it| it.iter())
                    .map(|it| &**it)
                    .chain(details.hobby_id.as_deref()),
            );
        }
        next.into_iter().for_each(|name| _ = found.entry(folded(name)).or_insert(distance));
    }
    found
}
