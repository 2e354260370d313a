//! `intentd serve --node`: starts the parts of one node in order, and stops them in order.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use tokio::signal::unix::Signal;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::gateway::Gateway;
use super::joining::{Folder, join};
use super::member::Member;
use super::standing::Standing;
use super::{lead, policy};
use crate::bus::intake::Intake;
use crate::bus::service::Service;
use crate::bus::{Link, gauges, redacted_url};
use crate::http::Health;
use crate::settings::Settings;

/// How long each step of a shutdown may take. The leases run out by themselves.
const GRACE: Duration = Duration::from_secs(5);
/// A broker that is electing a leader leaves requests unanswered.
const API_WAIT: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);

struct Node {
    gateway: Gateway,
    standing: Arc<Standing>,
    percepts: Link,
    events: Link,
}

/// Runs until `stop` ends.
pub async fn serve(name: &str, settings: &Settings, hangup: Signal, stop: impl Future) -> Result<()> {
    let folder = Folder::lock(&settings.store.data_dir()?)?;
    _ = std::fs::remove_dir_all(settings.store.backup_dir()?.join(super::transfer::SCRATCH));
    let health = &crate::http::serve(settings)?;
    let mut stop = std::pin::pin!(stop);
    let node = tokio::select! {
        node = Node::connect(settings) => node?,
        _ = &mut stop => return Ok(()),
    };
    folder.mark_joined(name)?;
    let dir = folder.path.clone();
    let (commons, requests) = (node.gateway.commons.clone(), node.gateway.link.clone());
    let (standing, leads, leave) =
        (node.standing.clone(), watch::Sender::new(false), watch::Sender::new(false));
    let (is_lead, is_leaving) = (leads.subscribe(), leave.subscribe());
    let mut member =
        Member { name: name.into(), commons, requests, dir, standing, leads, state: Default::default() };
    let answer = async {
        tokio::select! {
            end = node.answer(health, &mut stop) => end?,
            never = policy::reload_on(hangup, &node.gateway.commons) => match never {},
        }
        leave.send_replace(true);
        sleep(GRACE).await;
        Ok(())
    };
    let membership = async {
        member.run(&is_leaving).await?;
        _ = timeout(GRACE / 5, node.all_published()).await;
        Ok(())
    };
    let result = tokio::select! {
        end = membership => end,
        end = answer => end,
        Err(error) = node.take_in() => Err(error),
        Err(error) = lead::take_turns(&node.gateway, &node.standing, &node.events, is_lead) => Err(error),
        Err(error) = policy::tell_of_files(name, &node.gateway.link, &node.gateway.commons) => Err(error),
        Err(error) = node.hear_of_publishing() => Err(error),
        never = gauges::keep(&node.gateway.link, || node.standing.serving()) => match never {},
    };
    health.set_ready(None);
    member.state.let_go();
    _ = timeout(GRACE / 5, member.resign()).await;
    result
}

impl Node {
    async fn connect(settings: &Settings) -> Result<Self> {
        let rules = settings.rules().context("the policy is wrong")?;
        let link = async |name| {
            let mut link = Link::wait_for(&settings.nats, name).await?;
            link.jetstream.set_timeout(API_WAIT);
            anyhow::Ok(link)
        };
        let (requests, journal) = (link("intentd service").await?, link("intentd journal").await?);
        let (commons, table) = join(journal, settings, &rules).await?;
        Ok(Self {
            gateway: Gateway { link: requests, commons, partitions: table.partitions.len() },
            standing: Standing::new(&table, rules).into(),
            percepts: link("intentd percepts").await?,
            events: link("intentd events").await?,
        })
    }

    /// Takes requests from when the cluster is ready until `stop` ends.
    async fn answer(&self, health: &Health, stop: impl Future) -> Result<()> {
        let (Gateway { link, commons, .. }, mut service) = (&self.gateway, None);
        let run = async {
            self.standing.leased().await;
            let all_served = async {
                while !self.gateway.status().await.ready {
                    sleep(POLL).await;
                }
            };
            // One partition that nobody can serve must not keep requests from the others.
            _ = timeout(3 * commons.settings.cluster.lease.duration(), all_served).await;
            let service = service.insert(Service::subscribe(link.clone(), self.gateway.clone()).await?);
            health.set_ready(Some(link.client.clone()));
            tracing::info!(broker = redacted_url(&commons.settings.nats), "ready");
            service.run().await;
            bail!("the broker closed the service's connection")
        };
        tokio::select! {
            error = run => return error,
            _ = stop => tracing::info!("stopping"),
        }
        health.set_ready(None);
        if let Some(service) = service {
            _ = timeout(GRACE, service.finish()).await;
        }
        Ok(())
    }

    /// Reads the percept stream for the partitions that are being served, anew whenever they change.
    async fn take_in(&self) -> Result<!> {
        let mut changes = self.standing.engines.subscribe();
        loop {
            let engines = changes.borrow_and_update().clone();
            let is_serving = engines.iter().any(Option::is_some);
            let intake = async { Intake::for_share(self.percepts.clone(), engines).await.run().await };
            tokio::select! {
                Err(error) = intake, if is_serving => return Err(error),
                // Partitions tend to come several at a time.
                _ = changes.changed() => sleep(POLL).await,
            }
        }
    }

    async fn hear_of_publishing(&self) -> Result<!> {
        let link = &self.gateway.commons.link;
        let mut news = link.client.subscribe(link.subjects.of("cluster", "published")).await?;
        while let Some(message) = news.next().await {
            if let Ok(record) = serde_json::from_slice(&message.payload) {
                self.standing.published.send_replace(record);
            }
        }
        bail!("the broker closed the journal's connection")
    }

    async fn all_published(&self) -> Result<()> {
        let end = self.gateway.link.last("journal").await?.seq;
        Ok(self.standing.published.subscribe().wait_for(|record| *record >= end).await.map(drop)?)
    }
}
