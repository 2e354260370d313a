//! What planners and schedulers do with a goal: claims, plans, predicates, and what comes after it.

pub mod claims;
pub mod facts;
pub mod plans;
pub mod predicate;
pub mod recurrence;
pub mod sequel;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::claims::Claim;
use self::plans::Plan;
use self::predicate::Predicate;
use self::recurrence::Series;
use self::sequel::FollowUp;
use super::rare::blank;
use super::terms::{Actor, sparse};
use crate::time::Timestamp;

sparse! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Pursuit {
        ..
        pub claim: Option<Claim>,
        /// The newest few, oldest first. The history has them all.
        pub plans: Vec<Plan>,
        pub last_planned_at: Option<Timestamp>,
        pub plans_succeeded: u64,
        pub plans_failed: u64,
        /// Since the last success or review.
        pub failures_in_a_row: u64,
        pub series: Option<Series>,
        pub follow_ups: Vec<By<FollowUp>>,
        pub success_when: Option<By<Predicate>>,
        pub failure_when: Option<By<Predicate>>,
    }
}
blank!(Pursuit);

/// An instruction for later, which is carried out with the rights of whoever gave it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct By<T> {
    pub actor: Actor,
    pub what: T,
}

impl Pursuit {
    /// 1 until a plan fails, and then the share of plans that succeed, with one success assumed.
    pub fn feasibility(&self) -> f64 {
        (self.plans_succeeded + 1) as f64 / (self.plans_succeeded + self.plans_failed + 1) as f64
    }

    pub fn predicates(&self) -> impl Iterator<Item = &Predicate> {
        self.success_when.iter().chain(&self.failure_when).map(|it| &it.what)
    }

    /// Roughly the bytes of the text that it holds.
    pub fn weight(&self) -> usize {
        let plans = self.plans.iter().map(|plan| 400 + plan.summary.as_deref().map_or(0, str::len));
        let follow_ups = self.follow_ups.iter().map(|it| it.what.weight());
        plans.chain(follow_ups).chain(self.predicates().map(|it| 2 * it.text().len())).sum()
    }
}
