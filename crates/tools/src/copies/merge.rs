//! Merging one folder's changes into another, file by file, and writing the result all or not at all.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::git::{Difference, Git};
use crate::FileState;

/// A folder, and the tree of its files as they are now.
pub(super) struct Side<'a> {
    pub(super) top: &'a Path,
    pub(super) tree: &'a str,
    /// How a conflict's marks name it.
    pub(super) label: &'a str,
}

/// What to write into one side.
#[derive(Default)]
pub(super) struct Merge {
    pub(super) top: PathBuf,
    /// By relative path: what it holds now, and what it is to hold.
    pub(super) writes: BTreeMap<PathBuf, (FileState, FileState)>,
    /// With why. Where git could mark the conflict in the text, that text is among the writes.
    pub(super) conflicts: Vec<(PathBuf, &'static str)>,
}

impl Merge {
    /// The changes from `base` to `from`, on top of `into`. `scratch` is a folder for git's input.
    pub(super) async fn new(
        git: &Git,
        base: &str,
        from: &Side<'_>,
        into: &Side<'_>,
        scratch: &Path,
    ) -> Result<Self, String> {
        let others = git.differences(base, into.tree).await?;
        let others: HashMap<_, _> = others.iter().map(|it| (&it.path, it)).collect();
        let mut merge = Self { top: into.top.into(), ..Self::default() };
        for change in git.differences(base, from.tree).await?.into_iter().filter(|it| !it.is_submodule) {
            let [new, now] = [from.top, into.top].map(|top| read_below(top, &change.path));
            // A file that the other side's git ignores is in neither tree.
            let is_untouched = !others.contains_key(&change.path) && (change.old.is_some() || now == FileState::Absent);
            let (merged, conflict) = match (&now, &new) {
                (FileState::Unknown, _) | (_, FileState::Unknown) => {
                    (None, Some("it is over 32 MiB, or cannot be read"))
                }
                _ if now == new => (None, None),
                _ if is_untouched => (Some(with_permissions_of(&now, new)), None),
                (FileState::File { .. }, FileState::File { .. }) => {
                    merge_text(git, &change, [(into.label, &now), (from.label, &new)], scratch).await?
                }
                (FileState::Absent, _) | (_, FileState::Absent) => {
                    (None, Some("one side deleted it, and the other changed it"))
                }
                _ => (None, Some("both sides changed it")),
            };
            merge.conflicts.extend(conflict.map(|why| (change.path.clone(), why)));
            merge.writes.extend(merged.filter(|merged| *merged != now).map(|merged| (change.path, (now, merged))));
        }
        merge.find_obstacles();
        Ok(merge)
    }

    /// A file or a link where a folder must be, or the reverse. A link would lead the write elsewhere.
    pub(super) fn find_obstacles(&mut self) {
        let goes = |path: &Path| self.writes.get(path).is_some_and(|(_, new)| *new == FileState::Absent);
        let is_blocked = |path: &Path| {
            let is_no_folder = |above: &Path| self.top.join(above).symlink_metadata().is_ok_and(|it| !it.is_dir());
            let below = ignore::WalkBuilder::new(self.top.join(path)).standard_filters(false).build();
            let mut files = below.flatten().filter(|it| it.file_type().is_some_and(|kind| !kind.is_dir()));
            path.ancestors().skip(1).any(|above| is_no_folder(above) && !goes(above))
                || (self.top.join(path).symlink_metadata().is_ok_and(|it| it.is_dir())
                    && files.any(|file| !file.path().strip_prefix(&self.top).is_ok_and(goes)))
        };
        let blocked: Vec<_> = self.writes.keys().filter(|path| !goes(path) && is_blocked(path)).cloned().collect();
        for path in blocked {
            self.writes.remove(&path);
            self.conflicts.push((path, "one side has a folder where the other has a file"));
        }
    }

    /// Takes the file in the folder `from` wherever a conflict cannot be marked in the text, since it would go unseen.
    /// Gives the paths for which that cannot be done.
    pub(super) fn settle_unmarked_for(&mut self, from: &Path) -> Vec<PathBuf> {
        let mut stuck = Vec::new();
        for (path, why) in &mut self.conflicts {
            let [new, now] = [from, &self.top].map(|top| read_below(top, path));
            if [&new, &now].contains(&&FileState::Unknown) {
                stuck.push(path.clone());
            } else if !self.writes.contains_key(path) {
                self.writes.insert(path.clone(), (now, new));
                *why = "it could not be merged, so it is now as the user has it, and your change to it is gone";
            }
        }
        let known = self.conflicts.len();
        self.find_obstacles();
        stuck.extend(self.conflicts.drain(known..).map(|(path, _)| path));
        stuck
    }

