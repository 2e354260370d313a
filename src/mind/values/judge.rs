//! From the rules of all four layers, and the user's consents, to one decision.

use std::cmp::Reverse;

use super::Values;
use super::consent::{Answer, ConsentScope, Edition, Need};
use super::item::{Item, Matter};
use super::policy::Policy;
use super::rule::{Rule, Storage, Target, fill};
use super::{Decision, Evaluation};
use crate::mind::Lens;
use crate::mind::labels::Labels;
use crate::mind::terms::{Id, Text};
use crate::time::Timestamp;

/// The reason code of what the user has said no to.
const DENIED: &str = "consent_denied";

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub policy: &'a Policy,
    pub values: &'a Values,
    pub now: Timestamp,
}

/// A rule that fired, before consent is looked at.
pub struct Finding<'a> {
    pub rule: &'a Rule,
    pub effect: Decision,
    /// Only a default that the user has left alone gives way to an alert.
    is_default: bool,
    item: &'a Item<'a>,
}

/// What bears on a decision besides the item itself.
#[derive(Default)]
pub struct Context<'a> {
    /// The goal for which consent would be asked, and its edition.
    pub goal: Option<(&'a Id, u64)>,
    /// Of the goal and its ancestors, those that the user has answered for.
    pub lineage: &'a [Edition],
    /// If it is an alert, the life areas of the alarm.
    pub alert: Option<&'a Labels>,
    pub stored_as: Option<Storage>,
}

impl<'a> Lens<'a> {
    pub fn judge(self) -> Judge<'a> {
        Judge { policy: &self.rules.policy, values: &self.state.parts.values, now: self.now }
    }
}

impl<'a> Judge<'a> {
    pub fn read(self, matter: &'a Matter) -> Item<'a> {
        Item::read(matter, self.policy, &self.values.profile)
    }

    /// The rules that fire. A user's rule is only ever added to the rails and the defaults, save for
    /// a default that says it may be replaced, so nothing that a user stores can weaken the rest.
    pub fn findings(self, targets: &[Target], item: &'a Item<'a>) -> Vec<Finding<'a>> {
        let fires = |rule: &&Rule| {
            rule.target.iter().any(|it| targets.contains(it)) && rule.conditions.hold_for(item)
        };
        let finding = |rule: &'a Rule| Finding { rule, effect: rule.effect, is_default: false, item };
        let mut findings: Vec<_> =
            self.policy.rails.iter().chain(self.own_rules()).filter(fires).map(finding).collect();
        for rule in self.policy.defaults.iter().filter(fires) {
            let own = self.own_rule(&rule.id);
            let replaced = own.is_some_and(|own| {
                targets.iter().all(|target| own.target.contains(target) || !rule.target.contains(target))
            });
            let relax = rule.relax.as_ref().filter(|_| replaced);
            match relax.filter(|relax| !relax.unless.as_ref().is_some_and(|unless| unless.hold_for(item))) {
                Some(relax) if relax.to == Decision::Allow => {}
                Some(relax) => findings.push(Finding { effect: rule.effect.min(relax.to), ..finding(rule) }),
                None => findings.push(Finding { is_default: own.is_none(), ..finding(rule) }),
            }
        }
        findings
    }

    /// For what is part of no goal. Also returns its life areas.
    pub fn evaluate(self, targets: &[Target], matter: &Matter) -> (Evaluation, Labels) {
        let item = self.read(matter);
        (self.decide(&item, &self.findings(targets, &item), &Context::default()), item.life_areas)
    }

    /// For what would be kept in this form.
    pub fn evaluate_as(self, form: Storage, targets: &[Target], matter: &Matter) -> Evaluation {
        let item = self.read(matter);
        self.decide(
            &item,
            &self.findings(targets, &item),
            &Context { stored_as: Some(form), ..Context::default() },
        )
    }

