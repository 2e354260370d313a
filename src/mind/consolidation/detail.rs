//! Progressive detail: a goal is expanded as its deadline nears, and pruned if that recedes.

use std::sync::Arc;

use foldhash::HashSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::protocol::{Decompose, Request, Steps};
use crate::mind::event::GoalVerb;
use crate::mind::goal::commands::GoalReply;
use crate::mind::goal::services::Proposal;
use crate::mind::goal::{Cause, Goal, Origin, Tie};
use crate::mind::reading::vocabulary;
use crate::mind::refusal::{Result, quoted};
use crate::mind::terms::{Id, Score};
use crate::mind::title::Title;
use crate::mind::transition::Why;
use crate::mind::{Command, Lens, Turn};
use crate::time::{Span, Timestamp};

/// The `created_by_reference` of what an advisor proposes.
pub(super) const ADVISOR: &str = "advisor";
/// A goal that is due within this is approaching, whatever the settings say.
const IMMINENT: Span = Span::hours(24);

vocabulary! {
    #[derive(Default)]
    pub enum Resolution {
        /// A single node.
        #[default]
        Low = "low",
        /// A rough outline.
        Medium = "medium",
        /// Steps, with dependencies.
        High = "high",
    }
}

impl Goal {
    pub fn is_folded(&self) -> bool {
        self.derived.inherited.folds && self.grain.foldable && self.is_open()
    }

    fn is_untouched_detail(&self) -> bool {
        let is_started = self.progress > Score::default()
            || self.children_completed > 0
            || *self.pursuit != Default::default();
        let is_minded = self.stats.times_reinforced > 0
            || self.user_decided_at > Timestamp::default()
            || self.pause.is_some();
        let is_shared = self.linked(Tie::ChildOf).count() > 1 || !self.grain.merged_from.is_empty();
        !(self.made_by_user()
            || is_started
            || is_minded
            || is_shared
            || self.window.due_at().is_some()
            || self.is_alert())
    }
}

impl Lens<'_> {
    /// When a goal's own deadline first calls for an outline, and for full detail.
    fn approach(&self, goal: &Goal) -> Option<[Timestamp; 2]> {
        let rules = &self.rules.consolidation;
        goal.window.due_at().map(|due| [due - rules.outline_within, due - rules.detail_within.max(IMMINENT)])
    }

    fn wanted_resolution(&self, goal: &Goal) -> Resolution {
        match self.approach(goal) {
            Some([_, detail]) if detail <= self.now => Resolution::High,
            Some([outline, _]) if outline <= self.now => Resolution::Medium,
            _ => Resolution::Low,
        }
    }

    /// Chores, and steps that the agent made, are not broken down further.
    fn lacks_detail(&self, goal: &Goal) -> bool {
        let is_a_step = !goal.made_by_user() && goal.linked(Tie::ChildOf).next().is_some();
        self.wanted_resolution(goal) > goal.grain.resolution
            && !(is_a_step || goal.pursuit.series.is_some() || goal.origin() == Origin::SystemMaintenance)
            && goal.obstacles().all(|cause| matches!(cause, Cause::Blocker | Cause::Schedule))
            && goal.pursuit.claim.is_none()
    }
}

