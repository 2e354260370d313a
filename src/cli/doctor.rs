//! `doctor`: looks at each thing that the daemon needs, changes nothing, and says how to mend what is wrong.

use anstyle::AnsiColor;
use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::terminal::{print, printable_lines, styled};
use crate::bus::client::Client;
use crate::bus::local::find_program;
use crate::bus::{Fatal, Link, redacted_url};
use crate::mind::terms::Actor;
use crate::settings::Settings;

#[derive(Default)]
struct Report {
    faults: usize,
}

impl Report {
    fn add(&mut self, name: &str, finding: Result<String>) -> Result<()> {
        self.faults += usize::from(finding.is_err());
        let (mark, text) = match finding {
            Ok(text) => (styled(AnsiColor::Green.on_default(), "ok  "), text),
            Err(error) => (styled(AnsiColor::Red.on_default().bold(), "FAIL"), format!("{error:#}")),
        };
        let text = printable_lines(&text).replace('\n', &format!("\n{:16}", ""));
        print(&format!("{mark}  {name:<9} {text}\n"))
    }
}

/// Puts the remedy on a line of its own.
fn mend<T>(result: Result<T>, remedy: &str) -> Result<T> {
    result.map_err(|error| anyhow::anyhow!("{}\n{remedy}", format!("{error:#}").trim_end()))
}

pub async fn run(settings: Result<Settings>) -> Result<()> {
    let mut report = Report::default();
    let remedy =
        "Correct it in the file given by --config, or in its INTENTD_ variable. The other checks need it.";
    match mend(settings, remedy) {
        Ok(settings) => {
            report.add("settings", Ok("every key is known, and every value fits".into()))?;
            report.add("policy", mend(policy(&settings), "Correct that, and run `intentd policy check`."))?;
            let store = crate::offline::examine(&settings);
            let remedy =
                "Let the daemon's user write to it, run `intentd restore`, or pass another --data-dir.";
            report.add("store", mend(store, remedy))?;
            check_bus(&settings, &mut report).await?;
        }
        Err(error) => report.add("settings", Err(error))?,
    }
    ensure!(report.faults == 0, "{} of the checks failed", report.faults);
    Ok(())
}

fn policy(settings: &Settings) -> Result<String> {
    let place = settings.policy.dir.as_deref().unwrap_or("the built-in one");
    Ok(format!("{place} has {}", super::policy::summary(&settings.rules()?.policy)))
}

async fn check_bus(settings: &Settings, report: &mut Report) -> Result<()> {
    let link = match Link::for_requests(&settings.nats, "intentd doctor").await {
        Ok(link) => link,
        Err(error) if error.is::<Fatal>() => return report.add("broker", Err(error)),
        Err(error) => {
            let remedy = match (&settings.nats.url, find_program()) {
                (Some(_), _) => "Start nats-server -js there, or correct --server or NATS_URL.",
                (None, Some(_)) => {
                    "Run `intentd serve`, which starts a broker of its own, or pass --server URL."
                }
                (None, None) => {
                    "Install nats-server 2.9 or newer and run `intentd serve`, or pass --server URL."
                }
            };
            return report.add("broker", mend(Err(error), remedy));
        }
    };
    let (bytes, version) = (settings.limits.message_bytes, link.client.server_info().version);
    let broker = format!("nats-server {version} at {}, with JetStream", redacted_url(&settings.nats));
    let fit = link.answered("$JS.", link.check_broker(bytes)).await;
    let fit = mend(fit.map_err(Into::into), "Give it the daemon's credentials.").flatten();
    let has_streams = fit.is_ok();
    report.add("broker", fit.map(|()| broker))?;
    for kind in ["percept", "event"].into_iter().filter(|_| has_streams) {
        let name = link.subjects.stream(kind);
        let finding = link.answered("$JS.", link.check_stream(kind, bytes)).await;
        let finding = finding.map_err(Into::into).flatten().and_then(|stream| {
            let stream = stream
                .with_context(|| format!("{name} does not exist\nStart `intentd serve`, which makes it."))?;
            let (state, cluster) = (&stream.cached_info().state, stream.cached_info().cluster.iter());
            if let Some(peer) = cluster.flat_map(|it| &it.replicas).find(|peer| peer.offline) {
                anyhow::bail!("{name} has a replica on {}, which is offline\nStart that broker.", peer.name);
            }
            Ok(format!("{name} holds {} messages in {}", state.messages, indicatif::HumanBytes(state.bytes)))
        });
        report.add("stream", finding)?;
    }
    report.add("daemon", daemon(&Client { link, actor: Actor::Operator }).await)
}

async fn daemon(client: &Client) -> Result<String> {
    let status = client.call(None, "admin.status", &json!({})).await?;
    ensure!(status["ready"] == true, "it answers, and is not ready\nIts log says what it waits for.");
    let version = status["version"].as_str().unwrap_or_default();
    let (lag, pending) = (&status["percept_lag"], &status["outbox_pending"]);
    Ok(format!("intentd {version} is ready, with {lag} percepts to read and {pending} events to publish"))
}
