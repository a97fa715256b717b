//! git's read-only subcommands. They pass only where the repository's config cannot make them run a program.

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use super::expand::Arg;
use super::looks::{Look, Looked, does_more};
use super::search::Search;
use super::table::{self, Arguments, Operands};
use super::{Nature, PathUse};
use crate::paths::ResolvedPath;
use crate::repository::Repository;
use crate::rule::Subject;
use crate::wildcard::text_fits;

const MOST_NAMES: usize = 5_000;
const MOST_PATTERNS: usize = 100;
/// Over all the git commands of one line.
const MOST_TRACKED_FILES: usize = 5_000_000;
/// Each colon or bracket of an operand may begin a path.
const MOST_READINGS: usize = 32;

/// Turns off what can be turned off without changing any other git command's result. It outranks every config file,
/// and git hands it on to submodules.
const OVERRIDES: &str = "'core.fsmonitor=false' 'log.showSignature=false' 'diff.submodule=short'";
const SUMMARIES: &[&str] = &["stat", "numstat", "shortstat", "name-only", "name-status", "quiet", "s", "no-patch"];
const PATCHES: &[&str] = &[
    "p",
    "u",
    "patch",
    "U",
    "unified",
    "W",
    "function-context",
    "word-diff",
    "color-words",
    "check",
    "L",
    "patch-with-stat",
];

impl Look<'_, '_> {
    pub(super) fn git(&mut self, mut args: &[Arg]) -> Looked {
        let shell_cwd = self.cwd.clone();
        loop {
            args = match args {
                [Arg::Known(flag), rest @ ..]
                    if matches!(flag.as_str(), "--no-pager" | "-P" | "--no-optional-locks") =>
                {
                    rest
                }
                [Arg::Known(flag), Arg::Known(setting), rest @ ..] if flag == "-c" && is_cosmetic(setting) => rest,
                [Arg::Known(flag), Arg::Known(folder), rest @ ..] if flag == "-C" => {
                    self.cwd = self
                        .resolve(&format!("{}{folder}", if folder.starts_with('/') { "" } else { "./" }))
                        .map(|resolved| resolved.real);
                    if folder == "/dev/null" {
                        return Err(None);
                    }
                    rest
                }
                _ => break,
            };
        }
        let words: Vec<_> = args.iter().map_while(Arg::known).take(2).take_while(|word| !word.contains(' ')).collect();
        let named = |count: usize| {
            Some((words.get(..count)?.join(" "), table::program(&format!("git {}", words[..count].join(" ")))?, count))
        };
        let (name, program, count) = named(2).or_else(|| named(1)).ok_or(None)?;
        // "Always" may name a subcommand like `git branch`, whose other forms are ordinary work.
        let keeps_proposal = matches!(name.as_str(), "branch" | "tag" | "remote");
        let mut arguments = program
            .read(&args[count..])
            .map_err(|why| Some(why).filter(|why| !(keeps_proposal && matches!(why, Nature::Runs(_)))))?;
        let Some(cwd) = self.resolve(".") else {
            return Err(Some(Nature::Unclear("it is not known where git would run".into())));
        };
        let disk = &self.walker.situation.disk;
        let known = self.walker.repositories.entry(cwd.real.clone());
        let repository = known.or_insert_with(|| Repository::around(disk, &cwd.real).map(Rc::new)).clone();
        self.part.path_uses.push(PathUse::Names(cwd.clone()));
        let operands = arguments.texts();
        let lists = arguments.has(&["l", "list", "merged", "no-merged", "contains", "no-contains", "points-at"]);
        match name.as_str() {
            "branch" | "tag" if operands.is_empty() || lists => {}
            "branch" | "tag" => return Err(None),
            "symbolic-ref" if operands.len() == 1 => {}
            "config" if matches!(operands.as_slice(), [key] if is_public_key(key)) => {}
            "symbolic-ref" | "config" => return Err(does_more(&format!("this `git {name}`"))),
            "ls-files" => self.operands(Operands::Names, &arguments),
            "grep" | "diff" | "diff-index" | "diff-tree" | "log" | "show" | "stash show" | "cat-file" => {
                if name == "grep" && !arguments.has(&["e"]) {
                    arguments.take_first()?;
                }
                self.git_contents(&name, &arguments, &cwd.real, repository.as_deref());
            }
            _ => self.operands(program.operands, &arguments),
        }
        if let Some(repository) = &repository {
            let reads_files =
                matches!(name.as_str(), "status" | "diff" | "diff-index" | "describe" | "ls-files" | "grep");
            let is_partial = repository.check(reads_files).map_err(|why| Some(Nature::Runs(why)))?;
            if is_partial {
                let index = self.walker.parts.len();
                self.walker
                    .strict_env
                    .extend([(index, "GIT_NO_LAZY_FETCH", "1"), (index, "GIT_ALLOW_PROTOCOL", "none")]);
            }
        }
        self.walker.env.extend([
            ("GIT_CONFIG_PARAMETERS", OVERRIDES),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("GIT_PAGER", "cat"),
        ]);
        // The names are relative to git's folder, and xargs would take them from the shell's.
        let only_names = name == "ls-files"
            && self.cwd == shell_cwd
            && self.walker.has_xargs
            && arguments.flags.iter().all(|(flag, _)| *flag == "z");
        Ok(repository
            .filter(|_| only_names)
            .and_then(|repository| self.tracked_names(&repository, &cwd.real, &arguments.texts()))
            .map(|names| Search { ends_in_nul: arguments.has(&["z"]), ..names }))
    }

