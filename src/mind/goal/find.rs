//! `goal.find`.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::GoalState;
use crate::mind::refusal::Result;
use crate::mind::terms::{Id, Text};
use crate::mind::{Query, Scope};

const MOST_MATCHES: usize = 10;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FindGoals {
    /// The start of a `goal_id`.
    prefix: Id,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Matches {
    /// The first 10, in the order of their ids. So a goal with that very id comes first.
    matches: Vec<Match>,
    /// Whether there are others.
    more: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Match {
    goal_id: Id,
    title: Text,
    state: GoalState,
}

impl Query for FindGoals {
    type Reply = Matches;

    fn answer(self, scope: &Scope<'_>) -> Result<Matches> {
        let mut found = Matches::default();
        scope.archive.numbers(&self.prefix, &mut |number| {
            found.more = found.matches.len() == MOST_MATCHES;
            if found.more {
                return ControlFlow::Break(());
            }
            found.matches.extend(scope.numbered(number).map(|goal| Match {
                goal_id: goal.id.clone(),
                title: goal.title.clone().into(),
                state: goal.state,
            }));
            ControlFlow::Continue(())
        });
        Ok(found)
    }
}
