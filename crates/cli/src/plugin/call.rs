//! `cxagent plugin call`: load, start, gate, invoke and stop.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::lock;
use clap::{Args, ValueEnum};
use cxagent_plugins::plugin::{CommandStatus, Instance, Launcher, Problem, Setup, Signal, read_json_file};
use serde_json::{Value, json};

use super::{Format, existing_folder};
use cxagent_headless::{FAILED, Failure};
use cxagent_headless::{print, remark};

#[derive(Args)]
pub(super) struct Call {
    /// The folder with the library and its sidecar
    folder: PathBuf,
    /// The tool
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    tool: Option<String>,
    /// Its arguments, as a JSON object
    #[arg(value_name = "JSON", value_parser = object)]
    arguments: Option<Value>,
    /// Run this slash command in place of a tool. All that follows is its text
    #[arg(long, value_name = "NAME", num_args = 1.., allow_hyphen_values = true)]
    command: Vec<String>,
    /// The plugin's settings, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = object)]
    settings: Option<Value>,
    /// A file with the settings
    #[arg(long, value_name = "FILE", conflicts_with = "settings")]
    settings_file: Option<PathBuf>,
    /// The plugin's working directory
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// The answer to the gate's question. Without one, a question ends the run
    #[arg(long)]
    answer: Option<GateAnswer>,
    /// Stop the plugin after this many seconds
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum GateAnswer {
    Allow,
    Deny,
}

/// What the plugin tells as it goes: printed at once as text, or kept for the JSON.
#[derive(Clone)]
struct Transcript {
    format: Format,
    reports: Arc<Mutex<Vec<String>>>,
    submits: Arc<Mutex<Vec<String>>>,
}

/// The exit code, the JSON and the last of the text.
struct Outcome(u8, Value, String);

impl Call {
    pub(super) async fn run(
        mut self,
        launcher: Launcher,
        mut format: Format,
        interruption: impl Future<Output = u8>,
    ) -> Result<u8, Failure> {
        if self.command.extract_if(.., |word| word == "--json").count() > 0 {
            format = Format::Json;
        }
        let folder = existing_folder(&self.folder)?;
        self.cwd = existing_folder(&self.cwd)?;
        let transcript = Transcript { format, reports: Arc::default(), submits: Arc::default() };
        let (mut setup, listener) = (Setup::new(&self.cwd), transcript.clone());
        (setup.settings, setup.patience) = (self.settings()?, Some(Duration::MAX));
        setup.listener = Arc::new(move |signal| listener.hear(signal));

        let Outcome(code, mut json, text) = match Instance::open(launcher, &folder, setup) {
            Err(problems) => Outcome::not_loaded(&problems),
            Ok(plugin) => {
                let outcome = tokio::select! {
                    outcome = self.exercise(&plugin, &transcript) => Ok(outcome),
                    () = tokio::time::sleep(self.timeout) => Ok(Outcome::timed_out(self.timeout)),
                    code = interruption => Err(code),
                };
                plugin.stop().await.unwrap_or_else(|why| remark(&why));
                match outcome {
                    Ok(outcome) => outcome,
                    Err(interrupted) => return Ok(interrupted),
                }
            }
        };
        for (key, list) in [("reports", &transcript.reports), ("submits", &transcript.submits)] {
            json.get_mut(key).into_iter().for_each(|field| *field = lock(list).clone().into());
        }
        format.show(code, json, text)
    }

    fn settings(&self) -> Result<Value, Failure> {
        let Some(file) = &self.settings_file else { return Ok(self.settings.clone().unwrap_or(json!({}))) };
        let settings = Some(read_json_file(file).map_err(Failure::usage)?).filter(Value::is_object);
        settings.ok_or_else(|| Failure::usage(format!("{} must hold a JSON object.", file.display())))
    }

