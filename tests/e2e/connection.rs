//! Finding a broker, and being let in.

use std::io::{Read, Write};

use serde_json::json;

use crate::support::*;

fn http_status(port: u16, path: &str) -> Option<String> {
    let (mut socket, mut reply) = (std::net::TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
    write!(socket, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    socket.read_to_string(&mut reply).unwrap();
    reply.split(' ').nth(1).map(String::from)
}

#[tokio::test]
async fn the_private_broker_lives_and_dies_with_the_daemon() {
    let (dir, port) = (tempfile::tempdir().unwrap(), free_port());
    let start = || serve(None, dir.path(), &[format!("NATS__LOCAL_PORT={port}")]);
    let mut daemon = start();
    daemon.logged(" ready ").await;
    let api = Api::connect(&format!("127.0.0.1:{port}")).await;
    api.publish("u", intent("p", "Outlast it all")).await;
    api.settled().await;

    // The broker starts each line of its log with its process id.
    let log = std::fs::read_to_string(dir.path().join("data/nats/server.log")).unwrap();
    let broker =
        rustix::process::Pid::from_raw(log[1..].split_once(']').unwrap().0.parse().unwrap()).unwrap();
    rustix::process::kill_process(broker, Signal::KILL).unwrap();
    daemon.logged("starting it again").await;
    api.ready().await;

    // The next daemon must not mistake the dying broker for one that it can use.
    daemon.kill();
    daemon = start();
    eventually("a broker of its own", async || {
        (daemon.log().matches("started a private").count() == 3).then_some(())
    })
    .await;
    assert_eq!(api.events().await.len(), 4);
    daemon.kill();
    eventually("the broker to stop", async || (!is_listening(port)).then_some(())).await;

    daemon = start();
    api.ready().await;
    daemon.signal(Signal::TERM);
    assert!(daemon.ended().await.success() && !is_listening(port));
}

#[tokio::test]
async fn a_broker_on_the_local_port_is_used_if_it_will_do() {
    let max_payload = "jetstream { store_dir: $DIR }\nmax_payload: 65536";
    for (config, logged) in [
        ("jetstream { store_dir: $DIR }", " ready "),
        ("", "start nats-server with -js"),
        (max_payload, "max_payload"),
    ] {
        let (broker, dir) = (Broker::configured(free_port(), config).await, tempfile::tempdir().unwrap());
        let mut daemon = serve(None, dir.path(), &[format!("NATS__LOCAL_PORT={}", broker.port)]);
        daemon.logged(logged).await;
        assert!(!dir.path().join("data/nats").exists());
        assert!(logged == " ready " || !daemon.ended().await.success());
    }
}

#[tokio::test]
async fn it_waits_for_the_broker_that_it_was_given() {
    let (dir, port, http) = (tempfile::tempdir().unwrap(), free_port(), free_port());
    let urls = format!("127.0.0.1:{}, nats://127.0.0.1:{port}", free_port());
    let daemon = serve(Some(&urls), dir.path(), &[format!("HTTP__ADDRESS=127.0.0.1:{http}")]);
    daemon.logged("waiting for the broker").await;
    assert_eq!(["/healthz", "/readyz"].map(|path| http_status(http, path).unwrap()), ["200", "503"]);
    let mut broker = Broker::configured(port, "jetstream { store_dir: $DIR }").await;
    eventually("readiness", async || http_status(http, "/readyz").filter(|status| status == "200")).await;
    broker.stop().await;
    eventually("unreadiness", async || http_status(http, "/readyz").filter(|status| status == "503")).await;
}

/// Starts a daemon with these variables, and returns its log once it is ready or has given up.
async fn log_with(variables: &[(&str, &str)]) -> String {
    let dir = tempfile::tempdir().unwrap();
    let mut command = intentd();
    command.arg("serve").arg("--data-dir").arg(dir.path()).envs(variables.iter().copied());
    let mut daemon = Process::spawn(&mut command, &dir.path().join("log"));
    let decided = async || {
        (daemon.child.try_wait().unwrap().is_some() || daemon.log().contains(" ready ")).then(|| daemon.log())
    };
    eventually("the daemon to start or stop", decided).await
}

#[tokio::test]
async fn credentials_are_taken_as_the_nats_cli_takes_them() {
    let (dir, key) = (tempfile::tempdir().unwrap(), nkeys::KeyPair::new_user());
    let users = format!("{{user: sam, password: \"p@ss:007\"}}, {{nkey: {}}}", key.public_key());
    let config = format!("jetstream {{ store_dir: $DIR }}\nauthorization {{ users: [{users}] }}");
    let broker = Broker::configured(free_port(), &config).await;
    let (url, seed) = (broker.url(), dir.path().join("user.nk"));
    std::fs::write(&seed, key.seed().unwrap() + "\n").unwrap();
    std::fs::create_dir_all(dir.path().join("nats/context")).unwrap();
    let context = json!({"url": url, "user": "sam", "password": "p@ss:007", "creds": ""});
    std::fs::write(dir.path().join("nats/context/lab.json"), context.to_string()).unwrap();
    for (variables, expected) in [
        (vec![("NATS_URL", url.as_str()), ("NATS_USER", "sam"), ("NATS_PASSWORD", "p@ss:007")], " ready "),
        (vec![("NATS_URL", &url.replace("//", "//sam:p%40ss%3A007@"))], " ready "),
        (vec![("NATS_URL", &url), ("NATS_NKEY", seed.to_str().unwrap())], " ready "),
        (vec![("NATS_CONTEXT", "lab"), ("XDG_CONFIG_HOME", dir.path().to_str().unwrap())], " ready "),
        (vec![("NATS_URL", &url.replace("//", "//sam:p%40ss@"))], "check NATS_USER"),
        (vec![("NATS_URL", &url), ("NATS_CREDS", "no.creds")], "cannot read no.creds"),
    ] {
        let log = log_with(&variables).await;
        assert!(log.contains(expected) && !log.contains("p@ss") && !log.contains("p%40ss"), "{log}");
    }
}

#[tokio::test]
async fn tls_is_verified_both_ways() {
    let dir = tempfile::tempdir().unwrap();
    let certificate = |name: &str| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        [("pem", made.cert.pem()), ("key", made.signing_key.serialize_pem())].map(|(extension, pem)| {
            let path = dir.path().join(name).with_extension(extension);
            std::fs::write(&path, pem).unwrap();
            path.display().to_string()
        })
    };
    let ([server, server_key], [client, client_key]) = (certificate("server"), certificate("client"));
    let tls = format!(
        "tls {{ cert_file: {server:?}, key_file: {server_key:?}, ca_file: {client:?}, verify: true }}"
    );
    let broker = Broker::configured(free_port(), &format!("jetstream {{ store_dir: $DIR }}\n{tls}")).await;
    for (trusted, expected) in [(&server, " ready "), (&client, "check NATS_CA")] {
        let log = log_with(&[
            ("NATS_URL", &broker.url()),
            ("NATS_CA", trusted),
            ("NATS_CERT", &client),
            ("NATS_KEY", &client_key),
        ])
        .await;
        assert!(log.contains(expected), "{log}");
    }
}
