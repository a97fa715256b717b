//! `grep`.

use std::fs::FileType;
use std::path::PathBuf;

use agent_core::text::{count, headline, thousands};
use agent_core::{
    Agent, CallContext, CancellationToken, Effect, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec,
    async_trait, canonical_tool_name,
};
use serde_json::{Value, json};

use super::Lines;
use super::hits::{self, Hits};
use super::query::{self, Output, Query};
use super::scope::{Filters, Found, Scope};
use crate::paths;
use crate::support::{blocking, body_limit, path_argument, relative, shown, text, unreadable};

/// An ignored file that is larger is not searched unasked.
const LARGEST_IGNORED_FILE: u64 = 1 << 20;

/// A line that declares something, in most languages.
const DECLARATION: &str = r"^\s*((pub(\([a-z]+\))?|export|default|public|protected|private|static|abstract|final|async)\s+)*(fn|def|func|function|class|struct|enum|trait|impl|interface|module|type)[\s<]";

pub(crate) struct Grep;

struct Search<'a> {
    agent: &'a Agent,
    scope: &'a Scope,
    abandoned: &'a CancellationToken,
}

#[derive(Default)]
struct Outcome {
    /// The files that match, by the names that are shown.
    files: Vec<(String, Hits)>,
    binary: u64,
    unreadable: u64,
}

