//! One helper process, as the host sees it: requests go in, and each gets an answer or the reason why it cannot.

use std::collections::HashMap;
use std::future::pending;
use std::pin::pin;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::duration;
use agent_core::{CancellationToken, lock};
use cxagent_os::Child;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::answers::Returned;
use crate::plugin::wire::{self, LARGEST_MESSAGE, Message, Report, Request};

/// JSON may spell one byte with six.
const LONGEST_LINE: u64 = 6 * LARGEST_MESSAGE as u64 + 1024;
/// What even an empty report counts towards a call's limit.
const LEAST_REPORT: usize = 16;
/// After this many, a call's progress reports are passed on only this often.
const PROGRESS_UNTHINNED: (u32, Duration) = (1000, Duration::from_millis(50));
/// Printing beyond this much a second is slowed down and not passed on.
const PRINT_RATE: usize = 256 << 10;
const LAST_WORDS: usize = 1000;
/// How long the pipes of a process that has exited are still read. A child of its own may hold them open.
const DRAIN: Duration = Duration::from_millis(250);

pub(crate) type Reports = Box<dyn Fn(Report) + Send>;

/// What a helper has to say outside any request.
pub(super) enum HelperEvent {
    Report(Report),
    Submit(String),
    Printed(String),
    /// It ended by itself while nothing was asked of it.
    Died(String),
}

pub(super) struct Process {
    requests: mpsc::UnboundedSender<Vec<u8>>,
    shared: Arc<Shared>,
}

struct Shared {
    state: Mutex<State>,
    on_event: Box<dyn Fn(HelperEvent) + Send + Sync>,
    /// Cancelled when it takes no more requests, and when it and its children are gone.
    ending: CancellationToken,
    ended: CancellationToken,
}

#[derive(Default)]
struct State {
    next_id: u64,
    open: HashMap<u64, OpenRequest>,
    /// Why the host ended it, or how it ended.
    reason: Option<String>,
    last_words: Vec<u8>,
}

struct OpenRequest {
    answer: oneshot::Sender<Returned>,
    reports: Option<Reports>,
    heard_at: Instant,
    reported_bytes: usize,
    progress_reports: u32,
    progress_at: Instant,
}

/// Tells the helper when the caller stops waiting.
struct Waiting<'a>(&'a Process, u64);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if lock(&self.0.shared.state).open.remove(&self.1).is_some() {
            let _ = self.0.requests.send(wire::line(&(self.1, Request::Cancel)));
        }
    }
}

impl Process {
    /// Takes over a child whose three streams are pipes.
    pub(super) fn new(child: Child, on_event: impl Fn(HelperEvent) + Send + Sync + 'static) -> Self {
        let (requests, to_write) = mpsc::unbounded_channel();
        let (ending, ended) = (CancellationToken::new(), CancellationToken::new());
        let shared = Arc::new(Shared { state: Mutex::default(), on_event: Box::new(on_event), ending, ended });
        tokio::spawn(supervise(child, to_write, shared.clone()));
        Self { requests, shared }
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.shared.ending.is_cancelled()
    }

    /// Asks and waits. If nothing is heard of the request for `patience`, the process counts as hung and is ended.
    pub(super) async fn request(&self, request: Request, patience: Duration, reports: Option<Reports>) -> Returned {
        let (answer, mut answered) = oneshot::channel();
        let id = {
            let mut state = lock(&self.shared.state);
            if let Some(reason) = &state.reason {
                return Err(reason.clone());
            }
            state.next_id += 1;
            let (id, now) = (state.next_id, Instant::now());
            let open = OpenRequest {
                answer,
                reports,
                heard_at: now,
                reported_bytes: 0,
                progress_reports: 0,
                progress_at: now,
            };
            state.open.insert(id, open);
            id
        };
        let _waiting = Waiting(self, id);
        let _ = self.requests.send(wire::line(&(id, request)));
        let deadline = || lock(&self.shared.state).open.get(&id).and_then(|open| open.heard_at.checked_add(patience));
        let silence = async {
            while let Some(deadline) = deadline() {
                if deadline <= Instant::now() {
                    let waited = duration(patience.as_millis() as u64);
                    self.shared.end(format!("it did not respond for {waited}, and was ended"));
                } else {
                    sleep_until(deadline).await;
                }
            }
            pending().await
        };
        tokio::select! {
            biased;
            answer = &mut answered => answer.unwrap_or_else(|_| Err("its process ended".into())),
            never = silence => never,
        }
    }

    /// Ends the process and all that it started, and waits for that.
    pub(super) async fn end(&self) {
        self.shared.end("it was unloaded".into());
        self.ended().await;
    }

    pub(super) async fn ended(&self) {
        self.shared.ended.cancelled().await;
    }

    /// Ends the process, and gives what it printed last, as an addition to a sentence.
    pub(super) async fn last_words(&self) -> String {
        self.end().await;
        printed_last(&lock(&self.shared.state).last_words)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.shared.end("it was unloaded".into());
    }
}

impl Shared {
    /// Fails what is open, and what is asked later. The first reason counts.
    fn end(&self, reason: String) {
        let mut state = lock(&self.state);
        let reason = state.reason.get_or_insert(reason).clone();
        state.open.drain().for_each(|(_, open)| drop(open.answer.send(Err(reason.clone()))));
        self.ending.cancel();
    }

