//! Nothing that a user types, a file holds or a model writes makes the guide's readers panic.

use cxagent_testkit::fuzz::Fuzz;

use crate::ask::ModelText;
use crate::goal::{Goal, Kind};
use crate::page::{Page, Size};
use crate::words::Terms;
use crate::{fence, lines, merge};

#[test]
fn any_request_can_be_read() {
    let goals = ["Fix `a b` in @src/é.rs:12 and b.c, then run it", "File \"ü.py\", line 3\n```\nx\n```; why?"];
    Fuzz::new(goals).tokens(&[" then ", "`", "\n\n", ": ", ".py", "İ"]).text(|text| {
        let goal = Goal::new(text, "");
        assert!(goal.clauses().into_iter().chain(goal.identifiers()).all(|part| goal.prose.contains(part)));
    });
}

#[test]
fn any_text_can_be_excerpted_merged_and_quoted() {
    let code = "# é\nclass A:\n\tdef f(x):\n\t\treturn {\n\t\t}\n\nb: 1,\n```\nc.rs:3:d\n[Lines 2-9 of 20.]";
    let terms = Terms::of("Add zzz");
    let merge = |old: &str, new: &str| merge::merge(old, new, Kind::Add, &terms);
    let mut excerpts = 0;
    Fuzz::new([code]).tokens(&["\n", "  ", "\u{a0}", "}\n", "```\n", "..."]).rounds(300).text(|text| {
        let page = Page::new("f", text);
        if let Some(range) = page.excerpt(usize::MAX, Size { lines: 9, bytes: 400 }) {
            excerpts += 1;
            let old = page.part(&range);
            assert_eq!(merge(&old, &old).as_ref(), Some(&old));
            page.replacement(&page.with(&range, &merge(&old, code).unwrap_or_default()));
        }
        assert!(page.function_at(None).is_none_or(|function| function.lines.contains(&function.body)));
        let hits = lines::hits(&agent_core::ToolResult::new("", text));
        hits.iter().for_each(|hit| assert!(lines::line_score(&terms, &hit.text) >= 0.0));
        let said = ModelText { text: fence::block(text), cut: true, ..ModelText::default() };
        assert!(fence::content(&said).is_some(), "a closed block is whole");
    });
    assert!(excerpts >= 150, "only {excerpts} texts had an excerpt");
}
