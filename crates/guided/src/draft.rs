//! Has the model write a file's new text, and lets only a sound one through.

use agent_core::Message;
use agent_core::text::clip;

use crate::fence;
use crate::guide::{Guide, Interruption, Question, Shown};
use crate::merge::{closes, merge};
use crate::page::{Page, Size, indent, is_blank};
use crate::task::{Kind, Task, is_path};
use crate::words::has_any;

/// The model copies all that it is shown, slowly and with a slip now and then, so it is shown little.
const LINES: usize = 40;
const FEWER_LINES: usize = 7;
const LONGEST_REFERENCE: Size = Size { lines: 25, bytes: 800 };
const LONGEST_FAULT: usize = 600;
const NEW_FILE_TOKENS: u64 = 1500;

/// What the model is told besides the file and the request.
#[derive(Default)]
pub(crate) struct DraftContext {
    /// Files to look at.
    pub(crate) references: Vec<Page>,
    /// What is wrong with the file as it is.
    pub(crate) fault: Option<String>,
}

impl Guide<'_> {
    /// The new text of `page`. The error says why there is none.
    pub(crate) async fn draft(
        &mut self,
        page: &Page,
        task: &Task,
        brief: &DraftContext,
    ) -> Result<Result<String, &'static str>, Interruption> {
        if is_blank(&page.text) {
            return self.draft_new(&page.path, task, brief).await;
        }
        let (mut why_not, mut tried) = ("it is too long to rewrite whole, and no part of it fits the request", None);
        let end = matches!(task.kind, Some(Kind::Add | Kind::Create)).then_some(usize::MAX);
        for lines in [LINES, FEWER_LINES] {
            let range = page.excerpt(&task.terms, Size { lines, bytes: self.room() / 3 }, end);
            let Some(range) = range.filter(|range| tried.replace(range.clone()).as_ref() != Some(range)) else {
                continue;
            };
            let old = page.part(&range);
            let prompt = self.edit_prompt(page, &old, task, brief);
            let heading = format!("Updated {}:", page.path);
            let most_tokens = old.len() as u64 / 2 + 400;
            let written =
                self.write_block(include_str!("prompts/edit.txt"), &prompt, &heading, &page.path, most_tokens).await?;
            let mut new = match written.and_then(|new| merge(&old, &new, task)) {
                Some(new) if unclosed(&new) == unclosed(&old) || (old == page.text && unclosed(&new) == 0) => new,
                _ => {
                    why_not = "the model's rewrite was cut short";
                    continue;
                }
            };
            if new == old && task.kind == Some(Kind::Remove) {
                // A model that copies a line it should leave out can still point to it.
                let prompt = format!("{prompt}\nShow only the code that must be deleted.");
                let quote = self.write_block(
                    include_str!("prompts/edit.txt"),
                    &prompt,
                    "The code to delete:",
                    &page.path,
                    most_tokens,
                );
                new = merge(&old, &without(&old, &quote.await?.unwrap_or_default()), task).unwrap_or(new);
            }
            if new != old {
                return Ok(Ok(page.with(&range, &new)));
            }
            why_not = "the model's rewrite had no change that fits the request";
        }
        Ok(Err(why_not))
    }

    async fn draft_new(
        &mut self,
        path: &str,
        task: &Task,
        brief: &DraftContext,
    ) -> Result<Result<String, &'static str>, Interruption> {
        let prompt = format!("{}{}", references(task, brief, path), self.request_text(task));
        let system = include_str!("prompts/create.txt");
        Ok(match self.write_block(system, &prompt, &format!("{path}:"), path, NEW_FILE_TOKENS).await? {
            Some(text) if is_blank(&text) && !has_any("empty blank", &task.instruction) => {
                Err("the model wrote nothing")
            }
            Some(text) if unclosed(&text) <= 0 => Ok(text),
            _ => Err("the model's text was cut short"),
        })
    }

    /// A name for the file that `task` asks for.
    pub(crate) async fn name_file(&mut self, task: &Task) -> Result<Option<String>, Interruption> {
        let messages = vec![Message::user(format!(
            "{}\n\n{}\nWhat should the file be called?",
            self.list()?.overview(),
            task.instruction
        ))];
        let system = include_str!("prompts/name.txt");
        let said = self.ask(Question { system, messages, most_tokens: 30, ..Question::default() }).await?;
        let mut words = said.text.split([' ', '\n', '`', '"', '\'']).map(|word| word.trim_end_matches(['.', ',']));
        Ok(words.find(|word| is_path(word) && !word.starts_with(['/', '~']) && !word.contains("..")).map(str::to_owned))
    }

    fn request_text(&self, task: &Task) -> String {
        let earlier = self.turn.earlier.as_ref().filter(|_| task.refers_back() && task.mentions.is_empty());
        let earlier = earlier.map(|(goal, _)| format!("The request before was: {goal}\nNow: ")).unwrap_or_default();
        earlier + &task.prompt(self.room() / 2)
    }

    fn edit_prompt(&self, page: &Page, excerpt: &str, task: &Task, brief: &DraftContext) -> String {
        let fault = brief.fault.as_ref().map(|fault| format!("\n\nThe problem now:\n{}", clip(fault, LONGEST_FAULT)));
        let (others, request) = (references(task, brief, &page.path), self.request_text(task));
        format!("{others}{}:\n{}\n\n{request}{}", page.path, fence::block(excerpt), fault.unwrap_or_default())
    }

    /// The code block that the model writes under `heading`; `None` if it wrote no whole one.
    async fn write_block(
        &mut self,
        system: &str,
        prompt: &str,
        heading: &str,
        path: &str,
        most_tokens: u64,
    ) -> Result<Option<String>, Interruption> {
        let may_hold_blocks = has_any("md mdx markdown", path) || prompt.contains("````");
        let fence = if may_hold_blocks { "````" } else { "```" };
        let question = Question {
            system,
            messages: vec![Message::user(prompt)],
            prefill: format!("{heading}\n{fence}\n"),
            stop: Some(format!("\n{fence}")),
            most_tokens,
            shown: Shown::Call("write_file"),
        };
        Ok(fence::content(&self.ask(question).await?))
    }
}

