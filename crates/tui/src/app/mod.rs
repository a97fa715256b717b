//! The state of the app. Events and input change it, and it leaves [`Request`]s for whatever it cannot do itself.

mod commands;
mod events;
mod help;
mod input;
mod panel;
mod quitting;
mod screen;
mod status;
mod tabs;
mod tray;
mod workers;

use std::collections::VecDeque;
use std::path::PathBuf;

use agent_core::text::{count, printable};
use agent_core::{Command, Level, Notice, Presence};
use cxagent_client::SessionState;
use ratatui::layout::Rect;

pub use self::commands::command_names;
use crate::Options;
use crate::composer::{Composer, dropped};
use crate::drafts::DraftStore;
use crate::draw::{Highlighter, Look, TICK_MILLIS};
use crate::keys::{Action, Keymap};
use crate::layers::{Guard, Owner, ReviewNotes, Stack};
use crate::terminal::programs::is_for_a_viewer;
use crate::theme::{self, Colours, Theme};
use crate::transcript::Transcript;

/// A draft is on disk at most this long after a key.
const DRAFT_DELAY_MILLIS: u64 = 150;
/// After this long without a key the user is taken to be away, also where the terminal does not report its focus.
const AWAY_MILLIS: u64 = 60_000;
const FLASH_MILLIS: u64 = 2500;

#[derive(Debug, PartialEq)]
pub(crate) enum Request {
    Send(Command),
    Copy(String),
    EditDraft(String),
    /// Reads an image from the desktop's clipboard.
    PasteImage,
    OpenFile {
        path: PathBuf,
        line: Option<u64>,
    },
    /// Has the desktop show a file that is no text.
    View(PathBuf),
    /// Lends the terminal to this program, with its arguments.
    HandOver(Vec<String>),
    CaptureMouse(bool),
    Notify(String),
    Redraw,
    Suspend,
    Quit,
}

/// A slash command that the session has not finished.
struct Running {
    name: String,
    /// As it was sent.
    line: String,
    /// The line as the user typed it, if they did.
    typed: Option<String>,
    since: u64,
    /// The user is waiting for its questions.
    is_awaited: bool,
}

/// A few words in the status bar, for a moment.
struct Flash {
    text: String,
    until: u64,
    /// It asks for this action again, and any other ends it.
    awaits: Option<Action>,
}

pub(crate) struct App {
    pub(crate) look: Look,
    options: Options,
    colours: Colours,
    theme: &'static str,
    session: SessionState,
    /// The user has asked to stop the running turn.
    is_stopping: bool,
    transcript: Transcript,
    composer: Composer,
    layers: Stack,
    tabs: tabs::Tabs,
    guard: Guard,
    review: ReviewNotes,
    /// The files that this session's turns have changed, the latest first.
    changed_files: Vec<PathBuf>,
    requests: VecDeque<Request>,
    running: Vec<Running>,
    flash: Option<Flash>,
    drafts: Option<DraftStore>,
    /// The revision of the draft that is on disk, and when the next is due there.
    kept_revision: u64,
    draft_due: Option<u64>,
    has_warned_of_drafts: bool,
    /// `None` shows the panel where there is room.
    panel: Option<bool>,
    has_mouse: bool,
    has_focus: bool,
    last_input: u64,
    work_on_quit: quitting::WorkOnQuit,
    /// The user has agreed to quit although the conversation is not saved.
    quits_unsaved: bool,
    /// The user has agreed to quit although that stops background jobs.
    quits_with_jobs: bool,
    /// What the last frame showed, for keys and clicks that depend on it.
    shows_panel: bool,
    note_buttons: Vec<(Rect, u64)>,
}

