//! A scratch view: the project with some files in another state, for commands whose writes are thrown away.
//!
//! Where the kernel allows, it is an overlay that only the command sees, at the project's own path. So an editable
//! install, `node_modules` and `target` lead into the view, and making it costs the same for a project of any size.

use std::collections::BTreeSet;
use std::fs::{self, File, FileTimes, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use agent_core::CancellationToken;
use cxagent_os::Confinement;
use cxagent_permissions::Overlay;

use super::copy::copy_project;
use super::outside::keep_work_in_process;

const LARGEST_FILE: u64 = 32 << 20;
/// The time of last access of a file that no command has read.
const UNREAD: Duration = Duration::from_secs(24 * 60 * 60);
/// A view of this age was left by a crash.
const ABANDONED: Duration = Duration::from_secs(2 * 24 * 60 * 60);

/// What a path holds at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileState {
    /// No file.
    Absent,
    /// An ordinary file.
    File {
        /// Its content.
        bytes: Vec<u8>,
        /// Its permission bits.
        mode: u32,
    },
    /// A symbolic link to this target.
    Link(PathBuf),
    /// It is too large, or could not be read.
    Unknown,
}

impl FileState {
    pub(crate) fn read(path: &Path) -> Self {
        let read = || {
            let metadata = path.symlink_metadata()?;
            Ok::<_, io::Error>(if metadata.is_symlink() {
                Self::Link(path.read_link()?)
            } else if metadata.is_dir() {
                Self::Absent
            } else {
                let mode = metadata.permissions().mode() & 0o7777;
                Self::File { bytes: cxagent_os::read_capped(path, LARGEST_FILE)?, mode }
            })
        };
        read().unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::Absent,
            _ => Self::Unknown,
        })
    }
}

/// A project with some files in another state. What a command writes in it is removed when it is dropped.
pub struct ScratchView {
    folder: Removed,
    root: PathBuf,
    /// The project and the build folders outside it. Empty for a copy.
    covered: Vec<PathBuf>,
    shows_reads: bool,
}

impl ScratchView {
    /// A view of `root` at its own path, kept below `store`. Writes to `build_folders` are thrown away too.
    ///
    /// # Errors
    /// The reason, if the kernel does not allow the mount or the files cannot be written.
    pub fn mount(
        store: &Path,
        root: &Path,
        build_folders: &[PathBuf],
        files: &[(PathBuf, FileState)],
    ) -> Result<Self, String> {
        let covered: Vec<_> = [root.into()].into_iter().chain(build_folders.iter().cloned()).collect();
        if covered.iter().any(|folder| store.starts_with(folder)) {
            return Err("cxagent's data folder is inside the project".into());
        }
        let view = Self::empty(store, root, covered).map_err(not_made)?;
        for (index, folder) in view.covered.iter().enumerate() {
            let [upper, work] = view.layer(index);
            make_folder_like(folder, &upper).and_then(|()| fs::create_dir(work)).map_err(not_made)?;
        }
        view.overlay().into_iter().try_for_each(|overlay| overlay.check())?;
        view.put(files).map_err(not_made)?;
        Ok(view)
    }

    /// The same at another path, for a small project that does not know its own.
    pub(super) fn copy(
        store: &Path,
        root: &Path,
        files: &[(PathBuf, FileState)],
        abandoned: &CancellationToken,
    ) -> Result<Self, String> {
        let view = Self::empty(store, root, Vec::new()).map_err(not_made)?;
        copy_project(root, &view.top(), abandoned)?;
        view.put(files).map_err(not_made)?;
        Ok(view)
    }

    fn empty(store: &Path, root: &Path, covered: Vec<PathBuf>) -> io::Result<Self> {
        cxagent_os::create_private_dir(store)?;
        if cxagent_os::free_space(store)? < cxagent_os::DISK_RESERVE {
            return Err(io::ErrorKind::StorageFull.into());
        }
        for entry in store.read_dir()?.flatten() {
            let age = entry.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            drop(age.is_some_and(|age| age > ABANDONED).then(|| Removed(entry.path())));
        }
        let folder = Removed(tempfile::tempdir_in(store.canonicalize()?)?.keep());
        let probe = folder.0.join("probe");
        write_unread(&probe, b"probe", 0o600, SystemTime::now())?;
        fs::read(&probe)?;
        Ok(Self { folder, root: root.into(), covered, shows_reads: has_been_read(&probe) })
    }

    /// The mounts that a command needs to see it. `None` for a copy.
    pub fn overlay(&self) -> Option<Overlay> {
        self.covered.iter().enumerate().fold(None, |overlay: Option<Overlay>, (index, folder)| {
            let [upper, work] = self.layer(index);
            Some(match overlay {
                None => Overlay::new(folder.clone(), upper, work),
                Some(overlay) => overlay.and(folder.clone(), upper, work),
            })
        })
    }

