//! Making and removing links between goals.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::view::GoalView;
use super::{Goal, GoalState, Link, Tie};
use crate::mind::reading::vocabulary;
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::{Id, Text};
use crate::mind::{Command, Turn};

vocabulary! {
    /// How `from` relates to `to`.
    pub enum Relation {
        DecomposesInto = "decomposes_into",
        Blocks = "blocks",
        Requires = "requires" | "depends_on" | "blocked_by",
        Enables = "enables",
        ContributesTo = "contributes_to",
        ConflictsWith = "conflicts_with",
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LinkRequest<const ADD: bool> {
    from: Id,
    relation: Relation,
    to: Id,
    reason: Option<Text>,
}

pub type LinkGoals = LinkRequest<true>;
pub type UnlinkGoals = LinkRequest<false>;

/// Both ends of the link, as they are afterwards.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Linked {
    from: GoalView,
    to: GoalView,
}

impl<const ADD: bool> Command for LinkRequest<ADD> {
    type Reply = Linked;

    fn target(&self) -> Option<&Id> {
        Some(&self.from)
    }

    fn apply(self, turn: &mut Turn<'_>) -> Result<Linked> {
        let (source, target) = (turn.require("from", &self.from)?, turn.require("to", &self.to)?);
        let (from, to) = (("from", &source.id), ("to", &target.id));
        let opposes = |a: &Goal, b: &Goal| a.linked(Tie::ConflictsWith).any(|id| *id == b.id);
        let (holder, tie, other) = match self.relation {
            Relation::DecomposesInto => (to, Tie::ChildOf, from),
            Relation::Blocks => (to, Tie::Requires, from),
            Relation::Requires => (from, Tie::Requires, to),
            Relation::Enables => (from, Tie::Enables, to),
            Relation::ContributesTo => (from, Tie::ContributesTo, to),
            // A conflict is mutual, so one end holds it whichever way it is asked for.
            Relation::ConflictsWith
                if opposes(&target, &source)
                    || source.number < target.number && !opposes(&source, &target) =>
            {
                (to, Tie::ConflictsWith, from)
            }
            Relation::ConflictsWith => (from, Tie::ConflictsWith, to),
        };
        let old = turn.require_open(holder.0, holder.1)?;
        let mut new = Goal::clone(&old);
        if ADD {
            turn.add_link(&mut new, tie, other.0, other.1)?;
        } else {
            turn.remove_links(&mut new, |link| link.tie == tie && link.goal == *other.1)?;
        }
        if new != *old {
            let done = if ADD { "linked" } else { "unlinked" };
            let why = turn.why(self.reason.as_ref(), || {
                let (from, to) = (quoted(&source.title), quoted(&target.title));
                format!("{done}: {from} {} {to}", self.relation)
            })?;
            turn.revise(Some(old), new, why)?;
        }
        Ok(Linked { from: turn.settled_view(&self.from)?, to: turn.settled_view(&self.to)? })
    }
}

impl Turn<'_> {
    /// Adds a link to a goal that is about to be recorded by [`Turn::revise`].
    pub(super) fn add_link(&self, goal: &mut Goal, tie: Tie, field: &str, other: &Id) -> Result<()> {
        let other = &self.find(other).map_or(other.clone(), |it| it.id.clone());
        let link = Link { tie, goal: other.clone() };
        if goal.links.contains(&link) {
            return Ok(());
        }
        if *other == goal.id {
            return Err(Code::Conflict.at(field, format_args!("{0} -> {0} is a cycle", quoted(other))));
        }
        // A blocker that is already done holds nothing back, and does no harm.
        if tie != Tie::Requires || self.require(field, other)?.state != GoalState::Completed {
            self.require_open(field, other)?;
        }
        goal.links.push(link);
        self.world.rules.limits.list(field, goal.linked(tie).count())
    }

    pub(super) fn remove_links(&mut self, goal: &mut Goal, goes: impl Fn(&Link) -> bool) -> Result<()> {
        for link in goal.links.extract_if(.., |link| goes(link)) {
            let parent = self.open_by_id(&link.goal).filter(|_| link.tie == Tie::ChildOf);
            if parent.is_some_and(|parent| parent.is_paused_by_user()) {
                self.speaker.must_be_user_to("take a goal out from under the user's pause")?;
            }
            if parent.is_some_and(|parent| parent.decision().holds()) {
                self.speaker.must_be_user_to("take a goal out from under one that the policy holds back")?;
            }
            if link.tie == Tie::Requires && self.speaker.is_user() {
                goal.review.retain(|blocker| *blocker != link.goal);
            }
            self.vacancy = true;
        }
        Ok(())
    }
}
