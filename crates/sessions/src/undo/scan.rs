//! Taking a snapshot: list the folder, then read only the files that have changed and that git does not hold.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, io};

use agent_core::CancellationToken;
use agent_core::text::thousands;

use super::git::{Blob, Index, ObjectId, Repository, TrackedFolder};
use super::parallel::in_parallel;
use super::rules::{CACHE_MARKERS, Rules, is_clutter};
use super::store::Store;
use super::tree::{Folder, Node, Omission, State, Tree};
use super::version::{Seen, Stamp, Version};
use crate::platform::{identity, own_outputs};
use crate::sessions::real;
use crate::summary::size;

/// Of all kinds, those that git holds and those that are left out included.
const MOST_NAMES: u64 = 2_000_000;

#[derive(Debug, thiserror::Error)]
pub(super) enum ScanError {
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it was stopped")]
    Stopped,
}

/// Which paths a scan covers.
#[derive(Clone, Copy)]
pub(super) enum Cover<'a> {
    /// Those that are not ignored. The repository, if there is one, stands in for copies of its clean files.
    Afresh(Option<&'a Repository>),
    /// Those that the earlier snapshot covered, and new ones that are not ignored.
    AsBefore,
    /// Those that the earlier snapshot covered, and no others.
    KnownOnly,
}

struct Walk<'a> {
    store: &'a Store,
    root: &'a Path,
    earlier: &'a Tree,
    cover: Cover<'a>,
    index: Index,
    started: Duration,
    /// cxagent's own folders and output, which may lie in the project.
    own_folders: Vec<PathBuf>,
    own_files: Vec<(u64, u64)>,
    names: AtomicU64,
    quota: CopyQuota<'a>,
}

/// What is in one folder.
#[derive(Default)]
struct Listing {
    folder: Folder,
    /// The places in `folder` of what must still be read, each with its object if git has it as clean.
    unread: Vec<(usize, Seen, Option<ObjectId>)>,
    subfolders: Vec<usize>,
    rules: Rules,
}

/// A file or link that the earlier snapshot does not have as it is now.
struct Unread {
    path: PathBuf,
    seen: Seen,
    object: Option<ObjectId>,
    /// Its node, as the index of a folder and one into that folder.
    place: (usize, usize),
}

/// Counts what one snapshot needs copies of, against the limits.
pub(super) struct CopyQuota<'a> {
    store: &'a Store,
    files: AtomicU64,
    bytes: AtomicU64,
}

pub(super) fn scan(
    store: &Store,
    root: &Path,
    earlier: &Tree,
    cover: Cover<'_>,
    stop: &CancellationToken,
) -> Result<Tree, ScanError> {
    let repository = if let Cover::Afresh(repository) = cover { repository } else { None };
    let walk = Walk {
        store,
        root,
        earlier,
        cover,
        started: crate::since_epoch(std::time::SystemTime::now()),
        // Without it, everything is copied.
        index: repository.and_then(|it| it.index().ok()).unwrap_or_default(),
        own_folders: [store.sessions.data_folder(), &store.sessions.logs_folder(), &store.path("")].map(real).into(),
        own_files: own_outputs(),
        names: AtomicU64::new(0),
        quota: CopyQuota::new(store),
    };
    let check_stop = || if stop.is_cancelled() { Err(ScanError::Stopped) } else { Ok(()) };

    let mut folders: Vec<(PathBuf, Folder)> = Vec::new();
    let mut unread = Vec::new();
    let mut level = vec![(PathBuf::new(), Rules::above(root), (0, 0))];
    while !level.is_empty() {
        let listings = in_parallel(&level, |(path, rules, _)| check_stop().and_then(|()| walk.list(path, rules)))?;
        for ((path, _, (parent, index)), listing) in std::mem::take(&mut level).into_iter().zip(listings) {
            let listing = match listing {
                Ok(listing) => listing,
                Err(omission) => {
                    folders[parent].1.0[index].state = State::LeftOut(omission);
                    continue;
                }
            };
            let own = folders.len();
            let path_of = |index: usize| path.join(&listing.folder.0[index].name);
            level.extend(listing.subfolders.iter().map(|&index| (path_of(index), listing.rules.clone(), (own, index))));
            for &(index, seen, object) in &listing.unread {
                unread.push(Unread { path: path_of(index), seen, object, place: (own, index) });
            }
            folders.push((path, listing.folder));
        }
    }

    if let Some(repository) = repository {
        walk.keep_exact_objects(repository, &mut unread, stop)?;
    }
    unread.retain(|Unread { seen, object, place, .. }| {
        let Some(id) = *object else { return true };
        let node = &mut folders[place.0].1.0[place.1];
        node.state = State::InGit { id, mode: seen.mode };
        node.fingerprint = seen.stamp.fingerprint();
        false
    });
    let nodes = in_parallel(&unread, |file| check_stop().and_then(|()| walk.read(file)))?;
    for (Unread { place, .. }, node) in unread.into_iter().zip(nodes) {
        folders[place.0].1.0[place.1] = node;
    }
    let git_folder = match cover {
        Cover::Afresh(_) => repository.map(|it| it.git_folder.clone()).unwrap_or_default(),
        Cover::AsBefore | Cover::KnownOnly => earlier.git_folder.clone(),
    };
    Ok(Tree { folders: folders.into_iter().map(|(path, folder)| (path.into(), folder)).collect(), git_folder })
}

