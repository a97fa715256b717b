//! Seeded variants of files that hold tests.

use std::collections::BTreeSet;

use cxagent_testkit::fuzz::Fuzz;

use super::build_files::{split, swallowed_failures};
use super::inline::{Source, graft};
use super::outline::outline;
use super::review::{TestFile, review};

#[test]
fn a_file_that_did_not_change_has_no_weakened_test() {
    for (name, sample) in [
        ("a.rs", "/// ```\n/// é();\n/// ```\nfn é() {}\n#[cfg(test)]\nmod t { #[test] fn a() { assert!(é()); } }\n"),
        ("a.py", "class T:\n    '''>>> é'''\n    @skip\n    def test_a(self):\n        assert é()\n"),
        ("a.js", "describe('é', () => { it('a', { skip: 1 }, () => { expect(f()).toBe(2); }); });"),
        ("a.c", "#if 0\nvoid test_a(void) { assert(f()); }\n#endif\nint main() { test_a(); }"),
    ] {
        let known = outline(name.as_ref(), sample).unwrap();
        Fuzz::new([sample])
            .tokens(&["\n", "#[test]", "é", "'"])
            .nesting(&[("mod a {", "}"), ("f(", ")")])
            .rounds(60)
            .text(|text| {
                let Some(found) = outline(name.as_ref(), text) else { return };
                let (variant, sample) = (Source { text, outline: &found }, Source { text: sample, outline: &known });
                graft(variant, sample, &BTreeSet::new());
                graft(sample, variant, &BTreeSet::new());
                let file = TestFile {
                    path: name.into(),
                    name: name.into(),
                    before: found.clone(),
                    now: found,
                    is_all_tests: true,
                };
                let review = review(&[file]);
                assert!(review.weakened.is_empty() && review.edited.is_empty() && review.added.is_empty());
            });
    }
}

#[test]
fn a_build_file_that_did_not_change_is_left_as_it_is() {
    let samples =
        ["test: a.c\n\t-./test || true\n", "[a]\nb = 1\n[tool.pytest]\nc = [\n[1],\n]\n", r#"{"scripts": {"a": 1}}"#];
    Fuzz::new(samples).tokens(&["\n", "\t", "[", "exit 0"]).rounds(300).text(|text| {
        swallowed_failures(text);
        for name in ["Makefile", "pyproject.toml", "Cargo.toml", "package.json"] {
            let same = split(name.as_ref(), text, text, &BTreeSet::new());
            assert!(same.is_none_or(|split| split.old_tests == text && split.old_code == text));
            samples.iter().for_each(|sample| drop(split(name.as_ref(), sample, text, &["a".into()].into())));
        }
    });
}
