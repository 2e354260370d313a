//! `percept publish`.

use std::collections::VecDeque;
use std::io::{BufReader, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use async_nats::jetstream::context::{PublishAckFuture, PublishErrorKind};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::sync::mpsc;

use super::input::{check_spelling, split};
use super::terminal::printable;
use super::user_id;
use crate::api::{is_literal_subject, same_user};
use crate::bus::client::{Client, START_IT};
use crate::mind::limits::Limits;
use crate::mind::percept::Percept;
use crate::mind::refusal::Code;
use crate::mind::terms::UserId;

/// How many percepts may be read ahead, and how many may be unacknowledged.
const WINDOW: usize = 1024;

#[derive(Args)]
pub struct Publish {
    /// The file, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Whose percepts they are [default: each percept's user_id]
    #[arg(short, long, value_parser = user_id)]
    user: Option<UserId>,
    /// Publish on this source's own subject, for a broker that vouches for sources
    #[arg(long, value_parser = source)]
    source: Option<String>,
}

fn source(text: &str) -> Result<String, &'static str> {
    is_literal_subject(text).then(|| text.into()).ok_or("it must fit into a subject: no space, * or >")
}

impl Publish {
    pub async fn run(self, client: &Client, limits: &Limits) -> Result<()> {
        client.link.answered(&client.link.subjects.of("percept", ""), self.send(client, limits)).await?
    }

    /// A bad percept is reported by its line and left out. The others are published.
    async fn send(self, client: &Client, limits: &Limits) -> Result<()> {
        let (input, progress) = self.open()?;
        let (found, mut percepts) = mpsc::channel(WINDOW);
        let input = BufReader::new(progress.wrap_read(input));
        let reader = tokio::task::spawn_blocking(move || split(input, |it| Ok(found.blocking_send(it)?)));
        let (mut unacknowledged, mut published, mut bad) = (VecDeque::new(), 0, 0);
        loop {
            // Waiting for more input must not hold up the news that something was refused.
            while let Some(oldest) = {
                let wait = unacknowledged.len() >= WINDOW || percepts.is_empty();
                unacknowledged.pop_front_if(|_| wait)
            } {
                confirm(oldest).await.with_context(|| {
                    format!("stopped after {published} percepts; sending them again is harmless")
                })?;
                published += 1;
            }
            let Some((line, json)) = percepts.recv().await else { break };
            match self.address(&json, limits) {
                Ok(address) => {
                    let subject = client.link.subjects.of("percept", &address);
                    unacknowledged
                        .push_back((line, client.link.jetstream.publish(subject, json.into()).await?));
                }
                Err(error) => {
                    progress.suspend(|| eprintln!("line {line}: {}", printable(&error.to_string())));
                    bad += 1;
                }
            }
        }
        progress.finish_and_clear();
        let read = reader.await?;
        eprintln!("Published {published} percept{}.", if published == 1 { "" } else { "s" });
        read.with_context(|| format!("cannot read {}", self.name()))?;
        match (published, bad) {
            (0, 0) => bail!("{} holds no percept", self.name()),
            (_, 0) => Ok(()),
            _ => bail!(
                "{bad} could not be published; mend that and send the file again, which repeats nothing"
            ),
        }
    }

    fn name(&self) -> String {
        if self.file.as_os_str() == "-" { "standard input".into() } else { self.file.display().to_string() }
    }

    fn open(&self) -> Result<(Box<dyn Read + Send>, ProgressBar)> {
        let (input, progress, template): (Box<dyn Read + Send>, _, _) = if self.file.as_os_str() == "-" {
            (Box::new(std::io::stdin()), ProgressBar::new_spinner(), "{spinner} {bytes} read")
        } else {
            let file =
                std::fs::File::open(&self.file).with_context(|| format!("cannot open {}", self.name()))?;
            let progress = ProgressBar::new(file.metadata()?.len());
            (Box::new(file), progress, "{wide_bar} {bytes}/{total_bytes}, {eta} left")
        };
        let style = ProgressStyle::with_template(template)?;
        Ok((input, progress.with_style(style).with_finish(ProgressFinish::AndClear)))
    }

    /// Reads the percept as the daemon will, so that its faults show here and with their line.
    fn address(&self, json: &[u8], limits: &Limits) -> Result<String> {
        check_spelling(json)?;
        let percept = Percept::read(json, limits).map_err(|refusal| anyhow!(refusal.message))?;
        let user = match (&self.user, &percept.user_id) {
            (Some(user), named) => {
                same_user(user, named.as_ref()).map(|()| user.clone()).map_err(|it| anyhow!(it.message))?
            }
            (None, Some(name)) => user_id(name).map_err(|rule| anyhow!("user_id: {rule}"))?,
            (None, None) => bail!("whose percept is this? Pass --user, or give it a user_id"),
        };
        match &self.source {
            None => Ok(user.to_string()),
            Some(source) if *source == *percept.source_component => Ok(format!("{user}.{source}")),
            Some(source) => bail!("source_component: it is not {source}, which --source names"),
        }
    }
}

async fn confirm((line, acknowledgement): (usize, PublishAckFuture)) -> Result<()> {
    acknowledgement.await.map(drop).map_err(|error| match error.kind() {
        PublishErrorKind::StreamNotFound => Code::Unavailable
            .because(format!("the percept stream does not exist until the daemon has run: {START_IT}"))
            .into(),
        _ => anyhow!("the broker did not take line {line}: {error}"),
    })
}
