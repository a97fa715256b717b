//! Replies, calls, workers and the ends of turns.

use insta::assert_snapshot;

use super::*;

pub(super) const MARKDOWN: &str = "# Report\n\nThe **loop** stops at `len - 1`; see [the docs](https://example.com/a).\n\n\
1. First, a step that is long enough to wrap around at this width\n   - nested\n   - [x] done\n2. Second\n\n\
> A quote\n\n```rust\nfn main() {\n\tprintln!(\"hi\");\n}\n```\n\n\
| Name | Count |\n|---|--:|\n| alpha | 1 |\n| a much longer name that cannot fit in one row of the table | 200 |\n\n---\nThe end.";

pub(super) fn a_whole_turn(window: &mut Window) {
    let hunks = "@@ -40,3 +40,3 @@\n let mut out = vec![];\n-for i in 0..rows.len() - 1 {\n+for i in 0..rows.len() {\n     out.push(i);\n";
    let diff = json!({"diff": {"path": "/project/src/export.rs", "hunks": hunks}});
    let todos = [("find the cause", "completed"), ("fix it", "completed"), ("add a test", "in_progress")];
    window
        .event(json!({"turn_started": NOW}))
        .event(json!({"input": {"text": "why does the export drop the last row?"}}));
    window.event(json!({"reply": {"reasoning": "The bound looks wrong.\nCheck it."}}));
    window.call("1", "Edit", "src/export.rs", json!({"summary": "+1 −1", "detail": diff, "millis": 20}));
    window.call(
        "2",
        "Shell",
        "cargo tset",
        json!({"state": "failed", "summary": "exit 101", "text": "no such command", "millis": 100}),
    );
    window.call("3", "Shell", "cargo test", json!({"text": "\x1b[32mok\x1b[0m\n10%\r100%", "millis": 3400}));
    window.said("The loop stopped one row early. I fixed the bound.");
    window.event(json!({"checklist": todos.map(|(text, status)| json!({"text": text, "status": status}))}));
    let report = json!({"changed": ["/project/src/export.rs"], "verification": "passed", "verified_by": "cargo test"});
    window.event(json!({"turn_ended": report}));
}

#[test]
fn a_turn_shows_its_diff_and_its_failure_and_the_rest_when_opened() {
    let mut window = Window::new(110, 30);
    a_whole_turn(&mut window);
    assert_snapshot!("turn", window.text());
    assert_eq!(window.cell("cargo tset").fgcolor(), vt100::Color::Rgb(0xf4, 0x7c, 0x7c));
    assert_snapshot!("turn_opened", window.press(CTRL_O).text());
    window.press(CTRL_O).shows("41 + for i").shows("no such command").hides("↗ Open");
    window.click("Edit").shows("↗ Open").hides("100%");
}

#[test]
fn markdown_is_drawn_alike_however_it_arrives() {
    let whole = Window::new(56, 36).said(MARKDOWN).text();
    assert_snapshot!("markdown", whole);
    for size in [1, 7, 40] {
        let mut window = Window::new(56, 36);
        for piece in MARKDOWN.as_bytes().chunks(size) {
            window.event(json!({"text": str::from_utf8(piece).unwrap()}));
        }
        assert_eq!(window.text(), whole);
        assert_eq!(window.said(MARKDOWN).text(), whole);
    }
}

#[tokio::test]
async fn code_is_highlighted_once_its_grammar_has_loaded() {
    let mut window = Window::new(80, 24);
    window.said("```rust\nfn main() {}\n```").app.highlighted().await;
    assert_eq!(window.draw().cell("fn main").fgcolor(), vt100::Color::Rgb(0xc9, 0xa0, 0xf5));
}

#[test]
fn a_discarded_stream_leaves_nothing_and_reasoning_stays_folded() {
    let mut window = Window::new(80, 24);
    window.event(json!({"reasoning": "first\nsecond"})).shows("Thinking second").hides("first");
    window
        .event(json!({"text": "half an ans"}))
        .shows("Thought first")
        .event(json!("discarded"))
        .hides("half")
        .hides("Thought");
}

#[test]
fn a_long_message_is_folded_until_it_is_opened() {
    let mut window = Window::new(80, 50);
    window.event(json!({"input": {"text": numbered_lines("line", 30)}})).shows("line 12.").hides("line 13.");
    window.click("18 more lines").shows("line 30.");
}

