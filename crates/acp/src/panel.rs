//! From changes of the transcript to what the editor's panel shows. A replay and a live turn take the same path.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, Plan, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionInfoUpdate, SessionUpdate,
    ToolCallUpdate,
};
use agent_core::text::{clip, headline};
use agent_core::{Event, Input, Level, Notice, Outcome, Todo, TodoStatus, TurnReport};
use cxagent_client::words::{self, Retry, dotted};
use cxagent_client::{Change, ChangeKind, Item, Transcript, verdict};

use super::calls::Calls;
use super::editor::Editor;
use super::input::blocks_of;
use super::markdown::{self, fenced, paragraphs, plain};

const MOST_TESTS_NAMED: usize = 20;

pub(super) struct Panel {
    pub(super) folder: PathBuf,
    /// Only what is in progress stays in it.
    items: Transcript,
    calls: Calls,
    pub(super) writer: Writer,
}

/// Sends updates, and keeps the messages of one voice apart.
pub(super) struct Writer {
    editor: Editor,
    /// The editor has these events already, or does not want them.
    pub(super) is_muted: bool,
    /// The editor shows what its user has just sent.
    knows_input: bool,
    /// Nothing has been shown since the prompt.
    is_silent: bool,
    has_title: bool,
    /// Who spoke last, if nothing has been shown since. An editor joins the chunks of one voice.
    last: Option<Voice>,
    is_mid_message: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Voice {
    User,
    Agent,
    Thought,
}

impl Panel {
    pub(super) fn new(editor: Editor) -> Self {
        let writer = Writer {
            editor,
            is_muted: false,
            knows_input: false,
            is_silent: false,
            has_title: false,
            last: None,
            is_mid_message: false,
        };
        Self { folder: PathBuf::new(), items: Transcript::default(), calls: Calls::default(), writer }
    }

    pub(super) fn show(&mut self, event: Event) {
        match &event {
            Event::Opened(info) => {
                self.folder.clone_from(&info.folder);
                self.calls.start_anew();
            }
            Event::Returned(text) => {
                self.writer.say(&paragraphs(["This was not sent:".into(), fenced("", &clip(text, 4000))]));
            }
            Event::Activity(activity) if let Some(retry) = Retry::of(activity, agent_core::now()) => {
                self.writer.remark(&retry.sentence());
            }
            Event::OpenFile { path, line } if let Ok(mut url) = url::Url::from_file_path(self.folder.join(path)) => {
                url.set_fragment(line.map(|line| format!("L{line}")).as_deref());
                self.writer
                    .say(&format!("Open [{}](<{url}>).", plain(&path.display().to_string()).replace(']', "\\]")));
            }
            _ => {}
        }
        for change in self.items.apply(event) {
            self.show_change(&change);
            self.items.forget(change.at);
        }
    }

    pub(super) fn has_live_output(&self) -> bool {
        self.calls.has_news()
    }

    pub(super) fn show_live_output(&mut self) {
        self.calls.take_news(&self.items).into_iter().for_each(|update| self.writer.send(update));
    }

    /// The open call with this id, of the worker with that id or else of the main agent.
    pub(super) fn open_call(&self, worker: Option<&str>, id: &str) -> Option<ToolCallUpdate> {
        self.calls.describe(self.items.open_call(worker, id)?, &self.items, &self.folder)
    }

    fn show_change(&mut self, change: &Change) {
        let writer = &mut self.writer;
        let ended = self.items.worker_at(change.at).filter(|_| change.kind == ChangeKind::WorkerEnded);
        if let Some(end) = ended.filter(|worker| worker.info.show_output).and_then(|worker| worker.end.as_ref()) {
            writer.say(&end.reply);
        }
        if let Some(update) = self.calls.follow(change, &self.items, &self.folder) {
            if matches!(update, SessionUpdate::ToolCall(_)) {
                writer.last = None;
                writer.is_silent = false;
            }
            return writer.send(update);
        }
        match (self.items.owner(change.at), self.items.item(change.at), &change.kind) {
            (Some(worker), Item::Notice(notice), _) => writer.show_notice(&format!("{}: ", worker.info.kind), notice),
            (Some(worker), Item::Reply(text), ChangeKind::Grew(from)) => {
                self.calls.add_worker_text(worker.row, &text[*from..], &self.items);
            }
            (Some(worker), Item::Reply(text), ChangeKind::Added) if !text.is_empty() => {
                self.calls.add_worker_text(worker.row, text, &self.items);
            }
            (Some(_), ..) => {}
            (None, Item::Reasoning { text, .. }, kind) => writer.show_text(Voice::Thought, text, kind),
            (None, Item::Reply(text), kind) => writer.show_text(Voice::Agent, text, kind),
            (None, Item::User(input), _) => writer.show_input(input, &self.folder),
            (None, Item::Checklist(todos), _) => writer.show_checklist(todos),
            (None, Item::View(view), _) => writer.say(&markdown::view(view)),
            (None, Item::Notice(notice), _) => writer.show_notice("", notice),
            (None, Item::Compacted(done), _) => writer.remark(&words::compaction(done)),
            (None, Item::TurnEnd(report), _) => writer.show_verdict(report),
            (None, ..) => {}
        }
    }
}

impl Writer {
    /// Shows Markdown from the program as a message of its own.
    pub(super) fn say(&mut self, markdown: &str) {
        self.is_mid_message = false;
        self.stream(Voice::Agent, markdown);
        self.is_mid_message = false;
    }

