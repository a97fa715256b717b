//! Answers a question. Where a search or a command knows better than the model, its result is part of the answer.

use agent_core::Message;
use agent_core::text::{clip, thousands};
use itertools::Itertools;

use crate::ask::{Question, assistant};
use crate::fence;
use crate::find::overview;
use crate::goal::Goal;
use crate::guide::{Guide, Work};
use crate::intent::{LIKELY, SURE, about};
use crate::lines::is_test;
use crate::page::{Page, Size};
use crate::shell::{Run, UNASKED_COMMAND, as_argument, command_for};

const ANSWER: &str = include_str!("prompts/answer.txt");
const MOST_FILES: usize = 3;
const MOST_PLACES: usize = 20;
/// From these odds of a wish for a command on, the model is offered some that only read.
const WORTH_A_LOOK: f64 = 0.12;
const LOOKS: &[&str] =
    &["git status --short --branch", "git log -5 --oneline", "git rev-list --count HEAD", "du -sh *"];
const NO_COMMAND: &str = "cat";

impl Guide<'_> {
    pub(crate) async fn answer(&mut self, goal: &mut Goal) -> Work {
        let places = self.resolve(&goal.mentions, &goal.prose)?;
        let mut pages = self.read(&places[..places.len().min(MOST_FILES)], &goal.terms)?;
        pages.retain(|page| !page.is_missing);
        match self.look(goal, &pages).await? {
            Some(run) if !run.result.facts.denied => return self.answer_from(&run, goal).await,
            refused => self.report.extend(refused.as_ref().map(Run::account)),
        }

        let (mut messages, mut shown) = (Vec::new(), Vec::new());
        let brings_a_text = !goal.material.trim().is_empty() || goal.prose != goal.text || goal.text.contains("\n\n");
        if pages.is_empty() && !brings_a_text && self.turn.images.is_empty() {
            let mut paths = self.search(goal, "", &|_| true).await?;
            // Then it follows up on what was said before, or is about the project as a whole.
            if paths.is_empty() {
                let listing = self.list()?;
                let readme = listing.iter().find(|path| path.to_lowercase().starts_with("readme"));
                paths.extend(self.turn.files.iter().chain(readme.filter(|_| self.turn.files.is_empty())).cloned());
                shown.push(overview(&listing));
                let earlier = self.turn.earlier.iter().filter(|[_, answer]| !answer.trim().is_empty());
                messages.extend(earlier.flat_map(|[goal, answer]| [Message::user(goal), assistant(answer)]));
            }
            pages = self.read_paths(paths.into_iter().take(MOST_FILES), &goal.terms)?;
        }
        let size = Size { lines: 60 / pages.len().max(1), bytes: self.room() / pages.len().max(1) };
        let (sources, excerpts): (Vec<_>, Vec<_>) = pages.iter().filter_map(|page| excerpt(page, goal, size)).unzip();
        let places = self.places_of_names(goal)?;
        shown.extend(excerpts.into_iter().chain(places.clone()).chain([goal.prompt(2 * self.room())]));
        let mut question = Message::user(shown.join("\n\n"));
        question.parts.extend(self.turn.images.clone());
        messages.push(question);
        self.say_from(messages).await?;
        self.report.extend(places);
        // The model may have taken the question for an order, and claim to have carried it out.
        self.report.push(match sources.join(", ") {
            none if none.is_empty() => "No file was read or changed for this answer.".into(),
            sources => format!("From {sources}. Nothing was changed for this answer."),
        });
        self.turn.files = pages.into_iter().map(|page| page.path).collect();
        Ok(())
    }

    pub(crate) async fn answer_from(&mut self, run: &Run, goal: &Goal) -> Work {
        let output = fence::block(&clip(&run.result.text, self.room()));
        let question = format!("The output of `{}`:\n{output}\n\n{}", run.command, goal.gist());
        self.say_from(vec![Message::user(question)]).await?;
        self.report.push(run.account());
        Ok(())
    }

    /// Adds the model's own words to the report.
    async fn say_from(&mut self, messages: Vec<Message>) -> Work {
        let said = self.ask(Question { system: ANSWER, messages, most_tokens: 400, ..Question::default() }).await?;
        let text = Some(said.text.trim()).filter(|text| !text.is_empty()).unwrap_or("The model gave no answer.");
        self.report.push(format!("{text}{}", if said.cut { " […]" } else { "" }));
        Ok(())
    }

    /// Runs the command that answers the question, if there is one. A question never gets a command of the model's own.
    async fn look(&mut self, goal: &Goal, named: &[Page]) -> Work<Option<Run>> {
        if goal.odds_of_run < WORTH_A_LOOK || !self.has_tool("run_shell") {
            return Ok(None);
        }
        let script = named.first().filter(|page| !goal.spares(&page.path));
        let options = ["prints outputs returns produces", "does contains has"];
        if let Some((page, command)) = script.and_then(|page| Some((page, command_for(&page.path)?)))
            && self.weigh(about(goal, "You want to know what the script"), options).await?[0] >= LIKELY
        {
            self.doubt = (!self.only_prints(page).await?).then(|| format!("{} may change files", page.path));
            return self.run(&command).map(Some);
        }
        let paths = named.iter().filter_map(|page| as_argument(&page.path));
        let sizes = paths.flat_map(|path| [format!("wc -l {path}"), format!("du -h {path}")]).collect_vec();
        let reading = sizes.iter().map(String::as_str).chain(LOOKS.iter().copied().filter(|_| named.is_empty()));
        let others = goal.commands.iter().map(String::as_str).chain(self.test_command.filter(|_| is_test(&goal.prose)));
        let options = reading.chain(others.filter(|_| goal.odds_of_run >= LIKELY)).chain([NO_COMMAND]).collect_vec();
        let chosen = self.pick(about(goal, "To find out, I will run `"), &options).await?;
        let Some(command) = chosen.filter(|command| *command != NO_COMMAND) else { return Ok(None) };
        self.doubt = goal.commands.iter().any(|it| it == command).then(|| UNASKED_COMMAND.into());
        self.run(command).map(Some)
    }

    /// As far as the model can tell from all of it.
    async fn only_prints(&mut self, script: &Page) -> Work<bool> {
        let is_short = script.is_whole && script.fits(&script.all(), Size { lines: 40, bytes: self.room() });
        let text = format!("{}\nWhat does this script do?", fence::block(&script.text));
        let harmless = "prints calculates computes counts sums outputs";
        let harmful = "changes deletes removes creates writes copies runs installs cleans";
        Ok(is_short && self.weigh(Question::new(ANSWER, text, "It"), [harmless, harmful]).await?[0] >= SURE)
    }

    /// A sentence for each name from the code that the question has, with every place where it stands.
    fn places_of_names(&mut self, goal: &Goal) -> Work<Vec<String>> {
        let mut sentences = Vec::new();
        for name in goal.identifiers().into_iter().take(2).filter(|_| !goal.has_a_trace()) {
            let (hits, is_all) = self.uses_of(name)?;
            let places = hits.iter().take(MOST_PLACES).map(|hit| format!("{}:{}", hit.path, hit.line)).join(", ");
            let more = if is_all && hits.len() <= MOST_PLACES { "" } else { " and more" };
            sentences.extend((!hits.is_empty()).then(|| format!("A search finds `{name}` at {places}{more}.")));
        }
        Ok(sentences)
    }
}

/// Where the part that best serves the question is, and that part as the model gets it. For a whole file it is the start.
fn excerpt(page: &Page, goal: &Goal, size: Size) -> Option<(String, String)> {
    let start = || (1..=size.lines.min(page.all().end)).map(|end| 0..end).rfind(|range| page.fits(range, size));
    let range = page.anchor(&goal.terms).and_then(|at| page.excerpt(at, size)).or_else(start)?;
    let mut source = page.path.clone();
    if !page.is_whole || range != page.all() {
        let total = page.total_lines.map(|total| format!(" of {}", thousands(total))).unwrap_or_default();
        source += &format!(" (lines {}–{}{total})", page.first + range.start, page.first + range.end - 1);
    }
    Some((source.clone(), format!("{source}:\n{}", fence::block(&page.part(&range)))))
}
