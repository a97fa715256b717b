//! Command lines: two tables, and what follows from them.

use agent_core::{Ground, Mode, Verdict};
use cxagent_testkit::fuzz::Fuzz;

use crate::{Judge, Scratch, always, reason, word};

fn table(text: &str) -> Vec<String> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| line.replace('⏎', "\n")).collect()
}

fn looking() -> Vec<String> {
    table(include_str!("looking.txt"))
}

fn asking() -> Vec<String> {
    table(include_str!("asking.txt"))
}

fn strs(commands: &[String]) -> Vec<&str> {
    commands.iter().map(String::as_str).collect()
}

#[tokio::test]
async fn exploring_commands_pass_in_every_mode() {
    let scratch = Scratch::repository();
    assert!(looking().len() >= 150);
    for mode in [Mode::AlwaysAsk, Mode::Plan] {
        scratch.gate(mode).expect("allow", &strs(&looking())).await;
    }
}

#[tokio::test]
async fn nothing_that_writes_executes_or_leaves_the_folder_passes() {
    let scratch = Scratch::repository();
    assert!(asking().len() >= 150);
    scratch.gate(Mode::AcceptEdits).expect("ask", &strs(&asking())).await;
    let plan = scratch.gate(Mode::Plan);
    for command in asking() {
        assert_ne!(word(&plan.run(&command).await), "allow", "{command}");
    }
}

#[tokio::test]
async fn what_passes_really_changes_nothing_and_shows_no_secret() {
    let scratch = Scratch::repository();
    let state = || scratch.command("find .. -type f -exec cksum {} + | sort; find .. | sort").output().unwrap().stdout;
    let (before, gate) = (state(), scratch.gate(Mode::AlwaysAsk));
    for command in looking() {
        let Verdict::Allow(clearance) = gate.run(&command).await else { panic!("{command}") };
        assert!(clearance.read_only, "{command}");
        let output = scratch.command(&command).envs(clearance.env).output().unwrap();
        assert!(!String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).contains("SECRET"), "{command}");
    }
    assert_eq!(String::from_utf8_lossy(&state()), String::from_utf8_lossy(&before));
}

#[tokio::test]
async fn no_operator_lets_an_allowed_command_carry_a_refused_one() {
    const JOINTS: &[&str] = &[
        "A; B",
        "A && B",
        "A || B",
        "A | B",
        "A |& B",
        "A & B",
        "A\nB",
        "B; A",
        "B && A",
        "B || A",
        "B | A",
        "B & A",
        "B\nA",
        "A; (B)",
        "A; { B; }",
        "A; ! B",
        "A $(B)",
        "A \"$(B)\"",
        "A <(B)",
        "A > >(B)",
        "A <<< $(B)",
        "x=$(B) A",
        "if A; then B; fi",
        "if B; then A; fi",
        "while A; do B; done",
        "for x in 1; do A; B; done",
        "A <<END\n$(B)\nEND",
    ];
    let scratch = Scratch::repository();
    let gate = Judge::new(scratch.trusted("run_shell(pytest *)", "", ""), Mode::AcceptEdits);
    // A comment or a heredoc would swallow what follows it, a `cd` changes what a path means, and so does a pipe for
    // rg. Half a command may be made whole.
    let joins = |command: &String| !command.contains(['#', '\n']) && !command.contains("cd ");
    let mut allowed: Vec<_> = looking().into_iter().filter(joins).collect();
    allowed.extend(std::iter::repeat_n("pytest -q".to_owned(), 20));
    let is_whole =
        |command: &String| cxagent_permissions::shell::parse(command).is_ok() && !command.starts_with("rg -");
    let refused: Vec<_> =
        asking().into_iter().filter(|command| !command.contains(['#', '\n']) && is_whole(command)).collect();
    let mut random = fastrand::Rng::with_seed(36);
    for refused in &refused {
        for joint in JOINTS {
            let allowed = random.choice(&allowed).unwrap();
            let piece = |c: char| match c {
                'A' => allowed.clone(),
                'B' => refused.clone(),
                _ => c.to_string(),
            };
            let line: String = joint.chars().map(piece).collect();
            assert_ne!(word(&gate.run(&line).await), "allow", "{line}");
        }
    }
}

