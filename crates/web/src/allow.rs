//! `web.allow`: which commands a browser or a script may give a session.

use std::path::{Component, Path};

use agent_core::{Answer, Command, Effect, Field, Mode, Permission, Prompt, TerminalAction, slash_alias};
use cxagent_client::SessionState;
use cxagent_runtime::Folders;
use cxagent_runtime::web_server::Allow;

use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Right {
    Plugins,
    OpenAnywhere,
    Shell,
    Config,
}

impl Right {
    /// `what` begins the sentence that refuses it.
    pub(crate) fn require(self, allow: Allow, what: &str) -> Result<(), Refusal> {
        let (is_allowed, key) = match self {
            Self::Plugins => (allow.plugins, "plugins"),
            Self::OpenAnywhere => (allow.open_anywhere, "openAnywhere"),
            Self::Shell => (allow.shell, "shell"),
            Self::Config => (allow.config, "config"),
        };
        let way_out = format!("To allow it, set web.allow.{key} to true in config.json and restart the server.");
        if is_allowed { Ok(()) } else { Err(Refusal::forbidden(format!("{what} is off for the web app. {way_out}"))) }
    }
}

pub(crate) fn check(command: &Command, session: &SessionState, allow: Allow, folders: &Folders) -> Result<(), Refusal> {
    match command {
        Command::Slash(line) => check_slash(line, session, allow),
        Command::RunSlash(request) => check_slash(&request.line, session, allow),
        Command::Terminal(request) => match request.action {
            TerminalAction::Watch | TerminalAction::Unwatch | TerminalAction::HandBack => Ok(()),
            _ => Right::Shell.require(allow, "Typing into a job"),
        },
        Command::SetMode(Mode::Bypass) if !session.status.modes.contains(&Mode::Bypass) => {
            Err(Refusal::forbidden("The bypass mode needs a flag: start cxagent with --dangerously-skip-permissions."))
        }
        Command::Answer { id, answer } => {
            let question = session.questions.iter().find(|question| question.id == *id);
            let question = question.ok_or_else(|| Refusal::conflict(format!("Question {id} is not open.")))?;
            check_answer(&question.prompt, answer, allow, folders)
        }
        _ => Ok(()),
    }
}

fn check_slash(line: &str, session: &SessionState, allow: Allow) -> Result<(), Refusal> {
    let (name, arguments) = first_word(line);
    let meant = match slash_alias(name).filter(|_| !session.has_command(name)) {
        Some(alias) => format!("{alias} {arguments}"),
        None => line.into(),
    };
    let (meant, arguments) = first_word(&meant);
    let what = if meant.eq_ignore_ascii_case("run") { "Running a command yourself".into() } else { format!("/{name}") };
    needed(&meant.to_ascii_lowercase(), arguments).map_or(Ok(()), |right| right.require(allow, &what))
}

/// As the session reads a line.
fn first_word(line: &str) -> (&str, &str) {
    let line = line.trim();
    line.split_once(char::is_whitespace).map_or((line, ""), |(name, rest)| (name, rest.trim()))
}

fn needed(name: &str, arguments: &str) -> Option<Right> {
    let leaves_the_folder = |word: &str| {
        let path = Path::new(word.trim_matches(['"', '\'', '@']));
        path.starts_with("~") || path.components().any(|part| matches!(part, Component::RootDir | Component::ParentDir))
    };
    match name {
        "run" => Some(Right::Shell),
        "verify" if arguments.is_empty() => None,
        "verify" if ["off", "default"].contains(&arguments) => Some(Right::Config),
        "verify" => Some(Right::Shell),
        "permissions" if first_word(arguments).0 == "explain" => None,
        "settings" | "setup" | "login" | "agents" | "permissions" | "sandbox" | "web" => Some(Right::Config),
        "plugins" => Some(Right::Plugins),
        "add-dir" => Some(Right::OpenAnywhere),
        "export" if arguments.split_whitespace().any(leaves_the_folder) => Some(Right::OpenAnywhere),
        _ => None,
    }
}

fn check_answer(prompt: &Prompt, answer: &Answer, allow: Allow, folders: &Folders) -> Result<(), Refusal> {
    match (prompt, answer) {
        (Prompt::Permission(asked), Answer::Once | Answer::Always(_)) => check_approval(asked, allow, folders),
        (Prompt::Plan { modes, .. }, Answer::Plan { approved: Some(mode), .. })
            if !modes.contains(mode) && *mode != Mode::AlwaysAsk =>
        {
            Err(Refusal::forbidden(format!("The plan does not offer the {mode} mode. Choose one of its modes.")))
        }
        (Prompt::Form(form), Answer::Form(values)) => {
            let is_own = |field: &Field, text: &str| field.options.iter().all(|option| option.label != text);
            let mut answers = form.fields.iter().zip(values.iter().map(|value| value.concat()));
            let names_command = answers.any(|(field, text)| field.expects.is_command && is_own(field, &text));
            if names_command { Right::Shell.require(allow, "Naming a command yourself") } else { Ok(()) }
        }
        _ => Ok(()),
    }
}

/// The model could be asked to make the change that the browser may not.
fn check_approval(asked: &Permission, allow: Allow, folders: &Folders) -> Result<(), Refusal> {
    let real = |path: &Path| cxagent_os::real_path(path).unwrap_or_else(|_| path.into());
    for effect in &asked.effects {
        let Effect::Write(path) = effect else { continue };
        if real(path) == real(&folders.config_file()) {
            return Err(Refusal::forbidden(
                "config.json says what the web app may do, so only a terminal can approve this.",
            ));
        }
        // With one folder for config and data, private copies are in it too.
        if real(path).starts_with(real(&folders.config))
            && !real(path).starts_with(real(&folders.data.join("worktrees")))
        {
            Right::Config.require(allow, "Changing cxagent's config")?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_command_gets_past_its_key() {
        let refusal = |line| check_slash(line, &SessionState::default(), Allow::default()).err().map(|it| it.text);
        for (key, lines) in [
            ("shell", &["run ls", " RUN\tls", "run\u{a0}ls", "verify touch x"][..]),
            (
                "config",
                &["settings", "Config theme dark", "trust", "mode", "permissions trust", "verify off", "web stop"],
            ),
            ("openAnywhere", &["add-dir ..", "export json ../x", "export ~/x", "export \"/tmp/x\""]),
        ] {
            for line in lines {
                assert!(refusal(line).is_some_and(|text| text.contains(&format!("web.allow.{key} "))), "{line}");
            }
        }
        for line in ["verify", "plugins", "permissions explain ls", "export notes.md", "stats", "runner"] {
            assert_eq!(refusal(line), None, "{line}");
        }
    }
}
