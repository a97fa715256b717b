//! One running language server, kept in step with the files on disk.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use cxagent_plugin_sdk::Result;
use serde_json::{Value, json};

use crate::connection::{Connection, State};
use crate::position::{self, uri_of};
use crate::settings::Spec;
use crate::{Deadline, folder};

/// No server says "I have finished". One that has said nothing for this long after a change is taken to have.
const QUIET: Duration = Duration::from_millis(400);
/// How long a server may take to speak of a file that it was given, before we go on without.
const FIRST_WORD: Duration = Duration::from_secs(5);
const MOST_OPEN: usize = 40;
const MOST_WATCHED: usize = 100_000;
/// `ContentModified` and `ServerCancelled`: the same request may work now.
const RETRY_CODES: [i64; 2] = [-32801, -32802];
const TSSERVER_REQUEST: &str = "typescript.tsserverRequest";

pub(crate) struct Server {
    spec: Spec,
    root: PathBuf,
    pub(crate) connection: Arc<Connection>,
    capabilities: Value,
    documents: BTreeMap<PathBuf, Document>,
    /// Counts up across documents, so that it also tells which one was sent longest ago.
    version: i64,
    on_disk: HashMap<PathBuf, (Option<SystemTime>, u64)>,
    /// When the server was last given something new, unless it has settled since.
    disturbed: Option<Instant>,
    /// The problems of the files that were checked since the project last changed.
    checked: HashMap<PathBuf, Vec<Value>>,
}

struct Document {
    text: String,
    version: i64,
}

impl Server {
    pub(crate) fn initialize(
        spec: &Spec,
        root: &Path,
        connection: Arc<Connection>,
        deadline: Deadline,
    ) -> Result<Self> {
        let on_disk = survey(root);
        let params = json!({
            "processId": std::process::id(),
            "clientInfo": {"name": "cxagent"},
            "rootUri": uri_of(root),
            "workspaceFolders": [{"uri": uri_of(root), "name": "root"}],
            "initializationOptions": spec.initialization_options,
            "capabilities": {
                "window": {"workDoneProgress": true},
                "workspace": {
                    "configuration": true,
                    "didChangeWatchedFiles": {"dynamicRegistration": true},
                    "symbol": {"symbolKind": {"valueSet": (1..=26).collect::<Vec<_>>()}},
                },
                "textDocument": {
                    "synchronization": {"didSave": true},
                    "definition": {"linkSupport": true},
                    "references": {},
                    "rename": {},
                    "documentSymbol": {
                        "hierarchicalDocumentSymbolSupport": true,
                        "symbolKind": {"valueSet": (1..=26).collect::<Vec<_>>()},
                    },
                    "publishDiagnostics": {"versionSupport": true},
                    "diagnostic": {},
                },
                "experimental": {"serverStatusNotification": true},
            },
        });
        let mut server = Self {
            spec: spec.clone(),
            root: root.into(),
            connection,
            capabilities: Value::Null,
            documents: BTreeMap::new(),
            version: 0,
            on_disk,
            disturbed: None,
            checked: HashMap::new(),
        };
        server.capabilities = server.ask("initialize", params, deadline)?["capabilities"].clone();
        server.connection.notify("initialized", json!({}));
        let settings = spec.settings.as_object().cloned().unwrap_or_default();
        server.connection.notify("workspace/didChangeConfiguration", json!({"settings": settings}));
        Ok(server)
    }

    pub(crate) fn open_files(&self) -> Vec<PathBuf> {
        self.documents.keys().cloned().collect()
    }

