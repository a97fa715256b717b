//! A git repository, read without running git: where it is, and whether looking at it could run a program.

mod config;
mod index;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{io, str};

use crate::disk::Disk;
use crate::wildcard::text_fits;

const LARGEST_CONFIG: u64 = 1 << 20;
const MOST_SUBMODULES: usize = 200;

/// Keys that name a program which a read-only command may run, and that cannot be turned off without changing what
/// it shows. An include could bring in any of them.
const RUNNING_KEYS: &[&str] = &[
    "include.*",
    "includeif.*",
    "diff.external",
    "diff.*.command",
    "diff.*.textconv",
    "filter.*.clean",
    "filter.*.smudge",
    "filter.*.process",
    "merge.*.driver",
    "gpg.*program",
    "hook.*",
    "lfs.extension.*",
    "lfs.customtransfer.*",
    "core.alternaterefscommand",
];
/// What `git lfs install --local` writes.
const LFS_FILTERS: &[&str] = &["git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];

pub(crate) struct Repository {
    /// The top of the working tree.
    pub(crate) top: PathBuf,
    /// Its own git folder, and the one that it shares with other worktrees.
    pub(crate) git: PathBuf,
    pub(crate) common: PathBuf,
    /// git could take an ordinary folder for the repository, whose config a project can bring along.
    may_be_bare: bool,
    /// `None` if it cannot be read.
    config: Option<Vec<(String, String)>>,
    /// What `check` found, without and with the submodules.
    checked: [OnceLock<Result<bool, String>>; 2],
    tracked: OnceLock<Result<Vec<PathBuf>, String>>,
    disk: Disk,
}

/// The path in a file such as `commondir`, if there is that file.
fn read_path(disk: &Disk, file: &Path) -> Option<String> {
    let bytes = disk.read(file, 4_096)?;
    let text = disk.checked(file, str::from_utf8(&bytes).map_err(|_| io::Error::other("it is not UTF-8")))?;
    Some(text.trim_end_matches(['\n', '\r']).to_owned())
}

/// `None` if it is not understood.
fn read_config(disk: &Disk, file: &Path) -> Option<Vec<(String, String)>> {
    let failures = disk.failure_count();
    let Some(bytes) = disk.read(file, LARGEST_CONFIG) else { return (disk.failure_count() == failures).then(Vec::new) };
    let text = String::from_utf8_lossy(&bytes);
    let entries = config::parse(&text);
    if entries.is_none() && text.to_lowercase().contains("hookspath") {
        disk.give_up(file, "it says where git's hooks are, and is not understood");
    }
    entries
}

impl Repository {
    /// The repository that git would find from the real path `folder`.
    pub(crate) fn around(disk: &Disk, folder: &Path) -> Option<Self> {
        let has = |folder: &Path, name: &str| disk.has_entry(&folder.join(name));
        let looks_bare = |folder: &Path| has(folder, "HEAD") && (has(folder, "objects") || has(folder, "commondir"));
        let top = folder.ancestors().find(|folder| has(folder, ".git") || looks_bare(folder))?;
        let mut repository = Self::at(disk, top);
        // git passes over a `.git` that is not whole, and goes on to the folder itself and to those above it.
        let is_whole =
            has(&repository.git, "HEAD") && has(&repository.common, "objects") && has(&repository.common, "refs");
        repository.may_be_bare = looks_bare(top) || !is_whole;
        Some(repository)
    }

    fn at(disk: &Disk, top: &Path) -> Self {
        let dot_git = top.join(".git");
        let pointer = if disk.is_folder(&dot_git) { None } else { read_path(disk, &dot_git) };
        let pointed = pointer.and_then(|text| Some(top.join(text.strip_prefix("gitdir: ")?)));
        let git = disk.real(&pointed.unwrap_or(dot_git));
        let common =
            read_path(disk, &git.join("commondir")).map_or_else(|| git.clone(), |path| disk.real(&git.join(path)));
        let files = [common.join("config"), git.join("config.worktree")];
        let config = files.iter().map(|file| read_config(disk, file)).collect::<Option<Vec<_>>>();
        Self {
            top: top.to_owned(),
            git,
            common,
            may_be_bare: false,
            config: config.map(|files| files.concat()),
            checked: Default::default(),
            tracked: OnceLock::new(),
            disk: disk.clone(),
        }
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.config.iter().flatten().filter(move |(known, _)| text_fits(key, known)).map(|(_, value)| value.as_str())
    }

    /// The folders that hooks may be taken from.
    pub(crate) fn hook_folders(&self) -> Vec<PathBuf> {
        let configured = self.values("core.hookspath").filter(|path| !path.is_empty()).map(|path| self.top.join(path));
        configured.chain([self.common.join("hooks")]).map(|path| self.disk.real(&path)).collect()
    }

    /// Whether its git folder is provably this working tree's, and not one that a planted `.git` file points at.
    pub(crate) fn owns_git_folder(&self) -> bool {
        let dot_git = self.top.join(".git");
        let points_back = read_path(&self.disk, &self.git.join("gitdir"))
            .is_some_and(|path| self.disk.real(&self.git.join(path)) == dot_git);
        let is_submodule = self.values("core.worktree").any(|path| self.disk.real(&self.git.join(path)) == self.top);
        let is_linked = points_back && self.git.parent() == Some(&self.common.join("worktrees"));
        !self.may_be_bare && (is_linked || (self.git == self.common && (self.git == dot_git || is_submodule)))
    }

    /// The folder of the repository whose own list of worktrees names this one, if it is a linked worktree.
    pub(crate) fn main_worktree(&self) -> Option<PathBuf> {
        let main = if self.common.ends_with(".git") { self.common.parent()? } else { &self.common };
        (self.git != self.common && self.owns_git_folder()).then(|| main.to_owned())
    }

    pub(crate) fn tracked_files(&self) -> Result<&[PathBuf], &String> {
        let read = || Ok(self.index(false)?.into_iter().map(|path| self.top.join(path)).collect());
        self.tracked.get_or_init(read).as_deref()
    }

    fn index(&self, only_submodules: bool) -> Result<Vec<PathBuf>, String> {
        let hash_length = if self.values("extensions.objectformat").last() == Some("sha256") { 32 } else { 20 };
        index::paths(&self.disk, &self.git, hash_length, only_submodules)
            .ok_or_else(|| "git's index is not understood".into())
    }

    /// Whether it is a partial clone, which fetches what it lacks. The error says why a read-only command could run a
    /// program here. One that `reads_files` of the working tree also runs git in each submodule.
    pub(crate) fn check(&self, reads_files: bool) -> Result<bool, String> {
        self.checked[usize::from(reads_files)].get_or_init(|| self.check_afresh(reads_files)).clone()
    }

    fn check_afresh(&self, reads_files: bool) -> Result<bool, String> {
        let mut is_partial = self.check_own()?;
        let mut waiting = if reads_files { self.submodules()? } else { Vec::new() };
        for _ in 0..MOST_SUBMODULES {
            let Some(top) = waiting.pop() else { return Ok(is_partial) };
            let submodule = Self::at(&self.disk, &top);
            is_partial |=
                submodule.check_own().map_err(|why| format!("in the submodule {}, {why}", submodule.top.display()))?;
            waiting.extend(submodule.submodules()?);
        }
        Err("it has too many submodules to check".into())
    }

    /// Where they are checked out.
    fn submodules(&self) -> Result<Vec<PathBuf>, String> {
        let tops = self.index(true)?.into_iter().map(|path| self.disk.real(&self.top.join(path)));
        Ok(tops.filter(|top| self.disk.exists(&top.join(".git"))).take(MOST_SUBMODULES).collect())
    }

    fn check_own(&self) -> Result<bool, String> {
        if self.may_be_bare {
            return Err(format!("git could take {} for a bare repository, and obey its config", self.top.display()));
        }
        for (key, value) in self.config.as_ref().ok_or("the repository's git config is not understood")? {
            let is_lfs = key.starts_with("filter.lfs.") && LFS_FILTERS.contains(&value.as_str());
            if !is_lfs && RUNNING_KEYS.iter().any(|pattern| text_fits(pattern, key)) {
                return Err(format!("the repository's git config sets {key}, which can make git run a program"));
            }
            if key == "core.worktree" && self.disk.real(&self.git.join(value)) != self.top {
                return Err("the repository's git config moves its working tree".into());
            }
        }
        let is_elsewhere = self.values("core.hookspath").any(|path| path.starts_with(['~', '%', ':']));
        if is_elsewhere || self.hook_folders().iter().any(|hooks| self.disk.exists(&hooks.join("post-index-change"))) {
            return Err("the repository may have a post-index-change hook, which git runs when it looks".into());
        }
        Ok(self
            .values("extensions.partialclone")
            .chain(self.values("remote.*.promisor"))
            .chain(self.values("remote.*.partialclonefilter"))
            .next()
            .is_some())
    }
}
