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
    /// The `WWW-Authenticate` header that led to the authorization server. Nothing else may name that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) challenge: Option<String>,
    /// What the server has asked for since, and the next sign-in asks for too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) wanted_scopes: Vec<String>,
    issuer: Option<String>,
    pub(crate) scopes: Vec<String>,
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
        let url = url.to_string();
        self.update(move |grants| {
            let existed = grants.remove(&url).is_some();
            grants.extend(grant.map(|grant| (url, grant)));
            existed
        })
        .await
    }

    /// Reads, changes and saves the file, while no other process does.
    pub(crate) async fn update<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Grants) -> T + Send + 'static,
    ) -> Result<T, String> {
        let tokens = self.clone();
        let update = move || {
            let unsaved = |error| format!("{} cannot be saved: {error}.", tokens.path.display());
            let _lock = FileLock::acquire(&tokens.path).map_err(unsaved)?;
            let mut grants = tokens.read()?;
            let result = change(&mut grants);
            tokens.mask(&grants);
            let file = format!("{:#}\n", json!({"version": VERSION, "servers": grants}));
            cxagent_os::write_private(&tokens.path, file.as_bytes()).map(|()| result).map_err(unsaved)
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
    pub(crate) challenge: Option<String>,
    pub(crate) wanted_scopes: Vec<String>,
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
            challenge: self.challenge.clone(),
            wanted_scopes: self.wanted_scopes.clone(),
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

    /// A refresh token may be good for one use. So two sessions must not renew it at once, and none may spend it unless
    /// the new one can be saved.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.tokens.path.with_extension("refresh");
        let unlocked =
            |error| AuthError::CredentialStoreError(format!("The file of tokens cannot be locked: {error}."));
        let lock = tokio::task::spawn_blocking(move || FileLock::acquire(&path)).await;
        let lock = lock.unwrap_or_else(|error| Err(error.into())).map_err(unlocked)?;
        self.tokens.update(|_| ()).await.map_err(AuthError::CredentialStoreError)?;
        Ok(Some(CredentialRefreshGuard::new(lock)))
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn tokens_in(folder: &Path) -> Tokens {
        Tokens::new(&Options::new(cxagent_os::Spawner::default(), folder, folder))
    }

    fn url(number: usize) -> Url {
        Url::parse(&format!("https://server{number}.invalid/")).unwrap()
    }

    fn finish<T>(work: impl Future<Output = T>) -> T {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(work)
    }

    fn sign_in(folder: &Path, number: usize) -> Result<bool, String> {
        finish(tokens_in(folder).set(&url(number), Some(Grant::default())))
    }

    #[test]
    fn sign_ins_at_the_same_time_are_all_kept() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        std::thread::scope(|threads| {
            for number in 0..10 {
                threads.spawn(move || sign_in(folder, number).unwrap());
            }
        });
        assert_eq!(tokens_in(folder).read().unwrap().len(), 10);
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_failing_disk_loses_no_earlier_sign_in() {
        cxagent_testkit::faults::each(|trial| {
            let folder = tempfile::tempdir().unwrap();
            sign_in(folder.path(), 1).unwrap();
            let saved = trial.run(folder.path(), || sign_in(folder.path(), 2));
            let has = |number| tokens_in(folder.path()).get(&url(number)).unwrap().is_some();
            assert!(has(1) && (saved.is_err() || has(2)), "{trial}");
        });
    }

    #[test]
    fn a_refresh_token_is_not_spent_if_its_successor_cannot_be_saved() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store {
            tokens: tokens_in(folder.path()),
            url: url(1),
            client_secret: None,
            challenge: None,
            wanted_scopes: Vec::new(),
        };
        assert!(finish(store.acquire_refresh_guard()).unwrap().is_some());
        std::fs::remove_file(&store.tokens.path).unwrap();
        std::fs::create_dir(&store.tokens.path).unwrap();
        assert!(finish(store.acquire_refresh_guard()).is_err());
    }
}
