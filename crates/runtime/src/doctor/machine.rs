//! The sandbox and git.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use agent_core::text::{headline, shell_quote};
use cxagent_os::{Finished, RunOptions};
use cxagent_permissions::{Policy, PolicyOptions, WarningTopic};

use super::{Finding, blocking};
use crate::start::Parts;

const SANDBOX: &str = "Sandbox";
const GIT: &str = "Git";
const SANDBOX_FIX: &str =
    "Use Linux 5.19 or later with Landlock, and allow user namespaces; or set sandbox.enabled to false.";

/// It is tried even when it is off, to tell whether it could be turned on.
pub(super) async fn sandbox(parts: Arc<Parts>, patience: Duration) -> Vec<Finding> {
    let is_on = parts.options.sandbox || parts.config.sandbox_enabled == Some(true) || parts.policy.is_sandbox_on();
    let (folder, config_folder) = (parts.folder.clone(), parts.folders.config.clone());
    let settings = (Some(parts.config.sandbox.clone()), parts.config.rules.clone());
    let arranging = move || {
        // The trial leaves nothing in the real data folder.
        let data = tempfile::tempdir().map_err(|error| format!("No temporary folder can be made: {error}."))?;
        let mut options = PolicyOptions::new(&folder, &config_folder, data.path());
        (options.sandbox, options.rules) = settings;
        let policy = Policy::new(options);
        let mut command = Command::new("/bin/sh");
        command.args(["-c", ":"]).current_dir(&folder);
        let arranged = policy.confinement().map(|sandbox| sandbox.confine(&mut command, &folder));
        let warnings = policy.take_warnings_about(WarningTopic::Sandbox);
        arranged.ok_or_else(|| warnings.join(" "))?.map_err(|error| format!("It cannot be set up: {error}."))?;
        Ok(((policy, data), command, warnings))
    };
    let trial = async {
        let (_held, command, warnings) = blocking(patience, arranging).await.flatten()?;
        match parts.spawner.run(command, RunOptions::new(patience)).await {
            Ok(ran) if ran.success() => Ok(warnings),
            Ok(ran) => Err(format!("A sandboxed command failed: {}", last_words(&ran))),
            Err(error) => Err(format!("A sandboxed command could not start: {error}.")),
        }
    };
    let setting = |name: &str| std::fs::read_to_string(Path::new("/proc/sys").join(name)).ok();
    let fix = namespace_fix(setting, &std::env::current_exe().unwrap_or_default());
    match (trial.await, is_on) {
        (Ok(warnings), true) => {
            let warn = |warning: &String| Finding::warning(SANDBOX, "", warning, "Check `sandbox` in the config.");
            [Finding::ok(SANDBOX, "", "on, and a sandboxed command ran")]
                .into_iter()
                .chain(warnings.iter().map(warn))
                .collect()
        }
        (Ok(_), false) => {
            vec![Finding::ok(SANDBOX, "", "off, and it would work here; /sandbox or --sandbox turns it on")]
        }
        (Err(problem), true) => vec![Finding::failed(SANDBOX, "", &problem, fix.as_deref().unwrap_or(SANDBOX_FIX))],
        (Err(problem), false) => {
            let text = format!("off, and it would not work here. {problem}");
            vec![
                fix.map_or_else(
                    || Finding::skipped(SANDBOX, "", &text),
                    |fix| Finding::warning(SANDBOX, "", &text, &fix),
                ),
            ]
        }
    }
}

