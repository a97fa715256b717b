//! The loop that joins the app to a terminal and a session. When nothing happens it wakes once, to find the user away.

use std::io::{self, Write};
use std::path::Path;
use std::process;
use std::time::Duration;

use agent_core::{Command, Connection, Event, Level, Presence, now};
use cxagent_os::Spawner;
use tokio::time::{Instant, sleep_until};

use crate::app::{App, Request};
use crate::terminal::{Signal, Signals, Terminal, clipboard, programs, stop_until_continued};
use crate::theme::Colours;
use crate::{Exit, Options};

/// The session's events cause a frame at most this often. Keys cause one at once.
const FRAME: Duration = Duration::from_millis(16);
/// A session that outlives the app needs no company while it closes.
const CLOSING_PATIENCE: Duration = Duration::from_secs(30);
/// Time for a relay to pass on the last command before this process stops.
const RELAY_PAUSE: Duration = Duration::from_millis(20);
const HANGUP: u8 = 129;

/// Runs the app on this process's terminal until the user quits, a signal comes or the session ends.
/// It then closes the session, or leaves it if [`Options::can_detach`] is set, and waits for that.
///
/// # Errors
/// If standard input and output are not a terminal.
pub async fn run(connection: Connection, options: Options) -> io::Result<Exit> {
    let signals = Signals::new()?;
    let terminal = Terminal::open()?;
    let spawner = options.spawner.clone();
    let app = App::new(options, Colours::detect(|name| std::env::var(name).unwrap_or_default()), now());
    let mut window =
        Window { app, terminal, signals, connection, spawner, told_presence: None, next_frame: Instant::now() };
    // Whatever fails from here on is the terminal, which has gone away.
    let code = window.serve().await.unwrap_or(HANGUP);
    Ok(window.close(code).await)
}

struct Window {
    app: App,
    terminal: Terminal,
    signals: Signals,
    connection: Connection,
    spawner: Spawner,
    told_presence: Option<Presence>,
    next_frame: Instant,
}

impl Window {
    async fn serve(&mut self) -> io::Result<u8> {
        let mut is_stale = true;
        loop {
            self.app.set_time(now());
            while let Some(event) = self.connection.try_next() {
                self.on_event(event);
            }
            self.tell_presence(self.app.presence());
            while let Some(request) = self.app.next_request() {
                if let Some(code) = self.carry_out(request).await? {
                    return Ok(code);
                }
            }
            if is_stale && self.next_frame <= Instant::now() {
                self.draw()?;
                (self.next_frame, is_stale) = (Instant::now() + FRAME, false);
            }
            let timer = self.app.next_wake().map(|at| Instant::now() + Duration::from_millis(at.saturating_sub(now())));
            let wake = if is_stale { Some(self.next_frame) } else { timer };
            tokio::select! {
                biased;
                signal = self.signals.next() => match signal {
                    Signal::End(code) | Signal::Interrupt(code) => return Ok(code),
                    Signal::Resize => self.terminal.forget_screen(),
                    Signal::Suspend => self.suspend().await?,
                    Signal::Continue => self.terminal.enter()?,
                },
                inputs = self.terminal.input() => {
                    self.app.set_time(now());
                    inputs?.into_iter().for_each(|input| self.app.on_input(input));
                    self.next_frame = Instant::now();
                }
                event = self.connection.next() => match event {
                    Some(event) => {
                        self.app.set_time(now());
                        self.on_event(event);
                    }
                    None => return Ok(1),
                },
                () = self.app.background_change() => {}
                () = sleep_until(wake.unwrap_or(self.next_frame)), if wake.is_some() => {}
            }
            is_stale = true;
        }
    }

    fn on_event(&mut self, event: Event) {
        // The first frame may have come before the session did.
        if matches!(event, Event::CaughtUp) {
            self.next_frame = Instant::now();
        }
        self.app.on_event(event);
    }

    fn tell_presence(&mut self, presence: Presence) {
        if self.told_presence.replace(presence) != Some(presence) {
            self.connection.send(Command::Presence(presence));
        }
    }

    fn notify(&mut self, text: String) -> io::Result<()> {
        let (title, spawner) = (self.app.name(), self.spawner.clone());
        if !self.terminal.notify(&title, &text)? {
            tokio::spawn(async move { spawner.notify_desktop(&title, &text).await });
        }
        Ok(())
    }

    fn draw(&mut self) -> io::Result<()> {
        let mut canvas = self.terminal.canvas();
        self.app.draw(&mut canvas);
        self.terminal.show(canvas)?;
        self.terminal.set_title(self.app.title())
    }

