//! The terminal itself: its modes, its input and its screen. However the app ends, the modes are put back.

pub(crate) mod clipboard;
mod decode;
mod notify;
mod paint;
pub(crate) mod programs;
mod reader;
mod signals;

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::{Mutex, Once};
use std::time::Duration;

use agent_core::lock;
use base64::Engine;
use rustix::termios::{self, OptionalActions, QueueSelector, Termios};

pub(crate) use decode::{Decoder, Input, Mouse, gather_pastes};
pub(crate) use paint::paint;
use reader::Reader;
pub(crate) use signals::{Signal, Signals, stop_until_continued};

use crate::draw::Canvas;

/// The alternate screen, no wrapping, paste markers, focus reports, the title saved, and both ways of asking for
/// keys such as Shift+Enter. A terminal ignores those that it does not know.
const ENTER: &str = "\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[22;0t\x1b[>4;1m\x1b[>5u";
const LEAVE: &str = "\x1b[<u\x1b[>4m\x1b[23;0t\x1b[?1004l\x1b[?2004l\x1b[?7h\x1b[0m\x1b[?1049l\x1b[?25h";
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l";
const ASK_BACKGROUND: &str = "\x1b]11;?\x1b\\";
const ASK_ATTRIBUTES: &str = "\x1b[c";

/// While the app has the screen, the last panic's message waits here. The session survives a tool's panic, so a
/// panic alone is no reason to give the screen up.
static HELD_PANIC: Mutex<Option<String>> = Mutex::new(None);

pub(crate) struct Terminal {
    output: File,
    reader: Reader,
    /// The settings to put back, while the app has the terminal.
    cooked: Option<Termios>,
    shown: Option<Canvas>,
    title: String,
    mouse: bool,
}

