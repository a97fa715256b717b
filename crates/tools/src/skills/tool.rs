//! The `skill` tool.

use agent_core::text::headline;
use agent_core::{CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::Skills;
use crate::support::{body_limit, text};

pub(super) struct SkillTool {
    pub(super) skills: Skills,
    pub(super) listing: String,
}

#[async_trait]
impl Tool for SkillTool {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}});
        let mut spec = ToolSpec::new("skill", format!("{}{}", include_str!("skill.txt").trim(), self.listing), schema)
            .kind(ToolKind::Read)
            .hook_names(&["Skill"])
            .hook_field("name", "skill")
            .hook_field("arguments", "args")
            .parameter_aliases("arguments", &["args"])
            .also_takes(json!({"arguments": {"type": "string"}}));
        // Not side by side with other calls: a read after it counts on its folder being open.
        spec.read_only = true;
        spec
    }

    /// No effects: the gate judges each of the skill's own shell lines.
    async fn intent(&self, arguments: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Skill", headline(text(arguments, "name"), 64)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        self.skills.reload(call.session()).await;
        let skill = self.skills.find(text(&arguments, "name"), |skill| skill.for_model)?;
        if let Some(kind) = &skill.forks_to
            && let Some(delegate) = self.worker_tool(call, kind).await
        {
            self.skills.lend(&skill, call.session());
            let body = skill.file.expand(&self.skills.0.files, call.agent(), arguments["arguments"].as_str()).await?;
            let prompt = skill.introduction(call.agent()) + &body;
            return delegate.run(json!({"prompt": prompt, "type": kind, "description": skill.file.name}), call).await;
        }
        let mut text = self.skills.load(&skill, call.agent(), arguments["arguments"].as_str()).await?;
        let (limit, path) = (body_limit(call.agent()), skill.file.path.display());
        if text.len() > limit {
            let most = text.floor_char_boundary(limit);
            let rest = text.split_off(text[..most].rfind('\n').map_or(most, |end| end + 1));
            let line =
                skill.lines_before_body + skill.file.body.lines().count().saturating_sub(rest.lines().count()) + 1;
            text += &format!("[The skill goes on. Read the rest with read_file: {path}, offset {line}.]");
        }
        Ok(ToolOutput::new(text).summary(skill.file.owner.scope()))
    }
}

impl SkillTool {
    /// The `agent` tool, if the caller could use it for this type without a question.
    async fn worker_tool(&self, call: &CallContext, kind: &str) -> Option<std::sync::Arc<dyn Tool>> {
        let (agent, tool) = (call.agent(), call.session().tool("agent")?);
        let policy = self.skills.0.files.0.policy.as_ref()?;
        let has_it = agent.worker().is_none() && agent.tool_filter().allows(&tool.spec());
        let is_free = policy.advice_on_name("agent", &[kind]) == agent_core::Advice::Neutral;
        (has_it && is_free && agent.would_allow("agent", &[]).await).then_some(tool)
    }
}
