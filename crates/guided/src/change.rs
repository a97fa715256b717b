//! Changes files: has them drafted and saved, checks the result, and tries again in another way if that fails.

use crate::draft::Brief;
use crate::fence;
use crate::goal::{Goal, Mention, mentions_in};
use crate::guide::{Guide, Interruption};
use crate::intent::{Intent, Kind};
use crate::lines::is_test;
use crate::locate::Targets;
use crate::page::Page;
use crate::review::Edit;
use crate::shell::{Run, built_in_tests};

/// In one turn. Each of `--tries` makes this many.
pub(crate) const ATTEMPTS: u32 = 3;

impl Guide<'_> {
    /// `run` is a command of the user's that has just failed.
    pub(crate) async fn change(
        &mut self,
        goal: &mut Goal,
        intent: &Intent,
        run: Option<Run>,
    ) -> Result<(), Interruption> {
        if !self.has_tool("write_file") && !self.has_tool("replace_in_file") {
            self.answer(goal, 0.0).await?;
            return Err(Interruption::NotAllowed("I have no tool that changes files.".into()));
        }
        if intent.kind == Kind::Rename && self.rename(goal).await? {
            return Ok(());
        }
        let run = if run.is_some() { run } else { self.reproduce(goal, intent)? };
        let fault = run.as_ref().filter(|run| run.outcome.failed).map(|run| run.output());
        let targets = self.locate(goal, intent.kind, fault.as_deref().unwrap_or_default()).await?;
        let fits = |page: &Page| goal.terms.score(&page.text) >= 1.0;
        if !targets.pages.iter().any(fits) {
            if let Some(run) =
                run.as_ref().filter(|run| !run.outcome.failed && intent.kind == Kind::Fix && !goal.commands.is_empty())
            {
                self.report.push(format!("`{}` does not fail, so I changed nothing.", run.command));
                return Ok(());
            }
            if intent.kind == Kind::Remove && self.remove_files(goal, &targets).await? {
                return Ok(());
            }
        }
        let new_test = targets.pages.first().filter(|page| is_test(&page.path) && !targets.references.is_empty());
        let (opening, of_new_test) = match (new_test, self.test_command()) {
            (None, _) => ("", None),
            (Some(page), None) => built_in_tests(&page.path),
            (Some(_), command) => ("", command),
        };
        let check = run.map(|run| run.command).or(of_new_test);
        let brief = Brief { kind: intent.kind, fault, opening, ..Brief::default() };
        let edits = self.attempt(goal, &targets, brief, check.as_deref()).await?;
        self.spread(goal, &edits)
    }

    /// The last answer was sent back, by the project's check or a hook.
    pub(crate) async fn answer_complaint(
        &mut self,
        goal: &Goal,
        complaint: &str,
        fault: String,
    ) -> Result<(), Interruption> {
        if self.turn.changed.is_empty() {
            let complaint = fence::block(complaint);
            return Err(Interruption::GaveUp(format!("I edited no file, and cannot act on this:\n{complaint}")));
        }
        self.report.push(format!("I had changed {}, and that was sent back.", self.turn.changed.join(", ")));
        self.repair(goal, fault, None).await
    }

    /// The last answer stands, and is given again with what the check says of it.
    pub(crate) async fn answer_reminder(
        &mut self,
        goal: &mut Goal,
        answer: String,
        check: Option<String>,
    ) -> Result<(), Interruption> {
        self.report.push(answer);
        if is_test(&goal.prose) {
            self.heed_prohibitions(goal).await?;
        }
        let Some(check) = check.filter(|_| self.has_tool("run_shell") && !self.may_not_test) else { return Ok(()) };
        let run = self.run(&check)?;
        self.report.push(run.verdict());
        if run.shows_a_fault() && !self.turn.changed.is_empty() {
            self.repair(goal, run.output(), Some(&check)).await?;
        }
        Ok(())
    }

    /// Has the fault fixed in the files that this turn changed.
    async fn repair(&mut self, goal: &Goal, fault: String, check: Option<&str>) -> Result<(), Interruption> {
        let frames = mentions_in(&fault);
        let line_in = |path: &str| frames.iter().find(|frame| crate::goal::is_same_file(&frame.path, path))?.line;
        let places: Vec<_> =
            self.turn.changed.iter().map(|path| Mention { path: path.clone(), line: line_in(path) }).collect();
        let mut pages: Vec<_> = self.read(&places, &goal.terms)?.into_iter().filter_map(|file| file.page()).collect();
        pages.sort_by_key(|page| page.pointed.is_none());
        let targets = Targets { pages, are_guesses: true, ..Targets::default() };
        let brief =
            Brief { kind: Kind::Fix, fault: Some(fault), attempt: self.turn.times_sent_back - 1, ..Brief::default() };
        self.attempt(goal, &targets, brief, check).await.map(drop)
    }

    /// Each attempt starts from the files as they were. If none is sound, the work ends as a failure.
    async fn attempt(
        &mut self,
        goal: &Goal,
        targets: &Targets,
        mut brief: Brief,
        check: Option<&str>,
    ) -> Result<Vec<Edit>, Interruption> {
        let (mut goal, mut on_disk) = (goal.clone(), Vec::<Edit>::new());
        let mut tried: Vec<Vec<Edit>> = Vec::new();
        let mut trouble = None;
        let first = brief.attempt + self.variation() * ATTEMPTS;
        brief.is_checked = check.is_some();
        let mut broken = None;
        for attempt in first..first + ATTEMPTS {
            brief.attempt = attempt;
            let (edits, refusals) = self.draft_all(&goal, targets, &brief).await?;
            if edits.is_empty() || tried.contains(&edits) {
                trouble = trouble.or(Some(refusals.join("\n")));
                if self.doubt.is_some() {
                    break;
                }
                continue;
            }
            // Once a change was allowed, the check shares its step.
            let mut saved = self.save(&on_disk, &edits, check.filter(|_| !on_disk.is_empty()))?;
            if let Some(remark) = saved.remark {
                goal.text = format!("{} {remark}", goal.text);
                trouble = Some(saved.failures.join("\n"));
                continue;
            }
            if !saved.failures.is_empty() {
                let Some(trouble) = trouble.filter(|_| !on_disk.is_empty()) else { return Err(saved.interruption()) };
                let left = on_disk.iter().map(Edit::account).collect::<Vec<_>>().join(" ");
                let failures = saved.failures.join("\n");
                return Err(Interruption::GaveUp(format!("{left} That is still there, and {trouble}\n{failures}")));
            }
            // An error that was there before a write is not reported again.
            let stays = |(path, _): &(String, String)| {
                edits.iter().any(|it| it.page.path == *path) && !saved.sound.contains(path)
            };
            broken = broken.filter(stays);
            broken = saved.syntax_error.take().or(broken);
            tried.push(edits.clone());
            on_disk = edits;
            let run = match (saved.run, check, &broken) {
                (None, Some(check), None) => Some(self.run(check)?),
                (run, ..) => run,
            };
            let failure = broken
                .clone()
                .map(|(_, error)| error)
                .or_else(|| run.as_ref().filter(|run| run.shows_a_fault()).map(Run::account));
            if failure.is_none() {
                self.focus = on_disk.iter().map(|edit| edit.page.path.clone()).collect();
                let lines =
                    on_disk.iter().map(Edit::account).chain(refusals.clone()).chain(run.map(|run| run.verdict()));
                let account = lines.collect::<Vec<_>>().join("\n");
                if !refusals.is_empty() {
                    return Err(Interruption::GaveUp(account));
                }
                self.report.push(account);
                return Ok(on_disk);
            }
            brief.setback.clone_from(&failure);
            trouble = failure;
        }
        let trouble = trouble.unwrap_or_default();
        Err(Interruption::GaveUp(if on_disk.is_empty() {
            trouble
        } else {
            self.take_back(&on_disk, tried.len(), &trouble)?
        }))
    }

    /// A new file stays, since no tool deletes one.
    fn take_back(&mut self, edits: &[Edit], attempts: usize, trouble: &str) -> Result<String, Interruption> {
        let created: Vec<_> = edits.iter().filter(|edit| edit.page.text.is_empty()).cloned().collect();
        let mut lines = self.save(edits, &created, None)?.failures;
        lines.extend(created.iter().map(|edit| format!("The last version of {} is still there.", edit.page.path)));
        if lines.is_empty() {
            lines.push("I put the files back as they were before these attempts.".into());
        }
        let attempts = agent_core::text::count(attempts as u64, "change");
        Ok(format!("I could not make it work. I tried {attempts}. {}\nAfter the last one, {trouble}", lines.join(" ")))
    }

    /// The edits, and a sentence for each file that got none.
    async fn draft_all(
        &mut self,
        goal: &Goal,
        targets: &Targets,
        brief: &Brief,
    ) -> Result<(Vec<Edit>, Vec<String>), Interruption> {
        let (mut edits, mut refusals) = (Vec::<Edit>::new(), Vec::new());
        // The last attempt of a turn goes to the second guess.
        let guess = usize::from(brief.attempt % ATTEMPTS == ATTEMPTS - 1).min(targets.pages.len().saturating_sub(1));
        for (_, page) in targets.pages.iter().enumerate().filter(|(at, _)| !targets.are_guesses || *at == guess) {
            // A later file has to fit the earlier ones as they will be.
            let references: Vec<_> = edits.iter().map(Edit::result).chain(targets.references.clone()).collect();
            match self.draft(page, goal, brief, (&references, targets.are_recalled)).await? {
                Ok(new) => edits.push(Edit { page: page.clone(), new }),
                Err(why) => refusals.push(format!("I did not change {}: {why}.", page.path)),
            }
        }
        Ok((edits, refusals))
    }
}
