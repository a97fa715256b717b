//! Hooks from the config, and after consent from settings files, plugins, agents and skills.

pub(crate) mod read;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::{Extension, Session, SessionBuilder};
use async_trait::async_trait;
use cxagent_hooks::{Hook, HookEvent, Hooks};
use cxagent_sessions::Log;
use cxagent_tools::FileHooks;
use serde_json::{Value, json};

use self::read::INCLUDE;
use crate::Error;
use crate::claude_settings::{ClaudeSettings, HooksOff};
use crate::config::{Document, Entry};
use crate::folders::{expand_path, project_folders, project_root};
use crate::project_file::show_warnings;
use crate::start::Parts;

/// What hooks are told is the project: the folder with its settings, or else its repository's root.
pub(crate) fn project_of(folder: &Path, settings: &ClaudeSettings) -> PathBuf {
    let with_config = || project_folders(folder).find(|folder| folder.join(".cxagent/config.json").exists());
    settings.files.iter().find_map(|file| file.root()).or_else(with_config).unwrap_or(project_root(folder)).into()
}

/// A fault in the user's own hooks stops the start, since a guard that is left out would go unnoticed.
pub(crate) fn equip(builder: SessionBuilder, parts: &Parts, log: &Log) -> Result<SessionBuilder, Error> {
    let config = &parts.config.document;
    let mut own = read::file(config, &mut |fault| Err(fault))?;
    let included = config.top().hooks().and_then(|hooks| hooks.get(INCLUDE));
    for entry in included.iter().flat_map(Entry::items) {
        for path in entry.texts()?.iter().map(|path| expand_path(path, &parts.folders.config)) {
            if !path.exists() {
                entry.warn(format!("{} does not exist.", path.display()));
            }
            let document = Document::load(&path)?;
            if document.top().disable_all_hooks()? != Some(true) {
                own.extend(read::leniently(&document));
            }
            document.take_warnings().into_iter().for_each(|warning| config.warn(warning));
        }
    }
    own.iter().filter_map(read::expects_our_names).for_each(|warning| config.warn(warning));
    if parts.settings.hooks_off < HooksOff::Found {
        parts.hooks.add(own);
    }
    if let Some(control) = &parts.options.control {
        parts.hooks.add(control.read_hooks(|warning| config.warn(warning))?);
    }
    let builder = builder.extension(Arc::new(AfterConsent(parts.clone())));
    Ok(parts.hooks.for_log(log.path(), log.transcript_path()).equip(builder))
}

struct AfterConsent(Parts);

#[async_trait]
impl Extension for AfterConsent {
    async fn opened(&self, session: &Session) {
        let Parts { project, settings, hooks, .. } = &self.0;
        let add = |document: &Document, adapt: &dyn Fn(&mut Hook)| {
            if let Some(include) = document.top().hooks().and_then(|hooks| hooks.get(INCLUDE)) {
                include.warn("Only your own config can include a file. This is ignored.");
            }
            let mut read = read::leniently(document);
            read.iter_mut().for_each(adapt);
            read.iter().filter_map(read::expects_our_names).for_each(|warning| document.warn(warning));
            hooks.add(read);
            show_warnings(document, session);
        };
        if let Some(document) = project.agreed().filter(|_| settings.hooks_off == HooksOff::None) {
            add(document, &|_| {});
        }
        for file in settings.files.iter().filter(|file| file.has_hooks_to_run()) {
            add(&file.document, &|hook| {
                hook.variables = settings.variables_for(file);
                hook.project = file.root().map(PathBuf::from);
                hook.is_native = file.is_native();
            });
        }
    }
}

pub(crate) fn for_files(hooks: &Hooks, settings: &ClaudeSettings) -> Arc<dyn FileHooks> {
    Arc::new(FrontMatterHooks {
        hooks: hooks.clone(),
        are_off: [HooksOff::ClaudeCode, HooksOff::All].contains(&settings.hooks_off),
    })
}

struct FrontMatterHooks {
    hooks: Hooks,
    are_off: bool,
}

impl FileHooks for FrontMatterHooks {
    fn set(
        &self,
        file: &Path,
        hooks: &Value,
        worker: Option<&str>,
        variables: &[(String, String)],
    ) -> Result<(), String> {
        let document = Document::parse(file, &json!({"hooks": hooks}).to_string()).map_err(|fault| fault.0)?;
        let mut read = read::file(&document, &mut |fault| Err(fault)).map_err(|fault| fault.0)?;
        let events = hooks.as_object().into_iter().flat_map(|events| events.keys());
        if let Some(unknown) = events.into_iter().find(|name| read::event_named(name).is_none()) {
            return Err(format!("cxagent has no event {unknown}."));
        }
        for hook in &mut read {
            hook.variables = variables.into();
            hook.worker = worker.map(String::from);
            if worker.is_some() && hook.event == HookEvent::Stop {
                hook.event = HookEvent::SubagentStop;
            }
        }
        self.hooks.remove(&file.display().to_string());
        self.hooks.add(read.into_iter().filter(|_| !self.are_off));
        Ok(())
    }
}
