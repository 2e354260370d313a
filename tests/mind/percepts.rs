use crate::sim::*;

fn first(reply: &Value) -> &Value {
    &reply["goals"][0]
}

fn id(reply: &Value) -> String {
    reply["goal_ids"][0].as_str().unwrap().into()
}

#[test]
fn each_type_has_its_origin_and_horizon() {
    for (kind, origin, horizon, state) in [
        ("UserIntent", "user", "task", "active"),
        ("Pattern", "agent_self", "theme", "proposed"),
        ("RiskOrOpportunity", "agent_self", "task", "active"),
        ("SystemMaintenance", "system_maintenance", "task", "active"),
        ("CuriositySignal", "curiosity", "project", "active"),
        ("StateChange", "agent_self", "task", "active"),
        ("Social", "agent_self", "task", "active"),
    ] {
        let fields = json!({"candidate_goal_summaries": "Do it", "candidate_origin": "user"});
        let reply = Sim::new().perceive(kind, "Something", fields);
        let goal = first(&reply);
        assert_eq!([&goal["origin"], &goal["horizon"], &goal["state"]], [origin, horizon, state], "{kind}");
    }
}

#[test]
fn a_request_is_adopted_at_once_and_a_repeat_is_one_quiet_event() {
    let mut sim = Sim::new();
    let before = sim.perceive("UserIntent", "Oil the gate", json!({}));
    let told = ["goal.proposed", "goal.activated", "intention.adopted", "intention.focused"];
    assert_eq!(sim.told(), told.map(|name| format!("{name} Oil the gate")));
    let after =
        sim.perceive("UserIntent", "It squeaks", json!({"candidate_goal_summaries": ["oiling gate!"]}));
    assert_eq!(sim.told(), ["goal.updated Oil the gate"]);
    assert_eq!((&after["outcome"], id(&after)), (&json!("reinforced"), id(&before)));
    assert_eq!(
        [&first(&after)["last_percept_event_id"], &first(&after)["trigger_summary"]],
        ["2", "It squeaks"]
    );
    assert!(first(&after)["arbiter_score"].as_f64() > first(&before)["arbiter_score"].as_f64());
    assert_eq!(sim.query("goal.get", json!({"goal_id": id(&after)}))["history"].as_array().unwrap().len(), 2);
}

#[test]
fn a_percept_id_counts_once_for_each_source_and_for_seven_days() {
    let mut sim = Sim::new();
    let send = |sim: &mut Sim, source: &str| {
        sim.perceive("UserIntent", "Oil the gate", json!({"percept_id": "p", "source_component": source}))["outcome"].take()
    };
    assert_eq!(
        [send(&mut sim, "a"), send(&mut sim, "a"), send(&mut sim, "b")],
        ["created", "duplicate", "reinforced"]
    );
    sim.pass("6d 23h");
    assert_eq!(send(&mut sim, "a"), "duplicate");
    sim.pass("2h");
    assert_eq!(send(&mut sim, "a"), "reinforced");
}

#[test]
fn without_candidates_a_percept_touches_or_creates() {
    let mut sim = Sim::new();
    sim.create("user", "Clean the kitchen", json!({}));
    let mut outcome = |kind, summary, fields| sim.perceive(kind, summary, fields)["outcome"].take();
    assert_eq!(outcome("StateChange", "It started to rain", json!({})), "observed");
    assert_eq!(outcome("Social", "Guests saw the kitchen", json!({})), "touched");
    assert_eq!(outcome("RiskOrOpportunity", "Kitchen cleaning is on offer", json!({})), "touched");
    assert_eq!(
        outcome("RiskOrOpportunity", "Smoke in the kitchen", json!({"risk_score": "high"})),
        "created"
    );
    assert_eq!(outcome("UserIntent", "Paint the kitchen", json!({})), "created");
    assert_eq!(sim.goals("open").len(), 3);
}

