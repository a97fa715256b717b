//! Completing what is before the caret: a command's name, its arguments, or a path after `@`.

use agent_core::{Command, CompletionKind, SLASH_ALIASES, SlashSpec, Suggestion};
use ratatui::layout::{Position, Rect};

use crate::draw::{Canvas, Look, Row, cells, line, window};
use crate::edit::Field;

/// A tall window shows more.
const USUAL_ROWS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
enum Subject {
    Command,
    Session(CompletionKind),
}

/// What is being completed, and the text so far.
fn subject(before_caret: &str) -> Option<(Subject, &str)> {
    let (kind, typed) = cxagent_client::input::completing(before_caret)?;
    Some((kind.map_or(Subject::Command, Subject::Session), typed))
}

/// Other agents' names that begin with `typed`, for those of `commands` that they stand for.
fn aliases(typed: &str, commands: &[SlashSpec]) -> Vec<SlashSpec> {
    let has = |name: &str| commands.iter().any(|command| command.name == name);
    let fits = |(alias, line): &&(&str, &str)| {
        typed.len() > 1 && alias.starts_with(typed) && !has(alias) && has(line.split(' ').next().unwrap_or(line))
    };
    SLASH_ALIASES
        .iter()
        .filter(fits)
        .map(|(alias, line)| SlashSpec::new(*alias, "", format!("The same as /{line}")))
        .collect()
}

/// What Enter came to.
#[derive(PartialEq, Eq)]
pub(crate) enum Accepted {
    /// The line is ready to be sent.
    Whole,
    /// There is more to type.
    Partly,
}

#[derive(Default)]
pub(crate) struct Completion {
    asked: Option<(Subject, String)>,
    request: u64,
    /// The items are those for an earlier text, shown until the answer comes.
    is_stale: bool,
    is_dismissed: bool,
    items: Vec<Suggestion>,
    /// `None` until the user moves, where the first item is no more than a guess.
    chosen: Option<usize>,
    /// The commands that cannot run without arguments.
    need_arguments: Vec<String>,
    top: usize,
    area: Rect,
}

impl Completion {
    pub(crate) fn is_open(&self) -> bool {
        !self.items.is_empty()
    }

    /// Follows the field. Gives a request if the session has the answer. `local` completes the app's own commands.
    pub(crate) fn follow(
        &mut self,
        field: &Field,
        commands: impl FnOnce() -> Vec<SlashSpec>,
        local: impl FnOnce(&str) -> Option<Vec<Suggestion>>,
    ) -> Option<Command> {
        let now = subject(field.before_caret()).map(|(subject, typed)| (subject, typed.to_owned()));
        if now == self.asked {
            return None;
        }
        let is_same_subject = now.as_ref().map(|now| &now.0) == self.asked.as_ref().map(|asked| &asked.0);
        let items = if is_same_subject { std::mem::take(&mut self.items) } else { Vec::new() };
        *self = Self { asked: now.clone(), request: self.request + 1, items, ..Self::default() };
        let (subject, text) = now?;
        let Subject::Session(kind) = subject else {
            self.list_commands(&text, commands());
            return None;
        };
        if let CompletionKind::Arguments(name) = &kind
            && let Some(items) = local(name)
        {
            self.items = items.into_iter().filter(|item| item.text.starts_with(&text)).collect();
            return None;
        }
        self.is_stale = true;
        self.chosen = (kind == CompletionKind::Mention).then_some(0);
        Some(Command::Complete { id: self.request, kind, text })
    }

    /// The commands have changed. The highlight stays on the one that it was on.
    pub(crate) fn refresh_commands(&mut self, commands: impl FnOnce() -> Vec<SlashSpec>) {
        let Some((Subject::Command, typed)) = self.asked.clone().filter(|_| !self.is_dismissed) else { return };
        let highlighted = self.chosen.and_then(|chosen| self.items.get(chosen)).map(|item| item.text.clone());
        self.list_commands(&typed, commands());
        self.chosen = self.items.iter().position(|item| Some(&item.text) == highlighted.as_ref()).or(self.chosen);
    }

    pub(crate) fn answer(&mut self, id: u64, items: Vec<Suggestion>) {
        if id == self.request {
            self.chosen = self.chosen.map(|chosen| chosen.min(items.len().saturating_sub(1)));
            (self.items, self.is_stale) = (items, false);
        }
    }

    /// Closes the list until the text changes.
    pub(crate) fn dismiss(&mut self, field: &Field) {
        let asked = subject(field.before_caret()).map(|(subject, typed)| (subject, typed.to_owned()));
        *self = Self { asked, request: self.request + 1, is_dismissed: true, ..Self::default() };
    }

