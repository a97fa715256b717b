//! Going through a folder as a search would. A folder that cannot be read is a failure of the [`Disk`].

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use cxagent_os::IgnoreFiles;
use ignore::Match;
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};

use super::search::{NameFilter, Ripgrep, Search};
use crate::disk::Disk;
use crate::wildcard::text_fits;

/// The kernel follows 40 links in one path, and a search that goes folder by folder is not stopped by that.
const MOST_LINKS: usize = 30;

pub(super) struct Found {
    pub(super) path: PathBuf,
    /// A file, or a link that is followed.
    pub(super) is_read: bool,
}

struct RipgrepFilter {
    globs: Override,
    ignore_files: Option<IgnoreFiles>,
    types: Types,
    skips_hidden: bool,
}

impl RipgrepFilter {
    fn new(ripgrep: &Ripgrep) -> Result<Self, ignore::Error> {
        let mut globs = OverrideBuilder::new(&ripgrep.cwd);
        for glob in &ripgrep.globs {
            globs.add(glob)?;
        }
        let mut types = TypesBuilder::new();
        if !ripgrep.types.is_empty() {
            types.add_defaults();
            ripgrep.types.iter().for_each(|name| _ = types.select(name));
        }
        Ok(Self {
            globs: globs.build()?,
            ignore_files: ripgrep.skips_ignored.then(|| IgnoreFiles::of_ripgrep(&ripgrep.cwd)),
            types: types.build()?,
            skips_hidden: ripgrep.skips_hidden,
        })
    }

    /// In ripgrep's order: a glob decides alone, and a hidden file is searched if anything else names it.
    fn skips(&self, path: &Path, name: &OsStr, is_folder: bool) -> bool {
        match self.globs.matched(path, is_folder) {
            Match::None => {}
            by_glob => return by_glob.is_ignore(),
        }
        let by_file = self.ignore_files.as_ref().and_then(|files| files.verdict(path, is_folder));
        let by_type = self.types.matched(path, is_folder);
        let is_hidden = self.skips_hidden && name.as_encoded_bytes().starts_with(b".");
        by_file == Some(true) || by_type.is_ignore() || (is_hidden && by_file.is_none() && by_type.is_none())
    }
}

impl Search {
    /// Shows `visit` what the search comes upon below `root`, until it returns false.
    pub(super) fn walk(&self, disk: &Disk, root: &Path, visit: impl FnMut(Found) -> bool) -> Result<(), ignore::Error> {
        let ripgrep = self.ripgrep.as_ref().map(RipgrepFilter::new).transpose()?;
        self.descend(disk, root, ripgrep.as_ref(), visit);
        let problems = ripgrep.and_then(|filter| filter.ignore_files).map(|files| files.problems());
        if let Some(problem) = problems.iter().flatten().next() {
            disk.give_up(root, problem.trim_end_matches('.'));
        }
        Ok(())
    }

    fn descend(&self, disk: &Disk, root: &Path, ripgrep: Option<&RipgrepFilter>, mut visit: impl FnMut(Found) -> bool) {
        // Each folder, with where the links on the way to it lead.
        let mut waiting = vec![(root.to_owned(), Rc::new(vec![root.to_owned()]))];
        while let Some((folder, way)) = waiting.pop() {
            for entry in disk.entries(&folder) {
                let (path, name) = (entry.path(), entry.file_name());
                let Some(mut kind) = disk.checked(&path, entry.file_type()) else { continue };
                let is_followed = kind.is_symlink() && self.follows_links;
                if is_followed {
                    let Some(about) = disk.checked(&path, path.metadata()) else { continue };
                    kind = about.file_type();
                }
                let is_excluded = kind.is_dir() && self.excludes_folder(&name);
                if is_excluded || ripgrep.is_some_and(|filter| filter.skips(&path, &name, kind.is_dir())) {
                    continue;
                }
                if kind.is_dir() && is_followed {
                    let target = disk.real(&path);
                    if way.len() > MOST_LINKS {
                        return disk.give_up(&path, "too many links lead to it");
                    } else if !way.contains(&target) {
                        waiting.push((path.clone(), Rc::new([&way[..], &[target]].concat())));
                    }
                } else if kind.is_dir() {
                    waiting.push((path.clone(), way.clone()));
                }
                if !visit(Found { path, is_read: is_followed || !(kind.is_dir() || kind.is_symlink()) }) {
                    return;
                }
            }
        }
    }

    fn excludes_folder(&self, name: &OsStr) -> bool {
        let name = name.to_string_lossy();
        self.filters.iter().any(|it| matches!(it, NameFilter::ExcludeFolder(pattern) if text_fits(pattern, &name)))
    }
}
