//! `--worktree`, `/land` and `/discard`, headless.

use cxagent_testkit::{Reply, Scratch, call, say};
use serde_json::json;

use super::{BROKEN, CHECK, assert_nothing_is_left, copies, edit, fix, has, project, repository, run, sh, shell};
use crate::scripted;

/// A repository, and a kept copy in which the model has made these calls.
fn worked_on(calls: impl IntoIterator<Item = Reply>, before: &str) -> (Scratch, cxagent_testkit::Model) {
    let (scratch, model) = scripted(calls.into_iter().chain([say("Done.")]), json!({"verify": ""}));
    repository(&scratch);
    sh(&scratch, before);
    run(&scratch, "Make it add.", &["--worktree"]).exits(0);
    (scratch, model)
}

#[test]
fn the_work_is_proved_in_a_copy_of_the_present_files_and_lands_beside_the_users_own() {
    let script = [shell("cat notes.txt node_modules/a/b .env; ls gone.txt"), fix(), say("Done.")];
    let (scratch, model) = scripted(script, json!({}));
    repository(&scratch);
    sh(
        &scratch,
        "touch gone.txt; git add .; git commit -qm more; rm gone.txt; echo uncommitted > notes.txt; echo KEY=1 > .env
        echo node_modules > .git/info/exclude; mkdir -p node_modules/a; echo installed > node_modules/a/b",
    );
    let status = sh(&scratch, "git status --porcelain");
    let finished = run(&scratch, "Make it add.", &["--worktree", "add", "--verify", CHECK]).exits(0);

    let (result, copy) = (&finished.json()["cxagent"], &copies(&scratch)[0]);
    has(&model.request(1).last_result(), "uncommitted\ninstalled\nKEY=1\nls: ");
    has(&model.request(0).system(), copy.to_str().unwrap());
    assert_eq!(
        json!([result["proof"], result["changedFiles"], result["worktree"]["path"]]),
        json!(["proved", ["sum.sh"], copy])
    );
    has(&finished.stderr, &format!("cxagent -p '/land {}' --trust", result["worktree"]["name"].as_str().unwrap()));
    assert_eq!((scratch.read("sum.sh").as_str(), sh(&scratch, "git status --porcelain")), (BROKEN, status));
    assert!(!sh(&scratch, "git cat-file --batch-all-objects --batch | tr -cd '[:print:]'").contains("KEY=1"));

    let meanwhile = BROKEN.replace("The end", "Mine");
    scratch.write("sum.sh", &meanwhile);
    run(&scratch, "/land", &[]).exits(0).says("Landed 1 file");
    assert_eq!(scratch.read("sum.sh"), meanwhile.replace(" - ", " + "));
    assert_nothing_is_left(&scratch);
    scratch.run(&["undo"]).exits(0);
    assert_eq!(scratch.read("sum.sh"), meanwhile);
}

#[test]
fn every_kind_of_change_lands_and_is_undone() {
    let changes =
        "git mv test.sh 'a test.sh'; chmod +x sum.sh; ln -s sum.sh link; rm -r was-folder was-file; echo f > was-folder
        mkdir was-file; printf '\\0\\1' > was-file/bin; echo built > out.log; git add sum.sh; git commit -qm own";
    let write = call("write_file", json!({"path": "asked-for.log", "content": "kept"}));
    let before =
        "mkdir was-folder; touch was-folder/a was-file; echo '*.log' > .gitignore; git add .; git commit -qm more";
    let (scratch, _model) = worked_on([shell(changes), write], before);
    let listing = "find . -name .git -prune -o ! -name out.log -print | sort | xargs -I% sh -c 'ls -ld \"%\" | cut -c1-4; echo \"%\"'";
    let [old, new] =
        [&scratch.work, &copies(&scratch)[0]].map(|top| sh(&scratch, &format!("cd '{}'; {listing}", top.display())));

    run(&scratch, "/land", &["-c"]).exits(0).says("Left out, since git does not follow them: out.log.");
    assert_eq!((sh(&scratch, listing), scratch.read("asked-for.log").as_str()), (new, "kept"));
    scratch.run(&["undo"]).exits(0);
    assert_eq!(sh(&scratch, listing), old);
}

