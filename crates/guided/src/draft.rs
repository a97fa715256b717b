//! Has the model write a file's new text, and lets only a sound one through.
//!
//! A small model's commonest failure is to copy what it is shown. So each attempt shows it something else: the block in
//! question, only the lines that it points to, or a function's name and notes without its body.

use std::ops::Range;

use agent_core::Message;
use agent_core::text::clip;

use crate::ask::{ModelText, Question, Shown};
use crate::change::ATTEMPTS;
use crate::fence;
use crate::goal::Goal;
use crate::guide::{Guide, Interruption};
use crate::intent::Kind;
use crate::merge::{block_at, merge};
use crate::page::{Function, Page, Size, indent, is_blank};
use crate::words::{Terms, distinct, names};

/// The model copies slowly and with a slip now and then, so it is shown little.
const LINES: usize = 30;
const FEWER_LINES: usize = 7;
/// For a function that would otherwise be cut, or a file in which nothing points to a place.
const MOST_LINES: usize = 90;
/// A longer body holds more than a name and notes can tell.
const LONGEST_BODY: usize = 30;
/// Longer notes are written for the model, which reads several times as fast as it writes.
const SHORT_NOTES: usize = 3;
const LONGEST_REFERENCE: Size = Size { lines: 20, bytes: 700 };
const FAULT_LINES: usize = 5;
const LONGEST_FAULT: usize = 400;
const NEW_FILE_TOKENS: u64 = 1500;
const EDIT: &str = include_str!("prompts/edit.txt");
const CREATE: &str = include_str!("prompts/create.txt");
const NO_CHANGE: &str = "the model's rewrite had no change that fits the request";
const CUT_SHORT: &str = "the model's rewrite was cut short";

#[derive(Default)]
pub(crate) struct Brief {
    pub(crate) kind: Kind,
    /// The output of a check that fails on the file as it is.
    pub(crate) fault: Option<String>,
    /// What a new file is to begin with.
    pub(crate) opening: &'static str,
    /// A check will judge the attempt.
    pub(crate) is_checked: bool,
    /// What was wrong with the last attempt.
    pub(crate) setback: Option<String>,
    /// Counted from 0, over all of `--tries`.
    pub(crate) attempt: u32,
}

/// The new text of a file, or why there is none.
type Draft = Result<String, &'static str>;

/// What every question about one file has.
struct Job<'a> {
    page: &'a Page,
    kind: Kind,
    fault: Option<&'a str>,
    terms: Terms,
    /// What goes before the file's text, and after it.
    references: String,
    request: String,
    opening: &'a str,
    sample: u32,
}

impl Job<'_> {
    fn prompt(&self, range: &Range<usize>) -> String {
        format!("{}{}:\n{}\n\n{}", self.references, self.page.path, fence::block(&self.page.part(range)), self.request)
    }
}

