//! A snapshot's file: a line of JSON with the version, then the repository's path and one block for each folder.
//!
//! It is binary because it is all that a clean repository costs: some 50 bytes for each file. Numbers are LEB128, and
//! a block or a text follows its length.

use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Folder, Node, Omission, State, Tree, version_1};
use crate::format::write_line;
use crate::platform::{open_private, path_bytes, path_from};
use crate::undo::bytes::Bytes;
use crate::undo::git::ObjectId;
use crate::undo::parallel::in_parallel;
use crate::undo::version::Version;

const FORMAT: &str = "cxagent-tree";
const VERSION: u64 = 2;

const IN_GIT: u8 = 0;
const FILE: u8 = 1;
const FOLDER: u8 = 2;
/// Any other version, as JSON.
const OTHER: u8 = 3;
const LEFT_OUT: u8 = 4;
const OMISSIONS: [Omission; 4] = [Omission::File, Omission::Folder, Omission::Disposable, Omission::Unreadable];

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u64,
    folders: usize,
}

impl Tree {
    /// All or nothing, since a path that is missing from a snapshot is taken for new.
    pub(in crate::undo) fn load(path: &Path) -> io::Result<Self> {
        Self::decode(&fs::read(path)?)
            .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "it is damaged, or of another version"))
    }

    /// Replaces the file in one step, if `make_room` agrees to its size.
    pub(in crate::undo) fn save(&self, path: &Path, make_room: impl Fn(u64) -> io::Result<()>) -> io::Result<()> {
        let bytes = self.encode()?;
        make_room(bytes.len() as u64)?;
        let temporary = path.with_extension(format!("{:x}", fastrand::u64(..)));
        let mut file = open_private(&temporary, OpenOptions::new().write(true).create_new(true))?;
        let saved = file.write_all(&bytes).and_then(|()| fs::rename(&temporary, path));
        saved.inspect_err(|_| drop(fs::remove_file(&temporary)))
    }

    fn encode(&self) -> io::Result<Vec<u8>> {
        let blocks = in_parallel(&Vec::from_iter(&self.folders), |(path, folder)| {
            let mut block = Vec::with_capacity(64 * folder.0.len());
            put_text(&mut block, path.as_encoded_bytes());
            folder.0.iter().try_for_each(|node| put_node(&mut block, node)).map(|()| block)
        })?;
        let mut bytes = Vec::with_capacity(blocks.iter().map(|block| block.len() + 4).sum::<usize>() + 256);
        write_line(&Header { format: FORMAT.into(), version: VERSION, folders: blocks.len() }, &mut bytes)?;
        put_text(&mut bytes, path_bytes(&self.git_folder));
        blocks.iter().for_each(|block| put_text(&mut bytes, block));
        Ok(bytes)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (header, body) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
        let header = serde_json::from_slice::<Header>(header).ok().filter(|header| header.format == FORMAT)?;
        let tree = match header.version {
            1 => version_1::parse(body)?,
            VERSION => Self::decode_body(Bytes(body))?,
            _ => return None,
        };
        (tree.folders.len() == header.folders).then_some(tree)
    }

    fn decode_body(mut body: Bytes<'_>) -> Option<Self> {
        let git_folder = path(&mut body)?;
        let mut blocks = Vec::new();
        while !body.0.is_empty() {
            blocks.push(text(&mut body)?);
        }
        let folders = in_parallel(&blocks, |block| folder(Bytes(block)).ok_or(())).ok()?;
        Some(Self { folders: folders.into_iter().collect(), git_folder })
    }
}

fn put_node(out: &mut Vec<u8>, node: &Node) -> io::Result<()> {
    put_text(out, node.name.as_encoded_bytes());
    put_number(out, node.inode);
    put_number(out, node.size);
    out.extend(node.fingerprint.to_le_bytes());
    match &node.state {
        State::InGit { id, mode } => {
            out.push(IN_GIT);
            put_text(out, id.as_bytes());
            put_number(out, u64::from(*mode));
        }
        State::Known(Version::File { hash, mode }) => {
            out.push(FILE);
            put_text(out, hash.as_bytes());
            put_number(out, u64::from(*mode));
            out.extend(node.copy_fingerprint.to_le_bytes());
        }
        State::Known(Version::Folder { mode }) => {
            out.push(FOLDER);
            put_number(out, u64::from(*mode));
        }
        State::Known(version) => {
            out.push(OTHER);
            put_text(out, &serde_json::to_vec(version)?);
        }
        State::LeftOut(omission) => out.extend([LEFT_OUT, *omission as u8]),
    }
    Ok(())
}

