//! Which files a change is for.

use crate::draft::DraftContext;
use crate::find::NamedFile;
use crate::guide::{Guide, Interruption};
use crate::lines::{is_test, line_named};
use crate::page::Page;
use crate::task::{Kind, Mention, Task, is_path};
use crate::words::{Terms, distinct, has_any, names};

const MOST_FILES: usize = 6;
const WHOLE_FILES: &str = "file script program module page";
const EVERYWHERE: &str = "all every everywhere both each";
const WHICH_FILE: &str = "I could not tell which file to change, and changed none. Name it in the request.";

pub(crate) struct Targets {
    pub(crate) pages: Vec<Page>,
    /// They are guesses, best first, of which one is to change.
    pub(crate) are_guesses: bool,
}

impl Guide<'_> {
    /// Files that are only to be looked at go into `brief`.
    pub(crate) async fn choose(&mut self, task: &Task, brief: &mut DraftContext) -> Result<Targets, Interruption> {
        let named = self.read_named(task)?;
        let may_create = matches!(task.kind, Some(Kind::Create | Kind::Add)) || has_any("make new", &task.instruction);
        // A name that is no file, and is not to become one, is a name in the code.
        let is_file = |(mention, file): &&(&Mention, NamedFile)| {
            let is_made = has_any("create write generate make to into in", &mention.lead) || named.len() == 1;
            !matches!(file, NamedFile::Missing) || (may_create && is_made && looks_like_a_file(&mention.path, task))
        };
        let wanted = task.targets(&named.iter().filter(is_file).map(|(mention, _)| *mention).collect::<Vec<_>>());
        let mut pages = Vec::new();
        for (mention, file) in named {
            match (file, wanted.contains(&mention)) {
                (NamedFile::Read(page), true) => pages.push(page),
                (NamedFile::Read(page), false) => brief.references.push(page),
                (NamedFile::Missing, true) => pages.push(Page::new(&mention.path, "")),
                (NamedFile::Unreadable(cause), true) => return Err(Interruption::GaveUp(cause)),
                (NamedFile::Missing, false) if wanted.is_empty() && looks_like_a_file(&mention.path, task) => {
                    return Err(Interruption::GaveUp(format!(
                        "There is no file {}, so I changed nothing.",
                        mention.path
                    )));
                }
                (NamedFile::Missing | NamedFile::Unreadable(_), false) => {}
            }
        }
        if pages.is_empty() && self.wants_a_new_file(task).await? {
            let path = self.name_file(task).await?.ok_or_else(|| Interruption::GaveUp(WHICH_FILE.into()))?;
            match self.read(&[(&path, None)], &task.terms)?.pop() {
                Some(NamedFile::Missing) => pages.push(Page::new(&path, "")),
                _ => {
                    return Err(Interruption::GaveUp(format!(
                        "{path} exists already. Name the file to create or change."
                    )));
                }
            }
        }
        if pages.is_empty() {
            return self.guess(task, brief);
        }
        for page in &mut pages {
            page.pointed = page.pointed.or_else(|| line_named(brief.fault.as_deref()?, &page.path));
        }
        Ok(Targets { pages, are_guesses: false })
    }

    async fn wants_a_new_file(&mut self, task: &Task) -> Result<bool, Interruption> {
        let opening = names(&task.instruction).take(6).collect::<Vec<_>>().join(" ");
        let asks_for_one =
            has_any("a an new", &opening) && has_any(WHOLE_FILES, &opening) && !has_any("the this", &opening);
        Ok(asks_for_one || (task.kind == Some(Kind::Create) && self.classify(task).await? == Kind::Create))
    }

    /// The files that the request's words, a failed command or the work before point to.
    fn guess(&mut self, task: &Task, brief: &mut DraftContext) -> Result<Targets, Interruption> {
        let mut clues = task.subject.clone();
        let fault = brief.fault.clone().unwrap_or_default();
        let listing = self.list()?;
        let blamed =
            distinct(fault.split([' ', '\n', '"', ':', '(', ')']).filter(|word| is_path(word)).filter_map(|word| {
                listing.paths.iter().find(|path| word == *path || word.ends_with(&format!("/{path}"))).cloned()
            }));
        if !fault.is_empty() {
            let tests =
                blamed.iter().filter(|path| is_test(path) && brief.references.iter().all(|it| it.path != **path));
            let tests: Vec<_> = tests.take(1).map(|path| (path.as_str(), line_named(&fault, path))).collect();
            brief.references.extend(self.read_pages(&tests, &task.terms)?);
            // What a failing test does tells more of the place than the wish that it pass.
            let failing = brief.references.iter().filter_map(|page| {
                let line = line_named(&fault, &page.path)
                    .and_then(|line| page.lines().get(line.checked_sub(page.first)?).copied());
                line.or(Some(&page.text))
            });
            clues = failing.chain([task.instruction.as_str()]).collect::<Vec<_>>().join(" ");
        }
        let mut ranked = self.search(&clues)?;
        // A check is not to be passed by changing the check.
        ranked.retain(|file| {
            !task.spares(&file.path)
                && (fault.is_empty() || !is_test(&file.path))
                && brief.references.iter().all(|it| it.path != file.path)
        });
        let is_for_all = has_any(EVERYWHERE, &task.instruction) && fault.is_empty();
        let (most, least) = if is_for_all { (MOST_FILES, 0.4) } else { (2, 0.8) };
        let rivals = ranked.iter().take(most).filter(|file| file.score >= least * ranked[0].score);
        let rivals = rivals.filter(|file| !is_for_all || file.share >= ranked[0].share);
        let mut paths: Vec<_> = blamed.into_iter().rev().filter(|path| !is_test(path)).take(1).collect();
        if task.refers_back() && ranked.first().is_none_or(|best| best.share < 0.5) {
            paths.extend(self.focus.iter().take(1).cloned());
        }
        paths.extend(rivals.map(|file| file.path.clone()));
        if paths.is_empty() {
            paths.extend(self.focus.first().or(listing.paths.first().filter(|_| listing.paths.len() == 1)).cloned());
        }
        let paths = distinct(paths.into_iter().filter(|path| !task.spares(path)));
        let places: Vec<_> = paths.iter().map(|path| (path.as_str(), line_named(&fault, path))).collect();
        match self.read_pages(&places, &Terms::of(&clues))? {
            pages if pages.is_empty() => Err(Interruption::GaveUp(WHICH_FILE.into())),
            pages => Ok(Targets { pages, are_guesses: !is_for_all }),
        }
    }
}

/// Tells `notes.txt` from `user.name`.
fn looks_like_a_file(path: &str, task: &Task) -> bool {
    const ENDINGS: &str = "c h cc cpp hpp cs go rs py rb js mjs cjs jsx ts tsx java kt swift php pl lua sh sql html \
        css scss vue md rst txt csv json yaml yml toml ini cfg conf xml";
    let ending = path.rsplit('.').next().unwrap_or_default();
    let is_called_one = has_any("file", &task.instruction) && task.mentions.len() == 1;
    path.contains('/') || path.starts_with('.') || ending == path || has_any(ENDINGS, ending) || is_called_one
}
