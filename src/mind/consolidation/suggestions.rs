//! Goals that may be one. Similarity only nominates: a person merges, or for the agent's own goals a
//! language model that agrees.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::protocol::{Compare, Pair, Request, Titled};
use crate::mind::event::GoalVerb;
use crate::mind::goal::commands::GoalReply;
use crate::mind::goal::{Goal, Tie};
use crate::mind::page::{Items, Page};
use crate::mind::refusal::{Result, quoted, shortened};
use crate::mind::terms::{Id, Score, Text};
use crate::mind::title::contrast;
use crate::mind::transition::Why;
use crate::mind::{Command, Query, Scope, Turn};

/// One question has so many new goals, and so many of the newest others to compare them with.
const NEW_PER_QUESTION: usize = 32;
const OTHERS_PER_QUESTION: usize = 224;
const TITLE_CHARS: usize = 200;
/// How many goals may be suggested for one.
const MOST_SUGGESTED: usize = 3;

/// Held by one goal of the pair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suggestion {
    goal_id: Id,
    /// `None` once it has been refused.
    similarity: Option<Score>,
}

impl Goal {
    pub fn merge_candidates(&self) -> impl Iterator<Item = &Id> {
        let is_pending =
            |it: &&Suggestion| it.similarity.is_some() && !self.grain.merged_from.contains(&it.goal_id);
        self.grain.suggestions.iter().filter(is_pending).map(|it| &it.goal_id)
    }

    pub(super) fn keep_apart_from(&mut self, other: &Id) {
        let suggestions = &mut self.grain.edit().suggestions;
        suggestions.retain(|it| it.goal_id != *other);
        suggestions.push(Suggestion { goal_id: other.clone(), similarity: None });
    }

    fn has_weighed(&self, other: &Self) -> bool {
        self.grain.suggestions.iter().any(|it| it.goal_id == other.id)
    }

    fn is_refused_with(&self, other: &Self) -> bool {
        self.grain.suggestions.iter().any(|it| it.goal_id == other.id && it.similarity.is_none())
    }

    fn titled(&self) -> Text {
        shortened(&self.title, TITLE_CHARS).into()
    }
}

