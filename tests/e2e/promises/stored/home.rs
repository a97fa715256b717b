//! Puts the files of `0.1.0/` in a scratch home.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cxagent_testkit::http::{Response, Server};
use cxagent_testkit::{Model, Reply, Scratch};
use sha2::{Digest, Sha256};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/e2e/promises/stored/0.1.0");
/// Where the files were written, and the servers that their config names.
const ROOT: &str = "/tmp/released";
const MODEL: &str = "http://127.0.0.1:45875";
const STORE: &str = "http://127.0.0.1:40087";

pub(super) struct Home {
    pub(super) scratch: Scratch,
    pub(super) model: Model,
    _offline_store: Server,
}

impl Home {
    /// As if the release had run in this scratch folder. The index holds offsets into the logs, which that shifts, so
    /// it is left out.
    pub(super) fn moved(script: impl IntoIterator<Item = Reply>) -> Self {
        let scratch = crate::scratch();
        let old_work = Path::new(ROOT).join("work");
        let mut changes = vec![(ROOT.to_owned(), scratch.root.to_str().unwrap().to_owned())];
        changes.extend([12, 8].map(|bytes| (folder_key(&old_work, bytes), folder_key(&scratch.work, bytes))));
        let home = Self::with(scratch, script, changes);
        fs::remove_file(home.scratch.data_folder().join("sessions.sqlite")).unwrap();
        home
    }

    /// With the data folder byte for byte as it was written.
    pub(super) fn unchanged() -> Self {
        Self::with(crate::scratch(), [], Vec::new())
    }

    fn with(scratch: Scratch, script: impl IntoIterator<Item = Reply>, mut changes: Vec<(String, String)>) -> Self {
        let model = Model::new(script);
        let store = Server::start(|_| Response::new(404, "text/plain", ""));
        let changed = |text: &str, changes: &[(String, String)]| {
            changes.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
        };
        let copy = |name: &str, to: &Path, changes: &[(String, String)]| {
            let from = Path::new(FIXTURE).join(name);
            for file in files_below(&from) {
                let path = to.join(changed(file.strip_prefix(&from).unwrap().to_str().unwrap(), changes));
                match String::from_utf8(fs::read(&file).unwrap()) {
                    Ok(text) => scratch.write(&path, changed(&text, changes)),
                    Err(binary) => scratch.write(&path, binary.into_bytes()),
                }
                let mode = if name == "work" { 0o644 } else { 0o600 };
                fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
            }
        };
        copy("work", &scratch.work, &changes);
        copy("data", &scratch.data_folder(), &changes);
        changes.extend([(MODEL.into(), model.url()), (STORE.into(), store.url())]);
        copy("config", &scratch.config_folder(), &changes);
        Self { scratch, model, _offline_store: store }
    }
}

/// The release names a project's files by the start of its path's hash.
fn folder_key(folder: &Path, bytes: usize) -> String {
    Sha256::digest(folder.to_str().unwrap())[..bytes].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}