#[test]
fn a_running_command_shows_its_newest_output() {
    let mut window = Window::new(80, 24);
    window
        .start_call("a", "Shell", "make")
        .event(json!({"call_output": {"id": "a", "text": numbered_lines("step", 9)}}));
    window.wait(2000).shows("2s").shows("step 9.").hides("step 1.").press(CTRL_O).shows("step 1.");
}

#[test]
fn waits_retries_and_compaction_show_as_they_happen() {
    let mut window = Window::new(90, 24);
    window.event(json!({"turn_started": NOW})).event(json!({"activity": {"waiting": {"since": NOW, "tokens": 9000}}}));
    window
        .event(json!({"slash_done": {}}))
        .shows("Waiting for the model")
        .wait(45_000)
        .shows("Waiting 45s for the first token · the model is reading about 9,000");
    window.event(json!({"activity": {"retrying": {"attempt": 2, "of": 5, "at": NOW + 49_000, "reason": "HTTP 503"}}}));
    window.shows("Retrying in 4s (2 of 5) · HTTP 503").wait(1000).shows("Retrying in 3s");
    window.event(json!({"activity": "compacting"})).shows("Summarising");
    window
        .event(json!({"compacted": {"before": 30000, "after": 4000, "summarised": true}}))
        .shows("30,000 → 4,000")
        .hides("Summarising");
}

#[test]
fn a_turn_that_hit_a_limit_says_why_and_offers_to_go_on() {
    let mut window = Window::new(80, 24);
    let report = json!({"outcome": "step_limit", "reason": "It took 300 steps.", "changed": ["/project/a"], "verification": "unverified"});
    window.event(json!({"turn_ended": report})).shows("! It took 300 steps.").shows("1 file changed · not verified");
    assert_eq!(window.shows("Enter to continue").keys(&[ENTER, ENTER]).sent(), [Command::send("Continue.")]);
}

#[test]
fn a_worker_is_one_row_and_its_calls_do_not_mix_with_the_main_agents() {
    let mut window = Window::new(110, 26);
    let worker = |event: Value| json!({"worker": {"id": "w1", "event": event}});
    window.event(json!({"turn_started": NOW})).start_call("1", "Agent", "find the export path");
    let info = json!({"id": "w1", "call": "1", "kind": "explore", "harness": "cxagent", "title": "find the export path", "brief": "Find where rows are written.", "model": "small"});
    window.event(json!({"worker_started": info}));
    window.event(worker(json!({"reply": {"spend": {"usage": {"input": 1200, "output": 30}}}})));
    window.event(worker(json!({"status": {"context": 1200, "model": {"window": 8000}}})));
    window.event(worker(
        json!({"call_started": {"id": "1", "label": "Grep", "subject": "export", "arguments": {"pattern": "export"}}}),
    ));
    window.event(worker(json!({"call_running": {"id": "1", "at": NOW}})));
    window.event(worker(json!({"call_ended": {"result": {"call_id": "1", "text": "x".repeat(2048)}, "millis": 200}})));
    assert_snapshot!("worker_running", window.wait(4000).text());
    window.event(json!({"worker_ended": {"id": "w1", "reply": "In `src/export.rs`.", "millis": 8200}}));
    window.event(json!({"call_ended": {"result": {"call_id": "1"}}})).event(json!({"turn_ended": {}}));
    assert_snapshot!("worker_opened", window.click("Worker explore").text());
}

#[test]
fn another_agent_shows_three_lines_of_its_reply_and_opens_to_its_command() {
    let mut window = Window::new(80, 24);
    let info =
        json!({"id": "w1", "call": "1", "harness": "codex", "title": "review", "model": "gpt", "effort": "high"});
    window.start_call("1", "Shell", "codex exec review").event(json!({"worker_started": info}));
    window.event(json!({"worker_ended": {"id": "w1", "reply": numbered_lines("point", 5)}}));
    window.shows("Agent codex · review").shows("gpt high").shows("point 3.").hides("point 4.");
    window.press(CTRL_O).shows("codex exec review").shows("point 5.");
}

