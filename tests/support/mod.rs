//! A real broker and the real binary, each on its own port and folder, and a client for them.
//! The tests and the benchmark both use this, and neither uses all of it.
#![allow(dead_code)]

pub mod fleet;
pub mod ledger;
pub mod load;
pub mod web;

use std::collections::BTreeMap;
use std::fs::File;
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use async_nats::jetstream::consumer::{AckPolicy, pull};
use async_nats::jetstream::{self, stream::Stream};
use futures_util::{StreamExt, TryStreamExt};
pub use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

/// How long anything that should happen is waited for. No test depends on it being short.
const PATIENCE: Duration = Duration::from_secs(if cfg!(debug_assertions) { 60 } else { 300 });

/// A port below the range that the kernel gives to clients, so that it stays free over a restart.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let next = || 12_000 + (std::process::id() * 211 + NEXT.fetch_add(1, Ordering::Relaxed)) % 20_000;
    let mut ports = std::iter::repeat_with(|| next() as u16);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub fn is_listening(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// A child process that is killed when this is dropped.
pub struct Process {
    pub child: Child,
    log: PathBuf,
}

impl Process {
    /// Its stderr is added to `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Self {
        let file = File::options().create(true).append(true).open(log).unwrap();
        Self { child: command.stdin(Stdio::null()).stderr(file).spawn().unwrap(), log: log.into() }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into()
    }

    /// The processor time that it has used. This and its memory come from /proc, which is Linux's.
    pub fn cpu_seconds(&self) -> f64 {
        (self.proc_number("stat", ") ", 11) + self.proc_number("stat", ") ", 12)) / 100.0
    }

    /// `VmRSS` for now, or `VmHWM` for the peak.
    pub fn memory_mib(&self, field: &str) -> f64 {
        self.proc_number("status", field, 1) / 1024.0
    }

    fn proc_number(&self, file: &str, after: &str, at: usize) -> f64 {
        let text = std::fs::read_to_string(format!("/proc/{}/{file}", self.child.id())).unwrap_or_default();
        let number =
            text.split_once(after).and_then(|(_, rest)| rest.split_whitespace().nth(at)?.parse().ok());
        number.unwrap_or(f64::NAN)
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    pub async fn ended(&mut self) -> ExitStatus {
        eventually("the process to end", async || self.child.try_wait().unwrap()).await
    }

    pub async fn logged(&self, text: &str) {
        eventually(text, async || self.log().contains(text).then_some(())).await;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!(
                "--- {}\n{}",
                self.log.display(),
                std::fs::read_to_string(&self.log).unwrap_or_default()
            );
        }
    }
}

pub struct Broker {
    pub process: Process,
    pub port: u16,
    pub dir: TempDir,
    program: PathBuf,
}

impl Broker {
    pub async fn start() -> Self {
        Self::configured(free_port(), "jetstream { store_dir: $DIR }").await
    }

    /// `$DIR` in the configuration is the broker's folder.
    pub async fn configured(port: u16, config: &str) -> Self {
        let program = intentd::bus::local::find_program();
        Self::of(program.expect("nats-server is missing: run make test, which installs it"), port, config)
            .await
    }

    pub async fn of(program: PathBuf, port: u16, config: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let config = config.replace("$DIR", &format!("{:?}", dir.path()));
        std::fs::write(dir.path().join("nats.conf"), format!("listen: 127.0.0.1:{port}\n{config}")).unwrap();
        Self { process: Self::run(&program, dir.path(), port).await, port, dir, program }
    }

    async fn run(program: &Path, dir: &Path, port: u16) -> Process {
        let process =
            Process::spawn(Command::new(program).arg("-c").arg(dir.join("nats.conf")), &dir.join("log"));
        eventually("the broker", async || is_listening(port).then_some(())).await;
        process
    }

    pub async fn stop(&mut self) {
        self.process.signal(Signal::INT);
        self.process.ended().await;
    }

    pub async fn start_again(&mut self) {
        self.process = Self::run(&self.program, self.dir.path(), self.port).await;
    }

    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }
}

/// The binary, untouched by the variables of whoever runs the tests. `BINARY` names another build.
pub fn intentd() -> Command {
    let mut command =
        Command::new(std::env::var_os("BINARY").unwrap_or(env!("CARGO_BIN_EXE_intentd").into()));
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    // Leaves the console's usual port to whoever runs the tests.
    command.env("INTENTD_HTTP__LOCAL_PORT", "0");
    command
}

