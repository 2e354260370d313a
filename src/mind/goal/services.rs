//! `goal.propose` and `goal.remove`: the services through which drives, questions, advisors and other
//! programs offer goals and take them back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::edit::{labels, life_areas};
use super::formation::{Draft, Formed, Stimulus};
use super::{Details, Goal, GoalState, Horizon, Kind, Origin, Tie, Window};
use crate::mind::percept::NEUTRAL;
use crate::mind::reading::{List, read};
use crate::mind::refusal::{Code, Refusal, Result, quoted};
use crate::mind::terms::{Id, Object, Score, Text};
use crate::mind::transition::Why;
use crate::mind::values::Decision;
use crate::mind::values::audit::{AuditEntry, AuditKind};
use crate::mind::values::gate::targets;
use crate::mind::values::item::Concern;
use crate::mind::{Command, Turn};
use crate::time::Moment;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a title, or an object with a title")]
pub struct Proposal {
    pub title: Text,
    pub description: Option<Text>,
    pub horizon: Option<Horizon>,
    /// The default is the actor's.
    pub origin: Option<Origin>,
    pub kind: Option<Kind>,
    pub priority: Option<Score>,
    #[serde(default)]
    pub tags: List<Text>,
    #[serde(default)]
    pub life_areas: List<Text>,
    #[serde(default)]
    pub people: List<Text>,
    pub attributes: Option<Object>,
    pub due_at: Option<Moment>,
    pub parent_goal_id: Option<Id>,
    #[serde(default)]
    pub blocked_by: List<Id>,
    pub created_by_reference: Option<Text>,
}

impl Proposal {
    pub fn new(title: Text) -> Self {
        let (description, horizon, origin, kind, priority, tags) = Default::default();
        let (life_areas, people, attributes, due_at, parent_goal_id, blocked_by, created_by_reference) =
            Default::default();
        Self {
            title,
            description,
            horizon,
            origin,
            kind,
            priority,
            tags,
            life_areas,
            people,
            attributes,
            due_at,
            parent_goal_id,
            blocked_by,
            created_by_reference,
        }
    }

    pub fn concerning(title: Text, concern: &Concern) -> Self {
        Self {
            life_areas: concern.life_areas.to_vec().into(),
            people: concern.people.to_vec().into(),
            ..Self::new(title)
        }
    }
}

fn duplicate_of(id: &Id) -> Refusal {
    Code::Conflict.at("title", format_args!("the open goal {} says the same", quoted(id)))
}

