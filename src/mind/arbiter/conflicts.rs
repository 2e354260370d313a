//! Which goals are never active together.

use crate::mind::Lens;
use crate::mind::goal::{Goal, Tie};
use crate::mind::labels::{Labels, same_label};
use crate::mind::refusal::quoted;

impl<'a> Lens<'a> {
    fn exclusive_tags(self) -> impl Iterator<Item = &'a Labels> {
        self.rules.arbiter.exclusive_tags.iter().chain(&self.profile().exclusive_tags)
    }

    /// Whether it could conflict with a goal that it is not linked to.
    pub fn is_exclusive(self, goal: &Goal) -> bool {
        !goal.details.resources.is_empty()
            || self.exclusive_tags().any(|group| group.meet(&goal.details.tags))
    }

    /// How two goals conflict, if they do. A step never conflicts with its parent, unless linked so.
    pub fn conflict(self, a: &Goal, b: &Goal) -> Option<String> {
        let linked = |tie| a.linked(tie).any(|id| *id == b.id) || b.linked(tie).any(|id| *id == a.id);
        if linked(Tie::ConflictsWith) {
            return Some(String::new());
        } else if linked(Tie::ChildOf) {
            return None;
        }
        let shared = a.details.resources.shared_with(&b.details.resources);
        if let Some(resource) = shared.filter(|_| !a.window.is_disjoint_from(b.window)) {
            return Some(format!(" over {}", quoted(resource)));
        }
        self.exclusive_tags().find_map(|group| {
            let tags =
                |goal: &Goal| group.iter().filter(|tag| goal.details.tags.has(tag)).collect::<Vec<_>>();
            let (ours, theirs) = (tags(a), tags(b));
            let mut pairs = ours.iter().flat_map(|ours| theirs.iter().map(move |theirs| (ours, theirs)));
            let (ours, theirs) =
                pairs.find(|(ours, theirs)| group.len() == 1 || !same_label(ours, theirs))?;
            Some(format!(", as {} excludes {}", quoted(theirs), quoted(ours)))
        })
    }
}
