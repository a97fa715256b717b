//! The index on files in scratch folders.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod keeping;
mod outlines;
mod searching;

use std::fs;
use std::path::{Path, PathBuf};

use cxagent_index::{History, Index, Snapshot};
use tempfile::TempDir;

struct Project {
    scratch: TempDir,
    files: Vec<PathBuf>,
}

impl Project {
    fn new(files: &[(&str, &str)]) -> Self {
        let mut project = Self { scratch: tempfile::tempdir().unwrap(), files: Vec::new() };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn root(&self) -> PathBuf {
        self.scratch.path().join("work")
    }

    fn cache(&self) -> PathBuf {
        self.scratch.path().join("cache")
    }

    fn write(&mut self, name: &str, content: impl AsRef<[u8]>) {
        let file = self.root().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, content).unwrap();
        if !self.files.contains(&file) {
            self.files.push(file);
        }
    }

    fn index(&self) -> Index {
        Index::new(&self.root(), Some(&self.cache()))
    }

    fn refresh(&self, index: &mut Index) -> Snapshot {
        index.refresh(&self.root(), &self.files, &|| false)
    }

    fn snapshot(&self) -> Snapshot {
        self.refresh(&mut self.index())
    }
}

fn paths(snapshot: &Snapshot, query: &str) -> Vec<String> {
    snapshot.search(query, &History::default(), 10).into_iter().map(|found| found.path).collect()
}

fn only_file(folder: &Path) -> PathBuf {
    let [file] = &folder.read_dir().unwrap().flatten().collect::<Vec<_>>()[..] else { panic!("not one file") };
    file.path()
}
