//! A command from its start until its last process has ended, whether or not a call still waits for it.

use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use agent_core::text::clip;
use agent_core::{CancellationToken, Session, lock};
use cxagent_os::{Child, Confinement};
use tokio::net::unix::pipe::Receiver;
use tokio::sync::watch;

use super::awaited::Awaited;
use super::checks::watcher::Watcher;
use super::checks::{CheckRun, CheckRuns, report};
use super::jobs::JobEnd;
use super::terminal::{Terminal, Unread};
use super::transcript::{Excerpt, Transcript};
use crate::secrets::StreamMask;

/// How long to read on after the shell's exit. It is spent only when the shell left something running.
const DRAIN: Duration = Duration::from_millis(100);
const CHUNK: usize = 64 << 10;
/// Tests that print more than this are given as their totals and failures.
const LONGEST_TEST_OUTPUT: usize = 8 << 10;
const ENDING: usize = 1 << 10;

/// A command that has just started.
pub(super) struct Started {
    pub(super) child: Child,
    pub(super) output: Source,
    /// What its checks write to pipes and files.
    pub(super) copies: Option<Receiver>,
    pub(super) watcher: Option<Watcher>,
    pub(super) transcript: Transcript,
    pub(super) confinement: Option<Arc<dyn Confinement>>,
}

pub(super) struct Running {
    pub(super) stop: CancellationToken,
    /// No call waits for it any more.
    pub(super) is_job: AtomicBool,
    pub(super) terminal: Option<Arc<Terminal>>,
    started: Instant,
    mask: Mutex<StreamMask>,
    mask_of_copies: Mutex<StreamMask>,
    watcher: Option<Mutex<Watcher>>,
    /// Those that have ended, and that the model has not been told of.
    checks: Mutex<Vec<CheckRun>>,
    transcript: Mutex<Transcript>,
    progress: watch::Sender<Progress>,
    confinement: Option<Arc<dyn Confinement>>,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    shell: Option<JobEnd>,
    /// Of the shell and all that it started, with how long they ran.
    all: Option<(JobEnd, Duration)>,
}

/// One stream from a command.
pub(super) enum Source {
    Terminal(Arc<Terminal>),
    Output(Receiver),
    Copies(Receiver),
}

impl Source {
    /// Gives 0 at the end.
    async fn read(&self, bytes: &mut [u8]) -> usize {
        let pipe = match self {
            Self::Terminal(terminal) => {
                terminal.answer_queries().await;
                return terminal.pty.read(bytes).await;
            }
            Self::Output(pipe) | Self::Copies(pipe) => pipe,
        };
        while pipe.readable().await.is_ok() {
            match pipe.try_read(bytes) {
                Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
                read => return read.unwrap_or(0),
            }
        }
        0
    }

    /// What is there already.
    fn read_now(&self, bytes: &mut [u8]) -> usize {
        match self {
            Self::Terminal(terminal) => terminal.pty.read_now(bytes),
            Self::Output(pipe) | Self::Copies(pipe) => rustix::io::read(pipe, bytes).unwrap_or(0),
        }
    }
}

impl Running {
    pub(super) fn watch(started: Started, session: &Session) -> Arc<Self> {
        let running = Arc::new(Self {
            stop: session.closing(),
            is_job: AtomicBool::new(false),
            terminal: if let Source::Terminal(terminal) = &started.output { Some(terminal.clone()) } else { None },
            started: Instant::now(),
            mask: Mutex::new(StreamMask::new(session)),
            mask_of_copies: Mutex::new(StreamMask::new(session)),
            watcher: started.watcher.map(Mutex::new),
            checks: Mutex::default(),
            transcript: Mutex::new(started.transcript),
            progress: watch::Sender::default(),
            confinement: started.confinement,
        });
        let sources = [started.output].into_iter().chain(started.copies.map(Source::Copies)).collect();
        let ledger = (CheckRuns::of(session), session.folder().to_owned());
        tokio::spawn(running.clone().supervise(started.child, sources, ledger, session.closing()));
        running
    }

