//! Answers a question. Where a search or a command knows better than the model, its result is part of the answer.

use agent_core::text::{clip, thousands};
use agent_core::{Message, Part};

use crate::ask::{Question, Shown, assistant};
use crate::fence;
use crate::find::NamedFile;
use crate::goal::Goal;
use crate::guide::{Guide, Interruption};
use crate::intent::{LIKELY, SURE, about};
use crate::lines::is_test;
use crate::page::{Page, Size};
use crate::shell::{Run, UNASKED_COMMAND, as_argument, command_for};
use crate::words::distinct;

const ANSWER: &str = include_str!("prompts/answer.txt");
const MOST_FILES: usize = 3;
const MOST_PLACES: usize = 20;
const MOST_TOKENS: u64 = 400;
/// From these odds of a wish for a command on, the model is offered some that only read.
const WORTH_A_LOOK: f64 = 0.12;
const LOOKS: [&str; 4] =
    ["git status --short --branch", "git log -5 --oneline", "git rev-list --count HEAD", "du -sh *"];
const NO_COMMAND: &str = "cat";

impl Guide<'_> {
    /// `run` is the odds that the answer takes a command.
    pub(crate) async fn answer(&mut self, goal: &mut Goal, run: f64) -> Result<(), Interruption> {
        let named = self.named_pages(goal)?;
        match self.look(goal, &named, run).await? {
            Some(run) if run.outcome.was_denied() => self.report.push(run.account()),
            Some(run) => return self.answer_from(&run, goal).await,
            None => {}
        }
        let has_its_own = !named.is_empty() || goal.has_a_text_of_its_own() || !self.turn.images.is_empty();
        let mut paths = if has_its_own { Vec::new() } else { self.search(goal, "", &|_| true).await? };
        let follows_up = paths.is_empty() && !has_its_own;
        let mut shown = Vec::new();
        if follows_up {
            let listing = self.list()?;
            let readme = listing.paths.iter().find(|path| path.to_lowercase().starts_with("readme"));
            paths = if self.focus.is_empty() { readme.cloned().into_iter().collect() } else { self.focus.clone() };
            shown.push(listing.overview());
        }
        paths.truncate(MOST_FILES);
        let pages = [named, self.read_paths(&paths, &goal.terms)?].concat();
        let places = self.places_of_names(goal)?;

        let size = Size { lines: 60 / pages.len().max(1), bytes: self.room() / 2 / pages.len().max(1) };
        let mut sources = Vec::new();
        for page in &pages {
            // A question about a whole file is best served by its start.
            let start =
                || (1..=size.lines.min(page.all().end)).rev().map(|end| 0..end).find(|range| page.fits(range, size));
            let Some(range) = page.anchor(&goal.terms).and_then(|at| page.excerpt(at, size)).or_else(start) else {
                continue;
            };
            let mut source = page.path.clone();
            if !page.is_whole || range != page.all() {
                let total = page.total_lines.map(|total| format!(" of {}", thousands(total))).unwrap_or_default();
                source += &format!(" (lines {}–{}{total})", page.first + range.start, page.first + range.end - 1);
            }
            shown.push(format!("{source}:\n{}", fence::block(&page.part(&range))));
            sources.push(source);
        }
        shown.extend(places.iter().cloned().chain([goal.prompt(self.room())]));
        let earlier = self.turn.earlier.iter().filter(|_| follows_up);
        let mut messages: Vec<_> =
            earlier.flat_map(|(goal, answer)| [Message::user(goal), assistant(answer)]).collect();
        let mut question = Message::user(shown.join("\n\n"));
        question.parts.extend(self.turn.images.iter().cloned().map(Part::Image));
        messages.push(question);
        self.say_from(messages).await?;
        self.report.extend(places);
        // The model may have taken the question for an order, and claim to have carried it out.
        self.report.push(match sources.join(", ") {
            none if none.is_empty() => "No file was read or changed for this answer.".into(),
            sources => format!("From {sources}. Nothing was changed for this answer."),
        });
        self.focus = pages.into_iter().map(|page| page.path).collect();
        Ok(())
    }

    pub(crate) async fn answer_from(&mut self, run: &Run, goal: &Goal) -> Result<(), Interruption> {
        let output = fence::block(&clip(&run.outcome.text, self.room() / 2));
        self.say_from(vec![Message::user(format!("The output of `{}`:\n{output}\n\n{}", run.command, goal.gist()))])
            .await?;
        self.report.push(run.account());
        Ok(())
    }

    /// Adds the model's own words to the report.
    async fn say_from(&mut self, messages: Vec<Message>) -> Result<(), Interruption> {
        let question =
            Question { system: ANSWER, messages, most_tokens: MOST_TOKENS, shown: Shown::Text, ..Question::default() };
        let said = self.ask(question).await?;
        self.report.push(match said.text.trim() {
            "" => "The model gave no answer.".into(),
            text if said.was_cut => format!("{text} […]"),
            text => text.into(),
        });
        Ok(())
    }

    fn named_pages(&mut self, goal: &Goal) -> Result<Vec<Page>, Interruption> {
        let places = self.resolve(&goal.mentions, &goal.prose)?;
        let mut pages = Vec::new();
        for file in self.read(&places[..places.len().min(MOST_FILES)], &goal.terms)? {
            match file {
                NamedFile::Read(page) => pages.push(page),
                NamedFile::Unreadable(cause) => return Err(Interruption::NotAllowed(cause)),
                NamedFile::Missing(_) => {}
            }
        }
        Ok(pages)
    }

    /// Runs the command that answers the question, if there is one. A question never gets a command of the model's own.
    async fn look(&mut self, goal: &Goal, named: &[Page], odds: f64) -> Result<Option<Run>, Interruption> {
        if odds < WORTH_A_LOOK || !self.has_tool("run_shell") {
            return Ok(None);
        }
        let script = named.first().filter(|page| !goal.spares(&page.path));
        if let Some((page, command)) = script.and_then(|page| Some((page, command_for(&page.path)?))) {
            let options: [&[&str]; 2] = [&["prints", "outputs", "returns", "produces"], &["does", "contains", "has"]];
            if self.weigh(about(goal, "You want to know what the script"), &options).await?.of("prints") >= LIKELY {
                if !self.only_prints(page).await? {
                    self.doubt = Some(format!("{} may change files", page.path));
                }
                return self.run(&command).map(Some);
            }
        }
        let paths = named.iter().filter_map(|page| as_argument(&page.path));
        let mut reading: Vec<_> = paths.flat_map(|path| [format!("wc -l {path}"), format!("du -h {path}")]).collect();
        reading.extend(LOOKS.iter().filter(|_| named.is_empty()).map(|look| (*look).to_owned()));
        let tests = self.test_command().filter(|_| is_test(&goal.prose));
        let others = goal.commands.iter().chain(&tests).filter(|_| odds >= LIKELY);
        let options: Vec<_> = reading.iter().chain(others).map(String::as_str).chain([NO_COMMAND]).collect();
        let chosen = self.pick(about(goal, "To find out, I will run `"), &options).await?;
        let Some(command) = chosen.filter(|command| *command != NO_COMMAND) else { return Ok(None) };
        let is_the_users = goal.commands.iter().any(|it| it == command);
        self.doubt = is_the_users.then(|| UNASKED_COMMAND.into());
        self.run(command).map(Some)
    }

    /// As far as the model can tell from all of it.
    async fn only_prints(&mut self, script: &Page) -> Result<bool, Interruption> {
        if !script.is_whole || !script.fits(&script.all(), Size { lines: 40, bytes: self.room() / 2 }) {
            return Ok(false);
        }
        let text = format!("{}\nWhat does this script do?", fence::block(&script.text));
        let question = Question {
            system: ANSWER,
            messages: vec![Message::user(text)],
            prefill: "It".into(),
            ..Question::default()
        };
        let harmless = ["prints", "calculates", "computes", "counts", "sums", "outputs"];
        let harmful = ["changes", "deletes", "removes", "creates", "writes", "copies", "runs", "installs", "cleans"];
        Ok(self.weigh(question, &[&harmless, &harmful]).await?.of("prints") >= SURE)
    }

    /// A sentence for each name from the code that the question has, with every place where it stands.
    fn places_of_names(&mut self, goal: &Goal) -> Result<Vec<String>, Interruption> {
        let mut sentences = Vec::new();
        for name in goal.identifiers().into_iter().take(2).filter(|_| !goal.has_a_trace()) {
            let (hits, is_all) = self.uses_of(name)?;
            let places = distinct(hits.iter().take(MOST_PLACES).map(|hit| format!("{}:{}", hit.path, hit.line)));
            let more = if is_all && hits.len() <= MOST_PLACES { "" } else { " and more" };
            sentences.extend(
                (!places.is_empty()).then(|| format!("A search finds `{name}` at {}{more}.", places.join(", "))),
            );
        }
        Ok(sentences)
    }
}