    /// As of the last [`prepare`](Self::prepare).
    pub(crate) fn project_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.on_disk.keys()
    }

    /// Tells the server what has changed on disk, gives it `file`, and waits until it has taken that in.
    pub(crate) fn prepare(&mut self, file: Option<&Path>, deadline: Deadline) -> Result<()> {
        let is_first = self.version == 0;
        let changed = self.report_changes();
        // Some servers only read a changed file again if it is open.
        let served = changed.into_iter().filter(|path| self.spec.serves(path)).take(MOST_OPEN / 2);
        for path in [self.open_files(), served.collect(), file.into_iter().map(Path::to_owned).collect()].concat() {
            self.send(&path);
        }
        if let Some(file) = file.filter(|_| is_first && !self.offers_pull()) {
            self.connection.wait(deadline.within(FIRST_WORD), |state| state.published.contains_key(file))?;
        }
        self.settle(deadline)
    }

    pub(crate) fn ask(&self, method: &str, params: Value, deadline: Deadline) -> Result<Value> {
        let mut retries = 3;
        loop {
            let reply = self.connection.request(method, params.clone(), deadline)?;
            let Some(error) = reply.get("error").filter(|error| !error.is_null()) else {
                return Ok(reply["result"].clone());
            };
            if retries == 0 || !RETRY_CODES.iter().any(|code| error["code"] == *code) {
                let message = position::clipped(error["message"].as_str().unwrap_or("no reason given"));
                return Err(format!("{} refused {method}: {message}", self.spec.name).into());
            }
            retries -= 1;
            self.wait_for_quiet(Instant::now(), deadline)?;
        }
    }

    /// The problems in each of `files` as it is now, or `None` if the server does not say.
    pub(crate) fn diagnostics(&mut self, files: &[PathBuf], deadline: Deadline) -> Result<Option<Vec<Vec<Value>>>> {
        let commands = self.capabilities["executeCommandProvider"]["commands"].as_array();
        let is_typescript = commands.is_some_and(|commands| commands.contains(&TSSERVER_REQUEST.into()));
        if is_typescript || self.offers_pull() {
            files.iter().for_each(|file| self.send(file));
        } else if !self.await_published(files, deadline)? {
            return Ok(None);
        }
        if is_typescript {
            return files
                .iter()
                .map(|file| self.typescript_diagnostics(file, deadline))
                .collect::<Result<_>>()
                .map(Some);
        }
        self.settle(deadline)?;
        let mut all = Vec::new();
        for file in files {
            let mut found = Vec::new();
            if self.offers_pull() {
                let report =
                    self.ask("textDocument/diagnostic", json!({"textDocument": {"uri": uri_of(file)}}), deadline)?;
                found.extend(report["items"].as_array().cloned().unwrap_or_default());
            }
            found.extend(
                self.connection.state().published.get(file).into_iter().flat_map(|one| one.diagnostics.clone()),
            );
            all.push(found);
        }
        Ok(Some(all))
    }

    /// As [`diagnostics`](Self::diagnostics), but a file is not checked again unless the project has changed.
    pub(crate) fn recent_diagnostics(
        &mut self,
        files: &[PathBuf],
        deadline: Deadline,
    ) -> Result<Option<Vec<Vec<Value>>>> {
        let unknown: Vec<_> = files.iter().filter(|file| !self.checked.contains_key(*file)).cloned().collect();
        if !unknown.is_empty() {
            let Some(found) = self.diagnostics(&unknown, deadline)? else { return Ok(None) };
            self.checked.extend(unknown.into_iter().zip(found));
        }
        let found = files.iter().map(|file| self.checked.get(file).cloned()).collect();
        if self.connection.state().is_busy() {
            self.checked.clear();
        }
        Ok(found)
    }

    /// A server need not publish again when only an imported file has changed, but it does for a file just opened.
    fn await_published(&mut self, files: &[PathBuf], deadline: Deadline) -> Result<bool> {
        files.iter().for_each(|file| self.close(file));
        // This request lets the empty lists that answer the closing go by.
        self.connection.request("$/cxagent/barrier", json!({}), deadline.within(QUIET)).ok();
        let closed_at = self.version;
        files.iter().for_each(|file| self.send(file));
        let is_fresh = |state: &State, file: &PathBuf| {
            state.published.get(file).is_some_and(|published| published.version.is_none_or(|seen| seen > closed_at))
        };
        self.connection.wait(deadline, |state| files.iter().all(|file| is_fresh(state, file)))
    }

    /// This server publishes an empty list before it has checked the types, and nothing says that more will come.
    fn typescript_diagnostics(&self, file: &Path, deadline: Deadline) -> Result<Vec<Value>> {
        let from_zero = |number: &Value| number.as_u64().unwrap_or(1).saturating_sub(1);
        let mut found = Vec::new();
        for kind in ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"] {
            let params = json!({"command": TSSERVER_REQUEST, "arguments": [kind, {"file": uri_of(file)}]});
            let reply = self.ask("workspace/executeCommand", params, deadline)?;
            found.extend(reply["body"].as_array().into_iter().flatten().map(|problem| {
                let (line, character) = (from_zero(&problem["start"]["line"]), from_zero(&problem["start"]["offset"]));
                json!({
                    "range": {"start": {"line": line, "character": character}},
                    "severity": if problem["category"] == "error" { 1 } else { 2 },
                    "message": problem["text"],
                    "code": problem["code"],
                })
            }));
        }
        Ok(found)
    }

    fn offers_pull(&self) -> bool {
        self.capabilities["diagnosticProvider"].is_object()
            || self.connection.state().registered.contains("textDocument/diagnostic")
    }

    /// Indexing gets three quarters of the time that is left. After that, a partial answer beats none.
    fn settle(&mut self, deadline: Deadline) -> Result<()> {
        let deadline = deadline.within(deadline.at.saturating_duration_since(Instant::now()) * 3 / 4);
        match self.disturbed.take() {
            Some(since) => self.wait_for_quiet(since, deadline),
            None => self.connection.wait(deadline, |state| !state.is_busy()).map(drop),
        }
    }

    fn wait_for_quiet(&self, since: Instant, deadline: Deadline) -> Result<()> {
        let last = |state: &State| state.last_activity.map_or(since, |activity| activity.max(since));
        self.connection.wait(deadline, |state| !state.is_busy() && last(state).elapsed() >= QUIET).map(drop)
    }

    /// Stands in for an editor's file watcher. Gives the files that are new or changed.
    fn report_changes(&mut self) -> Vec<PathBuf> {
        let (now, before) = (survey(&self.root), std::mem::take(&mut self.on_disk));
        let changed: Vec<_> = now.keys().filter(|path| before.get(*path) != now.get(*path)).cloned().collect();
        let kinds = changed.iter().map(|path| (path, if before.contains_key(path) { 2 } else { 1 }));
        let deleted = before.keys().filter(|path| !now.contains_key(*path)).map(|path| (path, 3));
        let changes: Vec<_> =
            kinds.chain(deleted).map(|(path, kind)| json!({"uri": uri_of(path), "type": kind})).collect();
        if !changes.is_empty() {
            self.connection.notify("workspace/didChangeWatchedFiles", json!({"changes": changes}));
            self.checked.clear();
            self.disturbed = Some(Instant::now());
        }
        self.on_disk = now;
        changed
    }

    /// Makes the server's copy of a file the one on disk.
    pub(crate) fn send(&mut self, file: &Path) {
        // A file that has become a link may lead anywhere.
        let Some(text) = position::read(file).filter(|_| folder::real(file) == file) else { return self.close(file) };
        let known = self.documents.get(file);
        if known.is_some_and(|document| document.text == text) {
            return;
        }
        self.version += 1;
        let (uri, version) = (uri_of(file), self.version);
        if known.is_some() {
            let change = json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": text}]});
            self.connection.notify("textDocument/didChange", change);
            self.checked.clear();
        } else {
            let oldest = self.documents.iter().min_by_key(|(_, document)| document.version);
            if let Some(oldest) = oldest.map(|(path, _)| path.clone()).filter(|_| self.documents.len() >= MOST_OPEN) {
                self.close(&oldest);
            }
            if !self.offers_pull() {
                self.connection.state().published.remove(file);
            }
            let item = json!({"uri": uri, "languageId": self.spec.language_id(file), "version": version, "text": text});
            self.connection.notify("textDocument/didOpen", json!({"textDocument": item}));
        }
        // Saving is what makes rust-analyzer run the compiler.
        if !matches!(self.capabilities["textDocumentSync"]["save"], Value::Null | Value::Bool(false)) {
            self.connection.notify("textDocument/didSave", json!({"textDocument": {"uri": uri}, "text": text}));
        }
        self.documents.insert(file.to_owned(), Document { text, version });
        self.disturbed = Some(Instant::now());
    }

    fn close(&mut self, file: &Path) {
        if self.documents.remove(file).is_some() {
            self.connection.notify("textDocument/didClose", json!({"textDocument": {"uri": uri_of(file)}}));
        }
    }
}

/// The project's own files, without what is ignored, hidden, secret or linked.
fn files(root: &Path) -> impl Iterator<Item = ignore::DirEntry> {
    let mut walk = ignore::WalkBuilder::new(root);
    let ignore_files = cxagent_os::IgnoreFiles::new(root);
    walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let is_output = is_folder && entry.path().join("CACHEDIR.TAG").exists();
        entry.file_name() != "node_modules" && !is_output && !ignore_files.ignores(entry.path(), is_folder)
    });
    let is_own = move |entry: &ignore::DirEntry| {
        entry.file_type().is_some_and(|kind| kind.is_file()) && folder::is_open(root, entry.path())
    };
    walk.build().flatten().filter(is_own).take(MOST_WATCHED)
}

fn survey(root: &Path) -> HashMap<PathBuf, (Option<SystemTime>, u64)> {
    let stamp = |entry: ignore::DirEntry| {
        let metadata = entry.metadata().ok()?;
        Some((entry.into_path(), (metadata.modified().ok(), metadata.len())))
    };
    files(root).filter_map(stamp).collect()
}
