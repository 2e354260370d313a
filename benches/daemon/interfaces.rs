//! The CLI, the console, MCP and replay, for a user with 10 goals and for one with 10,000.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::bus::Timings;
use crate::populated;
use crate::report::{Target, report};
use crate::support::web::Web;
use crate::support::{Rig, intentd};
use crate::workload::Workload;

const READS: &[&str] = &[
    "status",
    "intention list",
    "intention focus",
    "goal list",
    "goal list --json",
    "goal list --text zagreb",
    "goal tree",
    "goal graph",
    "goal get ID",
    "goal why ID",
    "briefing get",
    "metrics get",
    "state get",
    "consent list",
    "audit list",
    "rule list",
    "prediction list",
    "attention get",
];
const PAGES: &[&str] = &[
    "",
    "/goals",
    "/goal?goal_id=ID",
    "/graph",
    "/consents",
    "/merges",
    "/motivation",
    "/predictions",
    "/policy",
    "/audit",
];

fn median(mut work: impl FnMut()) -> f64 {
    let lap = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    Timings::new((0..15).map(lap).collect()).quantile(0.5)
}

pub async fn run(seed: u64) {
    for goals in [10, 10_000] {
        println!("A user with {goals} open goals");
        let (rig, _) = populated(seed, 1, goals, &[]).await;
        let id = rig.query("u_0", "goal.list", json!({"limit": 9})).await["goals"][8]["goal_id"].take();
        let id = id.as_str().unwrap();
        for read in READS {
            let mut command = intentd();
            command
                .args(read.replace("ID", &id[..8]).split(' '))
                .env("INTENTD_USER", "u_0")
                .env("NATS_URL", rig.broker.url());
            let run = || assert!(command.output().unwrap().status.success(), "{read}");
            report(&format!("  intentd {read}"), median(run), "ms", Target::AtMost(30.0));
        }
        let web = Web::of(&rig.dir).await;
        for page in PAGES.iter().map(|page| format!("/users/u_0{page}")).chain(["/".into()]) {
            report(
                &format!("  {page}"),
                median(|| drop(web.page(&page.replace("ID", id)))),
                "ms",
                Target::AtMost(100.0),
            );
        }
        mcp(&rig, id);
        replay(&rig, Workload::new(seed, 1), goals);
    }
}

fn mcp(rig: &Rig, id: &str) {
    let mut command = intentd();
    command
        .args(["mcp", "--user", "u_0", "--server", &rig.broker.url()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut server = command.spawn().unwrap();
    let (mut input, mut output) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut call = |method: &str, params: Value| {
        writeln!(input, "{}", json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
            .unwrap();
        let reply: Value = serde_json::from_str(&output.next().unwrap().unwrap()).unwrap();
        assert!(reply["result"].is_object() && reply["result"]["isError"] != true, "{reply}");
    };
    let client = json!({"name": "bench", "version": "0"});
    call("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
    for (name, arguments) in [
        ("briefing", json!({})),
        ("search", json!({"text": "zagreb"})),
        ("explain", json!({"goal_id": id})),
        ("propose", json!({"title": "Learn the names of clouds"})),
        ("update", json!({"goal_id": id, "progress": 0.5})),
    ] {
        let time = median(|| call("tools/call", json!({"name": name, "arguments": arguments})));
        report(&format!("  MCP {name}"), time, "ms", Target::None);
    }
    drop(input);
    server.wait().unwrap();
}

fn replay(rig: &Rig, mut workload: Workload, goals: usize) {
    let mut percepts: Vec<_> = workload.seed_goals(goals).collect();
    percepts.extend(workload.take(50_000));
    let (file, lines) = (rig.dir.path().join("replay.jsonl"), percepts.iter().map(|it| &it.body[..]));
    std::fs::write(&file, lines.collect::<Vec<_>>().join(&b'\n')).unwrap();
    let start = Instant::now();
    assert!(
        intentd()
            .args(["replay", "--user", "u_0"])
            .arg(file)
            .stdout(Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    report(
        "  intentd replay",
        percepts.len() as f64 / start.elapsed().as_secs_f64(),
        "percepts/s",
        Target::None,
    );
}
