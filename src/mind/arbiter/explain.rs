//! `goal.explain`: why a goal exists, what its score is made of, and what holds it back.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::seating::{Crowding, Seat};
use super::{Tier, margin};
use crate::mind::consolidation::appraisal::Appraisal;
use crate::mind::goal::view::GoalView;
use crate::mind::goal::{Cause, Goal, GoalState, Origin, Tie};
use crate::mind::reading::vocabulary;
use crate::mind::refusal::{Result, quoted, shortened};
use crate::mind::terms::{Id, Score, sparse};
use crate::mind::{Query, Scope};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExplainGoal {
    goal_id: Id,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Explanation {
    /// A few sentences fit to show the user.
    summary: String,
    arbiter_score: Score,
    /// Their contributions add up to the score. A closed goal has none.
    terms: Vec<TermView>,
    /// Empty for an intention.
    held_back_by: Vec<Hindrance>,
    /// Its pleasure, arousal and dominance.
    appraisal: Appraisal,
    goal: GoalView,
}

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Term")]
pub struct TermView {
    name: &'static str,
    value: Score,
    /// Its share of all the weights.
    weight: Score,
    contribution: Score,
}

vocabulary! {
    pub enum Hold {
        Rule = "rule",
        Consent = "consent",
        Blocker = "blocker",
        Cap = "cap",
        Conflict = "conflict",
        StrongerGoal = "stronger_goal",
        Pause = "pause",
        Review = "review",
        Inactivity = "inactivity",
        Parent = "parent",
        Schedule = "schedule",
        Sightings = "sightings",
        Folded = "folded",
        QuietHours = "quiet_hours",
    }
}

sparse! {
    #[derive(Debug, Serialize, JsonSchema)]
    pub struct Hindrance {
        pub kind: Hold,
        /// Completes the sentence "It waits because …".
        pub reason: String,
        ..
        /// The other goal.
        pub goal_id: Option<Id>,
        pub rule_ids: Vec<Id>,
    }
}

fn hindrance(kind: Hold, reason: impl Into<String>, by: Option<&Goal>) -> Hindrance {
    Hindrance { kind, reason: reason.into(), goal_id: by.map(|goal| goal.id.clone()), rule_ids: Vec::new() }
}

impl Query for ExplainGoal {
    type Reply = Explanation;

    fn answer(self, scope: &Scope<'_>) -> Result<Explanation> {
        let goal = scope.require(&self.goal_id)?;
        let view = scope.lens.goal(&goal);
        let (terms, held_back_by) = match goal.is_open() {
            true => (scope.term_views(&goal), scope.hindrances(&goal)),
            false => Default::default(),
        };
        let standing = match (goal.state, held_back_by.as_slice()) {
            (GoalState::Active, _) => {
                let focus = if view.is_primary_focus { ", and is the main focus now" } else { "" };
                format!("It has been pursued since {}{focus}.", scope.lens.zone().show(goal.state_changed_at))
            }
            (GoalState::Proposed | GoalState::Paused, []) => "It is next in line for a slot.".into(),
            (GoalState::Proposed | GoalState::Paused, holds) => {
                let reasons: Vec<&str> =
                    holds.iter().take(3).map(|it| it.reason.trim_end_matches('.')).collect();
                format!("It waits because {}.", reasons.join(", and "))
            }
            (closed, _) => {
                let reason = scope.last_change(&goal).map(|entry| entry.reason).unwrap_or_default();
                format!(
                    "It was {closed} on {}: {}.",
                    scope.lens.zone().show(goal.state_changed_at),
                    shortened(reason.trim_end_matches('.'), 300)
                )
            }
        };
        let summary = format!("{} {standing}{}", scope.provenance(&goal), scope.timing(&goal));
        Ok(Explanation {
            summary,
            arbiter_score: view.arbiter_score,
            terms,
            held_back_by,
            appraisal: scope.lens.appraisal(&goal),
            goal: view,
        })
    }
}

impl Scope<'_> {
    fn provenance(&self, goal: &Goal) -> String {
        let parent = goal.linked(Tie::ChildOf).find_map(|id| self.require(id).ok());
        let source = match (parent, goal.origin()) {
            _ if goal.made_by_user() => "is something you asked for".into(),
            (Some(parent), _) => format!("is a step towards {}", quoted(&parent.title)),
            _ if goal.is_alert() => "comes from an alert".into(),
            (_, Origin::Curiosity) => "comes from my curiosity".into(),
            (_, Origin::SystemMaintenance) => "is housekeeping".into(),
            _ => "is my own idea".to_owned(),
        };
        let brief = |text: &str| shortened(text.trim_end_matches('.'), 200);
        let is_news = |text: &String| *text != brief(&goal.title);
        let made = self.change_from(goal, 0).filter(|it| it.reason != format!("created by {}", it.actor));
        let first = made.map(|it| brief(&it.reason)).filter(is_news);
        let last =
            goal.trigger_summary.as_deref().map(brief).filter(|it| is_news(it) && Some(it) != first.as_ref());
        format!(
            "{} {source}. It dates from {}{}.{}",
            quoted(&goal.title),
            self.lens.zone().show(goal.created_at),
            first.map(|it| format!(": {it:?}")).unwrap_or_default(),
            last.map(|it| format!(" It last came up as {it:?}.")).unwrap_or_default(),
        )
    }

    fn timing(&self, goal: &Goal) -> String {
        let show = |at| self.lens.zone().show(at);
        match (goal.deadline(), goal.dues().each().map(|(_, due)| due).min()) {
            _ if !goal.is_open() => String::new(),
            (Some(due), _) if due <= self.lens.now => format!(" It was due on {}.", show(due)),
            (Some(due), _) => format!(" It is due on {}.", show(due)),
            (None, Some(due)) if due > self.lens.now => {
                format!(" It holds up something that is due on {}.", show(due))
            }
            (None, Some(_)) => " It holds up something that cannot wait.".into(),
            (None, None) => String::new(),
        }
    }

    fn term_views(&self, goal: &Goal) -> Vec<TermView> {
        let terms = self.lens.scorer().terms(&self.lens.standing(goal));
        let weights = terms.iter().map(|term| term.weight).sum::<f64>().max(f64::MIN_POSITIVE);
        // Rounding the running sum, and not each term, makes them add up exactly.
        let (mut sum, mut shown) = (0.0, 0.0);
        let view = |term: &super::score::Term| {
            sum += term.weight * term.value;
            let before = std::mem::replace(&mut shown, Score::rounded(sum / weights).get());
            let [value, weight, contribution] =
                [term.value, term.weight / weights, shown - before].map(Score::rounded);
            TermView { name: term.name, value, weight, contribution }
        };
        terms.iter().map(view).collect()
    }

    /// All that keeps an open goal from being an intention, with its `pause.cause` first.
    pub(in crate::mind) fn hindrances(&self, goal: &Goal) -> Vec<Hindrance> {
        let (lens, mut holds) = (self.lens, Vec::new());
        let named = |id| self.require(id).ok();
        for cause in goal.obstacles() {
            let plain = |kind| hindrance(kind, lens.describe(goal, cause), None);
            match cause {
                Cause::Policy | Cause::Consent => {
                    let kind = if cause == Cause::Policy { Hold::Rule } else { Hold::Consent };
                    holds.push(Hindrance { rule_ids: goal.gate.verdict.reason_codes.clone(), ..plain(kind) });
                }
                Cause::Blocker if !goal.derived.open_blockers.is_empty() => {
                    let blockers = goal.derived.open_blockers.iter().filter_map(named);
                    holds.extend(blockers.map(|it| {
                        hindrance(Hold::Blocker, format!("it is blocked by {}", quoted(&it.title)), Some(&it))
                    }));
                }
                Cause::Parent | Cause::Blocker => {
                    let parent = goal
                        .linked(Tie::ChildOf)
                        .filter_map(named)
                        .find(|it| it.is_open() && it.obstacle().is_some());
                    let (kind, state) = if cause == Cause::Parent {
                        (Hold::Parent, "on hold")
                    } else {
                        (Hold::Blocker, "blocked")
                    };
                    let title = parent.as_ref().map_or("its parent".into(), |parent| quoted(&parent.title));
                    holds.push(hindrance(
                        kind,
                        format!("it is part of {title}, which is {state}"),
                        parent.as_deref(),
                    ));
                }
                Cause::Caller => holds.push(plain(Hold::Pause)),
                Cause::Review => holds.push(plain(Hold::Review)),
                Cause::Inactivity => holds.push(plain(Hold::Inactivity)),
                Cause::Schedule => holds.push(plain(Hold::Schedule)),
                Cause::Folded => holds.push(plain(Hold::Folded)),
                Cause::Sightings => holds.push(plain(Hold::Sightings)),
                Cause::QuietHours | Cause::Arbiter => {}
            }
        }
        match lens.cause(goal) {
            Cause::QuietHours => {
                holds.push(hindrance(Hold::QuietHours, lens.describe(goal, Cause::QuietHours), None))
            }
            Cause::Arbiter if !goal.is_active() => holds.extend(self.crowding(goal)),
            _ => {}
        }
        holds
    }

    /// Asks for a slot just as the arbiter would.
    fn crowding(&self, goal: &Goal) -> Vec<Hindrance> {
        let lens = self.lens;
        let seat = |goal: &Goal| lens.scorer().seat(&lens.standing(goal));
        let mut seating = lens.seating(lens.state.active().iter().map(|goal| seat(goal)).collect());
        let ours = seat(goal);
        let Err(crowding) = seating.admit(&ours, Some(margin(lens.rules.arbiter.slot_margin))) else {
            return Vec::new();
        };
        let of = |number| lens.state.goals().get(&number).map(|goal| &**goal);
        let reason = lens.describe_crowding(goal, crowding);
        let shares = |seat: &&Seat| match crowding {
            Crowding::Secondary(_) => seat.tier == Tier::Secondary,
            _ => seat.lane == ours.lane,
        };
        if let Crowding::Conflict(rival) = crowding {
            return vec![hindrance(Hold::Conflict, reason, of(rival))];
        }
        let weakest = seating.seats.iter().filter(shares).max_by_key(|seat| seat.rank());
        let stronger = weakest.and_then(|seat| {
            let edge = match () {
                () if seat.pinned => "was put there by you",
                () if seat.tier < ours.tier => "comes before my own goals",
                () if seat.score >= ours.score => "matters at least as much",
                () => "matters almost as much and is already under way",
            };
            let rival = of(seat.number)?;
            Some(hindrance(
                Hold::StrongerGoal,
                format!("even the weakest there, {}, {edge}", quoted(&rival.title)),
                Some(rival),
            ))
        });
        [hindrance(Hold::Cap, reason, None)].into_iter().chain(stronger).collect()
    }
}
