//! What the broker forbids a client: finding an inbox that it may use, and naming a refusal at once.

use std::time::Duration;

use anyhow::Result;
use async_nats::ServerError;

use super::Link;
use super::connect::{INBOX, login, urls};
use crate::mind::refusal::{Code, Refusal};
use crate::settings::Nats;

/// How long the broker is given to refuse an inbox, if nobody answers sooner.
const PROBE_WAIT: Duration = Duration::from_secs(1);

/// Something that the broker's permissions forbid. It comes as news of its own, and no call fails by it.
#[derive(Clone)]
pub struct Denial {
    pub verb: &'static str,
    pub subject: String,
}

impl Denial {
    pub fn read(error: &ServerError) -> Option<Self> {
        let ServerError::Other(text) = error else { return None };
        let (act, rest) = text.strip_prefix("Permissions Violation for ")?.split_once(" \"")?;
        let verb = if act.starts_with("Subscription") { "subscribe" } else { "publish" };
        Some(Self { verb, subject: rest.split('"').next()?.into() })
    }

    fn refusal(&self, more: &str) -> Refusal {
        let Self { verb, subject } = self;
        Code::Forbidden
            .because(format!("the broker does not let these credentials {verb} to {subject}{more}"))
    }
}

impl Link {
    /// Connects, and finds out whether replies can arrive before anything depends on one. A user who is
    /// refused the usual inbox gets `_INBOX_<user>`, as in `deploy/nats.conf`, unless the settings name one.
    pub async fn for_requests(settings: &Nats, name: &str) -> Result<Self> {
        let link = Self::connect(settings, name).await?.probed().await;
        // A token is a secret, and stays out of subjects.
        let user = login(settings, &urls(settings)?).filter(|(_, password)| password.is_some());
        let own = user.map(|(user, _)| format!("{INBOX}_{user}"));
        let inbox_prefix = own.filter(|it| settings.inbox_prefix.is_none() && settings.is_inbox_prefix(it));
        if link.deaf.borrow().is_none() || inbox_prefix.is_none() {
            return Ok(link);
        }
        Ok(Self::connect(&Nats { inbox_prefix, ..settings.clone() }, name).await?.probed().await)
    }

    /// The client subscribes to its inbox with its first request, so this makes one that does nothing.
    /// Whatever comes of it comes after the broker's word on the subscription.
    async fn probed(self) -> Self {
        if self.client.server_info().auth_required {
            let subject = self.subjects.of("query", "ping");
            let probe = self.answered(&subject, self.client.request(subject.clone(), "".into()));
            _ = tokio::time::timeout(PROBE_WAIT, probe).await;
        }
        self
    }

    /// Does `work`, unless the broker forbids a subject that begins with `start` meanwhile.
    pub async fn permitted<T>(&self, start: &str, work: impl Future<Output = T>) -> Result<T, Refusal> {
        let mut denials = self.denials.subscribe();
        let denied = async {
            loop {
                match denials.recv().await {
                    Ok(denial) if denial.subject.starts_with(start) => return denial.refusal(""),
                    _ => {}
                }
            }
        };
        tokio::select! {
            done = work => Ok(done),
            refusal = denied => Err(refusal),
        }
    }

    /// The same for `work` that needs replies. It is not begun if they are known to be forbidden.
    pub async fn answered<T>(&self, start: &str, work: impl Future<Output = T>) -> Result<T, Refusal> {
        const REMEDY: &str = "pass an --inbox-prefix that they may use";
        let mut deaf = self.deaf.clone();
        if let Some(denial) = &*deaf.borrow() {
            return Err(denial.refusal(&format!(" for replies, so nothing was sent: {REMEDY}")));
        }
        let deafened = async { deaf.wait_for(Option::is_some).await.ok()?.clone() };
        tokio::select! {
            done = self.permitted(start, work) => done,
            Some(denial) = deafened => {
                Err(denial.refusal(&format!(" for replies, though the request may have taken effect: {REMEDY}")))
            }
        }
    }
}
