//! `goal.get` and `goal.list`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::history::HistoryEntry;
use super::view::GoalView;
use super::{Goal, GoalState, Horizon, Origin};
use crate::mind::page::{Items, Page, position};
use crate::mind::pursuit::plans::Plan;
use crate::mind::reading::{Flag, List, vocabulary};
use crate::mind::refusal::Result;
use crate::mind::terms::{Id, Text};
use crate::mind::title::searchable;
use crate::mind::turn::no_such_goal;
use crate::mind::{Query, Scope};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetGoal {
    goal_id: Id,
    /// With `false`, the id of a merged goal gives that goal and its own history, not the one it lives on in.
    follow_merge: Option<Flag>,
    /// The most history entries to return. The default is 1,000.
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct GoalWithHistory {
    goal: GoalView,
    /// Oldest first.
    history: Items<HistoryEntry>,
    /// The last 20, oldest first, with their summaries cut to 500 characters. The history has all, whole.
    plans: Vec<Plan>,
    next_cursor: Option<String>,
}

impl Query for GetGoal {
    type Reply = GoalWithHistory;

    fn answer(self, scope: &Scope<'_>) -> Result<GoalWithHistory> {
        let merged = scope.find_unmerged(&self.goal_id).filter(|_| self.follow_merge.is_some_and(|it| !it.0));
        let goal = merged.map_or_else(|| scope.require(&self.goal_id), Ok)?;
        let view = scope.lens.goal(&goal);
        let taken = serde_json::to_vec(&(&view, &goal.pursuit.plans)).map_or(0, |json| json.len());
        let mut page = Page::new(self.limit, scope.room.saturating_sub(taken))?;
        let from = position(self.cursor.as_ref())?;
        scope.archive.history(goal.number, from, &mut |entry| page.push(entry.revision, &entry));
        let (history, next_cursor) = page.finish();
        Ok(GoalWithHistory { goal: view, history, plans: goal.pursuit.plans.clone(), next_cursor })
    }
}

vocabulary! {
    /// One state, or `open` for the first three, or `all`.
    pub enum States {
        Open = "open",
        All = "all",
        Proposed = "proposed",
        Active = "active",
        Paused = "paused",
        Completed = "completed",
        Dropped = "dropped",
    }
}

impl States {
    /// Only `all` shows detail that is folded away.
    pub(super) fn show(self, goal: &Goal) -> bool {
        self == Self::All || self.include(goal.state) && !goal.is_folded()
    }

    fn include(self, state: GoalState) -> bool {
        match self {
            Self::All => true,
            Self::Open => state.is_open(),
            one => one.as_str() == state.as_str(),
        }
    }
}

vocabulary! {
    pub enum Category {
        /// Goals that focus on a hobby, or are tagged as one.
        Hobby = "hobby" | "hobby_only",
        Maintenance = "maintenance" | "maintenance_only",
        User = "user" | "user_origin" | "user_origin_only",
        /// The agent's own goals, out of curiosity or not.
        Agent = "agent" | "agent_only",
    }
}

impl Category {
    pub fn includes(self, goal: &Goal) -> bool {
        match self {
            Self::Hobby => goal.details.hobby_id.is_some() || goal.details.tags.has("hobby"),
            Self::Maintenance => goal.origin() == Origin::SystemMaintenance,
            Self::User => goal.origin() == Origin::User,
            Self::Agent => matches!(goal.origin(), Origin::AgentSelf | Origin::Curiosity),
        }
    }
}

impl Goal {
    /// Whether it passes the filters that goals and intentions have in common.
    pub fn fits(&self, horizon: Option<Horizon>, origin: Option<Origin>, tags: &[Text]) -> bool {
        horizon.is_none_or(|horizon| horizon == self.horizon)
            && origin.is_none_or(|origin| origin == self.origin())
            && tags.iter().all(|tag| self.details.tags.has(tag))
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListGoals {
    /// The default is `open`.
    state: Option<States>,
    horizon: Option<Horizon>,
    origin: Option<Origin>,
    /// A goal must have all of these.
    #[serde(default)]
    tags: List<Text>,
    category: Option<Category>,
    /// Words that must all occur in the title or description, in any letter case.
    text: Option<Text>,
    /// The default is 1,000.
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Goals {
    /// Oldest first.
    goals: Items<GoalView>,
    counts: Counts,
    next_cursor: Option<String>,
}

/// The user's goals in numbers, whatever the filters.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Counts {
    state: BTreeMap<&'static str, u64>,
    /// Of open goals.
    horizon: BTreeMap<&'static str, u64>,
    /// Of open goals.
    origin: BTreeMap<&'static str, u64>,
}

impl Query for ListGoals {
    type Reply = Goals;

    fn answer(self, scope: &Scope<'_>) -> Result<Goals> {
        let limits = &scope.lens.rules.limits;
        limits.texts("tags", &self.tags)?;
        let text = searchable(self.text.as_deref().unwrap_or_default());
        let words: Vec<&str> = text.split_whitespace().collect();
        limits.list("text", words.len())?;
        let says_words = |goal: &Goal| {
            let description = goal.details.description.as_deref().unwrap_or_default();
            let all = searchable(&format!("{}\n{description}", &*goal.title));
            words.iter().all(|word| all.contains(word))
        };
        let mut page = Page::new(self.limit, scope.room)?;
        let states = self.state.unwrap_or(States::Open);
        scope.walk(states, position(self.cursor.as_ref())?, &mut page, |goal, page| {
            let passes = goal.fits(self.horizon, self.origin, &self.tags)
                && self.category.is_none_or(|category| category.includes(goal))
                && (words.is_empty() || says_words(goal));
            match passes {
                true => page.push(goal.number, &scope.lens.goal(goal)),
                false => ControlFlow::Continue(()),
            }
        });
        let state = scope.lens.state;
        let counts = Counts {
            state: GoalState::ALL.iter().map(|it| (it.as_str(), state.count_in_state(*it))).collect(),
            horizon: Horizon::ALL.iter().map(|it| (it.as_str(), state.count_of_horizon(*it))).collect(),
            origin: Origin::ALL.iter().map(|it| (it.as_str(), state.count_of_origin(*it))).collect(),
        };
        let (goals, next_cursor) = page.finish();
        Ok(Goals { goals, counts, next_cursor })
    }
}

impl Scope<'_> {
    /// The id of a goal that was merged leads to the goal that it lives on in.
    pub(in crate::mind) fn require(&self, id: &Id) -> Result<Arc<Goal>> {
        let heirs =
            std::iter::successors(self.find_unmerged(id), |goal| self.find_unmerged(goal.merged_into()?));
        heirs.last().ok_or_else(|| no_such_goal("goal_id", id))
    }

    pub(super) fn find_unmerged(&self, id: &Id) -> Option<Arc<Goal>> {
        self.numbered(self.archive.number(id)?)
    }

    pub(super) fn numbered(&self, number: u64) -> Option<Arc<Goal>> {
        self.lens
            .state
            .goals()
            .get(&number)
            .cloned()
            .or_else(|| self.archive.closed_goal(number).map(Arc::new))
    }

    /// Offers goals in these states to a page, oldest first, from the number `from` on.
    pub(in crate::mind) fn walk<T: Serialize>(
        &self,
        states: States,
        from: u64,
        page: &mut Page<T>,
        mut offer: impl FnMut(&Goal, &mut Page<T>) -> ControlFlow<()>,
    ) {
        let mut open = self.lens.state.goals().range(from..).map(|(_, goal)| goal).peekable();
        let mut visit = |goal: &Goal, page: &mut Page<T>| match states.show(goal) {
            true => offer(goal, page),
            false => ControlFlow::Continue(()),
        };
        let mut flow = ControlFlow::Continue(());
        if states.include(GoalState::Completed) || states.include(GoalState::Dropped) {
            self.archive.closed_goals(from, &mut |closed| {
                let mut older = std::iter::from_fn(|| open.next_if(|it| it.number < closed.number));
                flow = older.try_for_each(|goal| visit(goal, page));
                flow?;
                flow = page.count_read(closed.number);
                flow?;
                flow = visit(&closed, page);
                flow
            });
        }
        if flow.is_continue() {
            _ = open.try_for_each(|goal| visit(goal, page));
        }
    }
}
