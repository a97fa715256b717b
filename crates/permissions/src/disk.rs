//! Every question that a verdict asks of the file system. An error is kept here and never taken for "not there", so
//! that whoever decides can refuse to vouch for what it could not see.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

use agent_core::lock;
use agent_core::text::thousands;
use rustix::io::Errno;

use crate::paths::{ResolvedPath, abridged, tidy};

/// Room for a folder and a path from it, each as long as Linux takes.
pub(crate) const LONGEST_PATH: usize = 8_192;
/// The kernel refuses a path of this many bytes, though a program can get that deep step by step.
pub(crate) const PATH_MAX: usize = if cfg!(target_os = "linux") { 4_096 } else { 1_024 };
const LONGEST_NAME: usize = 255;
/// The kernel gives up after as many.
const MOST_LINKS: usize = 40;
const MOST_LOOKUPS: usize = 2_000_000;

/// Something that could not be checked.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) path: PathBuf,
    pub(crate) kind: ErrorKind,
    pub(crate) reason: String,
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::new(failure.kind, failure.reason)
    }
}

/// It remembers folders, so that each file of a search costs one system call. Clones share what they learn.
#[derive(Clone, Default)]
pub(crate) struct Disk {
    known: Arc<Mutex<Known>>,
    skips_others_folders: bool,
}

#[derive(Default)]
struct Known {
    /// One map for each value of `skips_others_folders`.
    real_folders: [HashMap<PathBuf, PathBuf>; 2],
    folds_case: HashMap<PathBuf, bool>,
    failures: Vec<Failure>,
    lookups: usize,
}

/// Whether the error shows that there is no such file, for any program.
pub(crate) fn is_absent(path: &Path, error: &io::Error) -> bool {
    let is_no_name = |name: &OsStr| name.to_string_lossy().chars().count() > LONGEST_NAME;
    let is_short = |path: &&Path| path.as_os_str().len() < PATH_MAX;
    match Errno::from_io_error(error) {
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => true,
        Some(Errno::NAMETOOLONG) if is_short(&path) || path.iter().any(is_no_name) => true,
        Some(Errno::NAMETOOLONG) => {
            let above = path.ancestors().find(is_short);
            above.is_some_and(|above| above.symlink_metadata().is_err_and(|error| is_absent(above, &error)))
        }
        _ => path.as_os_str().as_encoded_bytes().contains(&0),
    }
}

/// The nearest of `path` and the folders above it that can be looked at.
pub(crate) fn nearest_visible(path: &Path) -> Option<(&Path, Metadata)> {
    path.ancestors().find_map(|above| Some((above, above.symlink_metadata().ok()?)))
}

impl Disk {
    /// For paths that the call itself does not name, such as a rule's. Another user's closed folder is no failure
    /// there: no command of ours can open it either.
    pub(crate) fn for_surroundings(&self) -> Self {
        Self { known: self.known.clone(), skips_others_folders: true }
    }

    pub(crate) fn failure_count(&self) -> usize {
        lock(&self.known).failures.len()
    }

    pub(crate) fn failures(&self) -> Vec<Failure> {
        lock(&self.known).failures.clone()
    }

    pub(crate) fn first_failure(&self) -> Option<Failure> {
        lock(&self.known).failures.first().cloned()
    }

    /// Records that a check of `path` could not finish.
    pub(crate) fn fail(&self, path: &Path, error: &io::Error) {
        let reason = format!("{} could not be checked: {error}", abridged(path));
        lock(&self.known).failures.push(Failure { path: path.into(), kind: error.kind(), reason });
    }

    /// The same, when a limit of ours ended the check.
    pub(crate) fn give_up(&self, path: &Path, why: impl Into<String>) {
        self.fail(path, &io::Error::other(why.into()));
    }

    /// What a call about `path` gave. `None` if there is no such file, or if the call failed, which is recorded.
    pub(crate) fn checked<T>(&self, path: &Path, result: io::Result<T>) -> Option<T> {
        let is_anothers = || {
            let me = rustix::process::geteuid();
            !me.is_root() && nearest_visible(path).is_some_and(|(_, about)| about.uid() != me.as_raw())
        };
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        let is_closed = self.skips_others_folders && error.kind() == ErrorKind::PermissionDenied && is_anothers();
        if !is_absent(path, &error) && !is_closed {
            self.fail(path, &error);
        }
        None
    }

    /// Links are followed.
    pub(crate) fn exists(&self, path: &Path) -> bool {
        self.checked(path, path.metadata()).is_some()
    }

    pub(crate) fn is_folder(&self, path: &Path) -> bool {
        self.checked(path, path.metadata()).is_some_and(|about| about.is_dir())
    }

    /// A link that dangles counts.
    pub(crate) fn has_entry(&self, path: &Path) -> bool {
        self.checked(path, path.symlink_metadata()).is_some()
    }

