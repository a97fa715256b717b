//! Writing to the standard streams. What reaches a terminal stays text, and a closed pipe is a normal end.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, mpsc};

use agent_core::text::printable;
use tokio::sync::watch;

/// Writes to standard output, and ends the last line. A pipe gets the text exactly as it is.
///
/// # Errors
/// If it cannot be written, unless the reader has closed the pipe.
pub fn print(text: &str) -> io::Result<()> {
    match write_out(text) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes a line to standard error.
pub fn remark(text: &str) {
    write_err(&format!("{}\n", printable(text)));
}

fn write_out(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { printable(text) } else { text.into() };
    let ending = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let written = write!(stdout, "{text}{ending}").and_then(|()| stdout.flush());
    written.map_err(|error| io::Error::new(error.kind(), format!("The output could not be written: {error}")))
}

fn write_err(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

enum Piece {
    Out(String),
    Err(String),
}

#[derive(Default)]
struct Backlog {
    pieces: usize,
    /// Standard output takes no more.
    error: Option<io::Error>,
}

/// Both streams, written in order by a thread. A reader that stalls then holds up neither the session nor a signal.
#[derive(Clone)]
pub(crate) struct Output {
    pieces: mpsc::Sender<Piece>,
    backlog: Arc<watch::Sender<Backlog>>,
}

impl Output {
    pub(crate) fn start() -> io::Result<Self> {
        let (pieces, waiting) = mpsc::channel();
        let backlog = Arc::new(watch::Sender::new(Backlog::default()));
        let shared = backlog.clone();
        std::thread::Builder::new().name("output".into()).spawn(move || {
            for piece in waiting {
                let mut error = None;
                match piece {
                    Piece::Out(_) if shared.borrow().error.is_some() => {}
                    Piece::Out(text) => error = write_out(&text).err(),
                    Piece::Err(text) => write_err(&text),
                }
                shared.send_modify(|backlog| {
                    backlog.pieces -= 1;
                    backlog.error = backlog.error.take().or(error);
                });
            }
        })?;
        Ok(Self { pieces, backlog })
    }

    pub(crate) fn print(&self, text: String) {
        self.send(Piece::Out(text));
    }

    pub(crate) fn remark(&self, text: &str) {
        self.send(Piece::Err(format!("{}\n", printable(text))));
    }

    /// Writes to standard error as it is, control sequences included.
    pub(crate) fn draw(&self, text: &str) {
        self.send(Piece::Err(text.into()));
    }

    /// Resolves when everything so far has been written.
    pub(crate) async fn written(&self) {
        let _ = self.backlog.subscribe().wait_for(|backlog| backlog.pieces == 0).await;
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.backlog.borrow().error.is_some()
    }

    /// Why standard output took no more, unless its reader closed it.
    pub(crate) fn failure(&self) -> Option<String> {
        let backlog = self.backlog.borrow();
        backlog.error.as_ref().filter(|error| error.kind() != io::ErrorKind::BrokenPipe).map(ToString::to_string)
    }

    fn send(&self, piece: Piece) {
        self.backlog.send_modify(|backlog| backlog.pieces += 1);
        let _ = self.pieces.send(piece);
    }
}
