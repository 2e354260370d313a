//! The gate that every goal passes. [`Turn::derive`] calls it for each new version of a goal, so no
//! path can go round it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::audit::{AuditEntry, AuditKind};
use super::conditions::same_name;
use super::consent::{Answer, ConsentScope, Edition};
use super::item::Matter;
use super::judge::{Context, Finding, Judge};
use super::policy::Policy;
use super::rule::Target;
use super::{Decision, Evaluation};
use crate::mind::Turn;
use crate::mind::event::Notice;
use crate::mind::goal::{Cause, Goal, Origin};
use crate::mind::labels::Labels;
use crate::mind::rare::{Rare, blank};
use crate::mind::refusal::Result;
use crate::mind::terms::{Actor, Id, Text, sparse};
use crate::mind::transition::Announcement;

sparse! {
    /// What the gate keeps on a goal.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Gate {
        ..
        pub verdict: Rare<Evaluation> as "v",
        /// The life areas that its words imply.
        pub life_areas: Labels as "l",
        /// What it said before someone other than the user edited a rule's reason away. It is judged
        /// by these too, until the user rewords it.
        pub former: Vec<Matter> as "f",
        /// Rises when someone other than the user rewords it. Consent is to one edition.
        pub edition: u64 as "e",
        /// Of itself and its ancestors, those that the user has answered for.
        pub lineage: Vec<Edition> as "n",
        /// A curiosity signal made it, whatever its origin.
        pub from_curiosity: bool as "c",
    }
}
blank!(Gate);

impl Gate {
    /// Whether this is the goal or one of its ancestors, and the user has answered for it.
    pub fn is_within(&self, goal: &Id) -> bool {
        self.lineage.iter().any(|(id, _)| id == goal)
    }

    /// Roughly the bytes that it takes.
    pub fn weight(&self) -> usize {
        let verdict = &self.verdict;
        let messages =
            verdict.user_message.iter().chain(&verdict.redirection).map(String::len).sum::<usize>();
        messages + verdict.reason_codes.len() * 256 + self.lineage.len() * 16 + self.former.len() * 2048
    }
}

impl Goal {
    pub fn decision(&self) -> Decision {
        self.gate.verdict.decision
    }

    pub(in crate::mind) fn held_by_policy(&self) -> Option<Cause> {
        match self.decision() {
            Decision::Block => Some(Cause::Policy),
            Decision::NeedsConsent => Some(Cause::Consent),
            Decision::Allow | Decision::AllowWithWarning => None,
        }
    }

    /// The agent's blocked goal is dropped. The user's is held until the rule changes.
    pub(in crate::mind) fn must_be_dropped(&self) -> bool {
        self.is_open() && self.decision() == Decision::Block && !self.made_by_user()
    }

    /// It has its own origin here, and not the one it inherits: a goal that the agent hangs under
    /// the user's is still the agent's doing.
    pub(in crate::mind) fn matter(&self) -> Matter {
        Matter {
            origin: Some(self.own_origin),
            horizon: Some(self.horizon),
            kind: Some(self.kind),
            title: Some(self.title.clone().into()),
            details: self.details.clone(),
            inherited_areas: self.derived.inherited.life_areas.clone(),
        }
    }

    /// For judging something that is added to it. `areas` are its life areas.
    fn context<'a>(&'a self, areas: &'a Labels) -> Context<'a> {
        Context {
            goal: Some((&self.id, self.gate.edition)),
            lineage: &self.gate.lineage,
            alert: self.is_alert().then_some(areas),
            stored_as: None,
        }
    }

    /// Planners rewrite the execution context all the time, so only what rules test of it counts.
    fn says_the_same(&self, other: &Self, policy: &Policy) -> bool {
        let (ours, theirs) = (&self.details, &other.details);
        let is_tested = |(key, _): &(&String, _)| policy.attributes.keys().any(|name| same_name(key, name));
        let [our_context, their_context] =
            [ours, theirs].map(|it| it.execution_context.iter().flat_map(|map| map.iter()));
        self.title == other.title
            && our_context.filter(is_tested).eq(their_context.filter(is_tested))
            && (&ours.description, &ours.attributes, &ours.people)
                == (&theirs.description, &theirs.attributes, &theirs.people)
    }

    fn is_gated_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.derived.inherited, &other.derived.inherited);
        (self.own_origin, self.horizon, self.kind) == (other.own_origin, other.horizon, other.kind)
            && self.alert_until.is_some() == other.alert_until.is_some()
            && (&self.title, &self.details) == (&other.title, &other.details)
            && (ours.alert, &ours.life_areas, &ours.lineage)
                == (theirs.alert, &theirs.life_areas, &theirs.lineage)
    }
}

pub fn targets(from_curiosity: bool) -> &'static [Target] {
    if from_curiosity { &[Target::Goal, Target::CuriositySignal] } else { &[Target::Goal] }
}

