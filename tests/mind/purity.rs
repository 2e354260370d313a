//! Holds the rules in docs/architecture.md about what each module must never know.

use std::path::Path;

fn mentions(path: &Path, words: &[&str]) -> Vec<String> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| mentions(&entry.unwrap().path(), words)).collect();
    }
    let source = std::fs::read_to_string(path).unwrap();
    words
        .iter()
        .filter(|word| source.contains(**word))
        .map(|word| format!("{}: {word}", path.display()))
        .collect()
}

#[test]
fn modules_keep_to_what_they_may_know() {
    let outside =
        ["tokio", "async_nats", "redb", "axum", "std::fs", "std::io", "std::net", "std::env", "std::thread"];
    let upwards = ["crate::store", "crate::engine", "crate::bus", "crate::cli"];
    let rules = [
        (
            "mind",
            [&outside[..], &upwards, &["crate::api", "::now()", "new_v4", "tracing", "chrono"]].concat(),
        ),
        ("api", [&outside[..], &upwards].concat()),
        ("store", vec!["async_nats", "tokio", "crate::api", "crate::engine", "crate::bus"]),
        ("engine", vec!["async_nats", "redb", "crate::bus"]),
        ("bus", vec!["redb", "mind::goal", "mind::arbiter"]),
        ("cluster", vec!["redb", "mind::goal", "mind::arbiter"]),
        ("advisor", vec!["redb", "crate::store", "crate::engine"]),
        ("mcp", vec!["redb", "crate::store", "crate::engine"]),
        ("console", vec!["redb", "crate::store", "crate::engine"]),
        ("cli", vec!["redb", "crate::store", "crate::engine"]),
    ];
    for (module, words) in rules {
        let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module);
        assert_eq!(mentions(&dir, &words), [""; 0]);
    }
}
