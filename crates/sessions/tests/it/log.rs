//! Creating, opening and appending, whatever state the file is in.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use agent_core::{CallEnd, Entry, Input, Note, Record, Store};
use cxagent_sessions::Error;
use serde_json::Value;

use crate::support::{V1, World, append, write_turn};

fn v1_records() -> usize {
    V1.lines().count() - 1
}

#[test]
fn format_version_1_opens_whole() {
    let world = World::new();
    world.plant("QQEQXA", V1);
    let log = world.sessions.open("qqe").unwrap();
    assert_eq!(log.warnings(), [""; 0]);
    assert_eq!(log.folder(), Path::new("/project"));
    assert_eq!(log.last_model(), Some(("local".into(), Some("high".into()))));

    let records = log.load().unwrap();
    assert_eq!(records.len(), v1_records());
    for (line, record) in V1.lines().skip(1).zip(&records) {
        let (stored, kept) = (serde_json::from_str(line).unwrap(), serde_json::to_value(record).unwrap());
        assert!(holds(&kept, &stored), "something of this record was lost:\n{line}\n{kept}");
    }
}

/// Later versions may add fields, and must keep every one that there was.
fn holds(kept: &Value, stored: &Value) -> bool {
    match (kept, stored) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(name, value)| holds(&kept[name], value)),
        (Value::Array(kept), Value::Array(stored)) => {
            kept.len() == stored.len() && kept.iter().zip(stored).all(|(kept, stored)| holds(kept, stored))
        }
        _ => kept == stored,
    }
}

#[test]
fn the_fixture_has_every_kind_of_entry() {
    // serde's complaint lists the kinds that there are.
    let complaint = serde_json::from_str::<Entry>("\"?\"").unwrap_err().to_string();
    let kinds: Vec<_> = complaint.split('`').skip(3).step_by(2).collect();
    assert!(kinds.contains(&"queued") && kinds.contains(&"turn_ended"), "{complaint}");
    for kind in kinds {
        let forms = [format!("\"entry\":{{\"{kind}\":"), format!("\"entry\":\"{kind}\"")];
        assert!(forms.iter().any(|form| V1.contains(form)), "add a record of kind {kind} to the fixture's end");
    }
}

#[test]
fn nothing_appears_before_the_first_message_and_then_all_is_private() {
    let world = World::new();
    let unused = world.sessions.create(&world.work);
    append(&unused, 1, Entry::Noted(Note::new("early")));
    unused.sync().unwrap();
    unused.close();
    assert_eq!(world.sessions.list(None).unwrap(), []);
    assert_eq!(world.sessions.newest_in(&world.work).unwrap(), None);
    assert!(!world.data.exists());

    let log = world.sessions.create(&world.work);
    append(&log, 1, Entry::Noted(Note::new("early")));
    append(&log, 2, Entry::Queued(Input::new("hello")));
    let text = fs::read_to_string(log.path()).unwrap();
    let header = serde_json::json!({"format": "cxagent-session", "version": 1, "id": log.id(), "folder": world.work});
    assert_eq!(text.lines().next().unwrap(), header.to_string());
    assert_eq!(text.lines().count(), 3);

    world.sessions.list(None).unwrap();
    let mode = |path: PathBuf| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let paths =
        [world.data.clone(), world.data.join("sessions"), log.path().into(), world.data.join("sessions.sqlite")];
    assert_eq!(paths.map(mode), [0o700, 0o700, 0o600, 0o600]);
}