    /// The strictest finding wins.
    pub fn decide(self, item: &Item<'_>, findings: &[Finding<'_>], context: &Context<'_>) -> Evaluation {
        let mut evaluation =
            Evaluation { sensitive_areas: item.sensitive_areas.clone(), ..Evaluation::default() };
        let mut scope = ConsentScope::default();
        let mut weighed: Vec<_> =
            findings.iter().map(|it| (self.weigh(it, context, &mut scope), it)).collect();
        weighed.sort_by_key(|((effect, _), _)| Reverse(*effect));
        for ((effect, denied), finding) in &weighed {
            let denial = denied.then(|| Id::new(DENIED)).flatten();
            for code in [finding.rule.id.clone()].into_iter().chain(denial) {
                if !evaluation.reason_codes.contains(&code) {
                    evaluation.reason_codes.push(code);
                }
            }
            evaluation.decision = evaluation.decision.max(*effect);
            if *effect == Decision::Allow {
                continue;
            }
            let filled = |template: &Text| fill(template, finding.item, &finding.areas());
            if *effect == evaluation.decision && evaluation.user_message.is_none() {
                evaluation.user_message = match (denied, finding.effect == *effect) {
                    (true, _) => Some("You said no to this.".into()),
                    (false, true) => finding.rule.user_message_template.as_ref().map(filled),
                    (false, false) => {
                        Some(fill("{title}: this goes ahead without your consent.", finding.item, &[]))
                    }
                };
            }
            if evaluation.redirection.is_none() {
                evaluation.redirection = finding.rule.redirection_template.as_ref().map(filled);
            }
        }
        let holding = || weighed.iter().filter(|((effect, _), _)| effect.holds());
        if evaluation.decision.holds() {
            let all_allow = |form: &Storage| {
                holding().all(|((_, denied), it)| !denied && it.rule.allowed_as.contains(form))
            };
            evaluation.allowed_as = Storage::ALL.iter().copied().filter(all_allow).collect();
        }
        if evaluation.decision == Decision::NeedsConsent {
            (scope.goal_id, scope.edition) = context.goal.map(|(id, edition)| (id.clone(), edition)).unzip();
            evaluation.consent_scope = Some(scope);
        }
        evaluation
    }

    /// The effect of a finding once consent is counted, and whether the user denied that. What is
    /// still to be asked is added to `scope`.
    fn weigh(
        self,
        finding: &Finding<'_>,
        context: &Context<'_>,
        scope: &mut ConsentScope,
    ) -> (Decision, bool) {
        if finding.effect.holds()
            && context.stored_as.is_some_and(|form| finding.rule.allowed_as.contains(&form))
        {
            return (Decision::Allow, false);
        }
        if finding.effect != Decision::NeedsConsent {
            return (finding.effect, false);
        }
        let areas = finding.areas();
        let mut effect = Decision::Allow;
        for area in areas.iter().map(Some).chain(areas.is_empty().then_some(None)) {
            let need =
                Need { rule: &finding.rule.id, area, people: &finding.item.people, lineage: context.lineage };
            let is_alarm = context.alert.is_some_and(|alarm| area.is_none_or(|area| alarm.has(area)));
            match self.values.answer(&need, self.now) {
                Some(Answer::Granted) => {}
                Some(Answer::Denied) => return (Decision::Block, true),
                None if is_alarm && finding.is_default => effect = effect.max(Decision::AllowWithWarning),
                _ => {
                    scope.widen(&need);
                    effect = Decision::NeedsConsent;
                }
            }
        }
        (effect, false)
    }
}

impl Finding<'_> {
    pub fn is_as_strict_as(&self, other: &Finding<'_>) -> bool {
        let areas = self.areas();
        self.rule.id == other.rule.id
            && self.effect >= other.effect
            && other.areas().iter().all(|it| areas.contains(it))
    }

    /// The life areas that made the rule fire. Consent to one is no consent to another.
    fn areas(&self) -> Vec<Text> {
        let concerned =
            |area: &&Text| self.rule.conditions.concern(area, self.item.sensitive_areas.has(area));
        self.item.life_areas.iter().filter(concerned).cloned().collect()
    }
}
