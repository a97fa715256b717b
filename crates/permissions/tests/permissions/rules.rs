//! How rules are spelt, and rules about sites, servers and plugins.

use agent_core::{Effect, Gate, GateRequest, Mode, Origin, ToolUse};
use cxagent_permissions::Rule;
use cxagent_testkit::fuzz::Fuzz;

use crate::{Judge, Scratch, always, word};

#[test]
fn lists_split_at_commas_and_spaces_outside_parentheses() {
    let list = "Bash(npm test:*),Edit(src/{a,b}/**)  WebFetch(domain:example.com), mcp__db\nplugin clock tool now Read(*) Bash (ls)";
    let shown: Vec<_> = Rule::parse_list(list).unwrap().iter().map(Rule::to_string).collect();
    let expected = [
        "run_shell(npm test:*)",
        "replace_in_file(src/{a,b}/**)",
        "web_fetch(domain:example.com)",
        "mcp__db",
        "plugin clock tool now",
        "read_file",
        "run_shell(ls)",
    ];
    assert_eq!(shown, expected);
    assert_eq!(Rule::parse_list(&shown.join(",")), Rule::parse_list(list));
}

#[test]
fn a_bad_rule_says_what_is_wrong() {
    for (text, why) in [
        ("", "names no tool"),
        ("(ls)", "names no tool"),
        ("Bash(ls", "does not end with ')'"),
        ("Bash()", "nothing between"),
        ("cargo test", "not a tool's name"),
        ("Read(src/[a)", "not a glob"),
        (&format!("Read({}x{})", "{a,".repeat(300), "}".repeat(300)), "32 braces"),
        (&format!("Read({})", "?".repeat(500_000)), "4096 bytes"),
        ("WebFetch(a b)", "not a host"),
    ] {
        let error = text.parse::<Rule>().unwrap_err().to_string();
        assert!(error.contains(why) && error.contains("tool(pattern)"), "{error}");
    }
}

#[tokio::test]
async fn each_site_asks_once() {
    let scratch = Scratch::new();
    let rules = scratch.trusted(
        "WebFetch(domain:example.com) web_fetch(*.example.org)",
        "",
        "web_fetch(https://bad.example.org/x)",
    );
    let gate = Judge::new(rules, Mode::Plan);
    for (host, verdict) in [
        ("example.com", "allow"),
        ("EXAMPLE.com.:8443", "allow"),
        ("docs.example.org", "allow"),
        ("bad.example.org", "deny"),
        ("example.com.example.net", "ask"),
        ("notexample.org", "ask"),
    ] {
        assert_eq!(word(&gate.effect("http_request", Effect::Reach(host.into())).await), verdict, "{host}");
    }
    for (host, rule) in [("example.net", "web_fetch(example.net)"), ("::1", "web_fetch([::1])")] {
        let offered = always(gate.effect("web_fetch", Effect::Reach(host.into())).await);
        assert_eq!(offered, [[rule]]);
        gate.policy.remember(&offered[0]).unwrap();
        assert_eq!(word(&gate.effect("web_fetch", Effect::Reach(host.into())).await), "allow");
    }
}

fn using(origin: Origin, change: impl FnOnce(&mut ToolUse)) -> Effect {
    let mut usage = ToolUse::default();
    usage.origin = origin;
    change(&mut usage);
    Effect::Use(usage)
}

#[tokio::test]
async fn a_server_has_a_question_and_rules_of_its_own() {
    let scratch = Scratch::new();
    let gate = Judge::new(scratch.trusted("Bash Read Write", "", "mcp__db__drop"), Mode::AcceptEdits);
    let call = async |tool: &str| gate.effect(tool, using(Origin::Mcp("db".into()), |_| {})).await;
    let offered = always(call("mcp__db__query").await);
    assert_eq!(offered, [["mcp__db__query"], ["mcp__db"]]);
    gate.policy.remember(&offered[1]).unwrap();
    let verdicts = [call("mcp__db__insert").await, call("mcp__db2__insert").await, call("mcp__db__drop").await];
    assert_eq!(verdicts.each_ref().map(word), ["allow", "ask", "deny"]);
    gate.session.set_mode(Mode::Plan);
    assert_eq!(word(&call("mcp__db__insert").await), "deny");
    let reading = using(Origin::Mcp("db".into()), |usage| usage.read_only = true);
    assert_eq!(word(&gate.effect("mcp__db__query", reading).await), "allow");
}