#[test]
fn another_agents_card_is_updated_in_place_and_opens_its_chat() {
    let mut window = Window::new(90, 24);
    let mut info = json!({"id": "w1", "call": "1", "harness": "claude", "title": "review", "background": true});
    window.start_call("1", "Shell", "ssh box claude -p review").event(json!({"worker_started": info}));
    window.event(json!({"call_ended": {"result": {"call_id": "1"}}})).shows("background").hides("Open chat");
    (info["host"], info["open_chat"]) = (json!("box"), json!(["attach", "review"]));
    window.event(json!({"worker_started": info})).event(json!({"worker_ended": {"id": "w1"}}));
    assert_eq!(window.shows("on box").text().matches("review").count(), 1);
    assert_eq!(window.click("Open chat").keys(&[ALT_UP, "o"]).app.requests, [r#"HandOver(["attach", "review"])"#; 2]);
}

#[test]
fn an_agent_that_a_worker_starts_gets_its_own_row_and_a_worker_can_show_its_output() {
    let mut window = Window::new(90, 24);
    window.call("1", "Shell", "ls", json!({})).start_call("2", "Agent", "audit");
    window.event(json!({"worker_started": {"id": "w1", "call": "2", "harness": "cxagent", "show_output": true}}));
    window.event(json!({"worker": {"id": "w1", "event": {"call_started": {"id": "1", "subject": "pi -p look"}}}}));
    window.event(json!({"worker_started": {"id": "w2", "call": "1", "harness": "pi", "title": "look"}}));
    window.event(json!({"worker_ended": {"id": "w1", "reply": "All **fine**."}})).shows("All fine.");
    window.shows("✓ Shell ls").click("Agent pi · look").shows("pi -p look");
}

#[test]
fn views_have_tables_charts_and_diffs() {
    let diff = "diff --git a/a.sql b/a.sql\nindex 1..2 100644\n--- a/a.sql\n+++ b/a.sql\n@@ -1,2 +1 @@\n--- old comment\n keep\n\
diff --git a/b b/b\nnew file mode 100644\n--- /dev/null\n+++ b/b\n@@ -0,0 +1 @@\n+new\n\\ No newline at end of file\n";
    let bars = json!([{"label": "big", "value": 100.0, "text": "100 tokens"}, {"label": "small", "value": 25.0, "text": "25 tokens"}]);
    let table = json!({"header": ["Tool", "Calls"], "rows": [["grep", "12"], ["read_file", "1,300"]]});
    let blocks = json!([{"heading": "By model"}, {"bars": bars}, {"table": table}, {"diff": diff}]);
    assert_snapshot!(Window::new(70, 26).event(json!({"view": {"title": "Stats", "blocks": blocks}})).text());
}

#[test]
fn a_file_is_opened_when_the_session_or_a_row_says_so() {
    let mut window = Window::new(80, 24);
    a_whole_turn(&mut window);
    window.keys(&[ALT_UP, UP, UP, UP, UP, "o"]).shows("src/export.rs:1:1").keys(&["\x17", ESC, CTRL_O]);
    window.hides("export.rs │").click("↗ Open").shows("src/export.rs:1:1");
    window.event(json!({"open_file": {"path": "b.txt"}})).shows("Chat │ export.rs │ b.txt │");
}

#[test]
fn a_file_that_a_call_made_shows_under_its_closed_row() {
    let made = json!({"detail": {"file": {"path": "/project/report.pdf", "bytes": 2048}}});
    Window::new(80, 24).call("1", "PDF", "notes.md", made).shows("report.pdf · 2.0 KiB");
}

#[test]
fn a_files_card_opens_text_in_a_tab_and_a_document_on_the_desktop() {
    let card = |path: &str| json!({"detail": {"file": {"path": path, "bytes": 9}}});
    let mut window = Window::new(80, 24);
    window.call("1", "Show", "Report.PDF", card("/project/Report.PDF")).click("↗ Open");
    assert_eq!(window.app.requests, [r#"View("/project/Report.PDF")"#]);
    Window::new(80, 24).call("1", "Show", "a.csv", card("/project/a.csv")).click("↗ Open").shows("Chat │ a.csv");
}

#[test]
fn a_patch_of_several_files_is_drawn_as_a_diff() {
    let patch = "--- a/x.rs\n+++ b/x.rs\n@@ -7 +7 @@\n-b\n+c\n--- /dev/null\n+++ b/y.rs\n@@ -0,0 +1 @@\n+new\n";
    let mut window = Window::new(80, 24);
    window.event(json!({"call_started": {"id": "1", "kind": "edit", "label": "Patch"}}));
    window.event(json!({"call_ended": {"result": {"call_id": "1"}, "detail": {"text": patch}}}));
    window.press(CTRL_O).shows("x.rs").shows("7 + c").shows("y.rs").shows("1 + new").hides("+++");
}