#[async_trait]
impl Tool for Grep {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["pattern"], "properties": {
            "pattern": {"type": "string"}, "path": {"type": "string"}, "glob": {"type": "string"},
        }});
        let spec = ToolSpec::new("grep", include_str!("../descriptions/grep.txt"), schema);
        query::declare(spec.read_only().kind(ToolKind::Search).hook_names(&["Grep"]))
    }

    fn translate(&self, name: &str, arguments: &Value) -> Option<Value> {
        // Cline's tool of this name lists what the files in one folder declare.
        if name == "list_code_definition_names" {
            let mut fields = arguments.as_object()?.clone();
            fields.insert("pattern".into(), DECLARATION.into());
            fields.insert("glob".into(), "./*".into());
            return Some(fields.into());
        }
        let mut fields = arguments.as_object().filter(|_| canonical_tool_name(name) == Some("grep"))?.clone();
        // Codex's tool of this name lists files.
        if name == "grep_files" {
            fields.entry("names_only").or_insert(true.into());
        }
        for globs in
            fields.iter_mut().filter(|(name, _)| ["glob", "include"].contains(&name.as_str())).map(|(_, it)| it)
        {
            if let Some(several) = globs.as_array().filter(|globs| globs.len() > 1) {
                let at_any_depth = |glob: &str| if glob.contains('/') { glob.to_owned() } else { format!("**/{glob}") };
                let several: Vec<_> = several.iter().filter_map(Value::as_str).map(at_any_depth).collect();
                *globs = format!("{{{}}}", several.join(",")).into();
            }
        }
        Some(fields.into()).filter(|translated| translated != arguments)
    }

    fn normalize(&self, arguments: &mut Value, call: &CallContext) -> Result<(), ToolError> {
        paths::normalize_argument(arguments, call)
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let place = shown(call.agent(), &path_argument(arguments, call)?);
        let places = [place.as_str(), text(arguments, "glob"), text(arguments, "type")];
        let places: Vec<_> = places.into_iter().filter(|part| !["", "."].contains(part)).collect();
        let pattern = text(arguments, "pattern");
        let subject = if places.is_empty() { pattern.to_owned() } else { format!("{pattern} in {}", places.join(" ")) };
        Ok(Intent::new("Grep", subject).effect(Effect::Read(scope(arguments, call)?.root)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let scope = scope(&arguments, call)?;
        let agent = call.agent().clone();
        blocking(move |abandoned| Search { agent: &agent, scope: &scope, abandoned }.report(&arguments)).await
    }
}

fn scope(arguments: &Value, call: &CallContext) -> Result<Scope, ToolError> {
    let mut scope =
        Scope::new(path_argument(arguments, call)?, text(arguments, "glob"), Filters::read(arguments)?, call.agent())?;
    scope.names = query::file_types(arguments)?;
    Ok(scope)
}

impl Search<'_> {
    fn report(&self, arguments: &Value) -> Result<ToolOutput, ToolError> {
        let query = Query::read(arguments)?;
        let found = self.scope.files(self.agent, FileType::is_file, self.abandoned)?;
        let mut outcome = self.in_files(&query, &found.files)?;
        let mut remark = query
            .is_no_regex
            .then_some("The pattern is not a valid regex (there is no look-around), so it was taken as plain text.");
        if outcome.files.is_empty()
            && let Some(plain) = query.as_plain_text(arguments)
        {
            outcome = self.in_files(&plain, &found.files)?;
            remark = (!outcome.files.is_empty())
                .then_some("Nothing matches the pattern as a regex, so it was taken as plain text.");
        }
        let mut lines = Lines::new(body_limit(self.agent));
        let (summary, is_cut) = match query.output {
            _ if outcome.files.is_empty() => {
                self.explain_nothing(&query, text(arguments, "pattern"), &found, &outcome, &mut lines)?;
                ("no matches".into(), false)
            }
            Output::Lines => list_lines(&query, &outcome.files, &mut lines),
            Output::Files | Output::Count => list_files(&query, &outcome.files, &mut lines),
        };
        remark.iter().for_each(|remark| lines.note(remark));
        if outcome.unreadable > 0 {
            lines.note(&format!("{} could not be read.", count(outcome.unreadable, "file")));
        }
        found.note_gaps(&mut lines);
        Ok(lines.into_output(summary, is_cut || found.is_partial() || outcome.unreadable > 0))
    }

    fn in_files(&self, query: &Query, files: &[PathBuf]) -> Result<Outcome, ToolError> {
        let named = files == std::slice::from_ref(&self.scope.root);
        let folder = self.agent.folder();
        let mut outcome = Outcome::default();
        for (index, hits) in hits::search(query, files, named, self.abandoned) {
            match hits {
                Ok(hits) if hits.matches > 0 => outcome.files.push((relative(&folder, &files[index]), hits)),
                Ok(_) => outcome.binary += 1,
                Err(error) if named => return Err(unreadable(self.agent, &self.scope.root, &error)),
                Err(_) => outcome.unreadable += 1,
            }
        }
        Ok(outcome)
    }

    /// "No matches" must not be taken for more than was searched.
    fn explain_nothing(
        &self,
        query: &Query,
        pattern: &str,
        found: &Found,
        outcome: &Outcome,
        lines: &mut Lines,
    ) -> Result<(), ToolError> {
        let searched = found.files.len() as u64 - outcome.binary - outcome.unreadable;
        lines.remark(&format!("No matches in {}.", count(searched, "file")));
        let ignored = self.scope.ignored_files(self.agent, found, FileType::is_file);
        let is_small = |path: &PathBuf| path.metadata().is_ok_and(|it| it.len() <= LARGEST_IGNORED_FILE);
        let (small, large): (Vec<_>, Vec<_>) = ignored.files.iter().cloned().partition(is_small);
        let elsewhere =
            self.in_files(&Query { output: Output::Files, offset: 0, limit: 5, ..query.clone() }, &small)?;
        if !elsewhere.files.is_empty() {
            let names: Vec<_> = elsewhere.files.iter().take(5).map(|(name, _)| name.as_str()).collect();
            lines.note(&format!(
                "It is in ignored files, such as {}. Give one as path.",
                headline(&names.join(", "), 200)
            ));
        } else if found.files.is_empty() && ignored.files.is_empty() {
            lines.note("Nothing was searched. Check the path, and the glob, which looks like *.rs.");
        } else if pattern.contains(r"\|") {
            lines.note(r"\| is a plain bar. For either of two patterns write a|b.");
        }
        let skipped = [(outcome.binary, "binary file"), (large.len() as u64, "large ignored file")];
        let skipped: Vec<_> =
            skipped.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun)).collect();
        if !skipped.is_empty() {
            lines.note(&format!("Not searched: {}.", skipped.join(", ")));
        }
        found.note_skipped(&ignored, lines);
        Ok(())
    }
}