impl Walk<'_> {
    /// The inner error leaves out the whole folder, which the root never is.
    fn list(&self, folder: &Path, rules: &Rules) -> Result<Result<Listing, Omission>, ScanError> {
        let place = self.root.join(folder);
        let is_root = folder.as_os_str().is_empty();
        let named = |entry: io::Result<fs::DirEntry>| entry.map(|entry| (entry.file_name(), entry));
        let entries = fs::read_dir(&place).map(|all| all.map(named).take(MOST_NAMES as usize + 1));
        let mut found = match entries.and_then(Iterator::collect::<io::Result<Vec<_>>>) {
            Ok(found) => found,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) if is_root => return Err(error.into()),
            Err(_) => return Ok(Err(Omission::Unreadable)),
        };
        if self.names.fetch_add(found.len() as u64, Ordering::Relaxed) + found.len() as u64 > MOST_NAMES {
            return Err(ScanError::TooLarge(format!("the folder has more than {} files", thousands(MOST_NAMES))));
        }
        found.sort_unstable_by(|one, other| one.0.cmp(&other.0));
        let has = |wanted: &str| found.binary_search_by(|(name, _)| name.as_os_str().cmp(OsStr::new(wanted))).is_ok();
        let is_cache = CACHE_MARKERS.iter().any(|marker| has(marker));
        if is_cache && !is_root && self.covered_before(self.earlier.node(folder)).is_none() {
            return Ok(Err(Omission::Disposable));
        }
        let rules = if has(".gitignore") { rules.clone().with(&place, ".gitignore") } else { rules.clone() };

        let earlier = self.earlier.folder(folder);
        let tracked = self.index.folder(folder);
        let mut listing = Listing { rules, ..Listing::default() };
        listing.folder.0.reserve_exact(found.len());
        for (name, entry) in found {
            let known = earlier.and_then(|earlier| earlier.find(&name));
            let node = match entry.metadata() {
                Ok(metadata) => self.look_at(name, &metadata, &place, known, &tracked, &mut listing)?,
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                Err(_) => Node::new(name, State::LeftOut(Omission::Unreadable), Stamp::default()),
            };
            listing.folder.0.push(node);
        }
        Ok(Ok(listing))
    }

    /// The next node of `listing`, in which it notes what remains to be done for it.
    fn look_at(
        &self,
        name: OsString,
        metadata: &fs::Metadata,
        folder: &Path,
        known: Option<&Node>,
        tracked: &TrackedFolder<'_>,
        listing: &mut Listing,
    ) -> Result<Node, ScanError> {
        let seen @ Seen { kind, mode, stamp } = Seen::from(metadata);
        let position = listing.folder.0.len();
        let tracked = tracked.find(name.as_encoded_bytes()).filter(|_| kind.is_file());
        let is_own = self.own_files.contains(&identity(metadata))
            || (kind.is_dir() && self.own_folders.contains(&folder.join(&name)));
        let is_special = is_own || !(kind.is_file() || kind.is_dir() || kind.is_symlink());
        // As for git, no pattern ignores a tracked file.
        let is_wanted = || tracked.is_some() || !listing.rules.ignore(&folder.join(&name), kind.is_dir());
        if is_special || !self.covered_before(known).unwrap_or_else(is_wanted) {
            let is_cache = || CACHE_MARKERS.iter().any(|marker| folder.join(&name).join(marker).exists());
            return Ok(if is_special || is_clutter(&name) || (kind.is_dir() && is_cache()) {
                Node::new(name, State::LeftOut(Omission::Disposable), stamp.of_inode_only())
            } else if kind.is_dir() {
                Node::new(name, State::LeftOut(Omission::Folder), stamp.of_inode_only())
            } else {
                Node { fingerprint: stamp.fingerprint(), ..Node::new(name, State::LeftOut(Omission::File), stamp) }
            });
        }
        if kind.is_dir() {
            self.quota.charge(0)?;
            listing.subfolders.push(position);
            return Ok(Node::new(name, State::Known(Version::Folder { mode }), stamp.of_inode_only()));
        }

        let is_small = stamp.size() <= self.store.limits.file_bytes;
        let object = tracked.and_then(|it| it.clean_object(stamp)).filter(|_| is_small);
        let unchanged = known.filter(|it| it.fingerprint == stamp.fingerprint() && self.is_still_saved(it, object));
        if let Some(node) = unchanged {
            if !matches!(node.state, State::InGit { .. }) {
                self.quota.charge(stamp.size())?;
            }
            return Ok(Node { name, state: node.state.clone(), ..*node });
        }
        if object.is_none() {
            self.quota.charge(stamp.size())?;
        }
        listing.unread.push((position, seen, object));
        Ok(Node::new(name, State::Known(Version::Unknown), stamp))
    }

    fn covered_before(&self, earlier: Option<&Node>) -> Option<bool> {
        let known = earlier.map(Node::is_covered);
        match self.cover {
            Cover::Afresh(_) => None,
            Cover::AsBefore => known,
            Cover::KnownOnly => known.or(Some(false)),
        }
    }

    /// Whether a new snapshot can rely on what an earlier one saved of a file that has not changed.
    fn is_still_saved(&self, node: &Node, clean_object: Option<ObjectId>) -> bool {
        match (&node.state, self.cover) {
            (State::LeftOut(_), _) => false,
            (_, Cover::AsBefore | Cover::KnownOnly) => true,
            (State::InGit { id, .. }, _) => clean_object == Some(*id),
            (State::Known(version), _) => {
                version.hash().and_then(|hash| self.store.copy_fingerprint(hash)) == Some(node.copy_fingerprint)
            }
        }
    }

    /// Forgets the objects that do not hold their file byte for byte.
    fn keep_exact_objects(
        &self,
        repository: &Repository,
        unread: &mut [Unread],
        stop: &CancellationToken,
    ) -> Result<(), ScanError> {
        let blob = |it: &Unread| Some(Blob { id: it.object?, size: it.seen.stamp.size() });
        let clean: Vec<_> = unread.iter().filter_map(|it| Some((it.path.as_path(), blob(it)?))).collect();
        if clean.is_empty() {
            return Ok(());
        }
        let exact = repository.holds_exactly(&clean, stop).unwrap_or_else(|_| vec![false; clean.len()]);
        if stop.is_cancelled() {
            return Err(ScanError::Stopped);
        }
        for (file, is_exact) in unread.iter_mut().filter(|it| it.object.is_some()).zip(exact) {
            if !is_exact {
                file.object = None;
                self.quota.charge(file.seen.stamp.size())?;
            }
        }
        Ok(())
    }

    fn read(&self, Unread { path, seen, .. }: &Unread) -> Result<Node, ScanError> {
        let version = match (self.store.keep(&self.root.join(path), *seen), self.cover) {
            (Ok(version), _) => version,
            (Err(error), Cover::Afresh(_)) => return Err(error.into()),
            // The turn's other changes can still be undone.
            (Err(_), _) => Version::Unsaved(seen.stamp),
        };
        let copy = version.hash().and_then(|hash| self.store.copy_fingerprint(hash));
        let mut node = Node::new(path.file_name().unwrap_or_default().into(), State::Known(version), seen.stamp);
        if let Some(copy) = copy.filter(|_| seen.stamp.is_settled(self.started)) {
            node.fingerprint = seen.stamp.fingerprint();
            node.copy_fingerprint = copy;
        }
        Ok(node)
    }
}

impl<'a> CopyQuota<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store, files: AtomicU64::new(0), bytes: AtomicU64::new(0) }
    }

    /// Counts one file or folder.
    pub(super) fn charge(&self, bytes: u64) -> Result<(), ScanError> {
        let limits = &self.store.limits;
        let bytes = if bytes <= limits.file_bytes { bytes } else { 0 };
        let excess = if self.files.fetch_add(1, Ordering::Relaxed) >= limits.folder_files {
            format!("{} files", thousands(limits.folder_files))
        } else if self.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > limits.folder_bytes {
            size(limits.folder_bytes)
        } else {
            return Ok(());
        };
        Err(ScanError::TooLarge(format!("the folder has more than {excess} to copy that no .gitignore leaves out")))
    }
}
