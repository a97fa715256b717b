//! The front end that runs one goal of cxagent with no window, as `cxagent -p` does. Standard output carries only
//! the answer, and standard error the rest.

mod dispatch;
mod failure;
mod goal;
mod local;
mod output;
mod progress;
mod result;
mod signals;
mod stream;

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use agent_core::{Command, Connection, Session};
use cxagent_client::input::SlashLine;
use cxagent_client::{SessionState, Transcript};
use cxagent_runtime::{Folders, StopLock};
use cxagent_sessions::Sessions;

use self::dispatch::Dispatch;
pub use self::failure::{AT_LIMIT, CHECK_FAILED, FAILED, Failure, USAGE};
use self::output::Output;
pub use self::output::{print, remark};
use self::progress::Progress;
use self::result::RunResult;
use self::signals::Signals;
use self::stream::Stream;

/// After a signal, how long the last lines wait for a reader that has stalled.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// What to run, and what to print of it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The session to run it in.
    pub session: cxagent_runtime::Options,
    /// What to do. Piped input goes under it, or is the goal.
    pub goal: Option<String>,
    /// What standard output gets.
    pub format: Format,
    /// With [`Format::StreamJson`], also print the pieces of each reply as they arrive.
    pub partial_messages: bool,
    /// Show each step on standard error, even if that is no terminal.
    pub verbose: bool,
}

impl Options {
    /// Reads the goal from standard input, and prints the answer as text.
    pub fn new(session: cxagent_runtime::Options) -> Self {
        Self { session, goal: None, format: Format::Text, partial_messages: false, verbose: false }
    }
}

/// What standard output gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The answer.
    Text,
    /// One JSON object at the end.
    Json,
    /// A line of JSON for each message, and then that object.
    StreamJson,
}

/// Runs the goal on this process's standard streams, and gives the exit code. Whatever fails is reported there too.
pub async fn run(options: Options) -> u8 {
    let began = Instant::now();
    let (session, connection, goal) = match start(&options).await {
        Ok(started) => started,
        Err(failure) => return refuse(options.format, failure),
    };
    match Run::new(&options, began) {
        Ok(run) => run.finish(&session, connection, goal).await,
        Err(failure) => refuse(options.format, failure),
    }
}

/// Reports a run that cannot begin, in this format, and gives the exit code.
pub fn refuse(format: Format, failure: Failure) -> u8 {
    let mut result = RunResult::new(Instant::now(), false);
    result.fail(failure.clone());
    let code = failure.report();
    if format == Format::Text {
        return code;
    }
    let json = result.json(&SessionState::default(), &Transcript::default());
    print(&json.to_string()).map_or_else(|error| Failure::from(error).report(), |()| code)
}

async fn start(options: &Options) -> Result<(Session, Connection, String), Failure> {
    let goal = goal::read(options.goal.clone())?;
    let (session, connection) = cxagent_runtime::start(options.session.clone()).await?;
    Ok((session, connection, goal))
}

struct Run<'a> {
    options: &'a Options,
    folders: Folders,
    output: Output,
    signals: Signals,
    state: SessionState,
    /// Of this run alone, without the history.
    transcript: Transcript,
    result: RunResult,
}

impl<'a> Run<'a> {
    fn new(options: &'a Options, began: Instant) -> Result<Self, Failure> {
        Ok(Self {
            options,
            folders: Folders::locate(options.session.config_dir.as_deref())?,
            output: Output::start()?,
            signals: Signals::catch()?,
            state: SessionState::default(),
            transcript: Transcript::default(),
            result: RunResult::new(began, options.session.require_proof),
        })
    }

    async fn finish(mut self, session: &Session, connection: Connection, goal: String) -> u8 {
        // Where this fails the log cannot be written either, and the session says so.
        let _stop_lock = StopLock::take(&self.folders.data, &session.id());
        // A slash command may need no model. If it does, the session starts it.
        if SlashLine::read(&goal).is_some() || self.start_local_model(session).await {
            self.converse(connection, goal).await;
        }
        let is_saved = Sessions::new(&self.folders.data).can_resume(&session.id());
        self.result.explain(&self.output, is_saved.then(|| session.id()));
        self.output.print(match self.options.format {
            Format::Text => self.result.answer(),
            Format::Json | Format::StreamJson => self.result.json(&self.state, &self.transcript).to_string(),
        });
        self.flush().await;
        if let Some(message) = self.output.failure() {
            self.output.remark(&format!("cxagent: {message}"));
            self.result.fail(Failure::new(FAILED, message));
            self.flush().await;
        }
        self.result.exit_code()
    }

    /// Whether the model is ready.
    async fn start_local_model(&mut self, session: &Session) -> bool {
        let model = session.agent().model();
        tokio::select! {
            started = local::start(&model, self.options.session.allow_download, &self.output) => {
                started.map_err(|failure| self.result.fail(failure)).is_ok()
            }
            signal = self.signals.next() => {
                self.result.note_signal(signal);
                false
            }
        }
    }

    async fn converse(&mut self, mut connection: Connection, goal: String) {
        let dispatch = Dispatch::begin(goal, connection.sender());
        let progress = Progress::new(self.options.verbose || std::io::stderr().is_terminal(), &self.output);
        let mut stream = (self.options.format == Format::StreamJson)
            .then(|| Stream::new(self.options.partial_messages, &self.output));
        loop {
            let is_ending = self.result.is_cut_short();
            let next = async {
                // Events wait in the connection, where their backlog is bounded, until the reader has caught up.
                if !is_ending {
                    self.output.written().await;
                    if self.output.is_broken() {
                        return Err(());
                    }
                }
                Ok(connection.next().await)
            };
            let event = tokio::select! {
                next = next => match next {
                    Ok(Some(event)) => event,
                    Ok(None) => return,
                    Err(()) => {
                        self.result.note_lost_reader();
                        connection.send(Command::Close);
                        continue;
                    }
                },
                signal = self.signals.next() => {
                    // The first signal ends the turn in good order; a second does not wait for that.
                    if self.result.is_signalled() {
                        return;
                    }
                    self.result.note_signal(signal);
                    connection.send(Command::Close);
                    continue;
                }
            };
            let is_news = self.state.is_live;
            self.state.apply(&event);
            if !is_news {
                continue;
            }
            progress.show_event(&event);
            stream.iter_mut().for_each(|stream| stream.show(&event, &self.state, &self.transcript));
            dispatch.follow(&event, &self.state, &mut self.result);
            for change in self.transcript.apply(event) {
                progress.show(&change, &self.transcript);
                self.result.observe(&change, &self.transcript);
                self.transcript.forget(change.at);
            }
        }
    }

    /// Waits for the reader, but not for long once a signal has come.
    async fn flush(&mut self) {
        let is_signalled = self.result.is_signalled();
        tokio::select! {
            biased;
            () = self.output.written() => {}
            signal = self.signals.next() => self.result.note_signal(signal),
            () = tokio::time::sleep(FLUSH_TIMEOUT), if is_signalled => {}
        }
    }
}
