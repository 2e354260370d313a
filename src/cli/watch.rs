//! `watch`.

use anyhow::Result;
use clap::Args;
use futures_util::StreamExt;
use serde_json::Value;

use super::show::event::line;
use super::terminal::{print, print_json};
use super::user_id;
use crate::bus::client::Client;
use crate::mind::terms::UserId;

#[derive(Args)]
pub struct Watch {
    /// Only this user's events
    #[arg(short, long, value_parser = user_id)]
    user: Option<UserId>,
    /// Print each event as it came, on one line
    #[arg(long)]
    json: bool,
}

impl Watch {
    pub async fn run(self, client: &Client) -> Result<()> {
        client.link.permitted(&client.link.subjects.of("event", ""), self.follow(client)).await?
    }

    async fn follow(self, client: &Client) -> Result<()> {
        let mut events = client.events(self.user.as_ref()).await?;
        eprintln!("Watching events; Ctrl-C stops.");
        while let Some(message) = events.next().await {
            let Ok(event) = serde_json::from_slice::<Value>(&message.payload) else { continue };
            match self.json {
                true => print_json(&message.payload)?,
                false => print(&line(&event))?,
            }
        }
        Ok(())
    }
}
