//! `replay`: a file of percepts and requests, through the same core in virtual time.

use std::io::{BufReader, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::input::{check_spelling, open, split};
use super::show::event::gist;
use super::terminal::printable;
use super::user_id;
use crate::api::envelope::Envelope;
use crate::api::sandbox::{Happening, Sandbox};
use crate::mind::reading::read;
use crate::mind::rules::Rules;
use crate::mind::terms::{Actor, Id, UserId};
use crate::time::{Moment, Timestamp, Zone};

#[derive(Args)]
pub struct Replay {
    /// Percepts, and requests such as {"at": TIME, "command": "goal.pause", "actor": "user", "body": {…}}
    /// or {"query": "briefing.get"}, as JSON Lines or an array. - is standard input
    file: PathBuf,
    /// Stop at this time, or let time run on to it [default: the time of the last entry]
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Moment>,
    /// Whose entries they are, where they have no user_id
    #[arg(short, long, value_parser = user_id, default_value = "user")]
    user: UserId,
    /// Print each event as the daemon would publish it, and each reply as it would come
    #[arg(long)]
    json: bool,
}

fn moment(text: &str) -> Result<Moment, &'static str> {
    Moment::parse(text).ok_or("expected a time such as 2027-01-04T09:30:00Z, or a date")
}

/// What any entry may have. The rest of a percept is for the core to read.
#[derive(Default, Deserialize)]
struct Entry {
    /// When it arrives. A percept without one arrives at its `timestamp`.
    at: Option<Moment>,
    timestamp: Option<Box<RawValue>>,
    user_id: Option<Box<RawValue>>,
    command: Option<serde::de::IgnoredAny>,
    query: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    #[serde(alias = "query")]
    command: String,
    actor: Option<Actor>,
    body: Option<Box<RawValue>>,
    #[serde(rename = "at")]
    _at: Option<serde::de::IgnoredAny>,
    #[serde(rename = "user_id")]
    _user_id: Option<Id>,
}

impl Replay {
    pub fn run(self, rules: &Rules) -> Result<()> {
        let input = open(&self.file)?;
        let until = self.until.map(|until| until.end(&rules.percepts.time_zone));
        let mut run = Run {
            sandbox: Sandbox::new(rules, Timestamp::default()),
            out: BufWriter::new(std::io::stdout().lock()),
            options: &self,
            events: 0,
        };
        let (mut is_empty, mut has_ended) = (true, false);
        split(BufReader::new(input), |(line, json)| {
            is_empty = false;
            has_ended = has_ended || !run.take(line, json, until).with_context(|| format!("line {line}"))?;
            Ok(())
        })?;
        ensure!(!is_empty, "{} holds no percept or request", self.file.display());
        until.map(|until| run.pass_to(until)).transpose()?;
        Ok(run.out.flush()?)
    }
}

struct Run<'a, W> {
    sandbox: Sandbox<'a>,
    out: W,
    options: &'a Replay,
    events: u64,
}

impl<W: Write> Run<'_, W> {
    /// Says whether the entry came in time.
    fn take(&mut self, line: usize, json: Vec<u8>, until: Option<Timestamp>) -> Result<bool> {
        let entry: Entry =
            read(&mut serde_json::Deserializer::from_slice(&json)).map_err(|it| anyhow!(it.message))?;
        // A percept with a bad timestamp or user is the core's to reject.
        let named = entry.user_id.and_then(|raw| serde_json::from_str::<Id>(raw.get()).ok());
        let user = named.and_then(|name| UserId::encode(&name)).unwrap_or(self.options.user.clone());
        let stamped = entry.timestamp.and_then(|raw| serde_json::from_str::<Moment>(raw.get()).ok());
        let at = entry
            .at
            .map(|at| at.start(self.sandbox.zone_of(&user)))
            .or(stamped.map(|at| at.start(&Zone::UTC)));
        let has_begun = self.sandbox.now() > Timestamp::default();
        let at = at.unwrap_or_else(|| if has_begun { self.sandbox.now() } else { Timestamp::now() });
        if until.is_some_and(|until| at > until) {
            ensure!(has_begun, "it comes at {at}, so nothing happens before --until");
            return Ok(false);
        }
        self.pass_to(at)?;
        if entry.command.is_none() && entry.query.is_none() {
            check_spelling(&json)?;
            self.sandbox.perceive(&user, json.into(), line as u64);
            return self.print_events().map(|()| true);
        }
        let request: Request =
            read(&mut serde_json::Deserializer::from_slice(&json)).map_err(|it| anyhow!(it.message))?;
        let body = request.body.as_ref().map_or("", |body| body.get());
        let reply =
            self.sandbox.call(&user, request.actor.unwrap_or(Actor::User), &request.command, body.as_bytes());
        self.print_events()?;
        let name = &request.command;
        match reply.refusal {
            None if entry.query.is_none() => {}
            _ if self.options.json => writeln!(self.out, "{}", reply.body)?,
            Some(refusal) => {
                self.print(self.sandbox.now(), &user, &format!("{name:<18} refused: {refusal}"))?
            }
            None => {
                let reply: Value = serde_json::from_str(&reply.body)?;
                let prose = reply["text"].as_str().or(reply["summary"].as_str());
                self.print(self.sandbox.now(), &user, name)?;
                for line in prose.map_or_else(|| format!("{reply:#}"), str::to_owned).lines() {
                    writeln!(self.out, "    {}", printable(line))?;
                }
            }
        }
        Ok(true)
    }

    fn pass_to(&mut self, end: Timestamp) -> Result<()> {
        while self.sandbox.step_towards(end) {
            self.print_events()?;
        }
        Ok(())
    }

    fn print_events(&mut self) -> Result<()> {
        for Happening { at, user, cause, outcome } in std::mem::take(&mut self.sandbox.happenings) {
            for (seq, event) in outcome.numbered_events() {
                self.events += 1;
                let id = format!("replay-{}", self.events);
                let envelope = Envelope::new(&id, at, &user, (outcome.head.epoch, seq), &cause, event);
                if self.options.json {
                    serde_json::to_writer(&mut self.out, &envelope).map_err(std::io::Error::from)?;
                    writeln!(self.out)?;
                } else {
                    self.print(at, &user, &gist(&serde_json::to_value(envelope)?))?;
                }
            }
        }
        Ok(())
    }

    /// Times are on the user's own clock.
    fn print(&mut self, at: Timestamp, user: &UserId, what: &str) -> Result<()> {
        Ok(writeln!(self.out, "{:>21} {user} {}", self.sandbox.zone_of(user).show(at), printable(what))?)
    }
}
