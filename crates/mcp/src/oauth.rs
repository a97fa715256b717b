//! Signing in to a server: OAuth's authorization code flow with PKCE, and a loopback page for the browser's return.

use std::time::Duration;

use agent_core::text::headline;
use cxagent_net::{Callback, ClientBuilder, cause, is_loopback};
use rmcp::transport::auth::{OAuthClientConfig, WWWAuthenticateParams};
use rmcp::transport::{AuthError, AuthorizationManager};
use url::Url;

use crate::failure::Failure;
use crate::tokens::{Store, Tokens};
use crate::{Remote, http};

const USER_TIME: Duration = Duration::from_secs(600);
const REQUEST_TIME: Duration = Duration::from_secs(30);

/// A sign-in that waits for the user's browser.
pub struct SignIn {
    manager: AuthorizationManager,
    listener: Callback,
    page: Url,
    spawner: cxagent_os::Spawner,
}

/// What sends and renews the stored token, if the user has signed in.
pub(crate) async fn stored_sign_in(remote: &Remote, tokens: &Tokens) -> Result<Option<AuthorizationManager>, Failure> {
    let grant = if remote.signs_in() { tokens.get(&remote.url).map_err(Failure::lost)? } else { None };
    let Some(grant) = grant else { return Ok(None) };
    let unusable = |error| Failure::lost(format!("Its sign-in cannot be used: {}.", explain(&error)));
    let mut manager = manager(remote).await.map_err(Failure::lost)?;
    let (tokens, url) = (tokens.clone(), remote.url.clone());
    if let Some(challenge) = &grant.challenge {
        let found = manager.resolve_metadata_from_challenge(Some(challenge)).await.map_err(unusable)?;
        manager.set_metadata(found.metadata);
    }
    let (client_secret, challenge, wanted_scopes) = (grant.client_secret.clone(), grant.challenge, grant.wanted_scopes);
    manager.set_credential_store(Store { tokens, url, client_secret, challenge, wanted_scopes });
    if !manager.initialize_from_store().await.map_err(unusable)? {
        return Ok(None);
    }
    let mut client = OAuthClientConfig::new(grant.client_id, remote.url.as_str());
    client.client_secret = grant.client_secret.or_else(|| remote.client_secret.clone());
    manager.configure_client(client).map_err(unusable)?;
    Ok(Some(manager))
}

/// A server may want more scopes for one call only, and the user signs in later, from another process.
pub(crate) async fn note_wanted_scopes(remote: &Remote, tokens: &Tokens, challenge: &str) {
    let asked = WWWAuthenticateParams::parse(challenge, &remote.url);
    if !asked.is_insufficient_scope() || !tokens.get(&remote.url).is_ok_and(|grant| grant.is_some()) {
        return;
    }
    let (url, scopes) = (remote.url.to_string(), asked.scope.unwrap_or_default());
    // If it cannot be saved, neither can a new token, and signing in says so.
    let _ = tokens
        .update(move |grants| {
            grants
                .get_mut(&url)
                .into_iter()
                .for_each(|grant| grant.wanted_scopes = scopes.split_whitespace().map(String::from).collect());
        })
        .await;
}
/// A company's authorization server may have a private address.
async fn manager(remote: &Remote) -> Result<AuthorizationManager, String> {
    // Off the main thread, since it reads the system's certificates.
    let building = AuthorizationManager::new_allowing_private_addresses(remote.url.clone());
    let manager = tokio::task::spawn_blocking(|| tokio::runtime::Handle::current().block_on(building)).await;
    let manager = manager.map_err(|error| error.to_string())?;
    let mut manager = manager.map_err(|error| explain(&error))?;
    if is_loopback(&remote.url) {
        let direct = ClientBuilder::new(&remote.url).also_other_sites();
        manager.with_client(http::build(direct.timeout(REQUEST_TIME)).await?).map_err(|error| explain(&error))?;
    }
    Ok(manager)
}

fn explain(error: &AuthError) -> String {
    match error {
        AuthError::HttpError(_) | AuthError::DiscoveryRequestFailed { .. } => cause(error),
        _ => headline(&error.to_string(), 400),
    }
}

