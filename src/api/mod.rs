//! Every operation, declared once. Routing, the service's endpoints, the schemas and the API
//! reference all come from [`OPERATIONS`]. Nothing here knows how a message travels.

pub mod admin;
mod advice;
pub mod cases;
pub mod envelope;
pub mod intake;
pub mod reference;
mod reply;
mod request;
pub mod sandbox;
pub mod schema;
mod subjects;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

use self::admin::Admin;
pub use self::advice::Ask;
pub use self::reply::Reply;
pub use self::request::{Call, Order, Question, Request, same_user};
pub use self::subjects::{Subjects, is_literal_subject};
use crate::mind::arbiter::explain::ExplainGoal;
use crate::mind::arbiter::intentions::{GetFocus, ListIntentions};
use crate::mind::attention::GetAttention;
use crate::mind::attention::questions::AnswerQuestion;
use crate::mind::attention::relevance::ScoreRelevance;
use crate::mind::briefing::GetBriefing;
use crate::mind::consolidation::RunConsolidation;
use crate::mind::consolidation::detail::UnfoldGoal;
use crate::mind::consolidation::merging::{MergeGoals, UnmergeGoal};
use crate::mind::consolidation::suggestions::{ListSuggestions, RefuseSuggestion};
use crate::mind::consolidation::sync::SyncGoals;
use crate::mind::goal::commands::{ActivateGoal, CompleteGoal, DropGoal, PauseGoal, ReopenGoal, ResumeGoal};
use crate::mind::goal::edit::CreateGoal;
use crate::mind::goal::find::FindGoals;
use crate::mind::goal::graph::GetGraph;
use crate::mind::goal::links::{LinkGoals, UnlinkGoals};
use crate::mind::goal::queries::{GetGoal, ListGoals};
use crate::mind::goal::services::{ProposeGoals, RemoveGoals};
use crate::mind::goal::update::UpdateGoal;
use crate::mind::hobby::ListHobbies;
use crate::mind::metrics::GetMetrics;
use crate::mind::motivation::commands::{GetState, ResetState, SetDriveRange};
use crate::mind::motivation::urges::{ListProposals, SignalDrive};
use crate::mind::percept::Percept;
use crate::mind::prediction::beliefs::{AddEvidence, CreateBelief, GetBelief, ListBeliefs};
use crate::mind::prediction::calibration::GetCalibration;
use crate::mind::prediction::hypotheses::{CreateHypothesis, ListHypotheses, RemoveHypothesis};
use crate::mind::prediction::verdicts::{JudgePrediction, WithdrawPrediction};
use crate::mind::prediction::{CreatePrediction, ListPredictions};
use crate::mind::pursuit::claims::{ClaimIntention, UnclaimIntention};
use crate::mind::pursuit::facts::{GetFacts, SetFacts};
use crate::mind::pursuit::plans::{AttachPlan, ReportPlan};
use crate::mind::reading::read;
use crate::mind::refusal::Result;
use crate::mind::user::{Erase, Export};
use crate::mind::values::amendment::SuggestRule;
use crate::mind::values::audit::ListAudit;
use crate::mind::values::consent::{ListConsents, RecordConsent};
use crate::mind::values::evaluate::Evaluate;
use crate::mind::values::profile::{GetProfile, SetProfile};
use crate::mind::values::rulebook::{ListRules, RemoveRule, SetRule};
use crate::mind::{Command, Query};

