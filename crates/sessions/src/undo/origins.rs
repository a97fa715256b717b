//! Where the files that appeared in a turn came from.
//!
//! Removing a file is safe if the turn made it from nothing, or from files that undo puts back. It is not if the
//! file was, or holds, something that no snapshot covers: an ignored file, an oversized one, or one from outside.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::compare::{Comparison, Findings};
use super::describe::some_of;
use super::journal::{Change, Named, Open, Origin};
use super::tree::{Node, Omission, State};
use super::version::{Seen, Version};
use crate::platform::{birth_time, change_times, identity, link_count, path_bytes};
use crate::summary::one_line;

const OLDER: &str = "it is older than the turn, so it was moved here and may be the only copy";
const SECOND: i64 = 1_000_000_000;

/// Something that undo has no copy of, and that is no longer where or as it was.
struct Source {
    path: PathBuf,
    inode: u64,
    /// `None` for a folder.
    size: Option<u64>,
    is_gone: bool,
    is_disposable: bool,
    /// A command that copies or moves named it.
    was_copied: bool,
}

/// When a turn ran, in nanoseconds since the Unix epoch.
pub(super) struct Span(pub(super) RangeInclusive<i64>);

impl Span {
    fn has(&self, time: i64) -> bool {
        // Some disks keep only every second second.
        let slack = if time % SECOND == 0 { 2 * SECOND } else { 0 };
        time >= self.0.start() - slack && time <= *self.0.end()
    }

    /// A time after the turn is not in it either: the clock has been set back since.
    pub(super) fn made(&self, metadata: &Metadata) -> bool {
        self.has(birth_time(metadata).unwrap_or(change_times(metadata).0))
    }
}

/// Gives each change its origin, adds the moves of what snapshots leave out, and names what is gone for good.
pub(super) fn trace(findings: &mut Findings, open: &Open, span: &Span) {
    let comparisons = std::mem::take(&mut findings.comparisons);
    let mut sources = HashMap::<_, Source>::new();
    for source in comparisons.iter().flat_map(left_out_sources).chain(named_sources(&open.named, &comparisons)) {
        // A file tool's write has its own copy.
        if !open.writes.get(&findings.place(&source.path)).is_some_and(|write| write.before.is_saved()) {
            sources.entry(source.inode).or_insert(source);
        }
    }
    let named: HashSet<_> = open.named.iter().map(|named| named.path.0.as_path()).collect();
    for source in sources.values_mut() {
        source.was_copied |= source.path.ancestors().any(|path| named.contains(path));
    }
    for comparison in &comparisons {
        follow_inodes(comparison, &mut sources, span, findings);
    }
    let mut sources: Vec<_> = sources.into_values().filter(|source| !source.is_disposable).collect();
    sources.sort_by(|one, other| one.path.cmp(&other.path));
    doubt_copies(&sources, open.moves_unknown.then_some(span), findings);

    let inside = |source: &&Source| comparisons.iter().any(|it| source.path.starts_with(&it.root));
    let gone = sources.iter().filter(|source| source.is_gone).filter(inside).map(|it| findings.place(&it.path));
    let gone: Vec<_> = gone.filter(|place| !findings.changes.contains_key(place)).map(|place| place.0).collect();
    if !gone.is_empty() {
        let names = some_of(&gone);
        findings.gaps.push(format!("Undo cannot bring back {names}: snapshots leave out what is ignored, and .git."));
    }
}

fn left_out_sources(comparison: &Comparison) -> impl Iterator<Item = Source> {
    let Comparison { root, earlier, later, differing, .. } = comparison;
    differing.iter().filter_map(move |path| {
        let node = earlier.node(path).filter(|node| node.inode != 0)?;
        let (size, is_disposable) = match node.state {
            State::LeftOut(Omission::File) | State::Known(Version::Unsaved(_)) => (Some(node.size), false),
            State::LeftOut(Omission::Folder | Omission::Unreadable) => (None, false),
            State::LeftOut(Omission::Disposable) => (None, true),
            _ => return None,
        };
        let is_gone = later.state_of(path) == Some(&State::Known(Version::Absent));
        let source =
            Source { path: root.join(path), inode: node.inode, size, is_gone, is_disposable, was_copied: false };
        (is_gone || later.node(path).is_some()).then_some(source)
    })
}

fn is_saved(node: &&Node) -> bool {
    node.is_covered() && !matches!(node.state, State::Known(Version::Unsaved(_)))
}

fn named_sources(named: &[Named], comparisons: &[Comparison]) -> impl Iterator<Item = Source> {
    // By inode, since an earlier command may have moved it to the path that was named.
    let nodes = comparisons.iter().flat_map(|it| it.differing.iter().filter_map(|path| it.earlier.node(path)));
    let saved: HashSet<_> = nodes.filter(is_saved).map(|node| node.inode).collect();
    named.iter().filter_map(move |Named { path, stamp, is_folder }| {
        let path = &path.0;
        let now = path.symlink_metadata().ok().map(|it| Seen::from(&it).stamp);
        let is_there = now.is_some_and(|now| now.inode() == stamp.inode());
        let is_unchanged = is_there && (*is_folder || now.is_some_and(|now| now.has_content_of(*stamp)));
        (!is_unchanged && !saved.contains(&stamp.inode())).then(|| Source {
            path: path.clone(),
            inode: stamp.inode(),
            size: (!is_folder).then_some(stamp.size()),
            is_gone: now.is_none() || (*is_folder && !is_there),
            is_disposable: false,
            was_copied: true,
        })
    })
}