    async fn supervise(
        self: Arc<Self>,
        mut child: Child,
        sources: Vec<Source>,
        (all_checks, folder): (Arc<CheckRuns>, std::path::PathBuf),
        closing: CancellationToken,
    ) {
        let pipe_closed = CancellationToken::new();
        let settle = |end: JobEnd, is_over: bool| {
            for run in self.settle(&sources, end, is_over) {
                all_checks.add(run.clone(), &folder);
                lock(&self.checks).push(run);
            }
        };
        let life = async {
            let outlast = self.outlast(&mut child, &pipe_closed, |end| settle(end, false));
            let end = match self.stop.run_until_cancelled(outlast).await {
                Some(end) => end,
                None => {
                    child.end().await;
                    let _ = tokio::time::timeout(DRAIN, pipe_closed.cancelled()).await;
                    JobEnd::Stopped
                }
            };
            settle(end, true);
            lock(&self.transcript).close();
            self.progress.send_modify(|progress| {
                progress.shell.get_or_insert(end);
                progress.all = Some((end, self.started.elapsed()));
            });
        };
        let pump = async {
            let _at_the_end = pipe_closed.drop_guard_ref();
            tokio::join!(self.pump(sources.first()), self.pump(sources.get(1)));
        };
        // A daemon may hold the pipe beyond that, and would die of SIGPIPE if nobody read it.
        let read = async {
            tokio::select! {
                () = pump => {}
                _ = async { tokio::join!(closing.cancelled(), self.ended()) } => {}
            }
        };
        tokio::join!(life, read);
    }

    async fn outlast(&self, child: &mut Child, pipe_closed: &CancellationToken, settle: impl Fn(JobEnd)) -> JobEnd {
        let status = child.wait().await.ok();
        let end = match status.map(|status| (status.code(), status.signal())) {
            Some((Some(code), _)) => JobEnd::Exited(code),
            Some((_, Some(signal))) => JobEnd::Signalled(signal),
            _ => JobEnd::Stopped,
        };
        let _ =
            tokio::time::timeout(DRAIN, async { tokio::join!(pipe_closed.cancelled(), child.wait_for_all()) }).await;
        if child.is_running() {
            settle(end);
            self.progress.send_modify(|progress| progress.shell = Some(end));
            let _ = child.wait_for_all().await;
            let _ = tokio::time::timeout(DRAIN, pipe_closed.cancelled()).await;
        }
        end
    }

    async fn pump(&self, source: Option<&Source>) {
        let Some(source) = source else { return };
        let mut chunk = vec![0; CHUNK];
        while let length @ 1.. = source.read(&mut chunk).await {
            if self.end().is_none() {
                self.record(source, &chunk[..length], false);
                self.progress.send_modify(|_| {});
            }
            // An endless flood must not keep the screen and the keyboard waiting.
            tokio::task::yield_now().await;
        }
    }

    /// Secrets go first, so that no cut, piece or spill file can hold a part of one.
    fn record(&self, source: &Source, bytes: &[u8], is_last: bool) {
        if matches!(source, Source::Copies(_)) {
            let masked = lock(&self.mask_of_copies).push(bytes, is_last);
            return self.watcher.iter().for_each(|watcher| lock(watcher).copy(&masked, is_last));
        }
        let mut shown = lock(&self.mask).push(bytes, is_last);
        if let Some(watcher) = &self.watcher {
            shown = lock(watcher).output(&shown, is_last).into();
        }
        self.terminal.iter().for_each(|terminal| terminal.show(&shown));
        lock(&self.transcript).push(&shown);
    }

    /// Reads what the pipes still hold, however busy the machine is, and gives the checks that have ended.
    fn settle(&self, sources: &[Source], end: JobEnd, is_over: bool) -> Vec<CheckRun> {
        let mut chunk = vec![0; CHUNK];
        for source in sources {
            let length = source.read_now(&mut chunk);
            self.record(source, &chunk[..length], is_over);
        }
        let mut runs = self.watcher.as_ref().map_or_else(Vec::new, |watcher| lock(watcher).settle(end, is_over));
        runs.iter_mut().for_each(|run| run.in_background = self.is_job.load(Ordering::Relaxed));
        runs
    }

