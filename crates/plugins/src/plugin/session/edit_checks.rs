//! Plugins that check edits are called before and after each one, and what they find joins the edit's result.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::{count, headline};
use agent_core::{
    Authority, CallContext, Detail, Effect, Intent, Origin, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, ToolUse,
    async_trait, lock,
};
use cxagent_plugin_sdk::{AFTER_EDIT, BEFORE_EDIT};
use serde_json::{Value, json};

use super::Loaded;
use crate::plugin::{CallResult, GateQuestion, Report};

/// How long each of the two calls may hold up an edit, whatever the plugin reports meanwhile.
const PATIENCE: Duration = Duration::from_secs(30);
const MOST_PROBLEMS: usize = 20;
const LONGEST_DIFF: usize = 64 << 10;
/// The tool's name in the rule that "Always" keeps.
const RULE_NAME: &str = "check_edits";

#[derive(Default)]
pub(super) struct EditChecks {
    last_id: AtomicU64,
    /// The questions that were not answered with yes, by plugin. They are not asked again.
    refused: Mutex<HashSet<(String, String)>>,
}

/// An agent's edit that is under way, with each plugin that was told of it. Its edits run one at a time.
#[derive(Default)]
struct Running(Mutex<Vec<Begun>>);

struct Begun {
    plugin: Arc<Loaded>,
    /// The id that the plugin was given, or why it cannot check this edit.
    id: Result<String, String>,
}

impl EditChecks {
    pub(super) async fn before(&self, plugins: Vec<Arc<Loaded>>, call: &CallContext, intent: &Intent) {
        if call.spec().kind != ToolKind::Edit {
            return;
        }
        let written =
            intent.effects.iter().filter_map(|it| if let Effect::Write(path) = it { Some(path) } else { None });
        let paths: Vec<_> = written.map(|path| path.to_string_lossy()).collect();
        let diff = match &intent.preview {
            Some(Detail::Diff { hunks: text, .. } | Detail::Text(text)) => {
                &text[..text.floor_char_boundary(LONGEST_DIFF)]
            }
            _ => "",
        };
        let mut begun = Vec::new();
        for plugin in plugins.into_iter().filter(|plugin| plugin.instance.package.manifest.checks_edits) {
            let id = self.last_id.fetch_add(1, Ordering::Relaxed).to_string();
            let arguments = json!({"id": id, "paths": paths, "diff": diff});
            let id = match self.permit(&plugin, call, &arguments).await {
                Ok(false) => continue,
                Ok(true) => invoke(&plugin, BEFORE_EDIT, &arguments, call).await.map(|_| id),
                Err(why) => Err(why),
            };
            begun.push(Begun { plugin, id });
        }
        *lock(&call.agent().local::<Running>().0) = begun;
    }

    /// Whether the plugin may be called. The first refusal of a question is an error, so that the model hears of it.
    async fn permit(&self, plugin: &Loaded, call: &CallContext, arguments: &Value) -> Result<bool, String> {
        let name = plugin.instance.name();
        let plain = GateQuestion {
            display: format!("check edits with the '{name}' plugin"),
            always_askable: true,
            scope: None,
        };
        let Some(question) = plugin.instance.ask_gate(BEFORE_EDIT, arguments, plain).await? else { return Ok(true) };
        let key = (name.to_owned(), question.display.clone());
        if lock(&self.refused).contains(&key) {
            return Ok(false);
        }
        let (agent, permission) = (call.agent(), Permission { plugin: name.to_owned(), question });
        if agent.would_allow(RULE_NAME, &[permission.effect()]).await {
            return Ok(true);
        }
        if agent.session().is_attended()
            && !agent.run_private_tool(Arc::new(permission), json!({}), Authority::Model).await.failed
        {
            return Ok(true);
        }
        let why = format!("It has no permission to {}. This is said only once.", key.1);
        lock(&self.refused).insert(key);
        Err(why)
    }

