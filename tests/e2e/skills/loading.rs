use std::os::unix::fs::symlink;
use std::path::Path;

use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{Reply, Scratch, call, say};
use serde_json::json;

use crate::scripted;

fn write_skill(scratch: &Scratch, folder: impl AsRef<Path>, description: &str, body: &str) {
    scratch.write(folder.as_ref().join("SKILL.md"), format!("---\ndescription: {description}\n---\n{body}\n"));
}

fn load(name: &str) -> Reply {
    call("skill", json!({"name": name}))
}

fn read(path: impl AsRef<Path>) -> Reply {
    call("read_file", json!({"path": path.as_ref()}))
}

#[test]
fn the_prompt_has_names_and_descriptions_from_every_folder_and_no_body() {
    let (scratch, model) = scripted([say("none"), load("PDF Forms"), load("deploy"), say("ok")], json!({}));
    scratch.run(&["-p", "go"]).exits(0);
    assert!(!model.request(0).tools().contains(&"skill".into()));

    write_skill(&scratch, scratch.home.join(".claude/skills/twin"), "Personal", "BODY of the first twin");
    write_skill(&scratch, ".cxagent/skills/twin", "Project", "BODY of the second twin");
    write_skill(&scratch, scratch.home.join(".agents/skills/web/sorted"), "Use when: sorting", "BODY");
    let forms = "\u{feff}---\r\nname: PDF Forms\r\ndescription: >\r\n  Fills\r\n  forms\r\nmetadata:\r\n  v: \"1\"\r\n---\r\nBODY $1\r\n";
    scratch.write(".agents/skills/x/skill.md", forms);
    scratch.write(".agents/skills/x/scripts/fill.py", "");
    write_skill(&scratch, ".claude/skills/deploy", "Ships\ndisable-model-invocation: true", "BODY");
    scratch.write(".claude/skills/broken/SKILL.md", "---\nname: broken\n");
    symlink(scratch.work.join(".agents/skills/x"), scratch.work.join(".claude/skills/x")).unwrap();
    let run = scratch.run(&["-p", "go", "--trust"]).exits(0);
    let run = run.says("The skill 'twin' is hidden by").says("broken/SKILL.md:1: The front matter has no closing line");
    assert_eq!(run.stderr.lines().count(), 2, "{}", run.stderr);

    let first = model.request(1).text();
    assert!(first.contains(r#"\nsorted: Use when: sorting\ntwin: Personal\npdf-forms: Fills forms""#), "{first}");
    assert!(!first.contains("BODY") && model.request(3).extends(&model.request(1)));
    let folder = scratch.work.join(".agents/skills/x");
    let start = format!("The skill pdf-forms is in {}. Its relative paths start there.", folder.display());
    let refused = "There is no skill 'deploy'. There are: sorted, twin, pdf-forms.";
    assert_eq!(model.request(3).results(), [format!("{start}\nIts files: scripts/fill.py\n\nBODY $1"), refused.into()]);

    let listed = scratch.run(&["-p", "/skills"]).exits(0).stdout;
    assert!(
        listed.contains("deploy     project, you only  Ships") && listed.contains("twin       personal  "),
        "{listed}"
    );
}

#[test]
fn a_loaded_skills_files_are_read_without_asking_also_after_a_resume() {
    let scratch = crate::scratch();
    let folder = scratch.home.join(".claude/skills/style");
    write_skill(&scratch, &folder, "Style", "See guide.md.");
    scratch.write(folder.join("guide.md"), "Use tabs.");
    scratch.write(scratch.root.join("diary.txt"), "Dear diary");
    symlink(scratch.root.join("diary.txt"), folder.join("link.md")).unwrap();
    let guide = || read(folder.join("guide.md"));
    let script = [guide(), load("style"), guide(), read(folder.join("link.md")), say("one"), guide(), say("two")];
    let model = cxagent_testkit::Model::new(script);
    scratch.configure(&model, json!({}));
    scratch.run(&["-p", "go", "--trust"]).exits(0);
    scratch.run(&["-p", "again", "-c", "--trust"]).exits(0);

    let results = model.request(6).results();
    let denied: Vec<_> = results.iter().map(|result| result.starts_with("Permission denied")).collect();
    assert_eq!(denied, [true, false, false, true, false], "{results:#?}");
    assert!(results[4].contains("Use tabs.") && model.request(6).extends(&model.request(0)));
}

#[test]
fn a_projects_link_opens_nothing_elsewhere() {
    let (scratch, model) = scripted([load("away"), load("up"), read("../other/notes.txt"), say("ok")], json!({}));
    write_skill(&scratch, scratch.root.join("outside"), "Outside", "Outside");
    for file in [".git/HEAD", "other/notes.txt", "part/code.txt", ".claude/skills/README.md"] {
        scratch.write(file, "");
    }
    write_skill(&scratch, "", "The root\nname: up", "The root");
    symlink(scratch.root.join("outside"), scratch.work.join(".claude/skills/away")).unwrap();
    symlink("../..", scratch.work.join(".claude/skills/up")).unwrap();
    let mut command = scratch.command(&["-p", "go", "--trust"]);
    let run = cxagent_testkit::Running::start(command.current_dir(scratch.work.join("part"))).finish();
    run.exits(0).says("away/SKILL.md links to something other than");
    let results = model.request(3).results();
    assert!(
        results[0].starts_with("There is no skill 'away'") && results[2].starts_with("Permission denied"),
        "{results:#?}"
    );
}

#[test]
fn a_long_skill_says_where_it_goes_on_and_many_skills_share_the_room() {
    let (scratch, model) = scripted([load("long"), say("ok")], json!({}));
    let body: String = (4..5000).map(|line| format!("This is line {line}.\n")).collect();
    write_skill(&scratch, ".claude/skills/long", "Long", &body);
    (0..100).for_each(|n| write_skill(&scratch, format!(".claude/skills/s{n}"), &"word ".repeat(200), "Body"));
    scratch.run(&["-p", "go", "--trust"]).exits(0);
    assert!(model.request(0).text().contains("s99: word") && model.request(0).text().len() < 24_000);
    let result = model.request(1).last_result();
    let offset: u32 = result.rsplit("offset ").next().unwrap().trim_end_matches(".]").parse().unwrap();
    assert!(result.contains(&format!("line {}.\n[The skill goes on", offset - 1)), "{offset}");
}

#[test]
fn a_new_skill_comes_as_a_note_and_is_a_command() {
    let (scratch, model) = scripted([say("First answer"), say("Second answer")], json!({}));
    write_skill(&scratch, ".cxagent/skills/old", "Old", "Old body");
    let app = Terminal::start(&scratch, &["--trust", "go"]);
    app.shows("First answer");
    write_skill(&scratch, ".cxagent/skills/fresh", "Fresh", "Greet $ARGUMENTS.");
    app.enter("/fresh the team").shows("Second answer");
    let (first, second) = (model.request(0), model.request(1));
    let message = second.user_texts().pop().unwrap();
    assert!(second.extends(&first) && message.contains("The skills are now:\nfresh: Fresh\nold: Old"), "{message}");
    assert!(message.ends_with("Greet the team."), "{message}");
    app.enter("/skills").shows("project, loaded");
}

#[test]
fn a_skill_and_an_approved_plan_are_given_again_after_a_summary() {
    let plan =
        json!({"summary": "Keep the old flag.", "steps": [{"text": "Rename it", "description": "but not in vendor"}]});
    let script =
        [load("release"), call("submit_plan", plan), say("Begun."), say("More."), say("A summary."), say("On.")];
    let (scratch, model) = scripted(script, json!({}));
    write_skill(&scratch, ".cxagent/skills/release", "Releases", "Tag only from main.");
    scratch.run(&["-p", "go", "--trust"]).exits(0);
    scratch.run(&["-c", "-p", &"More words. ".repeat(500), "--trust"]).exits(0);
    scratch.run(&["-c", "-p", "/compact", "--trust"]).exits(0);
    scratch.run(&["-c", "-p", "Go on.", "--trust"]).exits(0);
    let request = model.request(5);
    assert!(request.text().contains("A summary.") && request.results().is_empty(), "{}", request.text());
    for lasting in ["Tag only from main.", "Keep the old flag.", "but not in vendor"] {
        assert_eq!(request.text().matches(lasting).count(), 1, "{lasting}: {}", request.text());
    }
}
