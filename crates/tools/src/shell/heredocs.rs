//! A file that is written from a heredoc gets the same look for a model's slips as one that a file tool writes.

use std::path::PathBuf;

use agent_core::{Agent, ToolError};
use cxagent_permissions::shell::{Output, SimpleCommand, parse};

use crate::files::{LARGEST_FILE, mangled};
use crate::support::shown;

pub(super) fn check(line: &str, agent: &Agent) -> Result<(), ToolError> {
    if !line.contains("<<") {
        return Ok(());
    }
    let mut folder = agent.folder();
    for command in parse(line).unwrap_or_default() {
        if let [program, to] = &command.words[..]
            && program == "cd"
        {
            folder.push(to);
        }
        let Some((content, target)) = command.input.as_ref().zip(overwritten(&command)) else { continue };
        let path = folder.join(target);
        let before = cxagent_os::read_text_capped(&path, LARGEST_FILE).unwrap_or_default();
        if let Some(fault) = mangled::fault(&before, content) {
            let name = shown(agent, &path);
            return Err(format!(
                "Nothing was run. In the heredoc for {name}, {fault} If the file really needs this text, use \
                 write_file with verbatim: true."
            )
            .into());
        }
    }
    Ok(())
}

/// The file that gets the command's input as its whole content.
fn overwritten(command: &SimpleCommand) -> Option<PathBuf> {
    match (&command.words[..], &command.outputs.stdout) {
        ([program], Output::File(word)) if program == "cat" => shell_words::split(word).ok()?.pop().map(Into::into),
        ([program, file], _) if program == "tee" => Some(file.into()),
        _ => None,
    }
}