    /// The tracked files that `git ls-files` may print, each as a root of its own.
    fn tracked_names(&mut self, repository: &Repository, cwd: &Path, patterns: &[&str]) -> Option<Search> {
        if patterns.len() > MOST_PATTERNS
            || patterns.iter().any(|pattern| {
                pattern.starts_with([':', '/', '.'])
                    || pattern.contains(['?', '[', '\\'])
                    || pattern.contains("/.")
                    || pattern.contains("//")
            })
        {
            return None;
        }
        let files = repository.tracked_files().ok().filter(|files| files.len() <= MOST_NAMES)?;
        let wanted = |name: &&str| {
            patterns.is_empty()
                || patterns.iter().any(|pattern| text_fits(&format!("{}*", pattern.trim_end_matches('/')), name))
        };
        let names: Vec<_> =
            files.iter().filter_map(|path| path.strip_prefix(cwd).ok()?.to_str()).filter(wanted).collect();
        Some(self.search_of(&names))
    }

    /// A subcommand that can show what files hold, now or in the past.
    fn git_contents(&mut self, name: &str, arguments: &Arguments<'_>, cwd: &Path, repository: Option<&Repository>) {
        let situation = self.walker.situation;
        let (mut scope, mut only_files) = (HashSet::new(), !arguments.operands.is_empty());
        let operands = arguments.texts();
        for operand in operands.iter().copied().chain(arguments.values(&["L"])) {
            let excludes = [":!", ":^", ":(exclude)"].iter().any(|magic| operand.starts_with(magic));
            only_files &= operand.contains(':') && !operand.starts_with(':');
            if excludes {
                continue;
            }
            if operand.matches([':', ')']).count() > MOST_READINGS {
                return situation.disk.give_up(Path::new(operand), "it can be read in too many ways");
            }
            // In `revision:path`, the path begins at the top of the repository.
            for path in operand.match_indices([':', ')']).map(|(at, _)| operand[at + 1..].trim_start_matches('/')) {
                let base = repository
                    .map(|repository| repository.top.as_path())
                    .filter(|_| !path.starts_with("./") && !path.starts_with("../"));
                self.part.path_uses.push(PathUse::Reads(situation.resolve(&base.unwrap_or(cwd).join(path))));
            }
            let resolved = self.resolve(operand);
            scope.extend(
                resolved.as_ref().map(|resolved| resolved.real.clone()).filter(|path| situation.disk.exists(path)),
            );
            self.part.path_uses.extend(resolved.map(PathUse::Reads));
        }
        let leaves = |top: &Path| scope.iter().any(|path| !path.starts_with(top));
        let Some(repository) = repository.filter(|repository| name != "diff" || !leaves(&repository.top)) else {
            // Outside a repository, `git diff` compares folders as diff does.
            let search = self.search_of(&operands);
            return self.search(&search);
        };
        let shows = arguments.has(PATCHES)
            || match name {
                "grep" => true,
                "diff" | "show" | "cat-file" => !arguments.has(SUMMARIES) && !only_files,
                _ => false,
            };
        let restricts = situation
            .rules
            .deny
            .iter()
            .chain(&situation.rules.ask)
            .any(|rule| matches!(rule.subject, Subject::Read(Some(_))));
        if !shows || (name != "grep" && !restricts) {
            return;
        }
        if operands.iter().any(|operand| operand.contains(['*', '?', '[', ':'])) {
            scope.clear();
        }
        let in_scope = |path: &Path| scope.is_empty() || path.ancestors().any(|above| scope.contains(above));
        let tracked = match repository.tracked_files() {
            Ok(tracked) => tracked,
            Err(why) => return situation.disk.give_up(&repository.top, why),
        };
        self.walker.tracked_files_checked += tracked.len();
        if self.walker.tracked_files_checked > MOST_TRACKED_FILES {
            return situation.disk.give_up(&repository.top, "git would show too many files to check first");
        }
        let mut tracked = tracked.iter().filter(|path| in_scope(path)).cloned().map(ResolvedPath::plain);
        if name == "grep" {
            self.part
                .path_uses
                .extend(tracked.filter(|resolved| situation.is_guarded(resolved)).take(20).map(PathUse::Meets));
        } else if let Some(resolved) = tracked.find(|resolved| situation.is_restricted(resolved)) {
            let path = situation.places.show(&resolved.real);
            self.part.worsen(Nature::LooksSomewhere(format!(
                "it may show {path}, which a rule restricts; name the paths to show"
            )));
        }
    }
}

/// Settings that only take colours, quotes and the pager away.
fn is_cosmetic(setting: &str) -> bool {
    const SETTINGS: &[&str] =
        &["color.ui=false", "color.ui=never", "core.quotepath=false", "core.quotepath=off", "core.pager=cat"];
    setting.split_once('=').is_some_and(|(key, value)| SETTINGS.contains(&&*format!("{}={value}", key.to_lowercase())))
}

/// Other keys can hold tokens.
fn is_public_key(key: &str) -> bool {
    const SECTIONS: &[&str] = &["user.", "core.", "branch.", "init.", "fetch.", "pull.", "gc.", "maintenance."];
    SECTIONS.iter().any(|section| key.starts_with(section)) || key == "remote.origin.url"
}
