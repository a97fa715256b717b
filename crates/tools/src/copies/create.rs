//! Making a copy, and taking it away again.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use agent_core::{Agent, Level, now};
use cxagent_os::{create_private_dir, remove_tree};

use super::record::Stage;
use super::{Copies, PrivateCopy, ignored, off_thread};
use crate::workers::identifier;

/// For a folder that has no repository, and so says nothing of what is not its own work.
const USUALLY_IGNORED: &str = "node_modules/\n.venv/\nvenv/\n__pycache__/\n.*_cache/\ntarget/\n.gradle/\n.DS_Store\n";
/// What else may lie beside a copy.
const BESIDE: [&str; 5] = [super::placement::WRITTEN, "index", "index.lock", "merge", "session"];

impl Copies {
    /// Copies the agent's folder. One that `is_temporary` is not meant to be worked in again after a crash.
    pub async fn create(&self, agent: &Agent, wanted_name: &str, is_temporary: bool) -> Result<PrivateCopy, String> {
        let outside = agent.folder();
        let top = self.git_at(&outside).path(&["rev-parse", "--show-toplevel"]).await;
        let is_in_repository = outside.ancestors().any(|folder| folder.join(".git").exists());
        let top =
            if is_in_repository { top?.canonicalize().map_err(|error| error.to_string())? } else { outside.clone() };
        if std::env::home_dir().is_some_and(|home| home.starts_with(&top)) {
            return Err(format!("{} holds your whole home folder. Start in a project's folder.", top.display()));
        }
        let wanted = Some(identifier(wanted_name)).filter(|name| !name.is_empty()).unwrap_or("work".into());
        let root = self.claim_name(&format!(
            "{}-{}",
            &wanted[..wanted.floor_char_boundary(60)],
            agent.session().id().to_lowercase()
        ))?;
        let inside: PathBuf = root.join(outside.strip_prefix(&top).unwrap_or(Path::new(""))).components().collect();
        let mut copy = PrivateCopy { inside, outside, root, is_temporary, made_at: now(), ..PrivateCopy::default() };
        copy.has_own_repository = !is_in_repository;
        copy.branch = format!("cxagent/{}", copy.name());
        let made = async {
            self.save(&copy, Stage::Unfinished)?;
            self.fill(agent, &mut copy).await?;
            self.save(&copy, Stage::InUse)
        };
        match made.await {
            Ok(()) => Ok(copy),
            Err(why) => {
                let _ = self.remove(&copy).await;
                Err(format!("No private copy could be made: {why}."))
            }
        }
    }

    async fn fill(&self, agent: &Agent, copy: &mut PrivateCopy) -> Result<(), String> {
        let git = self.users_git(copy);
        if copy.has_own_repository {
            let repository = copy.beside("git");
            self.git_at(&self.store).bytes(&[OsStr::new("init"), "--bare".as_ref(), repository.as_ref()], None).await?;
            let excludes = repository.join("info/exclude");
            cxagent_os::write_private(&excludes, USUALLY_IGNORED.as_bytes()).map_err(|error| error.to_string())?;
        }
        let (top, index) = (git.top.clone(), copy.beside("index"));
        let is_open = |path: &Path| super::is_open(agent, &top, path);
        let (head, snapshot) = (git.head().await, git.snapshot(&index, &is_open).await?);
        let is_as_committed = git.text(&["rev-parse", "HEAD^{tree}"]).await.is_ok_and(|tree| tree == snapshot.tree);
        copy.base = match &head {
            Some(head) if is_as_committed => head.clone(),
            head => {
                git.commit(&snapshot.tree, head.as_deref(), "Uncommitted changes that the work started from").await?
            }
        };
        let add = ["worktree", "add", "--quiet", "--no-track", "-b", &copy.branch].map(OsStr::new);
        // With a folder of its own named, git would check the files out there.
        let adding = if copy.has_own_repository { self.git_at(&copy.beside("git")) } else { git.clone() };
        let arguments = [&add[..], &[copy.root.as_ref(), copy.base.as_ref()]].concat();
        let (added, ignored) = tokio::join!(adding.bytes(&arguments, None), git.ignored());
        added?;

        let mut others = [ignored?, snapshot.left_out].concat();
        others.extend(self.submodules(copy).await);
        let is_own_store =
            |path: &PathBuf| self.store.starts_with(top.join(path)) || top.join(path).starts_with(&self.store);
        others.retain(|path| !is_own_store(path));
        // A rule that names a file by its whole path would not hide it in the copy.
        let loses_its_guard = |path: &mut PathBuf| {
            !is_open(&top.join(&*path)) && super::is_open(agent, &copy.root, &copy.root.join(&*path))
        };
        for path in others.extract_if(.., loses_its_guard) {
            agent
                .session()
                .notice(Level::Info, format!("The private copy lacks {}, which a rule guards.", path.display()));
        }
        copy.ignored.clone_from(&others);
        let (root, inside) = (copy.root.clone(), copy.inside.clone());
        let remarks =
            off_thread(move || fs::create_dir_all(inside).and_then(|()| ignored::carry_over(&top, &root, &others)))
                .await?;
        remarks.into_iter().for_each(|remark| agent.session().notice(Level::Warning, remark));
        Ok(())
    }

