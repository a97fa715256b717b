//! Answers a question, from the parts of the project that it is about.

use agent_core::{Message, Part};

use crate::fence;
use crate::find::NamedFile;
use crate::guide::{Guide, Interruption, Question, Shown, assistant};
use crate::page::{Page, Size};
use crate::task::Task;
use crate::words::has_any;

const ABOUT_THE_PROJECT: &str = "project repo repository codebase folder directory files";
const MOST_FILES: usize = 3;
/// The share of a question's terms that a file must have to be worth reading, and of the best file's score.
const RELEVANT: f64 = 0.3;
const RIVAL: f64 = 0.7;
const MOST_TOKENS: u64 = 600;

impl Guide<'_> {
    pub(crate) async fn answer(&mut self, task: &Task) -> Result<(), Interruption> {
        let mut pages = self.sources(task)?;
        let mut shown = Vec::new();
        if pages.is_empty() && has_any(ABOUT_THE_PROJECT, &task.instruction) {
            let listing = self.list()?;
            shown.push(listing.overview());
            pages =
                self.read_pages(&Vec::from_iter(listing.resolve("README").map(|path| (path, None))), &task.terms)?;
        }
        let size = Size { lines: 120 / pages.len().max(1), bytes: self.room() * 2 / 3 / pages.len().max(1) };
        let mut sources = Vec::new();
        for page in &pages {
            // A question about a whole file is best served by its start.
            let start = || {
                (1..=size.lines.min(page.lines().len()))
                    .rev()
                    .map(|end| 0..end)
                    .find(|range| page.part(range).len() <= size.bytes)
            };
            let Some(range) = page.excerpt(&task.terms, size, None).or_else(start) else { continue };
            shown.push(format!("{}:\n{}", page.path, fence::block(&page.part(&range))));
            sources.push(match page.is_whole && range.len() == page.lines().len() {
                true => page.path.clone(),
                false => format!("{} (lines {}–{})", page.path, page.first + range.start, page.first + range.end - 1),
            });
        }
        let is_chat = shown.is_empty();
        let earlier = self.turn.earlier.iter().filter(|_| is_chat || task.refers_back());
        let mut messages: Vec<_> =
            earlier.flat_map(|(goal, answer)| [Message::user(goal), assistant(answer)]).collect();
        shown.push(task.prompt(self.room()));
        let mut question = Message::user(shown.join("\n\n"));
        question.parts.extend(self.turn.images.iter().cloned().map(Part::Image));
        messages.push(question);
        let system = if is_chat { include_str!("prompts/chat.txt") } else { include_str!("prompts/answer.txt") };
        self.say(system, messages, MOST_TOKENS).await?;
        // The model may have taken the question for an order, and claim to have carried it out.
        if !sources.is_empty() {
            self.report.push(format!("From {}. Nothing was changed for this answer.", sources.join(", ")));
            self.focus = pages.into_iter().map(|page| page.path).collect();
        } else if self.listing.is_some() || self.has_searched {
            self.report.push("No file was read or changed for this answer.".into());
        }
        Ok(())
    }

    /// Adds the model's own words to the report.
    pub(crate) async fn say(
        &mut self,
        system: &str,
        messages: Vec<Message>,
        most_tokens: u64,
    ) -> Result<(), Interruption> {
        let said =
            self.ask(Question { system, messages, most_tokens, shown: Shown::Text, ..Question::default() }).await?;
        self.report.push(match said.text.trim() {
            "" => "The model gave no answer.".into(),
            text if said.was_cut => format!("{text} […]"),
            text => text.into(),
        });
        Ok(())
    }

    fn sources(&mut self, task: &Task) -> Result<Vec<Page>, Interruption> {
        let mut pages = Vec::new();
        for (_, file) in self.read_named(task)? {
            match file {
                NamedFile::Read(page) => pages.push(page),
                NamedFile::Unreadable(cause) => return Err(Interruption::GaveUp(cause)),
                NamedFile::Missing => {}
            }
        }
        let has_its_own_text = task.text.len() > task.instruction.len() || !self.turn.images.is_empty();
        if !pages.is_empty() || has_its_own_text {
            return Ok(pages);
        }
        let mut ranked = self.search(&task.subject)?;
        ranked.retain(|file| file.share >= RELEVANT);
        let rivals = ranked.iter().take(MOST_FILES).filter(|file| file.score >= RIVAL * ranked[0].score);
        let mut paths: Vec<_> = rivals.map(|file| file.path.clone()).collect();
        if paths.is_empty() && task.refers_back() {
            paths.extend(self.focus.iter().take(MOST_FILES).cloned());
        }
        self.read_pages(&paths.iter().map(|path| (path.as_str(), None)).collect::<Vec<_>>(), &task.terms)
    }
}
