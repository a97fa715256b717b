//! What a patch asks for, whichever of the two forms it came in.

use agent_core::text::headline;

use super::{envelope, unified};

const LARGEST_PATCH: usize = 16 << 20;
const MOST_FILES: usize = 500;
const MOST_HUNKS: usize = 5000;

/// What is done to one file.
#[derive(Debug, PartialEq)]
pub(super) struct FilePatch {
    pub(super) path: String,
    pub(super) action: Action,
    /// Whether it becomes executable, if the patch says.
    pub(super) executable: Option<bool>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Action {
    Add(String),
    Delete,
    Update { move_to: Option<String>, hunks: Vec<Hunk> },
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Hunk {
    /// Lines above it, outermost first, such as those of its class and its function.
    pub(super) anchors: Vec<String>,
    /// How many lines of the old file come before it, if the patch says.
    pub(super) position: Option<usize>,
    /// Without their LF. One keeps its CR if the patch tells the two endings apart.
    pub(super) lines: Vec<(Mark, String)>,
    pub(super) is_at_end: bool,
    /// Whether the file ends in a line break afterwards, if the patch says.
    pub(super) final_newline: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mark {
    Kept,
    Removed,
    Added,
}

/// The numbers of an `@@ -1,2 +3,4 @@` line.
#[derive(Clone, Copy)]
pub(super) struct Ranges {
    pub(super) position: usize,
    pub(super) old_lines: usize,
    pub(super) new_lines: usize,
}

/// The error is for the model.
pub(super) fn parse(patch: &str) -> Result<Vec<FilePatch>, String> {
    if patch.len() > LARGEST_PATCH {
        return Err("The patch is larger than the limit of 16 MiB.".into());
    }
    let patch = patch.trim_start_matches('\u{feff}');
    let is_saved_with_crlf = patch.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    let lines: Vec<_> =
        if is_saved_with_crlf { patch.lines().collect() } else { patch.split_terminator('\n').collect() };
    let opening = lines.iter().find(|line| envelope::opens(line) || unified::opens(line));
    let files = match opening {
        Some(line) if envelope::opens(line) => envelope::parse(&lines)?,
        _ => unified::parse(&lines)?,
    };
    let hunks = |file: &FilePatch| if let Action::Update { hunks, .. } = &file.action { hunks.len() } else { 0 };
    if files.is_empty() {
        return Err(format!("The patch names no file. {}", include_str!("format.txt").trim()));
    }
    if files.len() > MOST_FILES || files.iter().map(hunks).sum::<usize>() > MOST_HUNKS {
        return Err(format!("One patch has at most {MOST_FILES} files and {MOST_HUNKS} hunks. Send it in parts."));
    }
    Ok(files)
}

/// A line of a hunk. Models and editors drop the space of an empty line that is kept.
pub(super) fn hunk_line(line: &str) -> Option<(Mark, String)> {
    let mark = match line.chars().next() {
        None => return Some((Mark::Kept, String::new())),
        Some(' ') => Mark::Kept,
        Some('-') => Mark::Removed,
        Some('+') => Mark::Added,
        Some(_) => return None,
    };
    Some((mark, line[1..].to_owned()))
}

/// `index` counts the patch's lines from 0.
pub(super) fn stray_line(index: usize, line: &str) -> String {
    format!(
        "Line {} of the patch, \"{}\", is in no place where it can stand. \
         Each line of a hunk begins with a space, - or +, and each line of a new file with +.",
        index + 1,
        headline(line, 80)
    )
}

impl Ranges {
    pub(super) fn read(header: &str) -> Option<Self> {
        let range = |word: &str| {
            let (start, length) = word.split_once(',').unwrap_or((word, "1"));
            start.parse::<usize>().ok().zip(length.parse::<usize>().ok())
        };
        let mut words = header.strip_prefix("@@")?.split_whitespace();
        let (start, old_lines) = range(words.next()?.strip_prefix('-')?)?;
        let (_, new_lines) = range(words.next()?.strip_prefix('+')?.trim_end_matches('@'))?;
        // A range of no lines is named by the line before it.
        Some(Self { position: if old_lines == 0 { start } else { start.saturating_sub(1) }, old_lines, new_lines })
    }
}

impl Hunk {
    /// The lines of the old side, or of the new one, without their endings.
    pub(super) fn side(&self, without: Mark) -> impl Iterator<Item = &str> {
        let lines = self.lines.iter().filter(move |(mark, _)| *mark != without);
        lines.map(|(_, line)| line.strip_suffix('\r').unwrap_or(line))
    }

    /// Takes the `\ No newline at end of file` that follows its last line.
    pub(super) fn note_missing_newline(&mut self) {
        self.is_at_end = true;
        match self.lines.last() {
            Some((Mark::Removed, _)) => self.final_newline = self.final_newline.or(Some(true)),
            _ => self.final_newline = Some(false),
        }
    }
}
