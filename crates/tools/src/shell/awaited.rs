//! `wait_for`: a pattern that a job's output is searched for as it comes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use agent_core::text::headline;
use agent_core::{ToolError, lock};
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::plain_text::plain_text;
use crate::support::text;

/// Of a longer line that has not ended, only the end is searched again.
const LONGEST_LINE: usize = 4 << 10;

pub(super) struct Awaited {
    pattern: Regex,
    /// The last line, which may be a prompt that never ends.
    line: Mutex<Vec<u8>>,
    is_found: AtomicBool,
}

impl Awaited {
    pub(super) fn from_arguments(arguments: &Value) -> Result<Option<Arc<Self>>, ToolError> {
        let Some(pattern) = Some(text(arguments, "wait_for")).filter(|pattern| !pattern.is_empty()) else {
            return Ok(None);
        };
        let pattern = RegexBuilder::new(pattern).multi_line(true).build().map_err(|error| {
            format!("`wait_for` must be a regular expression. Put \\ before ( [ . and the like to mean them.\n{error}")
        })?;
        Ok(Some(Arc::new(Self { pattern, line: Mutex::default(), is_found: AtomicBool::new(false) })))
    }

    pub(super) fn search(&self, bytes: &[u8]) {
        if self.is_found() || bytes.is_empty() {
            return;
        }
        let mut line = lock(&self.line);
        line.extend_from_slice(bytes);
        self.is_found.store(self.pattern.is_match(&plain_text(&line)), Ordering::Relaxed);
        let start = memchr::memrchr(b'\n', &line).map_or(0, |at| at + 1).max(line.len().saturating_sub(LONGEST_LINE));
        line.drain(..start);
    }

    pub(super) fn is_found(&self) -> bool {
        self.is_found.load(Ordering::Relaxed)
    }

    /// A line for the model, if the wait was in vain.
    pub(super) fn disappointment(&self) -> Option<String> {
        (!self.is_found()).then(|| format!("No output has matched `{}`.", headline(self.pattern.as_str(), 80)))
    }
}
