//! Each sample in `samples.txt` is a file's name, its text, and the outline that it must have.

use cxagent_index::{History, Outline};
use cxagent_testkit::fuzz::Fuzz;

use crate::Project;

fn samples() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    include_str!("samples.txt").split("=== ").skip(1).map(|sample| {
        let (name, rest) = sample.split_once('\n').unwrap();
        let (text, outline) = rest.split_once("--- outline\n").unwrap();
        (name, text, outline)
    })
}

fn describe(outline: &Outline) -> String {
    let rows = outline.with_full_names();
    rows.map(|(name, it)| format!("{}-{} {:?} {name}\n", it.first_line, it.last_line, it.kind)).collect()
}

#[test]
#[cfg(feature = "grammars")]
fn every_language_has_its_declarations_with_their_ranges_and_nesting() {
    let mut wrong = String::new();
    for (name, text, expected) in samples() {
        for text in [text.to_owned(), text.replace('\n', "\r\n"), text.trim_end().to_owned()] {
            let found = describe(&Outline::of(name, &text));
            if found != expected {
                wrong += &format!("=== {name}\n{found}");
                break;
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_file_too_large_to_parse_is_scanned() {
    for (name, function) in [("a.py", "def f():\n    pass\n"), ("a.rs", "fn f() {\n}\n"), ("a.go", "func f() {\n}\n")] {
        let padding = if name == "a.py" { "# comment\n" } else { "// comment\n" }.repeat(60_000);
        let found = describe(&Outline::of(name, &format!("{padding}\n{function}")));
        assert_eq!(found, "60002-60003 Function f\n", "{name}");
    }
}

#[test]
fn a_symbol_is_found_however_it_is_written() {
    let outline = Outline::of("a.rb", "class Cart\n  def total\n  end\n  def empty?\n  end\nend\ndef total\nend\n");
    let found = |symbol| outline.find(symbol).into_iter().map(|(name, _)| name).collect::<Vec<_>>().join(" ");
    for symbol in ["Cart.total", "Cart::total()", "Cart#total", "cart.TOTAL"] {
        assert_eq!(found(symbol), "Cart.total");
    }
    assert_eq!(found("def total"), "total Cart.total");
    assert_eq!([found("empty"), found("otal"), found("")], ["Cart.empty?", "", ""]);
}

#[test]
fn an_outline_shrinks_to_its_room_and_counts_what_it_left_out() {
    let class = |n| format!("class C{n}(Base):\n    size = 1\n    def method(self, argument): pass\n");
    let text: String = (0..6).map(class).collect();
    let outline = Outline::of("a.py", &text);
    let start = |room| {
        let (rows, left_out) = outline.render(&text, room);
        assert!(rows.len() <= room);
        (rows.lines().take(2).collect::<Vec<_>>().join("|"), left_out)
    };
    assert_eq!(start(1000), ("1-3: class C0(Base):|  2: size = 1".into(), 0));
    assert_eq!(start(250), ("1-3: C0|  2: size".into(), 0));
    assert_eq!(start(130), ("1-3: C0|  3: method".into(), 6));
    assert_eq!(start(20), ("1-3: C0|4-6: C1".into(), 16));
}

#[test]
fn any_text_has_a_sound_outline_and_any_query_an_answer() {
    let tokens =
        ["{", "}", "(", ")", "<", ">", "\n", "\"", "'", "\\", "é", "#", "/*", "<<~A", "[[", ":", "=", "@", "def "];
    for (name, text, _) in samples() {
        let mut project = Project::new(&[]);
        Fuzz::new([text]).tokens(&tokens).rounds(40).text(|text| {
            let outline = Outline::of(name, text);
            let lines = text.split('\n').count() as u32;
            for (_, it) in outline.with_full_names() {
                assert!(
                    1 <= it.first_line && it.first_line <= it.line && it.line <= it.last_line && it.last_line <= lines
                );
            }
            outline.render(text, 100);
            project.write(name, text);
            let snapshot = project.refresh(&mut cxagent_index::Index::new(&project.root(), None));
            assert!(snapshot.search(text, &History::parse(text), 3).iter().all(|found| found.closeness == 1.0));
            snapshot.map(&[&text[..text.floor_char_boundary(20)]], 200);
            snapshot.symbols(&text[..text.floor_char_boundary(3)], 3);
        });
    }
}
