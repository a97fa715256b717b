//! Seeded variants of lines with checks, and of output with marks.

use cxagent_permissions::shell::parse;
use cxagent_testkit::fuzz::Fuzz;

use super::plan::Plan;
use super::watcher::{MarkFinder, Piece};

#[test]
fn a_marked_line_still_has_each_of_its_commands_in_order() {
    let mut marked_lines = 0;
    Fuzz::new([
        "set -o pipefail; cd a && timeout 5 uv run python -m pytest 2>&1 | tail",
        "npm run test:a >log && echo b; (cargo test |& cat) || x=$(go test)",
        "if time pytest <<E\nin\nE\nthen ruff check; fi # done",
    ])
    .tokens(&[" && ", " || ", ";", "|", " &", "\n", "! ", " cargo test", " env ", "uv run ", "'", " >a", " 2>&1"])
    .nesting(&[("(", ")"), ("$(", ")"), ("{ ", "; }")])
    .text(|line| {
        let Some(plan) = Plan::new(line, None, true) else { return };
        let Some(marked) = plan.marked_line() else { return };
        let words = |line: &str| -> Result<Vec<_>, _> {
            let literal = |commands: Vec<cxagent_permissions::shell::SimpleCommand>| {
                let commands = commands.into_iter().filter(|command| command.literal);
                commands.flat_map(|command| command.words).filter(|word| word != "time").collect()
            };
            parse(line).map(literal)
        };
        let Ok(marked_words) = words(marked) else { return };
        let mut rest = marked_words.iter();
        assert!(words(line).unwrap().iter().all(|word| rest.any(|other| other == word)), "{marked}");
        marked_lines += 1;
    });
    assert!(marked_lines > 100, "{marked_lines}");
}

#[test]
fn marks_are_found_alike_wherever_the_output_is_split() {
    let split = |pieces: &[&[u8]]| {
        let mut finder = MarkFinder::new("word");
        let mut text = Vec::new();
        let mut marks = Vec::new();
        for (index, piece) in pieces.iter().enumerate() {
            finder.split(piece, index + 1 == pieces.len(), |piece| match piece {
                Piece::Text(bytes) => text.extend_from_slice(bytes),
                Piece::Mark(letter, site, value) => marks.push((text.len(), letter, site, value.to_vec())),
            });
        }
        (text, marks)
    };
    let sample = b"a\x1e\x1ewordb0 /a b\0\x1ewor\0b\x1eworde0 1\0\x1ew";
    let expected = vec![(2, b'b', 0, b"/a b".to_vec()), (8, b'e', 0, b"1".to_vec())];
    assert_eq!(split(&[sample]), (b"a\x1e\x1ewor\0b\x1ew".to_vec(), expected));
    Fuzz::new([sample]).tokens(&["\x1e", "\x1eword", "b1 ", "\0"]).bytes_with(|bytes, random| {
        let pieces: Vec<_> = bytes.chunks(random.usize(1..20) + bytes.len() / 50).chain([&[][..]]).collect();
        assert_eq!(split(&pieces), split(&[bytes]));
    });
}
