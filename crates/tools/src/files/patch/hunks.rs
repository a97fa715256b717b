//! Finding where each hunk belongs, by its lines first and its numbers last, and changing only what it names.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use cxagent_os::Text;

use super::parse::{Hunk, Mark};
use crate::files::indentation::Indentation;
use crate::files::lines::{View, split_ending};
use crate::files::matching::{closest_text, words_of};
use crate::look_alikes::with_characters_of;

/// Bounds the time that a file of endlessly repeating lines can take.
const MOST_COMPARISONS: usize = 20_000_000;

pub(super) struct Patched {
    pub(super) content: String,
    /// A hunk matched only when white space and look-alike characters were overlooked.
    pub(super) loosely: bool,
}

/// The file's lines under one way of comparing them.
struct LineIndex {
    key: fn(&str) -> String,
    ids: HashMap<String, usize>,
    /// Each line's id.
    lines: Vec<usize>,
    /// By id, the lines that have it.
    positions: Vec<Vec<usize>>,
}

struct Patcher<'a> {
    content: &'a str,
    /// Each line's text and ending.
    lines: Vec<(&'a str, &'a str)>,
    exact: LineIndex,
    loose: OnceCell<LineIndex>,
    comparisons: usize,
    /// The line after the last hunk's last change.
    cursor: usize,
    /// Where the last hunk began, and how far that was from where the patch said.
    last_start: Option<usize>,
    drift: isize,
    removed: Vec<bool>,
    /// New lines with their endings, by the old line that they go before.
    inserted: BTreeMap<usize, Vec<(String, &'a str)>>,
    /// The patch has CRs, so it says how each new line ends.
    spells_endings: bool,
}

/// The error is for the model, and quotes the file.
pub(super) fn apply(content: &str, hunks: &[Hunk]) -> Result<Patched, String> {
    let lines: Vec<_> = content.split_inclusive('\n').map(split_ending).collect();
    let mut patcher = Patcher {
        content,
        exact: LineIndex::of(&lines, |line| line.trim_start_matches('\u{feff}').to_owned()),
        loose: OnceCell::new(),
        comparisons: 0,
        cursor: 0,
        last_start: None,
        drift: 0,
        removed: vec![false; lines.len()],
        inserted: BTreeMap::new(),
        spells_endings: hunks.iter().flat_map(|hunk| &hunk.lines).any(|(_, line)| line.ends_with('\r')),
        lines,
    };
    let old_sides: Vec<Vec<_>> = hunks.iter().map(|hunk| hunk.side(Mark::Added).collect()).collect();
    let mut still_to_come = HashMap::<_, usize>::new();
    old_sides.iter().for_each(|old| *still_to_come.entry(old).or_default() += 1);
    let mut loosely = false;
    for (index, (hunk, old)) in hunks.iter().zip(&old_sides).enumerate() {
        let alike = still_to_come.entry(old).or_default();
        let (start, is_loose) = patcher.locate(hunk, old, *alike).map_err(|why| format!("hunk {} {why}", index + 1))?;
        *alike -= 1;
        patcher.record(hunk, start, is_loose);
        loosely |= is_loose;
    }
    Ok(Patched { content: patcher.result(hunks.iter().rev().find_map(|hunk| hunk.final_newline)), loosely })
}

impl LineIndex {
    fn of(lines: &[(&str, &str)], key: fn(&str) -> String) -> Self {
        let mut index = Self { key, ids: HashMap::new(), lines: Vec::new(), positions: Vec::new() };
        for (position, (line, _)) in lines.iter().enumerate() {
            let id = *index.ids.entry(key(&Text::readable(line))).or_insert(index.positions.len());
            if id == index.positions.len() {
                index.positions.push(Vec::new());
            }
            index.positions[id].push(position);
            index.lines.push(id);
        }
        index
    }

