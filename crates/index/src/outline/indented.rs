//! Python, Ruby and Lua, by their indentation.

use std::ops::Range;

use super::{Found, Kind};
use crate::code::{is_name_byte, line_end};
use crate::language::Language;

/// A line that is not blank. In Python it goes on while a bracket is open.
struct Statement {
    indent: usize,
    /// Without the space around it.
    bytes: Range<usize>,
}

fn statements(language: Language, code: &[u8]) -> Vec<Statement> {
    let mut statements = Vec::new();
    let mut start = 0;
    while start < code.len() {
        let end = if language == Language::Python { python_line_end(code, start) } else { line_end(code, start) };
        let line = &code[start..end];
        let indent = line.len() - line.trim_ascii_start().len();
        if indent < line.len() {
            statements.push(Statement { indent, bytes: start + indent..start + line.trim_ascii_end().len() });
        }
        start = end + 1;
    }
    statements
}

fn python_line_end(code: &[u8], start: usize) -> usize {
    let mut depth = 0_usize;
    for (at, byte) in code.iter().enumerate().skip(start) {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            b'\n' if code[..at].ends_with(b"\\") || code[..at].ends_with(b"\\\r") => {}
            b'\n' if depth == 0 => return at,
            // A bracket that was never closed does not take the rest of the file with it.
            b'\n' if [&b"def "[..], b"class "].iter().any(|it| after_indent(&code[at + 1..]).starts_with(it)) => {
                return at;
            }
            _ => {}
        }
    }
    code.len()
}

fn after_indent(line: &[u8]) -> &[u8] {
    &line[line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()..]
}

fn first_word(code: &[u8]) -> &[u8] {
    &code[..code.iter().take_while(|byte| is_name_byte(**byte)).count()]
}

/// The index of the last statement of what begins at `first`.
fn block_end(statements: &[Statement], first: usize, language: Language, code: &[u8]) -> usize {
    let indent = statements[first].indent;
    for (at, statement) in statements.iter().enumerate().skip(first + 1).filter(|(_, it)| it.indent <= indent) {
        let line = &code[statement.bytes.clone()];
        match first_word(line) {
            _ if language == Language::Python || statement.indent < indent => return at - 1,
            b"end" => return at,
            b"" if line.starts_with(b"}") || line.starts_with(b"]") => return at,
            b"" if line.starts_with(b")") => {}
            b"rescue" | b"ensure" | b"else" | b"private" | b"protected" | b"public" if at > first + 1 => {
                // Below a method that has ended, `private` is no part of it.
                let is_visibility = line.starts_with(b"p");
                if is_visibility && !matches!(first_word(&code[statements[first].bytes.clone()]), b"class" | b"module")
                {
                    return at - 1;
                }
            }
            _ => return at - 1,
        }
    }
    statements.len() - 1
}

pub(super) fn declarations(language: Language, code: &[u8]) -> Vec<Found> {
    let statements = statements(language, code);
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(statement) = statements.get(at) {
        let line = String::from_utf8_lossy(&code[statement.bytes.clone()]);
        let Some((name, kind)) = declared(&line, language, statement.indent) else {
            at += 1;
            continue;
        };
        let last = block_end(&statements, at, language, code);
        let bytes = statement.bytes.start..statements[last].bytes.end;
        found.push(Found { name: name.to_owned(), kind, name_at: bytes.start, bytes });
        at = if matches!(kind, Kind::Function | Kind::Variable) && language != Language::Lua {
            last + 1
        } else {
            at + 1
        };
    }
    found
}

fn declared(line: &str, language: Language, indent: usize) -> Option<(&str, Kind)> {
    let modifiers =
        ["async ", "local ", "private ", "protected ", "public ", "private_class_method ", "module_function "];
    let line = modifiers.iter().find_map(|modifier| line.strip_prefix(modifier)).unwrap_or(line);
    let is_part = |c: char| c.is_alphanumeric() || c == '_' || (language != Language::Python && ".:?!".contains(c));
    let (word, rest) = line.split_at(line.find(|c| !is_part(c)).unwrap_or(line.len()));
    let rest = rest.trim_start();
    let name = &rest[..rest.find(|c| !is_part(c)).unwrap_or(rest.len())];
    let value = rest.strip_prefix('=').filter(|value| !value.starts_with(['=', '~', '>'])).map(str::trim_start);
    let (name, kind) = match (word, language) {
        // It may be an operator or a setter.
        ("def", Language::Ruby) => (rest.split(['(', ' ', ';']).next()?.trim_start_matches("self."), Kind::Function),
        ("def", Language::Python) | ("function", Language::Lua) => (name, Kind::Function),
        ("class", Language::Python | Language::Ruby) => (name, Kind::Type),
        ("module", Language::Ruby) => (name, Kind::Module),
        (_, Language::Lua) if value?.starts_with("function") => (word, Kind::Function),
        (_, Language::Ruby) => (value.and(Some(word).filter(|it| it.starts_with(char::is_uppercase)))?, Kind::Variable),
        _ if indent == 0 && !value?.starts_with("require") => (word, Kind::Variable),
        _ => return None,
    };
    (!name.is_empty()).then_some((name, kind))
}

/// Python with the same offsets, in which the body of each function and the inside of each long bracket are blank. They
/// declare nothing that an outline lists, and would take nine tenths of the parser's time.
#[cfg(feature = "grammars")]
pub(super) fn python_without_bodies(text: &str, code: &[u8]) -> Vec<u8> {
    /// The parser skips a comment in one step, but would look at each of as many spaces several times.
    fn blank(bytes: &mut [u8]) {
        bytes.fill(b' ');
        if let [b' ', first, .., last] = bytes {
            (*first, *last) = (b'#', b'\n');
        }
    }
    let statements = statements(Language::Python, code);
    let mut outline = text.as_bytes().to_vec();
    let mut at = 0;
    while let Some(Statement { bytes, .. }) = statements.get(at) {
        let line = &code[bytes.clone()];
        if line.starts_with(b"def ") || line.starts_with(b"async def ") {
            let last = block_end(&statements, at, Language::Python, code);
            let body = statements.get(at + 1).map_or(0, |first| first.bytes.start)..statements[last].bytes.end;
            if last > at && body.len() > 4 {
                // One expression in brackets, which ends where the body did.
                blank(&mut outline[body.start + 1..body.end - 1]);
                (outline[body.start], outline[body.end - 1]) = (b'(', b')');
            }
            at = last;
        } else if let Some(open) = line.iter().position(|byte| b"([{".contains(byte))
            && line.len() - open > 200
            && !line.ends_with(b":")
        {
            blank(&mut outline[bytes.start + open + 1..bytes.end - 1]);
            (outline[bytes.start + open], outline[bytes.end - 1]) = (b'(', b')');
        }
        at += 1;
    }
    outline
}
