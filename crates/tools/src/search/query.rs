//! What a `grep` call asks for, in our names or another agent's.

use agent_core::text::headline;
use agent_core::{ToolError, ToolSpec};
use globset::{Glob, GlobSet, GlobSetBuilder};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use serde_json::{Value, json};

use super::scope::Filters;
use crate::support::{number, text};

const DEFAULT_LIMIT: usize = 300;
const LONGEST_PATTERN: usize = 64 << 10;
/// For a limit, an offset and a context. One result has no room for as many lines.
const LARGEST_NUMBER: usize = 100_000;

#[derive(Clone)]
pub(super) struct Query {
    pub(super) matcher: RegexMatcher,
    /// Lines that match this are left out.
    pub(super) excluded: Option<RegexMatcher>,
    /// The pattern is no regex, and is taken as plain text.
    pub(super) is_no_regex: bool,
    /// Files in an older encoding must be decoded for it to match.
    pub(super) needs_decoding: bool,
    pub(super) multiline: bool,
    pub(super) invert: bool,
    pub(super) output: Output,
    pub(super) before: usize,
    pub(super) after: usize,
    pub(super) line_numbers: bool,
    /// These count matching lines, or files where the output lists files.
    pub(super) offset: usize,
    pub(super) limit: usize,
    pub(super) most_per_file: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Output {
    Lines,
    Files,
    Count,
}

/// Adds the parameters that [`Query::read`] and [`file_types`] read.
pub(super) fn declare(spec: ToolSpec) -> ToolSpec {
    let [string, integer, boolean] = ["string", "integer", "boolean"].map(|kind| json!({"type": kind}));
    spec.extra_parameters(json!({
        "context": integer, "output": {"type": "string", "enum": ["lines", "files", "count"]}, "ignore_case": boolean,
        "literal": boolean, "multiline": boolean, "type": string, "limit": integer,
    }))
    .also_takes(json!({
        "before": integer, "after": integer, "offset": integer, "max_per_file": integer, "exclude_pattern": string,
        "case_sensitive": boolean, "is_regexp": boolean, "names_only": boolean, "line_numbers": boolean,
        "word": boolean, "invert": boolean,
    }))
    .also_takes(Filters::parameters())
    .parameter_aliases("glob", &["include_pattern", "file_glob", "glob_pattern"])
    .parameter_aliases("context", &["-C", "context_lines"])
    .parameter_aliases("before", &["-B", "before_context", "context_before"])
    .parameter_aliases("after", &["-A", "after_context", "context_after"])
    .parameter_aliases("output", &["output_mode", "mode"])
    .parameter_aliases("ignore_case", &["-i", "case_insensitive"])
    .parameter_aliases("literal", &["-F", "fixed_strings", "literal_text"])
    .parameter_aliases("multiline", &["-U"])
    .parameter_aliases("type", &["file_type"])
    .parameter_aliases("limit", &["head_limit", "total_max_matches", "max_results"])
    .parameter_aliases("max_per_file", &["-m", "max_matches_per_file", "max_count"])
    .parameter_aliases("is_regexp", &["is_regex"])
    .parameter_aliases("names_only", &["-l", "files_with_matches", "files_only"])
    .parameter_aliases("line_numbers", &["-n"])
    .parameter_aliases("word", &["-w", "whole_word"])
    .parameter_aliases("invert", &["-v", "invert_match"])
}

impl Query {
    pub(super) fn read(arguments: &Value) -> Result<Self, ToolError> {
        Self::with(arguments, arguments["literal"] == true || arguments["is_regexp"] == false)
    }

    /// The same search for the pattern as plain text, if it looks like code that was pasted as it is.
    pub(super) fn as_plain_text(&self, arguments: &Value) -> Option<Self> {
        let pattern = text(arguments, "pattern");
        let may_be_code = pattern.contains(['(', '[', '$', '?', '+', '*'])
            && !pattern.contains(['\\', '|'])
            && !pattern.contains(".*");
        (may_be_code && !self.is_no_regex && !self.invert && arguments["literal"].is_null())
            .then(|| Self::with(arguments, true).ok())?
    }

