//! One configured hook.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use agent_core::text::{headline, shell_quote};

use crate::{Action, Condition, Matcher};

/// The moment at which a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HookEvent {
    /// The session has started or resumed, or its history was compacted.
    SessionStart,
    /// A message of the user is about to be sent.
    UserPromptSubmit,
    /// A call is about to be judged.
    PreToolUse,
    /// The gate would ask about a call.
    PermissionRequest,
    /// A call has succeeded.
    PostToolUse,
    /// A call has run and failed.
    PostToolUseFailure,
    /// The user is being waited for.
    Notification,
    /// A worker is about to begin.
    SubagentStart,
    /// A worker has given its answer.
    SubagentStop,
    /// The main agent has given its answer.
    Stop,
    /// The history is about to be compacted.
    PreCompact,
    /// The session is ending.
    SessionEnd,
    /// A command file or a skill that the user typed is about to be sent.
    UserPromptExpansion,
    /// The history was compacted, and a request is about to be made.
    PostCompact,
    /// A turn has failed.
    StopFailure,
}

impl HookEvent {
    /// Every event. Its `Display` form is its name in a settings file.
    pub const ALL: &[Self] = &[
        Self::SessionStart,
        Self::UserPromptSubmit,
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::Notification,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::Stop,
        Self::PreCompact,
        Self::SessionEnd,
        Self::UserPromptExpansion,
        Self::PostCompact,
        Self::StopFailure,
    ];

    pub(crate) fn has_matcher(self) -> bool {
        !matches!(self, Self::UserPromptSubmit | Self::Stop | Self::StopFailure)
    }

    /// Whether a hook can object. Elsewhere its objection is only shown to the user.
    pub(crate) fn can_block(self) -> bool {
        !matches!(
            self,
            Self::SessionStart
                | Self::Notification
                | Self::SubagentStart
                | Self::PreCompact
                | Self::SessionEnd
                | Self::PostCompact
                | Self::StopFailure
        )
    }

    /// Whether output that is not JSON goes to the model.
    pub(crate) fn takes_plain_text(self) -> bool {
        matches!(self, Self::SessionStart | Self::UserPromptSubmit | Self::UserPromptExpansion)
    }

    fn default_timeout(self) -> Duration {
        Duration::from_secs(match self {
            Self::SessionEnd => 5,
            Self::UserPromptSubmit => 30,
            _ => 600,
        })
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// A command that runs at an event.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hook {
    /// When it runs.
    pub event: HookEvent,
    /// For which tools, worker types or causes.
    pub matcher: Matcher,
    /// For which calls. With one, the hook runs at no event that has no call.
    pub condition: Option<Condition>,
    /// A shell command; with `arguments`, a program.
    pub command: String,
    /// The program's arguments. With these no shell is involved.
    pub arguments: Option<Vec<String>>,
    /// It is ended after this long.
    pub timeout: Duration,
    /// Nothing waits for it, so it decides nothing.
    pub background: bool,
    /// Shown while it runs.
    pub status: Option<String>,
    /// The file that it comes from.
    pub source: String,
    /// What it does, if that is not to run a command.
    pub action: Action,
    /// If it crashes, times out or cannot be understood, it blocks.
    pub blocks_on_failure: bool,
    /// It is removed after its first run.
    pub once: bool,
    /// It runs only in workers of this type.
    pub worker: Option<String>,
    /// Variables for its command. They are filled in for `${NAME}` in its `arguments` too.
    pub variables: Vec<(String, String)>,
    /// The root of the project that it belongs to, if that is not the session's.
    pub project: Option<PathBuf>,
    /// It was written for the .NET cxagent: `tool_name` is cxagent's own, and it runs in the project's root.
    pub is_native: bool,
}

impl Hook {
    /// A shell command that runs at every such event, with the event's usual timeout.
    pub fn new(event: HookEvent, command: impl Into<String>) -> Self {
        Self {
            event,
            matcher: Matcher::default(),
            condition: None,
            command: command.into(),
            arguments: None,
            timeout: event.default_timeout(),
            background: false,
            status: None,
            source: String::new(),
            action: Action::Command,
            blocks_on_failure: false,
            once: false,
            worker: None,
            variables: Vec::new(),
            project: None,
            is_native: false,
        }
    }

    pub(crate) fn command_line(&self) -> String {
        let arguments = self.arguments.iter().flatten();
        arguments.fold(self.command.clone(), |line, argument| format!("{line} {}", shell_quote(argument)))
    }
}

impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} hook `{}`", self.event, headline(&self.command_line(), 80))
    }
}