    pub(crate) fn is_link(&self, path: &Path) -> bool {
        self.checked(path, path.symlink_metadata()).is_some_and(|about| about.is_symlink())
    }

    pub(crate) fn entries<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = DirEntry> + 'a {
        self.checked(folder, fs::read_dir(folder)).into_iter().flatten().map_while(|entry| self.checked(folder, entry))
    }

    /// An ordinary file of at most `limit` bytes. Anything else there is a failure.
    pub(crate) fn read(&self, path: &Path, limit: u64) -> Option<Vec<u8>> {
        self.checked(path, cxagent_os::read_capped(path, limit))
    }

    pub(crate) fn resolve(&self, path: &Path) -> ResolvedPath {
        if let Some(cut) = self.cut_if_too_long(path) {
            return ResolvedPath::plain(cut);
        }
        let real = match (path.parent(), path.file_name()) {
            (Some(parent), Some(name)) => self.follow(self.real_folder(parent), Path::new(name), false),
            _ => self.real(path),
        };
        // Restrictions must still see the file that a path through /proc leads to for this process.
        let spelt = if real.starts_with("/proc") { self.follow(PathBuf::new(), &real, true) } else { tidy(path) };
        ResolvedPath { spelt, real }
    }

    /// As [`real`](Self::real), and remembered.
    pub(crate) fn real_folder(&self, path: &Path) -> PathBuf {
        let view = usize::from(self.skips_others_folders);
        if let Some(known) = lock(&self.known).real_folders[view].get(path) {
            return known.clone();
        }
        let failures = self.failure_count();
        let real = self.real(path);
        // Only a sure answer is kept, so that each later use fails too.
        if self.failure_count() == failures {
            lock(&self.known).real_folders[view].insert(path.to_owned(), real.clone());
        }
        real
    }

    /// `path` with every link followed, also one that dangles. What does not exist yet is taken as written.
    pub(crate) fn real(&self, path: &Path) -> PathBuf {
        if let Some(cut) = self.cut_if_too_long(path) {
            return cut;
        }
        let absolute = std::path::absolute(Path::new(".").join(path)).inspect_err(|error| self.fail(path, error));
        self.follow(PathBuf::new(), absolute.as_deref().unwrap_or(path), false)
    }

    fn cut_if_too_long(&self, path: &Path) -> Option<PathBuf> {
        (path.as_os_str().len() > LONGEST_PATH).then(|| {
            let cut = PathBuf::from(abridged(path));
            self.give_up(&cut, format!("it is longer than {} bytes", thousands(LONGEST_PATH as u64)));
            cut
        })
    }

    /// Links in /proc lead elsewhere for each process. So a path that enters it stays there, outside every folder,
    /// unless it is followed `for_us`.
    fn follow(&self, mut resolved: PathBuf, path: &Path, for_us: bool) -> PathBuf {
        let failures = self.failure_count();
        let mut links = 0;
        let mut rest = path.to_owned();
        'path: loop {
            let mut components = rest.components();
            while let Some(component) = components.next() {
                let is_opaque = !for_us && resolved.starts_with("/proc");
                match component {
                    Component::CurDir => {}
                    Component::ParentDir if !is_opaque => drop(resolved.pop()),
                    Component::Normal(name) if !is_opaque && links < MOST_LINKS && self.failure_count() == failures => {
                        resolved.push(name);
                        if let Some(target) = self.link_target(&resolved) {
                            links += 1;
                            resolved.pop();
                            rest = target.join(components.as_path());
                            continue 'path;
                        }
                    }
                    _ => resolved.push(component),
                }
            }
            return resolved;
        }
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        let lookups = {
            let mut known = lock(&self.known);
            known.lookups += 1;
            known.lookups
        };
        if lookups > MOST_LOOKUPS {
            self.give_up(path, "there are too many links and folders to follow");
            return None;
        }
        match fs::read_link(path) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::INVAL) => None,
            target => self.checked(path, target),
        }
    }

    /// Whether a folder on the way to `path` takes names that differ only in case for the same file.
    pub(crate) fn folds_case(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|folder| {
            if let Some(known) = lock(&self.known).folds_case.get(folder) {
                return *known;
            }
            let failures = self.failure_count();
            let folds = self.finds_unlisted_spelling(folder);
            if self.failure_count() == failures {
                lock(&self.known).folds_case.insert(folder.to_owned(), folds);
            }
            folds
        })
    }

    #[cfg(test)]
    pub(crate) fn folding_case_in(folder: &Path) -> Self {
        let disk = Self::default();
        lock(&disk.known).folds_case.insert(folder.to_owned(), true);
        disk
    }

    fn finds_unlisted_spelling(&self, folder: &Path) -> bool {
        let respelt = |entry: DirEntry| {
            let name = entry.file_name();
            [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|other| *other != name)
        };
        self.entries(folder).find_map(respelt).is_some_and(|other| {
            self.has_entry(&folder.join(&other)) && !self.entries(folder).any(|entry| entry.file_name() == other)
        })
    }
}
