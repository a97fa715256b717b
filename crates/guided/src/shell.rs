//! Commands: those that the user asks for, and those that check a change.

use agent_core::ToolResult;
use agent_core::text::{clip, headline};
use itertools::Itertools;
use serde_json::json;

use crate::ask::{ModelText, Question};
use crate::fence;
use crate::find::overview;
use crate::goal::{Goal, Kind, is_path};
use crate::guide::{Guide, Interruption, Work, cause, content};
use crate::intent::{LIKELY, SURE, about};
use crate::lines::is_test;
use crate::locate::Targets;
use crate::page::Page;
use crate::words::names;

pub(crate) const UNASKED_COMMAND: &str = "it is not clear that you want this run";
const COMMAND: &str = include_str!("prompts/command.txt");
const NO_COMMAND: &str = "I could not work out a command, and ran nothing. Give it in backticks.";
const PYTHON_TEST: &str = "import unittest\nfrom";
const NODE_TEST: &str = "const test = require('node:test');\nconst assert = require('node:assert');\nconst";
const LONGEST_QUOTE: usize = 1200;
const NOT_FOUND: i32 = 127;
/// With up to this many words, as in "run this" or "run `ls`", a request says nothing but what to run.
const BARE: usize = 3;

/// A command and what came of it.
pub(crate) struct Run {
    pub(crate) command: String,
    pub(crate) result: ToolResult,
}

impl Run {
    /// Only what is known to have happened.
    pub(crate) fn account(&self) -> String {
        let command = headline(&self.command, 200);
        if self.result.facts.denied {
            return format!("I did not run `{command}`. {}", cause(&self.result));
        }
        let verb = if self.result.is_error { "failed" } else { "ran" };
        format!("`{command}` {verb}:\n{}", fence::block(&clip(&self.result.text, LONGEST_QUOTE)))
    }

    /// The same for a check, whose output matters only if it failed.
    pub(crate) fn verdict(&self) -> String {
        if self.result.is_error { self.account() } else { format!("`{}` passes.", headline(&self.command, 200)) }
    }

    /// What a command that ran and failed printed: without the tool's remarks, unless there is nothing else.
    pub(crate) fn fault(&self) -> Option<String> {
        let output = Some(content(&self.result)).filter(|output| !output.trim().is_empty());
        (self.result.is_error && !self.result.facts.denied).then(|| output.unwrap_or(self.result.text.clone()))
    }
}

/// The command that runs a script.
pub(crate) fn command_for(path: &str) -> Option<String> {
    let interpreters = [(".py", "python3"), (".js", "node"), (".mjs", "node"), (".sh", "bash"), (".rb", "ruby")];
    let (_, interpreter) = interpreters.into_iter().find(|(ending, _)| path.ends_with(ending))?;
    as_argument(path).map(|path| format!("{interpreter} {path}"))
}

/// For a project with no tests yet: the start of a test of `source` in the language's own framework, and the command
/// that runs it. Left to itself a model writes for one that is not installed, and forgets to import what it tests.
pub(crate) fn built_in_tests(path: &str, source: &Page) -> (String, Option<String>) {
    let module = source.path.trim_end_matches(".py").replace('/', ".");
    let brace = if source.text.contains("exports = {") || source.text.contains("exports.") { " {" } else { "" };
    match (path.rsplit('.').next(), as_argument(path)) {
        (Some("py"), Some(path)) => (format!("{PYTHON_TEST} {module}"), Some(format!("python3 -m unittest {path}"))),
        (Some("js"), _) => (format!("{NODE_TEST}{brace}"), command_for(path)),
        _ => (String::new(), command_for(path)),
    }
}

/// `path`, if a shell and a program both take it for just that.
pub(crate) fn as_argument(path: &str) -> Option<&str> {
    Some(path).filter(|path| is_path(path) && !path.starts_with(['-', '~']))
}

