//! The user's own rules: `rule.set`, `rule.remove` and `rule.list`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Decision;
use super::audit::{AuditEntry, AuditKind};
use super::conditions::{Comparison, Conditions};
use super::judge::Judge;
use super::rule::{Rule, Storage, Target};
use crate::mind::event::Notice;
use crate::mind::page::{Items, Page};
use crate::mind::reading::{List, vocabulary};
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::{Id, Text};
use crate::mind::{Command, Query, Scope, Turn};

impl<'a> Judge<'a> {
    pub(super) fn default_rule(self, id: &Id) -> Option<&'a Rule> {
        self.policy.defaults.iter().find(|rule| rule.id == *id)
    }

    /// The rule as the user or the deployment wrote it.
    pub(super) fn unamended(self, id: &Id) -> Option<&'a Rule> {
        self.values.rules.get(id).or_else(|| self.default_rule(id))
    }

    /// An amendment lapses when the rule that it amends changes.
    fn amended(self, id: &Id) -> Option<&'a Rule> {
        self.values.amendments.get(id).filter(|it| Some(&it.of) == self.unamended(id)).map(|it| &it.rule)
    }

    pub(super) fn own_rule(self, id: &Id) -> Option<&'a Rule> {
        self.amended(id).or(self.values.rules.get(id))
    }

    pub(super) fn own_rules(self) -> impl Iterator<Item = &'a Rule> {
        let of_defaults = self.values.amendments.keys().filter(|id| !self.values.rules.contains_key(*id));
        self.values.rules.keys().chain(of_defaults).filter_map(move |id| self.own_rule(id))
    }

    pub(super) fn in_force(self, id: &Id) -> Option<&'a Rule> {
        self.own_rule(id).or_else(|| self.default_rule(id))
    }

    /// Refuses what [`Judge::findings`] would overrule anyway, so that nobody believes it is in force.
    pub(super) fn check_bounds(self, rule: &Rule) -> Result<()> {
        let id = quoted(&rule.id);
        let refuse = |problem: String| Err(Code::Forbidden.at("rule", problem));
        let Some(default) = self.default_rule(&rule.id) else { return Ok(()) };
        let Some(relax) = &default.relax else {
            return refuse(format!("{id} cannot be changed; to be stricter, add a rule with another id"));
        };
        if rule.effect < relax.to.min(default.effect) {
            return refuse(format!("{id} cannot be milder than {}", relax.to));
        }
        let is_floor = |how: &Comparison| matches!(how, Comparison::Gt | Comparison::Gte);
        let bounds = relax.unless.as_ref().map(|unless| unless.split_thresholds().1).unwrap_or_default();
        for (name, _, threshold) in rule.conditions.split_thresholds().1.iter().filter(|it| is_floor(&it.1)) {
            if let Some((.., bound)) =
                bounds.iter().find(|it| it.0 == *name && is_floor(&it.1) && it.2 < *threshold)
            {
                return refuse(format!("{id} cannot be relaxed past {name} {bound}"));
            }
        }
        Ok(())
    }
}

/// A rule. If its id is that of a default or of one of the user's, what is left out stays as it is.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleDraft {
    pub id: Id,
    target: Option<List<Target>>,
    conditions: Option<Conditions>,
    effect: Option<Decision>,
    user_message_template: Option<Text>,
    redirection_template: Option<Text>,
    allowed_as: Option<List<Storage>>,
}

