//! The record beside each copy. It is written before the copy is, so that whatever a crash leaves can be found.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use agent_core::{Agent, lock};
use cxagent_os::FileLock;
use serde::{Deserialize, Serialize};

use super::{Copies, PrivateCopy};

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// It is being made or removed, and holds no work.
    Unfinished,
    InUse,
    /// It has changes, and waits for the user.
    Kept,
}

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    stage: Stage,
    copy: PrivateCopy,
}

/// The locks by which other processes see that a copy is this one's.
#[derive(Default)]
pub(super) struct Holds(Mutex<HashMap<PathBuf, FileLock>>);

impl Holds {
    pub(super) fn has(&self, root: &Path) -> bool {
        lock(&self.0).contains_key(root)
    }

    /// False if another process has it.
    pub(super) fn take(&self, root: &Path) -> bool {
        let taken = || FileLock::try_on(&root.with_added_extension("lock")).ok().flatten();
        self.has(root) || taken().map(|held| lock(&self.0).insert(root.into(), held)).is_some()
    }

    fn release(&self, root: &Path) {
        lock(&self.0).remove(root);
    }
}

impl Copies {
    pub(super) fn save(&self, copy: &PrivateCopy, stage: Stage) -> Result<(), String> {
        let path = copy.beside("json");
        let text = serde_json::to_string_pretty(&Record { version: VERSION, stage, copy: copy.clone() });
        let saved =
            text.map_err(Into::into).and_then(|text| cxagent_os::write_private(&path, (text + "\n").as_bytes()));
        saved.map_err(|error| format!("{} cannot be written: {error}", path.display()))
    }

    pub(super) fn forget(&self, copy: &PrivateCopy) {
        ["json", "lock"].iter().for_each(|ending| drop(std::fs::remove_file(copy.beside(ending))));
        self.holds.release(&copy.root);
    }

    /// Makes a copy this process's.
    pub fn hold(&self, copy: &PrivateCopy) -> Result<(), String> {
        let in_use = || format!("Another session is working in the private copy {}. End that one first.", copy.name());
        self.holds.take(&copy.root).then_some(()).ok_or_else(in_use)
    }

    /// Leaves it as it is, for `/land` or `/discard` in any session.
    pub fn put_aside(&self, copy: &PrivateCopy) {
        // Without the record's word, the next start finds it and says so.
        let _ = self.save(copy, Stage::Kept);
        self.holds.release(&copy.root);
    }

    /// Those of `folder`'s project that wait for the user, oldest first.
    pub fn kept(&self, folder: &Path) -> Vec<PrivateCopy> {
        let records = self.records();
        let kept = records.iter().filter(|it| it.stage == Stage::Kept && belongs_to(&it.copy, folder, &records));
        kept.map(|record| record.copy.clone()).collect()
    }

    /// Such as the attempts of a session that works in `copy`.
    pub(super) fn copies_of(&self, copy: &PrivateCopy) -> Vec<PrivateCopy> {
        let all = self.records().into_iter().map(|record| record.copy);
        all.filter(|other| other.origin() == copy.root && other.root != copy.root).collect()
    }

    /// One that a newer version wrote, or that is damaged, is left alone with its copy.
    fn records(&self) -> Vec<Record> {
        let files = self.store.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let read = |path: PathBuf| {
            let record: Record = serde_json::from_slice(&cxagent_os::read_capped(&path, 16 << 20).ok()?).ok()?;
            // Whatever else the record named would be deleted with it.
            (record.version == VERSION && path.canonicalize().ok()? == record.copy.beside("json")).then_some(record)
        };
        let mut records: Vec<_> =
            files.filter(|path| path.extension().is_some_and(|it| it == "json")).filter_map(read).collect();
        records.sort_by_key(|record| record.copy.made_at);
        records
    }

    /// Deletes what a kill leaves before a record is whole. Whoever writes a record holds its lock.
    fn sweep(&self) {
        let files = || self.store.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let halves: Vec<_> = files().filter(|path| cxagent_os::is_unfinished_write(path)).collect();
        let mut is_idle = true;
        let is_ours = |name: &str| name.ends_with(".lock") && !name.ends_with(".index.lock");
        for path in files().filter(|path| is_ours(&path.to_string_lossy())) {
            let is_stray = || !path.with_extension("json").exists();
            if is_stray() || !halves.is_empty() {
                let held = FileLock::try_on(&path).ok().flatten();
                is_idle &= held.is_some();
                let _ = (held.is_some() && is_stray()).then(|| std::fs::remove_file(&path));
            }
        }
        halves.iter().filter(|_| is_idle).for_each(|path| drop(std::fs::remove_file(path)));
    }

    /// Clears up after sessions of this project that died. Gives the copies whose changes were kept.
    pub async fn recover(&self, agent: &Agent) -> Vec<PrivateCopy> {
        self.sweep();
        let mut kept = Vec::new();
        let records = self.records();
        // The copies of a copy come before it, since it is kept for their sake.
        for Record { stage, copy, .. } in records.iter().rev() {
            let is_ours = *stage == Stage::Unfinished || belongs_to(copy, agent.session().folder(), &records);
            if *stage == Stage::Kept || !is_ours || self.holds.has(&copy.root) || !self.holds.take(&copy.root) {
                continue;
            }
            // Its owner may have finished with it since it was read.
            let Some(Record { stage, copy, .. }) = self.records().into_iter().find(|it| it.copy.root == copy.root)
            else {
                self.forget(copy);
                continue;
            };
            if stage == Stage::Unfinished || !self.has_changes(agent, &copy).await {
                let _ = self.remove(&copy).await;
                continue;
            }
            if !copy.is_temporary || self.keep_branch(agent, &copy, "An attempt that was cut short").await.is_err() {
                self.put_aside(&copy);
            }
            kept.push(copy);
        }
        kept
    }
}

/// Whether it is a copy of the project that `folder` is in, or of a copy of that.
fn belongs_to(copy: &PrivateCopy, folder: &Path, records: &[Record]) -> bool {
    let line = std::iter::successors(Some(copy), |inner| {
        records.iter().map(|it| &it.copy).find(|outer| outer.root == inner.origin())
    });
    line.take(records.len()).any(|copy| folder.starts_with(copy.origin()))
}
