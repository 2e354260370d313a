//! Finds paraphrases: embeddings nominate, words that contrast veto, and a language model has its say.

use std::sync::Arc;

use anyhow::{Result, ensure};
use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;
use xxhash_rust::xxh3::xxh3_128;

use super::chat::Chat;
use super::endpoint::Endpoint;
use crate::mind::consolidation::protocol::{Compare, Pair, Pairs, Titled};
use crate::mind::terms::{Score, Text};
use crate::mind::title::{contrast, lone_verbs};
use crate::settings;

const BATCH: usize = 32;
/// Past this many embeddings, all are forgotten.
const MOST_REMEMBERED: usize = 20_000;
/// How many pairs of one question are put to a language model. The rest are only nominated.
const MOST_JUDGED: usize = 8;

enum Source {
    Remote(Endpoint),
    #[cfg(feature = "local-embeddings")]
    Local(Arc<super::local::Model>),
}

pub struct Embedder {
    source: Source,
    similarity: f64,
    verb_similarity: f64,
    /// Unit vectors, by the hash of their text.
    remembered: Mutex<HashMap<u128, Arc<[f32]>>>,
}

impl Embedder {
    pub async fn new(settings: &settings::Advisor) -> Result<Option<Self>> {
        let source = match Endpoint::new("advisor.embeddings", &settings.embeddings, settings)? {
            Some(endpoint) => Some(Source::Remote(endpoint)),
            #[cfg(feature = "local-embeddings")]
            None => Some(Source::Local(super::local::Model::load(&settings.local_model).await?.into())),
            #[cfg(not(feature = "local-embeddings"))]
            None => None,
        };
        Ok(source.map(|source| Self {
            source,
            similarity: settings.similarity.get(),
            verb_similarity: settings.verb_similarity.get(),
            remembered: Mutex::default(),
        }))
    }

    /// Each new goal is paired with the one that is nearest to it, if any is near enough.
    pub async fn compare(&self, asked: Compare, chat: Option<&Chat>) -> Result<Pairs> {
        let may_embed = |it: &&Titled| !(it.private && matches!(self.source, Source::Remote(_)));
        let mut all: Vec<&Titled> = asked.others.iter().filter(may_embed).collect();
        let first_new = all.len();
        all.extend(asked.goals.iter().filter(may_embed));
        let vectors = self.embed(&all.iter().map(|it| it.title.clone()).collect::<Vec<_>>()).await?;
        let (mut pairs, mut judged) = (Vec::new(), 0);
        for (new, goal) in all.iter().enumerate().skip(first_new) {
            let near = (0..new).map(|other| (cosine(&vectors[new], &vectors[other]), all[other]));
            let Some((cosine, other)) =
                self.nearest(goal, near.filter(|(cosine, _)| *cosine >= self.similarity).collect()).await?
            else {
                continue;
            };
            let mut same = None;
            if let Some(chat) = chat.filter(|_| !goal.private && !other.private && judged < MOST_JUDGED) {
                let verdict = chat.agrees(&other.title, &goal.title).await;
                same = verdict.inspect_err(|error| tracing::warn!("cannot judge a pair: {error:#}")).ok();
                judged = if same.is_some() { judged + 1 } else { MOST_JUDGED };
            }
            pairs.push(Pair {
                a: other.goal_id.clone(),
                b: goal.goal_id.clone(),
                similarity: Score::rounded(cosine),
                same,
            });
        }
        Ok(Pairs { pairs })
    }

    /// A shared object makes "wash the car" and "repair the car" look alike, so there the verbs must be too.
    async fn nearest<'a>(
        &self,
        goal: &Titled,
        mut near: Vec<(f64, &'a Titled)>,
    ) -> Result<Option<(f64, &'a Titled)>> {
        near.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (similarity, other) in near.into_iter().filter(|(_, other)| !contrast(&goal.title, &other.title))
        {
            let verbs =
                self.embed(lone_verbs(&goal.title, &other.title).as_ref().map_or(&[], |verbs| verbs)).await?;
            if verbs.first_chunk().is_none_or(|[a, b]| cosine(a, b) >= self.verb_similarity) {
                return Ok(Some((similarity, other)));
            }
        }
        Ok(None)
    }

    async fn embed(&self, texts: &[Text]) -> Result<Vec<Arc<[f32]>>> {
        let key = |text: &Text| xxh3_128(text.as_bytes());
        let mut vectors: Vec<_> =
            texts.iter().map(|text| self.remembered.lock().get(&key(text)).cloned()).collect();
        let missing: Vec<usize> = (0..texts.len()).filter(|at| vectors[*at].is_none()).collect();
        for batch in missing.chunks(BATCH) {
            let made = self.source.embed(batch.iter().map(|at| texts[*at].clone()).collect()).await?;
            ensure!(made.len() == batch.len(), "{} texts gave {} embeddings", batch.len(), made.len());
            let mut remembered = self.remembered.lock();
            if remembered.len() > MOST_REMEMBERED {
                remembered.clear();
            }
            for (at, vector) in batch.iter().zip(made) {
                let length = vector.iter().map(|it| it * it).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
                let unit: Arc<[f32]> = vector.iter().map(|it| it / length).collect();
                remembered.insert(key(&texts[*at]), unit.clone());
                vectors[*at] = Some(unit);
            }
        }
        Ok(vectors.into_iter().flatten().collect())
    }
}

fn cosine(a: &[f32], b: &[f32]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>().into()
}

impl Source {
    async fn embed(&self, texts: Vec<Text>) -> Result<Vec<Vec<f32>>> {
        #[derive(Deserialize)]
        struct Reply {
            data: Vec<Embedding>,
        }
        #[derive(Deserialize)]
        struct Embedding {
            index: usize,
            embedding: Vec<f32>,
        }
        match self {
            Self::Remote(endpoint) => {
                let Reply { mut data } = endpoint.post("embeddings", json!({"input": texts})).await?;
                data.sort_by_key(|it| it.index);
                Ok(data.into_iter().map(|it| it.embedding).collect())
            }
            #[cfg(feature = "local-embeddings")]
            Self::Local(model) => {
                let model = model.clone();
                tokio::task::spawn_blocking(move || model.embed(&texts)).await?
            }
        }
    }
}
