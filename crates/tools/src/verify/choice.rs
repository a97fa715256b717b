//! Choosing a project's check: `/verify`, the offer of a detected one, and the file that keeps the choice.

use std::io::ErrorKind;
use std::sync::atomic::Ordering;

use agent_core::text::headline;
use agent_core::{
    Agent, Field, FieldKind, Form, Level, Note, Session, SlashCommand, SlashError, SlashSpec, View, async_trait,
};
use serde_json::{Value, json};

use super::detect::{Detected, detect};
use super::{CheckSource, Verifier, run_check};
use crate::shell::checks::{CheckRuns, UsefulChecks};

const VERSION: u64 = 1;
/// Beside the file of the choice.
const RAN_FILE: &str = "checks-that-ran.json";
const NOT_NOW: &str = "Not now";
const NEVER: &str = "Never in this project";

impl Verifier {
    pub(super) fn load_choice(&self, session: &Session) {
        let path = &self.0.choice_file;
        let problem = match cxagent_os::read_settings_text(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return,
            Err(error) => error.to_string(),
            Ok(text) => {
                let saved: Value = serde_json::from_str(&text).unwrap_or_default();
                match saved["command"].as_str().filter(|_| saved["version"] == VERSION) {
                    Some(command) => return self.name_check(CheckSource::Chosen, Some(command)),
                    None => format!("{} is damaged, or is from a newer cxagent", path.display()),
                }
            }
        };
        session.passing_notice(Level::Warning, format!("{problem}. Name the check again with /verify COMMAND."));
    }

    /// `None` goes back to what the configs name.
    fn choose(&self, session: &Session, command: Option<&str>) {
        self.name_check(CheckSource::ThisRun, None);
        self.name_check(CheckSource::Chosen, command);
        let path = &self.0.choice_file;
        let saved = match command {
            Some(command) => cxagent_os::write_private(
                path,
                format!("{:#}\n", json!({"version": VERSION, "command": command})).as_bytes(),
            ),
            None if path.exists() => std::fs::remove_file(path),
            None => Ok(()),
        };
        if let Err(error) = saved {
            let text =
                format!("This holds for this session only, since {} could not be saved: {error}", path.display());
            session.passing_notice(Level::Warning, text);
        }
    }

    /// Keeps what has run well in this session, for the offer in a later one.
    pub(super) fn remember_what_ran(&self, session: &Session) {
        if CheckRuns::of(session).useful() == UsefulChecks::default() || self.check().is_some() {
            return;
        }
        let (saved, known) = self.what_ran(session);
        if known != saved {
            let UsefulChecks { tests, lint, type_check } = known;
            let (tests, count) = tests.unzip();
            let file =
                json!({"version": VERSION, "tests": tests, "count": count, "lint": lint, "typeCheck": type_check});
            // Without it the offer only falls back on detection.
            let _ = cxagent_os::write_private(
                &self.0.choice_file.with_file_name(RAN_FILE),
                format!("{file:#}\n").as_bytes(),
            );
        }
    }

    /// In earlier sessions, and with this one's too.
    fn what_ran(&self, session: &Session) -> (UsefulChecks, UsefulChecks) {
        let text = cxagent_os::read_settings_text(&self.0.choice_file.with_file_name(RAN_FILE)).unwrap_or_default();
        let saved = read_what_ran(&text);
        let mut known = CheckRuns::of(session).useful();
        known.tests = saved.tests.iter().cloned().chain(known.tests).max_by_key(|(_, count)| *count);
        known.lint = known.lint.or(saved.lint.clone());
        known.type_check = known.type_check.or(saved.type_check.clone());
        (saved, known)
    }

    pub(super) async fn offer_once(&self, agent: &Agent) {
        if agent.session().is_attended() && !self.0.has_offered.load(Ordering::Relaxed) {
            self.offer(agent).await;
        }
    }

    /// The check's command. With none set, the user is offered one first.
    pub async fn require_check(&self, session: &Session) -> Option<String> {
        if self.active_check().is_none() {
            self.offer(&session.agent()).await;
        }
        self.active_check()
    }

    /// Asks, if there is anything to propose.
    async fn offer(&self, agent: &Agent) {
        let session = agent.session();
        let proposals = proposals(self.what_ran(session).1, detect(&agent.folder()).unwrap_or_default());
        if proposals.is_empty() {
            return;
        }
        self.0.has_offered.store(true, Ordering::Relaxed);
        let field = Field::new(FieldKind::Single, "Check", "Which command should check changes in this project?");
        let mut field = proposals
            .iter()
            .fold(field, |field, (command, why)| field.option(command, *why))
            .option(NOT_NOW, "/verify asks again")
            .option(NEVER, "/verify COMMAND turns it on");
        field.free_text = true;
        field.expects.is_command = true;
        let Some(answers) = session.form(Form::new("No check is set", vec![field])).await else { return };
        match answers[0].concat().trim() {
            "" | NOT_NOW => {}
            NEVER => self.choose(session, Some("")),
            command => self.choose(session, Some(command)),
        }
    }

