use std::io::Write;

use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{Reply, call, say};
use serde_json::{Value, json};

use super::{has, last_told, run, shell, write};
use crate::scripted;

const CHECK: &str = "echo ran >> ../runs; grep good a.txt || { echo 'a.txt is not good'; exit 1; }";

fn verdict(result: &Value) -> &str {
    result["cxagent"]["verification"].as_str().unwrap()
}

#[test]
fn a_syntax_error_comes_back_with_its_line_and_shows_in_the_row() {
    let mend = call("replace_in_file", json!({"path": "a.py", "old_string": "(:", "new_string": "():"}));
    let script = [write("a.py", "a = 1\ndef b(:\n    pass\n"), mend, write("a.txt", "("), say("Done.")];
    let (scratch, model) = scripted(script, json!({}));
    let finished = run(&scratch, &["--verbose"]).exits(0);
    let result = finished.says("+3 −0 · syntax error").says("+1 −1 · syntax ✓").says("+1 −0 · not verified").json();
    has(&model.request(1).last_result(), "syntax error at a.py:2");
    has(&model.request(1).last_result(), "  1 | a = 1\n> 2 | def b(:\n");
    assert_eq!(model.request(2).last_result(), "Edited a.py (1 replacement).");
    assert_eq!(verdict(&result), "unverified");
}

#[test]
fn a_row_says_not_verified_until_a_check_covers_its_change() {
    let first = [shell("cat test.sh"), shell("echo bad > a.txt"), say("First.")];
    let second = [write("b.txt", "b"), shell("echo good > a.txt"), shell("sh test.sh"), say("Second.")];
    let (scratch, _model) = scripted(first.into_iter().chain(second), json!({}));
    scratch.write("test.sh", "true");
    let app = Terminal::start(&scratch, &["--dangerously-skip-permissions", "go"]);
    let screen = app.shows("1 file changed · not verified").enter("again").shows("verified by sh test.sh").text();
    let marked: Vec<_> = screen.lines().filter(|row| row.contains("not verified") && row.contains('✓')).collect();
    assert!(matches!(marked[..], [row] if row.contains("echo bad > a.txt")), "{screen}");
}

#[test]
fn a_failed_check_goes_back_to_the_model_until_it_passes() {
    let script = [write("a.txt", "bad"), say("Done."), shell("echo good > a.txt"), say("Mended.")];
    let (scratch, model) = scripted(script, json!({"verify": {"command": "false"}}));
    let result = run(&scratch, &["--verify", CHECK]).exits(0).json();
    has(&last_told(&model.request(2)), "a.txt is not good\n[The command ended with exit code 1.]");
    assert_eq!((verdict(&result), scratch.read("../runs").as_str()), ("passed", "ran\nran\n"));
}

#[test]
fn the_third_failure_ends_the_turn_whatever_the_model_claims() {
    let claim = || say("All tests pass.");
    let script = [shell("echo bad > a.txt"), shell("sh test.sh"), claim(), claim(), claim(), claim()];
    let (scratch, model) = scripted(script, json!({"verify": {"command": CHECK}}));
    scratch.write("test.sh", "true");
    let result = run(&scratch, &[]).exits(4).says("failed 3 times").json();
    assert_eq!((verdict(&result), model.requests().len()), ("failed", 5));
    assert_eq!(scratch.read("../runs"), "ran\n".repeat(3));
}

#[test]
fn the_check_is_not_run_for_nothing_or_twice() {
    let script = [shell("ls"), say("Seen."), write("a.txt", "good"), shell(CHECK), say("Done.")];
    let (scratch, _model) = scripted(script, json!({"verify": {"command": CHECK}}));
    assert_eq!(verdict(&run(&scratch, &[]).exits(0).json()), "unchanged");
    assert_eq!(verdict(&run(&scratch, &[]).exits(0).json()), "passed");
    assert_eq!(scratch.read("../runs"), "ran\n");
}

#[test]
fn the_models_own_test_counts_only_if_it_passed_after_the_last_change() {
    let (good, bad, test) = (|| write("a.txt", "good"), || write("a.txt", "bad"), || shell("sh test.sh"));
    let cases: [(Vec<Reply>, &str); 8] = [
        (vec![good(), test()], "passed"),
        (vec![good(), test(), shell("touch ../elsewhere")], "passed"),
        (vec![bad(), test()], "failed"),
        (vec![good(), test(), bad()], "unverified"),
        (vec![good(), test(), shell("echo bad > a.txt")], "unverified"),
        (vec![good(), test(), shell("touch b.txt")], "unverified"),
        (vec![bad(), shell("sh test.sh | tail")], "failed"),
        (vec![bad(), shell("sh test.sh || true")], "failed"),
    ];
    for (index, (steps, expected)) in cases.into_iter().enumerate() {
        let (scratch, _model) = scripted(steps.into_iter().chain([say("The tests pass.")]), json!({}));
        scratch.write("test.sh", "grep good a.txt");
        assert_eq!(verdict(&run(&scratch, &[]).exits(0).json()), expected, "case {index}");
    }
}

