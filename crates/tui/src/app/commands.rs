//! What Enter does with the draft, and the slash commands that are only about the screen.

use agent_core::{Block, Command, Item, Level, Mode, Picker, SlashSpec, Suggestion, slash_alias};
use cxagent_client::input::{SlashLine, shell_command};
use cxagent_client::words;

use super::{App, Request, Running};
use crate::THEMES;
use crate::draw::markdown;
use crate::edit::Vim;
use crate::layers::{Owner, PickerLayer, Search};
use crate::theme;

struct Own {
    name: &'static str,
    arguments: &'static str,
    summary: &'static str,
    run: fn(&mut App, &str) -> Result<(), String>,
}

const OWN: &[Own] = &[
    Own {
        name: "copy",
        arguments: "[code|all]",
        summary: "Copy the last reply, its code, or the conversation",
        run: App::copy,
    },
    Own {
        name: "detach",
        arguments: "",
        summary: "Quit, and let the agent keep working in the background",
        run: App::detach,
    },
    Own { name: "help", arguments: "[words]", summary: "Search the commands and keys", run: App::help },
    Own { name: "mouse", arguments: "", summary: "Turn mouse support off or on", run: App::toggle_mouse },
    Own {
        name: "notes",
        arguments: "",
        summary: "Read or discard the notes that go with your next message",
        run: App::list_notes,
    },
    Own { name: "open", arguments: "[path[:line]]", summary: "Edit a file in a tab", run: App::open_typed },
    Own { name: "panel", arguments: "", summary: "Show or hide the side panel", run: App::toggle_panel },
    Own { name: "quit", arguments: "", summary: "Quit; the session can be resumed", run: App::quit },
    Own { name: "search", arguments: "[text]", summary: "Search the conversation", run: App::search },
    Own { name: "shell", arguments: "[command]", summary: "Open a terminal window", run: App::open_shell },
    Own { name: "tab", arguments: "", summary: "Go to the next tab", run: App::next_tab },
    Own { name: "theme", arguments: "[name]", summary: "Change the colours", run: App::change_theme },
];

/// These came after the first release, so a command of the user's that has such a name keeps it.
const YIELDING: &[Own] = &[
    Own {
        name: "mode",
        arguments: "[name]",
        summary: "Choose what the agent may do without asking",
        run: App::change_mode,
    },
    Own { name: "vim", arguments: "", summary: "Turn Vim keys on or off", run: App::toggle_vim },
    Own { name: "watch", arguments: "[job]", summary: "Watch a job's terminal, or take it over", run: App::watch_job },
    Own {
        name: "workers",
        arguments: "",
        summary: "List all workers and other agents' runs, and open one",
        run: App::list_workers,
    },
];

/// The slash commands that the app answers itself, so that a session's of the same name is never reached.
pub fn command_names() -> impl Iterator<Item = &'static str> {
    OWN.iter().map(|own| own.name).chain(["exit"])
}

fn own(name: &str) -> Option<&'static Own> {
    let name = if name.eq_ignore_ascii_case("exit") { "quit" } else { name };
    OWN.iter().find(|own| own.name.eq_ignore_ascii_case(name))
}

fn yielding(of_session: &[SlashSpec]) -> impl Iterator<Item = &'static Own> {
    YIELDING.iter().filter(|own| of_session.iter().all(|command| !command.name.eq_ignore_ascii_case(own.name)))
}