    /// Starts commands in it. `mounted` must make the mounts of [`overlay`](Self::overlay), if there are any.
    pub(super) fn entrance(&self, mounted: Option<Arc<dyn Confinement>>) -> Arc<dyn Confinement> {
        Arc::new(Entrance { mounted, root: self.root.clone(), copy: self.top() })
    }

    pub(super) fn is_copy(&self) -> bool {
        self.covered.is_empty()
    }

    /// Whether a command has opened and read this one of the view's own files. `None` if the disk keeps no record.
    pub(super) fn was_read(&self, path: &Path) -> Option<bool> {
        let own = self.top().join(path.strip_prefix(&self.root).ok()?);
        (self.shows_reads && own.is_file()).then(|| has_been_read(&own))
    }

    fn layer(&self, index: usize) -> [PathBuf; 2] {
        ["upper", "work"].map(|name| self.folder.0.join(format!("{name}-{index}")))
    }

    /// The folder that holds the view's own files.
    fn top(&self) -> PathBuf {
        let [upper, _] = self.layer(0);
        upper
    }

    fn put(&self, files: &[(PathBuf, FileState)]) -> io::Result<()> {
        let (top, hidden) = (self.top(), hidden_paths(&self.root, files));
        let is_shown = |(_, state): &&(PathBuf, FileState)| *state != FileState::Absent;
        let shown = files.iter().filter(is_shown).map(|(path, state)| (path, state));
        let mut all: Vec<_> = shown.chain(hidden.iter().map(|path| (path, &FileState::Absent))).collect();
        all.sort_by_key(|(path, _)| *path);
        for (path, state) in all {
            let relative = path.strip_prefix(&self.root).map_err(io::Error::other)?;
            if !self.make_way(relative)? {
                // What is below a file or a link is hidden by it.
                if *state == FileState::Absent {
                    continue;
                }
                return Err(io::ErrorKind::NotADirectory.into());
            }
            let own = top.join(relative);
            match own.symlink_metadata() {
                Ok(copied) if copied.is_dir() => fs::remove_dir_all(&own)?,
                Ok(_) => fs::remove_file(&own)?,
                Err(_) => {}
            }
            match state {
                FileState::Absent if self.is_copy() => {}
                FileState::Absent => whiteout(&own)?,
                FileState::File { bytes, mode } => write_unread(&own, bytes, *mode, later_than(path))?,
                FileState::Link(target) => symlink(target, own)?,
                FileState::Unknown => return Err(io::Error::other("a file's content is not known")),
            }
        }
        Ok(())
    }

    /// Makes the folders above `relative`. No link is followed, since it may lead to the user's own files.
    fn make_way(&self, relative: &Path) -> io::Result<bool> {
        let (mut own, mut real) = (self.top(), self.root.clone());
        for name in relative.parent().into_iter().flatten() {
            own.push(name);
            real.push(name);
            match own.symlink_metadata() {
                Ok(found) if found.is_dir() => {}
                Ok(_) => return Ok(false),
                Err(_) => make_folder_like(&real, &own)?,
            }
        }
        Ok(true)
    }
}

/// The absent files, and the folders that hold nothing else. An empty one could still pass for a package.
fn hidden_paths(root: &Path, files: &[(PathBuf, FileState)]) -> BTreeSet<PathBuf> {
    let (absent, present): (Vec<_>, Vec<_>) = files.iter().partition(|(_, state)| *state == FileState::Absent);
    let needed: BTreeSet<_> = present.iter().flat_map(|(path, _)| path.ancestors()).chain(root.ancestors()).collect();
    let folders: BTreeSet<_> = absent.iter().flat_map(|(path, _)| path.ancestors().skip(1)).collect();
    let mut hidden: BTreeSet<_> = absent.iter().map(|(path, _)| path.clone()).collect();
    for folder in folders.into_iter().rev().filter(|folder| !needed.contains(folder)) {
        let is_hidden = |entry: fs::DirEntry| hidden.contains(&entry.path()) || entry.file_name() == "__pycache__";
        if folder.read_dir().is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_hidden))) {
            hidden.insert(folder.into());
        }
    }
    hidden.iter().filter(|path| !path.parent().is_some_and(|folder| hidden.contains(folder))).cloned().collect()
}

/// Build tools go by whether a file is newer than what they made of it, and Python by whether its second differs.
fn later_than(path: &Path) -> SystemTime {
    let is_python = path.extension().is_some_and(|it| it == "py");
    let modified = path.symlink_metadata().and_then(|it| it.modified()).ok().filter(|_| is_python);
    let seconds =
        modified.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).map_or(0, |it| it.as_secs());
    let next = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(seconds.saturating_add(1)));
    next.into_iter().fold(SystemTime::now(), SystemTime::max)
}

fn write_unread(path: &Path, bytes: &[u8], mode: u32, modified: SystemTime) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(bytes)?;
    file.set_permissions(Permissions::from_mode(mode & 0o777))?;
    file.set_times(FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH + UNREAD).set_modified(modified))
}

