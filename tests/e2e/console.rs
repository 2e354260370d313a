//! The console's pages and buttons, without a browser and with one.

use std::process::Command;

use serde_json::json;

use crate::support::web::Web;
use crate::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)>\"'</svg></title><script>alert(2)</script>";

async fn demo() -> (Rig, Web) {
    let rig = Rig::start(&[]).await;
    let played = intentd().args(["demo", "--server", &rig.broker.url()]).output().unwrap();
    assert!(played.status.success(), "{played:?}");
    let web = Web::of(&rig.dir).await;
    (rig, web)
}

async fn state(rig: &Rig, id: &str) -> String {
    rig.query("sam", "goal.get", json!({"goal_id": id})).await["goal"]["state"].as_str().unwrap().into()
}

#[tokio::test]
async fn every_page_shows_its_part_of_the_demo() {
    let (_rig, web) = demo().await;
    let pages: [(&str, &[&str]); 14] = [
        ("/", &["href=\"/users/sam\"", "Percepts waiting"]),
        ("/users/sam", &["Primary focus", "Do two past papers", "May I take this up?", "waits for consent"]),
        ("/users/sam/goals", &["Book the trip to Hanoi", "blocked by another goal", "set aside by user"]),
        ("/users/sam/goals?state=dropped&origin=&text=bike", &["Find a second-hand bike"]),
        (
            "/users/sam/goal?goal_id=visa",
            &["urgency", "apply at the embassy", "failed", "Book the trip to Hanoi"],
        ),
        ("/users/sam/goal?goal_id=notes", &["A closed goal has no score", "pages: 9", "Reopen"]),
        ("/users/sam/goal?goal_id=sleep", &["It waits because", "value=\"granted\""]),
        ("/users/sam/graph", &["Get a visa for Vietnam blocks Book the trip to Hanoi", "<foreignObject"]),
        ("/users/sam/consents", &["Help Sam sleep well", "agent goal in sensitive area"]),
        ("/users/sam/merges", &["Repair the leaky faucet", "Fix the dripping tap", "90% alike"]),
        ("/users/sam/motivation", &["task completion", "frustration", "goal relevance", "to 0.70"]),
        (
            "/users/sam/predictions",
            &["Ana agrees to help", "refuted", "80% to 100% sure: 67% of 3 came true"],
        ),
        ("/users/sam/policy", &["Europe/Berlin", "ask_before_posting", "amount: (gt: 1000"]),
        ("/users/sam/audit", &["financial_transaction_safety", "Fewer distractions before the exam"]),
    ];
    for (path, texts) in pages {
        let page = web.page(path).to_lowercase();
        for text in texts {
            assert!(page.contains(&text.to_lowercase()), "{path} lacks {text}:\n{page}");
        }
    }
    assert!(!web.page("/users/sam/goals?text=visa").contains("Hanoi"));
    assert!(!web.page("/users/sam/audit?kind=blocked").contains("Fewer distractions"));
    assert!(web.page("/users/nobody").contains("No goal is being pursued"));
}

#[tokio::test]
async fn the_buttons_are_plain_forms() {
    let (rig, web) = demo().await;
    let press = |fields: &[(&str, &str)]| web.post("/users/sam/goal?goal_id=sleep", fields);
    let scope = rig.query("sam", "consent.list", json!({})).await["pending"][0]["consent_scope"].to_string();
    let answer = |decision| {
        [
            ("operation", "consent.record"),
            ("consent_scope:json", &*scope),
            ("decision", decision),
            ("duration", ""),
        ]
    };
    assert_eq!(press(&answer("granted")).header("location"), "/users/sam/goal?goal_id=sleep");
    assert_eq!(state(&rig, "sleep").await, "active");
    let page = web.page("/users/sam/consents");
    assert!(["Help Sam sleep well", "by operator", "Revoke"].iter().all(|it| page.contains(it)), "{page}");
    press(&answer("revoked"));
    assert_eq!(state(&rig, "sleep").await, "paused");

    let refused = press(&[("operation", "goal.resume"), ("goal_id", "sleep")]);
    assert!(refused.status == 428 && refused.body.contains("Go back"), "{refused:?}");
    let erased = press(&[("operation", "user.erase")]);
    assert!(erased.status == 400 && erased.body.contains("no button"), "{erased:?}");
    let garbled = press(&[("operation", "goal.drop"), ("goal_id:json", "{")]);
    assert!(garbled.status == 400 && garbled.body.contains("is not JSON"), "{garbled:?}");
    assert_eq!(state(&rig, "sleep").await, "paused");
}

