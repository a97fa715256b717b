//! The declarations of one file.

mod braces;
mod headers;
mod indented;
#[cfg(feature = "grammars")]
mod nodes;
#[cfg(feature = "grammars")]
pub(crate) mod parse;
mod prose;

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::code::bare_code;
use crate::language::Language;
use crate::role::is_minified;

const LONGEST_ROW: usize = 120;
const LONGEST_NAME: usize = 200;
const DEEPEST: usize = 24;

/// What a declaration declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Kind {
    /// A function, method or macro.
    Function,
    /// A class, struct, enum, interface, trait or alias.
    Type,
    /// A module or namespace.
    Module,
    /// More members for a type that is declared elsewhere, as in Rust's `impl`.
    Extension,
    /// A function without its body.
    Prototype,
    /// A constant, variable, field or setting.
    Variable,
    /// A heading, a table of settings, or a test that has a title.
    Section,
}

/// Something that a file declares. Lines count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Declaration {
    /// Its own name.
    pub name: Box<str>,
    /// What it belongs to without lying inside it, as a Go method does to its receiver. Mostly empty.
    pub owner: Box<str>,
    /// What it is.
    pub kind: Kind,
    /// Its line or its name marks it as not meant for other files.
    pub is_private: bool,
    /// How many declarations it lies inside.
    pub depth: u8,
    /// Where its comment, attributes or decorators begin.
    pub first_line: u32,
    /// The line of its name.
    pub line: u32,
    /// Where it ends.
    pub last_line: u32,
}

/// A file's declarations in order. Those that are local to a function are mostly left out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outline {
    /// Each is followed by those that lie inside it.
    pub declarations: Vec<Declaration>,
}

/// A line of a file that stands for a run of lines. It prints as `41-58: fn export() {`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Row {
    /// Its number, from 1.
    pub line: u32,
    /// The last line of the run.
    pub last_line: u32,
    /// Trimmed, and cut if it is long.
    pub text: String,
}

/// A declaration as a scanner or a parser finds it.
struct Found {
    /// It may begin with its owner, as `Cart::total` does.
    name: String,
    kind: Kind,
    name_at: usize,
    bytes: Range<usize>,
}

impl Row {
    pub(crate) fn new(lines: &[&str], line: u32, last_line: u32) -> Self {
        let text = lines.get((line as usize).wrapping_sub(1)).map_or("", |text| text.trim());
        let mut shown: String = text.chars().take(LONGEST_ROW).map(|c| if c.is_control() { ' ' } else { c }).collect();
        if text.chars().nth(LONGEST_ROW).is_some() {
            // Half of an API key would get past the mask, which knows only whole ones.
            shown.truncate(shown.trim_end_matches(|c: char| c.is_ascii_graphic() && !"\"'`(,".contains(c)).len());
            shown.push('…');
        }
        Self { line, last_line, text: shown }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.last_line > self.line {
            write!(f, "{}-{}: {}", self.line, self.last_line, self.text)
        } else {
            write!(f, "{}: {}", self.line, self.text)
        }
    }
}

impl Declaration {
    pub(crate) fn row(&self, lines: &[&str]) -> Row {
        Row::new(lines, self.line, self.last_line)
    }

    /// Whether this is the place that a person who asks for its name wants to see.
    pub(crate) fn is_definition(&self) -> bool {
        !matches!(self.kind, Kind::Extension | Kind::Prototype | Kind::Section)
    }
}

impl Outline {
    /// The outline of `text`, in the language that `path` or its first line names. It is empty for an unknown one.
    pub fn of(path: &str, text: &str) -> Self {
        let language = Language::of(path, text);
        Self::of_code(language, text, &bare_code(text, language))
    }

    #[cfg_attr(not(feature = "grammars"), expect(clippy::unnecessary_literal_unwrap, reason = "nothing is parsed"))]
    pub(crate) fn of_code(language: Language, text: &str, code: &[u8]) -> Self {
        if is_minified(text) {
            return Self::default();
        }
        #[cfg(feature = "grammars")]
        let parsed = nodes::declarations(language, text, code);
        #[cfg(not(feature = "grammars"))]
        let parsed = None;
        let found = parsed.unwrap_or_else(|| match language {
            Language::Python | Language::Ruby | Language::Lua => indented::declarations(language, code),
            Language::Markdown => prose::headings(text),
            Language::Settings => prose::settings(text),
            Language::OtherCode | Language::Text => Vec::new(),
            _ => braces::declarations(language, code, 0..code.len()),
        });
        Self::arrange(found, language, text, code)
    }

