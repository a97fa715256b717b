//! A worker's own conversation, in the main one's place and with the same rows.

use cxagent_client::Worker;

use super::Transcript;
use super::folds::Folds;

impl Transcript {
    pub(crate) fn shown_worker(&self) -> Option<&Worker> {
        self.items.workers().get(self.worker?)
    }

    /// Another agent's run has no conversation here, so its row is opened.
    pub(crate) fn show_worker(&mut self, id: &str) {
        self.leave_worker();
        let Some((number, worker)) = self.workers().iter().enumerate().find(|(_, it)| it.info.id == id) else { return };
        if !worker.is_ours() {
            return self.set_open(worker.row.index, Some(true));
        }
        self.main_view = (std::mem::take(&mut self.open), std::mem::take(&mut self.viewport));
        self.switch_to(Some(number));
    }

    /// Whether a worker was on screen.
    pub(crate) fn leave_worker(&mut self) -> bool {
        let was_shown = self.worker.is_some();
        if was_shown {
            (self.open, self.viewport) = std::mem::take(&mut self.main_view);
            self.switch_to(None);
        }
        was_shown
    }

    fn switch_to(&mut self, worker: Option<usize>) {
        self.worker = worker;
        let entries = self.shown_worker().map_or(self.items.main(), |worker| &worker.conversation).items().len();
        self.open.resize(entries, self.all_open);
        self.layouts.clear();
        self.chosen = None;
        self.selection = None;
        self.sought = None;
        self.folds = Folds::default();
        (0..entries).for_each(|index| self.fold(index, true));
    }
}
