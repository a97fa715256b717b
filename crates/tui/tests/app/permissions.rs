//! Permission prompts, and the keys that must not answer them.

use super::*;

pub(super) fn command(text: &str) -> Value {
    let always = [["run_shell(cargo test *)"]];
    json!({"permission": {"label": "Shell", "subject": text, "effects": [{"run": text}], "reason": "no rule allows it", "always": always}})
}

fn question(id: u64) -> Value {
    json!({"question": {"id": id, "prompt": command("cargo test")}})
}

#[test]
fn a_prompt_shows_all_that_the_gate_gives() {
    let asked = json!({"permission": {
        "label": "Edit", "subject": "link.txt", "origin": {"plugin": "tidy"}, "reason": "it is outside the folder",
        "effects": [{"write": "/project/link.txt"}, {"reach": "example.com"}], "paths": ["/elsewhere/real.txt"],
        "preview": {"diff": {"path": "link.txt", "hunks": "@@ -1 +1 @@\n-old\n+new\n"}},
        "always": [["write_file(/elsewhere/real.txt)"], ["write_file(/elsewhere/**)", "web_fetch(example.com)"]],
    }});
    let mut window = Window::new(80, 24);
    window.event(json!({"question": {"id": 1, "worker": "general: tidy up", "prompt": asked}})).wait(1000);
    insta::assert_snapshot!(window.text());
    assert_eq!(window.press("4").answer(), Answer::Always(1));
}

#[test]
fn a_reason_that_only_repeats_the_effect_is_left_out() {
    let asked = json!({"permission": {"effects": [{"use": {"description": "run 'open'"}}], "reason": "run 'open'"}});
    Window::new(80, 24).ask(asked).shows("Would run 'open'").hides("Why it asks");
}

#[test]
fn a_question_about_an_mcp_tool_says_each_thing_once() {
    let (origin, use_of_it) = (json!({"mcp": "db"}), "run 'query' on the MCP server 'db'");
    let mut window = Window::new(80, 24);
    window.ask(json!({"permission": {
        "label": "db · query", "origin": origin, "subject": "select 1", "reason": use_of_it,
        "effects": [{"use": {"origin": origin, "description": use_of_it}}], "preview": {"text": "{\"sql\": \"select 1\"}"},
    }}));
    window.shows("Allow query, from the db MCP server?").shows("sql: select 1");
    assert_eq!(["query", "db", "select 1"].map(|word| window.text().matches(word).count()), [1, 1, 1]);
}

#[test]
fn every_answer_can_be_given() {
    let deny = |message: &str| Answer::Deny(message.into());
    let cases: [(&[&str], Answer); 9] = [
        (&[ENTER], Answer::Once),
        (&["y"], Answer::Once),
        (&["1"], Answer::Once),
        (&["2"], deny("")),
        (&[DOWN, ENTER], deny("")),
        (&["3"], Answer::Always(0)),
        (&["n"], deny("")),
        (&[ESC], deny("")),
        (&["4", "try 1 test", ENTER], deny("try 1 test")),
    ];
    for (keys, answer) in cases {
        assert_eq!(Window::new(80, 24).ask(command("cargo test")).keys(keys).answer(), answer);
    }
    assert_eq!(Window::new(80, 24).ask(command("cargo test")).click("Always").answer(), Answer::Always(0));
}

#[test]
fn keys_that_were_being_typed_never_answer_and_stay_in_the_draft() {
    let mut window = Window::new(80, 24);
    window.press("also tr").event(question(1));
    for key in ["y", " ", "1", "2", ENTER, ESC] {
        window.wait(250).press(key);
    }
    assert_eq!(window.shows("Pause, then Tab to answer").sent(), []);
    // Even after a pause, the rest of the sentence is no answer.
    assert_eq!(window.wait(1500).keys(&["n", "o", "w", ENTER]).sent(), []);
    assert_eq!(window.wait(5000).press("1").wait(5000).press(ENTER).sent(), []);
    assert_eq!(window.wait(1000).keys(&["\t", ENTER]).answer(), Answer::Once);
    window.shows("› also try 12now1");
}

#[test]
fn a_key_read_before_the_prompt_was_drawn_does_not_answer_it() {
    let mut window = Window::new(80, 24);
    window.app.event(serde_json::from_value(question(1)).unwrap());
    window.app.advance(5000);
    assert_eq!(window.press(ENTER).sent(), []);
}

#[test]
fn a_held_enter_answers_one_prompt_only() {
    let mut window = Window::new(80, 24);
    window.event(question(1)).event(question(2)).wait(1000).shows("1 question waiting");
    (0..50).for_each(|_| _ = window.press(ENTER).wait(30));
    assert_eq!(window.sent(), [Command::Answer { id: 1, answer: Answer::Once }]);
    window.event(json!({"question_closed": 2})).hides("Allow");
}

#[test]
fn yes_says_once_only_beside_an_always() {
    let mut window = Window::new(80, 24);
    window.ask(json!({"permission": {"label": "Schedule", "subject": "daily"}})).shows("1. Yes").hides("once");
}

#[test]
fn all_of_a_long_command_can_be_read_in_the_smallest_window() {
    let mut window = Window::new(40, 10);
    window.ask(command(&numbered_lines("echo", 60))).shows("1–4 of 61").shows("PgDn read on");
    let seen: String = (0..30).map(|_| window.text() + &window.press(PAGE_DOWN).shows("Yes, once").text()).collect();
    assert!((1..=60).all(|number| seen.contains(&format!("echo {number}."))));
}

#[test]
fn a_prompt_waits_behind_what_the_user_has_open() {
    let mut window = Window::new(80, 24);
    window.press("\x1bOP").event(question(1)).wait(1000).shows("Help").shows("1 question waiting");
    assert_eq!(window.keys(&[ENTER, ENTER]).shows("Allow Shell?").sent(), []);
}

#[test]
fn a_carriage_return_hides_nothing_that_is_to_be_approved() {
    let text = "all the keys\rhello";
    Window::new(80, 24).ask(json!({"permission": {"preview": {"text": text}}})).shows("all the keys␍hello");
    Window::new(80, 24).ask(json!({"form": {"intro": [{"text": text}]}})).shows("all the keys␍hello");
}
