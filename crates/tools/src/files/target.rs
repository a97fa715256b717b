//! A file that is about to be changed, with what the agent knows of it.

use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use agent_core::{Agent, ToolError};
use cxagent_os::Text;

use super::LARGEST_FILE;
use super::change::{Knowledge, NewFile};
use super::seen::{self, Hash};
use crate::support::{shown, vanished_folder};

/// A file as it is now.
pub(super) struct Target {
    pub(super) name: String,
    pub(super) real: PathBuf,
    /// `None` if it does not exist.
    pub(super) existing: Option<Existing>,
}

pub(super) struct Existing {
    pub(super) bytes: Vec<u8>,
    pub(super) hash: Hash,
    /// Its permission bits.
    pub(super) mode: u32,
    /// `None` if it is binary.
    pub(super) text: Option<Text>,
    pub(super) knowledge: Knowledge,
}

impl Target {
    pub(super) fn load(agent: &Agent, path: &Path) -> Result<Self, ToolError> {
        let name = shown(agent, path);
        let real = cxagent_os::real_path(path).map_err(|error| unwritable(&name, error))?;
        let bytes = match cxagent_os::read_capped(&real, LARGEST_FILE) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return match vanished_folder(agent, &real) {
                    Some(news) => Err(format!("Nothing was written. {news}").into()),
                    None => Ok(Self { name, real, existing: None }),
                };
            }
            Err(error) => return Err(unwritable(&name, error)),
        };
        let permissions = real.metadata().map_err(|error| unwritable(&name, error))?.permissions();
        if permissions.readonly() {
            return Err(unwritable(&name, "it is read-only"));
        }
        let hash = Hash::of(&bytes);
        let knowledge = match seen::recall(agent, &real) {
            Some(seen) if seen.hash != hash => Knowledge::Outdated,
            Some(seen) => Knowledge::UpTo(seen.unread_from),
            None => Knowledge::UpTo((!bytes.is_empty()).then_some(1)),
        };
        let existing =
            Existing { hash, mode: permissions.mode() & 0o7777, text: Text::decode(&bytes), bytes, knowledge };
        Ok(Self { name, real, existing: Some(existing) })
    }

    /// The same file as it would be after `after` was saved, for a later step of one plan.
    pub(super) fn after(&self, after: Option<&NewFile>) -> Self {
        const USUAL_MODE: u32 = 0o644;
        let existing = after.map(|file| Existing {
            bytes: file.bytes.clone(),
            hash: Hash::of(&file.bytes),
            mode: file.mode.or(self.existing.as_ref().map(|existing| existing.mode)).unwrap_or(USUAL_MODE),
            text: Text::decode(&file.bytes),
            knowledge: file.knowledge,
        });
        Self { name: self.name.clone(), real: self.real.clone(), existing }
    }

    pub(super) fn text(&self) -> Option<&Text> {
        self.existing.as_ref()?.text.as_ref()
    }

    pub(super) fn content(&self) -> &str {
        self.text().map_or("", |text| &text.content)
    }

    /// Whether both are names of one file, as hard links are, or `a` and `A` on a disk that ignores case.
    pub(super) fn is_same_file(&self, other: &Self) -> bool {
        let identity = |target: &Self| target.real.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
        let have_same_content =
            self.existing.as_ref().zip(other.existing.as_ref()).is_some_and(|(a, b)| a.hash == b.hash);
        have_same_content && identity(self).is_some_and(|own| Some(own) == identity(other))
    }

    pub(super) fn is_outdated(&self) -> bool {
        self.existing.as_ref().is_some_and(|existing| matches!(existing.knowledge, Knowledge::Outdated))
    }

    /// Its text, for a change to a part of it.
    pub(super) fn editable(&self) -> Result<&str, ToolError> {
        let name = &self.name;
        match (&self.existing, self.text()) {
            (None, _) => Err(ToolError::not_found(format!(
                "{name} does not exist. Check the path, or create the file with write_file."
            ))),
            (_, None) => Err(format!("{name} is a binary file, and cannot be edited as text.").into()),
            (_, Some(text)) => Ok(&text.content),
        }
    }

    /// The file with `content`, which differs from its own only in parts that the agent quoted or wrote.
    pub(super) fn edited(&self, content: String, verbatim: bool) -> Result<NewFile, ToolError> {
        // Lines that were removed move the unread part up.
        let removed = self.content().lines().count().saturating_sub(content.lines().count()) as u64;
        let knowledge = match self.existing.as_ref().map(|existing| existing.knowledge) {
            Some(Knowledge::UpTo(Some(line))) => Knowledge::UpTo(Some(line.saturating_sub(removed).max(1))),
            other => other.unwrap_or(Knowledge::UpTo(None)),
        };
        NewFile::new(self, content, knowledge, verbatim)
    }

    /// Refuses to replace all of a file unless the agent has seen all of it as it is now.
    pub(super) fn require_fully_read(&self) -> Result<(), ToolError> {
        let name = &self.name;
        match self.existing.as_ref().map(|existing| existing.knowledge) {
            None | Some(Knowledge::UpTo(None)) => Ok(()),
            Some(Knowledge::Outdated) => Err(stale(name)),
            Some(Knowledge::UpTo(Some(1))) => {
                Err(format!("{name} exists, and you have not read it. Call read_file first, then write.").into())
            }
            Some(Knowledge::UpTo(Some(line))) => Err(format!(
                "You have not read {name} from line {line} on, and would erase that. \
                 Call read_file with offset={line} first, or use replace_in_file."
            )
            .into()),
        }
    }
}

pub(super) fn stale(name: &str) -> ToolError {
    format!("{name} has changed since you last saw it, so nothing was written. Read it again, then redo your change.")
        .into()
}

pub(super) fn unwritable(name: &str, cause: impl std::fmt::Display) -> ToolError {
    format!("Cannot write {name}: {cause}. Nothing was changed.").into()
}