    /// Where the run of `wanted` lines begins. It is looked for only around its rarest line.
    fn starts(&self, wanted: &[&str], comparisons: &mut usize) -> Result<Vec<usize>, String> {
        let ids: Option<Vec<_>> = wanted.iter().map(|line| self.ids.get(&(self.key)(line)).copied()).collect();
        let ids = ids.unwrap_or_default();
        let rarest = ids.iter().enumerate().map(|(offset, id)| (offset, &self.positions[*id]));
        let Some((offset, positions)) = rarest.min_by_key(|(_, positions)| positions.len()) else {
            return Ok(Vec::new());
        };
        *comparisons += positions.len().saturating_mul(ids.len());
        if *comparisons > MOST_COMPARISONS {
            return Err("has only lines that the file repeats too often to search. Include a line that is rare.".into());
        }
        let starts = positions.iter().filter_map(|position| position.checked_sub(offset));
        Ok(starts.filter(|start| self.lines[*start..].starts_with(&ids)).collect())
    }
}

impl<'a> Patcher<'a> {
    /// The line that the hunk begins at, and whether it matches loosely. `alike` hunks that are still to be placed,
    /// this one among them, have the same `old` lines.
    fn locate(&mut self, hunk: &Hunk, old: &[&str], alike: usize) -> Result<(usize, bool), String> {
        let anchor = self.find_anchors(&hunk.anchors)?;
        if old.is_empty() {
            if anchor.is_none() && !hunk.anchors.is_empty() {
                return Err(
                    "only adds lines, and its @@ line is not in the file. Include the lines around them.".into()
                );
            }
            let position = hunk.position.map(|position| position.saturating_add_signed(self.drift));
            let position = position.or(anchor.map(|line| line + 1)).filter(|_| !hunk.is_at_end);
            return Ok((position.unwrap_or(usize::MAX).min(self.lines.len()), false));
        }
        let is_free = |start: &usize| !self.removed[*start..start + old.len()].contains(&true);
        let mut starts = self.exact.starts(old, &mut self.comparisons)?;
        starts.retain(is_free);
        let is_loose = starts.is_empty();
        if is_loose {
            let loose = self.loose.get_or_init(|| LineIndex::of(&self.lines, words_of));
            starts = loose.starts(old, &mut self.comparisons)?;
            starts.retain(is_free);
        }
        if starts.is_empty() {
            return Err(self.absent(hunk, old));
        }
        Ok((self.choose(hunk, starts, anchor, alike)?, is_loose))
    }

    /// The line of the innermost anchor, if the file has them all.
    fn find_anchors(&mut self, anchors: &[String]) -> Result<Option<usize>, String> {
        let mut found = None;
        for anchor in anchors {
            self.comparisons += self.lines.len();
            if self.comparisons > MOST_COMPARISONS {
                return Err("is one too many with an @@ line for a file this long. Send the patch in parts.".into());
            }
            // Hunks in one function repeat its line, which then lies before the last change.
            let from = found.map_or(self.cursor, |line| line + 1);
            let earlier = (0..from).rev().filter(|_| found.is_none());
            let mut order = (from..self.lines.len()).chain(earlier);
            let same = order.clone().find(|line| self.lines[*line].0.trim() == anchor);
            let Some(line) = same.or_else(|| order.find(|line| self.lines[*line].0.contains(anchor.as_str()))) else {
                return Ok(None);
            };
            found = Some(line);
        }
        Ok(found)
    }

    fn choose(
        &self,
        hunk: &Hunk,
        mut starts: Vec<usize>,
        anchor: Option<usize>,
        alike: usize,
    ) -> Result<usize, String> {
        let mut prefer = |wanted: &dyn Fn(usize) -> bool| {
            let has_any = starts.iter().any(|start| wanted(*start));
            starts.retain(|start| !has_any || wanted(*start));
            has_any
        };
        let length = hunk.side(Mark::Added).count();
        let lead = hunk.lines.iter().take_while(|(mark, _)| *mark == Mark::Kept).count();
        prefer(&|start| hunk.is_at_end && start + length == self.lines.len());
        prefer(&|start| start + lead >= self.cursor && Some(start) != self.last_start);
        let is_anchored = prefer(&|start| anchor.is_some_and(|anchor| start + lead > anchor || start == anchor));
        if let Some(position) = hunk.position {
            let distance = |start: usize| start.abs_diff(position.saturating_add_signed(self.drift));
            let least = starts.iter().map(|start| distance(*start)).min();
            starts.retain(|start| Some(distance(*start)) == least);
        }
        let only_leads_on = lead == hunk.lines.len();
        if is_anchored || only_leads_on || starts.len() <= alike {
            return Ok(starts[0]);
        }
        let numbers: Vec<_> = starts.iter().take(5).map(|start| (start + 1).to_string()).collect();
        Err(format!(
            "fits {} places, such as at lines {}. Include more of the lines around the change.",
            starts.len(),
            numbers.join(" and ")
        ))
    }

