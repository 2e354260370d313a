//! Makes one request, page by page, and prints its reply.

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::show::{self, Drawing};
use super::{erase, lists, prefixes, resend, terminal};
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
        let mut unknown = None;
        if let Some(user) = user {
            if !self.is_confirmed {
                erase::confirm(user)?;
            }
            if name == "user.erase" {
                unknown = erase::unknown(&client, user).await;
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
        let (mut whole, is_resend) = (Value::Null, name == "admin.resend");
        let reply = |reply: &[u8]| {
            if !json || is_resend {
                lists::append(&mut whole, serde_json::from_slice(reply)?);
            }
            if json { terminal::print_json(reply) } else { Ok(()) }
        };
        let next = client.replies(user, &name, self.body, all, reply).await?;
        if let Some(refusal) = unknown {
            return Err(refusal.into());
        }
        if self.drawing == Drawing::Tree && !json {
            whole["pending"] = lists::every(&client, user, "consent.list", "pending").await?.into();
        }
        let resent = is_resend.then(|| whole["stream_seq"].clone());
        if !json {
            match show::reply(self.operation, whole, self.drawing) {
                text if text.is_empty() && next.is_none() => eprintln!("There are none."),
                text => terminal::print(&text)?,
            }
        }
        if let Some(cursor) = next {
            eprintln!("There are more: pass --all, a filter, or --cursor {}.", terminal::printable(&cursor));
        }
        match resent {
            Some(stream_seq) => resend::report(&client, &stream_seq).await,
            None => Ok(()),
        }
    }
}
