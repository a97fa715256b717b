//! What "always" offers for a command, and what that rule then passes.

use agent_core::{Effect, Gate, HostConnection, Mode};

use crate::{Judge, Scratch, always, word};

/// Answers "always" about `first`, which must keep `rule`. Then `passing` pass, and `asking` still ask.
async fn keeps(scratch: &Scratch, (first, rule): (&str, &str), passing: &[&str], asking: &[&str]) {
    let _ = std::fs::remove_file(scratch.root.join("data/kept-rules.json"));
    let gate = scratch.gate(Mode::AcceptEdits);
    let offered = always(gate.run(first).await);
    assert_eq!(offered.first().map(|rules| rules.join(" ")).unwrap_or_default(), rule, "{first}");
    offered.first().inspect(|rules| gate.policy.remember(rules).unwrap());
    gate.expect("allow", passing).await;
    gate.expect("ask", asking).await;
}

#[tokio::test]
async fn one_rule_covers_the_commands_that_only_write_inside_the_folder() {
    let scratch = Scratch::repository();
    scratch.sh("mkdir -p staged/plain linked .claude; echo {} > staged/settings.json; ln -s ../../outside linked/out");
    let passing = [
        "cat >> src/new.rs <<'EOF'\nx\nEOF",
        "sed -i 's/a/b/; 2d' src/lib.rs src/main.rs",
        "sed -i '' -e '/x/a\\\n  w is text' README.md",
        "mkdir -p a/b && touch a/b/c && echo x | tee -a a/b/c",
        "cp README.md src/ && mv src/lib.rs lib.rs && cp -r staged copied",
    ];
    let asking = [
        "sed -i 's/a/b/w made' README.md",
        "sed -i '1e touch made' README.md",
        "sed -i '1r ../outside/file.txt' README.md",
        "sed -i'../outside/*' s/a/b/ README.md",
        "sed -i -f script README.md",
        "echo x > ../outside/new",
        "echo x > links/file",
        "echo x > .env",
        "cp .env plain",
        "cp ../outside/file.txt .",
        "cp staged/settings.json .claude/",
        "cp -r staged/. .claude",
        "mv staged src/.claude",
        "mkdir d && mv d .config",
        "mv linked other",
        "mv keys other",
        "cp -s README.md link",
        "LD_PRELOAD=./x.so mkdir a",
        "./mkdir a",
        "make > log",
        "rm README.md",
    ];
    keeps(&scratch, ("echo x > new.txt", "shell_write(./**)"), &passing, &asking).await;
    let asking = ["rm -r src", "rm *.md", "rm .env", "rm .git/HEAD", "rm ../outside/file.txt", "rm $X"];
    keeps(&scratch, ("rm README.md", "shell_delete(./**)"), &["rm -f a.py src/b.py"], &asking).await;

    let gate = Judge::new(scratch.trusted("shell_write(src/**)", "", "shell_delete(src/**)"), Mode::AlwaysAsk);
    assert_eq!([word(&gate.run("touch src/a").await), word(&gate.write("src/a").await)], ["allow", "ask"]);
    gate.expect("ask", &["touch a"]).await;
    gate.expect("deny", &["rm -r src/a"]).await;
}

