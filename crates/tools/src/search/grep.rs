//! `grep`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use agent_core::text::{count, thousands};
use agent_core::{
    Agent, CallContext, CancellationToken, Effect, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec,
    async_trait, lock,
};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use serde_json::{Value, json};

use super::Lines;
use super::scope::Scope;
use crate::support::{blocking, body_limit, decode_line, path_argument, relative, shown, text, unreadable};

const MOST_MATCHES: usize = 300;
const LONGEST_EXCERPT: usize = 300;
const LONGEST_SEARCHED_LINE: usize = 64 << 20;
/// What other agents call it. It is not in the schema, since `(?i)` does the same.
const IGNORE_CASE: [&str; 4] = ["-i", "ignore_case", "ignoreCase", "case_insensitive"];

pub(crate) struct Grep;

struct Search {
    matcher: RegexMatcher,
    /// The pattern is no regex, and is taken as plain text.
    is_literal: bool,
    /// It has `\|`, which is "or" to the grep program and a plain bar here.
    has_escaped_bar: bool,
    folder: PathBuf,
}

#[async_trait]
impl Tool for Grep {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["pattern"], "properties": {
            "pattern": {"type": "string"}, "path": {"type": "string"}, "glob": {"type": "string"},
        }});
        ToolSpec::new("grep", include_str!("../descriptions/grep.txt"), schema)
            .read_only()
            .kind(ToolKind::Search)
            .hook_names(&["Grep"])
            .also_takes(IGNORE_CASE.iter().map(|name| (*name, json!({}))).collect())
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let (path, glob) = (path_argument(arguments, call)?, text(arguments, "glob"));
        let place = shown(call.agent(), &path);
        let places: Vec<_> = [place.as_str(), glob].into_iter().filter(|part| !["", "."].contains(part)).collect();
        let pattern = text(arguments, "pattern");
        let subject = if places.is_empty() { pattern.to_owned() } else { format!("{pattern} in {}", places.join(" ")) };
        Ok(Intent::new("Grep", subject).effect(Effect::Read(Scope::new(path, glob, call)?.root)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let scope = Scope::new(path_argument(&arguments, call)?, text(&arguments, "glob"), call)?;
        let agent = call.agent().clone();
        blocking(move |abandoned| Search::new(&arguments, agent.folder())?.report(&agent, &scope, abandoned)).await
    }
}