fn folder(mut block: Bytes<'_>) -> Option<(OsString, Folder)> {
    let place = path(&mut block)?;
    let mut nodes = Vec::new();
    while !block.0.is_empty() {
        nodes.push(node(&mut block)?);
    }
    Some((place.into(), Folder(nodes)))
}

fn node(bytes: &mut Bytes<'_>) -> Option<Node> {
    let name = path(bytes)?.into();
    let inode = number(bytes)?;
    let size = number(bytes)?;
    let fingerprint = u64::from_le_bytes(bytes.array()?);
    let mut copy_fingerprint = 0;
    let mode = |bytes: &mut Bytes<'_>| u32::try_from(number(bytes)?).ok();
    let state = match bytes.byte()? {
        IN_GIT => State::InGit { id: ObjectId::new(text(bytes)?)?, mode: mode(bytes)? },
        FILE => {
            let version = Version::File { hash: str::from_utf8(text(bytes)?).ok()?.into(), mode: mode(bytes)? };
            copy_fingerprint = u64::from_le_bytes(bytes.array()?);
            State::Known(version)
        }
        FOLDER => State::Known(Version::Folder { mode: mode(bytes)? }),
        OTHER => State::Known(serde_json::from_slice(text(bytes)?).ok()?),
        LEFT_OUT => State::LeftOut(*OMISSIONS.get(usize::from(bytes.byte()?))?),
        _ => return None,
    };
    Some(Node { name, state, inode, size, fingerprint, copy_fingerprint })
}

fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn number(bytes: &mut Bytes<'_>) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = bytes.byte()?;
        number |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

fn put_text(out: &mut Vec<u8>, text: &[u8]) {
    put_number(out, text.len() as u64);
    out.extend_from_slice(text);
}

fn text<'a>(bytes: &mut Bytes<'a>) -> Option<&'a [u8]> {
    let length = usize::try_from(number(bytes)?).ok()?;
    bytes.take(length)
}

fn path(bytes: &mut Bytes<'_>) -> Option<PathBuf> {
    text(bytes).map(|text| path_from(text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::undo::version::Stamp;

    const FIXTURE: &[u8] = include_bytes!("../../../tests/it/fixtures/snapshot-v2.bin");

    fn every_kind_of_node() -> Tree {
        let stamp = Stamp::new(300, u64::MAX, 1, 2);
        let known = [
            Version::File { hash: "ab".repeat(32), mode: 0o644 },
            Version::Folder { mode: 0o755 },
            Version::Link("target".into()),
            Version::Unsaved(stamp),
        ];
        let in_git = [20, 32].map(|length| State::InGit { id: ObjectId::new(&vec![7; length]).unwrap(), mode: 0o600 });
        let states = known.map(State::Known).into_iter().chain(in_git).chain(OMISSIONS.map(State::LeftOut));
        let mut nodes: Vec<_> = (0..).zip(states).map(|(n, it)| Node::new(format!("{n}").into(), it, stamp)).collect();
        nodes[0].fingerprint = stamp.fingerprint();
        nodes[0].copy_fingerprint = 9;
        let folders = [("".into(), Folder(nodes)), ("b\nc".into(), Folder::default())].into();
        Tree { folders, git_folder: "../.git".into() }
    }

    #[test]
    fn version_2_is_read_as_it_was_written() {
        assert!(Tree::decode(FIXTURE).unwrap() == every_kind_of_node());
    }

    #[test]
    fn a_snapshot_that_lost_its_end_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tree");
        let tree = every_kind_of_node();
        tree.save(&path, |_| Ok(())).unwrap();
        assert!(Tree::load(&path).unwrap() == tree);
        let whole = fs::read(&path).unwrap();
        for cut in 0..whole.len() - 1 {
            fs::write(&path, &whole[..cut]).unwrap();
            assert!(Tree::load(&path).is_err(), "{cut}");
        }
    }
}
