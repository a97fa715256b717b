//! Which files a change is for: those of a stack trace, those that are named, or those that a search finds.

use itertools::Itertools;

use crate::ask::Question;
use crate::find::{MOST_LISTED, overview};
use crate::goal::{Goal, Kind, is_path, is_same_file, mentions_in};
use crate::guide::{Guide, Interruption, Work};
use crate::intent::{LIKELY, about, after_examples};
use crate::lines::is_test;
use crate::page::Page;
use crate::words::Terms;

const MOST_GUESSES: usize = 2;
const WHICH_FILE: &str = "I could not tell which file to change, and changed none. Name it in the request.";

pub(crate) struct Targets {
    pub(crate) pages: Vec<Page>,
    /// They are guesses, best first, of which one is to change.
    pub(crate) are_guesses: bool,
    /// Files that are only to be looked at.
    pub(crate) references: Vec<Page>,
}

impl Guide<'_> {
    /// `fault` is the output of a check that fails.
    pub(crate) async fn locate(&mut self, goal: &mut Goal, fault: &str) -> Work<Targets> {
        let mut places = self.resolve(&goal.mentions, &goal.prose)?;
        let has_named = !places.is_empty();
        let mut frames = self.resolve(&mentions_in(fault), "")?;
        frames.retain(|frame| frame.line.is_some());
        for place in &mut places {
            place.line = place.line.or_else(|| frames.iter().find(|frame| frame.path == place.path)?.line);
        }
        // The outermost frame is the check itself, which is not to be passed by changing it.
        let check = frames.pop().filter(|frame| is_test(&frame.path) || !frames.is_empty() || has_named);
        places.extend(frames.into_iter().filter(|frame| !has_named && !is_test(&frame.path)).take(MOST_GUESSES));
        let check = check.filter(|check| places.iter().all(|place| place.path != check.path));
        let mut pages = self.read(&places.iter().chain(&check).cloned().collect_vec(), &goal.terms)?;
        let mut references = pages.extract_if(.., |page| places.iter().all(|it| it.path != page.path)).collect_vec();
        references.extend(pages.extract_if(.., |page| goal.spares(&page.path)));
        references.retain(|page| !page.is_missing);

        let pages = self.without_false_names(goal, pages).await?;
        let are_guesses = goal.has_a_trace() || !has_named;
        let mut targets = Targets { pages, references, are_guesses };
        if are_guesses {
            targets.pages.sort_by_key(|page| is_test(&page.path));
        } else if targets.pages.len() > 1 {
            self.tell_targets_from_sources(goal, &mut targets).await?;
        }
        if goal.kind.adds() && is_test(&goal.prose) {
            self.locate_test(goal, targets).await
        } else if targets.pages.is_empty() {
            self.guess(goal, !fault.is_empty(), targets.references).await
        } else {
            Ok(targets)
        }
    }

    /// `user.name` and `Node.js` look like new files too. Where the project's files leave a doubt, the model decides.
    async fn without_false_names(&mut self, goal: &Goal, pages: Vec<Page>) -> Work<Vec<Page>> {
        let listing = self.list()?;
        let (mut missing, pages): (Vec<_>, Vec<_>) = pages.into_iter().partition(|page| page.is_missing);
        missing.retain(|missing| pages.iter().all(|page| !page.text.contains(&missing.path)));
        let is_a_file = |Page { path: name, .. }: &Page| {
            let ending = &name[name.rfind('.').unwrap_or(0)..];
            let is_usual = goal.kind != Kind::Add && listing.iter().any(|it| it.ends_with(ending));
            name.contains('/') || ending == name || is_test(name) || is_usual
        };
        if goal.kind.adds() && pages.is_empty() && !missing.is_empty() && !missing.iter().any(is_a_file) {
            let name = self.name_file(goal).await?;
            missing.retain(|page| Some(&page.path) == name.as_ref());
        } else if goal.kind != Kind::Create {
            missing.retain(is_a_file);
        }
        match missing.first().filter(|_| !goal.kind.adds()).map(|page| format!("There is no file {}", page.path)) {
            None => return Ok([pages, missing].concat()),
            Some(lack) if pages.is_empty() => return Err(Interruption::GaveUp(lack + ", so I changed nothing.")),
            Some(lack) => self.report.push(lack + "."),
        }
        Ok(pages)
    }

    /// As in "use slug from util.py in main.py". The file that is likeliest to be meant changes in any case.
    async fn tell_targets_from_sources(&mut self, goal: &Goal, targets: &mut Targets) -> Work {
        let mut judged = Vec::new();
        for page in std::mem::take(&mut targets.pages) {
            let text = format!("{} | {}", goal.gist(), page.path);
            let messages = after_examples(include_str!("prompts/role_examples.txt"), "To", &text);
            let question = Question { messages, ..Question::new(include_str!("prompts/role.txt"), "", "To") };
            judged.push((self.weigh(question, ["edit", "read"]).await?[0], page));
        }
        let best = judged.iter().map(|(odds, _)| *odds).fold(0.0, f64::max);
        for (odds, page) in judged {
            if odds >= best.min(LIKELY) { targets.pages.push(page) } else { targets.references.push(page) }
        }
        Ok(())
    }

    async fn guess(&mut self, goal: &mut Goal, has_failed: bool, references: Vec<Page>) -> Work<Targets> {
        // What a failing test calls tells more of the place than the wish that it pass.
        let clues: String = references.iter().filter_map(Page::pointed_line).collect();
        let known = references.iter().map(|page| page.path.clone()).chain(goal.spared.clone()).collect_vec();
        let wants_a_test = !has_failed && is_test(&goal.prose) && goal.kind != Kind::Fix;
        let is_wanted = |path: &str| (wants_a_test || !is_test(path)) && !known.iter().any(|it| is_same_file(it, path));
        let mut paths = self.search(goal, &clues, &is_wanted).await?;
        if goal.kind == Kind::Create {
            paths = self.name_file(goal).await?.map_or(paths, |path| vec![path]);
        }
        if let Some(last) = self.turn.files.iter().find(|path| paths.is_empty() && is_wanted(path)) {
            paths.push(last.clone());
            let earlier = self.turn.earlier.iter().map(|[goal, _]| format!("\nThe request before was: {goal}\nNow:"));
            goal.material.extend(earlier);
        } else if paths.is_empty() {
            let listing = self.list()?;
            let options = listing.iter().take(MOST_LISTED).map(String::as_str).filter(|path| is_wanted(path));
            let question = Question { postscript: overview(&listing), ..about(goal, "The file to edit is") };
            let path = self.pick(question, &options.collect_vec()).await?;
            paths.push(path.ok_or_else(|| Interruption::GaveUp(WHICH_FILE.into()))?.into());
        }
        let pages = self.read_paths(paths.into_iter().take(MOST_GUESSES), &Terms::of(&(clues + " " + &goal.text)))?;
        Ok(Targets { pages, references, are_guesses: true })
    }

    /// A test goes into the test file that is named, else one that has the code's name, else a new one.
    async fn locate_test(&mut self, goal: &mut Goal, named: Targets) -> Work<Targets> {
        let mut references = [named.pages, named.references].concat();
        let mut pages = references.extract_if(.., |page| is_test(&page.path) || page.text.is_empty()).collect_vec();
        if references.is_empty() {
            let found = self.search(goal, "", &|path| !is_test(path)).await?;
            references = self.read_paths(found.into_iter().take(1), &goal.terms)?;
        }
        pages.retain(|page| !goal.spares(&page.path));
        if pages.is_empty() {
            let source = references.first().ok_or_else(|| Interruption::GaveUp(WHICH_FILE.into()))?;
            let (folder, name) = source.path.split_at(source.path.rfind('/').map_or(0, |at| at + 1));
            let (stem, ending) = name.rsplit_once('.').unwrap_or((name, "txt"));
            let is_its_test = |path: &String| is_test(path) && path.ends_with(ending) && path.contains(stem);
            let path = self.list()?.into_iter().find(is_its_test).unwrap_or_else(|| match ending {
                "py" => format!("{folder}test_{name}"),
                "js" | "mjs" | "ts" | "jsx" | "tsx" => format!("{folder}{stem}.test.{ending}"),
                "rs" => source.path.clone(),
                _ => format!("{folder}{stem}_test.{ending}"),
            });
            pages = self.read_paths([path], &goal.terms)?;
        }
        Ok(Targets { pages, references, are_guesses: false })
    }

    /// The file in which what is to be created belongs. It may exist.
    async fn name_file(&mut self, goal: &Goal) -> Work<Option<String>> {
        let mut question = about(goal, "I will put it in the file `").until("`", 20);
        question.without_prefill = "Reply only with the name of the file to put it in.".into();
        question.postscript = overview(&self.list()?);
        let said = self.ask(question).await?;
        let mut words = said.text.split([' ', '\n', '`', '"', '\'']).map(|word| word.trim_end_matches(['.', ',']));
        Ok(words.find(|word| is_path(word) && !word.starts_with(['/', '~']) && !word.contains("..")).map(str::to_owned))
    }
}
