//! Commands: those that the user asks for, and those that check a change.

use agent_core::Message;
use agent_core::text::{clip, headline};
use serde_json::json;

use crate::fence;
use crate::guide::{CallResult, Guide, Interruption, ModelText, Question, Shown};
use crate::task::{Kind, Task, is_path};
use crate::words::{has_any, is_in, names, pieces};

const RUNNERS: &str = "python python3 pytest node npm npx pnpm yarn bun deno cargo go make just sh bash ruby rake \
    rspec perl php java mvn gradle dotnet swift mix tsc ctest";
const CHECKING: &str = "test tests pytest ctest rspec spec check lint clippy vet";
const OUTCOMES: &str = "pass passes passing fail fails failing failed succeed succeeds crash crashes works";
const WANTS_A_REPORT: &str = "tell what which how why whether who when where explain report summarize summarise give";
const ABOUT_PROSE: &str = "say says note comment mention document explain warn warning readme md";
const LONGEST_QUOTE: usize = 1200;

/// A command and what came of it.
pub(crate) struct Run {
    pub(crate) command: String,
    pub(crate) outcome: CallResult,
}

impl Run {
    /// Only what is known to have happened.
    pub(crate) fn account(&self) -> String {
        let (command, CallResult { text, failed, .. }) = (headline(&self.command, 200), &self.outcome);
        if self.outcome.was_denied() {
            return format!("I did not run `{command}`. {}", self.outcome.cause());
        }
        format!("`{command}` {}:\n{}", if *failed { "failed" } else { "ran" }, fence::block(&clip(text, LONGEST_QUOTE)))
    }

    /// The same for a check, whose output matters only if it failed.
    pub(crate) fn verdict(&self) -> String {
        if self.outcome.failed { self.account() } else { format!("`{}` passes.", headline(&self.command, 200)) }
    }

    pub(crate) fn shows_a_fault(&self) -> bool {
        self.outcome.failed && !self.outcome.was_denied()
    }
}

/// Each closed span in backticks, with the text before it.
fn quoted(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let spans = || text.split('`');
    let closed = text.matches('`').count() / 2;
    spans().step_by(2).zip(spans().skip(1).step_by(2)).take(closed).map(|(before, span)| (before, span.trim()))
}

fn has_a_runner(command: &str) -> bool {
    command.starts_with("./") || command.split(' ').next().is_some_and(|program| is_in(RUNNERS, program))
}

fn is_checking(command: &str) -> bool {
    names(command).flat_map(pieces).any(|word| is_in(CHECKING, word))
}

/// The command that the user spelt out. In "run the tests in `a/b`" they did not.
fn given_command(task: &Task) -> Option<String> {
    let follows_the_verb =
        |before| names(before).last().is_some_and(|last| is_in("run rerun execute launch command with", last));
    let is_command = |span: &str| !span.is_empty() && (span.starts_with("./") || !is_path(span));
    let inline = quoted(&task.ordered).find(|(before, span)| {
        (follows_the_verb(before) || before.is_empty() || has_a_runner(span)) && is_command(span)
    });
    // Only after a bare "run this" is a code block the command.
    let is_bare = task.mentions.is_empty() && task.terms.searchable().iter().all(|term| is_in("command follow", term));
    let in_block = || fence::content(&ModelText { text: task.text.clone(), was_cut: true }).filter(|_| is_bare);
    inline.map(|(_, span)| span.to_owned()).or_else(in_block)
}

/// The command by which the user wants a change judged. One that is only to be written down, as in "add a target
/// that runs `make deploy`", is none.
fn given_check(task: &Task) -> Option<&str> {
    quoted(&task.ordered).map(|(_, span)| span).find(|span| has_a_runner(span)).filter(|_| wants_a_check(task))
}

fn wants_a_check(task: &Task) -> bool {
    let prose: String = task.instruction.split('`').step_by(2).collect();
    task.kind == Some(Kind::Edit) && has_any(OUTCOMES, &prose) && !has_any(ABOUT_PROSE, &prose)
}

