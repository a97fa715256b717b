//! Quota and retention. The newest turns and snapshots are kept, and a copy that none of them names is removed.

use std::collections::{HashMap, HashSet};
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use agent_core::now;

use super::claims;
use super::journal::{self, Journal, Turn};
use super::recorder::{DEADLINE, pin_path};
use super::store::{Store, metadata_if_any, room_for};
use super::tree::{State, Tree};
use super::version::Version;
use crate::log::is_held;
use crate::platform::open_private;

/// Holds the room in use and the time of the last pruning. It only decides when to prune, so it may be a little off.
pub(super) const USAGE: &str = "usage";
const INTERVAL_MILLIS: u64 = 24 * 60 * 60 * 1000;

/// Something that needs copies.
struct Need {
    /// `u64::MAX` for a turn that is running.
    at: u64,
    hashes: Vec<String>,
    /// Snapshots that must not outlive their copies.
    files: Vec<PathBuf>,
}

/// Prunes once a day, and when the quota is passed.
pub(super) fn when_due(store: &Store) {
    let added = store.added.swap(0, Ordering::Relaxed);
    let text = fs::read_to_string(store.path(USAGE)).unwrap_or_default();
    let known = text.split_once(' ').and_then(|(room, at)| Some((room.parse::<u64>().ok()?, at.trim().parse().ok()?)));
    let (room, pruned_at) = known.unwrap_or_default();
    let room = room.saturating_add(added);
    let is_due = room > store.limits.quota || now().abs_diff(pruned_at) > INTERVAL_MILLIS;
    let (room, pruned_at) = match is_due.then(|| prune(store).ok()).flatten() {
        Some(left) => (left, now()),
        None if added > 0 => (room, pruned_at),
        None => return,
    };
    let _ = open_private(&store.path(USAGE), OpenOptions::new().write(true).create(true))
        .and_then(|mut file| file.write_all(format!("{room:020} {pruned_at:020}\n").as_bytes()));
}

/// Removes the copies that a failed snapshot has left. Another session may have come to rely on some of them, so this
/// is a pruning; if that session is at work, it stays due for whichever turn ends next.
pub(super) fn remove_unused(store: &Store) {
    let _ = fs::remove_file(store.path(USAGE));
    when_due(store);
}

/// Gives the room that is still in use. It removes no copy unless it could read all that may need one.
fn prune(store: &Store) -> io::Result<u64> {
    let _alone = store.hold_alone().ok_or(io::ErrorKind::WouldBlock)?;
    let oldest_kept = now().saturating_sub(store.limits.retention.as_millis() as u64);
    let mut needs = Vec::new();
    for path in children(&store.path("trees"))? {
        needs.push(Need { at: modified(&path)?, hashes: hashes_in(&path)?, files: vec![path] });
    }
    for folder in children(&store.path("sessions"))? {
        let log = store.sessions.log_path(&folder.file_name().unwrap_or_default().to_string_lossy());
        // A running session has no log on a disk that was full when it began.
        let is_running = is_held(&log) || is_held(&folder.join(DEADLINE));
        if !is_running && (modified(&folder.join(journal::FILE))? < oldest_kept || !log.try_exists()?) {
            let _ = fs::remove_dir_all(&folder);
            continue;
        }
        // What an unreadable journal needs cannot be known, so nothing is removed until it has expired.
        for turn in Journal::load(&folder).map_err(io::Error::other)?.turns {
            needs.push(need_of(&turn, &folder, is_running)?);
        }
    }
    for path in children(&store.path(claims::FOLDER))? {
        if !store.session_folder(claims::session_of(&path)).try_exists()? {
            let _ = fs::remove_file(path);
        }
    }
    needs.sort_by_key(|need| std::cmp::Reverse(need.at));

    let mut unused = copies(store)?;
    // Pruning to below the quota keeps the next turn from having to prune again.
    let target = store.limits.quota / 4 * 3;
    let mut room = 0;
    let mut is_full = false;
    for Need { at, hashes, files } in needs {
        let hashes: HashSet<_> = hashes.into_iter().collect();
        let needed: u64 = hashes.iter().filter_map(|hash| unused.get(hash)).sum();
        is_full |= room + needed > target;
        if at == u64::MAX || (at >= oldest_kept && !is_full) {
            room += needed;
            hashes.iter().for_each(|hash| _ = unused.remove(hash));
        } else {
            files.iter().for_each(|file| drop(fs::remove_file(file)));
        }
    }
    unused.keys().for_each(|hash| drop(fs::remove_file(store.object_path(hash))));
    Ok(room)
}

fn need_of(turn: &Turn, folder: &Path, is_running: bool) -> io::Result<Need> {
    let mut versions: Vec<_> = turn.changes.iter().flat_map(|change| [&change.before, &change.after]).collect();
    let mut need = Need { at: turn.at, hashes: Vec::new(), files: Vec::new() };
    if let Some(open) = &turn.open {
        versions.extend(open.writes.values().flat_map(|write| write.after.iter().chain([&write.before])));
        need.files = (0..open.snapshots.len()).map(|index| pin_path(folder, index)).collect();
        for pin in &need.files {
            need.hashes.extend(hashes_in(pin)?);
        }
        need.at = if is_running { u64::MAX } else { turn.at };
    }
    need.hashes.extend(versions.into_iter().filter_map(Version::hash).map(String::from));
    Ok(need)
}

fn hashes_in(snapshot: &Path) -> io::Result<Vec<String>> {
    let tree = match Tree::load(snapshot) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidData) => Tree::default(),
        tree => tree?,
    };
    let hash = |state: &State| if let State::Known(version) = state { version.hash().map(String::from) } else { None };
    Ok(tree.nodes().filter_map(|(_, node)| hash(&node.state)).collect())
}

/// The room that each copy takes, by its hash.
fn copies(store: &Store) -> io::Result<HashMap<String, u64>> {
    let describe = |path: PathBuf| {
        let hash = format!("{}{}", path.parent()?.file_name()?.to_str()?, path.file_name()?.to_str()?);
        Some((hash, room_for(path.metadata().ok()?.len())))
    };
    let fans = children(&store.path("objects"))?;
    Ok(fans.iter().flat_map(|fan| children(fan).unwrap_or_default()).filter_map(describe).collect())
}

fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    }
}

/// 0 if there is no such file.
fn modified(path: &Path) -> io::Result<u64> {
    let time = metadata_if_any(path)?.map(|file| file.modified()).transpose()?;
    Ok(time.map_or(0, |time| crate::since_epoch(time).as_millis() as u64))
}
