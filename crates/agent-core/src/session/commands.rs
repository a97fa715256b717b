//! Carrying out what front ends send, from the session's opening to its close.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::links::Link;
use super::windows::{CALLER, Caller};
use super::{Journal, Session};
use crate::agent::without_panic;
use crate::text::nearest;
use crate::{
    Command, CompletionKind, Entry, Event, Idle, Input, Presence, SlashCommand, SlashEnd, SlashError, Suggestion, lock,
};

/// How long one extension may hold up the end of a session.
const CLOSING_PATIENCE: Duration = Duration::from_secs(10);

impl Session {
    /// Starts a turn with this input, or queues it for the next step of the running one.
    pub fn send(&self, mut input: Input) {
        if input.text.trim().is_empty() && input.attachments.is_empty() {
            return;
        }
        self.redact_input(&mut input);
        let mut journal = self.journal();
        journal.commit(None, Entry::Queued(input));
        if !std::mem::replace(&mut journal.driving, true) {
            tokio::spawn(self.clone().drive());
        }
        drop(journal);
        self.agent().interrupt_idle_work();
    }

    /// Stops the turn, and returns what is queued to the user.
    pub fn stop(&self) {
        self.journal().return_queue();
        self.agent().stop();
        self.agent().interrupt_idle_work();
        self.journal().announce_idle();
    }

    /// Stops everything, lets the extensions clean up, and ends every connection.
    pub async fn close(&self) {
        if self.0.closing.is_cancelled() {
            return self.0.closed.cancelled().await;
        }
        self.0.closing.cancel();
        self.journal().return_queue();
        let _idle = self.0.busy.lock().await;
        for extension in self.0.extensions.iter().rev() {
            let _ = tokio::time::timeout(CLOSING_PATIENCE, without_panic(extension.closing(self))).await;
        }
        self.0.store.close();
        for link in std::mem::take(&mut self.journal().links) {
            link.outbox.push(Event::Closed);
            link.outbox.end();
        }
        self.0.closed.cancel();
    }

    /// Resolves when the session has closed.
    pub async fn closed(&self) {
        self.0.closed.cancelled().await;
    }

    /// Waits until the extensions have opened, unless a turn is running or waiting for that already.
    pub async fn opened(&self) {
        if !self.is_busy() {
            drop(self.0.busy.lock().await);
        }
    }

    /// Waits until no turn is running or queued.
    pub async fn turns_ended(&self) {
        while self.is_busy() {
            drop(self.0.busy.lock().await);
            tokio::task::yield_now().await;
        }
    }

    pub(super) fn open(&self) {
        let (session, busy) = (self.clone(), self.0.busy.clone().try_lock_owned());
        let opening = async move {
            for extension in &session.0.extensions {
                let _ = without_panic(extension.opened(&session)).await;
            }
            drop(busy);
            if !session.is_busy() {
                session.agent().get_ready().await;
                session.agent().use_idle_time();
            }
        };
        tokio::spawn(self.0.closing.clone().run_until_cancelled_owned(opening));
    }

    pub(super) fn obey(&self, command: Command, sender: &Arc<Link>) {
        match command {
            Command::Send(input) => self.send(input),
            Command::Slash(line) => self.start_slash(None, line, sender),
            Command::RunSlash(request) => self.start_slash(Some(request.id), request.line, sender),
            Command::AwaitIdle(request) => {
                lock(&sender.waits).idle_requests.push(request.id);
                self.journal().announce_idle();
            }
            Command::Terminal(request) => self.pass_on_terminal_request(request, sender),
            Command::TakeBack(_) if self.agent().is_delivering() => {}
            Command::TakeBack(_) => {
                let caller = Caller { link: sender.clone(), give_up: CancellationToken::new() };
                CALLER.sync_scope(caller, || self.journal().return_queue());
                self.journal().announce_idle();
            }
            Command::Stop => {
                std::mem::take(&mut self.journal().slash_cancel).cancel();
                CALLER.sync_scope(Caller { link: sender.clone(), give_up: CancellationToken::new() }, || self.stop());
            }
            Command::Answer { id, answer } => self.answer(id, answer),
            Command::SetMode(mode) => self.set_mode(mode),
            Command::Note(note) => self.agent().note(note),
            Command::DropNote(id) => self.journal().commit(None, Entry::NoteDropped(id)),
            Command::Background => self.agent().send_calls_to_background(),
            Command::Complete { id, kind, text } => {
                let (session, sender) = (self.clone(), sender.outbox.clone());
                tokio::spawn(async move {
                    sender.push(Event::Completions { id, items: session.complete(&kind, &text).await });
                });
            }
            Command::Presence(presence) => {
                *lock(&sender.presence) = Some(presence);
                let mut journal = self.journal();
                journal.presence_changed.notify_waiters();
                if presence != Presence::Suspended {
                    journal.return_kept_text(sender);
                }
            }
            Command::Leave => self.let_go(sender),
            Command::Reconnect => {}
            Command::Close => self.begin_closing(),
        }
    }

    pub(super) fn begin_closing(&self) {
        let session = self.clone();
        tokio::spawn(async move { session.close().await });
    }