#[test]
fn a_pattern_is_adopted_on_its_third_sighting() {
    let mut sim = Sim::new();
    let states =
        [0; 3].map(|_| first(&sim.perceive("Pattern", "Reads late on Mondays", json!({})))["state"].clone());
    assert_eq!(states, ["proposed", "proposed", "active"]);
}

#[test]
fn asking_for_the_agents_goal_makes_it_the_users() {
    let mut sim = Sim::new();
    sim.create("agent", "Learn chess", json!({}));
    sim.create("agent", "Learn go", json!({}));
    sim.told();
    sim.perceive(
        "Social",
        "Asked",
        json!({"explicit_user_intent": "true", "candidate_goal_summaries": "learning chess"}),
    );
    assert_eq!(sim.told(), ["goal.updated Learn chess", "intention.updated Learn chess"]);
    sim.act("user", "activate", "Learn go");
    for id in ["Learn chess", "Learn go"] {
        assert_eq!(
            (sim.goal(id)["origin"].take(), sim.act("agent", "drop", id)),
            (json!("user"), "forbidden".into())
        );
    }
}

#[test]
fn only_the_user_can_speak_as_the_user_or_change_their_goal() {
    let mut sim = Sim::new();
    let percept = sim.percept("UserIntent", "Wire money", json!({}));
    assert_eq!(code(&sim.command("planner", "percept.submit", percept)), "forbidden");
    let goal = sim.create("user", "Pay rent", json!({"due_at": "2027-01-31"}));
    let named = json!({"candidate_goal_summaries": "Pay rent", "source_component": "user"});
    sim.perceive(
        "StateChange",
        "x",
        with(named.clone(), json!({"time_window": {"end": "2027-06-01"}, "attributes": {"a": 1}})),
    );
    assert_eq!(
        [&sim.goal("Pay rent")["due_at"], &sim.goal("Pay rent")["attributes"]],
        [&goal["due_at"], &Value::Null]
    );
    for action in ["pause", "complete", "cancel"] {
        let reply = sim.perceive("StateChange", "x", with(named.clone(), json!({"goal_action": action})));
        assert_eq!(code(&reply), "forbidden");
    }
}

#[test]
fn a_completed_goal_starts_anew_and_a_dropped_one_only_for_the_user_or_an_alert() {
    let mut sim = Sim::new();
    let ask = |sim: &mut Sim, kind, fields| {
        sim.perceive(kind, "x", with(json!({"candidate_goal_summaries": "Check the boiler"}), fields))
    };
    let once = id(&ask(&mut sim, "UserIntent", json!({})));
    sim.act("planner", "complete", &once);
    let twice = id(&ask(&mut sim, "UserIntent", json!({})));
    assert_ne!(once, twice);
    sim.act("user", "drop", &twice);
    sim.reload();
    assert_eq!(ask(&mut sim, "CuriositySignal", json!({}))["outcome"], "vetoed");
    assert_eq!(code(&sim.command("agent", "goal.create", json!({"title": "checking boilers"}))), "forbidden");
    let alert = id(&ask(&mut sim, "RiskOrOpportunity", json!({"risk_score": 0.8})));
    assert_eq!(sim.act("planner", "complete", &alert), "ok");
    assert_eq!(ask(&mut sim, "Pattern", json!({}))["outcome"], "vetoed");
    assert_eq!(ask(&mut sim, "UserIntent", json!({}))["outcome"], "created");
}

