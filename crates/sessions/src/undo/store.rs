//! Copies of files, each under the SHA-256 of its content. All sessions share them.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::SystemTime;

use cxagent_os::{DISK_RESERVE, free_space, open_regular, read_capped, real_path};
use sha2::{Digest, Sha256};

use super::UndoLimits;
use super::tree::Tree;
use super::version::{Seen, Stamp, Version};
use crate::platform::{open_private, reflink};
use crate::{Sessions, folder_key, hex};

const BLOCK: u64 = 4096;
/// On a disk that is nearly full, half of what is free is left, and at least this.
const SMALLEST_RESERVE: u64 = 4 << 20;

pub(super) struct Store {
    pub(super) sessions: Sessions,
    pub(super) limits: UndoLimits,
    /// Room taken since it was last added to the total on disk.
    pub(super) added: AtomicU64,
    /// What may still be written under the present hold.
    room: AtomicU64,
    /// Until one has failed.
    tries_reflinks: AtomicBool,
}

/// Unlocks when it is dropped, also while a child that is being started shares the descriptor.
pub(super) struct Hold(File);

impl Drop for Hold {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Store {
    pub(super) fn new(sessions: &Sessions, limits: UndoLimits) -> Self {
        Self {
            sessions: sessions.clone(),
            limits,
            added: AtomicU64::new(0),
            room: AtomicU64::new(u64::MAX),
            tries_reflinks: AtomicBool::new(true),
        }
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.sessions.data_folder().join("undo").join(name)
    }

    /// The latest snapshot of a folder, which spares the next one most of its reading.
    pub(super) fn cache_path(&self, root: &Path) -> PathBuf {
        self.path("trees").join(folder_key(root))
    }

    /// All that is kept for one session, apart from the copies.
    pub(super) fn session_folder(&self, session: &str) -> PathBuf {
        self.path("sessions").join(session)
    }

    pub(super) fn object_path(&self, hash: &str) -> PathBuf {
        let (fan, rest) = hash.split_at_checked(2).unwrap_or_default();
        self.path("objects").join(fan).join(rest)
    }

    /// Keeps pruning away. Whoever saves a copy holds this until a file on disk names that copy.
    pub(super) fn hold(&self) -> Option<Hold> {
        // If the room cannot be told, a write that finds none still fails cleanly.
        let free = free_space(&self.path("objects")).unwrap_or(u64::MAX);
        self.room.store(free.saturating_sub((free / 2).clamp(SMALLEST_RESERVE, DISK_RESERVE)), Ordering::Relaxed);
        self.lock_file().filter(|file| file.lock_shared().is_ok()).map(Hold)
    }

