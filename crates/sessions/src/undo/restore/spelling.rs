//! Disks that take two spellings of a name for one file, as macOS's do for case and accents.
//!
//! After `mv button.tsx Button.tsx` both paths lead to the file, but only one of them is in the folder's listing.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use unicode_normalization::UnicodeNormalization;

use super::Step;
use crate::undo::store::metadata_if_any;

pub(super) struct Spellings {
    /// For each step whose path differs from another's only in spelling, that other step.
    twins: HashMap<usize, usize>,
    aliases: HashSet<PathBuf>,
    listings: HashMap<PathBuf, HashSet<OsString>>,
}

impl Spellings {
    pub(super) fn of(steps: &[Step<'_>]) -> Self {
        let mut first_with = HashMap::new();
        let mut twins = HashMap::new();
        for (index, step) in steps.iter().enumerate() {
            let folded: String = step.path.to_string_lossy().to_lowercase().nfc().collect();
            if let Some(other) = first_with.insert(folded, index) {
                twins.extend([(index, other), (other, index)]);
            }
        }
        Self { twins, aliases: HashSet::new(), listings: HashMap::new() }
    }

    /// Whether a step's path leads to a file only as another spelling of its real name. Ask in the steps' order.
    pub(super) fn is_alias(&mut self, steps: &[Step<'_>], index: usize) -> io::Result<bool> {
        let path = &steps[index].path;
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { return Ok(false) };
        if !self.aliases.contains(folder) {
            if !self.twins.contains_key(&index) || metadata_if_any(path)?.is_none() {
                return Ok(false);
            }
            if !self.listings.contains_key(folder) {
                self.listings.insert(folder.into(), names_in(folder)?);
            }
            if self.listings[folder].contains(name) {
                return Ok(false);
            }
        }
        self.aliases.insert(path.clone());
        Ok(true)
    }

    /// Gives a folder that could not be removed under its twin's spelling the spelling of this step. Gives the twin,
    /// which is gone with that.
    pub(super) fn correct(&self, steps: &[Step<'_>], index: usize) -> io::Result<Option<usize>> {
        let path = &steps[index].path;
        let Some(twin) = self.twins.get(&index).copied().filter(|_| self.aliases.contains(path)) else {
            return Ok(None);
        };
        fs::rename(&steps[twin].path, path).map(|()| Some(twin))
    }
}

fn names_in(folder: &Path) -> io::Result<HashSet<OsString>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect()
}
