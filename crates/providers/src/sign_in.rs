//! Getting a key through the browser, as OpenRouter documents it for any program: OAuth with PKCE, and no client id.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use cxagent_net::Callback;
use serde_json::json;
use sha2::{Digest, Sha256};
use url::Url;

use crate::http::Endpoint;
use crate::{ProviderConfig, text_in};

const USER_TIME: Duration = Duration::from_secs(600);
const REQUEST_TIME: Duration = Duration::from_secs(30);

/// A sign-in that waits for the user.
pub struct SignIn {
    endpoint: Endpoint,
    callback: Callback,
    /// The callback's path. Nobody else can guess it.
    path: String,
    verifier: String,
    page: Url,
}

fn random_text() -> Result<String, String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| format!("This machine gives no random numbers: {error}."))?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

impl SignIn {
    /// Starts to listen for the browser's return from the service of `config`. Nothing is sent yet.
    pub async fn start(config: &ProviderConfig) -> Result<Self, String> {
        let keyless = ProviderConfig { api_key: None, key_source: None, ..config.clone() };
        let endpoint = Endpoint::new(&keyless).map_err(|error| error.to_string())?;
        let callback = Callback::listen(0).await.map_err(|error| format!("Cannot wait for the browser: {error}."))?;
        let (path, verifier) = (format!("/callback/{}", random_text()?), random_text()?);
        let mut page = endpoint.address.versioned("");
        page.set_path("/auth");
        (page.query_pairs_mut().clear())
            .append_pair("callback_url", &format!("http://localhost:{}{path}", callback.port()))
            .append_pair("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)))
            .append_pair("code_challenge_method", "S256");
        Ok(Self { endpoint, callback, path, verifier, page })
    }

    /// The page on which the user signs in.
    pub fn page(&self) -> &str {
        self.page.as_str()
    }

    /// Waits for the browser's return, and gives the key. A browser on another machine cannot return, so `pasted` may
    /// give the address that it ended on; `None` from it gives up.
    pub async fn finish(self, pasted: impl Future<Output = Option<String>>) -> Result<Option<String>, String> {
        let is_ours = |address: &Url| address.path() == self.path;
        let (address, browser) = tokio::select! {
            (address, browser) = self.callback.wait(is_ours) => (address, Some(browser)),
            pasted = pasted => {
                let Some(pasted) = pasted else { return Ok(None) };
                let foreign = "That is not the address that this sign-in ended on. Sign in again, and paste all of it.";
                (Url::parse(pasted.trim()).ok().filter(is_ours).ok_or(foreign)?, None)
            }
            () = tokio::time::sleep(USER_TIME) => return Err("Nobody signed in within ten minutes.".into()),
        };
        let key = self.redeem(&address).await;
        if let Some(browser) = browser {
            browser.show(key.as_ref().map_or_else(String::as_str, |_| "You are signed in. Go back to cxagent.")).await;
        }
        key.map(Some)
    }

    async fn redeem(&self, address: &Url) -> Result<String, String> {
        let (_, code) = address.query_pairs().find(|(name, _)| name == "code").ok_or("Signing in was refused.")?;
        let body = json!({ "code": code, "code_verifier": self.verifier, "code_challenge_method": "S256" });
        let answer = self.endpoint.ask(self.endpoint.address.versioned("auth/keys"), Some(body), REQUEST_TIME).await;
        let answer = answer.map_err(|failure| {
            let why = failure.explain(&self.endpoint.address.shown(), str::to_owned);
            format!("Signing in failed. {}", why.lines().next().unwrap_or_default())
        })?;
        text_in(&answer["key"]).map(String::from).ok_or_else(|| "Signing in failed: the service gave no key.".into())
    }
}
