//! A commit that is put together in an index of its own, so that what the user has staged or edited stays out of it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use agent_core::SlashError;
use agent_core::text::clip;
use cxagent_os::{Finished, RunOptions, Spawner};
use tempfile::TempDir;

use crate::undo::journal::Change;
use crate::undo::store::Store;
use crate::undo::version::Version;

/// Hooks may run tests.
const PATIENCE: Duration = Duration::from_secs(15 * 60);
const LARGEST_OUTPUT: usize = 128 << 20;
const FILE: u32 = 0o100_644;
const PROGRAM: u32 = 0o100_755;
const LINK: u32 = 0o120_000;

/// A file as git sees it: its mode and its bytes. `None` if there is none.
type Content = Option<(u32, Vec<u8>)>;

/// What one turn did to one file.
pub(super) struct Edit {
    path: PathBuf,
    /// When the turn began.
    at: u64,
    /// Before and after; `None` if no copy was saved.
    ends: Option<(Content, Content)>,
}

impl Edit {
    pub(super) fn new(store: &Store, base: &Path, change: &Change, at: u64) -> Self {
        let content = |version: &Version| match version {
            Version::Absent | Version::Folder { .. } => Some(None),
            Version::Link(target) => Some(Some((LINK, target.as_os_str().as_bytes().to_vec()))),
            Version::File { hash, mode } => {
                Some(Some((if mode & 0o100 == 0 { FILE } else { PROGRAM }, store.content(hash).ok()?)))
            }
            Version::Unsaved(_) | Version::Unknown => None,
        };
        Self { path: base.join(&change.path.0), at, ends: content(&change.before).zip(content(&change.after)) }
    }
}

pub(super) struct Staging {
    spawner: Spawner,
    pub(super) top: PathBuf,
    scratch: TempDir,
    /// The commit that it starts from; empty before the first.
    head: String,
    paths: Vec<PathBuf>,
}

