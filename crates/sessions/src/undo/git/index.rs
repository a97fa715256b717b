//! Git's index, versions 2 to 4. It says which object a file held when it had a certain size, inode and times.
//!
//! No stable output of git has those facts, and `git status` would look at every file a second time.

use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use super::ObjectId;
use crate::platform::{change_times, path_bytes};
use crate::undo::bytes::Bytes;
use crate::undo::version::Stamp;

const LARGEST_INDEX: u64 = 512 << 20;
const LONGEST_PATH: usize = 4096;
const FILE_KIND: u32 = 0o170_000;
const REGULAR_FILE: u32 = 0o100_000;
const HAS_MORE_FLAGS: u16 = 0x4000;
/// The stage of a merge, and "assume unchanged".
const UNTRUSTED_FLAGS: u16 = 0xB000;

/// The ordinary files that are tracked below one folder.
#[derive(Default)]
pub(in crate::undo) struct Index {
    names: Vec<u8>,
    /// By their folder's path below that one, in the order of their names.
    folders: HashMap<Vec<u8>, Vec<Tracked>>,
}

pub(in crate::undo) struct TrackedFolder<'a> {
    names: &'a [u8],
    files: &'a [Tracked],
}

pub(in crate::undo) struct Tracked {
    name: Range<usize>,
    id: ObjectId,
    /// Size, inode and times, as far as the index has room for them. `None` if they prove nothing.
    stamp: Option<Stamp>,
}

impl Index {
    pub(super) fn read(path: &Path, id_length: usize, prefix: &[u8]) -> io::Result<Self> {
        let file = cxagent_os::open_regular(path)?;
        let metadata = file.metadata()?;
        if metadata.len() > LARGEST_INDEX {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(LARGEST_INDEX).read_to_end(&mut bytes)?;
        Self::parse(&bytes, id_length, prefix, change_times(&metadata).0).ok_or(io::ErrorKind::InvalidData.into())
    }

    fn parse(bytes: &[u8], id_length: usize, prefix: &[u8], written_at: i64) -> Option<Self> {
        let mut bytes = Bytes(bytes.strip_prefix(b"DIRC")?);
        let version = word(&mut bytes).filter(|version| (2..=4).contains(version))?;
        let mut index = Self::default();
        let mut path = Vec::new();
        let mut folder = (Vec::new(), Vec::new());
        for _ in 0..word(&mut bytes)? {
            let length_before = bytes.0.len();
            let changed = time(&mut bytes)?;
            let modified = time(&mut bytes)?;
            let [_device, inode, mode, _user, _group, size] = [(); 6].map(|()| word(&mut bytes));
            let id = ObjectId::new(bytes.take(id_length)?)?;
            let flags = u16::from_be_bytes(bytes.array()?);
            // "Skip worktree" and "intent to add".
            let more_flags = if flags & HAS_MORE_FLAGS == 0 { 0 } else { u16::from_be_bytes(bytes.array()?) };
            let shared = if version == 4 { path.len().checked_sub(offset_number(&mut bytes)?)? } else { 0 };
            path.truncate(shared);
            path.extend_from_slice(bytes.until_nul()?);
            if version < 4 {
                let length = length_before - bytes.0.len();
                bytes.take(length.next_multiple_of(8) - length)?;
            }
            if path.len() > LONGEST_PATH || index.names.len() as u64 > LARGEST_INDEX {
                return None;
            }
            let is_file = mode? & FILE_KIND == REGULAR_FILE;
            let Some(below) = path.strip_prefix(prefix).filter(|_| is_file) else { continue };

            let (parent, name) =
                memchr::memrchr(b'/', below).map_or((&[][..], below), |at| (&below[..at], &below[at + 1..]));
            if parent != folder.0 {
                index.add(std::mem::replace(&mut folder, (parent.into(), Vec::new())));
            }
            // A file that changed in the tick in which the index was written may have changed again, and git marks
            // one that it knows to have done so with the size 0.
            let is_sure = flags & UNTRUSTED_FLAGS == 0 && more_flags == 0 && size? > 0 && changed < written_at;
            let stamp = is_sure.then_some(Stamp::new(size?.into(), inode?.into(), modified, changed));
            folder.1.push(Tracked { name: index.names.len()..index.names.len() + name.len(), id, stamp });
            index.names.extend_from_slice(name);
        }
        index.add(folder);
        while bytes.0.len() > id_length {
            // An extension in lower case changes what the entries mean, as that of a split index does. That of a sparse
            // index only allows entries for folders.
            let name: [u8; 4] = bytes.array()?;
            let length = word(&mut bytes)?;
            bytes.take(length as usize).filter(|_| name[0].is_ascii_uppercase() || name == *b"sdir")?;
        }
        (bytes.0.len() == id_length).then_some(index)
    }

    fn add(&mut self, (folder, files): (Vec<u8>, Vec<Tracked>)) {
        self.folders.entry(folder).or_default().extend(files);
    }

    pub(in crate::undo) fn folder(&self, path: &Path) -> TrackedFolder<'_> {
        TrackedFolder { names: &self.names, files: self.folders.get(path_bytes(path)).map_or(&[], Vec::as_slice) }
    }
}

