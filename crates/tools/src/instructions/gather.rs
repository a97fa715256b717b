//! Collecting instruction files so that no text is sent twice, and all of it fits.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use agent_core::Instructions;
use agent_core::text::{count, headline};

use super::rules::{Applies, ScopedRule};
use super::{InstructionFiles, MAIN, imports};
use crate::user_files::{Owner, is_projects_own, markdown_files};
use crate::{Found, FoundKind};

const DEEPEST_IMPORT: usize = 5;
const MOST_IMPORTS: usize = 200;
/// A shorter section may be the same in two files by chance, and mean something else in each.
const SHORTEST_SHARED_SECTION: usize = 60;

struct File {
    path: PathBuf,
    text: String,
    /// It is shortened if it is too long, and never left out.
    is_main: bool,
}

pub(super) struct Gathering<'a> {
    source: &'a InstructionFiles,
    files: Vec<File>,
    real_paths: HashSet<PathBuf>,
    texts: HashSet<String>,
    imports: usize,
    warnings: Vec<String>,
    pub(super) scoped: Vec<ScopedRule>,
    pub(super) found: Vec<Found>,
}

fn found(path: &Path) -> Found {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Found::used(FoundKind::Instructions, path.parent().unwrap_or(path), name)
}

impl<'a> Gathering<'a> {
    pub(super) fn new(source: &'a InstructionFiles) -> Self {
        let (files, real_paths, texts, imports, warnings, scoped, found) = Default::default();
        Self { source, files, real_paths, texts, imports, warnings, scoped, found }
    }

    /// The folder's main file. One that stands behind it is read too if it imports that, since it then adds to it.
    pub(super) fn add_main(&mut self, folder: &Path, owner: &Owner) {
        let mut first: Option<PathBuf> = None;
        for path in MAIN.map(|name| folder.join(name)) {
            let Some(text) = self.read(&path, owner) else { continue };
            let Some(first) = &first else {
                self.add_text(&path, &text, owner, true);
                first = Some(path);
                continue;
            };
            let imports_it =
                imports::paths(&text).any(|written| folder.join(written).components().eq(first.components()));
            if imports_it || self.is_sent(&path, &text) {
                self.add_text(&path, &text, owner, false);
            } else {
                let [first, own] = [first, &path].map(|path| path.file_name().unwrap_or_default().to_string_lossy());
                self.found
                    .push(found(&path).but(format!("{first} comes first. To use both, add the line @{own} to it.")));
            }
        }
    }

    pub(super) fn add_further(&mut self, path: &Path, owner: &Owner) {
        if let Some(text) = self.read(path, owner) {
            self.add_text(path, &text, owner, false);
        }
    }

    /// The rules in `folder`, whose globs start at `base`.
    pub(super) fn add_rules(&mut self, folder: &Path, base: &Path, owner: &Owner) {
        let mut on_request = Vec::new();
        for path in markdown_files(folder, &mut self.warnings) {
            if path.canonicalize().is_ok_and(|real| self.real_paths.contains(&real)) {
                continue;
            }
            match owner.page(&path).and_then(|page| Ok((Applies::of(&page, folder)?, page))) {
                Ok((Applies::Always, page)) => self.add_text(&path, &page.body, owner, false),
                Ok((Applies::To(globs), page)) => {
                    self.found.push(found(&path));
                    self.scoped.push(ScopedRule::new(page, owner.clone(), base, globs));
                }
                Ok((Applies::WhenRelevant(description), _)) => {
                    self.found.push(found(&path));
                    let name = path.strip_prefix(folder).unwrap_or(&path).display().to_string();
                    on_request.push(format!("\n{name}: {}", headline(&description, 150)));
                }
                Ok((Applies::WhenMentioned, _)) => {
                    self.found.push(found(&path).but("No paths or description. To use one, mention it with @."));
                }
                Err(problem) => {
                    self.warnings.push(format!("{problem} This rule is not used."));
                    self.found.push(found(&path).but_as_warned(problem));
                }
            }
        }
        if !on_request.is_empty() {
            let text = format!("Read one of these files there when it fits the task:{}", on_request.concat());
            self.files.push(File { path: folder.into(), text, is_main: false });
        }
    }

    pub(super) fn add_text(&mut self, path: &Path, text: &str, owner: &Owner, is_main: bool) {
        self.add_at_depth(path, text, owner, is_main, 0);
    }