    /// The checks that have ended since the last call.
    pub(super) fn take_checks(&self) -> Vec<CheckRun> {
        std::mem::take(&mut lock(&self.checks))
    }

    /// How it ended, once all its processes have.
    pub(super) fn end(&self) -> Option<JobEnd> {
        self.progress.borrow().all.map(|(end, _)| end)
    }

    pub(super) fn age(&self) -> Duration {
        self.progress.borrow().all.map_or_else(|| self.started.elapsed(), |(_, age)| age)
    }

    pub(super) async fn shell_ended(&self) -> JobEnd {
        self.until(|progress| progress.shell.is_some()).await.shell.unwrap_or(JobEnd::Stopped)
    }

    pub(super) async fn ended(&self) -> JobEnd {
        self.until(|progress| progress.all.is_some()).await.all.map_or(JobEnd::Stopped, |(end, _)| end)
    }

    /// Resolves when it has ended or has output that the model has not had.
    pub(super) async fn news(&self) {
        self.until(|progress| progress.all.is_some() || lock(&self.transcript).has_unread()).await;
    }

    /// How many bytes it has written.
    pub(super) fn printed(&self) -> u64 {
        lock(&self.transcript).length()
    }

    /// Resolves when it has ended or has written more than `length` bytes.
    pub(super) async fn printed_beyond(&self, length: u64) {
        self.until(|progress| progress.all.is_some() || self.printed() > length).await;
    }

    pub(super) fn search_for(&self, awaited: &Arc<Awaited>, includes_unread: bool) {
        lock(&self.transcript).search_for(awaited, includes_unread);
    }

    /// Resolves when it has ended or has written what is awaited.
    pub(super) async fn found(&self, awaited: &Awaited) {
        self.until(|progress| progress.all.is_some() || awaited.is_found()).await;
    }

    pub(super) fn is_confined(&self) -> bool {
        self.confinement.is_some()
    }

    pub(super) async fn stop_and_wait(&self) -> JobEnd {
        self.stop.cancel();
        self.ended().await
    }

    async fn until(&self, condition: impl FnMut(&Progress) -> bool) -> Progress {
        self.progress.subscribe().wait_for(condition).await.map(|progress| *progress).unwrap_or_default()
    }

    /// What the model has not had yet, in about `limit` bytes. If these `checks` wrote most of it, it may be a digest.
    pub(super) fn unread_output(&self, limit: usize, checks: &[CheckRun]) -> Excerpt {
        let is_complete = self.end().is_some();
        let mut transcript = lock(&self.transcript);
        let unread = transcript.take_unread(limit, is_complete);
        match self.terminal.as_ref().map(|terminal| terminal.take_unread()) {
            Some(Unread::Lines(text)) if text.len() <= limit => return Excerpt { text, is_partial: false },
            Some(Unread::Screen(text, (row, column))) => {
                let text =
                    format!("{}[That is the screen. The cursor is in row {row}, column {column}.]", clip(&text, limit));
                return Excerpt { text, is_partial: false };
            }
            _ => {}
        }
        let ending = ENDING.min(limit / 4);
        let digest = (unread.is_partial || unread.text.len() > LONGEST_TEST_OUTPUT)
            .then(|| report::digest(checks, transcript.length(), ending as u64, limit / 2));
        digest.flatten().map_or(unread, |digest| transcript.take_as_digest(&digest, ending))
    }

    pub(super) fn whole_output(&self, limit: usize) -> String {
        match &self.terminal {
            Some(terminal) => clip(&terminal.text(), limit).into_owned(),
            None => lock(&self.transcript).since(0, limit),
        }
    }

    /// What has come since `shown`, for the screen.
    pub(super) fn live_output(&self, shown: &mut u64) -> Option<String> {
        lock(&self.transcript).live(shown)
    }

    /// A line for the model, if `output` shows that the sandbox blocked the command.
    pub(super) fn explain(&self, output: &str) -> Option<String> {
        self.confinement.as_ref()?.explain(output)
    }
}
