//! `/help`: every command and key in one list, grouped and searchable.

use agent_core::{Item, Picker, SLASH_ALIASES, SlashSpec};

use super::{App, commands};
use crate::draw::dotted;
use crate::keys::{ACTIONS, Action};
use crate::layers::{Owner, PickerLayer};

const GROUPS: [(&str, &str); 6] = [
    ("Changes", "changes diff review commit undo redo rewind verify worktree land discard"),
    ("Work", "plan goal tries btw run shell open tasks watch workers schedule init"),
    ("Sessions", "new sessions resume fork rename compact context status stats export interrupted detach quit"),
    ("Models and permissions", "model models effort login setup mode permissions sandbox add-dir secrets"),
    ("Set-up", "settings doctor agents skills memory mcp plugins hooks web"),
    ("Screen", "help search copy notes panel tab theme vim mouse"),
];
const OTHERS: &str = "Your commands, skills and plugins";
const SIGNS: [(&str, &str); 4] = [
    ("/", "Run a command"),
    ("@", "Attach a file or an image"),
    ("!", "Run a shell command; the model sees its output with your next message"),
    ("Click, drag", "Expand a row; copy text"),
];

fn row(section: &str, id: String, label: String, description: String) -> Item {
    let mut item = Item::new(id, label, description);
    item.section = section.into();
    item
}

/// Choosing it puts its id in the draft.
fn command(section: &str, spec: &SlashSpec, all: &[SlashSpec]) -> Item {
    let is_free = |alias: &str| all.iter().all(|other| other.name != alias);
    let aliases = SLASH_ALIASES.iter().filter(|(alias, line)| *line == spec.name && is_free(alias));
    let aliases: Vec<_> = aliases.map(|(alias, _)| format!("/{alias}")).collect();
    let also = if aliases.is_empty() { String::new() } else { format!("also {}", aliases.join(", ")) };
    let about = dotted([&spec.summary, &spec.arguments, &also]);
    row(section, format!("/{} ", spec.name), format!("/{}", spec.name), about)
}

impl App {
    pub(super) fn help(&mut self, query: &str) -> Result<(), String> {
        let all = commands::all(&self.look.commands);
        let mut items: Vec<_> =
            SIGNS.iter().map(|(sign, what)| row("Basics", String::new(), (*sign).into(), (*what).into())).collect();
        for (group, names) in GROUPS {
            let specs = names.split(' ').filter_map(|name| all.iter().find(|spec| spec.name == name));
            items.extend(specs.map(|spec| command(group, spec, &all)));
        }
        let is_grouped =
            |spec: &&SlashSpec| GROUPS.iter().any(|(_, names)| names.split(' ').any(|name| name == spec.name));
        items.extend(all.iter().filter(|spec| !is_grouped(spec)).map(|spec| command(OTHERS, spec, &all)));
        let mut section = "Keys (change them under \"keys\" in config.json)";
        for known in ACTIONS {
            if known.action == Action::Up {
                section = "Editing keys";
            }
            let mut item = row(section, String::new(), self.look.keys.name(known.action), known.summary.into());
            let others: Vec<_> = self.look.keys.names(known.action).skip(1).collect();
            if !others.is_empty() {
                item.description += &format!(" · also {}", others.join(", "));
            }
            item.badge = known.name.into();
            items.push(item);
        }
        self.open_layer(Owner::Help, |_| PickerLayer::new(Picker::new("Help", items)).searching(query));
        Ok(())
    }
}
