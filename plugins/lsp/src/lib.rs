//! The lsp plugin: errors after each edit, renames, definitions, references and symbols from any language server.

mod connection;
mod edits;
#[path = "../../folder.rs"]
mod folder;
mod framing;
mod pool;
mod position;
mod rename;
mod report;
mod server;
mod settings;
mod users;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use cxagent_plugin_sdk::{
    AFTER_EDIT, BEFORE_EDIT, Call, Context, Edit, Gate, Output, Plugin, Reply, Result, export_plugin,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::edits::Edits;
use crate::folder::Folder;
use crate::pool::Pool;
use crate::position::uri_of;
use crate::report::Report;
use crate::server::Server;
use crate::settings::{Settings, Spec};

/// The plugin.
pub struct Lsp {
    folder: Folder,
    settings: Settings,
    pool: Pool,
    edits: Edits,
}

#[derive(Deserialize)]
struct Arguments {
    #[serde(alias = "file", alias = "file_path")]
    path: Option<String>,
    line: Option<usize>,
    #[serde(alias = "character")]
    column: Option<usize>,
    symbol: Option<String>,
    query: Option<String>,
    #[serde(alias = "newName")]
    new_name: Option<String>,
}

impl Arguments {
    fn path(&self) -> Option<&str> {
        self.path.as_deref().filter(|path| !matches!(*path, "" | "."))
    }
}

/// How long a call may still wait.
#[derive(Clone, Copy)]
struct Deadline<'a> {
    call: &'a Call,
    at: Instant,
}

impl Deadline<'_> {
    fn within(self, time: Duration) -> Self {
        Self { at: self.at.min(Instant::now() + time), ..self }
    }

    fn has_passed(self) -> bool {
        Instant::now() >= self.at || self.call.is_cancelled()
    }
}

impl Plugin for Lsp {
    fn start(context: Context) -> Result<Self> {
        let folder = Folder::new(&context.working_directory);
        Ok(Self { folder, settings: Settings::read(&context)?, pool: Pool::default(), edits: Edits::default() })
    }

    fn gate(&self, tool: &str, arguments: &Value) -> Option<Gate> {
        if tool == BEFORE_EDIT {
            return self.edit_gate(&Edit::from_arguments(arguments));
        }
        let arguments = Arguments::deserialize(arguments).ok()?;
        let path = arguments.path()?;
        let spec = self.settings.server_for(Path::new(path))?;
        let start = (spec.asks() && !self.pool.has_started(spec))
            .then(|| format!("start the language server {}, which may run this project's code", spec.name));
        match (start, self.folder.question("read", path)) {
            (Some(start), Some(read)) => Some(Gate::ask(format!("{start}, and {}", read.display)).once_only()),
            (Some(start), None) => Some(Gate::ask(start).scope(&spec.name)),
            (None, read) => read,
        }
    }

    fn invoke(&self, call: &Call) -> Result<Output> {
        match call.tool() {
            BEFORE_EDIT => return Ok(self.before_edit(call, &Edit::from_arguments(call.arguments()))),
            AFTER_EDIT => return Ok(self.after_edit(call, &Edit::from_arguments(call.arguments()))),
            "lsp_rename" => return self.rename(call),
            _ => {}
        }
        let arguments: Arguments = call.parse()?;
        let deadline = Deadline { call, at: Instant::now() + self.settings.timeout };
        let folder = folder::real(call.working_directory());
        let question = Question::new(call.tool(), &arguments)?;
        let mut report = Report::new(&folder);
        if let Some(path) = arguments.path() {
            let (spec, file, text) = self.file(call, path)?;
            let position = question.needs_position().then(|| position::wanted(&text, &arguments)).transpose()?;
            self.pool.with(spec, &spec.root(&folder, &file), deadline, |server| {
                question.put(server, spec, Some(&file), position, &mut report, deadline)
            })?;
        } else {
            // Only servers that the user has let start, or need not, can be used without a file to tell the gate.
            let mut running = self.pool.running_in(&folder);
            running.retain(|_| question.needs_no_file());
            if running.is_empty() {
                return Err("Give 'path': a source file, such as src/main.rs.".into());
            }
            for (spec, root) in running {
                self.pool.with(&spec, &root, deadline, |server| {
                    question.put(server, &spec, None, None, &mut report, deadline)
                })?;
            }
        }
        Ok(question.finish(report))
    }

    fn command(&self, _: &str, arguments: &str) -> Result<Reply> {
        let row = |spec: &Spec| {
            let state = if self.pool.is_running(spec) { "running" } else { "starts on first use" };
            format!("{} (.{}): {state}", spec.name, spec.extensions.join(" ."))
        };
        match arguments {
            "" => Ok(Reply::Reported(self.settings.servers.iter().map(row).collect::<Vec<_>>().join("\n"))),
            "restart" => self.stop().map(|()| Reply::Changed("Each server starts again on its next use.".into())),
            _ => Err("Use /lsp or /lsp restart.".into()),
        }
    }

    fn stop(&self) -> Result<()> {
        self.pool.stop();
        Ok(())
    }
}