    /// Turns offsets into lines, and ranges into nesting.
    fn arrange(mut found: Vec<Found>, language: Language, text: &str, code: &[u8]) -> Self {
        let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1);
        let starts: Vec<usize> = std::iter::once(0).chain(breaks).collect();
        let line_at = |offset: usize| starts.partition_point(|start| *start <= offset);
        let is_preamble = |line: usize| {
            let range = starts[line - 1]..starts[line];
            let bare = code[range.clone()].trim_ascii();
            let is_comment = bare.is_empty() && !text[range].trim().is_empty();
            let is_decorator =
                bare.starts_with(b"@") && (language == Language::Python || language.is_like_javascript());
            is_comment || is_decorator || (bare.starts_with(b"#[") && bare.ends_with(b"]"))
        };
        found.retain(|it| (1..=LONGEST_NAME).contains(&it.name.len()));
        found.sort_by_key(|it| (it.bytes.start, std::cmp::Reverse(it.bytes.end)));
        let mut open: Vec<Range<usize>> = Vec::new();
        let mut declarations = Vec::with_capacity(found.len());
        for Found { name, kind, name_at, bytes } in found {
            while open.last().is_some_and(|outer| outer.end <= bytes.start || *outer == bytes) {
                open.pop();
            }
            if open.len() >= DEEPEST {
                continue;
            }
            let line = line_at(name_at);
            let mut first_line = line_at(bytes.start).min(line);
            while first_line > 1 && language.is_code() && is_preamble(first_line - 1) {
                first_line -= 1;
            }
            let filled = text.as_bytes()[..bytes.end.min(text.len())].trim_ascii_end().len();
            let (owner, name) = match name.rsplit_once(['.', ':']) {
                Some((owner, own)) if language.is_code() && kind != Kind::Section && !own.is_empty() => {
                    (owner.trim_end_matches(':').replace("::", "."), own)
                }
                _ => (String::new(), name.as_str()),
            };
            declarations.push(Declaration {
                is_private: is_private(
                    language,
                    code.get(starts[line - 1]..name_at).unwrap_or_default(),
                    name,
                    open.len(),
                ),
                name: name.into(),
                owner: owner.into(),
                kind,
                depth: open.len() as u8,
                first_line: first_line as u32,
                line: line as u32,
                last_line: line_at(filled.saturating_sub(1)).max(line) as u32,
            });
            open.push(bytes);
        }
        Self { declarations }
    }

    /// Each declaration with its full name, such as `Cart.total`.
    pub fn with_full_names(&self) -> impl Iterator<Item = (String, &Declaration)> {
        let mut outer: Vec<String> = Vec::new();
        self.declarations.iter().map(move |declaration| {
            outer.truncate(declaration.depth.into());
            let parts = [outer.last().map_or("", String::as_str), &declaration.owner, &declaration.name];
            let name = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
            outer.push(name.clone());
            (name, declaration)
        })
    }

    /// The declarations that `symbol` names, the likeliest first, with their full names. It is a name or the end of a
    /// full name, and may be written as `Cart::total()`, `Cart#total` or `def total`.
    pub fn find(&self, symbol: &str) -> Vec<(String, &Declaration)> {
        let as_written = symbol.trim().trim_start_matches(['#', ' ']);
        let as_code =
            as_written.split('(').next().unwrap_or_default().split_whitespace().next_back().unwrap_or_default();
        let as_code =
            as_code.replace("::", ".").replace("->", ".").replace(['#', ':'], ".").replace(".prototype.", ".");
        let ends_with =
            |name: &str, end: &str| name.strip_suffix(end).is_some_and(|it| it.is_empty() || it.ends_with('.'));
        let attempts: [&dyn Fn(&str) -> bool; 3] = [
            &|name| ends_with(name, as_written),
            &|name| ends_with(name, &as_code),
            // A sentence may have taken the `?` of Ruby's `empty?` for its own.
            &|name| {
                let name = name.trim_end_matches(['?', '!']).to_lowercase();
                [as_written, &as_code].iter().any(|end| ends_with(&name, &end.to_lowercase()))
            },
        ];
        let matches = attempts.map(|fits| self.with_full_names().filter(|(name, _)| fits(name)).collect::<Vec<_>>());
        let mut found = matches.into_iter().find(|found| !found.is_empty()).unwrap_or_default();
        found.sort_by_key(|(_, declaration)| (!declaration.is_definition(), declaration.depth));
        found
    }

    /// One indented [`Row`] for each declaration of `text`, and how many were left out to stay within `most_bytes`.
    /// First the rows are cut down to names, then variables go, and then what lies deepest.
    pub fn render(&self, text: &str, most_bytes: usize) -> (String, usize) {
        let lines: Vec<_> = text.lines().collect();
        let write = |is_brief: bool| {
            let rows = self.declarations.iter().map(|declaration| {
                let mut row = declaration.row(&lines);
                if is_brief {
                    row.text = declaration.name.replace(char::is_control, " ");
                }
                format!("{}{row}\n", "  ".repeat(declaration.depth.into()))
            });
            rows.collect::<Vec<_>>()
        };
        let mut rows = write(false);
        if rows.iter().map(String::len).sum::<usize>() > most_bytes {
            rows = write(true);
        }
        let mut shown: Vec<_> = (0..rows.len()).collect();
        shown.sort_by_key(|at| (self.declarations[*at].kind == Kind::Variable, self.declarations[*at].depth));
        let mut size = 0;
        shown.retain(|at| {
            size += rows[*at].len();
            size <= most_bytes
        });
        shown.sort_unstable();
        (shown.iter().map(|at| rows[*at].as_str()).collect(), rows.len() - shown.len())
    }
}

/// `before` is the code before the name, on its line.
fn is_private(language: Language, before: &[u8], name: &str, depth: usize) -> bool {
    let has = |word: &str| memchr::memmem::find(before, word.as_bytes()).is_some();
    match language {
        Language::Rust => !has("pub") || has("pub(super)"),
        Language::Go => !name.starts_with(char::is_uppercase),
        Language::C => has("static "),
        // What is declared under an `if` or a `try` is mostly a stand-in for an import.
        Language::Python => name.starts_with('_') || (depth == 0 && before.starts_with(b" ")),
        _ => has("private ") || name.starts_with(['_', '#']),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_row_is_never_cut_inside_a_word() {
        let line = format!("API_KEY = \"sk-{}\"", "x".repeat(200));
        assert_eq!(super::Row::new(&[&line], 1, 1).text, "API_KEY = \"…");
    }
}
