//! Commands: those that the user asks for, and those that check a change.

use agent_core::Message;
use agent_core::text::{clip, headline};
use serde_json::json;

use crate::ask::{ModelText, Question, Shown};
use crate::fence;
use crate::goal::{Goal, is_path};
use crate::guide::{CallResult, Guide, Interruption};
use crate::intent::{Intent, Kind, LIKELY, SURE, about};
use crate::lines::is_test;
use crate::locate::Targets;
use crate::words::names;

pub(crate) const UNASKED_COMMAND: &str = "it is not clear that you want this run";
const LONGEST_QUOTE: usize = 1200;
const NOT_FOUND: i32 = 127;
/// With up to this many words, as in "run this" or "run `ls`", a request says nothing but what to run.
const BARE: usize = 3;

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

    /// Without the tool's remarks, unless there is nothing else.
    pub(crate) fn output(&self) -> String {
        Some(self.outcome.content()).filter(|output| !output.trim().is_empty()).unwrap_or(self.outcome.text.clone())
    }

    pub(crate) fn shows_a_fault(&self) -> bool {
        self.outcome.failed && !self.outcome.was_denied()
    }
}

/// The command that runs a script.
pub(crate) fn command_for(path: &str) -> Option<String> {
    let interpreter = match path.rsplit_once('.')?.1 {
        "py" => "python3",
        "js" | "mjs" | "cjs" => "node",
        "sh" => "bash",
        "rb" => "ruby",
        _ => return None,
    };
    as_argument(path).map(|path| format!("{interpreter} {path}"))
}

/// For a project with no tests yet: the start of a test file that uses the language's own framework, and the command
/// that runs it. Left to itself a model writes for one that is not installed, or functions that nothing calls.
pub(crate) fn built_in_tests(path: &str) -> (&'static str, Option<String>) {
    match path.rsplit('.').next() {
        Some("py") => ("import unittest", as_argument(path).map(|path| format!("python3 -m unittest {path}"))),
        Some("js") => ("const test = require('node:test');\nconst assert = require('node:assert');", command_for(path)),
        _ => ("", command_for(path)),
    }
}

/// `path`, if a shell and a program both take it for just that.
pub(crate) fn as_argument(path: &str) -> Option<&str> {
    Some(path).filter(|path| is_path(path) && !path.starts_with(['-', '~']))
}