    fn describe(&self) -> String {
        let Some((source, command)) = self.check() else {
            return "No check is set. Name one with /verify COMMAND.".into();
        };
        let source = match source {
            CheckSource::UserConfig => "from your config",
            CheckSource::ProjectConfig => "from the project's config",
            CheckSource::Chosen => "for this project",
            CheckSource::ThisRun => "from --verify",
        };
        match command.as_str() {
            "" => format!("The check is off ({source}). Name one with /verify COMMAND."),
            command => format!("The check is `{command}` ({source}). It runs when a turn has changed files."),
        }
    }
}

fn read_what_ran(text: &str) -> UsefulChecks {
    let file = serde_json::from_str::<Value>(text).ok().filter(|file| file["version"] == VERSION).unwrap_or_default();
    let command = |key: &str| file[key].as_str().map(str::to_owned);
    UsefulChecks {
        tests: command("tests").zip(file["count"].as_u64()),
        lint: command("lint"),
        type_check: command("typeCheck"),
    }
}

/// Commands with the reason for each: first what has run here, then what was detected, and last the tests alone.
fn proposals(ran: UsefulChecks, detected: Detected) -> Vec<(String, &'static str)> {
    // A `cd` in one part must not move the next.
    let apart = |line: &String| if line.contains(" && ") { format!("({line})") } else { line.clone() };
    let first: Vec<_> =
        [ran.lint.or(detected.lint), ran.type_check.or(detected.type_check)].iter().flatten().map(apart).collect();
    let with_the_rest = |tests: &String| first.iter().chain([tests]).cloned().collect::<Vec<_>>().join(" && ");
    let ran = ran.tests.map(|(command, _)| command);
    let all = [
        (
            ran.as_ref().map(with_the_rest),
            "These tests have run here. Run it now, and whenever a turn has changed files",
        ),
        (detected.tests.as_ref().map(with_the_rest), "Run it now, and whenever a turn has changed files"),
        (ran.or(detected.tests), "The same, with only the tests"),
    ];
    let mut proposals: Vec<(String, _)> = Vec::new();
    for (command, why) in all {
        proposals.extend(command.filter(|it| proposals.iter().all(|(other, _)| other != it)).map(|it| (it, why)));
    }
    proposals
}

pub(super) struct VerifyCommand(pub(super) Verifier);

#[async_trait]
impl SlashCommand for VerifyCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("verify", "[COMMAND | off | default]", "Run the project's check, or name it")
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        match arguments {
            "" => return self.run_now(session).await,
            "off" => self.0.choose(session, Some("")),
            "default" => self.0.choose(session, None),
            command => self.0.choose(session, Some(command)),
        }
        session.show(View::text(self.0.describe()));
        Ok(())
    }
}

impl VerifyCommand {
    async fn run_now(&self, session: &Session) -> Result<(), SlashError> {
        let agent = session.agent();
        let Some(check) = self.0.require_check(session).await else {
            session.show(View::text(self.0.describe()));
            return Ok(());
        };
        let (output, name) = (run_check(&agent, &check).await, headline(&check, 60));
        if output.failed {
            let text =
                format!("The user ran the project's check, and it failed:\n$ {check}\n{}", output.text.trim_end());
            agent.note(Note::pending(format!("$ {name}"), text));
            return Err(format!("The check `{name}` failed. The model gets its output with your next message.").into());
        }
        if output.data["exitCode"] == 0 {
            session.show(View::text(format!("The check `{name}` passed.")));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_ran_comes_before_what_was_detected_and_a_linter_stays_with_both() {
        let version_1 =
            r#"{"version": 1, "tests": "cd app && tox", "count": 12, "lint": null, "typeCheck": "cd app && mypy"}"#;
        let detected = || Detected { lint: Some("ruff check".into()), type_check: None, tests: Some("pytest".into()) };
        let commands = |ran, detected| proposals(ran, detected).into_iter().map(|(it, _)| it).collect::<Vec<_>>();
        assert_eq!(
            commands(read_what_ran(version_1), detected()),
            [
                "ruff check && (cd app && mypy) && cd app && tox",
                "ruff check && (cd app && mypy) && pytest",
                "cd app && tox"
            ]
        );
        assert_eq!(commands(read_what_ran("{"), detected()), ["ruff check && pytest", "pytest"]);
        assert_eq!(commands(UsefulChecks::default(), Detected::default()), [""; 0]);
    }
}