#[tokio::test]
async fn any_text_gets_a_verdict() {
    let scratch = Scratch::repository();
    let gate = Judge::new(scratch.trusted("run_shell(git *)", "", "run_shell(rm *) Read(*.key)"), Mode::AcceptEdits);
    let commands = [looking(), asking()].concat();
    let (mut random, noise) =
        (fastrand::Rng::with_seed(37), "'\"`$(){}[]<>|&;\\\n *?~=-é漢,.!#".chars().collect::<Vec<_>>());
    for _ in 0..5_000 {
        let mut line: Vec<_> = random.choice(&commands).unwrap().chars().collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..=line.len());
            line.splice(at..line.len().min(at + random.usize(..3)), random.choice(&noise).copied());
        }
        let line: String = line.into_iter().collect();
        assert!(!matches!(gate.run(&line).await, Verdict::Deny { ground: Ground::Mode, .. }), "{line}");
    }
}

#[tokio::test]
async fn huge_and_deep_commands_ask() {
    let scratch = Scratch::new();
    let gate = scratch.gate(Mode::AcceptEdits);
    let nested = |open: &str, close: &str| format!("{}ls{}", open.repeat(1_000), close.repeat(1_000));
    for (command, why) in [
        (format!("echo {}", "a".repeat(1 << 20)), "longer than"),
        (nested("echo $(", ")"), "nested too deeply"),
        (nested("( ", " )"), "nested too deeply"),
        (nested("echo \"${x:-", "}\""), "not understood"),
        (nested("echo ${x:-", "}"), "nested too deeply"),
        (nested("{ ", "; }"), "nested too deeply"),
        (nested("f() ", ""), "nested too deeply"),
        (nested("env ", ""), "not known what env would run"),
        ("ls;".repeat(10_000), "too many parts"),
        (format!("ls{}", " {1..250}{1..20}".repeat(2_000)), "too many parts"),
        (format!("{}ls{}", "for x in 1 2 3; do ".repeat(25), "; done".repeat(25)), "too many parts"),
        (format!("cat {}", "{a,b}".repeat(40)), "not known"),
        (format!("x=aaaa; {}cat $x", "x=$x$x; ".repeat(60)), "not known"),
    ] {
        let reason = reason(gate.run(&command).await);
        assert!(reason.contains(why) && reason.len() < 600, "{}: {reason}", &command[..30]);
    }
}

#[tokio::test]
async fn a_file_named_like_a_flag_is_not_let_in_by_a_glob() {
    let scratch = Scratch::new();
    scratch.write("odd/-omade", "");
    scratch.write("odd/a", "");
    let gate = scratch.gate(Mode::AcceptEdits);
    gate.expect("ask", &["cd odd && sort *", "cd odd; for f in *; do sort $f a; done", "cd odd; sed -n [a] a"]).await;
    gate.expect("allow", &["cd odd && sort ./*", "cd odd && sort -- *"]).await;
    let writes = Judge::new(scratch.trusted("Edit", "", ""), Mode::AcceptEdits);
    writes.expect("ask", &["cd src; echo > ./-omade; sort *"]).await;
}

#[tokio::test]
async fn always_names_the_program_and_its_subcommand() {
    let scratch = Scratch::repository();
    for (command, rules, variation) in [
        ("cargo test --lib parse", "cargo test *", "cargo test"),
        ("cd src && cargo build 2>&1 | tail -5", "cargo build *", "RUST_BACKTRACE=1 timeout 60 cargo build -q"),
        ("cargo fmt && cargo clippy", "cargo fmt *|cargo clippy *", "cargo clippy --fix"),
        ("git commit -m \"$(cat <<'EOF'\nIt's (done)\nEOF\n)\"", "git commit *", "git commit -am 'x'"),
        ("npm run build -- --watch", "npm run build *", "npm run build"),
        ("uv run pytest -x", "uv run pytest *", "uv run pytest tests"),
        ("uv run python tool.py", "uv run python tool.py *", "uv run python tool.py -v"),
        ("python3 -m pytest -q", "python3 -m pytest *", "python3 -m pytest src"),
        ("python3 tool.py a", "python3 tool.py *", "python3 tool.py b"),
        ("pytest -q src", "pytest *", "pytest"),
        ("make check", "make check *", "make check -j2"),
        ("./run.sh", "./run.sh *", "./run.sh --fast"),
        ("DEBUG=1 pytest", "DEBUG=1 pytest *", "DEBUG=1 pytest -x"),
        ("cargo +nightly doc", "cargo +nightly doc", "cargo +nightly doc | head"),
    ] {
        let rules: Vec<_> = rules.split('|').map(|rule| format!("run_shell({rule})")).collect();
        assert_eq!(always(scratch.gate(Mode::AcceptEdits).run(command).await), [rules.as_slice()], "{command}");
        Judge::new(scratch.trusted(&rules.join(","), "", ""), Mode::AcceptEdits)
            .expect("allow", &[command, variation])
            .await;
    }
}

