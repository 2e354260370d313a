//! From wanting to doing. [`proposals`] only reads; registering what it returns is a later step.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::mind::goal::history::Closure;
use crate::mind::goal::services::Proposal;
use crate::mind::goal::{Kind, Origin};
use crate::mind::labels::same_label;
use crate::mind::rare::blank;
use crate::mind::reading::vocabulary;
use crate::mind::refusal::{Result, shortened};
use crate::mind::terms::{Actor, Fading, Id, Score, Text, sparse};
use crate::mind::title::Title;
use crate::mind::transition::Why;
use crate::mind::values::item::Concern;
use crate::mind::{Command, Lens, Query, Scope, Speaker, Turn};
use crate::time::{Span, Timestamp};

const MOST_LEADS: usize = 32;
const TOPIC_CHARS: usize = 200;
/// How long a subject that merely came up stays one.
const LEAD_LASTS: Span = Span::hours(24);

vocabulary! {
    pub enum Axis {
        Curiosity = "curiosity",
        Competence = "competence",
        Affiliation = "affiliation",
        Autonomy = "autonomy",
    }
}

impl Axis {
    /// What the drives and affect give it.
    pub fn intensity(self, lens: Lens<'_>) -> f64 {
        let rules = &lens.rules.motivation;
        let sway = rules.axes.get(&self).map_or(0.0, |gains| lens.sway(gains));
        (rules.goals.resting_intensity.get() + sway).clamp(0.0, 1.0)
    }

    /// A signal for the topic replaces the axis's own intensity.
    fn intensity_for(self, topic: &str, lens: Lens<'_>) -> f64 {
        let signal =
            lens.state.parts.urges.leads.iter().find(|it| it.is(self, topic)).and_then(|it| it.signal);
        let intensity = signal.map_or_else(
            || self.intensity(lens),
            |it| it.level(lens.now, lens.rules.motivation.drive_half_life),
        );
        if self == Self::Curiosity { intensity * lens.profile().curiosity_intensity.get() } else { intensity }
    }

    fn topics<'a>(self, lens: Lens<'a>) -> impl Iterator<Item = &'a Text> {
        let is_live =
            move |it: &&Lead| it.axis == self && (it.signal.is_some() || lens.now - it.at < LEAD_LASTS);
        let hobbies = lens.state.hobbies.values().filter(move |_| self == Self::Autonomy).map(|it| &it.title);
        lens.state.parts.urges.leads.iter().rev().filter(is_live).map(|it| &it.topic).chain(hobbies)
    }

    fn title(self, topic: &str) -> Text {
        let lead_in = match self {
            Self::Curiosity => "Learn about",
            Self::Competence => "Find a better way with",
            Self::Affiliation => "Look after the connection with",
            Self::Autonomy => "Spend free time on",
        };
        format!("{lead_in} {}", shortened(topic, TOPIC_CHARS)).into()
    }

    /// The mapper. It is handed no intensity, so it cannot be handed another axis's.
    fn propose(self, topic: &Text, lens: Lens<'_>) -> DriveProposal {
        let intensity = Score::rounded(self.intensity_for(topic, lens));
        DriveProposal { axis: self, intensity, topic: topic.clone(), title: self.title(topic) }
    }
}

sparse! {
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Urges {
        ..
        /// Oldest first.
        pub leads: Vec<Lead>,
        pub goals: Vec<DriveGoal>,
        pub register_at: Option<Timestamp>,
        pub registered_at: Option<Timestamp>,
    }
}

blank!(Urges);

impl Urges {
    pub fn weight(&self) -> usize {
        256 * (self.leads.len() + self.goals.len())
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        self.goals.iter().filter_map(|it| it.abandon_at).chain(self.register_at).min()
    }
}

/// A subject for an axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lead {
    axis: Axis,
    topic: Text,
    concern: Concern,
    at: Timestamp,
    #[schemars(with = "serde_json::Value")]
    signal: Option<Fading>,
}

