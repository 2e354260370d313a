//! Hobbies: lasting interests that the agent's goals may focus on.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::goal::edit::labels;
use super::labels::Labels;
use super::page::{Items, Page};
use super::reading::List;
use super::refusal::{Code, Result};
use super::terms::{Id, Score, Text, sparse};
use super::title::searchable;
use super::{Query, Scope, Turn};

sparse! {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct Hobby {
        pub hobby_id: Id,
        pub title: Text,
        /// How strongly curiosity draws the agent to it.
        pub link_strength: Score,
        ..
        pub value_tags: Labels,
    }
}

/// Names a hobby, which is recorded if it is new.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a hobby's title, or an object with a title")]
pub enum HobbyHint {
    Title(Text),
    Record {
        /// The default is made from the title, as in `h_creative_writing`.
        hobby_id: Option<Id>,
        title: Text,
        #[serde(default, alias = "intrinsic_value_tags")]
        value_tags: List<Text>,
        #[serde(alias = "curiosity_link_strength")]
        link_strength: Option<Score>,
    },
}

impl Turn<'_> {
    /// Records a hobby or renews it. A new one that states no link strength gets `strength`.
    pub(super) fn note_hobby(&mut self, hint: HobbyHint, strength: f64) -> Result<Id> {
        let (id, title, tags, link_strength) = match hint {
            HobbyHint::Title(title) => (None, title, List::default(), None),
            HobbyHint::Record { hobby_id, title, value_tags, link_strength } => {
                (hobby_id, title, value_tags, link_strength)
            }
        };
        let (limits, hobbies) = (&self.world.rules.limits, &self.mind.state.hobbies);
        limits.title("hobby", &title)?;
        let id = id
            .or_else(|| Id::new(&format!("h_{}", searchable(&title).replace(' ', "_"))))
            .ok_or_else(|| Code::Invalid.at("hobby", "a title this long needs a hobby_id"))?;
        let known = hobbies.get(&id);
        limits.list("hobby", hobbies.len() + usize::from(known.is_none()))?;
        let value_tags = labels(limits, "hobby.value_tags", &tags)?;
        let hobby = Hobby {
            hobby_id: id.clone(),
            title,
            link_strength: (link_strength.or(known.map(|known| known.link_strength)))
                .unwrap_or(Score::rounded(strength)),
            value_tags: match known {
                Some(known) if value_tags.is_empty() => known.value_tags.clone(),
                _ => value_tags,
            },
        };
        if known.is_none_or(|known| **known != hobby) {
            self.hobbies.push(Arc::new(hobby));
        }
        Ok(id)
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListHobbies {
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<Id>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Hobbies {
    hobbies: Items<Hobby>,
    next_cursor: Option<String>,
}

impl Query for ListHobbies {
    type Reply = Hobbies;

    fn answer(self, scope: &Scope<'_>) -> Result<Hobbies> {
        let hobbies = scope.lens.state.hobbies.values().map(Arc::as_ref);
        let (hobbies, next_cursor) = Page::of(hobbies, self.limit, self.cursor.as_ref(), scope.room)?;
        Ok(Hobbies { hobbies, next_cursor })
    }
}
