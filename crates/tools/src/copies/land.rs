//! What a copy has changed, and the ways in which that can end: in the user's folder, in a commit, or on a branch.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agent_core::Agent;

use super::git::Git;
use super::ignored::written_since;
use super::merge::{Merge, Side, read_below};
use super::placement::written_by_tools;
use super::{Copies, PrivateCopy, off_thread};
use crate::FileState;

const LONGEST_DIFF: usize = 1 << 20;
const USERS_LABEL: &str = "the user's folder";
const COPYS_LABEL: &str = "this copy";
/// Not worth naming among what a command left behind.
const CACHES: &[&str] = &["__pycache__", "target", ".DS_Store"];

/// What has changed in a copy since it was made.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Changes {
    /// The files that landing would change, from the top of the copy.
    pub files: Vec<PathBuf>,
    /// A unified diff of those that git follows, cut at 1 MiB.
    pub diff: String,
    /// How many lines were added and removed.
    pub lines: (u64, u64),
    /// Those of `files` that git does not follow, and that a file tool wrote.
    pub outside_git: Vec<PathBuf>,
    /// What commands made or changed that git does not follow. It is not landed.
    pub left_behind: Vec<PathBuf>,
    tree: String,
}

/// Changes that are merged with the user's, and not yet written.
pub struct Landing {
    merge: Merge,
    git: Git,
    commit: Option<PreparedCommit>,
}

struct PreparedCommit {
    id: String,
    parent: Option<String>,
    subject: String,
    patch: Vec<u8>,
}

impl Copies {
    /// What has changed in `copy`. If only its branch was kept, its folder is made again.
    pub async fn changes(&self, agent: &Agent, copy: &PrivateCopy) -> Result<Changes, String> {
        if !copy.root.exists() {
            let add =
                ["worktree".as_ref(), "add".as_ref(), "--force".as_ref(), copy.root.as_os_str(), copy.branch.as_ref()];
            let gone = |why| format!("The private copy {0} is gone ({why}). /discard {0} forgets it.", copy.name());
            self.users_git(copy).bytes(&add, None).await.map_err(gone)?;
        }
        let git = self.git_at(&copy.root);
        let is_open = |path: &Path| is_open(agent, copy, path);
        let snapshot = git.snapshot(&copy.beside("index"), &is_open).await?;
        let (submodules, followed): (Vec<_>, Vec<_>) =
            git.differences(&copy.base, &snapshot.tree).await?.into_iter().partition(|it| it.is_submodule);
        let mut changes = Changes { files: followed.into_iter().map(|it| it.path).collect(), ..Changes::default() };

        let mut others = [git.ignored().await?, snapshot.left_out].concat();
        others.extend(submodules.into_iter().map(|it| it.path));
        let is_outside_git = |path: &PathBuf| {
            others.iter().chain(&copy.ignored).any(|other| path.starts_with(other)) && !changes.files.contains(path)
        };
        let differs = |path: &PathBuf| read_below(&copy.root, path) != read_below(copy.origin(), path);
        changes.outside_git =
            written_by_tools(copy).into_iter().filter(|path| is_outside_git(path) && differs(path)).collect();
        let is_cache = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            CACHES.contains(&&*name) || name.ends_with("_cache")
        };
        others.retain(|path| !copy.ignored.contains(path) && !changes.outside_git.contains(path) && !is_cache(path));
        let is_edited = |path: &&PathBuf| {
            let mut written = written_since(&copy.root.join(path), made_at(copy));
            let is_unlanded = |file: PathBuf| !changes.outside_git.contains(&file) && differs(&file);
            written.any(|file| file.strip_prefix(&copy.root).is_ok_and(|file| is_unlanded(file.into())))
        };
        others.extend(copy.ignored.iter().filter(|path| !is_cache(path)).filter(is_edited).cloned());
        changes.left_behind = others;
        changes.files.extend(changes.outside_git.iter().cloned());

