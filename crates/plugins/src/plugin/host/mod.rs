//! Running a plugin, with or without a session.

pub(crate) mod answers;
mod launcher;
mod process;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agent_core::CancellationToken;
use answers::{CallResult, CommandResult, GateQuestion, Returned};
pub use launcher::Launcher;
use process::{HelperEvent, Process, Reports};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::files::blocking;
use super::package::manifest::{CONTRACTS, Gated};
use super::package::{Package, identity, only_sidecar};
use super::wire::{Request, level};
use super::{Problems, Report};

const GATE_PATIENCE: Duration = Duration::from_millis(500);
const POLL_PATIENCE: Duration = Duration::from_secs(2);
const STOP_PATIENCE: Duration = Duration::from_secs(4);
const START_PATIENCE: Duration = Duration::from_secs(30);
const CALL_PATIENCE: Duration = Duration::from_secs(300);

/// What a running plugin is given.
#[derive(Clone)]
#[non_exhaustive]
pub struct Setup {
    /// Where it works.
    pub working_directory: PathBuf,
    /// Its settings.
    pub settings: Value,
    /// How long a call may go without a report before the plugin counts as hung. The default is five minutes.
    /// Loading gets this long too, and 30 seconds at least.
    pub patience: Option<Duration>,
    /// Is told what happens outside any call.
    pub listener: Arc<dyn Fn(Signal) + Send + Sync>,
}

impl Setup {
    /// No settings, and nobody listens.
    pub fn new(working_directory: impl Into<PathBuf>) -> Self {
        Self {
            working_directory: working_directory.into(),
            settings: json!({}),
            patience: None,
            listener: Arc::new(drop),
        }
    }
}

/// What happens to a running plugin outside any call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Signal {
    /// It logged a line, or the host has something to say about it.
    Report(Report),
    /// It wants a turn with this goal.
    Goal(String),
    /// It printed this to its standard output or error.
    Printed(String),
}

/// A plugin in its helper process. If that dies, the next call starts it again.
///
/// This runs the plugin's code without asking anybody. [`Plugins`](super::Plugins) is what asks.
pub struct Instance {
    launcher: Launcher,
    pub(crate) package: Arc<Package>,
    setup: Setup,
    process: tokio::sync::Mutex<Option<Arc<Process>>>,
    stopped: CancellationToken,
}

impl Instance {
    /// Reads the plugin in `folder`, and runs nothing yet.
    ///
    /// # Errors
    /// What is wrong with its files.
    pub fn open(launcher: Launcher, folder: &Path, setup: Setup) -> Result<Self, Problems> {
        let (package, problems) = inspect(folder)?;
        problems.or(Self::new(launcher, package, setup))
    }

    pub(crate) fn new(launcher: Launcher, package: Package, setup: Setup) -> Self {
        let (process, stopped) = Default::default();
        Self { launcher, package: Arc::new(package), setup, process, stopped }
    }

    /// The plugin's name.
    pub fn name(&self) -> &str {
        &self.package.manifest.name
    }

    /// The names of its tools.
    pub fn tools(&self) -> Vec<&str> {
        self.package.manifest.tools.iter().map(|tool| tool.name.as_str()).collect()
    }

    /// The names of its slash commands.
    pub fn commands(&self) -> Vec<&str> {
        self.package.manifest.commands.iter().map(|command| command.name.as_str()).collect()
    }

    /// Loads and starts it, unless it is running.
    ///
    /// # Errors
    /// Where its library and its sidecar differ, or why it did not start.
    pub async fn start(&self) -> Result<(), Problems> {
        self.running().await.map(drop)
    }

    /// The question that a call would put to the user, if any.
    ///
    /// # Errors
    /// If there is no such tool, or the plugin had died and cannot be started again.
    pub async fn gate(&self, tool: &str, arguments: &Value) -> Result<Option<GateQuestion>, String> {
        let manifest = &self.package.manifest;
        let declared = manifest.tool(tool).ok_or_else(|| self.failure(format!("it has no tool '{tool}'")))?;
        let plain = GateQuestion::plain(manifest, declared);
        if declared.gated != Gated::Dynamic {
            return Ok((declared.gated == Gated::Always).then_some(plain));
        }
        self.ask_gate(tool, arguments, plain).await
    }

    /// Calls the plugin's `gate`. `plain` is the question where it gives no words of its own.
    pub(crate) async fn ask_gate(
        &self,
        tool: &str,
        arguments: &Value,
        plain: GateQuestion,
    ) -> Result<Option<GateQuestion>, String> {
        let process = self.process().await.map_err(|why| self.failure(why))?;
        let request = Request::Gate { tool: tool.into(), arguments: arguments.to_string() };
        let returned = timeout(GATE_PATIENCE, process.request(request, Duration::MAX, None)).await;
        let returned = returned.unwrap_or_else(|_| Err("it took longer than 500 ms".into()));
        Ok(answers::gate(&returned, &plain).unwrap_or_else(|why| {
            warn(&self.setup, format!("The permission check of '{tool}' failed, so you are asked: {why}"));
            Some(GateQuestion { always_askable: false, ..plain })
        }))
    }

    /// Runs a tool, whatever its gate says. Dropping the future cancels the call. A call that breaks is a failed result
    /// with the exit code -1.
    pub async fn invoke(
        &self,
        tool: &str,
        arguments: &Value,
        working_directory: &Path,
        reports: impl Fn(Report) + Send + 'static,
    ) -> CallResult {
        let folder = working_directory.to_string_lossy().into_owned();
        let request = Request::Invoke { tool: tool.into(), arguments: arguments.to_string(), folder };
        let returned = self.request(request, Some(Box::new(reports))).await;
        answers::call_result(&returned).unwrap_or_else(|why| CallResult::broken(self.failure(why)))
    }