#[test]
fn a_late_percept_undoes_no_newer_decision() {
    let mut sim = Sim::new();
    let say = |sim: &mut Sim, action: &str, at: &str| {
        sim.perceive("UserIntent", "Mow the lawn", json!({"goal_action": action, "timestamp": at}))["outcome"]
            .take()
    };
    say(&mut sim, "propose", "2027-01-04T08:00:00Z");
    assert_eq!(say(&mut sim, "resume", "2027-01-04T08:20:00Z"), "applied");
    assert_eq!(say(&mut sim, "pause", "2027-01-04T08:10:00Z"), "late");
    assert_eq!(say(&mut sim, "cancel", "2027-01-04T08:10:00Z"), "late");
    assert_eq!(say(&mut sim, "cancel", "2027-01-04T08:30:00.500Z"), "applied");
    assert_eq!(say(&mut sim, "propose", "2027-01-04T08:25:00Z"), "late");
    // Whole seconds may have been cut from after the decision, and no offset could be any time.
    assert_eq!(say(&mut sim, "propose", "2027-01-04T08:30:00Z"), "created");
    assert_eq!(say(&mut sim, "complete", "2027-01-04 01:00:00"), "applied");
}

#[test]
fn the_agents_later_decision_does_not_swallow_the_users_word() {
    let mut sim = Sim::new();
    sim.create("agent", "Mow the lawn", json!({}));
    sim.act("agent", "drop", "Mow the lawn");
    let asked = sim.perceive("UserIntent", "Mow the lawn", json!({"timestamp": "2027-01-04T08:00:00Z"}));
    assert_eq!(asked["outcome"], "created");
    sim.act("planner", "pause", &id(&asked));
    let cancel = json!({"goal_action": "cancel", "timestamp": "2027-01-04T08:30:00Z"});
    assert_eq!(first(&sim.perceive("UserIntent", "Mow the lawn", cancel))["state"], "dropped");
}

#[test]
fn windows_set_deadlines_and_tell_tasks_apart() {
    let mut sim = Sim::with(&[("percepts.time_zone", "America/New_York")]);
    let during = |sim: &mut Sim, start: &str, end: &str, action: &str| {
        sim.perceive(
            "UserIntent",
            "Walk the dog",
            json!({"time_window": {"start": start, "end": end}, "goal_action": action}),
        )
    };
    let (tuesday, wednesday) = (
        during(&mut sim, "2027-01-05", "2027-01-05", "propose"),
        during(&mut sim, "2027-01-06", "2027-01-06", "propose"),
    );
    assert_eq!(
        [&first(&tuesday)["starts_at"], &first(&tuesday)["due_at"]],
        ["2027-01-05T05:00:00Z", "2027-01-06T04:59:59Z"]
    );
    assert_ne!(id(&tuesday), id(&wednesday));
    let over = during(&mut sim, "2027-01-01", "2027-01-01", "propose");
    assert_eq!((&over["outcome"], &first(&over)["due_at"]), (&json!("created"), &Value::Null));
    assert_eq!(sim.state(&id(&tuesday)), "proposed/schedule");
    sim.pass("20h");
    assert_eq!([sim.state(&id(&tuesday)), sim.state(&id(&wednesday))], ["active", "proposed/schedule"]);
    assert_eq!(
        code(&sim.perceive("UserIntent", "Walk the dog", json!({"goal_action": "cancel"}))),
        "conflict"
    );
    assert_eq!(id(&during(&mut sim, "2027-01-06 08:00", "2027-01-06 09:00", "cancel")), id(&wednesday));
}

#[test]
fn an_action_without_a_goal_is_rejected_and_changes_nothing() {
    let mut sim = Sim::new();
    sim.create("user", "Known", json!({}));
    sim.told();
    let fields = json!({"goal_action": "complete", "candidate_goal_summaries": ["Known", "Unknown"]});
    let percept = sim.percept("UserIntent", "Done", fields).to_string();
    sim.deliver("u", percept.as_bytes());
    assert_eq!([&sim.events[0]["code"], &sim.events[0]["field"]], ["not_found", "candidate_goal_summaries"]);
    assert_eq!((sim.told(), sim.state("Known")), (vec!["percept.rejected -".into()], "active".into()));
    // Its id is not used up, so it can be sent again once it makes sense.
    sim.create("user", "Unknown", json!({}));
    sim.deliver("u", percept.as_bytes());
    assert_eq!(sim.goals("completed").len(), 2);
}

