//! Changes files: has them drafted and saved, checks the result, and has it mended.

use crate::choose::Targets;
use crate::draft::DraftContext;
use crate::fence;
use crate::guide::{Guide, Interruption};
use crate::lines::line_named;
use crate::review::Edit;
use crate::shell::Run;
use crate::task::{Kind, Task};
use crate::words::{distinct, has_any};

/// The first draft and the repairs.
const ROUNDS: usize = 3;
const FAULTS: &str = "fail fails failing failure failures crash crashes";

impl Guide<'_> {
    /// `last_run` is the command that the user had run just before.
    pub(crate) async fn change(&mut self, task: &Task, last_run: Option<Run>) -> Result<(), Interruption> {
        if !self.has_tool("write_file") && !self.has_tool("replace_in_file") {
            self.answer(task).await?;
            return Err(Interruption::GaveUp("I have no tool that changes files.".into()));
        }
        // In "run it and fix the errors" they are the command's. In "fix the error message" they are not.
        let is_about_faults = task.kind == Some(Kind::Edit)
            && (has_any(FAULTS, &task.instruction)
                || (last_run.is_some() && task.mentions.is_empty() && has_any("error errors", &task.instruction)));
        let mut run = last_run.filter(|run| run.outcome.failed || is_about_faults);
        if run.is_none()
            && let Some(command) = self.check_for(task).await?
        {
            run = Some(self.run(&command)?).filter(|run| !run.outcome.was_denied());
        }
        if let Some(run) = run.as_ref().filter(|run| !run.outcome.failed && is_about_faults) {
            self.report.push(format!("`{}` does not fail, so I changed nothing.", run.command));
            return Ok(());
        }
        let fault = run.as_ref().filter(|run| run.shows_a_fault()).map(|run| run.outcome.text.clone());
        let mut brief = DraftContext { fault, ..DraftContext::default() };
        let targets = self.choose(task, &mut brief).await?;
        self.revise(targets, task, brief, run.map(|run| run.command)).await
    }

    /// The last answer was sent back, by the project's check or a hook.
    pub(crate) async fn answer_complaint(
        &mut self,
        task: &Task,
        complaint: &str,
        fault: String,
    ) -> Result<(), Interruption> {
        if self.turn.changed.is_empty() {
            let complaint = fence::block(complaint);
            return Err(Interruption::GaveUp(format!("I edited no file, and cannot act on this:\n{complaint}")));
        }
        self.report.push(format!("I had changed {}, and that was sent back.", self.turn.changed.join(", ")));
        self.repair(task, fault, None).await
    }

    /// The last answer stands, and is given again with what the check says of it.
    pub(crate) async fn answer_reminder(
        &mut self,
        task: &Task,
        answer: String,
        check: Option<String>,
    ) -> Result<(), Interruption> {
        self.report.push(answer);
        let Some(check) = check.filter(|_| self.has_tool("run_shell")) else { return Ok(()) };
        let run = self.run(&check)?;
        self.report.push(run.verdict());
        if run.shows_a_fault() && !self.turn.changed.is_empty() {
            self.repair(task, run.outcome.text, Some(check)).await?;
        }
        Ok(())
    }

    /// Has the fault fixed in the files that this turn changed.
    async fn repair(&mut self, task: &Task, fault: String, check: Option<String>) -> Result<(), Interruption> {
        let changed = self.turn.changed.clone();
        let places: Vec<_> = changed.iter().map(|path| (path.as_str(), line_named(&fault, path))).collect();
        let mut pages = self.read_pages(&places, &task.terms)?;
        pages.sort_by_key(|page| !fault.contains(&page.path));
        let brief = DraftContext { fault: Some(fault), ..DraftContext::default() };
        self.revise(Targets { pages, are_guesses: true }, &mending(task), brief, check).await
    }

    /// A change that is not known to be sound ends the work, as later tasks may rest on it.
    async fn revise(
        &mut self,
        mut targets: Targets,
        task: &Task,
        mut brief: DraftContext,
        check: Option<String>,
    ) -> Result<(), Interruption> {
        let existing = targets.pages.iter().filter(|page| !page.text.is_empty());
        let mut versions: Vec<_> = existing.map(|page| (page.path.clone(), page.text.clone())).collect();
        let (mut task, mut facts, mut state, mut is_done) = (task.clone(), Vec::new(), None, false);
        for _ in 0..ROUNDS {
            let (mut edits, refusals) = self.draft_all(&targets, &task, &brief).await?;
            // A repair that returns to an earlier version goes round in circles.
            edits.retain(|edit| !versions.contains(&(edit.page.path.clone(), edit.new.clone())));
            if edits.is_empty() {
                facts.extend(refusals.into_iter().filter(|_| state.is_none()));
                break;
            }
            let saved = self.save(edits)?;
            is_done = refusals.is_empty() && saved.failures.is_empty();
            facts.extend([saved.accounts, saved.failures, refusals].concat());
            for page in &saved.pages {
                versions.push((page.path.clone(), page.text.clone()));
                targets.pages.iter_mut().filter(|old| old.path == page.path).for_each(|old| old.clone_from(page));
            }
            if let Some(remark) = saved.remark {
                targets.pages.retain(|old| saved.pages.iter().all(|page| page.path != old.path));
                (task, is_done) = (Task { kind: task.kind, ..Task::new(&format!("{} {remark}", task.text)) }, false);
                continue;
            }
            if saved.pages.is_empty() {
                break;
            }
            self.focus = saved.pages.into_iter().map(|page| page.path).collect();
            if let Some((page, error)) = saved.broken {
                state = Some(format!("{} has a syntax error now:\n{}", page.path, fence::block(&error)));
                (targets.pages, brief.fault) = (vec![page], Some(error));
            } else {
                let run = check.as_deref().map(|command| self.run(command)).transpose()?;
                state = run.as_ref().map(Run::verdict);
                let Some(run) = run.filter(Run::shows_a_fault) else { break };
                brief.fault = Some(run.outcome.text);
            }
            (task, targets.are_guesses, is_done) = (mending(&task), true, false);
        }
        let account = distinct(facts).into_iter().chain(state).collect::<Vec<_>>().join("\n");
        if !is_done {
            return Err(Interruption::GaveUp(if account.is_empty() {
                "I changed nothing more.".into()
            } else {
                account
            }));
        }
        self.report.push(account);
        Ok(())
    }

    /// The edits, and a sentence for each file that got none.
    async fn draft_all(
        &mut self,
        targets: &Targets,
        task: &Task,
        brief: &DraftContext,
    ) -> Result<(Vec<Edit>, Vec<String>), Interruption> {
        let (mut edits, mut refusals) = (Vec::new(), Vec::new());
        for page in &targets.pages {
            match self.draft(page, task, brief).await? {
                Ok(new) if targets.are_guesses => return Ok((vec![Edit { page: page.clone(), new }], Vec::new())),
                Ok(new) => edits.push(Edit { page: page.clone(), new }),
                Err(why) => refusals.push(format!("I did not change {}: {why}.", page.path)),
            }
        }
        Ok((edits, refusals))
    }
}

/// A repair changes what is there, whatever the request was.
fn mending(task: &Task) -> Task {
    Task { kind: Some(Kind::Edit), ..task.clone() }
}