        let diff =
            git.text(&["diff-tree", "-p", "-M", "--no-ext-diff", "--no-textconv", &copy.base, &snapshot.tree]).await?;
        let counts = git.text(&["diff-tree", "-r", "-M", "--numstat", &copy.base, &snapshot.tree]).await?;
        let column = |index| counts.lines().filter_map(|line| line.split('\t').nth(index)?.parse::<u64>().ok()).sum();
        changes.lines = (column(0), column(1));
        changes.diff = agent_core::text::clip(&diff, LONGEST_DIFF).into();
        changes.tree = snapshot.tree;
        Ok(changes)
    }

    /// In doubt it has. What commands made counts too, since it may be what the user asked for.
    pub async fn has_changes(&self, agent: &Agent, copy: &PrivateCopy) -> bool {
        let tips = self.git_at(&copy.root).text(&["rev-parse", "HEAD", &copy.branch]).await;
        let is_unchanged = |changes: Changes| changes.files.is_empty() && changes.left_behind.is_empty();
        !(tips.is_ok_and(|tips| tips.lines().all(|tip| tip == copy.base))
            && self.copies_of(copy).is_empty()
            && self.changes(agent, copy).await.is_ok_and(is_unchanged))
    }

    /// Merges `changes` with what the user has done meanwhile. With a message, they are to be a commit too.
    pub async fn prepare_landing(
        &self,
        agent: &Agent,
        copy: &PrivateCopy,
        changes: &Changes,
        message: Option<&str>,
    ) -> Result<Landing, String> {
        let git = self.users_git(copy);
        let users_tree = git.snapshot(&copy.beside("index"), &|path| is_open(agent, copy, path)).await?.tree;
        let from = Side { top: &copy.root, tree: &changes.tree, label: COPYS_LABEL };
        let into = Side { top: copy.origin(), tree: &users_tree, label: USERS_LABEL };
        let mut merge = Merge::new(&git, &copy.base, &from, &into, &copy.beside("merge")).await?;
        for path in &changes.outside_git {
            let [new, now] = [&copy.root, copy.origin()].map(|top| read_below(top, path));
            if has_user_changed(copy, path) || [&new, &now].contains(&&FileState::Unknown) {
                merge.conflicts.push((path.clone(), "both sides changed it, and git does not follow it"));
            } else {
                merge.writes.insert(path.clone(), (now, new));
            }
        }
        merge.find_obstacles();
        let mark = format!("<<<<<<< {COPYS_LABEL}");
        let has_mark = |state: &FileState| matches!(state, FileState::File { bytes, .. } if bytes.split(|it| *it == b'\n').any(|line| line.trim_ascii_end() == mark.as_bytes()));
        let marked = merge.writes.iter().filter(|(_, (_, new))| has_mark(new));
        merge
            .conflicts
            .extend(marked.map(|(path, _)| (path.clone(), "it still has the marks of a conflict")).collect::<Vec<_>>());
        let commit = match message.filter(|_| merge.conflicts.is_empty()) {
            Some(message) => Some(prepare_commit(&git, copy, changes, message).await?),
            None => None,
        };
        Ok(Landing { merge, git, commit })
    }

    /// Brings what the user has done meanwhile into the copy, with git's marks where both changed the same lines. Gives
    /// each conflict, with why it is one.
    pub async fn catch_up(
        &self,
        agent: &Agent,
        copy: &mut PrivateCopy,
    ) -> Result<Vec<(PathBuf, &'static str)>, String> {
        let (git, changes) = (self.users_git(copy), self.changes(agent, copy).await?);
        let users_tree = git.snapshot(&copy.beside("index"), &|path| is_open(agent, copy, path)).await?.tree;
        let from = Side { top: copy.origin(), tree: &users_tree, label: USERS_LABEL };
        let into = Side { top: &copy.root, tree: &changes.tree, label: COPYS_LABEL };
        let mut merge = Merge::new(&git, &copy.base, &from, &into, &copy.beside("merge")).await?;
        let mut stuck = merge.settle_unmarked_for(from.top);
        stuck.extend(changes.outside_git.iter().filter(|path| has_user_changed(copy, path)).cloned());
        if let Some(path) = stuck.first() {
            return Err(format!(
                "{} cannot be merged. Make it the same in your folder and in {}, and try again.",
                path.display(),
                copy.root.display()
            ));
        }
        let own = self.git_at(&copy.root);
        let base =
            git.commit(&users_tree, own.head().await.as_deref(), "The user's files, as they were merged").await?;
        let conflicts = off_thread(move || merge.write().map(|()| merge.conflicts)).await?;
        own.text(&["reset", "--quiet", &base]).await?;
        copy.base = base;
        self.save(copy, super::record::Stage::InUse)?;
        Ok(conflicts)
    }

    /// Commits the changes on the copy's branch, and removes its folder unless that holds more than the branch does.
    /// Tells whether the folder is gone.
    pub async fn keep_branch(&self, agent: &Agent, copy: &PrivateCopy, message: &str) -> Result<bool, String> {
        let (git, changes) = (self.git_at(&copy.root), self.changes(agent, copy).await?);
        let head = git.head().await;
        let tip = match head {
            Some(head) if git.text(&["rev-parse", "HEAD^{tree}"]).await? == changes.tree => head,
            head => git.commit(&changes.tree, head.as_deref(), message).await?,
        };
        git.text(&["update-ref", &format!("refs/heads/{}", copy.branch), &tip]).await?;
        let holds_more = !changes.outside_git.is_empty() || (!copy.is_temporary && !changes.left_behind.is_empty());
        let goes = copy.has_branch() && !holds_more;
        if goes {
            // A folder that is half removed must not pass for one in which files were deleted.
            let aside = copy.beside("merge");
            let _ = cxagent_os::remove_tree(&aside).and_then(|()| std::fs::rename(&copy.root, aside));
            self.remove_folder(copy).await?;
        } else {
            git.text(&["reset", "--quiet"]).await?;
        }
        self.put_aside(copy);
        Ok(goes)
    }
}

