//! `apply_patch`, in both of its forms and however it is called.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use agent_core::{Advice, Authority, CallContext, CallState, Detail, Extension, ToolFilter, async_trait};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::rig::{Rig, has};

fn envelope(body: &str) -> Value {
    json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch\n")})
}

/// Each case is the file `f`, the patch's hunks and the file afterwards. They are tried in both forms.
async fn check(cases: &[(&[u8], &str, &[u8])]) {
    let mut rig = Rig::new();
    for (before, hunks, after) in cases {
        let unified = json!({"input": format!("--- a/f\n+++ b/f\n{hunks}\n")});
        for arguments in [envelope(&format!("*** Update File: f\n{hunks}")), unified] {
            rig.write("f", before);
            rig.ok("apply_patch", arguments.clone()).await;
            let saved = fs::read(rig.path("f")).unwrap();
            assert_eq!(saved.escape_ascii().to_string(), after.escape_ascii().to_string(), "{arguments}");
        }
    }
}

#[tokio::test]
async fn hunks_are_placed_by_their_lines_and_keep_all_other_bytes() {
    check(&[
        (b"a\nb\nc\n", "@@ -70,9 +70,1 @@\n a\n-b\n+B", b"a\nB\nc\n"),
        (b"x\ny\nx\ny\nx\n", "@@ -3 +3 @@\n-x\n+X", b"x\ny\nX\ny\nx\n"),
        (b"a\nb\nc\nd\n", "@@\n-d\n+D\n@@\n-a\n+A", b"A\nb\nc\nD\n"),
        (b"a\nb\nc\n", "@@\n-a\n+A\n b\n@@\n b\n-c\n+C", b"A\nb\nC\n"),
        (b"x\ny\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", b"1\ny\n2\n"),
        (b"a\n\nb\n", "@@\n a\n\n-b\n+B\n", b"a\n\nB\n"),
        (b"a\nb\n", "@@ -1,0 +2 @@\n+new", b"a\nnew\nb\n"),
        (b"\xEF\xBB\xBFa\r\nb\nc", "@@\n-a\n+A\n+A2\n b\n c\n+d", b"\xEF\xBB\xBFA\r\nA2\r\nb\nc\nd"),
        (b"a\nb", "@@\n-b\n\\ No newline at end of file\n+b", b"a\nb\n"),
        (b"a\r\nb\r\n", "@@\n a\r\n-b\r\n+B", b"a\r\nB\n"),
        (b"caf\xE9 cr\xE8me\nb\n", "@@\n café crème\n-b\n+é", b"caf\xE9 cr\xE8me\n\xE9\n"),
        (b"f {\n\tx(); \n}\n", "@@\n f {\n     x();\n+    y();\n }", b"f {\n\tx(); \n\ty();\n}\n"),
        ("say “a”, 1\n".as_bytes(), "@@\n-say \"a\", 1\n+say \"a\", 2", "say “a”, 2\n".as_bytes()),
        (b"-- a\nb\n", "@@ -1 +1 @@\n--- a\n+++ c\n@@ -2 +2 @@\n-b\n+B", b"++ c\nB\n"),
    ])
    .await;
}

#[tokio::test]
async fn an_envelope_tells_places_apart_by_its_anchors() {
    let mut rig = Rig::new();
    let class = |name: &str, value: &str| format!("class {name}:\n    def f():\n        return {value}\n");
    rig.write("f", class("A", "0") + &class("B", "0") + &class("C", "0"));
    let change = |value: u8| format!("-        return 0\n+        return {value}");
    has(&rig.error("apply_patch", envelope(&format!("*** Update File: f\n@@\n{}", change(1)))).await, "fits 3 places");
    let body =
        format!("*** Update File: f\n@@ class B:\n@@     def f():\n{}\n@@\n{}\n*** End of File", change(1), change(2));
    rig.ok("apply_patch", envelope(&body)).await;
    assert_eq!(rig.read("f"), class("A", "0") + &class("B", "1") + &class("C", "2"));
}

fn project() -> Rig {
    let rig = Rig::new();
    for name in ["a", "old", "gone"] {
        rig.write(name, "one\ntwo\n");
    }
    fs::set_permissions(rig.path("old"), fs::Permissions::from_mode(0o750)).unwrap();
    rig
}

const FOUR_FILES: &str = "*** Add File: new/b\n+b\n*** Update File: a\n@@\n-one\n+1\n*** Delete File: gone\n\
    *** Update File: old\n*** Move to: moved\n@@\n-two\n+2";

