//! A session with undo, a tool that writes files and one that runs commands.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::{
    Answer, CallContext, Clearance, Effect, Event, Gate, GateRequest, Ground, Intent, Outcome, Scripted, Tool,
    ToolError, ToolOutput, ToolSpec, TurnReport, Verdict, Worker, async_trait,
};
use cxagent_sessions::{Log, Undo, UndoLimits};
use serde_json::{Value, json};

use crate::support::{Front, Reaction, World, choose};

pub(super) const HOUR: i64 = 60 * 60 * 1000;

pub(super) fn write(path: &str, content: &str) -> Value {
    json!({"write": path, "content": content})
}

pub(super) fn run(command: &str) -> Value {
    json!({"run": command})
}

/// Something that the user does while the turn runs, and that no effect declares.
pub(super) fn meanwhile(command: &str) -> Value {
    json!({"meanwhile": command})
}

pub(super) fn shell(folder: &Path, command: &str) -> bool {
    std::process::Command::new("sh").args(["-c", command]).current_dir(folder).output().unwrap().status.success()
}

struct Act(Undo);

#[async_trait]
impl Tool for Act {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("act", "Acts.", json!({"type": "object"}))
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let mut intent = Intent::new("Act", "");
        intent.effects.extend(arguments["write"].as_str().map(|path| Effect::Write(call.path(path))));
        intent.effects.extend(arguments["run"].as_str().map(|command| Effect::Run(command.into())));
        Ok(intent)
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let mut output = ToolOutput::new("ok");
        if let Some(path) = arguments["write"].as_str() {
            let (path, content) = (call.path(path), arguments["content"].as_str().unwrap());
            cxagent_os::write_user_file(&path, content.as_bytes()).map_err(|error| error.to_string())?;
            output.changed.push(path);
        }
        if let Some(command) = arguments["run"].as_str().or(arguments["meanwhile"].as_str()) {
            output.failed = !shell(&call.agent().folder(), command);
        }
        if let Some(step) = arguments.get("worker") {
            let mut worker = Worker::new("helper", "help", "Help out.");
            worker.provider = Some(Arc::new(Scripted::new().call("act", step.clone()).say("Helped.")));
            worker.background = arguments["background"] == true;
            let work = worker.start(call).1;
            match arguments["background"] == true {
                true => drop(tokio::spawn(work)),
                false => drop(work.await),
            }
        }
        if let Some(name) = arguments["await_file"].as_str() {
            while !call.path(name).exists() {
                tokio::time::sleep(std::time::Duration::from_millis(2)).await;
            }
        }
        if let Some(command) = arguments["then"].as_str() {
            shell(&call.agent().folder(), command);
        }
        if arguments["ask"] == true {
            output.text = format!("{:?}", self.0.changed_so_far(call.session()).await);
        }
        if arguments["originals"] == true {
            output.text = format!("{:?}", self.0.originals(call.session()).await);
        }
        Ok(output)
    }
}

/// Passes everything, and knows that `ls` only looks.
struct Lenient;

#[async_trait]
impl Gate for Lenient {
    async fn judge(&self, request: &GateRequest<'_>) -> Verdict {
        let mut clearance = Clearance::new(Ground::Mode);
        clearance.read_only = request.effects == [Effect::Run("ls".into())];
        Verdict::Allow(clearance)
    }
}

pub(super) struct Rig {
    pub(super) world: World,
    pub(super) front: Front,
    pub(super) model: Scripted,
    limits: UndoLimits,
    turns: usize,
}

impl Rig {
    /// In a project that `setup` makes.
    pub(super) async fn new(setup: &str) -> Self {
        Self::with_limits(setup, |_| {}).await
    }

    pub(super) async fn with_limits(setup: &str, change: impl FnOnce(&mut UndoLimits)) -> Self {
        let (world, mut limits) = (World::new(), UndoLimits::default());
        assert!(shell(&world.work, setup));
        change(&mut limits);
        let log = world.sessions.create(&world.work);
        Self::on(world, log, limits).await
    }

