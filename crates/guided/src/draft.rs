//! Has the model write a file's new text, and lets only a sound one through.
//!
//! A small model's commonest failure is to copy what it is shown. So each attempt shows it something else: the block in
//! question, only the lines that it points to, or a function's name and notes without its body.

use std::ops::Range;

use agent_core::text::clip;
use itertools::Itertools;

use crate::ask::{ModelText, Question};
use crate::change::ATTEMPTS;
use crate::fence;
use crate::goal::{Goal, Kind};
use crate::guide::{Guide, Work};
use crate::lines::is_test;
use crate::merge::{block_at, merge};
use crate::page::{Function, Page, Size, indent, is_blank};
use crate::words::{Terms, names};

/// The model copies slowly and with a slip now and then, so it is shown little.
const LINES: usize = 30;
const FEWER_LINES: usize = 7;
/// For a function that would otherwise be cut, or a file in which nothing points to a place.
const MOST_LINES: usize = 90;
/// Longer notes are written for the model, which reads several times as fast as it writes.
const SHORT_NOTES: usize = 3;
const LONGEST_REFERENCE: Size = Size { lines: 20, bytes: 700 };
const FAULT_LINES: usize = 5;
const LONGEST_FAULT: usize = 400;
const EDIT: &str = include_str!("prompts/edit.txt");
const CREATE: &str = include_str!("prompts/create.txt");
/// After its first tests a model invents behaviour, without end.
const FEW_TESTS: &str = "\nWrite only one test for each function, with one assert.";
const NO_CHANGE: &str = "the model's rewrite had no change that fits the request";
const CUT_SHORT: &str = "the model's rewrite was cut short";
const TOO_LONG: &str = "it is too long to rewrite whole, and no part of it fits the request";

#[derive(Default)]
pub(crate) struct Brief {
    /// The command that will judge the attempt.
    pub(crate) check: Option<String>,
    /// The output of a check that fails on the file as it is.
    pub(crate) fault: Option<String>,
    /// What a new file is to begin with.
    pub(crate) opening: String,
    /// What was wrong with the last attempt.
    pub(crate) setback: Option<String>,
    /// Counted from 0, over all of `--tries`.
    pub(crate) attempt: u32,
}

/// The new text of a file, or why there is none.
type Draft = Result<String, &'static str>;

/// What every question about one file has.
pub(crate) struct Job<'a> {
    page: &'a Page,
    goal: &'a Goal,
    brief: &'a Brief,
    terms: Terms,
    /// What goes before the file's text, and after it.
    references: String,
    request: String,
    rules: String,
    sample: u32,
}

impl Job<'_> {
    fn prompt(&self, range: &Range<usize>) -> String {
        format!("{}{}:\n{}\n\n{}", self.references, self.page.path, fence::block(&self.page.part(range)), self.request)
    }

    /// Its reply is a code block that begins with `given`.
    fn question(&self, system: &'static str, prompt: String, given: &str, most_tokens: usize) -> Question<'static> {
        let fence = if self.page.path.ends_with(".md") || prompt.contains("````") { "````" } else { "```" };
        let updated = if system == EDIT { "Updated " } else { "" };
        // A line break and the indentation after it are one token, so the model has to write the break itself.
        let prefill = format!("{updated}{}:\n{fence}\n{}", self.page.path, given.trim_end());
        let mut question = Question::new(system, prompt, &prefill).until(&format!("\n{fence}"), most_tokens as u64);
        if system == CREATE && !given.is_empty() {
            question.without_prefill = format!("Begin with:\n{}", fence::block(given));
        }
        Question { postscript: self.rules.clone(), sample: self.sample, for_tool: Some("write_file"), ..question }
    }
}