    fn absent(&self, hunk: &Hunk, old: &[&str]) -> String {
        let text = View::of(self.content).text;
        let new = hunk.side(Mark::Removed).collect::<Vec<_>>().join("\n");
        let is_made = hunk.lines.iter().any(|(mark, _)| *mark == Mark::Added) && text.contains(&new);
        let remark = if is_made { " Its new lines are, so the change may be made already." } else { "" };
        format!(
            "has lines that are not in the file.{remark} Copy the lines to keep and to remove exactly.{}",
            closest_text(&text, &old.join("\n"))
        )
    }

    fn record(&mut self, hunk: &Hunk, start: usize, is_loose: bool) {
        let [old, mut new] =
            [Mark::Added, Mark::Removed].map(|without| hunk.side(without).collect::<Vec<_>>().join("\n"));
        // The mark belongs to the file's encoding, though a diff shows it on the first line.
        if old.starts_with('\u{feff}') {
            new = new.trim_start_matches('\u{feff}').to_owned();
        }
        let mut indentation = None;
        if is_loose {
            let found = self.lines[start..start + hunk.side(Mark::Added).count()].iter().map(|(line, _)| *line);
            let found = found.collect::<Vec<_>>().join("\n");
            new = with_characters_of(&found, &old, &new);
            indentation = Some(Indentation::learn(self.content, &found, &old, &new));
        }
        let mut new_lines = new.split('\n');
        let mut position = start;
        // The removed lines that no added one has replaced yet begin here.
        let mut replaced = start;
        for (mark, written) in &hunk.lines {
            let text = if *mark == Mark::Removed { "" } else { new_lines.next().unwrap_or_default() };
            match mark {
                Mark::Kept => replaced = position + 1,
                Mark::Removed => self.removed[position] = true,
                Mark::Added => {
                    let ending = match (self.spells_endings, written.ends_with('\r')) {
                        (true, true) => "\r\n",
                        (true, false) => "\n",
                        (false, _) => self.ending_near(replaced.min(position.saturating_sub(1))),
                    };
                    replaced += 1;
                    let text = indentation.as_ref().map_or(Cow::Borrowed(text), |indentation| indentation.apply(text));
                    self.inserted.entry(position).or_default().push((text.into_owned(), ending));
                }
            }
            position += usize::from(*mark != Mark::Added);
            if *mark != Mark::Kept {
                self.cursor = position;
            }
        }
        if hunk.lines.iter().all(|(mark, _)| *mark == Mark::Kept) {
            self.cursor = position;
        }
        self.last_start = Some(start);
        self.drift = hunk.position.and_then(|said| start.checked_signed_diff(said)).unwrap_or(self.drift);
    }

    /// The ending of that line, or of the one before it if it has none.
    fn ending_near(&self, line: usize) -> &'a str {
        let endings = self.lines.iter().take(line + 1).rev().map(|(_, ending)| *ending);
        endings.take(2).find(|ending| !ending.is_empty()).unwrap_or("\n")
    }

    fn result(&self, final_newline: Option<bool>) -> String {
        let mut content = String::with_capacity(self.content.len());
        let mut last_ending = "";
        for position in 0..=self.lines.len() {
            let inserted =
                self.inserted.get(&position).into_iter().flatten().map(|(text, ending)| (text.as_str(), *ending));
            let own = self.lines.get(position).filter(|_| !self.removed[position]);
            for (text, ending) in inserted.chain(own.map(|(text, _)| (*text, self.ending_near(position)))) {
                content.extend([text, ending]);
                last_ending = ending;
            }
        }
        if !final_newline.unwrap_or(self.content.is_empty() || self.content.ends_with('\n')) {
            content.truncate(content.len() - last_ending.len());
        }
        content
    }
}
