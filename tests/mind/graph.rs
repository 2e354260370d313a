use crate::sim::*;

fn under(parent: &str) -> Value {
    json!({"parent_goal_id": parent})
}

#[test]
fn a_link_that_could_deadlock_is_refused_with_its_path() {
    let mut sim = Sim::new();
    sim.create("user", "visa", json!({}));
    sim.create("user", "trip", json!({"blocked_by": "visa"}));
    sim.create("user", "pack", under("trip"));
    for (from, relation, to, path) in [
        ("trip", "blocks", "visa", "visa -> trip -> visa"),
        ("pack", "decomposes_into", "trip", "trip -> pack -> trip"),
        ("pack", "requires", "trip", "pack -> trip -> pack"),
        ("trip", "requires", "pack", "trip -> pack -> trip"),
        ("visa", "requires", "pack", "visa -> pack -> trip -> visa"),
        ("trip", "decomposes_into", "visa", "visa -> trip -> visa"),
        ("visa", "enables", "visa", "\"visa\" -> \"visa\""),
    ] {
        let reply = sim.link(from, relation, to);
        assert_eq!(code(&reply), "conflict", "{from} {relation} {to}");
        assert!(reply["error"]["message"].as_str().unwrap().contains(path), "{reply}");
    }
    assert_eq!(code(&sim.link("pack", "contributes_to", "visa")), "ok");
    assert_eq!(code(&sim.link("pack", "blocks", "elsewhere")), "not_found");
    let edges = sim.query("goal.graph", json!({"goal_id": "visa"}))["edges"].take();
    let edge = |from, relation, to| json!({"from": from, "relation": relation, "to": to});
    assert_eq!(
        edges,
        json!([
            edge("visa", "blocks", "trip"),
            edge("trip", "decomposes_into", "pack"),
            edge("pack", "contributes_to", "visa")
        ])
    );
}

#[test]
fn reopening_cannot_close_a_cycle() {
    let mut sim = Sim::new();
    sim.create("user", "a", json!({}));
    sim.create("user", "b", json!({"blocked_by": "a"}));
    sim.create("user", "c", json!({"blocked_by": "b"}));
    sim.act("user", "complete", "b");
    assert_eq!(code(&sim.link("c", "blocks", "a")), "ok");
    assert_eq!([sim.act("user", "reopen", "b"), sim.state("b")], ["conflict", "completed"]);
}

#[test]
fn no_visa_no_flights() {
    let mut sim = Sim::new();
    sim.create("user", "visa", json!({}));
    sim.create("user", "flights", json!({}));
    sim.create("planner", "compare fares", under("flights"));
    sim.link("flights", "requires", "visa");
    let states = |sim: &mut Sim| [sim.state("flights"), sim.state("compare fares")];
    assert_eq!(states(&mut sim), ["paused/blocker", "paused/blocker"]);
    assert_eq!(
        [sim.act("planner", "complete", "flights"), sim.act("user", "activate", "flights")],
        ["forbidden", "conflict"]
    );
    sim.act("planner", "complete", "visa");
    assert_eq!(states(&mut sim), ["active", "active"]);
    sim.act("user", "reopen", "visa");
    assert_eq!(sim.goal("flights")["blocked_by"], json!(["visa"]));
    sim.act("user", "drop", "visa");
    sim.must("planner", "goal.unlink", json!({"from": "visa", "relation": "blocks", "to": "flights"}));
    assert_eq!(states(&mut sim), ["paused/review", "paused/parent"]);
    assert_eq!(
        [sim.act("planner", "resume", "flights"), sim.act("user", "resume", "flights")],
        ["forbidden", "ok"]
    );
    assert_eq!(states(&mut sim), ["active", "active"]);
}

#[test]
fn children_inherit_and_parents_follow() {
    let mut sim = Sim::new();
    sim.create("user", "move", json!({"horizon": "project", "life_areas": "Home"}));
    let child = sim.create("planner", "boxes", with(under("move"), json!({"life_areas": "garden"})));
    assert_eq!(
        json!([child["origin"], child["tier"], child["life_areas"]]),
        json!(["user", "primary", ["garden", "home"]])
    );
    for id in ["van", "keys", "tape"] {
        sim.create("planner", id, under(if id == "tape" { "boxes" } else { "move" }));
    }
    sim.must("planner", "goal.update", json!({"goal_id": "tape", "progress": 0.5}));
    sim.act("planner", "complete", "van");
    assert_eq!(sim.goal("move")["progress"], 0.5);
    assert_eq!(sim.act("planner", "drop", "keys"), "ok");
    assert_eq!(sim.goal("move")["progress"], 0.75);

    sim.act("user", "pause", "move");
    assert_eq!(sim.state("tape"), "paused/parent");
    let free = json!({"goal_id": "boxes", "parent_goal_id": null});
    assert_eq!(code(&sim.command("planner", "goal.update", free.clone())), "forbidden");
    sim.act("user", "resume", "move");
    assert_eq!(sim.active(), ["boxes", "move", "tape"]);
    sim.must("planner", "goal.update", free);
    assert_eq!([&sim.goal("tape")["origin"], &sim.goal("tape")["tier"]], ["agent_self", "secondary"]);
}