fn made_at(copy: &PrivateCopy) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(copy.made_at)
}

/// For a file that git does not follow.
fn has_user_changed(copy: &PrivateCopy, path: &Path) -> bool {
    copy.origin().join(path).symlink_metadata().and_then(|it| it.modified()).is_ok_and(|time| time > made_at(copy))
}

/// A new file is judged where it is or will be in the user's folder, for which the rules were written.
fn is_open(agent: &Agent, copy: &PrivateCopy, path: &Path) -> bool {
    let there = path.strip_prefix(&copy.root).map_or(path.into(), |below| copy.origin().join(below));
    super::is_open(agent, copy.origin(), &there)
}

/// The commit has the copy's changes alone, and none of the user's uncommitted ones.
async fn prepare_commit(
    git: &Git,
    copy: &PrivateCopy,
    changes: &Changes,
    message: &str,
) -> Result<PreparedCommit, String> {
    if git.text(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]).await.is_ok() {
        return Err("A merge is under way in your folder. Finish it first, or land without a commit.".into());
    }
    let patch = git.bytes(&["diff-tree", "-p", "--binary", "--full-index", &copy.base, &changes.tree], None).await?;
    let entangled = |_| {
        "The changes build on some that you have not committed. Commit those first, or land without a commit."
            .to_owned()
    };
    // The user's index gets the patch too, so that their staged changes do not take it back.
    let own = git.with_index_like_the_real_one(&copy.beside("index")).await?;
    own.bytes(&APPLY, Some(patch.clone())).await.map_err(entangled)?;
    let parent = git.head().await;
    own.text(&["read-tree", parent.as_deref().unwrap_or("--empty")]).await?;
    own.bytes(&APPLY, Some(patch.clone())).await.map_err(entangled)?;
    let tree = own.text(&["write-tree"]).await?;
    let mut arguments = vec!["commit-tree", "-m", message, &tree];
    arguments.extend(parent.iter().flat_map(|parent| ["-p", parent]));
    let is_signed = git.text(&["config", "--type=bool", "commit.gpgSign"]).await.is_ok_and(|value| value == "true");
    arguments.extend(is_signed.then_some("-S"));
    let id = git.text(&arguments).await?;
    Ok(PreparedCommit { id, parent: parent.clone(), subject: message.lines().next().unwrap_or_default().into(), patch })
}

const APPLY: [&str; 4] = ["apply", "--cached", "--3way", "--whitespace=nowarn"];

impl Landing {
    /// The files that cannot be merged, each with why. With any, nothing can be written.
    pub fn conflicts(&self) -> &[(PathBuf, &'static str)] {
        &self.merge.conflicts
    }

    /// The real paths of the files that it changes.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.merge.writes.keys().map(|path| self.merge.top.join(path)).collect()
    }

    /// Changes the user's files, all or none. Gives the id and the subject of the commit, if there is to be one.
    pub async fn write(self) -> Result<Option<(String, String)>, String> {
        let folders: BTreeSet<_> = self.paths().iter().filter_map(|path| path.parent()).map(Path::to_owned).collect();
        let Self { merge, git, commit } = self;
        if !merge.conflicts.is_empty() {
            return Err("Nothing was changed, since there are conflicts.".into());
        }
        let write = move || {
            // An earlier landing may have been killed half way.
            let beside = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten().map(|it| it.path());
            beside.filter(|path| cxagent_os::is_unfinished_write(path)).for_each(|it| drop(std::fs::remove_file(it)));
            merge.write()
        };
        off_thread(write).await.map_err(|why| format!("Nothing was landed. {why}."))?;
        let Some(PreparedCommit { id, parent, subject, patch }) = commit else { return Ok(None) };
        let uncommitted = |why| format!("The files were landed, but not committed: {why}");
        git.bytes(&APPLY, Some(patch)).await.map_err(uncommitted)?;
        let reason = format!("commit: {subject}");
        git.text(&["update-ref", "-m", &reason, "HEAD", &id, parent.as_deref().unwrap_or_default()])
            .await
            .map_err(uncommitted)?;
        Ok(Some((id, subject)))
    }
}
