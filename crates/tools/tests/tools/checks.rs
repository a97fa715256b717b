//! Tests, type checks and lints inside longer command lines.

use std::os::unix::fs::PermissionsExt;

use agent_core::{Authority, Event, ToolOutput};
use serde_json::json;

use crate::rig::{Rig, has};
use crate::shell::shell;

/// Stands in for pytest: `./test.sh fail` fails a test, and the last of its lines is no total.
const RUNNER: &str = r#"#!/bin/sh
case $1 in
fail) echo 'FAILED a.py::test_b - assert 1 == 2'; echo '1 failed, 2 passed in 0.1s'; code=1;;
none) echo 'no tests ran in 0.1s';;
flood) exec yes;;
*) echo '3 passed in 0.1s';;
esac
echo warning >&2
echo last
exit ${code:-0}
"#;
const PASSED: &str = "[`./test.sh` passed: 3 passed.]";
const FAILED: &str = "[`./test.sh fail` failed with exit code 1: 2 passed, 1 failed. Failing: a.py::test_b.]";

fn with_runner(script: &str) -> Rig {
    let rig = Rig::new();
    rig.write("test.sh", script);
    std::fs::set_permissions(rig.path("test.sh"), std::fs::Permissions::from_mode(0o755)).unwrap();
    rig
}

async fn run(rig: &Rig, line: &str) -> ToolOutput {
    rig.session.agent().run_tool("run_shell", shell(line), Authority::Model).await
}

fn printed(output: &ToolOutput) -> String {
    output.text.split_inclusive('\n').take(output.facts.content_lines.clone().unwrap().end).collect()
}

#[tokio::test]
async fn a_check_has_its_own_status_and_the_line_means_and_prints_the_same() {
    let rig = with_runner(RUNNER);
    for template in [
        "T && echo next",
        "T; echo $?",
        "T || echo other",
        "! T",
        "T 2>&1 | tail -1",
        "T 2>/dev/null | tail -1; echo ${PIPESTATUS[*]}",
        "T |& cat",
        "T 2>/dev/null |& cat",
        "set -o pipefail; T 2>&1 | tail -1",
        "set -eu; T; echo after",
        "set -euo pipefail; T 2>&1 | tail -2; echo after",
        "(cd . && T; echo after) 2>&1 | tail -2",
        "{ T; } >/dev/null 2>&1",
        "T >/dev/null 2>&1",
        "T &>/dev/null; echo $?",
        "T >'a log' 2>&1; tail -1 'a log'",
        "out=$(T 2>&1); echo \"$? ${#out}\"",
        "if T; then echo yes; else echo no; fi",
        "for i in 1 2; do T; done",
        "run() { T; }; run",
        "T 2>&1 & wait",
        "T <<E && true\ninput\nE\necho $LINENO; missing-program",
        "bash -c 'T 2>&1 | tail -1'",
        "timeout 60 sh -c \"T; true\"",
        "bash -ec 'T' 2>&1 | tail -1",
        "TIMEFORMAT=took; time T 2>&1 | tail -1",
        "exec 9>lock 8>&1; T >&8; cat; echo $# $0",
        "T # a comment\n\ntrue",
    ] {
        for (check, note) in [("./test.sh", PASSED), ("./test.sh fail", FAILED)] {
            let line = template.replace("T ", "\0 ").replace("T;", "\0;").replace("T'", "\0'").replace("! T", "! \0");
            let line = line.replace('\0', check);
            let output = run(&rig, &line).await;
            let plain = std::process::Command::new("bash")
                .args(["-c", &format!("exec 2>&1; {line}")])
                .current_dir(rig.session.folder())
                .output()
                .unwrap();
            assert_eq!(
                (printed(&output), output.facts.exit_code),
                (String::from_utf8(plain.stdout).unwrap(), plain.status.code()),
                "{line}"
            );
            assert!(output.text.replace("`time ", "`").ends_with(note), "{line}\n{}", output.text);
            assert_eq!(output.failed, note == FAILED || !plain.status.success(), "{line}");
        }
    }
}

