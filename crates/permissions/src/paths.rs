//! A path under its two names. The [`Disk`](crate::disk::Disk) finds the real one.

use std::path::{Component, Path, PathBuf};

/// A path as it was written, made absolute, and the file that it leads to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResolvedPath {
    pub(crate) spelt: PathBuf,
    pub(crate) real: PathBuf,
}

impl ResolvedPath {
    /// For a path that is known to hold no link.
    pub(crate) fn plain(real: PathBuf) -> Self {
        Self { spelt: real.clone(), real }
    }

    /// What restricts a file holds under either of its names.
    pub(crate) fn names(&self) -> impl Iterator<Item = &Path> {
        [Some(self.real.as_path()), (self.spelt != self.real).then_some(self.spelt.as_path())].into_iter().flatten()
    }
}

/// `path` for a message. Of a long one, the two ends.
pub(crate) fn abridged(path: &Path) -> String {
    const END: usize = 100;
    let text = path.to_string_lossy();
    if text.len() <= 3 * END {
        return text.into_owned();
    }
    format!("{}…{}", &text[..text.floor_char_boundary(END)], &text[text.ceil_char_boundary(text.len() - END)..])
}

/// `path` without `.` and `..`, and with its links left alone.
pub(crate) fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(tidy.pop()),
            other => tidy.push(other),
        }
    }
    tidy
}
