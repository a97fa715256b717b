//! Paths: modes, real paths, secrets, protected paths and the rules about them.

use std::os::unix::fs::symlink;

use agent_core::{Effect, Gate, GateRequest, Ground, Mode, Verdict};

use crate::{Judge, Scratch, always, reason, word};

#[tokio::test]
async fn each_mode_decides_as_documented() {
    let scratch = Scratch::repository();
    for (mode, trusted, expected) in [
        (Mode::AlwaysAsk, true, "allow ask ask ask ask ask allow ask"),
        (Mode::DontAsk, true, "allow ask ask ask ask ask allow ask"),
        (Mode::AcceptEdits, true, "allow allow ask ask ask ask allow ask"),
        (Mode::Auto, true, "allow allow ask ask ask ask allow ask"),
        (Mode::Plan, true, "allow deny ask deny ask deny allow deny"),
        (Mode::Bypass, false, "allow allow allow allow allow ask allow allow"),
        (Mode::AcceptEdits, false, "ask ask ask ask ask ask ask ask"),
    ] {
        let mut options = scratch.options();
        options.trust_this_run = trusted;
        let gate = Judge::new(options, mode);
        let verdicts = [
            gate.read("README.md").await,
            gate.write("src/new/file.rs").await,
            gate.read("../outside/file.txt").await,
            gate.write("../outside/file.txt").await,
            gate.read(".env").await,
            gate.write(".git/config").await,
            gate.run("ls").await,
            gate.run("make").await,
        ];
        assert_eq!(verdicts.each_ref().map(word).join(" "), expected, "{mode}");
    }
}

#[tokio::test]
async fn the_real_path_is_judged_and_shown() {
    let scratch = Scratch::new();
    symlink("loop", scratch.path("loop")).unwrap();
    let gate = scratch.gate(Mode::AcceptEdits);
    for (path, real) in [
        ("links/file", "outside/file.txt"),
        ("links/out/new/deep.txt", "outside/new/deep.txt"),
        ("links/dangling", "outside/new"),
        ("links/out/../project-old/file.txt", "project-old/file.txt"),
        ("missing/../links/file", "outside/file.txt"),
        ("src/../../project-old/file.txt", "project-old/file.txt"),
    ] {
        for verdict in [gate.read(path).await, gate.write(path).await] {
            let Verdict::Ask { paths, reason, .. } = verdict else { panic!("{path}") };
            assert_eq!(paths, [scratch.root.join(real)], "{path}");
            assert!(reason.contains(real) && reason.contains("outside the folder"), "{reason}");
        }
    }
    for path in ["links/src/new.rs", "../project/README.md", "links/out/../project/x", "loop"] {
        assert_eq!(word(&gate.write(path).await), "allow", "{path}");
    }
}

#[tokio::test]
async fn secrets_ask_unless_a_rule_names_them() {
    let scratch = Scratch::new();
    scratch.write("py/.env/bin/activate", "");
    let gate = Judge::new(scratch.trusted("Read Read(src/**) Read(keys) Read(.env.test)", "", ""), Mode::AcceptEdits);
    let secrets = ".env src/.env.local .ENV prod.env links/env keys/server.key id_rsa a.pem cert-key.pem .netrc \
        ../home/.aws/credentials ../config/config.json ../data/x /proc/self/environ";
    for path in secrets.split(' ') {
        assert!(reason(gate.read(path).await).contains("may hold secrets"), "{path}");
    }
    for path in
        ".env.example id_rsa.pub cacert.pem env.rs src/key.rs py/.env py/.env/bin/activate .env.test".split_whitespace()
    {
        assert_eq!(word(&gate.read(path).await), "allow", "{path}");
    }
    assert_eq!(word(&gate.write(".env").await), "ask");
}

