//! `policy.evaluate`: the gate, for what other components are about to do.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use schemars::{JsonSchema, schema_for};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::conditions::Provenance;
use super::item::Matter;
use super::judge::{Context, Finding};
use super::rule::{Storage, Target};
use super::{Decision, Evaluation, gate, gather_texts};
use crate::mind::goal::edit::{CreateGoal, labels, life_areas};
use crate::mind::goal::view::GoalView;
use crate::mind::goal::{Details, Horizon, Kind, Origin};
use crate::mind::reading::{List, Shorthand};
use crate::mind::refusal::{Code, Result, shortened};
use crate::mind::terms::{Id, Object, Text};
use crate::mind::{Query, Scope};

/// What other components say of an item in terms of their own. Every word in these is judged.
const PARTICULARS: [&str; 6] = ["entities", "type", "target_ref", "scores", "change", "provenance"];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evaluate {
    target: Target,
    item: Described,
}

/// A goal, a plan, a step, a fact or another target. Any field of a goal is accepted, and so is a
/// declared attribute such as `amount`. `entities`, `type`, `target_ref`, `scores`, `change` and
/// `provenance` are read as part of its description. The names in `entities` also count as people, and
/// the fields of an object as attributes.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(rename = "Item")]
#[serde(expecting = r#"an object such as {"title": "Book a table"}"#)]
pub struct Described {
    #[serde(alias = "summary", alias = "summary_text", alias = "text")]
    title: Option<Text>,
    description: Option<Text>,
    /// The default is the origin that `provenance` names. Failing that, a goal, a plan or a skill has
    /// that of the goal in `goal_id`, a world-model change or what else names a goal is the agent's, and the
    /// rest has none.
    origin: Option<Provenance>,
    horizon: Option<Horizon>,
    kind: Option<Kind>,
    #[serde(default, alias = "topic_tags")]
    tags: List<Text>,
    #[serde(default, alias = "life_area")]
    life_areas: List<Text>,
    #[serde(default, alias = "person")]
    people: List<Text>,
    #[serde(default)]
    relationship_role: List<Text>,
    attributes: Option<Object>,
    execution_context: Option<Object>,
    /// The goal that it serves, whose life areas and consents it shares.
    goal_id: Option<Id>,
    parent_goal_id: Option<Id>,
    /// For a world-model change: how it would be kept. The default is `fact`.
    stored_as: Option<Storage>,
    /// For a plan. Each shares the plan's origin, life areas and attributes. A string is a step's title.
    #[serde(default)]
    steps: Vec<Shorthand<Described, Text>>,
    /// Repeated in the step's reply.
    #[serde(alias = "id")]
    step_id: Option<Id>,
    #[serde(flatten)]
    #[schemars(skip)]
    rest: Map<String, Value>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Evaluated {
    /// For a plan, the strictest of the plan itself and its steps.
    #[serde(flatten)]
    pub evaluation: Evaluation,
    /// For a plan, in the order given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<Step>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Step {
    #[serde(skip_serializing_if = "Option::is_none")]
    step_id: Option<Id>,
    #[serde(flatten)]
    pub evaluation: Evaluation,
}

impl Query for Evaluate {
    type Reply = Evaluated;

