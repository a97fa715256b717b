//! Languages with braces, statement by statement. Only the bodies of types and namespaces are looked into.

use std::ops::Range;

use super::headers::{self, Header};
use super::{DEEPEST, Found, Kind};
use crate::code::{is_name_byte, line_end};
use crate::language::Language::{self, *};

/// The declarations in this part of `code`, which has no comments or strings.
pub(super) fn declarations(language: Language, code: &[u8], bytes: Range<usize>) -> Vec<Found> {
    let mut found = Vec::new();
    let without_directives;
    let mut code = code;
    if matches!(language, C | Cpp | CSharp | Swift) {
        without_directives = take_directives(code, &mut found);
        code = &without_directives;
    }
    let mut scanner = Scanner { language, code, found };
    scanner.scan(bytes, 0);
    scanner.found
}

/// Blanks the preprocessor's lines, and notes the macros that they define.
fn take_directives(code: &[u8], found: &mut Vec<Found>) -> Vec<u8> {
    let mut rest = code.to_vec();
    // For each open `#if`: how many braces its first branch left open, and whether a later branch is being read.
    let mut conditions: Vec<(isize, bool)> = Vec::new();
    let mut start = 0;
    while start < code.len() {
        let mut end = line_end(code, start);
        let directive = code[start..end].trim_ascii_start().strip_prefix(b"#").map(<[u8]>::trim_ascii_start);
        if let Some(directive) = directive {
            while end < code.len() && code[start..end].trim_ascii_end().ends_with(b"\\") && code[end - 1] != b'\n' {
                end = line_end(code, end + 1);
            }
            if directive.starts_with(b"if") {
                conditions.push((0, false));
            } else if directive.starts_with(b"endif") {
                conditions.pop();
            } else if let Some((_, is_later)) = conditions.last_mut().filter(|_| directive.starts_with(b"el")) {
                *is_later = true;
            } else if let Some(definition) = directive.strip_prefix(b"define").map(<[u8]>::trim_ascii) {
                let (name, value) = definition.split_at(definition.iter().take_while(|it| is_name_byte(**it)).count());
                let kind = if value.starts_with(b"(") { Kind::Function } else { Kind::Variable };
                let name = String::from_utf8_lossy(name).into_owned();
                found.extend((!value.is_empty()).then_some(Found { name, kind, name_at: start, bytes: start..end }));
            }
        } else if let Some((open, false)) = conditions.last_mut() {
            *open += code[start..end]
                .iter()
                .map(|byte| isize::from(*byte == b'{') - isize::from(*byte == b'}'))
                .sum::<isize>();
        }
        // Where each branch opens the same brace, only the first may count.
        if directive.is_some() || conditions.last().is_some_and(|(open, is_later)| *is_later && *open != 0) {
            rest[start..end].fill(b' ');
        }
        start = end + 1;
    }
    rest
}

struct Scanner<'a> {
    language: Language,
    code: &'a [u8],
    found: Vec<Found>,
}

struct Statement {
    /// Up to its body, or all of it.
    header: Range<usize>,
    body: Option<Range<usize>>,
    end: usize,
}