    pub(super) fn remark(&mut self, text: &str) {
        self.say(&plain(text));
    }

    /// The editor has shown a prompt of its user's.
    pub(super) fn begin_prompt(&mut self) {
        (self.last, self.knows_input, self.is_silent) = (None, true, true);
    }

    /// A command such as `/model NAME` says nothing, which in a panel would look like a failure.
    pub(super) fn end_prompt(&mut self, went_well: bool) {
        if self.is_silent && went_well {
            self.say("Done.");
        }
        self.knows_input = false;
    }

    pub(super) fn show_checklist(&self, todos: &[Todo]) {
        let entry = |todo: &Todo| {
            let status = match todo.status {
                TodoStatus::InProgress => PlanEntryStatus::InProgress,
                TodoStatus::Completed => PlanEntryStatus::Completed,
                _ => PlanEntryStatus::Pending,
            };
            PlanEntry::new(&todo.text, PlanEntryPriority::Medium, status)
        };
        self.send(SessionUpdate::Plan(Plan::new(todos.iter().map(entry).collect())));
    }

    fn show_input(&mut self, input: &Input, folder: &Path) {
        if !self.knows_input {
            self.is_mid_message = false;
            self.stream(Voice::User, &input.text);
            self.is_mid_message = false;
            for block in input.attachments.iter().flat_map(|attachment| blocks_of(attachment, folder)) {
                self.send(SessionUpdate::UserMessageChunk(ContentChunk::new(block)));
            }
        }
        if !input.text.trim().is_empty() && !std::mem::replace(&mut self.has_title, true) {
            self.send(SessionUpdate::SessionInfoUpdate(SessionInfoUpdate::new().title(headline(&input.text, 80))));
        }
    }

    fn show_notice(&mut self, worker: &str, notice: &Notice) {
        let level = match notice.level {
            Level::Info => "",
            Level::Error => "**Error:** ",
            _ => "**Warning:** ",
        };
        self.say(&format!("{level}{}", plain(&format!("{worker}{}", notice.text))));
    }

    fn show_verdict(&mut self, report: &TurnReport) {
        if let Some(ending) = verdict::ending(report).filter(|_| report.outcome != Outcome::Stopped) {
            self.remark(&ending.text);
        }
        self.remark(&dotted(verdict::summary(report)));
        let details = verdict::details(report, MOST_TESTS_NAMED);
        self.say(&details.iter().map(|line| format!("- {}", plain(&line.text))).collect::<Vec<_>>().join("\n"));
    }

    fn show_text(&mut self, voice: Voice, text: &str, change: &ChangeKind) {
        match change {
            ChangeKind::Added if !text.is_empty() => {
                self.is_mid_message = false;
                self.stream(voice, text);
            }
            ChangeKind::Grew(from) => self.stream(voice, &text[*from..]),
            ChangeKind::Completed(streamed) => self.complete(voice, streamed, text),
            // The protocol cannot take text back.
            ChangeKind::Discarded(streamed) if voice == Voice::Agent && !streamed.trim().is_empty() => {
                self.remark("The reply above broke off, and is not part of the conversation.");
            }
            _ => {}
        }
    }

    /// Sends what the stream has left out of `whole`.
    fn complete(&mut self, voice: Voice, streamed: &str, whole: &str) {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        match whole.strip_prefix(streamed) {
            Some(rest) => self.stream(voice, rest),
            None if squeezed(streamed).contains(&squeezed(whole)) => {}
            None => {
                self.is_mid_message = false;
                self.stream(voice, whole);
            }
        }
    }

    fn stream(&mut self, voice: Voice, text: &str) {
        if text.is_empty() {
            return;
        }
        let gap = if self.last == Some(voice) && !self.is_mid_message { "\n\n" } else { "" };
        (self.last, self.is_mid_message, self.is_silent) = (Some(voice), true, false);
        let chunk = ContentChunk::new(ContentBlock::from(format!("{gap}{text}")));
        self.send(match voice {
            Voice::User => SessionUpdate::UserMessageChunk(chunk),
            Voice::Agent => SessionUpdate::AgentMessageChunk(chunk),
            Voice::Thought => SessionUpdate::AgentThoughtChunk(chunk),
        });
    }

    fn send(&self, update: SessionUpdate) {
        if !self.is_muted {
            self.editor.update(update);
        }
    }
}
