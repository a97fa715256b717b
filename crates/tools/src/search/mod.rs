//! Finding files and text, in process, on ripgrep's crates.

pub(crate) mod glob;
pub(crate) mod grep;
mod hits;
pub(crate) mod listing;
mod query;
pub(crate) mod scope;
pub(crate) mod walk;

use agent_core::ToolOutput;
use agent_core::text::count;

/// Collects lines until they would pass a limit.
pub(crate) struct Lines {
    pub(crate) text: String,
    /// A line did not fit.
    is_full: bool,
    taken: usize,
    most_bytes: usize,
}

impl Lines {
    pub(crate) fn new(most_bytes: usize) -> Self {
        Self { text: String::new(), is_full: false, taken: 0, most_bytes }
    }

    /// Takes as many as fit, and says whether all did.
    pub(crate) fn take(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
        for line in lines {
            if self.taken > 0 && self.text.len() + line.as_ref().len() >= self.most_bytes {
                self.is_full = true;
                return false;
            }
            self.text.extend([line.as_ref(), "\n"]);
            self.taken += 1;
        }
        true
    }

    /// A line that is no part of what was found.
    pub(crate) fn remark(&mut self, remark: &str) {
        self.text.extend([remark, "\n"]);
    }

    /// `is_partial` says that there is more to be found than was taken.
    pub(crate) fn into_output(self, summary: String, is_partial: bool) -> ToolOutput {
        let mut output = ToolOutput::new(self.text).summary(summary);
        output.facts.content_lines = Some(0..self.taken);
        output.facts.partial = is_partial;
        output
    }

    pub(crate) fn note(&mut self, note: &str) {
        self.text.extend(["[", note, "]\n"]);
    }

    fn note_withheld(&mut self, files: usize) {
        if files > 0 {
            self.note(&format!("{} withheld by the permission rules.", count(files as u64, "file")));
        }
    }
}
