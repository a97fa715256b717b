//! A job's pseudo-terminal: what it shows, and typing into it.

use std::sync::Mutex;
use std::time::Duration;

use agent_core::{TerminalScreen, TerminalSize, ToolError, lock};
use cxagent_os::{Emulator, Pty};

/// Columns and rows.
pub(super) const SIZE: (u16, u16) = (120, 40);
const LARGEST_SIZE: (u16, u16) = (500, 200);
/// How long a program may leave its input unread.
const TYPING_PATIENCE: Duration = Duration::from_secs(5);
const ANSWERING_PATIENCE: Duration = Duration::from_millis(100);

pub(super) struct Terminal {
    pub(super) pty: Pty,
    state: Mutex<State>,
}

struct State {
    emulator: Emulator,
    /// To the program's queries, such as for the cursor's place.
    answers: String,
    /// The text as it was when the model last had it.
    seen: String,
    line_ends: u64,
    is_taken_over: bool,
}

/// What the model has not had yet.
pub(super) enum Unread {
    Lines(String),
    /// The screen of a full-screen program, and the cursor's row and column from 1.
    Screen(String, (u16, u16)),
    /// More has gone by than the terminal keeps.
    TooMuch,
}

impl Terminal {
    pub(super) fn new(pty: Pty) -> Self {
        let emulator = Emulator::new(SIZE.0, SIZE.1, false);
        let state = State { emulator, answers: String::new(), seen: String::new(), line_ends: 0, is_taken_over: false };
        Self { pty, state: Mutex::new(state) }
    }

    pub(super) fn show(&self, output: &[u8]) {
        let mut state = lock(&self.state);
        let answers = state.emulator.feed(output);
        state.answers += &answers;
        state.line_ends += memchr::memchr_iter(b'\n', output).count() as u64;
    }

    /// Without these, some programs wait for seconds or for ever.
    pub(super) async fn answer_queries(&self) {
        let answers = std::mem::take(&mut lock(&self.state).answers);
        let _ = self.write(answers.as_bytes(), ANSWERING_PATIENCE).await;
    }

    /// Types `text` as it is.
    pub(super) async fn type_text(&self, text: &str) -> Result<(), ToolError> {
        self.write(text.as_bytes(), TYPING_PATIENCE).await.map_err(|taken| {
            format!("The program is not reading its input. It took {taken} of {} bytes.", text.len()).into()
        })
    }

    /// The error is how many bytes were taken.
    async fn write(&self, bytes: &[u8], patience: Duration) -> Result<(), usize> {
        let mut taken = 0;
        while taken < bytes.len() {
            match tokio::time::timeout(patience, self.pty.write(&bytes[taken..])).await {
                Ok(Ok(length @ 1..)) => taken += length,
                _ => return Err(taken),
            }
        }
        Ok(())
    }

    /// `text` as a keyboard would send it to this program.
    pub(super) fn as_keys(&self, text: &str) -> String {
        let mut keys = text.replace("\r\n", "\r").replace('\n', "\r");
        if lock(&self.state).emulator.screen().application_cursor() {
            for letter in ['A', 'B', 'C', 'D', 'H', 'F'] {
                keys = keys.replace(&format!("\x1b[{letter}"), &format!("\x1bO{letter}"));
            }
        }
        keys
    }

    pub(super) fn is_full_screen(&self) -> bool {
        lock(&self.state).emulator.screen().alternate_screen()
    }

    pub(super) fn line_ends(&self) -> u64 {
        lock(&self.state).line_ends
    }

    /// Whether the program seems to wait for input, having printed at least this many line ends.
    pub(super) fn shows_prompt(&self, line_ends: u64) -> bool {
        let state = lock(&self.state);
        let screen = state.emulator.screen();
        screen.alternate_screen() || state.line_ends >= line_ends && screen.cursor_position().1 > 0
    }

    pub(super) fn take_unread(&self) -> Unread {
        let mut state = lock(&self.state);
        let screen = state.emulator.screen();
        if screen.alternate_screen() {
            let (row, column) = screen.cursor_position();
            return Unread::Screen(rows_of(&state.emulator), (row + 1, column + 1));
        }
        // The text can then be the same as before, although more has come.
        if state.emulator.has_dropped_rows() {
            return Unread::TooMuch;
        }
        let text = state.emulator.text();
        let seen = std::mem::replace(&mut state.seen, text.clone());
        let same = seen.bytes().zip(text.bytes()).take_while(|(old, new)| old == new).count();
        if same == text.len() {
            return Unread::Lines(String::new());
        }
        // From the start of the first line that differs, which is mostly the prompt with what was typed.
        let is_line_complete = same == seen.len() && text.as_bytes()[same] == b'\n';
        let line_start = memchr::memrchr(b'\n', &text.as_bytes()[..same + usize::from(is_line_complete)]);
        Unread::Lines(text[line_start.map_or(0, |at| at + 1)..].to_owned() + "\n")
    }

    /// All that it shows and has kept.
    pub(super) fn text(&self) -> String {
        let mut state = lock(&self.state);
        if state.emulator.screen().alternate_screen() { rows_of(&state.emulator) } else { state.emulator.text() }
    }

    /// For a front end to draw.
    pub(super) fn screen(&self) -> TerminalScreen {
        let state = lock(&self.state);
        let (columns, rows) = state.emulator.size();
        let mut screen = TerminalScreen::default();
        screen.size = TerminalSize::new(columns, rows);
        screen.contents = state.emulator.screen().state_formatted();
        screen.taken_over = state.is_taken_over;
        screen
    }

    pub(super) fn resize(&self, columns: u16, rows: u16) {
        let mut state = lock(&self.state);
        if state.emulator.resize(columns.min(LARGEST_SIZE.0), rows.min(LARGEST_SIZE.1)) {
            let (columns, rows) = state.emulator.size();
            // It fails only once the program is gone.
            let _ = self.pty.resize(columns, rows);
        }
    }

    pub(super) fn is_taken_over(&self) -> bool {
        lock(&self.state).is_taken_over
    }

    /// Whether that changed anything.
    pub(super) fn set_taken_over(&self, is_taken_over: bool) -> bool {
        std::mem::replace(&mut lock(&self.state).is_taken_over, is_taken_over) != is_taken_over
    }
}

fn rows_of(emulator: &Emulator) -> String {
    let rows: Vec<_> = emulator.screen().rows(0, emulator.size().0).map(|row| row.trim_end().to_owned()).collect();
    rows.join("\n").trim_end().to_owned() + "\n"
}
