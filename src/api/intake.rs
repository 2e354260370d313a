//! From a message in the percept stream to work that the engine can do.

use super::envelope::Cause;
use super::request::same_user;
use crate::mind::limits::Limits;
use crate::mind::percept::Percept;
use crate::mind::refusal::{Code, Result, quoted};
use crate::mind::terms::{Actor, Id, UserId};
use crate::mind::{Mind, Outcome, Speaker, World};

pub struct Arrival {
    pub user: UserId,
    pub cause: Cause,
    stream_seq: u64,
    percept: Result<Percept>,
}

impl Arrival {
    /// `address` is the end of the subject: `<user>` or `<user>.<source>`.
    pub fn read(
        address: &str,
        body: &[u8],
        traceparent: Option<&str>,
        stream_seq: u64,
        limits: &Limits,
    ) -> Self {
        let (token, source) = address.split_once('.').map_or((address, None), |(a, b)| (a, Some(b)));
        let user = UserId::new(token);
        let percept = (|| {
            let no_user = || {
                Code::Invalid.at("user_id", format_args!("{} will not do: {}", quoted(token), UserId::RULE))
            };
            let user = user.as_ref().ok_or_else(no_user)?;
            let percept = Percept::read(body, limits)?;
            same_user(user, percept.user_id.as_ref())?;
            match source.filter(|source| *source != &*percept.source_component) {
                None => Ok(percept),
                Some(source) => Err(Code::Invalid.at(
                    "source_component",
                    format_args!(
                        "{} is not the subject's source, {} (a dot in a user id is written %2E)",
                        quoted(&percept.source_component),
                        quoted(source)
                    ),
                )),
            }
        })();
        let id = match &percept {
            Ok(percept) => Some(percept.percept_id.clone()),
            Err(_) => Percept::salvage_id(body, limits).or_else(|| Id::new(&format!("stream:{stream_seq}"))),
        };
        let cause = id.map(|id| Cause::new(id, traceparent)).unwrap_or_default();
        Self { user: user.unwrap_or_else(UserId::nobody), cause, stream_seq, percept }
    }

    /// Lets the percept take effect, or says why it cannot.
    pub fn take_effect(self, mind: &mut Mind, world: World<'_>) -> Outcome {
        let speaker = Speaker::new(Actor::Arbiter, world.now);
        let refusal =
            match self.percept.map(|it| mind.apply(world, speaker.clone(), |turn| turn.perceive(it))) {
                Ok((Ok(_), outcome)) => return outcome,
                Ok((Err(refusal), _)) | Err(refusal) => refusal,
            };
        mind.apply(world, speaker, |turn| {
            turn.reject(refusal, self.stream_seq);
            Ok(())
        })
        .1
    }
}
