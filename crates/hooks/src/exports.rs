//! `CLAUDE_ENV_FILE`: a shell script to which `SessionStart` hooks add the variables that later commands get.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use cxagent_os::{RunOptions, Spawner};
use tempfile::NamedTempFile;

pub(crate) const VARIABLE: &str = "CLAUDE_ENV_FILE";
/// Prints the environment before and after, with an empty entry between them.
const COMPARISON: &str = r#"env -0; printf '\0'; . "$0" >/dev/null 2>&1; env -0"#;
const PATIENCE: Duration = Duration::from_secs(10);

/// Runs the script once, and has every later child get the variables that it set.
pub(crate) async fn adopt(script: &NamedTempFile, spawner: &Spawner, mut shell: std::process::Command) {
    if script.path().metadata().is_ok_and(|file| file.len() == 0) {
        return;
    }
    shell.args(["-c", COMPARISON]).arg(script.path());
    let Ok(finished) = spawner.run(shell, RunOptions::new(PATIENCE)).await else { return };
    let mut entries = finished.stdout.split(|byte| *byte == 0);
    let before: HashSet<_> = entries.by_ref().take_while(|entry| !entry.is_empty()).collect();
    let variable = |entry: &[u8]| -> Option<(OsString, OsString)> {
        let (name, value) = entry.split_at(entry.iter().position(|byte| *byte == b'=')?);
        let of_the_shell = matches!(name, b"_" | b"SHLVL" | b"PWD" | b"OLDPWD");
        (!of_the_shell).then(|| (OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
    };
    spawner.set_variables(entries.filter(|entry| !before.contains(entry)).filter_map(variable));
}
