//! Where the user types: the draft, the input history and completion.

mod completion;
pub(crate) mod dropped;

use ratatui::layout::{Position, Rect};

pub(crate) use completion::{Accepted, Completion};

use crate::draw::{Canvas, Look, Row, hang, window};
use crate::edit::{Field, Layout, Vim};

const PROMPT_CELLS: u16 = 2;

#[derive(Default)]
pub(crate) struct Composer {
    pub(crate) field: Field,
    pub(crate) completion: Completion,
    /// `None` unless the user wants Vim's keys.
    pub(crate) vim: Option<Vim>,
    recall: Option<Recall>,
    /// Where the last frame drew the text, and its first row there.
    area: Rect,
    top: usize,
}

/// A walk through the history.
struct Recall {
    /// Oldest first. The last is the draft that the walk began with.
    texts: Vec<String>,
    at: usize,
}

impl Composer {
    pub(crate) fn new(vim_keys: bool) -> Self {
        Self { vim: vim_keys.then(Vim::default), ..Self::default() }
    }

    /// What is to be kept of the user's own typing.
    pub(crate) fn draft(&self) -> String {
        let shown = self.field.text();
        let Some(Recall { texts, at }) = &self.recall else { return shown };
        let own = texts[..texts.len() - 1].get(*at).and(texts.last()).filter(|own| !own.is_empty());
        match own {
            Some(own) if texts[*at] == shown => own.clone(),
            Some(own) => format!("{own}\n\n{shown}"),
            None => shown,
        }
    }

    /// Takes the text away. A draft that was put aside for the history comes back.
    pub(crate) fn take(&mut self) -> String {
        let text = self.field.text();
        let aside =
            self.recall.take().and_then(|mut recall| recall.texts.pop().filter(|_| recall.at < recall.texts.len()));
        self.field.set_text(&aside.unwrap_or_default());
        self.vim.iter_mut().for_each(Vim::begin_message);
        text
    }

    /// Shows the input before or after the one shown. Edits along the way are kept until something is sent.
    pub(crate) fn recall(&mut self, earlier: bool, history: impl FnOnce() -> Vec<String>) {
        let recall = self.recall.get_or_insert_with(|| {
            let mut texts = history();
            texts.dedup();
            texts.push(String::new());
            Recall { at: texts.len() - 1, texts }
        });
        recall.texts[recall.at] = self.field.text();
        if let Some(at) =
            recall.at.checked_add_signed(if earlier { -1 } else { 1 }).filter(|at| *at < recall.texts.len())
        {
            recall.at = at;
            self.field.set_text(&recall.texts[at]);
            self.completion.dismiss(&self.field);
        }
    }

    pub(crate) fn lay_out(&mut self, width: u16, look: &Look) -> Layout {
        self.field.lay_out(width.saturating_sub(PROMPT_CELLS + 1).into(), look)
    }

    pub(crate) fn draw(&mut self, canvas: &mut Canvas, area: Rect, layout: Layout, placeholder: &str, look: &Look) {
        let Layout { mut rows, caret: (column, row) } = layout;
        if self.field.is_empty() {
            rows = vec![Row::of(placeholder, look.theme.muted).cut(area.width.saturating_sub(PROMPT_CELLS).into())];
        }
        self.top = window(self.top, row..row + 1, area.height.into(), rows.len());
        self.area = Rect { x: area.x + PROMPT_CELLS, width: area.width.saturating_sub(PROMPT_CELLS), ..area };
        canvas.scrollbar(area, self.top, rows.len(), look);
        let style = if self.field.before_caret().starts_with('!') { look.theme.warning } else { look.theme.accent };
        canvas.rows(area, &hang(rows, "› ", style.bold())[self.top..]);
        canvas.put_cursor(self.area, column, row - self.top);
    }

    pub(crate) fn click(&mut self, at: Position) {
        if self.area.contains(at) {
            self.field.point_at((at.x - self.area.x).into(), usize::from(at.y - self.area.y) + self.top);
        }
    }
}
