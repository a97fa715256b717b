//! A document and its file on disk: loading, saving, and noticing the other writer.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cxagent_os::{EditLock, Encoding, Text, read_capped, write_user_file};

use super::document::Document;

const LARGEST_FILE: u64 = 32 << 20;

/// A file's bytes, or `None` if there is no such file.
pub(super) type Content = Option<Arc<Vec<u8>>>;

/// How the disk compares with what the document began from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Disk {
    Same,
    Changed,
    Deleted,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Saved {
    Written,
    Unchanged,
    /// Somebody else has changed the file, and nothing was written.
    Conflict,
}

pub(super) struct OpenFile {
    pub(super) path: PathBuf,
    pub(super) document: Document,
    pub(super) encoding: Encoding,
    pub(super) disk: Disk,
    /// What was last loaded or saved. Contents are compared, since times and sizes can stay the same.
    pub(super) base: Content,
}

fn read(path: &Path) -> io::Result<Content> {
    match read_capped(path, LARGEST_FILE) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => read.map(|bytes| Some(Arc::new(bytes))),
    }
}

fn decode(content: &Content) -> io::Result<Text> {
    let text = Text::decode(content.as_deref().map_or(&[], Vec::as_slice));
    text.ok_or_else(|| io::Error::new(ErrorKind::InvalidData, "it is a binary file"))
}

impl OpenFile {
    /// A file that does not exist is empty until it is saved.
    pub(super) fn load(path: &Path) -> io::Result<Self> {
        Self::from_content(path, read(path)?)
    }

    pub(super) fn from_content(path: &Path, base: Content) -> io::Result<Self> {
        let Text { content, encoding, .. } = decode(&base)?;
        Ok(Self { path: path.into(), document: Document::new(content), encoding, disk: Disk::Same, base })
    }

    /// Closing it would lose text.
    pub(super) fn is_at_risk(&self) -> bool {
        self.document.has_edits() || self.disk == Disk::Deleted
    }

    /// Looks at the disk. Without edits, it takes up what is there.
    pub(super) fn check(&mut self) {
        self.disk = match read(&self.path) {
            Ok(content) if content == self.base => Disk::Same,
            Ok(None) => Disk::Deleted,
            Ok(content) => match decode(&content) {
                Ok(text) if !self.document.has_edits() || text.content == self.document.text() => {
                    self.adopt(content, &text);
                    Disk::Same
                }
                _ => Disk::Changed,
            },
            Err(_) => Disk::Changed,
        };
    }

    /// Takes up what is on disk. Undo brings the edits back.
    pub(super) fn reload(&mut self) -> io::Result<()> {
        let content = Some(read(&self.path)?.ok_or_else(|| io::Error::other("it has been deleted"))?);
        let text = decode(&content)?;
        self.adopt(content, &text);
        Ok(())
    }

    /// Unless it `overwrites`, it first compares the disk with what the edits began from.
    pub(super) fn save(&mut self, overwrites: bool) -> io::Result<Saved> {
        let bytes = self.encoding.encode(self.document.text()).map_err(io::Error::other)?;
        let ours = Some(Arc::new(bytes));
        // The agent, or another window, may be about to write it too.
        let _lock = EditLock::acquire([&self.path])?;
        let saved = match read(&self.path) {
            Ok(theirs) if theirs == ours => Saved::Unchanged,
            Ok(theirs) if theirs.is_none() || theirs == self.base => Saved::Written,
            Err(error) if error.kind() != ErrorKind::FileTooLarge => return Err(error),
            _ if overwrites => Saved::Written,
            _ => {
                self.disk = Disk::Changed;
                return Ok(Saved::Conflict);
            }
        };
        if let Some(bytes) = ours.as_ref().filter(|_| saved == Saved::Written) {
            write_user_file(&self.path, bytes)?;
        }
        (self.base, self.disk) = (ours, Disk::Same);
        self.document.mark_saved();
        Ok(saved)
    }

    fn adopt(&mut self, content: Content, text: &Text) {
        let had_edits = self.document.has_edits();
        self.document.become_text(&text.content);
        // A file that is rewritten all day must not pile up history.
        if had_edits {
            self.document.mark_saved()
        } else {
            self.document.forget_history()
        }
        (self.base, self.encoding, self.disk) = (content, text.encoding, Disk::Same);
    }
}
