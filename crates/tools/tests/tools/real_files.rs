//! Names, characters and formats as real projects have them, and the slips that models make with them.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Arc;

use agent_core::{Detail, EditorBuffers, async_trait};
use serde_json::{Value, json};

use crate::rig::{Rig, edit, has};

#[tokio::test]
async fn brackets_in_names_are_found() {
    let mut rig = Rig::new();
    for name in ["app/[locale]/(shop)/page.tsx", "app/[[...slug]]/a.ts", "app/l/b.ts", "{{name}}/c.py"] {
        rig.write(name, "");
    }
    for (pattern, files) in [
        ("app/[locale]/(shop)/*.tsx", "app/[locale]/(shop)/page.tsx\n"),
        ("**/[[...slug]]/[ab].ts", "app/[[...slug]]/a.ts\n"),
        ("app/[locale]/*.ts", "app/l/b.ts\n"),
        ("{{name}}/*", "{{name}}/c.py\n"),
    ] {
        assert_eq!(rig.ok("glob", json!({"pattern": pattern})).await, files, "{pattern}");
    }
}

#[tokio::test]
async fn a_search_that_finds_nothing_says_what_it_skipped() {
    let mut rig = Rig::new();
    rig.write(".gitignore", "PLANS.txt\nvendor/\n");
    rig.write("PLANS.txt", "roadmap\n");
    rig.write("vendor/lib/secret.txt", "roadmap\n");
    rig.write("log", b"\0roadmap\n");
    rig.write("legacy", b"le caf\xE9 tr\xE8s co\xFBteux\n");
    symlink("PLANS.txt", rig.path("link")).unwrap();
    assert_eq!(
        rig.ok("glob", json!({"pattern": "PLANS.txt"})).await,
        "PLANS.txt\n[Only ignored files match. Those are listed.]\n"
    );
    let notes = "No matches in 2 files.\n[It is in ignored files, such as PLANS.txt. Give one as path.]\n\
        [Not searched: 1 binary file.]\n[1 symbolic link not followed. Give one as path.]\n";
    assert_eq!(rig.ok("grep", json!({"pattern": "roadmap"})).await, notes);
    assert_eq!(rig.ok("grep", json!({"pattern": "roadmap", "path": "log"})).await, "log:1:␀roadmap\n");
    assert_eq!(rig.ok("grep", json!({"pattern": "café"})).await, "legacy:1:le café très coûteux\n");
    (0..5000).for_each(|number| rig.write(&format!("vendor/{number}"), ""));
    has(
        &rig.ok("glob", json!({"pattern": "*.go"})).await,
        "[These are ignored, and were searched only in part: vendor.",
    );
}

#[tokio::test]
async fn an_ignore_file_that_never_ends_is_named_and_not_read() {
    let mut rig = Rig::new();
    rig.write("sub/a.rs", "");
    symlink("/dev/zero", rig.path(".gitignore")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, rig.path("sub/.ignore"), 0o600.into()).unwrap();
    let found = rig.ok("glob", json!({"pattern": "*.rs"})).await;
    assert!(found.starts_with("sub/a.rs\n") && found.contains(".gitignore: it is a device"), "{found}");
    rig.connection.send(agent_core::Command::Complete {
        id: 1,
        kind: agent_core::CompletionKind::Mention,
        text: "a.rs".into(),
    });
    let items = rig
        .until(|event| if let agent_core::Event::Completions { items, .. } = event { Some(items) } else { None })
        .await;
    assert_eq!(items[0].text, "sub/a.rs");
}

#[tokio::test]
async fn a_tree_deeper_than_the_longest_path_is_not_said_to_hold_nothing() {
    let mut rig = Rig::new();
    let name = "d".repeat(200);
    rig.write(&format!("{name}/.env"), "needle\n");
    for _ in 0..25 {
        fs::create_dir(rig.path("outer")).unwrap();
        fs::rename(rig.path(&name), rig.path("outer").join(&name)).unwrap();
        fs::rename(rig.path("outer"), rig.path(&name)).unwrap();
    }
    let result = rig.call("grep", json!({"pattern": "needle"})).await.result;
    assert_eq!(
        result.text,
        "No matches in 0 files.\n[Nothing was searched. Check the path, and the glob, which looks like *.rs.]\n[1 folder could not be read, so there may be more.]\n"
    );
    assert!(result.facts.partial);
    has(&rig.error("read_file", json!({"path": "a/".repeat(80_000)})).await, "limit of 4096 bytes");
}

