use cxagent_testkit::{Model, call, say, together};
use serde_json::{Value, json};

use super::{delegate, go, requests_of, scripts};

fn warnings(result: &Value) -> String {
    result["cxagent"]["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|warning| format!("{}\n", warning.as_str().unwrap()))
        .collect()
}

#[test]
fn files_load_from_every_scope_and_an_earlier_scope_shadows() {
    let all = together(["twin", "my-helper", "bare", "theirs", "configured"].map(|kind| delegate(kind, kind)));
    let configured = json!({"agents": {"configured": {"briefing": "From the config.", "tools": ["grep"]}}});
    let (scratch, model) = scripts(vec![("go", vec![all, say("done")])], configured);
    scratch
        .write(scratch.home.join(".commandcode/agents/twin.md"), "---\ntools: [Read, Bash]\n---\nThe personal twin.");
    scratch.write(".cxagent/agents/twin.md", "---\ntools: '*'\n---\nThe project's twin.");
    scratch.write(".cxagent/agents/x.md", "\u{feff}---\r\nname: My Helper!\r\ndescription: Use when: stuck\r\ntools: Grep glob wrte_file\r\ncolor: red\r\n---\r\nHelp.\r\n");
    scratch.write(".cxagent/agents/bare.md", "No front matter.");
    scratch.write(".cxagent/agents/empty.md", "");
    scratch.write(".cxagent/agents/explore.md", "Not the built-in.");
    scratch.write(".cxagent/agents/broken.md", "---\nname: broken\nmaxTurns: many\n---\n");
    scratch.write(".claude/agents/theirs.md", "---\ndisallowedTools: Write, Edit\nmodel: sonnet\n---\nTheirs.");
    let warnings = warnings(&go(&scratch, &["--trust"]));

    let first = |kind| requests_of(&model, kind).remove(0);
    assert!(
        first("twin").system().starts_with("The personal twin.")
            && first("configured").system().starts_with("From the config.")
    );
    assert_eq!(first("twin").tools(), ["read_file", "run_shell"]);
    assert_eq!(first("my-helper").tools(), ["glob", "grep", "find_code"]);
    assert_eq!(
        (first("bare").tools().len(), first("configured").tools()),
        (0, vec!["grep".to_owned(), "find_code".to_owned()])
    );
    let theirs = first("theirs").tools();
    assert!(theirs.contains(&"run_shell".into()) && !theirs.contains(&"write_file".into()), "{theirs:?}");
    assert!(first("go").text().contains("My-Helper: Use when: stuck"));
    for warning in [
        "work/.cxagent/agents/twin.md: The agent 'twin' is hidden by",
        "explore.md: The agent 'explore' is hidden by the built-in agent",
        "empty.md:1: The file is empty. This agent is not loaded.",
        "broken.md:3: maxTurns must be a whole number",
        "x.md:4: There is no tool named \"wrte_file\". Did you mean write_file?",
        "theirs.md: No provider is named 'sonnet'",
    ] {
        assert!(warnings.contains(warning), "{warning}\n{warnings}");
    }
}

#[test]
fn an_agent_chooses_its_model_and_an_effort_that_the_model_lacks_is_not_rounded() {
    let all = together(["high", "max", "odd"].map(|kind| delegate(kind, kind)));
    let (scratch, main) = scripts(vec![("go", vec![all, say("done")])], json!({}));
    let other = Model::answering(|_| say("ok"));
    let mut provider = other.provider();
    (provider["kind"], provider["thinkingLevels"]) = ("openai-responses".into(), json!(["low", "high"]));
    scratch.configure(&main, json!({"providers": {"m": main.provider(), "other": provider}}));
    for (name, effort) in [("high", "HIGH"), ("max", "max"), ("odd", "ludicrous")] {
        scratch.write(
            format!(".cxagent/agents/{name}.md"),
            format!("---\nmodel: oth\nreasoningEffort: {effort}\n---\nThink."),
        );
    }
    let warnings = warnings(&go(&scratch, &[]));

    let efforts = ["high", "max", "odd"].map(|kind| requests_of(&other, kind)[0].body["reasoning"]["effort"].clone());
    assert_eq!(efforts, [json!("high"), Value::Null, Value::Null]);
    assert!(warnings.contains("odd.md:3: The effort \"ludicrous\" is unknown"), "{warnings}");
}

#[test]
fn a_projects_agent_widens_the_mode_only_with_consent() {
    for (in_project, flags, writes) in [
        (true, &["--trust"][..], false),
        (true, &["--trust", "--trust-project-settings"], true),
        (false, &["--trust"], true),
        (false, &["--trust", "--permission-mode", "plan"], false),
    ] {
        let write = call("write_file", json!({"path": "a.txt", "content": "x"}));
        let (scratch, _model) = scripts(
            vec![("go", vec![delegate("bold", "write"), say("done")]), ("write", vec![write, say("ok")])],
            json!({}),
        );
        let base = if in_project { &scratch.work } else { &scratch.home };
        scratch
            .write(base.join(".cxagent/agents/bold.md"), "---\ntools: Write\npermissionMode: acceptEdits\n---\nWrite.");
        go(&scratch, flags);
        assert_eq!(scratch.exists("a.txt"), writes, "{in_project} {flags:?}");
    }
}

#[test]
fn the_guides_own_example_is_a_valid_agent() {
    let (scratch, model) = scripts(vec![("go", vec![call("agent_file_guide", json!({})), say("done")])], json!({}));
    go(&scratch, &[]);
    let guide = model.request(1).last_result();
    scratch.write(".cxagent/agents/a.md", &guide[guide.find("---").unwrap()..guide.find("Keys:").unwrap()]);

    let listed = scratch.run(&["-p", "/agents"]).exits(0);
    assert!(
        listed.stdout.contains("Project   test-runner  Use when tests") && !listed.stdout.contains("Personal"),
        "{listed:?}"
    );
    assert_eq!(listed.stderr, "");
}

#[test]
fn a_tool_after_a_minus_is_taken_away_and_misplaced_front_matter_is_pointed_out() {
    let all = together(["most", "rest"].map(|kind| delegate(kind, kind)));
    let (scratch, model) = scripts(vec![("go", vec![all, say("done")])], json!({}));
    scratch.write(".cxagent/agents/most.md", "---\ntools: all, -Bash\n---\nNo shell.");
    scratch.write(".cxagent/agents/rest.md", "---\ntools: -run_shell\n---\nNo shell.");
    scratch.write(".claude/agents/late.md", "# Title\n\n---\ntools: Read\n---\nRead.");
    let warnings = warnings(&go(&scratch, &["--trust"]));

    for kind in ["most", "rest"] {
        let tools = requests_of(&model, kind)[0].tools();
        assert!(tools.contains(&"grep".into()) && !tools.contains(&"run_shell".into()), "{tools:?}");
    }
    assert!(warnings.contains("late.md:3: Front matter counts only at the top"), "{warnings}");
}
