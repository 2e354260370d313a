//! `rule.suggest`: how self-reflection may bear on the policy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::audit::{AuditEntry, AuditKind};
use super::rule::Rule;
use super::rulebook::RuleDraft;
use crate::mind::reading::vocabulary;
use crate::mind::refusal::{Code, Result};
use crate::mind::terms::{Actor, Id, Text};
use crate::mind::{Command, Turn};

vocabulary! {
    pub enum PolicyMode {
        /// Suggestions are only recorded.
        ObserveOnly = "observe_only",
        /// Small ones are also applied.
        AllowAmend = "allow_amend",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub rule: Rule,
    /// The rule as people wrote it. Bounds are measured from this, so small steps cannot add up.
    pub of: Rule,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuggestRule {
    rule: RuleDraft,
    /// The reflection that explains the change. Without one it is never applied.
    memory_id: Option<Id>,
    #[serde(alias = "reason")]
    rationale: Option<Text>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Suggested {
    applied: bool,
    /// Why it was only recorded.
    not_applied: Option<String>,
}

impl Command for SuggestRule {
    type Reply = Suggested;
    const ABOUT_POLICY: bool = true;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Suggested> {
        let limits = &turn.world.rules.limits;
        limits.text("rationale", self.rationale.as_deref())?;
        limits.text("rule", serde_json::to_string(&self.rule).ok().as_deref())?;
        let id = self.rule.id.clone();
        let amendment = match turn.complete_rule(self.rule.clone()) {
            Ok(rule) => turn.amendment(rule, self.memory_id.is_some()),
            Err(refusal) if refusal.code == Code::Forbidden => Err(refusal.message),
            Err(refusal) => return Err(refusal),
        };
        let entry = AuditEntry {
            memory_id: self.memory_id,
            rationale: self.rationale,
            ..turn.entry(AuditKind::Amendment)
        };
        let not_applied = amendment.as_ref().err().cloned();
        match amendment {
            Ok(amendment) => {
                _ = turn.change_rule(&id, entry, |values| _ = values.amendments.insert(id.clone(), amendment))
            }
            Err(why) => turn.audit(AuditEntry {
                kind: AuditKind::Suggestion,
                old_value: turn.lens().judge().in_force(&id).map(|rule| json!(rule)),
                new_value: Some(json!(self.rule)),
                rule_id: Some(id),
                not_applied: Some(why),
                ..entry
            }),
        }
        Ok(Suggested { applied: not_applied.is_none(), not_applied })
    }
}

impl Turn<'_> {
    /// The amendment that a suggestion amounts to, or why it is none.
    fn amendment(&self, rule: Rule, has_memory: bool) -> Result<Amendment, String> {
        let (judge, settings) = (self.lens().judge(), &self.world.rules.values);
        let must = |holds: bool, or: &str| if holds { Ok(()) } else { Err(or.to_owned()) };
        let mode = judge.values.profile.policy_mode.unwrap_or(settings.self_reflection);
        must(mode == PolicyMode::AllowAmend, "the policy mode is observe_only")?;
        must(self.speaker.actor == Actor::SelfReflection, "only self_reflection's suggestions are applied")?;
        must(has_memory, "an amendment needs a memory_id")?;
        let of = judge.unamended(&rule.id).ok_or("a new rule is for the user to add")?;
        judge.check_bounds(&rule).map_err(|refusal| refusal.message)?;

        let ((shape, new), (old_shape, old)) =
            (rule.conditions.split_thresholds(), of.conditions.split_thresholds());
        let same_kind = shape == old_shape && rule.target == of.target && rule.allowed_as == of.allowed_as;
        must(same_kind, "an amendment may change only thresholds and the effect")?;
        let step = settings.amendment_step.get();
        let is_small =
            new.iter().zip(&old).all(|(new, old)| (new.2 - old.2).abs() <= step * old.2.abs() + 1e-9);
        must(is_small, &format!("a threshold may move by {:.0}% of what people set", step * 100.0))?;
        must(
            !of.effect.holds() || rule.effect >= of.effect,
            "only the user can lift a block or a need for consent",
        )?;
        must((rule.effect as u8).abs_diff(of.effect as u8) <= 1, "an effect may move by one step")?;
        // What the user reads when asked for consent is not the agent's to write.
        let user_message_template = of.user_message_template.clone().filter(|_| rule.effect == of.effect);
        let rule =
            Rule { user_message_template, redirection_template: of.redirection_template.clone(), ..rule };
        Ok(Amendment { rule, of: of.clone() })
    }
}
