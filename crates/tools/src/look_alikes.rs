//! Characters that look the same on a screen, and that a model therefore writes for each other.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

const DIFF_PATIENCE: Duration = Duration::from_millis(500);

/// The character that a keyboard has for `c`.
pub(crate) fn plain(c: char) -> char {
    match c {
        '\u{2018}'..='\u{201b}' | '\u{2032}' | '\u{2bc}' => '\'',
        '\u{201c}'..='\u{201f}' | '\u{2033}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}' => ' ',
        c => c,
    }
}

/// It has as many characters as `text`.
pub(crate) fn plain_text(text: &str) -> String {
    text.chars().map(plain).collect()
}

/// `new`, with the characters of `found` wherever it repeats `old`. `old` is how the model quoted `found`: the same
/// but for look-alikes and white space.
pub(crate) fn with_characters_of(found: &str, old: &str, new: &str) -> String {
    let found: Vec<_> = found.chars().collect();
    let quoted: Vec<_> = old.chars().collect();
    let real = if found.iter().map(|c| plain(*c)).eq(quoted.iter().map(|c| plain(*c))) {
        found
    } else {
        let mut visible = found.into_iter().filter(|c| !c.is_whitespace());
        quoted.iter().map(|c| if c.is_whitespace() { *c } else { visible.next().unwrap_or(*c) }).collect()
    };
    if real == quoted {
        return new.to_owned();
    }
    let new: Vec<_> = new.chars().collect();
    let deadline = Some(Instant::now() + DIFF_PATIENCE);
    let operations = similar::capture_diff_slices_deadline(Algorithm::Myers, &quoted, &new, deadline);
    let pieces = operations.iter().map(|operation| match operation.as_tag_tuple() {
        (DiffTag::Equal, old_range, _) => &real[old_range],
        (_, _, new_range) => &new[new_range],
    });
    pieces.flatten().collect()
}
