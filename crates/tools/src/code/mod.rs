//! What the index knows of the project: `find_code`, `/find` and `repo_map`.

pub(crate) mod find;
pub(crate) mod map;

use std::fs::FileType;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::{count, headline};
use agent_core::{Agent, Level, ToolError, lock};
use cxagent_index::{History, Index, LARGEST_FILE, Snapshot};
use cxagent_os::Spawner;

use crate::commands::git_output;
use crate::search::Lines;
use crate::search::scope::{Filters, Found, Scope};
use crate::support::{blocking, relative, shown};

/// The session's folder, and those of a few workers or libraries.
const MOST_FOLDERS: usize = 4;
/// More is a home folder or a disk, whose index would take gigabytes of memory.
const MOST_FILES: usize = 200_000;
/// The history only refines the order, so a slow repository goes without.
const GIT_PATIENCE: Duration = Duration::from_secs(3);

/// The indexes of one session. Nothing is read until one is first needed.
#[derive(Default)]
pub(crate) struct Indexes {
    spawner: Spawner,
    cache_folder: Option<PathBuf>,
    /// The one that was used last is at the end.
    folders: Mutex<Vec<Arc<Folder>>>,
    has_warned: AtomicBool,
}

struct Folder {
    root: PathBuf,
    index: Mutex<Index>,
    /// With the commit that it ends at.
    history: tokio::sync::Mutex<(String, Arc<History>)>,
}

/// The files that an agent may be shown at or below one path, as they are now.
pub(crate) struct Indexed {
    pub(crate) snapshot: Snapshot,
    found: Found,
}

impl Indexes {
    pub(crate) fn new(spawner: Spawner, cache_folder: Option<PathBuf>) -> Self {
        Self { spawner, cache_folder, ..Self::default() }
    }

    /// A path in the agent's folder shares that folder's index.
    fn folder_for(&self, agent: &Agent, path: &Path) -> Arc<Folder> {
        let own = agent.folder();
        let outside = || if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        let root = if path.starts_with(&own) { &own } else { outside() };
        let mut folders = lock(&self.folders);
        let folder = match folders.iter().position(|folder| folder.root == root) {
            Some(at) => folders.remove(at),
            None => {
                let index = Mutex::new(Index::new(root, self.cache_folder.as_deref()));
                Arc::new(Folder { root: root.to_owned(), index, history: Default::default() })
            }
        };
        if folders.len() == MOST_FOLDERS {
            folders.remove(0);
        }
        folders.push(folder.clone());
        folder
    }

    /// Brings the index of `path` up to date. It covers the files that `grep` would search there.
    pub(crate) async fn refresh(&self, agent: &Agent, path: &Path) -> Result<Indexed, ToolError> {
        let scope = Scope::new(path.to_owned(), "", Filters::default(), agent)?;
        let (folder, reader) = (self.folder_for(agent, path), agent.clone());
        let indexed = blocking(move |abandoned| {
            let mut found = scope.files(&reader, FileType::is_file, abandoned)?;
            // A list that was cut short would make the index forget the rest.
            if abandoned.is_cancelled() {
                return Err("The search was stopped.".into());
            }
            let files = std::mem::take(&mut found.files);
            if files.len() > MOST_FILES {
                let (place, most) = (shown(&reader, &scope.root), count(MOST_FILES as u64, "file"));
                return Err(format!("{place} has over {most}, too many to index. Give a folder in it as path.").into());
            }
            let snapshot = lock(&folder.index).refresh(&scope.root, &files, &|| abandoned.is_cancelled());
            Ok(Indexed { snapshot, found })
        });
        let indexed = indexed.await?;
        if let Some((error, folder)) = indexed.snapshot.cache_error.as_ref().zip(self.cache_folder.as_ref())
            && !self.has_warned.swap(true, Ordering::Relaxed)
        {
            let folder = folder.display();
            let news =
                format!("The code index cannot be saved in {folder}: {error}. Each session will build it again.");
            agent.notice(Level::Warning, news);
        }
        Ok(indexed)
    }

    /// Empty outside a repository.
    async fn history(&self, agent: &Agent, path: &Path) -> Arc<History> {
        let folder = self.folder_for(agent, path);
        if !folder.root.ancestors().any(|above| above.join(".git").exists()) {
            return Arc::default();
        }
        let git = async |arguments: &[&str]| git_output(&self.spawner, &folder.root, arguments, GIT_PATIENCE).await;
        let mut known = folder.history.lock().await;
        if let Some(head) = git(&["rev-parse", "HEAD"]).await.filter(|head| *head != known.0) {
            let log = git(&History::GIT_ARGUMENTS).await.unwrap_or_default();
            *known = (head, Arc::new(blocking(move |_| Ok(History::parse(&log))).await.unwrap_or_default()));
        }
        known.1.clone()
    }
}

impl Indexed {
    /// A path of the snapshot, as the model and the user should see it.
    fn name(&self, agent: &Agent, path: &str) -> String {
        shown(agent, &self.snapshot.root().join(path))
    }

    /// Says what was not looked at.
    fn note_gaps(&self, agent: &Agent, lines: &mut Lines) {
        self.found.note_gaps(lines);
        let folder = agent.folder();
        let named = |files: &[PathBuf]| {
            let names: Vec<_> = files.iter().take(10).map(|file| relative(&folder, file)).collect();
            format!("{} ({})", count(files.len() as u64, "file"), headline(&names.join(", "), 80))
        };
        if !self.snapshot.too_large.is_empty() {
            let (files, size) = (named(&self.snapshot.too_large), LARGEST_FILE >> 20);
            lines.note(&format!("Not indexed, being over {size} MiB: {files}. grep searches any size."));
        }
        if !self.snapshot.unreadable.is_empty() {
            lines.note(&format!("Not indexed, being unreadable: {}.", named(&self.snapshot.unreadable)));
        }
    }
}
