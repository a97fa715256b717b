//! Which files a search covers.

use std::collections::VecDeque;
use std::fs::FileType;
use std::path::{Path, PathBuf};

use agent_core::text::{count, headline};
use agent_core::{Agent, CancellationToken, ToolError};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde_json::{Value, json};

use super::Lines;
use super::walk::{Entry, MOST_ENTRIES, Reach, is_version_control, walk};
use crate::paths;
use crate::support::{relative, unreadable};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
/// Braces are compiled by recursion, so a longer pattern could exhaust the stack.
const LONGEST_PATTERN: usize = 2000;
const MOST_EXCLUSIONS: usize = 100;
const TOO_LONG: &str = "The file pattern is too long.";
/// How far a search that found nothing goes on into what is ignored.
const MOST_IGNORED_ENTRIES: usize = 5000;

pub(crate) struct Scope {
    /// Where the walk starts, and so what the gate must pass. A pattern's leading folders are part of it, which is
    /// the only way for a pattern to reach outside its path.
    pub(crate) root: PathBuf,
    matcher: Option<GlobSet>,
    is_negated: bool,
    /// File names must match this too.
    pub(super) names: Option<GlobSet>,
    filters: Filters,
}

/// What other agents' tools take beside a pattern.
#[derive(Clone, Default)]
pub(crate) struct Filters {
    pub(crate) reach: Reach,
    pub(super) ignores_case: bool,
    excluded: GlobSet,
}

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) files: Vec<PathBuf>,
    withheld: usize,
    /// The walk gave up before it had seen everything.
    is_cut_short: bool,
    unreadable: usize,
    /// Links that may lead to more.
    links: usize,
    ignored: Vec<Entry>,
    problems: Vec<String>,
}

/// What a search would have covered but for the ignore files.
pub(super) struct Ignored {
    pub(super) files: Vec<PathBuf>,
    /// The ignored folders that were too large to look through.
    unfinished: Vec<String>,
}

impl Filters {
    /// For [`ToolSpec::also_takes`](agent_core::ToolSpec::also_takes).
    pub(crate) fn parameters() -> Value {
        let patterns = json!({"type": "array", "items": {"type": "string"}});
        let boolean = json!({"type": "boolean"});
        json!({
            "exclude": patterns, "ignore": patterns, "no_ignore": boolean, "respect_git_ignore": boolean,
            "file_filtering_options": {"type": "object"},
        })
    }

    pub(crate) fn read(arguments: &Value) -> Result<Self, ToolError> {
        let listed = ["exclude", "ignore"].iter().filter_map(|name| arguments[name].as_array()).flatten();
        let mut excluded = GlobSetBuilder::new();
        for (index, pattern) in listed.filter_map(Value::as_str).enumerate() {
            if index == MOST_EXCLUSIONS || pattern.len() > LONGEST_PATTERN {
                return Err(TOO_LONG.into());
            }
            let pattern = pattern.trim_start_matches(['!', '/']).trim_start_matches("./").trim_end_matches('/');
            for glob in [format!("**/{pattern}"), format!("**/{pattern}/**")] {
                excluded.add(compile(&glob, false).map_err(|error| not_a_pattern(pattern, &error))?);
            }
        }
        let includes_ignored = arguments["no_ignore"] == true || Self::respects_ignore_files(arguments) == Some(false);
        let reach = Reach { depth: None, includes_ignored };
        Ok(Self { reach, ignores_case: false, excluded: excluded.build().map_err(|_| TOO_LONG)? })
    }

    pub(crate) fn respects_ignore_files(arguments: &Value) -> Option<bool> {
        [arguments, &arguments["file_filtering_options"]].iter().find_map(|it| it["respect_git_ignore"].as_bool())
    }

    pub(super) fn excludes(&self, relative: &Path) -> bool {
        self.excluded.is_match(relative)
    }
}