#[rustfmt::skip]
pub const OPERATIONS: &[Operation] = &[
    query::<ListIntentions>("intention.list", "List the goals being pursued, best first."),
    query::<GetFocus>("intention.focus", "Show the one intention that matters most."),
    query::<ListGoals>("goal.list", "List goals, with counts."),
    query::<GetGoal>("goal.get", "Show one goal and its history."),
    query::<FindGoals>("goal.find", "Find the goals, open or closed, whose ids start with a prefix."),
    query::<ExplainGoal>("goal.explain", "Say why a goal exists, what its score is made of, and what holds it back."),
    query::<GetGraph>("goal.graph", "Show goals and the links between them."),
    query::<ListHobbies>("hobby.list", "List the agent's hobbies."),
    query::<GetBriefing>("briefing.get", "Sum up what an agent needs to know now, within a size."),
    query::<GetMetrics>("metrics.get", "Count the user's goals, plans and policy outcomes."),
    query::<GetFacts>("facts.get", "Show the facts that predicates read."),
    query::<Evaluate>("policy.evaluate", "Ask whether a goal, plan, skill, signal, fact or explanation is acceptable."),
    query::<ListConsents>("consent.list", "List the goals that wait for consent, and the answers in force."),
    query::<GetProfile>("profile.get", "Show the user's value profile."),
    query::<ListRules>("rule.list", "List the rules in force for the user."),
    query::<ListAudit>("audit.list", "List blocks, consents, proposals, and changes to rules, profile and drives."),
    query::<GetState>("state.get", "Show drives and affect against their baselines, and the weights of attention."),
    query::<GetAttention>("attention.get", "Show the last cycles of attention, and the open questions."),
    query::<ListProposals>("proposal.list", "List the goals that the drives would take up."),
    query::<ScoreRelevance>("relevance.score", "Score texts and entities by how near they are to the intentions."),
    query::<ListPredictions>("prediction.list", "List predictions, with their outcomes."),
    query::<GetCalibration>("prediction.calibration", "Show how well confidence has matched outcomes."),
    query::<ListBeliefs>("belief.list", "List beliefs."),
    query::<GetBelief>("belief.get", "Show one belief and its evidence."),
    query::<ListHypotheses>("hypothesis.list", "List causal hypotheses."),
    query::<ListSuggestions>("suggestion.list", "List the pairs of goals that may be one."),
    query::<Export>("user.export", "Return all that the store holds about the user."),

    command::<Percept>("percept.submit", "Apply a percept at once, and see what it did."),
    command::<CreateGoal>("goal.create", "Create a goal, or reinforce the open one that says the same."),
    command::<UpdateGoal>("goal.update", "Change the fields of an open goal."),
    command::<ActivateGoal>("goal.activate", "Make a goal an intention now."),
    command::<PauseGoal>("goal.pause", "Set a goal and its children aside."),
    command::<ResumeGoal>("goal.resume", "End a pause or a review."),
    command::<CompleteGoal>("goal.complete", "Close a goal as reached."),
    command::<DropGoal>("goal.drop", "Close a goal as abandoned."),
    command::<ReopenGoal>("goal.reopen", "Open a closed goal again.").for_the_user_only(),
    command::<LinkGoals>("goal.link", "Link two goals."),
    command::<UnlinkGoals>("goal.unlink", "Remove a link."),
    command::<RefuseSuggestion>("suggestion.refuse", "Say that two goals are not one, so that they are not suggested again."),
    command::<MergeGoals>("goal.merge", "Make two goals one."),
    command::<UnmergeGoal>("goal.unmerge", "Undo a merge."),
    command::<UnfoldGoal>("goal.unfold", "Bring a goal's folded steps back into view."),
    command::<SyncGoals>("goal.sync", "Have goals follow their status in another system."),
    command::<RunConsolidation>("consolidation.run", "Run a cycle of consolidation now."),
    command::<ProposeGoals>("goal.propose", "Offer goals, and learn which were accepted and why the rest were not."),
    command::<RemoveGoals>("goal.remove", "Drop goals, and learn which could not be."),
    command::<ClaimIntention>("intention.claim", "Take the best unclaimed intention, under a lease."),
    command::<UnclaimIntention>("intention.unclaim", "Give up a claim."),
    command::<AttachPlan>("plan.attach", "Attach a plan to a goal."),
    command::<ReportPlan>("plan.report", "Report how a plan went."),
    command::<SetFacts>("facts.set", "Change the facts, and close the goals whose predicates then hold."),
    command::<RecordConsent>("consent.record", "Grant, deny or revoke consent.").for_the_user_only(),
    command::<SetProfile>("profile.set", "Change the user's value profile.").for_the_user_only(),
    command::<SetRule>("rule.set", "Add a rule, or change one of the user's or a default.").for_the_user_only(),
    command::<RemoveRule>("rule.remove", "Undo an amendment, or remove one of the user's rules.").for_the_user_only(),
    command::<SuggestRule>("rule.suggest", "Suggest a change to a rule, which `allow_amend` may apply."),
    command::<SignalDrive>("drive.signal", "Set an axis's intensity for a topic."),
    command::<SetDriveRange>("drive.set_range", "Bound a drive.").for_the_user_only(),
    command::<ResetState>("state.reset", "Put drives and affect back to their baselines.").for_the_user_only(),
    command::<CreateBelief>("belief.create", "Record a belief."),
    command::<AddEvidence>("belief.add_evidence", "Move a belief by evidence for or against it."),
    command::<CreatePrediction>("prediction.create", "Predict something, with a window and criteria."),
    command::<WithdrawPrediction>("prediction.withdraw", "Take back an open prediction."),
    command::<JudgePrediction>("prediction.judge", "Say whether a prediction came true.").for_the_user_only(),
    command::<CreateHypothesis>("hypothesis.create", "Have an effect predicted whenever its cause is observed."),
    command::<RemoveHypothesis>("hypothesis.remove", "Stop a hypothesis from making predictions."),
    command::<AnswerQuestion>("question.answer", "Close a question, and complete its investigation."),
    command::<Erase>("user.erase", "Remove all that is held about the user.").for_the_user_only(),

    admin::<admin::GetStatus, admin::Status>("status", "Show whether the daemon is ready and keeping up.", |body| read(body).map(Admin::Status)),
    admin::<admin::GetCluster, admin::Cluster>("cluster", "Show which node holds each partition, and how far behind it is.", |body| read(body).map(Admin::Cluster)),
    admin::<admin::ListUsers, admin::Users>("users", "List the users of whom anything is stored.", |body| read(body).map(Admin::Users)),
    admin::<admin::Reload, admin::Reloaded>("reload", "Read the policy's files again.", |body| read(body).map(Admin::Reload)),
    admin::<admin::Backup, admin::BackedUp>("backup", "Write a copy of the store, without pausing.", |body| read(body).map(Admin::Backup)),
    admin::<admin::ListRejected, admin::Rejected>("rejected", "List the percepts that were rejected.", |body| read(body).map(Admin::Rejected)),
    admin::<admin::Resend, admin::Resent>("resend", "Send a rejected percept again, as it was or mended.", |body| read(body).map(Admin::Resend)),
];

