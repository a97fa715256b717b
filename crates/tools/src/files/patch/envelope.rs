//! The patch form that OpenAI's models write, from `*** Begin Patch` to `*** End Patch`.

use super::parse::{Action, FilePatch, Hunk, Ranges, hunk_line, stray_line};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";
const ADD: &str = "*** Add File:";
const DELETE: &str = "*** Delete File:";
const UPDATE: &str = "*** Update File:";
const MOVE: &str = "*** Move to:";

pub(super) fn opens(line: &str) -> bool {
    [BEGIN, ADD, DELETE, UPDATE].iter().any(|mark| line.starts_with(mark))
}

pub(super) fn parse(lines: &[&str]) -> Result<Vec<FilePatch>, String> {
    let is_boundary = |line: &&str| opens(line) || line.starts_with(END);
    let mut files = Vec::new();
    let mut is_open = false;
    let mut index = 0;
    while let Some(line) = lines.get(index) {
        let start = index + 1;
        let path = |mark| line.strip_prefix(mark).map(|path| path.trim().to_owned());
        let Some(path) = [ADD, DELETE, UPDATE].into_iter().find_map(path) else {
            // Prose and code fences may stand around the patch, but nothing that looks like a part of it.
            if is_boundary(line) {
                is_open = line.starts_with(BEGIN);
            } else if !line.trim().is_empty() && (is_open || (!files.is_empty() && line.starts_with(['+', '-', '@']))) {
                return Err(stray_line(index, line));
            }
            index = start;
            continue;
        };
        index = lines[start..].iter().position(is_boundary).map_or(lines.len(), |length| start + length);
        let length = lines[start..index].iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1);
        let body = &lines[start..start + length];
        let action = if line.starts_with(ADD) {
            Action::Add(new_file(body, start)?)
        } else if line.starts_with(UPDATE) {
            update(body, start)?
        } else if let Some(offset) = body.iter().position(|line| !line.starts_with(['-', '@'])) {
            return Err(stray_line(start + offset, body[offset]));
        } else {
            Action::Delete
        };
        files.push(FilePatch { path, action, executable: None });
        is_open = true;
    }
    if is_open {
        return Err(format!("The patch has no line \"{END}\", so it may have been cut short. Send all of it."));
    }
    Ok(files)
}

/// `start` is the index of the body's first line in the patch.
fn new_file(body: &[&str], start: usize) -> Result<String, String> {
    let mut content = String::new();
    for (index, line) in (start..).zip(body) {
        match line.strip_prefix('+') {
            Some(text) => content.extend([text, "\n"]),
            None if line.is_empty() => content.push('\n'),
            None if line.trim_end() == END_OF_FILE || (index == start && line.starts_with("@@")) => {}
            None if line.starts_with("\\ ") => drop(content.pop()),
            None => return Err(stray_line(index, line)),
        }
    }
    Ok(content)
}

fn update(body: &[&str], start: usize) -> Result<Action, String> {
    let move_to = body.first().and_then(|line| line.strip_prefix(MOVE)).map(|path| path.trim().to_owned());
    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();
    for (offset, line) in body.iter().enumerate().skip(usize::from(move_to.is_some())) {
        let next = body[offset..].iter().take(8).find(|line| !line.is_empty());
        if let Some(anchor) = line.strip_prefix("@@") {
            if !hunk.lines.is_empty() {
                hunks.push(std::mem::take(&mut hunk));
            }
            match Ranges::read(line) {
                Some(ranges) => hunk.position = Some(ranges.position),
                None => hunk.anchors.extend(
                    Some(anchor.trim().trim_end_matches("@@").trim()).filter(|it| !it.is_empty()).map(String::from),
                ),
            }
        } else if line.trim_end() == END_OF_FILE {
            hunk.is_at_end = true;
        } else if line.starts_with("\\ ") {
            hunk.note_missing_newline();
        } else if !(line.is_empty() && next.is_some_and(|next| next.starts_with("@@"))) {
            hunk.lines.push(hunk_line(line).ok_or_else(|| stray_line(start + offset, line))?);
        }
    }
    hunks.extend((!hunk.lines.is_empty()).then_some(hunk));
    Ok(Action::Update { move_to, hunks })
}
