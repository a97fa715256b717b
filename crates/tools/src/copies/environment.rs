//! The variables that would lead a command in a copy back to the user's folder.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use agent_core::Agent;

use super::ignored::relocated;
use super::placement::copy_around;

/// What a command of `agent` needs if it works in a copy.
pub(crate) fn variables(agent: &Agent) -> Vec<(OsString, OsString)> {
    let Some(copy) = copy_around(agent) else { return Vec::new() };
    let moved = |value: &OsString| OsString::from_vec(relocated(value.as_bytes(), copy.origin(), &copy.root));
    let inherited = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty());
    // An environment that was activated in the user's folder.
    let paths = ["PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "NODE_PATH", "LD_LIBRARY_PATH", "PYTHONPATH"].into_iter();
    let mut variables: Vec<_> =
        paths.filter_map(|name| Some((OsString::from(name), moved(&inherited(name)?)))).collect();
    // Cargo would take what it built from the user's files for current.
    variables
        .extend(inherited("CARGO_TARGET_DIR").map(|_| ("CARGO_TARGET_DIR".into(), copy.root.join("target").into())));
    // An environment elsewhere may have the user's folder installed as editable.
    let is_python =
        |folder: &&std::path::PathBuf| ["pyproject.toml", "setup.py"].iter().any(|name| folder.join(name).exists());
    if let Some(project) = [&copy.inside, &copy.root].into_iter().find(is_python) {
        let sources = Some(project.join("src")).filter(|src| src.is_dir() && !src.join("__init__.py").exists());
        let mut path = sources.unwrap_or(project.clone()).into_os_string();
        path.extend(inherited("PYTHONPATH").iter().flat_map(|more| [":".into(), moved(more)]));
        variables.retain(|(name, _)| name != "PYTHONPATH");
        variables.push(("PYTHONPATH".into(), path));
    }
    variables
}
