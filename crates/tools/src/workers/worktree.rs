//! `enter_worktree` and `exit_worktree`: an agent edits in a git worktree of its own. One with changes is only ever
//! deleted after a question.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::{
    Agent, CallContext, Effect, Extension, Intent, Level, Session, SessionBuilder, Tool, ToolError, ToolOutput,
    ToolSpec, ToolUse, TurnReport, async_trait, lock,
};
use cxagent_os::{RunOptions, Spawner};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::WorkerOptions;
use super::definition::identifier;
use crate::support::text;

const FACT_OWNER: &str = "worktree";
const FACT_VERSION: u32 = 1;
const GIT_PATIENCE: Duration = Duration::from_secs(600);

pub(super) fn equip(builder: SessionBuilder, options: &WorkerOptions) -> SessionBuilder {
    let worktrees = Arc::new(Worktrees { spawner: options.spawner.clone(), folder: options.worktree_folder.clone() });
    builder.tool(Arc::new(Enter(worktrees.clone()))).tool(Arc::new(Exit(worktrees.clone()))).extension(worktrees)
}

struct Worktrees {
    spawner: Spawner,
    folder: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
struct Worktree {
    root: PathBuf,
    /// Where the agent works in it, and where it came from.
    inside: PathBuf,
    outside: PathBuf,
    branch: String,
    base: String,
}

#[derive(Default)]
struct Current(Mutex<Option<Worktree>>);

fn current(agent: &Agent) -> Option<Worktree> {
    lock(&agent.local::<Current>().0).clone()
}

/// Moves the agent into `worktree`, or back to `outside`. The main agent's place survives a resume.
fn settle(agent: &Agent, worktree: Option<Worktree>, outside: &Path) {
    agent.set_folder(worktree.as_ref().map_or(outside, |worktree| &worktree.inside).to_owned());
    if agent.worker().is_none() {
        agent.session().set_badge("worktree", worktree.is_some());
    }
    *lock(&agent.local::<Current>().0) = worktree;
}

fn record(agent: &Agent) {
    if agent.worker().is_none() {
        agent.session().keep_fact(FACT_OWNER, json!({"version": FACT_VERSION, "current": current(agent)}));
    }
}

impl Worktrees {
    async fn git(&self, folder: &Path, arguments: &[&str]) -> Result<String, String> {
        let mut git = Command::new("git");
        git.current_dir(folder).args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]).args(arguments);
        let run = self.spawner.run(git, RunOptions::new(GIT_PATIENCE)).await;
        let run = run.map_err(|error| format!("git could not be run: {error}"))?;
        let said = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if run.success() { Ok(said(&run.stdout)) } else { Err(said(&run.stderr)) }
    }

    async fn create(&self, agent: &Agent, wanted: &str) -> Result<Worktree, String> {
        let outside = agent.folder();
        let base = self.git(&outside, &["rev-parse", "--verify", "HEAD"]).await;
        let base = base.map_err(|why| format!("A worktree needs a git repository with a commit: {why}"))?;
        let below_root = self.git(&outside, &["rev-parse", "--show-prefix"]).await?;
        let owner = agent.worker().map_or("main", |worker| &worker.id);
        let stem =
            format!("{}-{}", if wanted.is_empty() { owner } else { wanted }, agent.session().id().to_lowercase());
        cxagent_os::create_private_dir(&self.folder).map_err(|error| error.to_string())?;
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
        // Making the folder claims the name, also against a worker that asks at the same moment.
        let claimed = |name: &String| std::fs::create_dir(self.folder.join(name)).is_ok();
        let name = names.by_ref().take(100).find(claimed).ok_or("No folder could be made for the worktree.")?;
        let (root, branch) = (self.folder.join(&name), format!("cxagent/{name}"));
        if let Err(why) = self.git(&outside, &["worktree", "add", "-b", &branch, &root.to_string_lossy(), &base]).await
        {
            let _ = std::fs::remove_dir(&root);
            return Err(why);
        }
        let inside = root.join(below_root).canonicalize().unwrap_or_else(|_| root.clone());
        Ok(Worktree { root, inside, outside, branch, base })
    }

    /// In doubt it has changes. Ignored files count, since a user's notes may be among them.
    async fn has_changes(&self, worktree: &Worktree) -> bool {
        let status =
            self.git(&worktree.root, &["status", "--porcelain", "--untracked-files=normal", "--ignored"]).await;
        let tips = self.git(&worktree.root, &["rev-parse", "HEAD", &worktree.branch]).await;
        !(status.is_ok_and(|lines| lines.is_empty())
            && tips.is_ok_and(|tips| tips.lines().all(|tip| tip == worktree.base)))
    }

    /// Takes the agent back, and says what became of the worktree.
    async fn leave(&self, agent: &Agent, worktree: &Worktree, discard: bool) -> String {
        let Worktree { root, outside, branch, .. } = worktree;
        settle(agent, None, outside);
        record(agent);
        let kept = format!("The worktree {} on the branch {branch}", root.display());
        if !discard && self.has_changes(worktree).await {
            let kept = format!("{kept} has changes, and is kept.");
            agent.session().notice(Level::Info, &kept);
            return kept;
        }
        if let Err(why) = self.git(outside, &["worktree", "remove", "--force", &root.to_string_lossy()]).await {
            return format!("{kept} could not be removed: {why}");
        }
        let _ = self.git(outside, &["branch", "-D", branch]).await;
        if discard {
            format!("{kept} was deleted with its changes.")
        } else {
            "The worktree had no changes, and was removed.".into()
        }
    }
}