impl App {
    pub(crate) fn new(options: Options, colours: Colours, now: u64) -> Self {
        let theme = options.theme.as_deref().and_then(theme::named).unwrap_or("auto");
        let look = Look {
            theme: Theme::new(theme, colours),
            keys: Keymap::new(&options.keys),
            highlighter: Highlighter::default(),
            folder: PathBuf::new(),
            commands: Vec::new(),
            jobs: Vec::new(),
            now,
            is_still: false,
            edition: 0,
        };
        Self {
            look,
            composer: Composer::new(options.vim_keys),
            options,
            colours,
            theme,
            session: SessionState::default(),
            is_stopping: false,
            transcript: Transcript::default(),
            layers: Stack::default(),
            tabs: tabs::Tabs::default(),
            guard: Guard::default(),
            review: ReviewNotes::default(),
            changed_files: Vec::new(),
            requests: VecDeque::new(),
            running: Vec::new(),
            flash: None,
            drafts: None,
            kept_revision: 0,
            draft_due: None,
            has_warned_of_drafts: false,
            panel: None,
            has_mouse: true,
            has_focus: true,
            last_input: now,
            work_on_quit: quitting::WorkOnQuit::default(),
            quits_unsaved: false,
            quits_with_jobs: false,
            shows_panel: false,
            note_buttons: Vec::new(),
        }
    }

    pub(crate) fn set_time(&mut self, now: u64) {
        self.look.now = now;
        self.tabs.editor.set_time(now);
        self.flash.take_if(|flash| flash.until <= now);
        if self.draft_due.is_some_and(|due| due <= now) {
            self.keep_draft();
        }
    }

    /// When the screen or the user's presence will change without any event or key.
    pub(crate) fn next_wake(&self) -> Option<u64> {
        let away = (self.presence() == Presence::Present).then_some(self.last_input + AWAY_MILLIS);
        self.next_change().into_iter().chain(away).min()
    }

    /// When something will be due without any event or key. An idle app has nothing.
    pub(crate) fn next_change(&self) -> Option<u64> {
        let now = self.look.now;
        let moves =
            (self.is_busy() || self.transcript.running_workers().next().is_some()) && !self.session.is_disconnected;
        let tick = (moves && self.layers.questions() == 0).then(|| (now / TICK_MILLIS + 1) * TICK_MILLIS);
        [tick, self.flash.as_ref().map(|flash| flash.until), self.draft_due, self.guard.holds_until(now)]
            .into_iter()
            .flatten()
            .chain(self.tabs.editor.next_change())
            .min()
    }

    pub(crate) fn next_request(&mut self) -> Option<Request> {
        Some(match self.requests.pop_front()? {
            Request::Copy(text) => {
                self.flash(format!("Copied {}", count(text.lines().count() as u64, "line")));
                Request::Copy(printable(&text).into_owned())
            }
            Request::OpenFile { path, .. } if is_for_a_viewer(&path) => Request::View(self.look.folder.join(path)),
            Request::OpenFile { path, line } => {
                if let Err(error) = self.open_file(&self.look.folder.join(path), line) {
                    self.notice(Level::Error, error);
                }
                return self.next_request();
            }
            Request::Quit
                if !self.may_leave_work() || !self.may_stop_jobs() || !self.may_leave_unsaved() || !self.may_quit() =>
            {
                return self.next_request();
            }
            other => other,
        })
    }

    pub(crate) fn presence(&self) -> Presence {
        let is_there = self.has_focus && self.look.now.saturating_sub(self.last_input) < AWAY_MILLIS;
        if is_there { Presence::Present } else { Presence::Away }
    }

    pub(crate) fn name(&self) -> String {
        format!("cxagent · {}", self.look.folder.file_name().unwrap_or_default().to_string_lossy())
    }

    pub(crate) fn title(&self) -> String {
        let mark = match self.session.turn {
            _ if self.layers.questions() > 0 => "? ",
            Some(_) => "● ",
            None => "",
        };
        format!("{mark}{}", self.name())
    }

    pub(crate) fn session_to_resume(&self) -> Option<String> {
        (self.session.has_input || !self.session.queue.is_empty()).then(|| self.session.info.id.clone())
    }

