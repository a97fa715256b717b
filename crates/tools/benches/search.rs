//! Search, mention completion and an edit, in a tree of 20,000 files.

use std::fs;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use agent_core::{AllowAll, Authority, Command, CompletionKind, Event, Scripted, Session};
use cxagent_os::Spawner;
use cxagent_tools::{Options, equip};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> io::Result<()> {
    let root = tempfile::tempdir()?;
    for package in 0..200 {
        let folder = root.path().join(format!("package_{package}/src"));
        fs::create_dir_all(&folder)?;
        for module in 0..100 {
            fs::write(folder.join(format!("module_{module}.rs")), "let value = compute(input);\n".repeat(50))?;
        }
    }
    fs::write(root.path().join("long.txt"), (0..20_000).map(|line| format!("line {line}.\r\n")).collect::<String>())?;
    fs::write(root.path().join("equal.txt"), "a\n".repeat(200_000) + "b\n")?;
    let hunks: String = (0..2000).map(|hunk| format!("@@ -1 +1 @@\n-line {}.\n+changed\n", hunk * 10)).collect();
    let builder = Session::builder(Arc::new(Scripted::new())).folder(root.path()).gate(Arc::new(AllowAll));
    let (session, mut connection) =
        equip(builder, Options::new(Spawner::default(), root.path().join("tmp"))).start()?;

    let report = |what: &str, start: Instant| println!("{what:<32}{:8.1} ms", start.elapsed().as_secs_f64() * 1000.0);
    for (what, tool, arguments) in [
        ("glob", "glob", json!({"pattern": "module_7.rs"})),
        ("grep through every file", "grep", json!({"pattern": r"absent\w+"})),
        (
            "edit of 20,000 lines",
            "replace_in_file",
            json!({"path": "long.txt", "old_string": "line 9999.", "new_string": "x"}),
        ),
        ("grep with context", "grep", json!({"pattern": "compute", "context": 3, "type": "rust"})),
        ("patch of 2,000 hunks", "apply_patch", json!({"input": format!("--- a/long.txt\n+++ b/long.txt\n{hunks}")})),
        (
            "loose edit among 200,000 equal",
            "replace_in_file",
            json!({"path": "equal.txt", "old_string": " a\n".repeat(5000) + " b\n", "new_string": "x\n"}),
        ),
    ] {
        let start = Instant::now();
        let output = session.agent().run_tool(tool, arguments, Authority::Model).await;
        assert!(!output.failed, "{}", output.text);
        report(what, start);
    }
    for (what, text) in [("mention, first key", "p"), ("mention, later keys", "p42mod7")] {
        let start = Instant::now();
        connection.send(Command::Complete { id: 1, kind: CompletionKind::Mention, text: text.into() });
        while !matches!(connection.next().await, None | Some(Event::Completions { .. })) {}
        report(what, start);
    }
    session.close().await;
    Ok(())
}
