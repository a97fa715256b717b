//! The plugin on scratch projects.

#![allow(clippy::unwrap_used)]

mod editing;
mod faults;
#[path = "../../src/framing.rs"]
mod framing;
mod real_servers;

use cxagent_lsp::Lsp;
use cxagent_plugin_sdk::{Call, Context, Plugin, Value, json};
use tempfile::TempDir;

struct Project {
    folder: TempDir,
    plugin: Lsp,
}

impl Project {
    fn new(settings: Value, files: &[(&str, &str)]) -> Self {
        // The name has what a URI must escape.
        let folder = tempfile::Builder::new().prefix("lsp é ").tempdir().unwrap();
        let plugin = Lsp::start(Context::new(folder.path(), settings)).unwrap();
        let project = Self { folder, plugin };
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    fn call(&self, tool: &str, arguments: Value) -> String {
        let output = self.plugin.invoke(&Call::new(tool, arguments).in_directory(self.folder.path()));
        output.map_or_else(|error| format!("failed: {error}"), |output| output.content().to_owned())
    }

    fn at(&self, tool: &str, path: &str, line: u32, symbol: &str) -> String {
        self.call(tool, json!({"path": path, "line": line, "symbol": symbol}))
    }

    fn problems(&self, path: &str) -> String {
        self.call("lsp_diagnostics", json!({"path": path}))
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.plugin.stop().unwrap();
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