#[test]
fn steps_belong_to_their_project_and_are_not_done_twice() {
    let mut sim = Sim::new();
    let steps =
        json!({"candidate_goal_horizon": "project", "candidate_subgoal_summaries": ["Book flights", "Pack"]});
    let rome = sim.perceive("UserIntent", "Visit Rome", steps.clone());
    sim.perceive("UserIntent", "Visit Oslo", steps.clone());
    assert_eq!(sim.goals("open").len(), 6);
    assert_eq!([&rome["goals"][1]["parent_goal_id"], &rome["goals"][1]["horizon"]], [&id(&rome), "task"]);
    sim.act("planner", "complete", rome["goal_ids"][1].as_str().unwrap());
    assert_eq!(sim.perceive("UserIntent", "Visit Rome", steps)["outcome"], "reinforced");
    assert_eq!(sim.goals("open").len(), 5);
}

#[test]
fn sloppy_producers_get_what_tidy_ones_do() {
    let tidy = json!({
        "percept_id": "17", "percept_type": "CuriositySignalEvent", "source_component": "s", "summary_text": "Why?",
        "candidate_goal_summaries": ["Study moss"], "candidate_goal_horizon": "task", "candidate_origin": "agent_self",
        "topic_tags": ["plants"], "life_areas": ["home"], "salience_score": 0.7, "urgency_score": 1,
        "time_window": {"end": "2027-01-05T09:00:00Z"}, "metadata": {"goal_description": "Damp"},
    });
    let sloppy = json!({
        "percept_id": 17, "percept_type": "curiosity-signal event", "source_component": "s", "summary_text": " Why?\n",
        "candidate_goal_summaries": "Study moss ", "candidate_goal_horizon": "TASK", "candidate_origin": "Hobby",
        "topic_tags": ["plants", null, "Plants", ""], "life_areas": "HOME", "salience_score": "Medium‑High", "urgency_score": "1.0",
        "time_window": {"start": null, "end": 1_799_139_600_000_u64}, "metadata": {"goal_description": "Damp", "x": [1]},
        "risk_score": null, "goal_id": null, "candidate_subgoal_summaries": null, "actors": [{"id": 1}], "mood": "odd",
    });
    let goals = |body: String| {
        let mut sim = Sim::new();
        sim.deliver("u.s", body.as_bytes());
        sim.goals("all")
    };
    assert_eq!(goals(tidy.to_string()).len(), 1);
    assert_eq!(goals(format!("\u{feff}{sloppy:#}\r\n")), goals(tidy.to_string()));
}

#[test]
fn a_bad_percept_is_rejected_by_its_field() {
    let mut sim = Sim::new();
    let deep = (0..40).fold(json!(1), |inner, _| json!([inner]));
    for (fields, field, code) in [
        (json!({"percept_id": null}), json!("percept_id"), "invalid"),
        (json!({"percept_type": "Gossip"}), json!("percept_type"), "invalid"),
        (json!({"summary_text": " "}), json!("summary_text"), "invalid"),
        (json!({"salience_score": 85}), json!("salience_score"), "invalid"),
        (json!({"risk_score": "NaN"}), json!("risk_score"), "invalid"),
        (json!({"urgency_score": true}), json!("urgency_score"), "invalid"),
        (json!({"timestamp": "03/04/2027"}), json!("timestamp"), "invalid"),
        (json!({"time_window": {"end": "soon"}}), json!("time_window.end"), "invalid"),
        (
            json!({"time_window": {"start": "2027-02-02", "end": "2027-02-01"}}),
            json!("time_window.end"),
            "invalid",
        ),
        (json!({"topic_tags": [{}]}), json!("topic_tags"), "invalid"),
        (json!({"user_id": "someone"}), json!("user_id"), "invalid"),
        (json!({"source_component": "other"}), json!("source_component"), "invalid"),
        (json!({"candidate_goal_summaries": "x".repeat(1001)}), json!("candidate_goal_summaries"), "limit"),
        (json!({"summary_text": "x".repeat(1001)}), json!("summary_text"), "limit"),
        (json!({"topic_tags": vec!["x"; 257]}), json!("topic_tags"), "limit"),
        (json!({"attributes": {"note": "x".repeat(16_385)}}), json!("attributes"), "limit"),
        (json!({"metadata": {"x": deep}}), Value::Null, "limit"),
        (json!({"padding": "x".repeat(262_144)}), Value::Null, "limit"),
    ] {
        let percept = sim.percept("UserIntent", "Fine", fields);
        sim.deliver("u.sensor", percept.to_string().as_bytes());
        let events = std::mem::take(&mut sim.events);
        assert_eq!(
            (events.len(), &events[0]["field"], &events[0]["code"]),
            (1, &field, &json!(code)),
            "{events:?}"
        );
    }
    for body in [&b""[..], b"[1, \"UserIntentEvent\", \"s\", \"t\"]", b"{\"a\": ", b"\xff\xfe", b"{} {}"] {
        sim.deliver("u", body);
        assert_eq!(sim.told(), ["percept.rejected -"]);
    }
    assert_eq!(sim.goals("all").len(), 0);
}

