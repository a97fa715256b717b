//! Seeded variants of command lines that start an agent, and of what it prints.

use cxagent_testkit::fuzz::Fuzz;

use super::recognise::recognise;
use super::reply;

#[test]
fn a_launch_names_a_program_of_the_line_and_a_prompt_with_words() {
    let mut launches = 0;
    Fuzz::new([
        "P=a; ssh -p 22 me@big \"timeout 5 sh -c 'codex exec resume 1 -c model=b -'\" <<EOF\nc\nEOF",
        "P=$(printf '%s' a); echo b | env -u C perl -e 'alarm shift; exec @ARGV' 9 claude -p \"$P\"",
        "reach a bash -s <<< 'acpmux run -m codex/b -n c -- d'",
    ])
    .tokens(&["pi -p ", " -- ", " -m", "ssh a ", "bash;", "P=$P;", "'", "\"", "|", "<<", "$P", "`"])
    .nesting(&[("$(", ")"), ("nohup ", "")])
    .text(|line| {
        if let Some(launch) = recognise(line) {
            assert!(line.replace(['"', '\'', '\\', '\n'], "").contains(launch.program));
            launches += 1;
        }
    });
    assert!(launches > 100, "{launches}");
}

#[test]
fn a_reply_is_made_of_the_lines_of_the_output() {
    Fuzz::new(["a\ntokens used\n1,234\nb\nc\n[The command ended.]", "tokens used: 5"])
        .tokens(&["tokens used", "\n[", ".]", "\n", "7"])
        .text(|output| {
            assert!(reply("codex", output).lines().all(|line| output.contains(line)));
        });
}
