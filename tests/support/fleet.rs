//! Several nodes on one broker or on a cluster of three, all on loopback.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::stream;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::timeout;

use super::load::insist;
use super::{Api, Broker, Process, Signal, eventually, free_port, serve};

/// A broker that has not joined the others, or caught up with them, by then is restarted.
const STUCK_AFTER: Duration = Duration::from_secs(15);

pub struct Fleet {
    pub nodes: BTreeMap<String, Process>,
    pub brokers: Vec<Broker>,
    pub api: Api,
    pub settings: Vec<String>,
    pub dir: TempDir,
}

impl Fleet {
    /// With no node yet. `config` is added to each broker's.
    pub async fn on_brokers(count: usize, config: &str, settings: &[&str]) -> Self {
        let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/nats-2.10/nats-server");
        assert!(program.exists(), "nats-server 2.10 is missing: run scripts/nats-2.10");
        let (routes, mut brokers) = ((0..count).map(|_| free_port()).collect::<Vec<_>>(), Vec::new());
        let peers: Vec<String> = routes.iter().map(|port| format!("nats://127.0.0.1:{port}")).collect();
        for (n, route) in routes.iter().enumerate() {
            let mut config = format!("server_name: s{n}\njetstream {{ store_dir: $DIR }}\n{config}\n");
            if count > 1 {
                // So that a node which is cut off knows of no other way in.
                config += &format!(
                    "cluster {{ name: c, listen: 127.0.0.1:{route}, routes: {peers:?}, no_advertise: true }}"
                );
            }
            brokers.push(Broker::of(program.clone(), free_port(), &config).await);
        }
        let api = Api::connect(&brokers.iter().map(Broker::url).collect::<Vec<_>>().join(",")).await;
        let settings = settings.iter().map(|setting| setting.to_string()).collect();
        let mut fleet =
            Self { nodes: BTreeMap::new(), brokers, api, settings, dir: tempfile::tempdir().unwrap() };
        fleet.convene().await;
        fleet
    }

    /// Waits until all brokers can share a stream. Now and then, those that start together miss each other.
    async fn convene(&mut self) {
        let (jetstream, count) = (self.jetstream.clone(), self.brokers.len());
        let probe = stream::Config { name: "PROBE".into(), num_replicas: count, ..Default::default() };
        let create =
            async || timeout(STUCK_AFTER / 15, jetstream.create_stream(probe.clone())).await.ok()?.ok();
        for broker in 0..count {
            if timeout(STUCK_AFTER, eventually("the brokers to meet", create)).await.is_ok() {
                break;
            }
            self.restart_broker(broker).await;
        }
        eventually("the probe to go", async || jetstream.delete_stream("PROBE").await.ok()).await;
    }

    pub async fn restart_broker(&mut self, broker: usize) {
        self.brokers[broker].stop().await;
        self.brokers[broker].start_again().await;
    }

    /// The nodes `a`, `b` and `c`, once they have shared the partitions.
    pub async fn start(brokers: usize, settings: &[&str]) -> Self {
        let mut fleet = Self::on_brokers(brokers, "", settings).await;
        ["a", "b", "c"].into_iter().for_each(|name| fleet.spawn(name));
        fleet.balanced(3).await;
        fleet
    }

    pub fn url(&self) -> String {
        self.brokers.iter().map(Broker::url).collect::<Vec<_>>().join(",")
    }

    pub fn home(&self, name: &str) -> PathBuf {
        let home = self.dir.path().join(name);
        std::fs::create_dir_all(&home).unwrap();
        home
    }

    pub fn spawn(&mut self, name: &str) {
        self.spawn_at(name, &self.url());
    }

    pub fn spawn_at(&mut self, name: &str, url: &str) {
        let settings = [&self.settings[..], &[format!("CLUSTER__NODE={name}")]].concat();
        self.nodes.insert(name.into(), serve(Some(url), &self.home(name), &settings));
    }

    pub async fn stop(&mut self, name: &str) {
        let mut node = self.nodes.remove(name).unwrap();
        node.signal(Signal::TERM);
        assert!(node.ended().await.success());
    }

