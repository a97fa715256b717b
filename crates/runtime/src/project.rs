//! A project's own `.cxagent/config.json`. What it would run or allow waits for the user's consent.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_core::{Block, Extension, Level, Session};
use async_trait::async_trait;
use cxagent_permissions::{ConsentRequest, Policy, Rules};
use serde_json::{Map, Value};

use crate::config::schema::same_key;
use crate::config::{ConfigError, Document, read_rules};
use crate::folders::find_project_file;

const FILE: &str = ".cxagent/config.json";
const KEYS: &[&str] = &["$schema", "mcp", "mcpServers", "hooks", "verify", "agents", "permissions", "disableAllHooks"];
const RUNNING_KEYS: [&str; 5] = ["mcp", "mcpServers", "hooks", "verify", "agents"];

pub(crate) struct Project {
    pub(crate) document: Document,
    rules: Rules,
    policy: Arc<Policy>,
    agreed: AtomicBool,
}

impl Project {
    /// Its deny and ask rules hold at once, since they only take away.
    pub(crate) fn load(folder: &Path, policy: Arc<Policy>) -> Result<Arc<Self>, ConfigError> {
        let document = match find_project_file(folder, FILE)? {
            Some(path) => Document::load(&path)?,
            None => Document::parse(&folder.join(FILE), "")?,
        };
        Self::read(document, policy)
    }

    pub(crate) fn read(document: Document, policy: Arc<Policy>) -> Result<Arc<Self>, ConfigError> {
        for (name, entry) in document.root().members()? {
            if !KEYS.iter().any(|key| same_key(key, name)) {
                entry.warn(format!("A project may set only {}. This is ignored.", KEYS[1..].join(", ")));
            }
        }
        let mut rules = read_rules(&document.top())?;
        let mut narrowing = Rules::default();
        (narrowing.ask, narrowing.deny) = (std::mem::take(&mut rules.ask), std::mem::take(&mut rules.deny));
        policy.add_rules(narrowing);
        Ok(Arc::new(Self { document, rules, policy, agreed: AtomicBool::new(false) }))
    }

    /// The file, once the user has agreed to it. Ask in an extension's `opened`, or later.
    pub(crate) fn agreed(&self) -> Option<&Document> {
        self.agreed.load(Ordering::SeqCst).then_some(&self.document)
    }

    /// Takes the file into account if it has consent already, for callers that have no session to ask in.
    pub(crate) fn apply_if_agreed(&self) {
        if self.consent_request().is_none_or(|request| self.policy.has_consent(&request)) {
            self.apply();
        }
    }

    fn apply(&self) {
        self.policy.add_rules(self.rules.clone());
        self.agreed.store(true, Ordering::SeqCst);
    }

    /// `None` if the file would run and allow nothing. Comments and layout are not part of what is agreed to.
    fn consent_request(&self) -> Option<ConsentRequest> {
        let section = |key: &str| Some((key.to_owned(), self.document.section(key)?.json()));
        let mut settings: Map<_, _> = RUNNING_KEYS.into_iter().filter_map(section).collect();
        if let Some(allow) = self.document.section("permissions").and_then(|rules| rules.get("allow")) {
            settings.insert("permissions.allow".into(), allow.json());
        }
        if settings.is_empty() {
            return None;
        }
        let (path, content) = (self.document.path.display().to_string(), format!("{:#}", Value::from(settings)));
        let shown =
            vec![Block::Text(format!("{path} would make cxagent run or allow this:")), Block::Text(content.clone())];
        Some(ConsentRequest::new(path, "Use this project's own settings?", content, shown))
    }
}

#[async_trait]
impl Extension for Project {
    async fn opened(&self, session: &Session) {
        for warning in self.document.take_warnings() {
            session.passing_notice(Level::Warning, warning);
        }
        match self.consent_request() {
            Some(request) if !self.policy.consent(session, request.clone()).await => {}
            _ => self.apply(),
        }
    }
}
