use std::fs;

use serde_json::json;

use super::*;

fn parse(text: &str) -> Result<Config, String> {
    let document = Document::parse(Path::new("config.json"), text).map_err(|error| error.0)?;
    Config::read(document, Path::new("/")).map_err(|error| error.0)
}

#[test]
fn a_bad_value_names_the_file_line_and_key() {
    for (text, error) in [
        ("{\n\"orchestrator\": {\n\"maxTurns\": -1}}", "config.json:3: orchestrator.maxTurns: This must be a whole"),
        ("{\"providers\": {\"a\": {\n\"kind\": \"gpt\"}}}", "config.json:2: providers.a.kind: "),
        ("{\"providers\": {\"a\": {\n\n\"baseUrl\": \"ftp://x\"}}}", "config.json:3: providers.a.baseUrl: "),
        ("{\"providers\": []}", "config.json:1: providers: This must be an object"),
        ("{\"permissions\": {\"deny\": [\"grep\",\n\"Bash(x\"]}}", "config.json:2: permissions.deny[1]: "),
        (
            "{\"providers\": {\"local\": {}},\n\"classifier\": \"locl\"}",
            "config.json:2: classifier: No provider is named",
        ),
        ("{\n“theme”: 1}", "config.json:2: "),
        ("```json\n{}\n```", "config.json:1: Unexpected token, in column 1. Remove the lines with"),
        ("{\n# mine\n}", "config.json:2: Unexpected token, in column 1. A comment begins with //"),
        (
            r#"{"providers": {"a": {"url": "http://127.0.0.1:1"}}}"#,
            "config.json:1: providers.a.url: A server's address",
        ),
        ("{\r\"providers\":\r\n[]}", "config.json:3: providers: "),
        ("\n[]", "config.json:2: The file must hold one object"),
        (&format!("{{\"a\": {}{}}}", "[".repeat(64), "]".repeat(64)), "config.json:1: This is nested more than 64"),
        (&"[".repeat(100_000), "config.json:1: "),
    ] {
        let got = parse(text).err().unwrap_or_default();
        assert!(got.starts_with(error), "{error} <> {got}");
    }
}

#[test]
fn an_unknown_key_is_a_warning_with_the_nearest_known_one() {
    let text = r#"{"//": ["a note"], "providers": {"//a": "a note", "a": {
        "contextWindwo": 1}}, "llmAgent": {"tools": ["read_flie", "mcp__db", "Bash"]}}"#;
    assert_eq!(
        parse(text).unwrap().document.take_warnings(),
        [
            "config.json:2: providers.a.contextWindwo: This key is unknown, and is ignored. Did you mean \"contextWindow\"?",
            "config.json:2: llmAgent.tools: No built-in tool is named \"read_flie\". Did you mean \"read_file\"?",
        ]
    );
}

#[test]
fn the_threshold_is_tokens_or_a_share() {
    for (written, share, tokens) in [("40000", 1.0, Some(40_000)), ("0.5", 0.5, None), ("\"70%\"", 0.7, None)] {
        let settings = parse(&format!("{{orchestrator: {{contextCompressThreshold: {written}}}}}")).unwrap().settings;
        assert_eq!((settings.compact_at_share, settings.compact_at_tokens), (share, tokens));
    }
}

#[test]
fn a_missing_variable_spoils_only_its_own_provider() {
    let config = parse(r#"{"providers": {"a": {"apiKey": "${CXAGENT_NEVER_SET}"}, "b": {}}}"#).unwrap();
    assert!(
        config.providers[0].unusable.as_ref().unwrap().0.contains("providers.a.apiKey: The variable CXAGENT_NEVER")
    );
    assert!(config.providers[1].unusable.is_none());
}

#[test]
fn placeholders_are_filled_in_once() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("key"), "${PATH}\r\n").unwrap();
    let text = "{file:key} {env:CARGO_PKG_NAME} ${CARGO_PKG_NAME} ${CXAGENT_NEVER_SET:-é} $${A} $5 {x} ${";
    let expanded = placeholders::expand(text, folder.path());
    assert_eq!(expanded.unwrap(), "${PATH} cxagent-runtime cxagent-runtime é ${A} $5 {x} ${");
}

#[test]
fn saving_keeps_comments_unknown_keys_and_links() {
    let folder = tempfile::tempdir().unwrap();
    let (real, link) = (folder.path().join("dotfiles.json"), folder.path().join("config.json"));
    fs::write(&real, "{\r\n  // mine\r\n  \"web\": {\"port\": 1},\r\n  \"theme\": \"dark\",\r\n}\r\n").unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();

    save(&link, &[(&["theme"], Some(json!("light"))), (&["sandbox", "enabled"], None)]).unwrap();
    let saved = "{\r\n  // mine\r\n  \"web\": {\"port\": 1},\r\n  \"theme\": \"light\",\r\n}\r\n";
    assert_eq!(fs::read_to_string(&real).unwrap(), saved);

    let refused = save(&link, &[(&["orchestrator", "maxTurns"], Some(json!("many")))]);
    assert!(refused.unwrap_err().0.contains("orchestrator.maxTurns"));
    assert_eq!(fs::read_to_string(&link).unwrap(), saved);
}

