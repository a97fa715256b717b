//! Edits beside another process, and on a disk that fails.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use agent_core::{Authority, ToolOutput};
use cxagent_os::EditLock;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rig::{Rig, edit, has};

/// Each call gets a runtime and a session of its own, as another process would have.
fn call(root: &Arc<TempDir>, tool: &str, arguments: &Value) -> ToolOutput {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let memory = root.path().join("work/memory.md");
        let rig = Rig::in_root(root.clone(), |builder, _| cxagent_tools::equip_memory(builder, memory.clone(), memory));
        rig.session.agent().run_tool(tool, arguments.clone(), Authority::Model).await
    })
}

#[test]
fn sessions_that_edit_one_file_at_once_apply_or_are_told() {
    let root = Arc::new(TempDir::new().unwrap());
    let path = root.path().join("work/a");
    fs::create_dir(root.path().join("work")).unwrap();
    for _ in 0..10 {
        fs::write(&path, "<0>\n<1>\n<2>\n<3>\n").unwrap();
        let outputs = std::thread::scope(|threads| {
            let root = &root;
            let start =
                |line| threads.spawn(move || call(root, "replace_in_file", &edit("a", &format!("<{line}>"), "done")));
            [0, 1, 2, 3].map(start).map(|thread| thread.join().unwrap())
        });
        for (line, output) in fs::read_to_string(&path).unwrap().lines().zip(outputs) {
            assert_eq!(line == "done", !output.failed, "{}", output.text);
            assert!(!output.failed || output.text.contains("has changed since"), "{}", output.text);
        }
    }
}

#[tokio::test]
async fn an_edit_waits_for_the_lock_and_then_sees_what_its_holder_saved() {
    let mut rig = Rig::new();
    rig.write("a", "one\ntwo\n");
    let other_process = EditLock::acquire([rig.path("a")]).unwrap();
    rig.begin("replace_in_file", edit("a", "one", "1"));
    rig.until(|event| matches!(event, agent_core::Event::CallStarted(_)).then_some(())).await;
    rig.write("a", "one\n2\n");
    drop(other_process);
    has(&rig.finish().await.result.text, "has changed since");
    assert_eq!(rig.read("a"), "one\n2\n");
}

/// Each file's content by its path. A folder has an entry too, so that a stray one shows.
fn tree(folder: &Path) -> BTreeMap<String, String> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().map(Result::unwrap);
    let entry = |path: &Path| {
        (path.strip_prefix(folder).unwrap().display().to_string(), fs::read_to_string(path).unwrap_or_default())
    };
    entries.map(|it| entry(it.path())).filter(|(name, _)| !name.ends_with(".lock")).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn whichever_call_fails_an_edit_is_made_whole_or_not_at_all() {
    use cxagent_testkit::faults::{Trial, each, each_lasting};

    let patch = "*** Begin Patch\n*** Add File: new/c\n+c\n*** Update File: a\n*** Move to: moved\n@@\n-old\n+new\n\
        *** Update File: linked\n@@\n-old\n+newer\n*** End Patch";
    let mut random = fastrand::Rng::with_seed(15);
    for (tool, arguments) in [
        ("replace_in_file", edit("a", "old", "new")),
        ("write_file", json!({"path": "new/deep/c", "content": "c"})),
        ("apply_patch", json!({"input": patch})),
        ("memory", json!({"text": "Uses tabs"})),
    ] {
        let content = format!("old\n{}\n", (0..random.usize(..20_000)).map(|_| random.digit(10)).collect::<String>());
        let mut healthy = BTreeMap::new();
        let mut failures = 0;
        let mut test = |trial: &mut Trial, may_stay_half_done: bool| {
            let root = Arc::new(TempDir::new().unwrap());
            let work = root.path().join("work");
            fs::create_dir(&work).unwrap();
            ["a", "b"].iter().for_each(|name| fs::write(work.join(name), &content).unwrap());
            fs::write(work.join("memory.md"), "- Uses make\n").unwrap();
            fs::hard_link(work.join("b"), work.join("linked")).unwrap();
            let before = tree(&work);
            let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            // The session opens on a healthy disk. A second runtime runs the call, so that its threads are new.
            let outer = runtime();
            let memory = work.join("memory.md");
            let rig = outer.block_on(async {
                Rig::in_root(root.clone(), |builder, _| cxagent_tools::equip_memory(builder, memory.clone(), memory))
            });
            let agent = rig.session.agent();
            let output =
                trial.run(&work, || runtime().block_on(agent.run_tool(tool, arguments.clone(), Authority::Model)));
            let after = tree(&work);
            if trial.is_healthy() {
                assert!(!output.failed && after != before, "{}", output.text);
                healthy = after;
            } else if !output.failed {
                assert!(after == healthy, "{tool} {trial}: {:?}", after.keys());
            } else if may_stay_half_done && output.text.contains("could not be put back") {
                assert!(
                    after.iter().all(|(name, text)| [&before, &healthy].iter().any(|it| it.get(name) == Some(text))),
                    "{trial}"
                );
            } else {
                assert!(after == before, "{tool} {trial}: {}: {:?}", output.text, after.keys());
                failures += 1;
            }
        };
        each(|trial| test(trial, false));
        each_lasting(|trial| test(trial, true));
        assert!(failures >= 10, "{tool}: {failures}");
    }
}
