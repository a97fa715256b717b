use std::io::{Seek, SeekFrom, Write};

use serde_json::json;

use crate::rig::{Rig, has};

#[tokio::test]
async fn the_offered_tools_are_small() {
    let mut rig = Rig::new();
    rig.say("Hello.").await;
    let offered = rig.session.tools().into_iter().filter(|spec| spec.exposure == agent_core::Exposure::Offered);
    let sizes: Vec<_> = offered.map(|spec| (spec.name.clone(), spec.size())).collect();
    assert_eq!(sizes.len(), 9);
    assert!(sizes.iter().map(|(_, size)| size).sum::<usize>() <= 3550, "{sizes:?}");
}

#[tokio::test]
async fn a_file_is_plain_text_whatever_its_encoding() {
    let mut rig = Rig::new();
    for bytes in
        [&b"caf\xC3\xA9 cr\xC3\xA8me\n"[..], b"\xEF\xBB\xBFcaf\xC3\xA9 cr\xC3\xA8me\r\n", b"caf\xE9 cr\xE8me\r\n"]
    {
        rig.write("a.txt", bytes);
        assert_eq!(rig.ok("read_file", json!({"path": "a.txt"})).await, "café crème\n");
    }
    rig.write("empty", "");
    assert_eq!(rig.ok("read_file", json!({"path": "empty"})).await, "[The file is empty.]");
}

#[tokio::test]
async fn pages_say_where_to_go_on() {
    let mut rig = Rig::new();
    rig.write("a", "1\n2\n3\n4\n5");
    for (offset, limit, page) in [
        (2, 2, "2\n3\n[Lines 2-3 of 5. Read on with offset=4.]"),
        (-2, 0, "4\n5\n[Lines 4-5 of 5.]"),
        (0, 99, "1\n2\n3\n4\n5"),
        (i64::MIN, i64::MAX, "1\n2\n3\n4\n5"),
    ] {
        assert_eq!(rig.ok("read_file", json!({"path": "a", "offset": offset, "limit": limit})).await, page);
    }
    has(&rig.error("read_file", json!({"path": "a", "offset": i64::MAX})).await, "only 5 lines");
}

#[tokio::test]
async fn a_huge_log_is_streamed_and_a_minified_line_is_cut() {
    let mut rig = Rig::new();
    let mut log = std::fs::File::create(rig.path("huge.log")).unwrap();
    log.write_all(format!("first\n{}", "漢".repeat(40_000)).as_bytes()).unwrap();
    log.seek(SeekFrom::Start(40 << 20)).unwrap();
    log.write_all(b"\nlast\n").unwrap();
    let page = rig.ok("read_file", json!({"path": "huge.log", "limit": 2})).await;
    assert!(page.starts_with("first\n漢漢") && page.len() < 2300, "{page}");
    has(&page, "漢 [… 41,941,034 more bytes]\n[Lines 1-2. Read on with offset=3. Long lines were cut");
    assert_eq!(rig.ok("read_file", json!({"path": "huge.log", "offset": -1})).await, "last\n[Lines 3-3 of 3.]");
    has(&rig.error("replace_in_file", crate::rig::edit("huge.log", "first", "1st")).await, "limit of 32 MiB");
}

#[tokio::test]
async fn binary_and_special_files_are_refused_and_images_are_images() {
    let mut rig = Rig::new();
    rig.write("a.bin", b"\x7FELF\x02\x01\x01\0\0\0\0");
    rustix::fs::mkfifoat(rustix::fs::CWD, rig.path("pipe"), 0o600.into()).unwrap();
    for (path, cause) in [("a.bin", "binary file of 11 bytes"), ("pipe", "named pipe"), ("/dev/zero", "a device")] {
        has(&rig.error("read_file", json!({"path": path})).await, cause);
    }
    rig.write("shot.dat", b"\x89PNG\r\n\x1A\n\0");
    let images = rig.call("read_file", json!({"path": "shot.dat"})).await.result.images;
    assert_eq!(images, [agent_core::Image::new("image/png", "iVBORw0KGgoA")]);
}

#[tokio::test]
async fn a_folder_is_listed_and_a_misspelt_name_gets_a_hint() {
    let mut rig = Rig::new();
    for name in ["src/main.rs", "README.md", "secret.txt"] {
        rig.write(name, "x");
    }
    let listing = rig.ok("read_directory", json!({"path": "."})).await;
    assert_eq!(listing, "README.md\nsrc/\n[1 file withheld by the permission rules.]\n");
    has(&rig.error("read_file", json!({"path": "src/mian.rs"})).await, "Did you mean src/main.rs?");
    has(&rig.error("read_file", json!({"path": "secre.txt"})).await, "does not exist. Relative paths start at");
}
