//! Changes in words and as diffs.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use agent_core::Block;
use agent_core::text::count;
use cxagent_os::Text;

use super::journal::{Change, Turn};
use super::store::Store;
use super::version::Version;
use crate::summary::one_line;

pub(super) const MOST_ROWS: usize = 100;
/// Of what the user is asked to agree to, or has to deal with.
pub(super) const MOST_IMPORTANT_ROWS: usize = 10_000;
const MOST_NAMES: usize = 5;
const LARGEST_COMPARED: u64 = 2 << 20;
const DIFF_PATIENCE: Duration = Duration::from_millis(200);

pub(super) fn name(change: &Change) -> String {
    one_line(&change.path.0.to_string_lossy()) + if change.is_only_a_folder() { "/" } else { "" }
}

/// The first few, and how many more there are.
pub(super) fn some_of(paths: &[PathBuf]) -> String {
    let names: Vec<_> = paths.iter().take(MOST_NAMES).map(|path| one_line(&path.to_string_lossy())).collect();
    let more = paths.len() - names.len();
    names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

/// The turn, by the words that began it.
pub(super) fn quoted(turn: &Turn) -> String {
    format!("“{}”", turn.goal)
}

/// The other half of a rename: the one path that lost or gained what this one gained or lost.
pub(super) fn partner(turn: &Turn, index: usize) -> Option<usize> {
    let change = &turn.changes[index];
    let (before, after) = (&change.before, &change.after);
    if !matches!((before, after), (Version::Absent, Version::File { .. }) | (Version::File { .. }, Version::Absent)) {
        return None;
    }
    let only = |before: &Version, after: &Version| {
        let mut alike = turn.changes.iter().enumerate().filter(|(_, it)| it.before == *before && it.after == *after);
        alike.next().filter(|_| alike.next().is_none()).map(|(index, _)| index)
    };
    only(before, after).and(only(after, before))
}

/// What happened to the path.
pub(super) fn kind(turn: &Turn, index: usize) -> String {
    let change = &turn.changes[index];
    if let Some(from) = change.moved_from() {
        return format!("moved from {}", one_line(&from.0.to_string_lossy()));
    }
    match (&change.before, &change.after, partner(turn, index).map(|other| name(&turn.changes[other]))) {
        (Version::Absent, _, Some(other)) => format!("renamed from {other}"),
        (_, _, Some(other)) => format!("renamed to {other}"),
        (Version::Absent, ..) => "created".into(),
        (_, Version::Absent, _) => "deleted".into(),
        (Version::File { hash, mode: old }, Version::File { hash: same, mode: new }, _) if hash == same => {
            format!("mode {old:o} → {new:o}")
        }
        (Version::Folder { mode: old }, Version::Folder { mode: new }, _) => format!("mode {old:o} → {new:o}"),
        _ => "modified".into(),
    }
}

/// A table that says what it leaves out.
pub(super) fn capped(mut rows: Vec<Vec<String>>, most: usize) -> Vec<Block> {
    let more = rows.len().saturating_sub(most);
    rows.truncate(most);
    let table = (!rows.is_empty()).then_some(Block::Table { header: Vec::new(), rows });
    table
        .into_iter()
        .chain((more > 0).then(|| Block::Text(format!("… and {}.", count(more as u64, "more file")))))
        .collect()
}

/// The changes as git would print them, cut after about `most_lines`.
pub(super) fn diff<'a>(store: &Store, changes: impl IntoIterator<Item = &'a Change>, most_lines: usize) -> Vec<Block> {
    let mut changes = changes.into_iter().filter(|change| !change.is_only_a_folder());
    let mut lines = Vec::new();
    while lines.len() < most_lines
        && let Some(change) = changes.next()
    {
        lines.extend(file_diff(store, change).split_inclusive('\n').map(String::from));
    }
    let missing = [(lines.len().saturating_sub(most_lines), "more line"), (changes.count(), "more file")];
    let missing: Vec<_> = missing.iter().filter(|it| it.0 > 0).map(|(many, noun)| count(*many as u64, noun)).collect();
    lines.truncate(most_lines);
    let note = (!missing.is_empty()).then(|| Block::Text(format!("… {} not shown.", missing.join(" and "))));
    (!lines.is_empty()).then(|| Block::Diff(lines.concat())).into_iter().chain(note).collect()
}

pub(super) fn file_diff(store: &Store, change: &Change) -> String {
    let (name, Change { before, after, .. }) = (name(change), change);
    let name = name.trim_start_matches('/');
    let mut out = format!("diff --git a/{name} b/{name}\n");
    let _ = match (git_mode(before), git_mode(after)) {
        (None, Some(new)) if before.is_saved() => writeln!(out, "new file mode {new:o}"),
        (Some(old), None) if after.is_saved() => writeln!(out, "deleted file mode {old:o}"),
        (Some(old), Some(new)) if old != new => writeln!(out, "old mode {old:o}\nnew mode {new:o}"),
        _ => Ok(()),
    };
    if before.hash().is_some() && before.hash() == after.hash() {
        return out;
    }
    let label = |side: &str, version| git_mode(version).map_or("/dev/null".into(), |_| format!("{side}/{name}"));
    match (text_of(store, before), text_of(store, after)) {
        (Ok(old), Ok(new)) => {
            let lines = similar::TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&old, &new);
            out + &lines.unified_diff().header(&label("a", before), &label("b", after)).to_string()
        }
        (Err(why), _) | (_, Err(why)) => format!("{out}Not compared: {why}\n"),
    }
}

fn git_mode(version: &Version) -> Option<u32> {
    match version {
        Version::File { mode, .. } => Some(0o100_000 | mode),
        Version::Link(_) => Some(0o120_000),
        _ => None,
    }
}

fn text_of(store: &Store, version: &Version) -> Result<String, String> {
    match version {
        Version::Absent | Version::Folder { .. } => Ok(String::new()),
        Version::Link(target) => Ok(format!("{}\n", target.display())),
        Version::File { hash, .. }
            if store.object_path(hash).metadata().is_ok_and(|it| it.len() > LARGEST_COMPARED) =>
        {
            Err("it is too large".into())
        }
        Version::File { hash, .. } => {
            let text = Text::decode(&store.content(hash).map_err(|error| error.to_string())?).ok_or("it is binary")?;
            Ok(Text::readable(&text.content).into_owned())
        }
        Version::Unsaved(_) | Version::Unknown => Err("no copy of it was saved".into()),
    }
}
