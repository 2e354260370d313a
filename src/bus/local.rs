//! The private broker: a nats-server that the daemon runs when it is given none and finds none.

use std::fs::{DirBuilder, File, TryLockError};
use std::net::Ipv4Addr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, timeout};

/// Runs the broker beside a watchdog that stops it once standard input closes. The daemon holds the
/// other end, which the kernel closes however the daemon dies.
const WITH_WATCHDOG: &str = r#"exec 3<&0; (read -r _ <&3; kill -INT 0) & exec "$@" 3<&- </dev/null"#;

const POLL: Duration = Duration::from_millis(10);

/// How long a broker may take to stop.
const STOP_WITHIN: Duration = Duration::from_secs(15);

pub struct LocalBroker {
    program: PathBuf,
    dir: PathBuf,
    port: u16,
    child: Child,
    /// The watchdog's end of the pipe is the broker's standard input.
    lifeline: Option<tokio::process::ChildStdin>,
}

impl LocalBroker {
    /// Starts a broker, unless one is listening on the port already.
    pub async fn start_if_needed(data_dir: &Path, port: u16) -> Result<Option<Self>> {
        let dir = data_dir.join("nats");
        // The broker of a daemon that was just killed may still be listening, and is about to stop.
        if dir.exists() {
            locked_log(&dir).await?;
        }
        if is_listening(port).await {
            if dir.exists() {
                tracing::warn!(
                    port,
                    "another broker is listening, so the private one and its streams are not used"
                );
            }
            return Ok(None);
        }
        let program = find_program().context(
            "no broker is running and nats-server is not installed: install it (apt install nats-server, \
             or brew install nats-server), or pass --server URL",
        )?;
        DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        Self::start(program, dir, port).await.map(Some)
    }

    async fn start(program: PathBuf, dir: PathBuf, port: u16) -> Result<Self> {
        let log = locked_log(&dir).await?;
        let mut child = Command::new("/bin/sh")
            .args(["-c", WITH_WATCHDOG, "sh"])
            .arg(&program)
            .args(["--jetstream", "--addr", "127.0.0.1", "--port", &port.to_string(), "--store_dir"])
            .arg(&dir)
            .stdin(Stdio::piped())
            .stdout(log.try_clone()?)
            .stderr(log)
            // Its own group, so that Ctrl-C reaches the daemon alone, which has events to flush first.
            .process_group(0)
            .spawn()
            .context("cannot start nats-server")?;
        while !is_listening(port).await {
            if let Some(status) = child.try_wait()? {
                bail!("nats-server ended at once ({status}): see {}", dir.join("server.log").display());
            }
            sleep(POLL).await;
        }
        tracing::info!(port, dir = %dir.display(), "started a private broker");
        Ok(Self { program, dir, port, lifeline: child.stdin.take(), child })
    }

    /// Starts the broker again whenever it ends.
    pub async fn supervise(&mut self) -> Result<!> {
        loop {
            let status = self.child.wait().await?;
            tracing::warn!(%status, "the private broker ended; starting it again");
            self.lifeline = None;
            sleep(Duration::from_millis(250)).await;
            *self = Self::start(self.program.clone(), self.dir.clone(), self.port).await?;
        }
    }

    pub async fn stop(mut self) {
        self.lifeline = None;
        if timeout(STOP_WITHIN, self.child.wait()).await.is_err() {
            _ = self.child.kill().await;
        }
    }
}

/// The broker's log. The broker inherits its lock, so holding it means that the last one is gone.
async fn locked_log(dir: &Path) -> Result<File> {
    let path = dir.join("server.log");
    let log = File::options().create(true).append(true).open(&path);
    let log = log.with_context(|| format!("cannot open {}", path.display()))?;
    let deadline = Instant::now() + STOP_WITHIN;
    loop {
        match log.try_lock() {
            Ok(()) => return Ok(log),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => sleep(POLL).await,
            Err(error) => bail!("a nats-server is still using {} ({error}): stop it", dir.display()),
        }
    }
}

async fn is_listening(port: u16) -> bool {
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_ok()
}

/// Debian puts it in /usr/sbin, which is not on an ordinary user's path.
pub fn find_program() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let dirs = std::env::split_paths(&path).chain([PathBuf::from("/usr/sbin")]);
    dirs.map(|dir| dir.join("nats-server")).find(|program| program.is_file())
}
