//! Parsing with tree-sitter, in bounded time.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use crate::Grammar;

/// With room for a line break that a caller has added.
const LARGEST_SOURCE: usize = (1 << 20) + 1;
/// Recovering from errors can take far longer than the size suggests.
const PATIENCE: Duration = Duration::from_secs(2);

/// The syntax tree of `text`. `None` if it has over 1 MiB, or takes over two seconds.
pub fn parse(grammar: Grammar, text: &[u8]) -> Option<Tree> {
    if text.len() > LARGEST_SOURCE {
        return None;
    }
    let language = match grammar {
        Grammar::Shell => tree_sitter_bash::LANGUAGE,
        Grammar::Rust => tree_sitter_rust::LANGUAGE,
        Grammar::Python => tree_sitter_python::LANGUAGE,
        Grammar::JavaScript => tree_sitter_javascript::LANGUAGE,
        Grammar::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        Grammar::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        Grammar::Go => tree_sitter_go::LANGUAGE,
        Grammar::C => tree_sitter_c::LANGUAGE,
    };
    let mut parser = Parser::new();
    parser.set_language(&language.into()).ok()?;
    let deadline = Instant::now() + PATIENCE;
    let mut in_time =
        |_: &ParseState| if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let options = ParseOptions::new().progress_callback(&mut in_time);
    parser.parse_with_options(&mut |at, _| text.get(at..).unwrap_or_default(), None, Some(options))
}