/// `intentd serve`, with its data and log in `dir`. Each setting is like `LIMITS__OPEN_GOALS=3`.
pub fn serve(url: Option<&str>, dir: &Path, settings: &[String]) -> Process {
    let mut command = intentd();
    command.arg("serve").arg("--data-dir").arg(dir.join("data"));
    command.args(url.into_iter().flat_map(|url| ["--server", url]));
    for (name, value) in settings.iter().map(|setting| setting.split_once('=').unwrap()) {
        command.env(format!("INTENTD_{name}"), value);
    }
    Process::spawn(&mut command, &dir.join("log"))
}

/// `intentd advisor` with these flags, once it is ready.
pub async fn advisor(rig: &Rig, flags: &[&str]) -> Process {
    let mut command = intentd();
    // For downloading a model.
    command.envs(
        ["HOME", "XDG_CACHE_HOME", "HF_ENDPOINT", "SSL_CERT_FILE"]
            .into_iter()
            .filter_map(|it| Some((it, std::env::var_os(it)?))),
    );
    command
        .args(["advisor", "--server", &rig.broker.url()])
        .args(flags)
        .env("INTENTD_ADVISOR__CHAT__API_KEY", "key");
    let advisor = Process::spawn(&mut command, &rig.dir.path().join("advisor.log"));
    advisor.logged("ready").await;
    advisor
}

/// A client that knows only the wire contract.
#[derive(Clone)]
pub struct Api {
    pub nats: async_nats::Client,
    pub jetstream: jetstream::Context,
}

impl Api {
    pub async fn connect(url: &str) -> Self {
        Self::with(async_nats::ConnectOptions::new(), url).await
    }

    pub async fn with(options: async_nats::ConnectOptions, url: &str) -> Self {
        let options = options.reconnect_delay_callback(|_| Duration::from_millis(20));
        let nats = options
            .request_timeout(Some(PATIENCE))
            .connect(url.split(',').collect::<Vec<_>>())
            .await
            .unwrap();
        Self { jetstream: jetstream::new(nats.clone()), nats }
    }

    pub async fn request(&self, subject: String, body: Value) -> Value {
        let reply = self.nats.request(subject, body.to_string().into()).await.unwrap();
        serde_json::from_slice(&reply.payload).unwrap()
    }

    pub async fn query(&self, user: &str, name: &str, body: Value) -> Value {
        self.request(format!("intent.query.{user}.{name}"), body).await
    }

    pub async fn command(&self, user: &str, actor: &str, name: &str, body: Value) -> Value {
        self.request(format!("intent.command.{user}.{actor}.{name}"), body).await
    }

    /// The items under `key` on all pages of a query.
    pub async fn all(&self, subject: &str, key: &str, mut body: Value) -> Vec<Value> {
        let mut items = Vec::new();
        loop {
            let mut page = self.request(subject.into(), body.clone()).await;
            assert!(page[key].is_array(), "{page}");
            items.append(page[key].as_array_mut().unwrap());
            if page["next_cursor"].is_null() {
                return items;
            }
            body["cursor"] = page["next_cursor"].take();
        }
    }

    /// Returns once the stream has the percept.
    pub async fn publish(&self, address: &str, body: impl ToString) {
        let subject = format!("intent.percept.{address}");
        self.jetstream.publish(subject, body.to_string().into()).await.unwrap().await.unwrap();
    }

    pub async fn status(&self) -> Option<Value> {
        let request = async_nats::Request::new().timeout(Some(Duration::from_secs(1)));
        let reply = self.nats.send_request("intent.admin.status", request).await.ok()?;
        serde_json::from_slice(&reply.payload).ok().filter(|status: &Value| status["ready"] == true)
    }

    pub async fn ready(&self) {
        eventually("the daemon", async || self.status().await).await;
    }

    /// Waits until every percept has taken effect and every event is stored.
    pub async fn settled(&self) -> Value {
        let is_idle = |status: &Value| status["percept_lag"] == 0 && status["outbox_pending"] == 0;
        eventually("the daemon to catch up", async || self.status().await.filter(is_idle)).await
    }