impl<'a> TrackedFolder<'a> {
    pub(in crate::undo) fn find(&self, name: &[u8]) -> Option<&'a Tracked> {
        let found = self.files.binary_search_by(|file| self.names[file.name.clone()].cmp(name));
        found.ok().map(|index| &self.files[index])
    }
}

impl Tracked {
    /// Its object, if the file with this stamp has not changed since git read it.
    pub(in crate::undo) fn clean_object(&self, stamp: Stamp) -> Option<ObjectId> {
        (self.stamp == Some(stamp.with_short_inode())).then_some(self.id)
    }
}

fn word(bytes: &mut Bytes<'_>) -> Option<u32> {
    bytes.array().map(u32::from_be_bytes)
}

fn time(bytes: &mut Bytes<'_>) -> Option<i64> {
    Some(i64::from(word(bytes)?) * 1_000_000_000 + i64::from(word(bytes)?))
}

/// Seven bits in each byte, highest first, with one added for each byte that follows.
fn offset_number(bytes: &mut Bytes<'_>) -> Option<usize> {
    let mut number = 0usize;
    loop {
        let byte = bytes.byte()?;
        number = number.checked_add(usize::from(byte & 0x7F))?;
        if byte & 0x80 == 0 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(0x80)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn index_after(script: &str) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        let long = "d".repeat(200);
        let setup = format!("git init -q; mkdir -p a/{long}; echo 1 | tee a/x a/{long}/y a/z b; git add .; {script}");
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-ec", &setup]).current_dir(&folder).output().unwrap().status.success());
        std::fs::read(folder.path().join(".git/index")).unwrap()
    }

    #[test]
    fn every_version_is_read_and_no_damage_panics() {
        let scripts = ["true", "git update-index --skip-worktree a/z", "git update-index --index-version 4"];
        let samples = scripts.map(index_after);
        for (bytes, version) in samples.iter().zip(2..) {
            assert_eq!(bytes[7], version);
            let index = Index::parse(bytes, 20, b"a/", i64::MAX).unwrap();
            let is_sure = |name: &str| index.folder("".as_ref()).find(name.as_bytes()).map(|it| it.stamp.is_some());
            assert_eq!(["x", "z", "b"].map(is_sure), [Some(true), Some(version != 3), None]);
            assert!(index.folder("d".repeat(200).as_ref()).find(b"y").is_some());
            assert!(Index::parse(bytes, 20, b"", 0).unwrap().folders.values().flatten().all(|it| it.stamp.is_none()));
        }
        assert!(Index::parse(&index_after("git update-index --split-index"), 20, b"", i64::MAX).is_none());

        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..5_000 {
            let mut bytes = samples[random.usize(..samples.len())].clone();
            let place = random.usize(..bytes.len());
            bytes[place] = random.u8(..);
            bytes.truncate(if random.bool() { usize::MAX } else { random.usize(..bytes.len()) });
            accepted += usize::from(Index::parse(&bytes, 20, b"", i64::MAX).is_some());
        }
        assert!((500..4_000).contains(&accepted), "{accepted}");
    }
}
