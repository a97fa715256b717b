//! Instruction files, skills and agents.

use cxagent_testkit::{Model, call, say};
use serde_json::json;

use super::{CONSENT, assert_has, shell};
use crate::{BYPASS, scratch, scripted};

#[test]
fn every_agents_instructions_are_sent_once() {
    let (scratch, model) = scripted([say("ok")], json!({}));
    let own = [".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md"].map(|name| scratch.home.join(name));
    let project = [
        "CXAGENT.md",
        ".claude/CLAUDE.md",
        "CLAUDE.local.md",
        ".claude/rules/a.md",
        ".cursorrules",
        ".github/copilot-instructions.md",
        "docs/imported.md",
    ];
    let config = scratch.config_folder().join("CXAGENT.md");
    let all: Vec<_> = own.into_iter().chain(project.map(Into::into)).chain([config]).collect();
    for (index, path) in all.iter().enumerate() {
        scratch.write(path, format!("Mark <{index}>. See @docs/imported.md"));
    }
    scratch.write("GEMINI.md", scratch.read("CXAGENT.md"));
    scratch.run(&["-p", "go", "--trust"]).exits(0);
    let system = model.request(0).system();
    for (index, path) in all.iter().enumerate() {
        assert_eq!(system.matches(&format!("Mark <{index}>")).count(), 1, "{}\n{system}", path.display());
    }
}

#[test]
fn an_import_reaches_nothing_that_a_read_would_ask_about() {
    let (scratch, model) = scripted([say("ok")], json!({"permissions": {"deny": ["Read(denied.md)"]}}));
    for file in [".env", "denied.md", "../outside.md"] {
        scratch.write(file, "not for the model");
    }
    std::os::unix::fs::symlink("../outside.md", scratch.work.join("link.md")).unwrap();
    scratch.write("CLAUDE.md", "@.env @denied.md @../outside.md @link.md");
    scratch.run(&["-p", "go", "--trust"]).exits(0);
    assert!(!model.request(0).text().contains("not for the model"));
    assert_has(&scratch.run(&["-p", "/context", "--trust"]).stdout, &["Not used", "denied.md", "outside.md"]);
}

#[test]
fn a_scoped_rule_comes_with_the_first_file_that_it_covers() {
    let read = |path: &str| call("read_file", json!({"path": path}));
    let (scratch, model) = scripted([read("a.txt"), read("src/a.rs"), read("src/b.rs"), say("ok")], json!({}));
    ["a.txt", "src/a.rs", "src/b.rs"].into_iter().for_each(|file| scratch.write(file, "x"));
    scratch.write(".claude/rules/a.md", "---\npaths:\n  - \"src/**/*.{rs,c}\"\n---\nScoped one");
    scratch.write(".cursor/rules/a.mdc", "---\nglobs: *.rs\nalwaysApply: false\n---\nScoped two");
    scratch.write(".github/instructions/a.instructions.md", "---\napplyTo: '**/*.c, **/*.rs'\n---\nScoped three");
    scratch.run(&["-p", "go", "--trust"]).exits(0);
    assert_eq!([1, 2, 3].map(|index| model.request(index).text().matches("Scoped ").count()), [0, 3, 3]);
}

#[test]
fn a_large_collection_fits_a_small_window_and_is_found_by_search() {
    let find = call("find_tools", json!({"query": "topic97"}));
    let model = Model::new([say("bare"), find, call("skill", json!({"name": "s97"})), say("ok")]);
    let (scratch, mut provider) = (scratch(), model.provider());
    provider["contextWindow"] = 8192.into();
    scratch.configure(&model, json!({"providers": {"m": provider}}));
    scratch.run(&["-p", "go", "--trust"]).exits(0);
    let page = |n| format!("---\ndescription: About topic{n}. {}\nmodel: opus\n---\nBody {n}", "word ".repeat(60));
    (0..150).for_each(|n| scratch.write(format!(".claude/agents/a{n}.md"), page(n)));
    (0..100).for_each(|n| scratch.write(format!(".claude/skills/s{n}/SKILL.md"), page(n)));
    let run = scratch.run(&["-p", "go", "--trust"]).exits(0);
    assert!(run.stderr.lines().count() < 8, "{}", run.stderr);
    let [bare, full] = [0, 1].map(|index| model.request(index).http.body.len());
    assert!(full < bare + 2000, "{bare} grew to {full}");
    assert_has(&model.request(2).last_result(), &["a97", "s97"]);
    assert_has(&model.request(3).last_result(), &["Body 97"]);
}