    pub(super) async fn on(world: World, log: Arc<Log>, limits: UndoLimits) -> Self {
        let (model, undo) = (Scripted::new(), Undo::new(&log, limits));
        let builder = world.builder(log, &model).gate(Arc::new(Lenient)).tool(Arc::new(Act(undo.clone())));
        Self { front: Front::start(undo.equip(builder)).await, world, model, limits, turns: 0 }
    }

    /// Another session in the same project, with the same data folder.
    pub(super) async fn second_session(&self) -> Self {
        Self::on(self.world.clone(), self.world.sessions.create(&self.world.work), self.limits).await
    }

    /// The same session resumed, with all its stored times as they look once the clock has jumped by `millis`.
    pub(super) async fn after_the_clock_jumped(self, millis: i64) -> Self {
        self.front.session.close().await;
        let id = self.front.session.id();
        let journal = self.world.data.join("undo/sessions").join(&id).join("journal.jsonl");
        for path in [self.world.sessions.log_path(&id), journal] {
            let text = fs::read_to_string(&path).unwrap();
            let shift = |part: &str| {
                let digits = part.trim_end_matches(|it: char| !it.is_ascii_digit());
                let is_time = |number: &i64| digits.len() == 13 && number.abs_diff(agent_core::now() as i64) < 1 << 26;
                match digits.parse().ok().filter(is_time) {
                    Some(time) => format!("{}{}", time - millis, &part[digits.len()..]),
                    None => part.to_owned(),
                }
            };
            fs::write(&path, text.split_inclusive([':', ',', '[', ']']).map(shift).collect::<String>()).unwrap();
        }
        let log = self.world.sessions.open(&id).unwrap();
        Self { turns: self.turns, ..Self::on(self.world, log, self.limits).await }
    }

    /// A turn of these steps. Its message is `turn N`.
    pub(super) async fn turn(&mut self, steps: impl IntoIterator<Item = Value>) -> TurnReport {
        steps.into_iter().fold(self.model.clone(), |model, step| model.call("act", step)).say("Done.");
        self.turns += 1;
        let report = self.front.turn(&format!("turn {}", self.turns)).await;
        assert_eq!(report.outcome, Outcome::Answered, "{}", report.reason);
        report
    }

    /// Runs a command, and agrees to its preview.
    pub(super) async fn slash(&mut self, line: &str) -> Reaction {
        self.answering(line, [choose("Undo all")]).await
    }

    pub(super) async fn answering(&mut self, line: &str, answers: impl IntoIterator<Item = Answer>) -> Reaction {
        let reaction = self.front.slash(line, answers).await;
        assert_eq!(reaction.error, None);
        reaction
    }

    pub(super) fn user(&self, command: &str) {
        assert!(shell(&self.world.work, command));
    }

    pub(super) fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.world.work.join(path)).ok()
    }

    pub(super) fn tree(&self) -> BTreeMap<PathBuf, String> {
        tree(&self.world.work)
    }

    pub(super) fn notices(&self) -> Vec<&str> {
        self.front
            .seen
            .iter()
            .filter_map(|it| if let Event::Notice(it) = it { Some(&*it.text) } else { None })
            .collect()
    }

    /// All the text that the model was last sent.
    pub(super) fn last_request(&self) -> String {
        format!("{:?}", self.model.requests().last().unwrap())
    }
}

/// Every path below `root`, with its mode and content.
pub(super) fn tree(root: &Path) -> BTreeMap<PathBuf, String> {
    let (mut all, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let metadata = path.symlink_metadata().unwrap();
            let content = match fs::read_link(&path) {
                Ok(target) => target.display().to_string(),
                Err(_) if metadata.is_file() => fs::read(&path).unwrap().escape_ascii().to_string(),
                Err(_) => String::new(),
            };
            all.insert(
                path.strip_prefix(root).unwrap().into(),
                format!("{:o} {content}", metadata.permissions().mode()),
            );
            folders.extend(metadata.is_dir().then_some(path));
        }
    }
    all
}
