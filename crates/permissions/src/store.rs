//! What the user decided, kept in the data folder: trust, the sandbox, "always" rules and consents.
//!
//! Each file is a version and a map from folders to values. Several instances may share them, so a change locks,
//! reads and replaces. A file that cannot be read counts as empty, which trusts and allows nothing.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cxagent_os::{FileLock, read_capped, write_private};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::disk::Disk;
use crate::repository::Repository;

const VERSION: u64 = 1;
const LARGEST: u64 = 64 << 20;

pub(crate) struct Stores {
    pub(crate) trust: Store<bool>,
    /// Whether commands run in the sandbox.
    pub(crate) sandbox: Store<bool>,
    pub(crate) rules: Store<Vec<String>>,
    /// The hash that was agreed to, by key.
    pub(crate) consents: Store<BTreeMap<String, String>>,
}

impl Stores {
    pub(crate) fn new(data_folder: &Path) -> Self {
        Self {
            trust: Store::new(data_folder.join("trusted-folders.json")),
            sandbox: Store::new(data_folder.join("sandboxed-folders.json")),
            rules: Store::new(data_folder.join("kept-rules.json")),
            consents: Store::new(data_folder.join("project-consents.json")),
        }
    }
}

pub(crate) struct Store<T> {
    path: PathBuf,
    value: PhantomData<fn() -> T>,
}

#[derive(Serialize, Deserialize)]
struct File<T> {
    version: u64,
    folders: BTreeMap<String, T>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("{0} is damaged ({1}), so nothing in it counts. Fix it, or the next change will set it aside.")]
    Damaged(String, serde_json::Error),
    #[error("{0} is from a newer cxagent, so nothing in it counts. Update cxagent, or move the file away.")]
    Newer(String),
    #[error("{0} cannot be used: {1}")]
    Io(String, io::Error),
}

impl<T: Serialize + DeserializeOwned> Store<T> {
    fn new(path: PathBuf) -> Self {
        Self { path, value: PhantomData }
    }

    /// The value for `folder` itself.
    pub(crate) fn get(&self, folder: &Path) -> Result<Option<T>, StoreError> {
        Ok(self.read()?.remove(&key(folder)))
    }

    /// The value for `folder`, or else for the nearest folder above it, or else for the repository that lists it
    /// among its worktrees.
    pub(crate) fn inherited(&self, folder: &Path) -> Result<Option<T>, StoreError> {
        let mut folders = self.read()?;
        if folders.is_empty() {
            return Ok(None);
        }
        let mut nearest = |folder: &Path| folder.ancestors().find_map(|folder| folders.remove(&key(folder)));
        Ok(nearest(folder).or_else(|| nearest(&Repository::around(&Disk::default(), folder)?.main_worktree()?)))
    }

    pub(crate) fn update(&self, folder: &Path, change: impl FnOnce(Option<T>) -> T) -> Result<(), StoreError> {
        let failed = |error| StoreError::Io(self.path.display().to_string(), error);
        let _lock = FileLock::acquire(&self.path).map_err(failed)?;
        let mut folders = match self.read() {
            Err(StoreError::Damaged(..)) => {
                fs::rename(&self.path, self.path.with_extension(format!("damaged-{}", agent_core::now())))
                    .map_err(failed)?;
                BTreeMap::new()
            }
            other => other?,
        };
        let value = change(folders.remove(&key(folder)));
        folders.insert(key(folder), value);
        let text =
            serde_json::to_string_pretty(&File { version: VERSION, folders }).map_err(|error| failed(error.into()))?;
        write_private(&self.path, (text + "\n").as_bytes()).map_err(failed)
    }

    fn read(&self) -> Result<BTreeMap<String, T>, StoreError> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        let name = || self.path.display().to_string();
        let bytes = match read_capped(&self.path, LARGEST) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
            read => read.map_err(|error| StoreError::Io(name(), error))?,
        };
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let damaged = |error| StoreError::Damaged(name(), error);
        if serde_json::from_slice::<Header>(bytes).map_err(damaged)?.version > VERSION {
            return Err(StoreError::Newer(name()));
        }
        Ok(serde_json::from_slice::<File<T>>(bytes).map_err(damaged)?.folders)
    }
}

/// Bytes that are not UTF-8 are spelt out after a NUL, which no path holds, so that two folders never share a key.
fn key(folder: &Path) -> String {
    let mut key = String::new();
    for chunk in folder.as_os_str().as_encoded_bytes().utf8_chunks() {
        key.push_str(chunk.valid());
        key.extend(chunk.invalid().iter().map(|byte| format!("\0{byte:02x}")));
    }
    key
}