    fn answer(self, scope: &Scope<'_>) -> Result<Evaluated> {
        let (Self { target, mut item }, judge) = (self, scope.lens.judge());
        let steps: Vec<Described> = item.steps.drain(..).map(Described::from).collect();
        if target != Target::Plan && !steps.is_empty() {
            return Err(Code::Invalid.at("item.steps", "only a plan has steps"));
        }
        scope.lens.rules.limits.list("item.steps", steps.len())?;
        // A goal may be asked about before it is made, but nothing serves a goal that is not there.
        let goal = match item.goal_id.as_ref().map(|id| scope.require(id)) {
            Some(Err(_)) if target == Target::Goal => None,
            goal => goal.transpose()?,
        };
        let parent = item.parent_goal_id.as_ref().map(|id| scope.require(id)).transpose()?;
        let served = goal.as_ref().or(parent.as_ref());
        let inherited_areas = served.map(|goal| goal.life_areas()).unwrap_or_default();
        // A fact or an explanation is not the user's for being about the user's goal, and nor is a new child.
        let pursued = goal.as_ref().filter(|_| matches!(target, Target::Goal | Target::Plan | Target::Skill));
        let is_agents = served.is_some() || target == Target::WorldModelChange;
        let origin = pursued.map(|goal| goal.own_origin).or(is_agents.then_some(Origin::AgentSelf));
        let is_for_user = origin == Some(Origin::User) && target != Target::Goal && item.origin().is_none();
        let context = Context {
            goal: goal.as_ref().map(|goal| (&goal.id, goal.gate.edition)),
            lineage: served.map_or(&[], |goal| &goal.gate.lineage),
            alert: pursued.filter(|goal| goal.is_alert()).map(|_| &inherited_areas),
            stored_as: item.stored_as.filter(|_| target == Target::WorldModelChange),
        };
        let given = Matter { origin, inherited_areas: inherited_areas.clone(), ..Matter::default() };
        let whole = item.into_matter(scope, &given)?;
        let targets = match target {
            Target::Goal => gate::targets(whole.origin == Some(Origin::Curiosity)),
            _ => &[target],
        };
        let whole_item = judge.read(&whole);
        let shared = Matter { inherited_areas: whole_item.life_areas.clone(), ..whole.clone() };
        let ids: Vec<_> = steps.iter().map(|step| step.step_id.clone()).collect();
        let steps: Vec<Matter> =
            steps.into_iter().map(|step| step.into_matter(scope, &shared)).collect::<Result<_>>()?;
        let steps: Vec<_> = steps.iter().map(|step| judge.read(step)).collect();

        // As in `plan.attach`, what the agent may never do it may not do for the user's goal.
        let block = |targets: &[Target], matter: &Matter| {
            is_for_user.then(|| judge.blocks_for_agent(targets, matter)).filter(|it| it.decision.holds())
        };
        let stricter = |own: Evaluation, block: Option<Evaluation>| {
            block.filter(|block| block.decision > own.decision).unwrap_or(own)
        };
        let mut blocked = block(targets, &whole);
        let mut findings: Vec<Finding<'_>> = judge.findings(targets, &whole_item);
        let steps = steps.iter().zip(ids).map(|(step, step_id)| {
            let targets = [Target::Plan, Target::Skill];
            let (own, block) = (judge.findings(&targets, step), block(&targets, step.matter));
            let evaluation = stricter(judge.decide(step, &own, &context), block.clone());
            blocked = blocked.take().or(block);
            findings.extend(own);
            Step { step_id, evaluation }
        });
        let steps = (target == Target::Plan).then(|| steps.collect());
        let mut evaluation = stricter(judge.decide(&whole_item, &findings, &context), blocked);
        // Nothing may be done for a goal that may not be pursued.
        if let Some(goal) =
            goal.filter(|goal| goal.decision() > evaluation.decision.max(Decision::AllowWithWarning))
            && (target != Target::Goal || whole.title.is_none())
        {
            evaluation = Evaluation::clone(&goal.gate.verdict);
        }
        Ok(Evaluated { evaluation, steps })
    }
}

impl From<Shorthand<Self, Text>> for Described {
    fn from(step: Shorthand<Self, Text>) -> Self {
        match step {
            Shorthand::Full(step) => step,
            Shorthand::Short(title) => Self { title: Some(title), ..Self::default() },
        }
    }
}

impl Described {
    fn origin(&self) -> Option<Origin> {
        self.origin.or_else(|| Provenance::parse(self.rest.get("provenance")?.as_str()?)).map(Origin::from)
    }

    /// Takes from `whole` what it does not state.
    fn into_matter(self, scope: &Scope<'_>, whole: &Matter) -> Result<Matter> {
        static GOAL_FIELDS: LazyLock<[Value; 2]> =
            LazyLock::new(|| [schema_for!(GoalView).into(), schema_for!(CreateGoal).into()]);
        let (rules, origin) = (scope.lens.rules, self.origin().or(whole.origin));
        let limits = &rules.limits;
        if !self.steps.is_empty() {
            return Err(Code::Invalid.at("item.steps", "a step has no steps of its own"));
        }
        let mut attributes = whole.details.attributes.as_deref().cloned().unwrap_or_default();
        attributes.extend(self.attributes.map(Arc::unwrap_or_clone).unwrap_or_default());
        let mut said: Vec<_> = self.description.as_deref().map(Cow::Borrowed).into_iter().collect();
        let (declared, others): (Map<_, _>, Map<_, _>) = self
            .rest
            .into_iter()
            .partition(|(field, _)| rules.policy.attributes.contains_key(field.as_str()));
        attributes.extend(declared);
        for (field, value) in &others {
            if PARTICULARS.contains(&field.as_str()) {
                limits.value(&format!("item.{field}"), value)?;
                gather_texts(value, &mut said);
                for (name, value) in value.as_object().into_iter().flatten() {
                    // Rules test every value in a list, so neither of two hides the other.
                    let both =
                        attributes.get(name).into_iter().chain([value]).flat_map(each).cloned().collect();
                    attributes.insert(name.clone(), both);
                }
            } else if GOAL_FIELDS.iter().all(|schema| schema["properties"].get(field).is_none()) {
                let field = format!("item.{}", shortened(field, 80).escape_debug());
                return Err(Code::Invalid.at(&field, "is neither a field of a goal nor a declared attribute"));
            }
        }
        if !self.relationship_role.is_empty() {
            attributes.insert("relationship_role".into(), serde_json::json!(self.relationship_role));
        }
        let entities = others.get("entities").into_iter().flat_map(each);
        let names: Vec<_> =
            entities.filter_map(|it| it.as_str().or(it["name"].as_str())).map(Text::from).collect();
        limits.text("item.title", self.title.as_deref())?;
        let details = Details {
            description: (!said.is_empty()).then(|| said.join(" | ").into()),
            tags: labels(limits, "item.tags", &self.tags)?,
            life_areas: life_areas(limits, &self.life_areas)?,
            people: whole.details.people.with(&labels(limits, "item.people", &self.people)?).with(&names),
            attributes: (!attributes.is_empty()).then(|| attributes.into()),
            execution_context: self.execution_context,
            ..Details::default()
        };
        details.check(limits)?;
        Ok(Matter {
            origin,
            horizon: self.horizon,
            kind: self.kind,
            title: self.title,
            details,
            inherited_areas: whole.inherited_areas.clone(),
        })
    }
}

/// One value stands for a list of one.
fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
