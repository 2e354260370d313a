//! A user's value profile: `profile.get` and `profile.set`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::amendment::PolicyMode;
use super::audit::{AuditEntry, AuditKind};
use crate::mind::labels::Labels;
use crate::mind::reading::{List, read};
use crate::mind::refusal::{Code, Result};
use crate::mind::terms::{Score, Text, sparse};
use crate::mind::{Command, Lens, Query, Scope, Turn};
use crate::time::{TimeOfDay, Timestamp, Zone};

/// In `profile.set`, a field that is left out stays as it is, and `null` restores its default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The default is the setting `percepts.time_zone`.
    #[serde(alias = "timezone")]
    pub time_zone: Option<Zone>,
    /// Life areas in which the agent asks first, besides those that the policy names.
    pub sensitive_areas: List<Text>,
    /// Life areas of which nothing may be stored.
    pub ephemeral_areas: List<Text>,
    /// If there are any, curiosity is admitted only in these life areas or on these words.
    pub curiosity_domains: List<Text>,
    /// Scales the boost of curiosity signals. 0 admits none.
    pub curiosity_intensity: Score,
    /// When the agent takes up none of its own goals, such as `{"start": "22:00", "end": "07:00"}`.
    pub quiet_hours: Option<QuietHours>,
    /// Each with a `name`, and perhaps a `role` and `aliases`.
    pub people: List<Person>,
    /// A tag or life area, and how much it adds to the priority of a goal that has it.
    pub priorities: BTreeMap<Text, Score>,
    /// Groups of tags. Goals with different tags of one group are never active together.
    pub exclusive_tags: Vec<Labels>,
    /// The user's goals that are failing, long overdue or neglected are dropped, and not held for review.
    pub auto_drop: bool,
    pub personality: Personality,
    /// What becomes of self-reflection's suggestions. The default is the setting `policy.self_reflection`.
    pub policy_mode: Option<PolicyMode>,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            time_zone: None,
            sensitive_areas: List::default(),
            ephemeral_areas: List::default(),
            curiosity_domains: List::default(),
            curiosity_intensity: Score::ONE,
            quiet_hours: None,
            people: List::default(),
            priorities: BTreeMap::new(),
            exclusive_tags: Vec::new(),
            auto_drop: false,
            personality: Personality::default(),
            policy_mode: None,
        }
    }
}

/// In the user's time zone. They may run over midnight.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"start": "22:00", "end": "07:00"}"#)]
pub struct QuietHours {
    start: TimeOfDay,
    end: TimeOfDay,
}

sparse! {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Person {
        pub name: Text,
        ..
        /// Such as `intimate_partner`, `family`, `friend` or `colleague`.
        #[serde(alias = "relationship_role")]
        pub role: Option<Text>,
        pub aliases: List<Text>,
    }
}

/// The agent's character with this user. Each trait is 0.5 unless set.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Personality {
    pub openness: Score,
    pub conscientiousness: Score,
    pub extraversion: Score,
    pub agreeableness: Score,
    pub neuroticism: Score,
}

impl Default for Personality {
    fn default() -> Self {
        let half = Score::rounded(0.5);
        Self {
            openness: half,
            conscientiousness: half,
            extraversion: half,
            agreeableness: half,
            neuroticism: half,
        }
    }
}

impl<'a> Lens<'a> {
    pub fn profile(self) -> &'a Profile {
        &self.state.parts.values.profile
    }

    pub fn zone(self) -> &'a Zone {
        self.profile().time_zone.as_ref().unwrap_or(&self.rules.percepts.time_zone)
    }

    /// Whether it is quiet now, and when that next changes.
    pub fn quiet_hours(self) -> Option<(bool, Timestamp)> {
        let hours = self.profile().quiet_hours?;
        let [start, end] = [hours.start, hours.end].map(|time| self.zone().next(time, self.now));
        Some((end < start, start.min(end)))
    }

    pub fn is_quiet(self) -> bool {
        self.quiet_hours().is_some_and(|(quiet, _)| quiet)
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ProfileReply {
    profile: Profile,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetProfile {}

impl Query for GetProfile {
    type Reply = ProfileReply;

    fn answer(self, scope: &Scope<'_>) -> Result<ProfileReply> {
        Ok(ProfileReply { profile: scope.lens.profile().clone() })
    }
}

#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct SetProfile(Map<String, Value>);

impl JsonSchema for SetProfile {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        Profile::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Profile::json_schema(generator)
    }
}

impl Command for SetProfile {
    type Reply = ProfileReply;
    const ABOUT_POLICY: bool = true;

    fn apply(mut self, turn: &mut Turn<'_>) -> Result<ProfileReply> {
        let limits = &turn.world.rules.limits;
        self.0.iter().try_for_each(|(field, value)| limits.value(field, value))?;
        if let Some(zone) = self.0.remove("timezone") {
            self.0.insert("time_zone".into(), zone);
        }
        let old = json!(turn.lens().profile());
        let mut merged = old.clone();
        crate::mind::reading::merge_patch(&mut merged, self.0.into());
        let mut profile: Profile = read(merged)?;
        if profile.quiet_hours.is_some_and(|hours| hours.start == hours.end) {
            return Err(Code::Invalid.at("quiet_hours", "start and end are the same"));
        }
        for areas in [&mut profile.sensitive_areas, &mut profile.ephemeral_areas] {
            areas.0.iter_mut().for_each(|area| *area = area.to_lowercase().into());
        }
        let new = json!(profile);
        limits.text("profile", Some(&new.to_string()))?;
        if old != new {
            let differing = |ours: &Value, theirs: &Value| {
                let fields =
                    ours.as_object().into_iter().flatten().filter(|(field, value)| theirs[field] != **value);
                Some(fields.map(|(field, value)| (field.clone(), value.clone())).collect())
            };
            let (old_value, new_value) = (differing(&old, &new), differing(&new, &old));
            turn.audit(AuditEntry { old_value, new_value, ..turn.entry(AuditKind::Profile) });
            let zone = turn.lens().zone().clone();
            turn.revalue(|values| values.profile = profile.clone());
            turn.leave_zone(&zone);
            turn.rerank();
        }
        Ok(ProfileReply { profile })
    }
}
