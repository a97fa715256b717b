//! Which files use those that are about to change. A server can tell that only name by name, so their text is asked.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::Deadline;
use crate::position::{self, is_name, uri_of};
use crate::server::Server;
use crate::settings::Spec;

/// A name that the edit touches counts this many times as much as the others.
const TOUCHED: usize = 100;
/// In these, files of one folder see each other's names without an import.
const SHARE_A_FOLDER: [&str; 4] = ["go", "java", "cs", "kt"];

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_name(c)).filter(|name| !name.is_empty())
}

/// The other files that name the module of one of `files`, or a declaration that `diff` touches. Likeliest first.
pub(crate) fn find(
    server: &mut Server,
    spec: &Spec,
    files: &[PathBuf],
    diff: &str,
    deadline: Deadline,
) -> Vec<PathBuf> {
    let mut declared = HashSet::new();
    for file in files.iter().filter(|file| file.is_file()) {
        server.send(file);
        let params = json!({"textDocument": {"uri": uri_of(file)}});
        collect(&server.ask("textDocument/documentSymbol", params, deadline).unwrap_or_default(), &mut declared);
    }
    let touched: HashSet<_> = names(diff).filter(|name| declared.contains(*name)).collect();
    let modules: Vec<Vec<_>> = files.iter().map(|file| names(module(file)).collect()).collect();
    let shares_a_folder = |other: &Path| {
        SHARE_A_FOLDER.iter().any(|it| other.extension().is_some_and(|extension| extension == *it))
            && files.iter().any(|file| file.parent() == other.parent())
    };
    let mut users = Vec::new();
    for other in server.project_files().filter(|other| spec.serves(other) && !files.contains(other)) {
        if deadline.has_passed() {
            break;
        }
        let text = position::read(other).unwrap_or_default();
        let is_wanted = |name: &&str| declared.contains(*name) || modules.iter().any(|module| module.contains(name));
        let mentioned: HashSet<_> = names(&text).filter(is_wanted).collect();
        let imports = shares_a_folder(other) || modules.iter().any(|it| it.iter().all(|part| mentioned.contains(part)));
        let used = mentioned.iter().filter(|name| declared.contains(**name));
        let weight: usize = used.map(|name| if touched.contains(name) { TOUCHED } else { 1 }).sum();
        // Without an import, only a name that the edit touches is reason enough: it may have come by way of a third file.
        if weight >= TOUCHED || (imports && (weight > 0 || declared.is_empty())) {
            users.push((std::cmp::Reverse((weight >= TOUCHED, imports, weight)), other.clone()));
        }
    }
    users.sort();
    users.into_iter().map(|(_, user)| user).collect()
}

/// The name by which other files import this one.
fn module(file: &Path) -> &str {
    let stem = file.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default();
    let is_its_folder = ["__init__", "mod", "index"].contains(&stem) || file.extension().is_some_and(|it| it == "go");
    let folder = file.parent().and_then(Path::file_name).and_then(|name| name.to_str());
    folder.filter(|_| is_its_folder).unwrap_or(stem)
}

/// Adds the names of these symbols and of their members, but not what is local to a function.
fn collect(symbols: &Value, declared: &mut HashSet<String>) {
    const FUNCTIONS: [u64; 3] = [6, 9, 12];
    const VARIABLE: u64 = 13;
    for symbol in symbols.as_array().into_iter().flatten() {
        let name = symbol["name"].as_str().unwrap_or_default();
        let is_local = symbol["kind"] == VARIABLE && symbol["containerName"].as_str().is_some_and(|it| !it.is_empty());
        declared.extend(names(name).last().filter(|name| !is_local && !name.starts_with("__")).map(str::to_owned));
        if !FUNCTIONS.iter().any(|kind| symbol["kind"] == *kind) {
            collect(&symbol["children"], declared);
        }
    }
}