impl Lsp {
    fn rename(&self, call: &Call) -> Result<Output> {
        let arguments: Arguments = call.parse()?;
        let deadline = Deadline { call, at: Instant::now() + self.settings.timeout };
        let folder = folder::real(call.working_directory());
        let new_name = arguments.new_name.as_deref().map(str::trim);
        let new_name = new_name.filter(|name| !name.is_empty() && !name.contains(char::is_whitespace));
        let new_name = new_name.ok_or("Give 'new_name': the name alone, such as total_price.")?;
        let (spec, file, text) =
            self.file(call, arguments.path().ok_or("Give 'path': a file that has the symbol.")?)?;
        let position = position::wanted(&text, &arguments)?;
        let answer = self.pool.with(spec, &spec.root(&folder, &file), deadline, |server| {
            server.prepare(Some(&file), deadline)?;
            // It would rename only the uses that it has found so far.
            if server.connection.state().is_busy() {
                return Err(
                    format!("Nothing was renamed: {} is still reading the project. Call again.", spec.name).into()
                );
            }
            let params = json!({"textDocument": {"uri": uri_of(&file)}, "position": position, "newName": new_name});
            server.ask("textDocument/rename", params, deadline)
        })?;
        rename::output(&answer, &folder)
    }

    /// The server is chosen by the name as written, which is what the gate went by.
    fn file(&self, call: &Call, path: &str) -> Result<(&Spec, PathBuf, String)> {
        let spec = self.settings.server_for(Path::new(path)).ok_or_else(|| {
            let served: Vec<_> = self.settings.servers.iter().map(|spec| spec.extensions.join(" .")).collect();
            format!(
                "No language server serves {path}. Give one file of these types, or use grep: .{}",
                served.join(" .")
            )
        })?;
        let file = self.folder.resolve(call, path)?;
        let text =
            position::read(&file).ok_or_else(|| format!("Cannot read {path}. Find the right path with glob."))?;
        Ok((spec, file, text))
    }
}

#[derive(Clone, Copy)]
enum Question<'a> {
    Definition,
    References,
    Outline,
    Search(&'a str),
    Diagnostics,
}

impl<'a> Question<'a> {
    fn new(tool: &str, arguments: &'a Arguments) -> Result<Self> {
        let query = arguments.query.as_deref().or(arguments.symbol.as_deref()).filter(|query| !query.is_empty());
        match tool {
            "lsp_definition" => Ok(Self::Definition),
            "lsp_references" => Ok(Self::References),
            "lsp_symbols" => Ok(query.map_or(Self::Outline, Self::Search)),
            "lsp_diagnostics" => Ok(Self::Diagnostics),
            _ => Err(format!("The plugin has no tool {tool}.").into()),
        }
    }

    fn needs_position(self) -> bool {
        matches!(self, Self::Definition | Self::References)
    }

    fn needs_no_file(self) -> bool {
        matches!(self, Self::Search(_) | Self::Diagnostics)
    }

    fn put(
        self,
        server: &mut Server,
        spec: &Spec,
        file: Option<&Path>,
        position: Option<Value>,
        report: &mut Report,
        deadline: Deadline,
    ) -> Result<()> {
        server.prepare(file, deadline)?;
        let mut params = json!({"textDocument": {"uri": file.map(uri_of)}});
        if let Some(position) = position {
            params["position"] = position;
        }
        match self {
            Self::Definition => report.locations(&server.ask("textDocument/definition", params, deadline)?),
            Self::References => {
                params["context"] = json!({"includeDeclaration": true});
                report.locations(&server.ask("textDocument/references", params, deadline)?);
            }
            Self::Outline => report.outline(&server.ask("textDocument/documentSymbol", params, deadline)?, 0),
            Self::Search(query) => {
                report.matches(&server.ask("workspace/symbol", json!({"query": query}), deadline)?)
            }
            Self::Diagnostics => {
                let own = || server.open_files().into_iter().filter(|file| report.may_show(file)).collect();
                for file in file.map_or_else(own, |file| vec![file.to_owned()]) {
                    let silent = format!("{} did not check {} in time. Call again.", spec.name, report.name(&file));
                    let found = server.diagnostics(std::slice::from_ref(&file), deadline)?.ok_or(silent)?;
                    report.problems(&file, found.concat());
                }
            }
        }
        if server.connection.state().is_busy() {
            report.note(format!("{} is still working, so this may be incomplete.", spec.name));
        }
        Ok(())
    }

    fn finish(self, report: Report) -> Output {
        match self {
            Self::Definition => {
                report.finish("definition", "No definition found. Try lsp_symbols with a query, or grep.")
            }
            Self::References => report.finish("reference", "No references found. Check the position, or try grep."),
            Self::Outline | Self::Search(_) => report.finish("symbol", "No symbols found."),
            Self::Diagnostics => report.finish("problem", "No problems found."),
        }
    }
}

/// A panic fails one call; what it held stays usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

export_plugin!(Lsp, include_str!("../lsp.plugin.json"));
