//! Nothing that a user types, a file holds or a model writes makes the guide's readers panic.

use cxagent_testkit::fuzz::Fuzz;

use crate::guide::ModelText;
use crate::page::{Page, Size};
use crate::{fence, lines, merge, task};

#[test]
fn any_request_becomes_tasks() {
    let goals = ["Fix `a b` in @src/é.rs:12 and b.c, then run it", "- rename x to y\n- delete 'ü.txt'; why?"];
    Fuzz::new(goals).tokens(&[" and ", " then ", "`", "\n\n", ": ", "run ", "İ"]).text(|goal| {
        let tasks = task::split(goal);
        assert!(!tasks.is_empty() && tasks.iter().all(|task| goal.contains(&task.text)));
    });
}

#[test]
fn any_text_can_be_excerpted_merged_and_quoted() {
    let code = "# é\nclass A:\n\tdef f(x):\n\t\treturn {\n\t\t}\n\nb: 1,\n```\nc.rs:3:d\n[Lines 2-9 of 20.]";
    let task = task::Task::new("Add zzz");
    let mut excerpts = 0;
    Fuzz::new([code]).tokens(&["\n", "  ", "\u{a0}", "}\n", "```\n", "..."]).rounds(300).text(|text| {
        let page = Page::new("f", text);
        if let Some(range) = page.excerpt(&task.terms, Size { lines: 9, bytes: 400 }, Some(usize::MAX)) {
            excerpts += 1;
            let old = page.part(&range);
            assert_eq!(merge::merge(&old, &old, &task).as_ref(), Some(&old));
            page.replacement(&page.with(&range, &merge::merge(&old, code, &task).unwrap_or_default()));
        }
        lines::hits(text).iter().for_each(|hit| assert!(lines::line_score(&task.terms, &hit.text) >= 0.0));
        let said = ModelText { text: fence::block(text), was_cut: true };
        assert!(fence::content(&said).is_some(), "a closed block is whole");
    });
    assert!(excerpts >= 150, "only {excerpts} texts had an excerpt");
}
