//! The HTTP listener: its address, the console's guards, the open routes, and the metrics.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::web::Web;
use crate::support::*;

#[tokio::test]
async fn the_token_is_private_lasting_and_needed() {
    let mut rig = Rig::start(&[]).await;
    let (web, data) = (Web::of(&rig.dir).await, rig.dir.path().join("data"));
    for file in ["console.token", "console.url"] {
        assert_eq!(data.join(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert!(rig.daemon.log().contains(&web.address) && !rig.daemon.log().contains(&web.token));
    let opened = web.get(&format!("/?token={}", web.token));
    assert!(
        opened.header("set-cookie").ends_with("HttpOnly; SameSite=Lax") && opened.header("location") == "/"
    );
    assert!(web.get("/").header("content-security-policy").starts_with("default-src 'none'"));

    let (name, wrong) = (web.cookie.replace(&web.token, ""), "0".repeat(web.token.len()));
    for path in ["/", "/live", "/users/sam", "/users/sam/live", "/?token=", &format!("/?token={wrong}")] {
        for cookie in ["", &name, &format!("{name}{wrong}"), &web.cookie[..web.cookie.len() - 1]] {
            let reply = web.send(&format!("GET {path}"), &[("host", &web.address), ("cookie", cookie)], "");
            assert!(reply.status == 401 && reply.body.contains("intentd console"), "{path}: {reply:?}");
        }
    }
    let among_others = format!("name=Zoë; {}; last=1", web.cookie);
    assert_eq!(web.send("GET /", &[("host", &web.address), ("cookie", &among_others)], "").status, 200);

    rig.restart().await;
    assert_eq!(Web::of(&rig.dir).await.token, web.token);
    std::fs::remove_file(data.join("console.token")).unwrap();
    rig.restart().await;
    assert_ne!(Web::of(&rig.dir).await.token, web.token);
    std::fs::write(data.join("console.token"), "\n").unwrap();
    rig.respawn();
    assert!(!rig.daemon.ended().await.success());
    rig.daemon.logged("console.token must hold 32 or more").await;
}

#[tokio::test]
async fn other_sites_can_neither_read_nor_post() {
    let rig = Rig::start(&["HTTP__ALLOWED_HOSTS=one.example, Console.example"]).await;
    let web = Web::of(&rig.dir).await;
    let port = web.address.split_once(':').unwrap().1;
    for (name, status) in [
        ("localhost", 200),
        ("[::1]", 200),
        ("console.example", 200),
        ("rebound.example", 421),
        ("localhost.rebound.example", 421),
        ("127.0.0.1.rebound.example", 421),
    ] {
        let headers = [("host", &*format!("{name}:{port}")), ("cookie", &web.cookie)];
        assert_eq!(web.send("GET /", &headers, "").status, status, "{name}");
        for open in ["GET /healthz", "GET /readyz", "GET /metrics"] {
            assert_eq!(web.send(open, &headers[..1], "").status, 200, "{open} at {name}");
        }
    }
    assert_eq!(web.send("GET /", &[("cookie", &web.cookie)], "").status, 421);

    rig.command("sam", "user", "goal.create", json!({"goal_id": "g", "title": "Water the plants"})).await;
    let post = |from, cookie| {
        let headers = [("host", &*web.address), ("cookie", cookie), from];
        web.send("POST /users/sam", &headers, "operation=goal.drop&goal_id=g").status
    };
    let state = async || rig.query("sam", "goal.get", json!({"goal_id": "g"})).await["goal"]["state"].take();
    for from in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://other.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("accept", "*/*"),
    ] {
        assert_eq!(post(from, &web.cookie), 403, "{from:?}");
    }
    let ours = format!("http://{}", web.address);
    assert_eq!((post(("origin", &ours), ""), state().await), (401, json!("active")));
    assert_eq!((post(("origin", &ours), &web.cookie), state().await), (303, json!("dropped")));
}

#[tokio::test]
async fn an_event_signals_the_pages_of_its_user_and_no_other() {
    let rig = Rig::start(&[]).await;
    let web = Web::of(&rig.dir).await;
    let listen = |user| {
        let mut socket = TcpStream::connect(&web.address).unwrap();
        write!(
            socket,
            "GET /users/{user}/live HTTP/1.0\r\nhost: {}\r\ncookie: {}\r\n\r\n",
            web.address, web.cookie
        )
        .unwrap();
        let mut signals =
            BufReader::new(socket).lines().map(Result::unwrap).filter(|it| it.starts_with("data"));
        assert_eq!(signals.next().unwrap(), "data: start");
        signals
    };
    let (mut sam, mut kim) = (listen("sam"), listen("kim"));
    let mut count = 0;
    let is_heard = async || {
        count += 1;
        rig.command("sam", "user", "goal.create", json!({"title": format!("Errand {count}")})).await;
        sam.next().filter(|signal| signal == "data: event")
    };
    eventually("a signal", is_heard).await;
    assert_eq!(kim.next().unwrap(), "data: quiet");
}

#[tokio::test]
async fn only_the_default_port_gives_way() {
    let port = free_port();
    let mut rig = Rig::start(&[&format!("HTTP__LOCAL_PORT={port}")]).await;
    assert_eq!(Web::of(&rig.dir).await.address, format!("127.0.0.1:{port}"));

    rig.stop().await;
    let _taken = TcpListener::bind(("127.0.0.1", port)).unwrap();
    rig.restart().await;
    let web = Web::of(&rig.dir).await;
    assert!(web.address != format!("127.0.0.1:{port}") && web.page("/").contains("Nobody is here yet"));

    rig.settings = vec![format!("HTTP__ADDRESS=127.0.0.1:{port}")];
    rig.respawn();
    assert!(!rig.daemon.ended().await.success());
    rig.daemon.logged(&format!("cannot listen on 127.0.0.1:{port}")).await;

    let unused = free_port();
    rig.settings = vec!["HTTP__ADDRESS=Off".into(), format!("HTTP__LOCAL_PORT={unused}")];
    rig.restart().await;
    assert!(!is_listening(unused) && !rig.dir.path().join("data/console.url").exists());
}

#[tokio::test]
async fn without_the_broker_the_open_routes_answer_and_pages_say_why() {
    let (mut broker, dir) = (Broker::start().await, tempfile::tempdir().unwrap());
    broker.stop().await;
    let _daemon = serve(Some(&broker.url()), dir.path(), &[]);
    let web = Web::of(&dir).await;
    // Before the first connection, and after it is lost.
    for _ in 0..2 {
        let is_away = || {
            let page = web.get("/users/sam");
            (page.status, web.get("/readyz").status) == (503, 503)
                && page.body.contains("The broker is out of reach")
                && web.page("/metrics").contains("intentd_ready 0")
        };
        eventually("the outage to show", async || is_away().then_some(())).await;
        assert_eq!(web.page("/healthz"), "ok\n");
        broker.start_again().await;
        eventually("the console", async || (web.get("/users/sam").status == 200).then_some(())).await;
        broker.stop().await;
        eventually("unreadiness", async || (web.get("/readyz").status == 503).then_some(())).await;
    }
}

#[tokio::test]
async fn the_metrics_name_nobody_and_have_what_the_alerts_and_dashboard_use() {
    let rig = Rig::start(&[]).await;
    let web = Web::of(&rig.dir).await;
    rig.publish("secret_user", intent("secret_id", "Buy a secret present")).await;
    rig.publish("secret_user.secret_source", "secret garbage").await;
    rig.query("secret_user", "secret.verb", json!({})).await;
    rig.query("secret_user", "goal.get", json!({"goal_id": "secret_goal"})).await;
    rig.settled().await;
    let reply = web.send("GET /metrics", &[], "");
    assert!(reply.header("content-type").starts_with("text/plain; version=0.0.4"));
    let metrics = reply.body;
    assert!(!metrics.contains("secret"), "{metrics}");
    assert!(metrics.contains("intentd_percepts_total{outcome=\"rejected\"} 1\n"), "{metrics}");

    let queries = concat!(
        include_str!("../../deploy/monitoring/alerts.yaml"),
        include_str!("../../deploy/monitoring/dashboard.json")
    );
    let words = queries.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names: Vec<_> = words.filter(|word| word.starts_with("intentd_")).collect();
    assert!(names.len() > 20);
    for name in names {
        assert!(
            metrics.lines().any(|line| line.split([' ', '{']).next() == Some(name)),
            "{name}:\n{metrics}"
        );
    }
}
