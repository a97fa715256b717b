//! The model says what a request means, whatever its words.

use cxagent_testkit::say;

use super::{answer, asked, block, guided, reading_as, result};

#[test]
fn a_request_for_words_changes_no_file_whatever_its_verb() {
    let (scratch, _model) = guided("explain", [say("It prints.")], &[("main.py", "print(1)\n")]);
    let said = answer(&scratch, "Write a summary of main.py", &[]);
    assert_eq!(said, "It prints.\n\nFrom main.py. Nothing was changed for this answer.");
    assert_eq!(scratch.read("main.py"), "print(1)\n");
}

#[test]
fn a_change_is_made_whatever_the_wording() {
    for goal in ["Don't forget to have add return a float", "Have add return a float", "add soll ein float liefern"] {
        let new = "def add(a):\n    return float(a)\n";
        let (scratch, _model) = guided("change", [block(new)], &[("a.py", "def add(a):\n    return a\n")]);
        assert_eq!(answer(&scratch, goal, &[]), "I changed a.py (+1 −1).");
        assert_eq!(scratch.read("a.py"), new);
    }
}

#[test]
fn with_nobody_to_ask_an_unclear_change_is_shown_and_not_made() {
    let meaning = |_: &str, has_examples| if has_examples { "change" } else { "explain" };
    let (scratch, _model) = reading_as(meaning, [say("It is 4."), block("pool = 8\n")], &[("a.ini", "pool = 4\n")]);
    let result = result(&scratch, "the pool seems small", &[]);
    let said = result["result"].as_str().unwrap();
    assert!(said.starts_with("It is 4.") && said.contains("it is not clear that you want a change"), "{said}");
    assert!(said.contains("-pool = 4\n+pool = 8\n"), "{said}");
    assert_eq!(result["permission_denials"][0]["tool_name"], "replace_in_file");
    assert_eq!(result["num_turns"], 5, "a listing, a search, a read, the edit and the answer");
    assert_eq!(result["cxagent"]["warnings"], serde_json::json!([]));
    assert_eq!(scratch.read("a.ini"), "pool = 4\n");
}

#[test]
fn a_request_that_finds_nothing_is_translated() {
    let script = [say("The colour should be red"), block("colour = red\n")];
    let (scratch, model) = guided("change", script, &[("a.ini", "colour = blue\n"), ("b.ini", "size = 1\n")]);
    assert_eq!(answer(&scratch, "Die Farbe soll rot sein", &[]), "I changed a.ini (+1 −1).");
    assert!(asked(&model, 1).ends_with("Die Farbe soll rot sein\nThe colour should be red"));
}

#[test]
fn what_a_clause_forbids_is_neither_changed_nor_run() {
    let meaning = |text: &str, _| match text.split(' ').next() {
        Some("Leave" | "Never") => "leave",
        Some("Run") => "run",
        _ => "change",
    };
    let script = [block("pool = 9\n"), say("```sh\ntouch x\n```")];
    let (scratch, _model) = reading_as(meaning, script, &[("a.ini", "pool = 1\n"), ("pool.ini", "pool = 1\n")]);
    answer(&scratch, "Set the pool to 9. Leave pool.ini alone.", &[]);
    assert_eq!([scratch.read("a.ini"), scratch.read("pool.ini")], ["pool = 9\n", "pool = 1\n"]);
    let said = super::failure(&scratch, "Run a.ini somehow. Never use `touch x` for it.");
    assert!(said.contains("ran nothing") && !scratch.exists("x"), "{said}");
}

#[test]
fn the_instruction_files_reach_the_model_with_every_request_for_code() {
    let files = [("AGENTS.md", "Use tabs.\n"), ("sub/AGENTS.md", "No semicolons.\n"), ("sub/a.js", "let n = 1\n")];
    let (scratch, model) = guided("change", [block("let n = 2\n")], &files);
    answer(&scratch, "Raise n in a.js", &[]);
    let prompt = asked(&model, 0);
    assert!(prompt.contains("rules of the project:\nUse tabs.") && prompt.contains("No semicolons."), "{prompt}");

    let long = "Use tabs, always and everywhere.\n".repeat(200);
    let (scratch, _model) = guided("change", [block("n = 2\n")], &[("AGENTS.md", &long), ("a.ini", "n = 1\n")]);
    let warnings = result(&scratch, "Raise n in a.ini", &[])["cxagent"]["warnings"].to_string();
    assert!(warnings.contains("did not get the middle of your instructions"), "{warnings}");
}

#[test]
fn a_command_that_is_only_quoted_is_not_run() {
    for (verb, goal) in [
        ("change", "Change the line in a.ini to `touch tests`"),
        ("fix", "Fix a.ini, it should say `touch tests`"),
        ("run", "Run the checks that are about `touch tests`"),
    ] {
        let (scratch, _model) = guided(verb, [block("n = 2\n")], &[("a.ini", "n = 1\n")]);
        answer(&scratch, goal, &[]);
        assert!(!scratch.exists("tests"), "{goal}");
    }
}

#[test]
fn a_prohibition_covers_the_tests_and_a_file_with_no_ending_but_no_file_with_a_longer_name() {
    let meaning = |text: &str, _| if text.starts_with("Not") { "leave" } else { "fix" };
    let files = [("data.py", "n = 1\n"), ("a.py", ""), ("Makefile", "test:\n\ttouch ran\n")];
    let (scratch, _model) = reading_as(meaning, [block("n = 2\n")], &files);
    let said = answer(&scratch, "Fix data.py. Not a.py. Not the Makefile. Not the tests.", &[]);
    assert_eq!((said.as_str(), scratch.exists("ran")), ("I changed data.py (+1 −1).", false));
}

#[test]
fn a_path_with_folders_is_not_taken_for_a_file_above_them() {
    let files = [(".gitignore", "build/\n"), ("a.js", "1\n"), ("build/a.js", "1\n")];
    let (scratch, _model) = guided("remove", [say("file")], &files);
    answer(&scratch, "Delete build/a.js", &[]);
    assert!(scratch.exists("a.js") && !scratch.exists("build/a.js"));
}

#[test]
fn a_question_above_a_pasted_trace_is_a_question_and_one_inside_it_is_not() {
    let meaning = |_: &str, has_examples| if has_examples { "fix" } else { "explain" };
    let trace = "Traceback:\n  File \"a.py\", line 1, in <module>\nNameError: no 'm'. Did you mean: 'n'?";
    let script = [say("A typo."), block("print(n)\n"), block("print(n)\n")];
    let (scratch, _model) = reading_as(meaning, script, &[("a.py", "print(m)\n")]);
    assert!(answer(&scratch, &format!("Why does this happen?\n{trace}\nThanks"), &[]).starts_with("A typo."));
    assert_eq!(scratch.read("a.py"), "print(m)\n");
    assert_eq!(answer(&scratch, trace, &[]), "I changed a.py (+1 −1).");
}

#[test]
fn a_spared_file_is_not_changed_even_if_the_work_belongs_there() {
    let meaning = |text: &str, _| if text.starts_with("Don't") { "leave" } else { "add" };
    let files = [("util.py", "def clamp(): pass\n"), ("test_util.py", "import util\n")];
    let (scratch, _model) = reading_as(meaning, [block("import util\nutil.clamp()\n")], &files);
    let said = super::failure(&scratch, "Add a test for clamp in util.py. Don't touch test_util.py.");
    assert_eq!(said, "I did not change test_util.py: you said to leave it alone.");
    assert_eq!(scratch.read("test_util.py"), "import util\n");
}
