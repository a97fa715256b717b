//! The folders that a server is told to work in.

use std::path::PathBuf;

use serde_json::{Value, json};
use url::Url;

use crate::{Options, ServerConfig, Transport};

/// A file server trades the folders on its command line for its roots. So if the user gave it any, they are its roots.
pub(crate) fn list(config: &ServerConfig, options: &Options, working_folder: PathBuf) -> Value {
    let mut folders = Vec::new();
    if let Ok(Transport::Local(local)) = &config.transport {
        let base = options.folder.join(local.folder.as_deref().unwrap_or(".".as_ref()));
        let arguments = local.command.get(1..).unwrap_or_default();
        let folder = |word: &String| base.join(word).canonicalize().ok().filter(|path| path.is_dir());
        folders = arguments.iter().rev().map_while(folder).collect();
        folders.reverse();
    }
    if folders.is_empty() {
        folders = [working_folder].into_iter().chain((options.added_folders)()).collect();
    }
    let root = |folder: &PathBuf| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        Some(json!({"uri": Url::from_file_path(folder).ok()?.as_str(), "name": name}))
    };
    json!({"roots": folders.iter().filter_map(root).collect::<Vec<_>>()})
}
