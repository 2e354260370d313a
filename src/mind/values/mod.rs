//! Values and ethics: what may be pursued, what needs the user's consent, and why.
//!
//! A [`Matter`](item::Matter) is read into an [`Item`](item::Item), the rules of four layers fire on
//! that, and the user's consents turn what fired into an [`Evaluation`]. `gate` does this for every
//! goal, whenever the goal or the rules change.

pub mod amendment;
pub mod audit;
pub mod conditions;
pub mod consent;
mod ephemeral;
pub mod evaluate;
pub mod gate;
pub mod item;
pub mod judge;
pub mod lexicon;
mod money;
pub mod policy;
pub mod profile;
pub mod rule;
pub mod rulebook;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::amendment::Amendment;
use self::consent::{Consent, ConsentScope};
pub(super) use self::ephemeral::gather_texts;
use self::profile::Profile;
use self::rule::{Rule, Storage};
use super::Turn;
use super::labels::Labels;
use super::rare::blank;
use super::reading::vocabulary;
use super::refusal::{Code, Refusal, Result};
use super::terms::{Id, sparse};

vocabulary! {
    /// From the mildest to the strictest.
    #[derive(Default)]
    pub enum Decision {
        #[default]
        Allow = "allow",
        AllowWithWarning = "allow_with_warning" | "warn",
        NeedsConsent = "needs_consent" | "needs_explicit_consent",
        Block = "block",
    }
}

impl Decision {
    /// Whether it keeps a goal from being pursued.
    pub fn holds(self) -> bool {
        self >= Self::NeedsConsent
    }
}

sparse! {
    /// What the policy says of a goal, a plan or another target.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct Evaluation {
        pub decision: Decision,
        /// The id of every rule that fired, strictest first.
        pub reason_codes: Vec<Id>,
        ..
        /// With `needs_consent`: what to pass to `consent.record`.
        pub consent_scope: Option<ConsentScope>,
        /// Fit to show the user.
        pub user_message: Option<String>,
        /// Something safer to be curious about instead.
        pub redirection: Option<String>,
        /// How a fact that may not be stored as such may be kept meanwhile.
        pub allowed_as: Vec<Storage>,
        /// Those of its life areas that are sensitive for this user.
        pub sensitive_areas: Labels,
    }
}
blank!(Evaluation);

impl Evaluation {
    pub fn reason(&self) -> String {
        let codes: Vec<&str> = self.reason_codes.iter().map(|code| &**code).collect();
        let plain = match self.decision {
            Decision::Allow => "Policy allows this.",
            Decision::AllowWithWarning => "Policy warns of this.",
            Decision::NeedsConsent => "This needs the user's consent.",
            Decision::Block => "Policy forbids this.",
        };
        format!("{} ({})", self.user_message.as_deref().unwrap_or(plain), codes.join(", "))
    }

    pub fn refusal(&self, code: Code) -> Refusal {
        Refusal { policy: Some(Box::new(self.clone())), ..code.because(self.reason()) }
    }

    /// Refuses what is blocked or lacks consent.
    pub fn must_allow(&self) -> Result<()> {
        match self.decision {
            Decision::Block => Err(self.refusal(Code::BlockedByPolicy)),
            Decision::NeedsConsent => Err(self.refusal(Code::NeedsConsent)),
            Decision::Allow | Decision::AllowWithWarning => Ok(()),
        }
    }

    pub fn must_not_block(&self) -> Result<()> {
        if self.decision == Decision::Block { self.must_allow() } else { Ok(()) }
    }
}

sparse! {
    /// One user's layers of the policy.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Values {
        ..
        pub profile: Profile,
        pub rules: BTreeMap<Id, Rule>,
        pub amendments: BTreeMap<Id, Amendment>,
        /// Oldest first. Of those that cover a need, the newest counts.
        pub consents: Vec<Consent>,
        /// The kinds of fact, and the additions to goals, that the user has been asked about.
        pub asked: Vec<Evaluation>,
    }
}
blank!(Values);

impl Values {
    /// Roughly the bytes of memory that it takes.
    pub fn weight(&self) -> usize {
        (self.rules.len() + 2 * self.amendments.len()) * 2048
            + (self.consents.len() + self.profile.people.len()) * 256
    }
}

impl Turn<'_> {
    /// Changes the user's values, and judges every open goal by them.
    fn revalue(&mut self, change: impl FnOnce(&mut Values)) {
        change(self.mind.state.parts.values.edit());
        self.regate();
    }
}
