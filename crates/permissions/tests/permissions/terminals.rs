//! Commands that get a terminal, and typing into them.

use agent_core::{Effect, Gate, GateRequest, Mode, Typing, Verdict};

use crate::{Judge, Scratch, always, word};

async fn with_terminal(gate: &Judge, command: &str) -> Verdict {
    let effects = [Effect::Run(command.into()), Effect::Terminal];
    gate.policy.judge(&GateRequest::new(&gate.session.agent(), "run_shell", &effects)).await
}

async fn typed(gate: &Judge, job: &str, text: &str, confined: bool) -> Verdict {
    let mut typing = Typing::default();
    typing.job = job.into();
    typing.command = "bash".into();
    typing.text = text.into();
    typing.confined = confined;
    gate.effect("task_input", Effect::Type(typing)).await
}

#[tokio::test]
async fn a_command_with_a_terminal_never_only_looks() {
    let scratch = Scratch::repository();
    for command in ["git log", "cd src && cat main.rs", "cd src", ""] {
        assert_eq!(word(&with_terminal(&scratch.gate(Mode::AcceptEdits), command).await), "ask", "{command}");
        assert_eq!(word(&with_terminal(&scratch.gate(Mode::Plan), command).await), "deny", "{command}");
        let Verdict::Allow(clearance) = with_terminal(&scratch.gate(Mode::Bypass), command).await else { panic!() };
        assert!(!clearance.read_only, "{command}");
    }
    let gate = Judge::new(scratch.trusted("Bash(git log *) Bash(cat *)", "", ""), Mode::AlwaysAsk);
    assert_eq!(word(&with_terminal(&gate, "cd src && git log").await), "allow");
    assert_eq!(word(&with_terminal(&gate, "cd $OLDPWD && cat x").await), "ask");
}

#[tokio::test]
async fn typing_asks_unless_the_job_is_confined_or_granted_and_the_grant_is_not_saved() {
    let scratch = Scratch::new();
    let options = scratch.trusted("Bash task_input task_input(job-1)", "", "Bash(rm *)");
    let gate = Judge::new(options.clone(), Mode::AcceptEdits);
    assert_eq!(word(&typed(&gate, "job-1", "ls\n", true).await), "allow");
    let offered = always(typed(&gate, "job-1", "ls\n", false).await);
    assert_eq!(offered, [["task_input(job-1)"]]);
    gate.policy.remember(&offered[0]).unwrap();
    for (job, text, expected) in [("job-1", "ls\n", "allow"), ("job-10", "ls\n", "ask"), ("job-1", "rm x\r", "deny")] {
        assert_eq!(word(&typed(&gate, job, text, false).await), expected, "{job} {text}");
    }
    assert!(!scratch.root.join("data").exists());
    assert_eq!(word(&typed(&Judge::new(options, Mode::AcceptEdits), "job-1", "ls\n", false).await), "ask");
    for (mode, expected) in [(Mode::Plan, "deny"), (Mode::Bypass, "allow")] {
        gate.session.set_mode(mode);
        assert_eq!(word(&typed(&gate, "job-2", "ls\n", mode == Mode::Plan).await), expected);
    }
}
