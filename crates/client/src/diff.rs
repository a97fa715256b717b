//! Reads unified diffs: the hunks of one file, or git's output for many. It never fails, and what it does not
//! understand stays as text.

use agent_core::{Detail, Effect, Origin, Permission, ToolKind};
use serde::Serialize;

use crate::Call;

/// A piece of a diff.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part<'a> {
    /// What follows is about the file with this name.
    File(&'a str),
    /// A run of changed lines with those around it.
    Hunk(Hunk<'a>),
    /// Any other line, such as `new file mode 100644`.
    Text(&'a str),
}

/// A run of changed lines with those around it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Hunk<'a> {
    /// The number of its first line before the change; 0 if the file was empty or missing.
    pub old_start: u32,
    /// And after it.
    pub new_start: u32,
    /// In order.
    pub lines: Vec<Line<'a>>,
}

/// A line of a [`Hunk`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Line<'a> {
    /// Which versions have it.
    pub kind: LineKind,
    /// Its text, without its sign and its line ending.
    pub text: &'a str,
    /// Its line ending, as the diff has it.
    pub ending: &'a str,
}

/// Which versions of a file have a [`Line`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LineKind {
    /// Both.
    Context,
    /// Only the old one.
    Removed,
    /// Only the new one.
    Added,
    /// Neither: it says that the line above has no line feed.
    NoNewline,
}

impl LineKind {
    /// The file had it before the change.
    pub fn is_old(self) -> bool {
        matches!(self, Self::Context | Self::Removed)
    }

    /// The file has it after the change.
    pub fn is_new(self) -> bool {
        matches!(self, Self::Context | Self::Added)
    }
}

impl Hunk<'_> {
    /// Its text before the change, byte for byte; `None` if the file was empty or missing.
    pub fn old_text(&self) -> Option<String> {
        Some(self.text(LineKind::is_old)).filter(|text| self.old_start > 0 || !text.is_empty())
    }

    /// Its text after the change, byte for byte.
    pub fn new_text(&self) -> String {
        self.text(LineKind::is_new)
    }

    /// The number that its first changed line has in the new file.
    pub fn first_change(&self) -> Option<u32> {
        let context = self.lines.iter().position(|line| line.kind != LineKind::Context)?;
        Some(self.new_start.max(1).saturating_add(u32::try_from(context).unwrap_or(u32::MAX)))
    }

    fn text(&self, has: fn(LineKind) -> bool) -> String {
        let mut text = String::new();
        for (index, line) in self.lines.iter().enumerate().filter(|(_, line)| has(line.kind)) {
            let is_cut = self.lines.get(index + 1).is_some_and(|next| next.kind == LineKind::NoNewline);
            text.extend([line.text, if is_cut { line.ending.trim_end_matches('\n') } else { line.ending }]);
        }
        text
    }
}

/// The parts of a diff, in order.
pub fn parse(diff: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut lines = diff.split_inclusive('\n').map(split_ending).peekable();
    // git names a file twice: in its first header line, and again before the hunks.
    let mut is_named = false;
    let mut old_name = "";
    while let Some((line, _)) = lines.next() {
        if let Some([(old_start, mut old_left), (new_start, mut new_left)]) = ranges(line) {
            let mut hunk = Hunk { old_start, new_start, lines: Vec::new() };
            while let Some(kind) = lines.peek().and_then(|(line, _)| line_kind(line, old_left > 0 || new_left > 0)) {
                let (line, ending) = lines.next().unwrap_or_default();
                old_left = old_left.saturating_sub(kind.is_old().into());
                new_left = new_left.saturating_sub(kind.is_new().into());
                hunk.lines.push(Line { kind, text: line.get(1..).unwrap_or_default(), ending });
            }
            parts.push(Part::Hunk(hunk));
            is_named = false;
        } else if let Some(names) = line.strip_prefix("diff --git ") {
            parts.push(Part::File(names.rsplit_once(" b/").map_or(names, |(_, name)| name)));
            is_named = true;
        } else if let Some(name) = line.strip_prefix("--- ") {
            old_name = name.strip_prefix("a/").unwrap_or(name);
        } else if let Some(name) = line.strip_prefix("+++ ") {
            let name = if name == "/dev/null" { old_name } else { name.strip_prefix("b/").unwrap_or(name) };
            parts.extend((!is_named).then(|| Part::File(name.trim_end())));
        } else if !line.starts_with("index ") {
            parts.push(Part::Text(line));
        }
    }
    parts
}

/// Only the hunks of a diff.
pub fn hunks(diff: &str) -> impl Iterator<Item = Hunk<'_>> {
    parse(diff).into_iter().filter_map(|part| if let Part::Hunk(hunk) = part { Some(hunk) } else { None })
}

/// The diff of several files that a call has made. One file's is a [`Detail::Diff`].
pub fn patch_of_call(call: &Call) -> Option<&str> {
    patch(call.end.as_ref()?.detail.as_ref()?).filter(|_| call.info.kind == ToolKind::Edit)
}

/// The diff of several files that a call asks to make.
pub fn patch_of_question(asked: &Permission) -> Option<&str> {
    let only_edits = asked.effects.iter().all(|effect| matches!(effect, Effect::Read(_) | Effect::Write(_)));
    patch(asked.preview.as_ref()?).filter(|_| only_edits && asked.origin == Origin::BuiltIn)
}

fn patch(detail: &Detail) -> Option<&str> {
    let Detail::Text(text) = detail else { return None };
    hunks(text).next().map(|_| text.as_str())
}

/// The first line of the new file that the diff changes.
pub fn first_change(diff: &str) -> Option<u32> {
    hunks(diff).find_map(|hunk| hunk.first_change())
}

fn split_ending(line: &str) -> (&str, &str) {
    let text = line.strip_suffix('\n').map_or(line, |text| text.strip_suffix('\r').unwrap_or(text));
    line.split_at(text.len())
}

/// The start and the count of each side of `@@ -1,2 +3,4 @@`.
fn ranges(line: &str) -> Option<[(u32, u32); 2]> {
    let mut words = line.strip_prefix("@@ ")?.split(' ');
    let mut side = |sign: char| -> Option<(u32, u32)> {
        let numbers = words.next()?.strip_prefix(sign)?;
        let (start, count) = numbers.split_once(',').unwrap_or((numbers, "1"));
        start.parse().ok().zip(count.parse().ok())
    };
    Some([side('-')?, side('+')?])
}

/// The header's counts tell a removed line that starts with "--" from the next file's name.
fn line_kind(line: &str, expects_more: bool) -> Option<LineKind> {
    match line.chars().next() {
        _ if !expects_more && (line.starts_with("--- ") || line.starts_with("+++ ")) => None,
        Some('+') => Some(LineKind::Added),
        Some('-') => Some(LineKind::Removed),
        Some(' ') => Some(LineKind::Context),
        Some('\\') => Some(LineKind::NoNewline),
        // Some programs trim the space off an empty line.
        None if expects_more => Some(LineKind::Context),
        _ => None,
    }
}
