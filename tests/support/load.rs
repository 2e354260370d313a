//! Users who keep sending percepts and commands to real processes, and try again until each is taken.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::ledger::Ledger;
use super::{Api, eventually};

/// How long a client waits before it sends again.
const TIMEOUT: Duration = Duration::from_secs(1);

pub struct Load {
    api: Api,
    users: Vec<JoinHandle<Ledger>>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    taken: AtomicU64,
    stop: AtomicBool,
}

impl Load {
    /// The users are `u0`, `u1` and so on.
    pub fn start(api: &Api, users: u64) -> Self {
        let shared = Arc::<Shared>::default();
        let user = |n| tokio::spawn(live(api.clone(), Ledger::new(format!("u{n}"), n), shared.clone()));
        Self { api: api.clone(), users: (0..users).map(user).collect(), shared }
    }

    /// Waits until this many more inputs are taken, and some daemon has answered.
    pub async fn advance(&self, inputs: u64) {
        self.api.ready().await;
        let goal = self.shared.taken.load(Relaxed) + inputs;
        eventually("the load to be taken", async || (self.shared.taken.load(Relaxed) >= goal).then_some(()))
            .await;
    }

    pub async fn stop(self) -> Vec<Ledger> {
        self.shared.stop.store(true, Relaxed);
        eventually("the last inputs to be taken", async || {
            self.users.iter().all(JoinHandle::is_finished).then_some(())
        })
        .await;
        futures_util::future::try_join_all(self.users).await.unwrap()
    }

    /// Stops, and checks the store and the event stream. Returns how many inputs there were.
    pub async fn check(self) -> u64 {
        let (api, shared) = (self.api.clone(), self.shared.clone());
        let (mut ledgers, mut lists) = (self.stop().await, Vec::new());
        api.settled().await;
        for ledger in &ledgers {
            let (subject, mut pages) =
                (format!("intent.query.{}.goal.list", ledger.user), Vec::<Value>::new());
            while pages.last().is_none_or(|page| !page["next_cursor"].is_null()) {
                let cursor = pages.last().map(|page| &page["next_cursor"]);
                pages.push(insist(&api, &subject, &json!({"state": "all", "cursor": cursor})).await);
            }
            lists.push(pages);
        }
        let stream = api.events().await;
        ledgers.iter_mut().zip(lists).for_each(|(ledger, pages)| ledger.check(&pages, &stream));
        shared.taken.load(Relaxed)
    }
}

async fn live(api: Api, mut ledger: Ledger, shared: Arc<Shared>) -> Ledger {
    let (user, mut random) = (ledger.user.clone(), fastrand::Rng::with_seed(ledger.user.len() as u64));
    while !shared.stop.load(Relaxed) {
        match random.u8(..10) {
            0 => {
                let (name, body) = ledger.command(intentd::time::Timestamp::now().millis());
                ledger.answered(
                    &body,
                    insist(&api, &format!("intent.command.{user}.user.{name}"), &body).await,
                );
            }
            1 => ledger
                .queried(&insist(&api, &format!("intent.query.{user}.intention.list"), &json!({})).await),
            _ => {
                let percept = ledger.percept();
                while insist(&api, &format!("intent.percept.{user}"), &percept).await["error"].is_object() {}
                ledger.accepted(&percept);
            }
        }
        shared.taken.fetch_add(1, Relaxed);
    }
    ledger
}

/// Asks until there is an answer other than `unavailable`.
pub async fn insist(api: &Api, subject: &str, body: &Value) -> Value {
    loop {
        let request = async_nats::Request::new().payload(body.to_string().into()).timeout(Some(TIMEOUT));
        let reply = api.nats.send_request(subject.to_owned(), request).await.ok();
        let reply = reply.map(|reply| serde_json::from_slice::<Value>(&reply.payload).unwrap());
        match reply.filter(|reply| reply["error"]["code"] != "unavailable") {
            Some(reply) => return reply,
            None => tokio::time::sleep(Duration::from_millis(20)).await,
        }
    }
}

/// What the percepts of a [`Load`] have made of each user's goals.
pub async fn wishes(api: &Api, users: usize) -> Vec<Value> {
    let mut wishes = Vec::new();
    for user in 0..users {
        let subject = format!("intent.query.u{user}.goal.list");
        let goals = api.all(&subject, "goals", json!({"state": "all", "text": "wish"})).await;
        let gist = |it: &Value| {
            json!([user, it["title"], it["state"] == "completed", it["activity_stats"]["times_reinforced"]])
        };
        wishes.extend(goals.iter().map(gist));
    }
    assert!(wishes.len() >= users);
    wishes
}
