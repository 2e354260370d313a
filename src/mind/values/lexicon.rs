//! The words that give away a life area, a relationship or a sum of money. Real producers send no tags.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use smallvec::SmallVec;

use super::conditions::Flaw;
use super::money::Money;
use super::policy::AttributeType;
use crate::mind::reading::List;
use crate::mind::refusal::quoted;
use crate::mind::terms::Text;
use crate::mind::title::{Phrases, Words};

/// `lexicon.yaml`. A word also matches its plural and its forms in -ed and -ing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LexiconFile {
    /// Of the format, which is 1.
    pub version: u32,
    /// Each life area, with the words and phrases that imply it.
    life_areas: BTreeMap<Text, List<Text>>,
    /// Each relationship role, with the words and phrases that imply it.
    #[serde(default)]
    roles: BTreeMap<Text, List<Text>>,
    /// Phrases in which no word implies anything, such as "server health".
    #[serde(default)]
    except: List<Text>,
    money: Option<Money>,
}

#[derive(Debug, PartialEq)]
pub enum Cue {
    Area(Text),
    Role(Text),
    MovesMoney,
    Exception,
}

#[derive(Debug)]
pub struct Lexicon {
    phrases: Phrases,
    /// What each of the phrases implies.
    cues: Vec<Cue>,
    pub areas: Vec<Text>,
    pub money: Option<Money>,
}

impl Lexicon {
    pub fn new(mut file: LexiconFile, declared: &BTreeMap<Text, AttributeType>) -> Result<Self, Flaw> {
        let lower = |name: &Text| Text::from(name.to_lowercase());
        let (mut phrases, mut cues) = (Vec::new(), Vec::new());
        let mut add = |listed: &[Text], cue: &dyn Fn() -> Cue| {
            phrases.extend_from_slice(listed);
            cues.extend(listed.iter().map(|_| cue()));
        };
        file.life_areas.iter().for_each(|(area, listed)| add(listed, &|| Cue::Area(lower(area))));
        file.roles.iter().for_each(|(role, listed)| add(listed, &|| Cue::Role(lower(role))));
        add(&file.except, &|| Cue::Exception);
        if let Some(money) = &mut file.money {
            if declared.get(&money.attribute) != Some(&AttributeType::Money) {
                let problem = format!("{} is not declared as money", quoted(&money.attribute));
                return Err(Flaw::new("attribute", problem));
            }
            add(&[money.paying.listed(), money.verbs.listed()].concat(), &|| Cue::MovesMoney);
            money.life_area = lower(&money.life_area);
            money.currencies.0.iter_mut().for_each(|currency| *currency = lower(currency));
        }
        let phrases = Phrases::from(List(phrases));
        if let Some(phrase) = phrases.wordless() {
            return Err(Flaw::new(phrase, format!("{} has no word to look for", quoted(phrase))));
        }
        Ok(Self { phrases, cues, areas: file.life_areas.keys().map(lower).collect(), money: file.money })
    }

    pub fn cues(&self, words: &Words) -> impl Iterator<Item = &Cue> {
        let mut excepted = Vec::new();
        let mut found: SmallVec<_, 8> = SmallVec::new();
        for (phrase, covers) in self.phrases.find(words) {
            match &self.cues[phrase] {
                Cue::Exception => {
                    excepted.resize(excepted.len().max(covers.end), false);
                    excepted[covers].fill(true);
                }
                cue => found.push((cue, covers)),
            }
        }
        found.retain(|(_, covers)| excepted.get(covers.clone()).is_none_or(|words| words.contains(&false)));
        found.into_iter().map(|(cue, _)| cue)
    }
}
