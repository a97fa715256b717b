//! Hooks from the config, and after consent from a project's `.cxagent/config.json` and Claude Code settings.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agent_core::text::nearest;
use agent_core::{Extension, Session, SessionBuilder};
use async_trait::async_trait;
use cxagent_hooks::{Hook, HookEvent, Hooks};
use cxagent_permissions::Policy;

use crate::Error;
use crate::config::{ConfigError, Document, Entry, keys};
use crate::folders::expand_path;
use crate::project::Project;
use crate::project_file::{ProjectFile, root_of, show_warnings};
use crate::start::Parts;

const CLAUDE_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];
const INCLUDE: &str = "include";
const LONGEST_TIMEOUT: f64 = 86_400.0;

/// A fault in the user's own hooks stops the start, since a guard that is left out would go unnoticed.
pub(crate) fn equip(builder: SessionBuilder, parts: &Parts, transcript: &Path) -> Result<SessionBuilder, Error> {
    let config = &parts.config.document;
    let mut own = read_file(config, &mut |fault| Err(fault))?;
    let included = config.top().hooks().and_then(|hooks| hooks.get(INCLUDE));
    for entry in included.iter().flat_map(Entry::items) {
        for path in entry.texts()?.iter().map(|path| expand_path(path, &parts.folders.config)) {
            if !path.exists() {
                entry.warn(format!("{} does not exist.", path.display()));
            }
            let document = Document::load(&path)?;
            own.extend(read_leniently(&document));
            document.take_warnings().into_iter().for_each(|warning| config.warn(warning));
        }
    }

    let mut files = Vec::new();
    for name in CLAUDE_FILES {
        match ProjectFile::find(&parts.folder, name, |file| file.top().hooks(), "hooks") {
            Ok(found) => files.extend(found),
            Err(fault) => config.warn(format!("{fault} Its hooks are not used.")),
        }
    }
    let with_settings = |folder: &&Path| folder.join(".cxagent/config.json").exists();
    let root = files.first().map(|file| root_of(&file.document));
    let root = root.or_else(|| crate::folders::project_folders(&parts.folder).find(with_settings));
    let hooks = Hooks::new(parts.spawner.clone(), root.unwrap_or(&parts.folder), transcript);
    hooks.add(own);
    let (project, policy) = (parts.project.clone(), parts.policy.clone());
    Ok(hooks.equip(builder.extension(Arc::new(ProjectHooks { hooks: hooks.clone(), project, policy, files }))))
}

struct ProjectHooks {
    hooks: Hooks,
    project: Arc<Project>,
    policy: Arc<Policy>,
    files: Vec<ProjectFile>,
}

#[async_trait]
impl Extension for ProjectHooks {
    async fn opened(&self, session: &Session) {
        let mut agreed: Vec<_> = self.project.agreed().into_iter().collect();
        for file in &self.files {
            if file.consent(&self.policy, session).await {
                agreed.push(&file.document);
            }
        }
        for document in agreed {
            if let Some(include) = document.top().hooks().and_then(|hooks| hooks.get(INCLUDE)) {
                include.warn("Only your own config can include a file. This is ignored.");
            }
            self.hooks.add(read_leniently(document));
            show_warnings(document, session);
        }
    }
}

/// A faulty hook is a warning, and the others hold.
fn read_leniently(document: &Document) -> Vec<Hook> {
    let mut warn = |fault| {
        document.warn(format!("{fault} This hook is not used."));
        Ok(())
    };
    read_file(document, &mut warn).unwrap_or_default()
}

type OnFault<'a> = &'a mut dyn FnMut(ConfigError) -> Result<(), ConfigError>;

