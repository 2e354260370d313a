//! Answers queries, commands and admin requests.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_nats::{HeaderMap, Message, Subject, Subscriber};
use futures_util::StreamExt;
use futures_util::stream::SelectAll;
use tokio::sync::Semaphore;

use super::discovery::{Discovery, QUEUE_GROUP};
use super::{Fatal, Link, traceparent};
use crate::api::admin::{Reloaded, Status};
use crate::api::{Call, Reply, Request};
use crate::engine::Engine;
use crate::mind::refusal::{Code, Refusal};
use crate::mind::terms::UserId;
use crate::settings::Settings;
use crate::store::Chore;

/// Past this many requests in progress, more get `unavailable`. A large one counts as several.
const MOST_IN_PROGRESS: u32 = 16_384;
const BYTES_PER_REQUEST: usize = 4096;

/// What a reply needs besides its lists.
const REPLY_OVERHEAD: usize = 4096;

/// How long the reply to an erasure waits for the streams to be clean. Clients give up after 2 s or more.
const ERASURE_WAIT: Duration = Duration::from_millis(1500);

pub struct Service {
    requests: SelectAll<Subscriber>,
    responder: Arc<Responder>,
}

struct Responder {
    link: Link,
    engine: Engine,
    settings: Settings,
    discovery: Discovery,
    in_progress: Arc<Semaphore>,
}

/// Where a reply goes, and what it counts towards.
struct Ticket {
    reply_to: Option<Subject>,
    operation: Option<usize>,
    arrived: Instant,
}

/// Two daemons with one prefix would each take a share of the requests and all of the percepts.
pub async fn check_alone(link: &Link) -> Result<()> {
    let request = async_nats::Request::new().timeout(Some(Duration::from_millis(500)));
    match link.client.send_request(link.subjects.of("admin", "status"), request).await {
        Ok(_) => {
            let problem = "another intentd is already serving this prefix on this broker: stop it, or give this one its own nats.prefix";
            Err(Fatal(problem.into()).into())
        }
        Err(_) => Ok(()),
    }
}

/// Reads the policy's files again. If they are wrong, the policy stays as it was.
pub fn reload(engine: &Engine, settings: &Settings) -> Result<Reloaded, Refusal> {
    let policy = settings.rules().map(|rules| rules.policy).map_err(|error| {
        tracing::error!("the policy stays as it was: {error:#}");
        Code::Invalid.because(format!("the policy stays as it was: {error:#}"))
    })?;
    let (rails, defaults, changed) = (policy.rails.len(), policy.defaults.len(), engine.set_policy(policy));
    tracing::info!(changed, rails, defaults, "read the policy");
    Ok(Reloaded { changed, rails, defaults })
}

impl Service {
    pub async fn subscribe(link: Link, engine: Engine, settings: Settings) -> Result<Self> {
        let discovery = Discovery::new(link.subjects.clone());
        let mut requests = SelectAll::new();
        for subject in discovery.subjects() {
            requests.push(link.client.subscribe(subject).await?);
        }
        // Admin comes last: once it answers, all the rest does.
        for kind in ["query", "command", "admin"] {
            requests
                .push(link.client.queue_subscribe(link.subjects.of(kind, ">"), QUEUE_GROUP.into()).await?);
        }
        link.client.flush().await?;
        let in_progress = Arc::new(Semaphore::new(MOST_IN_PROGRESS as usize));
        Ok(Self {
            requests,
            responder: Arc::new(Responder { link, engine, settings, discovery, in_progress }),
        })
    }

    pub async fn run(&mut self) {
        while let Some(message) = self.requests.next().await {
            self.responder.handle(message).await;
        }
    }

    /// Takes no more requests, and answers those that have arrived.
    pub async fn finish(mut self) -> Result<()> {
        for subscriber in self.requests.iter_mut() {
            subscriber.drain().await?;
        }
        self.run().await;
        _ = self.responder.in_progress.acquire_many(MOST_IN_PROGRESS).await?;
        Ok(self.responder.link.client.flush().await?)
    }
}