impl Guide<'_> {
    /// `others` are files for the model to look at.
    pub(crate) fn job<'a>(&mut self, page: &'a Page, goal: &'a Goal, brief: &'a Brief, others: &[Page]) -> Job<'a> {
        let fault = brief.fault.iter().map(|fault| format!("\n\nThe problem now:\n{}", gist_of(fault)));
        let setback = brief.setback.iter().map(|setback| format!("\n\nAvoid this error:\n{}", gist_of(setback)));
        let hint = number_for(page, goal).map(|number| format!("\nIf a value changes, use {number}."));
        let request = goal.prompt(self.room()) + &fault.chain(setback).chain(hint).next().unwrap_or_default();
        let clues: String = others.iter().filter_map(Page::pointed_line).chain(brief.fault.as_deref()).collect();
        let terms = if clues.is_empty() { goal.terms.clone() } else { Terms::of(&format!("{} {clues}", goal.prose)) };
        // The output of a failed test quotes what matters of it.
        let shown = others.iter().filter(|it| it.path != page.path && (brief.fault.is_none() || it.pointed.is_none()));
        let references = shown.take(2).filter_map(|other| reference(other, &terms)).collect();
        Job { page, goal, brief, terms, references, request, rules: self.rules(), sample: brief.attempt }
    }

    pub(crate) async fn draft(&mut self, mut job: Job<'_>) -> Work<Draft> {
        let Job { page, goal: &Goal { kind, .. }, brief, .. } = job;
        if is_blank(&page.text) {
            let limit = if is_test(&page.path) { FEW_TESTS } else { "" };
            let question = job.question(CREATE, job.references.clone() + &job.request + limit, &brief.opening, 1500);
            return Ok(fence::content(&self.ask(question).await?).filter(|text| unclosed(text) <= 0).ok_or(CUT_SHORT));
        }
        let size = |lines| Size { lines, bytes: self.room() };
        let anchor = page.anchor(&job.terms).or(kind.adds().then_some(usize::MAX));
        let function = page.function_at(anchor).filter(|function| page.fits(&function.lines, size(MOST_LINES)));
        let wide = match (&function, anchor) {
            _ if page.fits(&page.all(), size(LINES)) => Some(page.all()),
            (Some(function), _) if kind == Kind::Fix || function.lines.len() > LINES => Some(function.lines.clone()),
            (_, Some(anchor)) => page.excerpt(anchor, size(LINES)),
            _ => Some(page.all()).filter(|all| page.fits(all, size(MOST_LINES))),
        };
        let Some(wide) = wide else { return Ok(Err(TOO_LONG)) };
        // A long body holds more than a name and notes can tell, and only a check can vouch for a new one.
        let has_failed = brief.check.is_some() && brief.fault.is_some();
        match (brief.attempt, function.as_ref().filter(|it| has_failed && it.lines.end - it.body <= LINES)) {
            (attempt @ 1.., Some(function)) if attempt % (2 * ATTEMPTS) != ATTEMPTS => {
                // The first time, what it is shown is difference enough.
                job.sample = if attempt == 1 { 0 } else { attempt };
                self.write_body(&job, function).await
            }
            (attempt, _) if attempt % ATTEMPTS == 1 && !kind.adds() && wide.len() > FEWER_LINES => {
                job.sample = attempt - 1;
                let line = self.point(&job, &wide, "The line to change is: `").await?;
                let narrow = line.and_then(|line| page.excerpt(line, Size { lines: FEWER_LINES, bytes: usize::MAX }));
                self.rewrite(&job, narrow.unwrap_or(wide), None).await
            }
            _ => self.rewrite(&job, wide, function.as_ref()).await,
        }
    }

    async fn rewrite(&mut self, job: &Job<'_>, range: Range<usize>, function: Option<&Function>) -> Work<Draft> {
        let (page, kind, old) = (job.page, job.goal.kind, job.page.part(&range));
        let shown = function.filter(|it| range.contains(&it.lines.start) && range.contains(&it.body));
        let with_notes = shown.filter(|it| job.brief.fault.is_some() && it.body > it.lines.start + SHORT_NOTES);
        let given = with_notes.map(|function| page.part(&(range.start..function.body))).unwrap_or_default();
        // Once it has left the faulty function as it was, what follows will be no fix. A sample may still add to the file.
        let end = shown.filter(|_| page.pointed_line().is_some()).map_or(range.end, |it| it.lines.end.min(range.end));
        let copy = page.part(&(range.start..end));
        let head = function.filter(|_| kind == Kind::Fix && job.sample == 0).map(|it| page.lines()[it.lines.start]);
        let has_left = |(rest, head): (&str, _)| {
            rest.lines().find(|it| !is_blank(it)).is_some_and(|it| indent(it) <= indent(head))
        };
        let only_copies = |reply: &str| code_in(reply).strip_prefix(&copy).zip(head).is_some_and(has_left);
        let question = job.question(EDIT, job.prompt(&range), &given, (old.len() - given.len()) / 2 + 300);
        let said = self.ask(Question { is_enough: Some(&only_copies), ..question }).await?;
        if only_copies(&said.text) {
            return Ok(Err(NO_CHANGE));
        }
        let merged = fence::content(&said).and_then(|new| merge(&old, &new, kind, &job.terms));
        let is_closed = |new: &String| unclosed(new) == unclosed(&old) || (old == page.text && unclosed(new) == 0);
        let Some(new) = merged.filter(is_closed) else { return Ok(Err(CUT_SHORT)) };
        if kind == Kind::Remove && new.len() >= old.len() {
            // A model that copies a line it should leave out can still point to it.
            let line = self.point(job, &range, "The line to delete is: `").await?;
            return Ok(line.map(|line| page.with(&block_at(&page.lines(), line), "")).ok_or(NO_CHANGE));
        }
        Ok(if new == old { Err(NO_CHANGE) } else { Ok(page.with(&range, &new)) })
    }

    /// The model cannot copy a bug that it does not see.
    async fn write_body(&mut self, job: &Job<'_>, Function { lines, body }: &Function) -> Work<Draft> {
        let (page, old) = (job.page, job.page.part(lines));
        let given = page.part(&(if lines.start <= FEWER_LINES { 0 } else { lines.start }..*body));
        let head = page.lines()[lines.start];
        let fault = gist_of(job.brief.fault.as_deref().unwrap_or_default());
        let outline = fence::block(&page.part(&(lines.start..*body)));
        let prompt = format!("Complete this function:\n{outline}\n\nThe last version of it failed:\n{fault}");
        let function_and_rest = |code: &str| {
            let lines = code.lines().collect_vec();
            let block = block_at(&lines, lines.iter().position(|line| line.trim() == head.trim())?);
            Some((lines[block.clone()].join("\n") + "\n", lines[block.end..].join("\n")))
        };
        let is_done = |reply: &str| function_and_rest(&code_in(reply)).is_some_and(|(_, rest)| !is_blank(&rest));
        let question = Question { is_enough: Some(&is_done), ..job.question(CREATE, prompt, &given, 300) };
        let new = fence::content(&self.ask(question).await?).and_then(|code| function_and_rest(&code));
        Ok(match new.filter(|(new, _)| unclosed(new) == unclosed(&old)) {
            Some((new, _)) if new.trim_end() == old.trim_end() => Err(NO_CHANGE),
            Some((new, _)) => Ok(page.with(lines, &new)),
            None => Err(CUT_SHORT),
        })
    }

    /// The line of `range` that the model names.
    async fn point(&mut self, job: &Job<'_>, range: &Range<usize>, opening: &str) -> Work<Option<usize>> {
        let lines = job.page.lines();
        let options = lines[range.clone()].iter().map(|line| line.trim()).filter(|line| line.len() > 2).unique();
        let question = Question { sample: job.sample, ..Question::new(EDIT, job.prompt(range), opening) };
        let chosen = self.pick(question, &options.collect_vec()).await?;
        Ok(range.clone().find(|at| Some(lines[*at].trim()) == chosen))
    }
}