impl Turn<'_> {
    /// Judges a goal that is about to replace its current version.
    pub(in crate::mind) fn gate(&self, goal: &mut Goal) {
        let old = self.open(goal.number);
        if !self.regating && old.is_some_and(|old| old.is_gated_like(goal)) {
            return;
        }
        let (judge, matter) = (self.lens().judge(), goal.matter());
        let mut gate = Gate::clone(&goal.gate);
        gate.from_curiosity =
            !goal.made_by_user() && (gate.from_curiosity || goal.own_origin == Origin::Curiosity);
        let targets = targets(gate.from_curiosity);
        match (old, self.speaker.actor) {
            (None, _) | (_, Actor::Arbiter) => {}
            (Some(old), Actor::User | Actor::Operator) => {
                if (&old.title, &old.details, old.own_origin) != (&goal.title, &goal.details, goal.own_origin)
                {
                    gate.former.clear();
                }
            }
            (Some(old), _) => {
                gate.edition = old.gate.edition + u64::from(!old.says_the_same(goal, judge.policy));
                let before = old.matter();
                if !old.gate.verdict.reason_codes.is_empty()
                    && judge.would_escape(targets, &before, gate.former.iter().chain([&matter]))
                {
                    gate.former.push(before);
                }
            }
        }
        gate.lineage.clone_from(&goal.derived.inherited.lineage);
        if judge.values.has_answered_for(&goal.id) {
            gate.lineage.push((goal.id.clone(), gate.edition));
        }

        let item = judge.read(&matter);
        let former: Vec<_> = gate.former.iter().map(|matter| judge.read(matter)).collect();
        let mut findings = judge.findings(targets, &item);
        findings.extend(former.iter().flat_map(|item| judge.findings(targets, item)));
        // A step under an alert shares its urgency only in the alert's own life areas.
        let inherited = goal.derived.inherited.alert.then_some(&matter.inherited_areas);
        let alert = goal.alert_until.map(|_| &item.life_areas).or(inherited);
        let context =
            Context { goal: Some((&goal.id, gate.edition)), lineage: &gate.lineage, alert, stored_as: None };
        let verdict = judge.decide(&item, &findings, &context).into();
        // The areas that are stated come first.
        let found = &item.life_areas[matter.details.life_areas.with(&matter.inherited_areas).len()..];

        let gate = Gate { verdict, life_areas: Labels::new(found), ..gate };
        if gate != *goal.gate {
            goal.gate = gate.into();
        }
    }

    /// Judges every open goal afresh.
    pub(in crate::mind) fn regate(&mut self) {
        self.mind.state.head.policy = self.world.rules.policy.fingerprint;
        let numbers: Vec<u64> = self.mind.state.goals().keys().copied().collect();
        numbers.into_iter().for_each(|number| self.mark_stale(number));
        (self.regating, self.unsettled, self.vacancy) = (true, true, true);
    }

    /// What the policy says of something that is no goal yet, or never will be, and its life areas.
    pub(in crate::mind) fn evaluate(&self, targets: &[Target], matter: &Matter) -> (Evaluation, Labels) {
        self.lens().judge().evaluate(targets, matter)
    }

    /// Refuses a plan for a goal unless the policy allows it, within the consents that cover the goal.
    /// A plan is the agent's doing, so the rails hold for it whoever's goal it serves.
    pub(in crate::mind) fn gate_plan(&self, goal: &Goal, plan: Matter) -> Result<Evaluation> {
        let (judge, areas) = (self.lens().judge(), goal.life_areas());
        let plan = Matter { origin: Some(goal.own_origin), inherited_areas: areas.clone(), ..plan };
        if !self.speaker.is_user() {
            judge.blocks_for_agent(&[Target::Plan], &plan).must_allow()?;
        }
        let item = judge.read(&plan);
        let verdict = judge.decide(&item, &judge.findings(&[Target::Plan], &item), &goal.context(&areas));
        verdict.must_allow().map(|()| verdict)
    }

    /// The user's goal is gated as the user's, but a description that the agent writes into it is not.
    /// That needs consent where it goes beyond what the goal says already.
    pub(in crate::mind) fn gate_description(&self, goal: &Goal, description: Option<Text>) -> Result<()> {
        let (judge, origin) = (self.lens().judge(), Some(Origin::AgentSelf));
        let said = Matter { origin, ..goal.matter() };
        let written = Matter { origin, title: description, ..Matter::default() };
        let (said, written) = (judge.read(&said), judge.read(&written));
        let [known, mut findings] = [&said, &written].map(|item| judge.findings(&[Target::Goal], item));
        findings
            .retain(|it| it.effect == Decision::Block || !known.iter().any(|was| was.is_as_strict_as(it)));
        judge.decide(&written, &findings, &goal.context(&goal.life_areas())).must_allow()
    }

    /// Refuses a command that has left a goal blocked which was not before.
    pub fn refuse_blocked(&mut self) -> Result<()> {
        self.settle();
        for change in self.changed.values() {
            // A closed goal that is touched without being reopened keeps the verdict it had.
            let stays = |it: &Goal| it.is_open() || it.revision == change.after.revision;
            if !change.before.as_ref().is_some_and(|it| it.decision() == Decision::Block && stays(it)) {
                change.after.gate.verdict.must_not_block()?;
            }
        }
        Ok(())
    }

    /// Tells of each verdict that this turn has changed.
    pub(in crate::mind) fn announce_verdicts(&mut self) {
        let mut changed = Vec::new();
        for change in self.changed.values().filter(|it| it.after.decision() != Decision::Allow) {
            let (goal, before) = (&change.after, change.before.as_ref());
            let (now, was) = (&goal.gate.verdict, before.map(|before| &before.gate.verdict));
            let is_news =
                was.is_none_or(|was| (was.decision, &was.reason_codes) != (now.decision, &now.reason_codes));
            // The user is not asked about a pattern until it has been seen often enough.
            let is_news = match now.decision {
                Decision::NeedsConsent if goal.sightings_needed > 0 => false,
                Decision::NeedsConsent => {
                    is_news || before.is_some_and(|it| it.sightings_needed > 0 || !it.is_open())
                }
                _ => is_news,
            };
            if is_news && (goal.is_open() || now.decision == Decision::Block) {
                changed.push(goal.clone());
            }
        }
        for goal in changed {
            let verdict = Evaluation::clone(&goal.gate.verdict);
            if verdict.consent_scope.as_ref().is_none_or(|scope| self.may_ask_for(scope, &goal)) {
                self.announce_verdict(verdict, Some(goal));
            }
        }
    }

    pub(in crate::mind) fn announce_verdict(&mut self, verdict: Evaluation, goal: Option<Arc<Goal>>) {
        let notice = match verdict.decision {
            Decision::Allow => return,
            Decision::AllowWithWarning => Notice::PolicyWarned,
            Decision::NeedsConsent => Notice::ConsentRequested,
            Decision::Block => {
                self.audit_block(&verdict, goal.as_ref().map(|goal| goal.id.clone()));
                Notice::PolicyBlocked
            }
        };
        self.announcements.push(Announcement::Verdict(notice, Box::new(verdict), goal));
    }

    pub(in crate::mind) fn audit_block(&mut self, verdict: &Evaluation, goal_id: Option<Id>) {
        self.mind.state.parts.metrics.edit().policy.blocked += 1;
        let (reason_codes, percept_id) = (verdict.reason_codes.clone(), self.speaker.percept_id.clone());
        self.audit(AuditEntry { goal_id, percept_id, reason_codes, ..self.entry(AuditKind::Blocked) });
    }

    /// The user is not asked for what they have just revoked, nor in an area where they keep saying no.
    pub(super) fn may_ask_for(&self, scope: &ConsentScope, goal: &Goal) -> bool {
        let (rules, consents) = (&self.world.rules.values, &self.mind.state.parts.values.consents);
        let recent = || consents.iter().filter(|it| self.world.now - it.recorded_at < rules.silence_lasts);
        let overlapping = || recent().filter(|it| it.consent_scope.overlaps(scope));
        let is_about_it = |id: &Id| goal.gate.is_within(id);
        let revoked = overlapping().any(|it| {
            it.decision == Answer::Revoked && it.consent_scope.goal_id.as_ref().is_none_or(is_about_it)
        });
        let denials = overlapping().filter(|it| it.decision == Answer::Denied).count();
        !revoked && (goal.made_by_user() || denials < rules.denials_before_silence)
    }
}

impl Judge<'_> {
    /// What the rules that block, and no others, say of it as the agent's doing.
    pub(super) fn blocks_for_agent(self, targets: &[Target], matter: &Matter) -> Evaluation {
        let matter = Matter { origin: Some(Origin::AgentSelf), ..matter.clone() };
        let item = self.read(&matter);
        let mut blocks = self.findings(targets, &item);
        blocks.retain(|it| it.effect == Decision::Block);
        self.decide(&item, &blocks, &Context::default())
    }

    /// Whether a rule that holds back `before` fires on none of `after`.
    fn would_escape<'m>(
        self,
        targets: &[Target],
        before: &Matter,
        after: impl Iterator<Item = &'m Matter>,
    ) -> bool {
        let (before, after) = (self.read(before), after.map(|matter| self.read(matter)).collect::<Vec<_>>());
        let still: Vec<Finding<'_>> = after.iter().flat_map(|item| self.findings(targets, item)).collect();
        let stays = |was: &Finding<'_>| still.iter().any(|it| it.is_as_strict_as(was));
        self.findings(targets, &before).iter().any(|was| was.effect.holds() && !stays(was))
    }
}