impl Responder {
    async fn handle(self: &Arc<Self>, message: Message) {
        let is_inbox = |subject: &Subject| self.link.subjects.is_inbox(subject);
        let mut ticket =
            Ticket { reply_to: message.reply.filter(is_inbox), operation: None, arrived: Instant::now() };
        let Some((kind, rest)) = self.link.subjects.split(&message.subject) else {
            return self.send(ticket, Ok(self.discovery.answer(&message.subject))).await;
        };
        // The broker's own empty answers can be steered to any subject too, and must not count as `{}`.
        if message.payload.is_empty() && ticket.reply_to.is_none() {
            return;
        }
        let request = Request::new(kind, rest);
        ticket.operation = request.operation;
        let room = self.link.client.max_payload().saturating_sub(REPLY_OVERHEAD);
        let limits = &self.settings.limits;
        let call = match request.read(&message.payload, traceparent(message.headers.as_ref()), limits) {
            Ok(Call::Ask(user, question)) => match self.engine.answer_quickly(&user, question, room) {
                Ok(reply) => return self.send(ticket, reply).await,
                Err(question) => Ok(Call::Ask(user, question)),
            },
            // Waiting here keeps the erasure in its place among the client's commands.
            Ok(Call::Order(mut order)) if order.erases_through.is_some() => {
                match self.link.last_percept().await {
                    Ok(last) => {
                        order.erases_through = Some(last.nanos);
                        Ok(Call::Order(order))
                    }
                    Err(error) => return self.send(ticket, Err(error)).await,
                }
            }
            other => other,
        };
        let weight = 1 + (message.payload.len() / BYTES_PER_REQUEST) as u32;
        let Ok(permit) = self.in_progress.clone().try_acquire_many_owned(weight) else {
            let busy = Code::Unavailable.because("too many requests are in progress: try again shortly");
            return self.send(ticket, Ok(Reply::refuse(busy, None))).await;
        };
        let reply = self.begin(call, request.user, room);
        let this = self.clone();
        tokio::spawn(async move {
            this.send(ticket, reply.await).await;
            drop(permit);
        });
    }

    /// A command is queued before this returns, so one client's commands keep their order.
    fn begin(
        self: &Arc<Self>,
        call: Result<Call, Refusal>,
        user: Option<UserId>,
        room: usize,
    ) -> futures_util::future::BoxFuture<'static, Result<Reply>> {
        let (this, engine) = (self.clone(), self.engine.clone());
        let read: Box<dyn FnOnce() -> Result<Reply> + Send> = match call {
            Ok(Call::Order(order)) => {
                let (erases, reply) = (order.erases_through.is_some(), engine.order(order));
                return Box::pin(async move {
                    let reply = reply.await.context("the daemon is stopping")?;
                    if erases {
                        let end = engine.position().chores[Chore::ERASURES].end;
                        let done = engine.when_chores(Chore::ERASURES, |waiting| waiting.start >= end);
                        _ = tokio::time::timeout(ERASURE_WAIT, done).await;
                    }
                    Ok(reply)
                });
            }
            Ok(Call::Status(_)) => return Box::pin(async move { this.status().await }),
            Ok(Call::Ask(user, question)) => Box::new(move || engine.answer(&user, question, room)),
            Ok(Call::Users(request)) => Box::new(move || engine.users(&request, room)),
            Ok(Call::Reload(_)) => Box::new(move || Ok(Reply::new(reload(&engine, &this.settings), None))),
            Err(refusal) => Box::new(move || {
                let head = user.map(|user| engine.head(&user)).transpose()?;
                Ok(Reply::refuse(refusal, head.as_ref()))
            }),
        };
        Box::pin(async { tokio::task::spawn_blocking(read).await? })
    }

    async fn status(&self) -> Result<Reply> {
        // In this order, no lag and no pending event together mean that all is published.
        let last = self.link.last_percept().await?;
        let position = self.engine.position();
        let status = Status {
            ready: true,
            version: env!("CARGO_PKG_VERSION"),
            epoch: position.epoch.number,
            percepts_processed: position.percepts_processed,
            percept_lag: last.seq.saturating_sub(position.cursor.seq),
            outbox_pending: self.engine.outbox().pending(),
            deletions_pending: position.deletions_pending(),
            minds_in_memory: self.engine.minds_in_memory(),
        };
        Ok(Reply::new(Ok(status), None))
    }

    async fn send(&self, ticket: Ticket, reply: Result<Reply>) {
        let mut reply = reply.unwrap_or_else(|error| {
            tracing::error!("cannot answer a request: {error:#}");
            Reply::refuse(Code::Unavailable.because(error.to_string()), None)
        });
        let client = &self.link.client;
        if reply.body.len() > client.max_payload() {
            reply =
                Reply::refuse(Code::Limit.because("the reply is larger than the broker's max_payload"), None);
        }
        if let Some(operation) = ticket.operation {
            self.discovery.count(operation, &reply, ticket.arrived.elapsed());
        }
        let Some(reply_to) = ticket.reply_to else { return };
        let sent = match reply.refusal {
            None => client.publish(reply_to, reply.body.into()).await,
            Some(refusal) => {
                let mut headers = HeaderMap::new();
                headers.insert("Nats-Service-Error", refusal.message.replace(char::is_control, " "));
                headers.insert("Nats-Service-Error-Code", refusal.code.number().to_string());
                client.publish_with_headers(reply_to, headers, reply.body.into()).await
            }
        };
        if let Err(error) = sent {
            tracing::warn!("cannot send a reply: {error}");
        }
    }
}
