//! What the user typed in a folder, kept on disk: the draft and the input history.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use cxagent_os::FileLock;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const VERSION: u32 = 1;
/// When the short or the long entries of the history pass this size, they lose their older half. Each kind has its
/// own budget, so that a huge paste never pushes out what was typed.
const HISTORY_BYTES: usize = 4 << 20;
const LONG_ENTRY_BYTES: usize = 16 << 10;
const MOST_WINDOWS: usize = 64;

/// A draft file, or a line of the history.
#[derive(Serialize, Deserialize)]
struct Typed {
    version: u32,
    text: String,
}

fn encode(text: &str) -> io::Result<String> {
    Ok(serde_json::to_string(&Typed { version: VERSION, text: text.into() })?)
}

fn decode(json: &[u8]) -> Option<String> {
    serde_json::from_slice::<Typed>(json).ok().filter(|typed| typed.version == VERSION).map(|typed| typed.text)
}

/// What stands for a project in the data folder.
pub(crate) fn folder_name(project: &Path) -> String {
    Sha256::digest(project.as_os_str().as_encoded_bytes())[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) struct DraftStore {
    folder: PathBuf,
    draft: PathBuf,
    /// Each window in a folder has a draft of its own, and holds its lock for as long as it lives.
    _claim: File,
}

impl DraftStore {
    /// Takes up a draft that was left behind, if there is one.
    pub(crate) fn open(data_folder: &Path, project: &Path) -> io::Result<Self> {
        let folder = data_folder.join("input").join(folder_name(project));
        cxagent_os::create_private_dir(&folder)?;
        let drafts = (0..MOST_WINDOWS).map(|slot| folder.join(format!("draft-{slot}.json")));
        let (left, unused): (Vec<_>, Vec<_>) = drafts.partition(|draft| draft.exists());
        // A draft that this version cannot read is left for one that can.
        let readable = |draft: &PathBuf| fs::read(draft).is_ok_and(|json| decode(&json).is_some());
        for draft in left.into_iter().filter(readable).chain(unused) {
            let claim = append_to(&draft.with_extension("lock"))?;
            if !matches!(claim.try_lock(), Err(fs::TryLockError::WouldBlock)) {
                return Ok(Self { folder, draft, _claim: claim });
            }
        }
        Err(io::Error::other("too many windows are open in this folder"))
    }

    pub(crate) fn draft(&self) -> String {
        fs::read(&self.draft).ok().and_then(|json| decode(&json)).unwrap_or_default()
    }

    pub(crate) fn keep_draft(&self, text: &str) -> io::Result<()> {
        if text.is_empty() {
            let gone = |error: io::Error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) };
            return fs::remove_file(&self.draft).or_else(gone);
        }
        self.replace(&self.draft, encode(text)?.as_bytes())
    }

    /// Oldest first.
    pub(crate) fn history(&self) -> Vec<String> {
        fs::read(self.history_file()).unwrap_or_default().split(|byte| *byte == b'\n').filter_map(decode).collect()
    }

    pub(crate) fn remember(&self, text: &str) -> io::Result<()> {
        let path = self.history_file();
        // Another window may be adding to it. Without the lock, or room for a copy, it only grows.
        let lock = FileLock::acquire(&path);
        if lock.is_ok()
            && path.metadata().is_ok_and(|file| file.len() > HISTORY_BYTES as u64)
            && let Some(kept) = fs::read(&path).ok().as_deref().and_then(trimmed)
        {
            let _ = self.replace(&path, &kept);
        }
        // The line feed comes first, so that a torn line spoils only itself.
        append_to(&path)?.write_all(format!("\n{}", encode(text)?).as_bytes())
    }

    fn history_file(&self) -> PathBuf {
        self.folder.join("history.jsonl")
    }

    /// It runs between two keys, so it does not wait for the disk.
    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    }
}

/// The history without the lines that are over budget, if there are any. The newest of each kind always stays.
fn trimmed(history: &[u8]) -> Option<Vec<u8>> {
    let lines: Vec<_> = history.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()).collect();
    let kind = |line: &[u8]| usize::from(line.len() > LONG_ENTRY_BYTES);
    let mut totals = [0; 2];
    lines.iter().for_each(|line| totals[kind(line)] += line.len());
    let mut used = [0; 2];
    let fits = |line: &&[u8]| {
        let used = &mut used[kind(line)];
        *used += line.len();
        totals[kind(line)] <= HISTORY_BYTES || *used <= HISTORY_BYTES / 2 || *used == line.len()
    };
    let mut kept: Vec<_> = lines.iter().copied().rev().filter(fits).collect();
    kept.reverse();
    (kept.len() < lines.len()).then(|| kept.join(&b'\n'))
}

fn append_to(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn two_windows_in_a_folder_keep_a_draft_each() {
        let data = tempfile::tempdir().unwrap();
        let open = |project: &str| DraftStore::open(data.path(), Path::new(project)).unwrap();
        let (first, second) = (open("/a"), open("/a"));
        second.keep_draft("second").unwrap();
        first.keep_draft("").unwrap();
        assert_eq!([open("/a").draft(), open("/b").draft()], ["", ""]);
        drop((first, second));
        assert_eq!(open("/a").draft(), "second");
    }

    #[test]
    fn version_1_is_read_past_a_torn_line_and_files_are_private() {
        let data = tempfile::tempdir().unwrap();
        let drafts = DraftStore::open(data.path(), Path::new("/a")).unwrap();
        append_to(&drafts.history_file())
            .unwrap()
            .write_all(include_bytes!("../tests/fixtures/history-1.jsonl"))
            .unwrap();
        drafts.remember("new").unwrap();
        assert_eq!(drafts.history(), ["fix the build", "two\nlines", "new"]);
        fs::write(&drafts.draft, include_bytes!("../tests/fixtures/draft-1.json")).unwrap();
        assert_eq!(drafts.draft(), "half a thought");

        drafts.keep_draft("mine").unwrap();
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!([mode(&drafts.folder), mode(&drafts.draft), mode(&drafts.history_file())], [0o700, 0o600, 0o600]);
    }

    #[test]
    fn a_full_history_loses_its_older_half() {
        let data = tempfile::tempdir().unwrap();
        let drafts = DraftStore::open(data.path(), Path::new("/a")).unwrap();
        for letter in ["a", "b", "c", "d", "e", "f"] {
            drafts.remember(&letter.repeat(900_000)).unwrap();
        }
        assert_eq!(drafts.history().iter().map(|text| &text[..1]).collect::<String>(), "def");
    }

    #[test]
    fn a_huge_message_pushes_out_nothing_that_was_typed() {
        let data = tempfile::tempdir().unwrap();
        let drafts = DraftStore::open(data.path(), Path::new("/a")).unwrap();
        for text in ["a".into(), "b".repeat(5 << 20), "c".into(), "d".into()] {
            drafts.remember(&text).unwrap();
        }
        assert_eq!(drafts.history().iter().map(|text| &text[..1]).collect::<String>(), "abcd");
    }

    #[test]
    fn windows_that_trim_and_add_at_once_lose_no_short_entry() {
        let data = tempfile::tempdir().unwrap();
        let open = || DraftStore::open(data.path(), Path::new("/a")).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| (0..8).for_each(|_| open().remember(&"x".repeat(1 << 20)).unwrap()));
            scope.spawn(|| (0..300).for_each(|number| open().remember(&number.to_string()).unwrap()));
        });
        assert_eq!(open().history().iter().filter(|text| text.len() < 4).count(), 300);
    }
}
