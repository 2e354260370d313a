//! `consent grant`, `deny` and `revoke`: `consent.record`, with the scope looked up.

use anyhow::Result;
use clap::{ArgGroup, Args, Subcommand};
use serde_json::{Value, json};

use super::call::Output;
use super::{Whose, prefixes, show, terminal};
use crate::bus::client::Client;

#[derive(Subcommand)]
pub enum Consent {
    /// Say yes to a goal that waits for consent, or to a whole life area
    Grant(Answer),
    /// Say no, which blocks it
    Deny(Answer),
    /// Take back a yes
    Revoke(Answer),
}

#[derive(Args)]
#[command(group = ArgGroup::new("scope").required(true).multiple(true).args(["goal_id", "life_areas", "people"]))]
pub struct Answer {
    /// The goal, or the start of its id
    #[arg(conflicts_with_all = ["life_areas", "people"])]
    goal_id: Option<String>,
    #[command(flatten)]
    whose: Whose,
    /// Anything in this life area, such as health
    #[arg(long = "life-area", value_name = "AREA", value_delimiter = ',')]
    life_areas: Vec<String>,
    /// Anything that concerns this person
    #[arg(long = "person", value_name = "NAME")]
    people: Vec<String>,
    /// How long it holds, such as 2h or 30d [default: for good]
    #[arg(long, visible_alias = "for")]
    duration: Option<String>,
    /// When it ends
    #[arg(long, value_name = "TIME")]
    expires_at: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Consent {
    pub async fn run(self, client: &Client) -> Result<()> {
        let (decision, answer) = match self {
            Self::Grant(answer) => ("granted", answer),
            Self::Deny(answer) => ("denied", answer),
            Self::Revoke(answer) => ("revoked", answer),
        };
        let user = &answer.whose.user;
        let get = async |id: &Value| {
            anyhow::Ok(
                client.call(Some(user), "goal.get", &json!({"goal_id": id, "limit": 1})).await?["goal"]
                    .take(),
            )
        };
        let mut scope = json!({"life_areas": answer.life_areas, "people": answer.people});
        let mut goal = Value::Null;
        if let Some(prefix) = &answer.goal_id {
            goal = get(&prefixes::whole_id(client, user, "goal_id", prefix).await?.into()).await?;
            // A yes covers just what was asked, where anything was.
            let asked =
                goal["policy"].get("consent_scope").filter(|it| it.is_object() && decision != "revoked");
            scope = asked.cloned().unwrap_or_else(|| json!({"goal_id": goal["goal_id"]}));
        }
        let body = json!({
            "consent_scope": scope, "decision": decision, "duration": answer.duration, "expires_at": answer.expires_at,
        });
        let mut shown = json!({});
        let reply = |reply: &[u8]| {
            match answer.output.json {
                true => terminal::print_json(reply)?,
                false => shown["recorded"] = json!([serde_json::from_slice::<Value>(reply)?["consent"]]),
            }
            Ok(())
        };
        client.replies(Some(user), "consent.record", body, false, reply).await?;
        if !answer.output.json && goal.is_object() {
            shown["goals"] = json!([get(&goal["goal_id"]).await?]);
        }
        terminal::print(&show::layout(&shown))
    }
}
