//! An event, on one line.

use anstyle::{AnsiColor, Style};
use serde_json::Value;

use crate::cli::terminal::{printable, styled};

pub fn line(event: &Value) -> String {
    let time = event["time"].as_str().and_then(|time| time.get(11..19)).unwrap_or_default();
    let (user, seq) = (event["userid"].as_str().unwrap_or_default(), event["userseq"].as_u64().unwrap_or(0));
    let (place, gist) = (printable(&format!("{time}Z {user} #{seq:<3}")), printable(&gist(event)));
    let (name, rest) = gist.split_once(' ').unwrap_or((&gist, ""));
    format!("{} {} {rest}\n", styled(Style::new().dimmed(), &place), styled(colour(name).on_default(), name))
}

/// Red for what went wrong, yellow for what wants the user, and green for what moved forward.
fn colour(name: &str) -> AnsiColor {
    match name.split_once('.').unwrap_or_default() {
        (_, "blocked" | "rejected" | "error" | "stalled" | "dropped") => AnsiColor::Red,
        (_, "requested" | "expired" | "warned" | "paused" | "merge_suggested") => AnsiColor::Yellow,
        (_, "adopted" | "focused" | "activated" | "completed" | "recorded") => AnsiColor::Green,
        ("goal" | "intention", _) => AnsiColor::Cyan,
        _ => AnsiColor::Magenta,
    }
}

/// What happened, to what, and why.
pub fn gist(event: &Value) -> String {
    let text = |path: &str| event.pointer(path).and_then(Value::as_str);
    let name = text("/type").unwrap_or_default().trim_start_matches("intent.");
    let subjects =
        ["goal/title", "intention/title", "question/text", "prediction/statement", "belief/statement"];
    let data = &event["data"];
    let subject =
        subjects.into_iter().find_map(|path| text(&format!("/data/{path}"))).map(str::to_owned).or_else(
            || {
                let changes = data["changes"].as_object()?.iter();
                Some(
                    changes
                        .map(|(name, it)| format!("{name} {:.2}", it["value"].as_f64().unwrap_or_default()))
                        .collect::<Vec<_>>()
                        .join(", "),
                )
            },
        );
    let whys = [
        "reason",
        "error",
        "decision",
        "rule_id",
        "reasons",
        "prediction/status",
        "belief/confidence",
        "question/source",
    ];
    let why = whys.into_iter().find_map(|path| match data.pointer(&format!("/{path}"))? {
        Value::Null => None,
        Value::String(why) => Some(why.clone()),
        Value::Array(whys) => Some(whys.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")),
        other => Some(other.to_string()),
    });
    let why = why.unwrap_or_default();
    format!("{name:<18} {}", subject.map_or(why.clone(), |subject| format!("{subject} ({why})")))
}