#[tokio::test]
async fn text_stays_text_and_any_id_has_an_address() {
    let rig = Rig::start(&[]).await;
    let (web, user, id) = (Web::of(&rig.dir).await, "a%2Eb+c@d", format!("../{MARKUP}&x=#"));
    let goal = json!({"goal_id": id, "title": MARKUP, "description": MARKUP, "tags": [MARKUP]});
    let step = json!({"title": format!("Step {MARKUP}"), "parent_goal_id": id, "life_areas": ["health"]});
    let prediction = json!({"statement": MARKUP, "confidence": 0.5, "window_end": "2099-01-01", "criteria": {"operator": true}});
    let rule = json!({"id": "r", "target": "plan", "effect": "block", "conditions": {"tag": MARKUP}});
    for (actor, operation, body) in [
        ("user", "goal.create", goal),
        ("agent", "goal.create", step),
        ("user", "plan.attach", json!({"goal_id": id, "plan_id": MARKUP, "summary": MARKUP})),
        ("user", "prediction.create", prediction),
        ("user", "rule.set", json!({"rule": rule})),
    ] {
        assert_eq!(rig.command(user, actor, operation, body).await["error"], json!(null));
    }
    let home = web.get("/?user=a.b%2Bc@d").header("location");
    let goal = link(&web.page(&home), "class=\"title\"").unwrap();
    let pages = ["", "/goals", "/graph", "/consents", "/predictions", "/policy", "/audit"];
    for path in pages.map(|page| format!("{home}{page}")).into_iter().chain([goal]) {
        let page = web.page(&path);
        assert!(page.contains("&#60;img src=x") && !page.contains("<img src=x"), "{path}:\n{page}");
    }
    for (path, status, cause) in [
        ("/users/sam/goal?goal_id=%3Cscript%3Ea", 404, "&#60;script&#62;a"),
        ("/users/sam/goal", 400, "goal_id"),
        ("/users/sam/goals?state=asleep", 400, "state"),
        ("/users/sam/goals?cursor=x", 400, "cursor"),
        (&format!("/users/{}", "x".repeat(129)), 400, "1 to 128"),
        ("/nowhere", 404, "no such page"),
    ] {
        let reply = web.get(path);
        assert!(reply.status == status && reply.body.contains(cause), "{path}: {reply:?}");
    }
}

/// Where the first link with this attribute leads.
fn link(page: &str, attribute: &str) -> Option<String> {
    let rest = page.split_once(&format!("{attribute} href=\""))?.1;
    Some(rest.split_once('"')?.0.replace("&#38;", "&"))
}

#[tokio::test]
async fn long_lists_and_the_graph_come_in_pages() {
    let rig = Rig::start(&[]).await;
    let web = Web::of(&rig.dir).await;
    rig.command("u", "user", "goal.create", json!({"goal_id": "top", "title": "Move", "horizon": "project"}))
        .await;
    for number in 1..120 {
        let step = json!({"title": format!("Pack box {number}"), "parent_goal_id": "top"});
        rig.command("u", "user", "goal.create", step).await;
    }
    for (first, row, counts) in [
        ("/users/u/goals?text=box", "<tr data-key", [50, 50, 19]),
        ("/users/u/graph", "<foreignObject", [50, 50, 20]),
    ] {
        let next = |page: &String| link(page, "rel=\"next\"").map(|path| web.page(&path));
        let pages = std::iter::successors(Some(web.page(first)), next);
        assert_eq!(pages.map(|page| page.matches(row).count()).collect::<Vec<_>>(), counts);
    }
    assert!(web.page("/users/u/graph").contains("other pages are not drawn"));
    assert_eq!(web.page("/users/u/goal?goal_id=top").matches("<foreignObject").count(), 20);
}

#[tokio::test]
async fn chromium_drives_the_console() {
    let (rig, web) = demo().await;
    let root = env!("CARGO_MANIFEST_DIR");
    let run = Command::new(format!("{root}/.venv/bin/python"))
        .args([&format!("{root}/tests/e2e/browser.py"), &web.link, &rig.broker.url()])
        .output()
        .expect(".venv is missing: run make test, which makes it");
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    assert_eq!(state(&rig, "sleep").await, "active");
    assert_eq!(rig.query("sam", "suggestion.list", json!({})).await["suggestions"], json!([]));
}
