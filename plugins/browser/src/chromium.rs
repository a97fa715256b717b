//! The browser's process, and the DevTools protocol with it: JSON messages that each end in a zero byte.

#[cfg(test)]
#[path = "chromium_fuzz.rs"]
mod fuzz;

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Child;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use cxagent_plugin_sdk::{Call, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::events::{Command, State, text};
use crate::sites::Sites;
use crate::{Settings, launch, lock};

const LARGEST_MESSAGE: u64 = 256 << 20;
const TICK: Duration = Duration::from_millis(20);

pub(crate) struct Chromium {
    child: Mutex<Child>,
    shared: Arc<Shared>,
    folder: TempDir,
}

struct Shared {
    outgoing: Sender<String>,
    inner: Mutex<Inner>,
    changed: Condvar,
}

struct Inner {
    state: State,
    last_id: u64,
    replies: HashMap<u64, Option<Value>>,
    is_closed: bool,
}

impl Chromium {
    pub(crate) fn start(settings: &Settings, sites: Arc<Mutex<Sites>>) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = builder.prefix("cxagent-browser-").permissions(private).tempdir()?;
        let mut child = launch::spawn(settings, folder.path())?;
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or("The browser has no pipes.")?;
        let (outgoing, queue) = mpsc::channel::<String>();
        let inner = Inner { state: State::new(sites), last_id: 0, replies: HashMap::new(), is_closed: false };
        let shared = Arc::new(Shared { outgoing, inner: Mutex::new(inner), changed: Condvar::new() });
        let reader = shared.clone();
        thread::spawn(move || queue.iter().try_for_each(|message| stdin.write_all(message.as_bytes())));
        thread::spawn(move || reader.read_all(BufReader::new(stdout)));
        Ok(Self { child: Mutex::new(child), shared, folder })
    }

    pub(crate) fn is_alive(&self) -> bool {
        !lock(&self.shared.inner).is_closed
    }

    pub(crate) fn with_state<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        work(&mut lock(&self.shared.inner).state)
    }

    pub(crate) fn tell(&self, command: Command) {
        self.shared.send(&mut lock(&self.shared.inner), command);
    }

    /// The command's result, or the browser's reason for refusing it.
    pub(crate) fn ask(&self, command: Command, call: &Call, until: Instant) -> Result<Result<Value, String>> {
        let mut inner = lock(&self.shared.inner);
        let id = self.shared.send(&mut inner, command);
        inner.replies.insert(id, None);
        let waited = self.wait_with(inner, call, until, |inner| inner.replies.get(&id).is_some_and(Option::is_some));
        let reply = lock(&self.shared.inner).replies.remove(&id).flatten();
        waited?;
        let mut reply = reply.ok_or("The page did not answer in time. Call browser_open to load it afresh.")?;
        Ok(reply["error"]["message"].as_str().map(str::to_owned).map_or_else(|| Ok(reply["result"].take()), Err))
    }

    /// Whether `is_done` came true in time. It is an error if the browser ends or the call is cancelled.
    pub(crate) fn wait(&self, call: &Call, until: Instant, is_done: impl Fn(&State) -> bool) -> Result<bool> {
        self.wait_with(lock(&self.shared.inner), call, until, |inner| is_done(&inner.state))
    }

    fn wait_with(
        &self,
        mut inner: MutexGuard<'_, Inner>,
        call: &Call,
        until: Instant,
        is_done: impl Fn(&Inner) -> bool,
    ) -> Result<bool> {
        loop {
            match (is_done(&inner), inner.is_closed) {
                (true, _) => return Ok(true),
                (_, true) => {
                    let said = launch::last_words(self.folder.path());
                    return Err(format!("The browser ended. browser_open starts it again. {said}").into());
                }
                _ if call.is_cancelled() => return Err("Cancelled.".into()),
                _ if Instant::now() >= until => return Ok(false),
                _ => inner = self.shared.changed.wait_timeout(inner, TICK).unwrap_or_else(PoisonError::into_inner).0,
            }
        }
    }

    /// Ends the browser and deletes its profile, even while a call is using it.
    pub(crate) fn close(&self) {
        self.tell((String::new(), "Browser.close", json!({})));
        let until = Instant::now() + Duration::from_secs(2);
        let mut child = lock(&self.child);
        while matches!(child.try_wait(), Ok(None)) && Instant::now() < until {
            thread::sleep(TICK);
        }
        let _ = child.kill();
        let _ = child.wait();
        // Its helper processes write for a moment longer.
        while std::fs::remove_dir_all(self.folder.path()).is_err()
            && self.folder.path().exists()
            && Instant::now() < until + Duration::from_millis(500)
        {
            thread::sleep(TICK);
        }
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        self.close();
    }
}

impl Shared {
    fn send(&self, inner: &mut Inner, (session, method, params): Command) -> u64 {
        inner.last_id += 1;
        let mut message = json!({"id": inner.last_id, "method": method, "params": params});
        if !session.is_empty() {
            message["sessionId"] = session.into();
        }
        let _ = self.outgoing.send(format!("{message}\0"));
        inner.last_id
    }

    fn read_all(&self, mut input: impl BufRead) {
        let mut bytes = Vec::new();
        while input.by_ref().take(LARGEST_MESSAGE).read_until(0, &mut bytes).is_ok() && bytes.pop() == Some(0) {
            let message = parse(&bytes);
            bytes.clear();
            let mut inner = lock(&self.inner);
            if let Some(method) = message["method"].as_str() {
                for command in inner.state.handle(text(&message["sessionId"]), method, &message["params"]) {
                    self.send(&mut inner, command);
                }
            } else if let Some(reply) = message["id"].as_u64().and_then(|id| inner.replies.get_mut(&id)) {
                *reply = Some(message);
            }
            self.changed.notify_all();
        }
        lock(&self.inner).is_closed = true;
        self.changed.notify_all();
    }
}

/// A page's strings may hold half of a surrogate pair, which JSON can spell and Rust cannot hold.
fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_else(|_| {
        let mut text = String::from_utf8_lossy(bytes).replace("\\\\", "\\u005c");
        for half in ["\\ud8", "\\ud9", "\\uda", "\\udb", "\\udc", "\\udd", "\\ude", "\\udf"] {
            text = text.split(half).enumerate().fold(String::new(), |whole, (index, part)| match index {
                0 => part.to_owned(),
                _ => whole + "\\ufffd" + part.get(2..).unwrap_or_default(),
            });
        }
        serde_json::from_str(&text).unwrap_or_default()
    })
}
