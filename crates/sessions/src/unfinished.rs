//! Empty files that mark what a session is doing, so that a start and a list need to read no log for it.
//!
//! A log is marked from a message to the end of its turn. A mark that no process stands behind is an interrupted run.

use std::fs::{self, OpenOptions};
use std::path::PathBuf;

use agent_core::text::headline;
use agent_core::{Entry, active_branch};

use crate::Sessions;
use crate::platform::open_private;
use crate::summary::one_line;

const LONGEST_LINE: usize = 200;

#[derive(Clone, Copy)]
pub(crate) enum Mark {
    Unfinished,
    Waiting,
}

/// A turn whose process died.
pub(crate) struct InterruptedRun {
    pub(crate) id: String,
    pub(crate) folder: PathBuf,
    pub(crate) time: u64,
    pub(crate) goal: String,
    pub(crate) last_step: String,
}

impl Sessions {
    /// The sessions whose process died during a turn, and that were neither resumed nor dismissed since.
    /// It reads no log.
    pub fn interrupted(&self) -> Vec<String> {
        self.unfinished().filter(|id| self.log_path(id).is_file() && !self.is_open(id)).collect()
    }

    /// The sessions in the middle of a turn, whether or not their process lives.
    pub(crate) fn unfinished(&self) -> impl Iterator<Item = String> {
        let marks = fs::read_dir(self.marks(Mark::Unfinished)).into_iter().flatten().flatten();
        marks.filter_map(|mark| mark.file_name().into_string().ok())
    }

    /// Whether a process has the session with this whole id open.
    pub fn is_open(&self, id: &str) -> bool {
        crate::log::is_held(&self.log_path(id))
    }

    /// Marks are only hints, so a failure does no harm.
    pub(crate) fn mark(&self, mark: Mark, id: &str, is_set: bool) {
        let path = self.marks(mark).join(id);
        let _ = if is_set {
            open_private(&path, OpenOptions::new().write(true).create(true)).map(drop)
        } else {
            fs::remove_file(path)
        };
    }

    pub(crate) fn is_marked(&self, mark: Mark, id: &str) -> bool {
        self.marks(mark).join(id).exists()
    }

    /// Newest first.
    pub(crate) fn interrupted_runs(&self) -> Vec<InterruptedRun> {
        let mut runs: Vec<_> = self.interrupted().into_iter().filter_map(|id| self.describe(id)).collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.time));
        runs
    }

    fn marks(&self, mark: Mark) -> PathBuf {
        self.logs_folder().join(match mark {
            Mark::Unfinished => "unfinished",
            Mark::Waiting => "waiting",
        })
    }

    fn describe(&self, id: String) -> Option<InterruptedRun> {
        let contents = self.read(&id).ok()?;
        let records = active_branch(contents.records);
        let (time, mut goal, mut has_ended) = (records.last()?.at, String::new(), true);
        let mut last_call: Option<(String, String, &str)> = None;
        for record in records.into_iter().filter(|record| record.worker.is_none()) {
            match (record.entry, &mut last_call) {
                (Entry::Queued(input) | Entry::Input(input), _) if has_ended => {
                    (goal, last_call, has_ended) = (input.text, None, false);
                }
                (Entry::TurnEnded(_), _) => has_ended = true,
                (Entry::Call(call), _) => {
                    last_call = Some((call.id, format!("{} {}", call.label, call.subject), "never ran"));
                }
                (Entry::Decision { call, allowed: true, .. }, Some((id, _, state))) if call == *id => {
                    *state = "outcome unknown";
                }
                (Entry::Result(end), Some((id, _, state))) if end.result.call_id == *id => *state = "ended",
                _ => {}
            }
        }
        let line = |text: &str| one_line(&headline(text, LONGEST_LINE));
        let last_step =
            last_call.map_or("before its first call".into(), |(_, call, state)| format!("{} ({state})", line(&call)));
        Some(InterruptedRun { id, folder: contents.folder.unwrap_or_default(), time, goal: line(&goal), last_step })
    }
}
