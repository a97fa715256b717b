//! What a result says is also there as data.

use agent_core::{Event, Place, ToolKind};
use serde_json::json;

use crate::rig::{Rig, edit};

#[tokio::test]
async fn a_result_says_which_lines_were_asked_for_and_whether_there_is_more() {
    let mut rig = Rig::new();
    rig.write("a", "1\n2\n3\n");
    rig.write("empty", "");
    for (tool, arguments, lines, partial) in [
        ("read_file", json!({"path": "a"}), 0..3, false),
        ("read_file", json!({"path": "a", "limit": 2}), 0..2, true),
        ("read_file", json!({"path": "a", "offset": 3}), 0..1, true),
        ("read_file", json!({"path": "empty"}), 0..0, false),
        ("read_file", json!({"path": ".", "limit": 1}), 0..1, true),
        ("glob", json!({"pattern": "*"}), 0..2, false),
        ("glob", json!({"pattern": "*.go"}), 0..0, false),
        ("grep", json!({"pattern": "[12]"}), 0..2, false),
        ("grep", json!({"pattern": "absent"}), 0..0, false),
    ] {
        let facts = rig.call(tool, arguments.clone()).await.result.facts;
        assert_eq!((facts.content_lines, facts.partial), (Some(lines), partial), "{tool} {arguments}");
    }
}

#[tokio::test]
async fn a_missing_file_and_a_new_one_are_facts() {
    let mut rig = Rig::new();
    assert!(rig.call("read_file", json!({"path": "a"})).await.result.facts.not_found);
    assert!(rig.call("replace_in_file", edit("a", "b", "c")).await.result.facts.not_found);
    assert!(rig.call("write_file", json!({"path": "a", "content": "b"})).await.result.facts.created);
    assert!(!rig.call("write_file", json!({"path": "a", "content": "c"})).await.result.facts.created);
}

#[tokio::test]
async fn a_call_has_its_kind_and_place() {
    let mut rig = Rig::new();
    rig.write("a", "1\n2\n");
    for (tool, arguments, kind, line) in [
        ("read_file", json!({"path": "a", "offset": 2}), ToolKind::Read, Some(2)),
        ("replace_in_file", edit("a", "1", "one"), ToolKind::Edit, None),
    ] {
        rig.begin(tool, arguments);
        let info = rig.until(|event| if let Event::CallStarted(info) = event { Some(info) } else { None }).await;
        assert_eq!((info.kind, &info.place), (kind, &Some(Place::new(rig.path("a"), line))));
        rig.finish().await;
    }
}
