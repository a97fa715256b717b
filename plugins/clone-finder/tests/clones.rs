//! The plugin on scratch folders.

#![allow(clippy::unwrap_used)]

use cxagent_clone_finder::CloneFinder;
use cxagent_plugin_sdk::{Call, Context, Plugin, Value, json};
use tempfile::TempDir;

const TOTAL: &str = "\
fn total<'a>(items: &'a [Item], rate: f64) -> f64 {
    let mut sum = 0.0;
    for item in items {
        if item.count > 0 && item.mark != '\"' {
            sum += item.price * item.count as f64;
        }
    }
    println!(\"total // {}\", sum);
    sum * (1.0 + rate)
}
";

const PARSE: &str = "\
def parse(text, limit):
    rows = []
    for line in text.split('#'):
        if not line or len(rows) > limit:
            continue
        key, value = line.split('=', 1)
        rows.append((key.strip(), int(value)))
    return rows
";

fn project(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    folder
}

fn plugin(folder: &TempDir) -> CloneFinder {
    CloneFinder::start(Context::new(folder.path(), json!({}))).unwrap()
}

fn find(folder: &TempDir, arguments: Value) -> String {
    let output = plugin(folder).invoke(&Call::new("find_clones", arguments).in_directory(folder.path()));
    output.map_or_else(|error| format!("error: {error}"), |output| output.content().to_owned())
}

fn ranges(report: &str) -> Vec<&str> {
    report.lines().filter_map(|line| line.strip_prefix("   ")).filter(|line| !line.starts_with('|')).collect()
}

#[test]
fn a_renamed_copy_counts_whatever_its_comments_and_layout() {
    let copy = TOTAL.replace("sum", "acc").replace("item", "größe").replace("1.0", "2.5").replace("    ", "\t");
    let copy = format!("use a::{{\n b}};\n/* one\n two */\n{}", copy.replace("0.0;", "0.0; // it's zero\n"));
    let folder = project(&[("a.rs", TOTAL), ("src/b.rs", &copy.replace('\n', "\r\n"))]);
    let expected = "\
1 clone in 2 source files (25 lines), largest first.

1. 10 lines, 2 copies, renamed
   a.rs:1-10
   src/b.rs:5-15
   | fn total<'a>(items: &'a [Item], rate: f64) -> f64 {
   | let mut sum = 0.0;";
    assert_eq!(find(&folder, json!({})), expected);
}

#[test]
fn findings_are_ranked_by_lines_and_copies_and_capped() {
    let folder = project(&[("a.rs", TOTAL), ("b.rs", TOTAL), ("c.py", PARSE), ("d.py", PARSE), ("e.py", PARSE)]);
    let report = find(&folder, json!({}));
    assert_eq!(ranges(&report), ["c.py:1-8", "d.py:1-8", "e.py:1-8", "a.rs:1-10", "b.rs:1-10"]);
    assert!(report.contains("1. 8 lines, 3 copies, exact"), "{report}");
    assert!(find(&folder, json!({"max_results": 1})).contains("1 more not shown"));
    assert_eq!(ranges(&find(&folder, json!({"min_lines": 9}))), ["a.rs:1-10", "b.rs:1-10"]);
}

#[test]
fn copies_that_follow_each_other_in_one_file_are_one_finding() {
    let folder = project(&[("a.py", &PARSE.repeat(3))]);
    assert_eq!(ranges(&find(&folder, json!({}))), ["a.py:1-8", "a.py:9-16", "a.py:17-24"]);
}

#[test]
fn a_third_copy_of_a_part_does_not_hide_the_long_pair() {
    let long = format!("{PARSE}{}", TOTAL.replace('\'', ""));
    let folder = project(&[("a.py", &long), ("b.py", &long), ("c.py", PARSE)]);
    assert_eq!(ranges(&find(&folder, json!({}))), ["a.py:1-18", "b.py:1-18", "a.py:1-8", "b.py:1-8", "c.py:1-8"]);
}

#[test]
fn tables_imports_and_code_of_the_same_shape_only_are_not_clones() {
    let table: String = (0..60).map(|n| format!("row({n}, 'name', {n}),\n")).collect();
    let imports = "import a\nfrom b.c import (d,\n e)\nimport f as g\nfrom . import h, i\nimport j.k.l\n".repeat(4);
    let unrelated = PARSE.replace("rows.append((key", "a.b((c").replace("len(rows)", "d(e)").replace("= line", "= f");
    let unrelated = unrelated.replace("not line", "not g");
    let folder = project(&[
        ("a.py", &table),
        ("b.py", &table),
        ("c.py", &imports),
        ("d.py", &imports),
        ("e.py", PARSE),
        ("f.py", &unrelated),
    ]);
    assert!(find(&folder, json!({})).starts_with("No clones of at least 6 lines and 50 tokens in 6 source files"));
}