#[test]
fn a_turn_that_a_limit_cut_short_leaves_its_check_to_the_next() {
    let (scratch, _model) = scripted([write("a.txt", "good"), say("Done."), say("Hello.")], json!({"verify": CHECK}));
    assert_eq!(verdict(&run(&scratch, &["--max-turns", "1"]).exits(3).json()), "unverified");
    assert_eq!(verdict(&run(&scratch, &["-c"]).exits(0).json()), "passed");
    assert_eq!(verdict(&run(&scratch, &["-c"]).exits(0).json()), "unchanged");
}

#[test]
fn a_projects_check_runs_only_after_consent() {
    let (scratch, _model) = scripted([write("a.txt", "good"), say("Done."), write("b", "b"), say("Done.")], json!({}));
    scratch.write(".cxagent/config.json", json!({"verify": {"command": CHECK}}).to_string());
    let flags = ["-p", "Go.", "--trust", "--permission-mode", "accept-edits", "--trust-project-settings"];
    scratch.run(&flags[..5]).exits(0);
    assert!(!scratch.exists("../runs"));
    scratch.run(&flags).exits(0);
    assert!(scratch.exists("../runs"));
}

#[test]
fn a_damaged_zip_goes_back_to_the_model_even_from_an_ignored_folder() {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    writer.start_file("a.txt", stored).unwrap();
    writer.write_all(b"content").unwrap();
    let sound = writer.finish().unwrap().into_inner();
    let mut damaged = sound.clone();
    damaged[sound.windows(7).position(|bytes| bytes == b"content").unwrap()] = b'C';

    let script = [
        shell("cp ../damaged dist/a.zip"),
        say("Packed."),
        say("It is fine."),
        shell("cp ../sound b.zip"),
        say("Packed."),
    ];
    let (scratch, model) = scripted(script, json!({}));
    for (path, content) in
        [("../sound", &sound[..]), ("../damaged", &damaged), (".gitignore", b"dist"), ("dist/b", b"")]
    {
        scratch.write(path, content);
    }
    assert_eq!(verdict(&run(&scratch, &[]).exits(0).json()), "failed");
    has(&last_told(&model.request(2)), "dist/a.zip is not a sound ZIP: a.txt");
    assert_eq!(verdict(&run(&scratch, &[]).exits(0).says("b.zip opens: 1 item, checksums ✓").json()), "passed");
}

#[test]
fn the_app_offers_the_check_that_it_detects_and_the_choice_is_kept() {
    let (scratch, _model) = scripted([write("a.txt", "good"), say("Done.")], json!({}));
    scratch.write("Makefile", "test:\n");
    let mut app = Terminal::start(&scratch, &["--trust"]);
    app.shows("accept-edits").enter("Go.").asks("No check is set").shows("make test");
    app.press(&keys::DOWN.repeat(3))
        .enter("grep good a.txt")
        .shows("verified by grep good a.txt")
        .shows("Check grep")
        .press(keys::CTRL_Q);
    app.finish();
    has(&scratch.run(&["-p", "/verify"]).exits(0).stdout, "`grep good a.txt` passed");
    has(&scratch.run(&["-p", "/verify off"]).exits(0).stdout, "The check is off");
    has(&scratch.run(&["-p", "/verify default"]).exits(0).stdout, "No check is set");
}

#[test]
fn a_choice_of_version_1_is_read_and_a_damaged_one_is_named() {
    let (scratch, _model) = scripted([], json!({}));
    scratch.run(&["-p", "/verify true"]).exits(0);
    let file =
        scratch.data_folder().join("projects").read_dir().unwrap().next().unwrap().unwrap().path().join("check.json");
    scratch.write(&file, r#"{"version": 1, "command": "exit 7"}"#);
    assert_ne!(scratch.run(&["-p", "/verify"]).says("`exit 7` failed").code, 0);
    scratch.write(&file, "{");
    scratch.run(&["-p", "/verify"]).says("check.json is damaged");
}
