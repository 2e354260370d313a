//! Asking an advisor, and taking its answers. An answer is untrusted: it is bounded, dropped if stale,
//! and has only the agent's rights.

use serde::de::DeserializeOwned;

use super::protocol::{
    Compare, Decompose, Formulate, Formulated, Pairs, Recognize, Recognized, Request, Steps,
};
use crate::mind::Turn;
use crate::mind::goal::Goal;
use crate::mind::goal::services::Proposal;
use crate::mind::limits::Limits;
use crate::mind::motivation::urges::Axis;
use crate::mind::reading::read;
use crate::mind::refusal::Result;
use crate::mind::terms::Id;
use crate::mind::transition::Why;
use crate::mind::values::Evaluation;
use crate::mind::values::item::{Concern, Matter};
use crate::mind::values::judge::Context;
use crate::mind::values::rule::Target;

const MOST_OBSERVATIONS: usize = 20;
const MOST_RECOGNIZED: usize = 3;

/// A question, together with its answer.
pub enum Advice {
    /// Without an answer, planners are asked instead.
    Steps(Decompose, Option<Steps>),
    Goals(Recognize, Recognized),
    Pairs(Compare, Pairs),
    Wording(Formulate, Formulated),
}

impl Advice {
    pub fn read(request: Request, answer: &[u8], limits: &Limits) -> Result<Self> {
        fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
            read(&mut serde_json::Deserializer::from_str(json))
        }
        let json = limits.message(answer)?;
        Ok(match request {
            Request::Decompose(asked) => Self::Steps(asked, Some(parse(json)?)),
            Request::Recognize(asked) => Self::Goals(asked, parse(json)?),
            Request::Compare(asked) => Self::Pairs(asked, parse(json)?),
            Request::Formulate(asked) => Self::Wording(asked, parse(json)?),
        })
    }

    /// What follows from a question that gets no answer, if anything does.
    pub fn unanswered(request: Request) -> Option<Self> {
        if let Request::Decompose(asked) = request { Some(Self::Steps(asked, None)) } else { None }
    }
}

impl Turn<'_> {
    pub(super) fn ask(&mut self, request: Request) {
        self.asks.push(request);
    }

    /// What the policy says of sending something to a model elsewhere.
    fn may_send(&self, matter: &Matter, context: &Context<'_>) -> Evaluation {
        let judge = self.lens().judge();
        let item = judge.read(matter);
        judge.decide(&item, &judge.findings(&[Target::Advisor], &item), context)
    }

    pub(super) fn is_private(&self, goal: &Goal) -> bool {
        let context = Context { lineage: &goal.gate.lineage, ..Context::default() };
        self.may_send(&goal.matter(), &context).decision.holds()
    }

    pub(super) fn ask_to_recognize(&mut self) {
        let (mut observations, mut sensitive) = (Vec::new(), Concern::default());
        for (text, concern) in self.unrecognized_observations(MOST_OBSERVATIONS) {
            let verdict = self.may_send(&concern.matter(&text), &Context::default());
            if !verdict.decision.holds() {
                if !verdict.reason_codes.is_empty() {
                    sensitive = sensitive.with(&concern);
                }
                observations.push(text);
            }
        }
        self.mark_observations_recognized();
        if !observations.is_empty() {
            self.ask(Request::Recognize(Recognize {
                observations,
                max_goals: MOST_RECOGNIZED,
                concern: sensitive,
            }));
        }
    }

    pub(in crate::mind) fn ask_to_formulate(&mut self, id: &Id, axis: Axis) {
        if let Some(goal) = self.open_by_id(id) {
            let (title, private) = (goal.title.clone().into(), self.is_private(goal));
            self.ask(Request::Formulate(Formulate { goal_id: id.clone(), title, axis, private }));
        }
    }

    pub fn take_advice(&mut self, advice: Advice) -> Result<()> {
        match advice {
            Advice::Steps(asked, steps) => self.expand(asked, steps),
            Advice::Pairs(asked, Pairs { pairs }) => self.weigh_pairs(asked, pairs),
            Advice::Goals(asked, Recognized { goals }) => {
                let why = Why::new(self.speaker.actor, "the advisor recognised it in recent observations");
                for implied in goals.into_iter().take(MOST_RECOGNIZED) {
                    if !self.is_taken(&implied.title.clone().into()) {
                        let proposal = Proposal {
                            created_by_reference: Some(super::detail::ADVISOR.into()),
                            ..Proposal::concerning(implied.title, &asked.concern)
                        };
                        _ = self.admit(proposal, 0.0, why.clone());
                    }
                }
            }
            Advice::Wording(asked, Formulated { description }) => {
                let is_as_asked = |it: &Goal| {
                    *it.title == *asked.title && it.details.description.is_none() && !it.made_by_user()
                };
                let Some(old) = self.open_by_id(&asked.goal_id).filter(|it| is_as_asked(it)).cloned() else {
                    return Ok(());
                };
                let mut new = Goal::clone(&old);
                new.details.description = Some(description).filter(|it| !it.is_empty());
                new.details.check(&self.world.rules.limits)?;
                self.revise(Some(old), new, Why::new(self.speaker.actor, "the advisor described it"))?;
                self.refuse_blocked()?;
            }
        }
        Ok(())
    }
}