/// A match is `file:line:text`, and a line beside one `file-line-text`. Gives the summary, and whether there is more.
fn list_lines(query: &Query, files: &[(String, Hits)], lines: &mut Lines) -> (String, bool) {
    let has_context = query.before + query.after > 0;
    let mut earlier = 0;
    let mut shown = 0;
    'files: for (name, hits) in files {
        let wanted = query.offset.saturating_sub(earlier)..(query.offset + query.limit).saturating_sub(earlier);
        earlier += hits.matches;
        let matching: Vec<_> =
            hits.rows.iter().filter(|row| row.part_of.is_some_and(|it| wanted.contains(&it))).collect();
        let mut previous = None;
        for row in &hits.rows {
            let next = matching.partition_point(|other| other.number < row.number);
            let is_before = matching.get(next).is_some_and(|other| other.number - row.number <= query.before as u64);
            let is_after = next > 0 && row.number - matching[next - 1].number <= query.after as u64;
            if !is_before && !is_after {
                continue;
            }
            let mark = if row.part_of.is_some() { ':' } else { '-' };
            let number = if query.line_numbers { format!("{}{mark}", row.number) } else { String::new() };
            let follows_a_gap = has_context && lines.taken > 0 && previous != Some(row.number - 1);
            if !lines.take(
                follows_a_gap.then(|| "--".into()).into_iter().chain([format!("{name}{mark}{number}{}", row.text)]),
            ) {
                break 'files;
            }
            previous = Some(row.number);
            if let Some(index) = row.part_of.filter(|index| wanted.contains(index)) {
                shown = earlier - hits.matches + index + 1 - query.offset;
            }
        }
    }
    let total: usize = files.iter().map(|(_, hits)| hits.matches).sum();
    if query.offset + shown < total || lines.is_full {
        let next = query.offset + shown;
        let which = if query.offset == 0 {
            format!("the first {shown} matches")
        } else {
            format!("matches {}-{next}", query.offset + 1)
        };
        lines.note(&format!(
            "These are {which}. Narrow the pattern, the path or the glob, or go on with offset={next}."
        ));
        return (format!("over {} lines", thousands(shown as u64)), true);
    }
    if shown == 0 {
        lines.note(&format!("The offset is past the last match, number {total}."));
    }
    (count(shown as u64, "line"), query.offset > 0)
}

fn list_files(query: &Query, files: &[(String, Hits)], lines: &mut Lines) -> (String, bool) {
    let line = |(name, hits): &(String, Hits)| match query.output {
        Output::Count => format!("{name}:{}", hits.matches),
        Output::Files | Output::Lines => name.clone(),
    };
    lines.take(files.iter().skip(query.offset).take(query.limit).map(line));
    let next = query.offset + lines.taken;
    let has_more = next < files.len();
    if has_more {
        lines.note(&format!("More files match. Narrow the search, or go on with offset={next}."));
    } else if lines.taken == 0 {
        lines.note(&format!("The offset is past the last file, number {}.", files.len()));
    }
    if query.output == Output::Count && files.len() > 1 {
        let total = files.iter().map(|(_, hits)| hits.matches as u64).sum();
        lines.note(&format!("{} in {}.", count(total, "matching line"), count(files.len() as u64, "file")));
    }
    let summary = format!("{}{}", if has_more { "over " } else { "" }, count(lines.taken as u64, "file"));
    (summary, has_more || query.offset > 0)
}
