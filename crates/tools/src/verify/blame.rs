//! Which calls made the changes that no tool reported, going by when the files changed.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// File times come from a clock that lags a little.
pub(super) const CLOCK_LAG: Duration = Duration::from_millis(20);

/// A call that may have changed files without saying so.
pub(super) struct Suspect {
    /// The main agent's call whose row stands for it.
    pub(super) row: String,
    pub(super) began: SystemTime,
    pub(super) ended: Option<SystemTime>,
}

/// The rows of those that were running when one of `files` last changed.
pub(super) fn rows_that_changed<'a>(files: &[PathBuf], suspects: impl IntoIterator<Item = &'a Suspect>) -> Vec<String> {
    let times: Vec<_> = files.iter().filter_map(|path| changed_at(path)).collect();
    let was_running = |it: &&Suspect| {
        times.iter().any(|time| it.began - CLOCK_LAG <= *time && it.ended.is_none_or(|ended| *time <= ended))
    };
    let rows: BTreeSet<_> = suspects.into_iter().filter(was_running).map(|it| it.row.clone()).collect();
    rows.into_iter().collect()
}

/// What was removed left its time on the folder above.
pub(super) fn changed_at(path: &Path) -> Option<SystemTime> {
    let it = path.ancestors().find_map(|place| place.symlink_metadata().ok())?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(it.ctime().try_into().ok()?, it.ctime_nsec().try_into().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_or_a_removal_belongs_to_the_call_that_was_running() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("made"), "x").unwrap();
        let (start, minute) = (SystemTime::now() - Duration::from_secs(90), Duration::from_secs(60));
        let suspects = [("before", 0), ("during", 1), ("after", 2)].map(|(row, nth)| Suspect {
            row: row.into(),
            began: start + minute * nth,
            ended: Some(start + minute * (nth + 1)),
        });
        for name in ["made", "gone/below"] {
            assert_eq!(rows_that_changed(&[folder.path().join(name)], &suspects), ["during"]);
        }
    }
}
