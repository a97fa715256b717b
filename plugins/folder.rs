//! Which paths a plugin may use without asking. Each plugin compiles this file in.

use std::path::{Path, PathBuf};

use cxagent_plugin_sdk::{Call, Gate, Result};

const SECRET_EXTENSIONS: &[&str] = &["env", "key", "pem", "p8", "p12", "pfx", "ppk", "jks", "keystore"];
const SECRET_PREFIXES: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];

/// The session's folder, which is all that a gate knows. A call from a git worktree has a folder of its own.
pub(crate) struct Folder(PathBuf);

impl Folder {
    pub(crate) fn new(session: &Path) -> Self {
        Self(real(session))
    }

    /// What to ask before `path` is used, if it is not open to the plugin.
    pub(crate) fn question(&self, verb: &str, path: &str) -> Option<Gate> {
        let given = self.0.join(path);
        let Ok(path) = cxagent_os::real_path(&given) else {
            return Some(Gate::ask(format!("{verb} {}, which may lead anywhere", given.display())).once_only());
        };
        let why = if path.starts_with(&self.0) { "hidden or secret" } else { "outside the working folder" };
        (!is_open(&self.0, &path)).then(|| Gate::ask(format!("{verb} {}, which is {why}", path.display())).once_only())
    }

    /// The real path of a call's argument: one that is open to the call, or the very one that the gate judged.
    pub(crate) fn resolve(&self, call: &Call, path: &str) -> Result<PathBuf> {
        let root = real(call.working_directory());
        let found =
            cxagent_os::real_path(&root.join(path)).map_err(|error| format!("{path} cannot be used: {error}."))?;
        if is_open(&root, &found) || found == real(&self.0.join(path)) {
            return Ok(found);
        }
        Err(format!("{path} is hidden or outside the working folder. Give it as {}, to ask the user.", found.display())
            .into())
    }
}

/// `path` with every link followed, as far as it exists. If that cannot be told, the empty path, which is in no folder
/// and names no file.
pub(crate) fn real(path: &Path) -> PathBuf {
    std::path::absolute(path).and_then(|path| cxagent_os::real_path(&path)).unwrap_or_default()
}

/// Whether the real path `path` is in `root`, and neither hidden nor named like a secret. A `..` counts as hidden.
pub(crate) fn is_open(root: &Path, path: &Path) -> bool {
    let is_private = |name: String| {
        name.starts_with('.')
            || SECRET_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || name.rsplit_once('.').is_some_and(|(_, extension)| SECRET_EXTENSIONS.contains(&extension))
    };
    path.strip_prefix(root).is_ok_and(|rest| !rest.iter().any(|name| is_private(name.to_string_lossy().to_lowercase())))
}
