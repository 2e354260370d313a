//! Takes requests off the bus, has a [`Desk`] answer them, and sends the replies.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_nats::{HeaderMap, Message, Subject, Subscriber};
use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::SelectAll;

use super::Link;
use super::discovery::{Discovery, QUEUE_GROUP};
use super::shares::{Share, Shares};
use crate::api::{Reply, Request};
use crate::mind::refusal::{Code, Refusal};

pub trait Desk: Send + Sync + 'static {
    /// The next request waits for this, so whatever it queues keeps its order.
    fn take(
        self: &Arc<Self>,
        request: Request<'_>,
        message: &Message,
        share: &Arc<Share>,
    ) -> impl Future<Output = Answer> + Send;
}

/// An `Err` that holds a [`Refusal`] is an ordinary reply. Any other is logged, and gives `unavailable`.
pub enum Answer {
    Now(Result<Reply>),
    Later(BoxFuture<'static, Result<Reply>>),
}

pub struct Service<D> {
    requests: SelectAll<Subscriber>,
    desk: Arc<D>,
    shares: Arc<Shares>,
    responder: Arc<Responder>,
}

struct Responder {
    link: Link,
    /// A partition has none: its requests are counted where they first arrive.
    discovery: Option<Discovery>,
}

/// Where a reply goes, and what it counts towards.
struct Ticket {
    reply_to: Option<Subject>,
    operation: Option<usize>,
    arrived: Instant,
}

/// The status of whichever daemon is serving this prefix already.
pub async fn rival(link: &Link) -> Option<serde_json::Value> {
    let request = async_nats::Request::new().timeout(Some(Duration::from_millis(500)));
    let reply = link.client.send_request(link.subjects.of("admin", "status"), request).await.ok()?;
    Some(serde_json::from_slice(&reply.payload).unwrap_or_default())
}

impl<D: Desk> Service<D> {
    pub async fn subscribe(link: Link, desk: D) -> Result<Self> {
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
        Self::new(link, desk, requests, Some(discovery)).await
    }

    /// Takes the requests that the nodes of a cluster pass on to one partition.
    pub async fn subscribe_to_partition(link: Link, desk: D, partition: usize) -> Result<Self> {
        let requests =
            link.client.subscribe(link.subjects.of("partition", &format!("{partition}.>"))).await?;
        Self::new(link, desk, SelectAll::from_iter([requests]), None).await
    }

    async fn new(
        link: Link,
        desk: D,
        requests: SelectAll<Subscriber>,
        discovery: Option<Discovery>,
    ) -> Result<Self> {
        link.client.flush().await?;
        let responder = Arc::new(Responder { link, discovery });
        Ok(Self { requests, desk: desk.into(), shares: Shares::new(), responder })
    }

    pub async fn run(&mut self) {
        while let Some(message) = self.requests.next().await {
            self.handle(message).await;
        }
    }

    /// Takes no more requests, and answers those that have arrived.
    pub async fn finish(mut self) -> Result<()> {
        for subscriber in self.requests.iter_mut() {
            subscriber.drain().await?;
        }
        self.run().await;
        self.shares.all_returned().await;
        Ok(self.responder.link.client.flush().await?)
    }

    async fn handle(&mut self, mut message: Message) {
        let (responder, subjects) = (&self.responder, &self.responder.link.subjects);
        let reply_to = message.reply.take().filter(|subject| subjects.is_inbox(subject));
        let mut ticket = Ticket { reply_to, operation: None, arrived: Instant::now() };
        let (kind, rest) = match (subjects.split(&message.subject), &responder.discovery) {
            (Some(address), Some(_)) => address,
            (None, Some(discovery)) => {
                return responder.send(ticket, Ok(discovery.answer(&message.subject))).await;
            }
            (address, None) => {
                address.and_then(|(_, rest)| rest.split_once('.')?.1.split_once('.')).unwrap_or_default()
            }
        };
        // The broker's own empty answers can be steered to any subject too, and must not count as `{}`.
        if message.payload.is_empty() && ticket.reply_to.is_none() {
            return;
        }
        let request = Request::new(kind, rest);
        ticket.operation = request.operation;
        let share = match self.shares.take(request.user.clone(), message.payload.len()) {
            Ok(share) => Arc::new(share),
            Err(busy) => return responder.send(ticket, Err(busy.into())).await,
        };
        match self.desk.take(request, &message, &share).await {
            Answer::Now(reply) => responder.send(ticket, reply).await,
            Answer::Later(reply) => {
                let responder = responder.clone();
                tokio::spawn(async move {
                    responder.send(ticket, reply.await).await;
                    drop(share);
                });
            }
        }
    }
}

impl Responder {
    async fn send(&self, ticket: Ticket, reply: Result<Reply>) {
        let mut reply = reply.unwrap_or_else(|error| {
            let refusal = error.downcast::<Refusal>().unwrap_or_else(|error| {
                tracing::error!("cannot answer a request: {error:#}");
                Code::Unavailable.because(format!("{error:#}"))
            });
            Reply::refuse(refusal, None)
        });
        let client = &self.link.client;
        if reply.body.len() > client.max_payload() {
            reply =
                Reply::refuse(Code::Limit.because("the reply is larger than the broker's max_payload"), None);
        }
        if let (Some(discovery), Some(operation)) = (&self.discovery, ticket.operation) {
            discovery.count(operation, &reply, ticket.arrived.elapsed());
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
