//! Text that a session has given back, until a page has it in its draft. The session's log has let go of it, so it is
//! kept in `web/returned/ID.json` in the data folder.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Returned {
    version: u32,
    /// Each has a key, so that no page adds it twice.
    texts: Vec<(String, String)>,
    /// `None` until the session's id is known, or if the file is not this version's to change.
    #[serde(skip)]
    file: Option<PathBuf>,
}

impl Returned {
    /// Adds what an earlier server has left. The error is for the user.
    pub(super) fn keep_in(&mut self, data_folder: &Path, id: &str) -> Result<(), String> {
        let file = data_folder.join(format!("web/returned/{id}.json"));
        match std::fs::read(&file).map(|bytes| serde_json::from_slice::<Self>(&bytes)) {
            Ok(Ok(earlier)) if earlier.version == VERSION => drop(self.texts.splice(..0, earlier.texts)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            _ => return Err(format!("{} has text that you never sent, and cannot be read.", file.display())),
        }
        self.version = VERSION;
        self.file = Some(file);
        self.save();
        Ok(())
    }

    /// Each with its key.
    pub(crate) fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.texts.iter().map(|(key, text)| (key.as_str(), text.as_str()))
    }

    pub(super) fn add(&mut self, text: String) {
        if !text.is_empty() {
            self.texts.push((format!("{}-{}", agent_core::now(), super::next_id()), text));
            self.save();
        }
    }

    pub(crate) fn remove(&mut self, key: &str) {
        self.texts.retain(|(own, _)| own != key);
        self.save();
    }

    fn save(&self) {
        let Some(file) = &self.file else { return };
        if self.texts.is_empty() {
            let _ = std::fs::remove_file(file);
        } else if let Err(error) = cxagent_os::write_private(file, &serde_json::to_vec(self).unwrap_or_default()) {
            tracing::warn!("cannot write {}: {error}", file.display());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_outlasts_the_server_until_a_page_has_it() {
        let data = tempfile::tempdir().unwrap();
        let file = data.path().join("web/returned/ABC.json");
        cxagent_os::write_private(&file, br#"{"version": 1, "texts": [["1-2", "Stored"]]}"#).unwrap();
        let mut first = Returned::default();
        first.add("New".into());
        first.keep_in(data.path(), "ABC").unwrap();

        let mut second = Returned::default();
        second.keep_in(data.path(), "ABC").unwrap();
        assert_eq!(second.texts().map(|(_, text)| text).collect::<Vec<_>>(), ["Stored", "New"]);
        first.texts().for_each(|(key, _)| second.remove(key));
        assert!(!file.exists());
    }
}
