//! Claude Code's settings, and the .NET cxagent's hook files. What restricts applies at once. What allows or runs
//! something waits for the user's consent.

mod file;
mod finding;
mod report;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agent_core::{Extension, Level, Mode, Session};
use async_trait::async_trait;
use cxagent_permissions::{Policy, Rules};
use cxagent_tools::Found;

pub(crate) use self::file::{Origin, SettingsFile};
use crate::config::{Document, in_both_forms};
use crate::project_file::show_warnings;
use crate::{Error, Options};

pub(crate) const NEEDS_CONSENT: &str = "Waiting for your consent. Start cxagent here to give it.";
pub(crate) struct ClaudeSettings {
    /// In the order of precedence, lowest first.
    pub(crate) files: Vec<SettingsFile>,
    /// The files that cannot be read, and whether each may hold rules that restrict.
    pub(crate) unreadable: Vec<(PathBuf, String, bool)>,
    /// What others have found as the session opened, such as the parts of a plugin.
    pub(crate) reported: Mutex<Vec<Found>>,
    pub(crate) hooks_off: HooksOff,
    policy: Arc<Policy>,
    /// A flag names the mode.
    is_mode_given: bool,
}

/// Which hooks `disableAllHooks` has turned off. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HooksOff {
    None,
    Project,
    /// All but those in the user's `config.json`.
    ClaudeCode,
    /// All but those of a flag.
    Found,
    All,
}

/// The sandbox is set up before any file is read, so only `--settings` can ask for it.
pub(crate) fn asks_for_sandbox(options: &Options) -> bool {
    let asks =
        |document: Document| document.section("sandbox").and_then(|it| it.get("enabled")?.flag().ok()) == Some(true);
    options.settings.iter().filter_map(|given| Document::from_flag("--settings", given).ok()).any(asks)
}

impl ClaudeSettings {
    /// The names in `disabledMcpjsonServers` that hold for the servers of `document`. A project's list never reaches the
    /// user's own servers, one of which may be a guard.
    #[cfg(feature = "mcp")]
    pub(crate) fn servers_turned_off_in(&self, document: &crate::config::Document) -> Vec<String> {
        let is_users = self.files.iter().any(|file| !file.is_projects() && std::ptr::eq(&file.document, document));
        let files = self.files.iter().filter(|file| !is_users || !file.is_projects());
        let lists = files.filter_map(|file| file.document.section("disabledMcpjsonServers"));
        lists.flat_map(|list| list.texts().unwrap_or_default()).collect()
    }

    /// A session must not start without rules that the user counts on.
    pub(crate) fn require_usable(&self, mode: Mode) -> Result<(), Error> {
        if let Some((_, fault, _)) = self.unreadable.iter().find(|(_, _, may_restrict)| *may_restrict) {
            return Err(Error::Usage(format!(
                "{fault} It may hold deny rules or guards, so fix it, or leave it out with --setting-sources."
            )));
        }
        match self.files.iter().find_map(SettingsFile::bypass_ban).filter(|_| mode == Mode::Bypass) {
            Some(ban) => Err(ban.error("This forbids bypass mode. Use another mode, or remove this key.").into()),
            None => Ok(()),
        }
    }

    /// Takes in the files that have consent already, for callers that have no session to ask in.
    pub(crate) fn apply_if_agreed(&self) {
        for file in &self.files {
            self.apply(file, file.request().is_none_or(|request| self.policy.has_consent(&request)));
        }
    }

    /// The files that the user has agreed to.
    pub(crate) fn agreed(&self) -> impl Iterator<Item = &SettingsFile> {
        self.files.iter().filter(|file| file.is_agreed())
    }

    /// The variables for a hook in `file`. A project's never reach a hook of the user's, which they could turn off.
    pub(crate) fn variables_for(&self, file: &SettingsFile) -> Vec<(String, String)> {
        self.agreed()
            .filter(|other| file.is_projects() || !other.is_projects())
            .flat_map(SettingsFile::variables)
            .collect()
    }

    fn restrict(&self) {
        for file in &self.files {
            let (ask, deny) = (in_both_forms(file.rules("ask")), in_both_forms(file.rules("deny")));
            self.policy.add_rules(Rules { allow: Vec::new(), ask, deny });
        }
    }

    fn apply(&self, file: &SettingsFile, has_consent: bool) {
        let had_consent_to_hooks = || file.hooks_request().is_some_and(|request| self.policy.has_consent(&request));
        file.settle(has_consent, has_consent || had_consent_to_hooks());
        if !file.is_agreed() {
            return;
        }
        self.policy.add_rules(Rules { allow: file.rules("allow"), ..Rules::default() });
        for (entry, folder) in file.further_folders() {
            if let Err(why) = self.policy.add_folder(&folder) {
                entry.warn(why);
            }
        }
    }
}

#[async_trait]
impl Extension for ClaudeSettings {
    async fn opened(&self, session: &Session) {
        for (_, fault, _) in &self.unreadable {
            session.passing_notice(Level::Warning, format!("{fault} It is not used."));
        }
        for file in &self.files {
            let has_consent = match file.request() {
                Some(request) => self.policy.consent(session, request).await,
                None => true,
            };
            self.apply(file, has_consent);
            show_warnings(&file.document, session);
        }
        cxagent_tools::set_command_variables(session, self.agreed().flat_map(SettingsFile::variables));
        let own = self.files.iter().rev().filter(|file| !file.is_projects()).find_map(SettingsFile::mode);
        let mut files = self.files.iter().rev();
        let last = files.find_map(|file| file.mode().filter(|mode| file.is_agreed() || *mode != Mode::AcceptEdits));
        // A project cannot loosen the user's own restriction.
        let mode = own.filter(|mode| matches!(mode, Mode::Plan | Mode::DontAsk) && last != Some(Mode::Plan)).or(last);
        if let Some(mode) = mode.filter(|_| !self.is_mode_given) {
            session.set_mode(mode);
        }
    }
}
