//! The same job on PostgreSQL, with no bus at all: each percept's id, its goal, a history row and an
//! outbox row, committed synchronously.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use futures_util::future::join_all;
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls};

use crate::support::{Process, Signal, eventually, free_port};
use crate::workload::Percept;

const SCHEMA: &str = "
    CREATE TABLE seen (user_id text, percept_id text, PRIMARY KEY (user_id, percept_id));
    CREATE TABLE goals (
        goal_id bigserial PRIMARY KEY, user_id text, title text, state text, last_percept text,
        reinforced int DEFAULT 0, updated_at timestamptz DEFAULT now(), UNIQUE (user_id, title));
    CREATE TABLE history (id bigserial PRIMARY KEY, goal_id bigint, percept_id text, at timestamptz DEFAULT now());
    CREATE TABLE outbox (id bigserial PRIMARY KEY, user_id text, body text);";

const ONE: &str = "SELECT $1::text, $2::text, $3::text, $4::text, $5::text";
const MANY: &str = "SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[])";

fn statement(rows: &str) -> String {
    format!(
        "WITH input (user_id, percept_id, title, state, body) AS ({rows}),
        fresh AS (
            INSERT INTO seen SELECT user_id, percept_id FROM input ON CONFLICT DO NOTHING RETURNING *),
        taken AS (SELECT * FROM input JOIN fresh USING (user_id, percept_id)),
        goal AS (
            INSERT INTO goals (user_id, title, state, last_percept)
            SELECT DISTINCT ON (user_id, title) user_id, title, state, percept_id FROM taken
            ON CONFLICT (user_id, title) DO UPDATE SET state = excluded.state,
                last_percept = excluded.last_percept, reinforced = goals.reinforced + 1, updated_at = now()
            RETURNING goal_id, last_percept),
        noted AS (INSERT INTO history (goal_id, percept_id) SELECT * FROM goal)
        INSERT INTO outbox (user_id, body) SELECT user_id, body FROM taken"
    )
}

pub struct Postgres {
    server: Process,
    port: u16,
    _dir: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        let (dir, port) = (tempfile::tempdir().unwrap(), free_port());
        let data = dir.path().join("data");
        let mut init = command("initdb", dir.path());
        init.args(["--no-sync", "--auth=trust", "--username=bench", "--encoding=UTF8", "--locale=C"]);
        assert!(init.arg(&data).stdout(Stdio::null()).status().unwrap().success(), "initdb failed");
        let mut serve = command("postgres", dir.path());
        serve.arg("-D").arg(&data).args(["-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
        serve.args(["-c", "shared_buffers=512MB", "-c", "max_wal_size=4GB", "-c", "jit=off"]);
        let postgres = Self { server: Process::spawn(&mut serve, &dir.path().join("log")), port, _dir: dir };
        postgres.connect().await.batch_execute(SCHEMA).await.unwrap();
        postgres
    }

    async fn connect(&self) -> Client {
        let config = format!("host=127.0.0.1 port={} user=bench dbname=postgres", self.port);
        let connect = async || tokio_postgres::connect(&config, NoTls).await.ok();
        let (client, connection) = eventually("PostgreSQL", connect).await;
        tokio::spawn(connection);
        client
    }

    /// Percepts a second. Each client has its own users, which keeps each user's percepts in order.
    pub async fn rate(&self, percepts: &[Percept], clients: usize, batch: usize) -> f64 {
        let mut shares = vec![Vec::new(); clients];
        for percept in percepts {
            let state = if percept.completes { "completed" } else { "active" };
            let row =
                [&percept.user, &percept.id, &percept.title, state, str::from_utf8(&percept.body).unwrap()];
            shares[percept.user[2..].parse::<usize>().unwrap() % clients].push(row);
        }
        let connections = join_all((0..clients).map(|_| self.connect())).await;
        let start = Instant::now();
        join_all(connections.iter().zip(&shares).map(async |(client, rows)| {
            let prepared = client.prepare(&statement(if batch == 1 { ONE } else { MANY })).await.unwrap();
            for rows in rows.chunks(batch) {
                let written = match rows {
                    [row] if batch == 1 => client.execute_raw(&prepared, row).await,
                    _ => {
                        let columns =
                            (0..5).map(|column| rows.iter().map(|row| row[column]).collect::<Vec<_>>());
                        client.execute_raw(&prepared, columns).await
                    }
                };
                assert_eq!(written.unwrap(), rows.len() as u64);
            }
        }))
        .await;
        percepts.len() as f64 / start.elapsed().as_secs_f64()
    }

    pub async fn analyse(&self) {
        self.connect().await.batch_execute("ANALYZE; CHECKPOINT").await.unwrap();
    }

    pub async fn stop(mut self) {
        self.server.signal(Signal::QUIT);
        self.server.ended().await;
    }
}

/// Debian keeps the server's programs off the path, and PostgreSQL does not run as root.
fn command(program: &str, dir: &Path) -> Command {
    let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debian =
        versions.map(|version| version.path().join("bin").join(program)).filter(|it| it.exists()).max();
    let mut command = Command::new(debian.unwrap_or(PathBuf::from(program)));
    if rustix::process::geteuid().is_root() {
        let id = |flag| {
            let output = Command::new("id").args([flag, "postgres"]).output().unwrap();
            str::from_utf8(&output.stdout).unwrap().trim().parse().unwrap()
        };
        std::os::unix::fs::chown(dir, Some(id("-u")), None).unwrap();
        command.uid(id("-u")).gid(id("-g"));
    }
    command.current_dir(dir);
    command
}
