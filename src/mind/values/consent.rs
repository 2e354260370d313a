//! What the user has said yes or no to: `consent.record` and `consent.list`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::audit::{AuditEntry, AuditKind};
use super::conditions::same_name;
use super::{Decision, Evaluation, Values};
use crate::mind::event::Notice;
use crate::mind::goal::Goal;
use crate::mind::page::{Items, Page, position};
use crate::mind::reading::{List, vocabulary};
use crate::mind::refusal::{Code, Refusal, Result, quoted};
use crate::mind::terms::{Actor, Id, Text, sparse};
use crate::mind::{Command, Query, Scope, State, Turn};
use crate::time::{Moment, Span, Timestamp};

vocabulary! {
    pub enum Answer {
        Granted = "granted" | "grant",
        Denied = "denied" | "deny",
        Revoked = "revoked" | "revoke",
    }
}

sparse! {
    /// What a consent covers. Each field narrows it, so leaving one out widens it.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct ConsentScope {
        ..
        /// This goal and those under it.
        pub goal_id: Option<Id>,
        /// The goal as it was worded then. The default is as it is now.
        pub edition: Option<u64>,
        #[serde(alias = "life_area")]
        pub life_areas: List<Text>,
        #[serde(alias = "person")]
        pub people: List<Text>,
        /// The rules that ask for it.
        pub rules: List<Id>,
    }
}

/// A goal, as it is worded now.
pub type Edition = (Id, u64);

/// One thing for which a rule wants consent.
pub struct Need<'a> {
    pub rule: &'a Id,
    pub area: Option<&'a Text>,
    pub people: &'a [Text],
    pub lineage: &'a [Edition],
}

fn names(listed: &[Text], name: &str) -> bool {
    listed.iter().any(|it| same_name(it, name))
}

impl ConsentScope {
    pub fn widen(&mut self, need: &Need<'_>) {
        fn add<'a, T: Clone + PartialEq + 'a>(list: &mut List<T>, more: impl IntoIterator<Item = &'a T>) {
            for item in more {
                list.0.extend((!list.contains(item)).then(|| item.clone()));
            }
        }
        add(&mut self.rules, [need.rule]);
        add(&mut self.life_areas, need.area);
        add(&mut self.people, need.people);
    }

    /// A yes about one person is none about two, while a no about either is a no.
    fn covers(&self, need: &Need<'_>, answer: Answer) -> bool {
        let mut people = need.people.iter().map(|person| names(&self.people, person));
        let people = match answer {
            _ if self.people.is_empty() => true,
            Answer::Granted => {
                (!need.people.is_empty() || self.goal_id.is_some()) && people.all(|named| named)
            }
            Answer::Denied | Answer::Revoked => self.goal_id.is_some() || people.any(|named| named),
        };
        let names_rule = self.rules.contains(need.rule);
        // A yes is to one edition of a goal, and a no to any.
        let names_goal = |(id, edition): &Edition| {
            self.goal_id.as_ref() == Some(id) && (answer != Answer::Granted || self.edition == Some(*edition))
        };
        people
            && (self.rules.is_empty() || names_rule)
            && (self.life_areas.is_empty()
                || need.area.map_or(names_rule, |area| names(&self.life_areas, area)))
            && (self.goal_id.is_none() || need.lineage.iter().any(names_goal))
    }

    /// Whether both are about one kind of thing, whatever their goals.
    pub fn overlaps(&self, other: &Self) -> bool {
        match self.life_areas.is_empty() {
            true => self.rules.is_empty() || self.rules.iter().any(|rule| other.rules.contains(rule)),
            false => self.life_areas.iter().any(|area| names(&other.life_areas, area)),
        }
    }
}

sparse! {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct Consent {
        pub consent_scope: ConsentScope,
        pub decision: Answer,
        pub recorded_at: Timestamp,
        pub recorded_by: Actor,
        ..
        pub expires_at: Option<Timestamp>,
    }
}

impl Evaluation {
    fn asks_about(&self) -> Option<&Id> {
        self.consent_scope.as_ref()?.goal_id.as_ref()
    }
}

impl Values {
    pub fn answer(&self, need: &Need<'_>, now: Timestamp) -> Option<Answer> {
        let mut live = self.consents.iter().rev().filter(|it| it.expires_at.is_none_or(|end| end > now));
        live.find(|it| it.consent_scope.covers(need, it.decision)).map(|it| it.decision)
    }

