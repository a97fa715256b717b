//! Package caches. A confined command sees the user's own, and what it adds or changes goes to a layer that only this
//! project's confined commands see. So it downloads nothing twice, and cannot poison what the user runs elsewhere.

use std::io;
use std::path::{Path, PathBuf};

use cxagent_os::{FileLock, create_private_dir, remove_tree};
use sha2::{Digest, Sha256};

use super::overlay::Cover;

/// The variable that moves a cache, and where it is below the home folder otherwise. Either may be empty.
const CACHES: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", ".cache"),
    ("CARGO_HOME", ".cargo"),
    ("npm_config_cache", ".npm"),
    ("GOPATH", "go/pkg"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("NUGET_PACKAGES", ".nuget/packages"),
    ("", ".m2"),
    ("", ".gem"),
    ("", ".bun/install"),
    ("", ".yarn"),
    ("", ".local/share/pnpm/store"),
    ("PIP_CACHE_DIR", ""),
    ("UV_CACHE_DIR", ""),
    ("GOCACHE", ""),
    ("GOMODCACHE", ""),
];
/// An overlay's upper folder can be mounted only once at a time, so each session in a project has a set of its own.
const MOST_SESSIONS: usize = 64;

/// One session's layers.
pub(super) struct Layers {
    folder: PathBuf,
    _lock: FileLock,
    /// For the caches that exist, each with its variable.
    pub(super) covers: Vec<(&'static str, Cover)>,
    /// The variables of those that do not.
    missing: Vec<&'static str>,
}

impl Layers {
    pub(super) fn claim(data_folder: &Path, project: &Path, home: Option<&Path>) -> io::Result<Self> {
        let (folder, lock) = claim_folder(&data_folder.join("sandbox-caches"), project)?;
        let mut layers = Self { folder, _lock: lock, covers: Vec::new(), missing: Vec::new() };
        for (variable, default) in CACHES {
            let moved =
                (!variable.is_empty()).then(|| std::env::var_os(variable)).flatten().filter(|it| !it.is_empty());
            let moved = moved.map(|path| Path::new(&path).join(if *variable == "GOPATH" { "pkg" } else { "" }));
            let Some(cache) = moved.or_else(|| Some(home?.join(default)).filter(|_| !default.is_empty())) else {
                continue;
            };
            let cache = cache.canonicalize().unwrap_or(cache);
            if cache.starts_with(project) || layers.covers.iter().any(|(_, cover)| cache.starts_with(&cover.folder)) {
                continue;
            }
            if !cache.is_dir() {
                layers.missing.push(variable);
                continue;
            }
            let own = layers.folder.join(short_hash(&cache));
            let [upper, work, at] = ["upper", "work", "merged"].map(|name| own.join(name));
            remove_tree(&work)?;
            [&upper, &work, &at].into_iter().try_for_each(|folder| create_private_dir(folder))?;
            layers.covers.push((variable, Cover { folder: cache, upper, work, at }));
        }
        Ok(layers)
    }

    /// Holds the folders of [`variables`](Self::variables).
    pub(super) fn stand_ins(&self) -> PathBuf {
        self.folder.join("stand-ins")
    }

    /// What points programs to an empty folder in place of a cache that is missing or could not be mounted. A folder
    /// that holds settings too, as Cargo's does, is better left read-only.
    pub(super) fn variables(&self, is_mounted: impl Fn(&Cover) -> bool) -> Vec<(&'static str, PathBuf)> {
        let is_only_a_cache = |variable: &&str| variable.to_lowercase().contains("cache");
        let unmounted = self.covers.iter().filter(|(_, cover)| !is_mounted(cover)).map(|(variable, _)| *variable);
        let variables = self.missing.iter().copied().chain(unmounted.filter(is_only_a_cache));
        variables.filter(|it| !it.is_empty()).map(|variable| (variable, self.stand_ins().join(variable))).collect()
    }
}

/// The layers are never synced to disk, so they count only until the machine restarts.
fn claim_folder(all: &Path, project: &Path) -> io::Result<(PathBuf, FileLock)> {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
    let this_boot = all.join(boot.trim());
    create_private_dir(&this_boot)?;
    let earlier: Vec<_> = all.read_dir()?.flatten().map(|entry| entry.path()).filter(|it| *it != this_boot).collect();
    if !earlier.is_empty() {
        std::thread::spawn(move || earlier.iter().for_each(|folder| drop(remove_tree(folder))));
    }
    for number in 0..MOST_SESSIONS {
        let folder = this_boot.join(format!("{}-{number}", short_hash(project)));
        create_private_dir(&folder.join("stand-ins"))?;
        if let Some(lock) = FileLock::try_on(&folder.join("lock"))? {
            return Ok((folder.canonicalize()?, lock));
        }
    }
    Err(io::Error::other(format!("{MOST_SESSIONS} other sessions are using them")))
}

fn short_hash(path: &Path) -> String {
    Sha256::digest(path.as_os_str().as_encoded_bytes()).iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}
