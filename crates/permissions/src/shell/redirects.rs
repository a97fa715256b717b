//! Redirects and heredocs.

use std::cell::OnceCell;
use std::rc::Rc;

use super::grammar::{Parsed, Parser, refuse};
use super::layout::Layout;
use super::syntax::{Piece, Redirect, Word};

/// Longest first.
const OPERATORS: &[&str] = &["&>>", "<<<", "<<-", "&>", "<<", ">>", ">|", ">&", "<&", "<>", "<", ">"];

pub(super) struct PendingHeredoc {
    delimiter: String,
    quoted: bool,
    strips_tabs: bool,
    text: Rc<OnceCell<Word>>,
}

impl Parser<'_> {
    pub(super) fn redirect(&mut self, layout: &mut Layout) -> Parsed<Option<Redirect>> {
        let rest = self.rest().trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = self.rest().len() - rest.len();
        let operator = OPERATORS.iter().find(|operator| rest.starts_with(**operator));
        let is_word = rest.starts_with("<(") || rest.starts_with(">(") || (digits > 0 && rest.starts_with('&'));
        let Some(&operator) = operator.filter(|_| !is_word) else { return Ok(None) };
        if digits > 1 {
            return refuse("it redirects a descriptor above 9");
        }
        // `>/dev/stdout` opens for writing whatever file is behind the descriptor, however that was opened.
        let is_output = self.rest().starts_with(['1', '2']);
        let descriptor = self.rest()[..digits].parse().ok();
        self.at += digits + operator.len();
        let start = self.at;
        let word = self.needed_word()?;
        layout.redirect(descriptor, operator, &word, self.since(start));
        Ok(Some(match operator {
            "<" if !is_output => Redirect::Read(word),
            "<<<" => Redirect::HereString(word),
            ">&" | "<&" => Redirect::Duplicate(word),
            "<<" | "<<-" => {
                let delimiter = word.text();
                if delimiter.contains(['$', '`', '\n', '(', '\\']) || delimiter.is_empty() {
                    return refuse("a heredoc has an odd delimiter");
                }
                let (quoted, text) = (word.bare().is_none(), Rc::new(OnceCell::new()));
                self.heredocs.push(PendingHeredoc {
                    delimiter,
                    quoted,
                    strips_tabs: operator == "<<-",
                    text: text.clone(),
                });
                Redirect::Heredoc(text)
            }
            _ => Redirect::Write(word),
        }))
    }

    pub(super) fn read_heredocs(&mut self) -> Parsed<()> {
        for heredoc in std::mem::take(&mut self.heredocs) {
            let text = self.heredoc_text(&heredoc)?;
            let mut word = Word::default();
            if heredoc.quoted {
                word.0.push(Piece::Quoted(text));
            } else {
                Parser::new(&text, self.depth).quoted(None, &mut word)?;
            }
            heredoc.text.get_or_init(|| word);
        }
        Ok(())
    }

    fn heredoc_text(&mut self, heredoc: &PendingHeredoc) -> Parsed<String> {
        let mut text = String::new();
        for line in self.rest().split_inclusive('\n') {
            self.at += line.len();
            let line = if heredoc.strips_tabs { line.trim_start_matches('\t') } else { line };
            match line.strip_prefix(&heredoc.delimiter) {
                Some("" | "\n") => return Ok(text),
                // Some versions of bash end the heredoc at such a line.
                Some(rest) if self.in_substitution && rest.contains(')') => {
                    return refuse("a heredoc's end is unclear");
                }
                // Shells differ on whether a continued line can make or hide the delimiter.
                _ if !heredoc.quoted && line.ends_with("\\\n") => return refuse("a line of a heredoc is continued"),
                _ => text.push_str(line),
            }
        }
        refuse("a heredoc has no end")
    }
}
