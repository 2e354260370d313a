//! `goal.sync`: goals that mirror the status of something in another system.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mind::goal::{Goal, GoalState};
use crate::mind::reading::vocabulary;
use crate::mind::refusal::{Code, Refusal, Result, quoted};
use crate::mind::terms::{Actor, Id};
use crate::mind::transition::Why;
use crate::mind::{Command, Speaker, Turn};

vocabulary! {
    pub enum ForeignStatus {
        Open = "open" | "active" | "proposed" | "todo" | "in_progress" | "running",
        Paused = "paused" | "blocked" | "on_hold" | "suspended" | "dormant" | "deferred",
        Completed = "completed" | "done" | "resolved" | "achieved",
        Dropped = "dropped" | "cancelled" | "canceled" | "abandoned" | "failed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mirror {
    source: Id,
    status: ForeignStatus,
    reported_by: Actor,
    /// The goal could not follow yet. Each cycle of consolidation tries again.
    is_behind: bool,
}

impl Turn<'_> {
    /// Has a goal follow a status, with the rights of whoever reported it.
    fn follow(&mut self, id: &Id, mirror: &Mirror) -> Result<()> {
        let why =
            Why::new(mirror.reported_by, format!("{} says it is {}", quoted(&mirror.source), mirror.status));
        let follow = |turn: &mut Self| {
            let old = turn.require("goal_id", id)?;
            // A tracker that closes a duplicate does not mean the goal that lives on.
            if old.id != *id {
                return Err(Code::Conflict
                    .at("goal_id", format_args!("it was merged into {}: report that one", quoted(&old.id))));
            }
            turn.regrain(old.clone(), |grain| {
                grain.mirror = Some(Mirror { is_behind: false, ..mirror.clone() })
            });
            match mirror.status {
                ForeignStatus::Open if !old.is_open() => {
                    turn.speaker.must_be_user_to("reopen a goal").and_then(|()| turn.reopen(id, why))
                }
                // It ends only a pause that came the same way.
                ForeignStatus::Open
                    if old.pause.is_some_and(|it| it.by == mirror.reported_by)
                        && old.was_paused_elsewhere() =>
                {
                    turn.resume(id, why)
                }
                ForeignStatus::Open => Ok(()),
                ForeignStatus::Paused => turn.pause(id, None, why),
                ForeignStatus::Completed => turn.close(id, GoalState::Completed, why),
                ForeignStatus::Dropped => turn.close(id, GoalState::Dropped, why),
            }
        };
        self.as_speaker(Speaker::new(mirror.reported_by, self.world.now), |turn| turn.attempt(follow))
    }

    pub(super) fn sync_again(&mut self, number: u64) {
        let behind = self
            .open(number)
            .and_then(|goal| Some((goal.id.clone(), goal.grain.mirror.clone().filter(|it| it.is_behind)?)));
        if let Some((id, mirror)) = behind {
            _ = self.follow(&id, &mirror);
        }
    }
}

impl Goal {
    fn was_paused_elsewhere(&self) -> bool {
        self.grain.mirror.as_ref().is_some_and(|it| it.status == ForeignStatus::Paused)
    }
}

/// A status that is as it was last time changes nothing, so it is safe to send them all again.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SyncGoals {
    /// The name of the other system.
    source: Id,
    /// By `goal_id`: `open`, `paused`, `completed` or `dropped`, or a word such as `in_progress` or `done`.
    statuses: BTreeMap<Id, ForeignStatus>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Synced {
    synced: Vec<Id>,
    /// By `goal_id`. An open goal follows later if it can, as when its blocker is done.
    refused: BTreeMap<Id, Refusal>,
}

impl Command for SyncGoals {
    type Reply = Synced;
    const MAY_BE_BLOCKED: bool = true;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Synced> {
        turn.world.rules.limits.list("statuses", self.statuses.len())?;
        let (mut synced, mut refused) = (Vec::new(), BTreeMap::new());
        for (id, status) in self.statuses {
            let mirror = Mirror {
                source: self.source.clone(),
                status,
                reported_by: turn.speaker.actor,
                is_behind: false,
            };
            let is_as_before =
                |it: &Mirror| (&it.source, it.status, it.is_behind) == (&self.source, status, false);
            let is_known =
                turn.find_unmerged(&id).is_some_and(|it| it.grain.mirror.as_ref().is_some_and(is_as_before));
            match if is_known { Ok(()) } else { turn.follow(&id, &mirror) } {
                Ok(()) => synced.push(id),
                Err(refusal) => {
                    if let Some(goal) = turn.open_by_id(&id).cloned() {
                        turn.regrain(goal, |grain| grain.mirror = Some(Mirror { is_behind: true, ..mirror }));
                    }
                    refused.insert(id, Refusal { policy: None, ..refusal });
                }
            }
        }
        Ok(Synced { synced, refused })
    }
}
