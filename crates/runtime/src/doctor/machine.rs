//! The sandbox and git.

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
    let is_on = parts.options.sandbox || parts.config.sandbox_enabled;
    let mut options = PolicyOptions::new(&parts.folder, &parts.folders.config, &parts.folders.data);
    (options.sandbox, options.rules) = (Some(parts.config.sandbox.clone()), parts.config.rules.clone());
    let folder = parts.folder.clone();
    let arranging = move || {
        let policy = Policy::new(options);
        let mut command = Command::new("/bin/sh");
        command.args(["-c", ":"]).current_dir(&folder);
        let arranged = policy.confinement().map(|sandbox| sandbox.confine(&mut command, &folder));
        let warnings = policy.take_warnings_about(WarningTopic::Sandbox);
        arranged.ok_or_else(|| warnings.join(" "))?.map_err(|error| format!("It cannot be set up: {error}."))?;
        Ok((policy, command, warnings))
    };
    let trial = async {
        let (_policy, command, warnings) = blocking(patience, arranging).await.flatten()?;
        match parts.spawner.run(command, RunOptions::new(patience)).await {
            Ok(ran) if ran.success() => Ok(warnings),
            Ok(ran) => Err(format!("A sandboxed command failed: {}", last_words(&ran))),
            Err(error) => Err(format!("A sandboxed command could not start: {error}.")),
        }
    };
    match (trial.await, is_on) {
        (Ok(warnings), true) => {
            let warn = |warning: &String| Finding::warning(SANDBOX, "", warning, "Check `sandbox` in the config.");
            [Finding::ok(SANDBOX, "", "on, and a sandboxed command ran")]
                .into_iter()
                .chain(warnings.iter().map(warn))
                .collect()
        }
        (Ok(_), false) => vec![Finding::ok(SANDBOX, "", "off, and it would work here; --sandbox turns it on")],
        (Err(problem), true) => vec![Finding::failed(SANDBOX, "", &problem, SANDBOX_FIX)],
        (Err(problem), false) => {
            vec![Finding::skipped(SANDBOX, "", format!("off, and it would not work here. {problem}"))]
        }
    }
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
