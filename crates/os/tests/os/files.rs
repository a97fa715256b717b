use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use cxagent_os::{
    EditLock, FileLock, find_program_in, free_space, read_settings_text, read_start, real_path, write_private,
    write_user_file,
};
use tempfile::tempdir;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o7777
}

#[test]
fn a_write_goes_through_links_and_keeps_the_mode() {
    let folder = tempdir().unwrap();
    let [file, soft, hard] = ["file", "soft", "hard"].map(|name| folder.path().join(name));
    symlink("file", &soft).unwrap();
    write_user_file(&soft, b"through a dangling link").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o751)).unwrap();
    write_user_file(&soft, b"one").unwrap();
    assert!(soft.is_symlink());
    assert_eq!((fs::read_to_string(&file).unwrap().as_str(), mode(&file)), ("one", 0o751));

    fs::hard_link(&file, &hard).unwrap();
    for content in ["longer than before", "short"] {
        write_user_file(&hard, content.as_bytes()).unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), content);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[test]
fn read_only_and_special_files_are_refused() {
    let folder = tempdir().unwrap();
    let [file, pipe, cycle] = ["file", "pipe", "cycle"].map(|name| folder.path().join(name));
    fs::write(&file, "kept").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o444)).unwrap();
    assert_eq!(write_user_file(&file, b"new").unwrap_err().to_string(), "it is read-only");
    assert_eq!(fs::read_to_string(&file).unwrap(), "kept");

    rustix::fs::mkfifoat(rustix::fs::CWD, &pipe, 0o600.into()).unwrap();
    assert!(write_user_file(&pipe, b"new").unwrap_err().to_string().contains("named pipe"));
    assert!(read_settings_text(&pipe).unwrap_err().to_string().contains("named pipe"));
    symlink("cycle", &cycle).unwrap();
    assert!(write_user_file(&cycle, b"new").is_err());
}

/// The test starts itself again under a file size limit, which fails a write as a full disk does.
#[test]
fn a_failed_write_keeps_the_original() {
    const FOLDER: &str = "CXAGENT_TEST_FULL_FOLDER";
    if let Some(folder) = std::env::var_os(FOLDER) {
        for name in ["plain", "linked", "new"] {
            let failure = write_user_file(&Path::new(&folder).join(name), &vec![b'x'; 1 << 20]).unwrap_err();
            assert_eq!(failure.kind(), ErrorKind::FileTooLarge);
        }
        return;
    }
    let folder = tempdir().unwrap();
    let [plain, linked, other] = ["plain", "linked", "other"].map(|name| folder.path().join(name));
    fs::write(&plain, "original").unwrap();
    fs::write(&linked, "original").unwrap();
    fs::hard_link(&linked, other).unwrap();
    let script = r#"trap '' XFSZ; ulimit -f 8; exec "$0" --exact files::a_failed_write_keeps_the_original"#;
    let mut limited = Command::new("sh");
    limited.args(["-c", script]).arg(std::env::current_exe().unwrap()).env(FOLDER, folder.path());
    assert!(String::from_utf8(limited.output().unwrap().stdout).unwrap().contains("1 passed"));
    assert_eq!([plain, linked].map(|path| fs::read_to_string(path).unwrap()), ["original", "original"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

#[test]
fn a_real_path_resolves_links_before_dots() {
    let folder = tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    fs::create_dir_all(root.join("a/b")).unwrap();
    symlink("a/b", root.join("link")).unwrap();
    assert_eq!(real_path(&root.join("link/../new/./file")).unwrap(), root.join("a/new/file"));
}

#[test]
fn private_files_are_private_and_locked_changes_are_never_lost() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a/b/counter");
    write_private(&path, b"0").unwrap();
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| {
                let _lock = FileLock::acquire(&path).unwrap();
                let count: u32 = read_settings_text(&path).unwrap().parse().unwrap();
                write_private(&path, (count + 1).to_string().as_bytes()).unwrap();
            });
        }
    });
    assert_eq!(fs::read_to_string(&path).unwrap(), "8");
    assert_eq!([mode(&path), mode(&folder.path().join("a"))], [0o600, 0o700]);
}

