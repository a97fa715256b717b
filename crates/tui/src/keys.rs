//! What keys do. Each action is defined once, and the help, the hints and the config's `keys` come from that.

use std::fmt;

use agent_core::text::nearest;
use crossterm::event::{KeyCode, KeyModifiers};

macro_rules! actions {
    ($($action:ident $name:literal $keys:literal $summary:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Action { $($action),* }

        pub(crate) const ACTIONS: &[KeyAction] =
            &[$(KeyAction { action: Action::$action, name: $name, keys: $keys, summary: $summary }),*];
    };
}

/// Something that a key can be bound to.
#[derive(Debug)]
#[non_exhaustive]
pub struct KeyAction {
    pub(crate) action: Action,
    /// What the config's `keys` calls it.
    pub name: &'static str,
    /// Its usual keys, with spaces between them.
    pub keys: &'static str,
    /// What it does.
    pub summary: &'static str,
}

/// Every action of the app.
pub fn key_actions() -> &'static [KeyAction] {
    ACTIONS
}

actions! {
    Send "send" "enter" "Send, queue during a turn, or choose";
    Newline "newline" "shift+enter alt+enter ctrl+j" "New line";
    Stop "stop" "esc" "Stop the turn, or close what is open; twice to rewind";
    Interrupt "interrupt" "ctrl+c" "Clear the draft, or stop the turn; twice to quit";
    Complete "complete" "tab" "Complete, or unfold a paste";
    CycleMode "cycle-mode" "shift+tab" "Next permission mode";
    OpenRows "open-rows" "ctrl+o" "Expand or collapse all rows";
    Raise "raise" "alt+up shift+up ctrl+up" "Select rows of the transcript; move a list's item up";
    Lower "lower" "alt+down shift+down ctrl+down" "Move a list's item down";
    Back "back" "alt+left" "Previous step of a form";
    Background "background" "ctrl+b" "Send the running command to the background";
    Search "search" "ctrl+s" "Search the transcript";
    History "history" "ctrl+r" "Search the input history";
    Editor "editor" "ctrl+g" "Edit the draft in $EDITOR";
    PasteImage "paste-image" "ctrl+v alt+v" "Attach the image on the clipboard";
    Copy "copy" "alt+c" "Copy the last reply";
    DropNote "drop-note" "alt+n" "Discard the newest note that waits for your next message";
    PageUp "page-up" "pageup" "Scroll up";
    PageDown "page-down" "pagedown" "Scroll down";
    Top "top" "ctrl+home alt+<" "Scroll to the start";
    Bottom "bottom" "ctrl+end alt+>" "Scroll to the end, and follow";
    Help "help" "f1" "Help";
    Plugins "plugins" "f2" "Plugins";
    Panel "panel" "f3" "Show or hide the panel";
    NextTab "next-tab" "f6" "Next tab";
    PreviousTab "previous-tab" "shift+f6" "Previous tab";
    Toolbar "toolbar" "ctrl+]" "Go to the toolbar of a file or the terminal window";
    Tasks "tasks" "f7" "Background tasks";
    Settings "settings" "f8" "Settings";
    Redraw "redraw" "ctrl+l" "Draw the screen again";
    Suspend "suspend" "ctrl+z" "Suspend to the shell";
    Quit "quit" "ctrl+q" "Quit";
    Up "up" "up ctrl+p" "Line up, take back a queued message, or earlier input";
    Down "down" "down ctrl+n" "Line down, or later input";
    Left "left" "left" "Character left";
    Right "right" "right ctrl+f" "Character right";
    WordLeft "word-left" "alt+b ctrl+left" "Word left";
    WordRight "word-right" "alt+f ctrl+right alt+right" "Word right";
    LineStart "line-start" "home ctrl+a" "Start of the line";
    LineEnd "line-end" "end ctrl+e" "End of the line";
    Backspace "backspace" "backspace ctrl+h shift+backspace" "Delete backwards";
    Delete "delete" "delete" "Delete forwards";
    DeleteOrQuit "delete-or-quit" "ctrl+d" "Delete forwards; with no draft, twice to quit";
    CutWordLeft "cut-word-left" "ctrl+w alt+backspace ctrl+backspace" "Cut the word before";
    CutWordRight "cut-word-right" "alt+d ctrl+delete" "Cut the word after";
    CutToStart "cut-to-start" "ctrl+u" "Cut to the start of the line";
    CutToEnd "cut-to-end" "ctrl+k" "Cut to the end of the line";
    Yank "yank" "ctrl+y" "Put back what was cut";
    Transpose "transpose" "ctrl+t" "Swap two characters";
    Undo "undo" "ctrl+_ ctrl+/ ctrl+-" "Undo";
    Redo "redo" "alt+_ alt+/" "Redo";
}

