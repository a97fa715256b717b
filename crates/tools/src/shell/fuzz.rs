//! Seeded variants of a command's output.

use cxagent_testkit::fuzz::Fuzz;

use super::plain_text::plain_text;

#[test]
fn plain_text_has_no_control_characters_and_no_sequence_swallows_a_line() {
    Fuzz::new(["\x1b[1;31ma\x1b[0m\x1b(B\r\n10%\r50%\n\x1b]8;;b\x1b\\c\x1b]0;d\x07\0e"])
        .tokens(&["\x1b", "\x1b[", "\x1b]", "\x1bP", "\x07", "\x08", "\r", "\n"])
        .bytes(|output| {
            let text = plain_text(&[output, b"\nlast"].concat());
            assert!(!text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') && text.ends_with("\nlast"));
        });
}

#[test]
fn moving_the_cursor_never_makes_a_few_bytes_many() {
    Fuzz::new(["a\nb\n\x1b[2A\x1b[1Gc\x1b[K\x1b[9Cd\x1b7\x1b[B\x1b[J\x1b8\x1b[1K"])
        .tokens(&["\x1b[", "A", "B", "C", "D", "F", "G", "J", "K", "\x1b[999999C.", "\x1b8", "\x08", "\r", "\n"])
        .bytes(|output| assert!(plain_text(output).len() <= output.len() * 200));
}
