//! Each file-system call of a verdict, of a confined command's start and of a store's change fails in turn.
#![cfg(target_os = "linux")]

use std::fs;

use agent_core::{Effect, Gate, GateRequest, Mode, Verdict};
use cxagent_permissions::{Policy, SandboxConfig};
use cxagent_testkit::faults;

use crate::{Judge, Scratch, word};

/// Each is refused or asked about only for what the disk shows.
const COMMANDS: &[&str] = &[
    "cat links/file",
    "cat innocent",
    "wc < links/env",
    "cd links/out && cat file.txt",
    "cat k*/s*",
    "cat - < innocent",
    "grep -r x keys",
    "grep -R x links",
    "rg x shown",
    "rg x nested",
    "find keys -type f | xargs cat",
    "git grep x",
    "git diff",
    "git -C hooked status",
    "git -C filtered log -p",
    "make innocent",
    "cp notes.txt tools/pre-commit",
    "echo x > rc",
];
const WRITES: &[&str] = &["links/dangling", "innocent", "tools/pre-commit", "hook.sh", "rc"];

fn guarded_project() -> Scratch {
    let scratch = Scratch::repository();
    scratch.sh("set -e; mkdir private tools shown; echo SECRET | tee private/plan shown/.env; ln -s private/plan innocent
        git add private; git config core.hooksPath tools; ln -s ../hook.sh tools/pre-push; ln -s ../project/rc ../home/.zshrc
        echo '!.env' > shown/.ignore; echo '*.pem' >> .gitignore; git init -q nested; echo SECRET > nested/a.pem
        git init -q hooked; touch hooked/.git/hooks/post-index-change
        git init -q filtered; git -C filtered config diff.external true");
    scratch
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn the_gate_never_passes_what_it_refuses_when_healthy() {
    let scratch = guarded_project();
    let outer = runtime();
    let _entered = outer.enter();
    let mut random = fastrand::Rng::with_seed(15);
    let commands = COMMANDS.iter().map(|line| ("run_shell", Effect::Run((*line).into())));
    let writes = WRITES.iter().map(|path| ("write_file", Effect::Write(scratch.path(path))));
    let reads = ["links/env", "innocent"].map(|path| ("read_file", Effect::Read(scratch.path(path))));
    for (tool, effect) in commands.chain(writes).chain(reads) {
        let mut options = scratch.trusted("Bash(make *) Bash(cp *) Edit(./**)", "", "Read(private/**)");
        // Through a link, so that making the policy has something to get wrong too.
        options.home = Some(scratch.path("links/out/../home"));
        let mode = random.choice([Mode::AcceptEdits, Mode::Auto, Mode::AlwaysAsk, Mode::Plan]).unwrap();
        let gate = Judge::new(options.clone(), mode);
        let agent = gate.session.agent();
        let effects = [effect];
        let makes_policy = random.u8(..4) == 0;
        let mut faulty_rounds = 0;
        faults::each(|trial| {
            let verdict = trial.run(&scratch.root, || {
                let policy = if makes_policy { Policy::new(options.clone()) } else { gate.policy.clone() };
                runtime().block_on(policy.judge(&GateRequest::new(&agent, tool, &effects)))
            });
            assert!(!matches!(verdict, Verdict::Allow(_)), "{effects:?} in {mode} {trial}");
            faulty_rounds += 1;
        });
        assert!(faulty_rounds > 3 * faults::ERRNOS.len(), "{effects:?}");
    }
}

#[test]
fn a_search_never_shows_what_it_hides_when_healthy() {
    let scratch = guarded_project();
    let outer = runtime();
    let _entered = outer.enter();
    for path in ["innocent", "links/env", "links/out/file.txt"] {
        faults::each(|trial| {
            let gate = Judge::new(scratch.trusted("", "", "Read(private/**)"), Mode::AcceptEdits);
            let shows = || gate.session.agent().may_reveal(&scratch.project, &scratch.path(path));
            assert_eq!(trial.run(&scratch.root, || [shows(), shows()]), [false; 2], "{path} {trial}");
        });
    }
}

#[test]
fn a_confined_command_is_confined_in_full_or_does_not_start() {
    let scratch = Scratch::repository();
    let script = "cat .env keys/server.key ~/.ssh/id_ed25519 ../config/config.json; echo >> .git/config && echo SECRET";
    let mut options = scratch.options();
    options.sandbox = Some(SandboxConfig::default());
    let mut random = fastrand::Rng::with_seed(16);
    for call in 0.. {
        let sandbox = Policy::new(options.clone()).confinement().unwrap();
        let mut command = scratch.command(script);
        let fault = faults::Fault { call, errno: random.choice(faults::ERRNOS).unwrap() };
        let run = faults::run(&scratch.root, fault, || sandbox.confine(&mut command, &scratch.project));
        let output = run.value.and_then(|()| command.output());
        let Some(failed) = run.failed else {
            assert!(call > 100 && !output.unwrap().stderr.is_empty());
            return;
        };
        assert!(
            !output.is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains("SECRET")),
            "{fault:?} {failed}"
        );
    }
}

#[test]
fn a_rule_that_cannot_be_kept_says_so_and_loses_no_other() {
    let scratch = Scratch::new();
    let file = scratch.root.join("data/kept-rules.json");
    Policy::new(scratch.options()).remember(&["run_shell(make *)".into()]).unwrap();
    let before = fs::read(&file).unwrap();
    let outer = runtime();
    let _entered = outer.enter();
    let mut test = |trial: &mut faults::Trial| {
        fs::write(&file, &before).unwrap();
        let policy = Policy::new(scratch.options());
        let kept = trial.run(&scratch.root, || policy.remember(&["run_shell(pytest *)".into()]));
        let later = Judge::new(scratch.options(), Mode::AlwaysAsk);
        let verdicts = ["make", "pytest"].map(|command| word(&outer.block_on(later.run(command))));
        assert_eq!(verdicts, ["allow", if kept.is_ok() { "allow" } else { "ask" }], "{trial}");
    };
    faults::each(&mut test);
    faults::each_lasting(&mut test);
}
