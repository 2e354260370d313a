//! `intentd serve --node`: starts the parts of one node in order, and stops them in order.

use std::convert::Infallible;
use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::StreamExt;
use tokio::signal::unix::Signal;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::commons::Commons;
use super::gateway::Gateway;
use super::member::Member;
use super::publisher::Publisher;
use super::standing::Standing;
use super::table::Table;
use crate::bus::intake::Intake;
use crate::bus::service::{Service, rival};
use crate::bus::{Fatal, Link, Retry, gauges, redacted_url, retention};
use crate::http::Health;
use crate::mind::rules::Rules;
use crate::settings::Settings;
use crate::store::{Cursor, FILE_NAME};

/// How long each step of a shutdown may take. The leases run out by themselves.
const GRACE: Duration = Duration::from_secs(5);
/// A broker that is electing a leader leaves requests unanswered.
const API_WAIT: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);
const TIDY_EVERY: Duration = Duration::from_secs(60);

/// In the data folder. It holds a folder for each partition, and these two files.
const COPIES: &str = "partitions";
const LOCK: &str = "lock";
const JOINED: &str = "node";

/// Whether a node has joined a cluster from this data folder.
pub fn is_a_nodes(data_dir: &std::path::Path) -> bool {
    data_dir.join(COPIES).join(JOINED).exists()
}

struct Node {
    gateway: Gateway,
    standing: Arc<Standing>,
    percepts: Link,
    events: Link,
}

/// Runs until `stop` ends.
pub async fn serve(name: &str, settings: &Settings, hangup: Signal, stop: impl Future) -> Result<()> {
    let dir = settings.store.data_dir()?.join(COPIES);
    DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
    let lock = File::create(dir.join(LOCK))?;
    let in_use =
        || format!("another intentd is using {}: stop that one, or pass another --data-dir", dir.display());
    lock.try_lock().with_context(in_use)?;
    _ = std::fs::remove_dir_all(settings.store.backup_dir()?.join(super::transfer::SCRATCH));
    let health = &crate::http::serve(settings)?;
    let mut stop = std::pin::pin!(stop);
    let node = tokio::select! {
        node = Node::connect(settings) => node?,
        _ = &mut stop => return Ok(()),
    };
    std::fs::write(dir.join(JOINED), name)?;
    let (commons, requests) = (node.gateway.commons.clone(), node.gateway.link.clone());
    let (standing, leads, leave) =
        (node.standing.clone(), watch::Sender::new(false), watch::Sender::new(false));
    let (is_lead, is_leaving) = (leads.subscribe(), leave.subscribe());
    let mut member =
        Member { name: name.into(), commons, requests, dir, standing, leads, state: Default::default() };
    let answer = async {
        tokio::select! {
            end = node.answer(health, &mut stop) => end?,
            never = node.reload_on(hangup) => match never {},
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
        Err(error) = node.lead(is_lead) => Err(error),
        Err(error) = node.tell_of_policy_files(name) => Err(error),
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
        if rival(&requests)
            .await
            .is_some_and(|status| status["ready"] == true && status["partitions"].is_null())
        {
            bail!(
                "an intentd without --node is serving this prefix: stop it, or give the cluster its own nats.prefix"
            );
        }
        let mut retry = Retry::new("cannot join the cluster");
        let (commons, table) = loop {
            match join(journal.clone(), settings, &rules).await {
                Ok(joined) => break joined,
                Err(error) => retry.after(error).await?,
            }
        };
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

    async fn reload_on(&self, mut hangup: Signal) -> Infallible {
        loop {
            hangup.recv().await;
            if let Err(error) = self.gateway.reload().await {
                tracing::error!("cannot share the policy: {error:#}");
            }
        }
    }

    /// Reads the percept stream for the partitions that are being served, anew whenever they change.
    async fn take_in(&self) -> Result<Infallible> {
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

    async fn lead(&self, mut is_lead: watch::Receiver<bool>) -> Result<Infallible> {
        let Gateway { link, commons, .. } = &self.gateway;
        // The partition that is furthest behind bounds what may be trimmed.
        let read = async || {
            let last = link.last("percept").await.ok()?;
            let status = Some(self.gateway.status().await).filter(|status| status.ready)?;
            Some(Cursor { seq: last.seq.saturating_sub(status.percept_lag), ..last })
        };
        let tidy = async || loop {
            sleep(TIDY_EVERY).await;
            _ = commons.stream("percept").await;
            _ = commons.tidy().await;
        };
        loop {
            is_lead.wait_for(|leads| *leads).await?;
            tracing::info!("leading");
            let publisher = Publisher {
                link: self.events.clone(),
                commons: commons.clone(),
                standing: self.standing.clone(),
            };
            tokio::select! {
                Err(error) = publisher.run() => return Err(error),
                never = retention::keep(link, &commons.settings.streams, &read) => match never {},
                () = tidy() => {}
                _ = is_lead.wait_for(|leads| !*leads) => *self.standing.to_record.lock() = None,
            }
        }
    }

    async fn hear_of_publishing(&self) -> Result<Infallible> {
        let link = &self.gateway.commons.link;
        let mut news = link.client.subscribe(link.subjects.of("cluster", "published")).await?;
        while let Some(message) = news.next().await {
            if let Ok(record) = serde_json::from_slice(&message.payload) {
                self.standing.published.send_replace(record);
            }
        }
        bail!("the broker closed the journal's connection")
    }

    async fn tell_of_policy_files(&self, name: &str) -> Result<Infallible> {
        let Gateway { link, commons, .. } = &self.gateway;
        let mut questions = link.client.subscribe(link.subjects.of("cluster", "files")).await?;
        while let Some(question) = questions.next().await {
            let files = commons.settings.rules().ok().map(|rules| rules.policy.fingerprint);
            if let Some(inbox) = question.reply.filter(|inbox| link.subjects.is_inbox(inbox)) {
                link.client.publish(inbox, serde_json::to_vec(&(name, files))?.into()).await?;
            }
        }
        bail!("the broker closed the service's connection")
    }

    async fn all_published(&self) -> Result<()> {
        let end = self.gateway.link.last("journal").await?.seq;
        Ok(self.standing.published.subscribe().wait_for(|record| *record >= end).await.map(drop)?)
    }
}

/// Founds the cluster if there is none.
async fn join(link: Link, settings: &Settings, rules: &Rules) -> Result<(Arc<Commons>, Table)> {
    let commons = Commons::open(link, settings.clone().into()).await?;
    if commons.find_table().await?.is_none() {
        let store = settings.store.data_dir()?.join(FILE_NAME);
        let remedy = "move its goals into the cluster with `intentd cluster import`, or move it away";
        ensure!(!store.exists(), Fatal(format!("{} is a single daemon's store: {remedy}", store.display())));
        commons.put_table(&commons.blank_table().await?, 0).await?;
    }
    commons.journal().await?;
    let mut table = commons.table().await?;
    let (theirs, ours) = (table.partitions.len(), usize::from(settings.cluster.partitions.get()));
    let differs =
        format!("the cluster has {theirs} partitions, and cluster.partitions is {ours}: set it to {theirs}");
    ensure!(theirs == ours, Fatal(differs));
    if table.policy == 0 {
        let revision = commons.share_policy(&rules.policy).await?;
        (table, ()) = commons.amend(|table| table.policy = table.policy.max(revision)).await?;
    } else if commons.policy().await?.0.fingerprint != rules.policy.fingerprint {
        tracing::warn!("the cluster's policy differs from this node's files, and stays until a reload");
    }
    Ok((commons, table))
}
