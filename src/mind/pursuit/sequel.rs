//! What a completion brings: the next occurrence, and follow-up goals.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{By, Pursuit};
use crate::mind::goal::formation::{Draft, Stimulus};
use crate::mind::goal::{Details, Goal, Horizon, Tie, Window};
use crate::mind::labels::Labels;
use crate::mind::reading::List;
use crate::mind::refusal::{Result, quoted};
use crate::mind::terms::{Text, sparse};
use crate::mind::transition::Why;
use crate::mind::{Speaker, Turn};
use crate::time::Span;

sparse! {
    /// A goal to make on completion. Its origin is that of whoever names it.
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct FollowUp {
        pub title: Text,
        ..
        pub description: Option<Text>,
        pub horizon: Option<Horizon>,
        pub tags: List<Text>,
        /// It starts this long after the completion.
        pub after: Option<Span>,
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected a title, or an object with a title and perhaps description, horizon, tags and after"
)]
pub enum FollowUpHint {
    Title(Text),
    Whole(FollowUp),
}

impl FollowUp {
    pub fn weight(&self) -> usize {
        64 + [&self.title]
            .into_iter()
            .chain(&self.description)
            .chain(self.tags.iter())
            .map(|it| it.len() + 8)
            .sum::<usize>()
    }
}

impl Turn<'_> {
    pub(in crate::mind) fn follow_ups(&self, hints: List<FollowUpHint>) -> Result<Vec<By<FollowUp>>> {
        let limits = &self.world.rules.limits;
        limits.list("follow_ups", hints.len())?;
        let checked = |hint| {
            let what = match hint {
                FollowUpHint::Title(title) => {
                    FollowUp { title, description: None, horizon: None, tags: List::default(), after: None }
                }
                FollowUpHint::Whole(follow_up) => follow_up,
            };
            limits.title("follow_ups", &what.title)?;
            limits.text("follow_ups", what.description.as_deref())?;
            limits.texts("follow_ups", &what.tags).map(|()| By { actor: self.speaker.actor, what })
        };
        hints.0.into_iter().map(checked).collect()
    }

    /// Makes the goals that follow one that was just completed.
    pub(in crate::mind) fn make_sequels(&mut self, done: &Goal) -> Result<()> {
        self.make_next_occurrence(done)?;
        done.pursuit.follow_ups.iter().try_for_each(|follow_up| self.follow_up(done, follow_up))
    }

    pub(in crate::mind) fn follow_up(
        &mut self,
        done: &Goal,
        By { actor, what }: &By<FollowUp>,
    ) -> Result<()> {
        let reason = format!("it follows {}", quoted(&done.title));
        let draft = Draft {
            horizon: (what.horizon, Horizon::Task),
            window: Window { start: what.after.map(|wait| self.world.now + wait), ..Window::default() },
            details: Details {
                description: what.description.clone(),
                tags: Labels::new(&what.tags),
                ..Details::default()
            },
            reference: Some((&*done.id).into()),
            ..Draft::new(
                what.title.clone().into(),
                actor.origin(),
                Stimulus::plain(0.0, Some(reason.as_str().into())),
            )
        };
        self.as_speaker(Speaker::new(*actor, self.world.now), |turn| {
            turn.form(draft, Why::arbiter(reason)).map(drop)
        })
    }

    fn make_next_occurrence(&mut self, done: &Goal) -> Result<()> {
        let Some(mut series) = done.pursuit.series.clone() else { return Ok(()) };
        // After a reopening, the next one is there already.
        let is_there = self.titled(&done.title).any(|it| {
            it.pursuit.series.as_ref().is_some_and(|it| it.rule == series.rule)
                && it.reference.as_deref() == Some(&*done.id)
        });
        let Some(window) = series.advance(self.world.now, self.lens().zone()).filter(|_| !is_there) else {
            return Ok(());
        };
        let Pursuit { follow_ups, success_when, failure_when, .. } = Pursuit::clone(&done.pursuit);
        let draft = Draft {
            horizon: (None, done.horizon),
            kind: Some(done.kind),
            parent: done.linked(Tie::ChildOf).find(|id| self.open_by_id(id).is_some()).cloned(),
            window,
            details: done.details.clone(),
            reference: Some((&*done.id).into()),
            ..Draft::new(
                done.title.clone(),
                done.own_origin,
                Stimulus::plain(0.0, done.trigger_summary.clone()),
            )
        };
        self.as_speaker(Speaker::new(done.created_by, self.world.now), |turn| {
            turn.create(draft, Why::arbiter("it recurs"), |turn: &mut Turn<'_>, next: &mut Goal| {
                next.pursuit = Pursuit {
                    series: Some(series),
                    follow_ups,
                    success_when,
                    failure_when,
                    ..Pursuit::default()
                }
                .into();
                next.gate = done.gate.clone();
                turn.pass_on_consent(&done.id, &next.id);
                Ok(())
            })
        })
        .map(drop)
    }
}
