//! A Claude Code marketplace as a store: a folder or a repository with `.claude-plugin/marketplace.json`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use cxagent_os::Spawner;
use serde_json::{Value, json};

use super::git::Repository;
use super::{MANIFEST, USE_OUR_LSP, inside, is_plugin};
use crate::plugin::catalog::Address;
use crate::plugin::files::{Scratch, failed, replace_folder};
use crate::plugin::json::read_json_file;

pub(crate) const FILE: &str = ".claude-plugin/marketplace.json";
/// A repository is fetched again once the copy of it is this old.
const FRESH: Duration = Duration::from_secs(60 * 60);

/// Where a plugin's files are.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    Folder(PathBuf),
    /// With the plugin's folder in it.
    Git(Repository, String),
}

/// A marketplace's entry for one plugin.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) written: Value,
    /// An error says why it cannot be used here.
    pub(crate) source: Result<Source, String>,
}

pub(crate) fn is_marketplace(document: &Value) -> bool {
    document["plugins"].is_array() && document["schemaVersion"].is_null() && !document["owner"].is_null()
}

/// The entries of the marketplace at `address`, whose files are in `root` unless only its list was fetched.
pub(crate) fn entries(document: &Value, address: &Address, root: Option<&Path>) -> Vec<Entry> {
    let base = document["metadata"]["pluginRoot"].as_str().unwrap_or(".");
    let entry = |written: &Value| {
        let mut written = if written.is_object() { written.clone() } else { json!({}) };
        let source = source(&written["source"], address, root, base).and_then(|source| match &source {
            Source::Folder(folder) if !folder.is_dir() => Err("its folder is not in the marketplace".into()),
            Source::Folder(folder) if written["lspServers"].is_object() && !has_parts(folder) => {
                Err(format!("it only sets up a language server. {}", USE_OUR_LSP.trim_end_matches('.')))
            }
            _ => Ok(source),
        });
        let own = match &source {
            Ok(Source::Folder(folder)) => read_json_file(&folder.join(MANIFEST)).unwrap_or_default(),
            _ => Value::Null,
        };
        let commit = written["source"]["sha"].as_str().and_then(|sha| sha.get(..12));
        if let Some(version) = own["version"].as_str().or(written["version"].as_str()).or(commit).map(Value::from) {
            written["version"] = version;
        }
        Entry { written, source }
    };
    document["plugins"].as_array().into_iter().flatten().map(entry).collect()
}

fn has_parts(folder: &Path) -> bool {
    is_plugin(folder)
        && super::manifest_of(folder, &Value::Null)
            .and_then(|it| super::ClaudePlugin::read(folder, it))
            .is_ok_and(|it| !it.in_words().is_empty())
}

fn source(written: &Value, address: &Address, root: Option<&Path>, base: &str) -> Result<Source, String> {
    let text = |key: &str| written[key].as_str().filter(|text| !text.is_empty());
    if let Some(path) = written.as_str() {
        let root = root.ok_or("its files are beside the list. Add the marketplace by its git address")?;
        let path = if path.starts_with('.') { path.to_owned() } else { format!("{base}/{path}") };
        return inside(root, &path).map(Source::Folder);
    }
    let url = match text("source") {
        Some("github") => text("repo"),
        Some("url" | "git" | "git-subdir") => text("url"),
        other => {
            return Err(format!(
                "its source is of the kind {}, and cxagent installs from folders and git",
                other.unwrap_or("none")
            ));
        }
    };
    let mut repository = Repository::parse(url.ok_or("its entry names no repository")?)?;
    if repository.is_on_this_machine() && !address.is_on_this_machine() {
        return Err(format!("a marketplace on the web may not name {repository}, which is on this machine"));
    }
    repository.revision = text("sha").or(text("ref")).map(String::from).or(repository.revision);
    Ok(Source::Git(repository, text("path").unwrap_or(".").into()))
}

/// Makes `copy` a fresh copy of the repository, unless it is one. After an error, an earlier copy is as it was.
pub(crate) async fn refresh(repository: &Repository, copy: &Path, spawner: &Spawner) -> Result<(), String> {
    let age = copy.metadata().and_then(|folder| folder.modified()).ok().and_then(|time| time.elapsed().ok());
    if age.is_some_and(|age| age < FRESH) && !repository.is_on_this_machine() {
        return Ok(());
    }
    let scratch = Scratch::new_in(copy.parent().unwrap_or(copy))?;
    repository.fetch_into(spawner, &scratch.join("new")).await?;
    replace_folder(&scratch.join("new"), copy).map_err(failed("replace", copy))
}
