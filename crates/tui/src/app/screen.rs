//! Where everything goes. From the bottom: the status bar, the composer or a question, the tray, the transcript.

use ratatui::layout::Rect;

use super::App;
use crate::draw::{Canvas, Row, inset, line, paragraph};
use crate::keys::Action;
use crate::layers::Owner;
use crate::transcript::worker;

const PANEL_WIDTH: u16 = 32;
/// Narrower than this, a panel that was asked for takes the transcript's place.
const BOTH_FROM_COLUMNS: u16 = 64;
/// A lower window has no header and no spare rows.
const ROOMY_ROWS: u16 = 18;

fn cut_bottom(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    area.height -= height;
    Rect { y: area.bottom(), height, ..*area }
}

impl App {
    /// Changes nothing but what is remembered of the layout.
    pub(crate) fn draw(&mut self, canvas: &mut Canvas) {
        if !self.tabs.hide_conversation() {
            self.draw_conversation(canvas);
        }
        self.draw_tabs(canvas);
    }

    fn draw_conversation(&mut self, canvas: &mut Canvas) {
        self.look.is_still = self.layers.questions() > 0;
        let mut rest = canvas.area();
        let names = u16::from(self.tabs.are_shown()).min(rest.height);
        (rest.y, rest.height) = (names, rest.height - names);
        let is_roomy = rest.height >= ROOMY_ROWS;
        let status = cut_bottom(&mut rest, 1);
        let above_status = rest;
        if let Some(top) = self.layers.top_mut()
            && !std::mem::replace(&mut top.is_seen, true)
            && top.is_unrequested
        {
            self.guard.hold(self.look.now);
        }

        let most = if is_roomy { rest.height - rest.height / 5 } else { rest.height };
        let docked = self.layers.top_mut().and_then(|top| top.layer.docked_height(rest.width, most, &self.look));
        let dock = match docked {
            Some(height) => cut_bottom(&mut rest, height.into()),
            None => self.draw_composer(canvas, &mut rest),
        };
        let mut chat = self.draw_panel_beside(canvas, rest, docked.is_none().then_some(dock));
        if self.transcript.shown_worker().is_some() && chat.height > 3 {
            self.draw_worker_header(canvas, chat);
            (chat.y, chat.height) = (chat.y + 3, chat.height - 3);
        } else if is_roomy && chat.height > 6 && names == 0 {
            self.draw_header(canvas, inset(chat, 1));
            (chat.y, chat.height) = (chat.y + 2, chat.height - 2);
        }
        self.draw_chat(canvas, inset(chat, 1), is_roomy);

        // A theme is judged by what is behind its picker.
        if docked.is_none() && self.layers.top().is_some_and(|top| top.owner != Owner::Theme) {
            canvas.fade(above_status, &self.look);
        }
        match self.layers.top_mut() {
            Some(top) => top.layer.draw(canvas, if docked.is_some() { dock } else { above_status }, &self.look),
            None => self.composer.completion.draw(
                canvas,
                if chat.width > 0 { Rect { width: chat.width, ..rest } } else { rest },
                &self.look,
            ),
        }
        if (self.is_guarded() || self.waits_for_focus()) && docked.is_some() {
            canvas.buffer.set_style(dock, self.look.theme.text.dim());
        }
        self.draw_status(canvas, inset(status, 1));
    }

    /// Gives the rule above it.
    fn draw_composer(&mut self, canvas: &mut Canvas, rest: &mut Rect) -> Rect {
        let layout = self.composer.lay_out(rest.width.saturating_sub(2), &self.look);
        let area = cut_bottom(rest, layout.rows.len().min(usize::from(rest.height * 2 / 5).max(1)));
        let keys = &self.look.keys;
        let placeholder = match self.session.turn {
            _ if self.transcript.shown_worker().is_some() => "Send a message to the main agent".into(),
            Some(_) if !self.session.queue.is_empty() => format!("{} edits the queued message", keys.name(Action::Up)),
            Some(_) => "Type to add a message; the agent reads it at its next step".into(),
            None if self.session.can_continue => {
                format!("{} to continue, or say what to do next", keys.name(Action::Send))
            }
            None => "Ask anything".into(),
        };
        self.composer.draw(canvas, inset(area, 1), layout, &placeholder, &self.look);
        let rule = cut_bottom(rest, 1);
        canvas.fill(rule, "─", self.look.theme.faint);
        rule
    }