    /// Runs turns until the queue is empty. Input can arrive between a turn's last look at the queue and its end.
    async fn drive(self) {
        loop {
            let _busy = self.0.busy.lock().await;
            {
                let mut journal = self.journal();
                if journal.state.main.queue.is_empty() || self.0.closing.is_cancelled() {
                    journal.driving = false;
                    journal.announce_idle();
                    break;
                }
            }
            self.agent().turn(self.closing()).await;
        }
        self.agent().use_idle_time();
    }

    /// Whether no turn and no slash command is running.
    pub(crate) fn is_idle(&self) -> bool {
        let journal = self.journal();
        !journal.driving && journal.slashes == 0
    }

    /// Keeps turns, compactions and rewinds from starting.
    pub(crate) async fn hold_conversation(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.0.busy.lock().await
    }

    fn start_slash(&self, id: Option<u64>, line: String, sender: &Arc<Link>) {
        let session = self.clone();
        let stopped = self.journal().slash_cancel.child_token();
        let caller = Caller { link: sender.clone(), give_up: stopped.clone() };
        let sender = sender.clone();
        self.journal().slashes += 1;
        lock(&sender.waits).slashes += 1;
        tokio::spawn(async move {
            let error = tokio::select! {
                result = CALLER.scope(caller, without_panic(session.run_slash(&line))) => match result {
                    Ok(result) => result.err(),
                    Err(panic) => Some(panic.into()),
                },
                () = stopped.cancelled() => None,
                () = session.0.closing.cancelled() => None,
            };
            session.journal().slashes -= 1;
            let unknown = error.as_ref().is_some_and(|error| error.is::<UnknownCommand>());
            let error = error.map(|error| error.to_string());
            sender.outbox.push(match id {
                Some(id) => Event::SlashEnded(SlashEnd { id, error, unknown }),
                None => Event::SlashDone { line, error },
            });
            lock(&sender.waits).slashes -= 1;
            // The command may have moved its front end to another session.
            sender.session().journal().announce_idle();
            session.agent().use_idle_time();
        });
    }

    /// Runs a slash command, given as its line without the slash, and waits for its end.
    ///
    /// # Errors
    /// If there is no such command, or it fails.
    pub async fn run_slash(&self, line: &str) -> Result<(), SlashError> {
        self.agent().interrupt_idle_work();
        let line = line.trim();
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if self.command(name).is_none_or(|command| command.gives_way()) {
            // An extension may add it while the session opens.
            self.opened().await;
        }
        if self.command(name).is_none() {
            self.await_tools(Some(name)).await;
        }
        let Some(command) = self.command(name) else {
            if let Some((command, first)) = self.aliased_command(name) {
                return command.run(self, format!("{first} {}", arguments.trim()).trim()).await;
            }
            let specs = self.commands();
            let hint = nearest(name, specs.iter().map(|spec| spec.name.as_str()))
                .map_or("/help lists them.".into(), |near| format!("Did you mean /{near}?"));
            return Err(UnknownCommand { name: name.into(), hint }.into());
        };
        command.run(self, arguments.trim()).await
    }

    fn command(&self, name: &str) -> Option<Arc<dyn SlashCommand>> {
        let commands = lock(&self.0.commands);
        let named = commands.iter().filter(|command| command.spec().name.eq_ignore_ascii_case(name));
        named.min_by_key(|command| command.gives_way()).cloned()
    }

    /// The command that another agent's name stands for, and its first arguments.
    fn aliased_command(&self, name: &str) -> Option<(Arc<dyn SlashCommand>, &'static str)> {
        let line = crate::slash_alias(name)?;
        let (name, arguments) = line.split_once(' ').unwrap_or((line, ""));
        Some((self.command(name)?, arguments))
    }

    /// Whether the command with this name [gives way](SlashCommand::gives_way) to one that is added.
    pub fn command_gives_way(&self, name: &str) -> bool {
        self.command(name).is_some_and(|command| command.gives_way())
    }

    async fn complete(&self, kind: &CompletionKind, text: &str) -> Vec<Suggestion> {
        let mut items = Vec::new();
        match kind {
            CompletionKind::Arguments(name) => {
                if let Some(command) = self.command(name).or_else(|| Some(self.aliased_command(name)?.0)) {
                    items = command.complete(self, text).await;
                }
            }
            CompletionKind::Mention => {
                for extension in &self.0.extensions {
                    items.extend(extension.mentions(self, text).await);
                }
            }
        }
        items
    }
}

impl Journal {
    pub(super) fn announce_idle(&self) {
        // A stopped message may still have a task that waits for the session to open.
        let is_idle = !self.driving || (self.state.main.turn.is_none() && self.state.main.queue.is_empty());
        for link in self.links.iter().filter(|_| is_idle) {
            let mut waits = lock(&link.waits);
            if waits.slashes == 0 {
                waits.idle_requests.drain(..).for_each(|id| link.outbox.push(Event::Idle(Idle { id })));
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("There is no command /{name}. {hint}")]
struct UnknownCommand {
    name: String,
    hint: String,
}
