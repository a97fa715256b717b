//! A server's process, and JSON-RPC with it. Threads do the reading and writing, so a stuck server blocks nobody.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use cxagent_plugin_sdk::{Call, Result};
use serde_json::{Value, json};

use crate::framing::{read_message, write_all};
use crate::position::{path_of, uri_of};
use crate::settings::Spec;
use crate::{Deadline, lock};

const STDERR_KEPT: u64 = 600;
const TICK: Duration = Duration::from_millis(25);
const METHOD_NOT_FOUND: i32 = -32601;

pub(crate) struct Connection {
    name: String,
    child: Mutex<Child>,
    outgoing: Sender<Value>,
    shared: Arc<(Mutex<State>, Condvar)>,
}

/// What the server has told us.
#[derive(Default)]
pub(crate) struct State {
    last_id: u64,
    replies: HashMap<u64, Option<Value>>,
    pub(crate) published: HashMap<PathBuf, Published>,
    pub(crate) registered: HashSet<String>,
    /// The titles of the work that is under way, by token.
    work: HashMap<String, String>,
    pub(crate) last_activity: Option<Instant>,
    stderr: String,
    open_streams: u8,
    is_closed: bool,
}

pub(crate) struct Published {
    pub(crate) version: Option<i64>,
    pub(crate) diagnostics: Vec<Value>,
}

impl State {
    pub(crate) fn is_busy(&self) -> bool {
        !self.work.is_empty()
    }

    fn note(&mut self, method: &str, params: &Value) {
        match method {
            "textDocument/publishDiagnostics" => {
                let diagnostics = params["diagnostics"].as_array().cloned().unwrap_or_default();
                let published = Published { version: params["version"].as_i64(), diagnostics };
                self.published.extend(path_of(&params["uri"]).map(|path| (path, published)));
            }
            "$/progress" => match (params["value"]["kind"].as_str(), params["value"]["title"].as_str()) {
                (Some("begin"), title) => self.set_work(params["token"].to_string(), title.or(Some("working"))),
                (Some("end"), _) => self.set_work(params["token"].to_string(), None),
                _ => return,
            },
            // rust-analyzer's progress has gaps between its stages, and this has none.
            "experimental/serverStatus" => {
                self.set_work(method.into(), (params["quiescent"] == false).then_some("loading"))
            }
            "client/registerCapability" => {
                let registrations = params["registrations"].as_array().into_iter().flatten();
                self.registered.extend(registrations.filter_map(|one| Some(one["method"].as_str()?.to_owned())));
            }
            "window/workDoneProgress/create" => {}
            _ => return,
        }
        self.last_activity = Some(Instant::now());
    }

    fn set_work(&mut self, token: String, title: Option<&str>) {
        match title {
            Some(title) => self.work.insert(token, title.to_owned()),
            None => self.work.remove(&token),
        };
    }
}

impl Connection {
    pub(crate) fn start(spec: &Spec, root: &Path) -> Result<Self> {
        let mut command = Command::new(&spec.command);
        command.args(&spec.args).envs(&spec.env).current_dir(root);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A relative folder on the PATH would find the project's own program, which nobody was asked about.
        let spawned = if spec.is_installed() { command.spawn() } else { Err(std::io::ErrorKind::NotFound.into()) };
        let mut child = spawned.map_err(|error| {
            let install = spec.install.as_ref().map(|how| format!(" ({how})")).unwrap_or_default();
            format!(
                "Cannot start {}: {error}. The user can install it{install}, or set servers.{}.command in the \
                 plugin's settings. Use grep until then.",
                spec.command, spec.name
            )
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err("The server has no pipes.".into());
        };
        let (outgoing, queue) = mpsc::channel();
        let shared = Arc::new((Mutex::new(State { open_streams: 2, ..State::default() }), Condvar::new()));
        let reader =
            Reader { shared: shared.clone(), outgoing: outgoing.clone(), spec: spec.clone(), root: root.into() };
        let for_stderr = shared.clone();
        thread::spawn(move || write_all(stdin, queue));
        thread::spawn(move || reader.run(BufReader::new(stdout)));
        thread::spawn(move || keep_start(stderr, &for_stderr.0));
        Ok(Self { name: spec.name.clone(), child: Mutex::new(child), outgoing, shared })
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.shared.0)
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.state().is_closed
    }