#[tokio::test]
async fn text_that_stands_for_other_text_is_not_saved() {
    let mut rig = Rig::new();
    let functions: String = (0..30).map(|number| format!("def f{number}():\n    return {number}\n")).collect();
    rig.write("a.py", &functions);
    let numbered = rig.ok("read_file", json!({"path": "a.py", "line_numbers": true})).await;
    let shortened = "def f0():\n    return 1\n# ... rest of the file unchanged ...\n";
    let spelt_out = functions[..functions.find("def f6").unwrap()].replace('\n', "\\n");
    for (tool, arguments, reason) in [
        ("write_file", json!({"path": "a.py", "content": shortened}), "stands for text that you left out"),
        ("replace_in_file", edit("a.py", &functions, shortened), "stands for text that you left out"),
        ("write_file", json!({"path": "b.py", "content": spelt_out}), "real line breaks"),
        ("replace_in_file", edit("a.py", "def f29():", &spelt_out), "real line breaks"),
        ("write_file", json!({"path": "a.py", "content": numbered}), "line numbers"),
    ] {
        has(&rig.error(tool, arguments).await, reason);
        assert!(rig.read("a.py") == functions && !rig.path("b.py").exists());
    }
    rig.ok("write_file", json!({"path": "guide.md", "content": shortened})).await;
    rig.ok("write_file", json!({"path": "b.py", "content": spelt_out, "verbatim": true})).await;
    rig.ok("write_file", json!({"path": "a.py", "content": shortened, "verbatim": true})).await;
    assert_eq!([rig.read("a.py"), rig.read("b.py")], [shortened, &spelt_out]);
}

#[tokio::test]
async fn look_alikes_match_and_the_files_own_characters_stay() {
    let mut rig = Rig::new();
    for (before, old, new, after) in [
        ("é “it’s” — 1\u{a0}kg.", "\"it's\" - 1 kg", "\"it's\" - 2 kg", "é “it’s” — 2\u{a0}kg."),
        ("say \"a\"\n", "say “a”", "say “b”", "say \"b\"\n"),
        ("\tsay ‘a’;\n", "  say 'a';\n", "  say 'b';\n", "\tsay ‘b’;\n"),
        ("'a' ‘a’", "'a'", "b", "b ‘a’"),
    ] {
        rig.write("f", before);
        rig.ok("replace_in_file", edit("f", old, new)).await;
        assert_eq!(rig.read("f"), after);
    }
    rig.write("f", "‘a’\n‛a’\n");
    has(&rig.error("replace_in_file", edit("f", "'a'", "b")).await, "matches 2 places");
}

#[tokio::test]
async fn an_edit_survives_a_formatter_and_a_whole_write_does_not() {
    let mut rig = Rig::new();
    rig.ok("write_file", json!({"path": "a.py", "content": "a=1\nb = 2\n"})).await;
    rig.write("a.py", "a = 1\nb = 2\n");
    has(&rig.ok("replace_in_file", edit("a.py", "b = 2", "b = 3")).await, "Other parts of it have changed");
    assert_eq!(rig.read("a.py"), "a = 1\nb = 3\n");
    has(&rig.error("write_file", json!({"path": "a.py", "content": "c = 1\n"})).await, "has changed since");
}

#[tokio::test]
async fn paths_work_as_shells_and_people_write_them() {
    let mut rig = Rig::new();
    for name in ["trip notes (1).txt", "Bob’s/Shot at 9.41\u{202f}AM.txt", "cafe\u{301}.txt", "src/a.rs"] {
        rig.write(name, "found");
    }
    let url = format!("file://{}", rig.path("trip%20notes%20(1).txt").display());
    for path in [
        r"trip\ notes\ \(1\).txt",
        "'trip notes (1).txt' ",
        &url,
        "Bob's/Shot at 9.41 AM.txt",
        "café.txt",
        r"src\a.rs",
        "@src/a.rs",
        "${PWD}/src/a.rs",
    ] {
        assert_eq!(rig.ok("read_file", json!({"path": path})).await, "found", "{path}");
    }
    for text in [
        r"See @trip\ notes\ \(1\).txt, please",
        "See @trip notes (1).txt.",
        "See @'trip notes (1).txt'",
        "@Bob’s/Shot\\ at\\ 9.41\u{202f}AM.txt",
    ] {
        has(&rig.say(text).await.text(), ".txt\nfound");
    }
    let mut unattended = Rig::with(|builder, _| builder.attended(false));
    unattended.write("src/a.rs", "");
    unattended.say("See @src/missing.rs and @types/node").await;
    let records = format!("{:?}", unattended.session.records().unwrap());
    assert!(records.contains("src/missing.rs was not attached") && !records.contains("types/node was not"));

    for path in ["$NO_SUCH_FOLDER/a", "out/${NO_SUCH_FOLDER}/a", r"%NO_SUCH_FOLDER%\a", "~nobody_at_all/a"] {
        has(&rig.error("write_file", json!({"path": path, "content": ""})).await, "names no folder here");
    }
    for (path, made) in [
        ("$PWD/b", "b"),
        ("routes/$postId/a.tsx", "routes/$postId/a.tsx"),
        (r"\$ODD/a", "$ODD/a"),
        ("Bob's/new", "Bob’s/new"),
    ] {
        rig.ok("write_file", json!({"path": path, "content": ""})).await;
        assert!(rig.path(made).exists(), "{path}");
    }
}