    /// If a write fails, the earlier ones are taken back.
    pub(super) fn write(&self) -> io::Result<()> {
        let _lock = cxagent_os::EditLock::acquire(self.writes.keys().map(|path| self.top.join(path)))?;
        let named = |path: &Path, why: &dyn std::fmt::Display| io::Error::other(format!("{}: {why}", path.display()));
        if let Some((path, _)) = self.writes.iter().find(|(path, (now, _))| read_below(&self.top, path) != *now) {
            return Err(named(path, &"it has just been changed"));
        }
        // What goes makes way for what comes.
        let mut steps: Vec<_> = self.writes.iter().collect();
        steps.sort_by_key(|(_, (_, new))| *new != FileState::Absent);
        for (done, (path, (_, new))) in steps.iter().enumerate() {
            if let Err(error) = self.put(path, new) {
                let stuck = steps[..done].iter().rev().filter(|(path, (old, _))| self.put(path, old).is_err());
                let stuck: String =
                    stuck.map(|(path, _)| format!("; {} could not be put back", path.display())).collect();
                return Err(named(path, &format!("{error}{stuck}")));
            }
        }
        Ok(())
    }

    fn put(&self, relative: &Path, state: &FileState) -> io::Result<()> {
        let path = self.top.join(relative);
        match path.symlink_metadata() {
            Ok(there) if there.is_file() && matches!(state, FileState::File { .. }) => {}
            Ok(there) if there.is_dir() => fs::remove_dir(&path)?,
            Ok(_) => fs::remove_file(&path)?,
            Err(_) => {}
        }
        match state {
            FileState::File { bytes, mode } => {
                cxagent_os::write_user_file(&path, bytes)?;
                fs::set_permissions(&path, Permissions::from_mode(*mode))
            }
            FileState::Link(target) => {
                path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| symlink(target, &path))
            }
            _ => {
                let folders = relative.ancestors().skip(1).take_while(|folder| !folder.as_os_str().is_empty());
                let _ = folders.into_iter().try_for_each(|folder| fs::remove_dir(self.top.join(folder)));
                Ok(())
            }
        }
    }
}

/// As git sees it, nothing lies below a link.
pub(super) fn read_below(top: &Path, path: &Path) -> FileState {
    let is_below_link =
        path.ancestors().skip(1).any(|above| !above.as_os_str().is_empty() && top.join(above).is_symlink());
    if is_below_link { FileState::Absent } else { FileState::read(&top.join(path)) }
}

/// Git knows only whether a file can be run, so the rest of its permissions stay.
fn with_permissions_of(old: &FileState, new: FileState) -> FileState {
    match (old, new) {
        (FileState::File { mode: old, .. }, FileState::File { bytes, mode }) => {
            let runs = if mode & 0o100 == 0 { 0 } else { (old & 0o444) >> 2 };
            FileState::File { bytes, mode: if (old ^ mode) & 0o100 == 0 { *old } else { old & !0o111 | runs } }
        }
        (_, new) => new,
    }
}

/// The merged file, and why that is a conflict if it is one.
async fn merge_text(
    git: &Git,
    change: &Difference,
    sides: [(&str, &FileState); 2],
    scratch: &Path,
) -> Result<(Option<FileState>, Option<&'static str>), String> {
    let [
        (our_label, now @ FileState::File { bytes: ours, mode }),
        (their_label, FileState::File { bytes: theirs, mode: their_mode }),
    ] = sides
    else {
        return Ok((None, Some("both sides changed it")));
    };
    let mut path = OsString::from("--path=");
    path.push(&change.path);
    let base = match &change.old {
        Some(object) => git.bytes(&["cat-file".as_ref(), "--filters".as_ref(), &*path, object.as_ref()], None).await?,
        None => Vec::new(),
    };
    let files = ["ours", "base", "theirs"].map(|name| scratch.join(name));
    for (file, bytes) in files.iter().zip([ours, &base, theirs]) {
        cxagent_os::write_private(file, bytes)
            .map_err(|error| format!("{} cannot be written: {error}", file.display()))?;
    }
    let flags = ["merge-file", "-p", "-L", our_label, "-L", "before", "-L", their_label].map(OsStr::new);
    let run = git.finish(&[&flags[..], &files.each_ref().map(|file| file.as_os_str())].concat(), None).await?;
    let has_changed_mode = (their_mode & 0o100 != 0) != (change.old_mode == "100755");
    let mode = if has_changed_mode { *their_mode } else { *mode };
    let merged = |bytes| Some(with_permissions_of(now, FileState::File { bytes, mode }));
    Ok(match run.code() {
        Some(0) => (merged(run.stdout), None),
        Some(1..=127) => (merged(run.stdout), Some("both sides changed the same lines")),
        _ => (None, Some("both sides changed it, and it is not text")),
    })
}
