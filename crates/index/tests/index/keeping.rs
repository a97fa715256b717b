//! Following the files, and the cache.

use std::fs;

use cxagent_index::{Index, LARGEST_FILE};
use cxagent_testkit::wait_until;

use crate::{Project, only_file, paths};

/// A file that was written this instant is read again each time, in case it changed twice in one tick of the clock.
fn settled(files: &[(&str, &str)]) -> (Project, Index) {
    let project = Project::new(files);
    wait_until("a new process reads no file", || project.snapshot().read == 0);
    let index = project.index();
    (project, index)
}

#[test]
fn only_what_changed_is_read_again() {
    let (mut project, mut index) = settled(&[("a.py", "def apple(): pass\n"), ("b.py", "def berry(): pass\n")]);
    assert_eq!(paths(&project.refresh(&mut index), "apple"), ["a.py"]);

    // The same size, and the time put back, as `cp -p` and `tar` do.
    let file = project.root().join("a.py");
    let modified = file.metadata().unwrap().modified().unwrap();
    project.write("a.py", "def melon(): pass\n");
    fs::File::options().write(true).open(&file).unwrap().set_modified(modified).unwrap();
    let snapshot = project.refresh(&mut index);
    assert_eq!((snapshot.read, paths(&snapshot, "melon apple")), (1, vec!["a.py".to_owned()]));
    assert_eq!(paths(&snapshot, "apple"), [""; 0]);

    fs::remove_file(&file).unwrap();
    let snapshot = project.refresh(&mut index);
    assert!(paths(&snapshot, "melon").is_empty() && snapshot.unreadable.is_empty());
}

#[test]
fn a_file_that_is_no_longer_listed_leaves_the_cache_but_a_search_of_a_part_forgets_nothing_else() {
    let (mut project, mut index) = settled(&[("a/one.py", "def apple(): pass\n"), ("b/two.py", "def hush(): pass\n")]);
    let part = index.refresh(&project.root().join("a"), &project.files[..1], &|| false);
    assert_eq!(paths(&part, "apple hush"), ["a/one.py"]);
    assert_eq!(project.refresh(&mut index).read, 0);

    let holds_the_name = || fs::read(only_file(&project.cache())).unwrap().windows(4).any(|it| it == b"hush");
    assert!(holds_the_name());
    let cache = project.cache();
    project.files.pop();
    project.refresh(&mut index);
    assert!(!fs::read(only_file(&cache)).unwrap().windows(4).any(|it| it == b"hush"));
}

#[test]
fn a_damaged_cache_is_rebuilt() {
    let (project, _) = settled(&[("a.py", "def apple(): pass\n")]);
    let file = only_file(&project.cache());
    let sound = fs::read(&file).unwrap();
    for at in (0..sound.len()).step_by(7) {
        let mut flipped = sound.clone();
        flipped[at] ^= 0x10;
        for damaged in [&flipped[..], &sound[..at]] {
            fs::write(&file, damaged).unwrap();
            let snapshot = project.snapshot();
            assert_eq!((snapshot.read, paths(&snapshot, "apple")), (1, vec!["a.py".to_owned()]), "at {at}");
        }
    }
    assert_eq!(project.snapshot().read, 0);
}

#[test]
fn a_cache_that_cannot_be_written_is_named_and_the_search_works() {
    let project = Project::new(&[("a.py", "def apple(): pass\n")]);
    fs::write(project.cache(), "a file in the folder's place").unwrap();
    let snapshot = project.snapshot();
    assert!(snapshot.cache_error.is_some());
    assert_eq!(paths(&snapshot, "apple"), ["a.py"]);
}

#[test]
fn a_stopped_refresh_forgets_nothing() {
    let (project, mut index) = settled(&[("a.py", "def apple(): pass\n")]);
    assert_eq!(paths(&index.refresh(&project.root(), &project.files, &|| true), "apple"), [""; 0]);
    assert_eq!(project.refresh(&mut index).read, 0);
}

#[test]
fn text_in_any_encoding_is_indexed_and_the_rest_is_left_out() {
    let mut project = Project::new(&[("odd\nname.py", "def apple(): pass\n")]);
    let code = "\u{feff}class Größe:\r\n    def apple(self):\r\n        return 1\r\n";
    project.write("wide.py", code.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    project.write("apple.bin", b"apple\0\x01\x02\0");
    project.write("huge.py", "apple = 1\n".repeat(LARGEST_FILE as usize / 9));
    project.write("huge.bin", vec![0; LARGEST_FILE as usize + 1]);
    let snapshot = project.snapshot();
    assert_eq!(paths(&snapshot, "apple"), ["wide.py"]);
    assert_eq!(snapshot.symbols("größe.app", 5)[0].full_name, "Größe.apple");
    assert_eq!(snapshot.too_large, [project.root().join("huge.py")]);
    assert_eq!(snapshot.unreadable, [project.root().join("odd\nname.py")]);
}
