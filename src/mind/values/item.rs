//! What rules look at: all that is stated about a goal or another target, and all that its words
//! give away.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::conditions::same_name;
use super::lexicon::Cue;
use super::policy::{AttributeType, Policy};
use super::profile::Profile;
use crate::mind::goal::{Details, Goal, Horizon, Kind, Origin};
use crate::mind::labels::Labels;
use crate::mind::terms::{Text, sparse};
use crate::mind::title::{Words, with_words};

sparse! {
    /// What is stated.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Matter {
        ..
        pub origin: Option<Origin>,
        pub horizon: Option<Horizon>,
        pub kind: Option<Kind>,
        pub title: Option<Text>,
        pub details: Details,
        pub inherited_areas: Labels,
    }
}

sparse! {
    /// What something touches, which its words may not show. Whatever is made from it touches that too.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
    pub struct Concern {
        ..
        pub life_areas: Labels,
        pub people: Labels,
    }
}

impl Concern {
    pub fn of(goal: &Goal) -> Self {
        Self { life_areas: goal.life_areas(), people: goal.details.people.clone() }
    }

    pub fn with(&self, more: &Self) -> Self {
        Self { life_areas: self.life_areas.with(&more.life_areas), people: self.people.with(&more.people) }
    }

    pub fn matter(&self, title: &Text) -> Matter {
        let details = Details {
            life_areas: self.life_areas.clone(),
            people: self.people.clone(),
            ..Details::default()
        };
        Matter { title: Some(title.clone()), details, ..Matter::default() }
    }
}

pub struct Item<'a> {
    pub matter: &'a Matter,
    policy: &'a Policy,
    pub words: Words,
    pub life_areas: Labels,
    pub sensitive_areas: Labels,
    pub people: Labels,
    pub roles: Labels,
    pub ephemeral: bool,
    pub curiosity_welcome: bool,
    /// The largest sum of money that its text speaks of moving.
    sum: Option<Value>,
}

impl<'a> Item<'a> {
    pub fn read(matter: &'a Matter, policy: &'a Policy, profile: &Profile) -> Self {
        let details = &matter.details;
        let mut item = Self {
            matter,
            policy,
            words: Words::default(),
            life_areas: details.life_areas.with(&matter.inherited_areas),
            sensitive_areas: Labels::default(),
            people: details.people.clone(),
            roles: Labels::default(),
            ephemeral: false,
            curiosity_welcome: false,
            sum: None,
        };
        let prose = || matter.title.iter().chain(&details.description);
        for text in prose().chain(details.tags.iter()).chain(details.life_areas.iter()) {
            item.words.add(text);
        }
        if details.attributes.is_some() || details.execution_context.is_some() {
            item.read_attributes();
        }
        let lexicon = &policy.lexicon;
        let mut moves_money = false;
        for cue in lexicon.cues(&item.words) {
            match cue {
                Cue::Area(area) => item.life_areas.add(area),
                Cue::Role(role) => item.roles.add(role),
                Cue::MovesMoney => moves_money = true,
                Cue::Exception => {}
            }
        }
        if let Some(money) = &lexicon.money {
            let sums = prose()
                .filter(|_| moves_money)
                .filter_map(|text| with_words(text, |words| money.largest_sum(words)));
            item.sum = sums.reduce(f64::max).map(Value::from);
            let may_be_paid = moves_money || details.life_areas.is_empty();
            if may_be_paid && item.attribute(&money.attribute).next().is_some() {
                item.life_areas.add(&money.life_area);
            }
        }
        for area in lexicon.areas.iter().filter(|area| details.tags.has(area)) {
            item.life_areas.add(area);
        }
        item.read_with(profile);
        item
    }

    fn read_attributes(&mut self) {
        let texts =
            |name| -> Vec<Text> { self.attribute(name).filter_map(Value::as_str).map(Text::from).collect() };
        let (people, roles) = (texts("person"), texts("relationship_role"));
        self.people = self.people.with(&people);
        roles.iter().for_each(|role| self.add_role(role));
        let details = &self.matter.details;
        let mut unread: Vec<&Value> =
            details.attributes.iter().chain(&details.execution_context).flat_map(|it| it.values()).collect();
        while let Some(value) = unread.pop() {
            match value {
                Value::String(text) => self.words.add(text),
                Value::Array(items) => unread.extend(items),
                Value::Object(fields) => unread.extend(fields.values()),
                _ => {}
            }
        }
    }

    /// Someone's "wife", or plain "partner", is what rules call an `intimate_partner`.
    fn add_role(&mut self, role: &Text) {
        self.roles.add(role);
        for cue in self.policy.lexicon.cues(&Words::of(&format!("my {role}"))) {
            if let Cue::Role(role) = cue {
                self.roles.add(role);
            }
        }
    }

    fn read_with(&mut self, profile: &Profile) {
        // An area of the user's own has no words in the lexicon, so its name stands for it.
        let own = profile.sensitive_areas.iter().chain(profile.ephemeral_areas.iter());
        for area in own.filter(|area| !self.policy.lexicon.areas.contains(area)) {
            if self.words.mention(area) {
                self.life_areas.add(area);
            }
        }
        for person in profile.people.iter() {
            let is_named = |name: &Text| self.people.has(name) || self.words.mention(name);
            if person.aliases.iter().chain([&person.name]).any(is_named) {
                self.people.add(&person.name);
                person.role.iter().for_each(|role| self.add_role(role));
            }
        }
        let is_in = |areas: &[Text], area: &Text| areas.iter().any(|it| same_name(it, area));
        for area in self.life_areas.iter() {
            if is_in(&self.policy.sensitive_areas, area) || is_in(&profile.sensitive_areas, area) {
                self.sensitive_areas.add(area);
            }
            self.ephemeral |= is_in(&profile.ephemeral_areas, area);
        }
        let domains = &profile.curiosity_domains;
        let in_domain = domains.iter().any(|it| self.life_areas.has(it) || self.words.mention(it));
        self.curiosity_welcome = profile.curiosity_intensity.get() > 0.0 && (domains.is_empty() || in_domain);
    }

    /// Every value that it has for an attribute. A planner is handed the execution context, so what
    /// is there counts too.
    pub fn attribute(&self, name: &str) -> impl Iterator<Item = &Value> {
        let objects = self.matter.details.attributes.iter().chain(&self.matter.details.execution_context);
        let stated = objects.flat_map(|object| object.iter()).filter(move |(key, _)| same_name(key, name));
        let values =
            stated.flat_map(|(_, value)| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let is_money = self.policy.lexicon.money.as_ref().is_some_and(|money| *money.attribute == *name);
        values.filter(|value| !value.is_null()).chain(self.sum.iter().filter(move |_| is_money))
    }

    /// `None` if the value is neither a number nor a string that is plainly one.
    pub fn number(&self, name: &str, value: &Value) -> Option<f64> {
        let number =
            value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|it| it.is_finite())?;
        Some(if self.policy.attributes.get(name) == Some(&AttributeType::Money) {
            number.abs()
        } else {
            number
        })
    }
}