impl Guide<'_> {
    pub(crate) async fn draft(
        &mut self,
        page: &Page,
        goal: &Goal,
        brief: &Brief,
        (references, follows_up): (&[Page], bool),
    ) -> Result<Draft, Interruption> {
        let earlier = self.turn.earlier.as_ref().filter(|_| follows_up);
        let earlier = earlier.map(|(goal, _)| format!("The request before was: {goal}\nNow: ")).unwrap_or_default();
        let fault = brief.fault.as_deref().map(|fault| format!("\n\nThe problem now:\n{}", end_of(fault)));
        let setback = brief.setback.as_deref().filter(|_| fault.is_none());
        let setback = setback.map(|setback| format!("\n\nAvoid this error:\n{}", end_of(setback))).unwrap_or_default();
        let clues: String = references.iter().filter_map(Page::pointed_line).chain(brief.fault.as_deref()).collect();
        let terms = if clues.is_empty() { goal.terms.clone() } else { Terms::of(&format!("{} {clues}", goal.prose)) };
        // The output of a failed test quotes what matters of it.
        let shown =
            references.iter().filter(|other| other.path != page.path && (fault.is_none() || other.pointed.is_none()));
        let references = shown.take(2).filter_map(|other| reference(other, &terms)).collect();
        let request = format!("{earlier}{}{}{setback}", goal.prompt(self.room() / 2), fault.unwrap_or_default());
        let mut job = Job {
            page,
            terms,
            kind: brief.kind,
            fault: brief.fault.as_deref(),
            references,
            request,
            opening: brief.opening,
            sample: brief.attempt,
        };
        if is_blank(&page.text) {
            return self.write_file(&job).await;
        }

        let size = |lines| Size { lines, bytes: self.room() / 2 };
        let adds = matches!(brief.kind, Kind::Add | Kind::Create);
        let anchor = page.anchor(&job.terms).or(adds.then_some(usize::MAX));
        let function = page.function_at(anchor).filter(|function| page.fits(&function.lines, size(MOST_LINES)));
        let wide = match (&function, anchor) {
            _ if page.fits(&page.all(), size(LINES)) => Some(page.all()),
            (Some(function), _) if brief.kind == Kind::Fix || function.lines.len() > LINES => {
                Some(function.lines.clone())
            }
            (_, Some(anchor)) => page.excerpt(anchor, size(LINES)),
            _ => Some(page.all()).filter(|all| page.fits(all, size(MOST_LINES))),
        };
        let Some(wide) = wide else {
            return Ok(Err("it is too long to rewrite whole, and no part of it fits the request"));
        };
        let may_start_afresh = |function: &&Function| {
            brief.is_checked && brief.fault.is_some() && function.lines.end - function.body <= LONGEST_BODY
        };
        match (brief.attempt, function.as_ref().filter(may_start_afresh)) {
            (0, _) => {
                let first = self.rewrite(&job, wide.clone(), function.as_ref()).await?;
                // A model that is told "120 would be better" may well write 60.
                let new_number = |text: &str| {
                    let is_new = |word: &&str| word.parse::<u64>().is_ok() && names(&page.text).all(|old| old != *word);
                    distinct(names(text).filter(is_new).map(str::to_owned))
                };
                let (wanted, written) = (new_number(&goal.prose), new_number(first.as_deref().unwrap_or_default()));
                let ([number], [_]) = (&wanted[..], &written[..]) else { return Ok(first) };
                if wanted == written || brief.kind != Kind::Change {
                    return Ok(first);
                }
                let job = Job { request: format!("{}\nIf a value changes, use {number}.", job.request), ..job };
                Ok(self.rewrite(&job, wide, None).await?.ok().filter(|new| new_number(new) == wanted).map_or(first, Ok))
            }
            (attempt, Some(function)) if attempt % (2 * ATTEMPTS) != ATTEMPTS => {
                // The first time, what it is shown is difference enough.
                job.sample = if attempt == 1 { 0 } else { attempt };
                self.write_body(&job, function).await
            }
            (attempt, _) if attempt % ATTEMPTS == 1 && !adds && wide.len() > FEWER_LINES => {
                job.sample = attempt - 1;
                let Some(line) = self.point(&job, &wide, "The line to change is:").await? else {
                    return Ok(Err(NO_CHANGE));
                };
                let Some(narrow) = page.excerpt(line, Size { lines: FEWER_LINES, bytes: usize::MAX }) else {
                    return Ok(Err(NO_CHANGE));
                };
                self.rewrite(&job, narrow, None).await
            }
            _ => self.rewrite(&job, wide, function.as_ref()).await,
        }
    }

    async fn rewrite(
        &mut self,
        job: &Job<'_>,
        range: Range<usize>,
        function: Option<&Function>,
    ) -> Result<Draft, Interruption> {
        let (page, kind, old) = (job.page, job.kind, job.page.part(&range));
        let has_long_notes = |function: &&Function| {
            function.body > function.lines.start + SHORT_NOTES
                && range.contains(&function.lines.start)
                && range.contains(&function.body)
        };
        let given = function.filter(has_long_notes).filter(|_| job.fault.is_some());
        let given = given.map(|function| page.part(&(range.start..function.body))).unwrap_or_default();
        // Once it has left the faulty function as it was, what follows will be no fix. A sample may still add to the file.
        let end = function
            .filter(|it| page.pointed_line().is_some() && range.contains(&it.lines.start))
            .map_or(range.end, |it| it.lines.end.min(range.end));
        let copy = page.part(&(range.start..end));
        let margin = function.map_or(0, |function| indent(page.lines()[function.lines.start]));
        let has_left =
            |rest: &str| rest.lines().find(|line| !is_blank(line)).is_some_and(|line| indent(line) <= margin);
        let may_stop = kind == Kind::Fix && function.is_some() && job.sample == 0;
        let only_copies = |reply: &str| may_stop && code_in(reply).strip_prefix(&copy).is_some_and(has_left);
        let mut question =
            self.question_for_code(EDIT, job.prompt(&range), (&format!("Updated {}:", page.path), &given), job);
        question.most_tokens = (old.len() - given.len()) as u64 / 2 + 300;
        question.is_enough = Some(&only_copies);
        let said = self.ask(question).await?;
        if only_copies(&said.text) {
            return Ok(Err(NO_CHANGE));
        }
        let merged = fence::content(&said).and_then(|new| merge(&old, &new, kind, &job.terms));
        let is_closed = |new: &String| unclosed(new) == unclosed(&old) || (old == page.text && unclosed(new) == 0);
        let Some(new) = merged.filter(is_closed) else { return Ok(Err(CUT_SHORT)) };
        if kind == Kind::Remove && new.len() >= old.len() {
            // A model that copies a line it should leave out can still point to it.
            let line = self.point(job, &range, "The line to delete is:").await?;
            return Ok(line.map(|line| page.with(&block_at(&page.lines(), line), "")).ok_or(NO_CHANGE));
        }
        Ok(if new == old { Err(NO_CHANGE) } else { Ok(page.with(&range, &new)) })
    }

    /// The model cannot copy a bug that it does not see.
    async fn write_body(&mut self, job: &Job<'_>, function: &Function) -> Result<Draft, Interruption> {
        let page = job.page;
        let start = if function.lines.start <= FEWER_LINES { 0 } else { function.lines.start };
        let given = page.part(&(start..function.body));
        let head = page.lines()[function.lines.start];
        let fault = end_of(job.fault.unwrap_or_default());
        let outline = fence::block(&page.part(&(function.lines.start..function.body)));
        let prompt = format!("Complete this function:\n{outline}\n\nThe last version of it failed:\n{fault}");
        let body_of = |code: &str| {
            let lines: Vec<_> = code.lines().collect();
            let block = block_at(&lines, lines.iter().position(|line| line.trim() == head.trim())?);
            let goes_on = lines[block.end..].iter().any(|line| !is_blank(line) && indent(line) <= indent(head));
            Some((lines[block].join("\n").trim_end().to_owned() + "\n", goes_on))
        };
        let is_past_its_end = |reply: &str| body_of(&code_in(reply)).is_some_and(|(_, goes_on)| goes_on);
        let mut question = self.question_for_code(CREATE, prompt, (&format!("{}:", page.path), &given), job);
        question.without_prefill = format!("Begin with:\n{}", fence::block(&given));
        question.most_tokens = 300;
        question.is_enough = Some(&is_past_its_end);
        let new = fence::content(&self.ask(question).await?).and_then(|code| body_of(&code));
        let old = page.part(&function.lines);
        Ok(match new.filter(|(new, _)| unclosed(new) == unclosed(&old)) {
            Some((new, _)) if new.trim_end() == old.trim_end() => Err(NO_CHANGE),
            Some((new, _)) => Ok(page.with(&function.lines, &new)),
            None => Err(CUT_SHORT),
        })
    }

    async fn write_file(&mut self, job: &Job<'_>) -> Result<Draft, Interruption> {
        let prompt = format!("{}{}", job.references, job.request);
        let mut question = self.question_for_code(CREATE, prompt, (&format!("{}:", job.page.path), job.opening), job);
        question.most_tokens = NEW_FILE_TOKENS;
        Ok(fence::content(&self.ask(question).await?).filter(|text| unclosed(text) <= 0).ok_or(CUT_SHORT))
    }

    /// The line of `range` that the model names.
    async fn point(
        &mut self,
        job: &Job<'_>,
        range: &Range<usize>,
        opening: &str,
    ) -> Result<Option<usize>, Interruption> {
        let lines = job.page.lines();
        let options = distinct(lines[range.clone()].iter().map(|line| line.trim()).filter(|line| line.len() > 2));
        let messages = vec![Message::user(job.prompt(range))];
        let sample = job.sample;
        let question =
            Question { system: EDIT, messages, prefill: format!("{opening} `"), sample, ..Question::default() };
        let chosen = self.pick(question, &options).await?;
        Ok(range.clone().find(|at| Some(lines[*at].trim()) == chosen))
    }

    /// Its reply is a code block under `heading` that begins with `given`.
    fn question_for_code<'q>(
        &mut self,
        system: &'q str,
        prompt: String,
        (heading, given): (&str, &str),
        job: &Job<'_>,
    ) -> Question<'q> {
        let may_hold_blocks = job.page.path.ends_with(".md") || prompt.contains("````");
        let fence = if may_hold_blocks { "````" } else { "```" };
        Question {
            system,
            messages: vec![Message::user(prompt)],
            postscript: self.rules(),
            // A line break and the indentation after it are one token, so the model has to write the break itself.
            prefill: format!("{heading}\n{fence}\n{}", given.trim_end()),
            stop: Some(format!("\n{fence}")),
            sample: job.sample,
            shown: Shown::Call("write_file"),
            ..Question::default()
        }
    }
}

