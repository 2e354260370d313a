//! `briefing.get`: what an agent needs to know now, in as much room as it can spare.

use std::cmp::Reverse;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::goal::{Cause, Goal, GoalState};
use super::reading::vocabulary;
use super::refusal::{Code, Result, shortened};
use super::terms::{Id, sparse};
use super::values::consent::ConsentScope;
use super::{Query, Scope};
use crate::time::Timestamp;

const DEFAULT_BYTES: usize = 4000;
const FEWEST_BYTES: usize = 256;
/// What a reply needs besides its entries, and a text besides its lines.
const JSON_FRAME: usize = 200;
const TEXT_FRAME: usize = 40;
const HEADINGS: [&str; 6] =
    ["Focus", "Waiting for consent", "Waiting for review", "Next steps", "Blocked", "Changed"];

vocabulary! {
    pub enum Format {
        Json = "json",
        Text = "text",
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetBriefing {
    /// The `seq` of an earlier reply. Without it there are no `changes`.
    #[serde(alias = "since_seq", alias = "seq")]
    since: Option<u64>,
    /// The `epoch` of that reply. The default is the current one.
    epoch: Option<u64>,
    /// The most bytes that the reply, or its `text`, may have. The default is 4,000, and the least 256.
    #[serde(alias = "max_chars")]
    max_bytes: Option<usize>,
    /// The default is `json`.
    format: Option<Format>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Briefing {
    #[serde(flatten)]
    sections: Option<Sections>,
    /// With `format: text`, all of it as lines for a prompt. Whatever users or producers wrote is in quotes.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
    /// At least this many entries did not fit.
    omitted: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Sections {
    focus: Option<Entry>,
    pending_consents: Vec<Entry>,
    /// The goals of which the user must say whether to go on.
    reviews: Vec<Entry>,
    /// The intentions that are work, best first.
    next_steps: Vec<Entry>,
    /// The goals that a blocker or a rule holds back, most pressing first.
    blockers: Vec<Entry>,
    /// The last significant change to each goal, newest first.
    changes: Vec<Entry>,
}

sparse! {
    #[derive(Debug, Default, Serialize, JsonSchema)]
    #[schemars(rename = "BriefingEntry")]
    pub struct Entry {
        ..
        pub goal_id: Option<Id>,
        pub title: Option<String>,
        pub state: Option<GoalState>,
        pub due_at: Option<Timestamp>,
        pub note: Option<String>,
        pub consent_scope: Option<ConsentScope>,
    }
}

/// Entries are made only as they are needed, so each section also says how many it has.
type Section<'a> = (usize, Box<dyn Iterator<Item = Entry> + 'a>);

impl Query for GetBriefing {
    type Reply = Briefing;

    fn answer(self, scope: &Scope<'_>) -> Result<Briefing> {
        let (most, as_text) = (self.max_bytes.unwrap_or(DEFAULT_BYTES), self.format == Some(Format::Text));
        if most < FEWEST_BYTES {
            return Err(Code::Invalid.at("max_bytes", format_args!("must be at least {FEWEST_BYTES}")));
        }
        // A text grows when it is put into JSON.
        let mut room = most.min(scope.room / 2) - if as_text { TEXT_FRAME } else { JSON_FRAME };
        let since = self.since.map(|seq| (self.epoch.unwrap_or(scope.lens.state.head.epoch), seq));
        let mut sections = sections(scope, since);
        let mut taken: [Vec<Entry>; 6] = Default::default();
        let mut omitted = sections.iter().map(|(count, _)| count).sum();
        // The sections take turns, so that a long one does not crowd out the others.
        let mut open: Vec<usize> = (0..sections.len()).collect();
        while !open.is_empty() {
            open.retain(|&at| {
                let Some(entry) = sections[at].1.next() else { return false };
                let size = match as_text {
                    true => {
                        entry.line(scope).len()
                            + if taken[at].is_empty() { HEADINGS[at].len() + 2 } else { 0 }
                    }
                    false => serde_json::to_vec(&entry).map_or(0, |json| json.len() + 1),
                };
                let Some(left) = room.checked_sub(size) else { return false };
                (room, omitted) = (left, omitted - 1);
                taken[at].push(entry);
                true
            });
        }
        if as_text {
            let mut text = String::new();
            for (heading, entries) in HEADINGS.iter().zip(&taken).filter(|(_, entries)| !entries.is_empty()) {
                text += &format!("{heading}:\n");
                text.extend(entries.iter().map(|entry| entry.line(scope)));
            }
            match omitted {
                0 if text.is_empty() => text += "There is nothing to report.\n",
                0 => {}
                _ => text += &format!("({omitted} more did not fit.)\n"),
            }
            return Ok(Briefing { sections: None, text: Some(text), omitted });
        }
        let [mut focus, pending_consents, reviews, next_steps, blockers, changes] = taken;
        let sections =
            Sections { focus: focus.pop(), pending_consents, reviews, next_steps, blockers, changes };
        Ok(Briefing { sections: Some(sections), text: None, omitted })
    }
}

fn sections<'a>(scope: &'a Scope<'a>, since: Option<(u64, u64)>) -> [Section<'a>; 6] {
    let (lens, state) = (scope.lens, scope.lens.state);
    let section = |goals: Vec<Arc<Goal>>, note: fn(&Scope<'_>, &Goal) -> Option<String>| -> Section<'a> {
        (goals.len(), Box::new(goals.into_iter().map(move |goal| Entry::of(&goal, note(scope, &goal)))))
    };
    let held = |causes: &[Cause]| {
        let is_held = |goal: &&Arc<Goal>| goal.obstacle().is_some_and(|cause| causes.contains(&cause));
        // The steps of a blocked goal would only repeat it.
        let is_own = |goal: &&Arc<Goal>| {
            goal.obstacle() != Some(Cause::Blocker) || !goal.derived.open_blockers.is_empty()
        };
        let mut goals: Vec<_> = state.goals().values().filter(is_held).filter(is_own).cloned().collect();
        goals.sort_by_cached_key(|goal| (goal.tier(), Reverse(lens.score(goal).millionths())));
        section(goals, |scope, goal| scope.hindrances(goal).into_iter().next().map(|it| it.reason))
    };
    let consents = state.pending_consents(0).map(|(_, it)| Entry {
        goal_id: it.goal_id,
        title: it.title.map(|title| shortened(&title, 120)),
        note: it.user_message.map(|message| shortened(&message, 240)),
        consent_scope: it.consent_scope,
        ..Entry::default()
    });
    let consents: Vec<Entry> = consents.collect();

    let (mut changed, mut forgotten) = (Vec::new(), false);
    if let Some(since) = since {
        let metrics = &state.parts.metrics;
        let closed =
            metrics.closed.iter().rev().filter_map(|number| scope.archive.closed_goal(*number)).map(Arc::new);
        changed.extend(closed.take_while(|goal| goal.noted.place() > since));
        forgotten = metrics.has_forgotten_closings() && changed.len() == metrics.closed.len();
        changed.extend(state.goals().values().filter(|goal| goal.noted.place() > since).cloned());
        changed.sort_unstable_by_key(|goal| Reverse(goal.noted.place()));
    }
    let changes = section(changed, |scope, goal| {
        scope.last_change(goal).map(|entry| format!("{}: {}", entry.change, entry.reason))
    });
    let step_note = |_: &Scope<'_>, goal: &Goal| {
        let claimed = goal.pursuit.claim.as_ref().map(|claim| format!("claimed by {}", claim.worker));
        claimed.or(goal.clock.stalled_at.map(|_| "stalled".into()))
    };
    [
        section(state.focus().into_iter().cloned().collect(), |_, _| None),
        (consents.len(), Box::new(consents.into_iter())),
        held(&[Cause::Review]),
        section(lens.next_steps().into_iter().cloned().collect(), step_note),
        held(&[Cause::Blocker, Cause::Policy]),
        (changes.0 + usize::from(forgotten), changes.1),
    ]
}

impl Entry {
    fn of(goal: &Goal, note: Option<String>) -> Self {
        Self {
            goal_id: Some(goal.id.clone()),
            title: Some(shortened(&goal.title, 120)),
            state: Some(goal.state).filter(|state| *state != GoalState::Active),
            due_at: goal.deadline().filter(|_| goal.is_open()),
            note: note.map(|note| shortened(&note, 240)),
            consent_scope: None,
        }
    }

    /// Whatever someone wrote is quoted and escaped, so that it cannot pass for a line of the briefing.
    fn line(&self, scope: &Scope<'_>) -> String {
        let parts = [
            self.title.as_ref().map(|title| format!("{title:?}")),
            self.goal_id.as_ref().map(|id| format!("id {:?}", &**id)),
            self.due_at.map(|due| format!("due {}", scope.lens.zone().show(due))),
            self.note.as_ref().map(|note| format!("note {note:?}")),
        ];
        format!("- {}\n", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