    fn with(arguments: &Value, is_literal: bool) -> Result<Self, ToolError> {
        let pattern = text(arguments, "pattern");
        if pattern.is_empty() {
            return Err("`pattern` is empty. Give the text to search for, or use glob to find files by name.".into());
        }
        if pattern.len().max(text(arguments, "exclude_pattern").len()) > LONGEST_PATTERN {
            return Err("`pattern` is longer than the limit of 64 KiB. Search for a part of it.".into());
        }
        let multiline = arguments["multiline"] == true;
        let mut builder = RegexMatcherBuilder::new();
        builder
            .multi_line(true)
            .crlf(true)
            .line_terminator((!multiline).then_some(b'\n'))
            .dot_matches_new_line(multiline);
        builder.case_insensitive(arguments["ignore_case"] == true || arguments["case_sensitive"] == false);
        let excluded = Some(text(arguments, "exclude_pattern")).filter(|pattern| !pattern.is_empty());
        let excluded = excluded.map(|pattern| builder.build(pattern)).transpose();
        let excluded = excluded.map_err(|error| format!("`exclude_pattern` cannot be used: {error}"))?;
        builder.word(arguments["word"] == true);
        let build =
            |regex: &str| builder.build(&if multiline { with_any_line_ending(regex) } else { regex.to_owned() });
        let plain = regex_for(pattern);
        let (matcher, is_no_regex) = match build(if is_literal { &plain } else { pattern }) {
            Ok(matcher) => (matcher, false),
            Err(error) if matches!(error.kind(), grep_regex::ErrorKind::NotAllowed(_)) => {
                return Err(
                    "grep matches within one line. Search for one line of the text, or set multiline to true.".into()
                );
            }
            Err(error) => (build(&plain).map_err(|_| format!("`pattern` cannot be used: {error}"))?, true),
        };
        let bounded = |name| number(arguments, name).map(|value| value.min(LARGEST_NUMBER));
        Ok(Self {
            matcher,
            excluded,
            is_no_regex,
            needs_decoding: !pattern.is_ascii(),
            multiline,
            invert: arguments["invert"] == true,
            output: output(arguments)?,
            before: bounded("before").or(bounded("context")).unwrap_or(0),
            after: bounded("after").or(bounded("context")).unwrap_or(0),
            line_numbers: arguments["line_numbers"] != false,
            offset: bounded("offset").unwrap_or(0),
            limit: bounded("limit").unwrap_or(DEFAULT_LIMIT),
            most_per_file: number(arguments, "max_per_file").unwrap_or(usize::MAX),
        })
    }
}

fn regex_for(text: &str) -> String {
    text.chars().flat_map(|c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// The model sees every line end in LF, so a line break outside a class must match CRLF too.
fn with_any_line_ending(regex: &str) -> String {
    let mut widened = String::new();
    let mut in_class = false;
    let mut characters = regex.chars();
    while let Some(c) = characters.next() {
        let escaped = (c == '\\').then(|| characters.next()).flatten();
        in_class = (in_class || c == '[') && c != ']';
        if !in_class && (c == '\n' || escaped == Some('n')) {
            widened.push_str(r"(?:\r?\n)");
        } else {
            widened.extend([c].into_iter().chain(escaped));
        }
    }
    widened
}

fn output(arguments: &Value) -> Result<Output, ToolError> {
    match text(arguments, "output").trim().to_lowercase().as_str() {
        "" if arguments["names_only"] == true => Ok(Output::Files),
        "" | "lines" | "content" | "matches" => Ok(Output::Lines),
        "files" | "files_with_matches" | "paths" | "names" => Ok(Output::Files),
        "count" | "counts" => Ok(Output::Count),
        _ => Err("`output` must be lines, files or count.".into()),
    }
}

/// The file names that `type` stands for: ripgrep's types, such as `py` or `rust`, or else a file ending.
pub(super) fn file_types(arguments: &Value) -> Result<Option<GlobSet>, ToolError> {
    const MOST_TYPES: usize = 20;
    let written = text(arguments, "type").to_lowercase();
    let names: Vec<_> = written
        .split([',', ' '])
        .map(|name| name.trim_start_matches(['*', '.']))
        .filter(|name| !name.is_empty())
        .collect();
    if names.is_empty() || names == ["all"] {
        return Ok(None);
    }
    let unknown =
        || format!("'{}' is not a file type. Give one such as py, js or rust, or use glob.", headline(&written, 60));
    if names.len() > MOST_TYPES || names.iter().any(|name| name.len() > 40) {
        return Err(unknown().into());
    }
    let definitions = ignore::types::TypesBuilder::new().add_defaults().definitions();
    let mut set = GlobSetBuilder::new();
    for name in names {
        let name = match name {
            "javascript" => "js",
            "c++" => "cpp",
            "c#" => "csharp",
            "golang" => "go",
            "bash" | "shell" => "sh",
            name => name,
        };
        let known = definitions.iter().find(|definition| definition.name() == name);
        for glob in known.map_or_else(|| vec![format!("*.{name}")], |known| known.globs().to_vec()) {
            set.add(Glob::new(&glob).map_err(|_| unknown())?);
        }
    }
    Ok(Some(set.build().map_err(|_| unknown())?))
}
