//! A BERT sentence model, such as all-MiniLM-L6-v2, in this process.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use candle_core::{Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::{BertModel, DTYPE};
use tokenizers::{EncodeOptions, PaddingParams, Tokenizer, TruncationParams};

use crate::mind::terms::Text;

const FILES: [&str; 3] = ["config.json", "tokenizer.json", "model.safetensors"];
const MOST_TOKENS: usize = 128;

pub struct Model {
    bert: BertModel,
    tokenizer: Tokenizer,
}

impl Model {
    /// `name` is a folder, or a model on Hugging Face, which is downloaded once.
    pub async fn load(name: &str) -> Result<Self> {
        let dir = match Path::new(name).is_dir() {
            true => name.into(),
            false => download(name)
                .await
                .with_context(|| format!("{name} is no folder, and cannot be downloaded"))?,
        };
        Self::read(&dir).with_context(|| {
            format!("cannot load the model in {}, which needs {}", dir.display(), FILES.join(", "))
        })
    }

    fn read(dir: &Path) -> Result<Self> {
        let [config, tokenizer, weights] = FILES.map(|file| std::fs::read(dir.join(file)));
        let weights = VarBuilder::from_buffered_safetensors(weights?, DTYPE, &Device::Cpu)?;
        let tokenizer = tokenizers::from_bytes(tokenizer?).map_err(Error::from_boxed)?;
        Ok(Self { bert: BertModel::load(weights, &serde_json::from_slice(&config?)?)?, tokenizer })
    }

    /// The sum of each text's token vectors, which points the way their mean does.
    pub fn embed(&self, texts: &[Text]) -> Result<Vec<Vec<f32>>> {
        let options = EncodeOptions::default()
            .with_padding(PaddingParams::default())
            .with_truncation(TruncationParams::new(MOST_TOKENS));
        let texts: Vec<&str> = texts.iter().map(|it| &**it).collect();
        let encodings = self.tokenizer.encode(texts, &options).wait().map_err(Error::from_boxed)?;
        let ids = Tensor::new(encodings.iter().map(|it| it.ids()).collect::<Vec<_>>(), &Device::Cpu)?;
        // A text that needed no padding has no mask.
        let masks = encodings.iter().map(|it| it.attention_mask().map_or(vec![1; it.len()], <[u8]>::to_vec));
        let mask = Tensor::new(masks.collect::<Vec<_>>(), &Device::Cpu)?;
        let tokens = self.bert.forward(&ids, &ids.zeros_like()?, Some(&mask))?;
        Ok(tokens.broadcast_mul(&mask.to_dtype(DTYPE)?.unsqueeze(2)?)?.sum(1)?.to_vec2()?)
    }
}

async fn download(name: &str) -> Result<PathBuf> {
    let is_word = |it: &str| {
        it.starts_with(char::is_alphanumeric)
            && it.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    ensure!(
        name.split_once('/').is_some_and(|(owner, model)| is_word(owner) && is_word(model)),
        "a model's name is OWNER/MODEL"
    );
    let cache = std::env::var_os("XDG_CACHE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    let dir = cache
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .context("there is no home folder")?
        .join("intentd")
        .join(name);
    let hub = std::env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    let client = super::endpoint::client().read_timeout(std::time::Duration::from_secs(300)).build()?;
    for file in FILES.into_iter().filter(|file| !dir.join(file).exists()) {
        tracing::info!(model = name, file, "downloading");
        let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
        let mut response = client.get(url).send().await?.error_for_status()?;
        std::fs::create_dir_all(&dir)?;
        // Only a whole file gets its name.
        let part = dir.join(format!("{file}.{}", std::process::id()));
        let mut out = std::fs::File::create(&part)?;
        while let Some(chunk) = response.chunk().await? {
            out.write_all(&chunk)?;
        }
        out.sync_all()?;
        std::fs::rename(part, dir.join(file))?;
    }
    Ok(dir)
}
