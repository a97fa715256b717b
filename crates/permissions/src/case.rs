//! Comparing names as a disk does that ignores case, as macOS's usually do.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// One spelling for all that differ only in case. Upper case comes first, so that `ſ` becomes `s`.
pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}

pub(crate) fn fold_path(path: &Path) -> PathBuf {
    fold(&path.to_string_lossy()).into_owned().into()
}

pub(crate) fn same_name(one: &OsStr, other: &OsStr) -> bool {
    if one.is_ascii() && other.is_ascii() {
        return one.eq_ignore_ascii_case(other);
    }
    fold(&one.to_string_lossy()) == fold(&other.to_string_lossy())
}

/// As [`Path::strip_prefix`], in any case.
pub(crate) fn below(path: &Path, folder: impl AsRef<Path>) -> Option<&Path> {
    let mut rest = path.iter();
    let begins_so = folder.as_ref().iter().all(|name| rest.next().is_some_and(|own| same_name(own, name)));
    begins_so.then_some(rest.as_path())
}
