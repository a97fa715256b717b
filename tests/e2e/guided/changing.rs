use cxagent_testkit::http::Response;
use cxagent_testkit::{Reply, say};
use serde_json::json;

use super::{answer, asked, block, failure, guided, reading_as, result};
use crate::BYPASS;

const CODE: &str = "def one():\n    return 0\n\n\ndef two():\n    return 2\n";

#[test]
fn a_file_is_found_by_the_words_edited_in_its_own_encoding_and_can_be_undone() {
    let (scratch, model) = guided("change", [block("# café\npool_size = 9\n")], &[("use.py", "print(pool_size)\n")]);
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let on_disk = || std::fs::read(scratch.work.join("conf/db.txt")).unwrap();
    scratch.write("conf/db.txt", utf16("\u{feff}# café\r\npool_size = 4\r\n"));

    let result = result(&scratch, "Set the pool size to 9", &[]);
    assert_eq!(result["result"], "I changed conf/db.txt (+1 −1).");
    assert_eq!(on_disk(), utf16("\u{feff}# café\r\npool_size = 9\r\n"));
    assert!(asked(&model, 0).starts_with("conf/db.txt:\n```\n# café\npool_size = 4\n```\n\nSet the pool size to 9"));
    let requests = model.requests();
    assert_eq!(requests.len(), 3, "each question is asked once");
    assert!(requests.iter().all(|request| request.tools().is_empty()));
    let sent: usize = requests.iter().map(|request| request.http.body.len() / 4).sum();
    assert_eq!(result["usage"]["input_tokens"], sent, "steps without a request cost nothing");

    scratch.run(&["undo"]).exits(0);
    assert_eq!(on_disk(), utf16("\u{feff}# café\r\npool_size = 4\r\n"));
}

#[test]
fn of_a_file_too_long_to_read_only_the_block_in_question_is_sent() {
    let functions: String = (0..3000).map(|n| format!("def f{n}():\n    return {n}\n\n")).collect();
    let text = format!("{functions}def needle():\n    return 1");
    let (scratch, model) = guided("change", [block("def needle():\n    return 2\n")], &[("big.py", &text)]);
    answer(&scratch, "Make needle in big.py return 2", &[]);
    assert!(asked(&model, 0).starts_with("big.py:\n```\ndef needle():\n    return 1\n```"));
    assert!(scratch.read("big.py") == format!("{functions}def needle():\n    return 2"));
}

#[test]
fn a_refused_write_or_a_plan_changes_nothing_and_says_so() {
    let (scratch, _model) = guided("change", [block("n = 2\n"), block("n = 2\n")], &[("a.ini", "n = 1\n")]);
    let refused = scratch.run(&["--trust", "-p", "Raise n in a.ini"]).exits(0).stdout;
    assert!(refused.starts_with("I did not change a.ini. Permission denied: "), "{refused}");
    let plan = scratch.run(&["--trust", "--permission-mode", "plan", "-p", "Raise n in a.ini"]).exits(0).stdout;
    assert!(plan.contains("-n = 1\n+n = 2\n") && plan.ends_with("1. Edit a.ini\n"), "{plan}");
    assert_eq!(scratch.read("a.ini"), "n = 1\n");
}

#[test]
fn a_cut_rewrite_is_never_saved_and_dropped_code_is_put_back() {
    let cut =
        json!({"choices": [{"message": {"content": "```\ndef one():\n    return 1"}, "finish_reason": "length"}]});
    let cut = Reply::from(Response::json(200, &cut));
    let script = [cut, say("Done!"), say("Done!"), block(CODE), block("def one():\n    return 1\n")];
    let (scratch, _model) = guided("change", script, &[("a.py", CODE)]);
    assert_eq!(failure(&scratch, "Mend one in a.py"), "I did not change a.py: the model's rewrite was cut short.");
    assert_eq!(scratch.read("a.py"), CODE);
    answer(&scratch, "try again", &["-c"]);
    assert_eq!(scratch.read("a.py"), CODE.replace('0', "1"));
}

