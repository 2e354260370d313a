//! The commands that move one goal through its lifecycle.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::view::GoalView;
use super::{Goal, GoalState};
use crate::mind::pursuit::sequel::FollowUpHint;
use crate::mind::reading::List;
use crate::mind::refusal::{Code, Result};
use crate::mind::terms::{Id, Object, Text};
use crate::mind::transition::Why;
use crate::mind::{Command, Turn};
use crate::time::Moment;

#[derive(Debug, Serialize, JsonSchema)]
pub struct GoalReply {
    /// As it is once the arbiter has had its say.
    goal: GoalView,
}

impl GoalReply {
    pub(in crate::mind) fn of(turn: &mut Turn<'_>, id: &Id) -> Result<Self> {
        turn.settled_view(id).map(|goal| Self { goal })
    }
}

impl Turn<'_> {
    /// The speaker's reason if they gave one, and otherwise a plain statement of what they did.
    pub(in crate::mind) fn why(&self, reason: Option<&Text>, plain: impl FnOnce() -> String) -> Result<Why> {
        let reason = reason.filter(|reason| !reason.is_empty());
        self.world.rules.limits.text("reason", reason.map(|reason| &**reason))?;
        Ok(Why::new(self.speaker.actor, reason.map_or_else(plain, Text::to_string)))
    }
}

/// Declares a command that takes a `goal_id`, a `reason` and the given fields, and replies with
/// the goal.
macro_rules! transition {
    (
        $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* }
        $done:literal, |$turn:ident, $id:ident, $why:ident| $body:expr
    ) => {
        #[derive(Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            goal_id: Id,
            /// Kept in the goal's history, and sent with its events.
            reason: Option<Text>,
            $($(#[$meta])* $field: $type,)*
        }

        impl Command for $name {
            type Reply = GoalReply;
            // What follows a goal may be blocked without undoing its end.
            const MAY_BE_BLOCKED: bool = true;

            fn target(&self) -> Option<&Id> {
                Some(&self.goal_id)
            }

            fn apply(self, $turn: &mut Turn<'_>) -> Result<GoalReply> {
                let Self { goal_id: $id, reason, $($field),* } = self;
                let $why = $turn.why(reason.as_ref(), || format!("{} by {}", $done, $turn.speaker.actor))?;
                $body?;
                GoalReply::of($turn, &$id)
            }
        }
    };
}

transition!(
    ActivateGoal {
        /// Handed to planners with the intention.
        execution_context: Option<Object>,
    } "activated",
    |turn, id, why| {
        if let Some(context) = execution_context {
            let old = turn.require_open("goal_id", &id)?;
            let mut new = Goal::clone(&old);
            new.details.execution_context = Some(context);
            new.details.check(&turn.world.rules.limits)?;
            turn.revise(Some(old), new, why.clone())?;
        }
        turn.activate(&id, why)
    }
);
transition!(ResumeGoal {} "resumed", |turn, id, why| turn.resume(&id, why));
transition!(DropGoal {} "dropped", |turn, id, why| turn.close(&id, GoalState::Dropped, why));
transition!(ReopenGoal {} "reopened", |turn, id, why| turn.reopen(&id, why));

transition!(
    PauseGoal {
        /// When the pause ends by itself. A bare date is the start of that day.
        until: Option<Moment>,
    }
    "paused", |turn, id, why| {
        let until = until.map(|until| until.start(turn.lens().zone()));
        turn.pause(&id, until, why)
    }
);

transition!(
    CompleteGoal {
        /// Any JSON that shows the goal was reached. It is kept in the goal's history.
        evidence: Option<serde_json::Value>,
        /// Goals to make now, besides those that it has in store.
        follow_ups: Option<List<FollowUpHint>>,
        token: Option<Id>,
    }
    "completed", |turn, id, why| {
        let limits = &turn.world.rules.limits;
        if let Some(evidence) = &evidence {
            limits.value("evidence", evidence)?;
            // Numbers such as 1e15 are written out longer than they came in.
            if evidence.to_string().len() > limits.message_bytes {
                return Err(Code::Limit.at("evidence", "is larger than limits.message_bytes"));
            }
        }
        turn.present(&id, token.as_ref())?;
        let (goal, follow_ups) = (turn.require("goal_id", &id)?, turn.follow_ups(follow_ups.unwrap_or_default())?);
        turn.close(&id, GoalState::Completed, Why { evidence, ..why })?;
        follow_ups.iter().filter(|_| goal.is_open()).try_for_each(|it| turn.follow_up(&goal, it))
    }
);
