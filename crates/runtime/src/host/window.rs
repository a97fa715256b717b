//! A window's end of the socket. It gives the front end one [`Connection`], whichever host is behind it.

use agent_core::{
    Command, Connection, Destination, Endpoint, Event, Idle, Level, Mode, Notice, Presence, SessionInfo, SlashEnd,
    Status,
};
use cxagent_sessions::Sessions;

use super::reach::{HostConnection, IfRunning, reach};
use super::wire::{Protections, Wire};
use crate::{Error, Folders, Options, Resume};

const HOST_IS_GONE: &str = "The session's process is gone. Resume the session first.";

/// Attaches to the session that `options` name if a host has it, and otherwise starts a host for it, with
/// `arguments` after its own. Dropping the connection leaves the session to finish what it is doing.
///
/// If the host dies, [`Event::Disconnected`] comes, and [`Command::Reconnect`] starts another.
///
/// # Errors
/// As [`start`](crate::start); also if the host is of another version, or runs without a protection that `options`
/// ask for.
pub async fn open(options: Options, arguments: &[&str]) -> Result<Connection, Error> {
    connect(options, arguments, false).await
}

/// As [`open`], for a front end that shows many sessions. The connection stays with its session, and passes
/// [`Event::GoTo`] on. A session that is running is taken as it is, with its own model and mode.
///
/// # Errors
/// As [`open`].
pub async fn open_pinned(options: Options, arguments: &[&str]) -> Result<Connection, Error> {
    connect(options, arguments, true).await
}

async fn connect(options: Options, arguments: &[&str], is_pinned: bool) -> Result<Connection, Error> {
    #[cfg(feature = "mcp")]
    if !options.mcp_servers.is_empty() {
        return Err(Error::Usage(
            "mcp_servers cannot be sent to a host. Use mcp_configs, or set them in its start.".into(),
        ));
    }
    let arguments: Vec<_> = arguments.iter().map(|word| (*word).to_owned()).collect();
    let if_running = if is_pinned { IfRunning::TakeAsItIs } else { IfRunning::ApplyOptions };
    let host = reach(&options, &arguments, if_running).await?;
    let (connection, endpoint) = Connection::pair();
    let seen = HostState::of(&host);
    let window = Window { options, arguments, endpoint, host: Some(host), left: None, presence: None, seen, is_pinned };
    tokio::spawn(window.relay());
    Ok(connection)
}

struct Window {
    options: Options,
    arguments: Vec<String>,
    endpoint: Endpoint,
    /// `None` after its death.
    host: Option<HostConnection>,
    /// The session before a switch, with its id, until it has let go.
    left: Option<(Wire, String)>,
    presence: Option<Presence>,
    seen: HostState,
    is_pinned: bool,
}

/// What has passed between the front end and its present host.
#[derive(Default)]
struct HostState {
    session: SessionInfo,
    is_caught_up: bool,
    /// What a successor would start with.
    mode: Option<Mode>,
    protections: Protections,
    first_model: Option<(String, Option<String>)>,
    has_changed_model: bool,
    /// Messages that the host has not yet shown to be in its log.
    unconfirmed: Vec<String>,
}

impl HostState {
    fn of(host: &HostConnection) -> Self {
        Self { protections: host.protections.clone(), ..Self::default() }
    }
}

async fn next_of(wire: Option<&mut Wire>) -> Option<Event> {
    match wire {
        Some(wire) => wire.incoming.next().await,
        None => std::future::pending().await,
    }
}

impl Window {
    async fn relay(mut self) {
        loop {
            let (host, left) =
                (self.host.as_mut().map(|host| &mut host.wire), self.left.as_mut().map(|left| &mut left.0));
            tokio::select! {
                biased;
                command = self.endpoint.next() => match command {
                    None => return,
                    Some(Command::Leave | Command::Close) if self.host.is_none() => return self.endpoint.emit(Event::Closed),
                    Some(command) => self.pass_on(command).await,
                },
                event = next_of(host) => match event {
                    None => self.lose_host(),
                    Some(last @ (Event::Closed | Event::Detached)) => {
                        self.return_unconfirmed();
                        return self.endpoint.emit(last);
                    }
                    Some(Event::GoTo(mut destination)) if self.is_pinned => {
                        destination.mode = self.carried(destination.mode);
                        self.endpoint.emit(Event::GoTo(destination));
                    }
                    Some(Event::GoTo(destination)) => self.go_to(*destination).await,
                    Some(event) => {
                        self.observe(&event);
                        self.endpoint.emit(event);
                    }
                },
                event = next_of(left), if self.seen.is_caught_up => self.hear_from_left(event),
            }
        }
    }