impl Staging {
    pub(super) async fn begin(spawner: Spawner, folder: &Path) -> Result<Self, SlashError> {
        let mut staging =
            Self { spawner, top: folder.into(), scratch: TempDir::new()?, head: String::new(), paths: Vec::new() };
        let top = staging.attempt(staging.git(["rev-parse", "--show-toplevel"]), Vec::new()).await?;
        if !top.success() {
            return Err(format!("There is no git repository to commit to. {}", complaint(&top)).into());
        }
        staging.top = OsStr::from_bytes(top.stdout.strip_suffix(b"\n").unwrap_or(&top.stdout)).into();
        for marker in ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"] {
            if !staging.revision(marker).await?.is_empty() {
                return Err("A merge, cherry-pick or revert is in progress. Finish it with git first.".into());
            }
        }
        staging.head = staging.revision("HEAD").await?;
        staging
            .run(staging.in_own_index(["read-tree", if staging.head.is_empty() { "--empty" } else { &staging.head }]))
            .await?;
        Ok(staging)
    }

    /// The real paths of all that is uncommitted and not ignored.
    pub(super) async fn changed_files(&self) -> Result<Vec<PathBuf>, SlashError> {
        let listing =
            self.run(self.git(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"])).await?;
        let names = listing.split(|byte| *byte == 0).filter_map(|entry| entry.get(3..));
        Ok(names.map(|name| self.top.join(OsStr::from_bytes(name))).collect())
    }

    /// Applies the edits to the files as they were last committed. Gives the files to which they do not apply.
    pub(super) async fn add(&mut self, edits: Vec<Edit>) -> Result<Vec<PathBuf>, SlashError> {
        let mut by_file: BTreeMap<PathBuf, Vec<Edit>> = BTreeMap::new();
        for edit in edits {
            by_file.entry(edit.path.strip_prefix(&self.top)?.into()).or_default().push(edit);
        }
        let mut left_out = Vec::new();
        for (path, edits) in by_file {
            let committed = self.committed(&path).await?;
            match self.replay(&path, committed.clone(), edits).await? {
                None => left_out.push(path),
                Some(content) if content == committed => {}
                Some(content) => {
                    self.stage(&path, content).await?;
                    self.paths.push(path);
                }
            }
        }
        Ok(left_out)
    }

    /// From the top of the repository.
    pub(super) fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    pub(super) async fn diff(&self, without: &[&PathBuf]) -> Result<String, SlashError> {
        let mut git = self.in_own_index([
            "diff",
            "--cached",
            "--no-color",
            "--no-ext-diff",
            "--src-prefix=a/",
            "--dst-prefix=b/",
            "--",
        ]);
        git.args(without.iter().map(|path| joined(":(exclude,literal)", path)));
        Ok(String::from_utf8_lossy(&self.run(git).await?).into())
    }

    pub(super) async fn summary(&self) -> Result<String, SlashError> {
        Ok(String::from_utf8_lossy(
            &self.run(self.in_own_index(["diff", "--cached", "--no-color", "--stat=72"])).await?,
        )
        .into())
    }

    pub(super) async fn recent_messages(&self) -> String {
        let log = self.run(self.git(["log", "-12", "--no-merges", "--no-show-signature", "--format=%B---"])).await;
        String::from_utf8_lossy(&log.unwrap_or_default()).into()
    }

    /// Gives the start of the commit's id.
    pub(super) async fn commit(&self, message: &str) -> Result<String, SlashError> {
        // An index that began at another commit would take back whatever was committed since.
        if self.revision("HEAD").await? != self.head {
            return Err("Another commit was made meanwhile. Run /commit again.".into());
        }
        let made = self.attempt(self.in_own_index(["commit", "--quiet", "--file=-"]), message.into()).await?;
        if !made.success() {
            return Err(format!("Nothing was committed. {}", complaint(&made)).into());
        }
        let names =
            self.paths.iter().flat_map(|path| [joined(":(literal)", path).into_vec(), vec![0]]).flatten().collect();
        let reset = self
            .attempt(self.git(["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"]), names)
            .await?;
        if !reset.success() {
            return Err(format!(
                "The commit was made, but git's index is behind it. Run git reset. {}",
                complaint(&reset)
            )
            .into());
        }
        Ok(self.revision("HEAD").await?.chars().take(7).collect())
    }

    /// The file as a checkout of the last commit would write it.
    async fn committed(&self, path: &Path) -> Result<Content, SlashError> {
        let mut list = self.in_own_index(["ls-files", "--stage", "--"]);
        list.arg(joined(":(literal)", path));
        let listed = String::from_utf8_lossy(&self.run(list).await?).into_owned();
        let mut words = listed.split(' ');
        let (Some(Ok(mode)), Some(id)) = (words.next().map(|mode| u32::from_str_radix(mode, 8)), words.next()) else {
            return Ok(None);
        };
        let mut show = self.git(["cat-file"]);
        if mode == LINK {
            show.arg("blob");
        } else {
            show.arg("--filters").arg(joined("--path=", path));
        }
        show.arg(id);
        Ok(Some((mode, self.run(show).await?)))
    }

    /// `None` if an edit overlaps somebody else's uncommitted one.
    async fn replay(&self, path: &Path, mut content: Content, edits: Vec<Edit>) -> Result<Option<Content>, SlashError> {
        let mut log = self.git(["log", "-1", "--no-show-signature", "--format=%ct", "--"]);
        log.arg(joined(":(literal)", path));
        let last_commit = String::from_utf8_lossy(&self.run(log).await.unwrap_or_default()).trim().parse().unwrap_or(0);
        let is_committed = |edit: &Edit| edit.ends.as_ref().is_some_and(|(_, after)| *after == content);
        let first = edits.iter().rposition(is_committed).map_or(0, |index| index + 1);
        let newest = edits.len().saturating_sub(1);
        for (index, edit) in edits.into_iter().enumerate().skip(first) {
            let merged = match edit.ends {
                Some((before, after)) => self.merge(&content, before, after).await?,
                None => None,
            };
            match merged {
                Some(merged) => content = merged,
                // It was committed together with later edits of the same lines.
                None if index < newest && edit.at / 1000 <= last_commit => {}
                None => return Ok(None),
            }
        }
        Ok(Some(content))
    }

    async fn merge(&self, ours: &Content, before: Content, after: Content) -> Result<Option<Content>, SlashError> {
        if *ours == before || *ours == after {
            return Ok(Some(after));
        }
        let (Some((own_mode, ours)), Some((old_mode, before)), Some((new_mode, after))) = (ours, before, after) else {
            return Ok(None);
        };
        let mode = if old_mode == new_mode { *own_mode } else { new_mode };
        let mut git = self.git(["merge-file", "--stdout", "--quiet"]);
        for (name, bytes) in [("ours", ours), ("before", &before), ("after", &after)] {
            let file = self.scratch.path().join(name);
            std::fs::write(&file, bytes)?;
            git.arg(file);
        }
        let merged = self.attempt(git, Vec::new()).await?;
        Ok(merged.success().then_some(Some((mode, merged.stdout))))
    }

    async fn stage(&self, path: &Path, content: Content) -> Result<(), SlashError> {
        let mut update = self.in_own_index(["update-index"]);
        if let Some((mode, bytes)) = content {
            let mut store = self.git(["hash-object", "-w", "--stdin"]);
            store.args((mode != LINK).then(|| joined("--path=", path)));
            let id = succeeded(self.attempt(store, bytes).await?)?;
            update.args(["--add", "--replace", "--cacheinfo"]);
            update.arg(joined(&format!("{mode:o},{},", String::from_utf8_lossy(&id).trim()), path));
        } else {
            update.args(["--force-remove", "--"]).arg(path);
        }
        self.run(update).await.map(drop)
    }

    /// Empty if there is none of that name.
    async fn revision(&self, name: &str) -> Result<String, SlashError> {
        let found = self.attempt(self.git(["rev-parse", "--verify", "--quiet", name]), Vec::new()).await?;
        Ok(String::from_utf8_lossy(&found.stdout).trim().into())
    }

    fn git<const N: usize>(&self, arguments: [&str; N]) -> Command {
        let mut command = Command::new("git");
        command.args(["--no-pager", "-c", "core.quotePath=false"]).args(arguments).current_dir(&self.top);
        command
    }

    fn in_own_index<const N: usize>(&self, arguments: [&str; N]) -> Command {
        let mut command = self.git(arguments);
        command.env("GIT_INDEX_FILE", self.scratch.path().join("index"));
        command
    }

    async fn run(&self, command: Command) -> Result<Vec<u8>, SlashError> {
        succeeded(self.attempt(command, Vec::new()).await?)
    }

    async fn attempt(&self, command: Command, input: Vec<u8>) -> Result<Finished, SlashError> {
        let options = RunOptions::new(PATIENCE).stdin(input).output_limit(LARGEST_OUTPUT);
        match self.spawner.run(command, options).await {
            Ok(finished) if finished.dropped > 0 => Err("The changes are too large for /commit. Use git.".into()),
            Ok(finished) => Ok(finished),
            Err(error) => Err(format!("git cannot be run: {error}. Check that it is installed.").into()),
        }
    }
}

fn succeeded(finished: Finished) -> Result<Vec<u8>, SlashError> {
    if finished.success() { Ok(finished.stdout) } else { Err(complaint(&finished).into()) }
}

fn complaint(finished: &Finished) -> String {
    let said = [&finished.stdout, &finished.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat();
    format!("git said: {}", clip(said.trim(), 4000))
}

fn joined(start: &str, path: &Path) -> OsString {
    [OsStr::new(start), path.as_os_str()].into_iter().collect()
}
