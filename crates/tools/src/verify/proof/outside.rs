//! What a check uses outside the project's folder, and so outside a view of it.
//!
//! A shared build folder would keep what was built from the old code, for the user's next run to pick up. A build
//! server sees the real folder if it was there before, and would go on serving the view if it was started in it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::verify::roles::{is_output_folder, mentions};

/// These hand the work to a process that no view reaches.
#[rustfmt::skip]
const SERVED: &[&str] = &[
    "docker", "podman", "nerdctl", "kubectl", "ssh", "vagrant", "ddev", "lando", "sail", "bazel", "bazelisk", "buck2",
    "pants", "mvnd", "sbt", "sbtn", "bloop", "mill", "dmypy", "spring", "cross",
];
const NO_SERVERS: [(&str, &str); 7] = [
    ("RUSTC_WRAPPER", ""),
    ("MSBUILDDISABLENODEREUSE", "1"),
    ("DOTNET_CLI_USE_MSBUILD_SERVER", "0"),
    ("UseSharedCompilation", "false"),
    ("NX_DAEMON", "false"),
    ("TURBO_DAEMON", "false"),
    ("DISABLE_SPRING", "1"),
];
const CARGO_VARIABLES: [&str; 3] = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];
/// How many entries of the project's top folder are looked at for links.
const MOST_ENTRIES: usize = 2000;

pub(super) fn keep_work_in_process(command: &mut Command) {
    let gradle = std::env::var("GRADLE_OPTS").unwrap_or_default();
    command.envs(NO_SERVERS).env("GRADLE_OPTS", format!("{gradle} -Dorg.gradle.daemon=false"));
}

/// The program in `command` that would run the tests somewhere else.
pub(super) fn server_of(command: &str) -> Option<&'static str> {
    let commands = cxagent_permissions::shell::parse(command).unwrap_or_default();
    let programs = commands.iter().filter_map(|command| command.words.iter().find(|word| *word != "sudo"));
    let mut names = programs.filter_map(|program| program.rsplit('/').next());
    names.find_map(|name| SERVED.iter().copied().find(|it| name.split('-').next() == Some(it)))
}

/// The folders outside `root` that `command` may build in, if it starts in `folder`. None is inside another.
pub(super) fn build_folders(root: &Path, folder: &Path, command: &str) -> Vec<PathBuf> {
    let variables = CARGO_VARIABLES.into_iter().filter_map(std::env::var_os).map(|value| folder.join(value));
    let entries =
        [root, folder].into_iter().flat_map(|it| it.read_dir().into_iter().flatten().flatten().take(MOST_ENTRIES));
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink())).map(|entry| entry.path());
    let words = command.split(|c: char| c.is_whitespace() || "'\"=;&|()".contains(c));
    let named =
        words.map(|word| match (word.strip_prefix("~/").or(word.strip_prefix("$HOME/")), std::env::home_dir()) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => folder.join(word),
        });
    let is_for_builds = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        is_output_folder(path) || ["build", "target", "out", "dist"].iter().any(|word| mentions(&name, word))
    };
    let all = variables.chain(cargo_settings(folder)).chain(links.chain(named).filter(is_for_builds));
    let real = all.filter_map(|path| path.canonicalize().ok()).filter(|path| path.is_dir());
    let outside: BTreeSet<_> = real.filter(|path| !path.starts_with(root) && !root.starts_with(path)).collect();
    outside.iter().filter(|path| !path.ancestors().skip(1).any(|above| outside.contains(above))).cloned().collect()
}

fn cargo_settings(folder: &Path) -> Vec<PathBuf> {
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from).or(std::env::home_dir().map(|it| it.join(".cargo")));
    let mut found = Vec::new();
    for settings in folder.ancestors().map(|above| above.join(".cargo")).chain(home) {
        for name in ["config.toml", "config"] {
            let text = cxagent_os::read_settings_text(&settings.join(name)).unwrap_or_default();
            let pairs = text.lines().filter_map(|line| line.split_once('='));
            let wanted = pairs.filter(|(key, _)| ["target-dir", "build-dir"].iter().any(|it| key.trim().ends_with(it)));
            let values = wanted.filter_map(|(_, value)| value.split(['"', '\'']).nth(1));
            // A value may end in placeholders, below a folder that then holds them all.
            let values = values.map(|value| value.replace("{cargo-cache-home}", &settings.to_string_lossy()));
            found.extend(values.filter_map(|value| Some(settings.parent()?.join(value.split('{').next()?))));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn build_folders_outside_the_project_are_found() {
        let base = tempfile::tempdir().unwrap();
        let base = base.path().canonicalize().unwrap();
        for name in ["app/.cargo", "app/build", "app-build/inner/build", "shared", "linked", "data"] {
            std::fs::create_dir_all(base.join(name)).unwrap();
        }
        let root = base.join("app");
        std::fs::write(root.join(".cargo/config.toml"), "[build]\ntarget-dir = \"../shared\"\n").unwrap();
        std::os::unix::fs::symlink("../linked", root.join("target")).unwrap();
        let found =
            build_folders(&root, &root, "cmake --build ../app-build && t build ../app-build/inner/build ../data ..");
        let found: Vec<_> = found.into_iter().filter(|path| path.starts_with(&base)).collect();
        assert_eq!(found, ["app-build", "linked", "shared"].map(|name| base.join(name)));
    }

    #[test]
    fn a_server_is_known_by_the_program_and_not_by_an_argument() {
        assert_eq!(server_of("cd a && sudo /usr/bin/docker-compose run app pytest"), Some("docker"));
        assert_eq!(server_of("pytest tests/docker -k ssh"), None);
    }
}
