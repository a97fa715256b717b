//! A memory file. A fact is a line; whatever else the user wrote stays as it is.

use std::io::ErrorKind;
use std::path::Path;

use agent_core::text::thousands;
use cxagent_os::{FileLock, Text};

/// How many bytes of one file are loaded.
pub(super) const LARGEST: usize = 4000;
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Clone)]
pub(super) enum Edit {
    Add(String),
    /// The fact that holds these words.
    Remove(String),
    Replace {
        old: String,
        new: String,
    },
}

/// The whole lines that fit, or the start of a first line that does not.
pub(super) fn within_cap(text: &str) -> &str {
    if text.len() <= LARGEST {
        return text;
    }
    let start = &text[..text.floor_char_boundary(LARGEST)];
    start.rsplit_once('\n').map_or(start, |(lines, _)| lines)
}

/// Under the lock, since another process may be saving the first fact.
pub(super) fn create_if_missing(path: &Path) -> std::io::Result<()> {
    let _lock = FileLock::acquire(path)?;
    if path.try_exists()? { Ok(()) } else { cxagent_os::write_private(path, b"") }
}

impl Edit {
    /// Changes the file, and gives the fact that was taken out, if any.
    pub(super) fn save(&self, path: &Path) -> Result<Option<String>, String> {
        let failed =
            |error: &dyn std::fmt::Display| format!("Cannot change {}: {error}. Nothing was saved.", path.display());
        let _lock = FileLock::acquire(path).map_err(|error| failed(&error))?;
        let bytes = match cxagent_os::read_capped(path, LARGEST_FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.map_err(|error| failed(&error))?,
        };
        let text = Text::decode(&bytes).ok_or_else(|| failed(&"it is not text"))?;
        let (after, removed) = self.apply(&text.content)?;
        let bytes = text.encoding.encode(&after).map_err(|error| failed(&error))?;
        cxagent_os::write_private(path, &bytes).map_err(|error| failed(&error))?;
        Ok(removed)
    }

    fn apply(&self, before: &str) -> Result<(String, Option<String>), String> {
        let ending = if before.contains("\r\n") { "\r\n" } else { "\n" };
        let mut lines: Vec<String> = before.split_inclusive('\n').map(String::from).collect();
        let removed = match self {
            Self::Add(new) if lines.iter().any(|line| fact_of(line).eq_ignore_ascii_case(new)) => None,
            Self::Add(new) => {
                let gap = if before.is_empty() || before.ends_with('\n') { "" } else { ending };
                lines.push(format!("{gap}- {new}{ending}"));
                None
            }
            Self::Remove(old) => Some(lines.remove(find(&lines, old)?)),
            Self::Replace { old, new } => {
                let index = find(&lines, old)?;
                Some(std::mem::replace(&mut lines[index], format!("- {new}{ending}")))
            }
        };
        let after = lines.concat();
        if after.len() > LARGEST.max(before.len()) {
            let cap = thousands(LARGEST as u64);
            return Err(format!("This memory is full at {cap} bytes. Remove or shorten a fact first:\n{before}"));
        }
        Ok((after, removed.map(|line| fact_of(&line).into())))
    }
}

pub(super) fn fact_of(line: &str) -> &str {
    let line = line.trim();
    ["- ", "* ", "+ "].iter().find_map(|bullet| line.strip_prefix(bullet)).unwrap_or(line).trim()
}

fn find(lines: &[String], words: &str) -> Result<usize, String> {
    let facts: Vec<_> = lines.iter().map(|line| fact_of(line).to_lowercase()).collect();
    let wanted = words.to_lowercase();
    let holding: Vec<_> = (0..facts.len()).filter(|index| facts[*index].contains(&wanted)).collect();
    match (facts.iter().position(|fact| *fact == wanted), &holding[..]) {
        (Some(index), _) | (None, &[index]) => Ok(index),
        (None, []) => Err(format!("No fact in this scope has those words. It holds:\n{}", lines.concat())),
        (None, several) => {
            let listed: String = several.iter().map(|index| lines[*index].as_str()).collect();
            Err(format!("Several facts have those words. Give more of one:\n{listed}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_leaves_the_users_own_lines_and_encoding_alone() {
        let utf16 =
            |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("memory.md");
        std::fs::write(&path, utf16("# Mine\r\n\r\n* uses tabs\r\n* uses make")).unwrap();
        assert_eq!(Edit::Add("café".into()).save(&path), Ok(None));
        assert_eq!(Edit::Add("Uses make".into()).save(&path), Ok(None));
        assert!(Edit::Remove("uses".into()).save(&path).unwrap_err().starts_with("Several"));
        assert!(Edit::Remove("spaces".into()).save(&path).unwrap_err().starts_with("No fact"));
        let replace = Edit::Replace { old: "TABS".into(), new: "uses spaces".into() };
        assert_eq!(replace.save(&path), Ok(Some("uses tabs".into())));
        assert_eq!(std::fs::read(&path).unwrap(), utf16("# Mine\r\n\r\n- uses spaces\r\n* uses make\r\n- café\r\n"));
    }

    /// The lock is on an open file, so it parts threads as it does processes.
    #[test]
    fn facts_that_are_saved_at_once_are_all_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("memory.md");
        std::thread::scope(|threads| {
            for number in 0..10 {
                threads.spawn(move || Edit::Add(format!("fact {number}")).save(path).unwrap());
                threads.spawn(|| create_if_missing(path).unwrap());
            }
        });
        assert_eq!(std::fs::read_to_string(path).unwrap().lines().count(), 10);
    }

    #[test]
    fn a_full_memory_can_only_shrink() {
        let full = format!("{}- last\n", "- a fact\n".repeat(500));
        assert!(Edit::Add("more".into()).apply(&full).unwrap_err().contains("is full"));
        assert!(Edit::Remove("last".into()).apply(&full).is_ok());
        assert_eq!(within_cap(&full).len(), 444 * 9 - 1);
    }
}