impl Scope {
    /// A pattern without a slash matches names at any depth; one with a slash starts at `path`. `*.c,*.h` is a list.
    pub(crate) fn new(path: PathBuf, pattern: &str, mut filters: Filters, agent: &Agent) -> Result<Self, ToolError> {
        let pattern = pattern.trim();
        let (is_negated, pattern) = pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        if pattern.is_empty() {
            return Ok(Self { root: path, matcher: None, is_negated: false, names: None, filters });
        }
        if pattern.len() > LONGEST_PATTERN {
            return Err(TOO_LONG.into());
        }
        let is_list = pattern.contains([',', ' ']) && !pattern.contains(['/', '{', '[']);
        let parts: Vec<_> = pattern.split([',', ' ']).filter(|part| !part.is_empty()).collect();
        let alternatives = format!("{{{}}}", parts.join(","));
        let pattern = if is_list && parts.iter().all(|part| part.starts_with('*')) { &alternatives } else { pattern };
        let plain = &pattern[..pattern.find(WILDCARDS).unwrap_or(pattern.len())];
        let folders = plain.rfind('/').filter(|_| !is_negated).map_or(0, |slash| slash + 1);
        let (folders, rest) = pattern.split_at(folders);
        let written = if folders.starts_with(['~', '$']) && !path.join(folders).exists() {
            folders.into()
        } else {
            path.join(folders)
        };
        let root = paths::absolute(agent, &paths::meant(agent, &written.to_string_lossy())?);
        let glob = match rest {
            _ if !pattern.contains('/') => format!("**/{rest}"),
            _ if pattern.ends_with('/') => format!("{rest}**"),
            _ => rest.to_owned(),
        };
        filters.reach.depth = (!is_negated && !glob.contains("**")).then(|| glob.matches('/').count() + 1);
        let matcher = readings_of(&glob, filters.ignores_case).map_err(|error| not_a_pattern(pattern, &error))?;
        Ok(Self { root, matcher: Some(matcher.build().map_err(|_| TOO_LONG)?), is_negated, names: None, filters })
    }

    fn covers(&self, path: &Path) -> bool {
        let relative = path.strip_prefix(&self.root).unwrap_or(path);
        self.matcher.as_ref().is_none_or(|matcher| matcher.is_match(relative) != self.is_negated)
            && self.names.as_ref().is_none_or(|names| path.file_name().is_some_and(|name| names.is_match(name)))
            && !self.filters.excludes(relative)
    }

    /// The files of this `kind` that `agent` may be shown.
    pub(crate) fn files(
        &self,
        agent: &Agent,
        kind: fn(&FileType) -> bool,
        abandoned: &CancellationToken,
    ) -> Result<Found, ToolError> {
        if !self.root.metadata().map_err(|error| unreadable(agent, &self.root, &error))?.is_dir() {
            return Ok(Found { files: vec![self.root.clone()], ..Found::default() });
        }
        self.root.read_dir().map_err(|error| unreadable(agent, &self.root, &error))?;
        let walked = walk(&self.root, self.filters.reach, abandoned, |path, own_kind| {
            own_kind.is_symlink() || (kind(&own_kind) && self.covers(path))
        });
        let is_cut_short = walked.entries.len() >= MOST_ENTRIES;
        let mut found = Found {
            is_cut_short,
            unreadable: walked.unreadable,
            ignored: walked.ignored,
            problems: walked.problems,
            ..Found::default()
        };
        for (path, own_kind) in walked.entries.into_iter().take_while(|_| !abandoned.is_cancelled()) {
            if own_kind.is_symlink() && !(kind(&own_kind) && self.covers(&path)) {
                found.links += usize::from(self.covers(&path) || path.is_dir());
            } else if agent.may_reveal(&self.root, &path) {
                found.files.push(path);
            } else {
                found.withheld += 1;
            }
        }
        Ok(found)
    }

