//! The commands that come from the table of operations.

use intentd::api::OPERATIONS;
use serde_json::json;

use crate::cli::{client, finish, ok, reply};
use crate::support::*;
use crate::titles;

#[test]
fn every_operation_is_a_command_with_a_flag_for_each_field() {
    let completions = finish(intentd().args(["completions", "bash"]), "").out;
    for operation in OPERATIONS {
        let words = operation.full_name().replace('_', "-");
        let help = finish(intentd().args(words.split('.')).arg("--help"), "");
        assert!(help.code == 0 && help.out.contains("--json"), "{words}: {help:?}");
        let schema = intentd::api::schema::request(operation);
        let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name);
        for name in fields.filter(|name| *name != "user_id") {
            let flag = format!("--{}", name.replace('_', "-"));
            let is_flag = help.out.contains(&flag) && completions.contains(&flag);
            assert!(is_flag || help.out.contains(&format!("[{}]", name.to_uppercase())), "{words}: {name}");
        }
    }
}

#[tokio::test]
async fn arguments_become_the_fields_of_a_request() {
    let rig = Rig::start(&[]).await;
    std::fs::write(rig.dir.path().join("context.json"), "\u{feff}{\r\n\"room\": 7\r\n}\r\n").unwrap();
    let line = r#"goal create '[007] @home' -u u --goal-id 007 --horizon Project --priority high --tag a,b --tags c
        --due-at 2099-01-02 --attributes '{"n": 1.5}' --execution-context @context.json --follow-up 'Rest, then eat'"#;
    let goal = reply(&rig, line)["goal"].take();
    let expected = json!({
        "title": "[007] @home", "goal_id": "007", "horizon": "project", "tags": ["a", "b", "c"],
        "attributes": {"n": 1.5}, "execution_context": {"room": 7},
        "created_by_actor": "operator",
    });
    assert_eq!(with(goal.clone(), expected), goal);
    assert!(goal["due_at"].as_str().unwrap().starts_with("2099-01-02T23:59:59"));
    assert_eq!(goal["follow_ups"][0]["title"], "Rest, then eat");

    let goal = reply(
        &rig,
        r#"goal update 007 -u u --unset due_at --body '{"progress": 0.1, "title": "New"}' --progress 0.5"#,
    );
    let goal = &goal["goal"];
    assert_eq!(json!([goal["due_at"], goal["progress"], goal["title"]]), json!([null, 0.5, "New"]));
    assert_eq!(reply(&rig, "goal create Mine -u u --as agent")["goal"]["origin"], "agent_self");
    assert_eq!(reply(&rig, "profile set -u u --auto-drop")["profile"]["auto_drop"], true);
    assert_eq!(reply(&rig, "profile set -u u --auto-drop false")["profile"]["auto_drop"], false);
    assert_eq!(reply(&rig, "goal propose One Two -u u")["accepted"].as_array().unwrap().len(), 2);
    assert_eq!(reply(&rig, "drive set_range rest --max 0.4 -u u")["drives"]["rest"]["max"], 0.4);
    assert_eq!(reply(&rig, "status")["ready"], true);
    assert_eq!(reply(&rig, "admin users")["users"][0]["user_id"], "u");

    let raw = rig.nats.request("intent.query.u.profile.get", "".into()).await.unwrap().payload;
    assert_eq!(ok(&rig, "profile get -u u --json").trim_end().as_bytes(), raw);
    let pages = ok(&rig, "goal list -u u --limit 3 --all --json");
    let pages: Vec<serde_json::Value> =
        pages.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(Vec::from_iter(pages.iter().map(|page| titles(&page["goals"]).len())), [3, 1]);
}

#[tokio::test]
async fn a_unique_prefix_stands_for_an_id() {
    let rig = Rig::start(&[]).await;
    for id in ["ab", "abc1", "abc2", "closed-one"] {
        ok(&rig, &format!("goal create 'Title of {id}' --goal-id {id} -u u"));
    }
    ok(&rig, "goal create Elsewhere --goal-id closed-two -u other");
    ok(&rig, "goal complete clo -u u");
    assert_eq!(reply(&rig, "goal get c -u u")["goal"]["state"], "completed");
    assert_eq!(reply(&rig, "goal get ab -u u")["goal"]["goal_id"], "ab");
    let ambiguous = finish(&mut client(&rig, "goal drop abc -u u"), "");
    assert!(ambiguous.code == 3 && ambiguous.err.contains("abc1  Title of abc1\n  abc2"), "{ambiguous:?}");

    // The id of a new goal is taken as it is, while those that it names are expanded.
    let goal = reply(&rig, "goal create New --goal-id closed --blocked-by abc2 -u u")["goal"].take();
    assert_eq!(goal["goal_id"], "closed");
    let short = |table: String| {
        table
            .split_whitespace()
            .find(|it| it.len() == 8 && it.chars().all(|c| c.is_ascii_hexdigit()))
            .unwrap()
            .to_owned()
    };
    let parent = short(ok(&rig, "goal create Parent -u u"));
    let child = reply(&rig, &format!("goal create Child --parent-goal-id {parent} -u u"));
    assert!(child["goal"]["parent_goal_id"].as_str().unwrap().starts_with(&format!("{parent}-")));
    ok(&rig, "belief create 'It rains' -u u");
    let belief = short(ok(&rig, "belief list -u u"));
    assert_eq!(reply(&rig, &format!("belief add-evidence {belief} yes -u u"))["belief"]["evidence_count"], 1);

    for n in 0..11 {
        rig.command("u", "user", "goal.create", json!({"goal_id": format!("z{n:02}"), "title": "z"})).await;
    }
    let many = finish(&mut client(&rig, "goal get z -u u"), "").err;
    assert!(many.contains("z09  z\n  …") && !many.contains("z10"), "{many}");
}

