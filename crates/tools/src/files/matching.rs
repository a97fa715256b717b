//! Finding the text that an edit names, and saying what is near when it is not there.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use agent_core::text::headline;

use super::indentation::Indentation;
use super::lines::{View, ending_near, rewrite};
use crate::look_alikes::{plain_text, with_characters_of};

const MOST_PLACES_LISTED: usize = 5;
const LONGEST_QUOTED_LINE: usize = 200;

/// One replacement, as the model wrote it.
pub(super) struct Edit {
    pub(super) old: String,
    pub(super) new: String,
    pub(super) everywhere: bool,
}

pub(super) struct Applied {
    pub(super) content: String,
    pub(super) replacements: usize,
    /// `None` if it matched exactly.
    pub(super) tolerance: Option<Tolerance>,
}

/// What had to be overlooked for an edit to match.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tolerance {
    LookAlikes,
    WhiteSpace,
}

impl Tolerance {
    pub(super) fn remark(self) -> &'static str {
        match self {
            Self::LookAlikes => {
                " old_string differed in quotes, dashes or spaces that look alike; the file's were kept."
            }
            Self::WhiteSpace => " old_string differed in white space; the file's indentation was kept.",
        }
    }
}

/// The error is for the model, and quotes the file.
pub(super) fn apply(content: &str, edit: &Edit) -> Result<Applied, String> {
    let view = View::of(content);
    let mut old = edit.old.replace("\r\n", "\n");
    let mut new = edit.new.replace("\r\n", "\n");
    let (places, tolerance) = places(&view.text, &old, edit.everywhere);
    let mut indentation = None;
    match (places.as_slice(), tolerance) {
        ([], _) => return Err(absent(&view.text, &old, &new)),
        ([_, _, ..], _) if tolerance.is_some() || !edit.everywhere => {
            return Err(ambiguous(&view.text, &places, tolerance));
        }
        (_, None) => {}
        ([place, ..], Some(tolerance)) => {
            let found = &view.text[place.clone()];
            // A line that is only retyped, as with plain quotes in place of curly ones, keeps the file's own.
            new = with_characters_of(found, &old, &new);
            old = with_characters_of(found, &old, &old);
            indentation =
                (tolerance == Tolerance::WhiteSpace).then(|| Indentation::learn(&view.text, found, &old, &new));
        }
    }
    let mut edited = String::with_capacity(content.len() + new.len());
    let mut copied = 0;
    let mut line_end = 0;
    let mut ending = "";
    for place in places.iter().map(|place| view.real_range(place)) {
        // Looked up once a line, since one long line may hold every place.
        if place.start >= line_end {
            ending = ending_near(content, place.start);
            line_end = content[place.start..].find('\n').map_or(content.len(), |at| place.start + at + 1);
        }
        edited.push_str(&content[copied..place.start]);
        copied = place.end;
        edited.push_str(&rewrite(&content[place], (&old, &new), ending, |line| {
            indentation.as_ref().map_or(Cow::Borrowed(line), |indentation| indentation.apply(line))
        }));
        if edited.len() as u64 > 2 * super::LARGEST_FILE {
            return Err("The file would grow past 32 MiB.".into());
        }
    }
    edited.push_str(&content[copied..]);
    Ok(Applied { content: edited, replacements: places.len(), tolerance })
}

/// The places that [`apply`] has to choose from, and how closely they match.
pub(super) fn places(text: &str, old: &str, everywhere: bool) -> (Vec<Range<usize>>, Option<Tolerance>) {
    let exact = exact_places(text, old, everywhere);
    if !exact.is_empty() {
        return (exact, None);
    }
    let alike = look_alike_places(text, old);
    if alike.is_empty() {
        (loose_places(text, old), Some(Tolerance::WhiteSpace))
    } else {
        (alike, Some(Tolerance::LookAlikes))
    }
}

fn exact_places(text: &str, old: &str, everywhere: bool) -> Vec<Range<usize>> {
    let mut starts: Vec<_> = text.match_indices(old).map(|(start, _)| start).collect();
    // A second place that overlaps the first makes the edit just as ambiguous.
    if let ([first], false) = (starts.as_slice(), everywhere) {
        let next = text.ceil_char_boundary(first + 1);
        starts.extend(text[next..].find(old).map(|at| next + at));
    }
    starts.into_iter().map(|start| start..start + old.len()).collect()
}

fn look_alike_places(text: &str, old: &str) -> Vec<Range<usize>> {
    let plain = plain_text(text);
    // Both texts have the same characters in the same order, at other offsets.
    let offsets = plain.char_indices().zip(text.char_indices()).map(|((plain, _), (real, _))| (plain, real));
    let mut offsets = offsets.peekable();
    let length = old.chars().count();
    let real_range = |place: Range<usize>| {
        while offsets.next_if(|(plain, _)| *plain < place.start).is_some() {}
        let start = offsets.peek().map_or(text.len(), |(_, real)| *real);
        start..start + text[start..].chars().take(length).map(char::len_utf8).sum::<usize>()
    };
    exact_places(&plain, &plain_text(old), false).into_iter().map(real_range).collect()
}

