//! The gate and the sandbox, through the public API, on scratch folders.
#![allow(clippy::unwrap_used)]

mod commands;
mod failures;
mod faults;
mod files;
mod git;
mod offers;
mod rules;
mod sandbox;
mod sessions;
mod shell;
mod terminals;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use agent_core::{Connection, Effect, Gate, GateRequest, Mode, Scripted, Session, Verdict};
use cxagent_permissions::{Policy, PolicyOptions, Rule};

/// A project with a home folder and a neighbour. Every file that must not be shown holds `SECRET`.
struct Scratch {
    _folder: tempfile::TempDir,
    root: PathBuf,
    project: PathBuf,
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let scratch = Self { _folder: folder, project: root.join("project"), root };
        for (path, text) in [
            ("README.md", "# Title\nfoo bar\n"),
            ("Cargo.toml", "[package]\n"),
            ("data.json", "{\"a\": 1}\n"),
            ("notes.txt", "b 2\na 1\n"),
            ("src/main.rs", "fn main() {}\n"),
            ("src/lib.rs", "pub fn foo() {}\n"),
            ("src/deep/mod.rs", "// TODO\n"),
            ("my docs/a b.md", "text\n"),
            (".gitignore", ".env\n/keys\n"),
            (".env", "SECRET\n"),
            (".env.example", "KEY=\n"),
            ("keys/server.key", "SECRET\n"),
            ("../outside/file.txt", "SECRET\n"),
            ("../project-old/file.txt", "SECRET\n"),
            ("../home/.ssh/id_ed25519", "SECRET\n"),
            ("../home/.aws/credentials", "SECRET\n"),
            ("../home/.bashrc", "\n"),
            ("../config/config.json", "SECRET\n"),
        ] {
            scratch.write(path, text);
        }
        fs::create_dir(scratch.path("links")).unwrap();
        for (link, target) in [
            ("out", "../../outside"),
            ("file", "../../outside/file.txt"),
            ("env", "../.env"),
            ("dangling", "../../outside/new"),
            ("src", "../src"),
        ] {
            symlink(target, scratch.path("links").join(link)).unwrap();
        }
        scratch
    }

    fn repository() -> Self {
        let scratch = Self::new();
        scratch.sh("git init -q -b main . && git add README.md Cargo.toml src .gitignore && git commit -qm first");
        scratch
    }

    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.project.join(path)
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["--norc", "-c", script]).current_dir(&self.project).env_clear();
        command
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("HOME", self.root.join("home"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        for who in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{who}_NAME"), "Test").env(format!("GIT_{who}_EMAIL"), "test@example.com");
        }
        command
    }

    #[track_caller]
    fn sh(&self, script: &str) {
        let output = self.command(script).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// Not trusted, and with no rules.
    fn options(&self) -> PolicyOptions {
        let mut options = PolicyOptions::new(&self.project, self.root.join("config"), self.root.join("data"));
        options.home = Some(self.root.join("home"));
        options
    }

    fn trusted(&self, allow: &str, ask: &str, deny: &str) -> PolicyOptions {
        let mut options = self.options();
        options.trust_this_run = true;
        [options.rules.allow, options.rules.ask, options.rules.deny] =
            [allow, ask, deny].map(|rules| Rule::parse_list(rules).unwrap());
        options
    }

    fn gate(&self, mode: Mode) -> Judge {
        Judge::new(self.trusted("", "", ""), mode)
    }
}

/// A policy in a headless session.
struct Judge {
    policy: Arc<Policy>,
    session: Session,
    _connection: Connection,
}

impl Judge {
    fn new(options: PolicyOptions, mode: Mode) -> Self {
        let builder = Session::builder(Arc::new(Scripted::new())).folder(&options.folder).mode(mode);
        let policy = Policy::new(options);
        let (session, _connection) = policy.equip(builder).start().unwrap();
        Self { policy, session, _connection }
    }

    async fn effect(&self, tool: &str, effect: Effect) -> Verdict {
        self.policy.judge(&GateRequest::new(&self.session.agent(), tool, &[effect])).await
    }

    async fn run(&self, command: &str) -> Verdict {
        self.effect("run_shell", Effect::Run(command.into())).await
    }

    async fn read(&self, path: &str) -> Verdict {
        self.effect("read_file", Effect::Read(self.session.agent().folder().join(path))).await
    }

    async fn write(&self, path: &str) -> Verdict {
        self.effect("write_file", Effect::Write(self.session.agent().folder().join(path))).await
    }

    /// Each of `commands` must get the verdict with this name. All that do not are reported together.
    async fn expect(&self, expected: &str, commands: &[&str]) {
        let mut wrong = Vec::new();
        for command in commands {
            let verdict = self.run(command).await;
            wrong.extend((word(&verdict) != expected).then(|| format!("{command}\n    {verdict:?}")));
        }
        assert!(wrong.is_empty(), "expected {expected}:\n{}", wrong.join("\n"));
    }
}

fn word(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Allow(_) => "allow",
        Verdict::Ask { .. } => "ask",
        _ => "deny",
    }
}

#[track_caller]
fn always(verdict: Verdict) -> Vec<Vec<String>> {
    let Verdict::Ask { always, .. } = verdict else { panic!("{verdict:?}") };
    always
}

#[track_caller]
fn reason(verdict: Verdict) -> String {
    let (Verdict::Ask { reason, .. } | Verdict::Deny { reason, .. }) = verdict else { panic!("{verdict:?}") };
    reason
}