    fn receive(&self, message: Message) {
        match message {
            Message::Answer { id, text } => {
                let open = lock(&self.state).open.remove(&id);
                open.map(|open| open.answer.send(text));
            }
            Message::Report { call: Some(id), report } => {
                let within_limit = lock(&self.state).open.get_mut(&id).is_none_or(|open| open.hear(report));
                if !within_limit {
                    self.end("it flooded a call with more than 16 MiB of reports, and was ended".into());
                }
            }
            Message::Report { call: None, report } => (self.on_event)(HelperEvent::Report(report)),
            Message::Submit(text) => (self.on_event)(HelperEvent::Submit(text)),
        }
    }
}

impl OpenRequest {
    /// Passes a report on, and says whether the call is still within its limit.
    fn hear(&mut self, report: Report) -> bool {
        self.heard_at = Instant::now();
        let (bytes, shown) = match &report {
            Report::Log { line: text, .. } | Report::Stream(text) => (text.len(), true),
            Report::Progress { .. } => {
                let (freely, interval) = PROGRESS_UNTHINNED;
                self.progress_reports += 1;
                let shown = self.progress_reports <= freely || self.heard_at - self.progress_at >= interval;
                self.progress_at = if shown { self.heard_at } else { self.progress_at };
                (0, shown)
            }
        };
        self.reported_bytes += bytes.max(LEAST_REPORT);
        let within_limit = self.reported_bytes <= LARGEST_MESSAGE;
        if let Some(reports) = self.reports.as_ref().filter(|_| shown && within_limit) {
            reports(report);
        }
        within_limit
    }
}

async fn supervise(mut child: Child, requests: mpsc::UnboundedReceiver<Vec<u8>>, shared: Arc<Shared>) {
    let _ended = shared.ended.clone().drop_guard();
    let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return shared.end("its process has no pipes".into());
    };
    let printing = tokio::spawn(read_printed(stderr, shared.clone()));
    let mut reading = pin!(read_messages(stdout, &shared));
    let mut exited = false;
    tokio::select! {
        () = &mut reading => {}
        _ = child.wait() => exited = true,
        () = write_requests(stdin, requests) => {}
        () = shared.ending.cancelled() => {}
    }
    shared.ending.cancel();
    if exited {
        let _ = timeout(DRAIN, reading).await;
    }
    // Its input is closed now, on which it exits by itself and flushes what the plugin printed.
    let _ = timeout(2 * DRAIN, child.wait()).await;
    let status = child.end().await;
    let abort = printing.abort_handle();
    let _ = timeout(DRAIN, printing).await;
    abort.abort();

    let (reason, unnoticed) = {
        let state = lock(&shared.state);
        (how_it_ended(status, &state.last_words), state.reason.is_none() && state.open.is_empty())
    };
    shared.end(reason.clone());
    if unnoticed {
        (shared.on_event)(HelperEvent::Died(reason));
    }
}

async fn write_requests(mut stdin: ChildStdin, mut requests: mpsc::UnboundedReceiver<Vec<u8>>) {
    while let Some(line) = requests.recv().await
        && stdin.write_all(&line).await.is_ok()
    {}
    // The other watchers know more about why.
    pending().await
}

async fn read_messages(stdout: ChildStdout, shared: &Shared) {
    let mut stdout = BufReader::with_capacity(64 << 10, stdout);
    loop {
        let mut line = Vec::new();
        let _ = (&mut stdout).take(LONGEST_LINE).read_until(b'\n', &mut line).await;
        match serde_json::from_slice(&line) {
            Ok(message) => shared.receive(message),
            Err(_) if !line.ends_with(b"\n") && (line.len() as u64) < LONGEST_LINE => return,
            Err(_) => return shared.end("its process wrote something that is no message, and was ended".into()),
        }
        // One read can hold thousands of reports, and the session shares this thread.
        tokio::task::consume_budget().await;
    }
}

async fn read_printed(mut stderr: ChildStderr, shared: Arc<Shared>) {
    let (mut buffer, mut since, mut bytes) = (vec![0; 64 << 10], Instant::now(), 0);
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        let printed = &buffer[..length];
        {
            let kept = &mut lock(&shared.state).last_words;
            kept.extend(&printed[length.saturating_sub(LAST_WORDS)..]);
            kept.drain(..kept.len().saturating_sub(LAST_WORDS));
        }
        if since.elapsed() >= Duration::from_secs(1) {
            (since, bytes) = (Instant::now(), 0);
        }
        bytes += length;
        if bytes <= PRINT_RATE {
            (shared.on_event)(HelperEvent::Printed(String::from_utf8_lossy(printed).into_owned()));
        } else {
            sleep(Duration::from_millis(1)).await;
        }
    }
}

fn how_it_ended(status: Option<ExitStatus>, last_words: &[u8]) -> String {
    let how = match status {
        Some(status) if status.code().is_none() => format!("it crashed ({status})"),
        Some(status) => format!("its process exited ({status})"),
        None => "its process stopped answering".into(),
    };
    how + &printed_last(last_words)
}

fn printed_last(last_words: &[u8]) -> String {
    match String::from_utf8_lossy(last_words).trim() {
        "" => String::new(),
        words => format!(". It last printed:\n{words}"),
    }
}
