//! One request for a page: whose it is, what it asks for, and the links that lead on from it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use futures_util::future::join_all;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::{Value, json};

use super::fields::Fields;
use super::{Console, Problem};
use crate::mind::terms::UserId;

/// The most rows of one list on a page.
pub const ROWS: usize = 50;

#[derive(Clone)]
pub struct Visit {
    pub console: Arc<Console>,
    pub user: Option<UserId>,
    path: String,
    /// Without the fields that a form left empty.
    query: BTreeMap<String, String>,
}

impl FromRequestParts<Arc<Console>> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self, Problem> {
        let user = Option::<Path<String>>::from_request_parts(parts, console).await;
        let user = user.map_err(Problem::invalid)?.map(|name| user_id(&name)).transpose()?;
        let Query::<BTreeMap<String, String>>(mut query) =
            Query::try_from_uri(&parts.uri).map_err(Problem::invalid)?;
        query.retain(|_, value| !value.is_empty());
        Ok(Self { console: console.clone(), user, path: parts.uri.path().into(), query })
    }
}

impl Visit {
    pub async fn call(&self, operation: &str, body: Value) -> Result<Value, Problem> {
        Ok(self.console.client().await?.call(self.user.as_ref(), operation, &body).await?)
    }

    /// One page of a list. Its cursor and its `filters` come from the address.
    pub async fn list(&self, operation: &str, filters: &[&str]) -> Result<Value, Problem> {
        let given =
            self.query.iter().filter(|(name, _)| *name == "cursor" || filters.contains(&name.as_str()));
        let mut body: Value = given.map(|(name, value)| (name.as_str(), value.as_str())).collect();
        body["limit"] = ROWS.into();
        self.call(operation, body).await
    }

    /// The titles of the goals that `rows` name at `path`, by id. A goal that cannot be read has none.
    pub async fn titles(&self, rows: &[Value], path: &str) -> BTreeMap<String, String> {
        let ids: BTreeSet<&str> = rows.iter().filter_map(|row| row.at(path).as_str()).collect();
        let title = async |id: &str| {
            let reply = self.call("goal.get", json!({"goal_id": id, "limit": 1})).await.ok()?;
            Some((id.to_owned(), reply.text("goal.title")))
        };
        join_all(ids.into_iter().map(title)).await.into_iter().flatten().collect()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.get(name).unwrap_or_default() == value
    }

    /// The address of one of the user's pages, such as `/goals`.
    pub fn to(&self, page: &str) -> String {
        self.user.as_ref().map_or(String::new(), |user| home(user)) + page
    }

    pub fn is_at(&self, page: &str) -> bool {
        self.path == self.to(page)
    }

    /// A goal's id can be any text, `..` too, so it is no part of the path.
    pub fn to_goal(&self, page: &str, id: &str) -> String {
        format!("{}?goal_id={}", self.to(page), encoded(id))
    }

    pub fn here(&self) -> String {
        self.with("cursor", self.get("cursor").unwrap_or_default())
    }

    /// This page from its start, with one field changed. An empty value removes the field.
    pub fn with(&self, name: &str, value: &str) -> String {
        let kept = self.query.iter().filter(|(it, _)| *it != name && *it != "cursor");
        let all = kept.map(|(name, value)| (name.as_str(), value.as_str())).chain([(name, value)]);
        let pair = |(name, value)| format!("{}={}", encoded(name), encoded(value));
        match all.filter(|(_, value)| !value.is_empty()).map(pair).collect::<Vec<_>>().join("&") {
            query if query.is_empty() => self.path.clone(),
            query => format!("{}?{query}", self.path),
        }
    }
}

pub fn user_id(name: &str) -> Result<UserId, Problem> {
    UserId::encode(name).ok_or_else(|| Problem::invalid(format_args!("That is no user: {}.", UserId::RULE)))
}

/// The address of a user's first page.
pub fn home(user: &str) -> String {
    format!("/users/{}", encoded(user))
}

fn encoded(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(text, RESERVED)
}
