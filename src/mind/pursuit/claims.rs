//! `intention.claim` and `intention.unclaim`: one worker at a time, under a lease.

use std::cmp::Reverse;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mind::arbiter::Tier;
use crate::mind::goal::view::Intention;
use crate::mind::goal::{Goal, GoalState, Horizon};
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::Id;
use crate::mind::transition::Why;
use crate::mind::{Command, Lens, Turn};
use crate::time::{Span, Timestamp};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub worker: Id,
    token: Id,
    lease: Span,
    pub until: Timestamp,
}

impl Goal {
    pub fn is_begun(&self) -> bool {
        self.progress.get() > 0.0 || self.pursuit.claim.is_some()
    }

    /// A theme or a parent is reached through other goals.
    pub fn is_workable(&self) -> bool {
        self.is_active() && self.horizon != Horizon::Theme && !self.derived.has_open_children
    }
}

impl<'a> Lens<'a> {
    /// The intentions that are work, best first.
    pub fn next_steps(self) -> Vec<&'a Arc<Goal>> {
        let is_quiet = self.is_quiet();
        let is_due = |goal: &&Arc<Goal>| goal.is_workable() && !(is_quiet && goal.tier() == Tier::Secondary);
        let mut steps: Vec<_> = self.state.active().iter().filter(is_due).collect();
        steps.sort_by_cached_key(|goal| (goal.tier(), Reverse(self.score(goal).millionths()), goal.number));
        steps
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClaimIntention {
    worker: Id,
    /// The default is `pursuit.lease`, and the most is `pursuit.longest_lease`.
    lease_seconds: Option<f64>,
    /// This intention, and not the best.
    goal_id: Option<Id>,
    /// Renews the claim that has this token.
    token: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Claimed {
    /// Null if there is nothing to claim.
    intention: Option<Intention>,
    /// For `plan.attach`, `plan.report`, `goal.update` and `goal.complete`. Each use renews the lease.
    token: Option<Id>,
}

impl Command for ClaimIntention {
    type Reply = Claimed;

    fn target(&self) -> Option<&Id> {
        self.goal_id.as_ref()
    }

    fn apply(self, turn: &mut Turn<'_>) -> Result<Claimed> {
        let rules = &turn.world.rules.pursuit;
        let lease = self.lease_seconds.map_or(rules.lease, |seconds| Span::seconds(1).times(seconds));
        if lease <= Span::millis(0) {
            return Err(Code::Invalid.at("lease_seconds", "must be more than 0"));
        } else if lease > rules.longest_lease {
            return Err(Code::Limit
                .at("lease_seconds", format_args!("pursuit.longest_lease is {}", rules.longest_lease)));
        }
        let old = match &self.token {
            Some(token) => turn.claimed_with(token, self.goal_id.as_ref())?,
            None => match turn.claimable(self.goal_id.as_ref())? {
                Some(goal) => goal,
                None => return Ok(Claimed { intention: None, token: None }),
            },
        };
        let (mut new, is_renewal) = (Goal::clone(&old), self.token.is_some());
        let token = self.token.unwrap_or_else(|| turn.new_id([old.number, old.revision]));
        let why = Why::new(turn.speaker.actor, format!("claimed by {}", quoted(&self.worker)));
        new.pursuit.edit().claim =
            Some(Claim { worker: self.worker, token: token.clone(), lease, until: turn.world.now + lease });
        new.clock.touched_at = turn.world.now;
        let new = if is_renewal { turn.put(Some(old), new) } else { turn.record(Some(old), new, why) };
        turn.settle();
        Ok(Claimed { intention: Some(turn.lens().intention(&new)), token: Some(token) })
    }
}

impl Turn<'_> {
    fn claimable(&self, wanted: Option<&Id>) -> Result<Option<Arc<Goal>>> {
        let mut free = self.lens().next_steps();
        free.retain(|goal| goal.pursuit.claim.is_none());
        let Some(id) = wanted else { return Ok(free.first().copied().cloned()) };
        let goal = self.require_open("goal_id", id)?;
        let problem = match &goal.pursuit.claim {
            Some(claim) => format!("is claimed by {} until {}", quoted(&claim.worker), claim.until),
            None if !goal.is_active() => format!("is no intention: {}", self.explain_obstacle(&goal)),
            None if !goal.is_workable() => "is a theme or has open children, and is never claimed".into(),
            None if goal.tier() != Tier::Secondary => return Ok(Some(goal)),
            None if self.lens().is_quiet() => "is secondary, and these are the user's quiet hours".into(),
            None if free.iter().any(|it| it.tier() == Tier::Primary) => {
                "is secondary, and a primary intention is unclaimed".into()
            }
            None => return Ok(Some(goal)),
        };
        Err(Code::Conflict.at("goal_id", format_args!("{} {problem}", quoted(id))))
    }

    fn claimed_with(&self, token: &Id, id: Option<&Id>) -> Result<Arc<Goal>> {
        let is_it = |goal: &&Arc<Goal>| goal.has_token(token) && id.is_none_or(|id| *id == goal.id);
        self.mind.state.active().iter().find(is_it).cloned().ok_or_else(stale)
    }

    /// Refuses a stale token, and renews the lease of a live one.
    pub(in crate::mind) fn present(&mut self, id: &Id, token: Option<&Id>) -> Result<()> {
        let Some(token) = token else { return Ok(()) };
        let old = self.require("goal_id", id)?;
        // A worker that missed the reply to its completion may say so again.
        if old.state == GoalState::Completed && old.has_token(token) {
            return Ok(());
        }
        let mut new = Goal::clone(&*self.claimed_with(token, Some(&old.id))?);
        new.pursuit.edit().claim.iter_mut().for_each(|claim| claim.until = self.world.now + claim.lease);
        self.put(Some(old), new);
        Ok(())
    }
}

impl Goal {
    fn has_token(&self, token: &Id) -> bool {
        self.pursuit.claim.as_ref().is_some_and(|claim| claim.token == *token)
    }
}

fn stale() -> crate::mind::refusal::Refusal {
    Code::Conflict.at(
        "token",
        "this claim has ended: its lease ran out, it was given up, or the goal is no longer work to do",
    )
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnclaimIntention {
    token: Id,
    goal_id: Option<Id>,
    /// Not needed, since the token says who.
    #[serde(rename = "worker")]
    _worker: Option<Id>,
}

impl Command for UnclaimIntention {
    type Reply = Claimed;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Claimed> {
        let old = turn.claimed_with(&self.token, self.goal_id.as_ref())?;
        let mut new = Goal::clone(&old);
        new.pursuit.edit().claim = None;
        let new = turn.record(Some(old), new, Why::new(turn.speaker.actor, "its claim was given up"));
        Ok(Claimed { intention: Some(turn.lens().intention(&new)), token: None })
    }
}
