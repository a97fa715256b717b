//! The conversation on screen. An entry is laid out when it comes into view, and again only when it changes.

mod archive;
mod call;
mod entry;
mod folds;
mod footer;
mod preview;
mod search;
mod selection;
mod viewport;
pub(crate) mod worker;
mod worker_view;

use std::collections::HashMap;
use std::path::PathBuf;

use agent_core::{CallInfo, Detail, Event, Notice, ToolKind};
use cxagent_client::{Change, ChangeKind, Item, Worker, diff};

use archive::Archive;
use entry::{ItemView, Layout, item_id};
use folds::Folds;
pub(crate) use search::Match;
pub(crate) use selection::Released;
use selection::Selection;
use viewport::Viewport;

#[derive(Default)]
pub(crate) struct Transcript {
    items: cxagent_client::Transcript,
    archive: Archive,
    /// The worker whose conversation is on screen, in place of the main one. An entry is an item of that.
    worker: Option<usize>,
    /// Which of the main conversation's entries are open, and where it is scrolled to, while a worker's is on screen.
    main_view: (Vec<bool>, Viewport),
    folds: Folds,
    /// For each entry, whether it is open.
    open: Vec<bool>,
    /// Of the entries that were in view lately.
    layouts: HashMap<usize, Layout>,
    /// New rows start open.
    all_open: bool,
    viewport: Viewport,
    /// The entry that the keyboard is on.
    pub(crate) chosen: Option<usize>,
    selection: Option<Selection>,
    /// What a search looks for, and the match that it is on.
    sought: Option<(String, Option<Match>)>,
}