/// The commands that let `program` make user namespaces, if a `setting` of the kernel forbids them.
fn namespace_fix(setting: impl Fn(&str) -> Option<String>, program: &Path) -> Option<String> {
    let is = |name: &str, value: &str| setting(name).is_some_and(|set| set.trim() == value);
    if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        // AppArmor would read some characters of the path as a pattern.
        let escaped = |c: char| "\\\"*?[]{}^@".contains(c).then_some('\\').into_iter().chain([c]);
        let path: String = program.to_string_lossy().chars().flat_map(escaped).collect();
        let profile = format!("abi <abi/4.0>, profile cxagent \"{path}\" flags=(unconfined) {{ userns, }}");
        return Some(format!(
            "AppArmor forbids user namespaces. To allow them for this program alone, run: printf '%s\\n' {} | sudo tee \
             /etc/apparmor.d/cxagent && sudo apparmor_parser -r /etc/apparmor.d/cxagent",
            shell_quote(&profile)
        ));
    }
    let switches = [("kernel/unprivileged_userns_clone", 1), ("user/max_user_namespaces", 15_000)];
    let (name, value) = switches.into_iter().find(|(name, _)| is(name, "0"))?;
    Some(format!(
        "User namespaces are turned off. To turn them on, run: echo {}={value} | sudo tee /etc/sysctl.d/60-cxagent.conf \
         && sudo sysctl --system",
        name.replace('/', ".")
    ))
}

/// Neither command runs anything that a repository's own config names.
pub(super) async fn git(parts: Arc<Parts>, patience: Duration) -> Vec<Finding> {
    let ask = async |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.args(arguments).current_dir(&parts.folder).env("LC_ALL", "C");
        match parts.spawner.run(command, RunOptions::new(patience).output_limit(64 << 10)).await {
            Ok(ran) if ran.success() => Ok(headline(&String::from_utf8_lossy(&ran.stdout), 300)),
            Ok(ran) => Err(last_words(&ran)),
            Err(error) => Err(error.to_string()),
        }
    };
    let version = match ask(&["--version"]).await {
        Ok(version) => Finding::ok(GIT, "program", version),
        Err(why) => {
            let problem = format!("git cannot be run, so there is no /diff and no worktree: {why}");
            return vec![Finding::warning(GIT, "program", &problem, "Install git, and put it on the PATH.")];
        }
    };
    let repository = match ask(&["rev-parse", "--show-toplevel"]).await {
        Ok(root) => Finding::ok(GIT, "repository", root),
        Err(why) if why.contains("not a git repository (or any") => {
            Finding::skipped(GIT, "repository", "this folder is not in one; undo works without one")
        }
        Err(why) if why.contains("dubious ownership") => {
            let root = crate::folders::project_folders(&parts.folder).last().unwrap_or(&parts.folder).to_string_lossy();
            let fix = format!("If you trust it, run: git config --global --add safe.directory {}", shell_quote(&root));
            Finding::warning(GIT, "repository", &why, &fix)
        }
        Err(why) => Finding::warning(GIT, "repository", &why, "Run git status here, and fix what it reports."),
    };
    vec![version, repository]
}

fn last_words(ran: &Finished) -> String {
    match (ran.status, headline(&String::from_utf8_lossy(&ran.stderr), 300)) {
        (None, _) => "it timed out".into(),
        (Some(status), said) if said.is_empty() => status.to_string(),
        (_, said) => said,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fix_for_user_namespaces_is_the_one_for_the_setting_that_forbids_them() {
        let fix = |set: &'static str, value: &'static str| {
            namespace_fix(|name| name.ends_with(set).then(|| format!("{value}\n")), Path::new("/opt/it's [1]/cxagent"))
        };
        let apparmor = fix("apparmor_restrict_unprivileged_userns", "1").unwrap();
        let (print, _) = apparmor.split_once("run: ").unwrap().1.split_once(" | sudo").unwrap();
        assert_eq!(
            String::from_utf8(Command::new("sh").args(["-c", print]).output().unwrap().stdout).unwrap(),
            "abi <abi/4.0>, profile cxagent \"/opt/it's \\[1\\]/cxagent\" flags=(unconfined) { userns, }\n"
        );
        assert!(fix("max_user_namespaces", "0").unwrap().contains("echo user.max_user_namespaces=15000 |"));
        assert_eq!(fix("unprivileged_userns_clone", "1"), None);
    }
}