    pub async fn stream(&self, name: &str) -> Stream {
        // A broker that is electing a leader leaves the request unanswered.
        let ask =
            async || tokio::time::timeout(Duration::from_secs(2), self.jetstream.get_stream(name)).await;
        eventually(name, async || ask().await.ok()?.ok()).await
    }

    /// All that the event stream holds once the daemon has caught up.
    pub async fn events(&self) -> Vec<Value> {
        self.settled().await;
        // On clustered brokers, a pull can overtake the news of its new consumer.
        let read = async || {
            let stream = self.stream("INTENT_EVENTS").await;
            let count = stream.cached_info().state.messages as usize;
            let config = pull::Config { ack_policy: AckPolicy::None, ..pull::Config::default() };
            let consumer = tokio::time::timeout(Duration::from_secs(5), stream.create_consumer(config));
            let messages = consumer.await.ok()?.ok()?.messages().await.ok()?;
            let parse =
                |message: jetstream::Message| serde_json::from_slice(&message.payload).unwrap_or_default();
            messages.take(count).map_ok(parse).try_collect().await.ok()
        };
        eventually("the events", read).await
    }

    /// Waits until this many users have begun an epoch with a reset, and checks that no event is missing.
    pub async fn resets(&self, epoch: u64, users: usize) {
        let is_reset = |it: &&Value| it["type"] == "intent.intention.reset" && it["epoch"] == epoch;
        let all_have = async || {
            let events = self.events().await;
            assert_gapless(&events);
            (events.iter().filter(is_reset).count() == users).then_some(())
        };
        eventually("a reset for each user", all_have).await;
    }
}

/// Each user's events count from 1 in each epoch, and a later epoch begins with a reset.
pub fn assert_gapless(events: &[Value]) {
    let mut last: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for event in events.iter().filter(|event| event["source"] == "intentd") {
        let now = (event["epoch"].as_u64().unwrap(), event["userseq"].as_u64().unwrap());
        let before = last.insert(event["userid"].as_str().unwrap(), now).unwrap_or((1, 0));
        let is_reset = event["type"] == "intent.intention.reset";
        assert!(
            if is_reset { now.0 > before.0 && now.1 == 1 } else { now == (before.0, before.1 + 1) },
            "{before:?} {event}"
        );
    }
}

/// A broker, a daemon on it, and a client.
pub struct Rig {
    pub daemon: Process,
    pub broker: Broker,
    pub api: Api,
    pub settings: Vec<String>,
    pub dir: TempDir,
}

impl Rig {
    pub async fn start(settings: &[&str]) -> Self {
        let (broker, dir) = (Broker::start().await, tempfile::tempdir().unwrap());
        let settings: Vec<String> = settings.iter().map(|setting| setting.to_string()).collect();
        let daemon = serve(Some(&broker.url()), dir.path(), &settings);
        let api = Api::connect(&broker.url()).await;
        api.ready().await;
        Self { daemon, broker, api, settings, dir }
    }

    pub async fn stop(&mut self) {
        self.daemon.signal(Signal::TERM);
        assert!(self.daemon.ended().await.success());
    }

    /// Kills the daemon if it is running, and starts another without waiting for it.
    pub fn respawn(&mut self) {
        self.daemon.kill();
        self.daemon = serve(Some(&self.broker.url()), self.dir.path(), &self.settings);
    }

    pub async fn restart(&mut self) {
        self.respawn();
        self.ready().await;
    }

    /// Runs a command on the data folder. Returns whether it succeeded, and all that it printed.
    pub fn offline(&self, args: &[&str]) -> (bool, String) {
        let output =
            intentd().args(args).arg("--data-dir").arg(self.dir.path().join("data")).output().unwrap();
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    pub fn store_file(&self) -> PathBuf {
        self.dir.path().join("data/intentd.redb")
    }
}

impl std::ops::Deref for Rig {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

/// Replaces a folder with a copy of another.
pub fn copy(from: &Path, to: &Path) {
    _ = std::fs::remove_dir_all(to);
    assert!(Command::new("cp").arg("-R").args([from, to]).status().unwrap().success());
}

/// A user's request for one goal.
pub fn intent(id: impl ToString, title: &str) -> Value {
    json!({
        "percept_id": id.to_string(),
        "percept_type": "UserIntentEvent",
        "source_component": "conversation_engine",
        "summary_text": title,
    })
}

/// `base` with the fields of `more` added or replaced.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}
