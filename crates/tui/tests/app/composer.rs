//! Typing, pasting, completing and sending.

use agent_core::{CompletionKind, Mode};

use super::*;

#[test]
fn every_newline_key_adds_a_line_and_a_released_key_types_nothing() {
    let mut window = Window::new(80, 24);
    window.keys(&["a", "\x1b[13;2u", "b", "\x1b\r", "c", "\n", "\x1b[100;1:1u", "\x1b[100;1:3u", "\x1b[13;1:3u"]);
    assert_eq!(window.sent(), []);
    assert_eq!(window.press(ENTER).sent(), [Command::send("a\nb\nc\nd")]);
}

#[test]
fn keys_can_be_rebound() {
    let keys = [("send", "ctrl+s"), ("newline", "enter")].map(|(action, key)| (action.into(), vec![key.into()]));
    let mut window = Window::with(80, 24, TRUE_COLOUR, |options| options.keys = keys.into());
    assert_eq!(window.keys(&["a", ENTER, "b", "\x13"]).sent(), [Command::send("a\nb")]);
}

#[test]
fn a_paste_is_one_draft_with_or_without_markers() {
    for paste in ["\x1b[200~one\r\n\ttwo\rthree\r\x1b[201~", "one\r\n\ttwo\rthree\r", "one\n\ttwo\nthree\n"] {
        let mut window = Window::new(80, 24);
        assert_eq!(window.press(paste).sent(), []);
        assert_eq!(window.enter("four").sent(), [Command::send("one\n\ttwo\nthree\nfour")]);
    }
}

#[test]
fn a_large_paste_is_folded_and_stays_whole() {
    let (mut window, lines) = (Window::new(80, 24), numbered_lines("line", 200));
    window.press(&format!("see \x1b[200~{lines}\x1b[201~")).shows("› see [Pasted 200 lines]");
    window.press("\x7f").hides("Pasted").press("\x1f").shows("[Pasted 200 lines]");
    assert!(window.wait(200).on_disk().contains("line 137."));
    window.press("\t").shows("line 200.").press("\x1f").shows("[Pasted 200 lines]");
    assert_eq!(window.enter("ok").sent(), [Command::send(format!("see {lines}ok"))]);
}

#[test]
fn editing_goes_by_grapheme_and_the_cursor_is_at_the_caret() {
    let mut window = Window::new(40, 10);
    window.press("漢字e\u{301}👩‍👩‍👧x").keys(&["\x1b[D", "\x7f", "\x1b[D"]);
    assert_eq!(window.terminal.screen().cursor_position(), (8, 7));
    assert!(!window.terminal.screen().hide_cursor());
    assert_eq!(window.enter("!").sent(), [Command::send("漢字!e\u{301}x")]);
    window.press(&"漢".repeat(20));
    assert_eq!(window.terminal.screen().cursor_position(), (8, 9));
}

#[test]
fn the_emacs_keys_edit_and_undo() {
    let mut window = Window::new(80, 24);
    window.press("one two three").press("\x17").shows("› one two").hides("three");
    window
        .press("\x01\x19 ")
        .shows("› three one two")
        .press("\x1bf\x0b")
        .hides("two")
        .press("\x14")
        .shows("› three oen");
    window.press("\x1f\x1f").shows("› three one two").press("\x1b_").hides("two").press("\x15").shows("Ask anything");
}

#[test]
fn the_history_is_walked_and_searched_without_losing_the_draft() {
    let mut window = Window::new(80, 24);
    window.enter("first thing").enter("second thing").sent();
    window.press("unsent").press(UP).shows("› second thing").press(UP).shows("› first thing");
    assert!(window.wait(200).on_disk().contains("unsent"));
    assert_eq!(window.press(ENTER).shows("› unsent").sent(), [Command::send("first thing")]);
    window.press("\x12sec").shows("1/2").press(ENTER).shows("› second thing");
    window.press("\x12").shows("unsent");
}

#[test]
fn what_a_line_starts_with_decides_where_it_goes() {
    let lines = [
        ("/model big", slash("model big")),
        ("/modle", slash("modle")),
        ("!ls -l", slash("run ls -l")),
        ("![ -e x ]", slash("run [ -e x ]")),
        ("![shot](a.png) is off", Command::send("![shot](a.png) is off")),
        ("/usr/bin/x is broken", Command::send("/usr/bin/x is broken")),
        ("/etc is full", Command::send("/etc is full")),
        ("// a comment", Command::send("// a comment")),
        (" /model is a command", Command::send(" /model is a command")),
    ];
    for (line, command) in lines {
        assert_eq!(Window::new(80, 24).enter(line).sent(), [command]);
    }
    assert_eq!(
        Window::new(80, 24).keys(&["\x1bOQ", "\x1b[18~", "\x1b[19~", "\x1b[19~"]).sent(),
        ["plugins", "tasks", "settings"].map(slash)
    );
}