    /// Kills a node and deletes its disk.
    pub fn destroy(&mut self, name: &str) {
        self.nodes.remove(name);
        std::fs::remove_dir_all(self.home(name).join("data")).unwrap();
    }

    pub async fn cluster(&self) -> Value {
        insist(&self.api, "intent.admin.cluster", &json!({})).await
    }

    /// Waits until this many nodes serve all partitions in equal shares.
    pub async fn balanced(&self, nodes: usize) -> Value {
        self.ready().await;
        let is_balanced = |cluster: &Value| {
            let (members, partitions) =
                (cluster["members"].as_array().unwrap(), cluster["partitions"].as_array().unwrap());
            members.len() == nodes
                && members.iter().all(|node| node["partitions"] == partitions.len() / nodes)
                && partitions.iter().all(|partition| partition["serving"] == true)
        };
        eventually("equal shares", async || Some(self.cluster().await).filter(is_balanced)).await
    }

    /// The node that publishes events.
    pub async fn lead(&self) -> String {
        let lead = |cluster: Value| {
            Some(
                cluster["members"].as_array()?.iter().find(|node| node["publishes"] == true)?["node"]
                    .as_str()?
                    .to_owned(),
            )
        };
        eventually("a lead", async || lead(self.cluster().await)).await
    }

    /// Which broker leads a stream, once its three replicas are current.
    pub async fn leader_of(&mut self, stream: &str) -> usize {
        let (api, number) = (self.api.clone(), |name: &str| name[1..].parse().unwrap());
        let replicas = async || api.stream(stream).await.cached_info().cluster.clone().unwrap();
        let leader = async || {
            let cluster = replicas().await;
            let is_whole = cluster.replicas.len() == 2 && cluster.replicas.iter().all(|peer| peer.current);
            cluster.leader.filter(|_| is_whole)
        };
        let what = format!("three current replicas of {stream}");
        if let Ok(leader) = timeout(STUCK_AFTER, eventually(&what, leader)).await {
            return number(&leader);
        }
        let cluster = replicas().await;
        eprintln!("a replica of {stream} is stuck: {cluster:?}");
        if let Some(stuck) = cluster.replicas.iter().filter(|peer| !peer.current).max_by_key(|peer| peer.lag)
        {
            self.restart_broker(number(&stuck.name)).await;
        }
        number(&eventually(&what, leader).await)
    }

    /// Waits until the brokers can spare any one of them again.
    pub async fn caught_up(&mut self) {
        for stream in [
            "INTENT_PERCEPTS",
            "INTENT_EVENTS",
            "INTENT_JOURNALS",
            "KV_INTENT_CLUSTER",
            "OBJ_INTENT_SNAPSHOTS",
        ] {
            self.leader_of(stream).await;
        }
    }
}

impl std::ops::Deref for Fleet {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// A way to a broker that can be made to pass nothing, as a broken network does.
pub struct Wire {
    pub url: String,
    is_up: Arc<watch::Sender<bool>>,
}

impl Wire {
    pub async fn to(broker: &Broker) -> Self {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), broker.port);
        let wire =
            Self { url: listener.local_addr().unwrap().to_string(), is_up: watch::Sender::new(true).into() };
        let is_up = wire.is_up.clone();
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let mut is_up = is_up.subscribe();
                tokio::spawn(async move {
                    let Ok(mut server) = TcpStream::connect(("127.0.0.1", port)).await else { return };
                    _ = (client.set_nodelay(true), server.set_nodelay(true));
                    let mut copy = std::pin::pin!(tokio::io::copy_bidirectional(&mut client, &mut server));
                    while is_up.wait_for(|is_up| *is_up).await.is_ok() {
                        tokio::select! {
                            _ = &mut copy => return,
                            _ = is_up.changed() => {}
                        }
                    }
                });
            }
        });
        wire
    }

    pub fn set_up(&self, is_up: bool) {
        self.is_up.send_replace(is_up);
    }
}
