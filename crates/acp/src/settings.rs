//! What the editor shows around the conversation: the mode, the model, its effort, the commands and the window's use.

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ConfigOptionUpdate, Cost, CurrentModeUpdate,
    SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigSelectOption, SessionMode,
    SessionModeState, SessionUpdate, UnstructuredCommandInput, UsageUpdate,
};
use agent_core::{Mode, SlashSpec, Status, Suggestion, View};
use cxagent_client::input::{self, HELP};

use super::editor::Editor;

pub(super) const MODE: &str = "mode";
/// Each is also the slash command that changes it.
pub(super) const BY_COMMAND: [&str; 2] = ["model", "effort"];
/// These would put another session behind the id that the editor knows.
pub(super) const LEFT_TO_THE_EDITOR: [&str; 3] = ["new", "resume", "sessions"];

#[derive(Default)]
pub(super) struct Settings {
    status: Status,
    /// Every mode that the session has offered or been in. So bypass is there only if it started in it.
    modes: Vec<Mode>,
    models: Vec<Suggestion>,
    commands: Vec<SlashSpec>,
    told: Told,
    is_stale: bool,
}

/// What the editor was last told.
#[derive(Default)]
struct Told {
    mode: Mode,
    options: Vec<SessionConfigOption>,
    commands: Vec<SlashSpec>,
    usage: Option<UsageUpdate>,
}

impl Settings {
    pub(super) fn set_status(&mut self, status: Status) {
        for mode in status.modes.iter().chain([&status.mode]) {
            if !self.modes.contains(mode) {
                self.modes.push(*mode);
            }
        }
        (self.status, self.is_stale) = (status, true);
    }

    /// The session never refuses a mode, so its status need not be waited for.
    pub(super) fn set_mode(&mut self, mode: Mode) {
        self.status.mode = mode;
        self.is_stale = true;
    }

    pub(super) fn set_models(&mut self, models: Vec<Suggestion>) {
        (self.models, self.is_stale) = (models, true);
    }

    pub(super) fn set_commands(&mut self, mut commands: Vec<SlashSpec>) {
        commands.retain(|command| !LEFT_TO_THE_EDITOR.contains(&command.name.as_str()) && command.name != HELP);
        commands.push(SlashSpec::new(HELP, "", "List the commands"));
        commands.sort_by(|a, b| a.name.cmp(&b.name));
        (self.commands, self.is_stale) = (commands, true);
    }

    pub(super) fn has_command(&self, name: &str) -> bool {
        self.commands.iter().any(|command| command.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn help(&self) -> View {
        input::help(&self.commands)
    }

    pub(super) fn offered_mode(&self, name: &str) -> Result<Mode, String> {
        let mode = name.parse()?;
        let elsewhere = || format!("The mode {mode} is offered only if cxagent starts with --permission-mode {mode}.");
        self.modes.contains(&mode).then_some(mode).ok_or_else(elsewhere)
    }

    /// For the answer that opens a session. The commands and the usage follow it as updates.
    pub(super) fn introduce(&mut self) -> (SessionModeState, Vec<SessionConfigOption>) {
        (self.told, self.is_stale) =
            (Told { mode: self.status.mode, options: self.options(), ..Told::default() }, true);
        let mode = |mode: &Mode| SessionMode::new(mode.name(), mode.name()).description(meaning(*mode));
        (SessionModeState::new(self.status.mode.name(), self.modes.iter().map(mode).collect()), self.options())
    }

    /// Tells the editor whatever has changed.
    pub(super) fn announce(&mut self, editor: &Editor) {
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        let now = Told {
            mode: self.status.mode,
            options: self.options(),
            commands: self.commands.clone(),
            usage: self.usage(),
        };
        if now.mode != self.told.mode {
            editor.update(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(now.mode.name())));
        }
        if now.options != self.told.options {
            editor.update(SessionUpdate::ConfigOptionUpdate(ConfigOptionUpdate::new(now.options.clone())));
        }
        if now.commands != self.told.commands {
            let commands = AvailableCommandsUpdate::new(now.commands.iter().map(available).collect());
            editor.update(SessionUpdate::AvailableCommandsUpdate(commands));
        }
        if let Some(usage) = now.usage.as_ref().filter(|_| now.usage != self.told.usage) {
            editor.update(SessionUpdate::UsageUpdate(usage.clone()));
        }
        self.told = now;
    }

    pub(super) fn options(&self) -> Vec<SessionConfigOption> {
        let choice = |value: &str, description: &str| {
            let description = Some(description.to_owned()).filter(|text| !text.is_empty());
            SessionConfigSelectOption::new(value.to_owned(), value).description(description)
        };
        let select = |id: &'static str,
                      name: &str,
                      category: Category,
                      current: &str,
                      mut choices: Vec<SessionConfigSelectOption>| {
            if !choices.iter().any(|choice| choice.name == current) {
                choices.insert(0, choice(current, ""));
            }
            SessionConfigOption::select(id, name, current.to_owned(), choices).category(category)
        };
        let (model, [model_id, effort_id]) = (&self.status.model, BY_COMMAND);
        let modes = self.modes.iter().map(|mode| choice(mode.name(), meaning(*mode))).collect();
        let mut options = vec![select(MODE, "Mode", Category::Mode, self.status.mode.name(), modes)];
        if !model.name.is_empty() {
            let models = self.models.iter().map(|model| choice(&model.text, &model.description)).collect();
            options.push(select(model_id, "Model", Category::Model, &model.name, models));
        }
        if !model.thinking_levels.is_empty() {
            let own = choice("default", "Leave it to the model");
            let levels = [own].into_iter().chain(model.thinking_levels.iter().map(|level| choice(level, ""))).collect();
            let current = model.thinking.as_deref().unwrap_or("default");
            options.push(select(effort_id, "Effort", Category::ThoughtLevel, current, levels));
        }
        options
    }

    fn usage(&self) -> Option<UsageUpdate> {
        let cost = Some(self.status.ledger.total().cost).filter(|cost| *cost > 0.0).map(|cost| Cost::new(cost, "USD"));
        Some(UsageUpdate::new(self.status.context, self.status.model.window?).cost(cost))
    }
}

fn available(command: &SlashSpec) -> AvailableCommand {
    let hint = Some(&command.arguments).filter(|hint| !hint.is_empty()).map(UnstructuredCommandInput::new);
    AvailableCommand::new(&command.name, &command.summary).input(hint.map(AvailableCommandInput::Unstructured))
}

fn meaning(mode: Mode) -> &'static str {
    match mode {
        Mode::AlwaysAsk => "Every write asks",
        Mode::AcceptEdits => "Edits inside the folder need no approval",
        Mode::Plan => "Nothing changes until you approve a plan",
        Mode::Auto => "As accept-edits, and a classifier model may pass commands",
        Mode::DontAsk => "Whatever would ask is refused",
        Mode::Bypass => "Nothing asks; deny rules still hold",
        _ => "",
    }
}
