//! Commands that read a whole folder. It is gone through first, to see whether they would meet a guarded file.

use std::path::{Path, PathBuf};

use agent_core::Mode;

use super::looks::{Look, Looked};
use super::search_walk::Found;
use super::table::Arguments;
use super::walk::Input;
use super::{Nature, PathUse};
use crate::paths::ResolvedPath;
use crate::rule::Subject;
use crate::situation::Access;
use crate::wildcard::text_fits;

const MOST_FILES: usize = 200_000;
const MOST_FILTERS: usize = 200;

/// The files that a command would come upon.
#[derive(Clone, Default)]
pub(super) struct Search {
    pub(super) roots: Vec<ResolvedPath>,
    pub(super) follows_links: bool,
    /// The names go through `xargs`, which splits them at blanks and takes a leading dash for a flag.
    pub(super) feeds_xargs: bool,
    pub(super) has_odd_root: bool,
    /// The names are printed for `xargs -0`, and not as lines.
    pub(super) ends_in_nul: bool,
    pub(super) filters: Vec<NameFilter>,
    pub(super) ripgrep: Option<Ripgrep>,
}

#[derive(Clone)]
pub(super) enum NameFilter {
    Include(String),
    Exclude(String),
    ExcludeFolder(String),
}

/// What ripgrep was told to leave out.
#[derive(Clone)]
pub(super) struct Ripgrep {
    pub(super) cwd: PathBuf,
    pub(super) skips_hidden: bool,
    pub(super) skips_ignored: bool,
    pub(super) globs: Vec<String>,
    pub(super) types: Vec<String>,
}

impl Search {
    /// As grep decides it: the last filter that matches wins. One that is hard to match counts against the command.
    fn takes(&self, name: &str) -> bool {
        let is_hard = |pattern: &str| pattern.contains(['?', '[', '\\']);
        let decision = self.filters.iter().rev().find_map(|filter| match filter {
            NameFilter::Include(pattern) => (is_hard(pattern) || text_fits(pattern, name)).then_some(true),
            NameFilter::Exclude(pattern) => (!is_hard(pattern) && text_fits(pattern, name)).then_some(false),
            NameFilter::ExcludeFolder(_) => None,
        });
        let first = self.filters.iter().find(|filter| !matches!(filter, NameFilter::ExcludeFolder(_)));
        decision.unwrap_or(!matches!(first, Some(NameFilter::Include(_))))
    }
}

impl Look<'_, '_> {
    pub(super) fn search_of(&mut self, roots: &[&str]) -> Search {
        let has_odd_root = roots.iter().any(|root| is_odd(Path::new(root)));
        Search {
            roots: roots.iter().filter_map(|root| self.resolve(root)).collect(),
            has_odd_root,
            ..Search::default()
        }
    }

    pub(super) fn grep(&mut self, mut arguments: Arguments<'_>) -> Looked {
        if !arguments.has(&["e", "regexp", "f"]) {
            arguments.take_first()?;
        }
        let paths = arguments.texts();
        let follows_links = arguments.has(&["R", "dereference-recursive"]);
        if !follows_links && !arguments.has(&["r", "recursive"]) {
            self.use_paths(&paths, PathUse::Reads);
            return Ok(None);
        }
        let filters = arguments.flags.iter().filter_map(|(name, value)| match *name {
            "include" => Some(NameFilter::Include((*value).into())),
            "exclude" => Some(NameFilter::Exclude((*value).into())),
            "exclude-dir" => Some(NameFilter::ExcludeFolder(value.trim_end_matches('/').into())),
            _ => None,
        });
        let plain = self.search_of(if paths.is_empty() { &["."] } else { &paths });
        let ends_in_nul = arguments.has(&["Z", "null"]);
        let search = Search { follows_links, ends_in_nul, filters: filters.collect(), ..plain };
        self.search(&search);
        let only_names = arguments.has(&["l", "files-with-matches"]) && !arguments.has(&["color", "colour"]);
        Ok(only_names.then_some(search))
    }