    fn add_at_depth(&mut self, path: &Path, text: &str, owner: &Owner, is_main: bool, depth: usize) {
        let is_new = !self.is_sent(path, text);
        self.found.retain(|earlier| {
            earlier.unused.is_none() || (&earlier.place, &earlier.name) != (&found(path).place, &found(path).name)
        });
        self.found.push(found(path));
        self.real_paths.extend(path.canonicalize());
        if !is_new {
            return;
        }
        let sections = imports::sections(text);
        let is_repeated =
            |section: &&str| section.len() >= SHORTEST_SHARED_SECTION && self.texts.contains(section.trim());
        let own: String = sections.iter().copied().filter(|section| !is_repeated(section)).collect();
        self.texts.extend(
            sections
                .into_iter()
                .filter(|it| it.len() >= SHORTEST_SHARED_SECTION)
                .chain([text])
                .map(|it| it.trim().to_owned()),
        );
        self.files.push(File { path: path.into(), text: own, is_main });
        for written in imports::paths(text) {
            self.import(path, written, owner, depth + 1);
        }
    }

    fn import(&mut self, from: &Path, written: &str, owner: &Owner, depth: usize) {
        let path = match (written.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => from.with_file_name("").join(written),
        };
        let path: PathBuf = path.components().collect();
        let unused = |why: &str| Found::used(FoundKind::Instructions, from, format!("@{written}")).but(why);
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file()) else {
            // `@team` and `@scope/package` are no imports.
            if written.ends_with(".md") {
                self.found.push(unused("There is no such file."));
            }
            return;
        };
        if self.real_paths.contains(&real) {
            return;
        }
        self.imports += 1;
        if depth > DEEPEST_IMPORT || self.imports > MOST_IMPORTS {
            return self.found.push(unused("Imports go five deep, and reach 200 files at most."));
        }
        if !self.source.policy.reads_without_asking(&path, self.source.mode) {
            let way = if self.source.policy.is_trusted() {
                "Allow it with a rule, such as Read(PATH)."
            } else {
                "Trust this folder."
            };
            return self.found.push(unused(&format!("Reading it would need your approval. {way}")));
        }
        match cxagent_os::read_settings_text(&path) {
            Ok(text) => self.add_at_depth(&path, &text.replace("\r\n", "\n"), owner, false, depth),
            Err(error) => self.found.push(unused(&error.to_string())),
        }
    }

    fn is_sent(&self, path: &Path, text: &str) -> bool {
        self.texts.contains(text.trim()) || path.canonicalize().is_ok_and(|real| self.real_paths.contains(&real))
    }

    /// `None` if there is no such file, or it may not be used.
    fn read(&mut self, path: &Path, owner: &Owner) -> Option<String> {
        path.symlink_metadata().ok().filter(|_| !path.is_dir())?;
        let problem = match owner {
            _ if !path.is_file() => "It is a link that leads nowhere, or no ordinary file.",
            Owner::Project(root) if !is_projects_own(path, root) => {
                "It links to something other than the project's own Markdown."
            }
            _ => {
                let text = cxagent_os::read_settings_text(path).map(|text| text.replace("\r\n", "\n"));
                return Some(text.unwrap_or_else(|error| {
                    self.warnings
                        .push(format!("The model does not get the instructions in {}: {error}", path.display()));
                    format!("(None could be read. {error})")
                }));
            }
        };
        self.found.push(found(path).but(problem));
        None
    }

    /// The main files have their own limit. The others share what those leave of one and a half times that.
    pub(super) fn keep_within(&mut self, limit: usize) {
        let size = |file: &File| file.text.len().min(limit) + file.path.as_os_str().len();
        let of_main: usize = self.files.iter().filter(|file| file.is_main).map(size).sum();
        let mut room = (limit + limit / 2).saturating_sub(of_main).max(limit / 2);
        let mut fits =
            |file: &File| file.is_main || room.checked_sub(size(file)).inspect(|left| room = *left).is_some();
        let left_out: Vec<_> = self.files.extract_if(.., |file| !fits(file)).map(|file| file.path).collect();
        for path in &left_out {
            self.found.retain(|earlier| *earlier != found(path));
            self.found.push(
                found(path).but_as_warned("No room in this model's window. Shorten them, or scope them to paths."),
            );
        }
        if let Some(first) = left_out.first() {
            self.warnings.push(format!(
                "The model does not get {}, for lack of room in its window. The first is {}.",
                count(left_out.len() as u64, "instruction file"),
                first.display()
            ));
        }
    }

    pub(super) fn into_instructions(self) -> Instructions {
        let mut instructions = Instructions::default();
        instructions.files = self.files.into_iter().map(|file| (file.path, file.text)).collect();
        instructions.warnings = self.warnings;
        instructions
    }
}
