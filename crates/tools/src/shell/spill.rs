//! The files that hold long output. They are a convenience, so they never take the last of a disk.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use agent_core::{Session, lock};

const MIB: u64 = 1 << 20;

/// All of one session's files.
pub(super) struct Spills {
    largest_file: u64,
    /// To stay below this, the oldest files are removed.
    largest_total: u64,
    reserve: u64,
    /// By serial number.
    files: Mutex<BTreeMap<u64, Saved>>,
}

/// One command's file, which is made by the first write.
pub(super) struct Spill {
    all: Arc<Spills>,
    serial: u64,
    path: PathBuf,
}

struct Saved {
    path: PathBuf,
    file: Option<File>,
    size: u64,
    /// Up to this size the disk is known to have room.
    allowed: u64,
    /// Why it holds no more.
    shortfall: Option<Shortfall>,
}

enum Shortfall {
    TooLong,
    Removed,
    Failed(io::Error),
}

impl Default for Spills {
    fn default() -> Self {
        let reserve = cxagent_os::DISK_RESERVE;
        Self { largest_file: 64 * MIB, largest_total: 256 * MIB, reserve, files: Mutex::default() }
    }
}

impl Spills {
    pub(super) fn of(session: &Session) -> Arc<Self> {
        session.agent().local()
    }

    pub(super) fn next(self: &Arc<Self>, folder: &Path) -> Spill {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        Spill { all: self.clone(), serial, path: folder.join(format!("output-{serial}.log")) }
    }
}

impl Spill {
    pub(super) fn write(&self, bytes: &[u8]) {
        let mut files = lock(&self.all.files);
        let new = || Saved { path: self.path.clone(), file: None, size: 0, allowed: 0, shortfall: None };
        let mut saved = files.remove(&self.serial).unwrap_or_else(new);
        if saved.shortfall.is_none() {
            let room = usize::try_from(self.all.largest_file - saved.size).unwrap_or(usize::MAX);
            saved.shortfall = match self.append(&mut saved, &mut files, &bytes[..bytes.len().min(room)]) {
                Ok(()) => (bytes.len() > room).then_some(Shortfall::TooLong),
                Err(error) => Some(Shortfall::Failed(error)),
            };
        }
        files.insert(self.serial, saved);
    }

    fn append(&self, saved: &mut Saved, others: &mut BTreeMap<u64, Saved>, bytes: &[u8]) -> io::Result<()> {
        let size = saved.size + bytes.len() as u64;
        if size >= saved.allowed {
            let folder = self.path.parent().unwrap_or(Path::new("."));
            cxagent_os::create_private_dir(folder)?;
            saved.allowed = size + MIB;
            self.remove_oldest(others, saved.allowed);
            if cxagent_os::free_space(folder)? < self.all.reserve.saturating_add(saved.allowed - saved.size) {
                return Err(io::Error::new(io::ErrorKind::StorageFull, "the disk is nearly full"));
            }
        }
        let file = match &mut saved.file {
            Some(file) => file,
            none => {
                // A run that crashed may have left one. It is never opened, in case it is a link by now.
                let _ = std::fs::remove_file(&self.path);
                none.insert(OpenOptions::new().write(true).create_new(true).mode(0o600).open(&self.path)?)
            }
        };
        file.write_all(bytes)?;
        saved.size = size;
        Ok(())
    }

    fn remove_oldest(&self, others: &mut BTreeMap<u64, Saved>, wanted: u64) {
        let taken = |saved: &Saved| if saved.file.is_some() { saved.allowed } else { saved.size };
        let mut total = wanted + others.values().map(taken).sum::<u64>();
        for saved in others.values_mut().filter(|saved| saved.size > 0) {
            if total <= self.all.largest_total {
                break;
            }
            total -= taken(saved);
            let _ = std::fs::remove_file(&saved.path);
            saved.file = None;
            saved.size = 0;
            saved.shortfall = Some(Shortfall::Removed);
        }
    }

    pub(super) fn close(&self) {
        lock(&self.all.files).entry(self.serial).and_modify(|saved| saved.file = None);
    }

    /// Says where the output is, with no full stop.
    pub(super) fn place(&self) -> String {
        let files = lock(&self.all.files);
        let path = self.path.display();
        match files.get(&self.serial).and_then(|saved| Some((saved.shortfall.as_ref()?, saved.size))) {
            None => format!("All the output is in {path}"),
            Some((Shortfall::TooLong, size)) => format!("The first {} MiB are in {path}", size / MIB),
            Some((Shortfall::Removed, _)) => "Its file was removed to make room for newer output".into(),
            Some((Shortfall::Failed(error), 0)) => format!("The output could not be saved: {error}"),
            Some((Shortfall::Failed(error), _)) => format!("Not all could be saved ({error}). The start is in {path}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_files_go_when_all_together_are_too_large() {
        let folder = tempfile::tempdir().unwrap();
        let all = Arc::new(Spills { largest_file: 3 * MIB, largest_total: 8 * MIB, reserve: 0, ..Spills::default() });
        let spills: Vec<_> = (0..4).map(|_| all.next(folder.path())).collect();
        for spill in &spills {
            (0..8).for_each(|_| spill.write(&vec![b'a'; MIB as usize / 2]));
            spill.close();
        }
        let sizes: Vec<_> = spills.iter().map(|spill| spill.path.metadata().ok().map(|it| it.len())).collect();
        assert_eq!(sizes, [None, None, Some(3 * MIB), Some(3 * MIB)]);
        assert_eq!(spills[0].place(), "Its file was removed to make room for newer output");
        assert!(spills[3].place().starts_with("The first 3 MiB are in "));
    }

    #[test]
    fn the_reserve_of_the_disk_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let spill = Arc::new(Spills { reserve: u64::MAX, ..Spills::default() }).next(folder.path());
        spill.write(b"output");
        assert_eq!(spill.place(), "The output could not be saved: the disk is nearly full");
        assert!(!spill.path.exists());
    }
}
