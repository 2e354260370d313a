//! `user.export` and `user.erase`.

use std::ops::ControlFlow;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::attention::Candidate;
use super::attention::questions::Question;
use super::files::Filed;
use super::goal::Link;
use super::goal::history::HistoryEntry;
use super::goal::queries::States;
use super::goal::view::GoalView;
use super::hobby::Hobby;
use super::motivation::mood::Mood;
use super::motivation::urges::Lead;
use super::page::{Items, Page};
use super::prediction::hypotheses::Hypothesis;
use super::refusal::{Code, Result, quoted};
use super::terms::Id;
use super::values::audit::AuditEntry;
use super::values::consent::Consent;
use super::values::item::Matter;
use super::values::profile::Profile;
use super::values::rule::Rule;
use super::{Command, Query, Scope, Turn};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Export {
    /// The default is 1,000.
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Exported {
    /// Each is an object with one key, which says what it is.
    records: Items<Record>,
    next_cursor: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Profile(Profile),
    Rule(Rule),
    Amendment(Rule),
    Consent(Consent),
    Hobby(Hobby),
    Facts(serde_json::Map<String, serde_json::Value>),
    Goal {
        #[serde(flatten)]
        goal: GoalView,
        #[schemars(with = "Vec<serde_json::Value>")]
        links: Vec<Link>,
    },
    /// What a goal said before someone other than the user reworded it, where a rule still minds.
    FormerWording {
        goal_id: Id,
        #[schemars(with = "serde_json::Value")]
        wording: Matter,
    },
    History {
        goal_id: Id,
        #[serde(flatten)]
        entry: HistoryEntry,
    },
    Audit(AuditEntry),
    Mood(serde_json::Value),
    Lead(Lead),
    Candidate(Candidate),
    Question(Question),
    Hypothesis(Arc<Hypothesis>),
    #[serde(untagged)]
    Filed(Filed),
}

/// A cursor is a section of the export, a place in that, and a place within a goal.
type Place = [u64; 3];

impl Query for Export {
    type Reply = Exported;

    fn answer(self, scope: &Scope<'_>) -> Result<Exported> {
        let from = match &self.cursor {
            None => Place::default(),
            Some(cursor) => (cursor.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u64>>>())
                .and_then(|parts| parts.try_into().ok())
                .ok_or_else(|| {
                    Code::Invalid
                        .at("cursor", format_args!("{} is no next_cursor of this query", quoted(cursor)))
                })?,
        };
        let mut page = Page::new(self.limit, scope.room)?;
        _ = export(scope, from, &mut page);
        let (records, next_cursor) = page.finish();
        Ok(Exported { records, next_cursor })
    }
}

fn export(scope: &Scope<'_>, from: Place, page: &mut Page<Record>) -> ControlFlow<()> {
    let push = |page: &mut Page<Record>, place: Place, record: Record| match place < from {
        true => ControlFlow::Continue(()),
        false => page.push(place.map(|part| part.to_string()).join("."), &record),
    };
    let start = |section| if from[0] == section { from[1] } else { 0 };
    let (state, values) = (scope.lens.state, &scope.lens.state.parts.values);
    if from[0] == 0 {
        let parts = &state.parts;
        let profile = Some(&values.profile).filter(|profile| **profile != Profile::default());
        let resident = (profile.cloned().map(Record::Profile).into_iter())
            .chain(values.rules.values().cloned().map(Record::Rule))
            .chain(values.amendments.values().map(|it| Record::Amendment(it.rule.clone())))
            .chain(values.consents.iter().cloned().map(Record::Consent))
            .chain(Some(&state.parts.facts.values).filter(|it| !it.is_empty()).cloned().map(Record::Facts))
            .chain(state.hobbies.values().map(|it| Record::Hobby(Hobby::clone(it))))
            .chain((*parts.mood != Mood::default()).then(|| {
                Record::Mood(
                    json!({"drives": scope.lens.readings(true), "affect": scope.lens.readings(false)}),
                )
            }))
            .chain(parts.urges.leads.iter().cloned().map(Record::Lead))
            .chain(parts.attention.waiting.iter().cloned().map(Record::Candidate))
            .chain(parts.attention.questions.iter().cloned().map(Record::Question))
            .chain(parts.expectations.hypotheses.iter().cloned().map(Record::Hypothesis));
        (0..).zip(resident).try_for_each(|(at, record)| push(page, [0, at, 0], record))?;
    }
    if from[0] <= 1 {
        scope.walk(States::All, start(1), page, |goal, page| {
            let (goal_id, place) = (|| goal.id.clone(), |within| [1, goal.number, within]);
            push(page, place(0), Record::Goal { goal: scope.lens.goal(goal), links: goal.links.clone() })?;
            let former = goal
                .gate
                .former
                .iter()
                .cloned()
                .map(|wording| Record::FormerWording { goal_id: goal_id(), wording });
            (1..).zip(former).try_for_each(|(at, record)| push(page, place(at), record))?;
            let (before, mut flow) = (goal.gate.former.len() as u64, ControlFlow::Continue(()));
            let revision = if place(0) < from { from[2].saturating_sub(before) } else { 0 };
            scope.archive.history(goal.number, revision, &mut |entry| {
                flow =
                    push(page, place(before + entry.revision), Record::History { goal_id: goal_id(), entry });
                flow
            });
            flow
        });
        page.ended_early(|cursor| if cursor.contains('.') { cursor } else { format!("1.{cursor}.0") })?;
    }
    if from[0] <= 2 {
        scope.archive.audit(start(2), &mut |entry| push(page, [2, entry.number, 0], Record::Audit(entry)));
        page.ended_early(|cursor| cursor)?;
    }
    // Each drawer is a further section.
    let first = from[0].checked_sub(3).map_or([0; 3], |drawer| [drawer, from[1], from[2]]);
    scope.archive.files(first, &mut |filed| {
        let [drawer, major, minor] = filed.place();
        push(page, [drawer + 3, major, minor], Record::Filed(filed))
    });
    ControlFlow::Continue(())
}

/// Removes all that is held about the user, from the store and from both streams.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Erase {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Erased {
    /// What the erasure cannot reach.
    note: &'static str,
}

impl Command for Erase {
    type Reply = Erased;
    const ABOUT_POLICY: bool = true;
    const ERASES: bool = true;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Erased> {
        turn.erase();
        Ok(Erased {
            note: "Earlier backups, and what subscribers have kept, are beyond reach. Free pages of the store hold \
                   the old bytes until `intentd compact` is run.",
        })
    }
}
