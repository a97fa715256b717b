//! Taking back one hunk of a change. That is recorded as a small turn of its own, so it can be undone in turn.

use agent_core::Note;
use cxagent_client::diff::{Hunk, hunks};
use cxagent_os::Text;

use super::describe::{file_diff, name};
use super::journal::{Change, Entry};
use super::recorder::Recorder;
use super::version::Version;

const LARGEST_FILE: u64 = 8 << 20;

impl Recorder {
    /// A turn's change, without the hunks that the user has taken back since.
    pub(super) fn what_is_left(&self, turn: usize, file: usize) -> Change {
        let turns = &self.journal.turns;
        let mut change = turns[turn].changes[file].clone();
        let later = turns[turn + 1..].iter().filter(|later| later.undoes_hunk && !turns[turn].undoes_hunk);
        for undoing in later.flat_map(|later| &later.changes) {
            if !undoing.undone && undoing.path == change.path && undoing.before == change.after {
                change.after = undoing.after.clone();
            }
        }
        change
    }

    /// Whether taking back a hunk is the same as undoing the whole change.
    pub(super) fn is_one_hunk(&self, turn: usize, file: usize) -> bool {
        let change = &self.journal.turns[turn].changes[file];
        let is_an_edit = matches!((&change.before, &change.after), (Version::File { .. }, Version::File { .. }));
        let is_latest = self
            .store
            .capture(&self.journal.turns[turn].base(&self.folder).join(&change.path.0))
            .is_ok_and(|now| now == change.after);
        !is_an_edit || (is_latest && hunks(&file_diff(&self.store, change)).count() < 2)
    }

    /// `index` counts the hunks of [`what_is_left`](Self::what_is_left). Gives the note for the model.
    pub(super) fn undo_hunk(&mut self, turn: usize, file: usize, index: usize) -> Result<Note, String> {
        let change = self.what_is_left(turn, file);
        let name = name(&change);
        let refusal = |why: &str| format!("This hunk of {name} was not undone: {why}.");
        let diff = file_diff(&self.store, &change);
        let hunk = hunks(&diff).nth(index).ok_or_else(|| refusal("it is no longer in the diff"))?;
        let path = self.journal.turns[turn].base(&self.folder).join(&change.path.0);
        if cxagent_os::real_path(&path).ok().as_ref() != Some(&path) {
            return Err(refusal("its path now leads elsewhere"));
        }
        let bytes = cxagent_os::read_capped(&path, LARGEST_FILE).map_err(|error| refusal(&error.to_string()))?;
        let old = change.before.hash().and_then(|hash| self.store.content(hash).ok()).unwrap_or_default();
        let decode = |bytes: &[u8]| Text::decode(bytes).filter(|text| !text.encoding.has_stray_bytes());
        let text =
            decode(&old).and(decode(&bytes)).ok_or_else(|| refusal("it is not plain text. Undo the whole file"))?;
        let content = reversed(&text.content, &hunk).ok_or_else(|| refusal("those lines have changed again since"))?;
        let bytes = text.encoding.encode(&content).map_err(|error| refusal(&error.to_string()))?;

        let line = hunk.first_change().unwrap_or(1);
        self.begin(format!("Undo the hunk at {name}:{line}"));
        self.record(Entry::UndoesHunk);
        let paths = self.before_write(&path);
        let written = cxagent_os::write_user_file(&path, &bytes);
        self.after_write(&paths);
        self.close(None);
        written.map_err(|error| refusal(&error.to_string()))?;
        Ok(Note::new(format!(
            "The user undid your change to {name} at line {line}. Read the file again before you edit it."
        )))
    }
}

/// `content` with the hunk's old lines in place of its new ones. They may have moved, if they are there only once.
fn reversed(content: &str, hunk: &Hunk<'_>) -> Option<String> {
    let new = hunk.new_text();
    let line_starts = [0].into_iter().chain(content.match_indices('\n').map(|(at, _)| at + 1));
    let fits =
        |at: &usize| content[*at..].starts_with(&new) && (new.ends_with('\n') || content.len() == at + new.len());
    let in_place = line_starts.clone().nth((hunk.new_start as usize).saturating_sub(1)).filter(fits);
    let mut elsewhere = line_starts.filter(fits);
    let at = in_place.or_else(|| elsewhere.next().filter(|_| elsewhere.next().is_none()))?;
    Some([&content[..at], &hunk.old_text().unwrap_or_default(), &content[at + new.len()..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_is_reversed_where_it_is_and_never_by_a_guess() {
        let hunk = hunks("@@ -2,2 +2,2 @@\n b\r\n-old\r\n+new\r\n").next().unwrap();
        for (content, expected) in [
            ("a\nb\r\nnew\r\nb\r\nnew\r\n", Some("a\nb\r\nold\r\nb\r\nnew\r\n")),
            ("x\ny\nb\r\nnew\r\n", Some("x\ny\nb\r\nold\r\n")),
            ("b\r\nnew\r\nb\r\nnew\r\n", None),
            ("a\nb\r\nmine\r\n", None),
        ] {
            assert_eq!(reversed(content, &hunk).as_deref(), expected, "{content:?}");
        }
    }
}
