//! Each signal alone tells two files apart that are otherwise alike.

use cxagent_index::History;

use crate::{Project, paths};

const TWIN: &str = "def load(row):\n    return row.value\n";

#[track_caller]
fn first(files: &[(&str, &str)], query: &str) -> String {
    paths(&Project::new(files).snapshot(), query).remove(0)
}

fn rows(project: &Project, query: &str) -> Vec<String> {
    project.snapshot().search(query, &History::default(), 1)[0].rows.iter().map(ToString::to_string).collect()
}

#[test]
fn words_find_a_name_however_it_is_spelt() {
    let files =
        [("a.js", "const pool = 1, other = size;\n"), ("b.js", "let a = 1, other = maxPoolSize;\nlet poolSize;\n")];
    assert_eq!(first(&files, "where are the pool sizes set?"), "b.js");
    assert_eq!(first(&files, "POOL_SIZE"), "b.js");
}

#[test]
fn a_declaration_beats_any_number_of_mentions() {
    let uses = "parse_row(parse_row(parse_row))\n".repeat(20);
    let files = [("parse_row.py", &*uses), ("tests/z.py", "class Reader:\n    def parse_row(self): pass\n")];
    for query in ["parse_row", "`Reader.parse_row()`", "Reader::parse_row"] {
        assert_eq!(first(&files, query), "tests/z.py", "{query}");
    }
}

#[test]
fn the_source_comes_before_its_tests_and_its_manual_unless_those_are_asked_for() {
    let text = "def check():\n    retry_the_upload()\n";
    let files = [("README.md", text), ("tests/test_a.py", text), ("vendor/a.py", text), ("z/a.py", text)];
    assert_eq!(first(&files, "retry an upload"), "z/a.py");
    assert_eq!(first(&files, "the tests for retrying an upload"), "tests/test_a.py");
    assert_eq!(first(&files, "what the readme says of uploads"), "README.md");
}

#[test]
fn the_innermost_frame_of_our_own_counts_most_and_its_line_is_shown() {
    let project = Project::new(&[("app/a.py", TWIN), ("app/b.py", TWIN), ("app/c.py", TWIN)]);
    let trace = "It fails\nTraceback:\n  File \"/srv/app/a.py\", line 1, in main\n  File \"C:\\site\\app\\b.py\", line 2, in load\n  \
        File \"/usr/lib/json/c.py\", line 9, in decode\nKeyError";
    assert_eq!(paths(&project.snapshot(), trace), ["app/b.py", "app/a.py", "app/c.py"]);
    assert_eq!(rows(&project, trace), ["1-2: def load(row):", "2: return row.value"]);

    let class = "class X { void load() {} }\n";
    let trace = "It fails\n\tat x.load(Second.java:1)\n\tat x.load(First.java:1)";
    assert_eq!(first(&[("src/First.java", class), ("src/Second.java", class)], trace), "src/Second.java");
}

#[test]
fn a_path_or_a_module_names_its_file() {
    let files = [("db/util.py", TWIN), ("web/util.py", TWIN)];
    for query in ["load fails in web/util.py, not the db", "load from web.util fails, not the db"] {
        assert_eq!(first(&files, query), "web/util.py", "{query}");
    }
}

#[test]
fn a_quoted_message_finds_the_line_that_prints_it() {
    let code = |message: &str| format!("package x\n\nfunc run() {{\n\tstep()\n\tlog(\"{message}\", n)\n}}\n");
    let project = Project::new(&[
        ("a.go", &code("%d left: open the port cannot")),
        ("b.go", &code("cannot open the port: %d left")),
    ]);
    let query = "error: cannot open the port: 3 left";
    assert_eq!(paths(&project.snapshot(), query)[0], "b.go");
    assert_eq!(rows(&project, query), ["3-6: func run() {", "5: log(\"cannot open the port: %d left\", n)"]);
}

#[test]
fn a_file_that_the_fitting_code_uses_comes_before_one_that_nothing_uses() {
    let files = [
        ("a.py", "def alpha(): cache()\n"),
        ("b.py", "def gamma(): cache()\n"),
        ("tests/x.py", "gamma(cache, expiry)\n"),
    ];
    assert_eq!(
        paths(&Project::new(&files).snapshot(), "cache expiry\nis wrong")[..2].iter().find(|it| it.len() == 4).unwrap(),
        "b.py"
    );
}

#[test]
fn history_breaks_a_tie_by_subject_and_by_churn() {
    let snapshot = Project::new(&[("a.py", TWIN), ("b.py", TWIN), ("c.py", TWIN)]).snapshot();
    let history = History::parse("\0Tidy\n\nb.py\n\0Tidy again\n\nb.py\ngone.py\n\0Handle empty rows\n\nc.py\n");
    let order = |query| snapshot.search(query, &history, 3).into_iter().map(|found| found.path).collect::<Vec<_>>();
    assert_eq!(order("value"), ["b.py", "c.py", "a.py"]);
    assert_eq!(order("the value of an empty row")[0], "c.py");
}

#[test]
fn a_query_that_nothing_has_finds_nothing_and_coverage_says_how_much_was_found() {
    let snapshot = Project::new(&[("a.py", TWIN)]).snapshot();
    for query in ["zebra", "", "?!", "12"] {
        assert_eq!(paths(&snapshot, query), [""; 0]);
    }
    assert_eq!(snapshot.search("load the zebra", &History::default(), 1)[0].coverage, 0.5);
}

#[test]
fn the_map_puts_what_is_used_most_first_and_keeps_to_its_budget() {
    let project = Project::new(&[
        ("app.py", "def main():\n    Store().save_row(fmt_date())\n"),
        ("cli.py", "def run_cli():\n    Store().save_row(1)  # fmt_date, unused_thing\n"),
        ("dates.py", "def fmt_date(): pass\ndef unused_thing(): pass\n"),
        ("store.py", "class Store:\n    def save_row(self): pass\n    def _tidy(self): pass\n"),
    ]);
    let snapshot = project.snapshot();
    let text = |focus: &[&str], most_bytes| {
        let files = snapshot.map(focus, most_bytes).files.into_iter();
        files.map(|(path, rows)| format!("{path}\n{}\n", rows.join("\n"))).collect::<String>()
    };
    let best = "store.py\n  1: class Store:\n    2: def save_row(self): pass\ndates.py\n  1: def fmt_date(): pass\n";
    assert_eq!(text(&[], best.len() + 5), best);
    assert_eq!(snapshot.map(&[], best.len()).files_left_out, 2);
    assert_eq!(text(&["Store._tidy"], 60), "store.py\n  1: class Store:\n    3: def _tidy(self): pass\n");
    assert!(text(&["./cli.py"], 1000).starts_with("cli.py\n  1: def run_cli():\nstore.py\n"));
    assert_eq!(snapshot.map(&["cli.py", "Nowhere"], 0).unknown_focus, ["Nowhere"]);
}

#[test]
fn symbols_complete_by_any_part_of_their_name() {
    let files = [
        ("tests/a.py", "def total(): pass\n"),
        ("cart.py", "class Cart:\n    def subtotal(s): pass\n    def total(s): pass\n"),
    ];
    let snapshot = Project::new(&files).snapshot();
    let names = |part| snapshot.symbols(part, 9).into_iter().map(|symbol| symbol.full_name).collect::<Vec<_>>();
    assert_eq!(names("Total"), ["Cart.total", "total", "Cart.subtotal"]);
    assert_eq!(names("cart.s"), ["Cart.subtotal"]);
}