    /// Gives what is left of `area`. The panel's border joins the `rule` below it.
    fn draw_panel_beside(&mut self, canvas: &mut Canvas, area: Rect, rule: Option<Rect>) -> Rect {
        self.shows_panel = self.panel.unwrap_or_else(|| self.panel_earns_its_width(area.width));
        if !self.shows_panel {
            return area;
        }
        if area.width < BOTH_FROM_COLUMNS {
            self.draw_panel(canvas, inset(area, 1));
            return Rect { width: 0, ..area };
        }
        let border = Rect { x: area.right() - PANEL_WIDTH, width: 1, ..area };
        canvas.fill(border, "│", self.look.theme.faint);
        if let Some(rule) = rule {
            canvas.fill(Rect { x: border.x, width: 1, ..rule }, "┴", self.look.theme.faint);
        }
        self.draw_panel(canvas, inset(Rect { x: border.right(), width: PANEL_WIDTH - 1, ..area }, 1));
        Rect { width: area.width - PANEL_WIDTH, ..area }
    }

    /// The session's title at the left; its folder and branch at the right.
    pub(super) fn draw_header(&self, canvas: &mut Canvas, area: Rect) {
        let (theme, width) = (&self.look.theme, usize::from(area.width));
        let title = Some(self.session.title()).filter(|title| !title.is_empty()).unwrap_or("New session");
        let title = Row::of(title, theme.accent.bold());
        let branch = self.session.status.overview.branch.as_ref().map(|branch| format!(" ({branch})"));
        let branch = Row::of(branch.unwrap_or_default(), theme.text).cut(width / 3);
        let folder = &self.session.info.folder;
        let in_home =
            std::env::home_dir().and_then(|home| Some(std::path::Path::new("~").join(folder.strip_prefix(home).ok()?)));
        let folder = in_home.as_ref().unwrap_or(folder).display().to_string();
        let room = width.saturating_sub(title.width().min(width / 2) + branch.width() + 3);
        let start = folder.ceil_char_boundary(folder.len().saturating_sub(room));
        let folder = format!("{}{}", if start > 0 { "…" } else { "" }, &folder[start..]);
        canvas.row(area, &title.spread(Row::of(folder, theme.muted).then(branch), width));
    }

    fn draw_worker_header(&self, canvas: &mut Canvas, area: Rect) {
        let Some(shown) = self.transcript.shown_worker() else { return };
        let (look, text) = (&self.look, inset(area, 1));
        let width = usize::from(text.width);
        canvas.row(text, &worker::head(shown, false, width, look));
        let back = look.hints(&[look.hint(Action::Stop, "back")], width);
        canvas.row(line(text, 1), &Row::of(shown.figures(), look.theme.muted).spread(back, width));
        canvas.fill(line(area, 2), "─", look.theme.faint);
    }

    fn draw_chat(&mut self, canvas: &mut Canvas, mut area: Rect, is_roomy: bool) {
        let tray = self.tray(area.width.into(), usize::from(area.height / 2).max(1));
        let place = cut_bottom(&mut area, tray.len());
        canvas.rows(place, tray.iter().map(|(row, _)| row));
        let button = |index: usize| Rect { x: place.right().saturating_sub(12), width: 12, ..line(place, index) };
        self.note_buttons =
            tray.iter().enumerate().filter_map(|(index, (_, note))| Some((button(index), (*note)?))).collect();
        let spare = cut_bottom(&mut area, is_roomy.into());

        self.transcript.draw(canvas, area, &self.look);
        if self.transcript.is_empty() && self.session.is_live && self.layers.top().is_none_or(|_| area.height > 12) {
            self.draw_welcome(canvas, area);
        }
        if !self.transcript.is_following() {
            let theme = &self.look.theme;
            let row = Row::of(format!(" ↓ more below · {} ", self.look.keys.name(Action::Bottom)), theme.accent)
                .on(theme.surface);
            let place = if is_roomy { spare } else { line(area, usize::from(area.height).saturating_sub(1)) };
            let width = (row.width() as u16).min(place.width);
            canvas.row(Rect { x: place.right() - width, width, ..place }, &row);
        }
    }

    fn draw_welcome(&self, canvas: &mut Canvas, area: Rect) {
        let (theme, keys) = (&self.look.theme, &self.look.keys);
        let name = Row::of("cxagent", theme.accent.bold()).with(concat!(" ", env!("CARGO_PKG_VERSION")), theme.muted);
        let tips = [
            ("/".into(), "commands"),
            ("@".into(), "attach a file"),
            ("!".into(), "run a shell command"),
            (keys.name(Action::CycleMode), "change the permission mode"),
            (keys.name(Action::Help), "all commands and keys"),
        ];
        let mut rows = vec![name];
        rows.extend(paragraph("Say what you want done in this folder.", theme.text, area.width.into()));
        rows.push(Row::default());
        rows.extend(tips.map(|(key, what): (String, _)| Row::of(key, theme.accent).padded(11).with(what, theme.muted)));
        let width = rows.iter().map(Row::width).max().unwrap_or(0) as u16;
        let (left, top) = (area.width.saturating_sub(width) / 2, area.height.saturating_sub(rows.len() as u16) * 2 / 5);
        canvas.rows(Rect::new(area.x + left, area.y + top, area.width - left, area.height - top), &rows);
    }
}
