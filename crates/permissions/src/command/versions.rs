//! Asking a toolchain for its version or its folders, which runs nothing of the project's.

use std::path::Path;

use super::others::unversioned;
use crate::situation::Situation;

/// Left out are those that a project's file can replace or extend, such as yarn, pnpm, mvn, gradle and dotnet.
const TOOLS: &[&str] = &[
    "node", "npm", "deno", "bun", "python", "pip", "uv", "ruby", "perl", "php", "java", "javac", "gcc", "g++", "cc",
    "clang", "make", "cmake", "docker", "gh", "curl", "bash", "jq", "rg", "cargo", "rustc",
];
/// The others can hold a password.
const GO_SETTINGS: &[&str] =
    &["GOPATH", "GOROOT", "GOBIN", "GOMOD", "GOMODCACHE", "GOCACHE", "GOOS", "GOARCH", "GOVERSION"];

pub(super) fn only_asks(situation: &Situation, name: &str, args: &[&str], cwd: Option<&Path>) -> bool {
    match (unversioned(name), args) {
        ("cargo" | "rustc", ["--version" | "-V"]) => cwd.is_some_and(|cwd| !has_own_toolchain(situation, cwd)),
        ("node" | "npm" | "ruby" | "perl" | "php", ["-v"]) | ("python", ["-V"]) | ("java" | "javac", ["-version"]) => {
            true
        }
        ("go", ["version"]) => true,
        ("go", ["env", names @ ..]) => !names.is_empty() && names.iter().all(|name| GO_SETTINGS.contains(name)),
        (name, ["--version"]) => TOOLS.contains(&name),
        _ => false,
    }
}

/// rustup runs the programs in a folder that the project's toolchain file names.
fn has_own_toolchain(situation: &Situation, cwd: &Path) -> bool {
    let real = situation.disk.real(cwd);
    let files =
        real.ancestors().flat_map(|folder| ["rust-toolchain", "rust-toolchain.toml"].map(|name| folder.join(name)));
    let mut texts = files.filter_map(|file| situation.disk.read(&file, 64 << 10));
    texts.any(|text| text.contains(&b'/') || text.contains(&b'\\') || text.windows(4).any(|word| word == b"path"))
}
