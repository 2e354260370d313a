//! Replies that come in pages.

use anyhow::Result;
use serde_json::{Value, json};

use crate::bus::client::Client;
use crate::mind::terms::UserId;

/// The items under `key` on all pages of a query.
pub async fn every(client: &Client, user: Option<&UserId>, query: &str, key: &str) -> Result<Vec<Value>> {
    let mut items = Vec::new();
    let page = |page: &[u8]| {
        if let Value::Array(more) = serde_json::from_slice::<Value>(page)?[key].take() {
            items.extend(more);
        }
        Ok(())
    };
    client.replies(user, query, json!({}), true, page).await?;
    Ok(items)
}

/// Joins the lists of a page to those of the pages before it. What every page repeats is kept once.
pub fn append(whole: &mut Value, page: Value) {
    match (whole, page) {
        (Value::Object(whole), Value::Object(page)) => {
            for (key, value) in page {
                match (whole.entry(key).or_insert(Value::Null), value) {
                    (Value::Array(before), Value::Array(more)) if *before != more => before.extend(more),
                    (before, value) => *before = value,
                }
            }
        }
        (whole, page) => *whole = page,
    }
}
