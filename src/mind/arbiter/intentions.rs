//! `intention.list` and `intention.focus`.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::mind::goal::view::Intention;
use crate::mind::goal::{Horizon, Origin};
use crate::mind::page::{Items, Page};
use crate::mind::reading::List;
use crate::mind::refusal::Result;
use crate::mind::terms::{Id, Text};
use crate::mind::{Query, Scope, warm};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListIntentions {
    horizon: Option<Horizon>,
    origin: Option<Origin>,
    /// An intention must have all of these.
    #[serde(default)]
    tags: List<Text>,
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Intentions {
    /// Best first: by tier, then by score.
    intentions: Items<Intention>,
    next_cursor: Option<String>,
}

impl Query for ListIntentions {
    type Reply = Intentions;

    const QUICK: bool = true;

    fn answer(self, scope: &Scope<'_>) -> Result<Intentions> {
        scope.lens.rules.limits.texts("tags", &self.tags)?;
        warm::intentions(scope.lens.state);
        let (lens, scorer) = (scope.lens, scope.lens.scorer());
        let mut best: SmallVec<_, 16> = (lens.state.active().iter())
            .filter(|goal| goal.fits(self.horizon, self.origin, &self.tags))
            .map(|goal| (goal, scorer.score(&lens.standing(goal))))
            .map(|(goal, score)| ((goal.tier(), Reverse(score.millionths()), goal.number), goal, score))
            .collect();
        best.sort_unstable_by_key(|(rank, ..)| *rank);
        let best = best.iter().map(|(_, goal, score)| lens.scored_intention(goal, *score));
        let (intentions, next_cursor) = Page::of(best, self.limit, self.cursor.as_ref(), scope.room)?;
        Ok(Intentions { intentions, next_cursor })
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetFocus {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Focus {
    intention: Option<Intention>,
}

impl Query for GetFocus {
    type Reply = Focus;

    const QUICK: bool = true;

    fn answer(self, scope: &Scope<'_>) -> Result<Focus> {
        Ok(Focus { intention: scope.lens.state.focus().map(|goal| scope.lens.intention(goal)) })
    }
}
