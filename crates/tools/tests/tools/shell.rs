use std::io;
use std::path::Path;
use std::sync::Arc;

use agent_core::{Answer, Authority, CallState, Command, Event};
use cxagent_os::Confinement;
use serde_json::{Value, json};

use crate::rig::{Rig, has, is_running};

pub(crate) fn shell(command: &str) -> Value {
    json!({"command": command})
}

#[tokio::test]
async fn output_keeps_its_order_and_a_failure_its_code() {
    let rig = Rig::new();
    let agent = rig.session.agent();
    let output =
        agent.run_tool("run_shell", shell("echo a; echo b >&2; echo $FROM_THE_GATE; exit 101"), Authority::Model).await;
    assert_eq!(output.text, "a\nb\ncleared\n[The command ended with exit code 101.]");
    assert_eq!((output.failed, &*output.summary, output.data), (true, "exit 101", json!({"exitCode": 101})));
    let output = agent.run_tool("run_shell", shell("kill -9 $$"), Authority::Model).await;
    assert_eq!((&*output.summary, output.data), ("signal 9", json!({"exitCode": 137})));
    for (command, polling) in [("true && sleep 0", true), ("echo sleep", false)] {
        assert_eq!(agent.run_tool("run_shell", shell(command), Authority::Model).await.polling, polling);
    }
    assert!(!rig.root.path().join("scratch").exists());
}

#[tokio::test]
async fn nothing_can_wait_for_a_person() {
    let mut rig = Rig::new();
    assert_eq!(rig.ok("run_shell", shell("cat; echo $PAGER $GIT_TERMINAL_PROMPT $EDITOR")).await, "cat 0 false\n");
    has(&rig.error("run_shell", shell("read password </dev/tty")).await, "tmux");
}

#[tokio::test]
async fn a_stop_ends_stubborn_children_and_keeps_the_output_that_was_streamed() {
    let mut rig = Rig::new();
    rig.begin("run_shell", shell("trap '' TERM; sleep 300 & echo $! >id; echo partial; wait"));
    let live = rig.until(|event| if let Event::CallOutput { text, .. } = event { Some(text) } else { None }).await;
    assert_eq!(live, "partial\n");
    rig.connection.send(Command::Stop);
    let end = rig.finish().await;
    assert_eq!((end.state, &*end.result.text), (CallState::Stopped, "partial\n[The command was stopped.]"));
    assert!(!is_running(&rig.process_id("id").await));
}

#[tokio::test]
async fn a_timeout_returns_even_if_a_daemon_keeps_the_pipe() {
    let mut rig = Rig::new();
    let command = "setsid sh -c 'echo $$ >daemon; while [ -e daemon ]; do sleep 0.1; done' & echo partial; sleep 300";
    let text = rig.error("run_shell", json!({"command": command, "timeout_seconds": 2})).await;
    assert!(text.starts_with("partial\n[The command timed out after 2.0s"), "{text}");
    assert!(is_running(&rig.process_id("daemon").await));
}

#[tokio::test]
async fn long_output_keeps_both_ends_and_spills_to_a_capped_file() {
    let mut rig = Rig::new();
    let spill = |text: &str| text.split_once(" in ").unwrap().1.split_once(" …]").unwrap().0.to_owned();
    let text = rig.ok("run_shell", shell("seq 100000")).await;
    assert!(text.starts_with("1\n2\n") && text.ends_with("99999\n100000\n") && text.len() <= 32_000);
    has(
        &rig.ok("read_file", json!({"path": spill(&text), "offset": 50_000, "limit": 1})).await,
        "50000\n[Lines 50000-50000 of 100000.",
    );

    has(&rig.ok("run_shell", shell(r"head -c 99999 /dev/zero | tr '\0' '\377'")).await, "All the output is in");
    let text = rig.ok("run_shell", shell(r"yes | head -c 70000000; printf 'end \377'")).await;
    assert!(text.contains("The first 64 MiB are in") && text.ends_with("end \u{fffd}"));
    assert_eq!(Path::new(&spill(&text)).metadata().unwrap().len(), 64 << 20);
    rig.session.close().await;
    assert!(!rig.root.path().join("scratch").exists());
}

#[tokio::test]
async fn a_deleted_folder_gives_way_to_an_empty_one() {
    let mut rig = Rig::new();
    std::fs::remove_dir(rig.session.folder()).unwrap();
    let text = rig.ok("run_shell", shell("ls -A; echo ran")).await;
    assert!(text.starts_with("ran\n[The working folder ") && text.contains("no longer exists"), "{text}");
}

#[tokio::test]
async fn a_command_that_cannot_start_says_why() {
    let mut rig = Rig::new();
    has(&rig.error("run_shell", shell(" ")).await, "must be a shell command");
    let long = shell(&format!(": {}", "x".repeat(4 << 20)));
    has(&rig.session.agent().run_tool("run_shell", long, Authority::Model).await.text, "too long");
}

/// Marks what it confines, or cannot be set up.
struct Marking {
    works: bool,
}

impl Confinement for Marking {
    fn confine(&self, command: &mut std::process::Command, _: &Path) -> io::Result<()> {
        command.env("WHERE", "inside");
        if self.works { Ok(()) } else { Err(io::Error::other("no kernel support")) }
    }

    fn explain(&self, output: &str) -> Option<String> {
        output.contains("side").then(|| "Explained.".into())
    }
}

fn confined(works: bool) -> Rig {
    Rig::with(|builder, options| {
        options.confinement = Some(Arc::new(Marking { works }));
        builder
    })
}

