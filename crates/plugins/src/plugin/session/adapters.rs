//! A plugin's tools and commands, as the session knows such things.

use std::sync::Arc;

use agent_core::text::headline;
use agent_core::{
    Authority, CallContext, Detail, Effect, Exposure, Intent, Origin, Session, SlashCommand, SlashError, SlashSpec,
    Suggestion, Tool, ToolError, ToolOutput, ToolSpec, ToolUse, View, async_trait,
};
use agent_core::{images, schema};
use serde_json::{Value, json};

use super::Loaded;
use crate::plugin::package::manifest::{CommandDeclaration, Manifest, ToolDeclaration};
use crate::plugin::wire::level;
use crate::plugin::{CallResult, CommandStatus, GateQuestion, Report};

pub(super) struct PluginTool {
    pub(super) plugin: Arc<Loaded>,
    pub(super) declared: ToolDeclaration,
}

pub(super) struct PluginCommand {
    pub(super) plugin: Arc<Loaded>,
    pub(super) declared: CommandDeclaration,
}

pub(super) fn spec(manifest: &Manifest, tool: &ToolDeclaration) -> ToolSpec {
    let mut spec = ToolSpec::new(&tool.name, &tool.description, tool.schema.clone());
    // A schema that is on demand is only ever sent as text, where it cannot fail a request.
    let exposure = if schema::has_odd_names(&tool.schema) { Exposure::OnDemand } else { Exposure::IfRoom };
    (spec.exposure, spec.origin) = (exposure, Origin::Plugin(manifest.name.clone()));
    // Once its patch is being applied, the hooks and the check that follow an edit must still run.
    spec.stops_itself = tool.applies_patch;
    if tool.read_only { spec.read_only() } else { spec }
}

#[async_trait]
impl Tool for PluginTool {
    fn spec(&self) -> ToolSpec {
        spec(&self.plugin.instance.package.manifest, &self.declared)
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let instance = &self.plugin.instance;
        let question = instance.gate(&self.declared.name, arguments).await?;
        let mut usage = ToolUse::default();
        (usage.origin, usage.read_only) = (call.spec().origin.clone(), self.declared.read_only);
        usage.approved = question.is_none();
        let question = question.unwrap_or_else(|| GateQuestion::plain(&instance.package.manifest, &self.declared));
        usage.once_only = !usage.approved && !question.always_askable;
        (usage.description, usage.scope) = (question.display, question.scope);

        let mut intent = Intent::opaque(call.spec(), arguments);
        intent.effects = vec![Effect::Use(usage)];
        intent.preview = Some(Detail::Text(format!("{arguments:#}")));
        Ok(intent)
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let live = call.clone();
        let reports = move |report| match report {
            Report::Progress { percent, message } => live.progress(Some(percent), message),
            Report::Stream(text) => live.output(text),
            Report::Log { level: level::INFO, line } => live.output(format!("{line}\n")),
            Report::Log { level, line } if level > level::INFO => {
                live.output(format!("[{}] {line}\n", level::NAMES[usize::from(level).min(4)]));
            }
            Report::Log { line, .. } => tracing::debug!(tool = live.spec().name, "{line}"),
        };
        let folder = call.agent().folder();
        let invoked = self.plugin.instance.invoke(&self.declared.name, &arguments, &folder, reports);
        let result = if self.declared.applies_patch {
            let result = call.cancellation().run_until_cancelled(invoked).await;
            result.ok_or_else(|| ToolError::new("Stopped. Nothing was changed."))?
        } else {
            invoked.await
        };
        let patch = result.output["patch"].as_str().filter(|_| self.declared.applies_patch && result.success);
        match patch.map(str::to_owned) {
            Some(patch) => Ok(apply(patch, output(result, call), call).await),
            None => Ok(output(result, call)),
        }
    }
}

/// Applies a plugin's patch as a call of `apply_patch`, whose result takes the place of the plugin's text.
async fn apply(patch: String, own: ToolOutput, call: &CallContext) -> ToolOutput {
    const TOOL: &str = "apply_patch";
    let agent = call.agent();
    if !call.session().tools().iter().any(|spec| spec.name == TOOL && agent.tool_filter().allows(spec)) {
        return ToolError::new("Nothing was changed: this agent may not edit files.").into();
    }
    let applied = agent.run_tool(TOOL, json!({"input": patch, "verbatim": true}), Authority::Model).await;
    let mut output = ToolOutput::new(applied.text).summary(if applied.failed { String::new() } else { own.summary });
    (output.failed, output.facts) = (applied.failed, applied.facts);
    output
}

fn output(
    CallResult { success, exit_code, error_message, output: mut fields }: CallResult,
    call: &CallContext,
) -> ToolOutput {
    let mut take = |key: &str| fields.as_object_mut().and_then(|fields| fields.shift_remove(key)).unwrap_or_default();
    let (content, images) = (take("content"), take("images"));
    let content = match content {
        Value::String(text) => text,
        // Better the rest of the result than nothing.
        Value::Null if fields != json!({}) => fields.to_string(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let error = error_message.filter(|error| !error.trim().is_empty() && !content.contains(error.as_str()));
    let mut output = ToolOutput::new(match error.filter(|_| !success) {
        Some(error) => format!("{error}\n{content}").trim_end().to_owned(),
        None if !success && content.is_empty() => {
            format!("The tool failed with exit code {exit_code}, and gave no reason.")
        }
        None => content,
    });
    output.failed = !success;
    output.summary = match fields["summary"].as_str() {
        Some(summary) => headline(summary, 60),
        None if !success && exit_code > 1 => format!("exit {exit_code}"),
        None => String::new(),
    };
    for image in images.as_array().into_iter().flatten() {
        let (label, base64) = (image["mediaType"].as_str().unwrap_or_default(), image["base64"].as_str());
        if let Some(text) = base64.and_then(|base64| images::attach(&mut output.images, label, base64)) {
            output.text += &format!("\n{text}");
        }
    }
    output.detail = fields["file"].as_str().map(|path| call.path(path)).and_then(|path| {
        let bytes = path.metadata().ok().filter(std::fs::Metadata::is_file)?.len();
        Some(Detail::File { path, bytes })
    });
    output
}

#[async_trait]
impl SlashCommand for PluginCommand {
    fn spec(&self) -> SlashSpec {
        let CommandDeclaration { name, summary, arguments, .. } = &self.declared;
        let names: Vec<_> = arguments.iter().map(|(name, _)| name.as_str()).collect();
        let hint = if names.is_empty() { String::new() } else { format!("[{}]", names.join(" | ")) };
        SlashSpec::new(name, hint, headline(summary, 120))
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        let instance = &self.plugin.instance;
        let result = instance.command(&self.declared.name, arguments).await?;
        self.plugin.collect_goals().await;
        let message = result.message.filter(|message| !message.trim().is_empty());
        if result.status == CommandStatus::Refused {
            return Err(message.unwrap_or_else(|| format!("The '{}' plugin refused.", instance.name())).into());
        }
        message.into_iter().for_each(|message| session.show(View::text(message)));
        Ok(())
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        // A name such as `<path>` stands for something, and is not to be typed.
        let fits = |name: &str| name.starts_with(typed) && !name.contains(['<', '[']);
        let hints = self.declared.arguments.iter().filter(|(name, _)| fits(name));
        hints.map(|(name, summary)| Suggestion::new(name, summary)).collect()
    }
}