    pub(super) fn hold_alone(&self) -> Option<Hold> {
        self.lock_file().filter(|file| !matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock))).map(Hold)
    }

    fn lock_file(&self) -> Option<File> {
        open_private(&self.path("lock"), OpenOptions::new().read(true).write(true).create(true)).ok()
    }

    /// What `path` holds now, with a copy saved. No link is followed, not even in the folders above it.
    pub(super) fn capture(&self, path: &Path) -> io::Result<Version> {
        match metadata_if_any(path) {
            Ok(Some(metadata)) if is_direct(path)? => self.keep(path, Seen::from(&metadata)),
            Ok(_) => Ok(Version::Absent),
            Err(error) => Err(error),
        }
    }

    /// Fails only if the copy cannot be written.
    pub(super) fn keep(&self, path: &Path, Seen { kind, mode, stamp }: Seen) -> io::Result<Version> {
        let unread = |error: io::Error| match error.kind() {
            ErrorKind::NotFound => Version::Absent,
            _ => Version::Unsaved(stamp),
        };
        if kind.is_dir() {
            return Ok(Version::Folder { mode });
        }
        if kind.is_symlink() {
            return Ok(fs::read_link(path).map_or_else(unread, Version::Link));
        }
        if stamp.size() > self.limits.file_bytes {
            return Ok(Version::Unsaved(stamp));
        }
        let mut bytes = Vec::with_capacity(stamp.size() as usize);
        let limit = self.limits.file_bytes.saturating_add(1);
        match open_regular(path).and_then(|file| (&file).take(limit).read_to_end(&mut bytes).map(|_| file)) {
            Ok(_) if bytes.len() as u64 == limit => Ok(Version::Unsaved(stamp)),
            Ok(file) => Ok(Version::File { hash: self.put(&bytes, Some((&file, stamp)))?, mode }),
            Err(error) => Ok(unread(error)),
        }
    }

    /// Saves a copy of `bytes`, unless there is one that is intact. `original` is the file that they were read from,
    /// with the stamp that it had before.
    pub(super) fn put(&self, bytes: &[u8], original: Option<(&File, Stamp)>) -> io::Result<String> {
        let hash = hex(&Sha256::digest(bytes));
        let path = self.object_path(&hash);
        let size = bytes.len() as u64;
        if read_capped(&path, size).is_ok_and(|copy| copy == bytes) {
            return Ok(hash);
        }
        // Nobody ever sees half a copy under its real name.
        let temporary = path.with_extension(format!("{:x}", fastrand::u64(..)));
        let write = || {
            if !original.is_some_and(|(file, stamp)| self.share_blocks(file, stamp, &temporary)) {
                self.take_room(size)?;
                open_private(&temporary, OpenOptions::new().write(true).create_new(true))?.write_all(bytes)?;
            }
            fs::rename(&temporary, &path)
        };
        write().inspect_err(|_| drop(fs::remove_file(&temporary)))?;
        self.added.fetch_add(room_for(size), Ordering::Relaxed);
        Ok(hash)
    }

    /// Tells whether `copy` is now a reflink of the file as it was when it had this stamp.
    fn share_blocks(&self, original: &File, stamp: Stamp, copy: &Path) -> bool {
        let is_worth_it = stamp.size() > BLOCK && stamp.is_settled(crate::since_epoch(SystemTime::now()));
        if !is_worth_it || !self.tries_reflinks.load(Ordering::Relaxed) || self.take_room(BLOCK).is_err() {
            return false;
        }
        let is_linked = reflink(original, copy).is_ok();
        self.tries_reflinks.fetch_and(is_linked, Ordering::Relaxed);
        let is_exact = is_linked && original.metadata().is_ok_and(|now| Seen::from(&now).stamp == stamp);
        if !is_exact {
            let _ = fs::remove_file(copy);
        }
        is_exact
    }

    fn take_room(&self, bytes: u64) -> io::Result<()> {
        let taken = self.room.try_update(Ordering::Relaxed, Ordering::Relaxed, |it| it.checked_sub(room_for(bytes)));
        taken.map(drop).map_err(|_| {
            let why = format!("the disk of {} is nearly full", self.sessions.data_folder().display());
            io::Error::new(ErrorKind::StorageFull, why)
        })
    }

    pub(super) fn save_tree(&self, tree: &Tree, path: &Path) -> io::Result<()> {
        tree.save(path, |bytes| self.take_room(bytes))
    }

    /// Changes whenever the copy is changed or replaced.
    pub(super) fn copy_fingerprint(&self, hash: &str) -> Option<u64> {
        Some(Seen::from(&self.object_path(hash).metadata().ok()?).stamp.fingerprint())
    }

    pub(super) fn content(&self, hash: &str) -> io::Result<Vec<u8>> {
        match fs::read(self.object_path(hash)) {
            Ok(bytes) if hex(&Sha256::digest(&bytes)) == hash => Ok(bytes),
            Ok(_) => Err(io::Error::other("its saved copy is damaged")),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(io::Error::other("its saved copy has expired")),
            Err(error) => Err(error),
        }
    }

    /// Whether this version can still be put back.
    pub(super) fn has(&self, version: &Version) -> bool {
        version.is_saved() && version.hash().is_none_or(|hash| self.object_path(hash).exists())
    }
}

/// Whether no folder above `path` is a link.
pub(super) fn is_direct(path: &Path) -> io::Result<bool> {
    match path.parent().map(|folder| real_path(folder).map(|real| real == folder)) {
        Some(Err(error)) if is_link_loop(&error) => Ok(false),
        direct => direct.unwrap_or(Ok(true)),
    }
}

/// `None` only if it is sure that nothing is there.
pub(super) fn metadata_if_any(path: &Path) -> io::Result<Option<Metadata>> {
    match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(error) if is_link_loop(&error) => Ok(None),
        metadata => metadata.map(Some),
    }
}

fn is_link_loop(error: &io::Error) -> bool {
    rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::LOOP)
}

/// What a file of this size takes on disk.
pub(super) fn room_for(bytes: u64) -> u64 {
    bytes.next_multiple_of(BLOCK)
}
