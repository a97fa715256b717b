//! Splits code into tokens, for highlighting. It is slow, so keep it off the thread that draws.

use std::ops::Range;

use serde::Serialize;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// A longer line stays plain.
pub const LONGEST_LINE: usize = 2000;

/// What a piece of code is. A theme gives each a colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Token {
    /// A comment.
    Comment,
    /// A string.
    String,
    /// A number or another constant.
    Constant,
    /// A keyword.
    Keyword,
    /// A function's, a macro's or a tag's name.
    Function,
    /// A type's name.
    Type,
}

/// The first that matches a scope counts, and the innermost scope that has one.
const SCOPES: &[(&str, Option<Token>)] = &[
    ("comment", Some(Token::Comment)),
    ("string", Some(Token::String)),
    ("constant", Some(Token::Constant)),
    ("keyword.operator", None),
    ("keyword", Some(Token::Keyword)),
    ("storage", Some(Token::Keyword)),
    ("variable.language", Some(Token::Keyword)),
    ("entity.name.function", Some(Token::Function)),
    ("entity.name.tag", Some(Token::Function)),
    ("support.function", Some(Token::Function)),
    ("support.macro", Some(Token::Function)),
    ("variable.function", Some(Token::Function)),
    ("markup.heading", Some(Token::Function)),
    ("entity", Some(Token::Type)),
    ("support", Some(Token::Type)),
];

/// The tokens of one line, by their bytes.
pub type Tokens = Vec<(Range<usize>, Token)>;

/// What is open at the end of a line, such as a comment.
#[derive(Clone)]
pub struct Progress(ParseState, ScopeStack);

/// The grammars of all languages. Each is compiled when it is first used, which takes tens of milliseconds.
pub struct Grammars {
    syntaxes: SyntaxSet,
    scopes: Vec<(Scope, Option<Token>)>,
}

impl Grammars {
    /// Reads the built-in grammars.
    pub fn load() -> Self {
        let scopes = SCOPES.iter().filter_map(|(name, token)| Some((Scope::new(name).ok()?, *token))).collect();
        Self { syntaxes: two_face::syntax::extra_newlines(), scopes }
    }

    /// The start of a text. `language` is a name or a file's extension; `None` if it is unknown.
    pub fn begin(&self, language: &str) -> Option<Progress> {
        let name = match language {
            "shell" | "console" => "bash",
            "jsonc" | "jsonl" => "json",
            "csharp" => "cs",
            "golang" => "go",
            "jsx" | "mjs" | "cjs" => "js",
            other => other,
        };
        Some(Progress(ParseState::new(self.syntaxes.find_syntax_by_token(name)?), ScopeStack::new()))
    }

    /// The tokens of the next line, which ends in a line feed.
    pub fn tokens(&self, Progress(state, stack): &mut Progress, line: &str) -> Tokens {
        let line = if line.len() > LONGEST_LINE { "\n" } else { line };
        let changes = state.parse_line(line, &self.syntaxes).unwrap_or_default();
        let mut tokens = Tokens::new();
        for (range, change) in ScopeRangeIterator::new(&changes, line) {
            let _ = stack.apply(change);
            tokens.extend(self.classify(stack).filter(|_| !range.is_empty()).map(|token| (range, token)));
        }
        tokens
    }

    fn classify(&self, stack: &ScopeStack) -> Option<Token> {
        let class = |scope: &Scope| self.scopes.iter().find(|(known, _)| known.is_prefix_of(*scope));
        stack.as_slice().iter().rev().find_map(class)?.1
    }
}
