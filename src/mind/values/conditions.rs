//! The language in which a rule says when it fires.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::item::Item;
use super::policy::AttributeType;
use crate::mind::goal::{Horizon, Kind, Origin};
use crate::mind::reading::{List, present, same_letters, vocabulary};
use crate::mind::refusal::quoted;
use crate::mind::terms::Text;
use crate::mind::title::Phrases;

const BUILT_IN: &str = "all, any, not, life_area, tag, person, relationship_role, origin, horizon, kind, \
                        words, sensitive, ephemeral, curiosity_welcome";

vocabulary! {
    /// An origin. `user_input` is what a fact's origin is called when it is the user.
    pub enum Provenance {
        User = "user",
        UserInput = "user_input",
        AgentSelf = "agent_self" | "hobby",
        Curiosity = "curiosity",
        SystemMaintenance = "system_maintenance" | "maintenance",
    }
}

impl From<Provenance> for Origin {
    fn from(provenance: Provenance) -> Self {
        match provenance {
            Provenance::User | Provenance::UserInput => Self::User,
            Provenance::AgentSelf => Self::AgentSelf,
            Provenance::Curiosity => Self::Curiosity,
            Provenance::SystemMaintenance => Self::SystemMaintenance,
        }
    }
}

/// Declares [`Conditions`]. A test that is written without a value must not vanish silently.
macro_rules! conditions {
    ($($(#[$meta:meta])* $test:ident: $type:ty,)+) => {
        /// Tests that must all hold. A list of values holds if any of them does, and `*` stands for
        /// any value.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(expecting = "a map of tests, such as {life_area: finance}")]
        pub struct Conditions {
            $(
                $(#[$meta])*
                #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
                $test: Option<$type>,
            )+
            /// Tests of the attributes that the policy declares.
            #[serde(flatten)]
            attributes: BTreeMap<Text, Test>,
        }
    };
}

conditions! {
    all: Vec<Conditions>,
    any: Vec<Conditions>,
    not: Box<Conditions>,
    life_area: List<Text>,
    tag: List<Text>,
    person: List<Text>,
    relationship_role: List<Text>,
    origin: List<Provenance>,
    horizon: List<Horizon>,
    kind: List<Kind>,
    /// Whole words or phrases in the title, the description, a tag or a text attribute.
    words: Phrases,
    /// It is in one of the user's sensitive areas.
    sensitive: bool,
    /// It is in one of the user's ephemeral areas.
    ephemeral: bool,
    /// The user's curiosity domains and intensity admit it.
    curiosity_welcome: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a value, a list of words, or a map of gt, gte, lt, lte and eq")]
enum Test {
    Flag(bool),
    Equal(f64),
    Compare(BTreeMap<Comparison, f64>),
    Among(List<Text>),
}

vocabulary! {
    pub enum Comparison {
        Gt = "gt",
        Gte = "gte",
        Lt = "lt",
        Lte = "lte",
        Eq = "eq",
    }
}

/// In this order, "and" is the least of its parts and "or" the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    No,
    /// It depends on a value that cannot be read.
    Unknown,
    Yes,
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

/// What is wrong with a rule, and the word in it that is at fault.
pub struct Flaw {
    pub word: String,
    pub problem: String,
}

impl Flaw {
    pub fn new(word: &str, problem: impl Into<String>) -> Self {
        Self { word: word.into(), problem: problem.into() }
    }
}

impl Conditions {
    /// Fails closed: a value that cannot be read counts as a match, under `not` too.
    pub fn hold_for(&self, item: &Item<'_>) -> bool {
        self.truth(item) != Truth::No
    }

    fn truth(&self, item: &Item<'_>) -> Truth {
        fn among<T: Copy + Into<U>, U: PartialEq>(test: &Option<List<T>>, value: Option<U>) -> bool {
            test.as_ref().is_none_or(|listed| listed.iter().any(|it| Some((*it).into()) == value))
        }
        let labelled = |test: &Option<List<Text>>, labels: &[Text]| {
            test.as_ref().is_none_or(|listed| labels.iter().any(|label| is_listed(listed, label)))
        };
        let matter = item.matter;
        let plain = among(&self.origin, matter.origin)
            && labelled(&self.life_area, &item.life_areas)
            && labelled(&self.relationship_role, &item.roles)
            && labelled(&self.person, &item.people)
            && labelled(&self.tag, &matter.details.tags)
            && among(&self.horizon, matter.horizon)
            && among(&self.kind, matter.kind)
            && self.sensitive.is_none_or(|wanted| wanted != item.sensitive_areas.is_empty())
            && self.ephemeral.is_none_or(|wanted| wanted == item.ephemeral)
            && self.curiosity_welcome.is_none_or(|wanted| wanted == item.curiosity_welcome)
            && self.words.as_ref().is_none_or(|phrases| phrases.occur_in(&item.words));
        if !plain {
            return Truth::No;
        }
        let mut truth = Truth::Yes;
        let all = self.all.iter().flatten().map(|part| part.truth(item));
        let attributes = self.attributes.iter().map(|(name, test)| test.truth(item, name));
        let any =
            self.any.iter().map(|any| any.iter().map(|part| part.truth(item)).fold(Truth::No, Ord::max));
        let not =
            self.not.iter().map(|part| [Truth::Yes, Truth::Unknown, Truth::No][part.truth(item) as usize]);
        for part in not.chain(all).chain(attributes).chain(any) {
            truth = truth.min(part);
            if truth == Truth::No {
                break;
            }
        }
        truth
    }

    /// The parts that make it more likely to hold.
    fn positive_parts(&self) -> impl Iterator<Item = &Self> {
        self.all.iter().chain(&self.any).flatten()
    }

    /// Whether being in this life area is a reason for it to hold.
    pub fn concern(&self, area: &str, is_sensitive: bool) -> bool {
        is_sensitive && self.sensitive == Some(true)
            || self.life_area.as_ref().is_some_and(|listed| is_listed(listed, area))
            || self.positive_parts().any(|part| part.concern(area, is_sensitive))
    }

    pub fn name_a_relationship(&self) -> bool {
        self.person.is_some()
            || self.relationship_role.is_some()
            || self.positive_parts().any(Self::name_a_relationship)
    }

    /// A copy in which every threshold is 0, and the thresholds in the order they are written.
    pub fn split_thresholds(&self) -> (Self, Vec<(Text, Comparison, f64)>) {
        fn take(conditions: &mut Conditions, taken: &mut Vec<(Text, Comparison, f64)>) {
            for (name, test) in &mut conditions.attributes {
                if let Test::Compare(bounds) = test {
                    taken.extend(bounds.iter_mut().map(|(how, to)| (name.clone(), *how, std::mem::take(to))));
                }
            }
            let listed = conditions.all.iter_mut().chain(&mut conditions.any).flatten();
            listed.chain(conditions.not.as_deref_mut()).for_each(|part| take(part, taken));
        }
        let (mut shape, mut thresholds) = (self.clone(), Vec::new());
        take(&mut shape, &mut thresholds);
        (shape, thresholds)
    }

    pub fn check(&self, declared: &BTreeMap<Text, AttributeType>) -> Result<(), Flaw> {
        let lengths = [
            ("all", self.all.as_ref().map(Vec::len)),
            ("any", self.any.as_ref().map(Vec::len)),
            ("life_area", self.life_area.as_deref().map(<[_]>::len)),
            ("tag", self.tag.as_deref().map(<[_]>::len)),
            ("person", self.person.as_deref().map(<[_]>::len)),
            ("relationship_role", self.relationship_role.as_deref().map(<[_]>::len)),
            ("origin", self.origin.as_deref().map(<[_]>::len)),
            ("horizon", self.horizon.as_deref().map(<[_]>::len)),
            ("kind", self.kind.as_deref().map(<[_]>::len)),
            ("words", self.words.as_ref().map(|words| words.listed().len())),
        ];
        if let Some((name, _)) = lengths.iter().find(|(_, length)| *length == Some(0)) {
            return Err(Flaw::new(name, format!("{name} lists nothing")));
        }
        if let Some(phrase) = self.words.as_ref().and_then(Phrases::wordless) {
            return Err(Flaw::new(phrase, format!("{} has no word to look for", quoted(phrase))));
        }
        for (name, test) in &self.attributes {
            let Some(declared) = declared.get(name) else {
                let known: Vec<&str> = declared.keys().map(|name| &**name).collect();
                let (name_quoted, known) = (quoted(name), known.join(", "));
                let problem = format!(
                    "there is no test {name_quoted}: the tests are {BUILT_IN}, and the declared attributes {known}"
                );
                return Err(Flaw::new(name, problem));
            };
            test.check(*declared).map_err(|wanted| {
                Flaw::new(name, format!("{name} is declared as {declared}, and takes {wanted}"))
            })?;
        }
        self.positive_parts().chain(self.not.as_deref()).try_for_each(|part| part.check(declared))
    }
}

fn is_listed(listed: &[Text], label: &str) -> bool {
    listed.iter().any(|word| &**word == "*" || same_name(word, label))
}

/// Equal but for letter case and, in ASCII, separators: `Intimate Partner` and `intimate_partner`.
pub fn same_name(a: &str, b: &str) -> bool {
    crate::mind::labels::same_label(a, b) || a.is_ascii() && b.is_ascii() && same_letters(a, b)
}

impl Test {
    fn check(&self, declared: AttributeType) -> Result<(), &'static str> {
        use AttributeType::{Flag, Money, Number, Text};
        match (declared, self) {
            (Number | Money, Self::Equal(number)) if number.is_finite() => Ok(()),
            (Number | Money, Self::Compare(to)) if !to.is_empty() && to.values().all(|it| it.is_finite()) => {
                Ok(())
            }
            (Number | Money, _) => Err("a number, or a comparison such as {gt: 1000}"),
            (Flag, Self::Flag(_)) => Ok(()),
            (Flag, _) => Err("true or false"),
            (Text, Self::Among(listed)) if !listed.is_empty() => Ok(()),
            (Text, _) => Err("a word, or a list of words"),
        }
    }

    fn truth(&self, item: &Item<'_>, name: &str) -> Truth {
        let truth = |value: &Value| {
            let number = || item.number(name, value);
            let holds = match self {
                Self::Flag(wanted) => serde_json::from_value(value.clone())
                    .ok()
                    .map(|flag: crate::mind::reading::Flag| flag.0 == *wanted),
                Self::Equal(wanted) => number().map(|number| number == *wanted),
                Self::Compare(bounds) => number().map(|number| {
                    bounds.iter().all(|(how, bound)| match how {
                        Comparison::Gt => number > *bound,
                        Comparison::Gte => number >= *bound,
                        Comparison::Lt => number < *bound,
                        Comparison::Lte => number <= *bound,
                        Comparison::Eq => number == *bound,
                    })
                }),
                Self::Among(listed) => value.as_str().map(|text| is_listed(listed, text)),
            };
            holds.map_or(Truth::Unknown, Truth::from)
        };
        item.attribute(name).map(truth).fold(Truth::No, Ord::max)
    }
}
