//! Changes files: has them drafted and saved, checks the result, and tries again in another way if that fails.

use agent_core::text::count;
use itertools::Itertools;

use crate::draft::Brief;
use crate::fence;
use crate::goal::{Goal, Kind, Mention, is_same_file, mentions_in};
use crate::guide::{Guide, Interruption, Work};
use crate::lines::is_test;
use crate::locate::Targets;
use crate::review::Edit;
use crate::shell::{Run, built_in_tests};
use crate::turn::SentBack;

/// In one turn. Each of `--tries` makes this many.
pub(crate) const ATTEMPTS: u32 = 3;

impl Guide<'_> {
    /// `run` is a command of the user's that has just failed.
    pub(crate) async fn change(&mut self, goal: &mut Goal, run: Option<Run>) -> Work {
        if !self.has_tool("write_file") && !self.has_tool("replace_in_file") {
            self.answer(goal).await?;
            return Err(Interruption::NotAllowed("I have no tool that changes files.".into()));
        }
        if goal.kind == Kind::Rename && self.rename(goal).await? {
            return Ok(());
        }
        let run = if run.is_some() { run } else { self.reproduce(goal)? };
        let fault = run.as_ref().and_then(Run::fault);
        let targets = self.locate(goal, fault.as_deref().unwrap_or_default()).await?;
        let nothing_fits = targets.pages.iter().all(|page| goal.terms.score(&page.text) < 1.0);
        let is_already_fixed = nothing_fits && fault.is_none() && goal.kind == Kind::Fix && !goal.commands.is_empty();
        if let Some(run) = run.as_ref().filter(|_| is_already_fixed) {
            return Err(Interruption::NotAllowed(format!("`{}` does not fail, so I changed nothing.", run.command)));
        }
        if nothing_fits && goal.kind == Kind::Remove && self.remove_files(goal, &targets).await? {
            return Ok(());
        }
        let new_test = targets.pages.first().filter(|page| is_test(&page.path)).zip(targets.references.first());
        let (opening, of_new_test) = match (new_test, self.test_command) {
            (Some((test, source)), None) => built_in_tests(&test.path, source),
            (new_test, command) => (String::new(), new_test.and(command).map(str::to_owned)),
        };
        let brief = Brief { fault, opening, check: run.map(|run| run.command).or(of_new_test), ..Brief::default() };
        let edits = self.attempt(goal, &targets, brief).await?;
        self.spread(goal, &edits)
    }

    /// Runs the check that was asked for, and fixes what it or a hook finds in the files that this turn changed.
    pub(crate) async fn follow_up(&mut self, goal: &mut Goal, sent_back: SentBack) -> Work {
        let SentBack { answer, complaints, mut fault, check, changed, round } = sent_back;
        let check = check.filter(|_| complaints.is_empty() && self.has_tool("run_shell"));
        if complaints.is_empty() {
            self.report.push(answer);
            if is_test(&goal.prose) {
                self.heed_prohibitions(goal).await?;
            }
            let Some(check) = check.as_ref().filter(|_| !goal.spares_tests) else { return Ok(()) };
            let run = self.run(check)?;
            self.report.push(run.verdict());
            fault = run.fault().filter(|_| !changed.is_empty());
        } else if changed.is_empty() {
            let complaint = fence::block(&complaints.join("\n"));
            return Err(Interruption::GaveUp(format!("I edited no file, and cannot act on this:\n{complaint}")));
        } else {
            self.report.push(format!("I had changed {}, and that was sent back.", changed.join(", ")));
            fault = fault.or(Some(complaints.join("\n")));
        }
        let Some(frames) = fault.as_deref().map(mentions_in) else { return Ok(()) };
        let line_in = |path: &str| frames.iter().find(|frame| is_same_file(&frame.path, path))?.line;
        let places = changed.into_iter().map(|path| Mention { line: line_in(&path), path });
        let pages = self.read(&places.sorted_by_key(|place| place.line.is_none()).collect_vec(), &goal.terms)?;
        let targets = Targets { pages, references: Vec::new(), are_guesses: true };
        goal.kind = Kind::Fix;
        self.attempt(goal, &targets, Brief { fault, check, attempt: round, ..Brief::default() }).await.map(drop)
    }

    /// Each attempt starts from the files as they were. If none is sound, the work ends as a failure.
    async fn attempt(&mut self, goal: &mut Goal, targets: &Targets, mut brief: Brief) -> Work<Vec<Edit>> {
        let mut tried: Vec<Vec<Edit>> = Vec::new();
        let (mut on_disk, mut first_refusal) = (Vec::new(), None);
        let first = brief.attempt + self.request.variation.min(1000) * ATTEMPTS;
        for attempt in first..first + ATTEMPTS {
            brief.attempt = attempt;
            let (edits, refusals) = self.draft_all(goal, targets, &brief).await?;
            if edits.is_empty() || tried.contains(&edits) {
                first_refusal = first_refusal.or(Some(refusals.join("\n")));
                if self.doubt.is_some() { break } else { continue }
            }
            // Once a change was allowed, the check shares its step.
            let check = brief.check.as_deref();
            let (earlier, doubt) = (std::mem::take(&mut on_disk), self.doubt.clone());
            let (syntax_error, mut run) = match self.save(&earlier, &edits, check.filter(|_| !earlier.is_empty())) {
                Err(Interruption::Revise(remark)) if attempt + 1 < first + ATTEMPTS => {
                    (goal.text, self.doubt) = (format!("{} {remark}", goal.text), doubt);
                    continue;
                }
                saved => saved?,
            };
            if let (None, None, Some(check)) = (&syntax_error, &run, check) {
                run = Some(self.run(check)?);
            }
            brief.setback = syntax_error.or(run.as_ref().filter(|run| run.fault().is_some()).map(Run::account));
            if brief.setback.is_none() {
                let lines = edits.iter().map(Edit::account).chain(refusals.clone());
                let account = lines.chain(run.as_ref().map(Run::verdict)).join("\n");
                if !refusals.is_empty() {
                    return Err(Interruption::GaveUp(account));
                }
                self.report.push(account);
                return Ok(edits);
            }
            tried.push(edits.clone());
            on_disk = edits;
        }
        let setback = brief.setback.ok_or_else(|| Interruption::GaveUp(first_refusal.unwrap_or_default()))?;
        // A new file stays, since no tool deletes one.
        let (created, changed): (Vec<_>, Vec<_>) =
            on_disk.into_iter().partition(|edit: &Edit| edit.page.text.is_empty());
        self.save(&changed, &[], None)?;
        let left = match created.iter().map(|edit| &edit.page.path).join(" and ") {
            none if none.is_empty() => "I put the files back as they were before these attempts.".into(),
            paths => format!("The last version of {paths} is still there."),
        };
        let tried = format!("I could not make it work. I tried {}.", count(tried.len() as u64, "change"));
        Err(Interruption::GaveUp(format!("{tried} {left}\nAfter the last one, {setback}")))
    }

    /// The edits, and a sentence for each file that got none.
    async fn draft_all(&mut self, goal: &Goal, targets: &Targets, brief: &Brief) -> Work<(Vec<Edit>, Vec<String>)> {
        let (mut edits, mut refusals) = (Vec::<Edit>::new(), Vec::new());
        // The last attempt of a turn goes to the second guess.
        let guess = usize::from(brief.attempt % ATTEMPTS == ATTEMPTS - 1 && targets.pages.len() > 1);
        for (_, page) in targets.pages.iter().enumerate().filter(|(at, _)| !targets.are_guesses || *at == guess) {
            // A later file has to fit the earlier ones as they will be.
            let references = edits.iter().map(|edit| edit.reversed().page).chain(targets.references.clone());
            let job = self.job(page, goal, brief, &references.collect_vec());
            match if goal.spares(&page.path) { Err("you said to leave it alone") } else { self.draft(job).await? } {
                Ok(new) => edits.push(Edit { page: page.clone(), new }),
                Err(why) => refusals.push(format!("I did not change {}: {why}.", page.path)),
            }
        }
        Ok((edits, refusals))
    }
}
