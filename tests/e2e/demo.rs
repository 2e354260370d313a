//! `intentd demo`, run where there is no other file.

use serde_json::json;

use crate::cli::{client, finish, ok, reply};
use crate::support::*;

#[tokio::test]
async fn the_walk_through_in_the_readme() {
    let rig = Rig::start(&[]).await;
    let said = ok(&rig, "demo");
    let suggested =
        said.lines().filter_map(|line| Some(line.strip_prefix("  intentd ")?.split_once('#')?.0.trim()));
    let suggested: Vec<_> = suggested.filter(|line| *line != "console").collect();
    assert!(
        suggested.iter().all(|line| include_str!("../../README.md").contains(&format!("intentd {line}")))
    );
    assert!(!ok(&rig, "intention list -u sam").contains("sleep"));
    let [tree, why, granted, intentions] =
        &suggested.iter().map(|line| ok(&rig, line)).collect::<Vec<_>>()[..]
    else {
        panic!("{said}")
    };
    assert!(
        tree.contains("\n   └─ Go over the mistakes with Ana  mistakes  [proposed, blocked by papers]\n"),
        "{tree}"
    );
    assert!(tree.contains("  sleep  [proposed, needs consent]\n"), "{tree}");
    assert_eq!(tree.matches("needs consent").count(), 1, "{tree}");
    assert!(why.contains("It waits because it needs consent."), "{why}");
    assert!(granted.contains("sleep  active"), "{granted}");
    assert!(intentions.contains("Help Sam sleep well"), "{intentions}");
}

#[tokio::test]
async fn it_leaves_something_everywhere_once() {
    let rig = Rig::start(&[]).await;
    ok(&rig, "demo --user kim");
    for (line, list) in [
        ("goal get visa", "plans"),
        ("goal graph", "edges"),
        ("consent list", "pending"),
        ("hobby list", "hobbies"),
        ("attention get", "cycles"),
        ("belief list", "beliefs"),
        ("hypothesis list", "hypotheses"),
        ("suggestion list", "suggestions"),
        ("prediction list --status refuted", "predictions"),
        ("prediction list --status confirmed", "predictions"),
        ("audit list --kind blocked", "entries"),
        ("rule list --layer user", "rules"),
    ] {
        eventually(line, async || reply(&rig, &format!("{line} -u kim"))[list].get(0).cloned()).await;
    }
    // The drives and attention go on making goals of their own.
    let made = || {
        let goals = ok(&rig, "goal list -u kim --state all --category user").lines().count();
        (goals, reply(&rig, "prediction list -u kim")["predictions"].take())
    };
    let before = made();
    assert!(ok(&rig, "demo --user kim").contains("has been played"));
    assert_eq!(made(), before);
    ok(&rig, "user erase -u kim --yes");
    ok(&rig, "demo --user kim");
    assert_eq!(made().0, before.0);
}

#[tokio::test]
async fn it_leaves_a_real_user_alone() {
    let rig = Rig::start(&[]).await;
    let seq = rig.command("sam", "user", "goal.create", json!({"title": "Real"})).await["seq"].take();
    let ran = finish(&mut client(&rig, "demo"), "");
    assert!(ran.code == 1 && ran.err.contains("another --user"), "{ran:?}");
    assert_eq!(reply(&rig, "goal list -u sam")["seq"], seq);
}

#[tokio::test]
async fn the_link_to_the_console_is_printed_only_while_its_daemon_runs() {
    let mut rig = Rig::start(&[]).await;
    let link = |rig: &Rig, dir: &str| finish(&mut client(rig, &format!("console --data-dir {dir}")), "");
    let elsewhere = link(&rig, "elsewhere");
    assert!(elsewhere.code == 1 && elsewhere.err.contains("intentd serve"), "{elsewhere:?}");
    assert_eq!(link(&rig, "data").out, web::Web::of(&rig.dir).await.link + "\n");
    rig.daemon.kill();
    let stale = link(&rig, "data");
    assert!(stale.code == 10 && stale.out.is_empty() && stale.err.contains("intentd serve"), "{stale:?}");
    rig.restart().await;
    assert_eq!(link(&rig, "data").code, 0);
}
