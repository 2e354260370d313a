//! Takes any request on any node, and passes it to the partition that it is about.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use async_nats::{HeaderMap, Message, RequestErrorKind};
use bytes::Bytes;
use futures_util::future::{join_all, try_join_all};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::commons::Commons;
use super::policy;
use crate::api::admin::{Admin, Cluster, ListUsers, NodeStatus, PartitionStatus, Status, User, Users};
use crate::api::{Call, Kind, OPERATIONS, Reply, Request};
use crate::bus::Link;
use crate::bus::desk::back_up;
use crate::bus::service::{Answer, Desk};
use crate::bus::shares::Share;
use crate::mind::page::Page;
use crate::mind::refusal::{Code, Refusal};
use crate::mind::terms::UserId;
use crate::store::partition_of;

/// How long a request waits for its partition to have a holder, and then for the holder's reply.
const HANDOVER_WAIT: Duration = Duration::from_millis(1500);
const REPLY_WAIT: Duration = Duration::from_millis(2500);
const POLL: Duration = Duration::from_millis(25);

#[derive(Clone)]
pub struct Gateway {
    pub link: Link,
    pub commons: Arc<Commons>,
    pub partitions: usize,
}

impl Desk for Gateway {
    async fn take(self: &Arc<Self>, request: Request<'_>, message: &Message, _: &Arc<Share>) -> Answer {
        let this = self.clone();
        if request.operation.is_some_and(|at| matches!(OPERATIONS[at].kind, Kind::Admin(_))) {
            match request.read(&message.payload, None, &self.commons.settings.limits) {
                Ok(Call::Admin(admin)) => {
                    return Answer::Later(Box::pin(async move { this.admin(admin).await }));
                }
                Err(refusal) => return Answer::Now(Err(refusal.into())),
                Ok(_) => {}
            }
        }
        let partition = partition_of(&request.user.unwrap_or_else(UserId::nobody), self.partitions);
        let Message { subject, headers, payload, .. } = message.clone();
        Answer::Later(Box::pin(async move {
            let (kind, rest) = this.link.subjects.split(&subject).unwrap_or_default();
            this.forward(partition, &format!("{kind}.{rest}"), headers, payload, HANDOVER_WAIT).await
        }))
    }
}

impl Gateway {
    /// A request is sent again only if nobody got it, so none is carried out twice.
    async fn forward(
        &self,
        partition: usize,
        address: &str,
        headers: Option<HeaderMap>,
        body: Bytes,
        patience: Duration,
    ) -> Result<Reply> {
        #[derive(Deserialize)]
        struct Failure {
            error: Refusal,
        }
        let (subject, start) =
            (self.link.subjects.of("partition", &format!("{partition}.{address}")), Instant::now());
        let reply = loop {
            let mut request = async_nats::Request::new().payload(body.clone()).timeout(Some(REPLY_WAIT));
            request = headers.iter().fold(request, |request, headers| request.headers(headers.clone()));
            match self.link.client.send_request(subject.clone(), request).await.map_err(|error| error.kind())
            {
                Ok(reply) => break reply,
                Err(RequestErrorKind::NoResponders) if start.elapsed() < patience => {
                    tokio::time::sleep(POLL).await
                }
                Err(kind) => {
                    let problem = match kind {
                        RequestErrorKind::NoResponders => "has no node at the moment: try again shortly",
                        _ => {
                            "gave no answer, and may have carried out a command: try again with its request_id"
                        }
                    };
                    return Err(Code::Unavailable.because(format!("partition {partition} {problem}")).into());
                }
            }
        };
        let failure = reply.headers.map(|_| serde_json::from_slice::<Failure>(&reply.payload)).transpose()?;
        Ok(Reply { body: String::from_utf8(reply.payload.into())?, refusal: failure.map(|it| it.error) })
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        partition: usize,
        verb: &str,
        body: Bytes,
        patience: Duration,
    ) -> Result<T> {
        let reply = self.forward(partition, &format!("admin.{verb}"), None, body, patience).await?;
        reply.refusal.map_or_else(|| Ok(serde_json::from_str(&reply.body)?), |refusal| Err(refusal.into()))
    }

