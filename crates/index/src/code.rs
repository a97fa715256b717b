//! Telling code from comments and strings, without parsing it.

use memchr::{memchr, memmem};

use crate::language::Language::{self, *};

/// Stands for every byte of a string, its line breaks too.
pub(crate) const STRING: u8 = b'"';

/// `text` with a space for each byte of a comment and [`STRING`] for each of a string. Offsets stay as they are.
pub(crate) fn bare_code(text: &str, language: Language) -> Vec<u8> {
    let text = text.as_bytes();
    let mut code = text.to_vec();
    if !language.is_code() || language == OtherCode {
        return code;
    }
    let mut at = 0;
    while at < text.len() {
        if !matches!(text[at], b'/' | b'#' | b'-' | b'=' | b'"' | b'\'' | b'`' | b'[' | b'<') {
            at += 1;
        } else if let Some(end) = comment_end(text, at, language) {
            code[at..end].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            at = end;
        } else if let Some(end) = string_end(text, at, language) {
            code[at..end].fill(STRING);
            at = end;
        } else {
            at += 1;
        }
    }
    code
}

pub(crate) fn line_end(text: &[u8], at: usize) -> usize {
    memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length)
}

pub(crate) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// Just after the next `closer`, or at the end.
fn after(text: &[u8], from: usize, closer: &[u8]) -> usize {
    let found = text.get(from..).and_then(|rest| memmem::find(rest, closer));
    found.map_or(text.len(), |length| from + length + closer.len())
}

fn comment_end(text: &[u8], at: usize, language: Language) -> Option<usize> {
    let before = at.checked_sub(1).map_or(b'\n', |before| text[before]);
    match (&text[at..], language) {
        ([b'#', ..], Python | Ruby) => Some(line_end(text, at)),
        ([b'#', ..], Shell) => before.is_ascii_whitespace().then(|| line_end(text, at)),
        ([b'#', next, ..], Php) => (*next != b'[').then(|| line_end(text, at)),
        (rest, Ruby) => (before == b'\n' && rest.starts_with(b"=begin")).then(|| after(text, at, b"\n=end")),
        ([b'-', b'-', ..], Lua) => long_bracket_end(text, at + 2).or_else(|| Some(line_end(text, at))),
        (_, Python | Shell | Lua) => None,
        ([b'/', b'/', ..], _) => Some(line_end(text, at)),
        ([b'/', b'*', ..], _) => Some(after(text, at + 2, b"*/")),
        _ => None,
    }
}

fn string_end(text: &[u8], at: usize, language: Language) -> Option<usize> {
    let has_single_quotes = matches!(language, Python | Ruby | Php | Lua | Shell) || language.is_like_javascript();
    let spans_lines = matches!(language, Rust | Php);
    let before = &text[..at];
    match (&text[at..], language) {
        ([b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..], Python | Java | Swift) => {
            Some(quoted_end(text, at, 3, true))
        }
        ([b'"', b'"', b'"', ..], Kotlin | Scala | CSharp) => Some(after(text, at + 3, b"\"\"\"")),
        ([b'"', ..], CSharp) if before.ends_with(b"@") || before.ends_with(b"@$") => {
            let mut end = after(text, at + 1, b"\"");
            while text.get(end) == Some(&b'"') {
                end = after(text, end + 1, b"\"");
            }
            Some(end)
        }
        ([b'"', rest @ ..], Cpp) if before.ends_with(b"R") => {
            let Some(tag) = rest.iter().take(17).position(|byte| *byte == b'(') else {
                return Some(quoted_end(text, at, 1, false));
            };
            Some(after(text, at + tag, &[b")", &rest[..tag], b"\""].concat()))
        }
        ([b'"', ..], Rust) => {
            let marks = before.iter().rev().take_while(|byte| **byte == b'#').count();
            if before[..at - marks].ends_with(b"r") {
                return Some(after(text, at + 1, &[b"\"", &before[at - marks..]].concat()));
            }
            Some(quoted_end(text, at, 1, true))
        }
        ([b'"', ..], _) => Some(quoted_end(text, at, 1, spans_lines)),
        ([b'\'', ..], _) if has_single_quotes || language == Java => Some(quoted_end(text, at, 1, spans_lines)),
        // One character, and so no lifetime, symbol or separator of digits.
        ([b'\'', b'\\', ..], _) => Some(quoted_end(text, at, 1, false)),
        ([b'\'', _, b'\'', ..], _) => Some(at + 3),
        ([b'`', ..], Go) => Some(after(text, at + 1, b"`")),
        ([b'`', ..], _) if language.is_like_javascript() => Some(quoted_end(text, at, 1, true)),
        ([b'[', ..], Lua) => long_bracket_end(text, at),
        ([b'<', b'<', ..], Ruby | Php | Shell) => here_document_end(text, at),
        _ => None,
    }
}

/// For a string that opens with `quotes` quotes at `start`, and has backslash escapes. One that is never closed
/// ends with its line or the text, so that no byte is looked at twice.
fn quoted_end(text: &[u8], start: usize, quotes: usize, spans_lines: bool) -> usize {
    let closer = &text[start..start + quotes];
    let mut at = start + quotes;
    while let Some(length) = text.get(at..).and_then(|rest| memchr::memchr3(closer[0], b'\\', b'\n', rest)) {
        at += length;
        match &text[at..] {
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'\\', ..] => at += 2,
            [b'\n', ..] if !spans_lines => return at,
            rest if rest.starts_with(closer) => return at + quotes,
            _ => at += 1,
        }
    }
    text.len()
}

/// Lua's `[[ … ]]` and `[==[ … ]==]`.
fn long_bracket_end(text: &[u8], at: usize) -> Option<usize> {
    let rest = text[at..].strip_prefix(b"[")?;
    let level = rest.iter().take_while(|byte| **byte == b'=').count();
    (rest.get(level) == Some(&b'[')).then(|| after(text, at, &[b"]", &rest[..level], b"]"].concat()))
}

/// From `<<~TAG` or `<<<'TAG'` to the line that begins with the tag.
fn here_document_end(text: &[u8], at: usize) -> Option<usize> {
    /// Bounds the search for a tag that never comes, as after a shift by a constant.
    const LONGEST: usize = 16 << 10;
    let start = at + text[at..].iter().take(5).take_while(|byte| b"<~-'\"".contains(byte)).count();
    let tag = &text[start..start + text[start..].iter().take_while(|byte| is_name_byte(**byte)).count()];
    if !tag.first()?.is_ascii_uppercase() {
        return None;
    }
    memchr::memchr_iter(b'\n', &text[start..text.len().min(start + LONGEST)]).find_map(|length| {
        let line = &text[start + length + 1..];
        let indent = line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
        let rest = line[indent..].strip_prefix(tag)?;
        rest.first().is_none_or(|next| !is_name_byte(*next)).then_some(text.len() - rest.len())
    })
}
