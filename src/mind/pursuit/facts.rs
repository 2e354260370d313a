//! A mind's facts, and the goals that close when the facts say so.

use std::sync::Arc;

use jaq_json::Val;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::By;
use super::predicate::Predicate;
use crate::mind::goal::{Details, Goal, GoalState, Origin, object_weight};
use crate::mind::rare::blank;
use crate::mind::reading::merge_patch;
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::{Id, Object, Text};
use crate::mind::transition::Why;
use crate::mind::values::item::Matter;
use crate::mind::values::rule::Target;
use crate::mind::values::{Evaluation, gather_texts};
use crate::mind::{Command, Query, Scope, Speaker, Turn};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub values: Map<String, Value>,
    weight: usize,
}
blank!(Facts);

impl Facts {
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Those that a predicate reads.
    fn read_by(&self, predicate: &Predicate) -> Map<String, Value> {
        let Some(keys) = &predicate.reads else { return self.values.clone() };
        keys.iter()
            .filter_map(|key| self.values.get_key_value(&**key))
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect()
    }
}

fn count(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count).sum(),
        Value::Object(fields) => fields.values().map(count).sum(),
        _ => 0,
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetFacts {
    /// A JSON merge patch: objects merge, and `null` removes.
    facts: Object,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FactsSet {
    /// The first 256 of the goals that closed.
    closed: Vec<Id>,
    /// What the policy said of the change.
    policy: Evaluation,
}

impl Command for SetFacts {
    type Reply = FactsSet;
    const MAY_BE_BLOCKED: bool = true;

    fn apply(self, turn: &mut Turn<'_>) -> Result<FactsSet> {
        let policy = turn.set_facts(self.facts)?;
        policy.must_allow()?;
        turn.announce_verdict(policy.clone(), None);
        turn.settle();
        let closed = turn.changed.values().filter(|change| !change.after.is_open());
        Ok(FactsSet { closed: closed.map(|change| change.after.id.clone()).take(256).collect(), policy })
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetFacts {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FactsReply {
    facts: Map<String, Value>,
}

impl Query for GetFacts {
    type Reply = FactsReply;

    fn answer(self, scope: &Scope<'_>) -> Result<FactsReply> {
        Ok(FactsReply { facts: scope.lens.state.parts.facts.values.clone() })
    }
}

impl Turn<'_> {
    /// Applies a patch unless the policy holds it back, and returns what the policy said.
    pub(in crate::mind) fn set_facts(&mut self, patch: Object) -> Result<Evaluation> {
        let limits = &self.world.rules.limits;
        limits.object("facts", Some(&patch))?;
        // Forgetting needs no consent.
        let mut asserted = Value::Null;
        merge_patch(&mut asserted, Map::clone(&patch).into());
        let mut texts = Vec::new();
        gather_texts(&asserted, &mut texts);
        let origin = Some(if self.speaker.is_user() { Origin::User } else { Origin::AgentSelf });
        let details = Details { attributes: Some(patch.clone()), ..Details::default() };
        let matter = Matter { origin, title: Some(texts.join(" | ").into()), details, ..Matter::default() };
        let (verdict, _) = self.evaluate(&[Target::WorldModelChange], &matter);
        if verdict.decision.holds() {
            return Ok(verdict);
        }

        let old = self.mind.state.parts.facts.clone();
        let mut facts = Value::from(old.values.clone());
        merge_patch(&mut facts, Map::clone(&patch).into());
        limits.whole("facts", &facts)?;
        limits.facts(count(&facts))?;
        let values = facts.as_object_mut().map(std::mem::take).unwrap_or_default();
        let changed: foldhash::HashSet<&str> =
            patch.keys().filter(|key| old.values.get(*key) != values.get(*key)).map(String::as_str).collect();
        // Each occurrence of a series may be settled by the same word, said again.
        let is_affected = |goal: &Arc<Goal>| {
            let is_news = |key: &Text| {
                changed.contains(&**key) || goal.pursuit.series.is_some() && patch.contains_key(&**key)
            };
            goal.pursuit
                .predicates()
                .any(|it| it.reads.as_ref().map_or(!changed.is_empty(), |keys| keys.iter().any(is_news)))
        };
        let named = patch.keys().map(|key| Some(key.as_str())).chain([None]);
        let watchers = named.flat_map(|fact| self.mind.index.watchers(fact));
        let watchers: Vec<u64> = watchers.filter(|n| self.open(*n).is_some_and(is_affected)).collect();
        self.unsettled |= !watchers.is_empty();
        self.to_judge.extend(watchers);
        if !changed.is_empty() {
            self.mind.state.parts.facts = Facts { weight: object_weight(&values), values }.into();
        }
        Ok(verdict)
    }

    pub(in crate::mind) fn predicate(&self, field: &str, text: Text) -> Result<By<Predicate>> {
        let what = Predicate::new(text).map_err(|problem| Code::Invalid.at(field, problem))?;
        Ok(By { actor: self.speaker.actor, what })
    }

    /// Closes the goals in `to_judge` whose predicates hold.
    pub(in crate::mind) fn judge_by_facts(&mut self) {
        if self.to_judge.is_empty() {
            return;
        }
        let facts = self.mind.state.parts.facts.clone();
        let as_jq = Val::deserialize(&facts.values).unwrap_or_default();
        let mut known: foldhash::HashMap<Text, bool> = foldhash::HashMap::default();
        let mut holds = |it: &Predicate| *known.entry(it.text().clone()).or_insert_with(|| it.holds(&as_jq));
        while let Some(number) = self.to_judge.pop_first() {
            let Some(goal) = self.open(number).filter(|goal| !goal.awaits_its_occurrence()).cloned() else {
                continue;
            };
            let success_when = goal.pursuit.success_when.as_ref().filter(|_| !goal.is_barred());
            let ends = [
                (success_when, GoalState::Completed),
                (goal.pursuit.failure_when.as_ref(), GoalState::Dropped),
            ];
            if let Some((predicate, state)) =
                ends.into_iter().find_map(|(it, state)| Some((it.filter(|it| holds(&it.what))?, state)))
            {
                self.close_by(&goal, predicate, state, facts.read_by(&predicate.what));
            }
        }
    }

    /// If whoever set the predicate could not close the goal now, it stays open. It is judged again
    /// when what holds it back is lifted.
    fn close_by(
        &mut self,
        goal: &Arc<Goal>,
        predicate: &By<Predicate>,
        state: GoalState,
        facts: Map<String, Value>,
    ) {
        let evidence = match object_weight(&facts) > self.world.rules.limits.text_bytes {
            true => {
                json!({"facts_too_large_to_keep": facts.keys().take(20).map(|key| quoted(key)).collect::<Vec<_>>()})
            }
            false => json!({"facts": facts}),
        };
        let why = Why::arbiter(format!("the facts now satisfy {}", predicate.what.text()));
        let speaker = Speaker {
            percept_id: self.speaker.percept_id.clone(),
            ..Speaker::new(predicate.actor, self.world.now)
        };
        self.as_speaker(speaker, |turn| {
            _ = turn.close(&goal.id, state, Why { evidence: Some(evidence), ..why })
        });
        self.propagate();
    }
}
