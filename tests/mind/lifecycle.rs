use crate::sim::*;

#[test]
fn transitions_repeat_harmlessly_and_leave_a_history() {
    let mut sim = Sim::new();
    sim.create("user", "a", json!({}));
    for (verb, state) in [
        ("pause", "paused/caller"),
        ("resume", "active"),
        ("complete", "completed"),
        ("reopen", "active"),
        ("drop", "dropped"),
    ] {
        sim.pass("1m");
        sim.must("user", &format!("goal.{verb}"), json!({"goal_id": "a", "reason": verb}));
        sim.told();
        assert_eq!(
            (sim.act("user", verb, "a"), sim.state("a"), sim.told()),
            ("ok".into(), state.into(), vec![])
        );
    }
    for verb in ["activate", "pause", "resume", "complete", "update"] {
        assert_eq!([sim.act("user", verb, "a"), sim.act("user", verb, "nothing")], ["conflict", "not_found"]);
    }
    sim.reload();
    let history = sim.query("goal.get", json!({"goal_id": "a"}))["history"].take();
    let line =
        |entry: &Value| ["at", "change", "actor", "reason"].map(|key| entry[key].as_str().unwrap()).join(" ");
    assert_eq!(
        history.as_array().unwrap().iter().map(line).collect::<Vec<_>>(),
        [
            "2027-01-04T09:00:00Z proposed user created by user",
            "2027-01-04T09:00:00Z activated arbiter a slot was free",
            "2027-01-04T09:01:00Z paused user pause",
            "2027-01-04T09:02:00Z activated user resume",
            "2027-01-04T09:03:00Z completed user complete",
            "2027-01-04T09:04:00Z reopened user reopen",
            "2027-01-04T09:04:00Z activated arbiter a slot was free",
            "2027-01-04T09:05:00Z dropped user drop",
        ]
    );
}

#[test]
fn the_agent_cannot_do_what_only_the_user_may() {
    let mut sim = Sim::new();
    sim.create("user", "mine", json!({"due_at": "2027-02-01"}));
    sim.create("operator", "resting", json!({"state": "paused"}));
    sim.create("agent", "its", json!({}));
    sim.create("agent", "over", json!({}));
    sim.act("agent", "drop", "over");
    let before = sim.goals("all");
    sim.told();
    for (name, body) in [
        ("create", json!({"title": "new", "origin": "user"})),
        ("drop", json!({"goal_id": "mine"})),
        ("update", json!({"goal_id": "mine", "title": "other"})),
        ("update", json!({"goal_id": "mine", "due_at": null})),
        ("update", json!({"goal_id": "mine", "starts_at": "2027-01-20"})),
        ("update", json!({"goal_id": "mine", "origin": "agent_self"})),
        ("update", json!({"goal_id": "its", "origin": "user"})),
        ("resume", json!({"goal_id": "resting"})),
        ("activate", json!({"goal_id": "resting"})),
        ("reopen", json!({"goal_id": "over"})),
    ] {
        for actor in ["planner", "agent", "self_reflection"] {
            assert_eq!(
                code(&sim.command(actor, &format!("goal.{name}"), body.clone())),
                "forbidden",
                "{body}"
            );
        }
    }
    for actor in ["arbiter", "USER", "nobody"] {
        assert_eq!(sim.act(actor, "pause", "its"), "forbidden");
    }
    // Nor can it put an end to the user's pause by pausing for a shorter time.
    sim.must("planner", "goal.pause", json!({"goal_id": "resting", "until": "2027-01-04T10:00:00Z"}));
    assert_eq!((sim.goals("all"), sim.told()), (before, vec![]));
    sim.pass("2h");
    assert_eq!(sim.state("resting"), "paused/caller");
}

#[test]
fn a_callers_pause_ends_only_with_resume_or_its_time() {
    let mut sim = Sim::new();
    sim.create("user", "Swim", json!({}));
    assert_eq!(
        code(&sim.command("user", "goal.pause", json!({"goal_id": "Swim", "until": "2027-01-01"}))),
        "invalid"
    );
    sim.must("user", "goal.pause", json!({"goal_id": "Swim", "until": "2027-01-06"}));
    sim.perceive("UserIntent", "Swim", json!({}));
    sim.pass("1d 14h 59m 59s");
    assert_eq!(sim.state("Swim"), "paused/caller");
    sim.told();
    sim.pass("1s");
    assert_eq!(sim.events[0]["reason"], "its pause has run out");
    assert_eq!(sim.told(), ["goal.activated Swim", "intention.adopted Swim", "intention.focused Swim"]);
}