#[tokio::test]
async fn nothing_is_written_into_a_working_folder_that_was_renamed() {
    let mut rig = Rig::new();
    rig.write("a", "one");
    fs::rename(rig.session.folder(), rig.root.path().join("renamed")).unwrap();
    for (tool, arguments) in [
        ("write_file", json!({"path": "src/b", "content": "b"})),
        ("replace_in_file", edit("a", "one", "1")),
        ("apply_patch", json!({"input": "--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+b\n"})),
        ("read_file", json!({"path": "a"})),
    ] {
        has(&rig.error(tool, arguments).await, "is gone: it was renamed, moved or deleted. Do not make it again.");
    }
    assert!(!rig.session.folder().exists());
    assert_eq!(format!("{:?}", rig.session.records().unwrap()).matches("Move it back").count(), 1);
}

/// As Jupyter saves one.
fn notebook(cells: &[Value]) -> String {
    let document = json!({"cells": cells, "metadata": {"scale": "SMALL"}, "nbformat": 4, "nbformat_minor": 4});
    let pretty = format!("{document:#}\n").replace("\"SMALL\"", "1e-05");
    let halved = |line: &str| format!("{}\n", &line[(line.len() - line.trim_start().len()) / 2..]);
    pretty.lines().map(halved).collect()
}

#[tokio::test]
async fn a_notebook_is_read_and_edited_by_cell() {
    let plot =
        json!({"data": {"image/png": "A".repeat(50_000), "text/plain": ["<Figure>"]}, "output_type": "display_data"});
    let code = |source: &[&str], outputs: &[&Value]| json!({"cell_type": "code", "execution_count": null, "metadata": {}, "outputs": outputs, "source": source});
    let markdown = |source: &str| json!({"cell_type": "markdown", "metadata": {}, "source": [source]});
    let mut rig = Rig::new();
    rig.write("n.ipynb", notebook(&[markdown("# Café"), code(&["x = \"a\"\n", "plot(x)"], &[&plot])]));
    let shown = "[Cell 0: markdown]\n# Café\n[Cell 1: code]\nx = \"a\"\nplot(x)\n[Output]\n[image/png, 50,002 bytes, not shown]\n<Figure>\n";
    assert_eq!(rig.ok("NotebookRead", json!({"notebook_path": "n.ipynb"})).await, shown);
    has(&rig.error("write_file", json!({"path": "n.ipynb", "content": shown})).await, "is a notebook");

    let plotted = code(&["x = \"b\"\n", "\n", "plot(x)"], &[&plot]);
    let cell = |cell: &str, mode: &str, source: &str| json!({"notebook_path": "n.ipynb", "cell_id": cell, "edit_mode": mode, "new_source": source});
    let retyped = json!({"path": "n.ipynb", "cell": 0, "source": "Note", "cell_type": "markdown"});
    for (tool, arguments, cells) in [
        ("replace_in_file", edit("n.ipynb", "\"a\"\nplot", "\"b\"\n\nplot"), vec![markdown("# Café"), plotted.clone()]),
        ("NotebookEdit", cell("cell-0", "replace", "# Tea"), vec![markdown("# Tea"), plotted.clone()]),
        ("NotebookEdit", cell("0", "delete", ""), vec![plotted.clone()]),
        ("NotebookEdit", cell("", "insert", "a"), vec![code(&["a"], &[]), plotted.clone()]),
        ("NotebookEdit", cell("1", "insert", "z"), vec![code(&["a"], &[]), plotted.clone(), code(&["z"], &[])]),
        ("NotebookEdit", cell("1", "delete", ""), vec![code(&["a"], &[]), code(&["z"], &[])]),
        ("edit_notebook", retyped, vec![markdown("Note"), code(&["z"], &[])]),
    ] {
        rig.ok(tool, arguments.clone()).await;
        assert_eq!(rig.read("n.ipynb"), notebook(&cells), "{arguments}");
    }
    has(&rig.error("NotebookEdit", cell("7", "replace", "")).await, "it has 2 cells, from 0");
}

#[tokio::test]
async fn a_file_for_the_user_is_a_card() {
    let mut rig = Rig::new();
    rig.write("report.pdf", "12345");
    let end = rig.call("show_file", json!({"path": "report.pdf"})).await;
    assert_eq!(end.detail, Some(Detail::File { path: rig.path("report.pdf"), bytes: 5 }));
    has(&rig.error("show_file", json!({"path": "reprot.pdf"})).await, "Did you mean report.pdf?");
    has(&rig.error("show_file", json!({"path": "."})).await, "it is a folder");
}

struct Editor;

#[async_trait]
impl EditorBuffers for Editor {
    async fn read(&self, _: &Path) -> Option<String> {
        Some("typed\n".into())
    }
}

#[tokio::test]
async fn an_editors_unsaved_text_is_what_is_read() {
    let mut rig = Rig::new();
    rig.session.set_editor_buffers(Arc::new(Editor));
    rig.write("saved", "\u{feff}typed\r\n");
    rig.write("unsaved", "old\n");
    assert_eq!(rig.ok("read_file", json!({"path": "saved"})).await, "typed\n");
    for path in ["unsaved", "new"] {
        has(
            &rig.ok("read_file", json!({"path": path})).await,
            "typed\n[This is the editor's text, with unsaved changes.",
        );
    }
    assert_eq!(rig.ok("read_file", json!({"path": "."})).await, "saved\nunsaved\n");
}
