use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::terminal::keys::*;
use cxagent_testkit::{call, is_alive, say, wait_for, wait_until};
use serde_json::json;

use super::{TOOLBAR, start};
use crate::{BYPASS, scripted};

#[test]
fn what_was_shown_goes_with_the_next_message_and_a_password_does_not() {
    let (mut scratch, model) = scripted([say("Seen.")], json!({}));
    scratch.write("ask", r#"read -rsp "Password: " p </dev/tty; printf '\n10%%\r\033[31m%s letters\033[m key=%s.\n' ${#p} "$OPENAI_API_KEY"; exit 3"#);
    scratch.set_env("OPENAI_API_KEY", "sk-0123456789abcdef");
    let app = start(&scratch);
    app.enter("/shell bash ask").shows("Send to model: on").shows("Password:").press("hunter2\r");
    let (x, y) = app.shows("exit status 3").find("7 letters key=.").unwrap();
    assert_eq!(format!("{:?}", app.screen().cell(y, x).unwrap().fgcolor()), "Idx(1)");
    app.press(ENTER).shows("+ Note  /shell bash ask (exit status 3)");
    assert!(model.requests().is_empty());
    app.enter("look").shows("Seen.");
    let sent = model.request(0).text();
    assert!(sent.contains("[cxagent] the user ran `bash ask` in a terminal (exit status 3)"), "{sent}");
    assert!(sent.contains("7 letters") && !sent.contains("10%") && !sent.contains("hunter2"));
    assert!(!app.output().contains("hunter2"));
}

#[test]
fn a_bare_shell_gets_its_keys_and_its_size_and_sends_nothing() {
    let (scratch, model) = scripted([say("Seen.")], json!({}));
    let app = start(&scratch);
    app.enter("/shell").shows("Send to model: off").enter("echo private$((1 + 1)); cat -v").shows("private2");
    app.press(ESC).press(F1).press(TOOLBAR).press(F6).shows("^[^[OP^[[17~").press(CTRL_C).shows("^C");
    app.resize(80, 20).wait("a smaller window", |app| app.find("╯") == Some((79, 18)));
    app.enter("stty size; exit").shows("15 78").shows("exit status").press(ENTER).hides("Send to model");
    app.enter("look").shows("Seen.");
    assert!(!model.request(0).text().contains("private"));
}

#[test]
fn queries_and_clicks_reach_the_program() {
    let (scratch, _model) = scripted([], json!({}));
    let script = r#"stty -echo; printf '\033[c'; read -rd c a; printf '\033[3;5H\033[6n'; read -rd R b
        printf '\033[?1000;1006h\033[Hhere'; read -rd M c; echo " ${a:2} ${b:2} ${c:2}""#;
    scratch.write("ask", script);
    start(&scratch).enter("/shell bash ask").click("here").shows("here ?62;22 3;5 <0;1;1");
}

#[test]
fn a_flood_can_be_closed_which_asks_and_then_ends_even_a_stubborn_program() {
    let (scratch, model) = scripted([say("Seen.")], json!({}));
    let app = start(&scratch);
    app.enter("/shell trap '' HUP TERM; echo $$ >pid; yes flood$((1 + 1)); sleep 600").shows("flood2");
    let pid = scratch.read("pid").trim().parse().unwrap();
    app.press(CTRL_Q).click("[Close]").shows("still running").press(ENTER).hides("still running");
    assert!(is_alive(pid));
    app.click("[Close]").click("[End it]").shows("closed while it ran");
    wait_until("the program to end", || !is_alive(pid));
    app.enter("look").shows("Seen.");
    assert!(model.request(0).user_texts().concat().len() < 20_000);
}

#[test]
fn the_scrollback_can_be_read_and_the_switch_turned_off() {
    let (scratch, _model) = scripted([], json!({}));
    let app = start(&scratch);
    app.enter("/shell seq -f '<%g 漢>' 45").shows("exit status 0").shows("<45 漢>").hides("<1 漢>");
    app.press("\x1b[5;2~").shows("<1 漢>").press(TOOLBAR).press(ENTER).shows("Send to model: off");
    app.press(ESC).hides("Send to model").enter("/notes").shows("No notes are waiting.");
}

#[test]
fn a_question_waits_behind_the_window_and_takes_none_of_its_keys() {
    let scratch = crate::scratch();
    let gate = scratch.work.join("go");
    let model = cxagent_testkit::Model::answering(move |request| {
        wait_until("the window", || gate.exists());
        if request.results().is_empty() {
            call("run_shell", json!({"command": "sh -c 'read a </dev/tty'"}))
        } else {
            say("Over.")
        }
    });
    scratch.configure(&model, json!({}));
    let app = start(&scratch);
    app.enter("work").enter("/shell touch go; cat").shows("? 1 question waiting").enter("y typed").shows("y typed");
    assert_eq!(model.requests().len(), 1);
    app.press(F6).asks("read a").press(ENTER).shows("Over.");
    assert!(model.request(1).last_result().contains("/shell"));
    app.press(CTRL_Q).shows("still running").press(ESC).hides("still running");
}

#[test]
fn the_program_dies_with_the_app() {
    let (scratch, _model) = scripted([], json!({}));
    let app = start(&scratch);
    app.enter("/shell trap '' HUP; echo $$ >pid; echo up$((1 + 1)); sleep 600").shows("up2");
    let pid = wait_for("its id", || scratch.read("pid").trim().parse().ok());
    app.signal(9);
    wait_until("the program to end", || !is_alive(pid));
}

#[test]
fn a_jobs_terminal_is_watched_taken_over_and_handed_back() {
    let job = json!({"command": "read -rp 'Name? ' name; echo \"got-$name\"; read -r", "tty": true});
    let (scratch, model) = scripted([call("run_shell", job), say("Started."), say("Seen.")], json!({}));
    let app = Terminal::start(&scratch, &[BYPASS, "go"]);
    app.shows("Started.").enter("/watch").shows("Watching the agent").press(ENTER).shows("You are typing");
    app.enter("ada").shows("got-ada").click("Hand back").shows("Watching the agent");
    app.click("[Close]").hides("Watching the agent").enter("Go on.").shows("Seen.");
    assert!(model.request(2).text().contains("got-ada"));
}