    /// Gives an exit code if the app is to end.
    async fn carry_out(&mut self, request: Request) -> io::Result<Option<u8>> {
        match request {
            Request::Send(command) => self.connection.send(command),
            Request::Copy(text) => {
                self.terminal.copy(&text)?;
                tokio::spawn(programs::copy(text, self.spawner.clone()));
            }
            Request::EditDraft(draft) => return self.edit_draft(&draft).await,
            Request::PasteImage => self.app.attach_image(clipboard::save_image(&self.spawner).await),
            // The app opens files itself.
            Request::OpenFile { .. } => {}
            Request::View(path) => {
                if let Err(why) = programs::view(&path, &self.spawner) {
                    self.app.notice(Level::Warning, format!("{} cannot be shown: {why}.", path.display()));
                }
            }
            Request::HandOver(words) => return self.hand_over(&words).await,
            Request::CaptureMouse(captured) => self.terminal.capture_mouse(captured)?,
            Request::Notify(text) => self.notify(text)?,
            Request::Redraw => self.terminal.forget_screen(),
            Request::Suspend => self.suspend().await?,
            Request::Quit => return Ok(Some(0)),
        }
        Ok(None)
    }

    /// Notifications then go to another window, or to the desktop.
    fn leave_terminal(&mut self) {
        self.app.keep_draft();
        self.tell_presence(Presence::Suspended);
        self.terminal.leave();
    }

    async fn suspend(&mut self) -> io::Result<()> {
        self.leave_terminal();
        tokio::time::sleep(RELAY_PAUSE).await;
        stop_until_continued();
        self.resume()
    }

    async fn edit_draft(&mut self, draft: &str) -> io::Result<Option<u8>> {
        let file = tempfile::Builder::new().prefix("cxagent-").suffix(".md").tempfile();
        let file = match file.and_then(|mut file| file.write_all(draft.as_bytes()).map(|()| file)) {
            Ok(file) => file,
            Err(error) => {
                self.app.notice(Level::Error, format!("Cannot make a file for the editor: {error}. Check $TMPDIR."));
                return Ok(None);
            }
        };
        let ending = self.edit(file.path()).await;
        if let Ok(bytes) = std::fs::read(file.path()) {
            let text = String::from_utf8_lossy(&bytes);
            if text != draft {
                self.app.replace_draft(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']));
            }
        }
        ending
    }

    async fn edit(&mut self, path: &Path) -> io::Result<Option<u8>> {
        let explain = |failure| format!("The editor '{}' failed: {failure}. Check $EDITOR.", programs::editor());
        self.lend(programs::editor_on(path), explain).await
    }

    async fn hand_over(&mut self, words: &[String]) -> io::Result<Option<u8>> {
        let Some((program, arguments)) = words.split_first() else { return Ok(None) };
        let mut command = process::Command::new(program);
        command.args(arguments).current_dir(&self.app.look.folder);
        self.lend(command, |failure| format!("'{}' failed: {failure}.", words.join(" "))).await
    }

    /// Lends the terminal to a program until it ends. The session goes on meanwhile, and its events wait.
    async fn lend(
        &mut self,
        program: process::Command,
        explain: impl FnOnce(String) -> String,
    ) -> io::Result<Option<u8>> {
        self.leave_terminal();
        let spawner = self.spawner.clone();
        let mut running = std::pin::pin!(spawner.run_in_terminal(program));
        let status = loop {
            tokio::select! {
                biased;
                signal = self.signals.next() => match signal {
                    Signal::End(code) => return Ok(Some(code)),
                    Signal::Suspend => stop_until_continued(),
                    Signal::Interrupt(_) | Signal::Resize | Signal::Continue => {}
                },
                status = &mut running => break status,
            }
        };
        self.resume()?;
        match status {
            Ok(status) if status.success() => {}
            Ok(status) => self.app.notice(Level::Error, explain(status.to_string())),
            Err(error) => self.app.notice(Level::Error, explain(error.to_string())),
        }
        Ok(None)
    }

    fn resume(&mut self) -> io::Result<()> {
        self.app.set_time(now());
        self.tell_presence(self.app.presence());
        self.terminal.enter()
    }

    async fn close(mut self, code: u8) -> Exit {
        self.app.end_review();
        self.app.keep_draft();
        self.connection.send(self.app.last_command());
        self.terminal.leave();
        let (deadline, mut is_detached) = (Instant::now() + CLOSING_PATIENCE, false);
        // Queued text comes back as the session closes, and joins the draft. Ctrl+C or a second signal ends the wait.
        loop {
            tokio::select! {
                event = self.connection.next() => match event {
                    None | Some(Event::Closed | Event::Disconnected) => break,
                    Some(Event::Detached) => is_detached = true,
                    Some(event) => self.app.on_event(event),
                },
                () = sleep_until(deadline), if self.app.last_command() == Command::Leave => break,
                signal = self.signals.next() => match signal {
                    Signal::End(HANGUP) | Signal::Resize | Signal::Suspend | Signal::Continue => {}
                    Signal::End(_) | Signal::Interrupt(_) => break,
                },
            }
            self.app.keep_draft();
        }
        Exit { code, session: self.app.session_to_resume(), is_detached, unsaved_text: self.app.unsaved_draft() }
    }
}
