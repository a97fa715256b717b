//! Finding and reading skills. What breaks the format's rules for names is mended and not refused, as other agents do.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::Agent;
use agent_core::text::headline;

use crate::support::relative;
use crate::user_commands::{PromptFile, command_name};
use crate::user_files::SourceFolder;

/// People sort skills into folders by subject.
const DEEPEST: usize = 3;
const MOST_FOLDERS: usize = 2000;
const MOST_LISTED_FILES: usize = 20;

pub(super) struct Skill {
    /// Its folder is the real one.
    pub(super) file: Arc<PromptFile>,
    /// The description, with what `when_to_use` adds.
    pub(super) purpose: String,
    compatibility: Option<String>,
    /// How many lines of the file come before its body.
    pub(super) lines_before_body: usize,
    pub(super) for_model: bool,
    pub(super) for_user: bool,
}

/// A broken skill is a warning, and the others load. Of two with one name, the earlier counts.
pub(super) fn load(sources: &[SourceFolder]) -> (Vec<Arc<Skill>>, Vec<String>) {
    let (mut skills, mut warnings, mut visited) = (Vec::<Arc<Skill>>::new(), Vec::new(), HashSet::new());
    for source in sources {
        let mut paths = Vec::new();
        find(&source.folder, DEEPEST, &mut visited, &mut paths);
        for path in paths {
            match read(source, &path) {
                Err(problem) => warnings.push(format!("{problem} This skill is not loaded.")),
                Ok(skill) => match skills.iter().find(|earlier| earlier.file.name == skill.file.name) {
                    None => skills.push(Arc::new(skill)),
                    // Installers put a copy in each agent's folder.
                    Some(earlier) if earlier.file.body == skill.file.body => {}
                    Some(earlier) => warnings.push(format!(
                        "{}: The skill '{}' is hidden by {}. Give it another name.",
                        path.display(),
                        skill.file.name,
                        earlier.file.path.display()
                    )),
                },
            }
        }
    }
    if visited.len() >= MOST_FOLDERS {
        warnings.push("Skills are looked for in 2,000 folders at most, so some may not be loaded.".into());
    }
    (skills, warnings)
}

fn find(folder: &Path, depth: usize, visited: &mut HashSet<PathBuf>, found: &mut Vec<PathBuf>) {
    if visited.len() >= MOST_FOLDERS || !folder.canonicalize().is_ok_and(|real| visited.insert(real)) {
        return;
    }
    let mut paths: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().take(10 * MOST_FOLDERS).map(|entry| entry.path()).collect();
    paths.sort();
    let name = |path: &PathBuf| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if let Some(path) = paths.iter().find(|path| name(path) == "skill.md").filter(|_| depth < DEEPEST) {
        return found.push(path.clone());
    }
    let is_searched = |path: &&PathBuf| !name(path).starts_with('.') && name(path) != "node_modules" && path.is_dir();
    if depth > 0 {
        paths.iter().filter(is_searched).for_each(|path| find(path, depth - 1, visited, found));
    }
}

fn read(source: &SourceFolder, path: &Path) -> Result<Skill, String> {
    let (page, folder) = (source.page(path)?, path.parent().unwrap_or(path));
    let real = folder.canonicalize().map_err(|error| format!("{}: {error}.", folder.display()))?;
    if source.project.as_ref().is_some_and(|root| !real.starts_with(root)) {
        return Err(format!("{} links to a folder outside the project.", folder.display()));
    }
    let name = page.text("name")?.unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into());
    let mut file = PromptFile::from_page(&page, command_name(&name), source.scope())?;
    file.path = real.join(path.file_name().unwrap_or_default());
    let when = page.text("when_to_use").ok().flatten().unwrap_or_default();
    Ok(Skill {
        purpose: file.description.split(' ').chain(when.split_whitespace()).collect::<Vec<_>>().join(" "),
        compatibility: page.text("compatibility").ok().flatten(),
        lines_before_body: page.source.trim_end().lines().count().saturating_sub(page.body.lines().count()),
        for_model: page.flag("disable-model-invocation")? != Some(true),
        for_user: page.flag("user-invocable")? != Some(false),
        file: Arc::new(file),
    })
}

impl Skill {
    /// What the model is told before the body: where the skill is, and which files it has.
    pub(super) fn introduction(&self, agent: &Agent) -> String {
        let folder = self.file.folder();
        let mut text =
            format!("The skill {} is in {}. Its relative paths start there.", self.file.name, folder.display());
        let mut walk = ignore::WalkBuilder::new(folder);
        walk.standard_filters(false).hidden(true).max_depth(Some(DEEPEST)).sort_by_file_name(Ord::cmp);
        let paths = walk.filter_entry(|entry| entry.file_name() != "node_modules").build().flatten().take(MOST_FOLDERS);
        let is_listed = |path: &PathBuf| *path != self.file.path && path.is_file() && agent.may_reveal(folder, path);
        let listed = paths.map(ignore::DirEntry::into_path).filter(is_listed).take(MOST_LISTED_FILES + 1);
        let mut names: Vec<_> = listed.map(|path| headline(&relative(folder, &path), 100)).collect();
        if let Some(one_too_many) = names.get_mut(MOST_LISTED_FILES) {
            *one_too_many = "and more".into();
        }
        if !names.is_empty() {
            text += &format!("\nIts files: {}", names.join(", "));
        }
        text.extend(self.compatibility.iter().map(|needs| format!("\nCompatibility: {}", headline(needs, 500))));
        text + "\n\n"
    }
}
