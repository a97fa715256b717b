//! Seeded variants of files, to edit and to read in pages.

use agent_core::CancellationToken;
use cxagent_testkit::fuzz::Fuzz;

use super::lines::View;
use super::matching::{Edit, apply};
use super::page::{Span, skip_lines, take};

fn files() -> Fuzz {
    Fuzz::new([
        "fn a() {\r\n\tif b {\r\n\t\tc();\r\n\t}\r\n}\r\n",
        "def a():\n    b = 'é'\n\n    return b",
        "a\na\r\n\n",
    ])
    .tokens(&["\n", "\r\n", "\t", "  ", "a", "\u{10ffee}"])
}

fn piece<'a>(text: &'a str, rng: &mut fastrand::Rng) -> &'a str {
    let start = text.floor_char_boundary(rng.usize(..=text.len()));
    &text[start..text.ceil_char_boundary(start + rng.usize(1..40))]
}

#[test]
fn an_exact_edit_is_a_replacement_in_the_text_that_the_model_sees() {
    let mut checked = 0;
    files().text_with(|content, rng| {
        // A lone CR beside a new LF would become part of a line ending.
        let content = content.split("\r\n").map(|part| part.replace('\r', "")).collect::<Vec<_>>().join("\r\n");
        let seen = View::of(&content).text;
        let (old, new) = (piece(&seen, rng), piece(&seen, rng));
        if !old.is_empty() {
            let edited = apply(&content, &Edit { old: old.into(), new: new.into(), everywhere: true }).unwrap().content;
            assert_eq!(View::of(&edited).text, seen.replace(old, new), "{old:?} to {new:?}");
            checked += 1;
        }
    });
    assert!(checked >= 500, "{checked}");
}

#[test]
fn a_loose_edit_changes_no_word_that_it_does_not_name() {
    let words = |text: &str| View::of(text).text.replace(char::is_whitespace, "");
    let mut checked = 0;
    files().rounds(600).text_with(|content, rng| {
        let seen = View::of(content).text;
        let lines = seen.lines().skip(rng.usize(..4)).take(rng.usize(1..4));
        let old: String = lines.map(|line| format!("{}{}\n", " ".repeat(rng.usize(..6)), line.trim())).collect();
        let edit = Edit { new: format!("{old}   ☃\n"), old, everywhere: false };
        if !edit.old.is_empty()
            && let Ok(applied) = apply(content, &edit)
        {
            assert_eq!(words(&applied.content).replacen('☃', "", 1), words(content), "{:?}", edit.old);
            checked += 1;
        }
    });
    assert!(checked >= 100, "{checked}");
}

#[test]
fn pages_show_each_line_once() {
    let running = CancellationToken::new();
    files().tokens(&[b"\n\xfe\xff"]).rounds(400).bytes_with(|bytes, rng| {
        let bytes = &bytes[..bytes.len().min(2000)];
        let mut span = Span {
            first: 1,
            most_lines: rng.u64(1..30),
            most_bytes: rng.usize(..200),
            longest_line: rng.usize(..50),
            numbered: rng.bool(),
        };
        loop {
            let page = take(bytes, span, &running).unwrap();
            assert_eq!(page.text.lines().count() as u64, page.lines);
            span.first += page.lines;
            if !page.has_more {
                break;
            }
        }
        assert_eq!(span.first - 1, skip_lines(&mut &*bytes, u64::MAX, &running).unwrap());
    });
}