impl SignIn {
    /// `challenge` is the server's last `WWW-Authenticate` header, which says where to go and for which scopes.
    pub(crate) async fn begin(host: &crate::Host, remote: &Remote, challenge: Option<&str>) -> Result<Self, String> {
        let failed = |error| format!("Signing in failed: {}.", explain(&error));
        let port = remote.callback_port;
        let unheard =
            |error| format!("Port {port} cannot be listened on: {error}. Free it, or change \"callbackPort\".");
        let listener = Callback::listen(port).await.map_err(unheard)?;
        // A client that was registered by hand has its address on record, usually by this name.
        let name = if port == 0 { "127.0.0.1" } else { "localhost" };
        let redirect = format!("http://{name}:{}/callback", listener.port());

        let earlier = host.tokens.get(&remote.url)?.unwrap_or_default();
        let names_metadata =
            |text: &&str| WWWAuthenticateParams::parse(text, &remote.url).resource_metadata_url.is_some();
        let challenge = challenge.filter(names_metadata).or(earlier.challenge.as_deref()).or(challenge);
        let mut manager = manager(remote).await?;
        let found = manager.resolve_metadata_from_challenge(challenge).await.map_err(failed)?;
        for endpoint in [&found.metadata.authorization_endpoint, &found.metadata.token_endpoint] {
            if !Url::parse(endpoint)
                .is_ok_and(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)))
            {
                return Err(format!("Signing in at {} is refused, since it is not https.", headline(endpoint, 200)));
            }
        }
        manager.set_metadata(found.metadata);
        let mut scopes =
            if remote.scopes.is_empty() { manager.select_initial_scopes(&[]).await } else { remote.scopes.clone() };
        // More scopes must not cost those that the user had.
        let had = earlier.scopes.iter().filter(|_| !earlier.wanted_scopes.is_empty());
        for scope in had.chain(&earlier.wanted_scopes) {
            if !scopes.contains(scope) {
                scopes.push(scope.clone());
            }
        }
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        let client_secret = match &remote.client_id {
            Some(id) => {
                let mut client = OAuthClientConfig::new(id, redirect);
                client.client_secret = remote.client_secret.clone();
                manager.configure_client(client).map_err(failed)?;
                None
            }
            None => {
                let way_out = "Give the server an \"oauth\" \"clientId\" or an \"Authorization\" header in the config.";
                let client = manager.register_client("cxagent", &redirect, &scopes).await;
                client.map_err(|error| format!("{} {way_out}", failed(error)))?.client_secret
            }
        };
        let (tokens, url, challenge) =
            (host.tokens.clone(), remote.url.clone(), challenge.filter(names_metadata).map(String::from));
        manager.set_credential_store(Store { tokens, url, client_secret, challenge, wanted_scopes: Vec::new() });
        let page = manager.get_authorization_url(&scopes).await.map_err(failed)?;
        let page = Url::parse(&page).map_err(|error| failed(error.into()))?;
        Ok(Self { manager, listener, page, spawner: host.options.spawner.clone() })
    }

    /// The page on which the user signs in.
    pub fn page(&self) -> &str {
        self.page.as_str()
    }

    /// Opens that page, and tells whether there was a browser to ask.
    pub fn open_browser(&self) -> bool {
        self.spawner.open_browser(self.page.as_str())
    }

    /// Waits for the browser's return and stores the tokens. A browser on another machine cannot return, so
    /// `pasted` may give the address that it ended on; `None` from it gives up.
    ///
    /// # Errors
    /// If the user or the authorization server refuses, or ten minutes pass.
    pub async fn finish(self, pasted: impl Future<Output = Option<String>>) -> Result<(), String> {
        let (address, browser) = tokio::select! {
            (address, browser) = self.listener.wait(|address| self.is_ours(address)) => (address, Some(browser)),
            pasted = pasted => {
                let pasted = Url::parse(pasted.ok_or("Signing in was cancelled.")?.trim()).ok();
                let foreign = "That is not the address that this sign-in ended on. Sign in again, and paste all of it.";
                (pasted.filter(|address| self.is_ours(address)).ok_or(foreign)?, None)
            }
            () = tokio::time::sleep(USER_TIME) => return Err("Nobody signed in within ten minutes.".into()),
        };
        let result = self.redeem(&address).await;
        if let Some(browser) = browser {
            let text = result.as_ref().map_or_else(String::as_str, |()| "You are signed in. Go back to cxagent.");
            browser.show(text).await;
        }
        result
    }

    fn is_ours(&self, address: &Url) -> bool {
        parameter(address, "state").is_some_and(|state| Some(state) == parameter(&self.page, "state"))
    }

    async fn redeem(&self, address: &Url) -> Result<(), String> {
        let [code, state, issuer] = ["code", "state", "iss"].map(|name| parameter(address, name));
        let Some((code, state)) = code.zip(state) else {
            let why = parameter(address, "error_description").or_else(|| parameter(address, "error"));
            return Err(format!("Signing in was refused: {}", headline(&why.unwrap_or_default(), 300)));
        };
        let token = self.manager.exchange_code_for_token_with_issuer(&code, &state, issuer.as_deref()).await;
        token.map(drop).map_err(|error| format!("Signing in failed: {}.", explain(&error)))
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