#[test]
fn damage_costs_only_the_damaged_records_and_appends_start_on_a_fresh_line() {
    let lines: Vec<_> = V1.lines().collect();
    let around = |middle: &[u8]| [lines[..5].join("\n").as_bytes(), middle, lines[5..].join("\n").as_bytes()].concat();
    let cases = [
        ("torn tail", V1.as_bytes()[..V1.len() - 20].to_vec(), 1),
        ("NULs at the end", [V1.as_bytes(), &[0; 4096]].concat(), 0),
        ("NULs between records", around(&[0; 100]), 0),
        ("not UTF-8", around(b"\n\xff\xfe{\n"), 0),
        ("an entry of a later release", around(b"\n{\"id\":5,\"parent\":4,\"at\":1,\"entry\":\"dream\"}\n"), 0),
        ("deep nesting", around(format!("\n{}\n", "[".repeat(100_000)).as_bytes()), 0),
    ];
    for (case, bytes, lost) in cases {
        let world = World::new();
        let path = world.plant("QQEQXA", &bytes);
        let log = world.sessions.open("QQEQXA").unwrap();
        assert!(matches!(log.warnings(), [only] if only.contains("Skipped 1 unreadable line")), "{case}");
        assert_eq!(fs::read(&path).unwrap(), bytes, "{case}: opening wrote");
        append(&log, 1, Entry::Streamed("a\u{2028}b\r\nc".into()));
        drop(log);

        let records = world.sessions.open("QQEQXA").unwrap().load().unwrap();
        assert_eq!(records.len(), v1_records() - lost + 1, "{case}");
        assert_eq!(records.last().unwrap().entry, Entry::Streamed("a\u{2028}b\r\nc".into()), "{case}");
        assert!(fs::read(&path).unwrap().starts_with(&bytes), "{case}");
    }
}

#[test]
fn a_log_that_an_editor_saved_is_read_without_a_warning() {
    let world = World::new();
    world.plant("QQEQXA", format!("\u{feff}{}", V1.trim_end().replace('\n', "\r\n\r\n")));
    let log = world.sessions.open("QQEQXA").unwrap();
    assert_eq!((log.warnings(), log.load().unwrap().len()), (&[][..], v1_records()));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let world = World::new();
    let newer = "{\"format\":\"cxagent-session\",\"version\":2,\"place\":{}}\n{\"torn";
    let path = world.plant("NEWER2", newer);
    let error = world.sessions.open("NEWER2").unwrap_err();
    assert!(matches!(error, Error::NewerFormat { version: 2, .. }) && error.to_string().contains("Update cxagent"));
    assert_eq!(world.sessions.list(None).unwrap()[0].title, "(written by a newer cxagent)");
    assert_eq!(fs::read_to_string(path).unwrap(), newer);
}

#[test]
fn an_open_session_is_refused_until_it_closes() {
    let world = World::new();
    let log = world.sessions.create(&world.work);
    write_turn(&log, "hello", 1);
    assert!(matches!(world.sessions.open(&log.id()), Err(Error::InUse(id)) if id == log.id()));
    assert!(matches!(world.sessions.delete(&log.id()), Err(Error::InUse(_))));

    log.close();
    let again = world.sessions.open(&log.id()).unwrap();
    assert!(log.append(&Record::new(6, 1, Entry::Returned)).is_err(), "a closed log wrote without its lock");
    assert_eq!(again.load().unwrap().len(), 5);
}

#[test]
fn an_unknown_or_ambiguous_id_names_the_candidates() {
    let world = World::new();
    let error = |prefix| world.sessions.open(prefix).unwrap_err().to_string();
    assert_eq!(error("x"), "No session's id begins with 'x'. There are no saved sessions.");
    for id in ["ABCDEF", "ABXXXX", "ZZZZZZ"] {
        world.plant(id, V1);
    }
    let ambiguous = error("ab");
    assert!(ambiguous.contains("ABCDEF  Why does") && ambiguous.contains("ABXXXX") && !ambiguous.contains("ZZZZZZ"));
    for unknown in ["q", "", "../sessions/ABCDEF", "\x1b[2J"] {
        let text = error(unknown);
        assert!(text.starts_with("No session") && text.contains("ZZZZZZ") && !text.contains('\x1b'), "{text}");
    }
    assert_eq!(world.sessions.open(" aBc ").unwrap().id(), "ABCDEF");
}

