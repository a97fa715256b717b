//! What a tree's ignore files say. The `ignore` crate's own walk opens them with no cap, so a `.gitignore` that links
//! to a device or a pipe would fill the memory or hang. Walk with its standard filters off, and ask this.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use crate::read_settings_text;

/// A pattern is compiled by recursion, so a longer one could exhaust the stack.
const LONGEST_PATTERN: usize = 2000;

/// The ignore files in, above and below one folder. Each is read once, when a path first needs it.
///
/// As in ripgrep, `.ignore` beats `.gitignore`, which beats `.git/info/exclude` and the user's global file. Among files
/// of one name the innermost wins, and git's files do not reach into a nested repository.
#[derive(Debug)]
pub struct IgnoreFiles {
    /// Files that are not git's, strongest first.
    own_names: &'static [&'static str],
    needs_repository: bool,
    global: Gitignore,
    folders: RwLock<HashMap<PathBuf, Arc<FolderRules>>>,
    problems: Mutex<Vec<String>>,
}

/// The patterns in force in one folder, outermost first.
#[derive(Clone, Debug, Default)]
struct FolderRules {
    /// One list for each of the names that are not git's.
    own: Vec<Vec<Arc<Gitignore>>>,
    git: Vec<Arc<Gitignore>>,
    in_repository: bool,
}

impl IgnoreFiles {
    /// For a search of the absolute path `root`. A `.gitignore` counts outside a repository too.
    pub fn new(root: &Path) -> Self {
        Self::reading(root, &[".ignore"], false)
    }

    /// What `rg` skips when it runs in `folder`: it also reads `.rgignore`, and git's files only in a repository.
    pub fn of_ripgrep(folder: &Path) -> Self {
        Self::reading(folder, &[".rgignore", ".ignore"], true)
    }

    fn reading(root: &Path, own_names: &'static [&'static str], needs_repository: bool) -> Self {
        let mut files = Self {
            own_names,
            needs_repository,
            global: Gitignore::empty(),
            folders: RwLock::default(),
            problems: Mutex::default(),
        };
        if let Some(global) = gitconfig_excludes_path().and_then(|file| files.load(root, &file)) {
            files.global = Arc::unwrap_or_clone(global);
        }
        files
    }

    /// Whether a pattern ignores the absolute `path` itself. A walk must not enter a folder that is ignored.
    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        self.verdict(path, is_folder) == Some(true)
    }

    /// True if a pattern ignores `path`, false if a `!` pattern keeps it, and `None` if none names it.
    pub fn verdict(&self, path: &Path, is_folder: bool) -> Option<bool> {
        let rules = self.rules_in(path.parent()?);
        let own = rules.own.iter().flat_map(|files| files.iter().rev()).map(Arc::as_ref);
        let of_git = rules.git.iter().rev().map(Arc::as_ref).chain([&self.global]);
        let git_counts = rules.in_repository || !self.needs_repository;
        let mut matches = own.chain(of_git.filter(|_| git_counts)).map(|patterns| patterns.matched(path, is_folder));
        matches.find(|found| !found.is_none()).map(|found| found.is_ignore())
    }

    /// A sentence for each ignore file that was needed so far and could not be read. Its patterns do not apply.
    pub fn problems(&self) -> Vec<String> {
        let mut problems = self.problems.lock().unwrap_or_else(PoisonError::into_inner).clone();
        problems.sort();
        problems.dedup();
        problems
    }

    fn rules_in(&self, folder: &Path) -> Arc<FolderRules> {
        let known = |folder: &Path| self.folders.read().unwrap_or_else(PoisonError::into_inner).get(folder).cloned();
        let mut unknown = Vec::new();
        let nearest = folder.ancestors().find_map(|above| {
            let rules = known(above);
            unknown.extend(rules.is_none().then_some(above));
            rules
        });
        let mut rules = nearest.unwrap_or_default();
        for folder in unknown.into_iter().rev() {
            self.add_files_of(folder, &mut rules);
            self.folders.write().unwrap_or_else(PoisonError::into_inner).insert(folder.to_owned(), rules.clone());
        }
        rules
    }

    /// A folder with no files of its own shares its parent's rules.
    fn add_files_of(&self, folder: &Path, rules: &mut Arc<FolderRules>) {
        if self.exists(&folder.join(".git")) || self.exists(&folder.join(".jj")) {
            let rules = Arc::make_mut(rules);
            rules.in_repository = true;
            rules.git = Vec::from_iter(self.load(folder, &self.common_git_folder(folder).join("info/exclude")));
        }
        if let Some(patterns) = self.load(folder, &folder.join(".gitignore")) {
            Arc::make_mut(rules).git.push(patterns);
        }
        for (index, name) in self.own_names.iter().enumerate() {
            if let Some(patterns) = self.load(folder, &folder.join(name)) {
                let own = &mut Arc::make_mut(rules).own;
                own.resize(self.own_names.len(), Vec::new());
                own[index].push(patterns);
            }
        }
    }

    fn load(&self, folder: &Path, file: &Path) -> Option<Arc<Gitignore>> {
        self.checked(read_ignore_file(folder, file)).filter(|patterns| !patterns.is_empty()).map(Arc::new)
    }

    fn exists(&self, path: &Path) -> bool {
        let named = |error: io::Error| io::Error::new(error.kind(), format!("Cannot read {}: {error}", path.display()));
        self.checked(path.metadata().map_err(named)).is_some()
    }

    /// In a worktree or a submodule, `.git` is a file that names the real folder.
    fn common_git_folder(&self, folder: &Path) -> PathBuf {
        let own = folder.join(".git");
        let pointer = match read_settings_text(&own) {
            Err(error) if error.kind() == ErrorKind::IsADirectory => None,
            read => self.checked(read),
        };
        let Some(pointer) = pointer else { return own };
        let own = folder.join(pointer.trim_start_matches("gitdir:").trim());
        match self.checked(read_settings_text(&own.join("commondir"))) {
            Some(common) => own.join(common.trim()),
            None => own,
        }
    }

    /// `None` if there is no such file, or after any other error, which becomes a problem.
    fn checked<T>(&self, result: io::Result<T>) -> Option<T> {
        if let Err(error) = &result
            && !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        {
            self.problems.lock().unwrap_or_else(PoisonError::into_inner).push(format!("{error}."));
        }
        result.ok()
    }
}

