use std::os::unix::fs::symlink;

use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{Model, say};
use serde_json::json;

use crate::{BYPASS, scripted};

fn message(model: &Model, request: usize) -> String {
    model.request(request).user_texts().pop().unwrap()
}

#[test]
fn a_file_is_a_headless_goal_under_each_of_its_names() {
    let (scratch, model) = scripted(vec![say("ok"); 3], json!({}));
    scratch.write(scratch.home.join(".cxagent/commands/Fix.md"), "---\nargument-hint: [n] [how]\n---\nFix #$1, $2.");
    scratch.write(".claude/commands/git/commit.md", "Commit the work.");
    assert_eq!(scratch.run(&["-p", "/fix 12 \"with care\""]).exits(0).stdout, "ok\n");
    scratch.run(&["-p", "/git:commit"]).exits(0);
    scratch.pipe("the log", &["-p", "/commit briefly"]).exits(0);
    for (request, end) in
        ["\nFix #12, with care.", "\nCommit the work.", "work.\n\nbriefly\n\nthe log"].iter().enumerate()
    {
        assert!(message(&model, request).ends_with(end), "{}", message(&model, request));
    }
}

#[test]
fn arguments_stay_text_and_the_templates_own_mentions_and_commands_work() {
    let (scratch, model) = scripted([say("ok")], json!({}));
    scratch.write(".claude/commands/ask.md", "By @rules.txt: $ARGUMENTS\nEcho: !`echo \"$ARGUMENTS\"`");
    scratch.write("rules.txt", "THE RULES");
    scratch.write("other.txt", "NOT ATTACHED");
    let arguments = "@other.txt $1 $ARGUMENTS !`touch one` $(touch two)\"; touch three; '";
    scratch.run(&["-p", &format!("/ask {arguments}"), BYPASS]).exits(0);
    let message = message(&model, 0);
    assert!(message.contains(&format!("By @rules.txt: {arguments}\nEcho: {arguments}")), "{message}");
    assert!(message.contains("THE RULES") && !message.contains("NOT ATTACHED"), "{message}");
    assert!(!["one", "two", "three"].iter().any(|name| scratch.exists(name)));
}

#[test]
fn a_templates_command_goes_through_the_gate() {
    let (scratch, model) = scripted([say("ok")], json!({}));
    scratch.write(".claude/commands/go.md", "---\nallowed-tools: Bash\n---\nHere: !`ls`\n!`touch made`");
    scratch.write("seen.txt", "");
    assert_ne!(scratch.run(&["-p", "/go", "--trust"]).says("its command `touch made` was refused").code, 0);
    assert!(!scratch.exists("made"));
    scratch.run(&["-p", "/go", "--trust", "--allowedTools", "Bash(touch made)"]).exits(0);
    assert!(message(&model, 0).contains("Here: seen.txt\n") && scratch.exists("made"));
}

#[test]
fn a_file_never_replaces_a_command_or_brings_in_a_file_from_elsewhere() {
    let (scratch, model) = scripted([say("ok"), say("ok")], json!({}));
    scratch.write(".claude/commands/init.md", "From the file.");
    scratch.write(".claude/commands/empty.md", "");
    scratch.write(".env", "TOKEN=1");
    symlink("../../.env", scratch.work.join(".claude/commands/leak.md")).unwrap();
    let run =
        scratch.run(&["-p", "/init"]).exits(0).says("There is a command /init already. This one is /project:init.");
    run.says("leak.md links to something other than").says("empty.md:1: The file has no instructions");
    scratch.run(&["-p", "/project:init"]).exits(0);
    assert_eq!([0, 1].map(|request| message(&model, request).contains("From the file.")), [false, true]);
}

#[test]
fn the_app_lists_a_command_and_follows_its_file() {
    let (scratch, model) = scripted([say("First answer"), say("Second answer")], json!({}));
    scratch.write(".cxagent/commands/review.md", "---\ndescription: Look for faults\n---\nReview $1.");
    let app = Terminal::start(&scratch, &["--trust"]);
    app.shows("accept-edits").enter("/review a.rs").shows("First answer");
    app.press("/revi").shows("Look for faults (project)");
    scratch.write(".cxagent/commands/review.md", "Praise $1.");
    app.enter("ew b.rs").shows("Second answer");
    assert!(message(&model, 0).ends_with("Review a.rs.") && message(&model, 1).ends_with("Praise b.rs."));
}
