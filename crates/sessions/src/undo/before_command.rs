//! What is saved before a command: the turn's snapshot, and what the command's text gives reason to.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agent_core::CancellationToken;
use agent_core::text::count;

use super::command_hints::Hints;
use super::git::Repository;
use super::journal::{Entry, Named, Place, is_missing};
use super::origins::Span;
use super::recorder::Recorder;
use super::scan::{Cover, ScanError, scan};
use super::tree::{Omission, State, Tree};
use super::version::{Seen, Version};
use super::{from_git, prune};
use crate::nanoseconds;
use crate::platform::change_times;
use crate::sessions::real;
use crate::summary::{one_line, size};

/// In one turn. A move of any more counts as one of unknown files.
const MOST_NAMED: usize = 10_000;
/// The kernel's clock for files ticks at least every 10 ms.
const LONGEST_TICK_MILLIS: u32 = 12;

impl Recorder {
    /// Takes the open turn's snapshot of `root`, unless that has been tried.
    pub(super) fn snapshot(&mut self, root: &Path, stop: &CancellationToken) {
        let Some((_, open)) = self.journal.open_turn().filter(|_| !self.has_tried(root)) else { return };
        let index = open.snapshots.len();
        let began = open.commands_began.is_none().then(|| nanoseconds(SystemTime::now()));
        let real_root = real(root);
        let hold = self.store.hold();
        let taken = match self.too_large.get(root).cloned().or_else(|| why_never(&real_root)) {
            Some(why) => Err(ScanError::TooLarge(why)),
            None => self.take_snapshot(index, &real_root, stop),
        };
        match taken {
            Ok((tree, head)) => {
                if let Some(began) = began {
                    self.record(Entry::CommandsBegan(began));
                    self.wait_for_file_clock(began);
                }
                if root == self.folder {
                    self.record(Entry::Head(head));
                }
                self.record(Entry::Snapshot(self.place(&real_root)));
                self.tell_of_unsaved(&tree);
            }
            Err(error) => {
                let _ = fs::remove_file(self.pin_path(index));
                self.claims().stop_listening(index);
                drop(hold);
                match &error {
                    ScanError::Stopped => return,
                    ScanError::TooLarge(why) => drop(self.too_large.insert(root.into(), why.clone())),
                    ScanError::Io(_) => prune::remove_unused(&self.store),
                }
                self.gap(format!(
                    "What commands change in this turn cannot be undone. No snapshot was taken: {error}."
                ));
            }
        }
        self.tried.insert(root.into());
    }

    /// With the commit that the folder is at.
    fn take_snapshot(
        &self,
        index: usize,
        root: &Path,
        stop: &CancellationToken,
    ) -> Result<(Tree, Option<String>), ScanError> {
        if is_missing(root) {
            return Err(std::io::Error::other("the working folder has been renamed or removed").into());
        }
        self.claims().listen(index, root)?;
        let pin = self.pin_path(index);
        let cache = self.store.cache_path(root);
        let _ = fs::remove_file(&pin);
        // Another session may replace the cache at any moment, so it is read under the name that stays.
        let is_pinned = fs::hard_link(&cache, &pin).is_ok();
        let earlier = Tree::load(if is_pinned { &pin } else { &cache }).unwrap_or_default();
        let repository = Repository::around(root, stop);
        let tree = scan(&self.store, root, &earlier, Cover::Afresh(repository.as_ref()), stop)?;
        if earlier != tree || !is_pinned {
            self.store.save_tree(&tree, &pin)?;
        }
        Ok((tree, repository.and_then(|it| it.head)))
    }

