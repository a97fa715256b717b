//! The front end that runs one goal of cxagent with no window, as `cxagent -p` does. Standard output carries only
//! the answer, and standard error the rest.

mod client;
mod dispatch;
mod failure;
mod goal;
mod local;
mod output;
mod progress;
mod result;
mod schema;
mod signals;
mod stream;
mod structured;

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_core::{Command, Connection, Input, Level, Session};
use cxagent_client::input::SlashLine;
use cxagent_client::{SessionState, Transcript};
use cxagent_runtime::{Folders, StopLock};
use cxagent_sessions::Sessions;

use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

use self::client::{Client, Line};
use self::dispatch::Dispatch;
pub use self::failure::{AT_LIMIT, CHECK_FAILED, FAILED, Failure, USAGE};
use self::output::Output;
pub use self::output::{print, remark};
use self::progress::Progress;
use self::result::RunResult;
pub use self::schema::Schema;
use self::signals::Signals;
use self::stream::Stream;
use self::structured::Structured;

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
    /// Standard input has a line of JSON for each message and control request, and each message gets a result.
    pub streams_input: bool,
    /// With `streams_input`, what would ask the user asks the program at the other end.
    pub asks_for_permission: bool,
    /// With `streams_input`, print each message again as its turn begins.
    pub replays_messages: bool,
    /// What the answer must fit.
    pub schema: Option<Schema>,
    /// Shown as the run begins.
    pub warnings: Vec<String>,
}

