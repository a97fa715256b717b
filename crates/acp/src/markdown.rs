//! Editors draw all text as Markdown. What is not Markdown is escaped or fenced, so that it stays text.

use agent_core::text::{backticks, printable};
use agent_core::{Block, View};

pub(super) fn fenced(language: &str, text: &str) -> String {
    let fence = backticks(text, 3);
    format!("{fence}{language}\n{}\n{fence}", printable(text.trim_end()))
}

/// Escapes only what could make a link, an image, a tag or a span, since some editors show the source.
pub(super) fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text.trim()).chars() {
        match c {
            '\\' | '`' | '*' | '[' | '<' | '~' => escaped.push('\\'),
            '_' | '#' if !escaped.ends_with(char::is_alphanumeric) => escaped.push('\\'),
            '\n' => escaped.push_str("  "),
            _ => {}
        }
        escaped.push(c);
    }
    escaped
}

pub(super) fn heading(text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { format!("**{}**", plain(text)) }
}

/// Leaves out those that are empty.
pub(super) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

pub(super) fn blocks(blocks: &[Block]) -> String {
    paragraphs(blocks.iter().map(|block| match block {
        Block::Heading(text) => heading(text),
        Block::Markdown(text) => text.trim_end().into(),
        Block::Diff(diff) => fenced("diff", diff),
        // Indented text is laid out for a fixed font.
        Block::Text(text) if !text.lines().any(|line| line.starts_with([' ', '\t'])) => plain(text),
        other => fenced("", &other.to_string()),
    }))
}

pub(super) fn view(view: &View) -> String {
    paragraphs([heading(&view.title), blocks(&view.blocks)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_fence_or_become_markup() {
        assert_eq!(fenced("", "a\n```\n\x1b[2J\n"), "````\na\n```\n␛[2J\n````");
        assert_eq!(plain("![x](y) <b> run_shell _a_\n# b"), "!\\[x](y) \\<b> run_shell \\_a_  \n\\# b");
    }
}
