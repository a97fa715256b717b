//! The conversation on screen. An entry is laid out when it comes into view, and again only when it changes.

mod archive;
mod call;
mod entry;
mod footer;
mod search;
mod selection;
mod viewport;
pub(crate) mod worker;

use std::collections::HashMap;
use std::path::PathBuf;

use agent_core::{CallInfo, Detail, Event, Notice};
use cxagent_client::{Change, ChangeKind, Item, Worker, diff};

use archive::Archive;
use entry::{ItemView, Layout};
pub(crate) use search::Match;
pub(crate) use selection::Released;
use selection::Selection;
use viewport::Viewport;

#[derive(Default)]
pub(crate) struct Transcript {
    /// An entry is an item of its main conversation.
    items: cxagent_client::Transcript,
    archive: Archive,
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

    pub(crate) fn add_notice(&mut self, notice: Notice) {
        let change = self.items.add_notice(notice);
        self.follow_change(&change);
    }

    /// Takes in what the event adds to the conversation, if anything.
    pub(crate) fn apply(&mut self, event: Event) {
        for change in self.items.apply(event) {
            self.drop_what_is_not_shown(&change);
            if change.at.worker.is_none() {
                self.follow_change(&change);
            }
        }
    }

    fn follow_change(&mut self, change: &Change) {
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
        if change.kind == ChangeKind::CallEnded {
            self.archive.add(index, &mut self.items);
        }
    }

    fn drop_what_is_not_shown(&mut self, change: &Change) {
        let is_workers = change.at.worker.is_some();
        match (self.items.item_mut(change.at), &change.kind) {
            (Some(Item::Call(call)), ChangeKind::Added) if is_workers => worker::shorten_arguments(call),
            (Some(Item::Call(call)), ChangeKind::CallEnded) => {
                call.end.iter_mut().for_each(|end| end.result.images = Vec::new());
                if is_workers {
                    worker::drop_result(call);
                }
            }
            (Some(Item::Call(_)), _) => {}
            _ if is_workers => self.items.forget(change.at),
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
        ItemView { items: &self.items, archive: &self.archive, index }
    }

    pub(crate) fn running_workers(&self) -> impl Iterator<Item = &Worker> {
        self.items.running_workers()
    }

    pub(crate) fn worker_count(&self) -> usize {
        self.items.workers().len()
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
        self.layouts.clear();
        self.all_open
    }

    /// Opens or closes an entry; `None` is whichever it is not. Its first row keeps its place on screen.
    pub(crate) fn set_open(&mut self, index: usize, open: Option<bool>) {
        if self.entry(index).opens() {
            self.open_entry(index, open.unwrap_or(!self.open[index]));
            self.viewport.hold(index);
        }
    }

    fn open_entry(&mut self, index: usize, open: bool) {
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