impl Terminal {
    pub(crate) fn open() -> io::Result<Self> {
        if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
            return Err(io::Error::other("The app needs a terminal. To run without one, use -p \"GOAL\"."));
        }
        Self::on(io::stdin().as_fd().try_clone_to_owned()?.into(), io::stdout().as_fd().try_clone_to_owned()?.into())
    }

    fn on(input: File, output: File) -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let usual = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| match &mut *lock(&HELD_PANIC) {
                Some(held) => {
                    *held = panic.to_string();
                    tracing::error!("{held}");
                }
                None => usual(panic),
            }));
        });
        let reader = Reader::new(input)?;
        let mut terminal = Self { output, reader, cooked: None, shown: None, title: String::new(), mouse: true };
        terminal.enter()?;
        Ok(terminal)
    }

    /// Takes the terminal, or takes it again after something else had it.
    pub(crate) fn enter(&mut self) -> io::Result<()> {
        let mut raw = termios::tcgetattr(&self.output)?;
        let is_new = self.cooked.is_none();
        self.cooked.get_or_insert_with(|| raw.clone());
        raw.make_raw();
        termios::tcsetattr(&self.output, OptionalActions::Now, &raw)?;
        self.forget_screen();
        if is_new {
            *lock(&HELD_PANIC) = Some(String::new());
            // Nothing waits for the answers; they arrive as input.
            self.write(&[ENTER, if self.mouse { MOUSE_ON } else { "" }, ASK_BACKGROUND, ASK_ATTRIBUTES].concat())?;
        }
        Ok(())
    }

    /// Gives the terminal back as it was found.
    pub(crate) fn leave(&mut self) {
        let Some(cooked) = self.cooked.take() else { return };
        let _ = self.write(&[MOUSE_OFF, LEAVE].concat());
        // Reports of keys and the mouse may be on their way, and would be typed into the shell.
        if self.reader.answers && self.write(ASK_ATTRIBUTES).is_ok() {
            self.reader.discard_until_answer(Duration::from_secs(1));
        } else {
            self.reader.discard_until_answer(Duration::from_millis(30));
        }
        let _ = termios::tcflush(&self.output, QueueSelector::IFlush);
        let _ = termios::tcsetattr(&self.output, OptionalActions::Now, &cooked);
        let panic = lock(&HELD_PANIC).take();
        if let Some(message) = panic.filter(|_| std::thread::panicking()) {
            let _ = writeln!(self.output, "cxagent {message}");
        }
    }

    /// Safe to use in `select!`. An error means that the terminal is gone.
    pub(crate) async fn input(&mut self) -> io::Result<Vec<Input>> {
        self.reader.next().await
    }

    /// An empty frame of the terminal's size.
    pub(crate) fn canvas(&self) -> Canvas {
        match termios::tcgetwinsize(&self.output) {
            Ok(size) if size.ws_col > 0 && size.ws_row > 0 => Canvas::new(size.ws_col.min(1000), size.ws_row.min(500)),
            _ => Canvas::new(80, 24),
        }
    }

    pub(crate) fn show(&mut self, canvas: Canvas) -> io::Result<()> {
        let bytes = paint(self.shown.as_ref(), &canvas);
        self.shown = Some(canvas);
        self.write(&bytes)
    }

    /// The next frame is drawn whole.
    pub(crate) fn forget_screen(&mut self) {
        self.shown = None;
        self.title.clear();
    }

    pub(crate) fn set_title(&mut self, title: String) -> io::Result<()> {
        if title != self.title {
            self.write(&format!("\x1b]2;{}\x1b\\", title.replace(char::is_control, " ")))?;
            self.title = title;
        }
        Ok(())
    }

    pub(crate) fn capture_mouse(&mut self, captured: bool) -> io::Result<()> {
        self.mouse = captured;
        self.write(if captured { MOUSE_ON } else { MOUSE_OFF })
    }

    /// Asks the terminal to set the clipboard, which also works over SSH.
    pub(crate) fn copy(&mut self, text: &str) -> io::Result<()> {
        self.write(&format!("\x1b]52;c;{}\x1b\\", base64::engine::general_purpose::STANDARD.encode(text)))
    }

    /// Rings the bell, and tells whether the terminal also shows the text.
    pub(crate) fn notify(&mut self, title: &str, text: &str) -> io::Result<bool> {
        let sequence = notify::sequence(|name| std::env::var(name).unwrap_or_default(), title, text);
        self.write(&format!("{}\x07", sequence.as_deref().unwrap_or_default())).map(|()| sequence.is_some())
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        use rustix::event::{PollFd, PollFlags, poll};
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            match self.output.write(rest) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(written) => rest = &rest[written..],
                // Another program may have left the terminal non-blocking.
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                    let _ = poll(&mut [PollFd::new(&self.output, PollFlags::OUT)], None);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.leave();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::unix::fs::OpenOptionsExt;

    use super::*;

    #[tokio::test]
    async fn a_panic_that_ends_the_app_restores_the_terminal_and_one_that_is_caught_does_not() {
        let pty = portable_pty::native_pty_system().openpty(portable_pty::PtySize::default()).unwrap();
        let path = pty.master.tty_name().unwrap();
        let tty = || File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(&path).unwrap();
        let is_raw = || !termios::tcgetattr(tty()).unwrap().local_modes.contains(termios::LocalModes::ICANON);

        let terminal = Terminal::on(tty(), tty()).unwrap();
        assert!(std::panic::catch_unwind(|| panic!("in a tool")).is_err());
        let stayed_raw = is_raw();
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(move || {
            let _held = terminal;
            panic!("in the app");
        }));
        assert!(stayed_raw && !is_raw());

        let (mut output, mut reader) = (Vec::new(), pty.master.try_clone_reader().unwrap());
        drop(pty.slave);
        let _ = reader.read_to_end(&mut output);
        let output = String::from_utf8(output).unwrap();
        assert!(output.split_once(LEAVE).unwrap().1.contains("in the app") && !output.contains("in a tool"));
    }
}