#[tokio::test]
async fn only_the_user_lets_a_command_out_of_the_sandbox() {
    let (mut rig, command) = (confined(true), "echo ${WHERE:-outside}");
    assert_eq!(rig.ok("run_shell", shell(command)).await, "inside\n[Explained.]");
    rig.begin("run_shell", json!({"command": command, "unsandboxed": true}));
    let question = rig.question().await;
    rig.answer(&question, Answer::Once);
    assert_eq!(rig.finish().await.result.text, "outside\n");
    assert_eq!(rig.session.agent().run_tool("run_shell", shell(command), Authority::User).await.text, "outside\n");
}

#[tokio::test]
async fn a_sandbox_that_fails_runs_nothing() {
    let mut rig = confined(false);
    has(&rig.error("run_shell", shell("touch ran")).await, "no kernel support");
    assert!(!rig.path("ran").exists());
}

#[tokio::test]
async fn the_projects_check_stays_in_the_sandbox() {
    struct Nothing;
    #[agent_core::async_trait]
    impl cxagent_tools::ChangeFinder for Nothing {
        async fn changed_so_far(&self, _: &agent_core::Session) -> Vec<std::path::PathBuf> {
            Vec::new()
        }
    }
    let mut rig = Rig::with(|builder, options| {
        options.confinement = Some(Arc::new(Marking { works: true }));
        let verifier = cxagent_tools::Verifier::new(Arc::new(Nothing), options.scratch_folder.join("check.json"));
        verifier.name_check(cxagent_tools::CheckSource::ThisRun, Some("echo ${WHERE:-outside}"));
        verifier.equip(builder)
    });
    has(&rig.ok("write_file", json!({"path": "a", "content": "a"})).await, "inside");
}

#[tokio::test]
async fn workdir_and_env_are_part_of_the_line_that_is_judged_and_run() {
    let mut rig = Rig::new();
    rig.write("my app/a.txt", "");
    let env = json!({"A": "it's; $(touch b)", "N": 5});
    rig.begin("run_shell", json!({"command": "ls; echo \"$A\" $N", "cwd": "my app", "env": env}));
    let subject = rig.until(|event| if let Event::CallStarted(call) = event { Some(call.subject) } else { None }).await;
    assert!(subject.starts_with("cd 'my app' && export A="), "{subject}");
    assert_eq!(rig.finish().await.result.text, "a.txt\nit's; $(touch b) 5\n");

    for (arguments, error) in [
        (json!({"workdir": "my app/a.txt"}), "`workdir` must be a folder, and my app/a.txt is none"),
        (json!({"env": {"A=1; B": "2"}}), "cannot name a variable"),
        (json!({"env": {"A": ["b"]}}), "must be text"),
    ] {
        let mut arguments = arguments;
        arguments["command"] = "touch ran".into();
        has(&rig.error("run_shell", arguments).await, error);
    }
    assert!(!rig.path("ran").exists());
    has(&rig.ok("run_shell", json!({"command": "true", "env": {"A": "$HOME"}})).await, "was not expanded");
}

#[tokio::test]
async fn the_model_hears_what_will_not_carry_over() {
    let rig = Rig::new();
    rig.write("env.sh", "");
    for (command, note) in [
        ("cd /", "[The cd does not carry over"),
        ("cd / && true", "[The cd does not carry over"),
        ("cd / && sleep 0", "(no output)"),
        ("(cd /)", "(no output)"),
        (". ./env.sh && sleep 0", "[What the sourced file set does not carry over"),
        (". ./env.sh && sleep 0", "(no output)"),
        ("export A=1", "[Variables do not carry over"),
        ("export A=1", "[Variables do not carry over"),
    ] {
        let text = rig.session.agent().run_tool("run_shell", shell(command), Authority::Model).await.text;
        assert_eq!(text.split(':').next(), Some(note), "{command}");
    }
}

#[cfg(target_os = "linux")]
pub(crate) fn in_the_real_sandbox() -> (Rig, Arc<cxagent_permissions::Policy>) {
    use cxagent_permissions::{Policy, PolicyOptions, SandboxConfig};

    let root = Arc::new(tempfile::tempdir().unwrap());
    let [work, config, data, home] = ["work", "config", "data", "home"].map(|name| root.path().join(name));
    [&work, &home].iter().for_each(|folder| std::fs::create_dir(folder).unwrap());
    let mut policy = PolicyOptions::new(work, config, data);
    policy.home = Some(home);
    policy.trust_this_run = true;
    policy.sandbox = Some(SandboxConfig::default());
    let policy = Policy::new(policy);
    let rig = Rig::in_root(root, |builder, options| {
        options.confinement = Some(policy.confinement().expect("this kernel can confine commands"));
        builder
    });
    (rig, policy)
}

#[tokio::test]
async fn a_heredoc_that_leaves_out_the_rest_of_a_file_is_not_run() {
    let mut rig = Rig::new();
    let before = "def a(): pass\ndef b(): pass\ndef c(): pass\n";
    rig.write("my app/a.py", before);
    let lazy = "def a(): return 1\n# ... rest of the file unchanged ...\nEOF";
    for start in ["cat > 'my app/a.py' <<'EOF'", "cd 'my app' && cat <<EOF >a.py", "tee my\\ app/a.py <<EOF"] {
        let refusal = rig.error("run_shell", json!({"command": format!("{start}\n{lazy}")})).await;
        has(&refusal, "In the heredoc for my app/a.py, the line \"# ... rest of the file");
        assert_eq!(rig.read("my app/a.py"), before);
    }
    rig.ok("run_shell", json!({"command": format!("cat >> 'my app/a.py' <<EOF\n{lazy}")})).await;
    rig.ok("run_shell", json!({"command": "cat > 'my app/a.py' <<EOF\nx = 1\nEOF"})).await;
    assert_eq!(rig.read("my app/a.py"), "x = 1\n");
}