#[test]
fn an_update_changes_what_it_names_and_null_clears() {
    let mut sim = Sim::new();
    let goal = sim.create(
        "user",
        "a",
        json!({"description": "d", "tags": "t", "due_at": "2027-02-01", "priority": "high"}),
    );
    sim.told();
    let edit = json!({"goal_id": "a", "title": "b", "due_at": null, "expected_revision": goal["revision"]});
    let goal = sim.must("user", "goal.update", edit.clone())["goal"].take();
    assert_eq!(
        json!([goal["description"], goal["tags"], goal["priority"], goal["due_at"]]),
        json!(["d", ["t"], 0.9, null])
    );
    assert_eq!(sim.events[0]["reason"], "changed title (it was \"a\"), due_at (it was 2027-02-01T23:59:59Z)");
    assert_eq!(sim.told(), ["goal.updated b", "intention.updated b"]);
    assert_eq!(code(&sim.command("user", "goal.update", edit)), "conflict");
    assert_eq!(sim.perceive("UserIntent", "b", json!({}))["outcome"], "reinforced");
    assert_eq!(sim.perceive("UserIntent", "a", json!({}))["outcome"], "created");
}

#[test]
fn creating_reinforces_the_same_goal_unless_an_id_is_chosen() {
    let mut sim = Sim::new();
    let mut create = |body| sim.command("curiosity_engine", "goal.create", body);
    let made = create(json!({"title": "Study bees"}));
    assert_eq!([&made["goal"]["origin"], &made["goal"]["horizon"]], ["curiosity", "task"]);
    assert!(uuid::Uuid::try_parse(made["goal"]["goal_id"].as_str().unwrap()).is_ok());
    assert_eq!(create(json!({"title": "studying bees"}))["created"], false);
    assert_eq!(create(json!({"title": "Study bees", "goal_id": 7}))["goal"]["goal_id"], "7");
    sim.act("agent", "drop", "7");
    assert_eq!(
        code(&sim.command("user", "goal.create", json!({"title": "Other", "goal_id": "7"}))),
        "conflict"
    );
}

#[test]
fn limits_refuse_the_whole_input() {
    let mut sim = Sim::with(&[("limits.open_goals", "2")]);
    let three = json!({"candidate_goal_summaries": ["a", "b", "c"]});
    assert_eq!(code(&sim.perceive("UserIntent", "x", three)), "limit");
    assert_eq!((sim.goals("all"), sim.told()), (vec![], vec![]));
    let big =
        |key: &str| -> Value { (0..10).map(|n| (format!("{key}{n}"), json!("x".repeat(16_000)))).collect() };
    sim.create("user", "a", json!({"attributes": big("a")}));
    let reply = sim.command("user", "goal.update", json!({"goal_id": "a", "execution_context": big("b")}));
    assert!(reply["error"]["message"].as_str().unwrap().contains("limits.message_bytes"), "{reply}");
}

#[test]
fn lists_filter_and_page_through_open_and_closed_goals() {
    let mut sim = Sim::new();
    sim.create("user", "Café visit", json!({"tags": ["Fun", "out"], "horizon": "project"}));
    sim.create("user", "done", json!({"tags": "fun", "description": "at the CAFÉ"}));
    sim.create("agent", "knit", json!({"hobby": {"title": "Knitting", "value_tags": "calm"}}));
    sim.create("system_maintenance", "vacuum", json!({}));
    sim.act("user", "complete", "done");
    for (filter, expected) in [
        (json!({}), "Café visit,knit,vacuum"),
        (json!({"state": "all"}), "Café visit,done,knit,vacuum"),
        (json!({"state": "Completed"}), "done"),
        (json!({"state": "all", "tags": "FUN"}), "Café visit,done"),
        (json!({"tags": ["fun", "in"]}), ""),
        (json!({"state": "all", "text": "cafe\u{301}"}), "Café visit,done"),
        (json!({"horizon": "task", "origin": "maintenance"}), "vacuum"),
        (json!({"category": "hobby_only"}), "knit"),
    ] {
        let (mut titles, mut cursor) = (Vec::new(), Value::Null);
        loop {
            let mut page =
                sim.query("goal.list", with(filter.clone(), json!({"limit": 1, "cursor": cursor})));
            assert_eq!(
                page["counts"]["state"],
                json!({"proposed": 0, "active": 3, "paused": 0, "completed": 1, "dropped": 0})
            );
            titles.extend(
                page["goals"].as_array().unwrap().iter().map(|it| it["title"].as_str().unwrap().to_owned()),
            );
            cursor = page["next_cursor"].take();
            if cursor.is_null() {
                break;
            }
        }
        assert_eq!(titles.join(","), expected, "{filter}");
    }
    let hobbies = sim.query("hobby.list", json!({}))["hobbies"].take();
    assert_eq!(
        hobbies,
        json!([{"hobby_id": "h_knitting", "title": "Knitting", "link_strength": 0.5, "value_tags": ["calm"]}])
    );
}

#[test]
fn the_agents_maintenance_goal_is_housekeeping() {
    let mut sim = Sim::new();
    for (id, actor, stated, origin) in [
        ("a", "self_reflection", None, "system_maintenance"),
        ("b", "self_reflection", Some("agent_self"), "agent_self"),
        ("c", "user", None, "user"),
        ("d", "operator", None, "user"),
    ] {
        assert_eq!(sim.create(actor, id, json!({"kind": "maintenance", "origin": stated}))["origin"], origin);
    }
}
