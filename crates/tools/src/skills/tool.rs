//! The `skill` tool.

use std::sync::Arc;

use agent_core::text::headline;
use agent_core::{CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::{Skill, Skills};
use crate::support::{body_limit, text};

/// The format's own limit.
const LONGEST_DESCRIPTION: usize = 1024;

pub(super) struct SkillTool {
    pub(super) skills: Skills,
    pub(super) listing: String,
}

/// A line for each skill that the model may load. Where they would not fit in `room`, the longest are cut first.
pub(super) fn listing(skills: &[Arc<Skill>], room: usize) -> String {
    let with_length = |most: usize| -> String {
        let line = |skill: &Arc<Skill>| match most {
            0 => format!("\n{}", skill.file.name),
            _ => format!("\n{}: {}", skill.file.name, headline(&skill.purpose, most)),
        };
        skills.iter().filter(|skill| skill.for_model).map(line).collect()
    };
    let mut listings = [LONGEST_DESCRIPTION, 500, 250, 120, 60].into_iter().map(with_length);
    listings.find(|listing| listing.len() <= room).unwrap_or_else(|| with_length(0))
}

#[async_trait]
impl Tool for SkillTool {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}});
        let mut spec = ToolSpec::new("skill", format!("{}{}", include_str!("skill.txt").trim(), self.listing), schema)
            .kind(ToolKind::Read)
            .hook_names(&["Skill"])
            .hook_field("name", "skill")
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
        let mut text = self.skills.load(&skill, call.agent(), arguments["arguments"].as_str()).await?;
        let (limit, path) = (body_limit(call.agent()), skill.file.path.display());
        if text.len() > limit {
            let most = text.floor_char_boundary(limit);
            let rest = text.split_off(text[..most].rfind('\n').map_or(most, |end| end + 1));
            let line =
                skill.lines_before_body + skill.file.body.lines().count().saturating_sub(rest.lines().count()) + 1;
            text += &format!("[The skill goes on. Read the rest with read_file: {path}, offset {line}.]");
        }
        Ok(ToolOutput::new(text).summary(skill.file.scope))
    }
}
