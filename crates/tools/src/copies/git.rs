//! Running git on a copy or on the user's folder. Neither's index or branch is touched unless a command says so.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use agent_core::text::{headline, thousands};
use cxagent_os::{Finished, RunOptions, Spawner};

use super::{Copies, PrivateCopy};

const PATIENCE: Duration = Duration::from_secs(600);
const LARGEST_OUTPUT: usize = 256 << 20;
const MOST_UNCOMMITTED: usize = 100_000;
const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "core.splitIndex=false",
    "gc.auto=0",
];

#[derive(Clone)]
pub(super) struct Git {
    spawner: Spawner,
    pub(super) top: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

/// A folder's files at one moment.
pub(super) struct Snapshot {
    pub(super) tree: String,
    /// What is neither ignored nor in the tree: repositories inside the folder, and new secret files.
    pub(super) left_out: Vec<PathBuf>,
}

/// One path that differs between two trees.
pub(super) struct Difference {
    pub(super) path: PathBuf,
    /// Git's object on the old side, if there is one.
    pub(super) old: Option<String>,
    pub(super) old_mode: String,
    pub(super) is_submodule: bool,
}

impl Copies {
    pub(super) fn git_at(&self, top: &Path) -> Git {
        Git { spawner: self.spawner.clone(), top: top.into(), variables: Vec::new() }
    }

    /// For the user's side of `copy`.
    pub(super) fn users_git(&self, copy: &PrivateCopy) -> Git {
        let git = self.git_at(copy.origin());
        if copy.has_own_repository {
            git.with("GIT_DIR", copy.beside("git")).with("GIT_WORK_TREE", copy.origin())
        } else {
            git
        }
    }
}

impl Git {
    pub(super) fn with(&self, variable: &'static str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.variables.push((variable, value.as_ref().into()));
        git
    }

    pub(super) async fn finish(
        &self,
        arguments: &[impl AsRef<OsStr>],
        input: Option<Vec<u8>>,
    ) -> Result<Finished, String> {
        let mut git = Command::new("git");
        git.current_dir(&self.top).args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(arguments);
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            git.env_remove(inherited);
        }
        git.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0").envs(self.variables.iter().cloned());
        let mut options = RunOptions::new(PATIENCE).output_limit(LARGEST_OUTPUT);
        options.stdin = input;
        let run = self.spawner.run(git, options).await.map_err(|error| format!("git could not be run: {error}"))?;
        if run.dropped > 0 { Err("git's output is over 256 MiB".into()) } else { Ok(run) }
    }

    pub(super) async fn bytes(
        &self,
        arguments: &[impl AsRef<OsStr>],
        input: Option<Vec<u8>>,
    ) -> Result<Vec<u8>, String> {
        let run = self.finish(arguments, input).await?;
        if run.success() {
            return Ok(run.stdout);
        }
        let said = String::from_utf8_lossy(&run.stderr);
        Err(format!("git failed: {}", headline(&said.trim().replace('\n', " "), 400)))
    }