impl Search {
    fn new(arguments: &Value, folder: PathBuf) -> Result<Self, ToolError> {
        let pattern = text(arguments, "pattern");
        if pattern.is_empty() {
            return Err("`pattern` is empty. Give the text to search for, or use glob to find files by name.".into());
        }
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).crlf(true).line_terminator(Some(b'\n'));
        builder.case_insensitive(IGNORE_CASE.iter().any(|name| arguments[name] == true));
        let has_escaped_bar = pattern.contains(r"\|");
        match builder.build(pattern) {
            Ok(matcher) => Ok(Self { matcher, is_literal: false, has_escaped_bar, folder }),
            Err(error) if matches!(error.kind(), grep_regex::ErrorKind::NotAllowed(_)) => {
                Err("grep matches within one line. Search for one line of the text.".into())
            }
            Err(error) => match builder.fixed_strings(true).build(pattern) {
                Ok(matcher) => Ok(Self { matcher, is_literal: true, has_escaped_bar, folder }),
                Err(_) => Err(format!("`pattern` cannot be used: {error}").into()),
            },
        }
    }

    fn report(&self, agent: &Agent, scope: &Scope, abandoned: &CancellationToken) -> Result<ToolOutput, ToolError> {
        let found = scope.files(agent, std::fs::FileType::is_file, abandoned)?;
        let (mut matches, mut failures) = (Vec::new(), 0);
        for (index, outcome) in self.in_files(&found.files, abandoned) {
            match outcome {
                Ok(lines) => matches.extend(lines),
                Err(error) if found.files[index] == scope.root => return Err(unreadable(agent, &scope.root, &error)),
                Err(_) => failures += 1,
            }
        }
        let mut lines = Lines::new(body_limit(agent));
        lines.take(matches.iter().take(MOST_MATCHES));
        let summary = match (lines.taken, matches.len()) {
            (_, 0) => {
                lines.remark(&format!("No matches in {}.", count(found.files.len() as u64, "file")));
                if found.files.is_empty() {
                    lines.note("Nothing was searched. Check the path, and the glob, which looks like *.rs.");
                } else if self.has_escaped_bar {
                    lines.note(r"\| is a plain bar. For either of two patterns write a|b.");
                }
                "no matches".to_owned()
            }
            (taken, all) if taken == all => count(all as u64, "line"),
            (taken, _) => {
                lines.note(&format!("These are the first {taken} matches. Narrow the pattern, the path or the glob."));
                format!("over {} lines", thousands(taken as u64))
            }
        };
        if self.is_literal {
            lines.note("The pattern is not a valid regex (there is no look-around), so it was taken as plain text.");
        }
        if failures > 0 {
            lines.note(&format!("{} could not be read.", count(failures, "file")));
        }
        found.note_gaps(&mut lines);
        let is_partial = found.is_partial || lines.taken < matches.len();
        Ok(lines.into_output(summary, is_partial))
    }

    /// The threads take files in order and finish each one, so the first matches are the same on every run.
    fn in_files(&self, files: &[PathBuf], abandoned: &CancellationToken) -> Vec<(usize, io::Result<Vec<String>>)> {
        const FILES_WORTH_A_THREAD: usize = 64;
        const MOST_THREADS: usize = 8;
        let (next, matched, outcomes) = (AtomicUsize::new(0), AtomicUsize::new(0), Mutex::new(Vec::new()));
        let work = || {
            let mut searcher = SearcherBuilder::new();
            searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(LONGEST_SEARCHED_LINE));
            let (mut searcher, matcher) = (searcher.build(), self.matcher.clone());
            while matched.load(Ordering::Relaxed) <= MOST_MATCHES && !abandoned.is_cancelled() {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(path) = files.get(index) else { break };
                let outcome = self.in_file(&mut searcher, &matcher, path);
                matched.fetch_add(outcome.as_ref().map_or(0, Vec::len), Ordering::Relaxed);
                if !outcome.as_ref().is_ok_and(Vec::is_empty) {
                    lock(&outcomes).push((index, outcome));
                }
            }
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        std::thread::scope(|threads| {
            for _ in 1..cores.min(MOST_THREADS).min(files.len() / FILES_WORTH_A_THREAD) {
                threads.spawn(work);
            }
            work();
        });
        let mut outcomes = std::mem::take(&mut *lock(&outcomes));
        outcomes.sort_by_key(|(index, _)| *index);
        outcomes
    }

    fn in_file(&self, searcher: &mut Searcher, matcher: &RegexMatcher, path: &Path) -> io::Result<Vec<String>> {
        let mut lines = Vec::new();
        let sink = sinks::Bytes(|number, line| {
            lines.push(format!(
                "{}:{number}:{}",
                relative(&self.folder, path),
                excerpt(matcher, line.trim_ascii_end())
            ));
            Ok(lines.len() <= MOST_MATCHES)
        });
        searcher.search_file(matcher, &cxagent_os::open_regular(path)?, sink)?;
        Ok(lines)
    }
}

/// The line, or the part of a long one that is around its first match.
fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> String {
    if line.len() <= LONGEST_EXCERPT {
        return decode_line(line);
    }
    let is_inside_character = |at: &usize| line.get(*at).is_some_and(|byte| byte & 0xC0 == 0x80);
    let boundary = |at: usize| (at + (at..).take(3).take_while(is_inside_character).count()).min(line.len());
    let first_match = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let start = boundary(first_match.saturating_sub(LONGEST_EXCERPT / 3));
    let end = boundary(start + LONGEST_EXCERPT);
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{}{}", dots(start > 0), decode_line(&line[start..end]), dots(end < line.len()))
}