    /// Files get their times from a clock that lags. Once it has passed `time`, a file's birth tells whether the turn
    /// made it.
    fn wait_for_file_clock(&self, time: i64) {
        for _ in 0..LONGEST_TICK_MILLIS {
            self.extend_deadline(Duration::ZERO);
            if self.deadline.as_ref().and_then(|it| it.metadata().ok()).is_some_and(|it| change_times(&it).1 >= time) {
                return;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn tell_of_unsaved(&mut self, tree: &Tree) {
        let unsaved = tree.nodes().filter(|(_, node)| {
            matches!(node.state, State::Known(Version::Unsaved(_)) | State::LeftOut(Omission::Unreadable))
        });
        let unsaved: Vec<_> = unsaved.map(|(folder, node)| folder.join(&node.name)).collect();
        let Some(first) = unsaved.iter().min().filter(|_| !self.told_of_unsaved) else { return };
        self.told_of_unsaved = true;
        self.warnings.push(format!(
            "Undo does not cover {} (unreadable, or over {}): {}{}",
            count(unsaved.len() as u64, "file"),
            size(self.store.limits.file_bytes),
            one_line(&first.to_string_lossy()),
            if unsaved.len() > 1 { ", …" } else { "" },
        ));
    }

    /// Acts on what a command's text says, once the turn has its snapshot.
    pub(super) fn heed(&mut self, hints: &Hints, stop: &CancellationToken) {
        if hints.endangers_git {
            self.copy_out_of_git(stop);
        }
        let Some((_, open)) = self.journal.open_turn() else { return };
        let Some(began) = open.commands_began else { return };
        let turn = Span(began..=nanoseconds(SystemTime::now()));
        let describe = |path: &PathBuf| {
            let path = cxagent_os::real_path(path.parent()?).ok()?.join(path.file_name()?);
            let metadata = path.symlink_metadata().ok().filter(|it| !turn.made(it))?;
            let Seen { kind, stamp, .. } = Seen::from(&metadata);
            let is_known = open.named.iter().any(|it| it.stamp.inode() == stamp.inode());
            (!is_known && (kind.is_file() || kind.is_dir() || kind.is_symlink()))
                .then(|| Entry::Named(Named { path: Place(path), stamp, is_folder: kind.is_dir() }))
        };
        let is_full = open.named.len() >= MOST_NAMED;
        let mut entries: Vec<_> = hints.sources.iter().filter(|_| !is_full).filter_map(describe).collect();
        entries.extend(((hints.moves_unknown || is_full) && !open.moves_unknown).then_some(Entry::UnknownMove));
        entries.into_iter().for_each(|entry| _ = self.record(entry));
    }

    fn copy_out_of_git(&mut self, stop: &CancellationToken) {
        let Some((turn, open)) = self.journal.open_turn() else { return };
        let roots: Vec<_> = open.snapshots.iter().map(|it| turn.base(&self.folder).join(&it.0)).collect();
        for (index, root) in roots.iter().enumerate().skip(self.copied_snapshots) {
            let hold = self.store.hold();
            let pin = self.pin_path(index);
            let copied = Tree::load(&pin).map_err(ScanError::from).and_then(|mut tree| {
                if from_git::copy_all(&self.store, root, &mut tree, stop)? {
                    self.store.save_tree(&tree, &pin)?;
                }
                Ok(())
            });
            drop(hold);
            match copied {
                Ok(()) => {}
                Err(ScanError::Stopped) => return,
                Err(error) => {
                    prune::remove_unused(&self.store);
                    self.warnings.push(format!(
                        "If this command removes or rewrites .git, undo cannot restore the tracked files that the \
                         turn changes. No copy of them was made: {error}."
                    ));
                }
            }
            self.copied_snapshots = index + 1;
        }
    }
}

/// A snapshot of these folders would copy keys, and undo would revert the files of every other program.
fn why_never(root: &Path) -> Option<String> {
    let home = std::env::home_dir().map(|home| real(&home));
    let what = match home {
        _ if root.parent().is_none() => "is the root folder",
        Some(home) if home == root => "is your home folder",
        Some(home) if home.starts_with(root) => "holds your home folder",
        _ => return None,
    };
    Some(format!("the working folder {what}. Start cxagent in a project's own folder"))
}