    pub(super) fn rg(&mut self, mut arguments: Arguments<'_>, input: &Input) -> Looked {
        self.walker.env.insert("RIPGREP_CONFIG_PATH", "");
        let (situation, lists) = (self.walker.situation, arguments.has(&["files"]));
        if !lists && !arguments.has(&["e", "regexp", "f"]) {
            arguments.take_first()?;
        }
        let paths = arguments.texts();
        if paths.is_empty() && !arguments.has(&["files", "f"]) && !matches!(input, Input::Nothing) {
            return Ok(None);
        }
        let unrestricted = arguments.values(&["u"]).count();
        let values =
            |names: &[&str]| arguments.values(names).map(|value| value.trim_start_matches('=').to_owned()).collect();
        let cwd = self.resolve(".").map(|resolved| resolved.real).unwrap_or_default();
        let globs: Vec<_> = values(&["g", "glob"]);
        // ripgrep holds a glob against a path as it is spelt, and only real paths are gone through here.
        let is_roundabout = |path: &&str| {
            let spelt = cwd.join(path);
            situation.resolve(&spelt).real != spelt
                || path.contains("//")
                || path.trim_start_matches("./").contains("./")
        };
        if globs.iter().any(|glob| glob.contains('/')) && paths.iter().any(is_roundabout) {
            self.part.worsen(Nature::LooksSomewhere("its globs may not hold behind a link or `..`".into()));
        }
        let ripgrep = Ripgrep {
            cwd,
            skips_hidden: unrestricted < 2 && !arguments.has(&[".", "hidden"]),
            skips_ignored: unrestricted == 0 && !arguments.has(&["no-ignore", "no-ignore-vcs"]),
            globs,
            types: values(&["t", "type"]),
        };
        let plain = self.search_of(if paths.is_empty() { &["."] } else { &paths });
        let follows_links = arguments.has(&["L", "follow"]);
        let search = Search { follows_links, ripgrep: Some(ripgrep), ..plain };
        if lists && !follows_links {
            self.part.path_uses.extend(search.roots.iter().cloned().map(PathUse::Names));
        } else {
            self.search(&search);
        }
        let is_plain = |(name, _): &(&str, &str)| {
            matches!(*name, "files" | "l" | "i" | "w" | "F" | "e" | "g" | "glob" | "t" | "type")
        };
        Ok((arguments.has(&["files", "l"]) && arguments.flags.iter().all(is_plain)).then_some(search))
    }

    pub(super) fn search(&mut self, search: &Search) {
        let situation = self.walker.situation;
        let denies_reads = situation.rules.deny.iter().any(|rule| matches!(rule.subject, Subject::Read(_)));
        let needless =
            (self.walker.confined && !search.feeds_xargs) || (situation.mode == Mode::Bypass && !denies_reads);
        for root in &search.roots {
            self.part.path_uses.push(PathUse::Reads(root.clone()));
            if search.feeds_xargs && search.has_odd_root {
                self.part.worsen(Nature::Unclear(ODD_NAME.into()));
            }
            if !needless && situation.disk.is_folder(&root.real) {
                self.go_through(search, root);
            }
        }
    }

    fn go_through(&mut self, search: &Search, root: &ResolvedPath) {
        let situation = self.walker.situation;
        let disk = &situation.disk;
        let globs = search.ripgrep.as_ref().map_or(0, |ripgrep| ripgrep.globs.len());
        if search.filters.len() + globs > MOST_FILTERS {
            return disk.give_up(&root.real, "the search has too many filters");
        }
        let mut noted = false;
        let visit = |Found { path, is_read }| {
            self.walker.files_searched += 1;
            if self.walker.files_searched > MOST_FILES {
                disk.give_up(&root.real, "it searches too many files to check for secrets first");
                return false;
            }
            if !search.takes(&path.file_name().unwrap_or_default().to_string_lossy()) {
                return true;
            }
            if search.feeds_xargs && is_odd(path.strip_prefix(&root.real).unwrap_or(&path)) {
                self.part.worsen(Nature::Unclear(ODD_NAME.into()));
            }
            if !is_read {
                return true;
            }
            let resolved = if search.follows_links { situation.resolve(&path) } else { ResolvedPath::plain(path) };
            let leaves = !resolved.real.starts_with(&root.real) && !situation.places.is_readable(&resolved.real);
            if !leaves && !situation.is_guarded(&resolved) {
                return true;
            }
            // One file is enough for a question, but a denied one further on would decide otherwise.
            let denied = situation.restriction(&situation.rules.deny, Access::Read, &resolved).is_some();
            if denied || !std::mem::replace(&mut noted, true) {
                self.part.path_uses.push(PathUse::Meets(resolved));
            }
            !denied && !situation.rules.deny.is_empty()
        };
        if search.walk(disk, &root.real, visit).is_err() {
            disk.give_up(&root.real, "its globs or types are not understood");
        }
    }
}

const ODD_NAME: &str = "xargs would misread the name of a file";

fn is_odd(path: &Path) -> bool {
    let text = path.to_string_lossy();
    text.starts_with('-') || text.contains(|c: char| c.is_whitespace() || "'\"\\".contains(c))
}
