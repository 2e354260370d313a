//! The buttons. A form posts to the page that it is on.

use std::collections::BTreeMap;

use axum::Form;
use axum::response::Redirect;
use serde_json::{Map, Value};

use super::Problem;
use super::visit::Visit;
use crate::mind::refusal::quoted;

/// The token gives no more than these. It cannot erase a user or change a rule.
const OPERATIONS: &[&str] = &[
    "consent.record",
    "goal.merge",
    "suggestion.refuse",
    "goal.activate",
    "goal.pause",
    "goal.resume",
    "goal.complete",
    "goal.drop",
    "goal.reopen",
    "prediction.judge",
];

/// The form names its `operation`, and each other field that is filled in goes into the body. A field
/// named like `goal_id:json` holds JSON, which keeps line ends that a browser would change.
pub async fn act(visit: Visit, Form(form): Form<BTreeMap<String, String>>) -> Result<Redirect, Problem> {
    let page = visit.here();
    send(&visit, form).await.map_err(|problem| problem.leading_back_to(&page))?;
    Ok(Redirect::to(&page))
}

async fn send(visit: &Visit, mut form: BTreeMap<String, String>) -> Result<Value, Problem> {
    let operation = form.remove("operation").unwrap_or_default();
    if !OPERATIONS.contains(&operation.as_str()) {
        return Err(Problem::invalid(format_args!("The console has no button for {}.", quoted(&operation))));
    }
    let mut body = Map::new();
    for (name, text) in form.into_iter().filter(|(_, text)| !text.trim().is_empty()) {
        let wrong = |error| Problem::invalid(format_args!("{} is not JSON: {error}", quoted(&name)));
        match name.strip_suffix(":json") {
            Some(field) => body.insert(field.into(), serde_json::from_str(&text).map_err(wrong)?),
            None => body.insert(name, text.into()),
        };
    }
    visit.call(&operation, body.into()).await
}