/// The whole lines of code in a reply that is still being written.
fn code_in(reply: &str) -> String {
    let text = reply[..reply.rfind('\n').unwrap_or(0)].to_owned();
    fence::content(&ModelText { text, ..ModelText::default() }).unwrap_or_default()
}

/// The lines that say what went wrong. Most programs print them last, but test runners may add frames or totals.
fn gist_of(fault: &str) -> String {
    let is_a_frame = |line: &str| ["at ", "File \"", "Traceback"].iter().any(|it| line.trim_start().starts_with(it));
    let mut lines = fault.lines().filter(|line| names(line).next().is_some() && !is_a_frame(line)).collect_vec();
    // TAP gives the message under `error:`, far above the end.
    let tap_error = lines.iter().position(|line| line.starts_with(' ') && line.trim_start().starts_with("error:"));
    lines.truncate(tap_error.filter(|_| fault.contains("not ok ")).map_or(usize::MAX, |at| at + FAULT_LINES));
    clip(&lines.into_iter().tail(FAULT_LINES).join("\n"), LONGEST_FAULT).into_owned()
}

/// The new number for a line that has one. A model that is told "120 would be better" may well write 60.
fn number_for<'a>(page: &Page, goal: &'a Goal) -> Option<&'a str> {
    let is_a_number = |word: &&str| word.parse::<u64>().is_ok();
    names(page.lines()[page.anchor(&goal.terms)?]).find(is_a_number).filter(|_| goal.kind == Kind::Change)?;
    names(&goal.prose).filter(|word| is_a_number(word) && !names(&page.text).contains(word)).exactly_one().ok()
}

fn reference(page: &Page, terms: &Terms) -> Option<String> {
    let range = page.excerpt(page.anchor(terms).unwrap_or(0), LONGEST_REFERENCE)?;
    Some(format!("{}, for reference:\n{}\n\n", page.path, fence::block(&page.part(&range))))
}

/// How many more braces `text` opens than it closes. A model that stops in the middle of its code leaves some.
fn unclosed(text: &str) -> isize {
    let code = ["'{'", "'}'", "\"{\"", "\"}\""].iter().fold(text.to_owned(), |code, literal| code.replace(literal, ""));
    code.matches('{').count().cast_signed() - code.matches('}').count().cast_signed()
}
