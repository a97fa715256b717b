//! Tests that are built by one command and run by another, such as `make` and then `ctest`.

use std::path::{Path, PathBuf};

use super::roles::{extension, is_compiled};
use crate::shell::checks::CheckRun;

const BUILDERS: &[&str] = &["make", "cmake", "ninja", "meson", "cc", "gcc", "clang", "c++", "g++", "clang++"];
/// How many entries of a build folder are looked through.
const MOST_SEARCHED: usize = 20_000;

fn programs(line: &str) -> Vec<String> {
    let commands = cxagent_permissions::shell::parse(line).unwrap_or_default();
    commands.into_iter().filter_map(|command| command.words.into_iter().next()).collect()
}

/// Whether `line` builds and does nothing else, so that it is safe to repeat.
pub(super) fn is_only_a_build(line: &str) -> bool {
    let programs = programs(line);
    let builds = |program: &String| BUILDERS.contains(&&**program);
    programs.iter().any(builds)
        && !line.contains(['#', '\n'])
        && programs.iter().all(|program| builds(program) || matches!(&**program, "cd" | "mkdir" | "tail"))
        && !["install", "deploy", "publish", "release", "clean", "-E", "-P"]
            .iter()
            .any(|word| line.split(' ').any(|it| it == *word))
}

/// Whether `check` runs programs that are built already.
pub(super) fn needs_a_build(check: &CheckRun) -> bool {
    let builds_too = check.repeat.iter().flat_map(|line| programs(line)).any(|program| BUILDERS.contains(&&*program));
    !builds_too && (check.program == "ctest" || built_program(check).is_some())
}

fn built_program(check: &CheckRun) -> Option<PathBuf> {
    let is_a_test =
        |program: &String| program.rsplit_once('/').is_some_and(|(_, name)| name.contains("test") && name != "ctest");
    let path = check.folder.join(programs(&check.command).pop().filter(is_a_test)?);
    cxagent_os::read_start(&path, 2).is_ok_and(|start| start != b"#!").then_some(path)
}

/// Whether what `check` ran is older than a source that changed.
pub(super) fn is_out_of_date<'a>(check: &CheckRun, changed: impl Iterator<Item = &'a PathBuf>) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
    let sources: Vec<_> = changed.filter(|path| is_compiled(path)).collect();
    if sources.is_empty() || !needs_a_build(check) {
        return false;
    }
    if let Some(program) = built_program(check) {
        return sources.iter().any(|source| modified(source) > modified(&program));
    }
    let named = check.arguments.iter().skip_while(|word| *word != "--test-dir").nth(1);
    let walk = ignore::WalkBuilder::new(check.folder.join(named.map_or("", |it| it))).standard_filters(false).build();
    let paths = walk.flatten().take(MOST_SEARCHED).map(ignore::DirEntry::into_path);
    let objects: Vec<_> = paths.filter(|path| extension(path) == "o").collect();
    sources.iter().any(|source| {
        let own = objects.iter().filter(|object| object.file_stem() == source.file_name());
        own.filter_map(|object| modified(object)).max().is_some_and(|built| Some(built) < modified(source))
    })
}