#[test]
fn closing_a_parent_drops_the_children_that_serve_nothing_else() {
    let mut sim = Sim::new();
    sim.create("user", "party", json!({}));
    sim.create("user", "dinner", json!({}));
    sim.create("planner", "shop", under("party"));
    sim.create("planner", "music", under("party"));
    sim.create("user", "playlist", under("music"));
    sim.link("dinner", "decomposes_into", "shop");
    assert_eq!(sim.act("planner", "complete", "party"), "forbidden");
    sim.act("user", "drop", "party");
    assert_eq!(sim.active(), ["dinner", "shop"]);
    sim.reload();
    sim.act("user", "reopen", "party");
    assert_eq!(sim.active(), ["dinner", "music", "party", "playlist", "shop"]);
}

#[test]
fn a_chain_may_be_as_deep_as_the_limit_and_no_deeper() {
    let mut sim = Sim::with(&[("limits.graph_depth", "3000")]);
    sim.create("user", "0", json!({}));
    for n in 1..3000 {
        sim.create("user", &n.to_string(), json!({["parent_goal_id", "blocked_by"][n / 1500]: n - 1}));
        sim.events.clear();
    }
    assert_eq!(code(&sim.command("user", "goal.create", json!({"title": "x", "blocked_by": 2999}))), "limit");
    let reply = sim.link("2999", "blocks", "0");
    assert!(reply["error"]["message"].as_str().unwrap().contains("more) ->"), "{reply}");
    sim.act("user", "drop", "0");
    assert_eq!(
        [sim.state("1499"), sim.state("1500"), sim.state("1501")],
        ["dropped", "paused/review", "proposed/blocker"]
    );
}

#[test]
fn the_depth_limit_follows_every_change_to_the_graph() {
    fn longest(edges: &[(String, String)], from: &str) -> usize {
        1 + edges.iter().filter(|(it, _)| it == from).map(|(_, to)| longest(edges, to)).max().unwrap_or(0)
    }
    let (mut sim, mut random) = (Sim::with(&[("limits.graph_depth", "4")]), fastrand::Rng::with_seed(1));
    let (mut edges, mut refused) = (Vec::new(), 0);
    let ids: Vec<String> = (0..12).map(|n| format!("g{n:02}")).collect();
    ids.iter().for_each(|id| _ = sim.create("user", id, json!({})));
    for _ in 0..800 {
        let mut ends = random.choose_multiple(&ids, 2);
        ends.sort();
        let (edge, mut after) = ((ends[0].clone(), ends[1].clone()), edges.clone());
        let link = json!({"from": edge.0, "relation": "blocks", "to": edge.1});
        let mut open: Vec<Value> = sim.goals("open").iter().map(|it| it["goal_id"].clone()).collect();
        let outcome = match ends.iter().find(|id| !open.contains(&json!(id))) {
            Some(closed) => {
                open.push(json!(closed));
                sim.act("user", "reopen", closed)
            }
            None if open.len() > 8 && random.u8(..8) == 0 => sim.act("user", "complete", ends[0]),
            None if edges.contains(&edge) => {
                after.retain(|it| *it != edge);
                code(&sim.command("user", "goal.unlink", link)).into()
            }
            None => {
                after.push(edge);
                code(&sim.command("user", "goal.link", link)).into()
            }
        };
        let mut live = after.clone();
        live.retain(|(from, to)| open.contains(&json!(from)) && open.contains(&json!(to)));
        let is_too_deep = ids.iter().any(|id| longest(&live, id) > 4);
        assert_eq!(outcome, if is_too_deep { "limit" } else { "ok" }, "{live:?}");
        if is_too_deep { refused += 1 } else { edges = after }
    }
    assert!((50..750).contains(&refused), "{refused}");
}

#[test]
fn depends_on_and_blocked_by_mean_requires() {
    for relation in ["depends_on", "blocked-by"] {
        let mut sim = Sim::new();
        ["flights", "visa"].iter().for_each(|id| _ = sim.create("user", id, json!({})));
        sim.link("flights", relation, "visa");
        assert_eq!([sim.state("flights"), sim.state("visa")], ["paused/blocker", "active"]);
    }
}
