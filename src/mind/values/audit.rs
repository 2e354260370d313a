//! The audit log: blocks, consents, proposals, and changes to rules, profile and drives. It is kept for good.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::consent::{Answer, ConsentScope};
use crate::mind::event::{Event, Notice};
use crate::mind::page::{Items, Page, position};
use crate::mind::reading::vocabulary;
use crate::mind::refusal::Result;
use crate::mind::terms::{Actor, Id, Text, sparse};
use crate::mind::transition::Announcement;
use crate::mind::{Query, Scope, Turn};
use crate::time::Timestamp;

vocabulary! {
    pub enum AuditKind {
        Blocked = "blocked",
        Consent = "consent",
        ConsentExpired = "consent_expired",
        /// A rule was set, amended or removed.
        Amendment = "amendment",
        /// A change to a rule was suggested, and not applied.
        Suggestion = "suggestion",
        Profile = "profile",
        DriveRange = "drive_range",
        StateReset = "state_reset",
        /// A proposal became a goal.
        Formation = "formation",
        Removal = "removal",
    }
}

sparse! {
    #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
    pub struct AuditEntry {
        /// Counts the user's entries.
        pub number: u64,
        pub at: Timestamp,
        pub kind: AuditKind,
        pub initiator: Actor,
        ..
        pub goal_id: Option<Id>,
        pub percept_id: Option<Id>,
        pub reason_codes: Vec<Id>,
        pub consent_scope: Option<ConsentScope>,
        pub decision: Option<Answer>,
        pub expires_at: Option<Timestamp>,
        pub rule_id: Option<Id>,
        pub old_value: Option<Value>,
        pub new_value: Option<Value>,
        /// The reflection behind a suggestion.
        pub memory_id: Option<Id>,
        pub rationale: Option<Text>,
        /// Why a suggestion was not applied.
        pub not_applied: Option<String>,
    }
}

impl Turn<'_> {
    /// The next entry, with no particulars yet.
    pub(in crate::mind) fn entry(&self, kind: AuditKind) -> AuditEntry {
        AuditEntry {
            number: self.mind.state.head.audited + 1,
            at: self.world.now,
            kind,
            initiator: self.speaker.actor,
            goal_id: None,
            percept_id: None,
            reason_codes: Vec::new(),
            consent_scope: None,
            decision: None,
            expires_at: None,
            rule_id: None,
            old_value: None,
            new_value: None,
            memory_id: None,
            rationale: None,
            not_applied: None,
        }
    }

    pub(in crate::mind) fn audit(&mut self, entry: AuditEntry) {
        self.mind.state.head.audited = entry.number;
        self.audited.push(entry);
    }

    /// Also publishes the entry as an event.
    pub(super) fn audit_aloud(&mut self, notice: Notice, entry: AuditEntry) {
        self.announcements
            .push(Announcement::Ready(Event::Audited { notice, entry: Box::new(entry.clone()) }));
        self.audit(entry);
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListAudit {
    kind: Option<AuditKind>,
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Audit {
    /// Oldest first.
    entries: Items<AuditEntry>,
    next_cursor: Option<String>,
}

impl Query for ListAudit {
    type Reply = Audit;

    fn answer(self, scope: &Scope<'_>) -> Result<Audit> {
        let mut page = Page::new(self.limit, scope.room)?;
        scope.archive.audit(position(self.cursor.as_ref())?, &mut |entry| {
            page.count_read(entry.number)?;
            match self.kind.is_none_or(|kind| kind == entry.kind) {
                true => page.push(entry.number, &entry),
                false => std::ops::ControlFlow::Continue(()),
            }
        });
        let (entries, next_cursor) = page.finish();
        Ok(Audit { entries, next_cursor })
    }
}
