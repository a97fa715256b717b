//! Running git so that the repository can make it neither run a program, reach a server nor hang.

use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use agent_core::{CancellationToken, lock};

/// How long git may take no input and give no output. It waits for ever on a `.gitattributes` that is a pipe.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
const PAUSE: Duration = Duration::from_millis(50);
const LONGEST_OUTPUT: u64 = 1 << 20;
const BUFFER: usize = 64 << 10;
/// What git needs to find itself and the user's settings. The likes of `GIT_DIR` would send it elsewhere.
const KEPT_VARIABLES: [&str; 7] = [
    "HOME",
    "PATH",
    "XDG_CONFIG_HOME",
    "DEVELOPER_DIR",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_SYSTEM",
    "GIT_CONFIG_NOSYSTEM",
];
const SET_VARIABLES: [(&str, &str); 5] = [
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_FLUSH", "0"),
];

pub(super) struct Git<'a> {
    folder: &'a Path,
    stop: &'a CancellationToken,
    arguments: Vec<OsString>,
}

/// A pipe that notes each use, as a sign that git is still at work.
struct Watched<'a, T>(T, &'a AtomicBool);

impl<'a> Git<'a> {
    pub(super) fn new(folder: &'a Path, stop: &'a CancellationToken) -> Self {
        Self { folder, stop, arguments: vec!["-c".into(), "core.fsmonitor=".into()] }
    }

    pub(super) fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// Whether it succeeded, and what it printed.
    pub(super) fn output(self) -> io::Result<(bool, Vec<u8>)> {
        let mut bytes = Vec::new();
        let succeeded = self.run(|_| Ok(()), |output| output.take(LONGEST_OUTPUT).read_to_end(&mut bytes).map(drop))?;
        Ok((succeeded, bytes))
    }

    /// Feeds it with `ask` while `read` takes its answers. It must succeed.
    pub(super) fn exchange(
        self,
        ask: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
        read: impl FnOnce(&mut dyn BufRead) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.run(ask, read)? { Ok(()) } else { Err(io::Error::other("git failed")) }
    }

    fn run(
        self,
        ask: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send,
        read: impl FnOnce(&mut dyn BufRead) -> io::Result<()>,
    ) -> io::Result<bool> {
        let mut child = self.spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let child = Mutex::new(child);
        let is_active = AtomicBool::new(false);
        let exchanged = std::thread::scope(|scope| {
            // Dropped last, so that the watch goes on until both pipes are done with.
            let (_running, ended) = mpsc::channel::<()>();
            let (child, is_active) = (&child, &is_active);
            std::thread::Builder::new().spawn_scoped(scope, move || watch(child, is_active, self.stop, &ended))?;
            let feeder = std::thread::Builder::new().spawn_scoped(scope, move || {
                let mut input = BufWriter::with_capacity(BUFFER, Watched(input, is_active));
                ask(&mut input).and_then(|()| input.flush())
            })?;
            let answers = read_to_end(output, is_active, read);
            answers.and(feeder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let mut child = lock(&child);
        if exchanged.is_err() {
            let _ = child.kill();
        }
        let status = child.wait();
        exchanged.and(status).map(|status| status.success())
    }

    fn spawn(&self) -> io::Result<Child> {
        let program = cxagent_os::find_program("git").ok_or_else(|| io::Error::other("git is not installed"))?;
        let kept = KEPT_VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(program);
        command.args(&self.arguments).current_dir(self.folder).env_clear().envs(kept).envs(SET_VARIABLES);
        // In a group of its own, it can still give back the files of a turn that Ctrl+C has stopped.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()
    }
}

fn read_to_end(
    output: ChildStdout,
    is_active: &AtomicBool,
    read: impl FnOnce(&mut dyn BufRead) -> io::Result<()>,
) -> io::Result<()> {
    let mut output = BufReader::with_capacity(BUFFER, Watched(output, is_active));
    read(&mut output)?;
    if output.fill_buf()?.is_empty() { Ok(()) } else { Err(io::Error::other("git said more than was asked")) }
}

fn watch(child: &Mutex<Child>, is_active: &AtomicBool, stop: &CancellationToken, ended: &mpsc::Receiver<()>) {
    let mut last_active = Instant::now();
    while ended.recv_timeout(PAUSE) == Err(mpsc::RecvTimeoutError::Timeout) {
        if is_active.swap(false, Ordering::Relaxed) {
            last_active = Instant::now();
        }
        if stop.is_cancelled() || last_active.elapsed() > LONGEST_SILENCE {
            let _ = lock(child).kill();
        }
    }
}

impl<T: Read> Read for Watched<'_, T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.store(true, Ordering::Relaxed);
        self.0.read(buffer)
    }
}

impl<T: Write> Write for Watched<'_, T> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.1.store(true, Ordering::Relaxed);
        self.0.write(buffer)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