fn references(task: &Task, brief: &DraftContext, but: &str) -> String {
    let shown = |page: &Page| {
        let range = page.excerpt(&task.terms, LONGEST_REFERENCE, Some(0))?;
        Some(format!("{}, for reference:\n{}\n\n", page.path, fence::block(&page.part(&range))))
    };
    brief.references.iter().filter(|page| page.path != but).take(2).filter_map(shown).collect()
}

/// How many more braces `text` opens than it closes. A model that stops in the middle of its code leaves some.
fn unclosed(text: &str) -> isize {
    let count = |brace: char| {
        let literals = ['\'', '"'].map(|quote| text.matches(&format!("{quote}{brace}{quote}")).count());
        (text.matches(brace).count() - literals.iter().sum::<usize>()).cast_signed()
    };
    count('{') - count('}')
}

/// `text` without the lines of `quote` and what is nested under them, if they stand together in it.
fn without(text: &str, quote: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    let quote: Vec<_> = quote.trim().lines().map(str::trim).collect();
    let is_quoted = |run: &[&str]| run.iter().map(|line| line.trim()).eq(quote.iter().copied());
    let Some(start) = lines.windows(quote.len().max(1)).position(is_quoted) else { return text.into() };
    let (margin, end) = (indent(lines[start]), start + quote.len());
    let nested = lines[end..].iter().take_while(|line| indent(line) > margin || is_blank(line)).count();
    let is_open = end == start + 1 || indent(lines[end - 1]) > margin;
    let closer = lines.get(end + nested).filter(|line| is_open && indent(line) == margin && closes(line));
    let rest = &lines[end + nested + usize::from(closer.is_some())..];
    lines[..start].iter().chain(rest).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_head_takes_its_block_with_it() {
        let text = "a {\n  x\n\n  y\n}\nb {\n  z\n}\n";
        let cases = [("a {", "b {\n  z\n}\n"), ("z", "a {\n  x\n\n  y\n}\nb {\n}\n"), ("c", text), ("", text)];
        cases.into_iter().for_each(|(quote, left)| assert_eq!(without(text, quote), left, "{quote}"));
    }
}
