//! Protected paths that do not exist yet. Nothing can be mounted on them, so one that a confined command makes is
//! renamed when the command ends: it does nothing, and nothing is lost.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fs, io};

use agent_core::{CallContext, lock};

use crate::disk::is_absent;
use crate::places::usual_protected_paths;

/// The ids of the worker and of its call.
type CallKey = (Option<String>, String);

#[derive(Default)]
pub(crate) struct NewPathWatch {
    /// What was not seen to be there when each running call began, and whether it was surely absent.
    absent: Mutex<HashMap<CallKey, Vec<(PathBuf, bool)>>>,
    /// These would send git to another config. A main git folder never has one, so they are watched all the time.
    redirects: Mutex<BTreeSet<PathBuf>>,
}

fn key(call: &CallContext) -> CallKey {
    (call.agent().worker().map(|worker| worker.id.clone()), call.id().to_owned())
}

fn is_there(path: &Path) -> io::Result<bool> {
    match path.symlink_metadata() {
        Ok(_) => Ok(true),
        Err(error) if is_absent(path, &error) => Ok(false),
        Err(error) => Err(error),
    }
}

impl NewPathWatch {
    pub(super) fn add_git_folders(&self, folders: &[PathBuf]) {
        let redirects = folders.iter().map(|git| git.join("commondir"));
        lock(&self.redirects).extend(redirects.filter(|path| !is_there(path).unwrap_or(false)));
    }

    pub(crate) fn before(&self, call: &CallContext) {
        let folder = call.agent().folder();
        // Making a repository is ordinary work.
        let paths = usual_protected_paths().map(|(name, _)| folder.join(name)).filter(|path| !path.ends_with(".git"));
        let absent = paths.filter_map(|path| match is_there(&path) {
            Ok(true) => None,
            looked => Some((path, looked.is_ok())),
        });
        lock(&self.absent).insert(key(call), absent.collect());
    }

    /// Says what was set aside after this call, or at the end of the session.
    pub(crate) fn after(&self, call: Option<&CallContext>) -> Vec<String> {
        let mut paths = call.and_then(|call| lock(&self.absent).remove(&key(call))).unwrap_or_default();
        paths.extend(lock(&self.redirects).iter().map(|path| (path.clone(), true)));
        let unsure = |path: &Path| format!("A sandboxed command may have made the protected path {}", path.display());
        let report = |(path, was_absent): (PathBuf, bool)| match is_there(&path) {
            Ok(false) => None,
            Ok(true) if was_absent => Some(set_aside(&path)),
            Ok(true) => Some(format!("{}. Check it before you go on.", unsure(&path))),
            Err(error) => {
                Some(format!("{}, which cannot be looked at: {error}. Check it before you go on.", unsure(&path)))
            }
        };
        paths.into_iter().filter_map(report).collect()
    }
}

fn set_aside(path: &Path) -> String {
    let mut aside = path.with_added_extension("blocked");
    while is_there(&aside).unwrap_or(false) && aside.add_extension("blocked") {}
    let made = format!("A sandboxed command made the protected path {}", path.display());
    match fs::rename(path, &aside) {
        Ok(()) => format!("{made}. It was renamed to {}.", aside.display()),
        Err(error) => format!("{made}, and it could not be renamed: {error}. Check it before you go on."),
    }
}
