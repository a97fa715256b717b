//! What a command's text and output suggest.

use std::collections::HashSet;
use std::sync::Mutex;

use agent_core::lock;
use cxagent_permissions::shell::{SimpleCommand, parse};

/// After a `cd` or an `export`, these only confirm it.
const CONFIRMING: &[&str] = &["echo", "printf", "pwd", "ls", "which", "type", "printenv", "env", "true", "exit"];
const WANTS_TERMINAL: [&str; 12] = [
    "not a terminal",
    "not a tty",
    "no tty",
    "failed tty",
    "/dev/tty",
    "terminal is required",
    "requires a terminal",
    "not to a terminal",
    "not from a terminal",
    "error opening terminal",
    "terminal prompts disabled",
    "inappropriate ioctl for device",
];

/// A command that sleeps is waiting for something, so repeating it is not a loop.
pub(super) fn sleeps(command: &str) -> bool {
    let commands = command.split([';', '&', '|', '\n', '(']);
    commands
        .filter_map(|command| command.split_whitespace().find(|word| !["do", "then", "{"].contains(word)))
        .any(|program| program == "sleep")
}

/// Advice, if the output of a failed command shows that it wanted a terminal.
pub(super) fn terminal(output: &str, is_attended: bool) -> Option<String> {
    let output = output.to_lowercase();
    let advice = "The command had no terminal. Use the program's non-interactive options, or run it with tty set to true \
         and type with task_input. For a program that must outlive this session, use tmux. ";
    let for_the_user = if is_attended {
        "If it needs a person, as a password does, suggest that the user runs it with /shell COMMAND."
    } else {
        "Leave passwords to the user."
    };
    WANTS_TERMINAL.iter().any(|sign| output.contains(sign)).then(|| [advice, for_the_user].concat())
}

/// The notes on what does not carry over that one agent has had.
#[derive(Default)]
pub(super) struct CarryOver(Mutex<HashSet<&'static str>>);

impl CarryOver {
    /// Given each time that a line ends with such a change, since it then had no use. Variables also get it the first
    /// time that they are used, as the tool's description speaks only of `cd`.
    pub(super) fn note(&self, line: &str) -> Option<&'static str> {
        const FOLDER: &str = "The cd does not carry over: each command starts in the working folder. Use workdir, or cd in each command.";
        const VARIABLES: &str =
            "Variables do not carry over: each command gets a new shell. Use env, or set them in each command.";
        const SOURCE: &str =
            "What the sourced file set does not carry over: each command gets a new shell. Source it in each command.";
        let note_for = |command: &SimpleCommand| match command.words.first().map(String::as_str) {
            _ if command.depth > 0 => None,
            Some("cd" | "pushd") => Some(FOLDER),
            Some("export" | "unset") => Some(VARIABLES),
            Some("source" | ".") => Some(SOURCE),
            _ => None,
        };
        let commands = parse(line).ok()?;
        let confirms =
            |command: &SimpleCommand| command.words.first().is_some_and(|it| CONFIRMING.contains(&it.as_str()));
        let unused = commands.iter().rfind(|command| !confirms(command)).and_then(note_for);
        let mut told = lock(&self.0);
        let note =
            unused.or_else(|| commands.iter().filter_map(note_for).find(|it| *it != FOLDER && !told.contains(it)))?;
        told.insert(note);
        Some(note)
    }
}