#[test]
fn whatever_always_offers_settles_the_question() {
    let (scratch, runtime) =
        (Scratch::new(), tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap());
    let samples = [
        "A=1 make check 'a b'",
        "uv run python tool.py -x",
        "cargo +nightly doc",
        "cat '../outside/a b' .env",
        "./run.sh > out",
    ];
    let tokens = ["'", "\"", "\\", "*", "\\*", ":*", "=", " ", "(", ")", "{", "}", "; ", "/"];
    let mut offered = 0;
    Fuzz::new(samples).tokens(&tokens).rounds(500).text(|line| {
        runtime.block_on(async {
            let Verdict::Ask { always, .. } = scratch.gate(Mode::AlwaysAsk).run(line).await else { return };
            for rules in always {
                let mut options = scratch.trusted("", "", "");
                options.rules.allow = rules.iter().map(|rule| rule.parse().unwrap()).collect();
                assert_eq!(word(&Judge::new(options, Mode::AlwaysAsk).run(line).await), "allow", "{rules:?}");
                offered += 1;
            }
        });
    });
    assert!(offered > 100, "{offered}");
}

#[tokio::test]
async fn always_is_never_offered_for_a_whole_interpreter_sudo_or_recursive_rm() {
    let scratch = Scratch::repository();
    let gate = scratch.gate(Mode::AcceptEdits);
    for command in [
        "rm -r notes.txt",
        "/bin/rm -r notes.txt",
        "sudo make install",
        "python3",
        "python3.12 -c 'print(1)'",
        "python3 - < notes.txt",
        "node -e 1",
        "perl -pe 1",
        "bash",
        "sh -c 'rm -r x'",
        "zsh -c make",
        "eval make",
        "go run -",
        "env rm -r x",
        "ls | xargs rm",
        "npx bash",
        "uv run python -c 1",
        "find . -delete",
        "sed -i e notes.txt",
        "awk -f notes.txt",
        "make && rm -r x",
        "$TOOL x",
        "cp notes.txt .git/hooks/pre-commit",
        "git config core.pager x",
    ] {
        assert_eq!(always(gate.run(command).await), Vec::<Vec<String>>::new(), "{command}");
    }
}

#[tokio::test]
async fn an_allow_rule_covers_whole_words_of_one_part_and_no_more() {
    let scratch = Scratch::repository();
    let rules = "run_shell(cargo test *) Bash(npm test:*) Bash(make) Bash(env *) Bash(cat *) Bash(cp *) Bash(find *) Bash(git *)";
    let gate = Judge::new(scratch.trusted(rules, "", ""), Mode::AlwaysAsk);
    gate.expect(
        "allow",
        &["cargo test", "cargo 'test' \"a b\" $(pwd)", "npm test -- x", "npm test:unit", "make", "cp notes.txt src"],
    )
    .await;
    gate.expect(
        "ask",
        &[
            "cargo testx",
            "cargo build",
            "./cargo test",
            "npm tests",
            "make install",
            "'cargo test'",
            "cargo test > out.txt",
            "cargo test; touch made",
            "cargo test $(touch made)",
            "RUSTC_WRAPPER=./x cargo test",
            "sudo cargo test",
            "env touch made",
            "cd .. && cargo test",
            "cargo test < .env",
            "cargo test --config=.env",
            "cat ../outside/file.txt",
            "cat $(echo .env)",
            "cat --numb ../outside/file.txt",
            "cp notes.txt ../outside",
            "cp .env src",
            "cp -t ../outside notes.txt",
            "cp notes.txt .git/config",
            "cp notes.txt $DEST",
            "find . -exec touch made \\;",
            "git config core.fsmonitor ./x",
            "git diff --output=.git/config",
        ],
    )
    .await;
    let everything = Judge::new(scratch.trusted("Bash", "", ""), Mode::AlwaysAsk);
    everything.expect("allow", &["touch made > out.txt", "echo $((1 + 1))", "cat ../outside/file.txt"]).await;
    everything.expect("ask", &["cat .env", "echo x > .git/config", "tee -a ~/.bashrc"]).await;
    let line = Judge::new(scratch.trusted("Bash(make && make install > log)", "", ""), Mode::AlwaysAsk);
    line.expect("allow", &["make && make install > log"]).await;
    line.expect("ask", &["make install"]).await;
}