#[async_trait]
impl Extension for Worktrees {
    async fn opened(&self, session: &Session) {
        let last = session.facts(FACT_OWNER).pop();
        let Some(worktree) = last.and_then(|mut fact| serde_json::from_value::<Worktree>(fact["current"].take()).ok())
        else {
            return;
        };
        if worktree.inside.is_dir() {
            settle(&session.agent(), Some(worktree), session.folder());
        } else {
            let gone = format!(
                "The worktree {} is gone. Work goes on in {}.",
                worktree.root.display(),
                session.folder().display()
            );
            session.agent().note(agent_core::Note::new(&gone));
            session.notice(Level::Warning, gone);
            record(&session.agent());
        }
    }

    async fn after_turn(&self, agent: &Agent, report: &mut TurnReport) {
        let Some(worktree) = current(agent) else { return };
        if agent.worker().is_some() {
            report.answer = format!("{}\n\n[{}]", report.answer, self.leave(agent, &worktree, false).await);
        } else if !agent.session().is_attended() {
            // There is no status bar to show it.
            let place =
                format!("The work is in the worktree {}, on the branch {}.", worktree.root.display(), worktree.branch);
            agent.session().passing_notice(Level::Info, place);
        }
    }
}

fn asking(description: String, once_only: bool) -> Effect {
    let mut action = ToolUse::default();
    (action.description, action.once_only) = (description, once_only);
    Effect::Use(action)
}

struct Enter(Arc<Worktrees>);

#[async_trait]
impl Tool for Enter {
    fn spec(&self) -> ToolSpec {
        let description =
            "Go on in a new git worktree, on a new branch from HEAD, so that edits leave the user's folder alone.";
        ToolSpec::new(
            "enter_worktree",
            description,
            json!({"type": "object", "properties": {"name": {"type": "string"}}}),
        )
        .on_demand()
        .hook_names(&["EnterWorktree"])
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        if let Some(worktree) = current(call.agent()) {
            return Err(format!(
                "You are in the worktree {} already. Call exit_worktree first.",
                worktree.root.display()
            )
            .into());
        }
        let effect = asking("make a git worktree and a branch, and work there".into(), false);
        Ok(Intent::new("Enter worktree", identifier(text(arguments, "name"))).effect(effect))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let worktree = self.0.create(call.agent(), &identifier(text(&arguments, "name"))).await?;
        let Worktree { inside, outside, branch, .. } = worktree.clone();
        settle(call.agent(), Some(worktree), &outside);
        record(call.agent());
        let text = format!(
            "Your folder is now {}, on the branch {branch}. Relative paths and commands start there. It has the last commit, \
             without the user's uncommitted changes.",
            inside.display()
        );
        Ok(ToolOutput::new(text).summary(branch))
    }
}

struct Exit(Arc<Worktrees>);

#[async_trait]
impl Tool for Exit {
    fn spec(&self) -> ToolSpec {
        let description = "Leave the worktree. One with changes is kept, unless discard is true.";
        ToolSpec::new(
            "exit_worktree",
            description,
            json!({"type": "object", "properties": {"discard": {"type": "boolean"}}}),
        )
        .on_demand()
        .hook_names(&["ExitWorktree"])
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let worktree = current(call.agent()).ok_or("You are not in a worktree.")?;
        let intent = Intent::new("Exit worktree", &worktree.branch);
        if arguments["discard"] != true {
            return Ok(intent);
        }
        Ok(intent.effect(asking(format!("delete the worktree {} with all its changes", worktree.root.display()), true)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let worktree = current(call.agent()).ok_or("You are not in a worktree.")?;
        let fate = self.0.leave(call.agent(), &worktree, arguments["discard"] == true).await;
        Ok(ToolOutput::new(format!("Your folder is {} again. {fate}", worktree.outside.display())))
    }
}