#[tokio::test]
async fn the_row_gives_the_totals_and_a_run_of_no_tests_is_no_pass() {
    let rig = with_runner(RUNNER);
    for (line, failed, summary, ending) in [
        ("./test.sh", false, "3 passed", "last\n"),
        ("./test.sh fail", true, "exit 1 · 2 passed, 1 failed", "[The command ended with exit code 1.]"),
        ("./test.sh fail | tail -1", true, "2 passed, 1 failed", FAILED),
        (
            "./test.sh none",
            true,
            "no tests ran",
            "[`./test.sh none` exited with 0, but that is no pass: no tests ran.]",
        ),
        ("./test.sh none >/dev/null", true, "no tests ran", "no pass: no tests ran.]"),
        ("./test.sh fail; ./test.sh", true, "5 passed, 1 failed", PASSED),
        ("./test.sh none; echo '9 passed in 1s'", true, "no tests ran", "no pass: no tests ran.]"),
        ("for a in fail pass; do ./test.sh $a; done", true, "5 passed, 1 failed", "Failing: a.py::test_b.]"),
        ("./missing_test.sh | cat", true, "missing_test.sh could not start", "so it checked nothing.]"),
        ("./test.sh flood | head -1", true, "test.sh was cut off", "so it shows nothing.]"),
        ("false && ./test.sh; echo skipped", false, "", "skipped\n"),
        ("pytest() { true; }; pytest; echo done", false, "", "done\n"),
    ] {
        let output = run(&rig, line).await;
        assert_eq!((output.failed, &*output.summary), (failed, summary), "{line}");
        assert!(output.text.ends_with(ending), "{line}\n{}", output.text);
    }
}

#[tokio::test]
async fn tracing_shows_none_of_the_marks() {
    let rig = with_runner(RUNNER);
    let output = run(&rig, "set -x; ./test.sh fail >/dev/null 2>&1; ./test.sh >log 2>&1").await;
    assert_eq!(printed(&output), "+ ./test.sh fail\n+ ./test.sh\n");
}

#[tokio::test]
async fn a_finished_job_tells_of_its_tests() {
    let mut rig = with_runner(RUNNER);
    let line = "until [ -e go ]; do sleep 0.02; done; ./test.sh fail 2>&1 | tail -1";
    rig.ok("run_shell", json!({"command": line, "background": true})).await;
    rig.write("go", "");
    rig.until(|event| matches!(event, Event::Notes(notes) if !notes.is_empty()).then_some(())).await;
    has(&rig.say("Well?").await.text(), &format!("exit code 0. Its output:\nlast\n{FAILED}"));
}

#[tokio::test]
async fn long_test_output_leads_with_its_totals_and_failures() {
    let rig = with_runner(
        "#!/bin/sh\nseq -f '  ✔ case number %g of many' 1500\necho '  1500 passing (1s)'\n[ -z \"$1\" ] && exit\n\
         printf '  1 failing\\n\\n  1) calc\\n       divides:\\n     Error: 2 is not 3\\n'; seq -f 'coverage %g' 200; exit 1\n",
    );
    let text = run(&rig, "cd . && ./test.sh").await.text;
    assert!(
        text.starts_with("Tests: 1,500 passed.\n[… Only the end follows. All the output is in ") && text.len() < 1500,
        "{text}"
    );
    let spill = text.split_once(" is in ").unwrap().1.split_once(" …]").unwrap().0;
    assert_eq!(std::fs::read_to_string(spill).unwrap().lines().count(), 1501);

    let output = run(&rig, "./test.sh fail").await;
    has(
        &output.text,
        "Tests: 1,500 passed, 1 failed.\nFailing:\n  calc > divides\n\n  1) calc\n       divides:\n     Error: 2 is not 3\n",
    );
    assert!(output.facts.partial && !output.text.contains("case number"));
    // What else the line prints was asked for too.
    has(&run(&rig, "./test.sh; seq 1000").await.text, "case number 1 of many");
}

#[tokio::test]
async fn progress_that_redraws_itself_comes_as_its_last_frame() {
    let line =
        r"printf 'start\na\nb\n'; for i in $(seq 5000); do printf '\033[2A\033[1Ga %s\n\033[1Gb %s\n' $i $i; done";
    let output = run(&Rig::new(), line).await;
    assert_eq!((&*output.text, output.facts.partial), ("start\na 5000\nb 5000\n", false));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn checks_are_watched_in_the_sandbox_too() {
    let (rig, _policy) = crate::shell::in_the_real_sandbox();
    rig.write("test.sh", RUNNER);
    for line in ["sh test.sh fail 2>&1 | tail -1", "sh test.sh fail >/dev/null 2>&1; echo last"] {
        assert_eq!(run(&rig, line).await.text, format!("last\n{}", FAILED.replace("./", "sh ")));
    }
}