    /// Runs a slash command.
    ///
    /// # Errors
    /// If the call broke.
    pub async fn command(&self, name: &str, arguments: &str) -> Result<CommandResult, String> {
        let request = Request::Command { name: name.into(), arguments: arguments.trim().into() };
        answers::command(&self.request(request, None).await).map_err(|why| self.failure(why))
    }

    /// Asks for its goals now, without waiting for the next poll. The listener has them when this returns.
    pub async fn collect_goals(&self) {
        let process = self.process.lock().await.clone();
        if let Some(process) = process {
            let _ = timeout(POLL_PATIENCE, process.request(Request::Drain, Duration::MAX, None)).await;
        }
    }

    /// Stops it for good, and ends all that it started.
    ///
    /// # Errors
    /// If its `stop` failed or hung. It is gone all the same.
    pub async fn stop(&self) -> Result<(), String> {
        self.stopped.cancel();
        let Some(process) = self.process.lock().await.take() else { return Ok(()) };
        let mut stopped = Ok(());
        if process.is_alive() {
            stopped = answers::envelope("stop", &process.request(Request::Stop, STOP_PATIENCE, None).await).map(drop);
        }
        process.end().await;
        stopped.map_err(|why| format!("The '{}' plugin did not stop cleanly: {why}", self.name()))
    }

    async fn request(&self, request: Request, reports: Option<Reports>) -> Returned {
        self.process().await?.request(request, self.setup.patience.unwrap_or(CALL_PATIENCE), reports).await
    }

    async fn process(&self) -> Result<Arc<Process>, String> {
        let running = self.running().await.map_err(|problems| format!("it cannot be started:\n{problems}"))?;
        Ok(running.ok_or("it has no library")?)
    }

    async fn running(&self) -> Result<Option<Arc<Process>>, Problems> {
        let running = async {
            let mut slot = self.process.lock().await;
            match slot.as_ref() {
                Some(process) if process.is_alive() => return Ok(slot.clone()),
                // Its children may hold a port or a lock that the next one needs.
                Some(process) => process.ended().await,
                None => {}
            }
            *slot = self.launch().await?.map(Arc::new);
            Ok(slot.clone())
        };
        let unloaded = || Err(Problems::one("start", "it was unloaded"));
        self.stopped.run_until_cancelled(running).await.unwrap_or_else(unloaded)
    }

    async fn launch(&self) -> Result<Option<Process>, Problems> {
        let Some(kind) = self.package.kind() else { return Ok(None) };
        let Setup { working_directory, settings, patience, .. } = &self.setup;
        let (package, setup) = (self.package.clone(), self.setup.clone());
        let process = self.launcher.launch(&self.package, kind, working_directory, move |event| match event {
            HelperEvent::Report(report) => (setup.listener)(Signal::Report(report)),
            HelperEvent::Printed(text) => (setup.listener)(Signal::Printed(text)),
            HelperEvent::Died(why) => warn(&setup, format!("The next call starts it again, because {why}")),
            HelperEvent::Submit(text) => match answers::goal(&text, &package.manifest) {
                Ok(goal) => (setup.listener)(Signal::Goal(goal)),
                Err(why) => warn(&setup, format!("Its goal was refused: {why}")),
            },
        })?;
        let patience = patience.unwrap_or_default().max(START_PATIENCE);
        launcher::handshake(&process, &self.package.manifest, patience).await.or(())?;
        let folder = working_directory.to_string_lossy();
        let context = json!({"workingDirectory": folder, "settings": settings, "hostContract": CONTRACTS.end()});
        let returned = process.request(Request::Start { context: context.to_string() }, patience, None).await;
        answers::envelope("start", &returned).map_err(|why| Problems::one("start", why))?;
        Ok(Some(process))
    }

    fn failure(&self, why: String) -> String {
        format!("The '{}' plugin failed: {why}", self.name())
    }
}

fn warn(setup: &Setup, line: String) {
    (setup.listener)(Signal::Report(Report::Log { level: level::WARNING, line }));
}

fn inspect(folder: &Path) -> Result<(Package, Problems), Problems> {
    let (package, mut problems) = Package::inspect(&only_sidecar(folder)?)?;
    problems.append(package.clashes(|_| None));
    if let Err(why) = identity::members(folder) {
        problems.add("folder", why);
    }
    Ok((package, problems))
}

/// Finds all that would refuse the load of the plugin in `folder`. It loads the library, and does not start it.
pub async fn check(launcher: &Launcher, folder: &Path) -> Problems {
    let folder = folder.to_owned();
    let (package, mut problems) = match blocking(move || inspect(&folder)).await {
        Ok(inspected) => inspected,
        Err(problems) => return problems,
    };
    let Some(kind) = package.kind().filter(|_| !problems.has("kind") && !problems.has("folder")) else {
        return problems;
    };
    let found = match launcher.launch(&package, kind, &package.folder, drop) {
        Ok(process) => {
            let found = launcher::handshake(&process, &package.manifest, START_PATIENCE).await;
            process.end().await;
            found
        }
        Err(problems) => problems,
    };
    // A library that embeds its sidecar repeats the sidecar's faults.
    for problem in found.iter() {
        if !problems.has(problem.field.trim_start_matches("describe.")) {
            problems.add(&problem.field, &problem.message);
        }
    }
    problems
}
