//! The file of OAuth tokens. They are kept by a server's address, so that no other server with its name gets them.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use agent_core::async_trait;
use cxagent_os::FileLock;
use rmcp::transport::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::{Options, SecretSink};

const FILE: &str = "mcp-tokens.json";
const VERSION: u64 = 1;

#[derive(Clone)]
pub(crate) struct Tokens {
    path: PathBuf,
    on_secret: SecretSink,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Grant {
    pub(crate) client_id: String,
    /// One that the authorization server gave out. One from the config stays there.
    pub(crate) client_secret: Option<String>,
    issuer: Option<String>,
    scopes: Vec<String>,
    /// In seconds since the Unix epoch.
    received_at: Option<u64>,
    /// The token endpoint's response.
    token: Value,
}

type Grants = BTreeMap<String, Grant>;

impl Tokens {
    pub(crate) fn new(options: &Options) -> Self {
        Self { path: options.data_folder.join(FILE), on_secret: options.on_secret.clone() }
    }

    pub(crate) fn get(&self, url: &Url) -> Result<Option<Grant>, String> {
        Ok(self.read()?.remove(url.as_str()))
    }

    /// Stores or removes a grant, and tells whether there was one.
    pub(crate) async fn set(&self, url: &Url, grant: Option<Grant>) -> Result<bool, String> {
        let (tokens, url) = (self.clone(), url.to_string());
        let update = move || {
            let unsaved = |error| format!("{} cannot be saved: {error}.", tokens.path.display());
            let _lock = FileLock::acquire(&tokens.path).map_err(unsaved)?;
            let mut grants = tokens.read()?;
            let existed = grants.remove(&url).is_some();
            grants.extend(grant.map(|grant| (url, grant)));
            tokens.mask(&grants);
            let file = format!("{:#}\n", json!({"version": VERSION, "servers": grants}));
            cxagent_os::write_private(&tokens.path, file.as_bytes()).map(|()| existed).map_err(unsaved)
        };
        tokio::task::spawn_blocking(update).await.map_err(|error| error.to_string())?
    }

    fn read(&self) -> Result<Grants, String> {
        let path = self.path.display();
        let text = match cxagent_os::read_settings_text(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Grants::new()),
            text => text.map_err(|error| error.to_string())?,
        };
        let file: Value = serde_json::from_str(&text).unwrap_or_default();
        if file["version"].as_u64().is_some_and(|version| version > VERSION) {
            return Err(format!("{path} is from a newer cxagent. Update this one."));
        }
        let grants = Grants::deserialize(&file["servers"])
            .map_err(|_| format!("{path} is damaged. Delete it, and sign in again."))?;
        self.mask(&grants);
        Ok(grants)
    }

    fn mask(&self, grants: &Grants) {
        for grant in grants.values() {
            let tokens = ["access_token", "refresh_token", "id_token"].map(|name| grant.token[name].as_str());
            tokens.into_iter().chain([grant.client_secret.as_deref()]).flatten().for_each(&*self.on_secret);
        }
    }
}

/// One server's grant, as the SDK reads and renews it.
pub(crate) struct Store {
    pub(crate) tokens: Tokens,
    pub(crate) url: Url,
    pub(crate) client_secret: Option<String>,
}

#[async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        let grant = self.tokens.get(&self.url).map_err(AuthError::CredentialStoreError)?;
        Ok(grant.map(|Grant { client_id, issuer, scopes, received_at, token, .. }| {
            StoredCredentials::new(client_id, serde_json::from_value(token).ok(), scopes, received_at)
                .with_issuer(issuer)
        }))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let grant = Grant {
            client_id: credentials.client_id,
            client_secret: self.client_secret.clone(),
            issuer: credentials.issuer,
            scopes: credentials.granted_scopes,
            received_at: credentials.token_received_at,
            token: json!(credentials.token_response),
        };
        self.tokens.set(&self.url, Some(grant)).await.map(drop).map_err(AuthError::CredentialStoreError)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.tokens.set(&self.url, None).await.map(drop).map_err(AuthError::CredentialStoreError)
    }

    /// A refresh token may be good for one use, so two sessions must not renew it at once.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.tokens.path.with_extension("refresh");
        let lock = tokio::task::spawn_blocking(move || FileLock::acquire(&path)).await;
        Ok(lock.ok().and_then(Result::ok).map(CredentialRefreshGuard::new))
    }
}