#[tokio::test]
async fn always_for_a_plugin_keeps_to_its_scope() {
    let scratch = Scratch::new();
    let gate = scratch.gate(Mode::AcceptEdits);
    let plugin = || Origin::Plugin("browser".into());
    let at = |site: &str| using(plugin(), |usage| usage.scope = Some(site.into()));
    let offered = always(gate.effect("open", at("example.com")).await);
    assert_eq!(offered, [["plugin browser tool open(example.com)"]]);
    gate.policy.remember(&offered[0]).unwrap();
    let verdicts = [gate.effect("open", at("example.com")).await, gate.effect("open", at("example.org")).await];
    assert_eq!(verdicts.each_ref().map(word), ["allow", "ask"]);

    gate.policy.remember(&["plugin browser tool click".into()]).unwrap();
    assert_eq!(always(gate.effect("click", using(plugin(), |usage| usage.once_only = true)).await).len(), 0);
    assert_eq!(word(&gate.effect("click", using(Origin::Plugin("other".into()), |_| {})).await), "ask");
    assert_eq!(word(&gate.effect("title", using(plugin(), |usage| usage.approved = true)).await), "allow");
}

#[tokio::test]
async fn vouching_spares_only_ordinary_questions() {
    let scratch = Scratch::new();
    let gate = Judge::new(scratch.trusted("", "Bash(git push *) sleep", "Bash(rm *) todowrite"), Mode::AlwaysAsk);
    let agent = gate.session.agent();
    for (tool, effect, verdict) in [
        ("run_shell", Some(Effect::Run("make".into())), "allow"),
        ("write_file", Some(Effect::Write(scratch.path("x"))), "allow"),
        ("run_shell", Some(Effect::Run("git push".into())), "ask"),
        ("run_shell", Some(Effect::Run("rm x".into())), "deny"),
        ("read_file", Some(Effect::Read(scratch.path(".env"))), "ask"),
        ("open", Some(using(Origin::Plugin("browser".into()), |_| {})), "ask"),
        ("skill", None, "allow"),
        ("sleep", None, "ask"),
        ("todowrite", None, "deny"),
    ] {
        let mut request = GateRequest::new(&agent, tool, effect.as_slice());
        request.vouched = true;
        assert_eq!(word(&gate.policy.judge(&request).await), verdict, "{tool} {effect:?}");
    }
}

#[test]
fn any_rule_is_refused_or_is_stored_faithfully_and_can_be_applied() {
    let samples = [
        "Bash(npm 'a b' t*:*)",
        "Read(~/src/{a,b}/**/[x-z]?.rs)",
        "WebFetch(domain:*.example.com)",
        "plugin a tool b(c)",
    ];
    let tokens = ["*", "**/", "?", "\\", "'", ",", "/", "..", ":*", "[!", "]", "plugin "];
    let scratch = Scratch::new();
    let mut applied = 0;
    Fuzz::new(samples).tokens(&tokens).nesting(&[("{a,", "}"), ("(", ")")]).text(|text| {
        let rules = Rule::parse_list(text).unwrap_or_default().into_iter().chain(text.parse());
        let mut options = scratch.trusted("", "", "");
        options.rules.ask = rules.inspect(|rule| assert_eq!(rule.to_string().parse().as_ref(), Ok(rule))).collect();
        applied += options.rules.ask.len().min(1);
        options.rules.deny = Rule::parse_list("Bash(make)").unwrap();
        let verdict =
            cxagent_permissions::Policy::new(options).explain("cat ~/src/a/xy.rs src/lib.rs; make", Mode::Plan);
        assert_eq!(verdict.title, "Verdict: deny");
    });
    assert!(applied > 200, "{applied}");
}

#[tokio::test]
async fn the_largest_path_patterns_can_be_applied() {
    let rules = format!("Read({}) Read({}x{})", "?*".repeat(2_048), "{a,b".repeat(32), "}".repeat(32));
    let scratch = Scratch::new();
    let gate = Judge::new(scratch.trusted("", "", &rules), Mode::Plan);
    assert_eq!([gate.read("notes.txt").await, gate.read("bba").await].each_ref().map(word), ["allow", "deny"]);
}

#[tokio::test]
async fn a_rule_names_a_tool_by_the_aliases_that_it_declares() {
    let scratch = Scratch::new();
    let aliases = ["ship_it".to_owned()];
    let effects = [Effect::Use(ToolUse::default())];
    for (allow, ask, deny, expected) in [
        ("ShipIt", "", "", "allow"),
        ("deploy", "ship-it", "", "ask"),
        ("deploy", "", "ship_it", "deny"),
        ("ship", "", "", "ask"),
    ] {
        let gate = Judge::new(scratch.trusted(allow, ask, deny), Mode::AcceptEdits);
        let agent = gate.session.agent();
        let mut request = GateRequest::new(&agent, "deploy", &effects);
        request.aliases = &aliases;
        assert_eq!(word(&gate.policy.judge(&request).await), expected, "{allow} {ask} {deny}");
    }
}
