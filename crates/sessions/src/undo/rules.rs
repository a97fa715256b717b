//! What snapshots leave out: version control, caches, and whatever git would ignore.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::Gitignore;

const VERSION_CONTROL: &[&str] = &[".git", ".hg", ".jj", ".svn"];
const CACHES: &[&str] = &["node_modules", "__pycache__"];
/// A folder that has one of these is a cache or a Python environment.
pub(super) const CACHE_MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];

pub(super) fn is_version_control(name: &OsStr) -> bool {
    VERSION_CONTROL.iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// The ignore files that apply in one folder, outermost first. They apply without a repository too.
#[derive(Clone, Default)]
pub(super) struct Rules(Vec<Arc<Gitignore>>);

impl Rules {
    /// Those of the repository around `root`, without the one in `root` itself.
    pub(super) fn above(root: &Path) -> Self {
        let Some(depth) = root.ancestors().position(|folder| folder.join(".git").exists()) else {
            return Self::default();
        };
        let folders: Vec<_> = root.ancestors().take(depth + 1).collect();
        let mut rules = Self::default().with(folders[depth], ".git/info/exclude");
        for pair in folders.windows(2).rev() {
            rules = rules.with(pair[1], ".gitignore");
            // A repository that ignores the whole project, as one for dotfiles may, has no say in it.
            if rules.ignore(pair[0], true) {
                return Self::default();
            }
        }
        rules
    }

    /// Adds the patterns of `file` in `folder`, if it can be read. If not, the snapshot only covers more.
    pub(super) fn with(mut self, folder: &Path, file: &str) -> Self {
        let patterns = cxagent_os::read_ignore_file(folder, &folder.join(file));
        self.0.extend(patterns.ok().filter(|patterns| !patterns.is_empty()).map(Arc::new));
        self
    }

    pub(super) fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let name = path.file_name().unwrap_or_default();
        let mut verdicts = self.0.iter().rev().map(|patterns| patterns.matched(path, is_folder));
        is_version_control(name)
            || verdicts.find(|verdict| !verdict.is_none()).map_or_else(|| is_clutter(name), |it| it.is_ignore())
    }
}

/// Whether there is nothing in `folder` but caches and the folders around them.
pub(super) fn holds_only_caches(folder: &Path) -> bool {
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        if CACHE_MARKERS.iter().any(|marker| folder.join(marker).exists()) {
            continue;
        }
        let Ok(entries) = folder.read_dir() else { return false };
        for entry in entries {
            match entry {
                Ok(entry) if is_clutter(&entry.file_name()) => {}
                Ok(entry) if entry.file_type().is_ok_and(|kind| kind.is_dir()) => folders.push(entry.path()),
                _ => return false,
            }
        }
    }
    true
}

/// Caches, and the swap file of an editor that is open.
pub(super) fn is_clutter(name: &OsStr) -> bool {
    let bytes = name.as_encoded_bytes();
    CACHES.iter().any(|cache| name == *cache) || (bytes.starts_with(b".") && bytes.ends_with(b".swp"))
}