#[test]
fn a_failed_command_comes_back() {
    let mut window = Window::new(80, 24);
    window.enter("/modle big").enter("/undo");
    window.event(json!({"slash_done": {"line": "modle big", "error": "There is no command /modle."}}));
    window.shows("✗ There is no command /modle.").shows("› /modle big");
    window.press("\x15").enter("/theme neon").shows("There is no theme 'neon'").shows("› /theme neon");
}

#[test]
fn commands_complete_and_only_a_prefix_runs_one() {
    let mut window = Window::new(60, 14);
    insta::assert_snapshot!(window.press("/m").text());
    assert_eq!(window.keys(&[DOWN, DOWN, ENTER]).sent(), [slash("model")]);
    assert_eq!(window.enter("/").sent(), []);
    assert_eq!(window.enter("ru").shows("› /run").sent(), []);
    assert_eq!(window.press("\x15").enter("/ndo").sent(), [slash("ndo")]);
}

#[test]
fn a_mention_completes_after_a_command_and_a_late_answer_is_dropped() {
    let mut window = Window::new(80, 24);
    window.press("/run cat @sp");
    let Some(Command::Complete { id, kind: CompletionKind::Mention, text }) = window.app.commands.pop() else {
        panic!()
    };
    assert_eq!(text, "sp");
    window.event(json!({"completions": {"id": id - 1, "items": [{"text": "old.rs"}]}})).hides("old.rs");
    window.event(json!({"completions": {"id": id, "items": [{"text": "src/parse.rs"}]}})).shows("❯ @src/parse.rs");
    assert_eq!(window.press(ENTER).sent(), []);
    assert_eq!(window.press(ENTER).sent(), [slash("run cat @src/parse.rs")]);
}

#[test]
fn queued_text_shows_and_comes_back_before_the_draft() {
    let mut window = Window::new(80, 24);
    window
        .event(json!({"turn_started": NOW}))
        .event(json!({"queue": ["also the docs"]}))
        .shows("Queued  also the docs");
    assert_eq!(window.press("and").press(ESC).shows("Stopping").sent(), [Command::Stop]);
    window.event(json!({"queue": []})).event(json!({"returned": "also the docs"}));
    assert_eq!(window.enter(" more").sent(), [Command::send("also the docs\n\nand more")]);
}

#[test]
fn pending_notes_are_dropped_by_key_by_mouse_and_from_their_list() {
    let mut window = Window::new(80, 24);
    window
        .event(json!({"notes": [{"id": 4, "title": "ls", "text": "a.txt"}, {"id": 5, "title": "pwd"}]}))
        .shows("Note  ls");
    assert_eq!(window.press("\x1bn").click("✕ drop").sent(), [5, 4].map(Command::DropNote));
    assert_eq!(window.enter("/notes").shows("a.txt").keys(&[ENTER, ENTER]).sent(), [Command::DropNote(4)]);
}

#[test]
fn ctrl_c_clears_then_stops_and_quits_only_when_repeated() {
    let mut window = Window::new(80, 24);
    window.event(json!({"turn_started": NOW})).press("oops\x03").hides("oops");
    assert_eq!(window.press("\x03").sent(), [Command::Stop]);
    window.press("\x03").shows("Ctrl+C again to quit").wait(3000).press("\x03");
    assert_eq!(window.app.requests, [""; 0]);
    assert_eq!(window.press("\x03").app.requests, ["Quit"]);
}

#[test]
fn the_mode_cycles_and_a_running_command_goes_to_the_background() {
    let mut window = Window::new(80, 24);
    assert_eq!(window.press("\x1b[Z\x1b[Z\x02").sent(), [Mode::Plan, Mode::AlwaysAsk].map(Command::SetMode));
    assert_eq!(window.start_call("a", "Shell", "make").press("\x02").sent(), [Command::Background]);
}

#[test]
fn the_first_command_is_sent_once() {
    let mut window = Window::with(80, 24, TRUE_COLOUR, |options| options.first_command = Some(slash("sessions")));
    assert_eq!(
        window.event(json!({"opened": {"folder": "/project"}})).event(json!("caught_up")).sent(),
        [slash("sessions")]
    );
}

#[test]
fn an_open_list_of_commands_follows_the_session_and_a_closed_one_stays_closed() {
    let mut window = Window::new(80, 24);
    let commands = |name: &str| json!({"commands": [{"name": name, "summary": format!("About {name}")}]});
    window.press("/de").event(commands("deploy")).shows("About deploy");
    window.press(ESC).event(commands("debug")).hides("About debug");
}
