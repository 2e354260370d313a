use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::*;
use crate::titles;

/// How a run of the binary ended.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn finish(command: &mut Command, input: &str) -> Ran {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

/// The binary as a client of the rig, in the rig's folder. What stands in single quotes is one word.
pub fn client(rig: &Rig, line: &str) -> Command {
    let words = line
        .split('\'')
        .zip([false, true].into_iter().cycle())
        .flat_map(|(part, is_quoted)| if is_quoted { vec![part] } else { part.split_whitespace().collect() });
    let mut command = intentd();
    command.args(words).env("NATS_URL", rig.broker.url()).current_dir(rig.dir.path());
    command
}

/// The output of a command that must succeed.
pub fn ok(rig: &Rig, line: &str) -> String {
    let ran = finish(&mut client(rig, line), "");
    assert_eq!(ran.code, 0, "{line}: {ran:?}");
    ran.out
}

/// The reply to a command that must succeed.
pub fn reply(rig: &Rig, line: &str) -> Value {
    serde_json::from_str(&ok(rig, &format!("{line} --json"))).unwrap()
}

/// Whether it succeeded in the checkout, its stdout and its stderr.
fn run(rig: &Rig, args: &str, input: &str) -> (bool, String, String) {
    let ran = finish(client(rig, args).current_dir(env!("CARGO_MANIFEST_DIR")), input);
    (ran.code == 0, ran.out, ran.err)
}

#[tokio::test]
async fn a_published_percept_is_watched_and_listed() {
    let rig = Rig::start(&[]).await;
    let mut command = intentd();
    command.args(["watch", "--server", &rig.broker.url()]).stdout(Stdio::piped());
    let mut watch = Process::spawn(&mut command, &rig.dir.path().join("watch.log"));
    watch.logged("Watching").await;
    assert_eq!(
        run(&rig, "percept publish examples/exam.json --user sam", ""),
        (true, "".into(), "Published 1 percept.\n".into())
    );
    let mut lines = BufReader::new(watch.child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(
        lines
            .find(|line| line.contains("intention.focused"))
            .unwrap()
            .contains("Prepare for statistics exam")
    );
    for noun in ["goal", "intention"] {
        let (_, table, _) = run(&rig, &format!("{noun} list --user sam"), "");
        let first = table.lines().nth(1).unwrap();
        assert!(
            table.lines().count() == 4 && first.starts_with('*') && first.ends_with("statistics exam"),
            "{table}"
        );
    }
    let (_, table, note) = run(&rig, "goal list --user sam --limit 2", "");
    assert!(table.lines().count() == 3 && note.contains("--all"), "{table}{note}");
    assert_eq!(run(&rig, "goal list --user sam --limit 2 --all", "").1.lines().count(), 4);
    let (ok, _, error) = run(&rig, "goal list --user sam --state lost", "");
    assert!(!ok && error.contains("state: expected one of open"), "{error}");
}

#[tokio::test]
async fn every_layout_of_a_file_gives_the_same_goals() {
    let rig = Rig::start(&[]).await;
    let (a, b) = (intent(1, "One"), intent(2, "Two"));
    for (n, file) in [
        format!("{a}\n{b}"),
        format!("\u{feff}\r\n{a}\r\n\r\n{b}\r\n"),
        format!("[{a},{b}]"),
        format!("\u{feff}{:#}\n", json!([a, b])),
        format!("{a:#}\n{b:#}"),
    ]
    .iter()
    .enumerate()
    {
        let (ok, _, error) = run(&rig, &format!("percept publish - --user sam.{n}"), file);
        assert!(ok, "{error}");
        rig.settled().await;
        let listed: Value =
            serde_json::from_str(&run(&rig, &format!("goal list --json --user sam%2E{n}"), "").1).unwrap();
        assert_eq!(titles(&listed["goals"]), ["One", "Two"]);
    }
}

#[tokio::test]
async fn a_bad_line_is_named_and_the_rest_is_published() {
    let rig = Rig::start(&[]).await;
    let of = |user: &str, percept| with(percept, json!({"user_id": user}));
    let lines = [
        of("a.b", intent(1, "Red \u{1b}[31malert\nhere")).to_string(),
        "{\"percept_id\":".into(),
        of("a.b", with(intent(3, "x"), json!({"risk_score": 85}))).to_string(),
        intent(4, "x").to_string(),
        of("a.b", intent(5, "Last")).to_string(),
    ];
    let (ok, _, error) = run(&rig, "percept publish", &lines.join("\n"));
    for part in
        ["line 2: the body is not valid JSON", "line 3: risk_score", "line 4: whose percept", "Published 2"]
    {
        assert!(!ok && error.contains(part), "{error}");
    }
    rig.settled().await;
    let (_, table, _) = run(&rig, "goal list --user a.b", "");
    assert!(table.contains("Red \\u{1b}[31malert\\nhere") && table.contains("Last"), "{table}");
}

#[tokio::test]
async fn without_a_daemon_it_says_how_to_start_one() {
    let mut rig = Rig::start(&[]).await;
    rig.stop().await;
    rig.jetstream.delete_stream("INTENT_PERCEPTS").await.unwrap();
    for broker_is_up in [true, false] {
        if !broker_is_up {
            rig.broker.stop().await;
        }
        for args in ["intention list --user u", "percept publish examples/exam.json --user u"] {
            let (ok, _, error) = run(&rig, args, "");
            assert!(!ok && error.contains("intentd serve"), "{error}");
        }
    }
}
