//! From a mind's question to a message for an advisor, and from the answer to work for the engine.

use super::envelope::Cause;
use super::{Order, Reply};
use crate::mind::consolidation::advice::Advice;
use crate::mind::consolidation::protocol::Request;
use crate::mind::limits::Limits;
use crate::mind::refusal::Result;
use crate::mind::terms::{Actor, UserId};
use crate::mind::{Mind, Outcome, World};

#[derive(Clone, Debug)]
pub struct Ask {
    pub user: UserId,
    /// An answer from before an erasure must bring nothing back.
    pub epoch: u64,
    pub request: Request,
}

impl Ask {
    /// Takes the questions out of an outcome.
    pub fn all_in(user: &UserId, outcome: &mut Outcome) -> impl Iterator<Item = Self> {
        let epoch = outcome.head.epoch;
        outcome.asks.drain(..).map(move |request| Self { user: user.clone(), epoch, request })
    }

    pub fn answered(&self, answer: &[u8], limits: &Limits) -> Result<Order> {
        Advice::read(self.request.clone(), answer, limits).map(|advice| self.order(advice, answer.to_vec()))
    }

    pub fn unanswered(&self) -> Option<Order> {
        Advice::unanswered(self.request.clone()).map(|advice| self.order(advice, Vec::new()))
    }

    fn order(&self, advice: Advice, answer: Vec<u8>) -> Order {
        let (epoch, actor) = (self.epoch, if answer.is_empty() { Actor::Arbiter } else { Actor::Agent });
        let work = move |mind: &mut Mind, world: World<'_>, speaker| {
            let (result, outcome) =
                mind.apply(world, speaker, |turn| match turn.lens().state.head.epoch == epoch {
                    true => {
                        turn.lens().must_not_be_ephemeral(&answer).and_then(|()| turn.take_advice(advice))
                    }
                    false => Ok(()),
                });
            (Reply::new(result, None), outcome)
        };
        Order {
            user: self.user.clone(),
            actor,
            cause: Cause::default(),
            once: None,
            erases_through: None,
            work: Box::new(work),
        }
    }
}
