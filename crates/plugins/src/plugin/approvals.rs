//! The loads that the user answered with "Always": one small file for each identity hash, so that sessions never
//! overwrite each other's.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::files::failed;
use super::json::read_json_file;
use super::package::files_in;

const VERSION: u64 = 1;

pub(crate) struct Approvals(PathBuf);

impl Approvals {
    pub(crate) fn in_config_dir(config_dir: &Path) -> Self {
        Self(config_dir.join("plugin-approvals"))
    }

    pub(crate) fn covers(&self, hash: &str) -> bool {
        read(&self.file(hash)).is_some()
    }

    pub(crate) fn add(&self, hash: &str, key: &str) -> Result<(), String> {
        let (file, record) = (self.file(hash), json!({"version": VERSION, "plugin": key}));
        cxagent_os::write_private(&file, format!("{record}\n").as_bytes()).map_err(failed("write", &file))
    }

    /// Whether any version of the plugin with this key is approved.
    pub(crate) fn any_for(&self, key: &str) -> bool {
        self.files_for(key).next().is_some()
    }

    pub(crate) fn forget(&self, key: &str) -> Result<(), String> {
        self.files_for(key).try_for_each(|file| match std::fs::remove_file(&file) {
            // Another process was quicker.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(failed("remove", &file)),
        })
    }

    fn files_for(&self, key: &str) -> impl Iterator<Item = PathBuf> {
        files_in(&self.0).into_iter().filter(move |file| read(file).is_some_and(|record| record["plugin"] == key))
    }

    fn file(&self, hash: &str) -> PathBuf {
        self.0.join(format!("{hash}.json"))
    }
}

fn read(file: &Path) -> Option<Value> {
    read_json_file(file).ok().filter(|record| record["version"] == VERSION)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn approvals_given_and_withdrawn_at_the_same_time_all_count() {
        let folder = tempfile::tempdir().unwrap();
        let approvals = &Approvals::in_config_dir(folder.path());
        (0..20).for_each(|number| approvals.add(&format!("old{number}"), "old").unwrap());
        std::thread::scope(|threads| {
            for number in 0..8 {
                threads
                    .spawn(move || approvals.forget("old").and(approvals.add(&format!("new{number}"), "new")).unwrap());
            }
        });
        assert!(!approvals.any_for("old") && (0..8).all(|number| approvals.covers(&format!("new{number}"))));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_failing_disk_loses_no_approval() {
        cxagent_testkit::faults::each(|trial| {
            let folder = tempfile::tempdir().unwrap();
            let approvals = Approvals::in_config_dir(folder.path());
            approvals.add("first", "a").unwrap();
            let added = trial.run(folder.path(), || approvals.add("first", "a").and(approvals.add("second", "a")));
            assert!(approvals.covers("first") && (added.is_err() || approvals.covers("second")), "{trial}");
        });
    }
}
