//! The simple commands of a shell line.
//!
//! The parser follows the POSIX grammar with bash's everyday additions. It is strict where a parser for editors is
//! forgiving: it never recovers from an error, and it refuses what shells disagree about, because a command that it
//! overlooked would run unjudged.
//!
//! ```
//! use cxagent_permissions::shell::{Operator, parse};
//!
//! let commands = parse("cd 'my app' && CI=1 cargo test 2>&1 | tail").unwrap();
//! assert_eq!(commands[0].words, ["cd", "my app"]);
//! assert_eq!(commands[1].words, ["cargo", "test"]);
//! assert_eq!(commands[1].followed_by, Some(Operator::Pipe));
//! ```

mod grammar;
mod layout;
mod redirects;
pub(crate) mod syntax;
mod words;

use std::ops::Range;

pub(crate) use grammar::parse_list;
pub use layout::{Output, Outputs};
use syntax::{Body, Command, Expansion, List, Piece, Redirect, Word};
pub(crate) use words::is_name;

/// A program with its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SimpleCommand {
    /// The `NAME=value` words before the program.
    pub assignments: Vec<(String, String)>,
    /// The program and its arguments, without quotes and redirects. Variables, substitutions and globs are as written.
    pub words: Vec<String>,
    /// No word holds a variable or a substitution.
    pub literal: bool,
    /// The text of its heredoc or here-string.
    pub input: Option<String>,
    /// What joins it to the next command of its own list; `None` at the end of that list.
    pub followed_by: Option<Operator>,
    /// How many substitutions, subshells, groups, loops and conditionals it is inside.
    pub depth: usize,
    /// Its bytes in the line, with its redirects. `None` inside backticks or a heredoc.
    pub span: Option<Range<usize>>,
    /// The bytes of each assignment and then of each word. Empty if there is no `span`, and for `[[ … ]]`.
    pub word_spans: Vec<Range<usize>>,
    /// Where pipes and the commands around it send its output, before its own redirects.
    pub inherited: Outputs,
    /// Where its output goes in the end.
    pub outputs: Outputs,
    /// It, or a command around it, is followed by `&`.
    pub in_background: bool,
}

/// What joins two commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operator {
    /// `;` or a new line.
    Sequence,
    /// `&&`.
    And,
    /// `||`.
    Or,
    /// `|` or `|&`.
    Pipe,
    /// `&`.
    Background,
}

/// Why a line was not understood.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

/// Every simple command in `line`, in the order written. The commands of a substitution come before the command that
/// holds it. The last command of a subshell or a group is followed by whatever follows that.
///
/// # Errors
/// If the line has a syntax error or a rare construct, is longer than 256 KiB, or is nested more than 32 deep.
pub fn parse(line: &str) -> Result<Vec<SimpleCommand>, ParseError> {
    let mut flat = Flattener::default();
    flat.list(&parse_list(line)?, &Surroundings::default(), None);
    Ok(flat.commands)
}

#[derive(Default)]
struct Flattener {
    commands: Vec<SimpleCommand>,
    pipes: usize,
}

/// What a command gets from those that it is inside.
#[derive(Clone, Default)]
struct Surroundings {
    depth: usize,
    outputs: Outputs,
    in_background: bool,
}

impl Flattener {
    fn new_pipe(&mut self) -> Output {
        self.pipes += 1;
        Output::Pipe(self.pipes)
    }

    fn list(&mut self, list: &List, around: &Surroundings, after_list: Option<Operator>) {
        for (index, chain) in list.iter().enumerate() {
            let after_chain = match (chain.background, index + 1 < list.len()) {
                (true, _) => Some(Operator::Background),
                (false, true) => Some(Operator::Sequence),
                (false, false) => after_list,
            };
            for (index, (_, pipeline)) in chain.pipelines.iter().enumerate() {
                let after_pipeline = chain.pipelines.get(index + 1).map(|(operator, _)| *operator).or(after_chain);
                for (index, command) in pipeline.commands.iter().enumerate() {
                    let piped = (index + 1 < pipeline.commands.len()).then_some(Operator::Pipe);
                    let mut around = around.clone();
                    around.in_background |= chain.background;
                    if piped.is_some() {
                        around.outputs.stdout = self.new_pipe();
                    }
                    self.command(command, around, piped.or(after_pipeline));
                }
            }
        }
    }

    fn command(&mut self, command: &Command, around: Surroundings, followed_by: Option<Operator>) {
        let layout = &command.layout;
        let mut inside = Surroundings { depth: around.depth + 1, ..around.clone() };
        command.words().into_iter().for_each(|word| self.word(word, &inside));

        let mut inherited = around.outputs;
        let mut outputs = layout.outputs.within(&inherited);
        if layout.pipes_errors {
            inherited.stderr = inherited.stdout.clone();
            outputs.stderr = outputs.stdout.clone();
        }
        inside.outputs = match command.body {
            // That is up to whoever calls it.
            Body::Function(_) => Outputs { stdout: Output::Unknown, stderr: Output::Unknown },
            _ => outputs.clone(),
        };
        let passes_on = matches!(command.body, Body::Subshell(_) | Body::Group(_));
        command.lists().into_iter().for_each(|list| self.list(list, &inside, followed_by.filter(|_| passes_on)));

        let Body::Simple { assignments, words } = &command.body else { return };
        let input = command.redirects.iter().rev().find_map(|redirect| match redirect {
            Redirect::HereString(word) => Some(word.text() + "\n"),
            Redirect::Heredoc(text) => text.get().map(Word::text),
            _ => None,
        });
        self.commands.push(SimpleCommand {
            assignments: assignments.iter().map(|(name, value)| (name.clone(), value.text())).collect(),
            words: words.iter().map(Word::text).collect(),
            literal: !words.iter().any(Word::has_expansion),
            input,
            followed_by,
            depth: around.depth,
            span: layout.span.clone(),
            word_spans: if layout.span.is_some() { layout.words.clone() } else { Vec::new() },
            inherited,
            outputs,
            in_background: around.in_background,
        });
    }

    fn word(&mut self, word: &Word, around: &Surroundings) {
        for piece in &word.0 {
            let Piece::Expansion { kind, .. } = piece else { continue };
            let mut around = around.clone();
            match kind {
                Expansion::Output(list) => {
                    around.outputs.stdout = self.new_pipe();
                    self.list(list, &around, None);
                }
                Expansion::Process(list) => {
                    around.outputs.stdout = Output::Unknown;
                    around.in_background = true;
                    self.list(list, &around, None);
                }
                Expansion::Computed(inner) => self.word(inner, &around),
                Expansion::Variable(_) => {}
            }
        }
    }
}
