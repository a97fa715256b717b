//! Checking an edit: the errors of its files and of their users are taken before and after it, and compared.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use cxagent_plugin_sdk::{Call, Edit, Gate, Output, Problem, Result};
use serde_json::Value;

use crate::report::{describe, start};
use crate::server::Server;
use crate::settings::Spec;
use crate::{Deadline, Lsp, folder, lock, position, users};

/// With their users, they must all be open at once.
const MOST_EDITED: usize = 20;
const MOST_USERS: usize = 12;
/// An edit that was stopped leaves its baseline behind.
const MOST_WAITING: usize = 64;

#[derive(Default)]
pub(crate) struct Edits {
    /// By the id of their edit.
    baselines: Mutex<HashMap<String, Vec<Baseline>>>,
    /// What is wrong with a server is said once, and not after every edit.
    told: Mutex<HashSet<String>>,
}

/// What one server said before an edit.
struct Baseline {
    spec: Spec,
    root: PathBuf,
    /// Each file's errors, or why they are not known.
    errors: std::result::Result<Vec<(PathBuf, Vec<Error>)>, String>,
    unchecked_files: usize,
}

struct Error {
    problem: Problem,
    /// The text of its line, which stays the same when the line moves.
    source: String,
}

impl Lsp {
    /// The edit's files that a server serves, by the server's name and its root.
    fn served(&self, folder: &Path, edit: &Edit) -> BTreeMap<(&str, PathBuf), (&Spec, Vec<PathBuf>)> {
        let mut served = BTreeMap::new();
        let files = edit.paths.iter().map(|path| folder::real(path));
        for file in files.filter(|file| folder::is_open(folder, file) && !self.settings.edit_timeout.is_zero()) {
            if let Some(spec) = self.settings.server_for(&file) {
                let key = (spec.name.as_str(), spec.root(folder, &file));
                served.entry(key).or_insert_with(|| (spec, Vec::new())).1.push(file);
            }
        }
        served
    }

    /// A server that is not installed is not asked about: the check says that it is missing.
    pub(crate) fn edit_gate(&self, edit: &Edit) -> Option<Gate> {
        let specs = edit.paths.iter().filter_map(|path| self.settings.server_for(&folder::real(path)));
        let asking = specs.filter(|spec| spec.asks() && !self.pool.has_started(spec) && spec.is_installed());
        let mut names: Vec<_> = asking.map(|spec| spec.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let names =
            Some(names.join(", ")).filter(|names| !names.is_empty() && !self.settings.edit_timeout.is_zero())?;
        Some(Gate::ask(format!("start the language server {names}, which may run this project's code")).scope(names))
    }

    pub(crate) fn before_edit(&self, call: &Call, edit: &Edit) -> Output {
        let deadline = Deadline { call, at: Instant::now() + self.settings.edit_timeout };
        let mut baselines = Vec::new();
        for ((_, root), (spec, mut files)) in self.served(&folder::real(call.working_directory()), edit) {
            let mut unchecked_files = files.len().saturating_sub(MOST_EDITED);
            files.truncate(MOST_EDITED);
            let errors = self.pool.with(spec, &root, deadline, |server| {
                server.prepare(files.iter().find(|file| file.is_file()).map(PathBuf::as_path), deadline)?;
                let users = users::find(server, spec, &files, &edit.diff, deadline);
                unchecked_files += users.len().saturating_sub(MOST_USERS);
                files.extend(users.into_iter().take(MOST_USERS));
                errors_in(server, spec, &files, deadline)
            });
            let errors = errors.map_err(|error| error.to_string());
            baselines.push(Baseline { spec: spec.clone(), root, errors, unchecked_files });
        }
        let mut waiting = lock(&self.edits.baselines);
        if waiting.len() >= MOST_WAITING {
            waiting.clear();
        }
        waiting.insert(edit.id.clone(), baselines);
        Output::text("")
    }

    pub(crate) fn after_edit(&self, call: &Call, edit: &Edit) -> Output {
        let deadline = Deadline { call, at: Instant::now() + self.settings.edit_timeout };
        let baselines = lock(&self.edits.baselines).remove(&edit.id).filter(|_| !edit.paths.is_empty());
        let mut problems = Vec::new();
        let mut remarks = Vec::new();
        for Baseline { spec, root, errors, unchecked_files } in baselines.unwrap_or_default() {
            let compared = errors.and_then(|before| {
                let files: Vec<_> = before.iter().map(|(file, _)| file.clone()).collect();
                let after = self.pool.with(&spec, &root, deadline, |server| {
                    server.prepare(None, deadline)?;
                    let after = errors_in(server, &spec, &files, deadline)?;
                    if server.connection.state().is_busy() {
                        remarks.push(format!("{} is still working, so there may be more errors.", spec.name));
                    }
                    Ok(after)
                });
                Ok(before.into_iter().zip(after.map_err(|error| error.to_string())?))
            });
            match compared {
                Ok(files) => {
                    problems.extend(files.flat_map(|((_, before), (_, after))| new_errors(before, after)));
                    if unchecked_files > 0 {
                        remarks.push(format!("{unchecked_files} more files may be affected, and were not checked."));
                    }
                }
                Err(why) if spec.is_installed() => remarks.push(format!("This edit was not checked: {why}")),
                Err(why) if lock(&self.edits.told).insert(spec.name.clone()) => {
                    remarks.push(format!("Edits of such files are not checked: {why}"));
                }
                Err(_) => {}
            }
        }
        problems.into_iter().fold(Output::text(remarks.join(" ")), Output::problem)
    }
}

/// One entry for each of `files`. A file that does not exist has no errors.
fn errors_in(
    server: &mut Server,
    spec: &Spec,
    files: &[PathBuf],
    deadline: Deadline,
) -> Result<Vec<(PathBuf, Vec<Error>)>> {
    let existing: Vec<_> = files.iter().filter(|file| file.is_file()).cloned().collect();
    let late = || format!("{} needs more time. lsp_diagnostics waits longer.", spec.name);
    let found = server.recent_diagnostics(&existing, deadline)?.ok_or_else(late)?;
    let mut found: HashMap<_, _> = existing.into_iter().zip(found).collect();
    let errors = |file: &PathBuf| {
        let text = position::read(file).unwrap_or_default();
        let lines: Vec<_> = text.lines().collect();
        let error = |diagnostic: &Value| {
            let (line, units) = start(&diagnostic["range"]);
            let source = lines.get(line).copied().unwrap_or_default();
            let problem = Problem::new(file, line + 1, position::column(source, units), describe(diagnostic));
            Error { problem, source: source.trim().to_owned() }
        };
        let diagnostics = found.remove(file).unwrap_or_default();
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic["severity"].as_u64().unwrap_or(1) <= 1);
        let mut errors: Vec<_> = errors.map(error).collect();
        errors.sort_by_key(|error| (error.problem.line, error.problem.column));
        errors.dedup_by(|a, b| a.problem == b.problem);
        (file.clone(), errors)
    };
    Ok(files.iter().map(errors).collect())
}

/// Each earlier error accounts for one with its message: first on a line with the same text, and else anywhere.
fn new_errors(mut before: Vec<Error>, mut after: Vec<Error>) -> impl Iterator<Item = Problem> {
    for needs_same_line in [true, false] {
        after.retain(|new| {
            let is_same = |old: &Error| {
                old.problem.message == new.problem.message && (!needs_same_line || old.source == new.source)
            };
            before.iter().position(is_same).map(|at| before.swap_remove(at)).is_none()
        });
    }
    after.into_iter().map(|error| error.problem)
}
