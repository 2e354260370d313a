//! What each page asks the daemon. How it looks is in `templates/`.

use std::collections::BTreeMap;

use askama::Template;
use axum::response::{Html, IntoResponse, Redirect, Response};
use serde_json::{Value, json};
use tokio::try_join;

use super::Problem;
use super::fields::Fields;
use super::picture::{Node, Picture};
use super::visit::{Visit, home, user_id};
use crate::mind::goal::queries::States;
use crate::mind::goal::{Horizon, Origin};
use crate::mind::prediction::Status;
use crate::mind::values::audit::AuditKind;

/// The rows of a list that has a page of its own, where another page shows its start.
const GLIMPSE: usize = 5;
/// The most goals in the picture on a goal's page.
const NEIGHBOURS: usize = 20;

type Page = Result<Response, Problem>;
type Titles = BTreeMap<String, String>;

/// Renders a template, which sees these variables.
macro_rules! render {
    ($path:literal, $($name:ident: $kind:ty),+) => {{
        #[derive(Template)]
        #[template(path = $path)]
        struct View {
            $($name: $kind),+
        }
        Ok(Html(View { $($name),+ }.render().map_err(anyhow::Error::from)?).into_response())
    }};
}

pub async fn users(visit: Visit) -> Page {
    if let Some(name) = visit.get("user") {
        return Ok(Redirect::to(&home(&user_id(name.trim())?)).into_response());
    }
    let (status, list) = try_join!(visit.call("admin.status", json!({})), visit.list("admin.users", &[]))?;
    render!("users.html", visit: Visit, status: Value, list: Value)
}

pub async fn overview(visit: Visit) -> Page {
    let (focus, list, proposed, paused, consents, merges) = try_join!(
        visit.call("intention.focus", json!({})),
        visit.list("intention.list", &[]),
        visit.call("goal.list", json!({"state": "proposed", "limit": GLIMPSE})),
        visit.call("goal.list", json!({"state": "paused", "limit": GLIMPSE})),
        visit.call("consent.list", json!({"limit": 2})),
        visit.call("suggestion.list", json!({"limit": 1})),
    )?;
    let focus = match focus.at("intention.goal_id") {
        Value::Null => Value::Null,
        id => visit.call("goal.explain", json!({"goal_id": id})).await?,
    };
    render!("overview.html", visit: Visit, focus: Value, list: Value, proposed: Value, paused: Value, consents: Value, merges: Value)
}

pub async fn goals(visit: Visit) -> Page {
    let list = visit.list("goal.list", &["state", "horizon", "origin", "text"]).await?;
    render!("goals.html", visit: Visit, list: Value)
}

pub async fn goal(visit: Visit) -> Page {
    let id = visit.get("goal_id").ok_or_else(|| Problem::invalid("The address names no goal_id."))?;
    let (why, list, graph) = try_join!(
        visit.call("goal.explain", json!({"goal_id": id})),
        visit.list("goal.get", &["goal_id"]),
        visit.call("goal.graph", json!({"goal_id": id, "limit": NEIGHBOURS})),
    )?;
    let picture = Picture::of(&graph);
    render!("goal.html", visit: Visit, why: Value, list: Value, picture: Picture)
}

pub async fn graph(visit: Visit) -> Page {
    let list = visit.list("goal.graph", &["goal_id", "state"]).await?;
    let picture = Picture::of(&list);
    render!("graph.html", visit: Visit, list: Value, picture: Picture)
}

pub async fn consents(visit: Visit) -> Page {
    let list = visit.list("consent.list", &[]).await?;
    let titles = visit.titles(list.items("recorded"), "consent_scope.goal_id").await;
    render!("consents.html", visit: Visit, list: Value, titles: Titles)
}

pub async fn merges(visit: Visit) -> Page {
    let list = visit.list("suggestion.list", &[]).await?;
    render!("merges.html", visit: Visit, list: Value)
}

pub async fn motivation(visit: Visit) -> Page {
    let state = visit.call("state.get", json!({})).await?;
    let weights = ["weights.configured", "weights.effective"].into_iter().flat_map(|it| state.entries(it));
    let heaviest = weights.map(|(_, weight)| weight.number("")).fold(f64::MIN_POSITIVE, f64::max);
    render!("motivation.html", visit: Visit, state: Value, heaviest: f64)
}

pub async fn predictions(visit: Visit) -> Page {
    let (record, list) = try_join!(
        visit.call("prediction.calibration", json!({})),
        visit.list("prediction.list", &["status"])
    )?;
    render!("predictions.html", visit: Visit, record: Value, list: Value)
}

pub async fn policy(visit: Visit) -> Page {
    let (values, list) = try_join!(visit.call("profile.get", json!({})), visit.list("rule.list", &[]))?;
    render!("policy.html", visit: Visit, values: Value, list: Value)
}

pub async fn audit(visit: Visit) -> Page {
    let list = visit.list("audit.list", &["kind"]).await?;
    let titles = visit.titles(list.items("entries"), "goal_id").await;
    render!("audit.html", visit: Visit, list: Value, titles: Titles)
}