impl Guide<'_> {
    pub(crate) fn run(&mut self, command: &str) -> Result<Run, Interruption> {
        Ok(Run { command: command.into(), outcome: self.call("run_shell", json!({ "command": command }))? })
    }

    /// Runs what the user asks for, and then does what else they want with its result.
    pub(crate) async fn carry_out(&mut self, goal: &mut Goal, intent: &Intent) -> Result<(), Interruption> {
        let run = self.run_asked(goal).await?;
        let rest = goal.prose.rsplit('`').next().unwrap_or_default().trim().to_owned();
        let says_more = goal.prose.contains('`') && names(&rest).count() > 1;
        if run.outcome.failed && (says_more || intent.fix > 0.0) {
            let fix = if says_more { self.verb_for(&rest).await?.of("fix").max(intent.fix) } else { intent.fix };
            if fix >= LIKELY / 2.0 {
                self.doubt = (fix < LIKELY).then(|| "it is not clear that you want this fixed".into());
                return self.change(goal, &Intent { kind: Kind::Fix, ..*intent }, Some(run)).await;
            }
        } else if says_more {
            return self.answer_from(&run, goal).await;
        }
        self.report.push(run.account());
        Ok(())
    }

    /// As in "write it, then run it".
    pub(crate) async fn run_afterwards(&mut self, goal: &Goal) -> Result<(), Interruption> {
        let [_, .., last] = goal.clauses()[..] else { return Ok(()) };
        let mut last = Goal::new(last, "");
        last.commands.retain(|command| goal.commands.contains(command));
        let has_run = |command: &String| self.report.iter().any(|said| said.contains(&format!("`{command}`")));
        if goal.has_a_trace()
            || last.commands.iter().any(has_run)
            || self.verb_for(&last.gist()).await?.of("run") < SURE
        {
            return Ok(());
        }
        let run = self.run_asked(&last).await?;
        self.report.push(run.account());
        Ok(())
    }

    async fn run_asked(&mut self, goal: &Goal) -> Result<Run, Interruption> {
        let block = ModelText { text: goal.text.clone(), was_cut: true, ..ModelText::default() };
        let commands: Vec<_> = goal.commands.iter().map(String::as_str).collect();
        let given = self.pick(about(goal, "You want me to run `"), &commands).await?.map(str::to_owned);
        let run = match given.or_else(|| fence::content(&block).filter(|_| names(&goal.prose).count() <= BARE)) {
            Some(command) => {
                // As in "run the tests that cover `git reset`".
                if !commands.is_empty() && goal.words_around(&command).0 > BARE {
                    self.doubt = Some(UNASKED_COMMAND.into());
                }
                self.run(command.trim())?
            }
            // Half a command, or a forbidden one, must not come back by way of the model.
            None if goal.prose.contains('`') && goal.mentions.is_empty() && self.test_command().is_none() => {
                return Err(no_command());
            }
            None => self.run_written(goal).await?,
        };
        if run.outcome.was_denied() { Err(Interruption::NotAllowed(run.account())) } else { Ok(run) }
    }

    async fn run_written(&mut self, goal: &Goal) -> Result<Run, Interruption> {
        if let Some(command) = self.test_command().filter(|_| is_test(&goal.prose) && goal.mentions.is_empty()) {
            return self.run(&command);
        }
        let mut known = self.list()?.overview();
        if goal.mentions.is_empty() && !self.focus.is_empty() {
            known += &format!("\nThe file in question: {}", self.focus.join(" "));
        }
        let command = self.write_command(format!("{known}\n\n{}", goal.gist()), goal).await?;
        let run = self.run(&command)?;
        if run.outcome.facts.exit_code != Some(NOT_FOUND) {
            return Ok(run);
        }
        let second = self.write_command(format!("{known}\n\n{}\n\n{}", run.account(), goal.gist()), goal).await?;
        if second == command { Ok(run) } else { self.run(&second) }
    }

    async fn write_command(&mut self, prompt: String, goal: &Goal) -> Result<String, Interruption> {
        let question = Question {
            system: include_str!("prompts/command.txt"),
            messages: vec![Message::user(prompt)],
            prefill: "```sh\n".into(),
            stop: Some("\n```".into()),
            most_tokens: 100,
            shown: Shown::Call("run_shell"),
            ..Question::default()
        };
        let said = self.ask(question).await?;
        // A sentence is no command.
        let bare = said.text.trim().trim_matches('`');
        let bare = Some(bare.to_owned())
            .filter(|it| !said.was_cut && !it.contains('\n') && !it.starts_with(char::is_uppercase));
        let text = fence::content(&said).or(bare).unwrap_or_default();
        let command =
            text.lines().map(|line| line.trim_start_matches("$ ")).collect::<Vec<_>>().join("\n").trim().to_owned();
        let mut forbidden = Goal::new(&goal.text, "").commands.into_iter().filter(|it| !goal.commands.contains(it));
        Some(command)
            .filter(|command| !command.is_empty() && !forbidden.any(|it| command.contains(&it)))
            .ok_or_else(no_command)
    }

    /// Runs the command that shows what is wrong: the user's, or else the project's tests.
    pub(crate) fn reproduce(&mut self, goal: &Goal, intent: &Intent) -> Result<Option<Run>, Interruption> {
        let may_run = !self.turn.is_planning && self.doubt.is_none() && self.has_tool("run_shell");
        // In "`make` fails" and "so that `sh test.sh` passes" more is said about it. In "it should print `make`" not.
        let is_a_check = |command: &&String| {
            let (before, after) = goal.words_around(command);
            let runs_a_test = command.split(' ').any(|word| is_test(word) && command_for(word).is_some());
            let is_plain = runs_a_test || self.test_command().as_ref() == Some(command);
            match intent.kind {
                Kind::Fix => {
                    is_plain || (before == 0 && after > 0 && (command.contains([' ', '/']) || is_test(command)))
                }
                _ => is_plain && after > 0 && intent.kind == Kind::Change,
            }
        };
        // Tests that fail for another reason would have a good fix taken back.
        let is_vague = is_test(&goal.prose) || names(&goal.prose).count() <= 2 * BARE;
        let tests = self.test_command().filter(|_| intent.kind == Kind::Fix && is_vague && !goal.has_a_trace());
        let sure = goal.commands.iter().find(is_a_check).cloned().or(tests);
        let unsure =
            goal.commands.iter().find(|it| it.contains(' ') && intent.kind == Kind::Fix && intent.fix >= LIKELY);
        let Some(command) = sure.clone().or(unsure.cloned()).filter(|_| may_run) else { return Ok(None) };
        self.doubt = sure.is_none().then(|| UNASKED_COMMAND.into());
        let run = self.run(&command)?;
        if run.outcome.was_denied() || run.outcome.facts.exit_code == Some(NOT_FOUND) {
            self.report.push(run.account());
            return Ok(None);
        }
        Ok(Some(run))
    }

    /// Deletes the named files, if it is they that are to go and nothing in them.
    pub(crate) async fn remove_files(&mut self, goal: &Goal, targets: &Targets) -> Result<bool, Interruption> {
        let paths: Option<Vec<_>> = targets.pages.iter().map(|page| as_argument(&page.path)).collect();
        let Some(paths) = paths.filter(|_| !targets.are_guesses) else { return Ok(false) };
        let odds =
            self.weigh(about(goal, "You want me to remove the"), &[&["file"], &["line", "word", "function"]]).await?;
        if odds.of("file") < SURE {
            return Ok(false);
        }
        self.run_as_the_job(&format!("rm {}", paths.join(" "))).map(|()| true)
    }

    pub(crate) fn run_as_the_job(&mut self, command: &str) -> Result<(), Interruption> {
        let run = self.run(command)?;
        if run.shows_a_fault() {
            return Err(Interruption::GaveUp(run.account()));
        }
        self.report.push(run.account());
        Ok(())
    }
}

fn no_command() -> Interruption {
    Interruption::GaveUp("I could not work out a command, and ran nothing. Give it in backticks.".into())
}
