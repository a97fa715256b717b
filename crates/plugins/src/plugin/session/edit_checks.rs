//! Plugins that check edits are called before and after each one, and what they find joins the edit's result.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::{count, headline};
use agent_core::{
    Authority, CallContext, Detail, Effect, Extension, Intent, Origin, Tool, ToolError, ToolKind, ToolOutput, ToolSpec,
    ToolUse, async_trait, lock,
};
use cxagent_plugin_sdk::{AFTER_EDIT, BEFORE_EDIT};
use serde_json::{Value, json};

use super::{Loaded, Shared};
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

pub(super) struct EditChecker(pub(super) Arc<Shared>);

#[async_trait]
impl Extension for EditChecker {
    async fn before_run(&self, call: &CallContext, intent: &Intent) {
        let loaded = lock(&self.0.loaded).clone();
        self.0.edit_checks.before(loaded, call, intent).await;
    }

    async fn after_call(&self, call: &CallContext, _: &Intent, output: &mut ToolOutput) {
        EditChecks::after(call, output).await;
    }
}

impl EditChecks {
    async fn before(&self, plugins: Vec<Arc<Loaded>>, call: &CallContext, intent: &Intent) {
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

    async fn after(call: &CallContext, output: &mut ToolOutput) {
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
                Ok(found) => report(name, &found, call, output).await,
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
    // A plugin's patch runs as a call of its own, which stopping the turn does not cancel.
    let ended = tokio::select! {
        ended = call.cancellation().run_until_cancelled(result) => ended,
        () = call.agent().stopped() => None,
    };
    match ended {
        Some(Ok(CallResult { success: true, output, .. })) => Ok(output),
        Some(Ok(CallResult { error_message, .. })) => Err(error_message.unwrap_or_else(|| "It gave no reason.".into())),
        Some(Err(_)) => Err(format!("It took over {} seconds.", PATIENCE.as_secs())),
        None => Err("The turn was stopped.".into()),
    }
}

async fn report(plugin: &str, found: &Value, call: &CallContext, output: &mut ToolOutput) {
    let folder = call.agent().folder();
    let problems = found["problems"].as_array().map_or(&[][..], Vec::as_slice);
    let row = |problem: &Value, path: &PathBuf| {
        let numbers = ["line", "column"].iter().map_while(|key| problem[key].as_u64());
        let place: String = numbers.map(|number| format!(":{number}")).collect();
        let name = headline(&path.strip_prefix(&folder).unwrap_or(path).to_string_lossy(), 300);
        Some(format!("\n{name}{place}: {}", headline(problem["message"].as_str()?, 500)))
    };
    let mut rows = Vec::new();
    for problem in problems {
        let Some(path) = problem["path"].as_str().map(|path| call.path(path)).filter(|_| rows.len() < MOST_PROBLEMS)
        else {
            continue;
        };
        // A message may quote its file.
        if output.changed.contains(&path) || call.agent().would_allow("read_file", &[Effect::Read(path.clone())]).await
        {
            rows.extend(row(problem, &path));
        }
    }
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
