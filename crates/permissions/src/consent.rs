//! Consent to what a project's own files would make cxagent run or allow. It holds for one exact content.

use std::path::PathBuf;

use agent_core::{Block, Field, FieldKind, Form, Level, Session};
use sha2::{Digest, Sha256};

use crate::{Policy, WarningTopic};

const AGREE: &str = "Use them";

/// Settings of a project that do nothing until the user has seen them and agreed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConsentRequest {
    /// Which thing it is, such as `.cxagent/config.json`. One consent is kept for each folder and key.
    pub key: String,
    /// The question's heading.
    pub title: String,
    /// Exactly what is agreed to. When it changes, the user is asked again.
    pub content: Vec<u8>,
    /// What the user is shown.
    pub blocks: Vec<Block>,
    is_personal: bool,
}

impl ConsentRequest {
    /// A request with all its parts.
    pub fn new(
        key: impl Into<String>,
        title: impl Into<String>,
        content: impl Into<Vec<u8>>,
        blocks: Vec<Block>,
    ) -> Self {
        Self { key: key.into(), title: title.into(), content: content.into(), blocks, is_personal: false }
    }

    /// For a file of the user's that was written for another agent. The consent then holds in every folder.
    #[must_use]
    pub fn personal(self) -> Self {
        Self { is_personal: true, ..self }
    }

    fn hash(&self) -> String {
        Sha256::digest(&self.content).iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

impl Policy {
    /// Whether the user has agreed to exactly this, or to everything for this run. It asks nobody.
    pub fn has_consent(&self, request: &ConsentRequest) -> bool {
        self.trust_project_settings || self.agreed_hash(request) == Some(request.hash())
    }

    /// As [`has_consent`](Self::has_consent), and asks if there is none yet. With nobody there, it warns and gives
    /// false. Neither a trusted folder nor bypass mode is consent.
    pub async fn consent(&self, session: &Session, request: ConsentRequest) -> bool {
        let known = self.has_consent(&request);
        self.show_warnings(session);
        if known {
            return true;
        }
        let (hash, key, folder) = (request.hash(), request.key.clone(), self.consent_folder(&request));
        if !session.is_attended() {
            let how = "Start cxagent here without -p to review them, or pass --trust-project-settings for one run. \
                       Deny and ask rules apply in any case.";
            let whose = if request.is_personal { "Your" } else { "The project's" };
            session.passing_notice(Level::Warning, format!("{whose} settings in {key} are not used. {how}"));
            return false;
        }
        let changed = if self.agreed_hash(&request).is_some() { "They have changed since you agreed. " } else { "" };
        let field = Field::new(FieldKind::Single, "Settings", format!("{changed}Use the settings in {key}?"))
            .option("Not now", "They do nothing, and you are asked again next time")
            .option(AGREE, "Until they change");
        let form = request.blocks.into_iter().fold(Form::new(request.title, vec![field]), Form::intro);
        if session.form(form).await.is_none_or(|answers| answers[0] != [AGREE]) {
            return false;
        }
        let stored = self.stores.consents.update(&folder, |consents| {
            let mut consents = consents.unwrap_or_default();
            consents.insert(key, hash);
            consents
        });
        if let Err(error) = stored {
            session.passing_notice(Level::Warning, format!("Your consent holds for this session only. {error}"));
        }
        true
    }

    fn consent_folder(&self, request: &ConsentRequest) -> PathBuf {
        if request.is_personal { "/".into() } else { self.project() }
    }

    fn agreed_hash(&self, request: &ConsentRequest) -> Option<String> {
        self.stores
            .consents
            .get(&self.consent_folder(request))
            .map_err(|error| self.state().warnings.add(WarningTopic::Stores, error))
            .ok()??
            .remove(&request.key)
    }
}