impl Turn<'_> {
    /// Makes a goal of a proposal. If that is refused, no goal has changed.
    pub(in crate::mind) fn admit(&mut self, mut proposal: Proposal, strength: f64, why: Why) -> Result<Id> {
        let (blockers, rationale) = (std::mem::take(&mut proposal.blocked_by), Some(Text::from(&why.reason)));
        let draft = self.vet(proposal, Stimulus::plain(strength, rationale.clone()))?;
        let link = |turn: &mut Turn<'_>, goal: &mut Goal| {
            blockers.iter().try_for_each(|id| turn.add_link(goal, Tie::Requires, "blocked_by", id))
        };
        let id = self.attempt(|turn| match turn.form_with(draft, why, link)? {
            Formed::Created(id) => Ok(id),
            Formed::Reinforced(id) => Err(duplicate_of(&id)),
            _ => Err(Code::Forbidden.at("title", "the user dropped this goal; only they can bring it back")),
        })?;
        self.audit(AuditEntry { goal_id: Some(id.clone()), rationale, ..self.entry(AuditKind::Formation) });
        Ok(id)
    }

    fn vet(&mut self, proposal: Proposal, stimulus: Stimulus) -> Result<Draft> {
        let (rules, origin) = (self.world.rules, proposal.origin.unwrap_or(self.speaker.actor.origin()));
        let limits = &rules.limits;
        limits.title("title", &proposal.title)?;
        limits.text("created_by_reference", proposal.created_by_reference.as_deref())?;
        let details = Details {
            description: proposal.description.filter(|text| !text.is_empty()),
            priority: proposal.priority,
            tags: labels(limits, "tags", &proposal.tags)?,
            life_areas: life_areas(limits, &proposal.life_areas)?,
            people: labels(limits, "people", &proposal.people)?,
            attributes: proposal.attributes,
            ..Details::default()
        };
        details.check(limits)?;
        let parent =
            proposal.parent_goal_id.as_ref().map(|id| self.require_open("parent_goal_id", id)).transpose()?;
        let draft = Draft {
            horizon: (proposal.horizon, Horizon::Task),
            kind: proposal.kind,
            parent: proposal.parent_goal_id,
            window: Window { end: proposal.due_at.map(|at| at.end(self.lens().zone())), ..Window::default() },
            details,
            reference: proposal.created_by_reference,
            ..Draft::new(proposal.title.into(), origin, stimulus)
        };
        let cap = rules.arbiter.caps.secondary_waiting;
        let is_secondary =
            matches!(parent.as_ref().map_or(origin, |it| it.origin()), Origin::AgentSelf | Origin::Curiosity);
        if is_secondary && origin != Origin::User && self.mind.queues.backlog.len() >= cap {
            return Err(
                Code::Limit.because(format!("arbiter.caps.secondary_waiting is {cap}, and that many wait"))
            );
        }
        let mut matter = draft.matter();
        matter.inherited_areas = parent.map(|parent| parent.life_areas()).unwrap_or_default();
        let (verdict, _) = self.evaluate(targets(origin == Origin::Curiosity), &matter);
        if verdict.decision == Decision::Block {
            self.announce_verdict(verdict.clone(), None);
            return Err(verdict.refusal(Code::BlockedByPolicy));
        }
        Ok(draft)
    }

    /// Drops an open goal. If that is refused, nothing has changed.
    pub(in crate::mind) fn remove(&mut self, id: &Id, why: Why) -> Result<()> {
        self.require_open("goal_ids", id)?;
        let rationale = Some(why.reason.clone().into());
        self.close(id, GoalState::Dropped, why)?;
        self.audit(AuditEntry { goal_id: Some(id.clone()), rationale, ..self.entry(AuditKind::Removal) });
        Ok(())
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProposeGoals {
    /// Each is a title, or an object with some of the fields of `goal.create`.
    #[serde(alias = "proposals")]
    #[schemars(with = "List<Proposal>")]
    goals: List<Value>,
    reason: Option<Text>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Admitted {
    accepted: Vec<Accepted>,
    refused: Vec<Refused>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Accepted {
    /// Its place in the request, from 0.
    index: usize,
    goal_id: Id,
    state: GoalState,
    /// With `needs_consent` it waits for the user.
    decision: Decision,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Refused {
    /// Its place in the request, from 0.
    index: usize,
    #[serde(flatten)]
    refusal: Refusal,
}

impl Command for ProposeGoals {
    type Reply = Admitted;
    const MAY_BE_BLOCKED: bool = true;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Admitted> {
        turn.world.rules.limits.list("goals", self.goals.len())?;
        let why = turn.why(self.reason.as_ref(), || format!("proposed by {}", turn.speaker.actor))?;
        let (mut made, mut refused) = (Vec::new(), Vec::new());
        for (index, goal) in self.goals.0.into_iter().enumerate() {
            let proposal = if goal.is_string() { read(goal).map(Proposal::new) } else { read(goal) };
            match proposal.and_then(|it| turn.admit(it, NEUTRAL / 2.0, why.clone())) {
                Ok(id) => made.push((index, id)),
                Err(refusal) => refused.push(Refused { index, refusal }),
            }
        }
        turn.settle();
        let accepted = |(index, goal_id)| {
            turn.find(&goal_id).map(|goal| Accepted {
                index,
                goal_id,
                state: goal.state,
                decision: goal.decision(),
            })
        };
        Ok(Admitted { accepted: made.into_iter().filter_map(accepted).collect(), refused })
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveGoals {
    #[serde(alias = "goal_id")]
    goal_ids: List<Id>,
    reason: Option<Text>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Removed {
    /// They are dropped, and keep their history.
    removed: Vec<Id>,
    refused: Vec<Refused>,
}

impl Command for RemoveGoals {
    type Reply = Removed;
    const MAY_BE_BLOCKED: bool = true;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Removed> {
        turn.world.rules.limits.list("goal_ids", self.goal_ids.len())?;
        let why = turn.why(self.reason.as_ref(), || format!("removed by {}", turn.speaker.actor))?;
        let (mut removed, mut refused) = (Vec::new(), Vec::new());
        for (index, id) in self.goal_ids.0.into_iter().enumerate() {
            match turn.remove(&id, why.clone()) {
                Ok(()) => removed.push(id),
                Err(refusal) => refused.push(Refused { index, refusal }),
            }
        }
        Ok(Removed { removed, refused })
    }
}
