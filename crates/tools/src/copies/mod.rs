//! Private copies of the user's folder. Each is a git worktree that starts from the user's files as they are, and whose
//! changes can be merged back.

mod create;
mod environment;
mod git;
mod ignored;
mod land;
mod merge;
mod placement;
mod record;
mod tools;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::{Agent, CopyPlace, SessionBuilder, any_path};
use cxagent_os::Spawner;
use cxagent_permissions::has_secret_name;
use serde::{Deserialize, Serialize};

pub(crate) use environment::variables;
pub use land::{Changes, Landing};
pub use placement::{current_copy, enter_copy, leave_copy};
use record::Holds;

/// Makes, lands and removes the private copies of one session. Cheap to clone. An error is a text for the user.
#[derive(Clone)]
pub struct Copies {
    spawner: Spawner,
    /// Where they are, each beside its record.
    store: PathBuf,
    holds: Arc<Holds>,
}

/// One private copy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PrivateCopy {
    /// Its top folder.
    #[serde(with = "any_path")]
    pub root: PathBuf,
    /// What stands for `outside` in it.
    #[serde(with = "any_path")]
    pub inside: PathBuf,
    /// The user's folder.
    #[serde(with = "any_path")]
    pub outside: PathBuf,
    /// The branch that it has checked out.
    pub branch: String,
    /// The commit with the files that it started from.
    base: String,
    /// The user's folder is in no repository, so the copy has one of its own.
    has_own_repository: bool,
    /// When it was made, in milliseconds since the Unix epoch.
    made_at: u64,
    /// Nobody will go on working in it, so after a crash only its changes are kept.
    is_temporary: bool,
    /// What git ignores that it has had from the start.
    #[serde(with = "any_path::list")]
    ignored: Vec<PathBuf>,
}

impl PrivateCopy {
    /// What `/land` and `/discard` know it by.
    pub fn name(&self) -> String {
        self.root.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// Whether its branch is in the user's repository.
    pub fn has_branch(&self) -> bool {
        !self.has_own_repository
    }

    /// Where it is, for a turn's report.
    pub fn place(&self) -> CopyPlace {
        let mut place = CopyPlace::default();
        place.name = self.name();
        place.folder.clone_from(&self.inside);
        place.branch = self.has_branch().then(|| self.branch.clone());
        place
    }

    /// A file beside it that is removed with it.
    pub fn beside(&self, ending: &str) -> PathBuf {
        self.root.with_added_extension(ending)
    }

    /// What `root` is a copy of.
    fn origin(&self) -> &Path {
        let depth = self.inside.strip_prefix(&self.root).map_or(0, |below| below.iter().count());
        self.outside.ancestors().nth(depth).unwrap_or(&self.outside)
    }
}

impl Copies {
    /// The copies are kept in `store`. Nothing is read or made yet.
    pub fn new(spawner: Spawner, store: PathBuf) -> Self {
        Self { spawner, store, holds: Arc::default() }
    }

    /// Adds `enter_worktree` and `exit_worktree`, and keeps each agent that works in a copy there.
    pub fn equip(&self, builder: SessionBuilder) -> SessionBuilder {
        self.equip_without_tools(builder)
            .tool(Arc::new(tools::Enter(self.clone())))
            .tool(Arc::new(tools::Exit(self.clone())))
    }

    /// The same for a session that stays in the copy that it is put in.
    pub fn equip_without_tools(&self, builder: SessionBuilder) -> SessionBuilder {
        builder.extension(Arc::new(placement::Placement(self.clone())))
    }
}

/// Whether the file at `path`, below `top`, may go into git's objects. A sandboxed command can read those in any mode.
fn is_open(agent: &Agent, top: &Path, path: &Path) -> bool {
    !has_secret_name(path) && agent.may_reveal(top, path)
}

/// Runs file work off the runtime's thread.
async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> std::io::Result<T> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}