    pub(crate) fn step(&mut self, by: isize) {
        let from = self.chosen.map_or(if by > 0 { -1 } else { 0 }, |chosen| chosen as isize);
        self.chosen = Some((from + by).rem_euclid(self.items.len().max(1) as isize) as usize);
    }

    /// Puts the highlighted item, or the first, in the field.
    pub(crate) fn complete(&mut self, field: &mut Field) {
        let (Some((subject, typed)), Some(item)) = (&self.asked, self.items.get(self.chosen.unwrap_or(0))) else {
            return;
        };
        let is_argument = matches!(subject, Subject::Session(CompletionKind::Arguments(_)));
        let goes_on = is_argument || item.text.ends_with('/') || field.after_caret().starts_with(' ');
        field.replace_typed(typed.len(), &format!("{}{}", item.text, if goes_on { "" } else { " " }));
    }

    /// Enter takes the highlighted item, if there is one and it is for this text.
    pub(crate) fn accept(&mut self, field: &mut Field) -> Accepted {
        if self.chosen.is_none() && field.text() == "/" {
            return Accepted::Partly;
        }
        let item = self.chosen.and_then(|chosen| self.items.get(chosen)).filter(|_| !self.is_stale);
        let (Some((subject, typed)), Some(item)) = (&self.asked, item) else { return Accepted::Whole };
        if item.text == *typed || (*subject == Subject::Command && !field.after_caret().is_empty()) {
            return Accepted::Whole;
        }
        let goes_on = match subject {
            Subject::Command => self.need_arguments.contains(&item.text),
            Subject::Session(kind) => *kind == CompletionKind::Mention || item.text.ends_with(['/', ' ']),
        };
        self.complete(field);
        if goes_on { Accepted::Partly } else { Accepted::Whole }
    }

    pub(crate) fn click(&mut self, at: Position, field: &mut Field) -> bool {
        let is_hit = self.is_open() && self.area.contains(at);
        if is_hit {
            self.chosen = Some(self.top + usize::from(at.y - self.area.y));
            self.complete(field);
        }
        is_hit
    }

    /// Draws over the bottom of `room`.
    pub(crate) fn draw(&mut self, canvas: &mut Canvas, room: Rect, look: &Look) {
        let (theme, width) = (&look.theme, usize::from(room.width));
        let height = self.items.len().min(USUAL_ROWS.max(usize::from(room.height / 3))).min(room.height.into());
        self.area = Rect { y: room.bottom() - height as u16, height: height as u16, ..room };
        let focus = self.chosen.unwrap_or(0);
        self.top = window(self.top, focus..focus + 1, height, self.items.len());
        let sign = match self.asked {
            Some((Subject::Command, _)) => "/",
            Some((Subject::Session(CompletionKind::Mention), _)) => "@",
            _ => "",
        };
        let column = self.items.iter().map(|item| cells(&item.text)).max().unwrap_or(0).min(width / 2) + 6;
        for (index, item) in self.items.iter().enumerate().skip(self.top).take(height) {
            let (mark, style, ground) = match self.chosen == Some(index) {
                true => (" ❯ ", theme.accent.bold(), if theme.has_grounds() { theme.selected } else { theme.text }),
                false => ("   ", theme.text, theme.surface),
            };
            let row = Row::of(format!("{mark}{sign}{}  ", item.text), style)
                .padded(column)
                .with(&item.description, theme.muted);
            canvas.row(line(self.area, index - self.top), &row.cut(width.saturating_sub(1)).padded(width).on(ground));
        }
        canvas.scrollbar(Rect { width: room.width.saturating_sub(1), ..self.area }, self.top, self.items.len(), look);
    }

    /// Only a name that begins with the text is run by Enter; one that merely contains it is listed.
    fn list_commands(&mut self, typed: &str, mut commands: Vec<SlashSpec>) {
        let typed = typed.to_lowercase();
        let aliases = aliases(&typed, &commands);
        commands.retain(|command| command.name.contains(&typed));
        commands.sort_by(|a, b| a.name.cmp(&b.name));
        commands.extend(aliases);
        commands.sort_by_key(|command| (command.name != typed, !command.name.starts_with(&typed)));
        self.chosen = commands.first().filter(|first| !typed.is_empty() && first.name.starts_with(&typed)).map(|_| 0);
        let is_required = |command: &&SlashSpec| !command.arguments.is_empty() && !command.arguments.starts_with('[');
        self.need_arguments = commands.iter().filter(is_required).map(|command| command.name.clone()).collect();
        let item =
            |command: SlashSpec| Suggestion::new(command.name, format!("{}  {}", command.summary, command.arguments));
        self.items = commands.into_iter().map(item).collect();
    }
}
