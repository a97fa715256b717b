//! What programs print, as a terminal would have shown it.

use std::borrow::Cow;

/// A line of output without its colour codes and without what a progress bar wrote over. It can hide words, so it is
/// not for anything that the user is asked to approve.
pub fn as_seen(line: &str) -> Cow<'_, str> {
    uncoloured(line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default())
}

/// A line without its colour codes. Other control sequences stay, and a front end shows them as symbols.
pub fn uncoloured(line: &str) -> Cow<'_, str> {
    let Some((start, rest)) = line.split_once("\x1b[") else { return line.into() };
    let mut seen = start.to_owned();
    for piece in rest.split("\x1b[") {
        let after = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix(['m', 'K']);
        seen.extend(after.map_or(["\x1b[", piece], |after| ["", after]));
    }
    seen.into()
}
