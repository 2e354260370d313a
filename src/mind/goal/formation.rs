//! The one path by which goals come to be: deduplicate, respect earlier decisions, check capacity.

use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::history::Closure;
use super::{Details, Goal, GoalState, Horizon, Kind, Origin, PerceptRef, Tie, Window};
use crate::mind::Turn;
use crate::mind::labels::Labels;
use crate::mind::pursuit::recurrence::Repeat;
use crate::mind::refusal::{Code, Result};
use crate::mind::terms::{Id, Text};
use crate::mind::title::Title;
use crate::mind::transition::Why;
use crate::mind::values::gate::{Gate, targets};
use crate::mind::values::item::Matter;
use crate::mind::values::{Decision, Evaluation};

/// A wish for a goal.
#[derive(Clone, Debug)]
pub struct Draft {
    pub id: Option<Id>,
    pub title: Title,
    pub origin: Origin,
    /// The horizon that was asked for, and the one to take if none was.
    pub horizon: (Option<Horizon>, Horizon),
    pub kind: Option<Kind>,
    pub parent: Option<Id>,
    pub window: Window,
    pub details: Details,
    pub reference: Option<Text>,
    pub stimulus: Stimulus,
    pub recurrence: Option<Repeat>,
}

/// What a percept or request does to each goal that it names or touches.
#[derive(Clone, Debug)]
pub struct Stimulus {
    pub strength: f64,
    pub is_alert: bool,
    /// It is one sighting of a pattern.
    pub is_sighting: bool,
    pub percept: Option<PerceptRef>,
    pub summary: Option<Text>,
    /// If it is a curiosity signal, the life areas that it touches. A goal that it makes has them too.
    pub curious_about: Option<Labels>,
}