/// A line's words, as they look, with one space between them.
pub(super) fn words_of(line: &str) -> String {
    plain_text(&line.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Runs of whole lines that equal those of `old` but for white space and look-alikes.
fn loose_places(text: &str, old: &str) -> Vec<Range<usize>> {
    if old.trim().is_empty() {
        return Vec::new();
    }
    // With a mark at both ends of each line, a search for text finds only whole lines.
    let marked = |line: &str| format!("\t{}\n", words_of(line));
    let wanted: String = old.split_terminator('\n').map(marked).collect();
    let mut lines = String::with_capacity(text.len());
    let mut starts = vec![(0, 0)];
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        lines += &marked(line);
        start += line.len();
        starts.push((lines.len(), start));
    }
    let real = |offset: usize| starts[starts.partition_point(|(marked, _)| *marked < offset)].1;
    let real_range = |place: Range<usize>| {
        let end = real(place.end);
        let keeps_ending = !old.ends_with('\n') && text[..end].ends_with('\n');
        real(place.start)..end - usize::from(keeps_ending)
    };
    exact_places(&lines, &wanted, false).into_iter().map(real_range).collect()
}

fn ambiguous(text: &str, places: &[Range<usize>], tolerance: Option<Tolerance>) -> String {
    let number = places.len();
    let mut message = match tolerance {
        Some(Tolerance::WhiteSpace) => {
            format!("old_string matches {number} places, and only when white space is ignored:\n")
        }
        Some(Tolerance::LookAlikes) => {
            format!("old_string matches {number} places, and only with look-alike characters:\n")
        }
        None => format!("old_string occurs {number} times:\n"),
    };
    for place in places.iter().take(MOST_PLACES_LISTED) {
        let line_start = text[..place.start].rfind('\n').map_or(0, |at| at + 1);
        let line = text[line_start..].lines().next().unwrap_or_default();
        let number = text[..line_start].matches('\n').count() + 1;
        let _ = writeln!(message, "line {number}: {}", headline(line, LONGEST_QUOTED_LINE));
    }
    message.push_str("Add the lines around the one you mean to old_string and new_string");
    message + if tolerance.is_some() { ", copied exactly." } else { ", or set replace_all to true." }
}

fn absent(text: &str, old: &str, new: &str) -> String {
    const SHORTEST_TELLING_TEXT: usize = 12;
    let mut message = String::from("old_string is not in the file.");
    if new.trim().len() >= SHORTEST_TELLING_TEXT && text.contains(new) {
        message.push_str(" new_string is, so the change may be made already.");
    }
    match closest_text(text, old) {
        closest if closest.is_empty() => message + " Read the file, and copy old_string from it exactly.",
        closest => message + " Copy it exactly." + &closest,
    }
}

/// Sentences that quote the one or two places in `text` that are most like `old`. Empty if none is.
pub(super) fn closest_text(text: &str, old: &str) -> String {
    const MOST_QUOTED_LINES: usize = 30;
    let lines: Vec<_> = text.lines().collect();
    let wanted: Vec<_> = old.lines().take(MOST_QUOTED_LINES).collect();
    let mut message = String::new();
    for (rank, run) in closest_runs(&lines, &wanted).into_iter().enumerate() {
        let lead = if rank == 0 { " The closest text is" } else { "\nOr" };
        let _ = write!(message, "{lead} at line {}:", run.start + 1);
        lines[run].iter().for_each(|line| message.extend(["\n", start_of(line)]));
    }
    message
}

/// Finds lines like the longest wanted one, then ranks the runs around them as wholes.
fn closest_runs(lines: &[&str], wanted: &[&str]) -> Vec<Range<usize>> {
    const MOST_SCANNED: usize = 100_000;
    const MOST_RANKED: usize = 50;
    const LEAST_LIKENESS: f64 = 0.4;
    const RUNNER_UP_MARGIN: f64 = 0.05;
    let likeness = |a: &str, b: &str| strsim::sorensen_dice(start_of(a.trim()), start_of(b.trim()));
    let Some((anchor, longest)) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len()) else {
        return Vec::new();
    };
    let scored = lines.iter().take(MOST_SCANNED).map(|line| likeness(line, longest)).enumerate();
    let mut anchors: Vec<_> = scored.filter(|(_, score)| *score >= LEAST_LIKENESS).collect();
    anchors.sort_by(|a, b| b.1.total_cmp(&a.1));
    let around = |(index, _): &(usize, f64)| {
        let run = index.saturating_sub(anchor)..lines.len().min(index + wanted.len() - anchor);
        let sum: f64 = lines[run.clone()].iter().zip(wanted).map(|(line, wanted)| likeness(line, wanted)).sum();
        (run, sum / wanted.len() as f64)
    };
    let mut runs: Vec<_> = anchors.iter().take(MOST_RANKED).map(around).collect();
    runs.sort_by(|a, b| b.1.total_cmp(&a.1));
    let best = runs.first().map_or(0.0, |(_, score)| *score);
    runs.into_iter().take(2).filter(|(_, score)| *score >= best - RUNNER_UP_MARGIN).map(|(run, _)| run).collect()
}

fn start_of(line: &str) -> &str {
    &line[..line.floor_char_boundary(LONGEST_QUOTED_LINE)]
}