#[tokio::test]
async fn files_are_added_changed_moved_and_deleted() {
    let from_git = "Subject: [PATCH] Four files\n---\n a | 2 +-\n\n\
        diff --git a/new/b b/new/b\nnew file mode 100644\nindex 0000000..6178079\n--- /dev/null\n+++ b/new/b\n@@ -0,0 +1 @@\n+b\n\
        diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n-one\n+1\n two\n\
        diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n@@ -1,2 +0,0 @@\n-one\n-two\n\
        diff --git a/old b/moved\nsimilarity index 50%\nrename from old\nrename to moved\n--- a/old\n+++ b/moved\n\
        @@ -1,2 +1,2 @@\n one\n-two\n+2\n-- \n2.43.0\n";
    for arguments in [envelope(FOUR_FILES), json!({"patchText": from_git})] {
        let mut rig = project();
        let end = rig.call("apply_patch", arguments).await;
        assert_eq!(
            end.result.text,
            "Created new/b (1 line).\nEdited a.\nDeleted gone.\nMoved old to moved, and edited it."
        );
        assert_eq!(["new/b", "a", "moved"].map(|name| rig.read(name)), ["b\n", "1\ntwo\n", "one\n2\n"]);
        assert!(!rig.path("old").exists() && !rig.path("gone").exists());
        assert_eq!(rig.path("moved").metadata().unwrap().permissions().mode() & 0o777, 0o750);
        assert_eq!((end.summary.as_str(), end.changed.len()), ("+3 −4", 5));
        let Some(Detail::Text(diff)) = end.detail else { panic!("{:?}", end.detail) };
        assert!(diff.ends_with("--- a/old\n+++ b/moved\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"), "{diff}");
    }
}

#[tokio::test]
async fn gits_headers_alone_make_an_empty_file_a_mode_and_a_rename() {
    let mut rig = project();
    let diff = "diff --git a/empty file b/empty file\nnew file mode 100644\n\
        diff --git a/a b/a\nold mode 100644\nnew mode 100755\n\
        diff --git a/old \"b/caf\\303\\251\"\nrename from old\nrename to \"caf\\303\\251\"\n";
    rig.ok("apply_patch", json!({"input": diff})).await;
    assert_eq!([rig.read("empty file"), rig.read("café")], ["", "one\ntwo\n"]);
    assert_eq!(rig.path("a").metadata().unwrap().permissions().mode() & 0o100, 0o100);
}

#[tokio::test]
async fn one_part_that_does_not_fit_changes_nothing() {
    let mut rig = project();
    std::os::unix::fs::symlink("a", rig.path("link")).unwrap();
    fs::hard_link(rig.path("a"), rig.path("twin")).unwrap();
    for (last, advice) in [
        ("*** Update File: twin\n@@\n-two\n+2", "a and twin are one file"),
        ("*** Update File: old\n@@\n-onee\n+1", "In old, hunk 1 has lines that are not in the file"),
        ("*** Update File: old\n@@\none\n+1", "Line 10 of the patch, \"one\""),
        ("*** Update File: old", "no hunk for old"),
        ("*** Update File: missing\n@@\n-a\n+b", "missing does not exist"),
        ("*** Add File: old\n+x", "you have not read it"),
        ("*** Update File: old\n*** Move to: gone", "which exists"),
        ("*** Delete File: link", "symbolic link"),
        (
            "*** Update File: old\n@@\n-one\n-two\n+# ... rest of the file unchanged ...",
            "stands for text that you left out",
        ),
    ] {
        let body = format!("*** Add File: b\n+b\n*** Update File: a\n@@\n-one\n+1\n{last}");
        has(&rig.error("apply_patch", envelope(&body)).await, advice);
    }
    has(&rig.error("apply_patch", json!({"input": "*** Begin Patch\n*** Add File: b\n+b"})).await, "cut short");
    has(
        &rig.error("apply_patch", json!({"input": "--- a/a\n+++ b/a\n@@\n-one\ntwo\n+3\n"})).await,
        "Line 5 of the patch",
    );
    has(&rig.error("apply_patch", json!({"input": "Change a."})).await, "names no file");
    let denied = envelope("*** Add File: b\n+b\n*** Update File: a\n*** Move to: secret");
    assert_eq!(rig.call("apply_patch", denied).await.state, CallState::Denied);
    assert!(!rig.path("b").exists() && rig.read("a") == "one\ntwo\n");
}

/// Notes each call as a guard sees it.
#[derive(Default)]
struct Guard(Mutex<Vec<String>>);

