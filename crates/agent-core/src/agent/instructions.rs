//! Instruction files that the system prompt does not have: those below the working folder, and those of the project
//! that a submodule belongs to. Each comes as a note when it first matters, so that the prompt stays in the cache.

use std::collections::HashSet;
use std::path::{Component, Path};
use std::sync::Mutex;

use super::Agent;
use crate::prompt::{read_utf8, repository_root};
use crate::{Effect, Instructions, Level, Note, SystemPrompt, Topic, lock};

/// Other people's code, whose instructions are not the user's.
const DEPENDENCY_FOLDERS: &[&str] = &[".git", ".venv", "node_modules", "site-packages", "target", "vendor"];

#[derive(Default)]
struct WarningsGiven(Mutex<HashSet<String>>);

impl Agent {
    /// Supplies the files of the folders in which a call has read or written.
    pub(super) fn supply_nested_instructions(&self, effects: &[Effect]) {
        let top = self.folder();
        for effect in effects {
            let (Effect::Read(path) | Effect::Write(path)) = effect else { continue };
            let Ok(relative) = path.strip_prefix(&top) else { continue };
            if relative.components().any(|part| part == Component::ParentDir) {
                continue;
            }
            let mut folder = top.clone();
            for name in relative.iter().take_while(|name| !DEPENDENCY_FOLDERS.iter().any(|theirs| name == theirs)) {
                folder.push(name);
                if !folder.is_dir() {
                    break;
                }
                let mut found = self.core.prompt.in_folder(&top, &folder);
                found.files.retain(|(file, _)| self.may_reveal(&top, file));
                self.supply(found, "They apply to the files in that folder.");
            }
            if !path.is_dir() {
                // In a private copy, the rules still speak of the folder that the prompt names.
                let file = self.folder_in_prompt().join(relative);
                let rules = self.core.prompt.for_file(&file, self.instruction_file_limit());
                self.supply(rules, "They apply to files like the one that you just used.");
            }
        }
    }

    /// Supplies the files of the projects that the working folder is a submodule of.
    pub(super) fn supply_outer_instructions(&self) {
        let mut folders = Vec::new();
        let mut inner = repository_root(self.session.folder());
        while let Some((outer, parent)) = superproject(inner).zip(inner.parent()) {
            folders.extend(parent.ancestors().take_while(|above| above.starts_with(outer)).map(|above| (outer, above)));
            inner = outer;
        }
        for (root, folder) in folders.into_iter().rev() {
            let found = self.core.prompt.in_folder(root, folder);
            self.supply(found, "They are from the project that this one is a submodule of. This one's own come first.");
        }
    }

    fn supply(&self, found: Instructions, scope: &str) {
        self.warn_once(&found.warnings);
        let offer = self.live().offer.clone();
        for (file, content) in found.files {
            let name = file.to_string_lossy().into_owned();
            let is_in_prompt = || format!("{}\n\n", offer.system).contains(&format!(":\n{}\n\n", content.trim()));
            if self.state(|state| state.instruction_files.contains(&name)) || is_in_prompt() {
                continue;
            }
            let rendered = SystemPrompt::render_file(&file, &content, self.instruction_file_limit());
            self.warn_once(&rendered.warnings);
            if !rendered.text.is_empty() {
                self.note(Note::new(format!("{}\n\n{scope}", rendered.text)).about(Topic::Instructions(name)));
            }
        }
    }

    pub(super) fn warn_once(&self, warnings: &[String]) {
        let given = self.session.agent().local::<WarningsGiven>();
        for warning in warnings {
            if lock(&given.0).insert(warning.clone()) {
                self.session.passing_notice(Level::Warning, warning);
            }
        }
    }
}

/// The root of the repository whose `.gitmodules` lists the repository at `root`.
fn superproject(root: &Path) -> Option<&Path> {
    let outer = repository_root(root.parent()?);
    let list = Some(outer.join(".gitmodules")).filter(|list| list.is_file())?;
    let text = read_utf8(&list).ok()?;
    let settings = text.lines().filter_map(|line| line.split_once('='));
    let mut paths = settings.filter(|(key, _)| key.trim() == "path").map(|(_, path)| path.trim().trim_matches('"'));
    paths.any(|path| outer.join(path) == root).then_some(outer)
}
