//! Calls as other agents' tools take them.

use serde_json::json;

use crate::rig::{Rig, has};

fn project() -> Rig {
    let rig = Rig::new();
    rig.write(".gitignore", "build/\n");
    rig.write("a.py", "one\nbar.update(1)\nthree\r\nFour\nfive\nsix\nbar\n");
    rig.write("src/b.rs", "bar\n");
    rig.write("build/c.rs", "bar\n");
    rig
}

#[tokio::test]
async fn grep_takes_every_agents_parameters() {
    let mut rig = project();
    for (tool, arguments, result) in [
        (
            "Grep",
            json!({"pattern": "bar", "-C": 1, "type": "py", "output_mode": "content", "-n": true}),
            "a.py-1-one\na.py:2:bar.update(1)\na.py-3-three\n--\na.py-6-six\na.py:7:bar\n",
        ),
        ("Grep", json!({"pattern": "Four", "-A": "1", "-B": 0}), "a.py:4:Four\na.py-5-five\n"),
        ("Grep", json!({"pattern": "bar", "output_mode": "files_with_matches"}), "a.py\nsrc/b.rs\n"),
        (
            "Grep",
            json!({"pattern": "bar", "output_mode": "count"}),
            "a.py:2\nsrc/b.rs:1\n[3 matching lines in 2 files.]\n",
        ),
        (
            "Grep",
            json!({"pattern": "bar", "head_limit": 1, "offset": 1}),
            "a.py:7:bar\n[These are matches 2-2. Narrow the pattern, the path or the glob, or go on with offset=2.]\n",
        ),
        ("Grep", json!({"pattern": "three\\nFour", "multiline": true}), "a.py:3:three\na.py:4:Four\n"),
        ("grep", json!({"pattern": "bar.update(1)", "literal": true}), "a.py:2:bar.update(1)\n"),
        (
            "grep",
            json!({"pattern": "bar.update(1)"}),
            "a.py:2:bar.update(1)\n[Nothing matches the pattern as a regex, so it was taken as plain text.]\n",
        ),
        ("grep", json!({"pattern": "bar", "type": "rust", "-n": false}), "src/b.rs:bar\n"),
        ("grep", json!({"pattern": "^bar$", "glob": ["*.py", "src/*"]}), "a.py:7:bar\nsrc/b.rs:1:bar\n"),
        ("grep_search", json!({"pattern": "FOUR", "case_sensitive": false}), "a.py:4:Four\n"),
        ("grep_search", json!({"pattern": "bar", "exclude_pattern": "update", "include": "*.py"}), "a.py:7:bar\n"),
        (
            "grep_search",
            json!({"pattern": "bar", "no_ignore": true, "names_only": true}),
            "a.py\nbuild/c.rs\nsrc/b.rs\n",
        ),
        ("grep_search", json!({"pattern": "bar", "max_matches_per_file": 1}), "a.py:2:bar.update(1)\nsrc/b.rs:1:bar\n"),
        ("grep_files", json!({"pattern": "bar", "include": "*.rs", "limit": 5}), "src/b.rs\n"),
        ("search_files", json!({"path": "src", "regex": "b.r", "file_pattern": "*.rs"}), "src/b.rs:1:bar\n"),
    ] {
        assert_eq!(rig.ok(tool, arguments.clone()).await, result, "{arguments}");
    }
}

#[tokio::test]
async fn files_and_folders_are_read_in_every_agents_words() {
    let mut rig = project();
    let tree = ".gitignore\na.py\nsrc/\nsrc/b.rs\n[1 ignored name left out.]\n";
    for (tool, arguments, result) in [
        ("read_file", json!({"path": "a.py", "offset": -1, "line_numbers": true}), "7\tbar\n[Lines 7-7 of 7.]"),
        ("read_file", json!({"file_path": "a.py", "start_line": 6, "end_line": 7}), "six\nbar\n[Lines 6-7 of 7.]"),
        (
            "str_replace_editor",
            json!({"command": "view", "path": "a.py", "view_range": [6, -1]}),
            "6\tsix\n7\tbar\n[Lines 6-7 of 7.]",
        ),
        ("list_files", json!({"path": ".", "recursive": "true"}), tree),
        ("list_dir", json!({"dir_path": ".", "depth": 2}), tree),
        ("list", json!({"ignore": [".*", "build"]}), "a.py\nsrc/\n"),
        (
            "read_many_files",
            json!({"include": ["**/*.rs", "build/c.rs"]}),
            "==> src/b.rs <==\nbar\n==> build/c.rs <==\nbar\n",
        ),
        (
            "glob",
            json!({"pattern": "*.RS", "case_sensitive": false, "respect_git_ignore": false}),
            "build/c.rs\nsrc/b.rs\n",
        ),
    ] {
        assert_eq!(rig.ok(tool, arguments.clone()).await, result, "{arguments}");
    }
    rig.write("secret.rs", "hidden");
    assert!(!rig.ok("read_many_files", json!({"paths": ["*.rs"]})).await.contains("hidden"));
    has(&rig.error("read_many_files", json!({"paths": ["a.py", "secret.rs"]})).await, "Permission denied");
}

