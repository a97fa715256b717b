//! A home and a working folder of their own for one test, and the binary run in them with a clean environment.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::{Model, is_alive, wait_for, wait_until};

/// Removed when it is dropped, after any session host that its windows started has been killed.
pub struct Scratch {
    binary: PathBuf,
    _guard: Guard,
    /// Holds `home` and `work`. Anything else put here is outside the working folder.
    pub root: PathBuf,
    /// `$HOME`.
    pub home: PathBuf,
    /// The folder that the binary runs in.
    pub work: PathBuf,
    /// Its whole environment. Server discovery is off.
    pub env: Vec<(String, String)>,
}

impl Scratch {
    /// Empty folders for `binary`.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self::within(binary, tempfile::Builder::new().prefix("cxagent-test-").tempdir().unwrap())
    }

    /// The same, in a temporary folder of exactly this name, which must not exist.
    pub fn named(binary: impl Into<PathBuf>, name: &str) -> Self {
        Self::within(binary, tempfile::Builder::new().prefix(name).rand_bytes(0).tempdir().unwrap())
    }

    fn within(binary: impl Into<PathBuf>, guard: TempDir) -> Self {
        let root = guard.path().canonicalize().unwrap();
        let [home, work, temporary] = ["home", "work", "tmp"].map(|name| root.join(name));
        [&home, &work, &temporary].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let env = [
            ("HOME", home.to_str().unwrap()),
            ("TMPDIR", temporary.to_str().unwrap()),
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
            ("LANG", "C.UTF-8"),
            ("TERM", "xterm-256color"),
            ("SHELL", "/bin/bash"),
            ("CXAGENT_DISCOVER", ""),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Self { binary: binary.into(), _guard: Guard { root: root.clone(), _folder: guard }, root, home, work, env }
    }

    /// The binary under test.
    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// Sets a variable for every later run.
    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.retain(|(other, _)| other != name);
        self.env.push((name.into(), value.into()));
    }

    /// Where `config.json` is.
    pub fn config_folder(&self) -> PathBuf {
        self.home.join(".config/cxagent")
    }

    /// Where sessions, trust and rules are.
    pub fn data_folder(&self) -> PathBuf {
        self.home.join(".local/share/cxagent")
    }

    /// Writes a config whose default provider, `m`, is `model`. The keys of `more` are added or take their place.
    pub fn configure(&self, model: &Model, more: Value) {
        let mut config = json!({"providers": {"m": model.provider()}, "defaultProvider": "m"});
        config.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        self.write(self.config_folder().join("config.json"), format!("{config:#}\n"));
    }

    /// Writes a file and its folders. A relative path starts at the working folder.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.work.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A file's text.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.work.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Whether there is a file or folder.
    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.work.join(path).exists()
    }

    /// The binary with these arguments, in the working folder, with no input.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments).current_dir(&self.work).env_clear().envs(self.env.clone()).stdin(Stdio::null());
        command
    }

    /// The running processes whose environment names this scratch: those that the test started, and theirs.
    pub fn processes(&self) -> Vec<u32> {
        processes_in(&self.root, "")
    }

    /// Those of [`processes`](Self::processes) that host a session.
    pub fn hosts(&self) -> Vec<u32> {
        processes_in(&self.root, HOST_ROLE)
    }

    /// Starts the binary.
    pub fn start(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.command(arguments))
    }

    /// Runs the binary to its end.
    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.start(arguments).finish()
    }

    /// Runs the binary to its end with this piped in.
    #[track_caller]
    pub fn pipe(&self, input: impl AsRef<[u8]>, arguments: &[&str]) -> Finished {
        let mut running = Running::start(self.command(arguments).stdin(Stdio::piped()));
        // It may refuse the input before it has read it all.
        let _ = running.child.stdin.take().unwrap().write_all(input.as_ref());
        running.finish()
    }
}

const HOST_ROLE: &str = "\0--session-host\0";

/// A host outlives its window on purpose, and would wait for good on a model that is gone or a question.
struct Guard {
    root: PathBuf,
    _folder: TempDir,
}

impl Drop for Guard {
    fn drop(&mut self) {
        for host in processes_in(&self.root, HOST_ROLE) {
            let _ = kill_process(Pid::from_raw(host as i32).unwrap(), Signal::KILL);
            wait_until("a host to die", || !is_alive(host));
        }
    }
}

fn processes_in(root: &Path, argument: &str) -> Vec<u32> {
    if !cfg!(target_os = "linux") {
        let wanted = [argument.replace('\0', " "), format!("{}/", root.display())];
        let listing = crate::ps(&["-axEww", "-o", "pid=,command="]);
        let lines = listing.lines().filter(|line| wanted.iter().all(|text| line.contains(text)));
        return lines.filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect();
    }
    let has = |id: u32, file: &str, text: &str| {
        String::from_utf8_lossy(&fs::read(format!("/proc/{id}/{file}")).unwrap_or_default()).contains(text)
    };
    let ids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|id| has(*id, "cmdline", argument) && has(*id, "environ", &format!("{}/", root.display()))).collect()
}

/// A process whose output is being collected. Dropping it kills it.
pub struct Running {
    child: Child,
    output: [NamedTempFile; 2],
}

impl Running {
    /// Starts any command.
    pub fn start(command: &mut Command) -> Self {
        let output = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let [stdout, stderr] = output.each_ref().map(|file| File::create(file).unwrap());
        Self { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), output }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output[0]).unwrap()).into()
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output[1]).unwrap()).into()
    }

    /// Sends it the signal with this number.
    pub fn signal(&self, number: i32) {
        kill_process(Pid::from_child(&self.child), Signal::from_named_raw(number).unwrap()).unwrap();
    }

    /// Ends it with SIGKILL.
    pub fn kill(mut self) -> Finished {
        self.child.kill().unwrap();
        self.finish()
    }

    /// Waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let status = wait_for("the process to end", || self.child.try_wait().unwrap());
        let code = status.code().unwrap_or_else(|| -status.signal().unwrap());
        Finished { code, stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a process left.
#[derive(Debug)]
pub struct Finished {
    /// Its exit code, or minus the signal that killed it.
    pub code: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// Checks the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks that standard error has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}:\n{}", self.stderr);
        self
    }

    /// Standard output as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }

    /// Standard output as a JSON value a line.
    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