impl Guide<'_> {
    pub(crate) fn run(&mut self, command: &str) -> Result<Run, Interruption> {
        Ok(Run { command: command.into(), outcome: self.call("run_shell", json!({ "command": command }))? })
    }

    pub(crate) async fn run_and_report(&mut self, task: &Task) -> Result<Run, Interruption> {
        let command = match given_command(task) {
            Some(command) => Some(command),
            // Half a command is another command.
            None if task.is_cut => None,
            None => self.write_command(&task.ordered, task.refers_back()).await?,
        };
        let no_command =
            || Interruption::GaveUp("I could not work out a command, and ran nothing. Give it in backticks.".into());
        let run = self.run(command.ok_or_else(no_command)?.trim())?;
        if run.outcome.was_denied() {
            return Err(Interruption::GaveUp(run.account()));
        }
        if !run.outcome.failed && has_any(WANTS_A_REPORT, &task.instruction) {
            let output = fence::block(&clip(&run.outcome.text, self.room() / 2));
            let question = format!("The output of `{}`:\n{output}\n\n{}", run.command, task.instruction);
            self.say(include_str!("prompts/answer.txt"), vec![Message::user(question)], 150).await?;
        }
        self.report.push(run.account());
        Ok(run)
    }

    /// The command that tells whether the change of `task` is right, if the request points to one.
    pub(crate) async fn check_for(&mut self, task: &Task) -> Result<Option<String>, Interruption> {
        if self.turn.is_planning || !self.has_tool("run_shell") {
            return Ok(None);
        }
        if let Some(command) = given_check(task) {
            return Ok(Some(command.into()));
        }
        if !(has_any("test tests", &task.instruction) && wants_a_check(task)) {
            return Ok(None);
        }
        Ok(self.write_command("Run the tests.", false).await?.filter(|command| is_checking(command)))
    }

    async fn write_command(&mut self, request: &str, refers_back: bool) -> Result<Option<String>, Interruption> {
        let mut known = self.list()?.overview();
        if refers_back && !self.focus.is_empty() {
            known += &format!("\nThe file in question: {}", self.focus.join(" "));
        }
        let question = Question {
            system: include_str!("prompts/command.txt"),
            messages: vec![Message::user(format!("{known}\n\n{request}"))],
            prefill: "```sh\n".into(),
            stop: Some("\n```".into()),
            most_tokens: 100,
            shown: Shown::Call("run_shell"),
        };
        let said = self.ask(question).await?;
        let bare =
            || Some(said.text.trim().trim_matches('`').to_owned()).filter(|it| !said.was_cut && !it.contains('\n'));
        // A sentence is no command.
        let text = fence::content(&said).or_else(|| bare().filter(|it| !it.starts_with(char::is_uppercase)));
        let lines: Vec<_> =
            text.iter().flat_map(|text| text.lines()).map(|line| line.trim_start_matches("$ ")).collect();
        Ok(Some(lines.join("\n").trim().to_owned()).filter(|command| !command.is_empty()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_command_that_was_given_to_be_run_is_taken() {
        let long = format!("touch {}", "a".repeat(700));
        let cases = [
            (format!("Run `{long}`"), Some(long.as_str())),
            ("Run `touch a".into(), None),
            ("Run the tests. Do not run `sh deploy.sh`.".into(), None),
            ("Run this:\n```sh\nls\n```".into(), Some("ls\n")),
            ("Run this:\n```sh\nls".into(), None),
            ("Run the tests, this is my script:\n```sh\nls\n```".into(), None),
        ];
        for (goal, command) in cases {
            assert_eq!(given_command(&Task::new(&goal)).as_deref(), command, "{goal}");
        }
    }

    #[test]
    fn a_quoted_command_is_a_check_only_if_its_outcome_is_spoken_of() {
        let cases = [
            ("`npm test` fails; fix `add`", Some("npm test")),
            ("Add a target that runs `make deploy`", None),
            ("Fix a.py so the test passes. Never run `sh deploy.sh`.", None),
            ("Document `cargo test --no-fail-fast`", None),
            ("Add a line to a.txt that `sh deploy.sh` fails without a token", None),
            ("Update README.md to say that `sh deploy.sh` fails", None),
            ("Log a warning if `rm -r out` fails", None),
        ];
        for (goal, check) in cases {
            assert_eq!(given_check(&Task::new(goal)), check, "{goal}");
        }
    }
}
