//! Commands that really run confined.
#![cfg(target_os = "linux")]

mod any_user;

use std::os::unix::process::CommandExt;
use std::process::{Command, Output};
use std::sync::Arc;

use agent_core::{Effect, Ground, Mode, Verdict};
use cxagent_os::Confinement;
use cxagent_permissions::{Policy, PolicyOptions, SandboxConfig};

use crate::{Judge, Scratch, always};

const NOBODY: u32 = 65534;

struct Confined<'a> {
    scratch: &'a Scratch,
    policy: Arc<Policy>,
    sandbox: Arc<dyn Confinement>,
}

impl<'a> Confined<'a> {
    fn new(scratch: &'a Scratch) -> Self {
        Self::with(scratch, scratch.options(), |_| {})
    }

    fn with(scratch: &'a Scratch, mut options: PolicyOptions, configure: impl FnOnce(&mut SandboxConfig)) -> Self {
        configure(options.sandbox.insert(SandboxConfig::default()));
        let policy = Policy::new(options);
        let sandbox = policy.confinement().unwrap_or_else(|| panic!("{}", policy.explain("", Mode::Auto)));
        Self { scratch, policy, sandbox }
    }

    fn confine(&self, mut command: Command) -> Command {
        let folder = command.get_current_dir().unwrap().to_owned();
        self.sandbox.confine(&mut command, &folder).unwrap();
        command
    }

    fn run(&self, script: &str) -> (bool, String) {
        seen(self.confine(self.scratch.command(script)).output().unwrap())
    }

    #[track_caller]
    fn works(&self, script: &str) -> String {
        let (worked, output) = self.run(script);
        assert!(worked, "{script}: {output}");
        output
    }

    /// Each script must fail, show no secret, and be recognised as blocked.
    #[track_caller]
    fn blocks(&self, scripts: &[&str]) {
        for script in scripts {
            let (worked, output) = self.run(script);
            assert!(!worked && !output.contains("SECRET"), "{script}: {output}");
            assert!(
                self.sandbox.explain(&output).is_some_and(|line| line.contains("unsandboxed")),
                "{script}: {output}"
            );
        }
    }
}

fn seen(output: Output) -> (bool, String) {
    (output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
}

/// The tests in `any_user` run as whoever runs the suite. This runs them again without root's rights.
#[test]
fn all_holds_for_an_ordinary_user() {
    // By this name it can be run even from a folder that only root may enter.
    let mut again = Command::new("/proc/self/exe");
    again.arg("sandbox::any_user::").current_dir("/").env_remove("TMPDIR");
    if rustix::process::geteuid().is_root() {
        again.uid(NOBODY).gid(NOBODY);
    }
    let (passed, output) = seen(again.output().unwrap());
    assert!(passed && output.contains("any_user::secrets_cannot_be_read ... ok"), "{output}");
}

#[test]
fn cargo_test_works() {
    let scratch = Scratch::new();
    scratch.write("Cargo.toml", "[package]\nname = \"scratch\"\nedition = \"2024\"\n[workspace]\n");
    scratch.write("src/main.rs", "fn main() {}\n#[test]\nfn passes() {}\n");
    let mut command = scratch.command("\"$0\" test --offline --bins");
    let tools = std::path::Path::new(env!("CARGO")).parent().unwrap();
    command.arg(env!("CARGO")).env("PATH", format!("{}:/usr/bin:/bin", tools.display()));
    command.envs(std::env::vars().filter(|(name, _)| name.starts_with("RUSTUP_")));
    let (passed, output) = seen(Confined::new(&scratch).confine(command).output().unwrap());
    assert!(passed && output.contains("test passes ... ok"), "{output}");
}

#[test]
#[ignore = "needs pytest"]
fn pytest_works() {
    let scratch = Scratch::new();
    let test = "import multiprocessing, os\n\ndef test_it(tmp_path):\n    (tmp_path / 'a').write_text('a')\n    \
        multiprocessing.Lock()\n    os.openpty()\n";
    scratch.write("test_it.py", test);
    let mut command = scratch.command("pytest -q test_it.py");
    command.env("PATH", std::env::var_os("PATH").unwrap());
    let (passed, output) = seen(Confined::new(&scratch).confine(command).output().unwrap());
    assert!(passed && output.contains("1 passed"), "{output}");
}

#[tokio::test]
async fn confined_commands_need_not_ask_but_rules_and_other_modes_hold() {
    let scratch = Scratch::repository();
    let mut options = scratch.trusted("Bash(make *)", "Bash(git push *)", "Bash(rm *)");
    options.sandbox = Some(SandboxConfig::default());
    let gate = Judge::new(options.clone(), Mode::AcceptEdits);
    gate.expect("ask", &["cargo test"]).await;
    assert!(gate.policy.confinement().is_some(), "only from here on does a verdict count on it");
    for command in ["cargo test > log", "echo $((1 + 1))", "cat ../outside/file.txt"] {
        assert!(
            matches!(gate.run(command).await, Verdict::Allow(clearance) if clearance.ground == Ground::Sandbox),
            "{command}"
        );
    }
    gate.expect("allow", &["grep -r x ."]).await;
    gate.expect("ask", &["git push"]).await;
    gate.expect("deny", &["rm x"]).await;
    for (mode, verdict) in
        [(Mode::Auto, "allow"), (Mode::AlwaysAsk, "ask"), (Mode::Plan, "deny"), (Mode::Bypass, "allow")]
    {
        gate.session.set_mode(mode);
        gate.expect(verdict, &["cargo test"]).await;
        assert_eq!(always(gate.effect("run_shell", Effect::RunUnsandboxed("ls".into())).await).len(), 0);
    }
    options.trust_this_run = false;
    let untrusted = Judge::new(options, Mode::AcceptEdits);
    untrusted.policy.confinement().unwrap();
    untrusted.expect("ask", &["cargo test"]).await;
}

/// A filter on one thread makes the kernel look as if it lacked a feature, to that thread and its children.
#[test]
fn a_missing_feature_is_named_and_commands_go_back_to_asking() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    for (call, named) in [
        (libc::SYS_landlock_create_ruleset, "needs Landlock"),
        (libc::SYS_unshare, "user namespace"),
        (libc::SYS_mount_setattr, "does not allow mounts"),
        (libc::SYS_landlock_restrict_self, "cannot be turned on"),
    ] {
        let scratch = Scratch::new();
        let mut options = scratch.trusted("", "", "");
        options.sandbox = Some(SandboxConfig::default());
        let without_it = move || {
            let (refuse, arch) =
                (SeccompAction::Errno(libc::ENOSYS as u32), std::env::consts::ARCH.try_into().unwrap());
            let filter = SeccompFilter::new([(call, Vec::new())].into(), SeccompAction::Allow, refuse, arch).unwrap();
            seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
            Policy::new(options)
        };
        let policy = std::thread::spawn(without_it).join().unwrap();
        assert!(policy.confinement().is_none());
        let text = policy.explain("make", Mode::AcceptEdits).to_string();
        assert!(
            text.starts_with("Verdict: ask") && text.contains("The sandbox is off") && text.contains(named),
            "{text}"
        );
    }
}
