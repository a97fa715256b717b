//! Reads the first format of snapshots: a line of JSON for each folder.

use std::path::PathBuf;

use serde::Deserialize;

use super::{Folder, Node, Omission, State, Tree};
use crate::format::split_lines;
use crate::undo::version::{Stamp, Version};

#[derive(Deserialize)]
struct Row(#[serde(with = "agent_core::any_path")] PathBuf, Vec<Cell>);

/// A name, what it holds unless it was left out, and its stamp.
#[derive(Deserialize)]
struct Cell(#[serde(with = "agent_core::any_path")] PathBuf, Option<Version>, Option<Stamp>);

/// `body` is what follows the header.
pub(super) fn parse(body: &[u8]) -> Option<Tree> {
    let node = |Cell(name, version, stamp)| {
        let state = version.map_or(State::LeftOut(Omission::Disposable), State::Known);
        let node = Node::new(name.into(), state, stamp.unwrap_or_default());
        Node { fingerprint: stamp.map_or(0, Stamp::fingerprint), ..node }
    };
    let mut tree = Tree::default();
    for line in split_lines(body).filter(|line| !line.is_empty()) {
        let Row(path, cells) = serde_json::from_slice(line).ok()?;
        tree.folders.insert(path.into(), Folder(cells.into_iter().map(node).collect()));
    }
    Some(tree)
}