/// The first spelling of each is the one shown.
const NAMED_KEYS: &[(KeyCode, &[&str])] = &[
    (KeyCode::Enter, &["Enter", "return"]),
    (KeyCode::Esc, &["Esc", "escape"]),
    (KeyCode::Tab, &["Tab"]),
    (KeyCode::Backspace, &["Backspace"]),
    (KeyCode::Delete, &["Delete", "del"]),
    (KeyCode::Insert, &["Insert", "ins"]),
    (KeyCode::Char(' '), &["Space"]),
    (KeyCode::Up, &["↑", "up"]),
    (KeyCode::Down, &["↓", "down"]),
    (KeyCode::Left, &["←", "left"]),
    (KeyCode::Right, &["→", "right"]),
    (KeyCode::Home, &["Home"]),
    (KeyCode::End, &["End"]),
    (KeyCode::PageUp, &["PgUp", "pageup"]),
    (KeyCode::PageDown, &["PgDn", "pagedown"]),
];

const MODIFIERS: &[(KeyModifiers, &[&str])] = &[
    (KeyModifiers::CONTROL, &["Ctrl", "control"]),
    (KeyModifiers::ALT, &["Alt", "meta", "option"]),
    (KeyModifiers::SHIFT, &["Shift"]),
    (KeyModifiers::SUPER, &["Super", "cmd"]),
];

fn spelt<T: Copy>(table: &[(T, &[&str])], word: &str) -> Option<T> {
    table.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(word))).map(|(value, _)| *value)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub(crate) code: KeyCode,
    pub(crate) modifiers: KeyModifiers,
}

impl Key {
    /// Terminals report Shift with a character in several ways. Here it is always part of the character.
    pub(crate) fn new(code: KeyCode, modifiers: KeyModifiers) -> Self {
        match code {
            KeyCode::Char(c) if modifiers.contains(KeyModifiers::SHIFT) => {
                Self { code: KeyCode::Char(c.to_ascii_uppercase()), modifiers: modifiers - KeyModifiers::SHIFT }
            }
            _ => Self { code, modifiers },
        }
    }

    /// The character that it types, if it does.
    pub(crate) fn character(self) -> Option<char> {
        self.code.as_char().filter(|_| self.modifiers.is_empty())
    }

    pub(crate) fn parse(name: &str) -> Result<Self, String> {
        let unknown = || format!("'{name}' is not a key. Write keys like ctrl+o, alt+enter, shift+tab, pageup or f5");
        let lower = name.to_lowercase();
        let (mut rest, mut modifiers) = (lower.trim(), KeyModifiers::NONE);
        while let Some((word, after)) = rest.split_once(['+', '-'])
            && let Some(modifier) = spelt(MODIFIERS, word.trim())
        {
            (rest, modifiers) = (after.trim(), modifiers | modifier);
        }
        let function = || rest.strip_prefix('f')?.parse().ok().filter(|n| (1..=12).contains(n)).map(KeyCode::F);
        let named = spelt(NAMED_KEYS, &rest.replace([' ', '-', '_'], ""));
        let code = named.or_else(function).or_else(|| rest.parse().ok().map(KeyCode::Char)).ok_or_else(unknown)?;
        Ok(Self::new(code, modifiers))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (_, names) in MODIFIERS.iter().filter(|(modifier, _)| self.modifiers.contains(*modifier)) {
            write!(f, "{}+", names[0])?;
        }
        match (NAMED_KEYS.iter().find(|(code, _)| *code == self.code), self.code) {
            (Some((_, names)), _) => f.write_str(names[0]),
            (_, KeyCode::Char(c)) if c.is_ascii_uppercase() => write!(f, "Shift+{c}"),
            (_, KeyCode::Char(c)) => write!(f, "{}", c.to_ascii_uppercase()),
            (_, code) => write!(f, "{code}"),
        }
    }
}

/// Checks one entry of the config's `keys`, such as `newline` and `ctrl+enter`.
///
/// # Errors
/// Says what is wrong with the action or the key, and how to write it.
pub fn check_key_binding(action: &str, key: &str) -> Result<(), String> {
    action_named(action).and(bindable(key)).map(drop)
}

