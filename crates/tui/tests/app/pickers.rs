//! Lists to search and choose from.

use insta::assert_snapshot;

use super::*;

pub(super) fn sessions() -> Value {
    let items = json!([
        {"id": "a", "label": "Fix the export", "description": "2h ago", "section": "This folder", "badge": "current", "details": [{"text": "31 calls"}]},
        {"id": "b", "label": "Port the parser", "description": "3d ago", "section": "This folder", "badge": "interrupted", "actions": ["Resume", "Delete"], "details": [{"markdown": "Stopped in **lexer.rs**"}]},
        {"id": "c", "label": "Write docs", "description": "on the export format", "section": "Elsewhere"},
    ]);
    json!({"picker": {"title": "Sessions", "hint": "Choose one to resume.", "items": items, "selected": "b"}})
}

fn picked(item: &str, action: Option<&str>) -> Answer {
    Answer::Picked { item: item.into(), action: action.map(String::from) }
}

#[test]
fn a_picker_has_sections_badges_details_and_actions() {
    let mut window = Window::new(110, 22);
    assert_snapshot!("picker", window.ask(sessions()).press(ENTER).text());
    assert_snapshot!("picker_smallest", window.resize(40, 10).text());
    assert_eq!(window.keys(&[ESC, ENTER, DOWN, ENTER]).answer(), picked("b", Some("Delete")));
}

#[test]
fn search_is_fuzzy_and_ranks_labels_first() {
    let mut window = Window::new(80, 24);
    window.ask(sessions()).press("xport").shows("2/3").shows("❯ Fix the export").press("zzz").shows("Nothing matches");
    assert_eq!(window.press(ENTER).sent(), []);
    assert_eq!(window.press("\x15wrdoc").press(ENTER).answer(), picked("c", None));
    assert_eq!(window.ask(sessions()).click("Write docs").answer(), picked("c", None));
    assert_eq!(window.ask(json!({"picker": {}})).keys(&[DOWN, ENTER, ESC]).answer(), Answer::Declined);
}

#[test]
fn a_picker_that_the_user_asked_for_takes_keys_at_once() {
    let mut window = Window::new(80, 24);
    window.enter("/model").sent();
    window.event(json!({"question": {"id": 1, "prompt": sessions()}})).enter("docs");
    assert_eq!(window.answer(), picked("c", None));
}

#[test]
fn a_theme_is_previewed_and_saved_only_when_chosen() {
    let mut window = Window::new(80, 24);
    let dark = window.cell("New session").fgcolor();
    assert_ne!(window.enter("/theme").keys(&[DOWN, DOWN]).cell("New session").fgcolor(), dark);
    assert_eq!((window.press(ESC).cell("New session").fgcolor(), window.sent()), (dark, vec![]));
    assert_eq!(window.enter("/theme").enter("light").sent(), [slash("settings theme light")]);
    assert_ne!(window.cell("New session").fgcolor(), dark);
}

#[test]
fn no_character_of_a_query_is_an_operator() {
    let items = ["explain", "!cargo test", "echo $"].map(|text| json!({"id": text, "label": text}));
    for (query, found) in [("!car", "!cargo test"), ("o$", "echo $")] {
        let mut window = Window::new(80, 24);
        assert_eq!(window.ask(json!({"picker": {"items": items}})).enter(query).answer(), picked(found, None));
    }
}