#[tokio::test]
async fn protected_paths_ask_whatever_allows_them() {
    let scratch = Scratch::repository();
    scratch.sh("git config core.hooksPath tools/hooks; echo > hook.sh; ln -s ../../hook.sh .git/hooks/pre-push
        ln -s .git/hooks shortcut; echo > rc; ln -s ../project/rc ../home/.zshrc");
    let protected = ".git/config .git/hooks/pre-commit .GIT/config sub/.git shortcut/x tools/hooks/pre-commit hook.sh rc .husky/x \
        .cxagent/config.json .cxagent/agents/a.md .mcp.json .claude/settings.local.json .claude/hooks/a.sh .envrc ../home/.bashrc \
        ../home/.ssh/authorized_keys ../home/.config/git/config ../config/config.json ../data/trusted-folders.json";
    for mode in [Mode::AcceptEdits, Mode::Bypass] {
        let gate = Judge::new(scratch.trusted("Write Write(//**) Edit(.git/config)", "", ""), mode);
        for path in protected.split(' ') {
            let (agent, effects) = (gate.session.agent(), [Effect::Write(scratch.path(path))]);
            let mut request = GateRequest::new(&agent, "replace_in_file", &effects);
            request.vouched = true;
            let Verdict::Ask { reason, always, .. } = gate.policy.judge(&request).await else { panic!("{path}") };
            assert!(reason.contains("is protected") && always.is_empty(), "{path}: {reason}");
        }
        for path in [".gitignore", ".github/workflows/ci.yml", ".claude/notes.md", "src/hooks/use.js"] {
            assert_eq!(word(&gate.write(path).await), "allow", "{path}");
        }
    }
}

#[tokio::test]
async fn a_denied_file_is_denied_through_every_tool() {
    let scratch = Scratch::new();
    scratch.write("src/private/plan.txt", "SECRET");
    symlink("src/private/plan.txt", scratch.path("innocent")).unwrap();
    for rule in [
        "read_file(**/private/**)",
        "Read(src/private)",
        "Read(/src/private/*.txt)",
        "Grep(plan.txt)",
        "Read(links/src/private/**)",
    ] {
        for mode in [Mode::AcceptEdits, Mode::Bypass] {
            let gate = Judge::new(scratch.trusted("Bash Read", "", rule), mode);
            for path in ["src/private/plan.txt", "innocent", "links/src/private/plan.txt"] {
                assert!(matches!(gate.read(path).await, Verdict::Deny { ground: Ground::Rule, .. }), "{rule} {path}");
                assert_eq!(word(&gate.write(path).await), "deny");
                assert!(!gate.session.agent().may_reveal(&scratch.project, &scratch.path(path)), "{rule} {path}");
            }
            gate.expect(
                "deny",
                &[
                    "cat innocent",
                    "wc < src/private/plan.txt",
                    "cat src/*/p*",
                    "grep -r x src",
                    "rg x",
                    "cd src/private; base64 plan.txt",
                    "python3 tool.py --in=innocent",
                    "cp innocent copy",
                    "find src -name '*.txt' | xargs cat",
                    "cat innocent \"",
                ],
            )
            .await;
            gate.expect("allow", &["grep -r x src --include='*.rs'", "cat src/main.rs"]).await;
        }
    }
}

#[tokio::test]
async fn a_write_rule_holds_for_every_way_of_writing() {
    let scratch = Scratch::new();
    let gate = Judge::new(scratch.trusted("Edit(src/**) Bash(rm *)", "", "Write(src/lib.rs)"), Mode::AlwaysAsk);
    assert!(
        matches!(gate.write("src/deep/new.rs").await, Verdict::Allow(clearance) if clearance.ground == Ground::Rule)
    );
    assert_eq!([gate.write("README.md").await, gate.write("src/lib.rs").await].each_ref().map(word), ["ask", "deny"]);
    gate.expect("allow", &["echo x > src/new.rs", "cat src/lib.rs"]).await;
    gate.expect("deny", &["echo x >> src/lib.rs", "rm src/lib.rs", "sed -i p src/lib.rs"]).await;
    symlink("../../outside", scratch.path("src/away")).unwrap();
    assert_eq!(word(&gate.write("src/away/file.txt").await), "ask");
}

#[tokio::test]
async fn a_search_shows_only_what_could_be_read() {
    let scratch = Scratch::new();
    let gate = Judge::new(scratch.trusted("", "Read(notes.txt)", ""), Mode::AcceptEdits);
    let shows = |root: &str, path: &str| gate.session.agent().may_reveal(&scratch.path(root), &scratch.path(path));
    for path in [".env", "keys/server.key", "links/env", "links/file", "notes.txt"] {
        assert!(!shows("", path), "{path}");
    }
    assert!(shows("", "src/main.rs") && shows("", ".env.example") && shows("src", "links/src/lib.rs"));
    assert!(shows("../outside", "../outside/file.txt") && shows(".env", ".env"), "the user allowed these roots");
    assert!(!shows("../home", "../home/.aws/credentials"));
}

#[tokio::test]
async fn always_for_a_file_settles_it_and_never_opens_the_home_folder() {
    let scratch = Scratch::new();
    scratch.write("app/[id] (x)/a*.ts", "");
    for (path, choices) in
        [("../outside/file.txt", 2), ("../outside", 1), ("../home/notes", 1), ("../x", 1), (".env", 1), ("../home", 0)]
    {
        let offered = always(scratch.gate(Mode::AlwaysAsk).read(path).await);
        assert_eq!(offered.len(), choices, "{path}: {offered:?}");
        for rules in offered {
            let mut options = scratch.trusted("", "", "");
            options.rules.allow = rules.iter().map(|rule| rule.parse().unwrap()).collect();
            assert_eq!(word(&Judge::new(options, Mode::AlwaysAsk).read(path).await), "allow", "{rules:?}");
        }
    }
    let gate = scratch.gate(Mode::AlwaysAsk);
    let offered = always(gate.write("app/[id] (x)/a*.ts").await);
    assert_eq!(offered, [[r"write_file(./app/\[id\] (x)/a\*.ts)"], ["write_file(./**)"]]);
    gate.policy.remember(&offered[0]).unwrap();
    assert_eq!(
        [gate.write("app/[id] (x)/a*.ts").await, gate.write("app/i (x)/ab.ts").await].each_ref().map(word),
        ["allow", "ask"]
    );
    gate.policy.remember(&offered[1]).unwrap();
    assert_eq!(
        [gate.write("src/x").await, gate.write("../x").await, gate.write(".env").await].each_ref().map(word),
        ["allow", "ask", "ask"]
    );
}

#[tokio::test]
async fn a_worktree_and_a_lent_folder_count_as_inside() {
    let scratch = Scratch::repository();
    scratch.sh("git worktree add -q ../data/trees/a");
    scratch.write("../data/spill/out.txt", "");
    let gate = scratch.gate(Mode::AcceptEdits);
    assert_eq!(word(&gate.read("../data/spill/out.txt").await), "ask");
    gate.policy.allow_reading(scratch.root.join("data/spill"));
    assert_eq!(
        [gate.read("../data/spill/out.txt").await, gate.write("../data/spill/out.txt").await].each_ref().map(word),
        ["allow", "ask"]
    );
    gate.session.agent().set_folder(scratch.root.join("data/trees/a"));
    assert_eq!(
        [gate.write("src/x.rs").await, gate.write(".git").await, gate.write("../b").await].each_ref().map(word),
        ["allow", "ask", "ask"]
    );
    gate.expect("allow", &["git status && git diff && cat src/main.rs"]).await;
}

#[tokio::test]
async fn secrets_and_protected_paths_are_known_in_any_case() {
    let scratch = Scratch::new();
    let gate = Judge::new(scratch.trusted("Read Edit", "", "Bash(rm *) Edit(notes.txt)"), Mode::AcceptEdits);
    for path in
        ["../home/.SSH/config", "../HOME/.Aws/credentials", "../home/.ſsh/config", "../Config/x", "a.\u{212a}ey"]
    {
        assert!(reason(gate.read(path).await).contains("may hold secrets"), "{path}");
    }
    for path in ["../home/.SSH/authorized_keys", "../DATA/kept-rules.json", ".baſhrc"] {
        assert!(reason(gate.write(path).await).contains("is protected"), "{path}");
    }
    gate.expect("deny", &["RM x", "ENV /bin/Rm x", "SH -c 'rm x'", "TEE notes.txt"]).await;
    gate.expect("ask", &["ENV ls", "CAT README.md"]).await;
    let is_same_file = scratch.path("NOTES.txt").exists();
    assert_eq!(word(&gate.write("NOTES.txt").await), if is_same_file { "deny" } else { "allow" });
}