/// In an overlay, this device hides the real file of its name.
#[cfg(target_os = "linux")]
fn whiteout(path: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    Ok(mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

#[cfg(not(target_os = "linux"))]
fn whiteout(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn has_been_read(path: &Path) -> bool {
    path.metadata().and_then(|it| it.accessed()).is_ok_and(|time| time != SystemTime::UNIX_EPOCH + UNREAD)
}

fn make_folder_like(real: &Path, own: &Path) -> io::Result<()> {
    fs::create_dir(own)?;
    let mode = real.metadata().ok().filter(fs::Metadata::is_dir).map_or(0o755, |it| it.permissions().mode());
    fs::set_permissions(own, Permissions::from_mode(mode & 0o777 | 0o700))
}

pub(super) fn not_made(error: io::Error) -> String {
    format!("the scratch view could not be made: {error}")
}

struct Entrance {
    /// `None` for a copy.
    mounted: Option<Arc<dyn Confinement>>,
    root: PathBuf,
    copy: PathBuf,
}

impl Confinement for Entrance {
    fn confine(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        keep_work_in_process(command);
        if let Some(mounted) = &self.mounted {
            return mounted.confine(command, folder);
        }
        let real = command.get_current_dir().unwrap_or(folder);
        let inside = self.copy.join(real.strip_prefix(&self.root).map_err(io::Error::other)?);
        // Python may still import from the project, if it is installed from there.
        command.current_dir(&inside).env("PWD", &inside).env("PYTHONDONTWRITEBYTECODE", "1");
        Ok(())
    }

    fn explain(&self, output: &str) -> Option<String> {
        self.mounted.as_ref()?.explain(output)
    }
}

/// A folder that is removed when this is dropped.
struct Removed(PathBuf);

impl Drop for Removed {
    fn drop(&mut self) {
        let _ = cxagent_os::remove_tree(&self.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(text: &str) -> FileState {
        FileState::File { bytes: text.into(), mode: 0o644 }
    }

    /// A project, and the states of a view of it.
    fn project(base: &Path) -> (PathBuf, Vec<(PathBuf, FileState)>) {
        let root = base.canonicalize().unwrap().join("a project, with: marks");
        for name in ["kept", "changed", "unread", "made/deep/file", "was-a-link/file", "../outside/file"] {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), "new\n").unwrap();
        }
        let states = [
            ("changed", file("old\n")),
            ("unread", file("old\n")),
            ("removed/file", file("back\n")),
            ("made/deep/file", FileState::Absent),
            ("was-a-link", FileState::Link(root.join("../outside"))),
            ("was-a-link/file", FileState::Absent),
        ];
        (root.clone(), states.map(|(name, state)| (root.join(name), state)).into())
    }

    fn holds_the_old_files_and_keeps_writes(view: ScratchView, root: &Path) {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "cat kept changed removed/file; test -e made || echo gone; echo x > kept; rm -r removed"]);
        let mounted = view.overlay().map(|overlay| Arc::new(overlay) as Arc<dyn Confinement>);
        view.entrance(mounted).confine(command.current_dir(root), root).unwrap();
        assert_eq!(String::from_utf8(command.output().unwrap().stdout).unwrap(), "new\nold\nback\ngone\n");
        let reads = ["changed", "unread"].map(|name| view.was_read(&root.join(name)));
        assert_eq!(reads, if view.shows_reads { [Some(true), Some(false)] } else { [None, None] });
        let store = view.folder.0.parent().unwrap().to_owned();
        drop(view);
        assert_eq!(store.read_dir().unwrap().count(), 0);
        for name in ["kept", "changed", "made/deep/file", "../outside/file"] {
            assert_eq!(FileState::read(&root.join(name)), FileState::read(&root.join("unread")), "{name}");
        }
    }

    #[test]
    #[ignore = "needs overlay mounts"]
    fn a_mount_shows_the_old_files_at_the_projects_path() {
        let base = tempfile::tempdir().unwrap();
        let (root, files) = project(base.path());
        let view = ScratchView::mount(&base.path().join("views"), &root, &[], &files).unwrap();
        holds_the_old_files_and_keeps_writes(view, &root);
    }

    #[test]
    fn a_copy_shows_them_too_unless_the_project_knows_its_path() {
        let base = tempfile::tempdir().unwrap();
        let (root, files) = project(base.path());
        let copy = || ScratchView::copy(&base.path().join("views"), &root, &files, &CancellationToken::new());
        holds_the_old_files_and_keeps_writes(copy().unwrap(), &root);
        symlink(root.join("kept"), root.join("link")).unwrap();
        assert!(copy().err().unwrap().contains("link leads out of a copy"));
        fs::rename(root.join("link"), root.join("made/pyvenv.cfg")).unwrap();
        assert!(copy().err().unwrap().contains("made/pyvenv.cfg"));
    }
}