    /// `None` for a partition that is not being served.
    async fn statuses(&self) -> Vec<Option<Status>> {
        let ask = async |at| self.ask(at, "status", Bytes::new(), Duration::ZERO).await.ok();
        join_all((0..self.partitions).map(ask)).await
    }

    pub async fn status(&self) -> Status {
        let statuses = self.statuses().await;
        let each = |part: fn(&Status) -> u64| statuses.iter().flatten().map(part);
        Status {
            ready: statuses.iter().all(Option::is_some),
            version: env!("CARGO_PKG_VERSION").into(),
            epoch: each(|it| it.epoch).max().unwrap_or(0),
            percepts_processed: each(|it| it.percepts_processed).sum(),
            percept_lag: each(|it| it.percept_lag).max().unwrap_or(0),
            outbox_pending: each(|it| it.outbox_pending).sum(),
            deletions_pending: each(|it| it.deletions_pending).sum(),
            minds_in_memory: each(|it| it.minds_in_memory).sum(),
            partitions: Some(self.partitions),
        }
    }

    async fn admin(&self, admin: Admin) -> Result<Reply> {
        match admin {
            Admin::Status(_) => Ok(Reply::new(Ok(self.status().await), None)),
            Admin::Cluster(_) => Ok(Reply::new(Ok(self.cluster().await?), None)),
            Admin::Users(request) => self.users(request).await,
            Admin::Reload(_) => {
                policy::must_have_the_same_files(&self.link, &self.commons).await?;
                Ok(Reply::new(Ok(policy::reload(&self.commons).await?), None))
            }
            Admin::Backup(_) => back_up(&self.commons.settings, |path| self.commons.back_up(path)).await,
            Admin::Rejected(request) => self.link.list_rejected(request).await,
            Admin::Resend(request) => self.link.resend(request).await,
        }
    }

    async fn cluster(&self) -> Result<Cluster> {
        let (table, statuses) = (self.commons.table().await?, self.statuses().await);
        let node = |name: &String| NodeStatus {
            node: name.clone(),
            partitions: table.held_by(name).count(),
            publishes: table.lead.as_ref() == Some(name),
        };
        let partition = |(partition, status): (usize, Option<Status>)| PartitionStatus {
            partition,
            node: table.partitions[partition].holder.clone(),
            serving: status.is_some(),
            percepts_processed: status.as_ref().map(|it| it.percepts_processed),
            percept_lag: status.as_ref().map(|it| it.percept_lag),
            outbox_pending: status.as_ref().map(|it| it.outbox_pending),
        };
        let partitions = statuses.into_iter().enumerate().map(partition).collect();
        Ok(Cluster { members: table.nodes.keys().map(node).collect(), partitions })
    }

    /// Merges the partitions' pages, as far as every one of them reaches.
    async fn users(&self, request: ListUsers) -> Result<Reply> {
        #[derive(Deserialize)]
        struct Part {
            users: Vec<User>,
            next_cursor: Option<String>,
        }
        let mut page = Page::new(request.limit, self.link.room())?;
        let body = Bytes::from(serde_json::to_vec(&request)?);
        let ask = |at| self.ask::<Part>(at, "users", body.clone(), HANDOVER_WAIT);
        let parts = try_join_all((0..self.partitions).map(ask)).await?;
        let end = parts.iter().filter_map(|part| part.next_cursor.as_deref()).min();
        let mut users: Vec<&User> = parts.iter().flat_map(|part| &part.users).collect();
        users.retain(|user| end.is_none_or(|end| *user.user_id < *end));
        users.sort_by_key(|user| &*user.user_id);
        if users.iter().try_for_each(|user| page.push(&user.user_id, *user)).is_continue() {
            _ = end.map(|end| page.end_at(end));
        }
        let (users, next_cursor) = page.finish();
        Ok(Reply::new(Ok(Users { users, next_cursor }), None))
    }
}
