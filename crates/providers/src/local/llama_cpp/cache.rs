//! The Hugging Face cache, which other programs share: a file is a blob named by its checksum, with a link to it in
//! the snapshot of each commit that has it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::source::{HubModel, projector_among};
use super::variable;
use super::weights::ModelFiles;

/// No repository keeps a model deeper, and a link could make a loop.
const DEEPEST: usize = 4;

pub(super) struct RepositoryCache {
    root: PathBuf,
    /// Such as `models--owner--name`.
    name: String,
}

/// A path variable, as the hub's own client reads it.
pub(super) fn path_variable(name: &str) -> Option<PathBuf> {
    let value = variable(name)?;
    value.strip_prefix("~/").map_or(std::path::absolute(&value).ok(), |rest| Some(std::env::home_dir()?.join(rest)))
}

/// Holds the cache and the token.
pub(super) fn hub_home() -> Option<PathBuf> {
    let caches = || path_variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    path_variable("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}

pub(super) fn root() -> Result<PathBuf, String> {
    let chosen = ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"].into_iter().find_map(path_variable);
    (chosen.or_else(|| Some(hub_home()?.join("hub")))).ok_or("There is no home folder for models. Set HF_HOME.".into())
}

impl RepositoryCache {
    pub(super) fn new(root: &Path, model: &HubModel) -> Self {
        Self { root: root.into(), name: format!("models--{}", model.repository.replace('/', "--")) }
    }

    fn folder(&self) -> PathBuf {
        self.root.join(&self.name)
    }

    pub(super) fn blob(&self, etag: &str) -> PathBuf {
        self.folder().join("blobs").join(etag)
    }

    pub(super) fn lock(&self, etag: &str) -> PathBuf {
        self.root.join(".locks").join(&self.name).join(format!("{etag}.lock"))
    }

    /// What stopped downloads have left.
    pub(super) fn unfinished_bytes(&self) -> u64 {
        let blobs = fs::read_dir(self.blob("")).into_iter().flatten().flatten();
        let unfinished = blobs.filter(|blob| blob.path().extension().is_some_and(|ending| ending == "incomplete"));
        unfinished.filter_map(|blob| Some(blob.metadata().ok()?.len())).sum()
    }

    /// The model's files, if all its parts are here. Fetching any other file moves `main` on, so older snapshots count too.
    pub(super) fn find(&self, model: &HubModel) -> Option<ModelFiles> {
        let snapshots = fs::read_dir(self.folder().join("snapshots")).ok()?;
        let mut snapshots: Vec<_> = snapshots.flatten().map(|entry| entry.path()).collect();
        let main = cxagent_os::read_settings_text(&self.folder().join("refs/main")).unwrap_or_default();
        snapshots.sort_by_key(|path| (path.ends_with(main.trim()), path.metadata().and_then(|it| it.modified()).ok()));
        snapshots.iter().rev().find_map(|snapshot| {
            let files = files_under(snapshot, DEEPEST);
            let parts = model.select(&files).ok()?.iter().map(|part| snapshot.join(part)).collect();
            Some(ModelFiles { parts, projector: projector_among(&files).map(|name| snapshot.join(name)) })
        })
    }

    /// Makes a blob the file `name` of `commit`, and that commit `main`.
    pub(super) fn publish(&self, commit: &str, name: &str, etag: &str) -> io::Result<PathBuf> {
        let link = self.folder().join("snapshots").join(commit).join(name);
        fs::create_dir_all(link.parent().unwrap_or(&link))?;
        let blob = format!("{}blobs/{etag}", "../".repeat(name.split('/').count() + 1));
        // One that is left from a deleted blob would be in the way.
        if !link.exists() {
            let _ = fs::remove_file(&link);
        }
        // A disk without links gets the file itself, as it does from the hub's own client.
        if std::os::unix::fs::symlink(blob, &link).is_err() && !link.exists() {
            fs::rename(self.blob(etag), &link)?;
        }
        cxagent_os::write_user_file(&self.folder().join("refs/main"), commit.as_bytes())?;
        Ok(link)
    }
}

fn files_under(folder: &Path, depth: usize) -> Vec<String> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if path.is_file() {
            files.push(name);
        } else if depth > 0 {
            files.extend(files_under(&path, depth - 1).into_iter().map(|file| format!("{name}/{file}")));
        }
    }
    files
}
