//! What Enter does with the draft, and the slash commands that are only about the screen.

use agent_core::{Block, Command, Item, Level, Picker, SlashSpec, Suggestion, View};
use cxagent_client::input::{SlashLine, shell_command};

use super::{App, Request, Running};
use crate::THEMES;
use crate::draw::markdown;
use crate::keys::{ACTIONS, Action};
use crate::layers::{Owner, Pager, PickerLayer, Search};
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
    Own { name: "detach", arguments: "", summary: "Quit, and let the running turn go on", run: App::detach },
    Own { name: "help", arguments: "", summary: "Commands and keys", run: App::help },
    Own {
        name: "mouse",
        arguments: "",
        summary: "Leave the mouse to the terminal, or take it back",
        run: App::toggle_mouse,
    },
    Own {
        name: "notes",
        arguments: "",
        summary: "Read or drop what waits for your next message",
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
const YIELDING: &[Own] = &[Own {
    name: "watch",
    arguments: "[job]",
    summary: "Watch a job's terminal, or take it over",
    run: App::watch_job,
}];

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
        match own(name).or_else(|| yielding(&self.session.commands).find(|own| own.name.eq_ignore_ascii_case(name))) {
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

    fn help(&mut self, _: &str) -> Result<(), String> {
        let table = |rows: Vec<Vec<String>>| Block::Table { header: Vec::new(), rows };
        let command =
            |spec: SlashSpec| vec![format!("/{}", spec.name), format!("{}  {}", spec.summary, spec.arguments)];
        let keys = |editing: bool| {
            let start = ACTIONS.iter().position(|known| known.action == Action::Up).unwrap_or(0);
            let known = if editing { &ACTIONS[start..] } else { &ACTIONS[..start] }.iter();
            let names = |action| self.look.keys.names(action).collect::<Vec<_>>().join(", ");
            table(known.map(|known| vec![names(known.action), known.summary.into(), known.name.into()]).collect())
        };
        let signs = [
            ["/", "Run a command"],
            ["@", "Attach a file or an image"],
            ["!", "Run a shell command, and leave its output for the model"],
            ["Click, drag", "Open a row; copy text"],
        ];
        let blocks = vec![
            table(signs.map(|row| row.map(String::from).to_vec()).to_vec()),
            Block::Heading("Commands".into()),
            table(all(&self.look.commands).into_iter().map(command).collect()),
            Block::Heading("Keys, with their names for \"keys\" in config.json".into()),
            keys(false),
            Block::Heading("Editing".into()),
            keys(true),
        ];
        self.open_layer(Owner::Screen, |_| Pager::new(View::new("Help", blocks)));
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
        self.flash(if self.has_mouse { "The app has the mouse" } else { "The terminal has the mouse" });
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
