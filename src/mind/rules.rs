//! The numbers that the mind's behaviour depends on. `config/default.toml` explains each.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::attention::AttentionRules;
use super::consolidation::ConsolidationRules;
use super::goal::{Horizon, Origin};
use super::labels::Labels;
use super::limits::Limits;
use super::motivation::MotivationRules;
use super::percept::PerceptType;
use super::prediction::calibration::PredictionRules;
use super::reading::List;
use super::terms::{Score, Text};
use super::values::amendment::PolicyMode;
use super::values::policy::Policy;
use crate::time::{Span, Zone};

#[derive(Clone, Debug)]
pub struct Rules {
    pub limits: Limits,
    pub percepts: PerceptRules,
    pub arbiter: ArbiterRules,
    pub pursuit: PursuitRules,
    pub motivation: MotivationRules,
    pub attention: AttentionRules,
    pub predictions: PredictionRules,
    pub consolidation: ConsolidationRules,
    pub values: ValueRules,
    pub policy: Arc<Policy>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ValueRules {
    /// Where the daemon reads [`Rules::policy`] from.
    pub dir: Option<String>,
    user_intent_sources: List<Text>,
    pub self_reflection: PolicyMode,
    pub amendment_step: Score,
    pub denials_before_silence: usize,
    pub silence_lasts: Span,
}

impl ValueRules {
    /// Whether a user's intent is believed from this source. `None` is a subject that names none.
    pub fn believes(&self, source: Option<&str>) -> bool {
        // A variable of the environment holds the list as one string.
        let mut trusted = self.user_intent_sources.iter().flat_map(|it| it.split(',')).map(str::trim);
        self.user_intent_sources.is_empty() || trusted.any(|it| Some(it) == source)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PerceptRules {
    pub time_zone: Zone,
    pub half_life: Span,
    pub pattern_sightings: u32,
    pub alert_risk: Score,
    pub alert_lasts: Span,
    pub touch_overlap: Score,
    pub gain: Gains,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gains {
    user_intent: Score,
    risk_or_opportunity: Score,
    system_maintenance: Score,
    curiosity_signal: Score,
    state_change: Score,
    social: Score,
    pattern: Score,
}

impl Gains {
    pub fn of(&self, percept_type: PerceptType) -> f64 {
        match percept_type {
            PerceptType::UserIntent => self.user_intent,
            PerceptType::RiskOrOpportunity => self.risk_or_opportunity,
            PerceptType::SystemMaintenance => self.system_maintenance,
            PerceptType::CuriositySignal => self.curiosity_signal,
            PerceptType::StateChange => self.state_change,
            PerceptType::Social => self.social,
            PerceptType::Pattern => self.pattern,
        }
        .get()
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArbiterRules {
    pub slot_margin: Score,
    pub focus_margin: Score,
    pub activation_holds: Span,
    pub rerank_every: Span,
    pub exclusive_tags: Vec<Labels>,
    pub neglect: Neglect,
    pub caps: Caps,
    pub weights: Weights,
    pub priority: Priorities,
    pub budget: ByHorizon<Span>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caps {
    pub themes: usize,
    pub projects: usize,
    pub tasks: usize,
    pub maintenance: usize,
    pub secondary: usize,
    pub secondary_waiting: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Weights {
    pub priority: Score,
    pub urgency: Score,
    pub signals: Score,
    pub importance: Score,
    pub feasibility: Score,
    pub emotion: Score,
    pub personality: Score,
    pub load: Score,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Priorities {
    pub floor: Score,
    pub floor_for: Labels,
    pub horizon: ByHorizon<Score>,
    pub origin: ByOrigin,
    pub tags: BTreeMap<String, Score>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ByHorizon<T> {
    theme: T,
    project: T,
    task: T,
}

impl<T: Copy> ByHorizon<T> {
    pub fn of(&self, horizon: Horizon) -> T {
        match horizon {
            Horizon::Theme => self.theme,
            Horizon::Project => self.project,
            Horizon::Task => self.task,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ByOrigin {
    user: Score,
    agent_self: Score,
    curiosity: Score,
    system_maintenance: Score,
}

impl ByOrigin {
    pub fn of(&self, origin: Origin) -> Score {
        match origin {
            Origin::User => self.user,
            Origin::AgentSelf => self.agent_self,
            Origin::Curiosity => self.curiosity,
            Origin::SystemMaintenance => self.system_maintenance,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Neglect {
    pub task_stalls: Span,
    pub project_stalls: Span,
    pub pause_after: Span,
    pub low_score: Score,
    pub retire_after: Span,
    pub failed_plans: u64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PursuitRules {
    pub lease: Span,
    pub longest_lease: Span,
}
