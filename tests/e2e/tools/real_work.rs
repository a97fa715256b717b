//! Patches, documents and two processes, through the binary.

use std::sync::Barrier;

use cxagent_testkit::{Model, Reply, call, say};
use serde_json::json;

use crate::{BYPASS, scratch, scripted};

fn typed_patch(body: &str) -> Reply {
    call(
        "shell",
        json!({"command": ["bash", "-lc", format!("apply_patch <<'EOF'\n*** Begin Patch\n{body}\n*** End Patch\nEOF")]}),
    )
}

const PATCH: &str = "*** Update File: a.py\n*** Move to: pkg/b.py\n@@\n-x = 1\n+x = (2\n*** Delete File: old.txt";

#[test]
fn a_patch_is_checked_reported_and_undone_as_any_edit() {
    let (scratch, model) = scripted([typed_patch(PATCH), say("Done."), say("Done.")], json!({}));
    scratch.write("a.py", "x = 1\r\n");
    scratch.write("old.txt", "old");
    let arguments = ["-p", "Fix it.", "--trust", "--permission-mode", "accept-edits", "--output-format", "json"];
    let result = scratch.run(&arguments).json();
    assert_eq!(scratch.read("pkg/b.py"), "x = (2\r\n");
    assert_eq!(result["cxagent"]["changedFiles"].as_array().unwrap().len(), 3, "{result}");
    let told = model.request(1).last_result();
    assert!(told.starts_with("Moved a.py to pkg/b.py") && told.contains("syntax"), "{told}");

    scratch.run(&["undo"]).exits(0);
    assert_eq!([scratch.read("a.py"), scratch.read("old.txt")], ["x = 1\r\n", "old"]);
    assert!(!scratch.exists("pkg/b.py"));
}

#[test]
fn whatever_stops_an_edit_stops_a_patch() {
    let block =
        json!([{"matcher": "Edit|Write", "hooks": [{"type": "command", "command": "! grep -q old.txt || exit 2"}]}]);
    for (config, flags) in [
        (json!({"permissions": {"deny": ["Edit(pkg/**)"]}}), &[BYPASS][..]),
        (json!({"hooks": {"PreToolUse": block}}), &[BYPASS]),
        (json!({}), &[BYPASS, "--disallowedTools", "Write"]),
        (json!({"llmAgent": {"tools": ["Read", "Bash"]}}), &[BYPASS]),
        (json!({}), &["--trust", "--permission-mode", "plan"]),
        (json!({}), &["--trust"]),
    ] {
        let (scratch, model) = scripted([typed_patch(PATCH), say("I may not.")], config.clone());
        scratch.write("a.py", "x = 1\n");
        scratch.write("old.txt", "old");
        scratch.run(&[&["-p", "Fix it."], flags].concat()).exits(0);
        let is_untouched = scratch.exists("a.py") && scratch.exists("old.txt") && !scratch.exists("pkg");
        assert!(is_untouched, "{config} {flags:?}: {}", model.request(1).last_result());
    }
}

/// A PDF with one line on each page.
fn pdf(pages: &[&str]) -> String {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 4 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".into(),
    ];
    for text in pages {
        let stream = format!("BT /F1 12 Tf 72 700 Td ({text}) Tj ET");
        let fields = "/Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F1 3 0 R >> >>";
        objects.push(format!("<< {fields} /Contents {} 0 R >>", objects.len() + 2));
        objects.push(format!("<< /Length {} >>\nstream\n{stream}\nendstream", stream.len()));
    }
    let mut file = String::from("%PDF-1.4\n");
    let mut table = format!("xref\n0 {}\n0000000000 65535 f \n", objects.len() + 1);
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<< /Size {} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", objects.len() + 1, file.len())
}

#[test]
fn a_pdf_is_read_as_its_text() {
    let script = [call("Read", json!({"file_path": "a.pdf", "pages": "2"})), say("Read.")];
    let (scratch, model) = scripted(script, json!({}));
    scratch.write("a.pdf", pdf(&["Apples", "Pears", "Plums"]));
    scratch.run(&["-p", "See @a.pdf", "--trust"]).exits(0);
    let attached = model.request(0).user_texts().concat();
    assert!(attached.contains("Apples") && attached.contains("Plums") && !attached.contains("endobj"), "{attached}");
    assert_eq!(model.request(1).last_result(), "[Sheet 2 of 3]\nPears");
}

#[test]
fn with_a_window_of_32000_the_first_request_has_every_parameter_and_stays_small() {
    let (scratch, model) = scripted([say("ok"), say("ok")], json!({}));
    for number in 0..60 {
        scratch.write(format!("a folder with a long name {number}/Cargo.toml"), "");
    }
    for (index, (window, has_extras)) in [(32_000, true), (8_000, false)].into_iter().enumerate() {
        let mut provider = model.provider();
        provider["contextWindow"] = window.into();
        scratch.write(
            scratch.config_folder().join("config.json"),
            json!({"providers": {"a": provider}, "defaultProvider": "a"}).to_string(),
        );
        scratch.run(&["-p", "go", "--trust"]).exits(0);
        let request = model.request(index);
        assert!(request.text().contains("Top level: a folder with a long name 0/"), "{}", request.text());
        assert_eq!(request.text().contains("\"multiline\""), has_extras);
        assert!(request.http.body.len() < 7000, "{} bytes: {}", request.http.body.len(), request.text());
    }
}

#[test]
fn two_processes_that_edit_one_file_at_once_lose_no_edit() {
    const EDITS: usize = 30;
    let together = Barrier::new(2);
    let model = Model::answering(move |request| {
        let (who, step) =
            (if request.text().contains("Edit the left") { "left" } else { "right" }, request.results().len());
        together.wait();
        if step == EDITS {
            return say("Done.");
        }
        let [old, new] = ["old", "new"].map(|age| format!("{who} {step} {age}"));
        call("replace_in_file", json!({"path": "a.txt", "old_string": old, "new_string": new}))
    });
    let scratch = scratch();
    scratch.configure(&model, json!({}));
    scratch.write("a.txt", (0..EDITS).map(|at| format!("left {at} old\nright {at} old\n")).collect::<String>());
    let runs = ["Edit the left lines.", "Edit the right lines."].map(|goal| scratch.start(&["-p", goal, BYPASS]));
    for run in runs {
        run.finish().exits(0);
    }

    let text = scratch.read("a.txt");
    for request in model.requests().iter().filter(|request| request.results().len() == EDITS) {
        let who = if request.text().contains("Edit the left") { "left" } else { "right" };
        for (step, result) in request.results().iter().enumerate() {
            assert_eq!(result.starts_with("Edited"), text.contains(&format!("{who} {step} new")), "{result}");
        }
    }
    assert!(text.matches("new").count() >= EDITS, "{text}");
}