pub trait Finish: FnOnce(&mut Turn<'_>, &mut Goal) -> Result<()> {}

impl<F: FnOnce(&mut Turn<'_>, &mut Goal) -> Result<()>> Finish for F {}

pub enum Formed {
    Created(Id),
    Reinforced(Id),
    /// The goal was closed after the wish was spoken.
    Late(Id),
    /// The user dropped this goal.
    Vetoed(Id),
    /// The policy dropped this goal, and would again.
    Blocked(Id, Box<Evaluation>),
}

impl Stimulus {
    /// One that comes from no percept.
    pub fn plain(strength: f64, summary: Option<Text>) -> Self {
        Self { strength, is_alert: false, is_sighting: false, percept: None, summary, curious_about: None }
    }
}

impl Draft {
    pub fn new(title: Title, origin: Origin, stimulus: Stimulus) -> Self {
        let (window, details) = Default::default();
        let horizon = (None, Horizon::Task);
        Self {
            id: None,
            title,
            origin,
            horizon,
            kind: None,
            parent: None,
            window,
            details,
            reference: None,
            stimulus,
            recurrence: None,
        }
    }

    fn horizon(&self) -> Horizon {
        self.horizon.0.unwrap_or(self.horizon.1)
    }

    pub(super) fn matter(&self) -> Matter {
        Matter {
            origin: Some(self.origin),
            horizon: Some(self.horizon()),
            kind: self.kind,
            title: Some(self.title.clone().into()),
            details: self.details.clone(),
            inherited_areas: self.stimulus.curious_about.clone().unwrap_or_default(),
        }
    }

    /// Two tasks with explicit, disjoint windows differ, whatever they are called.
    fn is_apart_from(&self, horizon: Horizon, window: Window) -> bool {
        (horizon, self.horizon()) == (Horizon::Task, Horizon::Task) && self.window.is_disjoint_from(window)
    }
}

impl Turn<'_> {
    pub(in crate::mind) fn form(&mut self, draft: Draft, why: Why) -> Result<Formed> {
        self.form_with(draft, why, |_: &mut Turn<'_>, _: &mut Goal| Ok(()))
    }

    /// `finish` has the last word on the goal before the gate, whether it is new or not.
    pub(in crate::mind) fn form_with(
        &mut self,
        mut draft: Draft,
        why: Why,
        finish: impl Finish,
    ) -> Result<Formed> {
        if draft.origin == Origin::User {
            self.speaker.must_be_user_to("create a goal of origin user")?;
        }
        let same = match draft.id.as_ref().map(|id| self.find(id)) {
            None => self.same_goal(&draft),
            // Whoever chooses a new id expects a goal by that id.
            Some(None) => None,
            Some(Some(goal)) if goal.is_open() => Some(goal),
            Some(Some(_closed)) => {
                draft.id = None;
                self.same_goal(&draft)
            }
        };
        if let Some(goal) = same {
            return self.reinforce(goal, draft, finish).map(Formed::Reinforced);
        }
        let closure = self.closure(&draft.title);
        let is_in_place =
            |it: &&Closure| draft.id.is_none() && (draft.parent.is_none() || draft.parent == it.parent);
        let heir = closure.as_ref().filter(is_in_place).and_then(|it| self.heir(it));
        if let Some(goal) = heir.filter(|goal| !draft.is_apart_from(goal.horizon, goal.window)) {
            return self.reinforce(goal, draft, finish).map(Formed::Reinforced);
        }
        match closure.and_then(|closure| self.objection(closure, &draft)) {
            Some(objection) => Ok(objection),
            None => self.create(draft, why, finish).map(Formed::Created),
        }
    }

    /// The open goal that a merged one lives on in.
    pub(in crate::mind) fn heir(&self, closure: &Closure) -> Option<Arc<Goal>> {
        closure.merged.then(|| self.find(&closure.goal_id)).flatten().filter(|goal| goal.is_open())
    }

    /// The open goals that say the same as `title`, oldest first.
    pub(in crate::mind) fn titled(&self, title: &Title) -> impl Iterator<Item = &Arc<Goal>> {
        let alike = self.mind.index.titled_like(title).filter_map(|number| self.open(number));
        alike.filter(move |goal| goal.title.says_the_same_as(title))
    }

    /// "Book flights" under one trip is not "Book flights" under another.
    fn same_goal(&self, draft: &Draft) -> Option<Arc<Goal>> {
        let fits = |goal: &&Arc<Goal>| {
            !draft.is_apart_from(goal.horizon, goal.window)
                && !draft.recurrence.as_ref().is_some_and(|it| it.is_apart_from(goal))
        };
        let (index, mut same) = (&self.mind.index, self.titled(&draft.title).filter(fits));
        let steps = |parent: &Id| index.incoming(parent).map_or(0, |it| it.by(Tie::ChildOf).len());
        match &draft.parent {
            // Whichever are fewer are looked through: its namesakes, or the parent's steps.
            Some(parent) if index.titled_like(&draft.title).nth(steps(parent)).is_some() => {
                let steps = index.holders(parent, Tie::ChildOf).filter_map(|number| self.open(number));
                steps.filter(fits).find(|goal| goal.title.says_the_same_as(&draft.title))
            }
            Some(parent) => same.find(|goal| goal.linked(Tie::ChildOf).any(|id| id == parent)),
            None => same.min_by_key(|goal| goal.linked(Tie::ChildOf).next().is_some()),
        }
        .cloned()
    }

    fn objection(&self, closure: Closure, draft: &Draft) -> Option<Formed> {
        // The agent giving up on its own goal is no reason to ignore the user asking for it.
        let binds_speaker =
            closure.state == GoalState::Completed || closure.by.speaks_for_user() || !self.speaker.is_user();
        let is_late = binds_speaker
            && self.speaker.spoke_before(closure.decided_at)
            && !draft.is_apart_from(closure.horizon, closure.window)
            && (draft.parent.is_none() || draft.parent == closure.parent);
        if is_late {
            Some(Formed::Late(closure.goal_id))
        } else if closure.vetoed && !self.speaker.is_user() && !draft.stimulus.is_alert {
            Some(Formed::Vetoed(closure.goal_id))
        } else if closure.blocked && draft.origin != Origin::User {
            let (verdict, _) = self.evaluate(targets(draft.origin == Origin::Curiosity), &draft.matter());
            (verdict.decision == Decision::Block).then(|| Formed::Blocked(closure.goal_id, verdict.into()))
        } else {
            None
        }
    }

    pub(super) fn check_capacity(&self) -> Result<()> {
        let limit = self.world.rules.limits.open_goals;
        if self.mind.state.goals().len() >= limit {
            let message = format!("this user has as many open goals as limits.open_goals, {limit}");
            return Err(Code::Limit.because(message));
        }
        Ok(())
    }

    /// Makes a goal that is known to be new.
    pub(in crate::mind) fn create(&mut self, draft: Draft, why: Why, finish: impl Finish) -> Result<Id> {
        self.check_capacity()?;
        self.mind.state.head.goals_made += 1;
        let (number, now) = (self.mind.state.head.goals_made, self.world.now);
        let sightings = self.world.rules.percepts.pattern_sightings;
        let mut goal = Goal {
            horizon: draft.horizon(),
            id: draft.id.unwrap_or_else(|| self.new_id([number, 0])),
            number,
            revision: 0,
            title: draft.title,
            kind: draft.kind.unwrap_or(match draft.origin {
                Origin::SystemMaintenance => Kind::Maintenance,
                Origin::Curiosity if draft.details.hobby_id.is_none() => Kind::Investigation,
                _ => Kind::Task,
            }),
            state: GoalState::Proposed,
            own_origin: draft.origin,
            created_by: self.speaker.actor,
            created_at: now,
            updated_at: now,
            state_changed_at: now,
            details: draft.details,
            window: draft.window,
            progress: Default::default(),
            links: Vec::new(),
            derived: Default::default(),
            pursuit: Default::default(),
            grain: Default::default(),
            clock: Default::default(),
            noted: Default::default(),
            gate: Gate { from_curiosity: draft.stimulus.curious_about.is_some(), ..Gate::default() }.into(),
            reference: draft.reference,
            trigger_summary: None,
            last_percept: None,
            stats: Default::default(),
            signal: Default::default(),
            alert_until: None,
            pinned_until: None,
            sightings_needed: if draft.stimulus.is_sighting { sightings } else { 0 },
            pause: None,
            review: Vec::new(),
            decided_at: Default::default(),
            user_decided_at: Default::default(),
            children_completed: 0,
            closed_with: Vec::new(),
        };
        if let Some(areas) = &draft.stimulus.curious_about {
            goal.details.life_areas = goal.details.life_areas.with(areas);
        }
        self.stimulate(&mut goal, &draft.stimulus);
        self.speaker.decides(&mut goal);
        if let Some(parent) = &draft.parent {
            self.add_link(&mut goal, Tie::ChildOf, "parent_goal_id", parent)?;
        }
        draft.recurrence.map(|repeat| self.set_recurrence(&mut goal, repeat)).transpose()?;
        finish(self, &mut goal)?;
        self.revise(None, goal, why).map(|goal| goal.id.clone())
    }

    /// A UUID that depends only on the seed, the user and these numbers.
    pub(in crate::mind) fn new_id(&self, numbers: [u64; 2]) -> Id {
        let mut hash = Xxh3::new();
        hash.update(&self.world.seed.to_le_bytes());
        numbers.iter().for_each(|number| hash.update(&number.to_le_bytes()));
        hash.update(self.mind.state.user.as_bytes());
        uuid::Builder::from_random_bytes(hash.digest128().to_le_bytes()).into_uuid().into()
    }

    /// Records a goal whose content or links may have grown, and checks that it is within limits.
    pub(in crate::mind) fn revise(
        &mut self,
        old: Option<Arc<Goal>>,
        new: Goal,
        why: Why,
    ) -> Result<Arc<Goal>> {
        let had = |link| old.as_ref().is_some_and(|old| old.links.contains(link));
        let gained_links = !new.links.iter().all(had);
        self.unfold_around(&new);
        let new = self.record(old, new, why);
        if gained_links {
            self.check_graph(&new)?;
        }
        self.check_size(&new).map(|()| new)
    }

    pub(in crate::mind) fn check_size(&self, goal: &Goal) -> Result<()> {
        let limits = &self.world.rules.limits;
        limits.list("tags", goal.details.tags.len())?;
        limits.list("resources", goal.details.resources.len())?;
        limits.list("people", goal.details.people.len())?;
        limits.list("life_areas", goal.life_areas().len())?;
        // JSON spells a control character in six bytes. Few goals are near enough to be measured.
        if goal.weight() * 6 + 8192 > limits.message_bytes {
            let size = serde_json::to_vec(&self.lens().goal(goal)).map_or(0, |json| json.len());
            if size > limits.message_bytes {
                return Err(Code::Limit.because(format!(
                    "the goal would have {size} bytes, and limits.message_bytes is {}",
                    limits.message_bytes
                )));
            }
        }
        Ok(())
    }
}