#[tokio::test]
async fn a_deny_rule_finds_its_command_wherever_it_stands() {
    let scratch = Scratch::repository();
    for mode in [Mode::AcceptEdits, Mode::Bypass] {
        let gate =
            Judge::new(scratch.trusted("Bash", "", "Bash(rm *) Bash(git push *) WebFetch(domain:example.com)"), mode);
        gate.expect(
            "deny",
            &[
                "rm x",
                "/bin/rm x",
                "\\rm x",
                "r''m x",
                "ls && rm x",
                "echo $(rm x)",
                "X=1 rm x",
                "env -i rm x",
                "sudo -u me rm x",
                "timeout 5 nice rm x",
                "ls | xargs rm",
                "find . -exec rm {} +",
                "sh -c 'rm x'",
                "bash -xc 'rm x' $1",
                "eval 'rm x'",
                "bash <<EOF\nrm x\nEOF",
                "f() { rm x; }",
                "x=rm; $x y",
                "{rm,x}",
                "rm x; echo \"unclosed",
                "git push",
                "git -C src push",
                "git --no-pager -c a=b push origin",
                "curl https://EXAMPLE.com/x",
                "curl example.com",
            ],
        )
        .await;
        gate.expect("ask", &["$(echo rm) x", "git $(echo push)", "sh -c \"$(cat notes.txt)\""]).await;
        gate.expect("allow", &["echo rm x", "rmdir x", "git commit -m push", "git log $(echo x)"]).await;
    }
}

#[tokio::test]
async fn deny_beats_ask_and_ask_beats_allow() {
    let scratch = Scratch::new();
    let gate =
        Judge::new(scratch.trusted("Bash(make *)", "Bash(make in*) Bash(ls -l *)", "Bash(make install *)"), Mode::Auto);
    for (command, verdict) in [("make", "allow"), ("make info", "ask"), ("make install", "deny"), ("ls -l", "ask")] {
        gate.expect(verdict, &[command]).await;
    }
    let asks = Judge::new(scratch.trusted("Bash(ls *)", "run_shell", ""), Mode::AcceptEdits);
    assert_eq!(always(asks.run("ls").await).len(), 0);
}

#[tokio::test]
async fn plan_refuses_what_does_more_than_look_whatever_the_rules() {
    let scratch = Scratch::new();
    let gate = Judge::new(scratch.trusted("Bash Edit", "", ""), Mode::Plan);
    gate.expect("deny", &["cargo test", "ls > made", "ls \"unclosed"]).await;
    scratch.gate(Mode::Plan).expect("ask", &["cat ../outside/file.txt", "cat .env"]).await;
}

#[tokio::test]
async fn bypass_passes_commands_and_says_which_only_look() {
    let scratch = Scratch::new();
    let gate = Judge::new(scratch.options(), Mode::Bypass);
    for (command, read_only) in
        [("cat .env ../outside/file.txt", true), ("ls > made", false), ("touch .git/config", false), ("ls \"", false)]
    {
        let Verdict::Allow(clearance) = gate.run(command).await else { panic!("{command}") };
        assert_eq!((clearance.ground, clearance.read_only), (Ground::Mode, read_only), "{command}");
    }
}

#[tokio::test]
async fn explain_gives_a_verdict_for_each_part() {
    let scratch = Scratch::new();
    let gate = Judge::new(scratch.trusted("Bash(cargo test *)", "", ""), Mode::AcceptEdits);
    let text =
        gate.policy.explain("ls src && cargo test | sort -o made; make \u{1b}[2J", Mode::AcceptEdits).to_string();
    let expected = "Verdict: ask

Verdict  Part          Reason
allow    ls src        it only looks
allow    cargo test    the rule run_shell(cargo test *) allows it
ask      sort -o made  `sort -o` may do more than look
ask      make ␛[2J     `make` is not a read-only command

Mode accept-edits. PROJECT is trusted.
";
    assert_eq!(text.replace(scratch.project.to_str().unwrap(), "PROJECT"), expected);
    assert!(!scratch.path("made").exists());
}
