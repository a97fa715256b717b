//! JSON as people write it, with comments and trailing commas. Every value keeps its place, and keys their order.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast, parse_to_ast};
use serde_json::Value;

/// How deep lists and objects may be nested.
pub const DEEPEST: usize = 64;

/// How much beyond JSON is accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Syntax {
    /// Comments and trailing commas.
    Strict,
    /// Also bare keys, single quotes, missing commas and the numbers of JSON5.
    Lenient,
}

/// A value and its place in the text. The default is an empty table on line 1.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Node {
    /// The line that it starts on, from 1.
    pub line: usize,
    /// Its bytes in the text.
    pub range: Range<usize>,
    /// The value.
    pub content: Content,
}

/// What a [`Node`] holds.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::exhaustive_enums, reason = "JSON has no other kinds of value")]
pub enum Content {
    /// Null, a boolean, a number or a string.
    Scalar(Value),
    /// An array.
    List(Vec<Node>),
    /// An object's members as they are written, repeated keys included.
    Table(Vec<(String, Node)>),
}

/// Why a text was refused, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// From 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    /// What is wrong there.
    pub kind: ErrorKind,
    hint: &'static str,
}

/// What is wrong with a text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// It is not JSON, with the parser's reason.
    Syntax(String),
    /// It is nested more than [`DEEPEST`] deep.
    TooDeep,
    /// This number is not one of JSON's, or is too large. Only with [`Syntax::Strict`].
    Number(String),
}

/// Parses `text`, which may begin with a byte order mark. `None` if it has only comments and white space.
pub fn parse(text: &str, syntax: Syntax) -> Result<Option<Node>, Error> {
    let is_lenient = syntax == Syntax::Lenient;
    let options = ParseOptions {
        allow_loose_object_property_names: is_lenient,
        allow_missing_commas: is_lenient,
        allow_single_quoted_strings: is_lenient,
        ..ParseOptions::default()
    };
    let body = text.trim_start_matches('\u{feff}');
    let ends = body.match_indices(['\n', '\r']).filter(|(at, _)| !body[*at..].starts_with("\r\n"));
    let line_starts = std::iter::once(0).chain(ends.map(|(at, _)| at + 1)).collect();
    let reader = Reader { body, mark_length: text.len() - body.len(), line_starts, syntax };
    let parsed = parse_to_ast(body, &CollectOptions::default(), &options)
        .map_err(|error| reader.error(error.range().start, ErrorKind::Syntax(error.kind().to_string())))?;
    parsed.value.map(|value| reader.convert(value, 1)).transpose()
}

/// Parses `text` with [`Syntax::Strict`]. The error is the reason, to follow a colon.
pub fn parse_value(text: &str) -> Result<Value, String> {
    Ok(parse(text, Syntax::Strict).map_err(|error| error.to_string())?.ok_or("it is empty")?.into())
}

/// Reads a file of at most 1 MiB, in any encoding, with [`Syntax::Strict`].
///
/// # Errors
/// The message names the file and the cause.
pub fn read_file(path: &Path) -> Result<Value, String> {
    let text = crate::read_settings_text(path).map_err(|error| error.to_string())?;
    parse_value(&text).map_err(|why| format!("{} is not valid JSON: {why}", path.display()))
}

struct Reader<'a> {
    /// The text after its byte order mark.
    body: &'a str,
    mark_length: usize,
    line_starts: Vec<usize>,
    syntax: Syntax,
}

impl Reader<'_> {
    fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    fn error(&self, offset: usize, kind: ErrorKind) -> Error {
        let line = self.line_of(offset);
        let start = self.line_starts[line - 1];
        let text = self.body[start..].split(['\n', '\r']).next().unwrap_or_default();
        let column = text.char_indices().take_while(|(at, _)| start + at < offset).count() + 1;
        Error { line, column, kind, hint: hint_for(text) }
    }

    fn convert(&self, value: ast::Value<'_>, depth: usize) -> Result<Node, Error> {
        let start = value.start();
        let range = start + self.mark_length..value.end() + self.mark_length;
        let content = match value {
            ast::Value::Object(_) | ast::Value::Array(_) if depth > DEEPEST => {
                return Err(self.error(start, ErrorKind::TooDeep));
            }
            ast::Value::Object(object) => {
                let member = |it: ast::ObjectProp<'_>| Ok((it.name.into_string(), self.convert(it.value, depth + 1)?));
                Content::Table(object.properties.into_iter().map(member).collect::<Result<_, Error>>()?)
            }
            ast::Value::Array(array) => {
                let items = array.elements.into_iter().map(|item| self.convert(item, depth + 1));
                Content::List(items.collect::<Result<_, _>>()?)
            }
            ast::Value::NumberLit(number) if self.syntax == Syntax::Strict => {
                let unusable = |_| self.error(start, ErrorKind::Number(number.value.to_owned()));
                Content::Scalar(serde_json::from_str(number.value).map_err(unusable)?)
            }
            scalar => Content::Scalar(scalar.into()),
        };
        Ok(Node { line: self.line_of(start), range, content })
    }
}

/// By the slips that come with pasting.
fn hint_for(line: &str) -> &'static str {
    if line.contains(['“', '”', '‘', '’']) {
        "Replace the curly quotes with plain ones."
    } else if line.trim_start().starts_with("```") {
        "Remove the lines with ```."
    } else if line.trim_start().starts_with('#') {
        "A comment begins with //."
    } else {
        "Fix the JSON there."
    }
}

impl Default for Node {
    fn default() -> Self {
        Self { line: 1, range: 0..0, content: Content::Table(Vec::new()) }
    }
}

/// Of a repeated key, the last value counts.
impl From<Node> for Value {
    fn from(node: Node) -> Self {
        match node.content {
            Content::Scalar(value) => value,
            Content::List(items) => items.into_iter().collect(),
            Content::Table(members) => members.into_iter().collect(),
        }
    }
}

impl Error {
    /// A sentence that says what to do about it.
    pub fn hint(&self) -> &'static str {
        self.hint
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            ErrorKind::Syntax(reason) => write!(f, "{reason} on line {} column {}", self.line, self.column),
            ErrorKind::TooDeep => write!(f, "it is nested more than {DEEPEST} deep"),
            ErrorKind::Number(number) => write!(f, "{number} is not a usable number"),
        }
    }
}

impl std::error::Error for Error {}
