//! Asks the Hugging Face hub what a repository holds.

use std::time::Duration;

use agent_core::text::headline;
use reqwest::{Method, Response};
use serde_json::Value;
use url::Url;

use super::cache::{hub_home, path_variable};
use super::download::{Download, Token, header_of, send};
use super::source::{HubModel, projector_among};
use super::variable;
use crate::http::{MAX_EVENT, read_into, without_credentials};
use crate::{items_in, text_in};

const PATIENCE: Duration = Duration::from_secs(60);
pub(super) const TOKEN_VARIABLES: [&str; 2] = ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"];

pub(super) struct Hub {
    endpoint: Url,
    token: Option<Token>,
}

/// The files of one model, as they are at one commit.
pub(super) struct Listing {
    pub(super) commit: String,
    pub(super) parts: Vec<Part>,
    pub(super) projector: Option<Part>,
}

pub(super) struct Part {
    /// Its path in the repository.
    pub(super) name: String,
    pub(super) download: Download,
}

impl Listing {
    pub(super) fn files(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().chain(&self.projector)
    }

    pub(super) fn bytes(&self) -> u64 {
        self.files().map(|part| part.download.bytes).fold(0, u64::saturating_add)
    }
}

impl Hub {
    pub(super) fn from_environment() -> Result<Self, String> {
        if variable("HF_HUB_OFFLINE").is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
        {
            return Err("The model is not in the cache, and HF_HUB_OFFLINE is set. Unset it, or name a file.".into());
        }
        let endpoint = Url::parse(&variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into())).ok();
        let endpoint = (endpoint.filter(|url| matches!(url.scheme(), "http" | "https")))
            .ok_or("HF_ENDPOINT is not an http:// or https:// address. Fix it or unset it.")?;
        let saved = || {
            let file = path_variable("HF_TOKEN_PATH").or_else(|| Some(hub_home()?.join("token")))?;
            Some(cxagent_os::read_settings_text(&file).ok()?.trim().to_owned()).filter(|token| !token.is_empty())
        };
        let secret = TOKEN_VARIABLES.into_iter().find_map(variable).or_else(saved);
        Ok(Self { token: secret.map(|secret| Token { origin: endpoint.origin(), secret }), endpoint })
    }

    pub(super) fn host(&self) -> &str {
        self.endpoint.host_str().unwrap_or_default()
    }

    pub(super) async fn list(&self, model: &HubModel, wants_images: bool) -> Result<Listing, String> {
        let repository = &model.repository;
        let answer = self.ask(Method::GET, &format!("api/models/{repository}/revision/main"), repository).await;
        let (mut response, mut body) = (answer?, Vec::new());
        // What did not arrive shows as JSON that cannot be read.
        let _ = tokio::time::timeout(PATIENCE, read_into(&mut body, &mut response, MAX_EVENT)).await;
        let facts: Value = serde_json::from_slice(&body).unwrap_or_default();
        let commit = text_in(&facts["sha"]).filter(|commit| is_digest(commit)).ok_or_else(|| self.not_a_hub())?;
        let files = items_in(&facts["siblings"]).iter().filter_map(|file| text_in(&file["rfilename"]));
        let files: Vec<_> = files.map(String::from).collect();
        let mut parts = Vec::new();
        let names = model.select(&files)?;
        for (number, name) in (1..).zip(&names) {
            let subject =
                if names.len() == 1 { "the model".into() } else { format!("part {number} of {}", names.len()) };
            parts.push(Part { name: name.clone(), download: self.describe(repository, commit, name, subject).await? });
        }
        let mut projector = None;
        if let Some(name) = projector_among(&files).filter(|_| wants_images) {
            let download = self.describe(repository, commit, name, "the image projector".into()).await?;
            projector = Some(Part { name: name.into(), download });
        }
        Ok(Listing { commit: commit.into(), parts, projector })
    }

    /// Mirrors leave sizes out of the list, and a gated model is listed for everyone, so each file is asked for.
    async fn describe(&self, repository: &str, commit: &str, name: &str, subject: String) -> Result<Download, String> {
        let route = format!("{repository}/resolve/{commit}/{name}");
        let response = self.ask(Method::HEAD, &route, repository).await?;
        let etag = header_of(&response, "x-linked-etag").or(header_of(&response, "etag")).unwrap_or_default();
        let etag = etag.trim_start_matches("W/").trim_matches('"').to_lowercase();
        let length = header_of(&response, "content-length").filter(|_| response.status().is_success());
        let bytes = header_of(&response, "x-linked-size").or(length).and_then(|bytes| bytes.parse().ok());
        // The tag of any file that is large enough to be a model is its SHA-256.
        let (Some(bytes), true) = (bytes, etag.len() == 64 && is_digest(&etag)) else {
            return Err(format!(
                "{} gives no size and SHA-256 for {name}, so it could not be checked. Download it yourself, and name \
                 the file.",
                self.host()
            ));
        };
        let label = name.rsplit('/').next().unwrap_or_default().to_owned();
        Ok(Download { label, subject, url: self.url(&route), token: self.token.clone(), bytes, sha256: etag })
    }

    fn url(&self, route: &str) -> Url {
        let mut url = self.endpoint.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(route.split('/'));
        }
        url
    }

    async fn ask(&self, method: Method, route: &str, repository: &str) -> Result<Response, String> {
        let response = send(method, self.url(route), self.token.as_ref(), 0).await.map_err(|why| {
            format!("{} cannot be reached: {why}. Check the network, or name a GGUF file that you have.", self.host())
        })?;
        let (host, status) = (self.host(), response.status().as_u16());
        let sign_in = match self.token {
            Some(_) => "check that HF_TOKEN is a valid token of an account with access",
            None => "set HF_TOKEN to a token of an account with access",
        };
        match (status, header_of(&response, "x-error-code")) {
            (..=399, _) => Ok(response),
            (_, Some("GatedRepo")) => Err(format!(
                "{repository} is gated. Accept its terms at {}, and {sign_in}.",
                without_credentials(self.url(repository).as_str())
            )),
            (401 | 404, _) => Err(format!("{host} has no {repository}. Check the name; if it is private, {sign_in}.")),
            (403, _) => Err(format!("{host} refuses {repository} (HTTP 403). Choose another model, or {sign_in}.")),
            _ => {
                let why = headline(header_of(&response, "x-error-message").unwrap_or("no reason was given"), 200);
                Err(format!("{host} answered HTTP {status} ({why}). Try again later."))
            }
        }
    }

    fn not_a_hub(&self) -> String {
        format!("{} did not answer as a model hub does. Check HF_ENDPOINT and any proxy.", self.host())
    }
}

/// It becomes a file's name, so nothing else may pass.
fn is_digest(text: &str) -> bool {
    (40..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
