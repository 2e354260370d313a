//! `intentd advisor`: answers the daemon's questions with a language model and embeddings.

mod chat;
mod compare;
mod endpoint;
#[cfg(feature = "local-embeddings")]
mod local;

use anyhow::{Context, Result, bail, ensure};
use async_nats::{HeaderMap, Message};
use futures_util::StreamExt;
use futures_util::stream::SelectAll;
use serde::de::DeserializeOwned;

use self::chat::Chat;
use self::compare::Embedder;
use self::endpoint::Endpoint;
use crate::bus::{Link, redacted_url};
use crate::mind::consolidation::protocol::Task;
use crate::settings::Settings;

const QUEUE_GROUP: &str = "intentd-advisor";

struct Advisor {
    chat: Option<Chat>,
    embedder: Option<Embedder>,
}

pub async fn serve(settings: &Settings) -> Result<!> {
    let own = &settings.advisor;
    let advisor = Advisor {
        chat: Endpoint::new("advisor.chat", &own.chat, own)?.map(Chat),
        embedder: Embedder::new(own).await?,
    };
    // A task that nobody subscribes to costs the daemon no wait.
    let can = |task: &&Task| {
        if **task == Task::Compare { advisor.embedder.is_some() } else { advisor.chat.is_some() }
    };
    let tasks: Vec<&str> = Task::ALL.iter().filter(can).map(|task| task.as_str()).collect();
    ensure!(
        !tasks.is_empty(),
        "the advisor has no model: pass --chat-url or --embeddings-url, or run `make advisor` for embeddings in process"
    );
    let link = Link::wait_for(&settings.nats, "intentd advisor").await?;
    link.permitted(&link.subjects.of("advisor", ""), attend(&advisor, &tasks, &link, settings)).await?
}

async fn attend(advisor: &Advisor, tasks: &[&str], link: &Link, settings: &Settings) -> Result<!> {
    let (own, mut questions) = (&settings.advisor, SelectAll::new());
    for task in tasks {
        questions
            .push(link.client.queue_subscribe(link.subjects.of("advisor", task), QUEUE_GROUP.into()).await?);
    }
    link.client.flush().await?;
    tracing::info!(broker = redacted_url(&settings.nats), tasks = tasks.join(" "), "ready");
    let reply = async |question: Message| {
        let Some(inbox) = question.reply.clone().filter(|it| link.subjects.is_inbox(it)) else { return };
        let answer = tokio::time::timeout(own.timeout.duration(), advisor.answer(&question)).await;
        let problem = match answer.context("advisor.timeout has passed").flatten() {
            Ok(Some(answer)) => return drop(link.client.publish(inbox, answer.into()).await),
            Ok(None) => "the text is private",
            Err(error) => {
                tracing::warn!(subject = %question.subject, "cannot answer: {error:#}");
                "the advisor cannot answer now"
            }
        };
        let mut headers = HeaderMap::new();
        headers.insert("Nats-Service-Error", problem);
        headers.insert("Nats-Service-Error-Code", "503");
        _ = link.client.publish_with_headers(inbox, headers, "".into()).await;
    };
    questions.for_each_concurrent(own.concurrency.get(), reply).await;
    bail!("the broker closed the connection")
}

impl Advisor {
    /// `None` if the question may not be sent to a model.
    async fn answer(&self, question: &Message) -> Result<Option<Vec<u8>>> {
        fn encode(answer: Option<impl serde::Serialize>) -> Result<Option<Vec<u8>>> {
            Ok(answer.as_ref().map(serde_json::to_vec).transpose()?)
        }
        let (task, body) = (question.subject.rsplit('.').next().and_then(Task::parse), &question.payload);
        match (task, &self.chat, &self.embedder) {
            (Some(Task::Decompose), Some(chat), _) => encode(chat.decompose(parse(body)?).await?),
            (Some(Task::Recognize), Some(chat), _) => encode(chat.recognize(parse(body)?).await?),
            (Some(Task::Formulate), Some(chat), _) => encode(chat.formulate(parse(body)?).await?),
            (Some(Task::Compare), chat, Some(embedder)) => {
                encode(Some(embedder.compare(parse(body)?, chat.as_ref()).await?))
            }
            _ => bail!("there is no such task"),
        }
    }
}

/// The parser's own message may quote the user's text, which stays out of the log.
fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| {
        anyhow::anyhow!(
            "JSON that does not fit its schema, at line {} column {}",
            error.line(),
            error.column()
        )
    })
}
