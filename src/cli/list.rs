//! `goal list` and `intention list`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{printable, user_id};
use crate::bus::client::Client;
use crate::mind::terms::UserId;

/// How many rows a table has, unless more are asked for.
const ROWS: usize = 200;

#[derive(Args)]
pub struct Filters {
    /// Whose goals
    #[arg(short, long, value_parser = user_id)]
    user: UserId,
    /// theme, project or task
    #[arg(long)]
    horizon: Option<String>,
    /// user, agent_self, curiosity or system_maintenance
    #[arg(long)]
    origin: Option<String>,
    /// Only those with this tag; repeat it for several
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// How many to list [default: 200, or 1000 with --json or --all]
    #[arg(long)]
    limit: Option<usize>,
    /// List them all, a page at a time
    #[arg(long)]
    all: bool,
    /// Print each page of the reply as it came, on one line
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct Goals {
    #[command(flatten)]
    filters: Filters,
    /// open, all, proposed, active, paused, completed or dropped
    #[arg(long, default_value = "open")]
    state: String,
    /// hobby, maintenance, user or agent
    #[arg(long)]
    category: Option<String>,
    /// Words that the title or description must hold
    #[arg(long)]
    text: Option<String>,
}

#[derive(Deserialize)]
struct Page {
    #[serde(alias = "intentions")]
    goals: Vec<Row>,
}

#[derive(Deserialize)]
struct Row {
    goal_id: String,
    title: String,
    horizon: String,
    origin: String,
    arbiter_score: f64,
    is_primary_focus: bool,
    state: Option<String>,
    due_at: Option<String>,
}

impl Goals {
    pub async fn list(self, client: &Client) -> Result<()> {
        let body = json!({"state": self.state, "category": self.category, "text": self.text});
        let header = ["", "ID", "STATE", "HORIZON", "ORIGIN", "SCORE", "DUE", "TITLE"];
        self.filters.show(client, "goal", body, &header).await
    }
}

impl Filters {
    pub async fn list_intentions(self, client: &Client) -> Result<()> {
        self.show(client, "intention", json!({}), &["", "ID", "HORIZON", "ORIGIN", "SCORE", "TITLE"]).await
    }

    async fn show(self, client: &Client, noun: &str, mut body: Value, header: &[&str]) -> Result<()> {
        body["horizon"] = self.horizon.into();
        body["origin"] = self.origin.into();
        body["tags"] = self.tags.into();
        body["limit"] = self.limit.or((!self.json && !self.all).then_some(ROWS)).into();
        let (mut out, mut rows) = (std::io::stdout().lock(), Vec::new());
        let page = |page: bytes::Bytes| {
            match self.json {
                true => out.write_all(&[&page, &b"\n"[..]].concat())?,
                false => rows.extend(serde_json::from_slice::<Page>(&page)?.goals),
            }
            Ok(())
        };
        let more = client.pages(Some(&self.user), &format!("{noun}.list"), body, self.all, page).await?;
        match rows.is_empty() {
            _ if self.json => {}
            true if more => {}
            true => eprintln!("{} has no such {noun}s.", self.user),
            false => out.write_all(table(header, &rows).as_bytes())?,
        }
        if more {
            eprintln!("There are more: pass --all, or a filter.");
        }
        Ok(())
    }
}

/// Only the title wraps when the terminal is narrow.
fn table(header: &[&str], rows: &[Row]) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header(header);
    table.add_rows(rows.iter().map(|row| header.iter().map(|column| row.cell(column))));
    for (column, name) in table.column_iter_mut().zip(header) {
        column.set_padding((0, 1));
        if *name != "TITLE" {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
    }
    table.trim_fmt() + "\n"
}

impl Row {
    fn cell(&self, column: &str) -> String {
        match column {
            "ID" if uuid::Uuid::try_parse(&self.goal_id).is_ok() => self.goal_id.chars().take(8).collect(),
            "ID" => printable(&self.goal_id),
            "STATE" => self.state.clone().unwrap_or_default(),
            "HORIZON" => self.horizon.clone(),
            "ORIGIN" => self.origin.clone(),
            "SCORE" => format!("{:.2}", self.arbiter_score),
            "DUE" => self.due_at.iter().flat_map(|time| time.chars().take(10)).collect(),
            "TITLE" => printable(&self.title),
            _ => if self.is_primary_focus { "*" } else { "" }.into(),
        }
    }
}
