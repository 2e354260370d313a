//! The start of an id stands for the whole, if only one id starts so.

use anyhow::Result;
use serde_json::{Value, json};

use super::lists::every;
use super::terminal::printable;
use crate::bus::client::Client;
use crate::mind::refusal::{Code, quoted};
use crate::mind::terms::UserId;

const GOAL_FIELDS: &[&str] = &["goal_id", "goal_ids", "parent_goal_id", "blocked_by", "from", "to", "into"];
/// The other things that get a UUID: their field, and the query and key that list them.
const LISTED: &[(&str, &str, &str)] =
    &[("belief_id", "belief.list", "beliefs"), ("hypothesis_id", "hypothesis.list", "hypotheses")];
const MOST_SHOWN: usize = 10;

/// Expands the ids in the body of the operation `name`. One that matches nothing is left to the daemon.
pub async fn expand(client: &Client, user: &UserId, name: &str, body: &mut Value) -> Result<()> {
    let new_id = name.strip_suffix(".create").map(|noun| format!("{noun}_id"));
    for (field, value) in body.as_object_mut().into_iter().flatten() {
        if Some(field) == new_id.as_ref() || name == "percept.submit" {
            continue;
        }
        let ids = match value {
            Value::Array(ids) => ids.as_mut_slice(),
            id => std::slice::from_mut(id),
        };
        for id in ids {
            if let Value::String(prefix) = id {
                *prefix = whole_id(client, user, field, prefix).await?;
            }
        }
    }
    Ok(())
}

pub async fn whole_id(client: &Client, user: &UserId, field: &str, prefix: &str) -> Result<String> {
    let (mut found, mut more, mut key) = (Vec::<Value>::new(), false, "goal_id");
    if prefix.trim().is_empty() {
        return Ok(prefix.into());
    } else if GOAL_FIELDS.contains(&field) {
        let mut reply = client.call(Some(user), "goal.find", &json!({"prefix": prefix})).await?;
        (found, more) = (serde_json::from_value(reply["matches"].take())?, reply["more"] == true);
    } else if let Some((id, query, list)) = LISTED.iter().find(|(id, ..)| *id == field) {
        found = every(client, Some(user), query, list).await?;
        found.retain(|it| it[id].as_str().is_some_and(|it| it.starts_with(prefix)));
        (more, key) = (found.len() > MOST_SHOWN, id);
    }
    let text = |item: &Value, key: &str| item[key].as_str().unwrap_or_default().to_owned();
    match found.as_slice() {
        [only] => Ok(text(only, key)),
        all if all.is_empty() || all.iter().any(|it| it[key] == prefix) => Ok(prefix.into()),
        all => {
            let line =
                |it| printable(&format!("{}  {}{}", text(it, key), text(it, "title"), text(it, "statement")));
            let lines: Vec<_> =
                all.iter().take(MOST_SHOWN).map(line).chain(more.then(|| "…".into())).collect();
            let problem =
                format!("{} starts several ids:\n  {}\ngive more of it", quoted(prefix), lines.join("\n  "));
            Err(Code::Invalid.at(field, problem).into())
        }
    }
}