#[test]
fn settings_are_read_as_people_save_them() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("config.json");
    assert_eq!(read_settings_text(&path).unwrap_err().kind(), ErrorKind::NotFound);
    for saved in [&b"\xEF\xBB\xBF{}\r\n"[..], b"\xFF\xFE{\0}\0\r\0\n\0", b"\xFE\xFF\0{\0}\0\r\0\n", b"{\0}\0\r\0\n\0"] {
        fs::write(&path, saved).unwrap();
        assert_eq!(read_settings_text(&path).unwrap(), "{}\r\n");
    }
    for (saved, cause) in [(vec![b' '; (1 << 20) + 1], "limit of 1 MiB"), (vec![0; 64], "not text")] {
        fs::write(&path, saved).unwrap();
        let message = read_settings_text(&path).unwrap_err().to_string();
        assert!(message.contains("config.json") && message.contains(cause), "{message}");
    }
}

#[test]
fn edits_under_the_lock_are_never_lost_and_leave_nothing_behind() {
    let folder = tempdir().unwrap();
    let paths = ["count", "other/count"].map(|name| folder.path().join(name));
    paths.iter().for_each(|path| write_user_file(path, b"0").unwrap());
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let paths = [&paths[thread % 2], &paths[1 - thread % 2], &paths[0]];
            scope.spawn(move || {
                for _ in 0..10 {
                    let _lock = EditLock::acquire(paths).unwrap();
                    for path in &paths[..2] {
                        let count: u32 = fs::read_to_string(path).unwrap().parse().unwrap();
                        write_user_file(path, (count + 1).to_string().as_bytes()).unwrap();
                    }
                }
            });
        }
    });
    drop(EditLock::acquire([folder.path().join("not/there/yet")]).unwrap());
    assert_eq!(paths.map(|path| fs::read_to_string(path).unwrap()), ["40", "40"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_path_too_long_to_look_at_has_no_real_path() {
    let folder = tempdir().unwrap();
    for path in ["a/".repeat(3_000), "a/../".repeat(40_000)] {
        assert_eq!(real_path(&folder.path().join(path)).unwrap_err().kind(), ErrorKind::InvalidFilename);
    }
}

#[test]
fn a_new_file_that_cannot_be_made_leaves_no_folders() {
    let folder = tempdir().unwrap();
    write_user_file(&folder.path().join("a/b").join("n".repeat(300)), b"text").unwrap_err();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_program_is_an_executable_file_in_an_absolute_folder() {
    let folder = tempdir().unwrap();
    let [plain, inner, runs] = ["plain", "inner", "runs"].map(|name| folder.path().join(name));
    write_user_file(&plain.join("tool"), b"").unwrap();
    fs::create_dir_all(inner.join("tool")).unwrap();
    write_user_file(&runs.join("tool"), b"").unwrap();
    fs::set_permissions(runs.join("tool"), Permissions::from_mode(0o755)).unwrap();
    let search_path = std::env::join_paths([&plain, &inner, &runs]).unwrap();
    assert_eq!(find_program_in("tool", &search_path), Some(runs.join("tool")));
    assert_eq!(find_program_in(runs.join("tool"), "".as_ref()), Some(runs.join("tool")));
    assert_eq!(find_program_in("../runs/tool", &search_path), None);
    let relative = Path::new(&"../".repeat(30)).join(runs.strip_prefix("/").unwrap());
    assert!(relative.join("tool").exists());
    assert_eq!(find_program_in("tool", relative.as_os_str()), None);
}

#[test]
fn the_start_of_a_file_and_the_room_for_a_missing_one_are_known() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("a"), "abcdef").unwrap();
    assert_eq!(read_start(&folder.path().join("a"), 3).unwrap(), b"abc");
    assert_eq!(read_start("/dev/zero".as_ref(), 3).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert!(free_space(&folder.path().join("not/there")).unwrap() > 0);
}