/// The app's commands and the session's, by name.
pub(super) fn all(of_session: &[SlashSpec]) -> Vec<SlashSpec> {
    let mut all: Vec<_> = of_session.iter().filter(|command| own(&command.name).is_none()).cloned().collect();
    all.extend(OWN.iter().chain(yielding(of_session)).map(|own| SlashSpec::new(own.name, own.arguments, own.summary)));
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

/// The arguments of one of the app's own commands.
pub(super) fn arguments(name: &str) -> Option<Vec<Suggestion>> {
    Some(match own(name)?.name {
        "theme" => THEMES.iter().map(|name| Suggestion::new(*name, theme::describe(name))).collect(),
        "copy" => vec![Suggestion::new("code", "The last code block"), Suggestion::new("all", "The conversation")],
        _ => Vec::new(),
    })
}

impl App {
    pub(super) fn submit(&mut self) {
        let is_own = |text: &str| SlashLine::read(text).is_some_and(|slash| own(slash.name).is_some());
        if self.session.is_disconnected && !is_own(&self.composer.field.text()) {
            return self.offer_to_resume(true);
        }
        if self.composer.field.text().trim().is_empty() {
            if std::mem::take(&mut self.session.can_continue) {
                self.send(Command::send("Continue."));
            }
            return self.transcript.follow();
        }
        let typed = self.composer.take();
        self.remember(&typed);
        self.guard.note_sent();
        self.transcript.leave_worker();
        self.transcript.follow();
        let text = typed.trim_end();
        match (shell_command(text), SlashLine::read(text)) {
            (Some(command), _) => self.run_command(&format!("run {command}"), Some(text)),
            (_, Some(slash)) if self.is_command(slash) => self.run_command(slash.line, Some(text)),
            _ => self.send(Command::send(text)),
        }
        self.keep_draft();
    }

    /// An unknown name is a command too, so that a typo is not sent to the model.
    fn is_command(&self, slash: SlashLine<'_>) -> bool {
        own(slash.name).is_some() || self.session.has_command(slash.name) || slash.is_meant_as_command()
    }

    /// `typed` comes back to the composer if the command fails.
    pub(super) fn run_command(&mut self, line: &str, typed: Option<&str>) {
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        self.running.push(Running {
            name: name.into(),
            line: line.into(),
            typed: typed.map(String::from),
            since: self.look.now,
            // Behind a `!command` the user goes on typing.
            is_awaited: name != "run",
        });
        let aliased = || own(slash_alias(name).filter(|_| !self.session.has_command(name))?);
        let yielded = || yielding(&self.session.commands).find(|own| own.name.eq_ignore_ascii_case(name));
        match own(name).or_else(yielded).or_else(aliased) {
            Some(own) => {
                let error = (own.run)(self, arguments.trim()).err();
                self.end_slash(line, error);
            }
            None => self.send(Command::Slash(line.into())),
        }
    }

    /// A function key that is pressed again does not open its list twice.
    pub(super) fn open_once(&mut self, name: &str) {
        if self.running.iter().all(|running| running.name != name) {
            self.run_command(name, None);
        }
    }

    pub(super) fn choose_theme(&mut self, name: &str) {
        self.theme = theme::named(name).unwrap_or(self.theme);
        self.refresh_theme();
        if self.look.has_command("settings") {
            self.run_command(&format!("settings theme {}", self.theme), None);
        }
    }

    fn change_theme(&mut self, name: &str) -> Result<(), String> {
        if name.is_empty() {
            let item = |name: &&str| {
                let mut item = Item::new(*name, *name, theme::describe(name));
                item.badge = if *name == self.theme { "current" } else { "" }.into();
                item
            };
            let mut picker = Picker::new("Theme", THEMES.iter().map(item).collect());
            picker.selected = Some(self.theme.into());
            self.open_layer(Owner::Theme, |_| PickerLayer::new(picker));
        } else {
            self.choose_theme(
                theme::named(name)
                    .ok_or_else(|| format!("There is no theme '{name}'. Use one of: {}.", THEMES.join(", ")))?,
            );
        }
        Ok(())
    }

    fn copy(&mut self, what: &str) -> Result<(), String> {
        let text = match what {
            "" => self.transcript.replies().next().map(|reply| reply.trim().to_owned()),
            "code" => self.transcript.replies().find_map(|reply| markdown::code_blocks(reply).pop()),
            "all" => Some(self.transcript.dialogue()).filter(|text| !text.is_empty()),
            _ => return Err(format!("'{what}' cannot be copied. Use /copy, /copy code or /copy all.")),
        };
        match text {
            Some(text) => self.requests.push_back(Request::Copy(text)),
            None => self.flash("Nothing to copy yet"),
        }
        Ok(())
    }

    fn change_mode(&mut self, name: &str) -> Result<(), String> {
        let status = &self.session.status;
        if name.is_empty() {
            let item = |mode: &Mode| {
                let mut item = Item::new(mode.name(), mode.name(), words::mode(*mode));
                item.badge = if *mode == status.mode { "current" } else { "" }.into();
                item
            };
            let mut picker = Picker::new("Permission mode", status.modes.iter().map(item).collect());
            picker.selected = Some(status.mode.name().into());
            self.open_layer(Owner::Mode, |_| PickerLayer::new(picker));
            return Ok(());
        }
        let mode: Mode = name.parse()?;
        if mode == Mode::Bypass && !status.modes.contains(&mode) {
            return Err("The bypass mode needs a flag: start cxagent with --dangerously-skip-permissions.".into());
        }
        self.send(Command::SetMode(mode));
        Ok(())
    }

    fn toggle_vim(&mut self, _: &str) -> Result<(), String> {
        let is_on = self.composer.vim.take().is_none();
        self.composer.vim = is_on.then(Vim::default);
        self.flash(if is_on { "Vim keys are on" } else { "Vim keys are off" });
        if self.look.has_command("settings") {
            self.run_command(&format!("settings vimKeys {is_on}"), None);
        }
        Ok(())
    }

    fn list_notes(&mut self, _: &str) -> Result<(), String> {
        if self.session.notes.is_empty() {
            self.notice(Level::Info, "No notes are waiting.");
            return Ok(());
        }
        let item = |note: &agent_core::Note| {
            let mut item = Item::new(note.id.to_string(), &note.title, "");
            (item.details, item.actions) = (vec![Block::Text(note.text.clone())], vec!["Drop".into()]);
            item
        };
        let picker = Picker::new("Notes for your next message", self.session.notes.iter().map(item).collect());
        self.open_layer(Owner::Notes, |_| PickerLayer::new(picker));
        Ok(())
    }

    fn search(&mut self, query: &str) -> Result<(), String> {
        self.open_layer(Owner::Screen, |app| Search::new(query, &mut app.transcript));
        Ok(())
    }

    fn toggle_mouse(&mut self, _: &str) -> Result<(), String> {
        self.has_mouse = !self.has_mouse;
        self.requests.push_back(Request::CaptureMouse(self.has_mouse));
        self.flash(if self.has_mouse {
            "Mouse support is on"
        } else {
            "Mouse support is off: your terminal selects text"
        });
        Ok(())
    }

    fn toggle_panel(&mut self, _: &str) -> Result<(), String> {
        self.panel = Some(!self.shows_panel);
        Ok(())
    }

    fn quit(&mut self, _: &str) -> Result<(), String> {
        self.requests.push_back(Request::Quit);
        Ok(())
    }
}