    pub(super) async fn after(call: &CallContext, output: &mut ToolOutput) {
        if call.spec().kind != ToolKind::Edit {
            return;
        }
        let begun = std::mem::take(&mut *lock(&call.agent().local::<Running>().0));
        for Begun { plugin, id } in begun {
            let paths: Vec<_> = output.changed.iter().map(|path| path.to_string_lossy()).collect();
            let found = match id {
                Ok(id) => invoke(&plugin, AFTER_EDIT, &json!({"id": id, "paths": paths}), call).await,
                Err(why) => Err(why),
            };
            let name = plugin.instance.name();
            match found {
                _ if output.changed.is_empty() => {}
                Ok(found) => report(name, &found, call, output),
                Err(why) => {
                    output.text += &format!("\n[The '{name}' plugin did not check this edit. {}]", headline(&why, 400))
                }
            }
        }
    }
}

/// The `output` of a call that succeeded in time.
async fn invoke(plugin: &Loaded, name: &str, arguments: &Value, call: &CallContext) -> Result<Value, String> {
    let live = call.clone();
    let reports = move |report| {
        if let Report::Progress { message, .. } = report {
            live.progress(None, message);
        }
    };
    let folder = call.agent().folder();
    let result = tokio::time::timeout(PATIENCE, plugin.instance.invoke(name, arguments, &folder, reports));
    match call.cancellation().run_until_cancelled(result).await {
        Some(Ok(CallResult { success: true, output, .. })) => Ok(output),
        Some(Ok(CallResult { error_message, .. })) => Err(error_message.unwrap_or_else(|| "It gave no reason.".into())),
        Some(Err(_)) => Err(format!("It took over {} seconds.", PATIENCE.as_secs())),
        None => Err("The turn was stopped.".into()),
    }
}

fn report(plugin: &str, found: &Value, call: &CallContext, output: &mut ToolOutput) {
    let folder = call.agent().folder();
    let problems = found["problems"].as_array().map_or(&[][..], Vec::as_slice);
    let row = |problem: &Value| {
        let path: PathBuf = call.path(problem["path"].as_str()?);
        // A message may quote its file.
        if !output.changed.contains(&path) && !call.may_reveal(&folder, &path) {
            return None;
        }
        let numbers = ["line", "column"].iter().map_while(|key| problem[key].as_u64());
        let place: String = numbers.map(|number| format!(":{number}")).collect();
        let name = headline(&path.strip_prefix(&folder).unwrap_or(&path).to_string_lossy(), 300);
        Some(format!("\n{name}{place}: {}", headline(problem["message"].as_str()?, 500)))
    };
    let rows: Vec<_> = problems.iter().filter_map(row).take(MOST_PROBLEMS).collect();
    if !problems.is_empty() {
        let errors = count(problems.len() as u64, "new error");
        output.text += &format!("\n[The edit was saved, and the '{plugin}' plugin finds {errors}:]{}", rows.concat());
        if rows.len() < problems.len() {
            output.text += &format!("\n[{} not shown.]", problems.len() - rows.len());
        }
        output.summary += &format!("{}{errors}", if output.summary.is_empty() { "" } else { " · " });
    }
    if let Some(remark) = found["content"].as_str().map(str::trim).filter(|remark| !remark.is_empty()) {
        output.text += &format!("\n[{plugin}: {}]", headline(&remark.replace('\n', " "), 600));
    }
}

/// Puts a plugin's question to the gate and the user, as a call that does nothing else.
struct Permission {
    plugin: String,
    question: GateQuestion,
}

impl Permission {
    fn effect(&self) -> Effect {
        let mut usage = ToolUse::default();
        usage.origin = Origin::Plugin(self.plugin.clone());
        usage.description.clone_from(&self.question.display);
        usage.scope.clone_from(&self.question.scope);
        usage.once_only = !self.question.always_askable;
        usage.read_only = true;
        Effect::Use(usage)
    }
}

#[async_trait]
impl Tool for Permission {
    fn spec(&self) -> ToolSpec {
        let mut spec = ToolSpec::new(RULE_NAME, "", json!({"type": "object"})).read_only();
        spec.origin = Origin::Plugin(self.plugin.clone());
        spec
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Check edits", format!("with {}", self.plugin)).effect(self.effect()))
    }

    async fn run(&self, _: Value, _: &CallContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::new("Allowed."))
    }
}