#[test]
fn a_record_that_could_not_be_written_goes_with_the_next() {
    let world = World::new();
    fs::write(&world.data, "a file where the folder should be").unwrap();
    let log = world.sessions.create(&world.work);
    let records = [Record::new(1, 1, Entry::Queued(Input::new("hello"))), Record::new(2, 2, Entry::TurnStarted)];
    let error = log.append(&records[0]).unwrap_err();
    assert!(error.to_string().contains(log.path().to_str().unwrap()));

    fs::remove_file(&world.data).unwrap();
    log.append(&records[1]).unwrap();
    log.close();
    assert_eq!(world.sessions.open(&log.id()).unwrap().load().unwrap(), records);
}

#[test]
fn names_that_are_not_utf8_lose_no_record() {
    let world = World::new();
    let folder = world.work.join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    let id = world.saved(&folder, "hello", 1);
    let log = world.sessions.open(&id).unwrap();
    let mut end = CallEnd::default();
    end.changed.push(folder.join("menu"));
    append(&log, 2, Entry::Result(Box::new(end)));
    assert_eq!((log.folder(), log.load().unwrap().len()), (folder.clone(), 6));
    assert_eq!(world.sessions.list(Some(&folder)).unwrap()[0].folder, folder);
}

#[test]
fn a_session_follows_its_project_to_a_new_folder() {
    let world = World::new();
    let (old, new) = (world.root.join("gone"), &world.work);
    let id = world.saved(&old, "hello", 1);
    assert_eq!(world.sessions.list(Some(&old)).unwrap().len(), 1);
    let log = world.sessions.open(&id).unwrap();
    log.move_to(new);
    write_turn(&log, "again", 2);
    drop(log);

    assert_eq!(world.sessions.newest_in(new).unwrap().as_ref(), Some(&id));
    assert_eq!(world.sessions.list(Some(&old)).unwrap(), []);
    assert_eq!(&world.sessions.open(&id).unwrap().folder(), new);
}

#[test]
fn what_a_killed_session_left_in_its_scratch_folder_goes_after_a_day() {
    let world = World::new();
    let running = world.sessions.open(&world.saved(&world.work, "hello", 1)).unwrap();
    let folders = [("KILLED", 25), ("RECENT", 1), (&running.id(), 25), ("not ours", 25)].map(|(id, hours)| {
        let folder = world.sessions.scratch_folder(id);
        fs::create_dir_all(folder.join("output")).unwrap();
        let time = std::time::SystemTime::now() - std::time::Duration::from_secs(hours * 3600);
        fs::File::open(&folder).unwrap().set_modified(time).unwrap();
        folder
    });
    world.sessions.create(&world.work).close();
    assert_eq!(folders.map(|folder| folder.exists()), [false, true, true, true]);
}

#[test]
fn a_log_with_long_lines_is_read_from_disk_each_time() {
    let world = World::new();
    let log = world.sessions.create(&world.work);
    crate::support::write_turn(&log, &"x".repeat(1_100_000), 1);
    let id = log.id();
    let written = log.load().unwrap();
    drop(log);
    let log = world.sessions.open(&id).unwrap();
    assert!(format!("{log:?}").len() < 10_000, "opening kept the records");
    let mut streamed = Vec::new();
    log.for_each(&mut |record| streamed.push(record)).unwrap();
    assert!(streamed == written && written.len() == 5);
}

#[test]
fn only_a_session_with_a_message_on_disk_can_be_resumed() {
    let world = World::new();
    world.plant("EMPTY2", "");
    world.plant("HEADER", crate::support::V1.lines().next().unwrap());
    let ids =
        ["ABSENT", "EMPTY2", "HEADER", &world.saved(&world.work, "hello", 1)].map(|id| world.sessions.can_resume(id));
    assert_eq!(ids, [false, false, false, true]);
}

#[test]
fn a_stored_title_replaces_the_first_message() {
    let world = World::new();
    world.plant("QQEQXA", include_str!("fixtures/title-v1.jsonl"));
    assert_eq!(world.sessions.list(None).unwrap()[0].title, "The exporter");
}
