//! The `memory` tool.

use agent_core::{
    CallContext, Detail, Effect, Intent, Mode, Tool, ToolError, ToolOutput, ToolSpec, ToolUse, async_trait,
};
use serde_json::{Value, json};

use super::notes::{Edit, fact_of};
use super::{Memory, Scope};
use crate::support::{blocking, is_freely_readable, text};

pub(super) const NAME: &str = "memory";
const LONGEST_FACT: usize = 300;

pub(super) struct Request {
    pub(super) scope: Scope,
    /// `None` lists the facts.
    pub(super) edit: Option<Edit>,
}

impl Request {
    pub(super) fn read(arguments: &Value) -> Result<Self, ToolError> {
        let scope = Scope::named(text(arguments, "scope")).ok_or("`scope` must be project or user.")?;
        let one_line = |name: &str| {
            let words = fact_of(text(arguments, name)).split(|c: char| c.is_whitespace() || c.is_control());
            words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
        };
        let (new, old) = (one_line("text"), one_line("old"));
        let action = match text(arguments, "action").trim().to_lowercase().as_str() {
            "" if new.is_empty() => "list",
            "" if !old.is_empty() => "replace",
            "" | "add" | "save" | "remember" | "write" | "create" => "add",
            "remove" | "delete" | "forget" => "remove",
            "replace" | "update" | "edit" => "replace",
            "list" | "read" | "view" | "get" => "list",
            _ => return Err("`action` must be add, remove, replace or list.".into()),
        };
        let edit = match action {
            "list" => None,
            "remove" if !old.is_empty() => Some(Edit::Remove(old)),
            _ if new.is_empty() => return Err("`text` must be the fact, in one short sentence.".into()),
            "remove" => Some(Edit::Remove(new)),
            _ if new.chars().count() > LONGEST_FACT => {
                return Err(
                    format!("A fact has at most {LONGEST_FACT} characters. Shorten it, or save several.").into()
                );
            }
            "add" => Some(Edit::Add(new)),
            _ if old.is_empty() => return Err("`old` must be some words of the fact to replace.".into()),
            _ => Some(Edit::Replace { old, new }),
        };
        Ok(Self { scope, edit })
    }
}

pub(super) fn change_of(scope: Scope) -> String {
    format!("change what is remembered {}", scope.title().to_lowercase())
}

#[async_trait]
impl Tool for Memory {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "properties": {
            "action": {"type": "string", "enum": ["add", "remove", "replace", "list"]},
            "text": {"type": "string"}, "old": {"type": "string"},
            "scope": {"type": "string", "enum": ["project", "user"]},
        }});
        let mut spec = ToolSpec::new(NAME, include_str!("memory.txt"), schema)
            .on_demand()
            .parameter_aliases("text", &["fact", "new"]);
        spec.main_agent_only = true;
        spec
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let Request { scope, edit } = Request::read(arguments)?;
        let intent = match edit {
            None => return Ok(Intent::new("Memory", "list")),
            Some(Edit::Add(new)) => Intent::new("Remember", new),
            Some(Edit::Remove(old)) => Intent::new("Forget", old),
            Some(Edit::Replace { old, new }) => Intent::new("Remember", format!("{new} (in place of “{old}”)")),
        };
        let mut usage = ToolUse::default();
        (usage.description, usage.once_only) = (change_of(scope), scope == Scope::User);
        // An untrusted folder's text must not get into later prompts unasked.
        usage.approved = scope == Scope::Project && is_freely_readable(call.agent(), call.session().folder()).await;
        // It leaves the project's files alone, so undo needs no snapshot. Plan mode must still refuse it.
        usage.read_only = call.agent().mode() != Mode::Plan;
        Ok(intent.effect(Effect::Use(usage)))
    }

    async fn run(&self, arguments: Value, _: &CallContext) -> Result<ToolOutput, ToolError> {
        let Request { scope, edit } = Request::read(&arguments)?;
        let Some(edit) = edit else {
            let section = |scope: Scope| {
                let facts = self.read(scope)?;
                Ok(format!("Scope {}:\n{}\n", scope.name(), if facts.is_empty() { "(nothing)" } else { &facts }))
            };
            return Ok(ToolOutput::new(Scope::ALL.map(section).into_iter().collect::<Result<String, String>>()?));
        };
        let file = self.file(scope).to_owned();
        let place = format!("Saved in {}", file.display());
        let removed = blocking(move |_| Ok(edit.save(&file)?)).await?;
        let removed = removed.map(|fact| format!(" This is gone: {fact}")).unwrap_or_default();
        let mut output = ToolOutput::new(format!("Saved for later sessions.{removed}")).summary(scope.name());
        output.detail = Some(Detail::Text(format!("{place}.{removed}")));
        Ok(output)
    }
}