impl Transcript {
    /// What is too old to keep in memory goes to a file in `data_folder`.
    pub(crate) fn new(data_folder: PathBuf) -> Self {
        Self { archive: Archive::new(data_folder), ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// The user must see it, so it ends the view of a worker.
    pub(crate) fn add_notice(&mut self, notice: Notice) {
        self.leave_worker();
        let change = self.items.add_notice(notice);
        self.follow_change(&change);
    }

    /// Takes in what the event adds to the conversation, if anything.
    pub(crate) fn apply(&mut self, event: Event) {
        for change in self.items.apply(event) {
            self.drop_what_is_not_shown(&change);
            self.follow_change(&change);
        }
    }

    fn follow_change(&mut self, change: &Change) {
        if change.at.worker == self.worker {
            self.follow_shown_change(change);
        }
        if change.kind == ChangeKind::CallEnded {
            self.archive.add(change.at, &mut self.items);
        }
    }

    fn follow_shown_change(&mut self, change: &Change) {
        let index = change.at.index;
        match (&change.kind, self.layouts.get_mut(&index)) {
            (ChangeKind::Added, _) => {
                self.open.push(self.all_open);
                if let Item::View(_) = self.items.item(change.at) {
                    self.viewport.show_from_start = Some(index);
                }
            }
            (ChangeKind::Grew(_), Some(layout)) => layout.grow(),
            (_, Some(layout)) => layout.void(),
            (_, None) => {}
        }
        if matches!(change.kind, ChangeKind::Added | ChangeKind::CallEnded) {
            self.fold(index, change.kind == ChangeKind::Added);
        }
    }

    /// Follows the start or the end of a read or a search.
    fn fold(&mut self, index: usize, is_new: bool) {
        let Some(call) = self.items.call(item_id(self.worker, index)).filter(|call| folds::is_a_look(call)) else {
            return;
        };
        if is_new {
            let ends_run =
                |entry: ItemView<'_>| !entry.has_no_content() && !matches!(entry.item(), Item::Reasoning { .. });
            let previous = (0..index).rfind(|earlier| ends_run(self.entry(*earlier)));
            self.folds.add(index, previous, self.all_open);
        }
        if call.end.is_some() {
            self.folds.follow_end(index, call);
        }
        self.layouts.remove(&self.folds.around(index).map_or(index, |run| *run.start()));
    }

    fn drop_what_is_not_shown(&mut self, change: &Change) {
        match (self.items.item_mut(change.at), &change.kind) {
            (Some(Item::Call(call)), ChangeKind::CallEnded) => {
                call.end.iter_mut().for_each(|end| end.result.images = Vec::new());
            }
            (Some(Item::Checklist(_)), _) => self.items.forget(change.at),
            (Some(Item::User(input)), _) => {
                for attachment in &mut input.attachments {
                    attachment.text = String::new();
                    attachment.images = Vec::new();
                }
            }
            _ => {}
        }
    }

    fn len(&self) -> usize {
        self.open.len()
    }

    fn entry(&self, index: usize) -> ItemView<'_> {
        ItemView { items: &self.items, archive: &self.archive, folds: &self.folds, owner: self.worker, index }
    }

    /// Every worker, and every run of another agent, by its number.
    pub(crate) fn workers(&self) -> &[Worker] {
        self.items.workers()
    }

    pub(crate) fn running_workers(&self) -> impl Iterator<Item = &Worker> {
        self.items.running_workers()
    }

    /// The newest call that has not ended.
    pub(crate) fn open_call(&self) -> Option<&CallInfo> {
        self.items.main().open_calls().next_back().map(|call| &call.info)
    }

    /// Newest first.
    pub(crate) fn replies(&self) -> impl Iterator<Item = &str> {
        self.items.main().items().iter().rev().filter_map(|item| match item {
            Item::Reply(text) if !text.trim_start().is_empty() => Some(text.as_str()),
            _ => None,
        })
    }

    /// What the user and the model said to each other.
    pub(crate) fn dialogue(&self) -> String {
        let said = |item: &Item| match item {
            Item::User(input) => {
                Some(input.text.lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n"))
            }
            Item::Reply(text) if !text.trim_start().is_empty() => Some(text.trim().to_owned()),
            _ => None,
        };
        self.items.main().items().iter().filter_map(said).collect::<Vec<_>>().join("\n\n")
    }

    pub(crate) fn source(&self, index: usize) -> String {
        self.entry(index).source()
    }

    /// The program and arguments that open the chat of an entry's agent.
    pub(crate) fn chat(&self, index: usize) -> Option<Vec<String>> {
        Some(self.entry(index).worker()?.info.open_chat.clone()).filter(|words| !words.is_empty())
    }

    /// The file that an entry changed or made, with the line of its first change.
    pub(crate) fn file(&self, index: usize) -> Option<(PathBuf, Option<u64>)> {
        let call = self.entry(index).call()?;
        let end = call.end.as_ref()?;
        match &end.detail {
            Some(Detail::Diff { path, hunks }) => Some((path.clone(), diff::first_change(hunks).map(u64::from))),
            Some(Detail::File { path, .. }) => Some((path.clone(), None)),
            _ => Some((end.changed.first()?.clone(), None)),
        }
    }

    pub(crate) fn open_newest(&mut self) {
        self.open_entry(self.len().saturating_sub(1), true);
    }

    /// Opens every row, or closes them all if that was done last.
    pub(crate) fn toggle_all(&mut self) -> bool {
        self.all_open = !self.all_open;
        self.open.fill(self.all_open);
        self.folds.set_all_unfolded(self.all_open);
        self.layouts.clear();
        self.all_open
    }

    /// Opens or closes an entry; `None` is whichever it is not, and for a worker its own view. Its first row keeps its
    /// place on screen, unless it is a command whose end would be out of sight.
    pub(crate) fn set_open(&mut self, index: usize, open: Option<bool>) {
        let entry = self.entry(index);
        if let Some(worker) = entry.worker().filter(|worker| worker.is_ours() && open.is_none()) {
            let id = worker.info.id.clone();
            return self.show_worker(&id);
        }
        let is_command = matches!(entry.item(), Item::Call(call) if call.info.kind == ToolKind::Run);
        if self.folds.led_by(index).is_some() {
            self.set_unfolded(index, open != Some(false));
        } else if let Some(run) = self.folds.around(index).filter(|_| open == Some(false) && !self.open[index]) {
            self.set_unfolded(index, false);
            self.chosen = self.chosen.map(|chosen| if self.folds.hides(chosen) { *run.start() } else { chosen });
            return self.viewport.hold(*run.start());
        } else if entry.opens() {
            let open = open.unwrap_or(!self.open[index]);
            self.open_entry(index, open);
            self.viewport.reveal_end = (open && is_command).then_some(index);
        } else {
            return;
        }
        self.viewport.hold(index);
    }

    fn set_unfolded(&mut self, index: usize, is_unfolded: bool) {
        self.folds.set_unfolded(index, is_unfolded);
        self.layouts.remove(&self.folds.around(index).map_or(index, |run| *run.start()));
    }

    fn open_entry(&mut self, index: usize, open: bool) {
        if open {
            self.set_unfolded(index, true);
        }
        if self.open.get_mut(index).is_some_and(|was_open| std::mem::replace(was_open, open) != open) {
            self.layouts.remove(&index);
        }
    }

    /// Moves the keyboard to the entry before or after the one that it is on. Past the last, it is on none.
    pub(crate) fn choose_next(&mut self, backwards: bool) {
        let is_shown = |index: &usize| !self.entry(*index).is_blank();
        let from = self.chosen.unwrap_or_else(|| self.viewport.after_last_shown().unwrap_or(self.len()));
        self.chosen =
            if backwards { (0..from).rfind(is_shown).or(self.chosen) } else { (from + 1..self.len()).find(is_shown) };
        self.viewport.reveal = self.chosen;
    }
}
