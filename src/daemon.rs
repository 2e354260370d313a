//! `intentd serve`: starts the parts in order, and stops them in order.

use std::future::pending;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::bus::consultant::Consultant;
use crate::bus::desk::{EngineDesk, reload};
use crate::bus::intake::Intake;
use crate::bus::janitor::Janitor;
use crate::bus::local::LocalBroker;
use crate::bus::publisher::Publisher;
use crate::bus::service::{Service, rival};
use crate::bus::{Fatal, Link, gauges, redacted_url, retention};
use crate::engine::Engine;
use crate::http::Health;
use crate::settings::Settings;
use crate::store::Store;

/// How long each step of a shutdown may wait for the broker. What is left is in the journal.
const GRACE: Duration = Duration::from_secs(3);

/// The parts that are running.
#[derive(Default)]
struct Parts {
    broker: Option<LocalBroker>,
    service: Option<Service<EngineDesk>>,
    intake: Option<JoinHandle<Result<!>>>,
    publisher: Option<JoinHandle<Result<!>>>,
}

pub async fn serve(settings: &Settings) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let hangup = signal(SignalKind::hangup())?;
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    match &settings.cluster.node {
        Some(name) => crate::cluster::serve(name, settings, hangup, stop).await,
        None => serve_alone(settings, hangup, stop).await,
    }
}

async fn serve_alone(settings: &Settings, mut hangup: Signal, stop: impl Future) -> Result<()> {
    let rules = Arc::new(settings.rules().context("the policy is wrong")?);
    let store = Store::open(&settings.store.data_dir()?, settings.store.cache_mib.bytes())?;
    let (clock, seed) = (Arc::new(Instant::now()), uuid::Uuid::new_v4().as_u128());
    let (engine, machine) = Engine::new(store.into(), &settings.store, rules, clock, seed)?;
    let mut writer_end = machine.spawn()?;
    let health = crate::http::serve(settings)?;
    let mut parts = Parts::default();
    let reloads = async {
        loop {
            hangup.recv().await;
            _ = reload(&engine, settings);
        }
    };
    let result = tokio::select! {
        never = reloads => never,
        Err(error) = parts.run(settings, &engine, &health) => Err(error),
        end = &mut writer_end => {
            // Whether the last batch is on disk is unknown, so nothing more may be answered.
            let error = end.ok().and_then(Result::err).unwrap_or_else(|| anyhow!("the writer ended"));
            return Err(error.context("the store failed; nothing that was acknowledged is lost, so make room on the disk or mend the cause, and start again"));
        }
        _ = stop => Ok(()),
    };
    health.set_ready(None);
    if result.is_ok() {
        tracing::info!("stopping");
    }
    parts.wind_down(&engine, result.is_ok()).await;
    engine.stop();
    let written = writer_end.await.context("the writer ended")?;
    if let Some(broker) = parts.broker {
        broker.stop().await;
    }
    result.and(written)
}

impl Parts {
    async fn run(&mut self, settings: &Settings, engine: &Engine, health: &Health) -> Result<!> {
        let (nats, data_dir) = (&settings.nats, settings.store.data_dir()?);
        if nats.url.is_none() {
            self.broker = LocalBroker::start_if_needed(&data_dir, nats.local_port).await?;
        }
        let supervision = async {
            match &mut self.broker {
                Some(broker) => broker.supervise().await,
                None => pending().await,
            }
        };
        let work = async {
            // Three connections, so that a reply never queues behind percepts or events.
            let requests = Link::wait_for(nats, "intentd service").await?;
            requests.check_broker(settings.limits.message_bytes).await?;
            // Two daemons with one prefix would each take a share of the requests and all of the percepts.
            if rival(&requests).await.is_some() {
                let problem = "another intentd is already serving this prefix on this broker: stop it, or give this one its own nats.prefix";
                return Err(Fatal(problem.into()).into());
            }
            let publisher =
                Publisher::prepare(Link::wait_for(nats, "intentd events").await?, engine.clone()).await?;
            let intake =
                Intake::prepare(Link::wait_for(nats, "intentd percepts").await?, engine.clone()).await?;
            engine.start_timers();
            let percepts_before = engine.position().percepts;
            let publisher = self.publisher.insert(tokio::spawn(publisher.run()));
            let intake = self.intake.insert(tokio::spawn(intake.run()));
            let desk =
                EngineDesk::new(requests.clone(), engine.clone(), settings.clone().into(), percepts_before);
            let service = self.service.insert(Service::subscribe(requests.clone(), desk).await?);
            let janitor = Janitor { link: requests.clone(), engine: engine.clone() };
            let consultant = Consultant {
                link: requests.clone(),
                engine: engine.clone(),
                settings: settings.advisor.clone(),
            };
            health.set_ready(Some(requests.client.clone()));
            tracing::info!(broker = redacted_url(nats), data_dir = %data_dir.display(), "ready");
            tokio::select! {
                end = publisher => end?,
                end = intake => end?,
                never = gauges::keep(&requests, || vec![engine.clone()]) => Ok(never),
                never = retention::keep(&requests, &settings.streams, async || Some(engine.position().cursor)) => Ok(never),
                end = janitor.run(|| async { Ok(()) }) => end,
                end = consultant.run() => end,
                () = service.run() => Err(anyhow!("the broker closed the service's connection")),
            }
        };
        tokio::select! {
            end = supervision => end,
            end = work => end,
        }
    }

    async fn wind_down(&mut self, engine: &Engine, flush: bool) {
        self.intake.iter().for_each(JoinHandle::abort);
        if let Some(service) = self.service.take().filter(|_| flush) {
            _ = timeout(GRACE, service.finish()).await;
            _ = engine.flush().await;
            _ = timeout(GRACE, engine.outbox().emptied()).await;
        }
        self.publisher.iter().for_each(JoinHandle::abort);
    }
}