impl Guide<'_> {
    pub(crate) fn run(&mut self, command: &str) -> Work<Run> {
        Ok(Run { command: command.into(), result: self.call("run_shell", json!({ "command": command }))? })
    }

    /// Runs what the user asks for, and then does what else they want with its result.
    pub(crate) async fn carry_out(&mut self, goal: &mut Goal) -> Work {
        let run = self.run_asked(goal).await?;
        let rest = goal.prose.rsplit_once('`').map(|(_, rest)| rest.trim()).filter(|rest| names(rest).count() > 1);
        let [_explain, _run, _leave, fix, ..] = match rest {
            Some(_) if !run.result.is_error => return self.answer_from(&run, goal).await,
            Some(rest) => self.verb_odds(&Goal::new(rest, "")).await?,
            None => Default::default(),
        };
        let fix = fix.max(goal.odds_of_fix);
        if run.result.is_error && fix >= LIKELY / 2.0 {
            self.doubt = (fix < LIKELY).then(|| "it is not clear that you want this fixed".into());
            goal.kind = Kind::Fix;
            return self.change(goal, Some(run)).await;
        }
        self.report.push(run.account());
        Ok(())
    }

    /// As in "write it, then run it".
    pub(crate) async fn run_afterwards(&mut self, goal: &Goal) -> Work {
        let [_, .., last] = goal.clauses()[..] else { return Ok(()) };
        let mut last = Goal::new(last, "");
        last.commands.retain(|command| goal.commands.contains(command));
        let has_run = last.commands.iter().any(|command| self.report.concat().contains(&format!("`{command}`")));
        if !goal.has_a_trace() && !has_run && matches!(self.verb_odds(&last).await?, [_, run, ..] if run >= SURE) {
            let run = self.run_asked(&last).await?;
            self.report.push(run.account());
        }
        Ok(())
    }

    async fn run_asked(&mut self, goal: &Goal) -> Work<Run> {
        let quoted = goal.commands.iter().map(String::as_str).collect_vec();
        let block = fence::content(&ModelText { text: goal.text.clone(), cut: true, ..ModelText::default() });
        let command = if let Some(command) = self.pick(about(goal, "You want me to run `"), &quoted).await? {
            // As in "run the tests that cover `git reset`".
            self.doubt = self.doubt.take().or((goal.words_around(command).0 > BARE).then(|| UNASKED_COMMAND.into()));
            Some(command.into())
        } else if block.is_some() && names(&goal.prose).count() <= BARE {
            block
        } else if goal.mentions.is_empty() && is_test(&goal.prose) && self.test_command.is_some() {
            self.test_command.map(str::to_owned)
        } else {
            self.write_command(goal).await?
        };
        let run = self.run(command.ok_or_else(|| Interruption::GaveUp(NO_COMMAND.into()))?.trim())?;
        if run.result.facts.denied { Err(Interruption::NotAllowed(run.account())) } else { Ok(run) }
    }

    async fn write_command(&mut self, goal: &Goal) -> Work<Option<String>> {
        // Half a command, or a forbidden one, must not come back by way of the model.
        if goal.prose.contains('`') && goal.mentions.is_empty() {
            return Ok(None);
        }
        let mut known = overview(&self.list()?);
        if goal.mentions.is_empty() && !self.turn.files.is_empty() {
            known += &format!("\nThe file in question: {}", self.turn.files.join(" "));
        }
        let question = Question::new(COMMAND, format!("{known}\n\n{}", goal.gist()), "```sh\n");
        let said = self.ask(Question { for_tool: Some("run_shell"), ..question.until("\n```", 100) }).await?;
        // A sentence is no command.
        let bare = said.text.trim().trim_matches('`');
        let is_a_command = !said.cut && !bare.contains('\n') && !bare.starts_with(char::is_uppercase);
        let text = fence::content(&said).or(is_a_command.then(|| bare.into())).unwrap_or_default();
        let command = text.trim().lines().map(|line| line.trim_start_matches("$ ")).join("\n");
        let mut forbidden = Goal::new(&goal.text, "").commands.into_iter().filter(|it| !goal.commands.contains(it));
        Ok(Some(command).filter(|command| !command.is_empty() && !forbidden.any(|it| command.contains(&it))))
    }

    /// Runs the command that shows what is wrong: the user's, or else the project's tests.
    pub(crate) fn reproduce(&mut self, goal: &Goal) -> Work<Option<Run>> {
        let may_run = !self.turn.is_planning && self.doubt.is_none() && self.has_tool("run_shell");
        let fixes = goal.kind == Kind::Fix;
        // In "`make` fails" and "so that `sh test.sh` passes" more is said about it. In "it should print `make`" not.
        let is_a_check = |command: &&str| {
            let (before, after) = goal.words_around(command);
            let runs_a_test = command.split(' ').any(|word| is_test(word) && command_for(word).is_some());
            let is_plain = runs_a_test || self.test_command == Some(command);
            let is_the_subject = before == 0 && after > 0 && (command.contains([' ', '/']) || is_test(command));
            if fixes { is_plain || is_the_subject } else { is_plain && after > 0 && goal.kind == Kind::Change }
        };
        // Tests that fail for another reason would have a good fix taken back.
        let is_vague = is_test(&goal.prose) || names(&goal.prose).count() <= 2 * BARE;
        let quoted = || goal.commands.iter().map(String::as_str);
        let sure = quoted().find(is_a_check).or(self.test_command.filter(|_| fixes && is_vague && !goal.has_a_trace()));
        let unsure = quoted().find(|it| it.contains(' ') && fixes && goal.odds_of_fix >= LIKELY);
        let Some(command) = sure.or(unsure).filter(|_| may_run) else { return Ok(None) };
        self.doubt = sure.is_none().then(|| UNASKED_COMMAND.into());
        let run = self.run(command)?;
        let is_no_evidence = run.result.facts.denied || run.result.facts.exit_code == Some(NOT_FOUND);
        self.report.extend(is_no_evidence.then(|| run.account()));
        Ok((!is_no_evidence).then_some(run))
    }

    /// Deletes the named files, if it is they that are to go and nothing in them.
    pub(crate) async fn remove_files(&mut self, goal: &Goal, targets: &Targets) -> Work<bool> {
        let paths: Option<Vec<_>> = targets.pages.iter().map(|page| as_argument(&page.path)).collect();
        let Some(paths) = paths.filter(|_| !targets.are_guesses) else { return Ok(false) };
        let [file, _] = self.weigh(about(goal, "You want me to remove the"), ["file", "line word function"]).await?;
        if file < SURE { Ok(false) } else { self.run_as_the_job(&format!("rm {}", paths.join(" "))) }
    }

    /// Gives true, for a caller that tells whether it has done the job.
    pub(crate) fn run_as_the_job(&mut self, command: &str) -> Work<bool> {
        let run = self.run(command)?;
        self.report.extend(run.fault().is_none().then(|| run.account()));
        if run.fault().is_some() { Err(Interruption::GaveUp(run.account())) } else { Ok(true) }
    }
}