pub struct Operation {
    /// `<noun>.<verb>`, or the verb alone for an admin operation.
    pub name: &'static str,
    pub help: &'static str,
    pub kind: Kind,
    /// Only `user` and `operator` may call it. Rules that depend on the goal are the mind's.
    pub user_only: bool,
    pub request_schema: fn(&mut SchemaGenerator) -> Schema,
    pub reply_schema: fn(&mut SchemaGenerator) -> Schema,
}

/// The kind of an operation, with the function that reads its body.
#[derive(Clone, Copy)]
pub enum Kind {
    Query(fn(Value) -> Result<Question>),
    Command(fn(Value, &[u8], Option<u64>) -> Result<request::Task>),
    Admin(fn(Value) -> Result<Admin>),
}

impl Kind {
    /// The token of the subject that follows the prefix.
    pub fn token(self) -> &'static str {
        match self {
            Self::Query(_) => "query",
            Self::Command(_) => "command",
            Self::Admin(_) => "admin",
        }
    }
}

impl Operation {
    /// The name by which documents call it, such as `goal.get` or `admin.status`.
    pub fn full_name(&self) -> String {
        match self.kind {
            Kind::Admin(_) => format!("admin.{}", self.name),
            _ => self.name.to_owned(),
        }
    }

    pub fn named(full_name: &str) -> Option<&'static Self> {
        OPERATIONS.iter().find(|it| it.full_name() == full_name)
    }

    const fn new<Q: JsonSchema, R: JsonSchema>(name: &'static str, help: &'static str, kind: Kind) -> Self {
        Self {
            name,
            help,
            kind,
            user_only: false,
            request_schema: Q::json_schema,
            reply_schema: R::json_schema,
        }
    }

    const fn for_the_user_only(self) -> Self {
        Self { user_only: true, ..self }
    }
}

const fn query<Q: Query>(name: &'static str, help: &'static str) -> Operation {
    Operation::new::<Q, reply::Stamped<Q::Reply>>(name, help, Kind::Query(Question::read::<Q>))
}

const fn command<C: Command>(name: &'static str, help: &'static str) -> Operation {
    Operation::new::<C, reply::Stamped<C::Reply>>(name, help, Kind::Command(request::Task::read::<C>))
}

const fn admin<Q: JsonSchema, R: JsonSchema>(
    name: &'static str,
    help: &'static str,
    read: fn(Value) -> Result<Admin>,
) -> Operation {
    Operation::new::<Q, R>(name, help, Kind::Admin(read))
}
