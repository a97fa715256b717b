//! Undo for what a turn did to files, with or without a repository.
//!
//! A file tool's write is journaled with the bytes that it replaces. Before a turn's first command the folder is
//! snapshotted, and at the turn's end it is compared with that. For a tracked file that is clean, the snapshot
//! names git's object in place of a copy. A turn that only reads touches no file here.

mod before_command;
mod bytes;
mod claims;
mod command_hints;
mod commands;
mod compare;
mod describe;
mod extension;
#[cfg(test)]
mod fault_tests;
mod from_git;
mod git;
mod hunk;
mod journal;
mod originals;
mod origins;
mod parallel;
mod plan;
mod prune;
mod recorder;
mod restore;
mod rules;
mod scan;
mod store;
mod tree;
mod version;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::{Block, Entry, Level, Record, Session, SessionBuilder, Store as _, now};

use crate::{Error, Log, Result, Sessions, blocking};
use journal::Direction;
pub use originals::{Original, Originals};
pub use plan::UndoReport;
use recorder::Recorder;
use store::Store;

/// How much undo keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UndoLimits {
    /// No copy is saved of a larger file.
    pub file_bytes: u64,
    /// No snapshot is taken of a folder with more files and folders.
    pub folder_files: u64,
    /// Or with more bytes in them.
    pub folder_bytes: u64,
    /// The room for all sessions' copies. Beyond it, the oldest go.
    pub quota: u64,
    /// How long a turn can be undone.
    pub retention: Duration,
}

impl Default for UndoLimits {
    fn default() -> Self {
        Self {
            file_bytes: 32 << 20,
            folder_files: 100_000,
            folder_bytes: 1 << 30,
            quota: 4 << 30,
            retention: Duration::from_secs(30 * 24 * 60 * 60),
        }
    }
}

/// Records the file changes of one session, and takes them back. Cheap to clone.
#[derive(Clone)]
pub struct Undo(Arc<Shared>);

struct Shared {
    log: Arc<Log>,
    limits: UndoLimits,
    /// Loaded when it is first needed. It is locked across file work, which goes on if its caller is stopped.
    recorder: Arc<tokio::sync::Mutex<Option<Recorder>>>,
    activity: Mutex<extension::Activity>,
}

impl Undo {
    /// Undo for the session that has this log. Nothing is read or made yet.
    pub fn new(log: &Arc<Log>, limits: UndoLimits) -> Self {
        Self(Arc::new(Shared { log: log.clone(), limits, recorder: Arc::default(), activity: Mutex::default() }))
    }

    /// Adds the extension, and `/changes`, `/undo`, `/redo` and `/rewind`. Extensions that are added later see
    /// what commands changed in [`TurnReport::changed`](agent_core::TurnReport::changed).
    pub fn equip(&self, builder: SessionBuilder) -> SessionBuilder {
        commands::add(self, builder.extension(Arc::new(self.clone())))
    }

    /// The real paths of the files that differ from when the running turn began, whoever changed them: tools,
    /// commands or workers. If a command has run, this scans the folder, so do not ask after every call.
    pub async fn changed_so_far(&self, session: &Session) -> Vec<PathBuf> {
        if !self.is_recording().await {
            return Vec::new();
        }
        let changes = self.with(session, |recorder| recorder.changes()).await.unwrap_or_default();
        changes.iter().filter(|it| !it.is_only_a_folder()).map(|it| session.folder().join(&it.path.0)).collect()
    }

    /// Makes `write`, which changes only `paths`, something that can be undone. During a turn it is a part of that
    /// turn; otherwise it is listed as `title`. A `write` that commits gives the commit's id and subject.
    pub async fn record_writes<E>(
        &self,
        session: &Session,
        title: String,
        paths: Vec<PathBuf>,
        write: impl Future<Output = std::result::Result<Option<(String, String)>, E>>,
    ) -> std::result::Result<Option<(String, String)>, E> {
        if let Err(error) = self.0.log.keep() {
            session.notice(Level::Warning, format!("This cannot be undone once the session has ended: {error}"));
        }
        let saved = self.record(session, move |recorder| {
            recorder.begin(title);
            paths.iter().flat_map(|path| recorder.before_write(path)).collect::<Vec<_>>()
        });
        let saved = saved.await.unwrap_or_default();
        let written = write.await;
        let commit = written.as_ref().ok().cloned().flatten();
        self.record(session, move |recorder| {
            recorder.after_write(&saved);
            commit.map(|(id, subject)| recorder.record(journal::Entry::Committed(vec![git::Commit { id, subject }])))
        })
        .await;
        if !self.is_in_turn() {
            self.close(session).await;
        }
        written
    }

