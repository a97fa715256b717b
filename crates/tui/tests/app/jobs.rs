//! Watching a job's terminal, and taking it over.

use agent_core::{TerminalAction, TerminalRequest};

use super::*;

fn screen(contents: &str, ended: Option<&str>) -> Value {
    let size = json!({"columns": 78, "rows": 19});
    json!({"terminal": {"job": "job-3", "command": "gdb a.out", "size": size, "contents": contents, "ended": ended}})
}

fn request(job: &str, action: TerminalAction) -> Command {
    Command::Terminal(TerminalRequest::new(job, action))
}

#[test]
fn keys_reach_a_job_only_while_it_is_taken_over() {
    let mut window = Window::new(80, 24);
    assert_eq!(window.enter("/watch").sent(), [request("", TerminalAction::Watch)]);
    window.event(screen("\x1b]52;c;eA==\x07(gdb) ", None)).shows("job-3 · gdb a.out").shows("(gdb)").shows("Watching");
    assert!(window.press("x").sent().is_empty() && !window.output.contains("]52;"));

    let typed = [TerminalAction::TakeOver, TerminalAction::Type("n".into()), TerminalAction::Type("\x03".into())];
    assert_eq!(window.keys(&[ENTER, "n", "\x03"]).shows("You are typing").sent(), typed.map(|it| request("job-3", it)));
    assert_eq!(window.click("Hand back").press("x").sent(), [request("job-3", TerminalAction::HandBack)]);

    window.event(screen("bye", Some("exit 0"))).shows("■ exit 0").hides("Take over");
    assert_eq!(window.press(ENTER).hides("job-3").sent(), [request("job-3", TerminalAction::Unwatch)]);
}

#[test]
fn a_screen_taller_than_the_window_shows_its_cursor_and_is_resized_on_taking_over() {
    let mut window = Window::new(60, 12);
    window.enter("/watch job-3").event(screen("first\x1b[19;1Hlast", None)).shows("last").hides("first").sent();
    assert_eq!(
        window.press(ENTER).sent()[1],
        request("job-3", TerminalAction::Resize(agent_core::TerminalSize::new(58, 7)))
    );
}

#[test]
fn a_users_own_watch_command_keeps_its_name() {
    let mut window = Window::new(80, 24);
    window.event(json!({"commands": [{"name": "watch"}]}));
    assert_eq!(window.enter("/watch src").sent(), [slash("watch src")]);
}