#[tokio::test]
async fn an_offer_covers_the_next_variation_and_nothing_that_would_surprise() {
    let scratch = Scratch::repository();
    for (offer, passing, asking) in [
        (("bin/test a.py", "run_shell(bin/test *)"), &["bin/test -v b.py"][..], &["bin/other"][..]),
        (
            ("git -C src add a", "run_shell(git -C src add *)"),
            &["git -C src add -u"],
            &["git -C src reset", "git -C .. add a"],
        ),
        (("go run ./cmd/app a", "run_shell(go run ./cmd/app *)"), &["go run ./cmd/app b"], &["go run other.go"]),
        (("python -u a.py", "run_shell(python -u a.py *)"), &["python -u a.py 2"], &["python -u b.py"]),
        (("export STAGE=test", "run_shell(export STAGE=test)"), &["export STAGE=test && ls"], &["export STAGE=live"]),
        (
            ("curl -s localhost:3000/a", "curl(localhost:3000)"),
            &["curl -X POST -H 'A: b' -d '{}' 'http://127.0.0.1:3000/b?c' -o /dev/null"],
            &[
                "curl localhost:3001",
                "curl localhost:3000 example.com",
                "curl localhost:3000@example.com",
                "curl -L localhost:3000",
                "curl -d @README.md localhost:3000",
                "curl -o made localhost:3000",
                "curl -K config localhost:3000",
                "curl -x example.com localhost:3000",
            ],
        ),
        (
            ("gh api repos/a/b/pulls --paginate", "gh_api(GET)"),
            &["gh api user --jq .login", "gh api -X GET search/code -f q=a"],
            &[
                "gh api -X DELETE repos/a/b",
                "gh api -XPUT a",
                "gh api repos/a/b/issues -f title=a",
                "gh api graphql -f query=a",
            ],
        ),
        (
            ("gh api repos/a/b/issues/1/comments -f body=a", "gh_api(POST repos/a/b/issues/N/comments)"),
            &["gh api repos/a/b/issues/22/comments -f body=\"$(cat <<'EOF'\nIt's `b`\nEOF\n)\""],
            &["gh api repos/a/c/issues/1/comments -f body=a", "gh api repos/a/b/issues/1/comments -F body=@README.md"],
        ),
        (
            ("gh repo view", "gh(read)"),
            &["gh repo view a/b", "gh pr checks 1 --watch"],
            &["gh repo delete a/b", "gh pr merge 1", "gh pr view --json url --jq env", "gh auth status -t"],
        ),
        (("gh pr edit 1", "run_shell(gh pr edit *)"), &["gh pr edit 2"], &["gh pr close 1"]),
        (("./harness.sh start", "run_shell(./harness.sh *)"), &["./harness.sh stop"], &["./other.sh"]),
        (
            ("git push --force-with-lease", "git(push --force-with-lease)"),
            &["git -C . push --force-with-lease origin topic"],
            &["git push --force-with-lease --force", "git -C .. push --force-with-lease", "git push"],
        ),
        (
            ("git stash", "git(stash)"),
            &["git stash pop", "git stash push -m a"],
            &["git stash drop", "git stash clear"],
        ),
        (("time A=1 make check", "run_shell(A=1 make check *)"), &["A=1 make check"], &["time A=2 make check"]),
        (("git restore --staged src", "git(restore)"), &["git restore -S ."], &["git restore .", "git restore -SW ."]),
        (("git clean -n", "run_shell(git clean -n)"), &[], &["git clean -fdx"]),
        (("pnpm tsx seed.ts", "run_shell(pnpm tsx seed.ts *)"), &["pnpm tsx seed.ts a"], &["pnpm tsx -e 1"]),
        (("yarn node -e 1", ""), &[], &[]),
        (("git reset --soft HEAD~", "git(reset)"), &["git reset HEAD"], &["git reset --hard"]),
        (
            ("git checkout -- README.md", "git(checkout FILE)"),
            &["git checkout --theirs src/lib.rs", "git checkout HEAD -- gone", "git checkout README.md"],
            &["git checkout -- .", "git checkout -- src", "git checkout -- '*.rs'", "git checkout main -- README.md"],
        ),
        (
            ("git push origin topic", "git(push)"),
            &["git push -u origin other"],
            &[
                "git push -f",
                "git push --forc",
                "git push origin +topic",
                "git push origin :topic",
                "git push -d origin topic",
            ],
        ),
        (
            ("git checkout -b topic", "git(checkout)"),
            &["git checkout main"],
            &["git checkout .", "git checkout -- a", "git checkout -f main"],
        ),
        (("git rebase main", "git(rebase)"), &["git rebase --continue"], &["git rebase -x make main"]),
        (("git branch topic", "git(branch)"), &["git branch other main"], &["git branch -D topic"]),
        (("docker exec db psql", "run_shell(docker exec db psql)"), &[], &["docker exec db sh"]),
        (("git submodule foreach make", "run_shell(git submodule foreach make)"), &[], &["git submodule foreach sh"]),
        (("uv run python -c 1", ""), &[], &[]),
        (("export GIT_SSH=x", ""), &[], &[]),
        (("export PATH=bin", ""), &[], &[]),
    ] {
        keeps(&scratch, offer, passing, asking).await;
    }
}

#[tokio::test]
async fn asking_for_a_version_only_looks_unless_the_project_names_the_toolchain() {
    let scratch = Scratch::repository();
    let gate = scratch.gate(Mode::Plan);
    let looking = [
        "node --version; python3.12 -V; go version; cargo --version; go env GOMODCACHE",
        "bash -n README.md",
        "BASE_SHA=$(git merge-base main HEAD); git fsck; git diff-index --cached HEAD",
        "jq --arg a b . README.md",
        "find src -name '*.rs' -exec grep -l x {} \\;",
        "\\\nls && \\\nls",
        "ls | while read -r name; do basename $name; done",
    ];
    gate.expect("allow", &looking).await;
    gate.expect(
        "deny",
        &["yarn --version", "./node --version", "go env", "go env GOPROXY", "read PATH", "find src -exec rm {} +"],
    )
    .await;
    gate.expect("deny", &["BASH_ENV=a; ls", "PROMPT_COMMAND=a", "GIT_DIR=a; git log", "git fsck --lost-found"]).await;
    gate.expect("ask", &["find . -exec cat {} +", "bash -n .env"]).await;
    scratch.write("rust-toolchain.toml", "[toolchain]\npath = 'own'\n");
    gate.expect("deny", &["cargo --version"]).await;
}

#[tokio::test]
async fn a_registry_is_offered_with_the_others_and_a_kept_name_covers_no_private_address() {
    let scratch = Scratch::new();
    let gate = scratch.gate(Mode::Bypass);
    let judge = async |host: &str, address: Option<[u8; 4]>| {
        let mut connection = HostConnection::new(host, 443);
        connection.private_address = address.map(Into::into);
        gate.effect("connect", Effect::Connect(connection)).await
    };
    let mut registries = include_str!("../../src/rule/registries.txt").lines().filter(|line| !line.starts_with('#'));
    let offered = always(judge(registries.next().unwrap(), None).await);
    assert_eq!((offered.len(), &offered[1][0][..]), (2, "connect(package-registries)"));
    assert_eq!(always(judge("example.com", None).await), [["connect(example.com)"]]);
    gate.policy.remember(&[offered[1][0].clone(), "connect(example.com)".into()]).unwrap();
    for registry in registries {
        assert_eq!(word(&judge(registry, None).await), "allow");
    }
    assert_eq!(word(&judge("example.com", None).await), "allow");
    assert_eq!(always(judge("example.com", Some([10, 0, 0, 5])).await), [["connect(10.0.0.5:443)"]]);
}

#[tokio::test]
async fn a_deny_rule_for_a_kind_covers_its_stronger_and_unclear_forms() {
    let scratch = Scratch::repository();
    let gate = Judge::new(scratch.trusted("", "", "git(push),git(branch),gh_api(DELETE *)"), Mode::Bypass);
    let denied = ["git push", "git push -f", "git push --force-with-lease", "git -C src push", "gh api -X DELETE a"];
    gate.expect("deny", &denied).await;
    gate.expect("allow", &["git fetch", "git branch --list", "gh api user", "gh pr merge"]).await;
}