    async fn exercise(&self, plugin: &Instance, transcript: &Transcript) -> Outcome {
        let (kind, name, declared) = match &self.tool {
            Some(tool) => ("tool", tool.as_str(), plugin.tools()),
            None => {
                ("command", self.command.first().map_or("", |name| name.trim_start_matches('/')), plugin.commands())
            }
        };
        if !declared.contains(&name) {
            let others = if declared.is_empty() { "none".into() } else { declared.join(", ") };
            let message = format!("'{}' declares no {kind} '{name}'. It declares: {others}", plugin.name());
            return Outcome::not_loaded(&[Problem::new(kind, message)]);
        }
        if let Err(problems) = plugin.start().await {
            return Outcome::not_loaded(&problems);
        }
        let outcome = match self.tool {
            Some(_) => self.call_tool(plugin, name, transcript).await,
            None => run_command(plugin, name, &self.command[1..].join(" ")).await,
        };
        plugin.collect_goals().await;
        outcome
    }

    async fn call_tool(&self, plugin: &Instance, tool: &str, transcript: &Transcript) -> Outcome {
        let arguments = self.arguments.clone().unwrap_or(json!({}));
        let mut json =
            json!({"gate": null, "answer": null, "stoppedAtGate": false, "reports": [], "submits": [], "result": null});
        match plugin.gate(tool, &arguments).await {
            Err(why) => return Outcome::not_loaded(&[Problem::new("start", why)]),
            Ok(None) => {}
            Ok(Some(question)) => {
                transcript.say(&format!("asks: {}", question.display));
                json["gate"] =
                    json!({"display": question.display, "alwaysAskable": question.always_askable, "subject": null});
                question.scope.into_iter().for_each(|scope| json["gate"]["scope"] = scope.into());
                let Some(answer) = self.answer else {
                    json["stoppedAtGate"] = true.into();
                    let text = "stopped: a user would be asked — pass --answer allow or --answer deny";
                    return Outcome(0, json, text.into());
                };
                let word = if answer == GateAnswer::Allow { "allow" } else { "deny" };
                transcript.say(&format!("answered: {word}"));
                json["answer"] = word.into();
                if answer == GateAnswer::Deny {
                    return Outcome(0, json, String::new());
                }
            }
        }
        let listener = transcript.clone();
        let result =
            plugin.invoke(tool, &arguments, &self.cwd, move |report| listener.hear(Signal::Report(report))).await;
        json["result"] = json!(result);
        let text = format!("{:#}", json["result"]);
        Outcome(if result.success { 0 } else { FAILED }, json, text)
    }
}

async fn run_command(plugin: &Instance, name: &str, arguments: &str) -> Outcome {
    let (code, json) = match plugin.command(name, arguments).await {
        Ok(result) => (if result.status == CommandStatus::Refused { FAILED } else { 0 }, json!(result)),
        Err(why) => (FAILED, json!({"message": why, "status": CommandStatus::Refused})),
    };
    let text = format!("{json:#}");
    Outcome(code, json, text)
}

impl Outcome {
    fn not_loaded(problems: &[Problem]) -> Self {
        let lines: Vec<_> = problems.iter().map(Problem::to_string).collect();
        Self(FAILED, json!({"error": "load", "problems": problems}), lines.join("\n"))
    }

    fn timed_out(after: Duration) -> Self {
        let seconds = if after.subsec_nanos() == 0 { json!(after.as_secs()) } else { json!(after.as_secs_f64()) };
        let text = format!("timeout: no result after {seconds} s, so the plugin was stopped. --timeout allows longer");
        Self(FAILED, json!({"error": "timeout", "seconds": seconds}), text)
    }
}

impl Transcript {
    fn hear(&self, signal: Signal) {
        match (signal, self.format) {
            (Signal::Report(report), Format::Json) => lock(&self.reports).push(report.to_string()),
            (Signal::Goal(goal), Format::Json) => lock(&self.submits).push(goal),
            (Signal::Report(report), Format::Text) => self.say(&report.to_string()),
            (Signal::Goal(goal), Format::Text) => self.say(&format!("would start a turn: {goal}")),
            (Signal::Printed(text), Format::Text) => remark(text.trim_end()),
            _ => {}
        }
    }

    fn say(&self, line: &str) {
        if self.format == Format::Text {
            // If the output is broken, printing the result says so.
            let _ = print(line);
        }
    }
}

fn object(text: &str) -> Result<Value, String> {
    let value: Value = serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))?;
    Some(value).filter(Value::is_object).ok_or_else(|| r#"it must be an object, such as '{"name": "Ada"}'"#.into())
}

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| "it must be a number above 0".into())
}
