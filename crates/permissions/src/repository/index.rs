//! The paths in git's index, versions 2 to 4.

use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use crate::disk::Disk;

/// For its files together, and for the names in each: version 4 can spell a long name in a few bytes.
const LARGEST: usize = 256 << 20;
/// The type bits in the mode of a submodule's entry.
const SUBMODULE: u8 = 0xe0;
const BEFORE_HASH: usize = 40;
const TYPE_BYTE: usize = 26;

/// `None` if the index is not understood.
pub(super) fn paths(disk: &Disk, git: &Path, hash_length: usize, only_submodules: bool) -> Option<Vec<PathBuf>> {
    let mut paths = Vec::new();
    let is_shared = |entry: &DirEntry| entry.file_name().to_string_lossy().starts_with("sharedindex.");
    let shared = disk.entries(git).filter(is_shared).map(|entry| entry.path());
    let failures = disk.failure_count();
    let mut room = LARGEST;
    for file in shared.chain([git.join("index")]) {
        let Some(bytes) = disk.read(&file, room as u64) else { continue };
        room -= bytes.len();
        read(&bytes, hash_length, only_submodules, &mut paths)?;
    }
    (disk.failure_count() == failures).then_some(paths)
}

fn read(bytes: &[u8], hash_length: usize, only_submodules: bool, paths: &mut Vec<PathBuf>) -> Option<()> {
    let number = |at: usize| Some(u32::from_be_bytes(bytes.get(at..at + 4)?.try_into().ok()?));
    let version = number(4).filter(|version| bytes.starts_with(b"DIRC") && (2..=4).contains(version))?;
    let (mut at, mut name) = (12, Vec::new());
    let mut room = LARGEST;
    for _ in 0..number(8)? {
        let start = at;
        let is_submodule = bytes.get(start + TYPE_BYTE)? & 0xf0 == SUBMODULE;
        at += BEFORE_HASH + hash_length;
        let flags = u16::from_be_bytes(bytes.get(at..at + 2)?.try_into().ok()?);
        at += if flags & 0x4000 == 0 { 2 } else { 4 };
        let dropped = if version == 4 { varint(bytes, &mut at)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        let length = memchr::memchr(0, bytes.get(at..)?)?;
        name.extend(&bytes[at..at + length]);
        room = room.checked_sub(name.len())?;
        // git goes by the stated length, so an entry that disagrees with itself could hide the next one.
        (usize::from(flags & 0xfff) == name.len().min(0xfff)).then_some(())?;
        at = if version == 4 { at + length + 1 } else { start + ((at - start + length + 8) & !7) };
        if is_submodule {
            // In a split index, an entry that replaces another has no name.
            paths.push(std::str::from_utf8(&name).ok().filter(|name| !name.is_empty())?.into());
        } else if !only_submodules && !name.is_empty() {
            paths.push(String::from_utf8_lossy(&name).as_ref().into());
        }
    }
    Some(())
}

fn varint(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.get(*at)?;
        *at += 1;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file and a submodule, as git writes them.
    fn index(version: u8) -> Vec<u8> {
        let mut bytes = [b"DIRC\0\0\0".as_slice(), &[version, 0, 0, 0, 2]].concat();
        for (name, kind, dropped) in [("src/a.rs", 0x81, 0), ("sub", SUBMODULE, 8)] {
            let mut entry = vec![0; BEFORE_HASH + 20];
            entry[TYPE_BYTE] = kind;
            entry.extend([0, name.len() as u8].into_iter().chain((version == 4).then_some(dropped)));
            entry.extend(name.bytes().chain([0]));
            entry.resize(entry.len().next_multiple_of(if version == 4 { 1 } else { 8 }), 0);
            bytes.extend(entry);
        }
        bytes
    }

    fn listed(bytes: &[u8], only_submodules: bool) -> Option<Vec<PathBuf>> {
        let mut paths = Vec::new();
        read(bytes, 20, only_submodules, &mut paths).map(|()| paths)
    }

    #[test]
    fn a_damaged_index_is_refused_or_read_alike_for_files_and_submodules() {
        let samples = [index(2), index(4)];
        for sample in &samples {
            assert_eq!(listed(sample, false).unwrap(), ["src/a.rs", "sub"].map(PathBuf::from));
            assert_eq!(listed(sample, true).unwrap(), [PathBuf::from("sub")]);
            assert!((0..sample.len() - 8).all(|length| listed(&sample[..length], true).is_none()));
        }
        let mut understood = 0;
        cxagent_testkit::fuzz::Fuzz::new(samples).tokens(&[[0], [0x40], [0xe0], [0xff]]).rounds(10_000).bytes(
            |bytes| match (listed(bytes, false), listed(bytes, true)) {
                (Some(all), Some(submodules)) => {
                    assert!(submodules.iter().all(|path| all.contains(path)));
                    understood += 1;
                }
                (all, submodules) => assert_eq!(all, submodules),
            },
        );
        assert!(understood > 200, "{understood}");
    }
}