#[tokio::test]
async fn each_kind_of_failure_has_its_exit_code() {
    let mut rig = Rig::start(&["LIMITS__TITLE_CHARS=40"]).await;
    ok(&rig, "goal create Mine --goal-id mine -u u");
    ok(&rig, "goal create 'Book a doctor' --goal-id doctor --as agent -u u");
    for (code, line, cause) in [
        (1, "facts set @missing.json", "missing.json"),
        (1, "facts set {a}", "facts: not valid JSON"),
        (2, "goal get", "GOAL_ID"),
        (2, "goal list --limit few", "expected a number"),
        (3, "goal update mine --due-at 03/04/2027", "due_at"),
        (4, "goal get nothing", "nothing"),
        (5, "goal pause mine --expected-revision 99", "revision"),
        (6, "consent record {} granted --as agent", "forbidden"),
        (7, "goal create 'Pay $5,000 to Bob'", "threshold"),
        (8, "goal activate doctor", "needs_consent"),
        (9, &format!("goal create {}", "x".repeat(41)), "title_chars"),
    ] {
        let ran = finish(&mut client(&rig, &format!("{line} -u u")), "");
        assert!(ran.code == code && ran.err.contains(cause) && ran.out.is_empty(), "{line}: {ran:?}");
    }
    let refused = finish(&mut client(&rig, "goal get nothing -u u --json"), "");
    assert!(refused.code == 4 && refused.out.starts_with(r#"{"error":{"code":"not_found""#), "{refused:?}");
    rig.stop().await;
    assert_eq!(finish(&mut client(&rig, "status"), "").code, 10);
    rig.broker.stop().await;
    for line in ["status", "cluster status", "cluster import data/intentd.redb"] {
        assert_eq!(finish(&mut client(&rig, line), "").code, 10, "{line}");
    }
}

#[tokio::test]
async fn consent_is_given_by_goal_or_by_life_area() {
    let rig = Rig::start(&[]).await;
    for (id, title) in
        [("doctor", "Book a doctor"), ("pills", "Order the pills"), ("tax", "File the tax return")]
    {
        ok(&rig, &format!("goal create '{title}' --goal-id {id} --as agent -u u"));
    }
    let states = || {
        let goals = reply(&rig, "goal list --state all -u u")["goals"].take();
        json!([goals[0]["state"], goals[1]["state"], goals[2]["state"]])
    };
    let asked = reply(&rig, "consent list -u u")["pending"][0]["consent_scope"].take();
    assert_eq!(reply(&rig, "consent grant doc -u u --for 2h")["consent"]["consent_scope"], asked);
    assert_eq!(states(), json!(["active", "proposed", "proposed"]));
    ok(&rig, "consent grant --life-area health -u u");
    ok(&rig, "consent deny tax -u u");
    assert!(ok(&rig, "consent revoke doc -u u").contains("paused"));
    assert_eq!(states(), json!(["paused", "active", "dropped"]));
    assert_eq!(finish(&mut client(&rig, "consent grant -u u"), "").code, 2);
}

#[tokio::test]
async fn erasing_needs_a_yes() {
    let rig = Rig::start(&[]).await;
    ok(&rig, "goal create Kept -u u");
    let unasked = finish(&mut client(&rig, "user erase -u u"), "u\n");
    assert!(unasked.code == 1 && unasked.err.contains("--yes"), "{unasked:?}");
    assert!(ok(&rig, "user export -u u").contains("Kept"));
    ok(&rig, "user erase -u u --yes");
    assert!(!ok(&rig, "user export -u u").contains("Kept"));
}

#[tokio::test]
async fn erasing_an_unknown_user_is_no_success() {
    let rig = Rig::start(&[]).await;
    ok(&rig, "goal create Kept -u sam");
    for user in ["Sam", "sa", "samm"] {
        let ran = finish(&mut client(&rig, &format!("user erase -u {user} --yes")), "");
        assert!(ran.code == 4 && ran.err.contains("held nothing") && ran.out.is_empty(), "{ran:?}");
    }
    ok(&rig, "user erase -u sam --yes");
    assert_eq!(reply(&rig, "admin users")["users"], json!([]));
}

#[tokio::test]
async fn resending_says_what_became_of_the_percept() {
    let rig = Rig::start(&[]).await;
    rig.publish("u", "{oops").await;
    std::fs::write(rig.dir.path().join("mended"), intent(1, "Mended").to_string()).unwrap();
    for (code, line, said) in [
        (3, "admin resend 1", "rejected again, as 2: "),
        (3, "admin resend 1 --json", "rejected again, as 3: "),
        (3, "admin resend 1 --percept mended", "write @mended"),
        (0, "admin resend 1 --percept @mended", "has taken it"),
    ] {
        let ran = finish(&mut client(&rig, line), "");
        assert!(ran.code == code && ran.err.contains(said), "{line}: {ran:?}");
    }
    // Where text will do, a file of that name changes nothing.
    assert_eq!(
        reply(&rig, "goal create G --follow-up mended -u u")["goal"]["follow_ups"][0]["title"],
        "mended"
    );
}