#[test]
fn other_data_in_one_layout_and_attributes_are_not_clones() {
    let data = |n: u32| format!("check(a.b,\n[{n}, {n}],\n({n}, {n}, {n}),\n{n},\n{n}, {n},\n);\n").repeat(2);
    let marked = "#[derive(A, B, C, D, E, F)]\n#[serde(a, b, c)]\n#[g(h)]\n#[i]\nstruct S {\n#[j(k, l)]\na: B,\n}\n";
    let folder = project(&[("a.rs", &data(1)), ("b.rs", &data(2)), ("c.rs", marked), ("d.rs", marked)]);
    assert!(find(&folder, json!({})).starts_with("No clones"));
    std::fs::write(folder.path().join("b.rs"), data(1)).unwrap();
    assert_eq!(ranges(&find(&folder, json!({}))), ["a.rs:1-12", "b.rs:1-12"]);
}

#[test]
fn ignored_hidden_excluded_and_linked_files_are_left_out() {
    let outside = project(&[("far.rs", TOTAL)]);
    let names = ["src/a.rs", "out/b.rs", ".hidden/c.rs", "src/gen/d.rs", "node_modules/e.rs", "notes.txt", ".env.rs"];
    let folder = project(&names.map(|name| (name, TOTAL)));
    std::fs::write(folder.path().join(".gitignore"), "out\n!.env.rs\n").unwrap();
    std::fs::write(folder.path().join("src/bundle.js"), "a();".repeat(500)).unwrap();
    std::os::unix::fs::symlink(outside.path(), folder.path().join("link")).unwrap();
    std::os::unix::fs::symlink(outside.path().join("far.rs"), folder.path().join("far.rs")).unwrap();

    let report = find(&folder, json!({}));
    assert_eq!(ranges(&report), ["src/a.rs:1-10", "src/gen/d.rs:1-10"]);
    assert!(report.ends_with("minified or unreadable: 1 file."), "{report}");
    for glob in ["gen", "gen/**", "src/gen/**", "./src/gen", "d.rs"] {
        assert!(find(&folder, json!({"path": "src", "exclude": [glob]})).starts_with("No clones"), "{glob}");
    }
}

#[test]
fn only_a_path_that_is_outside_or_hidden_asks() {
    let (folder, outside) = (project(&[("src/a.rs", TOTAL)]), project(&[]));
    std::os::unix::fs::symlink(outside.path(), folder.path().join("link")).unwrap();
    let gate = |path: &str| plugin(&folder).gate("find_clones", &json!({"path": path}));
    for path in ["", ".", "src", "src/../src/a.rs", "missing", folder.path().to_str().unwrap()] {
        assert_eq!(gate(path), None, "{path}");
    }
    for path in ["..", "link", "link/new", "missing/../..", ".env", "src/Server.KEY", outside.path().to_str().unwrap()]
    {
        assert!(gate(path).is_some_and(|gate| !gate.always_askable), "{path}");
    }
}

#[test]
fn a_link_in_a_worktree_that_the_gate_could_not_see_is_refused() {
    let (session, worktree, outside) = (project(&[]), project(&[]), project(&[("a.py", &PARSE.repeat(2))]));
    std::os::unix::fs::symlink(outside.path(), worktree.path().join("link")).unwrap();
    let call = Call::new("find_clones", json!({"path": "link"})).in_directory(worktree.path());
    assert_eq!(plugin(&session).gate(call.tool(), call.arguments()), None);
    assert!(plugin(&session).invoke(&call).unwrap_err().to_string().contains("outside the working folder"));
}

#[test]
fn bad_arguments_are_explained() {
    let folder = project(&[("a.rs", TOTAL)]);
    assert!(find(&folder, json!({"path": "nowhere"})).starts_with("error: nowhere does not exist"));
    assert!(find(&folder, json!({"exclude": ["a{"]})).starts_with("error: 'a{' in 'exclude' is not a glob"));
    assert!(find(&folder, json!({"min_lines": -1})).starts_with("error: The arguments do not fit find_clones"));
    assert!(find(&folder, json!({"min_tokens": u64::MAX, "min_lines": 0})).starts_with("No clones"));
}

#[test]
fn broken_source_text_is_still_compared() {
    let pieces = ["\"", "'", "`", "\\", "/*", "*/", "//", "#", "r#\"", "\n", "\n", "use ", "(", "}", "é", "a ", "'''"];
    let mut random = fastrand::Rng::with_seed(1);
    for extension in ["rs", "py", "js", "c", "lua"].repeat(10) {
        let noise: String = (0..60).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let text = format!("{}{noise}", TOTAL.replace(['\'', '"', '/'], ""));
        let folder = project(&[(&format!("a.{extension}"), &text), (&format!("b.{extension}"), &text)]);
        assert!(find(&folder, json!({})).contains(&format!("b.{extension}:1-")), "{text}");
    }
}

#[test]
fn an_ignore_file_that_is_a_device_is_not_read() {
    let folder = project(&[("a.rs", TOTAL), ("src/b.rs", TOTAL)]);
    for name in [".gitignore", "src/.ignore"] {
        std::os::unix::fs::symlink("/dev/zero", folder.path().join(name)).unwrap();
    }
    assert_eq!(ranges(&find(&folder, json!({}))), ["a.rs:1-10", "src/b.rs:1-10"]);
}

#[test]
fn a_link_that_cannot_be_followed_to_its_end_asks() {
    let folder = project(&[]);
    std::os::unix::fs::symlink("loop", folder.path().join("loop")).unwrap();
    let gate = plugin(&folder).gate("find_clones", &json!({"path": "loop"}));
    assert!(gate.is_some_and(|gate| !gate.always_askable));
}