fn read_file(document: &Document, on_fault: OnFault<'_>) -> Result<Vec<Hook>, ConfigError> {
    let mut hooks = Vec::new();
    let events = document.top().hooks().map(|events| events.members()).transpose();
    let events = events.or_else(|fault| on_fault(fault).map(|()| None))?;
    for (name, groups) in events.into_iter().flatten().filter(|(name, _)| !name.eq_ignore_ascii_case(INCLUDE)) {
        let Some(event) = read_event(name, &groups) else { continue };
        for group in groups.items() {
            let (entries, matcher) = match keys::HookGroup(group.clone()).hooks() {
                Some(list) => (list.items(), keys::HookGroup::of(&group)?.matcher()),
                // A hook without a group around it is a common slip, and its meaning is plain.
                None => (vec![group], None),
            };
            for entry in entries {
                match read_hook(event, matcher.as_ref(), &entry, &document.path) {
                    Ok(hook) => hooks.extend(hook),
                    Err(fault) => on_fault(fault)?,
                }
            }
        }
    }
    Ok(hooks)
}

fn read_event(name: &str, entry: &Entry<'_>) -> Option<HookEvent> {
    let names: Vec<_> = HookEvent::ALL.iter().map(HookEvent::to_string).collect();
    let found = names.iter().position(|known| known.eq_ignore_ascii_case(name));
    if found.is_none() {
        let hint = nearest(name, names.iter().map(String::as_str)).map(|near| format!(" The nearest is {near}."));
        entry.warn(format!("cxagent has no such event, so these hooks never run.{}", hint.unwrap_or_default()));
    }
    found.map(|index| HookEvent::ALL[index])
}

/// A word of a matcher that is nearly the name of a tool that hooks commonly guard, with that name.
fn misspelt_tool(matcher: &str) -> Option<(&str, &'static str)> {
    const GUARDED: [&str; 8] =
        ["Bash", "Edit", "Write", "Read", "run_shell", "replace_in_file", "write_file", "read_file"];
    let is_name = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
    let words = matcher.split(['|', ',']).map(str::trim).filter(is_name);
    words.filter(|word| agent_core::canonical_tool_name(word).is_none()).find_map(|word| {
        let is_slip = |name: &&str| strsim::osa_distance(&word.to_lowercase(), &name.to_lowercase()) == 1;
        Some((word, GUARDED.into_iter().find(is_slip)?))
    })
}

/// Strings are taken as written, since `${…}` in a command is for the shell.
fn read_hook(
    event: HookEvent,
    group_matcher: Option<&Entry<'_>>,
    entry: &Entry<'_>,
    file: &Path,
) -> Result<Option<Hook>, ConfigError> {
    if keys::Hook(entry.clone()).kind()?.is_some_and(|kind| !kind.trim().eq_ignore_ascii_case("command")) {
        entry.warn("Only hooks of the type \"command\" are run. This one is ignored.");
        return Ok(None);
    }
    let table = keys::Hook::of(entry)?;
    let command = table.command()?.filter(|command| !command.trim().is_empty());
    let mut hook = Hook::new(event, command.ok_or_else(|| entry.error("This needs a \"command\"."))?);
    hook.source = file.display().to_string();
    if let Some(matcher) = table.matcher().or_else(|| group_matcher.cloned()) {
        hook.matcher = matcher.literal()?.parse().map_err(|problem| matcher.error(problem))?;
        if let Some((slip, meant)) = misspelt_tool(matcher.literal()?) {
            matcher.warn(format!("No tool is named \"{slip}\", so this hook misses it. Did you mean \"{meant}\"?"));
        }
    }
    if let Some(condition) = table.condition() {
        hook.condition = Some(condition.literal()?.parse().map_err(|problem| condition.error(problem))?);
    }
    if let Some(list) = table.args() {
        hook.arguments = Some(list.items().iter().map(|it| it.literal().map(String::from)).collect::<Result<_, _>>()?);
    }
    if let Some(seconds) = table.timeout()?.filter(|seconds| *seconds > 0.0) {
        hook.timeout = Duration::from_secs_f64(seconds.min(LONGEST_TIMEOUT));
    }
    hook.background = [table.is_async()?, table.async_rewake()?].contains(&Some(true));
    hook.status = table.status_message()?.map(String::from);
    Ok(Some(hook))
}