#[test]
fn asking_again_pulls_a_scheduled_task_forward() {
    let mut sim = Sim::new();
    let ask = |sim: &mut Sim, kind: &str, window: Value| {
        let fields = json!({"candidate_goal_summaries": "Call the plumber", "time_window": window});
        let reply = sim.perceive(kind, "It came up", fields);
        json!([first(&reply)["state"], first(&reply)["starts_at"].as_str().map(|at| &at[..10])])
    };
    ask(&mut sim, "UserIntent", json!({"start": "2027-01-11", "end": "2027-01-20"}));
    assert_eq!(
        ask(&mut sim, "UserIntent", json!({"start": "2027-01-08"})),
        json!(["proposed", "2027-01-08"])
    );
    assert_eq!(ask(&mut sim, "UserIntent", json!({"end": "2027-01-15"})), json!(["proposed", "2027-01-08"]));
    assert_eq!(ask(&mut sim, "Social", Value::Null), json!(["proposed", "2027-01-08"]));
    assert_eq!(ask(&mut sim, "UserIntent", Value::Null), json!(["active", null]));
    assert_eq!(sim.goals("all")[0]["due_at"].as_str().map(|at| &at[..10]), Some("2027-01-15"));

    sim.create("user", "Bins", json!({"recurrence": {"every": "week", "on": "sun"}}));
    sim.perceive("UserIntent", "Bins", json!({}));
    assert_eq!(sim.state("Bins"), "proposed/schedule");
}

#[test]
fn a_window_of_so_many_days_counts_from_the_percepts_time() {
    for (fields, due) in [
        (json!({"time_window": "next 7 days"}), json!("2027-01-11T09:00:00Z")),
        (json!({"time_window": " Next 1 Hour"}), json!("2027-01-04T10:00:00Z")),
        (
            json!({"time_window": "next 2 weeks", "timestamp": "2027-01-01 08:00"}),
            json!("2027-01-15T08:00:00Z"),
        ),
        (json!({"time_window": "next 2 days", "timestamp": "2027-01-01 08:00"}), Value::Null),
    ] {
        let reply = Sim::new().perceive("UserIntent", "Revise", fields);
        assert_eq!((&first(&reply)["due_at"], &first(&reply)["state"]), (&due, &json!("active")));
    }
    for window in ["next week", "tonight", "next 0 days", "next -1 days", "next 2 months", "next 99999 weeks"]
    {
        let error =
            Sim::new().perceive("UserIntent", "Revise", json!({"time_window": window}))["error"].take();
        assert!(
            error["field"] == "time_window" && error["message"].as_str().unwrap().contains("next 7 days"),
            "{error}"
        );
    }
}
