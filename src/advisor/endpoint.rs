//! An OpenAI-compatible endpoint, over HTTP.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, ClientBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::settings;

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const MOST_BYTES: usize = 32 << 20;

#[expect(
    deprecated,
    reason = "the broker's client uses ring, and rustls cannot choose between two providers"
)]
pub fn client() -> ClientBuilder {
    // An error means that it is installed already.
    _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().connect_timeout(Duration::from_secs(10))
}

pub struct Endpoint {
    client: Client,
    url: Url,
    model: String,
    api_key: Option<String>,
}

impl Endpoint {
    /// `None` if the section of the settings with this name has no URL.
    pub fn new(name: &str, own: &settings::Endpoint, advisor: &settings::Advisor) -> Result<Option<Self>> {
        let Some(url) = &own.url else {
            ensure!(own.model.is_none(), "{name}.model is set, and {name}.url is not");
            return Ok(None);
        };
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.with_context(|| format!("{name}.url must be like http://127.0.0.1:11434/v1"))?;
        let model = own.model.clone().with_context(|| format!("{name}.url needs {name}.model"))?;
        // Text goes to the configured address, and to no other that it may name.
        let client = client()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(advisor.timeout.duration())
            .build()?;
        Ok(Some(Self { client, url, model, api_key: own.api_key.clone() }))
    }

    /// Tries again, with growing pauses, while the server is busy, failing or away.
    pub async fn post<T: DeserializeOwned>(&self, path: &str, mut body: Value) -> Result<T> {
        body["model"] = self.model.as_str().into();
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        let mut attempt = 0;
        loop {
            attempt += 1;
            let request =
                self.api_key.iter().fold(self.client.post(url.clone()), |it, key| it.bearer_auth(key));
            let mut pause = FIRST_PAUSE * 2_u32.pow(attempt - 1);
            let problem = match request.json(&body).send().await {
                Ok(response) if response.status().is_success() => {
                    return super::parse(&read(response).await?).context("the endpoint's reply is wrong");
                }
                Ok(response)
                    if response.status() == StatusCode::TOO_MANY_REQUESTS
                        || response.status().is_server_error() =>
                {
                    let asked =
                        response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
                    pause = pause.max(Duration::from_secs(asked.unwrap_or(0).min(3600)));
                    anyhow::anyhow!("{}", response.status())
                }
                Ok(response) => {
                    bail!("{path} gave {}: check the URL, the model and the key", response.status())
                }
                Err(error) => error.without_url().into(),
            };
            if attempt == ATTEMPTS {
                return Err(problem.context(format!("{path} failed {ATTEMPTS} times")));
            }
            tokio::time::sleep(pause).await;
        }
    }
}

async fn read(mut response: reqwest::Response) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MOST_BYTES, "the endpoint's reply has over {MOST_BYTES} bytes");
    }
    Ok(body)
}