#[test]
fn skills_answer_to_claude_codes_names_and_forms() {
    let load = call("skill", json!({"skill": "kit:ponder", "args": "deeply"}));
    let (scratch, model) = scripted([load, say("ok")], json!({}));
    let ship = "---\nname: Release Helper\ndescription: d\n---\n```!\necho one\necho two\n```";
    scratch.write(".claude/skills/ship/SKILL.md", ship);
    scratch.write(scratch.config_folder().join("skills/ponder/SKILL.md"), "Think $ARGUMENTS");
    scratch.write(scratch.config_folder().join("commands/make.md"), "!`touch made`");
    std::os::unix::fs::symlink("nowhere", scratch.work.join(".claude/skills/gone")).unwrap();
    scratch.run(&["-p", "/ship", "--trust"]).exits(0).says("a link that leads nowhere");
    assert_has(&model.request(0).user_texts().concat(), &["one\ntwo"]);
    assert_has(&model.request(1).last_result(), &["Think deeply"]);
    assert_ne!(scratch.run(&["-p", "/make", "--trust"]).says("was refused").code, 0);
}

#[test]
fn a_commands_rules_hold_for_its_turn_and_grant_only_with_consent() {
    let turn = || [shell("touch a"), shell("touch b"), say("ok")];
    let (scratch, _model) = scripted([turn(), turn()].into_iter().flatten(), json!({}));
    scratch
        .write(".claude/commands/go.md", "---\nallowed-tools: Bash(touch *)\ndisallowed-tools: Bash(touch b)\n---\nGo");
    for (flag, is_allowed) in [("--trust", false), (CONSENT, true)] {
        scratch.run(&["-p", "/go", flag]).exits(0);
        assert_eq!([scratch.exists("a"), scratch.exists("b")], [is_allowed, false]);
    }
}

#[test]
fn an_agent_gets_its_skills_and_never_runs_without_its_hooks() {
    let delegate = || call("agent", json!({"subagent_type": "careful", "description": "d", "prompt": "go"}));
    let script = [delegate(), say("refused"), delegate(), shell("touch made"), say("blocked"), say("ok")];
    let (scratch, model) = scripted(script, json!({}));
    let hooks = super::guard(super::command("exit 2"));
    scratch
        .write(".claude/agents/careful.md", format!("---\ndescription: d\nskills: [style]\nhooks: {hooks}\n---\nWork"));
    scratch.write(".claude/skills/style/SKILL.md", "---\ndescription: d\n---\nUse tabs");
    scratch.run(&["-p", "go", BYPASS]).exits(0);
    assert_has(&model.request(1).last_result(), &["need the user's consent"]);
    scratch.run(&["-p", "go", BYPASS, CONSENT]).exits(0);
    assert_has(&model.request(3).text(), &["Use tabs"]);
    assert!(!scratch.exists("made") && model.requests().len() == 6);
}

#[test]
fn an_isolated_agent_leaves_the_folder_alone() {
    let delegate = call("agent", json!({"subagent_type": "apart", "description": "d", "prompt": "go"}));
    let (scratch, model) = scripted([delegate, shell("touch made; ls"), say("done"), say("ok")], json!({}));
    scratch.write(".claude/agents/apart.md", "---\ndescription: d\nisolation: worktree\n---\nWork");
    scratch.run(&["-p", "go", BYPASS]).exits(0);
    assert_has(&model.request(2).last_result(), &["made"]);
    assert!(!scratch.exists("made"));
}

#[test]
fn the_originals_workers_need_no_briefing() {
    let agents = json!({"builder": {"maxTurns": 9}, "planner": {"provider": "m"}});
    let (scratch, model) = scripted([say("ok")], json!({"agents": agents}));
    assert_eq!(scratch.run(&["-p", "go", "--trust", "--plugin", "none"]).exits(0).stderr, "");
    assert_has(&model.request(0).body.to_string(), &["builder", "planner"]);
}