impl Turn<'_> {
    /// Brings a goal's detail in line with its deadline. Returns when to look at it again.
    pub(super) fn resolve(&mut self, number: u64) -> Option<Timestamp> {
        let goal = self
            .open(number)
            .filter(|it| it.window.end.is_some() || it.grain.resolution > Resolution::Low)?
            .clone();
        let (wanted, now) = (self.lens().wanted_resolution(&goal), self.world.now);
        let nearer = self.lens().approach(&goal).into_iter().flatten().filter(|at| *at > now).min();

        let mut again = None;
        if goal.grain.folds {
            if wanted >= goal.grain.resolution {
                self.unfold(goal, Why::arbiter("its deadline is near again, so its detail is back"));
                again = Some(now);
            }
        } else if wanted < goal.grain.resolution {
            self.prune(goal);
        } else if wanted > goal.grain.resolution && self.is_planned_by_others(&goal) {
            self.regrain(goal, |grain| grain.resolution = wanted);
        } else if self.lens().lacks_detail(&goal) {
            // The question may be lost in a crash.
            again =
                (goal.grain.requested < wanted).then(|| now + self.world.rules.consolidation.ask_again_after);
            self.ask_to_decompose(&goal, wanted);
        }
        nearer.into_iter().chain(again).min()
    }

    /// Changes what only consolidation sees.
    pub(super) fn regrain(&mut self, old: Arc<Goal>, change: impl FnOnce(&mut super::Grain)) -> Arc<Goal> {
        let mut new = Goal::clone(&old);
        change(new.grain.edit());
        self.put(Some(old), new)
    }

    fn is_planned_by_others(&self, goal: &Goal) -> bool {
        goal.children_completed > 0 && !goal.grain.is_advised
            || self.children(goal).any(|it| it.reference.as_deref() != Some(ADVISOR))
    }

    fn ask_to_decompose(&mut self, goal: &Goal, resolution: Resolution) {
        let rules = &self.world.rules.consolidation;
        let max_steps = if resolution == Resolution::High { rules.detail_steps } else { rules.outline_steps };
        let steps: Vec<_> = self.children(goal).take(max_steps).cloned().collect();
        self.ask(Request::Decompose(Decompose {
            goal_id: goal.id.clone(),
            title: goal.title.clone().into(),
            description: goal.details.description.clone(),
            due_at: goal.window.due_at(),
            resolution,
            max_steps,
            private: steps.iter().map(|it| &**it).chain([goal]).any(|it| self.is_private(it)),
            steps: steps.iter().map(|it| it.title.clone().into()).collect(),
        }));
    }

    /// Adds an advisor's steps, or without any tells planners once that steps are wanted.
    pub(super) fn expand(&mut self, asked: Decompose, answer: Option<Steps>) {
        let is_as_asked = |goal: &&Arc<Goal>| {
            (&*goal.title, &goal.details.description) == (&*asked.title, &asked.description)
                && self.lens().lacks_detail(goal)
                && self.lens().wanted_resolution(goal) == asked.resolution
                && !self.is_planned_by_others(goal)
        };
        let Some(goal) = self.open_by_id(&asked.goal_id).filter(is_as_asked).cloned() else { return };
        let Some(Steps { steps }) = answer else {
            if goal.grain.requested < asked.resolution {
                let goal = self.regrain(goal, |grain| grain.requested = asked.resolution);
                let what = if asked.resolution == Resolution::High { "steps" } else { "a rough outline" };
                let why =
                    Why::arbiter(format!("its deadline calls for {what}")).called(GoalVerb::NeedsDetail);
                self.record(Some(goal.clone()), Goal::clone(&goal), why);
            }
            return;
        };
        let why =
            Why::new(self.speaker.actor, format!("the advisor says it is part of {}", quoted(&goal.title)));
        let (mut ids, made_before): (Vec<Option<Id>>, _) = (Vec::new(), self.mind.state.head.goals_made);
        for step in steps.into_iter().take(asked.max_steps) {
            let title = Title::from(step.title.clone());
            let known =
                self.children(&goal).find(|it| it.title.says_the_same_as(&title)).map(|it| it.id.clone());
            let is_over = || self.closure(&title).is_some_and(|it| it.parent.as_ref() == Some(&goal.id));
            let is_new = known.is_none() && !title.says_the_same_as(&goal.title) && !is_over();
            let after = step.after.iter().filter(|_| asked.resolution == Resolution::High);
            let proposal = Proposal {
                origin: Some(if goal.made_by_user() { Origin::AgentSelf } else { goal.own_origin }),
                parent_goal_id: Some(goal.id.clone()),
                blocked_by: after.filter_map(|at| ids.get(*at)?.clone()).collect::<Vec<_>>().into(),
                created_by_reference: Some(ADVISOR.into()),
                ..Proposal::new(step.title)
            };
            ids.push(if is_new { self.admit(proposal, 0.0, why.clone()).ok() } else { known });
        }
        if !ids.is_empty() && self.children(&goal).next().is_none() {
            return self.expand(asked, None);
        }
        let Some(goal) = self.open(goal.number).cloned() else { return };
        let goal =
            self.regrain(goal, |grain| (grain.resolution, grain.is_advised) = (asked.resolution, true));
        let reason = match self.mind.state.head.goals_made - made_before {
            0 => "the advisor has no steps to add".to_owned(),
            made => format!("it was expanded to {} resolution, with {made} new steps", asked.resolution),
        };
        self.record(Some(goal.clone()), Goal::clone(&goal), Why::arbiter(reason));
    }

    fn prune(&mut self, goal: Arc<Goal>) {
        let mut family: Vec<Arc<Goal>> = self.children(&goal).cloned().collect();
        let mut known: HashSet<u64> = family.iter().map(|it| it.number).collect();
        let mut next = 0;
        while let Some(parent) = family.get(next).cloned() {
            family.extend(self.children(&parent).filter(|it| known.insert(it.number)).cloned());
            next += 1;
        }
        let index = &self.mind.index;
        let neighbours = |it: &Goal| -> Vec<u64> {
            let held = it.links.iter().filter_map(|link| index.number(&link.goal));
            held.chain(index.incoming(&it.id).into_iter().flat_map(|it| it.all()))
                .filter(|it| *it != goal.number)
                .collect()
        };
        // Whatever is linked to something in view stays in view.
        let mut foldable: HashSet<u64> =
            family.iter().filter(|it| it.is_untouched_detail()).map(|it| it.number).collect();
        let needs_view = |it: &&Arc<Goal>| {
            !foldable.contains(&it.number) || neighbours(it).iter().any(|it| !known.contains(it))
        };
        let mut staying: Vec<u64> = family.iter().filter(needs_view).map(|it| it.number).collect();
        staying.iter().for_each(|number| _ = foldable.remove(number));
        while let Some(stays) = staying.pop().and_then(|number| self.open(number)) {
            staying.extend(neighbours(stays).into_iter().filter(|it| foldable.remove(it)));
        }
        for step in family.into_iter().filter(|it| it.grain.foldable != foldable.contains(&it.number)) {
            self.regrain(step, |grain| grain.foldable = !grain.foldable);
        }
        if foldable.is_empty() {
            let wanted = self.lens().wanted_resolution(&goal);
            return drop(self.regrain(goal, |grain| grain.resolution = wanted));
        }
        let mut new = Goal::clone(&goal);
        new.grain.edit().folds = true;
        let reason = format!("its deadline has receded, so {} of its steps are folded away", foldable.len());
        self.record(Some(goal), new, Why::arbiter(reason));
    }

    fn unfold(&mut self, old: Arc<Goal>, why: Why) {
        let mut new = Goal::clone(&old);
        // Or the next cycle would fold it again.
        let resolution = self.lens().wanted_resolution(&old).min(old.grain.resolution);
        (new.grain.edit().folds, new.grain.edit().resolution) = (false, resolution);
        self.record(Some(old), new, why);
    }

    /// Detail that someone speaks of, or links to, comes back into view with all the rest.
    pub(in crate::mind) fn unfold_around(&mut self, goal: &Goal) {
        for id in goal.links.iter().map(|link| &link.goal).chain(goal.is_folded().then_some(&goal.id)) {
            let mut at = self.open_by_id(id).filter(|it| it.is_folded());
            while let Some(step) = at.filter(|it| it.is_folded()) {
                at = step.linked(Tie::ChildOf).find_map(|id| self.open_by_id(id));
            }
            if let Some(root) = at.filter(|it| it.grain.folds).cloned() {
                self.unfold(root, Why::arbiter("one of its folded steps came up, so its detail is back"));
            }
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnfoldGoal {
    goal_id: Id,
}

impl Command for UnfoldGoal {
    type Reply = GoalReply;
    const MAY_BE_BLOCKED: bool = true;

    fn target(&self) -> Option<&Id> {
        Some(&self.goal_id)
    }

    fn apply(self, turn: &mut Turn<'_>) -> Result<GoalReply> {
        match turn.require_open("goal_id", &self.goal_id)? {
            goal if goal.grain.folds => {
                turn.unfold(goal, Why::new(turn.speaker.actor, "its detail was unfolded"))
            }
            goal => turn.unfold_around(&goal),
        }
        GoalReply::of(turn, &self.goal_id)
    }
}