#[test]
fn a_key_is_the_same_in_every_style() {
    let config = parse(r#"{"providers": {"a": {"base_url": "http://127.0.0.1:1", "API-Key": "k"}}}"#).unwrap();
    let provider = &config.providers[0].config;
    assert_eq!((provider.base_url.as_deref(), provider.api_key.as_deref()), (Some("http://127.0.0.1:1"), Some("k")));
    assert!(config.document.take_warnings().is_empty());

    let twice = parse("{\"pass_env\": \"A\",\n\"passEnv\": \"B\"}").unwrap();
    assert_eq!(twice.pass_env, ["B"]);
    assert_eq!(
        twice.document.take_warnings(),
        ["config.json:1: pass_env: This is set again in line 2, which is what counts."]
    );
}

#[test]
fn saving_finds_a_key_in_any_style_and_a_name_only_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.json");
    fs::write(&path, r#"{"pass_env": "A", "mcp": {"ab": 1, "AB": 2, "a-b": 3}}"#).unwrap();
    let after = changed(&path, &[(&["passEnv"], Some(json!("B"))), (&["mcp", "ab"], None)]).unwrap();
    assert_eq!(
        Document::parse(&path, &after).unwrap().root().json(),
        json!({"pass_env": "B", "mcp": {"AB": 2, "a-b": 3}})
    );
}

#[test]
fn a_rule_that_guards_holds_for_both_forms_of_an_accent() {
    let rules = parse(r#"{"permissions": {"allow": "read_file(é)", "deny": "read_file(e\u0301)"}}"#).unwrap().rules;
    let written = |rules: &[Rule]| rules.iter().map(Rule::to_string).collect::<Vec<_>>();
    assert_eq!(written(&rules.allow), ["read_file(é)"]);
    assert_eq!(written(&rules.deny), ["read_file(e\u{301})", "read_file(é)"]);
}

#[test]
fn sandbox_settings_without_the_switch_say_that_it_is_off() {
    let warnings = |text| parse(text).unwrap().document.take_warnings();
    assert!(warnings(r#"{"sandbox": {"hidden": "/x"}}"#)[0].contains("confined only with --sandbox"));
    assert!(warnings(r#"{"sandbox": {"hidden": "/x", "enabled": false}}"#).is_empty());
}

#[test]
fn the_defaults_in_the_reference_are_those_of_an_empty_config() {
    let (empty, limits) = (parse("").unwrap(), cxagent_tools::Limits::default());
    for (path, actual) in [
        ("orchestrator.maxTurns", empty.settings.max_steps.to_string()),
        ("orchestrator.contextCompressThreshold", format!("{:.0}%", empty.settings.compact_at_share * 100.0)),
        ("limits.toolCalls", limits.tool_calls.to_string()),
        ("limits.toolMinutes", (limits.tool_time.as_secs() / 60).to_string()),
    ] {
        assert_eq!(keys::find(path).unwrap().default, actual, "{path}");
    }
}

#[test]
fn what_a_file_can_cost_is_bounded() {
    let rules = |count| format!("{{\"permissions\": {{\"deny\":\n[{}]}}}}", "\"grep\",".repeat(count));
    assert_eq!(parse(&rules(10_000)).unwrap().rules.deny.len(), 10_000);
    assert_eq!(parse(&rules(10_001)).err().unwrap(), "config.json:2: This has more than 10,000 entries.");

    let unknown: String = (0..5_000).map(|index| format!("k{index}: 1,")).collect();
    let warnings = parse(&format!("{{{unknown}}}")).unwrap().document.take_warnings();
    assert_eq!(warnings[100..], ["config.json: There are more than 100 warnings. Fix these first."]);

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("big"), "x".repeat(1 << 20)).unwrap();
    assert!(placeholders::expand(&"{file:big}".repeat(100_000), folder.path()).unwrap_err().contains("2 MiB"));
    let unclosed = "${".repeat(500_000);
    assert_eq!(placeholders::expand(&unclosed, folder.path()), Ok(unclosed));

    let path = folder.path().join("config.json");
    assert!(save(&path, &[(&["theme"], Some(json!("x".repeat(1 << 20))))]).unwrap_err().0.contains("1 MiB"));
    assert!(!path.exists());
}

#[test]
fn saves_at_once_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("config.json");
    std::thread::scope(|threads| {
        for index in 0..10 {
            threads.spawn(move || save(path, &[(&["keys", &format!("a{index}")], Some(json!("f1")))]).unwrap());
        }
    });
    assert_eq!(Document::load(path).unwrap().top().keys().unwrap().len(), 10);
}

#[test]
#[cfg(target_os = "linux")]
fn a_save_that_fails_says_so_and_leaves_the_file_whole() {
    use cxagent_testkit::faults;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.json");
    let text = |theme| format!("{{ /* mine */ \"theme\": \"{theme}\" }}");
    let mut test = |trial: &mut faults::Trial| {
        fs::write(&path, text("dark")).unwrap();
        let saved = trial.run(folder.path(), || save(&path, &[(&["theme"], Some(json!("light")))]));
        assert_eq!(fs::read_to_string(&path).unwrap(), text(if saved.is_ok() { "light" } else { "dark" }), "{trial}");
    };
    faults::each(&mut test);
    faults::each_lasting(&mut test);
}

#[test]
fn a_keys_one_definition_checks_it_and_corrects_its_spelling() {
    let read = |table: &str| {
        let document = Document::parse(Path::new("config.json"), &format!("{{verify: {table}}}")).unwrap();
        let proof = keys::Verify::of(&document.top().verify().unwrap()).unwrap().proof().map_err(|error| error.0);
        (proof.map(|proof| format!("{proof:?}")), document.take_warnings().concat())
    };
    assert_eq!(read("{proof: 'Never'}"), (Ok("Some(Never)".into()), String::new()));
    assert_eq!(
        read("{proof: true}").0.unwrap_err(),
        "config.json:1: verify.proof: This must be one of: auto, always, never."
    );
    assert!(read("{prof: 'never'}").1.ends_with("Did you mean \"proof\"?"));
}