    pub(crate) fn notify(&self, method: &str, params: Value) {
        let _ = self.outgoing.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    /// The whole reply, which holds `result` or `error`.
    pub(crate) fn request(&self, method: &str, params: Value, deadline: Deadline) -> Result<Value> {
        let id = {
            let mut state = self.state();
            state.last_id += 1;
            let id = state.last_id;
            state.replies.insert(id, None);
            id
        };
        let _ = self.outgoing.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
        let waited = self.wait(deadline, |state| state.replies.get(&id).is_some_and(Option::is_some));
        let reply = self.state().replies.remove(&id).flatten();
        reply.ok_or_else(|| {
            self.notify("$/cancelRequest", json!({"id": id}));
            let late = format!("{} did not answer in time. It keeps working: call again, or use grep.", self.name);
            waited.err().unwrap_or(late.into())
        })
    }

    /// Whether `is_done` came true by the deadline. It is an error if the server ends or the call is cancelled.
    pub(crate) fn wait(&self, deadline: Deadline, is_done: impl Fn(&State) -> bool) -> Result<bool> {
        let mut reported = Instant::now();
        let mut state = self.state();
        while !is_done(&state) {
            if state.is_closed {
                return Err(self.last_words(state).into());
            } else if deadline.call.is_cancelled() {
                return Err("Cancelled.".into());
            } else if Instant::now() >= deadline.at {
                return Ok(false);
            } else if reported.elapsed().as_secs() >= 1 {
                let work = state.work.values().max().map_or("waiting", String::as_str);
                deadline.call.progress(0.0, &format!("{}: {work}", self.name));
                reported = Instant::now();
            }
            state = self.shared.1.wait_timeout(state, TICK).unwrap_or_else(|poisoned| poisoned.into_inner()).0;
        }
        Ok(true)
    }

    fn last_words(&self, mut state: MutexGuard<'_, State>) -> String {
        for _ in 0..40 {
            if state.open_streams == 0 {
                break;
            }
            state = self.shared.1.wait_timeout(state, TICK).unwrap_or_else(|poisoned| poisoned.into_inner()).0;
        }
        format!("{} ended. The next call starts it again.\n{}", self.name, state.stderr).trim_end().to_owned()
    }

    /// Asks the server to exit, so that it can save its index, and then makes sure.
    pub(crate) fn stop(&self) {
        let call = Call::new("", Value::Null);
        let deadline = Deadline { call: &call, at: Instant::now() + Duration::from_secs(1) };
        let _ = self.request("shutdown", Value::Null, deadline);
        self.notify("exit", Value::Null);
        let _ = self.wait(deadline, |state| state.is_closed);
        self.kill();
    }

    fn kill(&self) {
        let mut child = lock(&self.child);
        let _ = child.kill();
        let _ = child.wait();
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.kill();
    }
}

struct Reader {
    shared: Arc<(Mutex<State>, Condvar)>,
    outgoing: Sender<Value>,
    spec: Spec,
    root: PathBuf,
}

impl Reader {
    fn run(self, mut stdout: impl BufRead) {
        while let Some(body) = read_message(&mut stdout) {
            let Ok(message) = serde_json::from_slice::<Value>(&body) else { continue };
            let mut state = lock(&self.shared.0);
            if let Some(method) = message["method"].as_str() {
                state.note(method, &message["params"]);
                if let Some(id) = message.get("id") {
                    let _ = self.outgoing.send(self.answer(id, method, &message["params"]));
                }
            } else if let Some(reply) = message["id"].as_u64().and_then(|id| state.replies.get_mut(&id)) {
                *reply = Some(message);
            }
            self.shared.1.notify_all();
        }
        let mut state = lock(&self.shared.0);
        state.is_closed = true;
        state.open_streams -= 1;
        self.shared.1.notify_all();
    }

    fn answer(&self, id: &Value, method: &str, params: &Value) -> Value {
        let result = match method {
            "workspace/configuration" => {
                let section = |item: &Value| {
                    let keys = item["section"].as_str().unwrap_or_default().split_terminator('.');
                    keys.fold(&self.spec.settings, |settings, key| &settings[key]).clone()
                };
                params["items"].as_array().into_iter().flatten().map(section).collect()
            }
            "workspace/workspaceFolders" => json!([{"uri": uri_of(&self.root), "name": "root"}]),
            "workspace/applyEdit" => json!({"applied": false}),
            _ if method.starts_with("client/") || method.starts_with("window/") || method.ends_with("/refresh") => {
                Value::Null
            }
            _ => return json!({"jsonrpc": "2.0", "id": id, "error": {"code": METHOD_NOT_FOUND, "message": method}}),
        };
        json!({"jsonrpc": "2.0", "id": id, "result": result})
    }
}

/// A server that cannot start says why first, and then often prints a long trace.
fn keep_start(mut stderr: impl Read, state: &Mutex<State>) {
    let mut start = Vec::new();
    let _ = stderr.by_ref().take(STDERR_KEPT).read_to_end(&mut start);
    lock(state).stderr = String::from_utf8_lossy(&start).into_owned();
    let _ = io::copy(&mut stderr, &mut io::sink());
    lock(state).open_streams -= 1;
}