fn action_named(name: &str) -> Result<Action, String> {
    let bare = |name: &str| name.trim().replace(['-', '_', ' '], "").to_lowercase();
    ACTIONS.iter().find(|known| bare(known.name) == bare(name)).map(|known| known.action).ok_or_else(|| {
        let near = nearest(name, ACTIONS.iter().map(|known| known.name));
        let hint = near.map_or("/help lists them".into(), |near| format!("Did you mean '{near}'?"));
        format!("'{name}' is not an action. {hint}")
    })
}

fn bindable(name: &str) -> Result<Key, String> {
    let key = Key::parse(name)?;
    match key.character() {
        Some(_) => Err(format!("'{name}' is needed for typing. Add ctrl+ or alt+ to it")),
        None => Ok(key),
    }
}

pub(crate) struct Keymap(Vec<(Key, Action)>);

impl Keymap {
    /// An action's own keys replace its usual ones, and are taken from any action that had them.
    pub(crate) fn new(changes: &[(String, Vec<String>)]) -> Self {
        let usual =
            |known: &'static KeyAction| known.keys.split(' ').flat_map(Key::parse).map(|key| (key, known.action));
        let mut bindings: Vec<_> = ACTIONS.iter().flat_map(usual).collect();
        for (action, names) in changes {
            let Ok(action) = action_named(action) else { continue };
            let keys: Vec<_> = names.iter().flat_map(|name| bindable(name)).collect();
            if names.is_empty() || !keys.is_empty() {
                bindings.retain(|(key, bound)| *bound != action && !keys.contains(key));
                bindings.extend(keys.into_iter().map(|key| (key, action)));
            }
        }
        Self(bindings)
    }

    pub(crate) fn action(&self, key: Key) -> Option<Action> {
        self.0.iter().find(|(bound, _)| *bound == key).map(|(_, action)| *action)
    }

    pub(crate) fn names(&self, action: Action) -> impl Iterator<Item = String> {
        self.0.iter().filter(move |(_, bound)| *bound == action).map(|(key, _)| key.to_string())
    }

    /// The key to name in a hint; empty if the action has none.
    pub(crate) fn name(&self, action: Action) -> String {
        self.names(action).next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_key_parses_and_has_one_action() {
        let keymap = Keymap::new(&[]);
        for known in ACTIONS {
            for name in known.keys.split(' ') {
                assert_eq!(keymap.action(bindable(name).unwrap()), Some(known.action), "{name}");
            }
        }
    }

    #[test]
    fn keys_are_read_as_people_write_them() {
        let names = ["CTRL-O", " Control + o ", "ctrl+shift+o", "Page Up", "ctrl++", "Option+Return", "F12"];
        let shown = names.map(|name| Key::parse(name).unwrap().to_string());
        assert_eq!(shown, ["Ctrl+O", "Ctrl+O", "Ctrl+Shift+O", "PgUp", "Ctrl++", "Alt+Enter", "F12"]);
        assert_eq!(check_key_binding("openRows", "f5"), Ok(()));
    }

    #[test]
    fn a_bad_binding_says_what_is_wrong() {
        assert_eq!(
            check_key_binding("newlin", "f5").unwrap_err(),
            "'newlin' is not an action. Did you mean 'newline'?"
        );
        assert!(check_key_binding("quit", "hyper+q").unwrap_err().starts_with("'hyper+q' is not a key."));
        assert!(check_key_binding("quit", "q").unwrap_err().contains("needed for typing"));
    }

    #[test]
    fn any_key_that_is_accepted_is_bound_and_shown_as_it_can_be_written() {
        let samples = ["ctrl+shift+o", "Option - Page Up", "f12", "alt++", "cmd+é", "shift+tab", "ctrl+space"];
        let tokens = ["+", "-", "_", "ctrl+", "shift+", "alt-", "f", "↑", "esc"];
        cxagent_testkit::fuzz::Fuzz::new(samples).tokens(&tokens).rounds(5_000).text(|name| {
            let keymap = Keymap::new(&[("quit".into(), vec![name.into()]), (name.into(), vec!["f5".into()])]);
            match bindable(name) {
                Ok(key) => {
                    assert_eq!(keymap.action(key), Some(Action::Quit));
                    assert_eq!(Key::parse(&keymap.name(Action::Quit)), Ok(key));
                }
                Err(_) => assert_eq!(keymap.name(Action::Quit), "Ctrl+Q"),
            }
        });
    }
}
