//! Turning a snapshot's references to git's objects into copies in the store.

use std::path::Path;

use agent_core::CancellationToken;

use super::git::{Blob, read_blobs};
use super::parallel::in_parallel;
use super::scan::{CopyQuota, ScanError};
use super::store::Store;
use super::tree::{Node, State, Tree};
use super::version::{Seen, Stamp, Version};

/// The version that each of these nodes of the snapshot of `root` stands for. One that git no longer has, or that
/// there is no room for, is unsaved.
pub(super) fn versions_of(store: &Store, root: &Path, tree: &Tree, nodes: &[&Node]) -> Vec<Version> {
    let mut versions = Vec::new();
    let mut blobs = Vec::new();
    let mut places = Vec::new();
    for node in nodes {
        if let State::InGit { id, mode } = node.state {
            blobs.push(Blob { id, size: node.size });
            places.push((versions.len(), mode));
        }
        versions.push(match &node.state {
            State::Known(version) => version.clone(),
            _ => Version::Unsaved(Stamp::new(node.size, node.inode, 0, 0)),
        });
    }
    if !blobs.is_empty() {
        // The root itself may be gone, so `..` is taken by its spelling.
        let git_folder = cxagent_os::real_path(&root.join(&tree.git_folder));
        let read = git_folder.and_then(|git_folder| {
            read_blobs(&git_folder, &blobs, |index, bytes| {
                let (place, mode) = places[index];
                if let Ok(hash) = store.put(bytes, None) {
                    versions[place] = Version::File { hash, mode };
                }
            })
        });
        read.unwrap_or_else(|error| tracing::warn!("cannot read objects of {}: {error}", root.display()));
    }
    versions
}

/// Makes the snapshot of `root` independent of its repository. Tells whether it depended on it.
pub(super) fn copy_all(
    store: &Store,
    root: &Path,
    tree: &mut Tree,
    stop: &CancellationToken,
) -> Result<bool, ScanError> {
    let is_in_git = |node: &Node| matches!(node.state, State::InGit { .. });
    let in_git: Vec<_> = tree.nodes().filter(|(_, node)| is_in_git(node)).collect();
    let quota = CopyQuota::new(store);
    in_git.iter().try_for_each(|(_, node)| quota.charge(node.size))?;
    let from_disk = in_parallel(&in_git, |(folder, node)| {
        if stop.is_cancelled() {
            return Err(ScanError::Stopped);
        }
        let path = root.join(folder).join(&node.name);
        let if_unchanged = || {
            let seen = Seen::from(&path.symlink_metadata().ok()?);
            (seen.stamp.fingerprint() == node.fingerprint).then_some(seen)
        };
        let version = if_unchanged().map(|seen| store.keep(&path, seen)).transpose()?;
        Ok(version.filter(|version| version.hash().is_some() && if_unchanged().is_some()))
    })?;
    let changed: Vec<_> = in_git.iter().zip(&from_disk).filter(|(_, it)| it.is_none()).map(|(it, _)| it.1).collect();
    let mut from_git = versions_of(store, root, tree, &changed).into_iter();

    let depended = !in_git.is_empty();
    // A map that is not changed is walked in the same order each time.
    let nodes = tree.folders.values_mut().flat_map(|folder| &mut folder.0).filter(|node| is_in_git(node));
    for (node, version) in nodes.zip(from_disk) {
        let Some(version @ Version::File { .. }) = version.or_else(|| from_git.next()) else { continue };
        node.copy_fingerprint = version.hash().and_then(|hash| store.copy_fingerprint(hash)).unwrap_or(0);
        node.state = State::Known(version);
    }
    Ok(depended)
}
