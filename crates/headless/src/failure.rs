//! Exit codes, and errors on their way to one.

use crate::output;

/// The exit code of a run that failed.
pub const FAILED: u8 = 1;
/// The exit code for a wrong flag or config.
pub const USAGE: u8 = 2;
/// The exit code of a run that stopped at a limit.
pub const AT_LIMIT: u8 = 3;
/// The exit code of a run whose check failed, or that lacks the proof that was required.
pub const CHECK_FAILED: u8 = 4;

/// Why a command could not do its job.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// The exit code for the process.
    pub code: u8,
    /// The cause and the way out.
    pub message: String,
}

impl Failure {
    /// A failure with this exit code.
    pub fn new(code: u8, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// A wrong flag or config.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(USAGE, message)
    }

    /// Prints it and gives its exit code.
    pub fn report(self) -> u8 {
        output::remark(&format!("cxagent: {}", self.message));
        self.code
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self { code: FAILED, message: error.to_string() }
    }
}

impl From<cxagent_runtime::Error> for Failure {
    fn from(error: cxagent_runtime::Error) -> Self {
        match error {
            cxagent_runtime::Error::Io(error) => error.into(),
            error => Self::usage(error.to_string()),
        }
    }
}

impl From<cxagent_sessions::Error> for Failure {
    fn from(error: cxagent_sessions::Error) -> Self {
        Self::usage(error.to_string())
    }
}