impl Options {
    /// Reads the goal from standard input, and prints the answer as text.
    pub fn new(session: cxagent_runtime::Options) -> Self {
        let (goal, partial_messages, verbose, streams_input, asks_for_permission, replays_messages, schema, warnings) =
            Default::default();
        Self {
            session,
            goal,
            format: Format::Text,
            partial_messages,
            verbose,
            streams_input,
            asks_for_permission,
            replays_messages,
            schema,
            warnings,
        }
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
pub async fn run(mut options: Options) -> u8 {
    let began = Instant::now();
    let format = options.format;
    let started = async {
        let output = Output::start()?;
        let goals = Goals::read(&mut options, &output).await?;
        let structured = options.schema.clone().map(Structured::new);
        let extension = structured.clone();
        let equip = move |builder| extension.iter().fold(builder, |builder, structured| structured.equip(builder));
        let started = cxagent_runtime::start_with(options.session.clone(), equip).await;
        if let (Err(error), Some((client, _)), Some(id)) = (&started, &goals.source, &goals.initialize) {
            client.respond(id, Err(error.to_string()));
            output.written().await;
        }
        Ok((started?, goals, output, structured))
    };
    let ((session, connection), goals, output, structured) = match started.await {
        Ok(started) => started,
        Err(failure) => return refuse(format, failure),
    };
    options.warnings.iter().for_each(|warning| session.passing_notice(Level::Warning, warning));
    match Run::new(&options, began, output, structured) {
        Ok(run) => run.finish(&session, connection, goals).await,
        Err(failure) => refuse(format, failure),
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

/// What the run has to do.
#[derive(Default)]
struct Goals {
    /// Each with the line that it came in, or null.
    waiting: VecDeque<(Input, Value)>,
    /// Where more may come from.
    source: Option<(Arc<Client>, UnboundedReceiver<Line>)>,
    /// The id of that request, until it is answered.
    initialize: Option<Value>,
    /// A first line that was something else.
    first: Option<Line>,
}

impl Goals {
    /// A program's first line may say how the session is to be equipped.
    async fn read(options: &mut Options, output: &Output) -> Result<Self, Failure> {
        if !options.streams_input {
            return Ok(Self {
                waiting: [(Input::new(goal::read(options.goal.clone())?), Value::Null)].into(),
                ..Self::default()
            });
        }
        let (client, mut lines) = Client::listen(output.clone())?;
        let mut goals = Self {
            waiting: options.goal.iter().map(|goal| (Input::new(goal), Value::Null)).collect(),
            ..Self::default()
        };
        match lines.recv().await {
            Some(Line::Request(id, request)) if request["subtype"] == "initialize" => {
                client.join(options, &request);
                goals.initialize = Some(id);
            }
            first => {
                client.join(options, &Value::Null);
                goals.first = first;
            }
        }
        Ok(Self { source: Some((client, lines)), ..goals })
    }

    /// `None` once, when the input ends.
    async fn next_line(&mut self) -> Option<Line> {
        let Some((_, lines)) = &mut self.source else { return std::future::pending().await };
        match self.first.take() {
            Some(line) => Some(line),
            None => lines.recv().await,
        }
    }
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
    structured: Option<Structured>,
    /// The exit code of the last result that was printed, unless more has happened since.
    reported: Option<u8>,
}

impl<'a> Run<'a> {
    fn new(
        options: &'a Options,
        began: Instant,
        output: Output,
        structured: Option<Structured>,
    ) -> Result<Self, Failure> {
        Ok(Self {
            options,
            folders: Folders::locate(options.session.config_dir.as_deref())?,
            output,
            structured,
            reported: None,
            signals: Signals::catch()?,
            state: SessionState::default(),
            transcript: Transcript::default(),
            result: RunResult::new(began, options.session.require_proof),
        })
    }

    async fn finish(mut self, session: &Session, connection: Connection, goals: Goals) -> u8 {
        // Where this fails the log cannot be written either, and the session says so.
        let _stop_lock = StopLock::take(&self.folders.data, &session.id());
        // A slash command may need no model. If it does, the session starts it.
        let is_slash =
            goals.source.is_none() && goals.waiting.iter().all(|(goal, _)| SlashLine::read(&goal.text).is_some());
        if is_slash || self.start_local_model(session).await {
            self.converse(session, connection, goals).await;
        }
        if self.reported.is_none() {
            self.report(session);
        }
        self.flush().await;
        if let Some(message) = self.output.failure() {
            self.output.remark(&format!("cxagent: {message}"));
            self.result.fail(Failure::new(FAILED, message));
            self.flush().await;
        }
        Some(self.result.exit_code()).filter(|code| *code != 0).or(self.reported).unwrap_or(0)
    }

    fn report(&mut self, session: &Session) {
        self.result.structured = self.structured.as_ref().map(Structured::take).unwrap_or_default();
        let is_saved = Sessions::new(&self.folders.data).can_resume(&session.id());
        self.result.explain(&self.output, is_saved.then(|| session.id()));
        self.output.print(match self.options.format {
            Format::Text => self.result.answer(),
            Format::Json | Format::StreamJson => self.result.json(&self.state, &self.transcript).to_string(),
        });
    }

    /// In a stream, each message has a result of its own.
    fn report_and_go_on(&mut self, session: &Session) {
        self.report(session);
        self.reported = Some(self.result.exit_code());
        self.result = RunResult::new(Instant::now(), self.options.session.require_proof);
    }

    fn begin(&mut self, (goal, mut line): (Input, Value), connection: &Connection) -> Dispatch {
        if self.reported.take().is_some() {
            self.result.started = Instant::now();
        }
        if self.options.replays_messages && line.is_object() {
            line["session_id"] = self.state.info.id.as_str().into();
            line["isReplay"] = true.into();
            self.output.print(line.to_string());
        }
        Dispatch::begin(goal, connection.sender())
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

    async fn converse(&mut self, session: &Session, mut connection: Connection, mut goals: Goals) {
        let output = self.output.clone();
        let progress = Progress::new(self.options.verbose || std::io::stderr().is_terminal(), &output);
        let mut stream =
            (self.options.format == Format::StreamJson).then(|| Stream::new(self.options.partial_messages, &output));
        let (mut dispatch, mut is_interrupted, mut is_closing) = (None, false, false);
        loop {
            let is_ending = self.result.is_cut_short();
            if let Some(((client, _), id)) = goals.source.as_ref().zip(goals.initialize.take_if(|_| self.state.is_live))
            {
                client.respond(&id, Ok(Client::greeting(&self.state)));
            }
            if dispatch.is_none() && !is_ending {
                dispatch = goals.waiting.pop_front().map(|goal| self.begin(goal, &connection));
                if dispatch.is_none() && goals.source.is_none() && !std::mem::replace(&mut is_closing, true) {
                    connection.send(Command::Close);
                }
            }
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
                line = goals.next_line(), if self.state.is_live => {
                    match (line, &goals.source) {
                        (Some(Line::Message(goal, line)), _) => goals.waiting.push_back((goal, line)),
                        (Some(Line::Request(id, request)), Some((client, _))) => {
                            is_interrupted |= dispatch.is_some() && request["subtype"] == "interrupt";
                            client.obey(id, request, session, connection.sender());
                        }
                        (Some(Line::Faulty(why)), _) if dispatch.is_none() => {
                            self.result.fail(Failure::usage(why));
                            self.report_and_go_on(session);
                        }
                        (Some(Line::Faulty(why)), _) => session.passing_notice(Level::Warning, why),
                        _ => goals.source = None,
                    }
                    continue;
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
            self.result.time(&event);
            let is_over =
                dispatch.as_ref().is_some_and(|dispatch| dispatch.follow(&event, &self.state, &mut self.result));
            for change in self.transcript.apply(event) {
                progress.show(&change, &self.transcript);
                self.result.observe(&change, &self.transcript);
                self.transcript.forget(change.at);
            }
            if is_over {
                dispatch = None;
                if std::mem::take(&mut is_interrupted) {
                    self.result.note_interrupt();
                }
                if self.options.streams_input && !self.result.is_cut_short() {
                    self.report_and_go_on(session);
                }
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