#[tokio::test]
async fn declarations_are_listed_and_a_block_is_read_by_its_indentation() {
    let mut rig = Rig::new();
    rig.write(
        "a.rs",
        "use b;\n\n/// A.\nimpl A {\n    pub fn one() {\n        1\n    }\n\n    fn two() {}\n}\n\nfn c() {}\n",
    );
    rig.write("deeper/b.py", "def b(): pass\n");
    assert_eq!(
        rig.ok("list_code_definition_names", json!({"path": "."})).await,
        "a.rs:4:impl A {\na.rs:5:    pub fn one() {\na.rs:9:    fn two() {}\na.rs:12:fn c() {}\n"
    );
    for (options, lines) in [
        (json!({"anchor_line": 6, "max_levels": 1}), "5-7"),
        (json!({"anchor_line": 6, "max_levels": 1, "include_siblings": true, "include_header": false}), "4-10"),
        (json!({"anchor_line": 6}), "3-10"),
        (json!({"anchor_line": 8, "max_lines": 2}), "3-4"),
    ] {
        let arguments = json!({"file_path": "a.rs", "mode": "indentation", "indentation": options});
        has(&rig.ok("read_file", arguments).await, &format!("[Lines {lines} of 12."));
    }
    let beyond = json!({"file_path": "a.rs", "mode": "indentation", "offset": 99});
    has(&rig.error("read_file", beyond).await, "only 12 lines");
}

#[tokio::test]
async fn a_file_is_edited_in_every_agents_words() {
    const EDITOR: &str = "str_replace_based_edit_tool";
    let mut rig = Rig::new();
    let blocks = "------- SEARCH\nx\n=======\n+++++++ REPLACE\n\n<<<<<<< SEARCH\nb\n=======\nb\nb\n>>>>>>> REPLACE\n";
    for (tool, arguments, after) in [
        (EDITOR, json!({"command": "create", "path": "f", "file_text": "a\r\nb!"}), "a\r\nb!"),
        (EDITOR, json!({"command": "str_replace", "path": "f", "old_str": "!"}), "a\r\nb"),
        (EDITOR, json!({"command": "insert", "path": "f", "insert_line": 0, "insert_text": "x\n"}), "x\r\na\r\nb"),
        (EDITOR, json!({"command": "insert", "path": "f", "insert_line": 3, "new_str": "c"}), "x\r\na\r\nb\r\nc"),
        ("replace_in_file", json!({"path": "f", "diff": blocks}), "a\r\nb\r\nb\r\nc"),
        (
            "replace",
            json!({"file_path": "f", "old_string": "b", "new_string": "d", "expected_replacements": 2}),
            "a\r\nd\r\nd\r\nc",
        ),
        ("edit", json!({"filePath": "f", "oldString": "d", "newString": "e", "replaceAll": true}), "a\r\ne\r\ne\r\nc"),
        ("replace_in_file", json!({"path": "f", "diff": "@@ -1 +1 @@\n-a\n+A"}), "A\r\ne\r\ne\r\nc"),
    ] {
        let result = rig.ok(tool, arguments.clone()).await;
        assert_eq!((rig.read("f").as_str(), result.contains("Not used")), (after, false), "{arguments}");
    }
    let miscounted = json!({"path": "f", "old_string": "e", "new_string": "f", "expected_replacements": 3});
    has(&rig.error("replace", miscounted).await, "occurs 2 times, and you expected 3");
    has(&rig.error(EDITOR, json!({"command": "undo_edit", "path": "f"})).await, "Make the opposite edit");
    has(&rig.error("replace_in_file", json!({"path": "f", "diff": "------- SEARCH\ne\n"})).await, "block 1");
}

#[tokio::test]
async fn an_argument_that_is_not_used_is_named() {
    let mut rig = project();
    let result = rig.ok("glob", json!({"pattern": "*.py", "sort_by": "time", "filler": null})).await;
    assert_eq!(result, "a.py\n[Not used: `sort_by`. glob takes pattern, path.]");
    has(&rig.error("replace_in_file", json!({"path": "a.py", "code_edit": "x"})).await, "[Not used: `code_edit`.");
    assert_eq!(
        rig.ok("TaskCreate", json!({"subject": "Read", "description": "All of it"})).await,
        "1. [pending] Read\n"
    );
}