#[test]
fn a_conflict_changes_nothing_until_the_model_has_resolved_it() {
    let resolve = shell("grep -c '^<<<<<<<' sum.sh; printf 'sum() { echo $(($2 + $1)); }\\n' > sum.sh");
    let script = [fix(), shell("echo new > new.txt"), say("Done."), say("Not yet."), resolve, say("Resolved.")];
    let (scratch, model) = scripted(script, json!({"verify": ""}));
    repository(&scratch);
    run(&scratch, "Make it add.", &["--worktree"]).exits(0);
    let mine = BROKEN.replace("$1 - $2", "$2 - $1");
    scratch.write("sum.sh", &mine);
    scratch.write("mine.txt", "mine");

    run(&scratch, "/land", &["-c"]).exits(2).says("sum.sh (both sides changed the same lines)");
    assert_eq!((scratch.read("sum.sh"), scratch.exists("new.txt")), (mine, false));
    run(&scratch, "/land --resolve", &["-c"]).exits(0);
    run(&scratch, "/land", &["-c"]).exits(2).says("still has the marks of a conflict");
    run(&scratch, "Go on.", &["-c"]).exits(0);
    assert_eq!(model.request(5).last_result(), "1\n");
    run(&scratch, "/land", &["-c"]).exits(0);
    assert_eq!(sh(&scratch, "cat sum.sh new.txt mine.txt"), "sum() { echo $(($2 + $1)); }\nnew\nmine");
    assert_nothing_is_left(&scratch);
}

#[test]
fn a_commit_has_none_of_the_users_uncommitted_work() {
    let (scratch, _model) =
        worked_on([fix()], "echo '# Mine.' >> sum.sh; echo staged > staged.txt; git add staged.txt");
    run(&scratch, "/land --commit", &["-c"]).exits(0).says("as the commit");
    assert_eq!(sh(&scratch, "git log -1 --format='%an: %s' --name-only"), "test: Make it add.\n\nsum.sh\n");
    assert_eq!(sh(&scratch, "git show HEAD:sum.sh"), BROKEN.replace(" - ", " + "));
    assert_eq!(sh(&scratch, "git status --porcelain; git diff -U0 | tail -1"), "A  staged.txt\n M sum.sh\n+# Mine.\n");
    has(&scratch.run(&["undo"]).stdout, "Make it add.");

    let (scratch, _model) = worked_on([edit("notes.txt", "mine", "ours")], "echo mine > notes.txt");
    run(&scratch, "/land --commit Notes", &[]).exits(2).says("build on some that you have not committed");
    assert_eq!(scratch.read("notes.txt"), "mine\n");
}

#[test]
fn a_kept_branch_can_be_landed_later_and_a_discarded_copy_is_gone() {
    let (scratch, _model) = worked_on([fix()], ":");
    run(&scratch, "/land --keep", &["-c"]).exits(0).says("kept on the branch cxagent/work-");
    assert_eq!(copies(&scratch).len(), 0);
    has(&sh(&scratch, "git log -p -1 --branches=cxagent"), "+sum() { echo $(($1 + $2)); }");
    run(&scratch, "/land nothing", &[]).exits(2).says("These are kept: work-");
    run(&scratch, "/land work", &[]).exits(0);
    sh(&scratch, CHECK);
    assert_nothing_is_left(&scratch);

    let (scratch, _model) = worked_on([fix()], ":");
    run(&scratch, "/discard", &["-c"]).exits(0);
    assert_eq!(scratch.read("sum.sh"), BROKEN);
    assert_nothing_is_left(&scratch);
}

#[test]
fn the_users_own_paths_never_lead_out_of_the_copy() {
    let scratch = crate::scratch();
    let own = scratch.work.join("sum.sh").display().to_string();
    let script =
        [edit(&own, " - ", " + "), shell(&format!("rm {own}")), call("exit_worktree", json!({})), say("Done.")];
    let model = cxagent_testkit::Model::new(script);
    scratch.configure(&model, json!({"verify": ""}));
    repository(&scratch);
    run(&scratch, "Go.", &["--worktree"]).exits(0);
    let results = model.request(3).results();
    has(&results[1], "is the user's folder");
    has(&results[2], "Finish the work here");
    assert_eq!(scratch.read("sum.sh"), BROKEN);
    has(&scratch.read(copies(&scratch)[0].join("sum.sh")), " + ");
}

#[test]
fn a_folder_with_no_repository_gets_a_copy_too_and_an_unused_copy_goes() {
    let (scratch, _model) = scripted([say("Nothing to do."), fix(), say("Done.")], json!({"verify": CHECK}));
    project(&scratch);
    run(&scratch, "Look.", &["--worktree", "--verify", ""]).exits(0);
    assert_nothing_is_left(&scratch);
    assert_eq!(scratch.run(&["-p", "--worktree", "Make it add.", crate::BYPASS]).exits(0).stdout, "Done.\n");
    run(&scratch, "/land --commit", &[]).exits(2).says("no git repository");
    run(&scratch, "/land", &[]).exits(0);
    assert_eq!(sh(&scratch, "sh test.sh; ls -A"), "sum.sh\ntest.sh\n");
    assert_nothing_is_left(&scratch);
}

