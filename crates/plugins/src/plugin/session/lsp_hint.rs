//! Tells a user who has a language server that the `lsp` plugin could use it. Each server is named once, ever.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use agent_core::{Level, Session, lock};

use crate::plugin::files::blocking;

/// The plugin's default servers: each one's command, and the extensions that it serves.
const SERVERS: [(&str, &str); 6] = [
    ("rust-analyzer", "rs"),
    ("clangd", "c h cc cpp cxx hh hpp hxx"),
    ("pyright-langserver", "py pyi"),
    ("gopls", "go"),
    ("typescript-language-server", "ts tsx mts cts js jsx mjs cjs"),
    ("csharp-ls", "cs"),
];

pub(super) struct LspHint {
    /// Holds an empty file for each server that was named.
    folder: PathBuf,
    looked_for: Mutex<HashSet<&'static str>>,
}

impl LspHint {
    pub(super) fn new(data_dir: &Path) -> Self {
        Self { folder: data_dir.join("hints"), looked_for: Mutex::default() }
    }

    /// `file` was just read or edited.
    pub(super) async fn offer(&self, session: &Session, file: &Path) {
        let extension = file.extension().and_then(|it| it.to_str()).unwrap_or_default();
        let server = SERVERS.iter().find(|(_, served)| served.split(' ').any(|it| it == extension));
        let Some((command, _)) = server.filter(|(command, _)| lock(&self.looked_for).insert(command)) else { return };
        let mark = self.folder.join(command);
        let is_news =
            blocking(move || !mark.exists() && is_installed(command) && cxagent_os::write_private(&mark, b"").is_ok());
        if is_news.await {
            let hint = format!(
                "{command} is installed. Load the lsp plugin in /plugins, and it checks each edit for new errors."
            );
            session.passing_notice(Level::Info, hint);
        }
    }
}

/// rustup puts a `rust-analyzer` on the `PATH` whether or not a toolchain has one.
fn is_installed(command: &str) -> bool {
    let Some(program) = cxagent_os::find_program(command) else { return false };
    let size = |file: &Path| file.metadata().ok().map(|metadata| metadata.len());
    if size(&program) != size(&program.with_file_name("rustup")) {
        return true;
    }
    let home =
        std::env::var_os("RUSTUP_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".rustup")));
    let mut toolchains = home.into_iter().flat_map(|home| fs::read_dir(home.join("toolchains"))).flatten().flatten();
    toolchains.any(|toolchain| toolchain.path().join("bin").join(command).exists())
}
