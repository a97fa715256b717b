//! `enter_worktree` and `exit_worktree`: an agent moves into a private copy, and out again. One with changes is only ever
//! deleted after a question.

use agent_core::{CallContext, Effect, Intent, Tool, ToolError, ToolOutput, ToolSpec, ToolUse, async_trait};
use serde_json::{Value, json};

use super::placement::{enter_at_the_models_wish, was_put_there_by_user};
use super::{Copies, PrivateCopy, current_copy};
use crate::support::text;
use crate::workers::identifier;

fn asking(description: String, once_only: bool) -> Effect {
    let mut action = ToolUse::default();
    action.description = description;
    action.once_only = once_only;
    Effect::Use(action)
}

pub(super) struct Enter(pub(super) Copies);

#[async_trait]
impl Tool for Enter {
    fn spec(&self) -> ToolSpec {
        let description = "Go on in a new git worktree, a copy of the folder on a new branch, so that edits leave the user's folder alone.";
        let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}});
        ToolSpec::new("enter_worktree", description, schema).on_demand().hook_names(&["EnterWorktree"])
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        if let Some(copy) = current_copy(call.agent()) {
            let way_out = if was_put_there_by_user(call.agent()) { "" } else { " Call exit_worktree first." };
            return Err(format!("You are in the worktree {} already.{way_out}", copy.root.display()).into());
        }
        let effect = asking("make a git worktree and a branch, and work there".into(), false);
        Ok(Intent::new("Enter worktree", identifier(text(arguments, "name"))).effect(effect))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let agent = call.agent();
        let head = self.0.git_at(&agent.folder()).text(&["rev-parse", "--verify", "HEAD"]).await;
        head.map_err(|why| format!("A worktree needs a git repository with a commit: {why}"))?;
        let owner = agent.worker().map_or("main", |worker| &worker.id);
        let name = Some(text(&arguments, "name")).filter(|name| !identifier(name).is_empty()).unwrap_or(owner);
        let copy = self.0.create(agent, name, false).await?;
        let text = format!(
            "Your folder is now {}, on the branch {}. Relative paths and commands start there. It has the user's files as \
             they are now.",
            copy.inside.display(),
            copy.branch
        );
        let output = ToolOutput::new(text).summary(&copy.branch);
        enter_at_the_models_wish(agent, copy);
        Ok(output)
    }
}

pub(super) struct Exit(pub(super) Copies);

fn copy_to_leave(call: &CallContext) -> Result<PrivateCopy, ToolError> {
    if was_put_there_by_user(call.agent()) {
        return Err("The user put you in this copy, and will land or discard it. Finish the work here.".into());
    }
    Ok(current_copy(call.agent()).ok_or("You are not in a worktree.")?)
}

#[async_trait]
impl Tool for Exit {
    fn spec(&self) -> ToolSpec {
        let description = "Leave the worktree. One with changes is kept, unless discard is true.";
        let schema = json!({"type": "object", "properties": {"discard": {"type": "boolean"}}});
        ToolSpec::new("exit_worktree", description, schema).on_demand().hook_names(&["ExitWorktree"])
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let copy = copy_to_leave(call)?;
        let intent = Intent::new("Exit worktree", &copy.branch);
        if arguments["discard"] != true {
            return Ok(intent);
        }
        Ok(intent.effect(asking(format!("delete the worktree {} with all its changes", copy.root.display()), true)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let copy = copy_to_leave(call)?;
        let fate = self.0.leave(call.agent(), &copy, arguments["discard"] == true).await;
        Ok(ToolOutput::new(format!("Your folder is {} again. {fate}", copy.outside.display())))
    }
}
