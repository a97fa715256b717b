//! Finding and reading skills. What breaks the format's rules for names is mended and not refused, as other agents do.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::Agent;
use agent_core::text::headline;

use crate::FoundKind;
use crate::found::Remarks;
use crate::support::relative;
use crate::user_commands::{PromptFile, command_name};
use crate::user_files::{Owner, SourceFolder, is_markdown};

/// People sort skills into folders by subject.
const DEEPEST: usize = 3;
const MOST_FOLDERS: usize = 2000;
const MOST_LISTED_FILES: usize = 20;
const KEYS: [&str; 6] =
    ["when_to_use", "compatibility", "disable-model-invocation", "user-invocable", "context", "agent"];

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
    /// The type of the worker that it is handed to, with `context: fork`.
    pub(super) forks_to: Option<String>,
}

/// A broken skill is a warning, and the others load. Of two with one name, the earlier counts.
pub(super) fn load(sources: &[SourceFolder]) -> (Vec<Arc<Skill>>, Remarks) {
    let (mut skills, mut remarks, mut visited) = (Vec::<Arc<Skill>>::new(), Remarks::default(), HashSet::new());
    for source in sources {
        let mut paths = Vec::new();
        // A plugin may name a skill's own folder.
        let is_one_skill = matches!(source.owner, Owner::Plugin(_)) && source.folder.join("SKILL.md").is_file();
        find(&source.folder, DEEPEST - usize::from(is_one_skill), &mut visited, &mut paths);
        for path in paths {
            let is_skill = path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("skill.md"));
            let found = source.found(FoundKind::Skills, path.parent().filter(|_| is_skill).unwrap_or(&path));
            let read = match path.exists() {
                false => Err(format!("{} is a link that leads nowhere.", path.display())),
                true if is_skill && path.parent() != Some(&source.folder) || is_one_skill => read(source, &path),
                true => {
                    remarks.found.push(found.but("A skill is a folder with a SKILL.md."));
                    continue;
                }
            };
            match read
                .map_err(|problem| format!("{problem} This skill is not loaded."))
                .and_then(|skill| place(skill, &skills))
            {
                Ok((skill, is_new)) => {
                    remarks.accept(found, &skill.file.unused_keys);
                    skills.extend(is_new.then(|| Arc::new(skill)));
                }
                Err(problem) => remarks.reject(found, problem),
            }
        }
    }
    if visited.len() >= MOST_FOLDERS {
        remarks.warnings.push("Skills are looked for in 2,000 folders at most, so some may not be loaded.".into());
    }
    (skills, remarks)
}

/// Finds the skill a free name, and tells whether it is new. Installers put a copy in each agent's folder.
fn place(mut skill: Skill, earlier: &[Arc<Skill>]) -> Result<(Skill, bool), String> {
    let holder = |name: &str| earlier.iter().find(|other| other.file.name == name);
    let Some(other) = holder(&skill.file.name) else { return Ok((skill, true)) };
    if other.file.body == skill.file.body {
        return Ok((skill, false));
    }
    if let Some(file) = Arc::get_mut(&mut skill.file)
        && let Some(alias) = file.alias.take_if(|alias| holder(alias).is_none())
    {
        file.name = alias;
        return Ok((skill, true));
    }
    let (path, name, other) = (skill.file.path.display(), &skill.file.name, other.file.path.display());
    Err(format!("{path}: The skill '{name}' is hidden by {other}. Give it another name."))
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
    let is_stray =
        |path: &&PathBuf| !path.exists() || (depth == DEEPEST && is_markdown(path) && name(path) != "readme.md");
    found.extend(paths.iter().filter(is_stray).cloned());
    let is_searched = |path: &&PathBuf| !name(path).starts_with('.') && name(path) != "node_modules" && path.is_dir();
    if depth > 0 {
        paths.iter().filter(is_searched).for_each(|path| find(path, depth - 1, visited, found));
    }
}

fn read(source: &SourceFolder, path: &Path) -> Result<Skill, String> {
    let (page, folder) = (source.owner.page(path)?, path.parent().unwrap_or(path));
    let real = folder.canonicalize().map_err(|error| format!("{}: {error}.", folder.display()))?;
    if matches!(&source.owner, Owner::Project(root) if !real.starts_with(root)) {
        return Err(format!("{} links to a folder outside the project.", folder.display()));
    }
    let of_folder = command_name(&folder.file_name().unwrap_or_default().to_string_lossy());
    let name = page.text("name")?.map_or(of_folder.clone(), |name| command_name(&name));
    let mut file = PromptFile::from_page(&page, &name, &source.owner, &KEYS)?;
    // Claude Code names the command after the folder.
    file.alias = (of_folder != name && !of_folder.is_empty()).then(|| source.owner.qualified(&of_folder));
    let forks = page.text("context").ok().flatten().is_some_and(|context| context.eq_ignore_ascii_case("fork"));
    file.path = real.join(path.file_name().unwrap_or_default());
    let when = page.text("when_to_use").ok().flatten().unwrap_or_default();
    Ok(Skill {
        purpose: file.description.split(' ').chain(when.split_whitespace()).collect::<Vec<_>>().join(" "),
        compatibility: page.text("compatibility").ok().flatten(),
        lines_before_body: page.source.trim_end().lines().count().saturating_sub(page.body.lines().count()),
        for_model: page.flag("disable-model-invocation")? != Some(true),
        for_user: page.flag("user-invocable")? != Some(false),
        forks_to: forks.then(|| page.text("agent").ok().flatten().unwrap_or_default()),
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
