//! Answers requests from an engine.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_nats::Message;
use tokio::task::spawn_blocking;

use super::service::{Answer, Desk};
use super::shares::Share;
use super::{Link, traceparent};
use crate::api::admin::{Admin, BackedUp, Reloaded, Status};
use crate::api::{Call, Order, Reply, Request};
use crate::engine::Engine;
use crate::mind::refusal::{Code, Refusal};
use crate::mind::values::policy::Policy;
use crate::settings::Settings;
use crate::store::Chore;

/// How long the reply to an erasure waits for the streams to be clean. Clients give up after 2 s or more.
const ERASURE_WAIT: Duration = Duration::from_millis(1500);

pub struct EngineDesk {
    link: Link,
    engine: Engine,
    settings: Arc<Settings>,
    /// The store's count of percepts that `admin.status` counts from.
    percepts_before: u64,
}

/// Reads the policy's files as they are now.
pub fn read_policy(settings: &Settings) -> Result<Arc<Policy>, Refusal> {
    settings.rules().map(|rules| rules.policy).map_err(|error| {
        tracing::error!("the policy stays as it was: {error:#}");
        Code::Invalid.because(format!("the policy stays as it was: {error:#}"))
    })
}

pub fn reload(engine: &Engine, settings: &Settings) -> Result<Reloaded, Refusal> {
    let policy = read_policy(settings)?;
    let reloaded @ Reloaded { changed, rails, defaults } =
        Reloaded::new(&policy, engine.set_policy(policy.clone()));
    tracing::info!(changed, rails, defaults, "read the policy");
    Ok(reloaded)
}

/// Has `write` make a backup at the path that it is given. One is made at a time.
pub async fn back_up<F: Future<Output = Result<()>>>(
    settings: &Settings,
    write: impl FnOnce(PathBuf) -> F,
) -> Result<Reply> {
    static UNDER_WAY: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _only = UNDER_WAY.try_lock().map_err(|_| Code::Conflict.because("another backup is under way"))?;
    let name = crate::store::dated_name("intentd");
    let path = std::path::absolute(settings.store.backup_dir()?.join(name))?;
    write(path.clone()).await?;
    tracing::info!(path = %path.display(), "made a backup");
    Ok(Reply::new(
        Ok(BackedUp { bytes: path.metadata()?.len(), path, node: settings.cluster.node.clone() }),
        None,
    ))
}

impl Desk for EngineDesk {
    async fn take(self: &Arc<Self>, request: Request<'_>, message: &Message, share: &Arc<Share>) -> Answer {
        let (room, parent) = (self.link.room(), traceparent(message.headers.as_ref()));
        match request.read(&message.payload, parent, &self.settings.limits) {
            Ok(Call::Ask(user, question)) => match self.engine.answer_quickly(&user, question, room) {
                Ok(reply) => Answer::Now(reply),
                Err(question) => self.read(share, move |engine| engine.answer(&user, question, room)),
            },
            Ok(Call::Order(order)) => self.order(order).await.unwrap_or_else(|error| Answer::Now(Err(error))),
            Ok(Call::Admin(admin)) => Answer::Later(Box::pin(self.clone().admin(admin))),
            Err(refusal) => self.read(share, move |engine| {
                let head = request.user.map(|user| engine.head(&user)).transpose()?;
                Ok(Reply::refuse(refusal, head.as_ref()))
            }),
        }
    }
}

impl EngineDesk {
    pub fn new(link: Link, engine: Engine, settings: Arc<Settings>, percepts_before: u64) -> Self {
        Self { link, engine, settings, percepts_before }
    }

    fn read(
        &self,
        share: &Arc<Share>,
        read: impl FnOnce(Engine) -> Result<Reply> + Send + 'static,
    ) -> Answer {
        let (share, engine) = (share.clone(), self.engine.clone());
        Answer::Later(Box::pin(async move {
            let _turn = share.turn().await?;
            spawn_blocking(|| read(engine)).await?
        }))
    }

    async fn admin(self: Arc<Self>, admin: Admin) -> Result<Reply> {
        let (engine, room) = (self.engine.clone(), self.link.room());
        match admin {
            Admin::Status(_) => self.status().await,
            Admin::Cluster(_) => Err(Code::Conflict
                .because("this daemon runs alone: a cluster's nodes are started with --node")
                .into()),
            Admin::Users(request) => spawn_blocking(move || engine.users(&request, room)).await?,
            Admin::Reload(_) => Ok(Reply::new(reload(&engine, &self.settings), None)),
            Admin::Backup(_) => {
                let write =
                    |path: PathBuf| async { spawn_blocking(move || engine.back_up(&path).map(drop)).await? };
                back_up(&self.settings, write).await
            }
            Admin::Rejected(request) => self.link.list_rejected(request).await,
            Admin::Resend(request) => self.link.resend(request).await,
        }
    }

    async fn order(&self, mut order: Order) -> Result<Answer> {
        if self.engine.outbox().is_jammed() {
            let problem = "the event stream is not taking events: see the daemon's log, and try again later";
            return Err(Code::Unavailable.because(problem).into());
        }
        // Waiting here keeps the erasure in its place among the client's commands.
        if let Some(through) = &mut order.erases_through {
            *through = self.link.last("percept").await?.nanos;
        }
        let (engine, erases) = (self.engine.clone(), order.erases_through.is_some());
        let reply = engine.order(order);
        Ok(Answer::Later(Box::pin(async move {
            let reply = reply.await.context("the daemon is stopping")?;
            if erases {
                let end = engine.position().chores[Chore::ERASURES].end;
                let done = engine.when_chores(Chore::ERASURES, |waiting| waiting.start >= end);
                _ = tokio::time::timeout(ERASURE_WAIT, done).await;
            }
            Ok(reply)
        })))
    }

    async fn status(&self) -> Result<Reply> {
        // In this order, no lag and no pending event together mean that all is published.
        let last = self.link.last("percept").await;
        let last =
            last.map_err(|error| Code::Unavailable.because(format!("the broker does not answer: {error}")))?;
        let position = self.engine.position();
        let status = Status {
            ready: true,
            version: env!("CARGO_PKG_VERSION").into(),
            epoch: position.epoch.number,
            percepts_processed: position.percepts - self.percepts_before,
            percept_lag: last.seq.saturating_sub(position.cursor.seq),
            outbox_pending: self.engine.outbox().pending(),
            deletions_pending: position.deletions_pending(),
            minds_in_memory: self.engine.minds_in_memory() as u64,
            partitions: None,
        };
        Ok(Reply::new(Ok(status), None))
    }
}
