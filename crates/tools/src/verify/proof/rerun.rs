//! Running a check again, in a scratch view.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::{Agent, Authority, lock};
use cxagent_os::Confinement;
use cxagent_permissions::Overlay;
use serde_json::json;

use super::changes::{Changes, Mix};
use super::outside::{build_folders, server_of};
use super::view::ScratchView;
use crate::shell::checks::CheckRun;
use crate::shell::{Rerun, Reruns};
use crate::support::{CallKey, blocking};
use crate::verify::history::{Ending, Run};

/// Old code may hang, so a run gets this long, and five times what the check took.
const PATIENCE: Duration = Duration::from_secs(120);

type Sandboxing = dyn Fn(Overlay) -> Option<Arc<dyn Confinement>> + Send + Sync;

/// Where scratch views are kept, and how the sandbox is put over one.
#[derive(Clone)]
pub(in crate::verify) struct Views {
    pub(in crate::verify) store: PathBuf,
    pub(in crate::verify) sandboxing: Arc<Sandboxing>,
}

/// An agent's runs in views, whose results are no evidence about the files as they are.
#[derive(Default)]
pub(in crate::verify) struct ViewRuns {
    /// The `description` of the call that is about to begin.
    awaited: Mutex<Option<&'static str>>,
    /// They are remembered, since the result of one that was stopped can come at any time.
    titles: Mutex<HashMap<CallKey, &'static str>>,
    latest: Mutex<Option<CallKey>>,
    result: Mutex<Option<CheckRun>>,
}

impl ViewRuns {
    /// Notes the call, if its description shows that it is one of them.
    pub(in crate::verify) fn recognise(&self, call: CallKey, description: &str) {
        if let Some(title) = lock(&self.awaited).take_if(|title| *title == description) {
            lock(&self.titles).insert(call.clone(), title);
            *lock(&self.latest) = Some(call);
        }
    }

    pub(in crate::verify) fn title_of(&self, call: &CallKey) -> Option<&'static str> {
        lock(&self.titles).get(call).copied()
    }

    pub(in crate::verify) fn finish(&self, run: CheckRun) {
        if lock(&self.latest).as_ref() == Some(&run.call) {
            *lock(&self.result) = Some(run);
        }
    }
}

/// Forgets the run, also when the turn is stopped.
struct Withdrawn<'a>(&'a Agent);

impl Drop for Withdrawn<'_> {
    fn drop(&mut self) {
        let runs = self.0.local::<ViewRuns>();
        lock(&runs.awaited).take();
        lock(&runs.latest).take();
        lock(&runs.result).take();
        lock(&self.0.local::<Reruns>().0).take();
    }
}

/// One command in one view.
pub(super) struct Trial<'a> {
    agent: &'a Agent,
    pub(super) view: ScratchView,
    title: &'static str,
    command: String,
    timeout: Duration,
    entrance: Arc<dyn Confinement>,
}

impl<'a> Trial<'a> {
    /// The error says why `run` cannot be repeated on this mix.
    pub(super) async fn prepare(
        agent: &'a Agent,
        views: &Views,
        root: PathBuf,
        changes: &Changes,
        run: &Run,
        mix: Mix,
    ) -> Result<Self, String> {
        let command = run.check.repeat.clone().ok_or("the test command cannot be repeated apart from its line")?;
        if let Some(server) = server_of(&command) {
            return Err(format!("{server} runs the tests outside the scratch view"));
        }
        let mut files = changes.files(mix);
        files.retain(|(path, _)| agent.may_reveal(&root, path));
        let (store, line, folder) = (views.store.clone(), command.clone(), agent.folder());
        let is_confined = run.check.confined;
        let make = move |abandoned: &_| {
            let outside = build_folders(&root, &folder, &line);
            Ok(ScratchView::mount(&store, &root, &outside, &files).or_else(|why| {
                let stays_inside =
                    outside.is_empty() && !line.contains(&*root.to_string_lossy()) && !line.contains('~');
                if is_confined || !stays_inside {
                    return Err(why);
                }
                ScratchView::copy(&store, &root, &files, abandoned).map_err(|also| format!("{why}, and {also}"))
            }))
        };
        let view = blocking(make).await.map_err(|error| error.to_string())??;
        let mounted: Option<Arc<dyn Confinement>> = match view.overlay() {
            Some(overlay) if is_confined => {
                Some((views.sandboxing)(overlay).ok_or("the sandbox cannot cover the view")?)
            }
            Some(overlay) => Some(Arc::new(overlay)),
            None => None,
        };
        let command = if changes.changes_a_makefile() { format!("export MAKEFLAGS=-B; {command}") } else { command };
        let title = match mix {
            Mix::AllOld => "before this turn",
            Mix::OldTests => "earlier tests on the new code",
            Mix::OldCode => "tests on the earlier code",
            Mix::AllNew => "the new code, as a control",
        };
        Ok(Self { agent, entrance: view.entrance(mounted), view, title, command, timeout: PATIENCE + run.took() * 5 })
    }

    /// The user configured the command, or the gate allowed it in this turn, so it is not asked again.
    pub(super) async fn run(&self) -> Result<(Ending, CheckRun), String> {
        let _withdrawn = Withdrawn(self.agent);
        let runs = self.agent.local::<ViewRuns>();
        *lock(&runs.awaited) = Some(self.title);
        let rerun = Rerun { token: self.title.into(), confinement: self.entrance.clone() };
        *lock(&self.agent.local::<Reruns>().0) = Some(rerun);
        let arguments = json!({
            "command": self.command, "description": self.title, "timeout_seconds": self.timeout.as_secs(),
            "unsandboxed": false,
        });
        let output = self.agent.run_tool("run_shell", arguments, Authority::User).await;
        let result = lock(&runs.result).take();
        match result.map(|run| (Ending::of(&run), run)) {
            None => Err(agent_core::text::headline(&output.text, 200)),
            Some((Ending::Interrupted, _)) => Err(format!("the run did not finish ({})", self.title)),
            Some(ended) => Ok(ended),
        }
    }
}