    pub(crate) fn notice(&mut self, level: Level, text: impl Into<String>) {
        self.transcript.add_notice(Notice::new(level, text));
    }

    pub(crate) fn replace_draft(&mut self, text: &str) {
        self.composer.field.set_text(text);
        self.draft_changed();
        self.keep_draft();
    }

    /// `saved` is the file with the clipboard's image, or why there is none.
    pub(crate) fn attach_image(&mut self, saved: Result<PathBuf, String>) {
        let unusable = || "The temporary folder's name cannot be used in a message. Set $TMPDIR to another.".to_owned();
        match saved.and_then(|path| dropped::mention(&path, &self.look.folder).ok_or_else(unusable)) {
            Ok(mention) => self.insert_mentions(&mention),
            Err(problem) => self.notice(Level::Warning, problem),
        }
    }

    fn insert_mentions(&mut self, mentions: &str) {
        let follows_word = self.composer.field.before_caret().ends_with(|c: char| !c.is_whitespace());
        self.composer.field.replace_typed(0, &format!("{}{mentions}", if follows_word { " " } else { "" }));
        self.guard.note_typing(self.look.now);
        self.draft_changed();
    }

    /// Closes a review. Comments that were not sent go to the draft.
    pub(crate) fn end_review(&mut self) {
        self.layers.close_review();
        if let Some(comments) = self.review.take_message() {
            self.composer.field.prepend(&comments);
            self.keep_draft();
        }
    }

    /// Writes the draft to disk, unless it is there.
    pub(crate) fn keep_draft(&mut self) {
        self.draft_due = None;
        let revision = self.composer.field.revision();
        if let Some(drafts) = self.drafts.as_ref().filter(|_| revision != self.kept_revision) {
            let kept = drafts.keep_draft(&self.composer.draft());
            if kept.is_ok() {
                self.kept_revision = revision;
            }
            self.report_draft_error(kept);
        }
    }

    /// The draft, if it is not on disk after [`keep_draft`](Self::keep_draft).
    pub(crate) fn unsaved_draft(&self) -> String {
        if self.composer.field.revision() == self.kept_revision { String::new() } else { self.composer.draft() }
    }

    fn report_draft_error(&mut self, result: std::io::Result<()>) {
        if let Err(error) = result
            && !std::mem::replace(&mut self.has_warned_of_drafts, true)
        {
            let folder = self.options.data_folder.display();
            self.notice(Level::Warning, format!("Drafts and the input history cannot be saved in {folder}: {error}."));
        }
    }

    /// Follows a change of the draft or of its caret.
    fn draft_changed(&mut self) {
        if self.composer.field.revision() != self.kept_revision {
            self.draft_due.get_or_insert(self.look.now + DRAFT_DELAY_MILLIS);
        }
        let all = || commands::all(&self.look.commands);
        let request = self.composer.completion.follow(&self.composer.field, all, commands::arguments);
        self.requests.extend(request.map(Request::Send));
    }

    /// Esc has something to stop.
    fn is_busy(&self) -> bool {
        self.session.turn.is_some() || self.session.activity.is_some() || !self.running.is_empty()
    }

    fn send(&mut self, command: Command) {
        self.requests.push_back(Request::Send(command));
    }

    fn flash(&mut self, text: impl Into<String>) {
        self.flash = Some(Flash { text: text.into(), until: self.look.now + FLASH_MILLIS, awaits: None });
    }

    /// Uses the chosen theme, or the one that its picker is on.
    fn refresh_theme(&mut self) {
        let previewed =
            self.layers.top().filter(|top| top.owner == Owner::Theme).and_then(|top| top.layer.highlighted());
        let theme = Theme::new(previewed.unwrap_or(self.theme), self.colours);
        if theme != self.look.theme {
            self.look.theme = theme;
            self.look.edition += 1;
        }
    }
}

impl Drop for App {
    /// Also on a panic.
    fn drop(&mut self) {
        self.keep_draft();
    }
}
