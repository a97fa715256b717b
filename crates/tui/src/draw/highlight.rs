//! Syntax highlighting. Grammars are slow to load and to compile, so a thread of its own does it, started on first
//! use. Code is drawn plain until its tokens arrive. Tokens are classes, not colours, so any theme can show them.

use std::cell::{Cell, OnceCell};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, mpsc};

use agent_core::lock;
pub(crate) use cxagent_client::syntax::{Grammars, LONGEST_LINE, Progress, Token, Tokens};
use tokio::sync::Notify;

/// Code beyond this much of one block stays plain.
const LONGEST_CODE: usize = 256 << 10;
const KEPT_BYTES: usize = 16 << 20;

#[derive(Clone)]
struct Source {
    language: String,
    code: String,
}

impl Source {
    fn covers(&self, language: &str, code: &str) -> bool {
        self.language == language && self.code.starts_with(code)
    }

    fn begins(&self, language: &str, code: &str) -> bool {
        self.language == language && code.starts_with(&self.code)
    }
}

#[derive(Default)]
struct Results {
    known: VecDeque<(Source, Arc<Vec<Tokens>>)>,
    arrived: u64,
}

#[derive(Default)]
pub(crate) struct Highlighter {
    results: Arc<Mutex<Results>>,
    arrival: Arc<Notify>,
    jobs: OnceCell<mpsc::Sender<Source>>,
    misses: Cell<u64>,
}

impl Highlighter {
    /// The tokens of as many of the first lines as are known. `language` is a name or a file's extension.
    /// Only lines that end in a line feed count, so code that is still arriving is asked for once a line.
    pub(crate) fn lines(&self, language: &str, code: &str) -> Arc<Vec<Tokens>> {
        let code = &code[..code.floor_char_boundary(LONGEST_CODE)];
        let code = &code[..code.rfind('\n').map_or(0, |end| end + 1)];
        if language.is_empty() || code.is_empty() {
            return Arc::default();
        }
        let results = lock(&self.results);
        if let Some((_, lines)) = results.known.iter().rfind(|(source, _)| source.covers(language, code)) {
            return lines.clone();
        }
        self.misses.set(self.misses.get() + 1);
        let _ = self.jobs.get_or_init(|| self.start()).send(Source { language: language.into(), code: code.into() });
        let start = results.known.iter().rfind(|(source, _)| source.begins(language, code));
        start.map(|(_, lines)| lines.clone()).unwrap_or_default()
    }

    /// How often an answer was not whole.
    pub(super) fn misses(&self) -> u64 {
        self.misses.get()
    }

    pub(super) fn arrived(&self) -> u64 {
        lock(&self.results).arrived
    }

    /// Resolves when there are new tokens to draw.
    pub(crate) async fn arrival(&self) {
        self.arrival.notified().await;
    }

    fn start(&self) -> mpsc::Sender<Source> {
        let (sender, jobs) = mpsc::channel::<Source>();
        let (results, arrival) = (self.results.clone(), self.arrival.clone());
        // Without a thread, code stays plain.
        let _ = std::thread::Builder::new().name("highlight".into()).spawn(move || {
            let mut parser = Parser::new();
            for job in jobs {
                if lock(&results).known.iter().any(|(source, _)| source.covers(&job.language, &job.code)) {
                    continue;
                }
                let lines = Arc::new(parser.parse(&job));
                let mut results = lock(&results);
                results.known.retain(|(source, _)| !source.begins(&job.language, &job.code));
                results.known.push_back((job, lines));
                while results.known.iter().map(|(source, _)| source.code.len()).sum::<usize>() > KEPT_BYTES {
                    results.known.pop_front();
                }
                results.arrived += 1;
                arrival.notify_one();
            }
        });
        sender
    }
}

struct Parser {
    grammars: Grammars,
    /// Where the last job ended, which is where a streamed block goes on.
    last: Option<(Source, Progress, Vec<Tokens>)>,
}

impl Parser {
    fn new() -> Self {
        Self { grammars: Grammars::load(), last: None }
    }

    fn parse(&mut self, job: &Source) -> Vec<Tokens> {
        let Some(beginning) = self.grammars.begin(&job.language) else { return Vec::new() };
        let (done, mut progress, mut lines) = match self.last.take() {
            Some((source, progress, lines)) if source.begins(&job.language, &job.code) => {
                (source.code.len(), progress, lines)
            }
            _ => (0, beginning, Vec::new()),
        };
        lines.extend(job.code[done..].split_inclusive('\n').map(|line| self.grammars.tokens(&mut progress, line)));
        self.last = Some((job.clone(), progress, lines.clone()));
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn code_is_plain_at_first_and_keeps_its_tokens_while_it_grows() {
        let highlighter = Highlighter::default();
        assert!(highlighter.lines("rust", "fn a() {\n").is_empty());
        highlighter.arrival().await;
        let grown = "fn a() {\n// why\n}";
        assert_eq!(*highlighter.lines("rust", grown), [vec![(0..2, Token::Keyword), (3..4, Token::Function)]]);
        highlighter.arrival().await;
        assert_eq!(highlighter.lines("rust", grown)[1][0].1, Token::Comment);
    }
}
