//! Giving new lines the file's indentation, when the model quoted the old ones with another.

use std::borrow::Cow;

const TAB: i64 = 4;
/// The scale multiplies, so without a bound a few long lines could fill the memory.
const DEEPEST: i64 = 400;

/// How the model's indentation relates to the file's.
pub(super) struct Indentation {
    /// The model's width of each quoted line, with that line's indentation in the file.
    known: Vec<(i64, String)>,
    /// So many columns in the file for so many of the model's.
    scale: (i64, i64),
    uses_tabs: bool,
}

impl Indentation {
    /// `found` is the part of `file` that the model quoted as `old`.
    pub(super) fn learn(file: &str, found: &str, old: &str, new: &str) -> Self {
        let pairs = old.lines().zip(found.lines()).filter(|(line, _)| !line.trim().is_empty());
        let mut known: Vec<_> = pairs.map(|(quoted, real)| (width(quoted), indent(real).to_owned())).collect();
        let first_indent = found.lines().chain(file.lines()).map(indent).find(|indent| !indent.is_empty());
        let uses_tabs = first_indent.map_or_else(|| new.contains("\n\t"), |indent| indent.starts_with('\t'));

        let widths: Vec<_> = known.iter().map(|(quoted, real)| (width(real), *quoted)).collect();
        // From the end, because models often leave out the first line's indentation.
        let steps = widths.windows(2).rev().map(|pair| (pair[1].0 - pair[0].0, pair[1].1 - pair[0].1));
        let usable = |(real, quoted): &(i64, i64)| real * quoted > 0;
        let model_uses_tabs = old.lines().chain(new.lines()).any(|line| line.starts_with('\t'));
        let across_styles = || {
            let smallest = new.lines().map(width).filter(|width| *width > 0).min()?;
            let one_level = first_indent.map_or(TAB, |indent| if uses_tabs { TAB } else { width(indent) });
            (uses_tabs != model_uses_tabs).then(|| widths.iter().copied().find(usable).unwrap_or((one_level, smallest)))
        };
        let scale = steps.into_iter().find(usable).or_else(across_styles).unwrap_or((1, 1));
        // Each new line is compared with all of these, so there is one for each width.
        let mut widths = std::collections::HashSet::new();
        known.retain(|(quoted, _)| widths.insert(*quoted));
        Self { known, scale, uses_tabs }
    }

    pub(super) fn apply<'a>(&self, line: &'a str) -> Cow<'a, str> {
        let (text, given) = (&line[indent(line).len()..], width(line));
        let nearest = self.known.iter().min_by_key(|(quoted, _)| (quoted - given).abs());
        let Some((quoted, real)) = nearest.filter(|_| !text.is_empty()) else { return text.into() };
        if *quoted == given {
            return format!("{real}{text}").into();
        }
        let columns = (width(real) + (given - quoted) * self.scale.0 / self.scale.1).clamp(0, DEEPEST.max(given));
        let (tabs, spaces) = if self.uses_tabs { (columns / TAB, columns % TAB) } else { (0, columns) };
        format!("{}{}{text}", "\t".repeat(tabs as usize), " ".repeat(spaces as usize)).into()
    }
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn width(line: &str) -> i64 {
    indent(line).bytes().map(|byte| if byte == b'\t' { TAB } else { 1 }).sum()
}
