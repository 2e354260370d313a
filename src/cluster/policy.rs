//! Reloading the policy, of which a cluster has one however many nodes have files.

use std::time::Duration;

use anyhow::{Result, bail};
use async_nats::Message;
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::signal::unix::Signal;
use tokio::time::sleep;

use super::commons::Commons;
use crate::api::admin::Reloaded;
use crate::bus::Link;
use crate::bus::desk::read_policy;
use crate::mind::refusal::Code;

/// How long the nodes have to tell of their files.
const ANSWER_WAIT: Duration = Duration::from_millis(1500);
const POLL: Duration = Duration::from_millis(25);

/// A node's name, and the fingerprint of its files if they can be read.
type Files = (String, Option<u64>);

/// Returns once every node enforces this node's files, or has been evicted.
pub async fn reload(commons: &Commons) -> Result<Reloaded> {
    let (policy, before) = (read_policy(&commons.settings)?, commons.policy().await?.0);
    let (mut table, revision) = commons.share_policy(&policy).await?;
    while table.nodes.values().any(|node| node.policy < revision) {
        sleep(POLL).await;
        table = commons.table().await?;
    }
    Ok(Reloaded::new(&policy, policy.fingerprint != before.fingerprint))
}

pub async fn reload_on(mut hangup: Signal, commons: &Commons) -> ! {
    loop {
        hangup.recv().await;
        if let Err(error) = reload(commons).await {
            tracing::error!("cannot share the policy: {error:#}");
        }
    }
}

/// A request may arrive at any node, so which files it shares must not matter.
pub async fn must_have_the_same_files(link: &Link, commons: &Commons) -> Result<()> {
    let (ours, client) = (read_policy(&commons.settings)?.fingerprint, &link.client);
    let (nodes, inbox) = (commons.table().await?.nodes.len(), client.new_inbox());
    let answers = client.subscribe(inbox.clone()).await?.take(nodes);
    client.publish_with_reply(link.subjects.of("cluster", "files"), inbox, Bytes::new()).await?;
    let answers: Vec<Message> = answers.take_until(sleep(ANSWER_WAIT)).collect().await;
    let files = answers.iter().filter_map(|it| serde_json::from_slice::<Files>(&it.payload).ok());
    let others: Vec<String> = files.filter(|(_, files)| *files != Some(ours)).map(|(node, _)| node).collect();
    let problem = format!(
        "the policy stays as it was: the files of {} differ from those of {}. Make them the same, or send \
         SIGHUP to the node whose files are to count",
        others.join(", "),
        commons.settings.cluster.node.as_deref().unwrap_or_default()
    );
    if others.is_empty() { Ok(()) } else { Err(Code::Conflict.because(problem).into()) }
}

/// Answers [`must_have_the_same_files`].
pub async fn tell_of_files(name: &str, link: &Link, commons: &Commons) -> Result<!> {
    let mut questions = link.client.subscribe(link.subjects.of("cluster", "files")).await?;
    while let Some(question) = questions.next().await {
        let files: Files = (name.into(), commons.settings.rules().ok().map(|rules| rules.policy.fingerprint));
        if let Some(inbox) = question.reply.filter(|inbox| link.subjects.is_inbox(inbox)) {
            link.client.publish(inbox, serde_json::to_vec(&files)?.into()).await?;
        }
    }
    bail!("the broker closed the service's connection")
}
