//! Sizes, colours, hostile text and idleness.

use insta::assert_snapshot;

use super::conversation::{MARKDOWN, a_whole_turn};
use super::*;

#[test]
fn the_first_screen_and_the_help() {
    let mut window = Window::new(100, 20);
    assert_snapshot!("welcome", window.text().replace(env!("CARGO_PKG_VERSION"), "0.0.0"));
    window.enter("/help").shows("Basics").press("model").shows("About model").hides("Basics").press(ESC);
    window.hides("Help").enter("/help").press("shift+tab").shows("Shift+Tab");
}

#[test]
fn the_smallest_window_has_the_conversation_and_the_panel_on_request() {
    let mut window = Window::new(40, 10);
    a_whole_turn(&mut window);
    assert_snapshot!("smallest", window.text());
    window.press("\x1bOR").shows("Session QQEQXA").enter("/panel").hides("Session");
    window.resize(120, 30).hides("Session");
}

#[test]
fn colours_fit_the_terminal() {
    let output = |environment: &[(&str, &str)]| {
        let mut window = Window::with(110, 40, environment, |_| {});
        a_whole_turn(&mut window);
        window.press(CTRL_O).shows("✗ Shell cargo tset").shows("41 - for").output.clone()
    };
    let uses = |output: String| {
        ["8;2;", "8;5;", ";31m"]
            .map(|code| output.contains(&format!("3{code}")) || output.contains(&format!("0{code}")))
    };
    assert_eq!(uses(output(TRUE_COLOUR)), [true, false, false]);
    assert_eq!(uses(output(&[("TERM", "tmux-256color")])), [false, true, false]);
    assert_eq!(uses(output(&[("TERM", "xterm")])), [false, false, true]);
    assert_eq!(uses(output(&[("NO_COLOR", "1"), ("COLORTERM", "truecolor")])), [false, false, false]);
}

#[test]
fn the_theme_follows_the_background_unless_one_is_chosen() {
    let accent = |theme: Option<&str>, reply: &str| {
        Window::with(80, 24, TRUE_COLOUR, |options| options.theme = theme.map(String::from))
            .press(reply)
            .cell("New session")
            .fgcolor()
    };
    let white = "\x1b]11;rgb:ffff/ffff/ffff\x07";
    assert_eq!(accent(None, white), accent(Some("Light"), ""));
    assert_eq!(accent(Some("dark"), white), accent(None, ""));
    assert_ne!(accent(None, white), accent(None, ""));
}

#[test]
fn control_sequences_are_harmless_wherever_they_come_from() {
    let evil = "x\x1b]52;c;AAAA\x07\x1b[9J\u{9b}\u{202e}y";
    let mut window = Window::new(120, 60);
    window
        .event(json!({"input": {"text": evil, "attachments": [{"name": evil}]}}))
        .said(&format!("{evil} &#27;[9J\n```\n{evil}\n```"));
    window.call("a", evil, evil, json!({"text": evil, "summary": evil})).press(CTRL_O).shows("x␛]52;c;AAAA␇␛[9J");
    window.event(json!({"notice": {"level": "error", "text": evil}})).event(json!({"checklist": [{"text": evil}]}));
    window.event(json!({"status": {"model": {"model": evil}, "badges": [evil]}})).event(json!({"queue": [evil]}));
    window.press(&format!("\x1b[200~{evil}\x1b[201~")).ask(permissions::command(evil)).press(ESC);
    window.ask(json!({"picker": {"title": evil, "items": [{"label": evil}]}}));
    assert!(
        ["\x1b]", "\x07", "\x1b[9J", "\u{9b}", "\u{202e}"].iter().all(|sequence| !window.output.contains(sequence))
    );
}

#[test]
fn an_idle_app_has_no_timer_and_draws_nothing() {
    let mut window = Window::new(120, 30);
    assert!(window.event(json!({"turn_started": NOW})).app.has_timer());
    assert!(!window.ask(permissions::command("ls")).app.has_timer());
    window.press(ENTER).event(json!({"turn_ended": {}})).press("a draft").wait(1000);
    assert!(!window.app.has_timer());
    assert_eq!(window.app.frame(120, 30), "");
}

#[test]
fn no_keys_at_any_size_cause_a_panic_or_leave_stale_cells() {
    let keys = [
        ENTER,
        ESC,
        UP,
        DOWN,
        ALT_UP,
        ALT_LEFT,
        PAGE_UP,
        PAGE_DOWN,
        CTRL_O,
        "\t",
        " ",
        "漢",
        "a",
        "d",
        "x",
        "u",
        "2",
        "/",
        "@",
        "\n",
        "\x7f",
        "\x13",
        "\x12",
        "\x14",
        "\x1f",
        "\x0b",
        "\x1bOP",
        "\x1bOR",
        "\x1b[1;3B",
        "\x1b[1;5H",
    ];
    let prompts =
        [permissions::command("ls"), forms::four_questions(), forms::plan(), pickers::sessions(), json!({"form": {}})];
    for seed in 0..6 {
        let (mut window, mut random) = (Window::new(60, 20), fastrand::Rng::with_seed(seed));
        a_whole_turn(window.said(MARKDOWN).said(&"漢字 wide ".repeat(40)));
        for _ in 0..150 {
            let at = (random.u16(..70), random.u16(..24));
            match random.u8(..20) {
                0 => window.resize(random.u16(1..110), random.u16(1..26)),
                1 => window.event(json!({"question_closed": 1})).ask(random.choice(&prompts).unwrap().clone()),
                2..5 => window.mouse(
                    random.choice([0, 0, 32, 64, 65]).unwrap(),
                    at,
                    random.choice(['M', 'M', 'm']).unwrap(),
                ),
                _ => window.press(random.choice(keys).unwrap()).wait(400),
            };
        }
        let ((rows, columns), patched) = (window.terminal.screen().size(), window.text());
        window.app.forget_screen();
        assert_eq!(window.resize(columns.get(), rows.get()).text(), patched, "seed {seed}");
    }
}

#[test]
fn an_idle_app_wakes_once_a_minute_after_the_last_key_to_find_the_user_away() {
    let mut window = Window::new(120, 30);
    window.press("a").wait(1000);
    let left = window.app.next_wake().unwrap();
    assert!((58_000..=59_000).contains(&left), "{left}");
    assert_eq!(window.wait(left).app.next_wake(), None);
}
