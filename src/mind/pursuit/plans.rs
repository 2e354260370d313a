//! `plan.attach` and `plan.report`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mind::goal::commands::GoalReply;
use crate::mind::goal::{Details, Goal, Origin};
use crate::mind::motivation::Trigger;
use crate::mind::motivation::urges::Axis;
use crate::mind::reading::vocabulary;
use crate::mind::refusal::{Code, Result, quoted, shortened};
use crate::mind::terms::{Id, Object, Score, Text, sparse};
use crate::mind::transition::Why;
use crate::mind::values::Evaluation;
use crate::mind::values::item::{Concern, Matter};
use crate::mind::{Command, Turn};
use crate::time::Timestamp;

/// How many plans a goal's own record keeps, and how much of each summary.
const KEPT: usize = 20;
const SUMMARY_CHARS: usize = 500;

vocabulary! {
    pub enum PlanOutcome {
        Succeeded = "succeeded" | "success",
        Failed = "failed" | "failure",
    }
}

sparse! {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct Plan {
        pub plan_id: Id,
        pub attached_at: Timestamp,
        ..
        pub summary: Option<Text>,
        pub outcome: Option<PlanOutcome>,
        pub reported_at: Option<Timestamp>,
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttachPlan {
    goal_id: Id,
    /// Attaching the same id again starts that plan afresh.
    plan_id: Id,
    summary: Option<Text>,
    /// Replaces the goal's.
    execution_context: Option<Object>,
    token: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Attached {
    #[serde(flatten)]
    goal: GoalReply,
    /// What the policy said of the plan.
    policy: Evaluation,
}

impl Command for AttachPlan {
    type Reply = Attached;

    fn target(&self) -> Option<&Id> {
        Some(&self.goal_id)
    }

    fn apply(self, turn: &mut Turn<'_>) -> Result<Attached> {
        let (limits, now) = (&turn.world.rules.limits, turn.world.now);
        limits.text("summary", self.summary.as_deref())?;
        limits.object("execution_context", self.execution_context.as_ref())?;
        turn.present(&self.goal_id, self.token.as_ref())?;
        let old = turn.require_open("goal_id", &self.goal_id)?;
        old.gate.verdict.must_allow()?;
        let details = Details { execution_context: self.execution_context.clone(), ..Details::default() };
        let policy =
            turn.gate_plan(&old, Matter { title: self.summary.clone(), details, ..Matter::default() })?;
        let plan = Plan {
            plan_id: self.plan_id,
            attached_at: now,
            summary: self.summary,
            outcome: None,
            reported_at: None,
        };
        let mut new = Goal::clone(&old);
        new.details.execution_context = self.execution_context.or(new.details.execution_context);
        new.clock.touched_at = now;
        let pursuit = new.pursuit.edit();
        pursuit.last_planned_at = Some(now);
        pursuit.plans.retain(|it| it.plan_id != plan.plan_id);
        pursuit.plans.drain(..pursuit.plans.len().saturating_sub(KEPT - 1));
        let summary = plan.summary.as_ref().map(|summary| shortened(summary, SUMMARY_CHARS).into());
        pursuit.plans.push(Plan { summary, ..plan.clone() });
        let why = Why::new(turn.speaker.actor, format!("the plan {} was attached", quoted(&plan.plan_id)));
        turn.mind.state.parts.metrics.edit().plans.attached += 1;
        let new = turn.revise(Some(old), new, Why { plan: Some(plan.into()), ..why })?;
        turn.announce_verdict(policy.clone(), Some(new));
        Ok(Attached { goal: GoalReply::of(turn, &self.goal_id)?, policy })
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReportPlan {
    goal_id: Id,
    plan_id: Id,
    /// A success does not complete the goal: `goal.complete` does.
    outcome: PlanOutcome,
    /// What happened.
    #[serde(alias = "reason")]
    summary: Option<Text>,
    /// The goal's, as it now stands.
    progress: Option<Score>,
    token: Option<Id>,
}

impl Command for ReportPlan {
    type Reply = GoalReply;

    fn target(&self) -> Option<&Id> {
        Some(&self.goal_id)
    }

    fn apply(self, turn: &mut Turn<'_>) -> Result<GoalReply> {
        turn.present(&self.goal_id, self.token.as_ref())?;
        // A predicate or the user may close the goal before its planner is heard.
        let (old, now) = (turn.require("goal_id", &self.goal_id)?, turn.world.now);
        let mut new = Goal::clone(&old);
        let pursuit = new.pursuit.edit();
        let Some(plan) = pursuit.plans.iter_mut().find(|plan| plan.plan_id == self.plan_id) else {
            let problem = format!(
                "{} is not among this goal's last {KEPT} plans: attach it first",
                quoted(&self.plan_id)
            );
            return Err(Code::NotFound.at("plan_id", problem));
        };
        if plan.outcome.replace(self.outcome) == Some(self.outcome) {
            return GoalReply::of(turn, &self.goal_id);
        }
        plan.reported_at = Some(now);
        let plan = Some(Box::new(plan.clone()));
        let counts = &mut turn.mind.state.parts.metrics.edit().plans;
        match self.outcome {
            PlanOutcome::Succeeded => {
                (pursuit.plans_succeeded, pursuit.failures_in_a_row) = (pursuit.plans_succeeded + 1, 0);
                counts.succeeded += 1;
                new.clock.progress(now);
            }
            PlanOutcome::Failed => {
                pursuit.plans_failed += 1;
                pursuit.failures_in_a_row += 1;
                counts.failed += 1;
            }
        }
        if old.is_open() {
            turn.set_progress(&mut new, self.progress)?;
        }
        let why = turn
            .why(self.summary.as_ref(), || format!("the plan {} {}", quoted(&self.plan_id), self.outcome))?;
        let new = turn.record(Some(old), new, Why { plan, ..why });
        turn.feel(
            if self.outcome == PlanOutcome::Failed { Trigger::PlanFailed } else { Trigger::PlanSucceeded },
            1.0,
        );
        if new.pursuit.failures_in_a_row > 1 && new.origin() == Origin::User {
            turn.note_lead(Axis::Competence, &new.title, &Concern::of(&new), None);
        }
        turn.give_up_if_failing(new);
        GoalReply::of(turn, &self.goal_id)
    }
}