    /// Looks through what `found` left out as ignored, nearest first and only so far.
    pub(super) fn ignored_files(&self, agent: &Agent, found: &Found, kind: fn(&FileType) -> bool) -> Ignored {
        let depth_of = |path: &Path| path.strip_prefix(&self.root).map_or(0, |below| below.components().count());
        let mut waiting: VecDeque<_> = found.ignored.iter().map(|entry| (entry.clone(), &entry.0)).collect();
        let mut room = MOST_IGNORED_ENTRIES;
        let mut files = Vec::new();
        let mut unfinished = Vec::new();
        while let Some(((path, own_kind), top)) = waiting.pop_front() {
            if kind(&own_kind) && self.covers(&path) && agent.may_reveal(&self.root, &path) {
                if files.len() < MOST_IGNORED_ENTRIES {
                    files.push(path);
                } else {
                    unfinished.push(top);
                }
            } else if own_kind.is_dir() && self.filters.reach.depth.is_none_or(|depth| depth_of(&path) < depth) {
                let entries = (room > 0).then(|| path.read_dir().ok()).flatten().into_iter().flatten().flatten();
                let entries = entries.filter_map(|entry| Some((entry.path(), entry.file_type().ok()?)));
                let entries: Vec<_> = entries.filter(|(path, _)| !is_version_control(path)).take(room).collect();
                room -= entries.len();
                unfinished.extend((room == 0).then_some(top));
                waiting.extend(entries.into_iter().map(|entry| (entry, top)));
            }
        }
        files.sort();
        unfinished.sort();
        unfinished.dedup();
        let visible = unfinished.into_iter().filter(|path| agent.may_reveal(&self.root, path));
        Ignored { files, unfinished: visible.map(|path| relative(&agent.folder(), path)).collect() }
    }
}

fn compile(glob: &str, ignores_case: bool) -> Result<globset::Glob, globset::Error> {
    GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).case_insensitive(ignores_case).build()
}

/// Web frameworks and templates put brackets and braces in names, as in `app/[locale]/*.tsx`. So a pattern matches
/// with them as wildcards, with them as plain characters, and with them plain in its folders only.
fn readings_of(glob: &str, ignores_case: bool) -> Result<GlobSetBuilder, globset::Error> {
    let plain = |text: &str| {
        let has_list = text.contains(',');
        let mut escaped = String::new();
        for c in text.chars() {
            escaped.extend(("[]".contains(c) || ("{}".contains(c) && !has_list)).then_some('\\'));
            escaped.push(c);
        }
        escaped
    };
    let (folders, name) = glob.split_at(glob.rfind('/').map_or(0, |slash| slash + 1));
    let folders: String = folders.split_inclusive('/').map(plain).collect();
    let is_balanced =
        [('[', ']'), ('{', '}')].iter().all(|(a, b)| glob.matches(*a).count() == glob.matches(*b).count());
    let others = [format!("{folders}{name}"), format!("{folders}{}", plain(name))];
    let others = others.iter().filter(|other| is_balanced && *other != glob && !glob.contains('\\'));
    let mut readings: Vec<_> = others.filter_map(|other| compile(other, ignores_case).ok()).collect();
    match compile(glob, ignores_case) {
        Ok(as_written) => readings.push(as_written),
        Err(error) if readings.is_empty() => return Err(error),
        Err(_) => {}
    }
    let mut set = GlobSetBuilder::new();
    for reading in readings {
        set.add(reading);
    }
    Ok(set)
}

fn not_a_pattern(pattern: &str, error: &globset::Error) -> String {
    format!("'{pattern}' is not a file pattern: {}. Write one such as *.rs or src/**/*.ts.", error.kind())
}

impl Found {
    /// There may be more than was found.
    pub(crate) fn is_partial(&self) -> bool {
        self.is_cut_short || self.unreadable > 0
    }

    pub(crate) fn note_gaps(&self, lines: &mut Lines) {
        lines.note_withheld(self.withheld);
        if self.is_cut_short {
            lines.note("There are too many files to look at them all. Give a narrower path.");
        }
        if self.unreadable > 0 {
            lines
                .note(&format!("{} could not be read, so there may be more.", count(self.unreadable as u64, "folder")));
        }
        if let Some(problem) = self.problems.first() {
            lines.note(&format!("{} Its patterns were not applied.", headline(problem, 300)));
        }
    }

    /// For a search that found nothing: where it did not look.
    pub(super) fn note_skipped(&self, ignored: &Ignored, lines: &mut Lines) {
        if !ignored.unfinished.is_empty() {
            let names = headline(&ignored.unfinished.join(", "), 150);
            lines.note(&format!("These are ignored, and were searched only in part: {names}. Give one as path."));
        }
        if self.links > 0 {
            lines.note(&format!("{} not followed. Give one as path.", count(self.links as u64, "symbolic link")));
        }
    }
}
