//! `demo`: plays the scenario in `demo.yaml` into a running daemon, as its producers and planners would.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::user_id;
use crate::bus::client::Client;
use crate::mind::consolidation::protocol::{Compare, Pair, Task};
use crate::mind::refusal::{Code, Refusal};
use crate::mind::terms::{Actor, Id, UserId};
use crate::mind::values::policy::Source;
use crate::time::{Span, Timestamp};

/// How long a person is given to read a scene.
const PAUSE: Duration = Duration::from_millis(600);
/// How long the daemon is given to put its question to the advisor.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Demo {
    /// Whom it is played for. They must have no goals of their own
    #[arg(short, long, value_parser = user_id, default_value = "sam")]
    user: UserId,
}

#[derive(Deserialize)]
struct Scenario {
    scenes: Vec<Scene>,
    alike: Pair,
    /// Commands to try afterwards, and what each shows.
    next: Vec<(String, String)>,
}

#[derive(Deserialize)]
struct Scene {
    say: String,
    steps: Vec<(Actor, String, Value)>,
}

impl Demo {
    pub async fn run(self, client: &Client) -> Result<()> {
        let source = Source { name: "the demo".into(), text: include_str!("demo.yaml").into() };
        let scenario: Scenario = source.parse().map_err(|error| anyhow!(error))?;
        let (user, mut out) = (&self.user, std::io::stdout());
        if self.is_played(client, &scenario).await? {
            writeln!(
                out,
                "The demo has been played for {user}. `intentd user erase --user {user}` clears it."
            )?;
        } else {
            self.play(client, &scenario.scenes).await?;
            self.advise(client, &scenario.alike).await?;
        }
        writeln!(out, "\nTry next:")?;
        for (command, shows) in &scenario.next {
            writeln!(out, "  {:<42} # {shows}", format!("intentd {command} --user {user}"))?;
        }
        Ok(writeln!(out, "  {:<42} # The link to all of this in a browser", "intentd console")?)
    }

    /// Refuses a real user, whose profile and goals the scenario would change.
    async fn is_played(&self, client: &Client, scenario: &Scenario) -> Result<bool> {
        let bodies: Vec<_> = scenario.scenes.iter().flat_map(|scene| &scene.steps).map(|it| &it.2).collect();
        let (first, last) = bodies.first().zip(bodies.last()).context("the demo has no steps")?;
        let user = Some(&self.user);
        let listed = client.call(user, "goal.list", &json!({"state": "all", "limit": 1})).await?;
        ensure!(
            listed["goals"][0].is_null()
                || listed["goals"][0]["created_by_reference"] == first["created_by_reference"],
            "{} has goals of their own: pass another --user",
            self.user
        );
        match client.call(user, "goal.get", &json!({"goal_id": last["goal_id"], "limit": 1})).await {
            Err(error) if is(&error, Code::NotFound) => Ok(false),
            found => found.map(|_| true),
        }
    }

    async fn play(&self, client: &Client, scenes: &[Scene]) -> Result<()> {
        for (number, scene) in (1..).zip(scenes) {
            writeln!(std::io::stdout(), "{number}. {}", scene.say)?;
            for (step, (actor, command, body)) in scene.steps.iter().enumerate() {
                let mut body = dated(body.clone());
                // A run that was cut short goes on where it stopped.
                body["request_id"] = format!("demo-{number}-{step}").into();
                let speaker = Client { actor: *actor, ..client.clone() };
                match speaker.call(Some(&self.user), command, &body).await {
                    Err(error) if !is(&error, Code::Conflict) => {
                        return Err(error.context(format!("the demo's {command} failed")));
                    }
                    _ => {}
                }
            }
            if std::io::stdout().is_terminal() {
                tokio::time::sleep(PAUSE).await;
            }
        }
        Ok(())
    }

    /// Only an advisor can suggest a merge. Questions about any other goals are left to a real one.
    async fn advise(&self, client: &Client, pair: &Pair) -> Result<()> {
        let nats = &client.link.client;
        let mut questions =
            nats.subscribe(client.link.subjects.of("advisor", Task::Compare.as_str())).await?;
        client.call(Some(&self.user), "consolidation.run", &json!({})).await?;
        let answer = async {
            while let Some(message) = questions.next().await {
                let Ok(asked) = serde_json::from_slice::<Compare>(&message.payload) else { continue };
                let names = |id: &Id| asked.goals.iter().chain(&asked.others).any(|it| it.goal_id == *id);
                if let Some(inbox) = message.reply.filter(|_| names(&pair.a) && names(&pair.b)) {
                    nats.publish(inbox, json!({"pairs": [pair]}).to_string().into()).await?;
                    break;
                }
            }
            anyhow::Ok(nats.flush().await?)
        };
        tokio::time::timeout(PATIENCE, answer).await.unwrap_or(Ok(()))
    }
}

fn is(error: &anyhow::Error, code: Code) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.code == code)
}

/// Turns each text such as `+7d` into a date.
fn dated(value: Value) -> Value {
    let ahead = value.as_str().and_then(|text| Span::try_from(text.strip_prefix('+')?.to_owned()).ok());
    match (value, ahead) {
        (_, Some(span)) => (Timestamp::now() + span).to_string().chars().take(10).collect::<String>().into(),
        (Value::Object(fields), _) => fields.into_iter().map(|(name, it)| (name, dated(it))).collect(),
        (other, _) => other,
    }
}
