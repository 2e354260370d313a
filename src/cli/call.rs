//! Makes one request, page by page, and prints its reply.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::Value;

use super::show::{self, Drawing};
use super::{prefixes, terminal};
use crate::api::Operation;
use crate::bus::client::Client;
use crate::mind::terms::{Actor, UserId};

/// How many rows a table has, unless more are asked for.
const ROWS: usize = 200;

#[derive(Args, Clone, Copy)]
pub struct Output {
    /// Print each page of the reply as it came, on one line
    #[arg(long)]
    pub json: bool,
}

pub struct Call {
    pub operation: &'static Operation,
    pub user: Option<UserId>,
    pub actor: Actor,
    pub body: Value,
    pub output: Output,
    /// Whether every page is wanted, if the reply has pages.
    pub all: Option<bool>,
    pub is_confirmed: bool,
    pub drawing: Drawing,
}

impl Call {
    pub async fn run(mut self, client: Client) -> Result<()> {
        let (client, name) = (Client { actor: self.actor, ..client }, self.operation.full_name());
        let (user, json) = (self.user.as_ref(), self.output.json);
        if let Some(user) = user {
            if !self.is_confirmed {
                confirm_erasure(user)?;
            }
            prefixes::expand(&client, user, &name, &mut self.body).await?;
        }
        // Part of an export or of a picture would pass for the whole.
        let is_document = name == "user.export" || matches!(self.drawing, Drawing::Mermaid | Drawing::Dot);
        let has_limit = !self.body["limit"].is_null();
        let all = self.all == Some(true) || is_document && !has_limit;
        if self.all.is_some() && !(all || json || has_limit) {
            self.body["limit"] = ROWS.into();
        }
        if name == "briefing.get" && !json && self.body["format"].is_null() {
            self.body["format"] = "text".into();
        }
        let mut whole = Value::Null;
        let reply = |reply: &[u8]| {
            match json {
                true => terminal::print_json(reply)?,
                false => append(&mut whole, serde_json::from_slice(reply)?),
            }
            Ok(())
        };
        let next = client.replies(user, &name, self.body, all, reply).await?;
        if !json {
            match show::reply(self.operation, whole, self.drawing) {
                text if text.is_empty() && next.is_none() => eprintln!("There are none."),
                text => terminal::print(&text)?,
            }
        }
        if let Some(cursor) = next {
            eprintln!("There are more: pass --all, a filter, or --cursor {}.", terminal::printable(&cursor));
        }
        Ok(())
    }
}

/// Joins the lists of a page to those of the pages before it. What every page repeats is kept once.
fn append(whole: &mut Value, page: Value) {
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

fn confirm_erasure(user: &UserId) -> Result<()> {
    let warning = format!("removes all that is held about {user}, and cannot be undone");
    ensure!(std::io::stdin().is_terminal(), "this {warning}: pass --yes");
    eprint!("This {warning}. Type {user} to go on: ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(UserId::encode(answer.trim()).as_ref() == Some(user), "nothing was erased");
    Ok(())
}
