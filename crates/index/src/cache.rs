//! The index on disk: a line that names the format, a checksum, and the entries. It holds names and hashes, and no code.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bincode::Options;

use crate::entry::Entry;

/// Raise the number whenever a file would get another entry than before. Any other header means a new index.
const HEADER: &[u8] = if cfg!(feature = "grammars") { b"cxagent index 1\n" } else { b"cxagent index 1, no grammars\n" };
const EXTENSION: &str = "index";
const LARGEST: u64 = 2 << 30;
/// Private copies come and go, and each has an index of its own.
const MOST_KEPT: usize = 30;
const LONGEST_KEPT: Duration = Duration::from_secs(60 * 24 * 3600);

/// Should two folders ever share a file, the stamps keep their entries apart.
pub(crate) fn file_for(root: &Path, folder: &Path) -> PathBuf {
    let name = root.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
    folder.join(format!("{name}-{:08x}.{EXTENSION}", crc32fast::hash(root.as_os_str().as_encoded_bytes())))
}

fn encoding() -> impl Options {
    bincode::options().with_fixint_encoding().with_limit(LARGEST)
}

/// `None` if the file is missing, damaged or of another version.
pub(crate) fn load(file: &Path) -> Option<Vec<Arc<Entry>>> {
    let bytes = cxagent_os::read_capped(file, LARGEST).ok()?;
    let (checksum, body) = bytes.strip_prefix(HEADER)?.split_first_chunk()?;
    (crc32fast::hash(body) == u32::from_le_bytes(*checksum)).then(|| encoding().deserialize(body).ok())?
}

pub(crate) fn save(file: &Path, entries: &[&Arc<Entry>]) -> io::Result<()> {
    let mut bytes = [HEADER, &[0; 4]].concat();
    let body = bytes.len();
    encoding().serialize_into(&mut bytes, entries).map_err(io::Error::other)?;
    let checksum = crc32fast::hash(&bytes[body..]);
    bytes[HEADER.len()..body].copy_from_slice(&checksum.to_le_bytes());
    cxagent_os::write_private(file, &bytes)?;
    file.parent().into_iter().for_each(remove_old);
    Ok(())
}

fn remove_old(folder: &Path) {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let ours = files.filter(|file| file.extension().is_some_and(|it| it == EXTENSION));
    let mut by_age: Vec<_> = ours
        .filter_map(|file| Some((file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default(), file)))
        .collect();
    by_age.sort();
    for (rank, (age, file)) in by_age.iter().enumerate() {
        if rank >= MOST_KEPT || *age > LONGEST_KEPT {
            let _ = fs::remove_file(file);
        }
    }
}

#[cfg(all(test, feature = "grammars"))]
mod tests {
    use super::*;

    /// If this fails, files get other entries than before: raise the version in `HEADER`, and save a new fixture.
    #[test]
    fn the_fixture_opens_and_holds_what_this_version_would_write() {
        let text =
            "class Cart:\n    def total_prices(self):\n        raise Error(\"the cart has no items\")  # Größe\n";
        let entry = Arc::new(Entry::new("shop/cart.py", None, text));
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/index/cache-1.bin");
        assert_eq!(load(&fixture), Some(vec![entry]));
    }

    #[test]
    fn only_the_newest_caches_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let file = |number: usize| folder.path().join(format!("{number}.index"));
        for number in 0..MOST_KEPT + 5 {
            let written = std::time::SystemTime::now() - Duration::from_secs(60 * (1 + number as u64));
            fs::File::create(file(number)).unwrap().set_modified(written).unwrap();
        }
        save(&folder.path().join("new.index"), &[]).unwrap();
        assert!(file(MOST_KEPT - 2).exists() && !file(MOST_KEPT - 1).exists());
    }
}