    async fn is_recording(&self) -> bool {
        self.0.recorder.lock().await.as_ref().is_some_and(Recorder::is_open)
    }

    /// Runs file work on the recorder, and tells the user what it warns of.
    async fn with<T: Send + 'static>(
        &self,
        session: &Session,
        work: impl FnOnce(&mut Recorder) -> T + Send + 'static,
    ) -> Result<T> {
        let mut slot = self.0.recorder.clone().lock_owned().await;
        let (shared, folder) = (self.0.clone(), session.folder().to_owned());
        let (value, warnings) = blocking(move || {
            let recorder = match &mut *slot {
                Some(recorder) => recorder,
                none => none.insert(Recorder::load(&shared.log, folder, shared.limits)?),
            };
            Ok::<_, Error>((work(recorder), std::mem::take(&mut recorder.warnings)))
        })
        .await?;
        warnings.into_iter().for_each(|warning| session.notice(Level::Warning, warning));
        Ok(value)
    }
}

impl Sessions {
    /// Takes back the file changes of a session's last turn that has any, also after a crash. With no id, the
    /// session is the newest in `folder`. The model learns of it when the session goes on.
    ///
    /// # Errors
    /// If the session cannot be opened, as while another process has it.
    pub fn undo(&self, id_prefix: Option<&str>, folder: &Path) -> Result<UndoReport> {
        self.travel(id_prefix, folder, Direction::Undo)
    }

    /// Brings back what the session's last undo took back.
    ///
    /// # Errors
    /// As for [`undo`](Self::undo).
    pub fn redo(&self, id_prefix: Option<&str>, folder: &Path) -> Result<UndoReport> {
        self.travel(id_prefix, folder, Direction::Redo)
    }

    fn travel(&self, id_prefix: Option<&str>, folder: &Path, direction: Direction) -> Result<UndoReport> {
        let Some(id) = id_prefix.map_or_else(|| self.newest_in(folder), |prefix| Ok(Some(prefix.into())))? else {
            return Ok(UndoReport::nothing(format!("There is nothing to {direction}: this folder has no session.")));
        };
        let log = self.open(&id)?;
        let mut recorder = Recorder::load(&log, log.folder(), UndoLimits::default())?;
        let Some(plan) = recorder.plan(direction, None) else {
            return Ok(recorder.nothing_to(direction, &format!(" in session {}", log.id())));
        };
        let mut report = recorder.carry_out(&plan);
        let unsaid = recorder.warnings.into_iter().map(Block::Text).filter(|it| !report.view.blocks.contains(it));
        report.view.blocks.extend(unsaid.collect::<Vec<_>>());
        if let Some(note) = report.note.clone() {
            let ids = log.last_ids();
            let mut record = Record::new(ids.highest.saturating_add(1), now(), Entry::Noted(note));
            record.parent = ids.last;
            if let Err(error) = log.append(&record) {
                report.view.blocks.push(Block::Text(format!("The model cannot be told of this: {error}")));
            }
        }
        Ok(report)
    }
}

/// Drops a session's journal, and makes pruning due so that its copies go too.
pub(crate) fn forget(sessions: &Sessions, id: &str) {
    let store = Store::new(sessions, UndoLimits::default());
    if fs::remove_dir_all(store.session_folder(id)).is_ok() {
        let _ = fs::remove_file(store.path(prune::USAGE));
    }
}

/// Prunes now, if it is due.
pub(crate) fn tidy(sessions: &Sessions) {
    let store = Store::new(sessions, UndoLimits::default());
    if store.path("").exists() {
        prune::when_due(&store);
    }
}