impl Turn<'_> {
    pub(super) fn complete_rule(&self, draft: RuleDraft) -> Result<Rule> {
        let judge = self.lens().judge();
        if judge.policy.rails.iter().any(|rail| rail.id == draft.id) {
            let problem = format!(
                "{} is a rail, which nobody can change; to be stricter, use another id",
                quoted(&draft.id)
            );
            return Err(Code::Forbidden.at("rule.id", problem));
        }
        let base = judge.in_force(&draft.id).cloned();
        let (base, missing) = (base.as_ref(), |field| Code::Invalid.at(field, "is required for a new rule"));
        let rule = Rule {
            target: draft
                .target
                .or(base.map(|it| it.target.clone()))
                .ok_or_else(|| missing("rule.target"))?,
            conditions: draft
                .conditions
                .or(base.map(|it| it.conditions.clone()))
                .ok_or_else(|| missing("rule.conditions"))?,
            effect: draft.effect.or(base.map(|it| it.effect)).ok_or_else(|| missing("rule.effect"))?,
            // The old message would misstate a new effect.
            user_message_template: draft.user_message_template.or_else(|| {
                base.filter(|it| draft.effect.is_none_or(|effect| effect == it.effect))?
                    .user_message_template
                    .clone()
            }),
            redirection_template: draft.redirection_template.or_else(|| base?.redirection_template.clone()),
            allowed_as: draft.allowed_as.or(base.map(|it| it.allowed_as.clone())).unwrap_or_default(),
            relax: None,
            id: draft.id,
        };
        self.world.rules.limits.text("rule", serde_json::to_string(&rule).ok().as_deref())?;
        rule.check(&judge.policy.attributes).map_err(|flaw| Code::Invalid.at("rule", flaw.problem))?;
        Ok(rule)
    }

    /// Changes the rule with this id, and says so in the audit log and in `policy.amended`.
    pub(super) fn change_rule(
        &mut self,
        id: &Id,
        entry: AuditEntry,
        change: impl FnOnce(&mut super::Values),
    ) -> Option<Rule> {
        let old = self.lens().judge().in_force(id).cloned();
        self.revalue(change);
        let new = self.lens().judge().in_force(id).cloned();
        if old != new {
            let [old_value, new_value] = [&old, &new].map(|rule| rule.as_ref().map(|rule| json!(rule)));
            self.audit_aloud(
                Notice::PolicyAmended,
                AuditEntry { rule_id: Some(id.clone()), old_value, new_value, ..entry },
            );
        }
        new
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetRule {
    rule: RuleDraft,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RuleReply {
    /// The rule with this id that is now in force, if any.
    rule: Option<Rule>,
}

impl Command for SetRule {
    type Reply = RuleReply;
    const ABOUT_POLICY: bool = true;

    fn apply(self, turn: &mut Turn<'_>) -> Result<RuleReply> {
        let rule = turn.complete_rule(self.rule)?;
        turn.lens().judge().check_bounds(&rule)?;
        let id = rule.id.clone();
        let rule = turn.change_rule(&id, turn.entry(AuditKind::Amendment), |values| {
            values.amendments.remove(&id);
            values.rules.insert(id.clone(), rule);
        });
        let (limits, rules) = (&turn.world.rules.limits, &turn.mind.state.parts.values.rules);
        limits.list("rules", rules.len())?;
        limits.whole("rules", rules).map(|()| RuleReply { rule })
    }
}

/// Undoes self-reflection's amendment of a rule if there is one, and otherwise the user's own rule.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RemoveRule {
    id: Id,
}

impl Command for RemoveRule {
    type Reply = RuleReply;
    const ABOUT_POLICY: bool = true;

    fn apply(self, turn: &mut Turn<'_>) -> Result<RuleReply> {
        let (judge, id) = (turn.lens().judge(), &self.id);
        if judge.own_rule(id).is_none() {
            let mut shipped = judge.policy.rails.iter().chain(&judge.policy.defaults);
            return Err(match shipped.any(|rule| rule.id == *id) {
                true => Code::Forbidden.at(
                    "id",
                    format_args!("{} is the deployment's; rule.set can relax a default", quoted(id)),
                ),
                false => Code::NotFound.at("id", format_args!("this user has no rule {}", quoted(id))),
            });
        }
        let is_amended = judge.amended(id).is_some();
        let rule = turn.change_rule(id, turn.entry(AuditKind::Amendment), |values| {
            values.amendments.remove(id);
            if !is_amended {
                values.rules.remove(id);
            }
        });
        Ok(RuleReply { rule })
    }
}

vocabulary! {
    pub enum Layer {
        Rail = "rail",
        Default = "default",
        User = "user",
        /// One of the user's rules that names a person or a role.
        Relationship = "relationship",
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListRules {
    layer: Option<Layer>,
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RuleList {
    /// The rails, then the defaults, then the user's own.
    rules: Items<ListedRule>,
    next_cursor: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ListedRule {
    #[serde(flatten)]
    rule: Rule,
    pub layer: Layer,
    /// Self-reflection changed it.
    amended: bool,
}

impl Judge<'_> {
    /// A default that the user has replaced shows as their version, with the default's `relax`.
    pub(in crate::mind) fn listed(self) -> impl Iterator<Item = ListedRule> {
        let listed = |layer| move |rule: &Rule| ListedRule { rule: rule.clone(), layer, amended: false };
        let defaults = self
            .policy
            .defaults
            .iter()
            .filter(move |it| it.relax.is_none() || self.own_rule(&it.id).is_none());
        let own = self.own_rules().map(move |rule| ListedRule {
            rule: Rule { relax: self.default_rule(&rule.id).and_then(|it| it.relax.clone()), ..rule.clone() },
            layer: if rule.conditions.name_a_relationship() { Layer::Relationship } else { Layer::User },
            amended: self.amended(&rule.id).is_some(),
        });
        self.policy
            .rails
            .iter()
            .map(listed(Layer::Rail))
            .chain(defaults.map(listed(Layer::Default)))
            .chain(own)
    }
}

impl Query for ListRules {
    type Reply = RuleList;

    fn answer(self, scope: &Scope<'_>) -> Result<RuleList> {
        let rules = scope.lens.judge().listed().filter(|it| self.layer.is_none_or(|layer| layer == it.layer));
        let (rules, next_cursor) = Page::of(rules, self.limit, self.cursor.as_ref(), scope.room)?;
        Ok(RuleList { rules, next_cursor })
    }
}