    pub fn has_answered_for(&self, goal: &Id) -> bool {
        self.consents.iter().any(|it| it.consent_scope.goal_id.as_ref() == Some(goal))
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.consents.iter().filter_map(|it| it.expires_at).min()
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordConsent {
    /// As it was handed out, or a wider one such as `{"life_areas": ["health"]}`.
    consent_scope: ConsentScope,
    decision: Answer,
    expires_at: Option<Moment>,
    /// Instead of `expires_at`, such as `2h` or `30d`.
    duration: Option<Span>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Recorded {
    consent: Consent,
}

impl Command for RecordConsent {
    type Reply = Recorded;
    const ABOUT_POLICY: bool = true;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Recorded> {
        let (limits, now) = (&turn.world.rules.limits, turn.world.now);
        let expires_at = match (self.expires_at, self.duration) {
            (Some(_), Some(_)) => {
                return Err(Code::Invalid.at("duration", "give this or expires_at, not both"));
            }
            (end, duration) => end.map(|end| end.end(turn.lens().zone())).or(duration.map(|span| now + span)),
        };
        if let Some(end) = expires_at.filter(|end| *end <= now) {
            return Err(Code::Invalid.at("expires_at", format_args!("{end} has already passed")));
        }
        let scope = turn.checked_scope(self.consent_scope, self.decision)?;
        let consent = Consent {
            consent_scope: scope,
            decision: self.decision,
            recorded_at: now,
            recorded_by: turn.speaker.actor,
            expires_at,
        };

        let new = &consent.consent_scope;
        let silence = turn.world.rules.values.silence_lasts;
        let still_matters = |old: &&Consent| match &old.consent_scope.goal_id {
            _ if old.consent_scope == *new => false,
            Some(id) if new.goal_id.as_ref() == Some(id) => {
                old.decision != Answer::Granted || old.consent_scope.edition == new.edition
            }
            Some(id) => {
                turn.open_by_id(id).is_some()
                    || old.decision == Answer::Denied && now - old.recorded_at < silence
            }
            None => true,
        };
        let mut consents: Vec<Consent> =
            turn.mind.state.parts.values.consents.iter().filter(still_matters).cloned().collect();
        // Taking consent back is never refused.
        if self.decision == Answer::Granted {
            limits.list("consents", consents.len() + 1)?;
            limits.whole("consents", &(&consents, &consent))?;
        }
        consents.push(consent.clone());
        let is_answered = |asked: &ConsentScope| {
            (new.goal_id.is_none() || new.goal_id == asked.goal_id) && new.overlaps(asked)
        };
        turn.revalue(|values| {
            values.consents = consents;
            values.asked.retain(|asked| !asked.consent_scope.as_ref().is_some_and(is_answered));
        });
        let counts = &mut turn.mind.state.parts.metrics.edit().policy;
        counts.consents_granted += u64::from(self.decision == Answer::Granted);
        counts.consents_denied += u64::from(self.decision == Answer::Denied);
        turn.tell_of_consent(Notice::ConsentRecorded, AuditKind::Consent, consent.clone());
        Ok(Recorded { consent })
    }
}

impl Turn<'_> {
    fn checked_scope(&self, mut scope: ConsentScope, answer: Answer) -> Result<ConsentScope> {
        let limits = &self.world.rules.limits;
        if (ConsentScope { edition: None, ..scope.clone() }) == ConsentScope::default() {
            return Err(Code::Invalid.at("consent_scope", "must name a goal_id, life_areas, people or rules"));
        }
        limits.list("consent_scope.rules", scope.rules.len())?;
        limits.texts("consent_scope.people", &scope.people)?;
        limits.texts("consent_scope.life_areas", &scope.life_areas)?;
        limits.text("consent_scope", serde_json::to_string(&scope).ok().as_deref())?;
        let goal = scope.goal_id.as_ref().map(|id| self.require("consent_scope.goal_id", id)).transpose()?;
        if let Some(goal) =
            goal.as_ref().filter(|goal| scope.edition.is_some_and(|it| it != goal.gate.edition))
            && answer == Answer::Granted
        {
            let problem =
                format!("the goal was reworded after this was handed out; it is now {}", quoted(&goal.title));
            let policy = Some(Box::new(Evaluation::clone(&goal.gate.verdict)));
            return Err(Refusal { policy, ..Code::Conflict.at("consent_scope", problem) });
        }
        scope.edition = goal.map(|goal| goal.gate.edition);
        Ok(scope)
    }

    /// What the user said of one occurrence holds for the series.
    pub(in crate::mind) fn pass_on_consent(&mut self, from: &Id, to: &Id) {
        let values = &mut self.mind.state.parts.values;
        if values.consents.iter().any(|it| it.consent_scope.goal_id.as_ref() == Some(from)) {
            let ids = values.edit().consents.iter_mut().flat_map(|it| &mut it.consent_scope.goal_id);
            ids.filter(|id| *id == from).for_each(|id| *id = to.clone());
        }
    }

    /// Tells of facts that the policy held back, and asks for consent to their kind once.
    pub(in crate::mind) fn hold_back_facts(&mut self, verdict: Evaluation) {
        if let Some(scope) = &verdict.consent_scope {
            let values = &mut self.mind.state.parts.values;
            let is_known = values.asked.iter().any(|asked| asked.consent_scope == verdict.consent_scope)
                || values
                    .consents
                    .iter()
                    .any(|it| it.decision == Answer::Revoked && it.consent_scope.overlaps(scope));
            if is_known || values.asked.len() >= self.world.rules.limits.list_items {
                return;
            }
            values.edit().asked.push(verdict.clone());
        }
        self.announce_verdict(verdict, None);
    }

    /// Asks once for the consent that a plan or a description lacked, where the goal itself needs none,
    /// or that facts lacked.
    pub(in crate::mind) fn ask_for_addition(&mut self, verdict: &Evaluation) {
        let Some(scope) = &verdict.consent_scope else { return };
        let Some(id) = &scope.goal_id else { return self.hold_back_facts(verdict.clone()) };
        let Some(goal) = self.open_by_id(id).cloned() else { return };
        let asked = &self.mind.state.parts.values.asked;
        if goal.decision().holds()
            || !self.may_ask_for(scope, &goal)
            || asked.iter().any(|it| it.consent_scope == verdict.consent_scope)
            || asked.len() >= self.world.rules.limits.list_items
        {
            return;
        }
        self.stop_asking_about(&goal.id);
        self.mind.state.parts.values.edit().asked.push(verdict.clone());
        self.announce_verdict(verdict.clone(), Some(goal));
    }

    pub(in crate::mind) fn stop_asking_about(&mut self, goal: &Id) {
        let is_about_it = |asked: &Evaluation| asked.asks_about() == Some(goal);
        if self.mind.state.parts.values.asked.iter().any(is_about_it) {
            self.mind.state.parts.values.edit().asked.retain(|asked| !is_about_it(asked));
        }
    }

    pub(in crate::mind) fn expire_consents(&mut self) {
        let now = self.world.now;
        if self.mind.state.parts.values.next_expiry().is_some_and(|end| end <= now) {
            let mut expired = Vec::new();
            self.revalue(|values| {
                expired
                    .extend(values.consents.extract_if(.., |it| it.expires_at.is_some_and(|end| end <= now)))
            });
            expired
                .into_iter()
                .for_each(|it| self.tell_of_consent(Notice::ConsentExpired, AuditKind::ConsentExpired, it));
        }
    }

    fn tell_of_consent(&mut self, notice: Notice, kind: AuditKind, consent: Consent) {
        let entry = AuditEntry {
            goal_id: consent.consent_scope.goal_id.clone(),
            consent_scope: Some(consent.consent_scope),
            decision: Some(consent.decision),
            expires_at: consent.expires_at,
            ..self.entry(kind)
        };
        self.audit_aloud(notice, entry);
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListConsents {
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Consents {
    /// The goals, and then the kinds of fact and the additions to goals, that wait for an answer.
    pending: Items<Pending>,
    /// The answers that are in force, oldest first. They follow the last of `pending`.
    recorded: Items<Consent>,
    next_cursor: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Pending {
    /// Null if it is about facts.
    pub goal_id: Option<Id>,
    pub title: Option<Text>,
    pub consent_scope: Option<ConsentScope>,
    pub reason_codes: Vec<Id>,
    pub user_message: Option<String>,
}

/// Places in the list from these on count the questions about facts, and the answers.
const FACTS: u64 = 1 << 47;
const ANSWERS: u64 = 1 << 48;

impl State {
    /// What waits for an answer, with its place in the list.
    pub fn pending_consents(&self, from: u64) -> impl Iterator<Item = (u64, Pending)> {
        let pending = |verdict: &Evaluation, goal: Option<&Goal>| Pending {
            goal_id: verdict.asks_about().cloned(),
            title: goal.map(|goal| goal.title.clone().into()),
            consent_scope: verdict.consent_scope.clone(),
            reason_codes: verdict.reason_codes.clone(),
            user_message: verdict.user_message.clone(),
        };
        let goals = self
            .goals()
            .range(from..)
            .filter(|(_, it)| it.decision() == Decision::NeedsConsent && it.sightings_needed == 0);
        let facts = (FACTS..).zip(&self.parts.values.asked).filter(move |(at, _)| *at >= from);
        let goals = goals.map(move |(at, goal)| (*at, pending(&goal.gate.verdict, Some(goal))));
        goals.chain(facts.map(move |(at, verdict)| (at, pending(verdict, None))))
    }
}

impl Query for ListConsents {
    type Reply = Consents;

    fn answer(self, scope: &Scope<'_>) -> Result<Consents> {
        let (state, from) = (scope.lens.state, position(self.cursor.as_ref())?);
        let mut waiting = state.pending_consents(from);
        let (mut pending, mut recorded) =
            (Page::new(self.limit, scope.room / 2)?, Page::new(self.limit, scope.room / 2)?);
        if waiting.try_for_each(|(at, it)| pending.push(at, &it)).is_continue() {
            let mut answers = (ANSWERS..).zip(&state.parts.values.consents).filter(|(at, _)| *at >= from);
            _ = answers.try_for_each(|(at, consent)| recorded.push(at, consent));
        }
        let ((pending, more_pending), (recorded, more_recorded)) = (pending.finish(), recorded.finish());
        Ok(Consents { pending, recorded, next_cursor: more_pending.or(more_recorded) })
    }
}
