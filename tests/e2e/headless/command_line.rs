//! Goals, piped input, and the flags that choose a model.

use cxagent_testkit::{Model, call, say};
use serde_json::json;

use crate::{scratch, scripted};

#[test]
fn piped_input_goes_under_the_goal_or_is_the_goal() {
    let (scratch, model) = scripted([say("a"), say("b")], json!({}));
    let utf16: Vec<u8> = "\u{feff}größe?\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    scratch.pipe("  line 1\nline 2\n", &["-p", "explain"]).exits(0);
    scratch.pipe(utf16, &["-p"]).exits(0);

    assert_eq!(model.request(0).user_texts(), ["explain\n\n  line 1\nline 2"]);
    assert_eq!(model.request(1).user_texts(), ["größe?"]);
}

#[test]
fn misuse_exits_2_and_says_what_to_do() {
    let (scratch, model) = scripted([], json!({}));
    scratch.run(&["-p"]).exits(2).says("There is no goal");
    scratch.pipe(vec![b'x'; (16 << 20) + 1], &["-p", "go"]).exits(2).says("over 16 MiB");
    scratch.pipe(b"\x7fELF\0\0\0\x01\x02\0\0", &["-p", "go"]).exits(2).says("not text");
    scratch.run(&["-p", "go", "-r"]).exits(2).says("needs a session's id");
    scratch.run(&["-p", "go", "-c"]).exits(2).says("There is no session in");
    scratch.run(&["-p", "go", "--permission-mode", "yolo"]).exits(2).says("accept-edits");
    scratch.run(&["-p", "go", "--model", "zzz"]).exits(2).says("There are: m.");
    scratch.run(&["-p", "go", "--allowedTools", "Bash(ls"]).exits(2).says("--allowedTools");
    assert_eq!(model.requests().len(), 0);
}

#[test]
fn a_goal_may_look_like_a_subcommand_or_a_path() {
    let (scratch, model) = scripted([say("a"), say("b")], json!({}));
    scratch.run(&["-p", "stats"]).exits(0);
    scratch.run(&["-p", "/tmp is full"]).exits(0);

    assert_eq!([0, 1].map(|index| model.request(index).user_texts()), [["stats"], ["/tmp is full"]]);
    assert!(scratch.run(&["-c", "-p", "/context"]).exits(0).stdout.contains("of 200,000 tokens"));
}

#[test]
fn a_lone_word_that_nearly_names_a_command_is_refused_and_any_other_line_is_a_goal() {
    let (scratch, model) = scripted([say("a"), say("b")], json!({}));
    scratch.run(&["-p", "/modle"]).exits(2).says("Did you mean /model?");
    assert!(scratch.run(&["-p", "/help"]).exits(0).stdout.contains("/compact [what to keep]"));
    scratch.run(&["-p", "/modle is misspelt"]).exits(0);
    scratch.run(&["-p", "/zebra"]).exits(0);

    assert_eq!([0, 1].map(|index| model.request(index).user_texts()), [["/modle is misspelt"], ["/zebra"]]);
}

#[test]
fn several_rules_may_follow_one_flag_and_a_goal_may_begin_with_a_dash() {
    let script = [call("run_shell", json!({"command": "touch made"})), say("a"), say("b")];
    let (scratch, model) = scripted(script, json!({}));
    scratch.run(&["-p", "--allowedTools", "Read", "mcp__db", "Bash(touch *)", "edit"]).exits(0);
    scratch.run(&["-p", "- fix this\n- and that", "--trust"]).exits(0);

    assert!(scratch.exists("made"));
    assert_eq!([0, 2].map(|index| model.request(index).user_texts()), [["edit"], ["- fix this\n- and that"]]);
}

#[test]
fn a_model_is_named_by_a_prefix_and_a_resumed_session_keeps_it() {
    let (big, small) = (Model::new([say("big"), say("big")]), Model::new([say("small"), say("small")]));
    let scratch = scratch();
    scratch.configure(
        &big,
        json!({"providers": {"big": big.provider(), "small": small.provider()}, "defaultProvider": "big"}),
    );
    let answer = |flags: &[&str]| scratch.run(&[flags, &["-p", "go"]].concat()).exits(0).stdout;

    assert_eq!([answer(&["--model", "SM"]), answer(&["-c"]), answer(&[])], ["small\n", "small\n", "big\n"]);
    answer(&["--model", "big:other:7b"]);
    assert_eq!(big.request(1).body["model"], "other:7b");
    assert_eq!(
        scratch.run(&["--list-models"]).exits(0).stdout,
        "big\tscripted\topenai-compatible\tdefault\nsmall\tscripted\topenai-compatible\n"
    );
}

#[test]
fn with_no_config_a_local_server_is_used_and_named() {
    let (mut scratch, model) = (scratch(), Model::new([say("found")]));
    scratch.run(&["-p", "go"]).exits(2).says("llama.cpp").says("ANTHROPIC_API_KEY").says("--mock");

    scratch.set_env("CXAGENT_DISCOVER", &model.url());
    assert_eq!(scratch.run(&["-p", "go"]).exits(0).says("uses scripted through").stdout, "found\n");
}

#[test]
fn the_mock_needs_nothing_and_says_what_it_is() {
    assert!(scratch().run(&["--mock", "--trust", "-p", "hello"]).exits(0).stdout.to_lowercase().contains("mock"));
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(scratch().run(&["completions", shell]).exits(0).stdout.contains("permission-mode"));
    }
}
