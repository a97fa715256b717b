//! Starting a shell. Without a terminal, it can never wait for a person.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};

use agent_core::{CallContext, ToolError};
use cxagent_os::Confinement;
use tokio::net::unix::pipe::Receiver;

use super::awaited::Awaited;
use super::checks::plan::Plan;
use super::checks::watcher::{Origin, Watcher};
use super::running::{Running, Source, Started};
use super::spill::Spills;
use super::terminal::{self, Terminal};
use super::transcript::Transcript;
use crate::Options;
use crate::secrets::Vault;
use crate::support::{body_limit, call_key};

const NON_INTERACTIVE: [(&str, &str); 13] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    // Accepts the message that git proposes, as `rebase --continue` needs.
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONUNBUFFERED", "1"),
    ("CXAGENT", "1"),
];

/// With a terminal, programs may ask questions. Pagers and editors stay off, since they only cost steps.
const ON_A_TERMINAL: [(&str, &str); 3] =
    [("TERM", "xterm-256color"), ("GIT_TERMINAL_PROMPT", "1"), ("DEBIAN_FRONTEND", "readline")];

static BASH: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| cxagent_os::find_program("bash").or_else(|| cxagent_os::find_program("/bin/bash")));

/// The shell, and the flags that come before a script.
fn shell() -> (&'static Path, &'static [&'static str]) {
    match &*BASH {
        // Over SSH, bash would read ~/.bashrc even for -c.
        Some(bash) => (bash, &["--norc", "-c", "--"]),
        None => (Path::new("/bin/sh"), &["-c", "--"]),
    }
}

/// What to start, and how.
pub(super) struct Launch<'a> {
    pub(super) script: &'a str,
    pub(super) has_terminal: bool,
    pub(super) awaited: Option<&'a Arc<Awaited>>,
    pub(super) confinement: Option<Arc<dyn Confinement>>,
    /// The line that counts as the project's check.
    pub(super) configured: Option<String>,
}

/// Starts the script, and gives it with what the model must be told about the start.
pub(super) fn launch(
    options: &Options,
    Launch { script, has_terminal, awaited, confinement, configured }: Launch<'_>,
    call: &CallContext,
) -> Result<(Arc<Running>, Vec<String>), ToolError> {
    let (folder, note) = working_folder(call.agent().folder(), &options.scratch_folder).map_err(not_started)?;
    // What is typed can decide how a test ends, so a run on a terminal is no evidence.
    let plan = Plan::new(script, configured.as_deref(), BASH.is_some()).filter(|_| !has_terminal);
    let marked = plan.as_ref().and_then(Plan::marked_line);

    let (shell, flags) = shell();
    let arguments = [flags, &[marked.unwrap_or(script)][..]].concat();
    let secrets = Vault::granted(call, script);
    let cleared = call.clearance().into_iter().flat_map(|clearance| &clearance.env);
    let cleared = cleared.chain(&secrets).map(|(name, value)| (&**name, &**value));
    let variables =
        NON_INTERACTIVE.into_iter().chain(ON_A_TERMINAL.into_iter().filter(|_| has_terminal)).chain(cleared);
    let variables = variables.map(|(name, value)| (name.as_ref(), value.as_ref()));
    let in_copy = crate::copies::variables(call.agent());
    let variables = in_copy.iter().map(|(name, value)| (&**name, &**value)).chain(variables);
    let from_settings = super::variables::of(call.session());
    let variables = from_settings.iter().map(|(name, value)| (name.as_ref(), value.as_ref())).chain(variables);
    let variables: Vec<_> = variables.chain([(OsStr::new("PWD"), folder.as_os_str())]).collect();
    let command = || -> Result<Command, ToolError> {
        let mut command = Command::new(shell);
        command.arg0(shell.file_name().unwrap_or_default()).args(&arguments);
        command.envs(variables.iter().copied()).current_dir(&folder);
        if let Some(confinement) = &confinement {
            let refuse = |error| format!("The command was not run, because the sandbox could not be set up: {error}");
            confinement.confine(&mut command, &folder).map_err(refuse)?;
        }
        Ok(command)
    };

    let (copies, copy_writer) = marked.map(|_| pipe()).transpose().map_err(not_started)?.unzip();
    let (child, output) = if has_terminal {
        let (columns, rows) = terminal::SIZE;
        let (child, pty) = options.spawner.spawn_on_pty(command()?, columns, rows).map_err(not_started)?;
        (child, Source::Terminal(Arc::new(Terminal::new(pty))))
    } else {
        // One pipe for both streams keeps their order.
        let (output, writer) = pipe().map_err(not_started)?;
        let child = if confinement.is_none() && copy_writer.is_none() {
            options.spawner.spawn_plain(shell, &arguments, &variables, &folder, writer.into())
        } else {
            let mut command = command()?;
            command.stdin(copy_writer.map_or(Stdio::null(), Stdio::from));
            command.stdout(writer.try_clone().map_err(not_started)?).stderr(writer);
            options.spawner.spawn(command)
        };
        (child.map_err(not_started)?, Source::Output(output))
    };

    let origin = Origin { folder, authority: call.authority(), confined: confinement.is_some(), call: call_key(call) };
    let watcher = plan.map(|plan| Watcher::new(plan, origin));
    let spill = Spills::of(call.session()).next(&options.scratch_folder);
    let mut transcript = Transcript::new(spill, body_limit(call.agent()));
    awaited.into_iter().for_each(|awaited| transcript.search_for(awaited, false));
    let started = Started { child, output, copies, watcher, transcript, confinement };
    Ok((Running::watch(started, call.session()), Vec::from_iter(note)))
}

fn pipe() -> io::Result<(Receiver, io::PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    Ok((Receiver::from_owned_fd(reader.into())?, writer))
}

/// When the folder is gone, an empty one stands in. A parent would not do: the command was judged for this folder.
fn working_folder(folder: PathBuf, scratch: &Path) -> io::Result<(PathBuf, Option<String>)> {
    if folder.is_dir() {
        return Ok((folder, None));
    }
    let stand_in = scratch.join("stand-in").join("folder");
    cxagent_os::create_private_dir(&stand_in)?;
    let note =
        format!("The working folder {} no longer exists, so this ran in {}.", folder.display(), stand_in.display());
    Ok((stand_in, Some(note)))
}

fn not_started(error: io::Error) -> ToolError {
    match error.kind() {
        io::ErrorKind::ArgumentListTooLong => {
            "The command is too long. Put it in a file with write_file, and run that.".into()
        }
        _ => format!("The command could not be started: {error}").into(),
    }
}
