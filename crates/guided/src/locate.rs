//! Which files a change is for: those of a stack trace, those that are named, or those that a search finds.

use crate::ask::Question;
use crate::find::NamedFile;
use crate::goal::{Goal, Mention, is_path, mentions_in};
use crate::guide::{Guide, Interruption};
use crate::intent::{Kind, LIKELY, about, after_examples};
use crate::lines::is_test;
use crate::page::Page;
use crate::words::{Terms, distinct};

const MOST_GUESSES: usize = 2;
const WHICH_FILE: &str = "I could not tell which file to change, and changed none. Name it in the request.";

#[derive(Default)]
pub(crate) struct Targets {
    pub(crate) pages: Vec<Page>,
    /// They are guesses, best first, of which one is to change.
    pub(crate) are_guesses: bool,
    /// Files that are only to be looked at.
    pub(crate) references: Vec<Page>,
    /// They are those of the turn before, whose request then explains this one.
    pub(crate) are_recalled: bool,
}

impl Guide<'_> {
    /// `fault` is the output of a check that fails.
    pub(crate) async fn locate(&mut self, goal: &mut Goal, kind: Kind, fault: &str) -> Result<Targets, Interruption> {
        let adds = matches!(kind, Kind::Add | Kind::Create);
        let mut places = self.resolve(&goal.mentions, &goal.prose)?;
        let has_named = !places.is_empty();
        let mut frames = self.resolve(&mentions_in(fault), "")?;
        frames.retain(|frame| frame.line.is_some());
        for place in &mut places {
            place.line = place.line.or_else(|| frames.iter().find(|frame| frame.path == place.path)?.line);
        }
        // The outermost frame is the check itself, which is not to be passed by changing it.
        let check = frames.pop().filter(|frame| is_test(&frame.path) || !frames.is_empty() || has_named);
        frames.retain(|frame| !has_named && !is_test(&frame.path));
        places.extend(frames.into_iter().take(MOST_GUESSES));
        let check = check.filter(|check| places.iter().all(|place| place.path != check.path));
        let all: Vec<_> = places.iter().chain(&check).cloned().collect();
        let mut files = self.read(&all, &goal.terms)?;
        let mut targets = Targets { are_guesses: goal.has_a_trace() || !has_named, ..Targets::default() };
        targets.references.extend(files.split_off(places.len()).into_iter().filter_map(NamedFile::page));

        let mut missing = Vec::new();
        for file in files {
            match file {
                NamedFile::Read(page) if goal.spares(&page.path) => targets.references.push(page),
                NamedFile::Read(page) => targets.pages.push(page),
                NamedFile::Missing(path) => missing.push(path),
                NamedFile::Unreadable(cause) if targets.are_guesses => self.report.push(cause),
                NamedFile::Unreadable(cause) => return Err(Interruption::NotAllowed(cause)),
            }
        }
        // `user.name` and `Node.js` look like files too. Where the project's own files leave a doubt, the model decides.
        let listing = self.list()?;
        let is_a_file = |name: &String| {
            let ending = &name[name.rfind('.').unwrap_or(0)..];
            let is_usual = kind != Kind::Add && listing.paths.iter().any(|it| it.ends_with(ending));
            name.contains('/') || ending == name || is_test(name) || is_usual
        };
        missing.retain(|name| !goal.spares(name) && targets.pages.iter().all(|page| !page.text.contains(name)));
        let (mut missing, unsure): (Vec<_>, Vec<_>) = missing.into_iter().partition(is_a_file);
        if adds && targets.pages.is_empty() && missing.is_empty() && !unsure.is_empty() {
            missing.extend(self.name_file(goal).await?.filter(|name| unsure.contains(name)));
        } else if adds {
            missing.extend(unsure.into_iter().filter(|_| kind == Kind::Create));
        }
        if adds {
            targets.pages.extend(missing.iter().map(|path| Page::new(path, "")));
        } else if let Some(path) = missing.first() {
            if targets.pages.is_empty() {
                return Err(Interruption::GaveUp(format!("There is no file {path}, so I changed nothing.")));
            }
            self.report.push(format!("There is no file {path}."));
        }
        if targets.are_guesses {
            targets.pages.sort_by_key(|page| is_test(&page.path));
        } else if targets.pages.len() > 1 {
            self.tell_targets_from_sources(goal, &mut targets).await?;
        }
        if adds && is_test(&goal.prose) {
            return self.locate_test(goal, targets).await;
        }
        if targets.pages.is_empty() {
            self.guess(goal, kind, fault, &mut targets).await?;
        }
        Ok(targets)
    }

    /// As in "use slug from util.py in main.py". The file that is likeliest to be meant changes in any case.
    async fn tell_targets_from_sources(&mut self, goal: &Goal, targets: &mut Targets) -> Result<(), Interruption> {
        let mut judged = Vec::new();
        for page in std::mem::take(&mut targets.pages) {
            let text = format!("{} | {}", goal.gist(), page.path);
            let messages = after_examples(include_str!("prompts/role_examples.txt"), "To", &text);
            let system = include_str!("prompts/role.txt");
            let question = Question { system, messages, prefill: "To".into(), ..Question::default() };
            judged.push((self.weigh(question, &[&["edit"], &["read"]]).await?.of("edit"), page));
        }
        let best = judged.iter().map(|(odds, _)| *odds).fold(0.0, f64::max);
        for (odds, page) in judged {
            if odds >= best.min(LIKELY) { targets.pages.push(page) } else { targets.references.push(page) }
        }
        Ok(())
    }

    async fn guess(
        &mut self,
        goal: &mut Goal,
        kind: Kind,
        fault: &str,
        targets: &mut Targets,
    ) -> Result<(), Interruption> {
        targets.are_guesses = true;
        // What a failing test calls tells more of the place than the wish that it pass.
        let clues: String = targets.references.iter().filter_map(Page::pointed_line).collect();
        let known: Vec<_> =
            targets.references.iter().map(|page| page.path.clone()).chain(goal.spared.clone()).collect();
        let wants_a_test = fault.is_empty() && is_test(&goal.prose) && kind != Kind::Fix;
        let is_wanted = |path: &str| {
            (wants_a_test || !is_test(path)) && !known.iter().any(|it| crate::goal::is_same_file(it, path))
        };
        let mut paths = self.search(goal, &clues, &is_wanted).await?;
        if kind == Kind::Create
            && let Some(path) = self.name_file(goal).await?
        {
            paths = vec![path];
        }
        if paths.is_empty() {
            paths = self.focus.iter().filter(|path| is_wanted(path)).take(1).cloned().collect();
            targets.are_recalled = !paths.is_empty();
        }
        if paths.is_empty() {
            let listing = self.list()?;
            let options: Vec<_> = listing.top().into_iter().filter(|path| is_wanted(path)).collect();
            let mut question = about(goal, "The file to edit is");
            question.postscript = listing.overview();
            paths.extend(self.pick(question, &options).await?.map(str::to_owned));
        }
        let places: Vec<_> = paths.into_iter().take(MOST_GUESSES).map(|path| Mention { path, line: None }).collect();
        for file in self.read(&places, &Terms::of(&format!("{clues} {}", goal.text)))? {
            match file {
                NamedFile::Read(page) => targets.pages.push(page),
                NamedFile::Missing(path) => targets.pages.push(Page::new(&path, "")),
                NamedFile::Unreadable(cause) => self.report.push(cause),
            }
        }
        if targets.pages.is_empty() { Err(Interruption::GaveUp(WHICH_FILE.into())) } else { Ok(()) }
    }

    /// A test goes into the test file that is named, else one that has the code's name, else a new one.
    async fn locate_test(&mut self, goal: &mut Goal, named: Targets) -> Result<Targets, Interruption> {
        let all = named.pages.into_iter().chain(named.references);
        let (mut pages, mut references): (Vec<_>, Vec<_>) =
            all.partition(|page| is_test(&page.path) || page.text.is_empty());
        if references.is_empty() {
            let found = self.search(goal, "", &|path| !is_test(path)).await?;
            references = self.read_paths(&found[..found.len().min(1)], &goal.terms)?;
        }
        pages.retain(|page| !goal.spares(&page.path));
        if pages.is_empty() {
            let source = references.first().ok_or_else(|| Interruption::GaveUp(WHICH_FILE.into()))?;
            let (folder, name) = source.path.split_at(source.path.rfind('/').map_or(0, |at| at + 1));
            let (stem, ending) = name.rsplit_once('.').unwrap_or((name, "txt"));
            let is_its_test = |path: &&String| is_test(path) && path.ends_with(ending) && path.contains(stem);
            let path = self.list()?.paths.iter().find(is_its_test).cloned().unwrap_or_else(|| match ending {
                "py" => format!("{folder}test_{name}"),
                "js" | "mjs" | "ts" | "jsx" | "tsx" => format!("{folder}{stem}.test.{ending}"),
                "rs" => source.path.clone(),
                _ => format!("{folder}{stem}_test.{ending}"),
            });
            pages
                .push(self.read_paths(std::slice::from_ref(&path), &goal.terms)?.pop().unwrap_or(Page::new(&path, "")));
        }
        Ok(Targets { pages, references, ..Targets::default() })
    }

    /// The file in which what is to be created belongs. It may exist.
    async fn name_file(&mut self, goal: &Goal) -> Result<Option<String>, Interruption> {
        let mut question = about(goal, "I will put it in the file `");
        question.without_prefill = "Reply only with the name of the file to put it in.".into();
        (question.postscript, question.stop, question.most_tokens) = (self.list()?.overview(), Some("`".into()), 20);
        let said = self.ask(question).await?;
        let mut words = distinct(said.text.split([' ', '\n', '`', '"', '\'']))
            .into_iter()
            .map(|word| word.trim_end_matches(['.', ',']));
        Ok(words.find(|word| is_path(word) && !word.starts_with(['/', '~']) && !word.contains("..")).map(str::to_owned))
    }
}