impl Scanner<'_> {
    fn scan(&mut self, bytes: Range<usize>, depth: usize) {
        let mut at = bytes.start;
        while depth < DEEPEST && at < bytes.end {
            if self.code[at].is_ascii_whitespace() || b";,})]".contains(&self.code[at]) {
                at += 1;
                continue;
            }
            let Statement { header, body, mut end } = self.statement(at, bytes.end);
            match headers::read(self.language, self.code, header, body.is_some(), depth) {
                Header::Declares { mut name, kind, mut name_at, start } => {
                    if kind == Kind::Function && self.language == Cpp {
                        end = self.after_initialisers(end, bytes.end);
                    }
                    let is_record = matches!(self.language, C | Go) && kind == Kind::Type;
                    if name.is_empty() {
                        // As in `typedef struct { … } name;`.
                        let rest = self.code[end..bytes.end].trim_ascii_start();
                        let length = rest.iter().take_while(|byte| is_name_byte(**byte)).count();
                        name = String::from_utf8_lossy(&rest[..length]).into_owned();
                        name_at = bytes.end - rest.len();
                        end = name_at + length;
                    }
                    self.found.push(Found { name, kind, name_at, bytes: start..end });
                    let has_members = matches!(kind, Kind::Type | Kind::Module | Kind::Extension) && !is_record;
                    if let Some(body) = body.filter(|_| has_members) {
                        self.scan(body, depth + 1);
                    }
                }
                Header::Groups => body.into_iter().for_each(|body| self.scan(body, depth + 1)),
                Header::Other => {}
            }
            at = end.max(at + 1);
        }
    }

    fn statement(&self, start: usize, limit: usize) -> Statement {
        let ends_at_line =
            matches!(self.language, Kotlin | Scala | Swift | Go | Shell) || self.language.is_like_javascript();
        let indent = if ends_at_line { self.indent_at(start) } else { 0 };
        let mut at = start;
        while at < limit {
            match self.code[at] {
                b'(' | b'[' => at = self.closer(at, limit),
                b'{' => {
                    let close = self.closer(at, limit);
                    let end =
                        if ends_at_line { self.indented_end(close, indent, limit) } else { (close + 1).min(limit) };
                    return Statement { header: start..at, body: Some(at + 1..close.max(at + 1)), end };
                }
                b';' => return Statement { header: start..at, body: None, end: at + 1 },
                b'\n' if ends_at_line => {
                    let line = self.code[start..at].trim_ascii_end();
                    // Scala 3 opens a body with a colon, or with `=` and deeper lines.
                    if self.language == Scala && (line.ends_with(b":") || line.ends_with(b"=")) {
                        let end = self.indented_end(at, indent, limit);
                        return Statement { header: start..at, body: Some(at..end), end };
                    }
                    let next = limit - self.code[at..limit].trim_ascii_start().len();
                    let goes_on = next < limit && (self.indent_at(next) > indent || self.code[next] == b'{');
                    if !goes_on && !headers::is_only_annotations(self.language, self.code, start..at) {
                        return Statement { header: start..at, body: None, end: at };
                    }
                    at = next.max(at + 1) - 1;
                }
                _ => {}
            }
            at += 1;
        }
        Statement { header: start..limit, body: None, end: limit }
    }

    fn indent_at(&self, at: usize) -> usize {
        const WIDEST: usize = 400;
        let before = &self.code[at.saturating_sub(WIDEST)..at];
        let line = &before[memchr::memrchr(b'\n', before).map_or(0, |end| end + 1)..];
        line.len() - line.trim_ascii_start().len()
    }

    /// The end of the line of `at`, and of the lines after it that are indented more than `indent`.
    fn indented_end(&self, at: usize, indent: usize, limit: usize) -> usize {
        let code = &self.code[..limit];
        let mut end = line_end(code, at.min(limit));
        // What follows a brace on its line may be the next statement, or open another block.
        if code.get(at) == Some(&b'}') && code[at..end].iter().any(|byte| b"{;".contains(byte)) {
            return at + 1;
        }
        loop {
            let next = limit - code[end..].trim_ascii_start().len();
            if next == limit || self.indent_at(next) <= indent {
                return end;
            }
            end = line_end(code, next);
        }
    }

    /// The offset of the bracket that closes the one at `open`, or else `limit`.
    fn closer(&self, open: usize, limit: usize) -> usize {
        headers::closer(&self.code[..limit], open)
    }

    /// In `Cart() : a{1}, b{2} { … }`, the first braces are not the body.
    fn after_initialisers(&self, mut end: usize, limit: usize) -> usize {
        while matches!(self.code[end..limit].trim_ascii_start().first(), Some(b',' | b'{')) {
            end = self.statement(end, limit).end;
        }
        end
    }
}
