//! Each file-system call of a turn's recording, and of its undo, fails in turn.
#![cfg(target_os = "linux")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use agent_core::{CancellationToken, Entry, Input, Record, Store as _};
use cxagent_testkit::faults::{self, ERRNOS, Fault, Trial};

use super::recorder::Recorder;
use super::{UndoLimits, UndoReport};
use crate::Sessions;

type Files = BTreeMap<PathBuf, String>;

struct Project {
    _guard: tempfile::TempDir,
    root: PathBuf,
    work: PathBuf,
    sessions: Sessions,
    before: Files,
}

impl Project {
    fn new() -> Self {
        // In memory, since each trial syncs files.
        let guard = tempfile::tempdir_in("/dev/shm").unwrap();
        let root = guard.path().canonicalize().unwrap();
        let work = root.join("work");
        fs::create_dir_all(work.join("old")).unwrap();
        for (name, text) in [(".gitignore", "/old/db"), ("old/db", "data"), ("old/code", "code"), ("edited", "text")] {
            fs::write(work.join(name), text).unwrap();
        }
        Self { _guard: guard, sessions: Sessions::new(root.join("data")), before: files(&work), root, work }
    }

    fn recorder(&self) -> Recorder {
        let log = self.sessions.create(&self.work);
        log.append(&Record::new(1, 1, Entry::Queued(Input::new("go")))).unwrap();
        Recorder::load(&log, self.work.clone(), UndoLimits::default()).unwrap()
    }

    /// A tool edits a file, and a command renames a folder with an ignored file in it. Only the recorder's calls go
    /// through `with_faults`. Tells whether the user was warned.
    fn turn(&self, with_faults: impl FnOnce(&mut (dyn FnMut() + Send))) -> bool {
        let mut recorder = self.recorder();
        let (ask, asked) = mpsc::channel();
        let (answer, answered) = mpsc::channel();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                asked.recv().map(|()| fs::write(self.work.join("edited"), "new")).unwrap().unwrap();
                answer.send(()).unwrap();
                asked.recv().map(|()| fs::rename(self.work.join("old"), self.work.join("new"))).unwrap().unwrap();
                answer.send(()).unwrap();
            });
            let recorder = &mut recorder;
            with_faults(&mut move || {
                let act = || ask.send(()).map(|()| answered.recv()).unwrap().unwrap();
                recorder.begin("go".into());
                let paths = recorder.before_write(&self.work.join("edited"));
                act();
                recorder.after_write(&paths);
                recorder.snapshot(&self.work, &CancellationToken::new());
                act();
                recorder.close(None);
            });
        });
        !recorder.warnings.is_empty()
    }

    fn undo(&self) -> crate::Result<UndoReport> {
        self.sessions.undo(None, &self.work)
    }

    /// `is_told` says that the user has been told of something that undo could not do.
    fn assert_nothing_is_lost(&self, is_told: bool, fault: &dyn std::fmt::Display) {
        let now = files(&self.work);
        let contents: BTreeSet<_> = now.values().map(String::as_str).collect();
        assert!(["/old/db", "data", "code"].iter().all(|it| contents.contains(it)), "{fault}: {now:?}");
        assert!(contents.contains("text") || contents.contains("new"), "{fault}: {now:?}");
        assert!(is_told || now == self.before, "{fault}: {now:?}");
    }
}

fn files(folder: &Path) -> Files {
    let mut all = Files::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|it| !it.ends_with(".git")) {
        if path.is_dir() {
            all.extend(files(&path));
        } else {
            all.insert(path.clone(), fs::read_to_string(path).unwrap());
        }
    }
    all
}

fn fail_recording(trial: &mut Trial) {
    let project = Project::new();
    let is_warned = project.turn(|work| trial.run(&project.root, work));
    let is_told = project.undo().unwrap().conflicts || is_warned;
    assert!(!(is_told && trial.is_healthy()));
    project.assert_nothing_is_lost(is_told, trial);
}

fn fail_undoing(trial: &mut Trial) {
    let project = Project::new();
    project.turn(|work| work());
    let is_told = trial.run(&project.root, || project.undo()).map_or(true, |it| it.conflicts || it.note.is_none());
    assert!(!(is_told && trial.is_healthy()));
    project.assert_nothing_is_lost(is_told, trial);
    let is_told = project.undo().unwrap().conflicts;
    project.assert_nothing_is_lost(is_told || files(&project.work).len() > project.before.len(), trial);
}

#[test]
fn no_fault_while_a_turn_is_recorded_loses_anything() {
    faults::each(fail_recording);
}

#[test]
fn no_fault_during_an_undo_loses_anything() {
    faults::each(fail_undoing);
}

#[test]
fn neither_does_a_disk_that_stays_full_or_a_lack_of_descriptors() {
    faults::each_lasting(fail_recording);
    faults::each_lasting(fail_undoing);
}

/// Each call gets one of the errors, since git makes a trial slow.
#[test]
fn neither_does_a_fault_in_a_repository() {
    let mut random = fastrand::Rng::with_seed(1);
    for call in 0.. {
        let project = Project::new();
        let mut git = std::process::Command::new("sh");
        git.args(["-c", "git init -q --template= && git add . && touch -d tomorrow .git/index"]);
        assert!(git.current_dir(&project.work).status().unwrap().success());
        let fault = Fault { call, errno: ERRNOS[random.usize(..ERRNOS.len())] };
        let mut failed = None;
        let is_warned = project.turn(|work| failed = faults::run(&project.root, fault, work).failed);
        let is_told = project.undo().unwrap().conflicts || is_warned;
        project.assert_nothing_is_lost(is_told, &format!("{fault:?} at {failed:?}"));
        if failed.is_none() {
            assert!(!is_told && call > 50);
            break;
        }
    }
}