#[async_trait]
impl Extension for Guard {
    async fn before_call(&self, call: &CallContext, arguments: &mut Value) -> Advice {
        let mut seen = self.0.lock().unwrap();
        seen.push(call.spec().name.clone());
        for (other, arguments) in call.equivalents(arguments) {
            let name = arguments["path"].as_str().unwrap().rsplit('/').next().unwrap();
            seen.push(format!("{} {name}", other.spec().hook_names[0]));
        }
        Advice::Neutral
    }
}

#[tokio::test]
async fn typed_as_a_command_it_is_an_edit_of_each_file() {
    let guard = Arc::new(Guard::default());
    let mut rig = Rig::with(|builder, _| builder.extension(guard.clone()));
    for name in ["a", "old", "gone"] {
        rig.write(&format!("sub/dir/{name}"), "one\ntwo\n");
    }
    let command =
        format!("cd dir && apply_patch <<'EOF'\n*** Begin Patch\n{FOUR_FILES}\n*** End Patch\nEOF\ntouch ran");
    let result = rig.ok("shell", json!({"command": ["bash", "-lc", command], "workdir": "sub"})).await;
    has(&result, "[What follows the patch was not run: touch ran]");
    assert_eq!(rig.read("sub/dir/moved"), "one\n2\n");
    assert_eq!(*guard.0.lock().unwrap(), ["apply_patch", "Write b", "Edit a", "Write gone", "Write old", "Edit moved"]);
}

#[tokio::test]
async fn a_tool_list_without_edit_leaves_no_way_to_patch() {
    let mut rig = Rig::with(|builder, _| builder.tool_filter(ToolFilter::default().without(["Edit"])));
    let command = "apply_patch <<EOF\n*** Begin Patch\n*** Add File: b\n+b\n*** End Patch\nEOF";
    has(&rig.error("run_shell", json!({"command": command})).await, "no tool named 'apply_patch'");
    assert!(!rig.path("b").exists());
}

/// Lines repeat, and some look like a patch's own.
fn random_lines(random: &mut Rng, most: usize) -> Vec<String> {
    const COMMON: [&str; 9] = ["", "}", "\tx += 1;", "-- a", "++ b", "@@ c", "*** End Patch", "\\ d", " naïve 漢字 "];
    let length = random.usize(..=most);
    (0..length)
        .map(|_| if random.bool() { COMMON[random.usize(..9)].into() } else { format!("line {}", random.u32(..)) })
        .collect()
}

#[tokio::test]
async fn a_random_edit_as_a_patch_of_either_form_gives_the_same_bytes() {
    let rig = Rig::new();
    let mut applied = [0; 2];
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let before = [vec!["first".into()], random_lines(&mut random, 40), vec!["last".into()]].concat();
        let mut after = before.clone();
        for _ in 0..random.usize(1..5) {
            let start = random.usize(..=after.len());
            let end = after.len().min(start + random.usize(..3));
            after.splice(start..end, random_lines(&mut random, 3));
        }
        let [old, new] =
            [&before, &after].map(|lines| lines.iter().map(|line| format!("{line}\n")).collect::<String>());
        if old == new || after.last().is_none_or(String::is_empty) {
            continue;
        }
        let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().to_string();
        let shift = random.usize(..3) * 50;
        let with_headers = |header: &dyn Fn(usize) -> String| -> String {
            let start = |line: &str| line[4..].split([',', ' ']).next().unwrap().parse().unwrap();
            diff.lines()
                .map(|line| if line.starts_with("@@ -") { header(start(line)) } else { line.into() } + "\n")
                .collect()
        };
        let unified =
            format!("--- a/f\n+++ b/f\n{}", with_headers(&|start| format!("@@ -{},9 +1,9 @@", start + shift)));
        let envelope = format!("*** Begin Patch\n*** Update File: f\n{}*** End Patch", with_headers(&|_| "@@".into()));

        let (ending, is_utf16, has_final_newline) = (["\n", "\r\n"][random.usize(..2)], random.bool(), random.bool());
        let bytes = |text: &str| -> Vec<u8> {
            let text = text[..text.len() - usize::from(!has_final_newline)].replace('\n', ending);
            if is_utf16 {
                format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
            } else {
                text.into()
            }
        };
        for (form, patch) in [unified, envelope].into_iter().enumerate() {
            rig.write("f", bytes(&old));
            let output = rig.session.agent().run_tool("apply_patch", json!({"input": patch}), Authority::Model).await;
            assert!(!output.failed, "seed {seed}: {}\n{patch}", output.text);
            assert_eq!(fs::read(rig.path("f")).unwrap(), bytes(&new), "seed {seed}\n{patch}");
            applied[form] += 1;
        }
    }
    assert!(applied.iter().all(|cases| *cases >= 250), "{applied:?}");
}