/// The whole lines of code in a reply that is still being written.
fn code_in(reply: &str) -> String {
    let text = reply[..reply.rfind('\n').unwrap_or(0)].to_owned();
    fence::content(&ModelText { text, ..ModelText::default() }).unwrap_or_default()
}

/// The lines that say what went wrong. Most programs print them last, though some add the stack after them.
fn end_of(fault: &str) -> String {
    let is_a_frame = |line: &str| ["at ", "File \"", "Traceback"].iter().any(|it| line.trim_start().starts_with(it));
    let says_something = |line: &&str| line.chars().any(char::is_alphanumeric) && !is_a_frame(line);
    let lines: Vec<_> = fault.lines().filter(says_something).collect();
    clip(&lines[lines.len().saturating_sub(FAULT_LINES)..].join("\n"), LONGEST_FAULT).into_owned()
}

fn reference(page: &Page, terms: &Terms) -> Option<String> {
    let range = page.excerpt(page.anchor(terms).unwrap_or(0), LONGEST_REFERENCE)?;
    Some(format!("{}, for reference:\n{}\n\n", page.path, fence::block(&page.part(&range))))
}

/// How many more braces `text` opens than it closes. A model that stops in the middle of its code leaves some.
fn unclosed(text: &str) -> isize {
    let count = |brace: char| {
        let literals = ['\'', '"'].map(|quote| text.matches(&format!("{quote}{brace}{quote}")).count());
        (text.matches(brace).count() - literals.iter().sum::<usize>()).cast_signed()
    };
    count('{') - count('}')
}