impl Turn<'_> {
    pub(super) fn ask_to_compare(&mut self) {
        let (goals, compared) = (self.mind.state.goals(), self.mind.state.parts.bookmarks.compared);
        let shown = |(_, goal): &(&u64, &Arc<Goal>)| !goal.is_folded();
        let new: Vec<_> = goals.range(compared + 1..).filter(shown).take(NEW_PER_QUESTION).collect();
        let (Some((first, _)), Some((last, _)), true) = (new.first(), new.last(), goals.len() > 1) else {
            return;
        };
        let titled = |(_, goal): (&u64, &Arc<Goal>)| Titled {
            goal_id: goal.id.clone(),
            title: goal.titled(),
            private: self.is_private(goal),
        };
        let others =
            goals.range(..**first).rev().filter(shown).take(OTHERS_PER_QUESTION).map(titled).collect();
        let through = **last;
        self.ask(Request::Compare(Compare { goals: new.into_iter().map(titled).collect(), others, through }));
    }

    pub(super) fn weigh_pairs(&mut self, asked: Compare, pairs: Vec<Pair>) {
        // What was not asked about, or has been retitled since, is no answer.
        let current = |turn: &Self, id: &Id| {
            let titled = asked.goals.iter().chain(&asked.others).find(|it| it.goal_id == *id)?;
            turn.open_by_id(id).filter(|goal| goal.titled() == titled.title).cloned()
        };
        for pair in pairs.iter().take(NEW_PER_QUESTION * MOST_SUGGESTED).filter(|it| it.same != Some(false)) {
            if let (Some(a), Some(b)) = (current(self, &pair.a), current(self, &pair.b)) {
                let (older, newer) = if a.number < b.number { (a, b) } else { (b, a) };
                self.weigh_pair(older, newer, pair);
            }
        }
        if asked.through > self.mind.state.parts.bookmarks.compared {
            self.mind.state.parts.bookmarks.edit().compared = asked.through;
            self.ask_to_compare();
        }
    }

    fn weigh_pair(&mut self, older: Arc<Goal>, newer: Arc<Goal>, pair: &Pair) {
        let is_known = |a: &Goal, b: &Goal| a.has_weighed(b) || a.links.iter().any(|link| link.goal == b.id);
        if older.number == newer.number
            || is_known(&older, &newer)
            || is_known(&newer, &older)
            || older.window.is_disjoint_from(newer.window)
            || newer.merge_candidates().count() >= MOST_SUGGESTED
        {
            return;
        }
        // "Book flights" under one trip is not "Book flights" under another, whatever a model says of titles.
        let is_plain = |goal: &Goal| {
            goal.origin() != crate::mind::goal::Origin::User && goal.details.attributes.is_none()
        };
        let are_siblings = older.linked(Tie::ChildOf).eq(newer.linked(Tie::ChildOf));
        let may_merge = pair.same == Some(true)
            && is_plain(&older)
            && is_plain(&newer)
            && (are_siblings || !older.title.says_the_same_as(&newer.title))
            && !contrast(&older.title, &newer.title);
        let why = Why::new(self.speaker.actor, "a language model agrees that they are the same goal");
        if may_merge && self.attempt(|turn| turn.merge(&newer.id, &older.id, why)).is_ok() {
            return;
        }
        let mut new = Goal::clone(&newer);
        new.grain
            .edit()
            .suggestions
            .push(Suggestion { goal_id: older.id.clone(), similarity: Some(pair.similarity) });
        let why = Why::arbiter(format!("it may be the same goal as {}", quoted(&older.title)));
        self.record(Some(newer), new, why.called(GoalVerb::MergeSuggested));
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListSuggestions {
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Suggestions {
    /// Pass `goal_id` and `into` to `goal.merge`, or to `suggestion.refuse`.
    suggestions: Items<SuggestedMerge>,
    next_cursor: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct SuggestedMerge {
    goal_id: Id,
    title: Text,
    into: Id,
    into_title: Text,
    similarity: Score,
}

impl Query for ListSuggestions {
    type Reply = Suggestions;

    fn answer(self, scope: &Scope<'_>) -> Result<Suggestions> {
        let all = scope.lens.state.goals().values().flat_map(|goal| {
            goal.grain.suggestions.iter().filter_map(move |it| {
                let similarity = it.similarity?;
                let other = scope.require(&it.goal_id).ok().filter(|other| {
                    other.is_open() && other.id == it.goal_id && !other.is_refused_with(goal)
                })?;
                let (title, into_title) = (goal.title.clone().into(), other.title.clone().into());
                Some(SuggestedMerge {
                    goal_id: goal.id.clone(),
                    title,
                    into: other.id.clone(),
                    into_title,
                    similarity,
                })
            })
        });
        let (suggestions, next_cursor) = Page::of(all, self.limit, self.cursor.as_ref(), scope.room)?;
        Ok(Suggestions { suggestions, next_cursor })
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RefuseSuggestion {
    goal_id: Id,
    into: Id,
}

impl Command for RefuseSuggestion {
    type Reply = GoalReply;

    fn apply(self, turn: &mut Turn<'_>) -> Result<GoalReply> {
        let mut pair = [turn.require_open("goal_id", &self.goal_id)?, turn.require_open("into", &self.into)?];
        pair.sort_by_key(|goal| goal.number);
        let [older, newer] = pair;
        if older.made_by_user() || newer.made_by_user() {
            turn.speaker.must_be_user_to("refuse a merge of a goal that the user made")?;
        }
        if !newer.is_refused_with(&older) {
            let mut new = Goal::clone(&newer);
            new.keep_apart_from(&older.id);
            turn.world.rules.limits.list("suggestions", new.grain.suggestions.len())?;
            let why =
                Why::new(turn.speaker.actor, format!("it is not the same goal as {}", quoted(&older.title)));
            turn.record(Some(newer), new, why);
        }
        GoalReply::of(turn, &self.goal_id)
    }
}