    /// A worktree leaves their folders empty.
    async fn submodules(&self, copy: &PrivateCopy) -> Vec<PathBuf> {
        if !copy.root.join(".gitmodules").is_file() {
            return Vec::new();
        }
        let arguments = ["config", "--file", ".gitmodules", "--null", "--get-regexp", r"^submodule\..*\.path$"];
        let listing = self.git_at(&copy.root).text(&arguments).await.unwrap_or_default();
        let paths = listing.split('\0').filter_map(|entry| Some(PathBuf::from(entry.split_once('\n')?.1)));
        // The file is the repository's own, and could name any folder.
        let is_empty_folder = |path: &PathBuf| {
            let there = copy.root.join(path);
            there.canonicalize().is_ok_and(|real| real == there && real.starts_with(&copy.root))
                && there.read_dir().is_ok_and(|mut entries| entries.next().is_none())
        };
        paths.filter(is_empty_folder).collect()
    }

    fn claim_name(&self, stem: &str) -> Result<PathBuf, String> {
        let unusable = |error| format!("No private copy can be made in {}: {error}", self.store.display());
        let store = create_private_dir(&self.store).and_then(|()| self.store.canonicalize()).map_err(unusable)?;
        let names = std::iter::once(stem.to_owned()).chain((2..1000).map(|number| format!("{stem}-{number}")));
        let is_free = |root: &PathBuf| !root.exists() && !root.with_added_extension("json").exists();
        let mut roots = names.map(|name| store.join(name)).filter(is_free);
        let claimed = roots.find(|root| !self.holds.has(root) && self.holds.take(root));
        claimed.ok_or_else(|| unusable(std::io::Error::other("no name is free")))
    }

    /// Deletes the copy with its changes and the copies that were made of it, and its branch unless the user is on that.
    pub async fn remove(&self, copy: &PrivateCopy) -> Result<(), String> {
        for inner in self.copies_of(copy).iter().filter(|inner| self.holds.take(&inner.root)) {
            Box::pin(self.remove(inner)).await?;
        }
        // From here on, a crash leaves something to finish, and nothing to keep.
        let _ = self.save(copy, Stage::Unfinished);
        self.remove_folder(copy).await?;
        if copy.has_branch() && copy.origin().is_dir() {
            let git = self.users_git(copy);
            let reference = format!("refs/heads/{}", copy.branch);
            // git leaves its lock if it is killed, and no other process makes this branch.
            if let Ok(path) = git.path(&["rev-parse", "--git-path", &reference]).await {
                let _ = fs::remove_file(path.with_added_extension("lock"));
            }
            let worktrees = git.text(&["worktree", "list", "--porcelain"]).await.unwrap_or_default();
            if !worktrees.lines().any(|line| line.strip_prefix("branch ") == Some(&reference)) {
                let _ = git.text(&["update-ref", "-d", &reference]).await;
            }
        }
        let repository = copy.beside("git");
        off_thread(move || remove_tree(&repository)).await?;
        self.forget(copy);
        Ok(())
    }

    /// Leaves its branch.
    pub(super) async fn remove_folder(&self, copy: &PrivateCopy) -> Result<(), String> {
        // `git worktree prune` would also drop the user's worktrees that are on a disk which is not mounted now.
        let entries =
            self.users_git(copy).path(&["rev-parse", "--git-common-dir"]).await.map(|git| git.join("worktrees"));
        let copy = copy.clone();
        let removing = move || {
            remove_tree(&copy.root)?;
            if let Ok(entries) = entries {
                remove_tree(&entries.join(copy.name()))?;
                let _ = fs::remove_dir(entries);
            }
            for path in BESIDE.iter().map(|ending| copy.beside(ending)) {
                fs::remove_file(&path).or_else(|_| remove_tree(&path))?;
            }
            Ok(())
        };
        off_thread(removing).await.map_err(|why| format!("The private copy could not be removed: {why}"))
    }
}
