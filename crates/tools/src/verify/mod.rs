//! Checks of what a turn changed: each file's syntax, the archives that it made, and the project's own check.
//! The verdict goes by what ran, never by what the model says.

mod answer;
mod archive;
mod blame;
mod builds;
mod choice;
pub(crate) mod detect;
mod giving_up;
mod goal;
mod history;
mod proof;
mod roles;
pub(crate) mod runners;
mod scope;
mod stamps;
mod syntax;
pub(crate) mod test_commands;
mod turn;
mod verdict;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use agent_core::{Agent, Authority, Session, SessionBuilder, ToolOutput, async_trait, lock};
use cxagent_os::Confinement;
use cxagent_permissions::Overlay;
use serde_json::json;

use crate::shell::LONGEST_TIMEOUT;
use crate::shell::checks::CheckRuns;
pub use proof::{FileState, ScratchView};

/// Finds the changes that tools do not report, such as those of commands.
#[async_trait]
pub trait ChangeFinder: Send + Sync {
    /// The real paths of the files that differ from when the running turn began.
    async fn changed_so_far(&self, session: &Session) -> Vec<PathBuf>;

    /// What those of `paths` that differ held when the running turn began. Without this nothing is proved.
    async fn originals(&self, _session: &Session, _paths: &[PathBuf]) -> Originals {
        Originals::default()
    }
}

/// Changed files as they were before a turn.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Originals {
    /// By their real paths.
    pub files: Vec<(PathBuf, FileState)>,
    /// Whether no change can have gone unseen.
    pub is_complete: bool,
}

/// When a check is run again on the files from before the turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProofSetting {
    /// If it takes under a minute.
    #[default]
    Auto,
    /// However long it takes.
    Always,
    /// Not at all.
    Never,
}

/// Where a check was named. A later one goes before an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum CheckSource {
    /// The user's config.
    UserConfig,
    /// The project's config.
    ProjectConfig,
    /// `/verify`, in this session or an earlier one.
    Chosen,
    /// The command line.
    ThisRun,
}

/// Checks one session's changes. Cheap to clone.
#[derive(Clone)]
pub struct Verifier(Arc<Shared>);

struct Shared {
    finder: Arc<dyn ChangeFinder>,
    choice_file: PathBuf,
    /// An empty command turns the check off.
    named: Mutex<BTreeMap<CheckSource, String>>,
    has_offered: AtomicBool,
    proof: Mutex<ProofSetting>,
    views: Mutex<Option<proof::Views>>,
    turn: Mutex<turn::Turn>,
    /// For the turn that `/goal` is starting.
    next_goal: Mutex<Option<String>>,
}

impl Verifier {
    /// A verifier for one session. What `/verify` chooses for this project is kept in `choice_file`.
    pub fn new(finder: Arc<dyn ChangeFinder>, choice_file: PathBuf) -> Self {
        let (named, has_offered, proof, views, turn, next_goal) = Default::default();
        Self(Arc::new(Shared { finder, choice_file, named, has_offered, proof, views, turn, next_goal }))
    }

    /// Lets it run checks again in [`ScratchView`]s, which it keeps in `store`. `sandboxing` gives the session's
    /// sandbox on top of a view's mounts, for checks that ran confined.
    pub fn allow_views(
        &self,
        store: PathBuf,
        sandboxing: impl Fn(Overlay) -> Option<Arc<dyn Confinement>> + Send + Sync + 'static,
    ) {
        *lock(&self.0.views) = Some(proof::Views { store, sandboxing: Arc::new(sandboxing) });
    }

    /// Sets when checks are run again on the files from before the turn.
    pub fn set_proof(&self, setting: ProofSetting) {
        *lock(&self.0.proof) = setting;
    }

    /// When checks are run again on the files from before the turn.
    pub fn proof_setting(&self) -> ProofSetting {
        *lock(&self.0.proof)
    }

    /// The check's command, unless there is none or it is off.
    pub fn active_check(&self) -> Option<String> {
        self.check().map(|(_, command)| command).filter(|command| !command.is_empty())
    }

    /// Adds it to a session, with the syntax check, `/verify` and `/goal`. Add it after whatever completes a turn's list of
    /// changed files.
    pub fn equip(&self, builder: SessionBuilder) -> SessionBuilder {
        builder
            .extension(Arc::new(syntax::SyntaxCheck))
            .extension(Arc::new(self.clone()))
            .command(Arc::new(choice::VerifyCommand(self.clone())))
            .command(Arc::new(goal::GoalCommand(self.clone())))
    }

    /// Sets or forgets the shell command that `source` names. An empty one turns the check off.
    pub fn name_check(&self, source: CheckSource, command: Option<&str>) {
        let mut named = lock(&self.0.named);
        match command {
            Some(command) => named.insert(source, command.trim().into()),
            None => named.remove(&source),
        };
    }

    /// The command in force, which is empty if the check is off, and where it was named.
    pub fn check(&self) -> Option<(CheckSource, String)> {
        lock(&self.0.named).last_key_value().map(|(source, command)| (*source, command.clone()))
    }
}

/// The user named the command, so the gate is not asked. It runs what the model wrote, so it stays in the sandbox.
async fn run_check(agent: &Agent, command: &str) -> ToolOutput {
    CheckRuns::of(agent.session()).set_configured(Some(command));
    let arguments = json!({"command": command, "timeout_seconds": LONGEST_TIMEOUT.as_secs(), "unsandboxed": false});
    agent.run_tool("run_shell", arguments, Authority::User).await
}