#[test]
fn a_new_number_is_pointed_out_only_for_a_line_that_has_one() {
    let script = [block("wait = 90\nname = a\n"), block("wait = 90\nname = b\n")];
    let (scratch, model) = guided("change", script, &[("a.ini", "wait = 5\nname = a\n")]);
    answer(&scratch, "a wait of 90 would be better", &[]);
    assert!(asked(&model, 0).ends_with("\nIf a value changes, use 90."));
    answer(&scratch, "the name in line 2 should be b", &[]);
    assert!(asked(&model, 1).ends_with("should be b"));
}

#[test]
fn a_deletion_that_the_model_only_points_to_is_made_and_a_file_goes_only_if_it_is_meant() {
    let script = [say("function"), block(CODE), say("def two():"), say("file")];
    let (scratch, _model) = guided("remove", script, &[("a.py", CODE), ("old.log", "x\n")]);
    answer(&scratch, "Remove two from a.py", &[]);
    assert_eq!(scratch.read("a.py").trim_end(), "def one():\n    return 0");
    assert!(answer(&scratch, "Please delete old.log", &[]).starts_with("`rm old.log` ran"));
    assert!(!scratch.exists("old.log"));
}

#[test]
fn the_named_files_change_together_but_not_one_that_is_only_a_source() {
    let script = [say("edit"), say("edit"), say("read"), block("v = 2\n"), block("ver: 2\n"), block("v = 3\n")];
    let files = [("a.ini", "v = 1\n"), ("sub/b.yml", "ver: 1\n"), ("c.txt", "2\n")];
    let (scratch, model) = guided("change", script, &files);
    let said = answer(&scratch, "Bump a.ini and b.yml as in c.txt", &[]);
    assert_eq!(said, "I changed a.ini (+1 −1).\nI changed sub/b.yml (+1 −1).");
    assert!(asked(&model, 4).starts_with("a.ini, for reference:\n```\nv = 2\n```"));
    answer(&scratch, "Make it 3", &["-c"]);
    assert!(asked(&model, 5).ends_with("was: Bump a.ini and b.yml as in c.txt\nNow:\nMake it 3"));
    assert_eq!([scratch.read("a.ini"), scratch.read("sub/b.yml")], ["v = 3\n", "ver: 2\n"]);
}

#[test]
fn a_new_file_is_written_and_run_but_an_ignored_one_is_not_taken_for_new() {
    let meaning = |text: &str, _| if text.starts_with("then run") { "run" } else { "create" };
    let script = [say("hi.sh"), block("echo hi\n"), say("`sh hi.sh`"), block("b\n")];
    let (scratch, _model) = reading_as(meaning, script, &[(".gitignore", "own.txt\n"), ("own.txt", "a\n")]);
    let said = answer(&scratch, "Write hi.sh to greet, then run it", &[]);
    assert_eq!(said, "I created hi.sh (+1 −0).\n\n`sh hi.sh` ran:\n```\nhi\n```");
    answer(&scratch, "Create own.txt", &[]);
    assert_eq!(scratch.read("own.txt"), "a\nb\n");
    let (scratch, _model) = guided("fix", [], &[("a.py", "")]);
    assert_eq!(failure(&scratch, "Fix gone.py"), "There is no file gone.py, so I changed nothing.");
}

#[test]
fn work_that_a_limit_cut_short_goes_on() {
    let (scratch, _model) = guided("add", [block("a\nb\n")], &[("my list.txt", "a\n")]);
    scratch.run(&[BYPASS, "--max-turns", "1", "-p", "Add b to my list.txt"]).exits(3);
    assert_eq!(answer(&scratch, "continue", &["-c"]), "I changed my list.txt (+1 −0).");
}

