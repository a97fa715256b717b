//! Instruction files that the system prompt does not have: those below the working folder, and those of the project
//! that a submodule belongs to. Each comes as a note when it first matters, so that the prompt stays in the cache.

use std::collections::HashSet;
use std::path::{Component, Path};
use std::sync::Mutex;

use super::Agent;
use crate::prompt::{project_file, project_files, read_utf8, repository_root};
use crate::{Effect, Level, Note, Topic, lock};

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
                if let Some(file) = project_file(&top, &folder).filter(|file| self.may_reveal(&top, file)) {
                    self.supply(&file, "They apply to the files in that folder.");
                }
            }
        }
    }

    /// Supplies the files of the projects that the working folder is a submodule of.
    pub(super) fn supply_outer_instructions(&self) {
        let mut files = Vec::new();
        let mut inner = repository_root(self.session.folder());
        while let Some((outer, parent)) = superproject(inner).zip(inner.parent()) {
            files.splice(..0, project_files(outer, parent));
            inner = outer;
        }
        for file in files {
            self.supply(&file, "They are from the project that this one is a submodule of. This one's own come first.");
        }
    }

    fn supply(&self, file: &Path, scope: &str) {
        let name = file.to_string_lossy().into_owned();
        if self.state(|state| state.instruction_files.contains(&name)) {
            return;
        }
        let rendered = self.core.prompt.render_file(file, self.instruction_file_limit());
        self.warn_once(&rendered.warnings);
        if !rendered.text.is_empty() {
            self.note(Note::new(format!("{}\n\n{scope}", rendered.text)).about(Topic::Instructions(name)));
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