    async fn pass_on(&mut self, command: Command) {
        if let Command::Presence(presence) = command {
            self.presence = Some(presence);
        }
        match (&mut self.host, command) {
            (Some(host), command) => {
                if let Command::Send(input) = &command {
                    self.seen.unconfirmed.push(input.text.clone());
                }
                host.wire.outgoing.send(&command).await;
            }
            (None, Command::Reconnect) => self.resume().await,
            (None, Command::Send(input)) => self.endpoint.emit(Event::Returned(input.text)),
            (None, Command::Slash(line)) => {
                self.endpoint.emit(Event::SlashDone { line, error: Some(HOST_IS_GONE.into()) });
            }
            (None, Command::RunSlash(request)) => {
                let mut end = SlashEnd::default();
                end.id = request.id;
                end.error = Some(HOST_IS_GONE.into());
                self.endpoint.emit(Event::SlashEnded(end));
            }
            (None, Command::AwaitIdle(request)) => {
                let mut idle = Idle::default();
                idle.id = request.id;
                self.endpoint.emit(Event::Idle(idle));
            }
            (None, _) => {}
        }
    }

    fn observe(&mut self, event: &Event) {
        match event {
            Event::Opened(session) => {
                self.options.granted_in.get_or_insert_with(|| session.folder.clone());
                self.seen.session = session.clone();
            }
            Event::Returned(text) => self.seen.unconfirmed.retain(|sent| sent != text),
            Event::CaughtUp => self.seen.is_caught_up = true,
            // The host masks keys in what it queues, so the texts cannot be compared.
            Event::Queue(waiting) if !waiting.is_empty() && !self.seen.unconfirmed.is_empty() => {
                self.seen.unconfirmed.remove(0);
            }
            Event::Status(status) => {
                let Status { model, mode, .. } = &**status;
                let model = (model.name.clone(), model.thinking.clone());
                self.seen.has_changed_model = *self.seen.first_model.get_or_insert_with(|| model.clone()) != model;
                self.seen.mode = self.carried(Some(*mode));
            }
            _ => {}
        }
    }

    /// Another window may have paired the bypass mode with a sandbox or deny rules, which this one does not know of.
    fn carried(&self, mode: Option<Mode>) -> Option<Mode> {
        let is_own = self.host.as_ref().is_some_and(|host| host.is_own);
        mode.filter(|mode| is_own || *mode != Mode::Bypass).or(self.options.mode)
    }

    fn lose_host(&mut self) {
        self.host = None;
        self.return_unconfirmed();
        self.endpoint.emit(Event::Disconnected);
    }

    fn return_unconfirmed(&mut self) {
        if !self.seen.unconfirmed.is_empty() {
            self.endpoint.emit(Event::Returned(std::mem::take(&mut self.seen.unconfirmed).join("\n\n")));
        }
    }

    async fn resume(&mut self) {
        let mut options = self.seen.protections.added_to(self.options.clone());
        options.mode = self.seen.mode.or(options.mode);
        let SessionInfo { id, folder, .. } = self.seen.session.clone();
        if !id.is_empty() {
            // A session has no log until its first message.
            let folders = Folders::locate(options.config_dir.as_deref());
            let saved = folders.ok().and_then(|folders| Sessions::new(folders.data).resolve(&id).ok());
            (options.resume, options.folder) = (saved.map_or(Resume::New, Resume::Id), folder);
        }
        if self.seen.has_changed_model {
            (options.model, options.thinking, options.local) = (None, None, false);
        }
        if !self.move_to(options).await {
            self.endpoint.emit(Event::Disconnected);
        }
    }

    async fn go_to(&mut self, destination: Destination) {
        let Destination { session, folder, mode, model, thinking, .. } = destination;
        let (resume, mode) = (session.map_or(Resume::New, Resume::Id), self.carried(mode));
        // A local model's name is enough to find it again.
        self.move_to(Options { resume, folder, mode, model, thinking, local: false, ..self.options.clone() }).await;
    }

    /// If the next session cannot be had, the window stays where it is.
    async fn move_to(&mut self, options: Options) -> bool {
        let mut next = match reach(&options, &self.arguments, IfRunning::TakeAsItIs).await {
            Ok(next) => next,
            Err(error) => {
                self.endpoint.emit(Event::Notice(Notice::new(Level::Error, error.to_string())));
                return false;
            }
        };
        if let Some(presence) = self.presence {
            next.wire.outgoing.send(&Command::Presence(presence)).await;
        }
        (self.options.model, self.options.thinking, self.options.local) =
            (options.model, options.thinking, options.local);
        let id = std::mem::replace(&mut self.seen, HostState::of(&next)).session.id;
        if let Some(mut old) = self.host.replace(next) {
            old.wire.outgoing.send(&Command::Leave).await;
            self.left = Some((old.wire, id));
        }
        true
    }

    fn hear_from_left(&mut self, event: Option<Event>) {
        match (event, &self.left) {
            (Some(returned @ Event::Returned(_)), _) => self.endpoint.emit(returned),
            (Some(Event::Detached), Some((_, id))) => {
                let text = format!("Session {id} is still running. /sessions {id} returns to it.");
                self.endpoint.emit(Event::Notice(Notice::new(Level::Info, text)));
            }
            (Some(_), _) => {}
            (None, _) => self.left = None,
        }
    }
}