impl Lead {
    fn is(&self, axis: Axis, topic: &str) -> bool {
        self.axis == axis && same_label(&self.topic, topic)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DriveGoal {
    goal_id: Id,
    axis: Axis,
    topic: Text,
    /// Unless its intensity recovers.
    abandon_at: Option<Timestamp>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct DriveProposal {
    axis: Axis,
    intensity: Score,
    topic: Text,
    title: Text,
}

/// Strongest first. `is_taken` says whether a title has an open, recent or vetoed goal.
fn proposals(lens: Lens<'_>, is_taken: impl Fn(&Title) -> bool) -> Vec<DriveProposal> {
    let rules = &lens.rules.motivation.goals;
    let of_axis = |axis: &'static Axis| axis.topics(lens).map(move |topic| axis.propose(topic, lens));
    let mut all: Vec<_> =
        Axis::ALL.iter().flat_map(of_axis).filter(|it| it.intensity >= rules.propose_from).collect();
    all.sort_by_key(|it| std::cmp::Reverse(it.intensity.millionths()));
    let mut chosen: Vec<DriveProposal> = Vec::new();
    for proposal in all {
        if chosen.len() + lens.state.parts.urges.goals.len() >= rules.most {
            break;
        }
        // The subject of competence is often a goal that is open.
        let bare = (proposal.axis != Axis::Competence).then(|| proposal.topic.clone());
        let mut titles = bare.into_iter().chain([proposal.title.clone()]);
        if chosen.iter().all(|it| !same_label(&it.title, &proposal.title))
            && !titles.any(|it| is_taken(&it.into()))
        {
            chosen.push(proposal);
        }
    }
    chosen
}

impl Lens<'_> {
    /// Whether the agent must leave the subject of a closed goal alone.
    pub(in crate::mind) fn lets_rest(&self, closure: &Closure) -> bool {
        closure.vetoed || self.now - closure.decided_at < self.rules.motivation.goals.subject_rests
    }

    /// When an intensity that is high enough now will no longer be, to the second.
    fn when_it_fades(self, goal: &DriveGoal) -> Option<Timestamp> {
        let rules = &self.rules.motivation;
        let is_low = |now| {
            goal.axis.intensity_for(&goal.topic, Lens { now, ..self }) < rules.goals.abandon_below.get()
        };
        let (mut high, mut low) =
            (self.now, self.now + rules.goals.signal_holds + rules.drive_half_life.times(16.0));
        is_low(low).then(|| {
            while low - high > Span::seconds(1) {
                let middle = high + (low - high).times(0.5);
                *(if is_low(middle) { &mut low } else { &mut high }) = middle;
            }
            low
        })
    }
}

impl Turn<'_> {
    /// Gives an axis something to propose about, should it grow strong enough.
    pub(in crate::mind) fn note_lead(
        &mut self,
        axis: Axis,
        topic: &str,
        concern: &Concern,
        signal: Option<Fading>,
    ) {
        let (topic, at) = (Text::from(shortened(topic, TOPIC_CHARS)), self.world.now);
        let Urges { leads, goals, .. } = self.mind.state.parts.urges.edit();
        let known = leads.iter().position(|it| it.is(axis, &topic)).map(|at| leads.remove(at));
        // The older labels stay, as long as they are few.
        let concern = known
            .as_ref()
            .map(|it| it.concern.with(concern))
            .filter(|it| it.life_areas.len() + it.people.len() <= MOST_LEADS)
            .unwrap_or(concern.clone());
        leads.push(Lead { axis, topic, concern, at, signal: signal.or(known.and_then(|it| it.signal)) });
        let is_spare = |lead: &Lead| !goals.iter().any(|it| lead.is(it.axis, &it.topic));
        if let Some(oldest) = leads.iter().position(is_spare).filter(|_| leads.len() > MOST_LEADS) {
            leads.remove(oldest);
        }
    }

    pub(super) fn forget_leads(&mut self) {
        self.mind.state.parts.urges.edit().leads.clear();
    }

    pub(in crate::mind) fn is_taken(&self, title: &Title) -> bool {
        self.titled(title).next().is_some()
            || self.closure(title).is_some_and(|it| self.lens().lets_rest(&it))
    }

    /// Works out when to register proposals, and when to abandon the goals that drives have made.
    pub(super) fn reconsider_urges(&mut self) {
        let (parts, before) = (&self.mind.state.parts, &self.parts_before);
        let (lens, rules, urges) = (self.lens(), &self.world.rules.motivation.goals, &*parts.urges);
        let is_ours = |it: &&DriveGoal| self.open_by_id(&it.goal_id).is_some_and(|goal| !goal.made_by_user());
        let is_as_before =
            parts.mood.is(&before.mood) && parts.urges.is(&before.urges) && parts.values.is(&before.values);
        if urges.leads.is_empty()
            && urges.goals.is_empty()
            && lens.state.hobbies.is_empty()
            && urges.register_at.is_none()
            || is_as_before && urges.goals.iter().all(|it| is_ours(&it))
        {
            return;
        }
        let timed = |goal: &DriveGoal| {
            let abandon_at = match goal.axis.intensity_for(&goal.topic, lens) < rules.abandon_below.get() {
                true => goal.abandon_at.into_iter().chain([lens.now + rules.abandon_after]).min(),
                false => lens.when_it_fades(goal).map(|at| at + rules.abandon_after),
            };
            DriveGoal { abandon_at, ..goal.clone() }
        };
        let goals: Vec<_> = urges.goals.iter().filter(is_ours).map(timed).collect();
        let soon = urges
            .registered_at
            .map_or(lens.now, |at| at + rules.cooldown)
            .max(lens.now + rules.register_after);
        let soon = urges.register_at.unwrap_or(soon);
        if goals != urges.goals {
            self.mind.state.parts.urges.edit().goals = goals;
        }
        let register_at = (!proposals(self.lens(), |title| self.is_taken(title)).is_empty()).then_some(soon);
        if register_at != self.mind.state.parts.urges.register_at {
            self.mind.state.parts.urges.edit().register_at = register_at;
        }
    }

    /// The step with effects. It is committed together with its cooldown, so it cannot happen twice.
    pub(in crate::mind) fn act_on_urges(&mut self) {
        let now = self.world.now;
        if self.mind.state.parts.urges.next_wake().is_none_or(|at| at > now) {
            return;
        }
        self.as_speaker(Speaker::new(Actor::Agent, now), |turn| {
            let urges = turn.mind.state.parts.urges.edit();
            let faded: Vec<_> =
                urges.goals.extract_if(.., |it| it.abandon_at.is_some_and(|at| at <= now)).collect();
            let is_due = urges.register_at.take_if(|at| *at <= now).is_some();
            for goal in faded {
                if turn.open_by_id(&goal.goal_id).is_none_or(|it| it.is_begun()) {
                    continue;
                }
                let why = Why::arbiter(format!("the {} drive behind it has faded", goal.axis));
                let is_removed = turn.remove(&goal.goal_id, why).is_ok();
                turn.mind.state.parts.metrics.edit().curiosity.drive_goals_abandoned += u64::from(is_removed);
            }
            if is_due {
                turn.mind.state.parts.urges.edit().registered_at = Some(now);
                proposals(turn.lens(), |title| turn.is_taken(title))
                    .into_iter()
                    .for_each(|it| turn.register(it));
            }
        });
    }

    fn register(&mut self, DriveProposal { axis, intensity, topic, title }: DriveProposal) {
        let (origin, kind) = if axis == Axis::Curiosity {
            (Origin::Curiosity, Kind::Investigation)
        } else {
            (Origin::AgentSelf, Kind::Task)
        };
        let reason = format!("the {axis} drive is at {:.2}", intensity.get());
        let lead = self.mind.state.parts.urges.leads.iter().find(|it| it.is(axis, &topic));
        let concern = lead.map(|it| it.concern.clone()).unwrap_or_default();
        let proposal = Proposal {
            origin: Some(origin),
            kind: Some(kind),
            tags: vec!["drive".into(), axis.as_str().into()].into(),
            ..Proposal::concerning(title, &concern)
        };
        match self.admit(proposal, intensity.get(), Why::arbiter(reason)) {
            Ok(goal_id) => {
                self.ask_to_formulate(&goal_id, axis);
                self.mind.state.parts.urges.edit().goals.push(DriveGoal {
                    goal_id,
                    axis,
                    topic,
                    abandon_at: None,
                });
                self.mind.state.parts.metrics.edit().curiosity.drive_goals_made += 1;
            }
            // What is refused is not offered again every hour.
            Err(_) => self.note_lead(axis, &topic, &concern, Some(Fading::default())),
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListProposals {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Proposals {
    /// What the drives would take up now, strongest first.
    proposals: Vec<DriveProposal>,
    /// When the daemon will register them.
    register_at: Option<Timestamp>,
    /// The open goals that it has made of earlier ones.
    registered: Vec<DriveGoal>,
}

impl Query for ListProposals {
    type Reply = Proposals;

    fn answer(self, scope: &Scope<'_>) -> Result<Proposals> {
        let (lens, urges) = (scope.lens, &scope.lens.state.parts.urges);
        let is_taken = |title: &Title| {
            let rests = |it: &Closure| it.title.says_the_same_as(title) && lens.lets_rest(it);
            lens.state.goals().values().any(|goal| goal.title.says_the_same_as(title))
                || scope.archive.closures(title.key()).iter().any(rests)
        };
        Ok(Proposals {
            proposals: proposals(lens, is_taken),
            register_at: urges.register_at,
            registered: urges.goals.clone(),
        })
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignalDrive {
    axis: Axis,
    /// It holds for an hour, and then halves every six.
    intensity: Score,
    topic: Text,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Signalled {
    /// What the drives would take up now, strongest first.
    proposals: Vec<DriveProposal>,
}

impl Command for SignalDrive {
    type Reply = Signalled;

    fn apply(self, turn: &mut Turn<'_>) -> Result<Signalled> {
        let rules = turn.world.rules;
        rules.limits.title("topic", &self.topic)?;
        let signal = Fading::new(self.intensity.get(), turn.world.now + rules.motivation.goals.signal_holds);
        turn.note_lead(self.axis, &self.topic, &Concern::default(), Some(signal));
        Ok(Signalled { proposals: proposals(turn.lens(), |title| turn.is_taken(title)) })
    }
}
