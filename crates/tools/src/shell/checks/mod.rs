//! The real status of each test, type check and lint that a command line runs.
//!
//! A line's exit code is that of its last command, so `pytest | tail` hides a failure and `pytest; false` a pass.
//! [`plan`] therefore has the shell mark where each check begins and ends, and [`watcher`] takes those marks out of
//! the output again. Marks in the output need no file, so they work in any sandbox.

mod context;
#[cfg(test)]
mod fuzz;
pub(super) mod plan;
pub(super) mod report;
pub(super) mod watcher;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use agent_core::{Authority, Session, lock};

use crate::support::CallKey;
use crate::verify::runners::TestResults;

/// If nobody takes them, older runs are forgotten.
const MOST_WAITING: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CheckKind {
    Test,
    TypeCheck,
    Lint,
    /// The whole of the project's check.
    Configured,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CheckStatus {
    Exited(i32),
    /// Its program, module or script is missing, or it was called wrongly.
    CouldNotStart,
    /// It was stopped, timed out, or lost its reader, as to `| head`.
    Interrupted,
}

/// One run of one check.
#[derive(Clone, Debug)]
pub(crate) struct CheckRun {
    pub(crate) kind: CheckKind,
    /// As written, without redirects and pipes.
    pub(crate) command: String,
    /// Without wrappers, such as `pytest` or `cargo test`.
    pub(crate) program: String,
    pub(crate) arguments: Vec<String>,
    /// Where it really ran.
    pub(crate) folder: PathBuf,
    /// A line that runs it again from `agent_folder`, with the `cd`, variables and builds that came before it.
    pub(crate) repeat: Option<String>,
    pub(crate) agent_folder: PathBuf,
    pub(crate) authority: Authority,
    pub(crate) confined: bool,
    pub(crate) call: CallKey,
    pub(crate) status: CheckStatus,
    /// From its whole output, even if the line shows only a part.
    pub(crate) results: Option<TestResults>,
    pub(crate) started: SystemTime,
    pub(crate) ended: SystemTime,
    /// Another command of the line may have changed a file after it began.
    pub(crate) may_write_after: bool,
    /// It ended in a job, so other calls may have run meanwhile.
    pub(crate) in_background: bool,
    /// How many bytes of the line's output it wrote itself.
    pub(super) printed: u64,
    /// The line's exit code is its own.
    pub(super) is_whole_line: bool,
}

impl CheckRun {
    pub(crate) fn passed(&self) -> bool {
        self.status == CheckStatus::Exited(0)
            && self.results.as_ref().is_none_or(|results| !results.ran_none() && !results.has_failures())
    }
}

/// The checks that a session's commands have run.
#[derive(Default)]
pub(crate) struct CheckRuns {
    waiting: Mutex<VecDeque<CheckRun>>,
    configured: Mutex<Option<String>>,
    useful: Mutex<UsefulChecks>,
}

/// What has worked in the session's folder, as lines that run it again.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct UsefulChecks {
    /// The test command that ran the most tests, and how many.
    pub(crate) tests: Option<(String, u64)>,
    /// The last lint and the last type check that passed.
    pub(crate) lint: Option<String>,
    pub(crate) type_check: Option<String>,
}

impl CheckRuns {
    pub(crate) fn of(session: &Session) -> Arc<Self> {
        session.agent().local()
    }

    /// Those that have ended since the last call, oldest first.
    pub(crate) fn take(&self) -> Vec<CheckRun> {
        lock(&self.waiting).drain(..).collect()
    }

    /// Names the project's check, which is then watched whatever program it starts.
    pub(crate) fn set_configured(&self, check: Option<&str>) {
        *lock(&self.configured) = check.map(str::trim).filter(|check| !check.is_empty()).map(str::to_owned);
    }

    pub(super) fn configured(&self) -> Option<String> {
        lock(&self.configured).clone()
    }

    pub(crate) fn useful(&self) -> UsefulChecks {
        lock(&self.useful).clone()
    }

    pub(super) fn add(&self, run: CheckRun, session_folder: &std::path::Path) {
        if let (Some(line), CheckStatus::Exited(_)) = (&run.repeat, run.status)
            && run.agent_folder == session_folder
        {
            let mut useful = lock(&self.useful);
            let tests = run.results.as_ref().map_or(0, |it| it.passed.saturating_add(it.failed).max(it.suites_passed));
            let is_widest = useful.tests.as_ref().is_none_or(|(_, most)| tests >= *most);
            match run.kind {
                CheckKind::Test if is_widest && (tests > 0 || run.passed()) => {
                    useful.tests = Some((line.clone(), tests))
                }
                CheckKind::Lint if run.passed() => useful.lint = Some(line.clone()),
                CheckKind::TypeCheck if run.passed() => useful.type_check = Some(line.clone()),
                _ => {}
            }
        }
        let mut waiting = lock(&self.waiting);
        if waiting.len() == MOST_WAITING {
            waiting.pop_front();
        }
        waiting.push_back(run);
    }
}
