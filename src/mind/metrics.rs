//! Counters that are kept as things happen, and `metrics.get`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::event::{GoalVerb, IntentionVerb, Notice};
use super::goal::queries::Category;
use super::goal::{Goal, GoalState, Horizon, Origin};
use super::motivation::{Affect, Gauge};
use super::percept::PerceptType;
use super::rare::blank;
use super::refusal::Result;
use super::terms::{Id, Score, Text, sparse};
use super::transition::Announcement;
use super::{Query, Scope, Turn};
use crate::time::Timestamp;

const MONTHS_KEPT: usize = 24;
const CLOSED_KEPT: usize = 32;
const TAGS_SHOWN: usize = 50;

sparse! {
    /// The arrays follow the order of their enums.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Metrics {
        ..
        /// By origin, and last of hobbies: made, completed, dropped, and the seconds that completing took.
        pub goals: [[u64; 4]; Origin::ALL.len() + 1] as "g",
        /// By type: goals made, and changes of state.
        pub percepts: [[u64; 2]; PerceptType::ALL.len()] as "p",
        /// Goals made in a year and month, by origin.
        pub months: Vec<((i32, u32), [u64; Origin::ALL.len()])> as "m",
        pub plans: PlanCounts as "l",
        pub policy: PolicyCounts as "y",
        pub curiosity: CuriosityCounts as "q",
        pub stalls: u64 as "s",
        /// When goals were made, completed and dropped: how many, and the sum of valence in millionths.
        pub valence: [[u64; 2]; 3] as "v",
        /// The numbers of the goals that closed last, for the briefing.
        pub closed: Vec<u64> as "c",
    }
}
blank!(Metrics);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlanCounts {
    pub attached: u64,
    pub succeeded: u64,
    pub failed: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyCounts {
    pub warned: u64,
    pub blocked: u64,
    pub consents_requested: u64,
    pub consents_granted: u64,
    pub consents_denied: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CuriosityCounts {
    pub questions_raised: u64,
    pub questions_admitted: u64,
    pub questions_answered: u64,
    pub questions_stale: u64,
    pub drive_goals_made: u64,
    pub drive_goals_abandoned: u64,
}

impl Metrics {
    pub fn weight(&self) -> usize {
        512 + 8 * self.closed.len() + 40 * self.months.len()
    }

    /// Whether `closed` may have lost its oldest.
    pub fn has_forgotten_closings(&self) -> bool {
        self.closed.len() == CLOSED_KEPT
    }

    fn count_goal(&mut self, goal: &Goal, column: usize, by: i64) {
        let hobby = Category::Hobby.includes(goal).then_some(Origin::ALL.len());
        for row in [goal.origin() as usize].into_iter().chain(hobby) {
            self.goals[row][column] = self.goals[row][column].saturating_add_signed(by);
        }
    }

    fn count_closing(&mut self, goal: &Goal, sign: i64) {
        if goal.merged_into().is_some() {
            return self.count_goal(goal, 0, -sign);
        }
        self.count_goal(goal, if goal.state == GoalState::Completed { 1 } else { 2 }, sign);
        if goal.state == GoalState::Completed {
            self.count_goal(
                goal,
                3,
                sign * (goal.state_changed_at - goal.created_at).duration().as_secs().cast_signed(),
            );
        }
    }
}

impl Turn<'_> {
    /// Counts what this turn did.
    pub(super) fn count(&mut self) {
        let (now, percept) = (self.world.now, self.speaker.percept_id.as_ref());
        for change in self.changed.values() {
            let (before, goal) = (change.before.as_deref(), &*change.after);
            let cause = goal
                .last_percept
                .as_ref()
                .filter(|it| Some(&it.id) == percept)
                .map(|it| it.percept_type as usize);
            if before
                .is_some_and(|it| it.state == goal.state || it.is_open() && goal.is_open() && cause.is_none())
            {
                continue;
            }
            let month = self.lens().zone().month(now);
            let valence =
                Score::rounded(self.lens().reading(Gauge::Affect(Affect::Valence)).value()).millionths();
            let metrics = self.mind.state.parts.metrics.edit();
            let moments =
                [before.is_none(), goal.state == GoalState::Completed, goal.state == GoalState::Dropped];
            for ([count, sum], _) in metrics.valence.iter_mut().zip(moments).filter(|(_, is_now)| *is_now) {
                (*count, *sum) = (*count + 1, *sum + valence);
            }
            if let Some(cause) = cause {
                metrics.percepts[cause][usize::from(before.is_some())] += 1;
            }
            match before {
                Some(closed) if !closed.is_open() => metrics.count_closing(closed, -1),
                Some(_) => {}
                None => {
                    metrics.count_goal(goal, 0, 1);
                    if metrics.months.last().is_none_or(|(last, _)| *last != month) {
                        metrics.months.drain(..metrics.months.len().saturating_sub(MONTHS_KEPT - 1));
                        metrics.months.push((month, Default::default()));
                    }
                    metrics
                        .months
                        .last_mut()
                        .into_iter()
                        .for_each(|(_, made)| made[goal.origin() as usize] += 1);
                }
            }
            if !goal.is_open() {
                metrics.count_closing(goal, 1);
                metrics.closed.retain(|number| *number != goal.number);
                metrics.closed.drain(..metrics.closed.len().saturating_sub(CLOSED_KEPT - 1));
                metrics.closed.push(goal.number);
            }
        }
        let state = &mut self.mind.state;
        for announcement in &self.announcements {
            match announcement {
                Announcement::Intention(IntentionVerb::Focused, ..) => {
                    (state.head.focus_changes, state.head.focused_at) = (state.head.focus_changes + 1, now);
                }
                Announcement::Goal(GoalVerb::Stalled, ..) => state.parts.metrics.edit().stalls += 1,
                Announcement::Verdict(Notice::PolicyWarned, ..) => {
                    state.parts.metrics.edit().policy.warned += 1
                }
                Announcement::Verdict(Notice::ConsentRequested, ..) => {
                    state.parts.metrics.edit().policy.consents_requested += 1
                }
                _ => {}
            }
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetMetrics {}

type Counts = BTreeMap<&'static str, u64>;

#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Metrics")]
pub struct MetricsView {
    intentions: IntentionCounts,
    focus: FocusMetrics,
    /// Of all goals, of each origin, and of hobbies.
    goals: BTreeMap<&'static str, GoalMetrics>,
    /// The 50 commonest.
    open_goals_by_tag: BTreeMap<Text, u64>,
    /// Goals made, for the last 24 months in which any were.
    origins_by_month: BTreeMap<String, Counts>,
    /// By type of percept.
    percepts: BTreeMap<&'static str, PerceptCounts>,
    plans: PlanCounts,
    policy: PolicyCounts,
    curiosity: CuriosityCounts,
    stalls: u64,
    /// The mean valence at the moments when goals were made, completed and dropped.
    valence_when: BTreeMap<&'static str, Option<Score>>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct IntentionCounts {
    total: usize,
    horizon: Counts,
    origin: Counts,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FocusMetrics {
    goal_id: Option<Id>,
    since: Option<Timestamp>,
    changes: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct GoalMetrics {
    made: u64,
    open: u64,
    completed: u64,
    dropped: u64,
    /// Of those that have closed.
    completion_rate: Option<Score>,
    /// Of those that are open.
    mean_age_seconds: Option<u64>,
    mean_seconds_to_complete: Option<u64>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PerceptCounts {
    goals_made: u64,
    state_changes: u64,
}

impl Query for GetMetrics {
    type Reply = MetricsView;

    fn answer(self, scope: &Scope<'_>) -> Result<MetricsView> {
        let (state, stored) = (scope.lens.state, &scope.lens.state.parts.metrics);
        let (mut open, mut tags) =
            ([[0_u64; 2]; Origin::ALL.len() + 1], foldhash::HashMap::<&Text, u64>::default());
        for goal in state.goals().values() {
            let hobby = Category::Hobby.includes(goal).then_some(Origin::ALL.len());
            for row in [goal.origin() as usize].into_iter().chain(hobby) {
                open[row] = [
                    open[row][0] + 1,
                    open[row][1] + (scope.lens.now - goal.created_at).duration().as_secs(),
                ];
            }
            goal.details.tags.iter().for_each(|tag| *tags.entry(tag).or_default() += 1);
        }
        let of_rows = |rows: std::ops::Range<usize>| {
            let [made, completed, dropped, taken] = [0, 1, 2, 3]
                .map(|column| stored.goals[rows.clone()].iter().map(|it| it[column]).sum::<u64>());
            let [open, ages] =
                [0, 1].map(|column| open[rows.clone()].iter().map(|it| it[column]).sum::<u64>());
            let completion_rate = (completed + dropped > 0)
                .then(|| Score::rounded(completed as f64 / (completed + dropped) as f64));
            let (mean_age_seconds, mean_seconds_to_complete) =
                (ages.checked_div(open), taken.checked_div(completed));
            GoalMetrics {
                made,
                open,
                completed,
                dropped,
                completion_rate,
                mean_age_seconds,
                mean_seconds_to_complete,
            }
        };
        let origins = || Origin::ALL.iter().map(|origin| origin.as_str());
        let rows = origins().chain(["hobby"]).zip(0..).map(|(name, row)| (name, of_rows(row..row + 1)));
        let mut tags: Vec<_> = tags.into_iter().filter(|(tag, _)| tag.len() <= 256).collect();
        tags.sort_unstable_by_key(|&(tag, count)| (std::cmp::Reverse(count), tag));
        let active =
            |fits: &dyn Fn(&Goal) -> bool| state.active().iter().filter(|goal| fits(goal)).count() as u64;
        let percepts = PerceptType::ALL.iter().zip(stored.percepts);
        Ok(MetricsView {
            intentions: IntentionCounts {
                total: state.active().len(),
                horizon: Horizon::ALL
                    .iter()
                    .map(|it| (it.as_str(), active(&|goal| goal.horizon == *it)))
                    .collect(),
                origin: Origin::ALL
                    .iter()
                    .map(|it| (it.as_str(), active(&|goal| goal.origin() == *it)))
                    .collect(),
            },
            focus: FocusMetrics {
                goal_id: state.focus().map(|goal| goal.id.clone()),
                since: state.focus().map(|_| state.head.focused_at),
                changes: state.head.focus_changes,
            },
            goals: rows.chain([("all", of_rows(0..Origin::ALL.len()))]).collect(),
            open_goals_by_tag: tags
                .into_iter()
                .take(TAGS_SHOWN)
                .map(|(tag, count)| (tag.clone(), count))
                .collect(),
            origins_by_month: (stored.months.iter())
                .map(|((year, month), made)| (format!("{year}-{month:02}"), origins().zip(*made).collect()))
                .collect(),
            percepts: percepts
                .map(|(it, [goals_made, state_changes])| {
                    (it.as_str(), PerceptCounts { goals_made, state_changes })
                })
                .collect(),
            plans: stored.plans,
            policy: stored.policy,
            curiosity: stored.curiosity,
            stalls: stored.stalls,
            valence_when: ["made", "completed", "dropped"]
                .into_iter()
                .zip(
                    stored.valence.map(|[count, sum]| {
                        sum.checked_div(count).map(|mean| Score::rounded(mean as f64 / 1e6))
                    }),
                )
                .collect(),
        })
    }
}