/// The patterns in `file`, which start at `folder`. It must be an ordinary file of at most 1 MiB. Git skips a pattern
/// that is not valid, and so does this.
pub fn read_ignore_file(folder: &Path, file: &Path) -> io::Result<Gitignore> {
    let text = read_settings_text(file)?;
    let mut builder = GitignoreBuilder::new(folder);
    for line in text.lines().filter(|line| line.len() <= LONGEST_PATTERN) {
        let _ = builder.add_line(None, line);
    }
    builder.build().map_err(|error| io::Error::other(format!("Cannot use {}: {error}", file.display())))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn tree(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        root
    }

    #[test]
    fn the_strongest_file_that_names_a_path_decides() {
        let root = tree(&[
            (".git/info/exclude", "excluded\n"),
            (".gitignore", "*.log\r\nbuild/\r\n"),
            (".ignore", "!wanted.log\n"),
            ("sub/.gitignore", "!kept.log\nwanted.log\n"),
            ("nested/.git", "gitdir: ../.git/modules/nested\n"),
            (".git/modules/nested/info/exclude", "private\n"),
        ]);
        let files = IgnoreFiles::new(root.path());
        for (name, is_folder, verdict) in [
            ("excluded", false, Some(true)),
            ("sub/deep/a.log", false, Some(true)),
            ("sub/kept.log", false, Some(false)),
            ("sub/wanted.log", false, Some(false)),
            ("build", true, Some(true)),
            ("build", false, None),
            ("nested/a.log", false, None),
            ("nested/private", false, Some(true)),
        ] {
            assert_eq!(files.verdict(&root.path().join(name), is_folder), verdict, "{name}");
        }
        assert_eq!(files.problems(), [""; 0]);
    }

    #[test]
    fn ripgrep_reads_gits_files_only_in_a_repository() {
        let root = tree(&[(".gitignore", "a\n"), (".rgignore", "b\n")]);
        let ignored = |files: IgnoreFiles| ["a", "b"].map(|name| files.ignores(&root.path().join(name), false));
        assert_eq!(ignored(IgnoreFiles::new(root.path())), [true, false]);
        assert_eq!(ignored(IgnoreFiles::of_ripgrep(root.path())), [false, true]);
    }

    #[test]
    fn a_device_or_an_oversized_file_is_named_and_not_read() {
        let root = tree(&[(".ignore", &"a\n".repeat(600_000))]);
        std::os::unix::fs::symlink("/dev/zero", root.path().join(".gitignore")).unwrap();
        let files = IgnoreFiles::new(root.path());
        assert!(!files.ignores(&root.path().join("a"), false));
        let problems = files.problems();
        assert!(problems[0].ends_with(".gitignore: it is a device, not an ordinary file."), "{problems:?}");
        assert!(problems[1].ends_with(".ignore: it is larger than the limit of 1 MiB."), "{problems:?}");
    }
}
