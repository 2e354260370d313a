//! `goal.merge` and `goal.unmerge`. The goal that is merged away is closed, and keeps all that it takes
//! to undo that.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mind::event::GoalVerb;
use crate::mind::goal::commands::GoalReply;
use crate::mind::goal::{Details, Goal, GoalState, Link, Origin, Tie, Window};
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::{Id, Score, Text};
use crate::mind::transition::Why;
use crate::mind::{Command, Turn};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub into: Id,
    /// The other goal's own terms, before and after.
    terms: [Terms; 2],
    /// The links that the other goal took over.
    gained: Vec<Link>,
    /// The links that were held to this one: by whom, and whether that gave them one to the other.
    moved: Vec<(Id, Tie, bool)>,
}

type Terms = (Details, Window, Origin, Score);

impl Goal {
    fn terms(&self) -> Terms {
        (self.details.clone(), self.window, self.own_origin, self.progress)
    }

    pub fn merged_into(&self) -> Option<&Id> {
        self.grain.merge.as_ref().map(|merge| &merge.into)
    }

    /// Takes on what it lacks of another goal, and the earlier deadline.
    fn absorb(&mut self, other: &Self) {
        let mut details = other.details.clone();
        details.life_areas = other.life_areas();
        details.update(self.details.clone());
        details.priority = details.priority.filter(|_| self.details.priority.is_some());
        self.details = details;
        if let Some(due) =
            other.window.due_at().filter(|due| self.window.due_at().is_none_or(|own| *due < own))
        {
            self.window = Window {
                start: self.window.start.filter(|start| *start <= due),
                end: Some(due),
                was_over: false,
            };
        }
        if other.made_by_user() {
            self.own_origin = Origin::User;
        }
        self.children_completed += other.children_completed;
        if other.progress > self.progress {
            self.progress = other.progress;
        }
        self.grain.edit().merged_from.push(other.id.clone());
    }
}

