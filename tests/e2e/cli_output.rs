//! What the CLI prints: someone's text stays text in a terminal, in Mermaid and in DOT.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use intentd::api::{Kind, OPERATIONS, schema};
use serde_json::json;

use crate::cli::{client, finish, ok};
use crate::support::*;

const STEERING: &str = "\u{1b}]0;owned\u{7}\u{1b}[2J\u{9b}2J\r\u{8}\u{7f}\u{202e}";

/// Our own styles aside, nothing in it may steer a terminal.
fn assert_harmless(what: &str, output: &str) {
    let mut parts = output.split("\u{1b}[");
    let first = parts.next().unwrap();
    let after_styles = parts
        .map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix('m').expect(what));
    let text: String = [first].into_iter().chain(after_styles).collect();
    assert!(!text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{what}: {text:?}");
}

/// What a command writes to a terminal of this width.
fn in_terminal(command: &Command, columns: u16) -> String {
    let script = "import fcntl, os, pty, struct, sys, termios
pid, fd = pty.fork()
if pid == 0:
    fcntl.ioctl(1, termios.TIOCSWINSZ, struct.pack('4H', 24, int(sys.argv[1]), 0, 0))
    os.execv(sys.argv[2], sys.argv[2:])
try:
    while data := os.read(fd, 4096):
        sys.stdout.buffer.write(data)
except OSError:
    pass";
    let mut python = Command::new("python3");
    python.args(["-c", script, &columns.to_string()]).arg(command.get_program()).args(command.get_args());
    python
        .env_clear()
        .env("TERM", "xterm")
        .envs(command.get_envs().map(|(name, value)| (name, value.unwrap())));
    finish(&mut python, "").out.replace("\r\n", "\n")
}

#[tokio::test]
async fn control_characters_do_not_reach_the_terminal() {
    let rig = Rig::start(&[]).await;
    // With colour forced, the output is not filtered on its way out.
    let coloured = |line: &str| {
        let mut command = client(&rig, line);
        command.env("CLICOLOR_FORCE", "1");
        command
    };
    let mut watch =
        Process::spawn(coloured("watch").stdout(Stdio::piped()), &rig.dir.path().join("watch.log"));
    watch.logged("Watching").await;
    let text = format!("See a doctor {STEERING} now");
    let goal = |id: &str| {
        json!({"goal_id": format!("{id}{STEERING}"), "title": text, "description": text, "tags": [text],
               "reason": text, "attributes": {STEERING: text}})
    };
    for (actor, name, body) in [
        ("user", "goal.create", goal("ga")),
        ("agent", "goal.create", with(goal("gb"), json!({"hobby": text}))),
        ("user", "facts.set", json!({"facts": {STEERING: STEERING}})),
        ("user", "profile.set", json!({"people": [{"name": text}], "priorities": {&text: 0.1}})),
        ("user", "belief.create", json!({"statement": text})),
        (
            "user",
            "prediction.create",
            json!({"statement": text, "confidence": 1, "window_end": "2099-01-01"}),
        ),
    ] {
        let reply = rig.command("u", actor, name, body).await;
        assert!(reply["error"].is_null(), "{reply}");
    }
    let queries = OPERATIONS.iter().filter(|it| matches!(it.kind, Kind::Query(_)));
    let plain = queries.filter(|it| schema::request(it)["required"].is_null());
    let others = [
        "goal get ga",
        "goal get g",
        "goal why gb",
        "goal tree",
        "goal tree --format dot",
        "goal tree --format mermaid",
        "consent grant gb",
    ];
    let mut shown = 0;
    for line in plain.map(|it| it.name.replace('.', " ")).chain(others.map(String::from)) {
        let ran = finish(&mut coloured(&format!("{line} -u u")), "");
        assert_eq!(ran.code, if line == "goal get g" { 3 } else { 0 }, "{line}: {ran:?}");
        let output = ran.out + &ran.err;
        assert_harmless(&line, &output);
        shown += usize::from(output.contains("owned"));
    }
    assert!(shown >= 18, "{shown}");
    let line = BufReader::new(watch.child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(line.contains("owned") && line.contains("\u{1b}[36mgoal.proposed"), "{line}");
    assert_harmless("watch", &line);

    let json = in_terminal(&client(&rig, "goal get ga -u u --json"), 80);
    assert_harmless("--json", &json);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["goal"]["description"], text);
}

#[tokio::test]
async fn tables_fit_the_terminal_and_heed_no_color() {
    let rig = Rig::start(&[]).await;
    ok(&rig, "demo");
    assert!(in_terminal(&client(&rig, "goal list -u sam"), 80).starts_with("\u{1b}[1m"));
    assert_eq!(
        in_terminal(client(&rig, "rule list -u sam").env("NO_COLOR", "1"), 0),
        ok(&rig, "rule list -u sam")
    );
    for line in [
        "goal list",
        "intention list",
        "goal why sleep",
        "goal get visa",
        "audit list",
        "rule list",
        "metrics get",
    ] {
        let output = in_terminal(client(&rig, &format!("{line} -u sam")).env("NO_COLOR", "1"), 80);
        assert!(output.lines().count() > 5 && !output.contains('\u{1b}'), "{output}");
        assert!(output.lines().all(|line| line.chars().count() <= 80), "{output}");
    }
}

#[tokio::test]
async fn a_title_cannot_break_out_of_a_picture() {
    let rig = Rig::start(&[]).await;
    let title = "a\"]; x --> y\n%%{init: {}}%% <b>`md`</b> #35; &amp; \\N\\";
    rig.command("u", "user", "goal.create", json!({"goal_id": "\"]end", "title": title})).await;
    rig.command("u", "user", "goal.create", json!({"title": "Café", "parent_goal_id": "\"]end"})).await;
    let lines = |format: &str| -> Vec<String> {
        ok(&rig, &format!("goal graph -u u --format {format}"))
            .lines()
            .map(|line| line.trim().into())
            .collect()
    };
    let mermaid = lines("mermaid");
    let label = mermaid[1].strip_prefix("n0[\"").unwrap().strip_suffix("\"]:::active").unwrap();
    assert!(!label.contains(['"', '<', '>', '`', '%', '&', '\\', ']']), "{label}");
    let mut parts = label.split('#');
    let decoded = parts.next().unwrap().to_owned()
        + &String::from_iter(parts.map(|part| {
            let (code, rest) = part.split_once(';').unwrap();
            format!("{}{rest}", char::from_u32(code.parse().unwrap()).unwrap())
        }));
    assert_eq!(decoded, title.replace('\n', "\\n"));
    assert_eq!(mermaid[2..4], ["n1[\"Café\"]:::active", "n0 --> n1"]);
    assert_eq!(
        lines("dot")[2..],
        [
            r#"n0 [label="a\"]; x --> y\\n%%{init: {}}%% <b>`md`</b> #35; &amp;amp; \\N\\", style=bold];"#,
            r#"n1 [label="Café", style=bold];"#,
            "n0 -> n1;",
            "}"
        ]
    );
}