/// Finds what was moved within one disk, which keeps its inode and its time of birth. It takes the sources that it
/// finds out of `sources`.
fn follow_inodes(comparison: &Comparison, sources: &mut HashMap<u64, Source>, span: &Span, findings: &mut Findings) {
    let Comparison { root, earlier, later, differing, .. } = comparison;
    let saved: HashMap<_, _> =
        differing.iter().filter_map(|path| Some((earlier.node(path).filter(is_saved)?.inode, path))).collect();
    let is_arrival = |(path, node): &(&PathBuf, &Node)| earlier.node(path).is_none_or(|it| it.inode != node.inode);
    let arrivals: Vec<_> = differing.iter().filter_map(|it| Some((it, later.node(it)?))).filter(is_arrival).collect();
    let mut names_here = HashMap::<_, u64>::new();
    arrivals.iter().for_each(|(_, node)| *names_here.entry(node.inode).or_default() += 1);

    let mut moved_folder: Option<&Path> = None;
    for (path, node) in arrivals {
        let whole = root.join(path);
        let place = findings.place(&whole);
        let metadata = whole.symlink_metadata().ok().filter(|it| identity(it).1 == node.inode);
        let is_carried = moved_folder.is_some_and(|folder| path.starts_with(folder));
        if !is_carried && metadata.as_ref().is_some_and(|it| span.made(it)) {
            continue;
        }
        let has_left = |source: &Source| !source.path.symlink_metadata().is_ok_and(|it| identity(&it).1 == node.inode);
        let origin = match (&metadata, sources.get(&node.inode).filter(|it| !is_carried && has_left(it))) {
            (Some(metadata), Some(source)) => {
                let from = findings.place(&source.path);
                let is_vacated = |it: &Change| !it.before.is_saved() && it.after == Version::Absent;
                if findings.changes.get(&from).is_some_and(is_vacated) {
                    findings.changes.remove(&from);
                }
                let Seen { kind, mode, stamp } = Seen::from(metadata);
                let after = if kind.is_dir() { Version::Folder { mode } } else { Version::Unsaved(stamp) };
                findings.changes.entry(place.clone()).or_insert(Change::found(place.clone(), Version::Absent, after));
                sources.remove(&node.inode);
                moved_folder = Some(path);
                Origin::Moved { from, inode: node.inode }
            }
            _ if matches!(node.state, State::Known(Version::Folder { .. })) => continue,
            _ if saved.contains_key(&node.inode) => Origin::Renamed(findings.place(&root.join(saved[&node.inode]))),
            (Some(metadata), _) if link_count(metadata) > names_here[&node.inode] => continue,
            _ => Origin::Doubtful(OLDER.into()),
        };
        if let Some(change) = findings.changes.get_mut(&place).filter(|change| !change.by_tool) {
            change.origin.get_or_insert(origin);
        }
    }
}

/// Marks the files that may hold a source that is gone or changed: as a copy, in an archive, or moved from another
/// disk. `unknown_move` is the turn, if it moved files that were not named.
fn doubt_copies(sources: &[Source], unknown_move: Option<&Span>, findings: &mut Findings) {
    if sources.is_empty() && unknown_move.is_none() {
        return;
    }
    let by_size: HashMap<_, _> = sources.iter().filter_map(|it| Some((it.size?, it))).collect();
    let by_name: HashMap<_, _> =
        sources.iter().filter_map(|it| Some((path_bytes(it.path.file_name()?.as_ref()), it))).collect();
    let copied = sources.iter().find(|source| source.was_copied && source.is_gone);
    let restored: HashSet<_> = findings.changes.values().filter_map(|it| Some(it.before.hash()?.to_owned())).collect();
    let base = &findings.base;
    for change in findings.changes.values_mut().filter(|change| !change.by_tool && change.origin.is_none()) {
        if change.after.hash().is_none_or(|hash| restored.contains(hash)) {
            continue;
        }
        let Ok(metadata) = base.join(&change.path.0).symlink_metadata() else {
            change.origin = Some(Origin::Doubtful("its origin is unknown".into()));
            continue;
        };
        let is_new = change.before == Version::Absent;
        let name = path_bytes(change.path.0.file_name().unwrap_or_default().as_ref());
        // As `data.csv` is of `data.csv.gz`.
        let stems = (1..=name.len()).filter(|end| name.get(*end).is_none_or(|it| !it.is_ascii_alphanumeric()));
        let namesake = stems.filter(|_| is_new).find_map(|end| by_name.get(&name[..end]));
        let source = by_size.get(&metadata.len()).or(namesake).copied().or(copied);
        let reason = match source {
            _ if metadata.len() == 0 => continue,
            Some(Source { path, .. }) => {
                let name = one_line(&path.strip_prefix(base).unwrap_or(path).to_string_lossy());
                format!("it may hold the only copy of {name}")
            }
            None if unknown_move.is_some_and(|span| !span.has(change_times(&metadata).0)) => OLDER.into(),
            None => continue,
        };
        change.origin = Some(Origin::Doubtful(reason));
    }
}