#[test]
fn without_trust_there_is_no_copy_and_no_work() {
    let (scratch, model) = scripted([fix(), say("Done.")], json!({}));
    repository(&scratch);
    scratch.run(&["-p", "Go.", "--worktree", "--allowedTools", "Edit"]).exits(1).says("needs a trusted folder");
    assert_eq!((model.requests().len(), scratch.read("sum.sh").as_str()), (0, BROKEN));
}

#[test]
fn a_workers_worktree_lands_the_same_way() {
    let script = [
        call("agent", json!({"prompt": "Fix it."})),
        call("enter_worktree", json!({})),
        fix(),
        say("Fixed."),
        say("Done."),
    ];
    let (scratch, _model) = scripted(script, json!({"verify": ""}));
    repository(&scratch);
    run(&scratch, "Go.", &[]).exits(0).says("To see and land them: /land w1-");
    run(&scratch, "/land w1", &[]).exits(0);
    sh(&scratch, CHECK);
    assert_nothing_is_left(&scratch);
}

#[test]
fn a_record_of_version_1_is_landed() {
    let (scratch, _model) = scripted([], json!({}));
    repository(&scratch);
    let store = scratch.data_folder().join("worktrees");
    let add = format!(
        "git worktree add -q -b cxagent/old '{0}/old'; echo landed > '{0}/old/new.txt'; git rev-parse HEAD",
        store.display()
    );
    let record = include_str!("copy-1.json").replace("BASE", sh(&scratch, &add).trim());
    scratch.write(
        store.join("old.json"),
        record.replace("STORE", store.to_str().unwrap()).replace("PROJECT", scratch.work.to_str().unwrap()),
    );
    run(&scratch, "/land old", &[]).exits(0);
    assert_eq!(scratch.read("new.txt"), "landed\n");
}

#[test]
#[ignore = "needs python3-venv"]
fn an_editable_install_leads_into_the_copy() {
    let show = shell(
        "python -c 'import app; print(app.WHERE)'; env -u PYTHONPATH .venv/bin/python -c 'import app; print(app.WHERE)'; head -1 .venv/bin/tool",
    );
    let (mut scratch, model) =
        scripted([edit("src/app.py", "user", "copy"), show, say("Done.")], json!({"verify": ""}));
    repository(&scratch);
    sh(
        &scratch,
        "mkdir src; echo 'WHERE = \"user\"' > src/app.py; touch pyproject.toml; echo .venv > .gitignore
        /usr/bin/python3 -m venv --without-pip .venv; echo \"#!$PWD/.venv/bin/python\" > .venv/bin/tool
        echo \"$PWD/src\" > \"$(echo .venv/lib/*/site-packages)/__editable__.app.pth\"",
    );
    scratch.set_env("PATH", &format!("{}/.venv/bin:/usr/bin:/bin", scratch.work.display()));
    run(&scratch, "Go.", &["--worktree"]).exits(0);
    assert_eq!(
        model.request(2).last_result(),
        format!("copy\ncopy\n#!{}/.venv/bin/python\n", copies(&scratch)[0].display())
    );
}

#[test]
fn a_conflict_that_has_no_marks_is_never_settled_against_the_user() {
    let (scratch, model) =
        scripted([shell("rm sum.sh; echo new > new.txt"), say("Done."), say("Left.")], json!({"verify": ""}));
    repository(&scratch);
    run(&scratch, "Tidy up.", &["--worktree"]).exits(0);
    scratch.write("sum.sh", "mine");
    run(&scratch, "/land --resolve", &["-c"]).exits(0);
    has(&model.request(2).text(), "sum.sh (it could not be merged, so it is now as the user has it");
    run(&scratch, "/land", &["-c"]).exits(0);
    assert_eq!(sh(&scratch, "cat sum.sh new.txt"), "minenew\n");
}

#[test]
fn a_commands_edit_of_an_ignored_file_keeps_the_copy_and_is_named() {
    let before = "echo local > .git/info/exclude; mkdir local; echo 1 > local/settings";
    let (scratch, _model) = worked_on([shell("sleep 0.1; echo 2 >> local/settings")], before);
    run(&scratch, "/commit", &["-c"]).exits(2).says("/land --commit");
    run(&scratch, "/fork", &["-c"]).exits(2).says("Only one session");
    run(&scratch, "/land", &["-c"]).exits(0).says("git does not follow them: local.");
}

#[test]
fn a_kept_branch_that_the_user_works_on_is_not_deleted() {
    let (scratch, _model) = worked_on([fix()], "true");
    run(&scratch, "/land --keep", &["-c"]).exits(0);
    sh(&scratch, "git checkout -q $(git branch --list 'cxagent/*'); git commit -q --allow-empty -m Mine");
    run(&scratch, "/discard", &[]).exits(0);
    assert_eq!(sh(&scratch, "git log -1 --format=%s"), "Mine\n");
}