    pub(super) async fn text(&self, arguments: &[&str]) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments, None).await?).trim_end().into())
    }

    pub(super) async fn path(&self, arguments: &[&str]) -> Result<PathBuf, String> {
        let mut bytes = self.bytes(arguments, None).await?;
        bytes.pop();
        Ok(self.top.join(OsString::from_vec(bytes)))
    }

    pub(super) async fn head(&self) -> Option<String> {
        self.text(&["rev-parse", "--quiet", "--verify", "HEAD^{commit}"]).await.ok()
    }

    /// Each path that git's status lists, with its two letters.
    async fn status(&self, flags: &[&str]) -> Result<Vec<([u8; 2], PathBuf)>, String> {
        // In a submodule git would run again, with a config that a command may have written.
        let arguments = [&["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all"], flags].concat();
        let listing = self.bytes(&arguments, None).await?;
        let entry = |line: &[u8]| Some((*line.first_chunk()?, PathBuf::from(OsStr::from_bytes(line.get(3..)?))));
        Ok(listing.split(|byte| *byte == 0).filter_map(entry).collect())
    }

    /// The files and whole folders that git ignores.
    pub(super) async fn ignored(&self) -> Result<Vec<PathBuf>, String> {
        let listed = self.status(&["--ignored=matching", "--untracked-files=normal"]).await?;
        Ok(listed
            .into_iter()
            .filter(|(state, _)| state == b"!!")
            .map(|(_, path)| path.components().collect())
            .collect())
    }

    /// Puts the folder's files in git's store, by way of an index of our own at `index`. A new file that `is_open`
    /// refuses stays out, since a sandboxed command could read it there.
    pub(super) async fn snapshot(
        &self,
        index: &Path,
        is_open: &(dyn Fn(&Path) -> bool + Sync),
    ) -> Result<Snapshot, String> {
        let mut listed = self.status(&["--untracked-files=all"]).await?;
        listed.retain(|(state, path)| state != b"??" || !cxagent_os::is_unfinished_write(path));
        if listed.is_empty()
            && let Ok(tree) = self.text(&["rev-parse", "--quiet", "--verify", "HEAD^{tree}"]).await
        {
            return Ok(Snapshot { tree, left_out: Vec::new() });
        }
        if listed.len() > MOST_UNCOMMITTED {
            let most = thousands(MOST_UNCOMMITTED as u64);
            return Err(format!("over {most} files in {} are neither committed nor ignored", self.top.display()));
        }
        let is_left_out = |(state, path): &([u8; 2], PathBuf)| {
            state == b"??" && (path.as_os_str().as_bytes().ends_with(b"/") || !is_open(&self.top.join(path)))
        };
        let (left_out, changed): (Vec<_>, Vec<_>) = listed.into_iter().partition(is_left_out);
        let own = self.with_index_like_the_real_one(index).await?;
        let paths = changed.iter().flat_map(|(_, path)| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        own.bytes(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], Some(paths)).await?;
        let tree = own.text(&["write-tree"]).await?;
        Ok(Snapshot { tree, left_out: left_out.into_iter().map(|(_, path)| path.components().collect()).collect() })
    }

    pub(super) async fn with_index_like_the_real_one(&self, index: &Path) -> Result<Self, String> {
        let real = self.path(&["rev-parse", "--git-path", "index"]).await?;
        let _ = (std::fs::remove_file(index), std::fs::remove_file(index.with_added_extension("lock")));
        if real.exists() {
            // By the index's date git knows which files may have changed within the second that it was written in.
            let copied = real.metadata().and_then(|it| it.modified()).and_then(|date| {
                std::fs::copy(&real, index)?;
                std::fs::File::open(index)?.set_modified(date)
            });
            copied.map_err(|error| format!("{} cannot be written: {error}", index.display()))?;
        }
        Ok(self.with("GIT_INDEX_FILE", index))
    }

    /// A commit of ours, which needs no name or key of the user's.
    pub(super) async fn commit(&self, tree: &str, parent: Option<&str>, message: &str) -> Result<String, String> {
        let mut git = self.clone();
        for (name, email) in [("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"), ("GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL")] {
            git = git.with(name, "cxagent").with(email, "cxagent@localhost");
        }
        let parent = parent.into_iter().flat_map(|parent| ["-p", parent]);
        git.text(&["commit-tree", "--no-gpg-sign", "-m", message, tree].into_iter().chain(parent).collect::<Vec<_>>())
            .await
    }

    pub(super) async fn differences(&self, old: &str, new: &str) -> Result<Vec<Difference>, String> {
        let listing = self.bytes(&["diff-tree", "-r", "-z", "--no-renames", old, new], None).await?;
        let fields: Vec<_> = listing.split(|byte| *byte == 0).collect();
        let difference = |pair: &[&[u8]]| {
            let head: Vec<_> = str::from_utf8(pair[0]).ok()?.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old, _, _] = head[..] else { return None };
            let object = |id: &str| id.contains(|digit| digit != '0').then(|| id.to_owned());
            Some(Difference {
                path: OsStr::from_bytes(pair[1]).into(),
                old: object(old),
                old_mode: old_mode.into(),
                is_submodule: [old_mode, new_mode].contains(&"160000"),
            })
        };
        Ok(fields.chunks_exact(2).filter_map(difference).collect())
    }
}
