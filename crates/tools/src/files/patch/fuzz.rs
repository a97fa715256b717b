//! Seeded variants of patches, and files that would make a search quadratic.

use cxagent_testkit::fuzz::Fuzz;

use super::hunks::apply;
use super::parse::{Action, Hunk, Mark, parse};

#[test]
fn a_patch_that_applies_removes_and_adds_as_many_lines_as_it_marks() {
    const FILE: &str = "a\nb\r\n\nc\n\td\n";
    let mut applied = 0;
    Fuzz::new([
        "*** Begin Patch\n*** Update File: f\n*** Move to: g\n@@ a\n b\n\n-c\n+C\n@@\n-    d\n*** End of File\n*** End Patch",
        "diff --git a/f \"b/\\303\"\nnew mode 100755\n--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n-a\n+é\n b\n@@ -5,0 +6 @@\n+e\n",
    ])
    .tokens(&["\n@@", "\n-c", "\n+", "\n ", "\n\\ No newline", "\n--- a/f", "18446744073709551615", "\r"])
    .rounds(4000)
    .text(|patch| {
        for file in parse(patch).unwrap_or_default() {
            let Action::Update { hunks, .. } = file.action else { continue };
            let Ok(patched) = apply(FILE, &hunks) else { continue };
            let marked = |wanted| hunks.iter().flat_map(|hunk| &hunk.lines).filter(|(mark, _)| *mark == wanted).count();
            let lines = 5 + marked(Mark::Added) - marked(Mark::Removed);
            let has_no_final_newline = hunks.iter().rev().find_map(|hunk| hunk.final_newline) == Some(false);
            assert_eq!(patched.content.matches('\n').count(), lines.saturating_sub(has_no_final_newline.into()), "{patch:?}");
            applied += 1;
        }
    });
    assert!(applied >= 200, "{applied}");
}

#[test]
fn a_file_of_one_line_repeated_is_refused_and_not_searched_for_ever() {
    let hunk = Hunk { lines: vec![(Mark::Removed, "a".into()); 1000], ..Hunk::default() };
    assert!(apply(&"a\n".repeat(50_000), &[hunk]).err().unwrap().contains("repeats too often"));
}