impl Turn<'_> {
    fn holders_of(&self, id: &Id) -> Vec<u64> {
        let mut holders: Vec<u64> =
            self.mind.index.incoming(id).into_iter().flat_map(|it| it.all()).collect();
        holders.sort_unstable();
        holders.dedup();
        holders
    }

    fn check_mergeable(&self, from: &Goal, into: &Goal) -> Result<()> {
        let steps = self.children(from);
        if [from, into]
            .into_iter()
            .chain(steps.map(Arc::as_ref))
            .any(|it| it.made_by_user() || it.is_paused_by_user())
        {
            self.speaker.must_be_user_to("merge goals that the user made, paused or added steps to")?;
        }
        [from, into].into_iter().try_for_each(|goal| goal.gate.verdict.must_allow())?;
        let pursuit = &from.pursuit;
        let would_lose = [
            (pursuit.series.is_some(), "a recurrence"),
            (pursuit.predicates().next().is_some(), "a predicate"),
            (!pursuit.follow_ups.is_empty(), "follow-ups"),
            (pursuit.claim.is_some(), "a claim"),
            (from.is_alert() && !into.is_alert(), "an alert"),
            (from.pause.is_some() && into.pause.is_none(), "a pause"),
            (from.awaits_review(), "a review to wait for"),
        ];
        if let Some((_, what)) = would_lose.iter().find(|(has, _)| *has) {
            return Err(Code::Conflict
                .at("goal_id", format_args!("{} has {what}: merge the other way round", quoted(&from.id))));
        }
        self.world.rules.limits.list("merged_from", into.grain.merged_from.len() + 1)
    }

    /// After an error the turn must be undone.
    pub(super) fn merge(&mut self, from: &Id, into: &Id, why: Why) -> Result<()> {
        for (field, id) in [("goal_id", from), ("into", into)] {
            self.unfold_around(&*self.require_open(field, id)?);
        }
        self.propagate();
        let (from, old) = (self.require_open("goal_id", from)?, self.require_open("into", into)?);
        if from.number == old.number {
            return Ok(());
        }
        self.check_mergeable(&from, &old)?;
        let mut new = Goal::clone(&old);
        new.absorb(&from);
        let is_gained = |link: &&Link| {
            link.goal != old.id && !old.links.contains(link) && self.open_by_id(&link.goal).is_some()
        };
        let mut merge = Merge {
            into: old.id.clone(),
            terms: [old.terms(), new.terms()],
            gained: from.links.iter().filter(is_gained).cloned().collect(),
            moved: Vec::new(),
        };
        merge.moved.extend(
            new.links
                .extract_if(.., |link| link.goal == from.id)
                .map(|link| (old.id.clone(), link.tie, false)),
        );
        new.links.extend_from_slice(&merge.gained);
        let reason = format!("{} was merged into it: {}", quoted(&from.title), why.reason);
        self.record(Some(old.clone()), new, Why::new(why.actor, reason).called(GoalVerb::Merged));

        let relinked =
            Why::arbiter(format!("{} was merged into {}", quoted(&from.title), quoted(&old.title)));
        for holder in self.holders_of(&from.id) {
            let Some(before) = self.open(holder).cloned() else { continue };
            let mut after = Goal::clone(&before);
            for Link { tie, .. } in
                after.links.extract_if(.., |link| link.goal == from.id).collect::<Vec<_>>()
            {
                let link = Link { tie, goal: old.id.clone() };
                merge.moved.push((before.id.clone(), tie, !after.links.contains(&link)));
                after.links.extend(Some(link).filter(|link| !before.links.contains(link)));
            }
            self.record(Some(before), after, relinked.clone());
        }
        let merged = self.require("into", &old.id)?;
        self.check_graph(&merged).and_then(|()| self.check_size(&merged))?;
        let from = self.require("goal_id", &from.id)?;
        let from = self.regrain(from, |grain| grain.merge = Some(merge.into()));
        self.close_with(from, Vec::new(), GoalState::Dropped, relinked);
        self.propagate();
        self.require("into", &old.id)?.gate.verdict.must_not_block()
    }

    fn unmerge(&mut self, id: &Id, why: Why) -> Result<()> {
        let from = self.find_unmerged(id).ok_or_else(|| crate::mind::turn::no_such_goal("goal_id", id))?;
        let Some(merge) = from.grain.merge.clone() else {
            return Err(
                Code::Conflict.at("goal_id", format_args!("{} is not merged into another goal", quoted(id)))
            );
        };
        let old =
            self.find_unmerged(&merge.into).filter(|it| it.merged_into().is_none()).ok_or_else(|| {
                Code::Conflict.at(
                    "goal_id",
                    format_args!("{} has been merged since: unmerge that first", quoted(&merge.into)),
                )
            })?;
        if let Some(later) = old.grain.merged_from.last().filter(|last| *last != id) {
            return Err(Code::Conflict
                .at("goal_id", format_args!("{} was merged later: unmerge that first", quoted(later))));
        }
        if from.made_by_user() || old.made_by_user() || old.is_paused_by_user() || !old.is_open() {
            self.speaker.must_be_user_to("unmerge goals that the user made or paused, or that are closed")?;
        }
        if !self.speaker.is_user() {
            old.gate.verdict.must_allow()?;
        }
        let (mut new, [before, after]) = (Goal::clone(&old), merge.terms.clone());
        // What has been edited since stays as it is.
        if new.details == after.0 {
            new.details = before.0;
        }
        new.window = if new.window == after.1 { before.1 } else { new.window };
        new.own_origin = if new.own_origin == after.2 { before.2 } else { new.own_origin };
        new.progress = if new.progress == after.3 { before.3 } else { new.progress };
        new.links.retain(|link| !merge.gained.contains(link));
        new.children_completed = new.children_completed.saturating_sub(from.children_completed);
        new.grain.edit().merged_from.retain(|it| it != id);
        new.keep_apart_from(id);
        let parted =
            Why::new(why.actor, format!("{} and {} were unmerged", quoted(&from.title), quoted(&old.title)));
        self.record(Some(old), new, parted.clone());
        self.reopen_one(from, why)?;
        for (holder, tie, was_given) in merge.moved {
            let Some(before) = self.open_by_id(&holder).cloned() else { continue };
            let mut after = Goal::clone(&before);
            let (given, own) = (Link { tie, goal: merge.into.clone() }, Link { tie, goal: id.clone() });
            after.links.retain(|link| !(was_given && *link == given) && *link != own);
            after.links.push(own);
            self.revise(Some(before), after, parted.clone())?;
        }
        Ok(())
    }
}

/// The other goal takes over the children, links, tags and earlier deadline of this one, whose id and
/// title then lead to it.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MergeGoals {
    /// The goal that is merged away.
    #[serde(alias = "from")]
    goal_id: Id,
    /// The goal that stays.
    #[serde(alias = "to")]
    into: Id,
    reason: Option<Text>,
}

impl Command for MergeGoals {
    type Reply = GoalReply;

    fn target(&self) -> Option<&Id> {
        Some(&self.goal_id)
    }

    fn apply(self, turn: &mut Turn<'_>) -> Result<GoalReply> {
        let why = turn.why(self.reason.as_ref(), || "they are the same goal".into())?;
        turn.merge(&self.goal_id, &self.into, why)?;
        GoalReply::of(turn, &self.into)
    }
}

/// The two are never suggested again.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnmergeGoal {
    /// The goal that was merged away.
    goal_id: Id,
    reason: Option<Text>,
}

impl Command for UnmergeGoal {
    type Reply = GoalReply;

    fn apply(self, turn: &mut Turn<'_>) -> Result<GoalReply> {
        let why = turn.why(self.reason.as_ref(), || format!("unmerged by {}", turn.speaker.actor))?;
        turn.unmerge(&self.goal_id, why)?;
        GoalReply::of(turn, &self.goal_id)
    }
}