#[test]
fn a_rename_reaches_every_use_and_no_longer_name_even_if_the_model_mixes_the_names_up() {
    let files = [("a.c", "int sz(void);\r\nint sz_max;\r\n"), ("b/c.c", "int n = sz() + sz();")];
    let (scratch, _model) = guided("rename", ["sz", "n", "sz", "size", "size", "sz", "sz", "size"].map(say), &files);
    assert!(answer(&scratch, "Rename sz to n", &[]).contains("b/c.c has the name n already"));
    assert!(answer(&scratch, "Rename sz to size in a.c", &[]).ends_with("sz is still used in b/c.c."));
    scratch.write("a.c", files[0].1);
    answer(&scratch, "sz should be size", &[]);
    let renamed = ["int size(void);\r\nint sz_max;\r\n", "int n = size() + size();"];
    assert_eq!([scratch.read("a.c"), scratch.read("b/c.c")], renamed);
    assert!(answer(&scratch, "Rename sz to size", &[]).contains("I find no sz"));
    assert_eq!(scratch.read("a.c"), renamed[0]);
}

#[test]
fn a_rename_moves_a_file_and_takes_no_folder_for_a_name() {
    let (scratch, _model) = guided("rename", ["src", "lib"].map(say), &[("a.py", ""), ("src/b.html", "<img src=a>\n")]);
    assert!(failure(&scratch, "Rename src to lib").starts_with("src is a folder, so I changed nothing."));
    answer(&scratch, "Rename a.py to b.py", &[]);
    assert!(scratch.exists("b.py") && scratch.read("src/b.html") == "<img src=a>\n");
}

#[test]
fn a_value_that_the_request_replaces_is_replaced_in_the_other_files_too() {
    let files = [("a.ini", "host = db.old.org\n"), ("b.ini", "host = db.old.org\n")];
    let (scratch, _model) = guided("change", [block("host = db.new.org\n")], &files);
    answer(&scratch, "the host is db.new.org now, not db.old.org", &[]);
    assert_eq!([scratch.read("a.ini"), scratch.read("b.ini")], ["host = db.new.org\n"; 2]);
}

#[test]
fn a_new_value_that_holds_the_old_one_is_not_replaced_again() {
    let files = [("a.ini", "version = 1.4.0\n"), ("b.txt", "1.4.0, soon 1.4.0-beta\n")];
    let (scratch, _model) = guided("change", [block("version = 1.4.0-beta\n")], &files);
    let said = answer(&scratch, "the version should be 1.4.0-beta, not 1.4.0", &[]);
    assert_eq!(said, "I changed a.ini (+1 −1).\n\nI changed b.txt (+1 −1).");
    assert_eq!(scratch.read("a.ini"), "version = 1.4.0-beta\n");
    assert_eq!(scratch.read("b.txt"), "1.4.0-beta, soon 1.4.0-beta\n");
}

#[test]
fn a_rename_in_two_files_moves_neither() {
    let files = [("a.py", "do_it(sz)\n"), (".gitignore", "own.py\n"), ("own.py", "")];
    let (scratch, _model) = guided("rename", ["do_it", "sz", "size"].map(say), &files);
    answer(&scratch, "Rename do_it to send_it in a.py and typo.py", &[]);
    assert!(
        answer(&scratch, "Rename sz to size in a.py and typo.py", &[]).contains("not clear that you want a.py moved")
    );
    assert_eq!(scratch.read("a.py"), "send_it(sz)\n");
    answer(&scratch, "Rename sz to size in a.py and own.py", &[]);
    assert_eq!(scratch.read("a.py"), "send_it(size)\n");
}

#[test]
fn a_rename_asks_before_it_changes_other_files_than_the_named_one() {
    let (scratch, _model) = guided("rename", ["sz", "size"].map(say), &[("a.c", "int sz;\n"), ("b.c", "int n;\n")]);
    assert!(answer(&scratch, "Rename sz to size in b.c", &[]).contains("I find no sz in b.c"));
    assert_eq!(scratch.read("a.c"), "int sz;\n");
}
