//! Walking a tree as ripgrep does, hidden files included.

use std::fs::FileType;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use agent_core::{CancellationToken, lock};
use cxagent_os::IgnoreFiles;
use ignore::{WalkBuilder, WalkState};

/// Bounds the memory of a search that starts at `/`.
pub(crate) const MOST_ENTRIES: usize = 500_000;
const VERSION_CONTROL: [&str; 4] = [".git", ".hg", ".svn", ".jj"];

pub(crate) type Entry = (PathBuf, FileType);

#[derive(Clone, Copy, Default)]
pub(crate) struct Reach {
    /// How many levels below the root; `None` is all.
    pub(crate) depth: Option<usize>,
    pub(crate) includes_ignored: bool,
}

#[derive(Default)]
pub(crate) struct Walked {
    /// In order; at most [`MOST_ENTRIES`].
    pub(crate) entries: Vec<Entry>,
    /// What an ignore file left out, in order. What lies below those was not looked at.
    pub(crate) ignored: Vec<Entry>,
    /// How many folders could not be read, as one cannot that lies deeper than the system's longest path.
    pub(crate) unreadable: usize,
    /// A sentence for each ignore file that could not be read.
    pub(crate) problems: Vec<String>,
}

pub(crate) fn is_version_control(path: &Path) -> bool {
    path.file_name().is_some_and(|name| VERSION_CONTROL.iter().any(|known| name == *known))
}

/// What is below `root` and is `wanted`. Links are not followed.
pub(crate) fn walk(
    root: &Path,
    reach: Reach,
    abandoned: &CancellationToken,
    wanted: impl Fn(&Path, FileType) -> bool + Sync,
) -> Walked {
    let ignore_files = (!reach.includes_ignored).then(|| IgnoreFiles::new(root));
    let walked = Mutex::new(Walked::default());
    // Zero is a thread for each core. Idle ones sleep in steps of a millisecond, which is longer than one folder takes.
    let threads = usize::from(reach.depth == Some(1));
    WalkBuilder::new(root).standard_filters(false).max_depth(reach.depth).threads(threads).build_parallel().run(|| {
        Box::new(|entry| {
            let Ok(entry) = entry else {
                lock(&walked).unreadable += 1;
                return WalkState::Continue;
            };
            let Some(kind) = entry.file_type().filter(|_| entry.depth() > 0) else { return WalkState::Continue };
            if is_version_control(entry.path()) {
                return WalkState::Skip;
            }
            let is_ignored = ignore_files.as_ref().is_some_and(|files| files.ignores(entry.path(), kind.is_dir()));
            let is_wanted = !is_ignored && wanted(entry.path(), kind);
            let mut walked = lock(&walked);
            if walked.entries.len() >= MOST_ENTRIES || abandoned.is_cancelled() {
                return WalkState::Quit;
            }
            if is_wanted {
                walked.entries.push((entry.into_path(), kind));
            } else if is_ignored && walked.ignored.len() < MOST_ENTRIES {
                walked.ignored.push((entry.into_path(), kind));
            }
            if is_ignored { WalkState::Skip } else { WalkState::Continue }
        })
    });
    let mut walked = std::mem::take(&mut *lock(&walked));
    for entries in [&mut walked.entries, &mut walked.ignored] {
        entries.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    }
    walked.problems = ignore_files.map(|files| files.problems()).unwrap_or_default();
    walked
}
