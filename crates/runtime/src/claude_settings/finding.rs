//! Which settings files a session has.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cxagent_permissions::Policy;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ClaudeSettings, HooksOff, Origin, SettingsFile};
use crate::config::{Config, ConfigError, Document};
use crate::folders::{expand_path, find_project_file, project_folders};
use crate::project::Project;
use crate::{Error, Folders, Options, SettingSource};

const PROJECT_FILES: [(&str, SettingSource); 4] = [
    (".claude/settings.json", SettingSource::Project),
    (".cxagent/hooks.json", SettingSource::Project),
    (".claude/settings.local.json", SettingSource::Local),
    (".cxagent/hooks.local.json", SettingSource::Local),
];
const LARGEST_STATE_FILE: u64 = 64 << 20;

/// The part of `~/.claude.json` that is a setting. The rest is Claude Code's own state.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct State {
    mcp_servers: Value,
    disabled_mcp_servers: Vec<String>,
    disabled_mcpjson_servers: Vec<String>,
    projects: HashMap<String, State>,
}

impl ClaudeSettings {
    pub(crate) fn load(
        options: &Options,
        folders: &Folders,
        folder: &Path,
        config: &Config,
        project: &Project,
        policy: Arc<Policy>,
    ) -> Result<Self, Error> {
        let (files, unreadable, reported) = (Vec::new(), Vec::new(), Mutex::default());
        let mut settings = Self {
            files,
            unreadable,
            reported,
            hooks_off: HooksOff::None,
            policy,
            is_mode_given: options.mode.is_some(),
        };
        let own = folders.claude().map(|claude| claude.join("settings.json"));
        if let Some(path) = own.as_ref().filter(|path| options.reads(SettingSource::User) && path.exists()) {
            settings.add(path, Document::load(path), Origin::User);
        }
        if !options.bare && !options.strict_mcp_config {
            settings.add_servers_of_state_file(options, folders, folder);
        }
        for (name, _) in PROJECT_FILES.into_iter().filter(|(_, source)| options.reads(*source)) {
            // In the home folder, the project's file is the user's.
            if let Some(path) = find_project_file(folder, name)?.filter(|path| Some(path) != own.as_ref()) {
                settings.add(&path, Document::load(&path), Origin::Project);
            }
        }
        for given in &options.settings {
            settings.files.push(SettingsFile::new(Document::from_flag("--settings", given)?, Origin::Flag));
        }
        settings.hooks_off = settings.which_hooks_are_off(options, &config.document, &project.document)?;
        settings.limit_files(options, folders, folder, &config.document)?;
        settings.restrict();
        Ok(settings)
    }

    fn add(&mut self, path: &Path, document: Result<Document, ConfigError>, origin: Origin) {
        const GUARDS: [&str; 5] =
            ["deny", "\"ask\"", "disableBypassPermissionsMode", "PreToolUse", "PermissionRequest"];
        match document {
            Ok(document) => self.files.push(SettingsFile::new(document, origin)),
            Err(fault) => {
                let text = cxagent_os::read_settings_text(path);
                let may_restrict =
                    !path.is_dir() && text.ok().is_none_or(|text| GUARDS.iter().any(|key| text.contains(key)));
                self.unreadable.push((path.into(), fault.0, may_restrict));
            }
        }
    }

    fn add_servers_of_state_file(&mut self, options: &Options, folders: &Folders, folder: &Path) {
        let Some(path) = folders.of_other_agent("CLAUDE_CONFIG_DIR", "").map(|home| home.join(".claude.json")) else {
            return;
        };
        if !path.exists() || !(options.reads(SettingSource::User) || options.reads(SettingSource::Local)) {
            return;
        }
        let text = cxagent_os::read_text_capped(&path, LARGEST_STATE_FILE).map_err(|error| format!("{error}."));
        let mut state = match text.and_then(|text| {
            serde_json::from_str::<State>(&text)
                .map_err(|error| format!("{} is not valid JSON, in line {}.", path.display(), error.line()))
        }) {
            Ok(state) => state,
            Err(fault) => return self.unreadable.push((path, fault, false)),
        };
        let here = project_folders(folder)
            .find_map(|above| state.projects.remove(&*above.to_string_lossy()))
            .unwrap_or_default();
        let off = [here.disabled_mcp_servers, here.disabled_mcpjson_servers].concat();
        for (servers, source, origin) in [
            (state.mcp_servers, SettingSource::User, Origin::User),
            (here.mcp_servers, SettingSource::Local, Origin::UserForProject),
        ] {
            let mut wanted = json!({});
            if servers.as_object().is_some_and(|servers| !servers.is_empty()) {
                wanted["mcpServers"] = servers;
            }
            if origin == Origin::UserForProject && !off.is_empty() {
                wanted["disabledMcpjsonServers"] = json!(off);
            }
            if options.reads(source) && wanted != json!({}) {
                self.files.extend(
                    Document::parse(&path, &format!("{wanted:#}")).map(|document| SettingsFile::new(document, origin)),
                );
            }
        }
    }

    fn which_hooks_are_off(
        &self,
        options: &Options,
        config: &Document,
        project: &Document,
    ) -> Result<HooksOff, ConfigError> {
        let says = |origin| {
            self.files.iter().rev().filter(|file| file.origin == origin).find_map(SettingsFile::disables_hooks)
        };
        Ok(match says(Origin::Flag).or(config.top().disable_all_hooks()?.filter(|is_off| *is_off)) {
            Some(true) => HooksOff::All,
            _ if options.bare => HooksOff::Found,
            None if says(Origin::User) == Some(true) => HooksOff::ClaudeCode,
            None if says(Origin::Project).or(project.top().disable_all_hooks()?) == Some(true) => HooksOff::Project,
            _ => HooksOff::None,
        })
    }

    /// Says of each file how much of it can be used at all.
    fn limit_files(
        &mut self,
        options: &Options,
        folders: &Folders,
        folder: &Path,
        config: &Document,
    ) -> Result<(), ConfigError> {
        let included =
            config.top().hooks().and_then(|hooks| hooks.get("include")).map(|paths| paths.texts()).transpose()?;
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let included: Vec<_> = included.iter().flatten().map(|path| real(expand_path(path, &folders.config))).collect();
        let wants_own = config.top().claude_code_settings()? != Some(false);
        let names_own = options.setting_sources.as_ref().is_some_and(|sources| sources.contains(&SettingSource::User));
        for file in &mut self.files {
            let least = match file.origin {
                Origin::Project => HooksOff::Project,
                Origin::User | Origin::UserForProject => HooksOff::ClaudeCode,
                Origin::Flag => HooksOff::All,
            };
            file.has_hooks_off = self.hooks_off >= least;
            file.is_included = included.contains(&real(file.document.path.clone()));
            file.has_servers_off = options.strict_mcp_config;
            file.needs_no_consent = file.origin == Origin::Flag || (file.origin == Origin::User && names_own);
            file.only_restricts = match file.origin {
                Origin::Flag if options.granted_in.as_ref().is_some_and(|first| first != folder) => {
                    Some("It was given for another folder.")
                }
                Origin::Flag => None,
                _ if options.bare => Some("--bare leaves it out."),
                Origin::User | Origin::UserForProject if !wants_own => {
                    Some("claudeCodeSettings is false in your config.")
                }
                _ => None,
            };
        }
        Ok(())
    }
}
