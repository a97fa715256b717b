//! The app against a session that the test plays. Screens are read from the real bytes, by a terminal emulator.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod composer;
mod conversation;
mod forms;
mod jobs;
mod long_sessions;
mod permissions;
mod pickers;
mod screens;
mod scrolling;
mod tabs;
mod verdicts;

use agent_core::{Answer, Command, Event};
use cxagent_tui::{Offscreen, Options};
use serde_json::{Value, json};
use tempfile::TempDir;

const NOW: u64 = 1_800_000_000_000;
const ENTER: &str = "\r";
const ESC: &str = "\x1b";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const ALT_UP: &str = "\x1b[1;3A";
const ALT_LEFT: &str = "\x1b[1;3D";
const PAGE_UP: &str = "\x1b[5~";
const PAGE_DOWN: &str = "\x1b[6~";
const CTRL_O: &str = "\x0f";
const TRUE_COLOUR: &[(&str, &str)] = &[("COLORTERM", "truecolor")];

struct Window {
    app: Offscreen,
    terminal: vt100::Parser,
    /// All the bytes of all frames.
    output: String,
    data: TempDir,
}

fn status() -> Value {
    json!({
        "model": {"name": "local", "model": "qwen3", "window": 32000},
        "mode": "accept-edits", "modes": ["always-ask", "accept-edits", "plan"],
        "context": 9920, "tokens_per_second": 42.2, "turns": 2, "calls": 31,
        "last_request": {"usage": {"input": 9900, "cached": 9650}},
        "ledger": {"agent": {"usage": {"input": 14671}, "cost": 0.021}, "workers": {"usage": {"input": 26751}}},
    })
}

impl Window {
    fn new(columns: u16, rows: u16) -> Self {
        Self::with(columns, rows, TRUE_COLOUR, |_| {})
    }

    fn with(columns: u16, rows: u16, environment: &[(&str, &str)], change: impl FnOnce(&mut Options)) -> Self {
        let data = tempfile::tempdir().unwrap();
        let mut options = Options::new(data.path().into());
        change(&mut options);
        let terminal = vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0);
        let mut window = Self { app: Offscreen::new(options, environment, NOW), terminal, output: String::new(), data };
        let commands = [("model", "[name]"), ("memory", ""), ("run", "COMMAND"), ("settings", ""), ("undo", "")];
        let commands = commands
            .map(|(name, arguments)| json!({"name": name, "arguments": arguments, "summary": format!("About {name}")}));
        window.event(json!({"opened": {"id": "QQEQXA", "folder": "/project", "started_at": NOW - 250_000}}));
        window.event(json!({"commands": commands})).event(json!({"status": status()})).event(json!("caught_up"));
        window
    }

    fn event(&mut self, event: Value) -> &mut Self {
        self.app.event(serde_json::from_value::<Event>(event).unwrap());
        self.draw()
    }

    fn said(&mut self, text: &str) -> &mut Self {
        self.event(json!({"reply": {"text": text}}))
    }

    /// A call from its start to its end. `end` has the fields of a `CallEnd`, and `text`.
    fn call(&mut self, id: &str, label: &str, subject: &str, mut end: Value) -> &mut Self {
        end["result"] = json!({"call_id": id, "text": end["text"].as_str().unwrap_or_default()});
        self.start_call(id, label, subject).event(json!({"call_ended": end}))
    }

    fn start_call(&mut self, id: &str, label: &str, subject: &str) -> &mut Self {
        self.event(
            json!({"call_started": {"id": id, "tool": "run_shell", "kind": "run", "label": label, "subject": subject}}),
        );
        self.event(json!({"call_running": {"id": id, "at": NOW}}))
    }

    /// A question, and time enough for it to take keys.
    fn ask(&mut self, prompt: Value) -> &mut Self {
        self.event(json!({"question": {"id": 1, "prompt": prompt}})).wait(1000)
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.app.input(keys.as_bytes());
        self.draw()
    }

    fn keys(&mut self, keys: &[&str]) -> &mut Self {
        keys.iter().fold(self, |window, keys| window.press(keys))
    }

    fn enter(&mut self, line: &str) -> &mut Self {
        self.press(line).press(ENTER)
    }

    fn mouse(&mut self, button: u8, (x, y): (u16, u16), ending: char) -> &mut Self {
        self.press(&format!("\x1b[<{button};{};{}{ending}", x + 1, y + 1))
    }

    fn click(&mut self, text: &str) -> &mut Self {
        let at = self.find(text);
        self.mouse(0, at, 'M').mouse(0, at, 'm')
    }

    fn wait(&mut self, millis: u64) -> &mut Self {
        self.app.advance(millis);
        self.draw()
    }

    fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        self.terminal.set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.draw()
    }

    fn draw(&mut self) -> &mut Self {
        let (rows, columns) = self.terminal.screen().size();
        let bytes = self.app.frame(columns.get(), rows.get());
        self.terminal.process(bytes.as_bytes());
        self.output += &bytes;
        self
    }

    fn text(&self) -> String {
        let screen = self.terminal.screen();
        screen.rows(0, screen.size().1.get()).map(|row| row.trim_end().to_owned() + "\n").collect()
    }

    #[track_caller]
    fn find(&self, text: &str) -> (u16, u16) {
        let place = |(y, row): (usize, &str)| Some((row[..row.find(text)?].chars().count() as u16, y as u16));
        let found = self.text().lines().enumerate().find_map(place);
        assert!(found.is_some(), "no {text:?} in\n{}", self.text());
        found.unwrap()
    }

    #[track_caller]
    fn cell(&self, text: &str) -> vt100::Cell {
        let (x, y) = self.find(text);
        self.terminal.screen().cell(y, x).unwrap().clone()
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        self.find(text);
        self
    }

    #[track_caller]
    fn hides(&mut self, text: &str) -> &mut Self {
        assert!(!self.text().contains(text), "{text:?} in\n{}", self.text());
        self
    }

    /// The commands sent since the last look, other than requests for completions.
    fn sent(&mut self) -> Vec<Command> {
        self.app.commands.drain(..).filter(|command| !matches!(command, Command::Complete { .. })).collect()
    }

    #[track_caller]
    fn answer(&mut self) -> Answer {
        match self.sent().as_slice() {
            [Command::Answer { answer, .. }] => answer.clone(),
            other => panic!("not one answer: {other:?}\n{}", self.text()),
        }
    }

    /// All that is in the data folder's files.
    fn on_disk(&self) -> String {
        let list = |folder: std::path::PathBuf| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        list(self.data.path().join("input")).flat_map(list).map(|file| std::fs::read_to_string(file).unwrap()).collect()
    }
}

fn slash(line: &str) -> Command {
    Command::Slash(line.into())
}

fn numbered_lines(word: &str, count: usize) -> String {
    (1..=count).map(|number| format!("{word} {number}.\n")).collect()
}
