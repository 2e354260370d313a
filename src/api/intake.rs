//! From a message in the percept stream to work that the engine can do.

use bytes::Bytes;

use super::envelope::Cause;
use super::request::same_user;
use crate::mind::percept::Percept;
use crate::mind::refusal::{Code, Refusal, Result, quoted};
use crate::mind::rules::Rules;
use crate::mind::terms::{Actor, Id, UserId};
use crate::mind::title::Title;
use crate::mind::{Lens, Mind, Outcome, Speaker, World};

pub struct Arrival {
    pub user: UserId,
    pub cause: Cause,
    pub stream_seq: u64,
    message: Bytes,
    percept: Result<Percept>,
}

impl Arrival {
    /// Whose percept it is, by the end of its subject.
    pub fn user_of(address: &str) -> UserId {
        address.split('.').next().and_then(UserId::new).unwrap_or_else(UserId::nobody)
    }

    /// `address` is the end of the subject: `<user>` or `<user>.<source>`.
    pub fn read(
        address: &str,
        message: Bytes,
        traceparent: Option<&str>,
        stream_seq: u64,
        rules: &Rules,
    ) -> Self {
        let (body, limits) = (&message[..], &rules.limits);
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
                None if percept.is_user_intent() && !rules.values.believes(source) => Err(Code::Forbidden
                    .at(
                        "source_component",
                        "a user's intent must come on the subject of one of policy.user_intent_sources",
                    )),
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
        Self { user: Self::user_of(address), cause, stream_seq, message, percept }
    }

    /// Of the first goal that it names.
    pub fn title(&self) -> Option<&Title> {
        self.percept.as_ref().ok()?.title()
    }

    /// Lets the percept take effect, or says why it cannot. Also returns a word for what it did.
    pub fn take_effect(self, mind: &mut Mind, world: World<'_>) -> (&'static str, Outcome) {
        if mind.state().head.erased_through.is_some_and(|through| world.stamp <= through) {
            return ("erased", Outcome::default());
        }
        let lens = Lens { state: mind.state(), rules: world.rules, now: world.now };
        let may_be_kept = lens.must_not_be_ephemeral(&self.message);
        let (ephemeral, speaker) = (may_be_kept.is_err(), Speaker::new(Actor::Arbiter, world.now));
        let perceive =
            |percept| mind.apply(world, speaker.clone(), |turn| turn.perceive(percept).map_err(unaudited));
        let refusal = match may_be_kept.and(self.percept).map(perceive) {
            Ok((Ok((effect, _)), outcome)) => return (effect.as_str(), outcome),
            Ok((Err(refusal), _)) | Err(refusal) => refusal,
        };
        let (_, outcome) = mind.apply(world, speaker, |turn| {
            turn.reject(refusal, self.stream_seq);
            Ok(())
        });
        ("rejected", Outcome { ephemeral, ..outcome })
    }
}

/// The outcome of a refused percept is not kept, so it must hold no entry of the audit log.
fn unaudited(refusal: Refusal) -> Refusal {
    Refusal { policy: None, ..refusal }
}
